"""The beliefs of single factors, for callers who ask for one after another."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from factorgraph.graph.factor_store import Constraint
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.graph.helper_variables import state_grid
from factorgraph.planning.question import COUNTS, Request, about_all
from factorgraph.util.arrays import Floats, Ints, offsets

_FIRST_CELLS = 2**22
_GROWTH = 4


class FactorBeliefs:
    """One run gives the beliefs of a window of factors, which is kept.

    Each miss widens the next window, up to `room` cells. So one call stays cheap, and a loop over
    all factors takes a few runs.
    """

    def __init__(self, graph: FrozenGraph, room: float) -> None:
        self._graph, self._room, self._cells = graph, room, _FIRST_CELLS
        self._small = about_all(COUNTS.query, graph).subjects
        self._ptr = offsets(self._sizes(self._small))
        self._kept = COUNTS.request, np.empty(0)

    def _sizes(self, factors: Ints) -> Ints:
        return self._graph.scopes.take(factors).products(self._graph.sizes).astype(np.int64)

    def get(self, f: int) -> Floats | None:
        return _belief(f, *self._kept)

    def window(self, f: int, is_served: Callable[[Ints], bool]) -> Request:
        """The factors around f, if the plan serves them; or the dense ones of those; or f alone."""
        factors, place = np.array([f]), self._small.searchsorted(f)
        if f in self._small[place : place + 1]:
            cells = max(1, int(min(self._cells, self._room)))
            start = self._ptr[place] // cells * cells
            around = self._small[slice(*self._ptr[:-1].searchsorted([start, start + cells]))]
            dense = around[~np.isin(around, list(self._graph.factors.kinds.keys() - {f}))]
            factors = next(filter(is_served, [around, dense]), factors)
            self._cells = cells * _GROWTH if len(factors) > 1 else self._cells
        ptr = offsets(self._sizes(factors))
        return Request(factors, ptr[:-1], int(ptr[-1]))

    def keep(self, f: int, request: Request, counts: Floats) -> Floats:
        """Keep a window's beliefs, and return that of f."""
        self._kept = request, counts
        found = _belief(f, request, counts)
        assert found is not None
        return found


def _belief(f: int, request: Request, counts: Floats) -> Floats | None:
    factors, targets, size = request
    i = int(factors.searchsorted(f))
    if i == len(factors) or factors[i] != f:
        return None
    return counts[targets[i] : targets[i + 1] if i + 1 < len(targets) else size].copy()


def joined(
    graph: FrozenGraph, constraint: Constraint, belief_of: Callable[[int], Floats]
) -> Floats:
    """Log weights over a constraint's variables from the beliefs of its tables, as Bethe has it.

    That is their product, divided by a variable's belief each time that it comes up again.
    """
    grid = state_grid(graph.factors, graph.sizes, constraint)
    logs = np.zeros(graph.sizes[list(constraint.scope)].tolist())
    seen: set[int] = set()
    for f in constraint.ids:
        scope = graph.scopes.row(f).tolist()
        belief = belief_of(f).reshape(graph.sizes[scope])
        with np.errstate(divide="ignore"):
            logs += np.log(belief)[tuple(grid[v] for v in scope)]
        for axis, v in enumerate(scope):
            if v in seen:
                single = belief.swapaxes(0, axis).reshape(belief.shape[axis], -1).sum(axis=1)
                logs -= np.log(np.where(single > 0, single, 1.0))[grid[v]]
        seen.update(scope)
    return logs
