"""A search kept as an AND/OR graph, which gives marginals and samples without more search."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from factorgraph.engines.search.counter import PAUSE_AFTER, Counter
from factorgraph.kernels.counting import beliefs
from factorgraph.kernels.counting.and_or_nodes import (
    AndOrNodes,
    descend,
    draw,
    find_nodes,
    normalize,
)
from factorgraph.kernels.counting.state import NONE
from factorgraph.kernels.flat_graph import FlatGraph
from factorgraph.kernels.ragged import grouped
from factorgraph.planning.meter import Meter
from factorgraph.util.arrays import Floats, Ints, Ragged

_UNIFORMS_AT_ONCE = 1 << 16
_DRAW_COST = 25  # operations for each variable of a sample
_INDEX_COST = 30  # for each item, to list its parents


class AndOrGraph:
    """Queries other than `log_z` need an assignment with weight. None of them changes it."""

    def __init__(self, model: FlatGraph, counter: Counter, meter: Meter) -> None:
        self.log_z, search = counter.log_z, counter.state
        meter.check_room(counter.nbytes + 8 * search.at.entries)
        self._offsets = np.array(model.offsets, np.int64)
        self._scopes = Ragged(np.array(model.ptr, np.int64), np.array(model.items, np.int64))
        at, variables = search.at, search.variables
        self._certain = np.where(
            variables["fixed_at"] != NONE, variables["value"] - variables["first"], NONE
        )
        self._certain[variables["states"] == 1] = 0
        last_branches = search.entries["last_branch"][: at.entries]
        self._nodes = AndOrNodes(
            np.concatenate([last_branches, search.frames["last_branch"][:1]]),
            search.branches[: at.branches],
            search.items[: at.items],
        )
        held = [self._offsets, *self._scopes, self._certain, search.branches, search.items]
        self.nbytes = sum(array.nbytes for array in [*held, self._nodes.last_branches])
        self._pass(partial(normalize, self._nodes), meter)

    def marginals(self, meter: Meter) -> Floats:
        """The probability of each state, laid out as the model's `unary`."""
        return self._flows(meter)[1]

    def add_beliefs(self, tables: Ints, targets: Ints, out: Floats, meter: Meter) -> None:
        """Add the joint marginal of table `tables[i]`, in C order, to `out[targets[i]:]`."""
        scopes, targets = self._scopes.take(tables), np.array(targets, np.int64)
        climb = self._new_climb(scopes, meter)
        at = climb.at
        while at.table < len(tables):
            meter.check()
            if at.wanted > len(climb.terms):
                length = 2 * int(at.wanted)
                arrays = [array for array in climb if isinstance(array, np.ndarray)]
                held = sum(array.nbytes for array in [*arrays, *climb.parents])
                meter.check_room(self.nbytes + held + length * beliefs.TERM.itemsize)
                terms = np.zeros(length, beliefs.TERM)
                terms[: at.terms] = climb.terms[: at.terms]
                climb = climb._replace(terms=terms)
            beliefs.add_beliefs(self._nodes, climb, scopes, targets, out, PAUSE_AFTER)
            meter.spend(float(at.work))
            at.work = 0

    def sample(self, count: int, rng: np.random.Generator, out: Ints, meter: Meter) -> None:
        """Fill `out`, of shape (count, variables), with independent samples."""
        self._require_weight()
        variables = len(self._certain)
        owners = np.arange(variables).repeat(np.diff(self._offsets))
        stack = np.empty(variables + 1, np.int64)
        step = max(_UNIFORMS_AT_ONCE // (variables + 1), 1)
        for first in range(0, count, step):
            meter.check()
            rows = min(step, count - first)
            uniforms = rng.random((rows, variables + 1))
            drawn = np.empty((rows, variables), np.int64)
            draw(self._nodes, owners, self._offsets, uniforms, stack, drawn)
            out[first : first + rows] = drawn
            meter.spend(rows * (_DRAW_COST * variables + len(owners)))

    def _flows(self, meter: Meter) -> tuple[Floats, Floats]:
        """The probability that an assignment passes each node, and each state."""
        self._require_weight()
        nodes, states = len(self._nodes.last_branches), int(self._offsets[-1])
        meter.check_room(self.nbytes + 8 * (nodes + states))
        flows, marginals = np.zeros(nodes), np.zeros(states)
        flows[-1] = 1.0
        self._pass(partial(descend, self._nodes, flows, marginals), meter)
        return flows, marginals

    def _new_climb(self, scopes: Ragged, meter: Meter) -> beliefs.Climb:
        last_branches, branches, items = self._nodes
        nodes, states = len(last_branches), int(self._offsets[-1])
        cells = int(scopes.products(np.diff(self._offsets)).max(initial=1))
        words = 7 * len(items) + 3 * len(branches) + 5 * nodes + 2 * states + cells
        meter.check_room(self.nbytes + 8 * words)
        flows, owners = self._flows(meter)[0], np.zeros(len(branches), np.int64)
        self._pass(partial(find_nodes, self._nodes, owners), meter)
        holders = np.arange(len(branches)).repeat(branches["end"] - branches["first"])
        parents = grouped(np.where(items < 0, states + ~items, items), holders, states + nodes)
        meter.spend(_INDEX_COST * len(items))
        return beliefs.Climb(
            at=np.zeros(1, beliefs.PROGRESS)[0],
            flows=flows,
            parents=parents,
            nodes=owners,
            offsets=self._offsets,
            certain=self._certain,
            first_parts=np.full(len(branches), NONE),
            queued=np.zeros(nodes, np.int64),
            heap=np.zeros(nodes, np.int64),
            places=np.zeros(cells, np.int64),
            terms=np.zeros(0, beliefs.TERM),
            parts=np.zeros(len(items), beliefs.PART),
        )

    def _pass(self, kernel: Callable[[int, int], tuple[int, int]], meter: Meter) -> None:
        """Run a kernel over all nodes, a piece at a time."""
        done = 0
        while done < len(self._nodes.last_branches):
            meter.check()
            done, work = kernel(done, PAUSE_AFTER)
            meter.spend(float(work))

    def _require_weight(self) -> None:
        if self.log_z == -math.inf:
            raise ValueError("no assignment has weight")
