"""Elimination orders, and the search for a good one.

The greedy heuristics are those of Koller and Friedman, Probabilistic Graphical Models, chapter 9.
The one that users call "sweep" eliminates in reverse breadth-first order.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from factorgraph.planning.buckets import Buckets
from factorgraph.planning.greedy_search import BEYOND_REACH, GreedySearch, is_hopeless
from factorgraph.planning.pruning import PrunedGraph
from factorgraph.planning.spanning_forest import is_forest, spanning_forest
from factorgraph.util.arrays import Flags, Floats, Ints
from factorgraph.util.progress import Progress

HEURISTICS = ("min-fill", "weighted-min-fill", "min-degree", "sweep")

_CELLS_PER_UNIT = 60.0  # table cells that inference covers while a trial makes one unit of effort
_MOST_EFFORT = 4e7
_MOST_STEPS = 1.5e8  # of the greedy kernel: two seconds or so
_NOISE = (0.05, 0.3, 1.0, 2.0)


class Strategy(NamedTuple):
    """A heuristic or "auto", and how many randomised trials to add: None leaves that to us."""

    name: str = "auto"
    restarts: int | None = None
    seed: int = 0
    share: float = 1.0
    """Of the two passes of a junction tree, how much the order is for."""


def find_order(pruned: PrunedGraph, strategy: Strategy, late: Flags | None = None) -> Ints:
    """An order of the free variables with small tables; those marked `late` go last.

    Effort is counted in steps and not by the clock, so the result is the same on every run.
    """
    trials = _Trials(pruned, np.zeros_like(pruned.free) if late is None else late, strategy.share)
    if is_hopeless(pruned):
        trials.run("sweep")
        return trials.order
    uneven = len(set(pruned.sizes[pruned.variables].tolist())) > 1
    names = [strategy.name]
    if strategy.name == "auto":
        names = ["weighted-min-fill", "min-fill"] if uneven else ["min-fill"]
    trials.run(names[0])
    if strategy.name == "auto":
        for name in [*names[1:], "sweep"]:
            if strategy.restarts or trials.worth_another(name):
                trials.run(name)
    restarts = strategy.restarts
    by_the_work = restarts is None and strategy.name == "auto" and trials.worth_another()
    if restarts or (by_the_work and (late is not None or not is_forest(pruned))):
        rng = np.random.default_rng(strategy.seed)
        with Progress("ordering", restarts or _MOST_EFFORT / trials.effort) as progress:
            for i in trials.turns(restarts):
                noise = 1 + _NOISE[i // len(names) % len(_NOISE)] * rng.random(len(pruned.free))
                trials.run(names[i % len(names)], noise)
                progress.advance()
    if not len(trials.order) and len(pruned.variables):
        trials.run("sweep")  # greedy trials give up on hopeless graphs, but a plan must be shown
    return trials.order


class _Trials:
    """The best order so far, with the total size of its tables."""

    def __init__(self, pruned: PrunedGraph, late: Flags, share: float) -> None:
        self._pruned, self._late, self._share = pruned, late, share
        self.order = np.empty(0, np.int64)
        self.cells = math.inf
        self._search = GreedySearch(pruned.couplings, np.where(pruned.free, pruned.sizes, 1.0))
        self._spent, self.effort = 0.0, 1.0

    def worth_another(self, name: str = "") -> bool:
        """Whether searching has so far cost less than running the best order would."""
        worth = min(self._share * self.cells / _CELLS_PER_UNIT, _MOST_EFFORT)
        return self._spent + self.effort <= worth and (
            name == "sweep" or self._search.steps < _MOST_STEPS
        )

    def turns(self, count: int | None) -> Iterator[int]:
        turn = 0
        while turn < count if count else self.worth_another() and self.cells < BEYOND_REACH:
            yield turn
            turn += 1

    def run(self, name: str, noise: Floats | None = None) -> None:
        order, cells = self._breadth_first(noise) if name == "sweep" else self._greedy(name, noise)
        self._spent += self.effort
        if cells < self.cells or (name == "sweep" and not len(self.order)):
            self.order, self.cells = order, cells

    def _breadth_first(self, noise: Floats | None) -> tuple[Ints, float]:
        pruned = self._pruned
        seeds = None if noise is None else pruned.variables[noise[pruned.variables].argsort()]
        far_first = spanning_forest(pruned, seeds).order[::-1].copy()
        candidates = [far_first, spanning_forest(pruned, far_first).order[::-1]]
        orders = [order[self._late[order].argsort(kind="stable")] for order in candidates]
        costs = [float(Buckets(pruned, order).cells.sum()) for order in orders]
        return orders[int(costs[1] < costs[0])], min(costs)

    def _greedy(self, name: str, noise: Floats | None) -> tuple[Ints, float]:
        search, count = self._search, len(self._late)
        order, cells = search.run(name, noise, self._late, min(self.cells, BEYOND_REACH))
        effort = 200.0 + count + search.edges * (1 + search.edges / (4 * count + 1))
        self.effort = max(self.effort, effort)
        return order[self._pruned.free[order]], cells
