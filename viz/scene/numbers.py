"""Variables whose labels are numbers: their values, and the bins of their histograms."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import chain, count
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from factorgraph import FactorGraph
from factorgraph.models.programs.domains import UNDEFINED
from factorgraph.util.arrays import Floats, Ints
from factorgraph.viz.programs import is_program

_MOST_CATEGORIES = 12
_TAIL = 1e-4  # the probability at either end that a histogram need not show in detail


class Bin(NamedTuple):
    """Some states, by their positions, and the range of their labels in words."""

    text: str
    states: list[int]


def values_of(labels: Sequence[Any]) -> Floats | None:
    """The labels as floats, if they are numbers. A program's last state may be undefined.

    That one has no value, and the result is then shorter than the labels.
    """
    defined = labels[:-1] if labels[-1] == UNDEFINED else labels
    are_real = all(kind is not bool and issubclass(kind, Real) for kind in {*map(type, defined)})
    if not (defined and are_real and all(abs(x) < 1e300 for x in defined)):
        return None
    return np.array(defined, float)


def is_quantity(graph: FactorGraph, name: Any) -> bool:
    """Whether a variable's labels are numbers that measure something, as a histogram needs.

    Two numbers are as good as no and yes. The few labels 0, 1, 2... that a count of states gives
    are the names of categories, except in a program, where every label was chosen.
    """
    labels = graph.variables[name].states
    if len(labels) <= 2 or values_of(labels) is None:
        return False
    is_default = len(labels) <= _MOST_CATEGORIES and labels == tuple(range(len(labels)))
    return is_program(graph) or not is_default


def bins_of(labels: Sequence[Any], most: int, shares: Floats | None = None) -> list[Bin] | None:
    """At most this many bins of one round width, in rising order, if the labels are numbers.

    The labels 10 to 60 in at most 12 bins give 10-14, 15-19, ..., 55-59 and 60. Labels that are few
    enough get a bin each. A bin that holds no label is left out. Labels that crowd at one end, as
    the powers of two do, go in bins of equally many instead.

    Given the states' `shares` of the probability, the width suits the range that has nearly all of
    it, and either tail is one bin. So a state that is certain has a bin to itself.
    """
    if (values := values_of(labels)) is None:
        return None
    order = values.argsort(kind="stable")
    rising, places = values[order], np.arange(len(values))
    if len(values) > most:
        first, last = (0, len(values) - 1) if shares is None else core_of(shares[order])
        if is_lopsided(rising[first : last + 1]):
            rising = places.astype(float)
        grids = (places_at(rising, width) for width in widths_for(rising[first : last + 1], most))
        tries = (np.clip(p, p[first] - 1, p[last] + 1) for p in chain([places], grids))
        places = next(p for p in tries if p[-1] - p[0] < max(most, 4))
    groups = np.split(order, np.flatnonzero(np.diff(places)) + 1)
    pairs = ((each[0], each[0 if are_twins(*values[each[[0, -1]]]) else -1]) for each in groups)
    ends = written([labels[state] for pair in pairs for state in pair])
    return [Bin(_range(*ends[2 * i : 2 * i + 2]), each.tolist()) for i, each in enumerate(groups)]


def core_of(shares: Floats) -> tuple[int, int]:
    """The first and the last position of the run that has nearly all the probability."""
    so_far, still_to_come = shares.cumsum(), shares[::-1].cumsum()[::-1]
    (inner,) = np.nonzero(np.minimum(so_far, still_to_come) >= _TAIL * so_far[-1])
    return int(inner[0]), int(inner[-1])


def are_twins(low: Any, high: Any) -> Any:
    """Whether floats differ only by rounding, as 0.3 and 0.1 + 0.2 do. It also takes arrays."""
    return (high > low) & (high - low < np.minimum(1e-12 * np.abs(high), 1e-3))


def distinct_values(rising: Floats) -> tuple[Floats, Ints]:
    """The values that differ by more than rounding, and the position at which each begins.

    So 0, 0.1 + 0.2 - 0.3, 0.3 and 0.1 + 0.2 give the values 0 and 0.3, at the positions 0 and 2.
    """
    sizes = np.abs(rising)
    is_zero = sizes < 1e-12  # Those are noise only where all others are far larger.
    if not (0 in rising and 1e-6 < sizes[~is_zero].min(initial=np.inf) < np.inf):
        is_zero[:] = False
    repeats = are_twins(rising[:-1], rising[1:]) | (is_zero[:-1] & is_zero[1:])
    starts = np.flatnonzero(np.r_[True, ~repeats])
    return np.where(is_zero, 0.0, rising)[starts], starts


def widths_for(rising: Floats, most: int) -> Iterator[float]:
    """Ever larger widths of 1, 2 or 5 times a power of ten, from one that gives too many bins.

    For evenly spaced values they count in that spacing, so that every bin holds equally many. Bins
    of 10 would hold four multiples of 3 and then three, and draw a flat distribution as a saw.
    """
    gaps = np.diff(rising)
    is_even = len(gaps) > 0 and gaps[0] > 0 and np.allclose(gaps, gaps[0], atol=0)
    unit = float(gaps.mean()) if is_even else 1.0
    span = max(rising[-1] - rising[0], 1e-15 * np.abs(rising).max(), 1e-300)
    first = math.floor(math.log10(span / unit / most))
    powers = count(max(first, 0) if is_even else first)
    return (unit * step * 10.0**power for power in powers for step in (1, 2, 5))


def places_at(values: Floats, width: float) -> Floats:
    """The number of each value's bin, where bin 0 begins at 0."""
    with np.errstate(over="ignore"):
        return np.floor(values / width + 1e-6)  # 0.3 / 0.1 falls short of 3.


def written(numbers: Sequence[Any]) -> list[str]:
    """Floats have six digits, or all if two would then read alike."""
    short = [f"{x:.6g}" if isinstance(x, float) else str(x) for x in numbers]
    return short if len({*short}) == len({*numbers}) else list(map(str, numbers))


def is_lopsided(rising: Floats) -> bool:
    """Whether half of the values lie in a twentieth of the range, at one end of it."""
    low, middle, high = rising[[0, len(rising) // 2, -1]]
    return bool(20 * min(middle - low, high - middle) <= high - low)


def _range(low: str, high: str) -> str:
    if low == high:
        return low
    return f"{low} to {high}" if "-" in low + high else f"{low}\N{EN DASH}{high}"
