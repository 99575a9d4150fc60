"""Variables whose labels are numbers: their values, and the bins of their histograms."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import count
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from factorgraph.models.programs.domains import UNDEFINED
from factorgraph.util.arrays import Floats


class Bin(NamedTuple):
    """Some states, by their positions, and the range of their labels in words."""

    text: str
    states: list[int]


def values_of(labels: Sequence[Any]) -> Floats | None:
    """The labels as floats, if they are numbers. A program's last state may be undefined.

    That one can't occur, so it has no value, and the result is then shorter than the labels.
    """
    defined = labels[:-1] if labels[-1] == UNDEFINED else labels
    is_number = (
        isinstance(x, Real) and not isinstance(x, bool) and abs(x) < 1e300 for x in defined
    )
    return np.array(defined, float) if defined and all(is_number) else None


def bins_of(labels: Sequence[Any], most: int) -> list[Bin] | None:
    """At most this many bins of one round width, in rising order, if the labels are numbers.

    The labels 10 to 60 in at most 12 bins give 10-14, 15-19, ..., 55-59 and 60. Labels that are few
    enough get a bin each. A bin that holds no label is left out.
    """
    if (values := values_of(labels)) is None:
        return None
    order = values.argsort(kind="stable")
    places = np.arange(len(values)) if len(values) <= most else _places(values[order], most)
    groups = np.split(order, np.flatnonzero(np.diff(places)) + 1)
    return [Bin(_range(labels[each[0]], labels[each[-1]]), each.tolist()) for each in groups]


def _places(rising: Floats, most: int) -> Floats:
    """Each value's bin, at the least width of 1, 2 or 5 times a power of ten that is enough."""
    first = math.floor(math.log10(max(rising[-1] - rising[0], 1e-300) / most))
    widths = (step * 10.0**power for power in count(first) for step in (1, 2, 5))
    tries = (np.floor(rising / width + 1e-9) for width in widths)  # 0.3 / 0.1 falls short of 3.
    return next(places for places in tries if places[-1] - places[0] < max(most, 2))


def _range(low: Any, high: Any) -> str:
    first, last = (f"{x:.6g}" if isinstance(x, float) else str(x) for x in (low, high))
    return first if low == high else f"{first}{' to ' if low < 0 else chr(0x2013)}{last}"
