"""Choosing how a batch's rows run: on which route, and side by side or one by one."""

from __future__ import annotations

import contextlib
from functools import cached_property, partial

import numpy as np

from factorgraph.errors import TooExpensive
from factorgraph.inference.batch_solvers import OneByOne, RowSolver, SideBySide, SideBySideOnPart
from factorgraph.inference.router import Router
from factorgraph.inference.routes import PartsRoute, Route, WholeRoute
from factorgraph.inference.rows.observed import ObservedRows
from factorgraph.planning.question import Known, Question
from factorgraph.util.arrays import Ints
from factorgraph.util.magnitudes import is_huge

_PLANNING_A_ROW = 1e6  # operations, if its part is small
_A_ROW = 1e5  # operations that a row costs by itself, however small the graph
_GAIN_SIDE_BY_SIDE = 16  # how much faster an operation on small tables is then


class BatchRoutes:
    """One route serves all rows, unless their evidence together would need far more than each."""

    def __init__(self, router: Router, rows: ObservedRows) -> None:
        self._router, self._rows = router, rows
        self._spent = 0.0
        self._latest: tuple[Route, RowSolver] | None = None

    def solver(self, question: Question) -> tuple[RowSolver, Ints]:
        """Also the subjects that it answers for at no further cost."""
        router, first, route = self._router, self._router.first, None
        if router.is_for_the_whole(question, self._spent):
            return self._on(first), first.subjects
        if router.asked.query and isinstance(first, PartsRoute) and first.serves(question):
            question = first.question
        known, alike = self._known
        with contextlib.suppress(TooExpensive):
            route = router.route_for(question, known, self._spent, reused=True)
        if question.is_local and route is not first:
            self._spent += router.charge_for(
                first.operations if route is None else route.operations
            )
        if route is None or not (alike or route is first or self._is_cheap(route, question)):
            case = partial(router.case, question)
            return OneByOne(router.frozen, case, first.engine), question.subjects
        return self._on(route), route.subjects

    @cached_property
    def _known(self) -> tuple[Known, bool]:
        """What holds for all rows, and whether they all have evidence on the same variables."""
        count = len(self._router.sliced)
        observed, touched = np.zeros((2, count), np.int64)
        for _, block in self._rows.blocks():
            _, hard, soft = self._router.known_of(block)
            observed += hard.sum(axis=0)
            touched += (hard | soft).sum(axis=0)
        sliced = self._router.sliced if not len(self._rows) else observed == len(self._rows)
        alike = bool(np.isin(touched, [0, len(self._rows)]).all())
        return Known(self._router.asked.assumed, sliced, (touched > 0) & ~sliced), alike

    def _is_cheap(self, route: Route, question: Question) -> bool:
        """Whether it costs about what the first row would with a route of its own."""
        if route.method.is_metered:  # nobody can tell
            return False
        if route.operations <= _PLANNING_A_ROW:
            return True
        first_row = next(self._rows[0:1].rows())
        return route.operations <= 4 * self._router.route(question, first_row).operations

    def _on(self, route: Route) -> RowSolver:
        latest = self._latest
        if latest is None or latest[0] is not route:
            made = self._on_parts(route) if isinstance(route, PartsRoute) else self._on_whole(route)
            latest = self._latest = route, made
        return latest[1]

    def _on_whole(self, route: WholeRoute) -> RowSolver:
        """Side by side, rows share their tables, so none can have its steep ones masked."""
        one_by_one = OneByOne(self._router.frozen, route.case, route.engine)
        engine = route.solver.side_by_side
        if engine is None or route.precision.tall or self._are_few(route, engine.operations):
            return one_by_one
        together = SideBySide(engine)
        if len(route.precision.steep):
            log_z = (together.log_z(block).log_z for _, block in self._rows.blocks())
            if any(map(is_huge, log_z)):
                return one_by_one
        return together

    def _are_few(self, route: WholeRoute, together: float) -> bool:
        """Whether filling the rows up to go side by side would cost more than it saves."""
        return _GAIN_SIDE_BY_SIDE * len(self._rows) * (route.operations + _A_ROW) < together

    def _on_parts(self, route: PartsRoute) -> RowSolver:
        if len(route.parts) == 1:
            ((part, precision),) = route.solvers()
            if not len(precision.steep) and (engine := precision.solver.side_by_side):
                return SideBySideOnPart(part, engine)
        return OneByOne(self._router.frozen, route.case, route.engine)
