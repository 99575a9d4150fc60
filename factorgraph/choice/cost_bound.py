"""A weighted constraint problem's upper bound: an assignment that costs as much is no solution.

Sums still weigh such assignments, as they do all that have no forbidden cell. Leaving them out
would tie all tables together. But where there is no solution at all, every query is impossible.
"""

from __future__ import annotations

import contextlib

import numpy as np

from factorgraph.choice.task import Task
from factorgraph.engines.answers import Answer
from factorgraph.engines.combinators import Wrapper
from factorgraph.engines.node import Node
from factorgraph.errors import EngineError, ImpossibleEvidence, TooExpensive
from factorgraph.graph.evidence import Evidence
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.planning.question import MAP, Question
from factorgraph.util import clock
from factorgraph.util.arrays import Ints

_FIRST_WORK = 1e8  # operations


class WithinBound(Wrapper):
    """For one evidence at a time. `for_map` finds the MAP, which shows if there is a solution.

    It is None for an approximate engine, whose MAP proves nothing.
    """

    def __init__(self, inner: Node, task: Task, for_map: Node | None) -> None:
        super().__init__(inner)
        self._graph, self._work_limit, self._for_map = task.graph, task.settings.work_limit, for_map

    def answer(self, question: Question, evidence: Evidence) -> Answer:
        if not question.sums:
            return self._solutions(self.inner, question, evidence)
        if not question.is_possible and self._for_map is not None:
            best = self._any_solution(self._for_map, question, evidence)
            if best is None and question.query != "log_z":
                raise self._none_found()
            if best is None:  # There may be none, and then log Z is -inf.
                return self.inner.answer(question, evidence)._replace(gap_below=np.inf)
            if best.log_z == -np.inf:
                return best._replace(values=None)
        return self.inner.answer(question, evidence)

    def _any_solution(self, tree: Node, question: Question, evidence: Evidence) -> Answer | None:
        """Where bounds will do, this takes at most half of the time, and gives None after that."""
        if not question.is_anytime:
            return self._solutions(tree, MAP, evidence)
        halfway, work = (clock.now() + question.deadline) / 2, _FIRST_WORK
        while True:
            with contextlib.suppress(TooExpensive):
                return self._solutions(tree, MAP._replace(deadline=halfway, budget=work), evidence)
            work *= 4
            if clock.now() >= halfway or work > min(question.budget, self._work_limit):
                return None

    def _solutions(self, tree: Node, question: Question, evidence: Evidence) -> Answer:
        answer = tree.answer(question, evidence)
        if answer.log_z == -np.inf:
            return answer
        found = answer.values if question.query == "top_k" else [answer.values]
        kept = list(filter(self._is_solution, found))
        if len(kept) == len(found):
            return answer
        what = f"costs less than the bound of {self._graph.cost_bound:g}"
        weights = evidence.log_weights
        if self._for_map is None:
            raise EngineError(f"{self.name} found no assignment that {what}; use an exact engine")
        if weights[weights > -np.inf].any():
            raise EngineError(
                f"these likelihoods favour an assignment that no longer {what}; add them to the "
                'graph as factors, or delete its attrs["cost_bound"]'
            )
        if answer.gap:
            raise self._none_found()
        return answer._replace(values=kept) if kept else Answer(answer.engine, -np.inf)

    def _none_found(self) -> TooExpensive:
        return TooExpensive(
            "the search stopped before it found an assignment that costs less than the bound of "
            f"{self._graph.cost_bound:g}"
        )

    def _is_solution(self, states: Ints) -> bool:
        return -self._graph.log_score(states) < self._graph.cost_bound


def no_solution(graph: FrozenGraph, evidence: Evidence) -> ImpossibleEvidence:
    """Its conflict is all of the observations, since each adds to the one total."""
    conflict = graph.labels_of(evidence.states)
    error = NoSolution(lambda brief: (conflict, True))
    error.bound = graph.cost_bound
    return error


class NoSolution(ImpossibleEvidence):
    bound: float

    def __str__(self) -> str:
        given = " that agrees with the evidence" if self.conflict else ""
        return f"no assignment{given} costs less than the bound of {self.bound:g}"
