"""The best assignments of a graph whose gates are too large for tables.

Each such gate gives way to small tables that bound it from above. That graph's assignments are
listed from the best down, and scored in the true one. Once the bound falls to the k-th best true
score, no later assignment can beat it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial

import numpy as np

from factorgraph.choice.task import Task
from factorgraph.engines.answers import Answer, gap_between
from factorgraph.engines.node import Node
from factorgraph.errors import TooExpensive, attempt
from factorgraph.graph.editing import remove
from factorgraph.graph.evidence import Evidence
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.graph.kinds.base import Bound
from factorgraph.planning.question import MAP, TOP_K, Question
from factorgraph.util import clock
from factorgraph.util.arrays import Floats, Ints
from factorgraph.util.progress import Progress, by_deadline

Solve = Callable[[FrozenGraph, Question, Evidence], Answer]
"""Answers a question about maxima on any graph, with each of its gates as one table."""

_BISECTIONS = 12
_LONGER_LISTS = (16, 128, 1024, 8192)  # how many more than k assignments each has
_MOST_STATES = 4_000_000  # in one list
_ROUNDING = 1e-12
_SHARE = 0.2  # of the time that is left, for one step of the bisection


class GateBounds(Node):
    """Tries bounds on the wide `gates` first, and their tables only if those prove nothing."""

    is_metered = True
    operations = peak_bytes = plan_bytes = 0.0

    def __init__(self, task: Task, gates: list[int], solve: Solve) -> None:
        self.name, self.settings = task.engine, task.settings
        self._graph, self._gates, self._solve = task.graph, gates, solve

    def serves(self, question: Question) -> bool:
        return not question.sums

    def answer(self, question: Question, evidence: Evidence) -> Answer:
        k = question.number if question.query == "top_k" else 1
        proof = _Proof(self._graph, self._gates, evidence, max(k, 1), self._solve)
        if isinstance(answer := attempt(proof.run, question.deadline), Answer):
            is_one = question.query == "map" and answer.values
            return answer._replace(values=answer.values[0]) if is_one else answer
        so_far, by_tables = (
            proof.so_far,
            partial(attempt, self._solve, self._graph, question, evidence),
        )
        if so_far is not None and question.deadline < math.inf:
            found = by_deadline(question.deadline, by_tables)
            return found if isinstance(found, Answer) and found.gap < so_far.gap else so_far
        if isinstance(found := by_tables(), TooExpensive):
            cause = f"bounds on the wide gates prove no assignment best; {found.args[0]}"
            raise TooExpensive(cause, found.plan)
        return found


class _Proof:
    """Each gate's bound has a *knob*, which sets where the bound is tight."""

    def __init__(
        self, graph: FrozenGraph, gates: list[int], evidence: Evidence, k: int, solve: Solve
    ) -> None:
        self._source, self._gates, self._evidence = graph, gates, evidence
        self._k, self._solve = k, solve
        self._kinds = [graph.factors.kinds[f] for f in gates]
        self._limits = np.array([kind.KNOBS for kind in self._kinds]).T
        self._best_score, self._upper, self._engine = -np.inf, np.inf, ""
        self._best = self._top = np.zeros(len(graph.sizes), np.int64)

    def run(self, deadline: float) -> Answer | None:
        """The k best, proved so; or None if that takes too long.

        A deadline is for a MAP. The bisection then lists just one, which a search has at any time.
        """
        for knobs, more in self._trials(1 if deadline == math.inf else 0):
            is_first = self._upper == np.inf
            if not is_first and deadline < math.inf and clock.now() >= deadline:
                break
            one = partial(self._attempt, knobs, self._k + more, deadline)
            if answer := by_deadline(math.inf if is_first else deadline, one):
                return answer
        return None

    @property
    def so_far(self) -> Answer | None:
        """For a MAP that is not proved."""
        if self._best_score == -np.inf:
            return None
        return Answer(
            self._engine, np.nan, self._best, gap=gap_between(self._best_score, self._upper)
        )

    def _trials(self, extra: int) -> Iterator[tuple[Floats, int]]:
        """The knobs of each attempt, and how many more than k it lists.

        Bisection finds the knobs at which the top of the list is lowest. Many assignments may tie
        there, so longer lists take turns with the knobs that are tight at the best so far.
        """
        low, high = self._limits
        for _ in range(_BISECTIONS):
            yield (middle := np.sqrt(low * high)), extra
            rises = self._knobs_for(self._top) > middle
            low, high = np.where(rises, middle, low), np.where(rises, high, middle)
        for more in _LONGER_LISTS:
            if (self._k + more) * len(self._best) <= _MOST_STATES:
                yield middle, more
                yield self._knobs_for(self._best), more

    def _knobs_for(self, states: Ints) -> Floats:
        cells = (states[self._source.scopes.row(f)] for f in self._gates)
        knobs = [kind.knob_for(cell) for kind, cell in zip(self._kinds, cells, strict=True)]
        return np.asarray(np.clip(knobs, *self._limits))

    def _attempt(self, knobs: Floats, count: int, deadline: float) -> Answer | None:
        """The k best, if this many of the bounding graph's prove them so."""
        source, evidence = self._source, self._evidence
        bounds = {
            f: kind.upper_bound(knob)
            for f, kind, knob in zip(self._gates, self._kinds, knobs.tolist(), strict=True)
        }
        bounding = _with_bounds(source, bounds)
        question = TOP_K._replace(number=count)
        if count == 1:
            question = MAP._replace(deadline=deadline - (1 - _SHARE) * (deadline - clock.now()))
        answer = self._solve(bounding, question, evidence)
        if answer.log_z == -np.inf:
            return answer
        states = np.atleast_2d(answer.values)
        with Progress("scoring", len(states)) as progress:
            rows = progress.each(states)
            upper = np.array([bounding.log_score(row, evidence.log_weights) for row in rows])
        scores = upper - _slack(source, bounds, states)
        ranking = (-scores).argsort(kind="stable")[: self._k]
        self._top, self._engine = states[upper.argmax()], answer.engine
        self._upper = min(self._upper, upper.max() + answer.gap)
        if scores.max() > self._best_score:
            self._best, self._best_score = states[ranking[0]], scores.max()
        gap = upper.min() + answer.gap - scores[ranking[-1]]
        if len(states) == count and gap > _ROUNDING * (1 + abs(upper.min())):
            return None
        best = [states[i] for i in ranking if scores[i] > -np.inf]
        return answer._replace(log_z=np.nan if best else -np.inf, values=best, gap=0.0)


def _with_bounds(source: FrozenGraph, bounds: Mapping[int, Bound]) -> FrozenGraph:
    factors = source.factors.copy()
    for f, bound in bounds.items():
        for axes, table in bound:
            factors.add(source.scopes.row(f)[axes].tolist(), table.ravel())
    remove(source.variables, factors, list(bounds))
    return source.like(factors)


def _slack(source: FrozenGraph, bounds: Mapping[int, Bound], states: Ints) -> Floats:
    """How far the bounds lie above the gates, at each row of states."""
    slack = np.zeros(len(states))
    for f, bound in bounds.items():
        own = states[:, source.scopes.row(f)].T
        slack += sum(table[tuple(own[axes])] for axes, table in bound)
        slack -= source.factors.kinds[f].log_values(list(own))
    return slack
