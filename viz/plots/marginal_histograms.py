"""A numeric variable's marginals as upright bars over the axis of its labels."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.patches import Polygon
from matplotlib.ticker import MaxNLocator

from factorgraph.util.arrays import Floats
from factorgraph.viz.mpl.canvas import Canvas
from factorgraph.viz.mpl.text import measure
from factorgraph.viz.plots.marginal_series import Series
from factorgraph.viz.plots.number_line import NumberLine, number_line
from factorgraph.viz.scene.geometry import Point
from factorgraph.viz.scene.style import LINE, ORANGE, TRACK
from factorgraph.viz.scene.words import probability

_LARGE, _SMALL = (300.0, 110.0), (160.0, 40.0)
_MOST_LARGE = 3  # charts on a sheet
_TEXT, _LINE = 7.5, 10.0  # the size of its text, and the room for a line of that
_THINNEST = 4.0  # points, for the bars of several posteriors side by side


def histograms(series: Mapping[Any, Series], charts: int) -> dict[Any, Histogram]:
    """For a sheet of this many charts. Variables with the same labels share one number line."""
    size = _LARGE if charts <= _MOST_LARGE else _SMALL
    alike = defaultdict(list)
    for name, each in series.items():
        alike[each.states].append(name)
    found: dict[Any, Histogram] = {}
    for states, names in alike.items():
        shares = np.vstack([series[name].shares for name in names])
        marked = [state for name in names for state in series[name].marked.values()]
        line = number_line(states, shares, marked, size[0])
        found |= {name: Histogram(series[name], line, size) for name in names}
    return found


class Histogram:
    """Several posteriors stand side by side where there is room, and else overlap."""

    def __init__(self, series: Series, line: NumberLine, size: Point) -> None:
        self.series, self._line, self._size = series.grouped(line.groups), line, size
        self._notes = [*line.notes, *_notes(series, line)]
        self._headroom = 6.0 + 5 * bool(series.marked)
        tallest = max(self.series.interval(i)[1].max() for i in range(len(series.shares)))
        self._top = float(tallest) or 1.0
        rungs = MaxNLocator(5 if size == _LARGE else 3, steps=[1, 2, 5, 10])
        self._levels = [y for y in rungs.tick_values(0, self._top) if y < 1.03 * self._top]
        reaches = [(x, measure(text, _TEXT)[0] / 2) for x, text in line.ticks]
        scale = max(measure(_level(y), _TEXT)[0] for y in self._levels) + 5
        self.indent = max([scale, *(half - x for x, half in reaches)])
        notes = (measure(note, _TEXT)[0] for note in self._notes)
        self.width = max([size[0] + 8, *notes, *(x + half for x, half in reaches)])
        self.height = self._headroom + size[1] + 3 + _LINE * (1 + len(self._notes))

    def draw(self, canvas: Canvas, corner: Point) -> None:
        """The corner is the top left one of the chart, whose scale goes in the indent."""
        left, floor = corner[0], corner[1] - self._headroom - self._size[1]
        self._draw_axes(canvas, left, floor)
        series, scale = self.series, self._size[1] / self._top
        count, slot = len(series.shares), self._line.slot
        overlap = 0.85 * slot / count < _THINNEST
        width = slot if overlap else 0.85 * slot / count
        for i, shares in enumerate(series.shares):
            xs = left + self._line.centres + (0 if overlap else (i - (count - 1) / 2) * width)
            outline = _outline(xs, width, floor, floor + scale * shares)
            is_clear = overlap and count > 1
            style: dict[str, Any] = {"linewidth": 0, "alpha": 0.3 if is_clear else 1}
            canvas.shapes([Polygon(outline, facecolor=series.hue(i), gid="histogram", **style)])
            if is_clear:
                canvas.lines([outline], series.hue(i), 0.9, zorder=3.5)
            low, high = (floor + scale * end for end in series.interval(i))
            (sampled,) = series.errors[i].nonzero()
            whiskers = [[(xs[j], low[j]), (xs[j], high[j])] for j in sampled]
            canvas.error_bars(whiskers, min(4, 0.6 * width))
            if (j := series.marked.get(i)) is not None:
                hue = ORANGE if count == 1 else series.hue(i)
                corners = np.add((xs[j], high[j]), [(0, 1.5), (-3, 7), (3, 7)])
                canvas.shapes([Polygon(corners, facecolor=hue, linewidth=0, gid="map")], zorder=4)

    def _draw_axes(self, canvas: Canvas, left: float, floor: float) -> None:
        right = left + self._size[0]
        ys = [floor + self._size[1] * level / self._top for level in self._levels]
        canvas.lines([[(left, y), (right, y)] for y in ys[1:]], TRACK, 0.7)
        for y, level in zip(ys, self._levels, strict=True):
            canvas.text((left - 4, y), _level(level), _TEXT, ha="right", gid="scale")
        marks = [[(left + x, floor), (left + x, floor - 2.5)] for x, _ in self._line.ticks]
        canvas.lines([[(left, floor), (right, floor)], *marks], LINE, 0.6, zorder=3.6)
        for x, text in self._line.ticks:
            canvas.text((left + x, floor - 3.5 - _LINE / 2), text, _TEXT, gid="tick")
        for k, note in enumerate(self._notes):
            at = left, floor - 3.5 - _LINE * (k + 1.5)
            canvas.text(at, note, _TEXT, ha="left", color=LINE, gid="note")


def _notes(series: Series, line: NumberLine) -> list[str]:
    """Any probability that no bar shows, as the most that a posterior has."""
    undefined = series.shares[:, line.defined :]
    beyond = np.delete(series.shares[:, : line.defined], np.concatenate(line.groups).astype(int), 1)
    most = "up to " * (len(series.shares) > 1)
    parts = {"lies beyond the axis": beyond, "is undefined": undefined}
    totals = {words: min(part.sum(axis=1).max(), 1) for words, part in parts.items()}
    return [f"{most}{probability(total)} {words}" for words, total in totals.items() if total]


def _level(share: float) -> str:
    return f"{share:.3g}".removeprefix("0") if share else "0"


def _outline(xs: Floats, width: float, floor: float, tops: Floats) -> Floats:
    """One line around all the bars, which stays up between two that touch.

    That draws far faster than a patch for each bar.
    """
    sides = np.column_stack([xs - width / 2, xs + width / 2]).repeat(2, axis=1)
    heights = np.column_stack([np.full(len(xs), floor), tops, tops, np.full(len(xs), floor)])
    touch = np.isclose(sides[1:, 0], sides[:-1, 3])
    heights[1:, 0][touch] = heights[:-1, 3][touch] = tops[1:][touch]
    return np.column_stack([sides.ravel(), heights.ravel()])
