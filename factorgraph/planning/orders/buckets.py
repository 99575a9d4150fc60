"""The buckets and cliques of an elimination order.

Here the free variables are numbered by their place in the order, and every scope is sorted, so
what a bucket eliminates is the front of its scope. For the cycle 0 - 1 - 2 - 3 - 0:

    bucket    0          1          2       3
    rows      [0, 1, 3]  [1, 2, 3]  [2, 3]  [3]
    parent    1          2          3       4, which stands for none
    first     0          1          1       1: buckets 2 and 3 lie within bucket 1
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from factorgraph.kernels.ragged import each_sorted, grouped
from factorgraph.kernels.structure.symbolic_elimination import eliminate
from factorgraph.planning.pruning import PrunedGraph
from factorgraph.util.arrays import Floats, Ints, Ragged, places
from factorgraph.util.sets import unique


def _renumbered(pruned: PrunedGraph, order: Ints) -> Ragged:
    """The scopes of the merged factors, renumbered by `order` and sorted."""
    place = places(order, len(pruned.free))
    return each_sorted(Ragged(pruned.scopes.ptr, place[pruned.scopes.items]))


class Buckets:
    """Row v of `rows` is v and its neighbours at the time that it is eliminated.

    A hopeless order may have only its first rows, and then infinitely many `cells`.
    """

    def __init__(self, pruned: PrunedGraph, order: Ints) -> None:
        self.order = order
        self.sizes = pruned.sizes[order]
        self.scopes = _renumbered(pruned, order)
        count = len(order)
        filled = self.scopes.ptr[1:] > self.scopes.ptr[:-1]
        # A factor's home is the bucket of its first variable; a constant's is `count`.
        self.home = np.where(filled, np.append(self.scopes.items, 0)[self.scopes.ptr[:-1]], count)
        owned = grouped(self.home, np.arange(self.scopes.size), count + 1)
        room = 4 * (count + len(self.scopes.items)) + 64
        while True:
            ptr = np.zeros(count + 1, np.int64)
            items = np.empty(room, np.int64)
            work = np.full((5, count), -1, np.int64)
            done = eliminate(self.scopes, owned, self.sizes, Ragged(ptr, items), work)
            if ptr[done] + count - done <= room:
                break
            room *= 4
        self.rows = Ragged(ptr[: done + 1], items[: ptr[done]])
        self.first: Ints = work[0].copy()
        self.cells: Floats = self.rows.products(self.sizes) if done == count else np.array([np.inf])

    @cached_property
    def width(self) -> int:
        return int(self.rows.lengths().max(initial=1)) - 1

    @cached_property
    def parent(self) -> Ints:
        """The bucket that each one's message goes to; one past the last for a root."""
        ptr, items = self.rows
        return np.where(self.rows.lengths() > 1, np.append(items, 0)[ptr[:-1] + 1], len(self.order))

    @cached_property
    def _holder(self) -> Ints:
        """For each bucket, a maximal one that holds it."""
        holder = np.arange(len(self.order) + 1)
        lengths = np.append(self.rows.lengths(), -1)
        inside = (lengths[:-1] == lengths[np.minimum(self.parent, self.rows.size)] + 1).nonzero()[0]
        holder[self.parent[inside]] = inside
        while not np.array_equal(further := holder[holder], holder):
            holder = further
        return holder[: self.rows.size]

    def cliques(self) -> Ragged:
        """The maximal buckets, over the graph's own variable numbers."""
        rows = self.rows.take(unique(self._holder))
        return Ragged(rows.ptr, self.order[rows.items])

    def clique_edges(self) -> Ints:
        """(child, parent) pairs of `cliques` that make a junction tree of each component."""
        number = np.unique(self._holder, return_inverse=True)[1]
        sends = (self.parent < self.rows.size).nonzero()[0]
        edges = np.column_stack([number[sends], number[self.parent[sends]]])
        return edges.compress(edges[:, 0] != edges[:, 1], axis=0)
