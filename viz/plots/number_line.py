"""The axis under a histogram: which states each bar holds, where it stands, and the ticks."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from factorgraph.util.arrays import Floats, Ints
from factorgraph.viz.mpl.text import measure
from factorgraph.viz.scene.numbers import (
    core_of,
    distinct_values,
    is_lopsided,
    places_at,
    values_of,
    widths_for,
    written,
)
from factorgraph.viz.scene.words import distinct

_MOST_BARS = 110
_FEWEST_SHOWN = 20  # states around a narrow peak
_MOST_UNSCALED = 30

Ticks = list[tuple[float, str]]


class NumberLine(NamedTuple):
    """Its places are in points from its left end."""

    defined: int
    """How many states are numbers. That is all but a last one that is undefined."""
    groups: list[list[int]]
    centres: Floats
    slot: float
    """The width that a bar may fill."""
    ticks: Ticks
    notes: list[str]


def number_line(
    labels: Sequence[Any], shares: Floats, marked: list[int], length: float
) -> NumberLine:
    """For these rows of `shares` by state. The states that are `marked` will be on it.

    Each state has a bar at its label, if the closest two can be told apart there. If not, a few
    states are spaced evenly, as suits the powers of two, and many go in bins. Labels that differ
    only by rounding count as one.
    """
    values = values_of(labels)
    assert values is not None
    order = _in_view(values, shares, marked)
    rising, starts = distinct_values(values[order])
    notes = ["labels that differ by rounding share a bar"] * (len(starts) < len(order))
    gap = float(np.diff(rising).min()) if len(rising) > 1 else 1.0
    is_apart = rising[-1] - rising[0] < _MOST_BARS * gap
    most_unscaled = _MOST_BARS if is_lopsided(rising) else _MOST_UNSCALED
    is_unscaled = not is_apart and (len(rising) <= most_unscaled or rising[0] == rising[-1])
    centres, step = rising, gap
    if not (is_apart or is_unscaled):
        firsts, centres, step = _binned(rising, gap)
        starts, notes = starts[firsts], [f"in bins of {step:.6g}"]
    groups = [each.tolist() for each in np.split(order, starts[1:])]
    # Of labels that differ by rounding, the shortest is the one that was meant.
    names = [min((labels[s] for s in each), key=lambda x: len(str(x))) for each in groups]
    if is_unscaled:
        slot = length / len(rising)
        places = (np.arange(len(rising)) + 0.5) * slot
        ticks = _thinned(_own_ticks(places, names))
        return NumberLine(len(values), groups, places, slot, ticks, ["not to scale", *notes])
    start, scale = centres[0] - step / 2, length / (centres[-1] - centres[0] + step)
    places = (centres - centres[0] + step / 2) * scale
    if not (is_apart and _fit(ticks := _own_ticks(places, names))):
        ticks = _round_ticks(rising, start, scale, length)
    return NumberLine(len(values), groups, places, step * scale, ticks, notes)


def _in_view(values: Floats, shares: Floats, marked: list[int]) -> Ints:
    """The states in rising order. Of too many for a bar each, those with nearly all probability.

    The tails stay if there must be bins anyway, and cutting them would gain little room.
    """
    order = values.argsort(kind="stable")
    if len(order) <= _MOST_BARS:
        return order
    ends = [end for row in shares[:, order] if row.any() for end in core_of(row)]
    ends += np.flatnonzero(np.isin(order, marked)).tolist()
    first, last = min(ends, default=0), max(ends, default=len(order) - 1)
    if last - first > _MOST_BARS and np.ptp(values[order[[first, last]]]) > 0.9 * np.ptp(values):
        return order
    margin = max(0, _FEWEST_SHOWN - (last - first)) // 2
    return order[max(0, first - margin) : last + margin + 1]


def _binned(rising: Floats, gap: float) -> tuple[Ints, Floats, float]:
    """The first position in each bin that has any, the middles of those bins, and their width."""
    for width in widths_for(rising, _MOST_BARS):
        places = places_at(rising, width)
        if places[-1] - places[0] < _MOST_BARS:
            break
    numbers, starts = np.unique(places, return_index=True)
    # The bin of the whole numbers from 10 to 14 has its middle at 12, and not at 12.5.
    return starts, (numbers + 0.5) * width - gap / 2, width


def _own_ticks(places: Floats, labels: list[Any]) -> Ticks:
    return list(zip(places.tolist(), distinct(written(labels), 12), strict=True))


def _thinned(ticks: Ticks) -> Ticks:
    """As many as fit. Both ends are among them, since no scale tells what those are."""
    for count in range(min(len(ticks), _MOST_BARS), 0, -1):
        some = [ticks[round(i)] for i in np.linspace(0, len(ticks) - 1, count)]
        if _fit(some):
            break
    return some


def _round_ticks(rising: Floats, start: float, scale: float, length: float) -> Ticks:
    """As many round numbers as fit, on a line that begins at `start`."""
    is_whole = bool((rising == np.round(rising)).all())
    for most in range(round(length / 28), 0, -1):
        locator = MaxNLocator(most, steps=[1, 2, 5, 10], integer=is_whole, min_n_ticks=1)
        numbers = locator.tick_values(start, start + length / scale)
        ticks = [((x - start) * scale, f"{x:z.12g}") for x in np.asarray(numbers).tolist()]
        if _fit(ticks := [tick for tick in ticks if 0 <= tick[0] <= length]):
            break
    return ticks


def _fit(ticks: Iterable[tuple[float, str]]) -> bool:
    """Whether their labels keep apart."""
    spans = ((x, measure(text, 7.5)[0] / 2 + 2.5) for x, text in ticks)
    return all(a + a_half <= b - b_half for (a, a_half), (b, b_half) in pairwise(spans))
