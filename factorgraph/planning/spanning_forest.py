"""Breadth-first search over the free variables: is the graph a forest, and if not, why?"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from factorgraph.kernels.ragged import transposed
from factorgraph.kernels.structure.breadth_first import breadth_first
from factorgraph.planning.pruning import PrunedGraph
from factorgraph.util.arrays import Ints, Ragged


class SpanningForest(NamedTuple):
    """The variables as visited, where each was reached from, and the two ends of a back edge."""

    order: Ints
    parent: Ints
    closing: tuple[int, int] | None

    def cycle(self, couplings: Ragged) -> list[int]:
        """The variables around the first cycle found, which joins two paths from a root."""
        assert self.closing is not None
        paths = [[end] for end in self.closing]
        for path in paths:
            while self.parent[path[-1]] != path[-1]:
                path.append(int(self.parent[path[-1]]))
        left, right = paths
        while len(left) > 1 and len(right) > 1 and left[-2] == right[-2]:
            del left[-1], right[-1]
        cycle = left[::-1] + right[:-1]
        if len(left) > 1 and len(right) > 1:
            # If both paths leave by one factor, the cycle turns there, short of the variable.
            fork = np.isin(couplings.items, [left[-1], left[-2], right[-2]])
            if (couplings.where(fork).lengths() == 3).any():
                return cycle[1:]
        return cycle


def spanning_forest(pruned: PrunedGraph, seeds: Ints | None = None) -> SpanningForest:
    """Search from the seeds; by default where couplings are fewest, as at a chain's end."""
    touching = transposed(pruned.couplings, len(pruned.free))
    if seeds is None:
        degrees = np.minimum(touching.lengths()[pruned.variables], 255)
        seeds = pruned.variables[degrees.astype(np.uint8).argsort(kind="stable")]
    order = np.empty(len(seeds), np.int64)
    parent = np.full(len(pruned.free), -1, np.int64)
    used = np.zeros(pruned.couplings.size, bool)
    factor, *ends = breadth_first(pruned.couplings, touching, seeds, order, parent, used)
    return SpanningForest(order, parent, None if factor < 0 else (ends[0], ends[1]))


def is_forest(pruned: PrunedGraph) -> bool:
    return may_be_forest(pruned) and spanning_forest(pruned).closing is None


def may_be_forest(pruned: PrunedGraph) -> bool:
    """A quick test: a forest has fewer edges than nodes."""
    return len(pruned.couplings.items) < pruned.couplings.size + max(len(pruned.variables), 1)
