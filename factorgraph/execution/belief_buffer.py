"""Room for the factor beliefs of a request in packed layout, and the way back from there."""

from __future__ import annotations

import numpy as np

from factorgraph.execution.packed_tables import AppliedEvidence, PackedTables
from factorgraph.execution.requests import Request
from factorgraph.kernels.ragged import distinct
from factorgraph.util.arrays import Floats, offsets, uniform


class BeliefBuffer:
    """Kernels add the belief of the merged factor `merged[i]` to `values`, from `targets[i]` on.

    Factors that pack alike and go to one place in the result, as tied ones do, share their room.
    """

    def __init__(self, packed: PackedTables, request: Request, applied: AppliedEvidence) -> None:
        self._packed, self._request = packed, request
        self.merged = packed.pruned.merged[request.factors]
        keys = np.column_stack([packed.tables.source_of[request.factors], request.targets])
        self._firsts, inverse = distinct(uniform(keys))
        self._ptr = offsets(packed.table_cells(self.merged[self._firsts]))
        observed_slice = (applied.starts - packed.starts)[self.merged]
        self.targets = self._ptr[inverse] + observed_slice
        self.values = np.zeros(self._ptr[-1])

    def result(self) -> Floats:
        """The beliefs, laid out as requested."""
        out = np.zeros(self._request.size)
        factors, targets = self._request.factors[self._firsts], self._request.targets[self._firsts]
        self._packed.transfer(factors, targets, self._ptr[:-1], out, self.values, packing=False)
        return out
