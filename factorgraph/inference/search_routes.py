"""When "auto" searches: before it plans tables, or before it refuses.

Nobody can tell what a search will cost. So it runs until it has taken a share of what tables would,
and only then are those planned and used. That costs at most a few times the better of the two.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np

from factorgraph.engines import auto
from factorgraph.engines.answers import Best
from factorgraph.engines.graph_cut.engine import GraphCut
from factorgraph.engines.search.engine import Search
from factorgraph.errors import EngineError, TooExpensive
from factorgraph.graph.evidence import Evidence
from factorgraph.inference.case_on_parts import CaseOnParts
from factorgraph.inference.route_planner import PER_CELL, RoutePlanner
from factorgraph.inference.routes import PartsRoute, Route
from factorgraph.planning.orders.greedy_search import rough_cells
from factorgraph.planning.part import Part
from factorgraph.planning.problem import Problem
from factorgraph.planning.question import Known, Question
from factorgraph.planning.spanning_forest import is_forest
from factorgraph.util.arrays import Ints

_TINY = 24  # bits of joint states: tables are then sure to be quick
_WORTH_A_SEARCH = 1e9  # operations of tables, where those would be planned anyway
_SHARE = 1 / 6  # of the operations of tables, which count three passes
_OPENING = 1e7  # operations that a search gets before tables are so much as looked at


def searched(
    planner: RoutePlanner, question: Question, tables: Callable[[], Route] | None = None
) -> Route:
    """`tables` gives the route that involves no search; by default the planner's."""
    tables = tables or partial(planner.route, question)
    engine = planner.asked.engine
    if question.kind == "map" and engine in (Search.name, GraphCut.name):
        part = planner.simplifier.everything(question)
        return PartsRoute(question, [part], [auto.choose(engine, _problem(planner, part))])
    if not planner.asked.leaves_a_free_hand:
        return tables()
    if first := _before_tables(planner, question, tables):
        return first
    route = tables()
    if not route.refusal:
        return route
    part = planner.simplifier.part(question)
    search = SearchRoute(planner, part, lambda: route)
    return route if search.refusal else search


def _problem(planner: RoutePlanner, part: Part) -> Problem:
    return Problem(part.pruned, planner.settings)


def _before_tables(
    planner: RoutePlanner, question: Question, tables: Callable[[], Route]
) -> PartsRoute | None:
    """Sums gain from a search only where there are zeros, and lists have engines of their own."""
    frozen = planner.simplifier.frozen
    if frozen.factors.listed or _is_tiny(frozen.sizes):
        return None
    if question.kind == "map":
        part = planner.simplifier.everything(question)
    elif question.kind == "log_z" and frozen.with_zeros.any() and not frozen.is_steep:
        part = planner.simplifier.part(question)
    else:
        return None
    pruned = part.pruned
    if _is_tiny(pruned.sizes):
        return None
    is_urgent = question.kind == "map" and not planner.reused
    if not is_urgent and (is_forest(pruned) or _rough_work(part, _WORTH_A_SEARCH) < math.inf):
        return None
    if question.kind == "map" and (cut := _cut(planner, part)):
        return cut
    if is_forest(pruned):
        return None
    search = SearchRoute(planner, part, tables)
    return None if search.refusal else search


def _is_tiny(sizes: Ints) -> bool:
    return bool(np.count_nonzero(sizes > 1) <= _TINY and np.log2(sizes).sum() <= _TINY)


def _rough_work(part: Part, bound: float = math.inf) -> float:
    return PER_CELL * rough_cells(part.pruned.arc_consistent(), bound / PER_CELL)


def _cut(planner: RoutePlanner, part: Part) -> PartsRoute | None:
    """If the graph suits a cut, and has too many factors for a chain or a tree."""
    pruned, scopes = part.pruned, part.frozen.scopes
    couplings = len(scopes.items) - scopes.size
    if pruned.sliced.any() or pruned.sizes.max() > 2 or couplings < len(pruned.sizes):
        return None
    with contextlib.suppress(EngineError):
        cut = GraphCut(_problem(planner, part))
        if not cut.excess() and not cut.rounds:
            return PartsRoute(part.question, [part], [cut])
    return None


class SearchRoute(PartsRoute):
    """A search with tables to fall back on. If those are refused, it goes on for longer.

    That is up to `work_limit` if the user asked for this very query, and else briefly.
    """

    _replanned: tuple[bytes, Route] | None = None

    def __init__(self, planner: RoutePlanner, part: Part, tables: Callable[[], Route]) -> None:
        question, asked = part.question, planner.asked.query
        super().__init__(question, [part], [Search(_problem(planner, part), self._limits)])
        self._planner, self._plan_tables = planner, tables
        self.is_patient = asked is not None and (
            question.kind == asked.kind == "log_z" or not (question.sums or asked.sums)
        )

    @cached_property
    def tables(self) -> Route:
        """The route to fall back on. It may be refused, and planning it may raise TooExpensive."""
        return self._plan_tables()

    def tables_for(self, evidence: Evidence) -> Route:
        """Tables are simplified further than a search is, so this evidence may need other ones.

        The latest of those are kept, for evidence on the same variables.
        """
        tables, planner = self.tables, self._planner
        known = Known.beyond(planner.asked.assumed, evidence, planner.simplifier.frozen)
        if not isinstance(tables, PartsRoute) or tables.holds_for(known):
            return tables
        key, latest = known.sliced.tobytes() + known.open.tobytes(), self._replanned
        if latest is None or latest[0] != key:
            latest = self._replanned = key, planner.knowing(known).route(self.question)
        return latest[1]

    @cached_property
    def _rough_work(self) -> float:
        return _rough_work(self.parts[0])

    def _limits(self, deadline: float) -> Iterator[float]:
        (part,) = self.parts
        brief = auto.brief_limit(part.frozen, part.question.sums)
        yield min(_OPENING + 10 * self.operations, brief)
        yield min(_SHARE * self._rough_work, brief)
        if self._rough_work > 10 * auto.operations_until(deadline):  # no use in planning them
            yield math.inf
        if tables := _in_time(lambda: self.tables, deadline):
            yield _SHARE * tables.operations
        else:
            yield math.inf if self.is_patient or deadline < math.inf else brief

    def case(self, evidence: Evidence) -> CaseOnParts:
        return _Race(self, evidence)


def _in_time(plan_tables: Callable[[], Route], deadline: float) -> Route | None:
    """The tables' route, if it keeps to the limits and would be done by the deadline."""
    with contextlib.suppress(TooExpensive):
        if auto.operations_until(deadline) and not (tables := plan_tables()).refusal:
            return tables if tables.operations <= auto.operations_until(deadline) else None
    return None


def _falling_back(query: str) -> Callable[..., Any]:
    def ask(case: _Race, *arguments: Any) -> Any:
        try:
            return getattr(CaseOnParts, query)(case, *arguments)
        except TooExpensive as error:
            tables = case.tables_after(error)
        return getattr(tables.case(case._evidence), query)(*arguments)

    return ask


class _Race(CaseOnParts):
    _route: SearchRoute

    log_z, marginals, expected_counts, joint, marginal_map, top_k, sample = map(
        _falling_back,
        ("log_z", "marginals", "expected_counts", "joint", "marginal_map", "top_k", "sample"),
    )

    def _tables(self) -> Route:
        return self._route.tables_for(self._evidence)

    def tables_after(self, error: TooExpensive) -> Route:
        tables = self._tables()
        if tables.refusal:
            cause = auto.after_search(tables.refusal, error, not self._route.is_patient)
            raise TooExpensive(cause) from None
        return tables

    def map(self, deadline: float = math.inf) -> Best:
        try:
            best = super().map(deadline)
        except TooExpensive as error:
            tables = _in_time(self._tables, deadline)
            if tables is None and deadline < math.inf:
                raise
            tables = tables or self.tables_after(error)
        else:
            if not best.gap or (tables := _in_time(self._tables, deadline)) is None:
                return best
        return tables.case(self._evidence).map()
