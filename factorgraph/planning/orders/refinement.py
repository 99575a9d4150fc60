"""The search for a better order than the greedy heuristics give, on graphs that are wide.

Each attempt anneals an order, and takes longer than the last. It starts from the best so far or,
every other time if the work allows, from a new one by nested dissection. Work is counted in
operations, about a billion to a second.
"""

from __future__ import annotations

from itertools import islice
from typing import NamedTuple

import numpy as np

from factorgraph.planning.orders.annealing import anneal, round_operations
from factorgraph.planning.orders.buckets import Buckets
from factorgraph.planning.orders.contraction_tree import ContractionTree
from factorgraph.planning.orders.greedy_search import BEYOND_REACH, search_on
from factorgraph.planning.orders.separators import Dissection
from factorgraph.planning.pruning import PrunedGraph
from factorgraph.util.arrays import Flags
from factorgraph.util.progress import Progress

# Smaller tables than these take about as long to fill as a few attempts would.
_FEWEST_CELLS = 3e6
_FEWEST_PER_VARIABLE = 3e3

# Costs, in operations. An item is one axis of a factor.
_PER_CELL = 3.0  # for running an order
_PER_ATTEMPT, _PER_ITEM = 2e6, 300.0  # for going to a tree and back
_PER_FLOW_STEP, _PER_GREEDY_STEP = 4.0, 13.0
_DISSECTION, _DISSECTION_PER_ITEM = 1e8, 3e4  # the least work that must be left for one
_MOST_OPERATIONS = 5e9  # that any search may take
_BRIEF_OPERATIONS = 3e8  # that a search may take if it is unlikely to be of use

_FIRST_ROUNDS, _ROUNDS_GROWTH = 200.0, 1.2  # of annealing, from one attempt to the next
_FEWEST_ROUNDS = 25.0
_TEMPERATURES = (0.4, 0.25, 0.7)  # that attempts start from, in turn
_SEPARATORS = 3

_SUCCESS_RATIO = 0.97  # an attempt fails unless it brings the cost down to this share
_FEWEST_FAILURES = 4  # in a row, before a search gives up
_FRUITLESS_SHARE = 1 / 3  # the share of its allowance that those failures must have taken


class Allowance(NamedTuple):
    """The rule for how long to refine an order that will be run `runs` times."""

    runs: float
    work_limit: float
    part: float = 1.0
    """This search's share of the work, which is below 1 if several serve one plan."""
    least: float = 0.0
    """The operations that are allowed whatever the order costs."""

    def operations(self, cells: float) -> float:
        """Allow as much work as the runs would take, but less the further they pass the limit."""
        cells *= self.runs
        most = max(_MOST_OPERATIONS * min(self.work_limit / cells, 1), _BRIEF_OPERATIONS)
        return max(self.part * min(_PER_CELL * cells, most), self.least)


def may_refine(pruned: PrunedGraph, cells: float) -> bool:
    """Whether the tables, with this many cells in all runs, are large and yet not hopeless."""
    return max(_FEWEST_CELLS, _FEWEST_PER_VARIABLE * len(pruned.variables)) <= cells < BEYOND_REACH


def cost(buckets: Buckets, width: int) -> float:
    """The order's cells, doubled for each variable by which it is wider than `width`."""
    return float(buckets.cells.sum()) * 2.0 ** min(max(buckets.width - width, 0), 100)


def refined(
    pruned: PrunedGraph, start: Buckets, late: Flags, allowance: Allowance, seed: int
) -> Buckets:
    """The buckets of an order of less `cost`, or else `start`. Those marked `late` stay last."""
    attempts = _Attempts(pruned, late, np.random.default_rng(seed))
    best = start
    allowed = allowance.operations(float(start.cells.sum()))
    # Patience is short until some attempt shows that the start is poor.
    patience = min(_FRUITLESS_SHARE * allowed, _BRIEF_OPERATIONS)
    failures, in_vain = 0, 0.0
    with Progress("ordering", allowed) as progress:
        while failures < _FEWEST_FAILURES or in_vain < patience:
            spent = attempts.spent
            found = attempts.next(best, allowed)
            if found is None:
                break
            progress.advance(attempts.spent - spent)
            ratio = cost(found, start.width) / cost(best, start.width)
            if ratio < 1:
                best = found
                allowed = allowance.operations(float(best.cells.sum()))
            if ratio < _SUCCESS_RATIO:
                failures, in_vain = 0, 0.0
                patience = _FRUITLESS_SHARE * allowed
            else:
                failures += 1
                in_vain += attempts.spent - spent
    return best


class _Attempts:
    """Makes one order after another, and counts the work `spent` on them."""

    def __init__(self, pruned: PrunedGraph, late: Flags, rng: np.random.Generator) -> None:
        self._pruned, self._late, self._rng = pruned, late, rng
        self._items = len(pruned.scopes.items)
        self._count = 0
        self.spent = 0.0

    def next(self, best: Buckets, allowed: float) -> Buckets | None:
        """Make one more order, or return None if even a short attempt would pass `allowed`."""
        self.spent += _PER_ATTEMPT + _PER_ITEM * self._items
        left = min(allowed - self.spent, _MOST_OPERATIONS)
        if left <= 0:
            return None
        start = best
        if self._count % 2 and left >= max(_DISSECTION, _DISSECTION_PER_ITEM * self._items):
            start = self._dissected(left / 2) or best
        tree = ContractionTree(start, int((~self._late[start.order]).sum()))
        rounds = min(_FIRST_ROUNDS * _ROUNDS_GROWTH**self._count, left / round_operations(tree))
        if rounds < _FEWEST_ROUNDS:
            return None
        temperature = _TEMPERATURES[self._count % len(_TEMPERATURES)]
        self.spent += anneal(tree, rounds, temperature, self._rng)
        self._count += 1
        return Buckets(self._pruned, tree.order())

    def _dissected(self, allowed: float) -> Buckets | None:
        """The best greedy order of those that leave the first few separators to the last."""
        pruned = self._pruned
        sizes = np.where(pruned.free, pruned.sizes, 1.0)
        dissection = Dissection(pruned.couplings, sizes, allowed / _PER_FLOW_STEP)
        search = search_on(pruned)
        best, least = None, BEYOND_REACH
        for last in islice(dissection.multisectors(self._late, self._rng), _SEPARATORS):
            order, cells = search.run("weighted-min-fill", None, last, least)
            if cells < least:
                best, least = order[pruned.free[order]], cells
        self.spent += _PER_FLOW_STEP * dissection.steps + _PER_GREEDY_STEP * search.steps
        if best is None:
            return None
        buckets = Buckets(pruned, best[self._late[best].argsort(kind="stable")])
        return buckets if buckets.cells.sum() < BEYOND_REACH else None
