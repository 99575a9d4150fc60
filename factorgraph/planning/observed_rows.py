"""Many rows of evidence, in memory that follows how much they observe."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from factorgraph.graph.evidence import NO_WEIGHTS, Evidence
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.kernels.ragged import distinct
from factorgraph.util.arrays import Floats, Ints, Ragged, offsets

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
    """Row r observes the `variables` from `ptr[r]` to `ptr[r + 1]`, in those `states`.

    `log_weights` has (rows, states) log-likelihoods for some variables.
    """

    def __init__(
        self,
        frozen: FrozenGraph,
        count: int,
        columns: Sequence[Observed],
        log_weights: dict[int, Floats],
    ) -> None:
        self._width, self._offsets = len(frozen.sizes), frozen.offsets
        self._weighted = np.array(list(log_weights), np.int64)
        self._cells = frozen.spans(self._weighted)
        self._weights = np.hstack([np.empty((count, 0)), *log_weights.values()])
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
    def of(
        frozen: FrozenGraph, matrix: NDArray[Any], log_weights: dict[int, Floats]
    ) -> ObservedRows:
        """The way back from `matrix`."""
        rows, seen = ObservedRows(frozen, len(matrix), [], log_weights), matrix >= 0
        rows._ptr = offsets(np.count_nonzero(seen, axis=1))
        numbers = np.arange(matrix.shape[1], dtype=rows._variables.dtype)
        rows._variables = np.broadcast_to(numbers, matrix.shape)[seen]
        rows._states = matrix[seen].astype(frozen.state_type, copy=False)
        return rows

    @property
    def log_weights(self) -> dict[int, Floats]:
        ends = np.diff(self._offsets)[self._weighted].cumsum()
        return dict(zip(self._weighted.tolist(), np.hsplit(self._weights, ends), strict=False))

    def distinct(self) -> tuple[ObservedRows, Ints, Ints]:
        """Each row once; where it first stood; and each row's place among those.

        Rows with likelihoods are seldom equal, and all count as distinct.
        """
        firsts = places = np.arange(len(self))
        if not len(self._weighted):
            firsts, places = distinct(
                Ragged(self._ptr, self._offsets[self._variables] + self._states)
            )
        if len(firsts) == len(self):
            return self, firsts, places
        twin = copy.copy(self)
        twin._ptr, kept = Ragged(self._ptr, np.arange(len(self._states))).take(firsts)
        twin._variables, twin._states = self._variables[kept], self._states[kept]
        twin._weights = self._weights[firsts]
        return twin, firsts, places

    def common(self) -> Ints:
        """The state that all rows observe for each variable, or -1."""
        shared = self[0:1].states[0] if len(self) else np.full(self._width, -1)
        for _, block in self.blocks():
            shared[(block.states != shared).any(axis=0)] = -1
        return shared

    def __len__(self) -> int:
        return len(self._ptr) - 1

    def __getitem__(self, rows: slice) -> Evidence:
        ptr = self._ptr[rows.start : rows.stop + 1]
        count = len(ptr) - 1
        cells = (np.arange(count) * self._width).repeat(np.diff(ptr))
        cells += self._variables[ptr[0] : ptr[-1]]
        block = np.full(count * self._width, -1)
        block[cells] = self._states[ptr[0] : ptr[-1]]
        weights = NO_WEIGHTS
        if len(self._weighted):
            weights = np.zeros((count, self._offsets[-1]))
            weights[:, self._cells] = self._weights[rows]
        return Evidence(block.reshape(count, self._width), weights)

    def blocks(self) -> Iterator[tuple[int, Evidence]]:
        """All rows a few at a time, each block with the number of its first."""
        width = int(self._offsets[-1]) if len(self._weighted) else self._width
        size = 1 + _BLOCK_CELLS // (width + 1)
        return ((first, self[first : first + size]) for first in range(0, len(self), size))

    def matrix(self) -> NDArray[Any]:
        """All rows' states, in the smallest integers that hold them."""
        matrix = np.empty((len(self), self._width), self._states.dtype)
        for first, block in self.blocks():
            matrix[first : first + len(block.states)] = block.states
        return matrix
