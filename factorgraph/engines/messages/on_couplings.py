"""What the engines share that visit couplings and variables as nodes, in a breadth-first order."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from factorgraph.engines.messages.coupling_forms import CouplingForms
from factorgraph.engines.messages.on_factor_graph import FactorGraphEngine
from factorgraph.engines.packed_tables import PackedTables
from factorgraph.kernels.factor_messages.net import Net
from factorgraph.kernels.ragged import each_sorted, grouped
from factorgraph.planning.problem import Problem
from factorgraph.planning.table_forms import stays_listed
from factorgraph.util.arrays import Floats, Ints, Ragged, offsets, places
from factorgraph.util.progress import Progress


def in_slices(nodes: Ints, reach: int) -> Iterator[Ints]:
    """So many nodes at a time, for a kernel to visit between two reports of progress."""
    with Progress("inference", len(nodes)) as progress:
        for start in progress.each(range(0, len(nodes), reach), reach):
            yield np.ascontiguousarray(nodes[start : start + reach])


class CouplingEngine(FactorGraphEngine):
    """Variables are numbered from the far end of a breadth-first search back to its roots."""

    def __init__(self, problem: Problem, order: Ints) -> None:
        super().__init__(problem)
        self.order, self.width = order, int(self._arity.max(initial=1)) - 1
        self._save_memory()
        self.couplings, scopes, self.inward = self._arranged()
        message_ptr = offsets(self.frozen.sizes[order][scopes.items])
        around = grouped(scopes.items, message_ptr[:-1], len(order))
        lists = stays_listed(problem.pruned)
        self.packed = PackedTables(problem.pruned, order, self.couplings, lists=lists)
        self.net = Net(scopes, message_ptr, around, self.packed.offsets, message_ptr, around.items)

    def _arranged(self) -> tuple[Ints, Ragged, Ints]:
        """The couplings, their scopes by place in the order, and all nodes from the leaves in.

        A coupling hangs from its last variable, the one nearest a root, and is listed just before
        it, which keeps a pass local in memory. Node -1 - f is coupling f. So couplings on (0, 2),
        (1, 2) and (2, 3) give the nodes 0, 1, -1, -2, 2, -3, 3.
        """
        pruned = self.problem.pruned
        couplings = (self._arity > 1).nonzero()[0]
        ptr, items = pruned.scopes.take(couplings)
        scopes = each_sorted(Ragged(ptr, places(self.order, len(pruned.free))[items]))
        hanging = grouped(scopes.items[ptr[1:] - 1], np.arange(len(couplings)), len(self.order))
        factors = -1 - np.arange(len(couplings))
        inward = np.insert(factors, hanging.ptr[1:], np.arange(len(self.order)))
        return couplings[hanging.items], scopes.take(hanging.items), inward

    @property
    def outward(self) -> Ints:
        return self.inward[::-1]

    def coupling_forms(self, logs: Floats) -> CouplingForms:
        ptr, items = self.net.scopes
        return CouplingForms(
            self.packed, self.couplings, Ragged(ptr, self.packed.sizes[items]), logs
        )
