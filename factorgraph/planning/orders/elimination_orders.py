"""Elimination orders, and the search for a good one.

The greedy heuristics are those of Koller and Friedman, Probabilistic Graphical Models, chapter 9.
The one that users call "sweep" eliminates in reverse breadth-first order. For a wide graph,
"auto" hands the best of their orders on to `refinement`.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from factorgraph.planning.orders.buckets import Buckets
from factorgraph.planning.orders.greedy_search import (
    BEYOND_REACH,
    default_heuristics,
    first_trial,
    is_hopeless,
    noisy_trials,
    search_on,
)
from factorgraph.planning.orders.refinement import Allowance, cost, may_refine, refined
from factorgraph.planning.pruning import PrunedGraph
from factorgraph.planning.settings import WORK_LIMIT
from factorgraph.planning.spanning_forest import is_forest, spanning_forest
from factorgraph.util.arrays import Flags, Floats, Ints
from factorgraph.util.progress import Progress

HEURISTICS = ("min-fill", "weighted-min-fill", "min-degree", "sweep")

# Trials are counted in units of effort, which follow the size of the graph and of its fill.
_CELLS_PER_UNIT = 60.0  # inference fills this many cells in the time of one unit
_OPERATIONS_PER_UNIT = 40.0
_MOST_EFFORT = 4e7
_MOST_STEPS = 1.5e8  # the greedy kernel takes about two seconds for these
_HURRIED_SHARE = 0.25  # an order that will run once gets this share of the usual search
_EARLY_RESTARTS = 1 / 8  # this share of the restarts comes before refinement
_RESTARTS_PER_VARIABLE = 40  # on a graph with few variables, further ones only repeat these
_CLEAR_GAIN = 2.0  # if refinement divides the cells by this, more restarts are unlikely to beat it
_HOPELESS_EXCESS = 100.0  # restarts can't rescue an order that is this many times the work limit
_NARROW_WIDTH, _FEWEST_IF_NARROW = 13, 1e9  # up to this width and cells, refinement gains little


class Strategy(NamedTuple):
    """How to search for an order. With `restarts=None`, their number follows the order's cost."""

    name: str = "auto"
    restarts: int | None = None
    seed: int = 0
    share: float = 1.0
    """The share of the usual search to spend, given how often the order will be used."""
    work_limit: float = WORK_LIMIT
    refines: bool = True
    """Whether "auto" may go beyond the greedy heuristics."""
    hurries_below: float = 0.0
    """If the first order has fewer cells, only time is at stake, and the search gets less of it."""


def find_order(pruned: PrunedGraph, strategy: Strategy, late: Flags | None = None) -> Ints:
    """An order of the free variables with small tables; those marked `late` go last.

    Allowance is counted in steps and not by the clock, so the result is the same on every run.
    """
    trials = _Trials(pruned, np.zeros_like(pruned.free) if late is None else late, strategy)
    if is_hopeless(pruned):
        trials.run("sweep")
        return trials.order
    trials.run_each_heuristic()
    refinement = None
    if strategy.restarts:
        trials.restart(strategy.restarts)
        refinement = _refinement(trials, least=_OPERATIONS_PER_UNIT * trials.spent)
    elif _is_worth_more(trials):
        trials.restart(part=_EARLY_RESTARTS)
        refinement = _refinement(trials)
        if refinement is None or _may_lose_to_restarts(refinement, trials):
            trials.restart()
    if refinement is not None:
        greedy = Buckets(pruned, trials.order)
        return min(greedy, refinement, key=lambda each: cost(each, greedy.width)).order
    if not len(trials.order) and len(pruned.variables):
        trials.run("sweep")  # greedy trials give up on hopeless graphs, but a plan must be shown
    return trials.order


def _is_worth_more(trials: _Trials) -> bool:
    """Whether the user left the search to us, and the best order so far is costly."""
    strategy = trials.strategy
    if strategy.restarts is not None or strategy.name != "auto":
        return False
    costly = trials.worth_another() or may_refine(trials.pruned, strategy.share * trials.cells)
    return costly and (bool(trials.late.any()) or not is_forest(trials.pruned))


def _refinement(trials: _Trials, least: float = 0.0) -> Buckets | None:
    """Refine the trials' best order, or return None if that is not worth trying."""
    pruned, strategy = trials.pruned, trials.strategy
    cells = strategy.share * trials.cells
    if strategy.name != "auto" or not strategy.refines or not may_refine(pruned, cells):
        return None
    start = Buckets(pruned, trials.order)
    if start.width <= _NARROW_WIDTH and cells < _FEWEST_IF_NARROW:
        return None
    allowance = Allowance(strategy.share, strategy.work_limit, least=least)
    return refined(pruned, start, trials.late, allowance, strategy.seed)


def _may_lose_to_restarts(refinement: Buckets, trials: _Trials) -> bool:
    """Whether the rest of the restarts could still find a better order, and one that is of use."""
    strategy, cells = trials.strategy, float(refinement.cells.sum())
    is_near_reach = strategy.share * cells <= _HOPELESS_EXCESS * strategy.work_limit
    return is_near_reach and _CLEAR_GAIN * cells > trials.cells


class _Trials:
    """Runs heuristics, and keeps the best `order` so far, its `cells`, and the effort `spent`."""

    def __init__(self, pruned: PrunedGraph, late: Flags, strategy: Strategy) -> None:
        self.pruned, self.late, self.strategy = pruned, late, strategy
        self._names = default_heuristics(pruned) if strategy.name == "auto" else [strategy.name]
        self.order = np.empty(0, np.int64)
        self.cells = math.inf
        self._search = search_on(pruned)
        self.spent = 0.0
        self._effort = 1.0  # that one trial takes
        self._restarts = 0
        self._noisy = noisy_trials(self._names, len(late), strategy.seed)

    def worth_another(self, name: str = "", part: float = 1.0) -> bool:
        """Whether searching has so far cost less than this part of running the best order."""
        worth = min(self.strategy.share * self.cells / _CELLS_PER_UNIT, _MOST_EFFORT)
        return self.spent + self._effort <= part * worth and (
            name == "sweep" or self._search.steps < part * _MOST_STEPS
        )

    def run_each_heuristic(self) -> None:
        first, *others = self._names
        self.run(first)
        if self.cells < self.strategy.hurries_below:
            self.strategy = self.strategy._replace(share=_HURRIED_SHARE * self.strategy.share)
        if self.strategy.name == "auto":
            for name in [*others, "sweep"]:
                if self.strategy.restarts or self.worth_another(name):
                    self.run(name)

    def restart(self, count: int | None = None, part: float = 1.0) -> None:
        """Make noisy trials until there are `count`, or else for this `part` of the effort."""

        def goes_on() -> bool:
            if count:
                return self._restarts < count
            is_fresh = self._restarts < part * _RESTARTS_PER_VARIABLE * len(self.pruned.variables)
            return is_fresh and self.worth_another(part=part) and self.cells < BEYOND_REACH

        with Progress("ordering", count or part * _MOST_EFFORT / self._effort) as progress:
            while goes_on():
                self.run(*next(self._noisy))
                self._restarts += 1
                progress.advance()

    def run(self, name: str, noise: Floats | None = None) -> None:
        order, cells = self._breadth_first(noise) if name == "sweep" else self._greedy(name, noise)
        self.spent += self._effort
        if cells < self.cells or (name == "sweep" and not len(self.order)):
            self.order, self.cells = order, cells

    def _breadth_first(self, noise: Floats | None) -> tuple[Ints, float]:
        pruned = self.pruned
        seeds = None if noise is None else pruned.variables[noise[pruned.variables].argsort()]
        far_first = spanning_forest(pruned, seeds).order[::-1].copy()
        candidates = [far_first, spanning_forest(pruned, far_first).order[::-1]]
        orders = [order[self.late[order].argsort(kind="stable")] for order in candidates]
        costs = [float(Buckets(pruned, order).cells.sum()) for order in orders]
        return orders[int(costs[1] < costs[0])], min(costs)

    def _greedy(self, name: str, noise: Floats | None) -> tuple[Ints, float]:
        search, count = self._search, len(self.late)
        if not self.spent and self.strategy.name == "auto" and not self.late.any():
            # The search goes on from the counts of that trial, as if it had run it.
            order, cells, _, search.edges, search.steps, search.room = first_trial(self.pruned)
        else:
            order, cells = search.run(name, noise, self.late, min(self.cells, BEYOND_REACH))
        effort = 200.0 + count + search.edges * (1 + search.edges / (4 * count + 1))
        self._effort = max(self._effort, effort)
        return order[self.pruned.free[order]], cells
