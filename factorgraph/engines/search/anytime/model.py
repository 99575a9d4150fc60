"""The model as the jobs of a team read it: small, and with no entry above 0."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from factorgraph.engines.gibbs.chains import scores_of
from factorgraph.engines.search.anytime.findings import Leaders
from factorgraph.engines.search.models import cells_left, levelled
from factorgraph.engines.search.reducer import Reduced, Reducer
from factorgraph.kernels.branch_and_bound.choices import decode
from factorgraph.kernels.branch_and_bound.network import Network
from factorgraph.kernels.flat_graph import FlatGraph
from factorgraph.planning.graph_tables import frozen_from
from factorgraph.planning.meter import Meter
from factorgraph.planning.pruning import PrunedGraph, pruned_by
from factorgraph.util.arrays import Flags, Ints

_ROUNDING = 1e-14  # of the size of the terms that are added up


class Model:
    """A `source` graph without the states that are ruled out, or the variables that have one left.

    Tables on one scope are merged, and shifted to a peak of 0. An assignment scores `constant` more
    in the source than in `graph`, whose `unary` is all zeros.
    """

    def __init__(self, source: FlatGraph, meter: Meter) -> None:
        self.source = source
        cells = cells_left(source)
        reducer = Reducer(source, meter)
        reducer.make_room(int(cells.sum() + cells.max(initial=0)) + 1, int(cells.max(initial=1)))
        self._rest = rest = reducer.reduced(Reduced.first(Network(source)), 0)
        graph = rest.graph._replace(starts=rest.graph.starts[:-1]).with_unary_as_tables()
        self._receipt = meter.take(2 * graph.values.nbytes)
        is_impossible = np.maximum.reduceat(graph.values, graph.starts).min(initial=0) == -np.inf
        graph, shift = levelled(graph)
        self.constant = -np.inf if is_impossible else shift + rest.constant
        self.graph = graph.with_adjacency()
        self.count = len(graph.sizes)

    @cached_property
    def pruned(self) -> PrunedGraph:
        """The same graph, for the engines."""
        return pruned_by(frozen_from(self.graph), None)

    def flags(self, of_source: Flags) -> Flags:
        """From a flag for each variable of the source."""
        firsts = self._rest.origins[self.graph.offsets[:-1]]
        return of_source[self.source.offsets.searchsorted(firsts, "right") - 1]

    def states(self, of_source: Ints) -> Ints:
        """From a possible assignment of the source."""
        is_taken = np.zeros(len(self.source.unary), bool)
        is_taken[self.source.offsets[:-1] + of_source] = True
        return is_taken[self._rest.origins].nonzero()[0] - self.graph.offsets[:-1]

    def restored(self, states: Ints) -> Ints:
        """The way back from `states`."""
        return self._rest.restored(states)

    def greedy_states(self) -> Ints:
        """Each variable's best state given those before it. With zeros, it may be impossible."""
        graph, network = self._rest.graph, self._rest.network
        states = np.zeros(self.count, np.int64)
        scratch = np.empty(2 * int(np.diff(graph.starts).max(initial=0)) + 16)
        decode(network, scratch, np.empty(len(graph.unary)), states)
        return states

    def offer(self, leaders: Leaders, states: Ints) -> bool:
        """Score an assignment on the source's own tables, and tell the leaders of it."""
        whole = self.restored(states)
        return leaders.offer(whole, scores_of(self.source, whole[None])[0])

    def bound_on_sum(self, summed: Flags, peak: float) -> float:
        """Of a sum over these variables, if no assignment in the source scores above the peak."""
        bound = peak + float(np.log(self.graph.sizes[summed]).sum())
        return bound + self.rounding(bound)

    def rounding(self, score: float) -> float:
        """How far rounding may have moved a result of about this size in the source."""
        size = self.count + 2 * self._height + abs(score) + abs(self.constant)
        return _ROUNDING * size if size < np.inf else 0.0

    @cached_property
    def _height(self) -> float:
        """A bound on the sum of an assignment's positive terms in the source."""
        source = self.source
        starts, counts = np.unique(source.starts, return_counts=True)
        peaks = np.maximum.reduceat(np.append(source.values, 0.0), starts)
        unary = np.maximum.reduceat(source.unary, source.offsets[:-1])
        return float(np.maximum(peaks, 0.0) @ counts + np.maximum(unary, 0.0).sum())
