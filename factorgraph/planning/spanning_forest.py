"""Breadth-first search over the free variables: is the graph a forest, and if not, why?"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from factorgraph.kernels.ragged import transposed
from factorgraph.kernels.structure.breadth_first import breadth_first
from factorgraph.planning.pruning import Structure
from factorgraph.util.arrays import Ints


class Search(NamedTuple):
    """The variables as visited, where each was reached from, and the two ends of a back edge."""

    order: Ints
    parent: Ints
    closing: tuple[int, int] | None

    def cycle(self) -> list[int]:
        """The variables around the first cycle found."""
        assert self.closing is not None
        paths = [[end] for end in self.closing]
        for path in paths:
            while self.parent[path[-1]] != path[-1]:
                path.append(int(self.parent[path[-1]]))
        left, right = paths
        while len(left) > 1 and len(right) > 1 and left[-2] == right[-2]:
            del left[-1], right[-1]
        return left[::-1] + right[:-1]


def search(structure: Structure, seeds: Ints | None = None) -> Search:
    """Search from the seeds; by default from where there are fewest links, as at a chain's end."""
    touching = transposed(structure.links, len(structure.free))
    if seeds is None:
        degrees = np.minimum(touching.lengths()[structure.variables], 255)
        seeds = structure.variables[degrees.astype(np.uint8).argsort(kind="stable")]
    order, parent = np.empty(len(seeds), np.int64), np.full(len(structure.free), -1, np.int64)
    used = np.zeros(structure.links.size, bool)
    factor, *ends = breadth_first(structure.links, touching, seeds, order, parent, used)
    return Search(order, parent, None if factor < 0 else (ends[0], ends[1]))


def may_be_forest(structure: Structure) -> bool:
    """A quick test: a forest has fewer edges than nodes."""
    return len(structure.links.items) < structure.links.size + max(len(structure.variables), 1)
