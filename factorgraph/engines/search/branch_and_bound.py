"""The MAP by branch and bound.

At each node, passes of messages give an upper bound and rule out states, and the rest is reduced
to a smaller network. That repeats while it helps. Then the node falls into components, or is narrow
enough to eliminate, or branches on one variable. The search dives from the open node with the
highest bound, as in Allouche et al. (2015), "Anytime hybrid best-first search".

An open node has a copy of what is left of the model, until those copies fill their share of the
memory. Any further one has only the states that its branches ruled out, and is made again from the
root when its turn comes.
"""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Generator, Iterator
from typing import NamedTuple

import numpy as np

from factorgraph.engines.search.branching import Rule, by_doubt
from factorgraph.engines.search.models import cells_left
from factorgraph.engines.search.reducer import Reduced, Reducer
from factorgraph.kernels.branch_and_bound.bounds import Beliefs, tighten
from factorgraph.kernels.branch_and_bound.choices import (
    decode,
    rule_out_dominated,
    scale_of,
)
from factorgraph.kernels.branch_and_bound.network import Network
from factorgraph.kernels.flat_graph import FlatGraph
from factorgraph.kernels.structure.breadth_first import components
from factorgraph.planning.meter import Meter, Receipt
from factorgraph.planning.orders.greedy_search import GreedySearch
from factorgraph.util.arrays import Flags, Ints, Ragged
from factorgraph.util.parallel import SLICE

# An assignment counts as better only by more than these: see docs/guide/numerics.md.
_SHARE_OF_SCORE = 1e-13
_FOR_EACH_VARIABLE = 1e-12

# Variables with small buckets are maximised out at every node. What counts as small grows with the
# number of branches, since larger tables give tighter bounds but take longer.
_FIRST_BUCKET, _BUCKET_PER_BRANCH, _LAST_BUCKET = 128, 64, 4096  # cells
_ROUNDS = 8  # of messages, between two tries at an assignment
_LEAST_GAIN = 0.1  # the share of the gap that a round must close, for another to follow
_WORTH_REDUCING = 0.1  # the share of dead states at which the rounds stop for a reduction
_ELIMINATION_SHARE = 0.2  # the most work that goes into eliminating, for each unit of the rest
_MOST_ELIMINATED = 2.5e7  # cells at one node
_COPIES = 2**25  # the bytes that open nodes may hold in copies
_BRANCH_BYTES = 500  # of an open node without one


class Workspace:
    """What the searches on one model share. They may rule out more of its states, but no fewer."""

    def __init__(self, model: FlatGraph, meter: Meter, rule: Rule = by_doubt) -> None:
        self.meter, self.rule = meter, rule
        cells, count = cells_left(model), len(model.offsets) - 1
        largest = max(int(cells.max(initial=0)), _LAST_BUCKET)
        self.reducer = Reducer(model, meter)
        self.reducer.make_room(2 * int(cells.sum()) + 64 * count + 4 * _LAST_BUCKET, largest)
        self._receipt = self.meter.take(8 * (8 * count + 3 * len(model.unary) + 2 * largest))
        scratch = np.empty(2 * largest + 16)
        self.beliefs = Beliefs(np.empty(count), np.empty(len(model.unary)), scratch)
        self.scores = np.empty(len(model.unary))
        self.unit = _FOR_EACH_VARIABLE * max(scale_of(model.unary), scale_of(model.values))
        self.eliminated = 0.0  # operations
        self.small_bucket = _FIRST_BUCKET


class _Branch(NamedTuple):
    earlier: _Branch | None
    ruled_out: Ints  # as `Reduced.origins` numbers them
    receipt: Receipt


class _Node(NamedTuple):
    rest: Reduced | None
    bound: float
    path: _Branch | None


class BranchAndBound:
    """The best assignment that scores above a floor.

    Between its turns, `best` is the best so far, and none scores above `upper_bound`.
    """

    _root: Reduced
    """The node in hand at the first branch."""

    def __init__(self, space: Workspace, floor: float = -np.inf) -> None:
        self.best: Ints | None = None
        self.score = -np.inf
        self._space, self._floor, self._slack = space, floor, 0.0
        self._open: list[tuple[bool, float, int, _Node]] = []
        self._tickets = itertools.count(0, -1)
        self._bound = np.inf  # of the node in hand
        self._path: _Branch | None = None  # and the branches that led to it
        self._held = 0  # the bytes that were in use at the first branch

    @property
    def upper_bound(self) -> float:
        is_by_bound = not self._open or self._open[0][0]
        highest = self._open[:1] if is_by_bound else self._open
        return max(self._floor, self._bound, *(entry[-1].bound for entry in highest))

    def run(self, model: FlatGraph) -> None:
        for _ in self.turns(model):
            self._space.meter.check()

    def turns(self, model: FlatGraph) -> Iterator[None]:
        """Search, with a pause after each round of messages."""
        return self._solve(Network(model), np.ones(len(model.offsets) - 1, bool))

    def beat(self, score: float) -> None:
        """From now on, look only for what is better than an assignment with this score."""
        self._floor = max(self._floor, score + _SHARE_OF_SCORE * abs(score) + self._slack)

    def _solve(self, network: Network, inside: Flags) -> Iterator[None]:
        self._slack = self._space.unit * np.count_nonzero(inside)
        rest: Reduced | None = self._reduced(Reduced.first(network), inside)
        while rest is not None:
            rest = yield from self._visit(rest)
            while self._open and (rest is None or self._bound <= self._floor):
                rest, self._bound, self._path = heapq.heappop(self._open)[-1]
                if rest is None and self._bound > self._floor:
                    rest = self._from_the_root()
                yield
            rest = rest if self._bound > self._floor else None

    def _from_the_root(self) -> Reduced:
        rest, branch = self._space.reducer.twin(self._root), self._path
        ruled_out = []
        while branch is not None:
            ruled_out.append(branch.ruled_out)
            branch = branch.earlier
        rest.graph.unary[rest.origins.searchsorted(np.concatenate(ruled_out))] = -np.inf
        return self._reduced(rest)

    def _visit(self, rest: Reduced) -> Generator[None, None, Reduced | None]:
        """Returns what to go on with, if anything."""
        count = len(rest.graph.offsets) - 1
        if not count or rest.constant == -np.inf:
            self._offer(rest, np.empty(0, np.int64), 0.0)
            return None
        bound, dead = yield from self._tighten(rest)
        if self._bound <= self._floor:
            return None
        if dead or self._ruled_out_dominated(rest.graph):
            return self._reduced(rest)
        graph = rest.graph
        touching = Ragged(graph.around_ptr, graph.owners[graph.around])
        labels = components(graph.scopes, touching, np.arange(count))[1]
        if labels.any():
            return (yield from self._without_smaller_components(rest, labels, bound))
        return self._eliminated(rest) or self._branch(rest)

    def _tighten(self, rest: Reduced) -> Generator[None, None, tuple[float, int]]:
        """Lower the bound and raise the floor while that pays.

        Returns the bound that the messages now give on the network, and how many states are dead.
        """
        space, network, graph = self._space, rest.network, rest.graph
        work = 3e4 + 2 * len(graph.values) + 100.0 * len(graph.items)
        chosen = np.empty(len(graph.offsets) - 1, np.int64)
        while True:
            floor = self._floor
            rounds = min(_ROUNDS if floor > -np.inf else 2, 1 + int(SLICE / work))
            bound, made, is_settled = tighten(
                network, floor - rest.constant, rounds, _LEAST_GAIN, space.beliefs
            )
            space.meter.spend(work * made)
            self._bound = min(self._bound, bound + rest.constant)
            if bound <= floor - rest.constant:
                self._bound = -np.inf
                return bound, 0
            self._offer(rest, chosen, decode(network, space.beliefs.scratch, space.scores, chosen))
            if self._bound <= self._floor:
                return bound, 0
            yield
            dead = int(np.count_nonzero(graph.unary == -np.inf))
            is_stuck = self._floor == floor and (is_settled or floor == -np.inf)
            if is_stuck or dead > _WORTH_REDUCING * len(graph.unary):
                return bound, dead

    def _offer(self, rest: Reduced, chosen: Ints, score: float) -> None:
        score += rest.constant
        if score > self._floor:
            self.best, self.score = rest.restored(chosen), score
            self.beat(score)

    def _ruled_out_dominated(self, graph: FlatGraph) -> int:
        self._space.meter.spend(2.0 * len(graph.values) + 30 * len(graph.items))
        return rule_out_dominated(graph, self._space.beliefs)

    def _reduced(self, rest: Reduced, inside: Flags | None = None) -> Reduced:
        return self._space.reducer.reduced(rest, self._space.small_bucket, inside)

    def _without_smaller_components(
        self, rest: Reduced, labels: Ints, bound: float
    ) -> Generator[None, None, Reduced | None]:
        """Solve components with up to half of the variables, which keeps the recursion shallow."""
        graph, space = rest.graph, self._space
        sizes = np.bincount(labels)
        rising = sizes.argsort(kind="stable")
        is_small = np.empty(len(sizes), bool)
        is_small[rising] = sizes[rising].cumsum() <= len(labels) / 2
        inside = is_small[labels]
        others = bound - space.beliefs.peaks[: len(labels)][inside].sum()
        search = BranchAndBound(space, self._floor - rest.constant - others)
        yield from search._solve(rest.network, inside)
        if search.best is None:
            return None
        cells = graph.offsets[:-1][inside] + search.best[inside]
        kept = graph.unary[cells]
        graph.unary[inside.repeat(graph.sizes)] = -np.inf
        graph.unary[cells] = kept
        return self._reduced(rest)

    def _eliminated(self, rest: Reduced) -> Reduced | None:
        """Maximise out every variable, unless that would cost too much beside the work so far."""
        graph, space = rest.graph, self._space
        before = space.meter.spent
        credit = _ELIMINATION_SHARE * (before - space.eliminated) - space.eliminated
        most = min(credit / 8, _MOST_ELIMINATED, space.meter.room / 128)
        if most < 4 * len(graph.values):
            return None
        sizes = graph.sizes.astype(float)
        search = GreedySearch(graph.scopes, sizes)
        order, cells = search.run("min-fill", None, np.zeros(len(sizes), bool), most)
        space.meter.spend(3e4 + 5 * search.steps)
        smaller = None
        if cells < np.inf:
            space.reducer.make_room(len(graph.values) + int(cells) + 1, int(cells) + 1)
            smaller = space.reducer.reduced(rest, np.inf, order=order)
        space.eliminated += space.meter.spent - before
        return smaller

    def _branch(self, rest: Reduced) -> Reduced:
        """Where memory is short, the latest node comes first, so that few stay open."""
        graph, space, meter = rest.graph, self._space, self._space.meter
        taken, left = space.rule(graph, space.beliefs, self._bound - self._floor)
        space.small_bucket = min(space.small_bucket + _BUCKET_PER_BRANCH, _LAST_BUCKET)
        if self._path is None:
            self._root, self._held = space.reducer.twin(rest), meter.held
        other = None
        if meter.held - self._held < min(_COPIES, meter.room / 4):
            other = space.reducer.twin(rest)
            other.graph.unary[taken] = -np.inf
        graph.unary[left] = -np.inf
        other_path, self._path = (
            _Branch(self._path, rest.origins[states], meter.take(_BRANCH_BYTES))
            for states in (taken, left)
        )
        has_room = meter.room > meter.held
        turn = has_room, -self._bound if has_room else 0.0, next(self._tickets)
        heapq.heappush(self._open, (*turn, _Node(other, self._bound, other_path)))
        return self._reduced(rest)
