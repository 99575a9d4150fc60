"""Routes: the engines that are planned for a question, on the whole graph or on parts of it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from factorgraph.engines import auto
from factorgraph.engines.base import Engine
from factorgraph.engines.junction_tree.direct_elimination import DirectElimination
from factorgraph.engines.junction_tree.elimination import Elimination
from factorgraph.graph.evidence import Evidence
from factorgraph.inference.case import Case
from factorgraph.inference.case_on_parts import CaseOnParts, DirectCase
from factorgraph.inference.precision import Precision
from factorgraph.inference.solver import Solver
from factorgraph.planning.part import Part
from factorgraph.planning.problem import Problem
from factorgraph.planning.question import Known, Question
from factorgraph.planning.settings import Settings
from factorgraph.util.arrays import Flags
from factorgraph.util.checks import listing


class WholeRoute:
    """One solver for the graph as it is, which serves any question on any evidence."""

    def __init__(self, solver: Solver) -> None:
        self.solver, self.refusal = solver, solver.refusal
        self.engine, self.engines = solver.engine, [solver.engine]
        self.method, self.subjects = type(solver.engine), solver.frozen.visible
        self.parts: list[Part] = []
        self.operations, self.effort = solver.engine.operations, solver.engine.effort
        self.peak_bytes, self.plan_bytes = solver.engine.peak_bytes, solver.engine.plan_bytes

    @cached_property
    def precision(self) -> Precision:
        return Precision(self.solver)

    def case(self, evidence: Evidence) -> Case:
        return Case(self.precision, evidence)


class PartsRoute:
    """An engine for each part. `engine` is the one with the most work.

    It serves its own question, on evidence that undoes none of the rules that made the parts.
    """

    _kept: list[Precision] | None = None

    def __init__(self, question: Question, parts: list[Part], engines: list[Engine]) -> None:
        self.question, self.parts, self.engines = question, parts, engines
        self.subjects = question.subjects
        work = list(map(work_of, parts, engines))
        self.engine = engines[work.index(max(work))]
        self.settings, self.method = self.engine.settings, type(self.engine)
        self.operations = self.effort = sum(work)
        self.peak_bytes = max(engine.peak_bytes for engine in engines)
        self.plan_bytes = sum(engine.plan_bytes for engine in engines)
        self.refusal = self._refusal()

    def _refusal(self) -> str | None:
        for part, engine in zip(self.parts, self.engines, strict=True):
            if cause := auto.refusal(engine):
                if self.question.kind != "marginals" or part.is_complete:
                    return cause
                names = listing(part.whole.named(part.question.subjects), 3)
                return f"on the part of the graph that is needed for {names}, {cause}"
        if excess := self.settings.excess(self.operations, self.peak_bytes, self.plan_bytes):
            return f"this query would need {excess}; ask for less, or raise the limit"
        return None

    def serves(self, question: Question) -> bool:
        if question.kind != self.question.kind:
            return False
        if question.subjects.tobytes() == self.subjects.tobytes():
            return True
        return bool(np.isin(question.subjects, self.subjects).all())

    def holds_for(self, known: Known) -> bool:
        """Whether such evidence undoes none of the rules that made the parts."""
        return not (self._relied_on & (known.sliced | known.open)).any()

    @cached_property
    def _relied_on(self) -> Flags:
        marks: Flags = np.logical_or.reduce([part.relied_on for part in self.parts])
        return marks

    def solvers(self) -> Iterator[tuple[Part, Precision]]:
        """Many large parts are packed one at a time, and none keeps its working memory."""
        room = self.settings.memory_limit / 8
        if len(self.parts) == 1 or sum(engine.peak_bytes for engine in self.engines) <= room:
            if self._kept is None:
                self._kept = list(map(_packed, self.engines))
            yield from zip(self.parts, self._kept, strict=True)
            return
        for part, engine in zip(self.parts, self.engines, strict=True):
            yield part, _packed(engine)
            engine.save_memory()

    def plan_stand_in(self) -> None:
        """If the engine lacks the query, plan one that has it now, and hold that to the limits."""
        kind = self.question.kind
        if kind in ("map", "sample"):
            ((_, precision),) = self.solvers()
            precision.solver.engine_for(kind)

    def case(self, evidence: Evidence) -> CaseOnParts:
        return CaseOnParts(self, evidence)


class DirectRoute(PartsRoute):
    """For a small part. Its engine is planned only to be shown or traced, in the same order."""

    def __init__(self, part: Part, direct: DirectElimination, settings: Settings) -> None:
        self.question, self.subjects, self.parts = part.question, part.question.subjects, [part]
        self.direct, self.settings, self.method = direct, settings, Elimination
        self.operations = self.effort = direct.operations
        self.peak_bytes, self.plan_bytes, self.refusal = direct.peak_bytes, 0.0, None

    @cached_property
    def engines(self) -> list[Engine]:  # type: ignore[override]
        (part,) = self.parts
        order = part.numbers(self.direct.orders[-1])
        return [Elimination(Problem(part.pruned, self.settings, None, order))]

    @property
    def engine(self) -> Engine:  # type: ignore[override]
        return self.engines[0]

    def case(self, evidence: Evidence) -> DirectCase:
        return DirectCase(self, evidence)


Route = WholeRoute | PartsRoute


def work_of(part: Part, engine: Engine) -> float:
    """The operations that the part's question takes on this engine."""
    passes = isinstance(engine, Elimination) and part.question.kind == "marginals"
    return engine.effort * (max(len(part.question.subjects), 1) if passes else 1)


def _packed(engine: Engine) -> Precision:
    return Precision(Solver(engine, engine.frozen))
