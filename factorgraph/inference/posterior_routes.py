"""Choosing the route for each of a posterior's questions, by the work that it has done so far."""

from __future__ import annotations

import math

from factorgraph.errors import warn
from factorgraph.graph.evidence import Evidence
from factorgraph.inference.case import Case
from factorgraph.inference.case_on_parts import CaseOnParts
from factorgraph.inference.router import Router
from factorgraph.inference.routes import Route, WholeRoute
from factorgraph.planning.question import Question
from factorgraph.util.magnitudes import ROUNDING


class PosteriorRoutes:
    """For one evidence. It keeps the latest case, and warns whenever that one rounds."""

    _latest: tuple[Route, Case | CaseOnParts] | None = None
    _spent = 0.0  # the work done on parts, for answers that the whole graph would give at once

    def __init__(self, router: Router, evidence: Evidence) -> None:
        self._router, self._evidence = router, evidence

    def route(self, question: Question) -> Route:
        return self._router.route(question, self._evidence, self._spent)

    def start(self, question: Question) -> Case | CaseOnParts:
        route = self.route(question)
        if question.is_local and route is not self._router.first:
            self._spent += self._router.charge_for(route.operations)
        return self.case_on(route)

    def case_on(self, route: Route) -> Case | CaseOnParts:
        latest = self._latest
        if latest is None or latest[0] is not route:
            latest = self._latest = route, route.case(self._evidence)
        if latest[1].rounds:
            warn(ROUNDING)
        return latest[1]

    def settles_on_the_whole(self, question: Question) -> bool:
        """Whether the question goes to the whole graph. If so, later ones look for no part."""
        if not isinstance(self.route(question), WholeRoute):
            return False
        self._spent = math.inf
        return True

    def mind_rounding(self, question: Question) -> None:
        """An answer that was kept warns as a new one would."""
        if self._router.frozen.is_steep:
            self.case_on(self._latest[0] if self._latest else self.route(question))
