"""Finds a route for each question that is put to a plan, and keeps the latest few."""

from __future__ import annotations

import contextlib
import dataclasses
import math
from collections.abc import Hashable
from functools import cached_property

from factorgraph.errors import TooExpensive
from factorgraph.graph.evidence import Evidence
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.inference.case import Case
from factorgraph.inference.case_on_parts import CaseOnParts
from factorgraph.inference.route_planner import PER_CELL, Asked, RoutePlanner
from factorgraph.inference.routes import PartsRoute, Route, WholeRoute
from factorgraph.inference.search_routes import searched
from factorgraph.planning.budget import Budget
from factorgraph.planning.question import Kind, Known, Question
from factorgraph.planning.settings import Settings
from factorgraph.util.arrays import Flags

WORTH_A_PLAN = 2e7
"""Operations. Below this, looking for a cheaper route would cost more than it could save."""

_MOST_KEPT = 64
_A_FEW_ANSWERS = 1e8  # as `charge_for` counts them
_IMPATIENCE = 5  # work on parts counts so many times, so that a loop over all soon leaves them


class Router:
    """`first` is the route that the plan shows, and that was held against the limits."""

    def __init__(
        self, frozen: FrozenGraph, asked: Asked, sliced: Flags, settings: Settings, first: Route
    ) -> None:
        self.frozen, self.asked, self.sliced, self.settings = frozen, asked, sliced, settings
        self.first = first
        self._kept: dict[Hashable, Route] = {}
        self._widest: tuple[Hashable, Route | None] = None, None

    def route(self, question: Question, evidence: Evidence, spent: float = 0.0) -> Route:
        """`spent` is the work done so far on answers that the whole graph would have given too."""
        first = self.first
        if self.is_for_the_whole(question, spent):
            return first
        if (
            evidence is self.asked.assumed
            and isinstance(first, PartsRoute)
            and first.serves(question)
        ):
            return first
        return self.route_for(question, self.known_of(evidence), spent)

    def charge_for(self, operations: float) -> float:
        """What an answer from a part adds to `spent`, with its planning."""
        return _IMPATIENCE * (operations + WORTH_A_PLAN / 4 + 100.0 * len(self.frozen.scopes.items))

    def case(self, question: Question, evidence: Evidence) -> Case | CaseOnParts:
        return self.route(question, evidence).case(evidence)

    def known_of(self, evidence: Evidence) -> Known:
        return Known.beyond(self.asked.assumed, evidence, self.frozen)

    def route_for(
        self, question: Question, known: Known, spent: float, reused: bool = False
    ) -> Route:
        first = self.first
        if isinstance(first, PartsRoute) and first.serves(question):
            if first.holds_for(known):
                return first
            question = first.question if self.asked.query else question
        elif isinstance(first, PartsRoute) and (
            wide := self._for_all(question.kind, known, spent, reused)
        ):
            return wide
        key = _key(question, known, reused)
        route = self._kept.get(key) or self._planned(question, known, reused)
        self._keep(key, route)
        if route.refusal:
            raise TooExpensive(route.refusal)
        return route

    def is_for_the_whole(self, question: Question, spent: float) -> bool:
        """Whether the plan's route is on the whole graph, and not worth trying to better."""
        if not isinstance(self.first, WholeRoute):
            return False
        if self.first.operations - spent <= WORTH_A_PLAN or self.asked.engine != "auto":
            return True
        query = self.asked.query
        was_asked = query is not None and query.kind == question.kind
        return was_asked or self._on_the_whole(question) - spent <= 5 * self._cost_of_looking

    def _on_the_whole(self, question: Question) -> float:
        """About its operations there. Only a local question needs the pass back."""
        return self.first.operations / (1 if question.is_local else 3)

    @cached_property
    def _cost_of_looking(self) -> float:
        frozen = self.frozen
        return WORTH_A_PLAN + 3e3 * len(frozen.scopes.items) + 20.0 * float(frozen.cells.sum())

    def _planned(self, question: Question, known: Known, reused: bool) -> Route:
        first = self.first
        if isinstance(first, PartsRoute):
            return searched(self._planner(known, reused), question)

        def tables() -> Route:
            return self._cheaper(question, known, reused, self._on_the_whole(question)) or first

        return searched(self._planner(known, reused), question, tables)

    def _for_all(self, kind: Kind, known: Known, spent: float, reused: bool) -> Route | None:
        """A route for all subjects at once, if that costs less than was spent on one at a time.

        It looks again each time that `spent` has doubled.
        """
        if kind not in ("marginals", "expected_counts") or spent <= _A_FEW_ANSWERS:
            return None
        to_beat = 2.0 ** math.floor(math.log2(min(spent, self.settings.work_limit, 1e300)))
        question, (key, route) = Question.about_all(kind, self.frozen), self._widest
        if key != (wanted := (to_beat, _key(question, known, reused))):
            route = self._cheaper(question, known, reused, to_beat)
            if kind != "marginals" and not isinstance(route, WholeRoute):
                route = None  # counts from parts aren't kept, so each call would run them all
            self._widest = wanted, route
        return route

    def _cheaper(
        self, question: Question, known: Known, reused: bool, to_beat: float
    ) -> Route | None:
        with contextlib.suppress(TooExpensive):
            planner = self._planner(known, reused, Budget(to_beat / 2), to_beat / PER_CELL)
            route = planner.route(question)
            if not route.refusal and route.operations < to_beat:
                return route
        return None

    def _planner(
        self, known: Known, reused: bool, budget: Budget | None = None, ceiling: float = math.inf
    ) -> RoutePlanner:
        held = self.settings.held + self.first.plan_bytes
        settings = dataclasses.replace(self.settings, held=held)
        return RoutePlanner(self.frozen, self.asked, settings, known, reused, budget, ceiling)

    def _keep(self, key: Hashable, route: Route) -> None:
        """The dict is replaced and never changed, so that threads may share it."""
        if key in self._kept:
            return
        kept = {key: route}
        room = self.settings.memory_limit / 8 - route.plan_bytes - route.peak_bytes
        for older_key, older in list(self._kept.items())[: _MOST_KEPT - 1]:
            room -= 0 if older is self.first else older.plan_bytes + older.peak_bytes
            if room < 0:
                break
            kept[older_key] = older
        self._kept = kept


def _key(question: Question, known: Known, reused: bool) -> Hashable:
    return question.kind, reused, *(x.tobytes() for x in (question.subjects, *known[1:]))


def first_known(asked: Asked, sliced: Flags) -> Known:
    """What a plan's own route may count on. Without a query, it must take any evidence to come."""
    if asked.assumed is not None:
        return Known.just(asked.assumed)
    return Known(None, sliced, ~sliced & (asked.query is None))
