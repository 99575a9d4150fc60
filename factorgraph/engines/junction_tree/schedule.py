"""Schedules: which tables to compute from which, in what order, and where each one lives.

Every step makes one new table. Tables are numbered: the factors, then each variable's evidence
weights, then what a batch gives for each row, and then the steps.
"""

from __future__ import annotations

import dataclasses
from functools import cached_property
from typing import NamedTuple

import numpy as np

from factorgraph.kernels.contraction.arena import HOLES, SMALL_TABLE, allocate, mark_needed
from factorgraph.kernels.ragged import grouped
from factorgraph.util.arrays import Flags, Floats, Ints, Ragged

_BYTES_PER_TABLE = 56  # its record in a run, and its entry in a list of steps


class Placement(NamedTuple):
    """The arena address of each table but the factors. Small tables are padded to cache lines."""

    address: Ints
    size: float  # of the arena, in cells
    padding: float


@dataclasses.dataclass(eq=False)
class Schedule:
    """Steps in running order. Step s makes the table `given + s`."""

    sizes: Ints  # of the variables
    scopes: Ragged  # `scope` and `space` name rows of this
    scope_cells: Floats  # the size of a table on each of those
    factors: int
    given: int
    scope: Ints  # of each table
    space: Ints  # of each step: the variables of its product, before any is summed out
    divides: Flags  # of each step: whether it divides its two inputs instead
    inputs: Ragged  # the tables that each step reads
    total: int  # the table that holds Z, and ends the upward pass
    outputs: Ints

    @cached_property
    def cells(self) -> Floats:
        """The size of each table."""
        return self.scope_cells[self.scope]

    @cached_property
    def work(self) -> Floats:
        """Each step's operations. An input counts once and the output twice.

        Evidence weights are mostly absent, so they don't count.
        """
        counted = (self.inputs.items < self.factors) | (self.inputs.items >= self.given)
        reads = self.scope_cells[self.space] * self.inputs.where(counted).lengths()
        return reads + 2 * self.cells[self.given :]

    @property
    def upward(self) -> int:
        """How many steps the upward pass has."""
        return self.total + 1 - self.given

    def steps_for(self, tables: Ints) -> Ints:
        """The steps that these tables need."""
        needed = np.zeros(len(self.scope), bool)
        needed[tables] = True
        mark_needed(self.inputs, self.given, needed)
        return needed[self.given :].nonzero()[0]

    @cached_property
    def placement(self) -> Placement:
        """Room for all steps.

        A table's room is reused after its last reader, but the upward pass stays whole until it
        ends, for decoding, and the results stay for good.
        """
        count = len(self.scope)
        last = np.full(count, self.total)
        np.maximum.at(last, self.inputs.items, self.given + self.inputs.owners())
        last[self.outputs] = last[self.total] = count
        return self.placed(self.cells, last)

    @cached_property
    def upward_placement(self) -> Placement:
        """Room for log Z alone."""
        return self.placement_for(np.arange(self.upward))

    def placement_for(self, steps: Ints) -> Placement:
        """Room for these steps alone, of whose tables only the last one's stays."""
        count = len(self.scope)
        made = self.given + steps
        cells = np.where(np.arange(count) < self.given, self.cells, 0.0)
        cells[made] = self.cells[made]
        last = np.maximum(np.arange(count), self.given)
        reads = self.inputs.take(steps)
        np.maximum.at(last, reads.items, made[reads.owners()])
        last[made[-1]] = count
        return self.placed(cells, last)

    def placed(self, cells: Floats, last: Ints) -> Placement:
        """Table t has `cells[t]`, and is needed until the table `last[t]` has been made."""
        cells, last = cells[self.factors :], last[self.factors :] - self.factors
        address = np.empty(len(cells), np.int64)
        if cells.sum() >= 2.0**60:
            return Placement(address, float(cells.sum()), 0.0)
        dying = grouped(last, np.arange(len(cells)), len(cells) + 1)
        size = allocate(cells.astype(np.int64), dying, address, np.zeros((HOLES, 2), np.int64))
        return Placement(address, size, float((-cells[cells < SMALL_TABLE - 8] % 8).sum()))

    def peak_bytes(self, besides: float, placement: Placement | None = None) -> float:
        """The tables of a run, plus its bookkeeping and what is needed `besides`.

        The first MiB of those two is left out, or it would hide how small models differ.
        """
        _, size, padding = placement or self.placement
        overhead = 8 * padding + _BYTES_PER_TABLE * len(self.scope) + besides
        return float(8 * (size - padding) + max(0, overhead - 2**20))
