"""Room for the factor beliefs of a request in packed layout, and the way back from there."""

from __future__ import annotations

import numpy as np

from factorgraph.engines.packed_tables import PackedTables
from factorgraph.kernels.contraction.many_rows import CellPairs
from factorgraph.kernels.ragged import distinct
from factorgraph.planning.question import Request
from factorgraph.util.arrays import Floats, Ints, offsets, places, uniform


class BeliefBuffer:
    """Kernels add the belief of the merged factor `merged[i]` to `values`, from `targets[i]` on.

    Each merged factor is listed once, however many of its factors were asked for. Those that pack
    alike and go to one place in the result, as tied ones do, share their room.
    """

    def __init__(self, packed: PackedTables, request: Request, starts: Ints) -> None:
        """`starts` are those of the packed tables once the evidence is applied."""
        self._packed, self._request = packed, request
        merged = packed.pruned.merged[request.factors]
        keys = np.column_stack([packed.tables.source_of[request.factors], request.targets])
        self._firsts, kind = distinct(uniform(keys))
        # Of the factors that were merged into one, the last has the room, and the others read it.
        owner = places(merged, len(packed.starts))[merged]
        owns = owner == np.arange(len(owner))
        ptr = offsets(packed.table_cells(merged[self._firsts]) * owns[self._firsts])
        self._rooms = ptr[kind[owner[self._firsts]]]
        self.merged = merged[owns]
        observed_slice = (starts - packed.starts)[self.merged]
        self.targets = ptr[kind[owns]] + observed_slice
        self.values = np.zeros(ptr[-1])

    def result(self) -> Floats:
        """The beliefs, laid out as requested."""
        out = np.zeros(self._request.size)
        factors, targets = self._request.factors[self._firsts], self._request.targets[self._firsts]
        self._packed.transfer(factors, targets, self._rooms, out, self.values, packing=False)
        return out

    def cell_pairs(self) -> CellPairs:
        """Where `result` would add each of the values."""
        factors, targets = self._request.factors[self._firsts], self._request.targets[self._firsts]
        return self._packed.cell_pairs(factors, targets, self._rooms, len(self.values))
