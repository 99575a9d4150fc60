"""The entries of the fitted tables, as one vector."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from factorgraph import ModelError
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.graph.network import structure_of
from factorgraph.models.learning.gates import FittedGate
from factorgraph.models.learning.selection import child_axes
from factorgraph.util.arrays import Floats, Ints, offsets, ranges, sums_at
from factorgraph.util.levelling import levelled
from factorgraph.util.magnitudes import STEEP


class FittedTable(NamedTuple):
    """Where it starts among the values, a factor that reads it, and its child's axis if any.

    For a gate, it is the table of its causes.
    """

    start: int
    factor: int
    shape: tuple[int, ...]
    axis: int | None
    gate: FittedGate | None = None

    @property
    def row_length(self) -> int:
        return math.prod(self.shape) if self.axis is None else self.shape[self.axis]

    @property
    def stride(self) -> int:
        """Between the cells of a row."""
        return 1 if self.axis is None else math.prod(self.shape[self.axis + 1 :])

    def within(self, values: Floats) -> Floats:
        return values[self.start : self.start + math.prod(self.shape)].reshape(self.shape)


def _table_of(frozen: FrozenGraph, f: int, axes: dict[int, int]) -> FittedTable:
    start, kind = int(frozen.starts[f]), frozen.factors.kinds.get(f)
    if isinstance(kind, FittedGate):
        return FittedTable(start, f, kind.table_shape, 1, kind)
    return FittedTable(start, f, frozen.factors.table(f, frozen.sizes).shape, axes.get(start))


def _level_values(frozen: FrozenGraph) -> Floats:
    """With a peak of 0 in each table whose peak is steep."""
    if not frozen.is_steep:
        return frozen.values
    firsts = np.unique(frozen.starts, return_index=True)[1]
    sizes, values = frozen.cells[firsts], frozen.values.copy()
    cells = ranges(frozen.starts[firsts], sizes)
    flat, levels = levelled(values[cells], offsets(sizes))
    values[cells] = np.where((np.abs(levels) > STEEP).repeat(sizes), flat, values[cells])
    return values


class Parameters:
    """A vector with the log of each fitted entry that is not a zero.

    Entry i stands at `cells[i]` among a graph's values, and belongs to the row `rows[i]`. A
    conditional table has a row for each state of its parents, and any other table is one row.
    """

    def __init__(self, frozen: FrozenGraph, starts: Ints, conditional: bool | None) -> None:
        """The fitted tables are those at `starts`. See `child_axes` for the rest."""
        self.frozen, self._starts = frozen, starts
        factors = self.factors_of(frozen)
        axes = child_axes(frozen, factors.tolist(), conditional)
        firsts = factors[np.unique(frozen.starts[factors], return_index=True)[1]]
        self.tables = [_table_of(frozen, f, axes) for f in firsts.tolist()]
        if conditional and any(not table.shape for table in self.tables):
            raise ModelError("conditional tables need some weight in every row")
        sizes = frozen.cells[firsts]
        cells, rows = ranges(starts, sizes), self._rows_of_all(sizes)
        free = frozen.values[cells] > -np.inf
        if not free.any():
            raise ModelError("there are no tables to fit")
        self.cells, self.rows = cells[free], rows[free]
        self._row_count = int(rows.max()) + 1
        if conditional and not np.bincount(self.rows, minlength=self._row_count).all():
            raise ModelError("conditional tables need some weight in every row")
        self.is_conditional = np.repeat([t.axis is not None for t in self.tables], sizes)[free]
        self.has_choice = self.row_sums(np.ones(len(self.rows))) > 1
        """Whether an entry's row has others. If not, no data can change its share."""
        self._level = _level_values(frozen)
        self.start = self.proper(self._level[self.cells])

    def _rows_of_all(self, sizes: Ints) -> Ints:
        """For the shape (2, 3, 2) and the axis 1, they are 0 1 0 1 0 1 2 3 2 3 2 3."""
        lengths = np.array([table.row_length for table in self.tables], np.int64)
        strides = np.array([table.stride for table in self.tables], np.int64).repeat(sizes)
        outer, inner = np.divmod(ranges(np.zeros_like(sizes), sizes), strides)
        firsts = offsets(sizes // lengths)[:-1].repeat(sizes)
        rows: Ints = firsts + outer // lengths.repeat(sizes) * strides + inner
        return rows

    def factors_of(self, frozen: FrozenGraph) -> Ints:
        """Those that read a fitted table, in any graph on the same values."""
        return np.isin(frozen.starts, self._starts).nonzero()[0]

    def axes_at(self, starts: Ints) -> Ints:
        """The child's axis, or -1, of the fitted tables that start there."""
        axes = np.array([-1 if table.axis is None else table.axis for table in self.tables])
        return axes[self._starts.searchsorted(starts)]

    def values(self, logs: Floats, *, as_given: bool = False) -> Floats:
        """All of a graph's values, with these in place of its own.

        A table's huge constant would cancel in the likelihood, so it is left out unless `as_given`.
        """
        values = (self.frozen.values if as_given else self._level).copy()
        values[self.cells] = logs
        return values

    def row_sums(self, entries: Floats) -> Floats:
        """For each entry, the sum of its row."""
        return sums_at(self.rows, entries, self._row_count)[self.rows]

    def normalised(self, logs: Floats) -> Floats:
        """The logs of rows that sum to 1."""
        peaks = np.full(self._row_count, -np.inf)
        np.maximum.at(peaks, self.rows, logs)
        lowered = logs - peaks[self.rows]
        result: Floats = lowered - np.log(self.row_sums(np.exp(lowered)))
        return result

    def in_proportion_to(self, counts: Floats) -> Floats:
        """The logs of each row's shares of its counts. A row with none keeps its start."""
        totals = self.row_sums(counts)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(totals > 0, np.log(counts / totals), self.start)

    def proper(self, logs: Floats) -> Floats:
        """With the conditional tables normalised."""
        return np.where(self.is_conditional, self.normalised(logs), logs)

    def keep_network(self, frozen: FrozenGraph) -> bool:
        """Whether a graph with the start's values is a Bayesian network, and will stay one."""
        if not self.is_conditional.all():
            return False
        structure = structure_of(frozen)
        if structure.flaw is not None:
            return False
        axes = {table.start: table.axis for table in self.tables if table.gate is None}
        starts = frozen.starts.tolist()
        return all(
            structure.scopes[f].index(v) == axes[starts[f]]
            for v, f in structure.table_of.items()
            if starts[f] in axes
        )

    def spread(self, entries: Floats) -> Iterator[tuple[FittedTable, Floats]]:
        """Each table, and these numbers in its shape, with 0 at its zeros."""
        values = np.zeros(len(self.frozen.values))
        values[self.cells] = entries
        return ((table, table.within(values)) for table in self.tables)
