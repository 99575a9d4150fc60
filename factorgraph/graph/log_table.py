"""A Table whose algebra runs on logs, for products that floats could not hold."""

from __future__ import annotations

from typing import Any

import numpy as np

from factorgraph.graph.table import Table


class LogTable(Table):
    """Stores the log of each entry: `*` adds them, and `sum_out` is log-sum-exp.

    Its operands are LogTables too. `max_out`, `reduce` and `argmax` need no change.
    """

    __slots__ = ()

    def __mul__(self, other: Any) -> LogTable:
        scope, states, x, y = self._broadcast(other)
        return LogTable(scope, states, np.asarray(x + y))

    def __truediv__(self, other: Any) -> LogTable:
        scope, states, x, y = self._broadcast(other)
        return LogTable(scope, states, np.asarray(x - np.where(x == -np.inf, 0.0, y)))

    def sum_out(self, names: Any) -> LogTable:
        axes = self._axes(names)
        return self._without(axes, np.logaddexp.reduce(self._values, axes))

    def total(self) -> LogTable:
        """The sum over all variables."""
        return self.sum_out(list(self.scope))

    def normalize(self) -> LogTable:
        """A table of zeros stays one. The peak goes first, or a huge one would swallow the sum."""
        shares = self / self.max_out(list(self.scope))
        return shares / shares.total()

    def log(self) -> float:
        """The log of the only entry."""
        return float(self._values)

    def plain(self) -> Table:
        return Table(self._scope, self._states, np.exp(self._values))


ONE = LogTable((), (), np.array(0.0))
