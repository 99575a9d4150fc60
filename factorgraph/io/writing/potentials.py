"""Log tables as the plain numbers that most files and tools hold."""

from __future__ import annotations

import numpy as np

from factorgraph.errors import ModelError
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.util.arrays import Floats

_SMALLEST = np.finfo(np.float64).smallest_normal
_POWERS = np.array([float(10**k) for k in range(23)])  # those of ten that a float holds exactly
_AT_ONCE = 2**16  # entries


class Potentials:
    """Those of a graph's factors. They are found together, since most tables are small."""

    def __init__(self, frozen: FrozenGraph) -> None:
        self._store, self._sizes, logs = frozen.factors, frozen.sizes, frozen.values
        self._values = _exponentials(logs)
        self._has_all = not np.isnan(self._values).any()

    def of(self, f: int) -> Floats:
        """As `potentials`, for the factor with this id."""
        store = self._store
        logs = store.table(f, self._sizes)
        if f in store.kinds or not self._has_all:
            return self.from_logs(f, logs)
        start = store.starts.at(f)
        return self._values[start : start + logs.size].reshape(logs.shape).copy()

    def from_logs(self, f: int, logs: Floats) -> Floats:
        """For a table that stands for that factor."""
        return potentials(logs, f"factor {self._store.names.get(f) or f!r}")


def potentials(logs: Floats, owner: str) -> Floats:
    """exp(logs), or an error if a float can't hold that to full precision.

    An entry is cut to 15 digits if it keeps its logarithm, so that 0.1 is written as 0.1.
    """
    values = _exponentials(logs.ravel()).reshape(logs.shape)
    if (lost := np.isnan(values)).any():
        raise ModelError(
            f"{owner} has the log-potential {logs[lost][0]:g}, "
            "whose potential no float can hold; write .LG or .json, which hold logarithms"
        )
    return values


def _exponentials(logs: Floats) -> Floats:
    """The flat potentials, with NaN for each that no float can hold."""
    result = np.empty(len(logs))
    with np.errstate(all="ignore"):
        for first in range(0, len(logs), _AT_ONCE):
            some = logs[first : first + _AT_ONCE]
            values = np.exp(some)
            values[(some > -np.inf) & ((values < _SMALLEST) | (values == np.inf))] = np.nan
            short = _to_15_digits(values)
            result[first : first + _AT_ONCE] = np.where(np.log(short) == some, short, values)
    return result


def _to_15_digits(values: Floats) -> Floats:
    """0.25 becomes 250000000000000 / 1e15. Both are exact, so that is the float nearest to it."""
    places = 14 - np.floor(np.log10(values))
    is_exact = (places >= 0) & (places < len(_POWERS))
    scales = _POWERS[np.where(is_exact, places, 0).astype(np.int64)]
    short: Floats = np.rint(values * scales) / scales
    others = ~is_exact & (values > 0)
    short[others] = [float(f"{x:.15g}") for x in values[others].tolist()]
    return short
