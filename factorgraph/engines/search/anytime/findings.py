"""What the jobs of a team have found so far. Threads share it, and it only ever gets better."""

from __future__ import annotations

import bisect
import math
import threading
from operator import itemgetter

import numpy as np

from factorgraph.engines.gibbs.annealing import Estimate
from factorgraph.util.arrays import Flags, Ints

_SHARE_OF_SCORE, _FOR_EACH_VARIABLE = 1e-13, 1e-12  # by which a score must be higher to count


class Bound:
    """An upper bound, which any job may lower."""

    def __init__(self, upper: float) -> None:
        self.upper, self._lock = upper, threading.Lock()

    def lower_to(self, bound: float) -> None:
        with self._lock:
            self.upper = min(self.upper, float(bound))


class Leaders(Bound):
    """The best `wanted` states of the `chosen` variables. No other state scores above `upper`.

    Each comes as a state of all variables, of which the others mean nothing. `unit` is the size
    of the model's largest entry, up to 1.
    """

    def __init__(self, chosen: Flags, upper: float, unit: float, wanted: int = 1) -> None:
        super().__init__(upper)
        self.chosen, self.wanted = chosen, wanted
        self.ranked: list[tuple[float, Ints]] = []
        self._slack = _FOR_EACH_VARIABLE * unit * len(chosen)

    @property
    def best(self) -> Ints | None:
        return self.ranked[0][1] if self.ranked else None

    @property
    def score(self) -> float:
        return self.ranked[0][0] if self.ranked else -math.inf

    @property
    def floor(self) -> float:
        """What a state must score above to be of any use."""
        ranked = self.ranked
        if len(ranked) < self.wanted:
            return -math.inf
        return ranked[-1][0] + _SHARE_OF_SCORE * abs(ranked[-1][0]) + self._slack

    @property
    def is_proved(self) -> bool:
        return self.upper <= self.floor

    def offer(self, states: Ints, score: float) -> bool:
        """Returns whether they are now among the leaders."""
        with self._lock:
            if not score > self.floor:
                return False
            if any((states == other)[self.chosen].all() for _, other in self.ranked):
                return False
            ranked = list(self.ranked)
            bisect.insort(ranked, (float(score), states.copy()), key=lambda each: -each[0])
            self.ranked = ranked[: self.wanted]
            return True


class Interval(Bound):
    """Bounds on log Z, and each method's latest estimate."""

    lower = -math.inf

    def __init__(self, upper: float) -> None:
        super().__init__(upper)
        self.estimates: dict[str, Estimate] = {}

    def raise_to(self, bound: float) -> None:
        with self._lock:
            self.lower = max(self.lower, float(bound))

    def settle(self, log_z: float) -> None:
        with self._lock:
            self.lower = self.upper = float(log_z)

    @property
    def is_proved(self) -> bool:
        return self.upper <= self.lower

    @property
    def estimate(self) -> float:
        """An unbiased estimate of Z is seldom far too high, and often far too low.

        So this is the one that is highest once its error is taken off. With none, it is the middle.
        """
        rated = [(log_z - 2 * error, log_z) for log_z, error in list(self.estimates.values())]
        guess = max(rated, key=itemgetter(0), default=(0.0, -math.inf))[1]
        if guess == -math.inf:
            guess = self.upper if self.lower == -math.inf else (self.lower + self.upper) / 2
        return float(np.clip(guess, min(self.lower, self.upper), self.upper))
