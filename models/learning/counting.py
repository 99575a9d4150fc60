"""Rows of data, what gives their expected counts, and plain counting for complete ones."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.models.learning.gates import FittedGate
from factorgraph.util.arrays import Flags, Floats, Ints, sums_at
from factorgraph.util.sets import unique

_CELLS_AT_ONCE = 2**18


class Rows(NamedTuple):
    """Evidence on one graph, as `read_states` gives it, with each row's weight and user's index."""

    states: NDArray[Any]
    log_weights: dict[int, Floats]
    weights: Floats
    numbers: Ints

    def take(self, kept: Ints) -> Rows:
        soft = {v: each[kept] for v, each in self.log_weights.items()}
        return Rows(self.states[kept], soft, self.weights[kept], self.numbers[kept])

    def where(self, kept: Flags) -> Rows:
        return self if kept.all() else self.take(kept.nonzero()[0])

    def touched(self) -> Flags:
        """The variables on which some row has evidence."""
        marks: Flags = self.states.max(axis=0) >= 0
        marks[list(self.log_weights)] = True
        return marks

    def distinct(self) -> Rows:
        """Equal rows as one, with the sum of their weights and the number of the first."""
        if self.log_weights:
            return self
        states = np.ascontiguousarray(self.states)
        keys = states.view(f"V{states[0].nbytes}").ravel()
        _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
        return self.take(firsts)._replace(weights=sums_at(which, self.weights, len(firsts)))


class Counts(NamedTuple):
    """The weighted sum of some rows' log weights, and its gradient in the graph's values."""

    log_weight: float
    cells: Floats


class Counter(Protocol):
    """Some rows of data. It is asked about the `values` of a graph, whose zeros may only grow."""

    def counts(self, values: Floats) -> Counts: ...

    def impossible(self, values: Floats) -> Ints:
        """The numbers of the rows that have no weight."""


class CompleteRows:
    """Rows that observe every variable, on all factors but the fitted gates.

    They are counted once, and need no plan.
    """

    def __init__(self, frozen: FrozenGraph, rows: Rows) -> None:
        self._frozen, self._rows = frozen, rows
        self._states = np.ascontiguousarray(rows.states.T)
        self._counts = np.zeros(len(frozen.values))
        for cells in self._cells():
            np.add.at(self._counts, cells.ravel(), np.tile(rows.weights, len(cells)))
        self._seen = self._counts.nonzero()[0]
        self._fixed = np.zeros(len(rows.weights))  # each row's log weight that no fit changes
        for f, kind in frozen.factors.kinds.items():
            if not isinstance(kind, FittedGate):
                states = self._states[frozen.scopes.row(f)].astype(np.int64)
                self._fixed += kind.log_values(list(states))
        for v, logs in rows.log_weights.items():
            self._fixed += logs[np.arange(len(logs)), self._states[v]]

    def _cells(self) -> Iterator[Ints]:
        """(some dense factors, rows): where among the values each row's entry lies."""
        frozen, scopes = self._frozen, self._frozen.scopes
        lengths = scopes.lengths()
        lengths[list(frozen.factors.kinds)] = -1
        at_once = 1 + _CELLS_AT_ONCE // len(self._rows.weights)
        for length in unique(lengths[lengths >= 0]).tolist():
            alike = (lengths == length).nonzero()[0]
            for factors in np.split(alike, range(at_once, len(alike), at_once)):
                cells = np.zeros((len(factors), len(self._rows.weights)), np.int64)
                for axis in range(length):
                    variables = scopes.items[scopes.ptr[factors] + axis]
                    cells *= frozen.sizes[variables, None]
                    cells += self._states[variables]
                yield cells + frozen.starts[factors, None]

    def counts(self, values: Floats) -> Counts:
        of_tables = self._counts[self._seen] @ values[self._seen]
        return Counts(float(of_tables + self._rows.weights @ self._fixed), self._counts)

    def impossible(self, values: Floats) -> Ints:
        marks = self._fixed == -np.inf
        for cells in self._cells():
            marks |= (values[cells] == -np.inf).any(axis=0)
        return self._rows.numbers.compress(marks)
