"""The best assignments of a graph whose gates are too large for tables.

Each such gate gives way to small tables that bound it from above. That graph's assignments are
listed from the best down, and scored in the true one. Once the bound falls to the k-th best true
score, no later assignment can beat it.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np

from factorgraph.errors import ImpossibleEvidence, TooExpensive
from factorgraph.graph.assignments import Assignment
from factorgraph.graph.editing import remove
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.graph.kinds.base import Bound
from factorgraph.planning.forms import Needs
from factorgraph.util.arrays import Floats, Ints

if TYPE_CHECKING:
    from factorgraph.inference.posterior import Posterior

_BISECTIONS = 12
_LONGER_LISTS = (16, 128, 1024, 8192)  # how many more than k assignments each has
_MOST_STATES = 4_000_000  # in one list
_ROUNDING = 1e-12


def best_by_bounds(posterior: Posterior, gates: list[int], k: int) -> list[Assignment] | None:
    """The k best, proved so; or None if that takes too long."""
    search = _Search(posterior, gates, k)
    with contextlib.suppress(TooExpensive):
        for knobs, more in search.trials():
            if (found := search.attempt(knobs, k + more)) is not None:
                return found
    return None


class _Search:
    def __init__(self, posterior: Posterior, gates: list[int], k: int) -> None:
        self._posterior, self._gates, self._k = posterior, gates, k
        self._source = posterior._frozen.source
        self._kinds = [self._source.factors.kinds[f] for f in gates]
        self._limits = np.array([kind.KNOBS for kind in self._kinds]).T
        self._best_score = -np.inf
        self._best = self._top = np.zeros(len(self._source.sizes), np.int64)

    def trials(self) -> Iterator[tuple[Floats, int]]:
        """The knobs of each attempt, and how many more than k it lists.

        Bisection finds the knobs at which the top of the list is lowest. Many assignments may tie
        there, so longer lists take turns with the knobs that are tight at the best so far.
        """
        low, high = self._limits
        for _ in range(_BISECTIONS):
            yield (middle := np.sqrt(low * high)), 1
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

    def attempt(self, knobs: Floats, count: int) -> list[Assignment] | None:
        """The k best, if this many of the bounding graph's prove them so."""
        posterior, source = self._posterior, self._source
        bounds = {
            f: kind.upper_bound(knob)
            for f, kind, knob in zip(self._gates, self._kinds, knobs.tolist(), strict=True)
        }
        relaxed = posterior._in_another_form(Needs(maxima=True), _with_bounds(source, bounds))
        try:
            listed = relaxed.top_k(count)
        except ImpossibleEvidence:
            raise posterior._impossible() from None
        states = np.array([each._states[: len(source.sizes)] for each in listed])
        upper = np.array([each.log_score for each in listed])
        scores = upper - _slack(source, bounds, states)
        ranking = (-scores).argsort(kind="stable")[: max(self._k, 1)]
        self._top = states[0]
        if scores.max() > self._best_score:
            self._best, self._best_score = states[ranking[0]], scores.max()
        gap = upper[-1] - scores[ranking[-1]]
        if len(listed) == count and gap > _ROUNDING * (1 + abs(upper[-1])):
            return None
        if scores.max() == -np.inf:
            raise posterior._impossible()
        return [posterior._assignment(states[i]) for i in ranking[: self._k] if scores[i] > -np.inf]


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
