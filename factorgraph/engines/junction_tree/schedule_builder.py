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
