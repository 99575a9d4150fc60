"""Many rows of evidence, in memory that follows how much they observe."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.util.arrays import Ints, offsets

_BLOCK_CELLS = 2**18


class Observed(NamedTuple):
    """One variable's state, or -1, in each of some rows: those in `rows`, or else in all."""

    variable: int
    states: NDArray[Any]
    rows: Ints | None = None

    def seen(self) -> tuple[Ints, NDArray[Any]]:
        """The rows that observe it, and their states."""
        (kept,) = (self.states >= 0).nonzero()
        return kept if self.rows is None else self.rows[kept], self.states[kept]


class ObservedRows:
    """Row r observes the `variables` from `ptr[r]` to `ptr[r + 1]`, in those `states`."""

    def __init__(self, frozen: FrozenGraph, count: int, columns: Sequence[Observed]) -> None:
        self._width = len(frozen.sizes)
        lengths = np.zeros(count, np.int64)
        for column in columns:
            lengths[column.seen()[0]] += 1
        self._ptr = offsets(lengths)
        self._variables = np.empty(self._ptr[-1], np.min_scalar_type(-self._width))
        self._states = np.empty(self._ptr[-1], frozen.state_type)
        free = self._ptr[:-1].copy()
        for column in columns:
            rows, states = column.seen()
            at = free[rows]
            self._variables[at], self._states[at], free[rows] = column.variable, states, at + 1

    @staticmethod
    def of(frozen: FrozenGraph, matrix: NDArray[Any]) -> ObservedRows:
        """The way back from `matrix`."""
        return ObservedRows(frozen, len(matrix), [Observed(*each) for each in enumerate(matrix.T)])

    def __len__(self) -> int:
        return len(self._ptr) - 1

    def __getitem__(self, rows: slice) -> Ints:
        """(rows, variables) states, with -1 for unobserved."""
        ptr = self._ptr[rows.start : rows.stop + 1]
        count = len(ptr) - 1
        cells = (np.arange(count) * self._width).repeat(np.diff(ptr))
        cells += self._variables[ptr[0] : ptr[-1]]
        block = np.full(count * self._width, -1)
        block[cells] = self._states[ptr[0] : ptr[-1]]
        return block.reshape(count, self._width)

    def blocks(self) -> Iterator[tuple[int, Ints]]:
        """All rows a few at a time, each block with the number of its first."""
        size = 1 + _BLOCK_CELLS // (self._width + 1)
        return ((first, self[first : first + size]) for first in range(0, len(self), size))

    def matrix(self) -> NDArray[Any]:
        """All rows, in the smallest integers that hold them."""
        matrix = np.empty((len(self), self._width), self._states.dtype)
        for first, block in self.blocks():
            matrix[first : first + len(block)] = block
        return matrix
