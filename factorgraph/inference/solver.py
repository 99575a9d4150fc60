"""Routes each query to an engine that has it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from factorgraph.engines import auto
from factorgraph.engines.answers import Beliefs, Event, Request
from factorgraph.engines.base import Engine, Query
from factorgraph.engines.junction_tree.base import JunctionTreeEngine
from factorgraph.errors import EngineError, TooExpensive
from factorgraph.graph.evidence import Evidence
from factorgraph.graph.frozen_graph import FrozenGraph

_NO_MARGINALS = np.empty(0)
_ALL_PLANS = 8  # what the plans for all kinds of query come to, as a multiple of the first


def need_exact(engine: type[Engine] | Engine, query: str) -> None:
    if not engine.exact:
        raise EngineError(f"{query} needs an exact engine, and {engine.name} is approximate")


class Solver:
    """A plan's engine, and the stand-ins for queries that it lacks, each planned when first asked.

    `frozen` has the structure that the engine was planned for, and the numbers to use.
    `as_plan` makes the `.plan` of a TooExpensive, from a solver that may not run.
    """

    def __init__(
        self, engine: Engine, frozen: FrozenGraph, as_plan: Callable[[Solver], Any] | None = None
    ) -> None:
        self.refusal = auto.refusal(engine)
        """Why it may not run, if it passes a limit. Then its numbers are never packed."""
        self.engine = engine if self.refusal else engine.with_graph(frozen)
        self.frozen, self.settings = frozen, engine.settings
        self._as_plan = as_plan
        self._engines = [self.engine]
        self._last_kind = ""
        self._batched: list[JunctionTreeEngine | None] = []  # `with_graph` shares this list

    def checked(self) -> Solver:
        """Itself, if it keeps to the limits."""
        if self.refusal:
            raise TooExpensive(self.refusal, self._as_plan(self) if self._as_plan else None)
        return self

    def with_graph(self, frozen: FrozenGraph) -> Solver:
        """For a graph of the planned structure with other numbers."""
        twin = Solver(self.engine, frozen, self._as_plan)
        twin._batched = self._batched
        return twin

    def beside(self, engine: Engine) -> Solver:
        """A solver for a query that needs a plan of its own."""
        return Solver(engine, engine.frozen, self._as_plan).checked()

    def make_room(self, kind: str) -> None:
        """Call before a query that plans further. If memory is tight, only its plan stays."""
        tight = self.settings.room_beside(_ALL_PLANS * self.engine.plan_bytes) < 0
        if tight and kind != self._last_kind:
            self._last_kind, self._engines = kind, [self.engine]
            vars(self).pop("_for_counts", None)
            self.engine.save_memory()

    def engine_for(self, query: Query) -> Engine:
        """An approximate engine gets no stand-in, which could cost what the user chose to avoid."""
        for engine in self._engines:
            if engine.answers(query):
                return engine
        need_exact(self.engine, query)
        self.make_room(query)
        engine = self.beside(auto.stand_in(self.engine, query)).engine
        self._engines.append(engine)
        return engine

    def log_z(self, evidence: Evidence) -> Beliefs:
        """Its values are the marginals if they came with it, and else empty."""
        if not self.engine.can("log_z") and self.engine.can("marginals"):
            return self.engine.marginals(evidence)
        return Beliefs(self.engine_for("log_z").log_z(evidence), _NO_MARGINALS)

    def expected_counts(self, evidence: Evidence, request: Request) -> Beliefs:
        self.make_room("expected_counts")
        try:
            return self.engine_for("expected_counts").expected_counts(evidence, request)
        except TooExpensive:
            return self._for_counts.expected_counts(evidence, request)

    @cached_property
    def _for_counts(self) -> Engine:
        return self.beside(auto.for_counts(self.engine)).engine

    def trace(self, evidence: Evidence) -> Iterator[Event]:
        """Another engine's messages would not be this one's, so it has no stand-in."""
        if not self.engine.can("trace"):
            raise EngineError(f"{self.engine.name} has no messages to trace")
        self.make_room("trace")
        return self.engine.trace(evidence)

    @cached_property
    def side_by_side(self) -> JunctionTreeEngine | None:
        """The engine that takes many rows of a batch at once, if there is one."""
        if not self._batched:
            self._batched.append(auto.side_by_side(self.engine))
        planned = self._batched[0]
        return None if planned is None else planned.with_graph(self.frozen)
