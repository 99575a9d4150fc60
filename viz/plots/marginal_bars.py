"""A variable's marginals as level bars, with a row for each state."""

from __future__ import annotations

import numpy as np

from factorgraph.viz.mpl.canvas import Canvas, bar_shapes
from factorgraph.viz.mpl.text import measure
from factorgraph.viz.plots.marginal_series import Series
from factorgraph.viz.scene.beliefs import shares_of
from factorgraph.viz.scene.geometry import Point
from factorgraph.viz.scene.style import ORANGE
from factorgraph.viz.scene.words import distinct, probability

_MOST_STATES = 12
_LENGTH, _VALUE = 96.0, 38.0


class Bars:
    """Of many states, the likeliest have a row each, and the rest share the last."""

    def __init__(self, series: Series, math: bool) -> None:
        count = len(series.states)
        ranked = np.argsort(-series.shares.max(axis=0), kind="stable")[:_MOST_STATES].tolist()
        wanted = list(dict.fromkeys([*series.marked.values(), *ranked]))
        kept = sorted(wanted[: _MOST_STATES - (count > _MOST_STATES)])
        texts = distinct(series.states, 22, math)
        self._labels, groups = [texts[i] for i in kept], [[i] for i in kept]
        if rest := np.delete(np.arange(count), kept).tolist():
            self._labels.append(f"{len(rest):,} more")
            groups.append(rest)
        self.series = series.grouped(groups)
        self._pitch = 10.0 * len(series.shares) + 3
        self.indent = max(measure(label, 8, math=math)[0] for label in self._labels) + 5
        self.width = _LENGTH + _VALUE + 22 * bool(series.marked)
        self.height = len(groups) * self._pitch

    def draw(self, canvas: Canvas, corner: Point) -> None:
        """The corner is the top left one of the bars, whose labels go in the indent."""
        (left, top), series = corner, self.series
        whiskers = []
        for row, label in enumerate(self._labels):
            upper = top - row * self._pitch
            canvas.text((left - 5, upper - self._pitch / 2), label, 8, ha="right", gid="state")
            for i, shares in enumerate(map(shares_of, series.shares)):
                y, is_best = upper - 6.5 - 10 * i, series.marked.get(i) == row
                hue = ORANGE if is_best and len(series.shares) == 1 else series.hue(i)
                canvas.shapes(bar_shapes((left, y), (_LENGTH, 8.5), shares[row], hue))
                text = probability(shares[row]) + " MAP" * is_best
                canvas.text((left + _LENGTH + 4, y), text, 7.5, ha="left", gid="value")
                if series.errors[i, row]:
                    whiskers.append([(left + _LENGTH * end[row], y) for end in series.interval(i)])
        canvas.error_bars(whiskers, 4)
