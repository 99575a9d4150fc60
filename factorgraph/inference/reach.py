"""Which questions are in reach, on a graph that is too expensive as a whole.

Each look is brief: it counts its own work, and makes no search for a better order. So a question
that it finds in reach is, and one that it doesn't may still be.
"""

from __future__ import annotations

import dataclasses

import numpy as np

from factorgraph.errors import ModelError, TooExpensive
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.inference.route_planner import Asked, RoutePlanner
from factorgraph.inference.router import first_known
from factorgraph.inference.routes import PartsRoute
from factorgraph.planning.budget import Budget
from factorgraph.planning.question import LOG_Z, MAP, SAMPLE, Question
from factorgraph.planning.settings import Settings
from factorgraph.util.arrays import Flags

_BRIEF = 1e9  # operations


class Reach:
    def __init__(
        self, frozen: FrozenGraph, asked: Asked, sliced: Flags, settings: Settings
    ) -> None:
        self._frozen, self._asked, self._sliced = frozen, asked, sliced
        self._settings = dataclasses.replace(settings, restarts=0)

    def has_every_query(self) -> bool:
        """Whether log Z, the MAP, all marginals and all expected counts are."""
        frozen = self._frozen
        counts = Question.about_all("expected_counts", frozen)
        questions = LOG_Z, MAP, Question.about_all("marginals", frozen), counts
        return all(self._has(self._asked, question) for question in questions)

    def advice(self) -> str:
        """The narrower calls that are in reach, for the end of a refusal."""
        frozen = self._frozen
        calls = {
            f"query={question.kind!r}": question
            for question in (LOG_Z, MAP, SAMPLE, Question.about_all("marginals", frozen))
        }
        found = [call for call, question in calls.items() if self._has_query(question)]
        for v in self._likely_variables():
            if self._has_query(Question("marginals", np.array([v]))):
                found.insert(0, f"query=[names], such as query=[{frozen.variables.names[v]!r}]")
                break
        return f". A narrower call is in reach: {'; '.join(found)}" if found else ""

    def _has_query(self, question: Question) -> bool:
        return self._has(self._asked._replace(query=question), question)

    def _has(self, asked: Asked, question: Question) -> bool:
        if not question.sums and self._frozen.factors.soft:  # that needs a form with larger tables
            return False
        try:
            route = self._planner(asked).route(question)
            if isinstance(route, PartsRoute) and not route.refusal:
                route.plan_stand_in()
        except (TooExpensive, ModelError):
            return False
        return not route.refusal

    def _planner(self, asked: Asked) -> RoutePlanner:
        settings, known = self._settings, first_known(asked, self._sliced)
        ceiling = 10 * min(settings.work_limit, settings.memory_limit)
        reused = asked.assumed is None
        return RoutePlanner(self._frozen, asked, settings, known, reused, Budget(_BRIEF), ceiling)

    def _likely_variables(self) -> list[int]:
        """One with no ancestors, one away from the busiest, and the first that is not observed."""
        frozen = self._frozen
        simplifier = self._planner(self._asked._replace(query=LOG_Z)).simplifier
        unobserved = frozen.visible[~self._sliced[frozen.visible]]
        if self._asked.assumed is not None:
            unobserved = unobserved[self._asked.assumed.states[unobserved] < 0]
        if not len(unobserved):
            return []
        summed = simplifier.part(LOG_Z).summed
        degrees = np.bincount(frozen.scopes.items, minlength=len(frozen.sizes))
        busiest = simplifier.part(Question("marginals", unobserved[[degrees[unobserved].argmax()]]))
        choices = (
            summed[::-1][np.isin(summed[::-1], unobserved)],
            unobserved[~busiest.has(unobserved)],
        )
        return list(dict.fromkeys(int(each[0]) for each in (*choices, unobserved) if len(each)))
