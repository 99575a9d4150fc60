"""Writing a schedule: any products and sums of tables, many steps to a call."""

from __future__ import annotations

import numpy as np

from factorgraph.engines.junction_tree.schedule import Schedule
from factorgraph.kernels.contraction.arena import mark_needed
from factorgraph.kernels.ragged import grouped
from factorgraph.util.arrays import Flags, Ints, Ragged


class ScheduleBuilder:
    """A schedule being written, on variables with these `sizes`.

    A scope is named by its row in `scopes`. The first `given` tables are there before any step
    runs, and table t of those has scope t. The first `factors` of them are factors, and the rest
    come with the evidence.
    """

    def __init__(self, sizes: Ints, scopes: Ragged, factors: int, given: int) -> None:
        self.sizes, self.scopes = sizes, scopes
        self.cells = scopes.products(sizes)
        self.given = self._count = given
        self._factors = factors
        self._steps: list[tuple[Ints, Ints, Ints, Flags]] = []
        self._reads: list[tuple[Ints, Ints]] = []

    def define(self, scopes: Ints, spaces: Ints, times: Ints, divides: bool = False) -> Ints:
        """New tables, each the product of what it `reads`, summed from its space to its scope.

        Steps of equal time run in the order defined.
        """
        self._steps.append((scopes, spaces, times, np.full(len(scopes), divides)))
        self._count += len(scopes)
        return np.arange(self._count - len(scopes), self._count)

    def reads(self, readers: Ints, sources: Ints) -> None:
        self._reads.append((readers, sources))

    def factor_out(self, least: float) -> None:
        """Apply the distributive law to the steps that add up at least so many terms for a cell.

        sum_b f(a) g(a, b) h(b) becomes a step for the sum of g h, and one that multiplies it by f.
        With fewer inputs, the sum can more often run as a product of matrices.
        """
        scope, space, time, divides = map(np.concatenate, zip(*self._steps, strict=True))
        readers, sources = map(np.concatenate, zip(*self._reads, strict=True))
        steps, scope_of = readers - self.given, np.append(np.arange(self.given), scope)
        is_long = self.cells[space] >= least * self.cells[scope]
        is_outside = self._within(scope_of[sources], scope[steps])
        is_split = is_long & (np.bincount(steps, is_outside, len(scope)) > 0)
        split, inside = is_split.nonzero()[0], is_split[steps] & ~is_outside
        # Each sum runs just before its step: with 3 steps of which 1 is split, at 0, 2, 4 and 1.
        time = 2 * time.argsort(kind="stable").argsort()
        self._steps = [(scope, np.where(is_split, scope, space), time, divides)]
        sums = self.define(scope[split], space[split], time[split] - 1)
        readers[inside] = sums[split.searchsorted(steps[inside])]
        self._reads = [(readers, sources), (self.given + split, sums)]

    def _within(self, inner: Ints, outer: Ints) -> Flags:
        """For each pair of scopes, whether the first has only variables of the second."""
        ours, theirs, count = self.scopes.take(inner), self.scopes.take(outer), len(self.sizes)
        found = np.isin(ours.owners() * count + ours.items, theirs.owners() * count + theirs.items)
        return ~np.isin(np.arange(len(inner)), ours.owners()[~found])

    def finish(self, total: int, outputs: Ints) -> Schedule:
        """Put the steps in order, and drop those that neither `total` nor `outputs` need."""
        scope, space, time, divides = map(np.concatenate, zip(*self._steps, strict=True))
        readers, sources = map(np.concatenate, zip(*self._reads, strict=True))
        given = self.given
        # Renumber by time: with 2 given tables and steps at the times 5, 0, 3, the `sequence` is
        # 1, 2, 0, and the tables 0, 1, 2, 3, 4 get the `number` 0, 1, 4, 2, 3.
        sequence = time.argsort(kind="stable")
        number = np.arange(self._count)
        number[given + sequence] = np.arange(given, self._count)
        inputs = grouped(number[readers] - given, number[sources], len(sequence))

        needed = np.arange(self._count) < given
        needed[number[outputs]] = needed[number[total]] = True
        mark_needed(inputs, given, needed)
        kept = needed[given:].nonzero()[0]
        renumber = needed.cumsum() - 1
        inputs = inputs.take(kept)
        sequence = sequence[kept]
        return Schedule(
            sizes=self.sizes,
            scopes=self.scopes,
            scope_cells=self.cells,
            factors=self._factors,
            given=given,
            scope=np.append(np.arange(given), scope[sequence]),
            space=space[sequence],
            divides=divides[sequence],
            inputs=Ragged(inputs.ptr, renumber[inputs.items]),
            total=int(renumber[number[total]]),
            outputs=renumber[number[outputs]],
        )
