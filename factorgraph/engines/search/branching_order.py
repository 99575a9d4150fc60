"""Elimination orders of what is left at the root of a count. It branches in their reverse."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from factorgraph.engines.search.counter_layout import open_scopes
from factorgraph.kernels.counting.state import CountState
from factorgraph.planning.meter import Meter
from factorgraph.planning.orders.greedy_search import GreedySearch, has_dense_part, noisy_trials
from factorgraph.util.arrays import Floats, Ints, Ragged

_STEP_COST = 12  # operations for a step of the greedy kernel
_TRIAL_COST = 50_000
_BYTES_PER_PAIR = 256  # of variables in a scope, with room for fill


class Order(NamedTuple):
    variables: Ints
    cells: float  # of all its tables


class Orders:
    """Greedy trials on one graph. `spent` counts their operations."""

    def __init__(self, s: CountState, meter: Meter) -> None:
        scopes = open_scopes(s)[1]
        self._variables, items = np.unique(scopes.items, return_inverse=True)
        sizes = s.variables["left"][self._variables].astype(np.float64)
        self._scopes = Ragged(scopes.ptr, items)
        self._greedy, self._meter = GreedySearch(self._scopes, sizes, self._at_pause), meter
        self._nbytes = _BYTES_PER_PAIR * (scopes.lengths() ** 2).sum()
        self._noisy = noisy_trials(["weighted-min-fill", "min-fill"], len(sizes), seed=0)
        self.spent = self._paid_steps = 0.0

    def first(self, bound: float, held: int) -> Order | None:
        """The min-fill order, or None if its cells pass the bound or `held` bytes leave no room."""
        if not len(self._variables):
            return Order(self._variables, 0.0)
        if not self._fits(held) or has_dense_part(self._scopes):
            return None
        return self._run("min-fill", None, bound)

    def improved(self, best: Order, budget: float, held: int) -> Order:
        """Make noisy trials until `spent` reaches the budget."""
        while self.spent < budget and self._fits(held):
            best = self._run(*next(self._noisy), best.cells) or best
        return best

    def _fits(self, held: int) -> bool:
        return bool(held + self._nbytes <= self._meter.memory)

    def _run(self, name: str, noise: Floats | None, bound: float) -> Order | None:
        self._meter.check()
        order, cells = self._greedy.run(name, noise, np.zeros(len(self._variables), bool), bound)
        self._pay(self._greedy.steps, _TRIAL_COST)
        return Order(self._variables[order], cells) if cells <= bound else None

    def _at_pause(self, steps: float) -> None:
        self._pay(steps)
        self._meter.check()

    def _pay(self, steps: float, besides: float = 0.0) -> None:
        cost = besides + _STEP_COST * (steps - self._paid_steps)
        self._paid_steps = steps
        self._meter.spend(cost)
        self.spent += cost
