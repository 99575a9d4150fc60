"""One engine's run in a comparison, ours or a user's: timed, and with its answers as data."""

from __future__ import annotations

import dataclasses
import math
import time
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from factorgraph.choice.planner import Planner
from factorgraph.choice.task import Asker, Task
from factorgraph.comparing.absences import Absence
from factorgraph.comparing.report import Row
from factorgraph.engines.catalogue import (
    engine_named,
    is_exact,
    uses_order,
)
from factorgraph.engines.node import Refused
from factorgraph.errors import (
    EngineError,
    ImpossibleEvidence,
    ModelError,
    TooExpensive,
    attempt,
    warn,
)
from factorgraph.graph.evidence import Evidence
from factorgraph.graph.factor_graph import FactorGraph, frozen_graph
from factorgraph.inference.entry_points import as_task
from factorgraph.inference.plans import Plan, ready
from factorgraph.inference.posterior import Posterior, inquiry_of
from factorgraph.inference.refusals import planner_of
from factorgraph.kernels.jit import compilations
from factorgraph.planning.question import MAP, Question
from factorgraph.util.arrays import Floats, Ints
from factorgraph.util.checks import listing
from factorgraph.util.labels import Name

T = TypeVar("T")

_SAMPLES = 1000
_BRIEF = 0.02  # seconds: anything quicker is timed three times


@dataclasses.dataclass
class Job:
    """What every engine is asked."""

    graph: FactorGraph
    evidence: Evidence
    query: Question | None
    with_map: bool

    @property
    def kind(self) -> str:
        return "marginals" if self.query is None else self.query.query

    @property
    def decodes(self) -> bool:
        return bool(self.with_map) or self.kind == "map"

    @cached_property
    def names(self) -> list[Name] | None:
        """The variables whose marginals are compared, if those are not all."""
        frozen = frozen_graph(self.graph)
        if self.query is None or (
            self.query.is_local and len(self.query.subjects) == len(frozen.visible)
        ):
            return None
        return list(frozen.named(self.query.subjects))

    @property
    def wants_log_z(self) -> bool:
        return self.kind in ("log_z", "sample") or self.names is None

    @cached_property
    def weighted_graph(self) -> FactorGraph:
        """With a factor for each variable's likelihoods."""
        frozen, evidence = frozen_graph(self.graph), self.evidence
        weighted = evidence.weighted(frozen).nonzero()[0].tolist()
        result = self.graph.copy() if weighted else self.graph
        for v in weighted:
            result.add_log_factor([frozen.variables.names[v]], evidence.log_weights[frozen.span(v)])
        return result


class FlatMarginals(NamedTuple):
    """The marginals that an engine gave: the places of their states among all, and the values."""

    cells: Ints
    values: Floats


@dataclasses.dataclass
class Run:
    row: Row
    marginals: FlatMarginals | None = None
    ours: bool = False


@dataclasses.dataclass
class Entrant:
    """An engine that is ready to run. `work` is what its plan predicts, if it can tell."""

    row: Row
    work: float | None
    run: Callable[[], Run]


def skipped(row: Row, kind: Absence, reason: str) -> Run:
    return Run(dataclasses.replace(row, skipped=kind.value + reason))


def _timed(function: Callable[[], T], repeat_brief: bool = True) -> tuple[T, float]:
    """The result and its time. A run that had to compile or load a kernel doesn't count."""
    times: list[float] = []
    for _ in range(4):
        with compilations() as seen:
            start = time.perf_counter()
            result = function()
            seconds = time.perf_counter() - start
        if not seen:
            times.append(seconds)
            if seconds > _BRIEF or not repeat_brief or len(times) == 3:
                break
    return result, min(times, default=seconds)


def enter_ours(engine: str, title: str, order: Any, job: Job, options: Any) -> Entrant | Run:
    """Plan it. An engine that doesn't apply, or would pass a limit, has its result at once."""
    name = engine if title == "auto" else f"{engine}, {title}"
    row = Row(name, engine, title if uses_order(engine) else None, exact=is_exact(engine))
    task = as_task(frozen_graph(job.graph), job.evidence, job.query, engine, None, order, options)
    try:
        plan, seconds = _timed(partial(_planned, task))
        tree = planner_of(plan).own
        row = dataclasses.replace(row, engine=tree.name if engine == "auto" else engine)
        if isinstance(tree.lead, Refused):
            tree.checked()
    except (TooExpensive, EngineError) as error:
        return _refused(row, error)
    if not tree.is_metered:
        costs = {key: getattr(plan, key) for key in ("width", "operations", "peak_bytes")}
        row = dataclasses.replace(row, **costs)
    work = max(tree.operations, tree.effort)  # Elimination is to make all of its passes.
    if excess := task.settings.excess(work, tree.peak_bytes, tree.plan_bytes):
        return skipped(row, Absence.EXPENSIVE, f"it would need {excess}")

    def run() -> Run:
        try:
            return _answered(dataclasses.replace(row, plan_seconds=seconds), plan, job)
        except (TooExpensive, EngineError) as error:
            return _refused(row, error)

    return Entrant(row, None if tree.is_metered else work, run)


def _refused(row: Row, error: TooExpensive | EngineError) -> Run:
    if isinstance(error, TooExpensive):
        return skipped(row, Absence.EXPENSIVE, error.args[0])
    return skipped(row, Absence.UNSUITED, str(error).partition("; ")[0])


def _planned(task: Task) -> Plan:
    plan = Plan(Planner(task))
    return plan if planner_of(plan).own.refusal else ready(plan)


def _decodes_by_itself(planner: Planner, job: Job) -> bool:
    """A stand-in's MAP would say nothing about the engine."""
    task = planner.task
    if task.engine == "auto":
        return True
    if not engine_named(task.engine).can("map"):
        return False
    tree = planner.choose(MAP, Asker(task, job.evidence))
    return bool(tree.refusal) or tree.name == task.engine


def _answered(row: Row, plan: Plan, job: Job) -> Run:
    planner, fresh = planner_of(plan), partial(Posterior, plan, job.evidence)
    own = planner.task.engine

    def answer() -> tuple[Posterior, float | None, Mapping[Name, Any] | None]:
        posterior, marginals = fresh(), None
        if job.kind == "marginals" and (own == "auto" or engine_named(own).can("marginals")):
            marginals = _possible(partial(_marginals, posterior, job.names))
        if job.kind == "sample":
            _possible(partial(posterior.sample, _SAMPLES, seed=0))
        impossible = job.kind == "marginals" and marginals is None
        return posterior, posterior.log_z() if job.wants_log_z or impossible else None, marginals

    marginals = None
    can_sum = own == "auto" or any(map(engine_named(own).can, ("log_z", "marginals")))
    sums = job.kind != "map" and can_sum
    decodes = job.decodes and _decodes_by_itself(planner, job)
    if sums:
        (posterior, log_z, marginals), seconds = _timed(answer)
        row = dataclasses.replace(
            row, run_seconds=seconds, log_z=log_z, converged=posterior.converged
        )
    elif not decodes:
        lacks = "MAP" if job.kind == "map" else "log Z or marginals"
        row = dataclasses.replace(row, skipped=f"it has no {lacks} of its own")
    if decodes:
        decoded = attempt(_with_map, row, lambda: fresh().map(), job.weighted_graph, True)
        if isinstance(decoded, Row):
            row = decoded
        elif sums:
            warn(f"{row.name} ran no max-product: {decoded.args[0]}")
        else:
            raise decoded
    if row.exact and row.map_log_score == -math.inf and job.wants_log_z and not sums:
        row = dataclasses.replace(row, log_z=-math.inf)
    return Run(row, _our_marginals(posterior, job.names) if marginals else None, ours=True)


def _our_marginals(posterior: Posterior, names: list[Name] | None) -> FlatMarginals:
    inquiry = inquiry_of(posterior)
    frozen = inquiry.graph
    numbers = frozen.visible if names is None else frozen.variables.find_all(names)
    cells = frozen.spans(numbers)
    return FlatMarginals(cells, inquiry.marginals(numbers)[cells])


def _marginals(posterior: Posterior, names: list[Name] | None) -> Mapping[Name, Any]:
    return posterior.marginals() if names is None else {n: posterior.marginal(n) for n in names}


def run_foreign(engine: Callable[..., Any], job: Job) -> Run:
    name = getattr(engine, "__name__", type(engine).__name__)
    row, graph = Row(name, name, None, exact=True), job.weighted_graph
    own, evidence = graph.copy(), frozen_graph(graph).labels_of(job.evidence.states)  # it may edit

    def answer() -> tuple[Any, float | None, Any]:
        result = engine(own, dict(evidence))
        if not hasattr(result, "marginals") and not hasattr(result, "log_z"):
            raise ModelError("its result has neither log_z() nor marginals()")
        log_z = float(result.log_z()) if hasattr(result, "log_z") and job.wants_log_z else None
        if job.kind != "marginals" or not hasattr(result, "marginals"):
            return result, log_z, None
        try:
            marginals = result.marginals()
        except ImpossibleEvidence:
            return result, -math.inf if log_z is None else log_z, None
        names = job.names or graph.variables
        if missing := [n for n in names if n not in marginals and n not in evidence]:
            raise ModelError(f"it gave no marginal for {listing(missing)}")
        return result, log_z, marginals

    try:
        if job.kind == "map":
            result, marginals = engine(own, dict(evidence)), None
        else:
            (result, log_z, marginals), seconds = _timed(answer, repeat_brief=False)
            row = dataclasses.replace(row, run_seconds=seconds, log_z=log_z)
        row = dataclasses.replace(row, exact=bool(getattr(result, "exact", True)))
        if job.decodes and hasattr(result, "map"):
            row = _with_map(row, lambda: engine(own, dict(evidence)).map(), graph, False)
        elif row.log_z is None and marginals is None:
            row = dataclasses.replace(row, skipped="its result lacks this query")
        return Run(row, _foreign_marginals(marginals, graph))
    except Exception as error:  # one engine's failure is a finding, and the others still count
        blank = Row(name, name, None, exact=True)
        return skipped(blank, Absence.FAILED, f"{type(error).__name__}: {error}")


def _possible(query: Callable[[], T]) -> T | None:
    try:
        return query()
    except ImpossibleEvidence:
        return None


def _with_map(row: Row, decode: Callable[[], Any], graph: FactorGraph, repeat_brief: bool) -> Row:
    best, seconds = _timed(lambda: _possible(decode), repeat_brief)
    score = -math.inf if best is None else graph.log_score(best)
    return dataclasses.replace(row, map_seconds=seconds, map_log_score=score)


def _foreign_marginals(marginals: Any, graph: FactorGraph) -> FlatMarginals | None:
    """From marginals that are given in the order of the states, or by label."""
    if marginals is None:
        return None
    result = {}
    for name, table in marginals.items():
        states = graph.variables[name].states
        labelled = hasattr(table, "keys") and set(table.keys()) == set(states)
        by_label = labelled or isinstance(table, Mapping)
        result[name] = np.asarray([table[s] for s in states] if by_label else table, float)
        if result[name].shape != (len(states),):
            raise ModelError(f"the marginal of {name!r} has the shape {result[name].shape}")
    if not result:
        return None
    frozen = frozen_graph(graph)
    cells = frozen.spans(frozen.variables.find_all(list(result)))
    return FlatMarginals(cells, np.concatenate(list(result.values())))
