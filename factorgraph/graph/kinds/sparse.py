"""Sparse factors: some cells are listed, and all others have one default."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from factorgraph.errors import ModelError
from factorgraph.graph.decompositions import Decomposition, Piece, automaton_chain, check_entries
from factorgraph.graph.kinds.base import Kind, check_length, farthest_from_one
from factorgraph.graph.table_input import MAX_SCOPE, as_logs
from factorgraph.util.arrays import Floats, Ints

_MOST_UNSPLIT_CELLS = 2**16
_MOST_LISTED_CELLS = 2**53
_CHAIN_GAIN = 4


class Sparse(Kind):
    """Entry e has the log-potential `logs[e]` at the states `cells[e]`, one for each axis."""

    name = "sparse"
    FIELDS: ClassVar = {"cells": int, "logs": float, "default": float}

    def __init__(self, shape: tuple[int, ...], cells: Ints, logs: Floats, default: Floats) -> None:
        check_length(cells, len(logs) * len(shape), "cells")
        check_length(default, 1, "default")
        as_logs(np.append(logs, default), logs=True)
        if not shape:
            raise ModelError("a sparse factor needs one or more variables")
        if not len(logs):  # so that it takes some room among the graph's values
            cells, logs = np.zeros(len(shape), np.int64), default
        matrix = cells.reshape(len(logs), len(shape))
        if (matrix < 0).any() or (matrix >= shape).any():
            raise ModelError(f"a cell lies outside the shape {list(shape)}")
        if not _is_rising(matrix):
            order = np.lexsort(matrix.T[::-1])
            matrix, logs = matrix[order], logs[order]
            if (twice := (matrix[1:] == matrix[:-1]).all(axis=1)).any():
                raise ModelError(f"the cell {matrix[twice.argmax()].tolist()} is listed twice")
        self.cells, self.logs, self.default = matrix, logs.copy(), float(default[0])
        super().__init__(shape, cells=self.cells.ravel(), logs=self.logs, default=default)

    @property
    def stored(self) -> Floats:
        return self.logs

    @cached_property
    def _trie(self) -> list[Ints]:
        """The edges of a trie of the cells, level by level, each as node * states + state.

        Cells (0, 1), (0, 2), (2, 0) of the shape (3, 3) give [0, 2], and then [1, 2, 3]. An edge's
        place in its level is the node that it leads to, and in the last level its entry.
        """
        levels, nodes = [], np.zeros(len(self.cells), np.int64)
        for size, states in zip(self.shape, self.cells.T, strict=True):
            edges, nodes = np.unique(nodes * size + states, return_inverse=True)
            levels.append(edges)
        return levels

    def log_values(self, states: Sequence[Ints]) -> Floats:
        node: Any = 0
        for size, edges, state in zip(self.shape, self._trie, states, strict=True):
            node = _follow(edges, node * size + state)
        return np.where(node < len(self.logs), self.logs.take(node, mode="clip"), self.default)

    def table_given(self, observed: Ints) -> Floats:
        if (observed >= 0).any():
            return super().table_given(observed)
        table = np.full(self.shape, self.default)
        table[tuple(self.cells.T)] = self.logs
        return table

    def decomposed(self, order: Ints) -> Decomposition:
        """One piece, unless its trie as a chain would make smaller dense tables."""
        axes, cells = list(range(len(self.shape))), math.prod(self.shape)
        is_one_table = len(axes) <= MAX_SCOPE and cells <= _MOST_UNSPLIT_CELLS
        if self.default > -np.inf:
            return Decomposition.whole() if is_one_table or len(axes) <= 2 else self._as_automaton()
        if not is_one_table and len(axes) > 2:
            nodes = [1, *map(len, self._trie[:-1]), 1]
            in_a_chain = sum(map(math.prod, zip(nodes, self.shape, nodes[1:], strict=False)))
            if len(axes) > MAX_SCOPE or cells > min(_CHAIN_GAIN * in_a_chain, _MOST_LISTED_CELLS):
                return self._as_trie()
        return Decomposition([], [Piece(axes, self.logs, self.cells)])

    def _as_trie(self) -> Decomposition:
        """A helper for the node at each level, and an entry for each edge."""
        # A helper may have a state for each entry.
        check_entries("its decomposition", 2 * len(self.logs))
        last, pieces = len(self.shape) - 1, []
        for axis, (size, edges) in enumerate(zip(self.shape, self._trie, strict=True)):
            cells = np.column_stack([*np.divmod(edges, size), np.arange(len(edges))])
            kept = slice(0 if axis else 1, 3 if axis < last else 2)
            logs = np.zeros(len(edges)) if axis < last else self.logs
            scope = [last + axis, axis, last + axis + 1]
            pieces.append(Piece(scope[kept], logs, cells[:, kept].copy()))
        return Decomposition(list(map(len, self._trie[:-1])), pieces)

    def _as_automaton(self) -> Decomposition:
        """Its state is a node of the trie, or one past those once the trie has been left."""
        moves, nodes = [], 1
        for size, edges in zip(self.shape, self._trie, strict=True):
            check_entries("its decomposition", nodes * size)
            moves.append(_follow(edges, np.arange(nodes * size).reshape(nodes, size)))
            nodes = len(edges) + 1
        final = np.append(self.logs, self.default)[moves.pop()]
        return automaton_chain(moves, final)

    def reordered(self, states: Sequence[Ints]) -> Self:
        cells = np.column_stack(
            [old.argsort()[column] for old, column in zip(states, self.cells.T, strict=True)]
        )
        return type(self)(self.shape, cells.ravel(), self.logs, self.fields["default"])

    def _worst_row(self, axis: int) -> float:
        size = self.shape[axis]
        rows = np.unique(np.delete(self.cells, axis, 1), axis=0, return_inverse=True)[1].ravel()
        with np.errstate(over="ignore"):
            sums, listed = np.bincount(rows, np.exp(self.logs)), np.bincount(rows)
            if len(sums) < math.prod(self.shape) // size:
                sums, listed = np.append(sums, 0.0), np.append(listed, 0)
            return farthest_from_one(sums + (size - listed) * np.exp(min(self.default, 700.0)))


class Function(Sparse):
    """The last variable is a function of the others: each of their joint states lists one cell."""

    name = "function"
    is_constraint = True
    is_conditional = True

    def __init__(self, shape: tuple[int, ...], cells: Ints, logs: Floats, default: Floats) -> None:
        super().__init__(shape, cells, logs, default)
        inputs = self.cells[:, :-1]
        is_hard = self.default == -np.inf and not self.logs.any()
        if not (is_hard and _is_rising(inputs) and len(inputs) == math.prod(shape[:-1])):
            raise ModelError("a function must allow just one output for all inputs, at weight 1")

    @classmethod
    def of(cls, outputs: Ints, shape: tuple[int, ...]) -> Self:
        """From the output's state at each cell of the inputs, the last input fastest."""
        cells, rest = np.empty((len(outputs), len(shape)), np.int64), np.arange(len(outputs))
        cells[:, -1] = outputs
        for axis in reversed(range(len(shape) - 1)):
            rest, cells[:, axis] = np.divmod(rest, shape[axis])
        return cls(shape, cells.ravel(), np.zeros(len(outputs)), np.array([-np.inf]))

    def log_values(self, states: Sequence[Ints]) -> Floats:
        row: Any = 0
        for size, state in zip(self.shape[:-1], states, strict=False):
            row = row * size + np.asarray(state, np.int64)
        return np.where(self.cells[row, -1] == states[-1], 0.0, -np.inf)

    def decomposed(self, order: Ints) -> Decomposition:
        """One piece, since it lists every state of its inputs and a trie would save nothing."""
        if len(self.shape) > MAX_SCOPE:
            return super().decomposed(order)
        return Decomposition([], [Piece(list(range(len(self.shape))), self.logs, self.cells)])


def _is_rising(rows: Ints) -> bool:
    """Whether each row comes after the one before, in the order of a dictionary."""
    is_after = np.zeros(len(rows) - 1, bool)
    for column in rows.T[::-1]:
        is_after = (column[1:] > column[:-1]) | (is_after & (column[1:] == column[:-1]))
    return bool(is_after.all())


def _follow(edges: Ints, wanted: Any) -> Any:
    """The node that each edge leads to, or one past the last if the trie lacks it."""
    node = edges.searchsorted(wanted)
    return np.where(edges.take(node, mode="clip") == wanted, node, len(edges))
