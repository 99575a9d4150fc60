"""Drives the greedy kernel, and tells beforehand where that would take long and be in vain."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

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
"""If one order has this many cells, no restart would find a tractable one."""

_NOISE = (0.05, 0.3, 1.0, 2.0)  # the most by which a noisy trial raises a score, as a share of it
_MOST_EDGES = 45  # for each variable; more would show a treewidth that is out of reach
_SAMPLE_COUPLINGS = 20_000


class FirstTrial(NamedTuple):
    """A greedy trial without noise. `rough_cells` and `find_order` both begin with it."""

    order: Ints  # of the free variables
    cells: float  # inf if they passed the bound
    bound: float
    edges: int  # this and the next two are the counts with which the trial left its GreedySearch
    steps: float
    room: int


_FIRST_TRIALS: WeakKeyDictionary[PrunedGraph, FirstTrial] = WeakKeyDictionary()
_IS_HOPELESS: WeakKeyDictionary[PrunedGraph, bool] = WeakKeyDictionary()


class GreedySearch:
    """Trials on one graph. `edges` counts those of the last, and `steps` the work of all.

    `at_pause` is told the steps so far whenever a long trial pauses, and may raise to stop it.
    """

    def __init__(
        self, couplings: Ragged, sizes: Floats, at_pause: Callable[[float], None] = lambda _: None
    ) -> None:
        self._couplings, self._sizes, self._at_pause = couplings, sizes, at_pause
        self.room = 4 * int((couplings.lengths() ** 2).sum()) + 256
        self.edges, self.steps = 0, 0.0

    def run(self, name: str, noise: Floats | None, late: Flags, bound: float) -> tuple[Ints, float]:
        """An order of all variables, and the size of its tables: inf if that passes the bound."""
        count = len(self._sizes)
        ones = np.ones(count)
        while True:
            graph = Neighbours(
                edges=np.zeros(1 << (self.room // 2).bit_length(), np.int64),
                lists=np.zeros(self.room, np.int64),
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
            self.steps += graph.progress[STEPS] + self.room / 4  # fresh memory takes time too
            if cells != OUT_OF_ROOM:
                self.edges = int(graph.lists[0]) // 4
                return work[0], cells
            self.room *= 4


def noisy_trials(names: list[str], count: int, seed: int) -> Iterator[tuple[str, Floats]]:
    """Endless arguments for `GreedySearch.run`: each heuristic in turn, at each level of noise."""
    rng = np.random.default_rng(seed)
    for level, name in itertools.cycle(itertools.product(_NOISE, names)):
        yield name, 1 + level * rng.random(count)


def search_on(pruned: PrunedGraph) -> GreedySearch:
    return GreedySearch(pruned.couplings, np.where(pruned.free, pruned.sizes, 1.0))


def default_heuristics(pruned: PrunedGraph) -> list[str]:
    """Weighting by domain size makes a difference only if the sizes differ.

    Beside the long variables of lists, such as running sums, it would eliminate all the short ones
    first, and so join the long ones. There it comes second.
    """
    sizes = pruned.sizes[pruned.variables]
    if (sizes == sizes[:1]).all():
        return ["min-fill"]
    both = ["weighted-min-fill", "min-fill"]
    return both[::-1] if pruned.frozen.factors.listed else both


def first_trial(pruned: PrunedGraph, bound: float = BEYOND_REACH) -> FirstTrial:
    """Run the first default heuristic, unless an earlier run on this graph can stand for that."""
    trial = _FIRST_TRIALS.get(pruned)
    if trial is None or (trial.cells == math.inf and trial.bound < bound):
        search, none_late = search_on(pruned), np.zeros_like(pruned.free)
        order, cells = search.run(default_heuristics(pruned)[0], None, none_late, bound)
        order = order[pruned.free[order]]
        trial = FirstTrial(order, cells, bound, search.edges, search.steps, search.room)
        _FIRST_TRIALS[pruned] = trial
    return trial


def rough_cells(pruned: PrunedGraph, bound: float = math.inf, late: Flags | None = None) -> float:
    """The size of all buckets in one greedy order, or inf if that passes the bound.

    The variables marked `late` end that order. With none, a later `find_order` on the same object
    starts from it and doesn't compute it again.
    """
    if is_hopeless(pruned):
        return math.inf
    if late is not None and late.any():
        name = default_heuristics(pruned)[0]
        return search_on(pruned).run(name, None, late, min(bound, BEYOND_REACH))[1]
    cells = first_trial(pruned, min(bound, BEYOND_REACH)).cells
    return cells if cells <= bound else math.inf


def is_hopeless(pruned: PrunedGraph) -> bool:
    """Whether a greedy trial would give up, as can be seen in far less time than it takes."""
    if pruned not in _IS_HOPELESS:
        _IS_HOPELESS[pruned] = has_dense_part(pruned.couplings) or _fails_on_a_sample(pruned)
    return _IS_HOPELESS[pruned]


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
    """Order the surroundings of the busiest variable. A trial on the whole graph fails late."""
    couplings = pruned.couplings
    if couplings.size < 2 * _SAMPLE_COUPLINGS:
        return False
    busiest_first = pruned.variables[(-pruned.degrees()[pruned.variables]).argsort(kind="stable")]
    distance = places(spanning_forest(pruned, busiest_first).order, len(pruned.free))
    reach = np.maximum.reduceat(distance[couplings.items], couplings.ptr[:-1])
    sample = couplings.take(reach.argsort(kind="stable")[:_SAMPLE_COUPLINGS])
    variables, items = np.unique(sample.items, return_inverse=True)
    search = GreedySearch(Ragged(sample.ptr, items), pruned.sizes[variables].astype(np.float64))
    return search.run("min-fill", None, np.zeros(len(variables), bool), BEYOND_REACH)[1] == math.inf
