"""The beliefs of single factors, for callers who ask for one after another."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from factorgraph.engines.answers import Request
from factorgraph.graph.factor_store import Constraint
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.graph.helper_variables import state_grid
from factorgraph.util.arrays import Floats, offsets

_FIRST_CELLS = 2**22
_GROWTH = 4


class FactorBeliefs:
    """One run gives the beliefs of a window of factors, which is kept.

    Each miss widens the next window, up to `room` cells. So one call stays cheap, and a loop over
    all factors takes a few runs.
    """

    def __init__(self, frozen: FrozenGraph, room: float) -> None:
        self._frozen, self._room = frozen, room
        self._ptr = offsets(frozen.cells)
        self._cells = _FIRST_CELLS
        self._window = range(0), np.empty(0)

    def of(self, f: int, run: Callable[[Request], Floats]) -> Floats:
        """Factor f's belief, shaped like its table."""
        ptr = self._ptr
        factors, flat = self._window
        if f not in factors:
            cells = max(1, int(min(self._cells, self._room)))
            self._cells = cells * _GROWTH
            start = ptr[f] // cells * cells
            factors = range(*ptr[:-1].searchsorted([start, start + cells]))
            ids = np.arange(factors.start, factors.stop)
            first = ptr[factors.start]
            flat = run(Request(ids, ptr[ids] - first, int(ptr[factors.stop] - first)))
            self._window = factors, flat
        shape = self._frozen.sizes[self._frozen.scopes.row(f)].tolist()
        return flat[ptr[f] - ptr[factors.start] :][: math.prod(shape)].reshape(shape).copy()

    def joined(self, constraint: Constraint, run: Callable[[Request], Floats]) -> Floats:
        """Log weights over a constraint's variables from the beliefs of its parts, as Bethe has it.

        That is their product, divided by a variable's belief each time that it comes up again.
        """
        frozen = self._frozen
        grid = state_grid(frozen.factors, frozen.sizes, constraint)
        logs = np.zeros(frozen.sizes[list(constraint.scope)].tolist())
        seen: set[int] = set()
        for part in constraint.ids:
            belief, scope = self.of(part, run), frozen.scopes.row(part).tolist()
            with np.errstate(divide="ignore"):
                logs += np.log(belief)[tuple(grid[v] for v in scope)]
            for axis, v in enumerate(scope):
                if v in seen:
                    single = belief.swapaxes(0, axis).reshape(belief.shape[axis], -1).sum(axis=1)
                    logs -= np.log(np.where(single > 0, single, 1.0))[grid[v]]
            seen.update(scope)
        return logs
