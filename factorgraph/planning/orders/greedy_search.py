"""Drives the greedy kernel, and tells beforehand where that would take long and be in vain."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from factorgraph.kernels.structure.greedy_order import (
    OUT_OF_ROOM,
    PAUSED,
    STEPS,
    Neighbours,
    greedy,
)
from factorgraph.kernels.tournament import nodes_for
from factorgraph.planning.pruning import PrunedGraph
from factorgraph.planning.spanning_forest import spanning_forest
from factorgraph.util.arrays import Flags, Floats, Ints, Ragged, places

BEYOND_REACH = 1e18
"""Cells. No luck with restarts would make such a graph tractable."""

_MOST_EDGES = 45  # for each variable
_SAMPLE = 20_000  # couplings


class GreedySearch:
    """Trials on one graph. `edges` counts those of the last, and `steps` the work of all.

    `at_pause` is told the steps so far whenever a long trial pauses, and may raise to stop it.
    """

    def __init__(
        self, couplings: Ragged, sizes: Floats, at_pause: Callable[[float], None] = lambda _: None
    ) -> None:
        self._couplings, self._sizes, self._at_pause = couplings, sizes, at_pause
        self._room = 4 * int((couplings.lengths() ** 2).sum()) + 256
        self.edges, self.steps = 0, 0.0

    def run(self, name: str, noise: Floats | None, late: Flags, bound: float) -> tuple[Ints, float]:
        """An order of all variables, and the size of its tables: inf if that passes the bound."""
        count = len(self._sizes)
        ones = np.ones(count)
        while True:
            graph = Neighbours(
                edges=np.zeros(1 << (self._room // 2).bit_length(), np.int64),
                lists=np.zeros(self._room, np.int64),
                head=np.zeros(count, np.int64),
                weight=self._sizes if name == "weighted-min-fill" else ones,
                log_size=np.log(self._sizes),
                scores=np.zeros((3, count)),
                keys=np.full(nodes_for(count), np.inf),
                progress=np.zeros(4),
            )
            work = np.zeros((4, count), np.int64)
            how = name != "min-degree", ones if noise is None else noise, late, bound
            while (cells := greedy(self._couplings, graph, *how, work)) == PAUSED:
                self._at_pause(self.steps + graph.progress[STEPS])  # and Ctrl-C is heard
            self.steps += graph.progress[STEPS] + self._room / 4  # fresh memory takes time too
            if cells != OUT_OF_ROOM:
                self.edges = int(graph.lists[0]) // 4
                return work[0], cells
            self._room *= 4


def rough_cells(pruned: PrunedGraph, bound: float = math.inf) -> float:
    """The size of all buckets in one greedy order; inf if that passes the bound."""
    if is_hopeless(pruned):
        return math.inf
    search = GreedySearch(pruned.couplings, np.where(pruned.free, pruned.sizes, 1.0))
    no_late = np.zeros_like(pruned.free)
    return search.run("weighted-min-fill", None, no_late, min(bound, BEYOND_REACH))[1]


def is_hopeless(pruned: PrunedGraph) -> bool:
    """Whether a greedy trial would give up, as can be seen in far less time than it takes."""
    return has_dense_part(pruned.couplings) or _fails_on_a_sample(pruned)


def has_dense_part(couplings: Ragged) -> bool:
    """A graph of width w has fewer than w edges for each vertex, and so has each part of it."""
    if len(couplings.items) < 20 * _MOST_EDGES:
        return False
    lengths = couplings.lengths()
    crowded = np.bincount(couplings.items, (lengths - 1).repeat(lengths)) > 2 * _MOST_EDGES
    if crowded.sum() <= 2 * _MOST_EDGES:
        return False
    from scipy import sparse

    ptr, items = couplings.where(crowded[couplings.items])
    members = sparse.csr_array((np.ones(len(items), bool), items, ptr))
    edges = ((members.T @ members).nnz - crowded.sum()) / 2
    return bool(edges > _MOST_EDGES * crowded.sum())


def _fails_on_a_sample(pruned: PrunedGraph) -> bool:
    """Try the surroundings of the busiest variable. On the whole, failure comes near the end."""
    couplings = pruned.couplings
    if couplings.size < 2 * _SAMPLE:
        return False
    busiest_first = pruned.variables[(-pruned.degrees()[pruned.variables]).argsort(kind="stable")]
    distance = places(spanning_forest(pruned, busiest_first).order, len(pruned.free))
    reach = np.maximum.reduceat(distance[couplings.items], couplings.ptr[:-1])
    sample = couplings.take(reach.argsort(kind="stable")[:_SAMPLE])
    variables, items = np.unique(sample.items, return_inverse=True)
    search = GreedySearch(Ragged(sample.ptr, items), pruned.sizes[variables].astype(np.float64))
    return search.run("min-fill", None, np.zeros(len(variables), bool), BEYOND_REACH)[1] == math.inf
