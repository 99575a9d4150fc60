"""A limit on the work of planning itself, for searches that are worth only so much."""

from __future__ import annotations

from factorgraph.errors import TooExpensive
from factorgraph.planning.part import Part


class Budget:
    """It is in operations, about a billion to a second, and not by the clock. So runs agree."""

    def __init__(self, operations: float, within: Budget | None = None) -> None:
        self._left, self._within = operations, within

    def spend(self, operations: float) -> None:
        self._left -= min(operations, 1e300)
        if self._left < 0:
            raise TooExpensive("this search has used up its budget")
        if self._within is not None:
            self._within.spend(operations)

    def spend_on_trial(self, part: Part) -> None:
        """Of simplifying, and of one greedy order."""
        self.spend(3e5 + 30.0 * len(part.whole.scopes.items) + 500.0 * _free_edges(part))


def planning_cost(part: Part) -> float:
    return 3e6 + 3e3 * _free_edges(part)


def _free_edges(part: Part) -> int:
    return int(part.pruned.free[part.frozen.scopes.items].sum())
