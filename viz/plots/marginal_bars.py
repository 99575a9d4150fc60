"""Marginals as a sheet of small bar charts, one for each variable."""

from __future__ import annotations

from math import sqrt
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from factorgraph import Posterior
from factorgraph.viz.mpl.axes import medium_of
from factorgraph.viz.mpl.canvas import Canvas, bar_shapes
from factorgraph.viz.mpl.text import measure
from factorgraph.viz.scene.beliefs import shares_of
from factorgraph.viz.scene.geometry import Point
from factorgraph.viz.scene.style import HUES, LINE, ORANGE, PAPER
from factorgraph.viz.scene.words import LEADING, distinct, probability, subscripted, wrapped

MOST_ROWS = 120  # variables on one sheet
_MOST_STATES = 12
_LENGTH, _VALUE, _GAP = 96.0, 38.0, 14.0


class _Chart(NamedTuple):
    title: str
    labels: list[str]
    values: Any  # (posteriors, labels)
    observed: list[bool]
    best: list[int | None]  # the row of each posterior's MAP state

    @property
    def head(self) -> float:
        return (self.title.count("\n") + 1) * 9 * LEADING + 3

    @property
    def pitch(self) -> float:
        return 10.0 * len(self.values) + 3

    @property
    def height(self) -> float:
        return self.head + len(self.labels) * self.pitch + _GAP


def draw_bars(
    posteriors: list[Posterior],
    captions: list[str],
    names: list[Any],
    mark_map: bool,
    math: bool,
    ax: Axes | None,
) -> Axes:
    """Draw the charts in columns, with a bar for each posterior at each state."""
    titles = distinct(names[:MOST_ROWS], 80, math)
    charts = [
        _chart(posteriors, *each, mark_map, math) for each in zip(names, titles, strict=False)
    ]
    indent = max(measure(label, 8, math=math)[0] for chart in charts for label in chart.labels) + 5
    value = _VALUE + 22 * mark_map
    width = (
        max(indent + _LENGTH + value, *(1.15 * measure(c.title, 9, math=math)[0] for c in charts))
        + _GAP
    )
    corners = _flow([chart.height for chart in charts], width, medium_of(ax).aspect)
    notes = [(caption, hue) for caption, hue in zip(captions, HUES, strict=False) if caption]
    if len(names) > len(charts):
        notes.append(
            (
                f"the first {len(charts)} of {len(names):,} variables; choose with variables=",
                PAPER,
            )
        )
    right = max(
        [corners[-1][0] + width - _GAP, *(measure(text, 9, math=math)[0] + 14 for text, _ in notes)]
    )
    bottom = min(y - chart.height for (_, y), chart in zip(corners, charts, strict=True)) + _GAP
    canvas = Canvas(ax, (0, bottom, right, 14 * len(notes) + 6 * bool(notes)), math=math)
    for i, (text, hue) in enumerate(reversed(notes)):
        canvas.shapes([Rectangle((0, 10 + 14 * i), 8, 8, facecolor=hue, linewidth=0, gid="legend")])
        canvas.text((13, 14 + 14 * i), text, 9, ha="left", gid="legend")
    for chart, corner in zip(charts, corners, strict=True):
        _draw(canvas, chart, corner, indent)
    return canvas.ax


def _chart(
    posteriors: list[Posterior], name: Any, title: str, mark_map: bool, math: bool
) -> _Chart:
    tables = [p.marginal(name) for p in posteriors]
    (states,) = tables[0].states
    values = np.array([shares_of(table) for table in tables])
    best = [states.index(p.map()[name]) for p in posteriors if mark_map]
    ranked = np.argsort(-values.max(axis=0), kind="stable")[:_MOST_STATES].tolist()
    kept = sorted(list(dict.fromkeys(best + ranked))[: _MOST_STATES - (len(states) > _MOST_STATES)])
    texts = distinct(states, 22, math)
    labels = [texts[i] for i in kept]
    shares = values[:, kept]
    if len(kept) < len(states):
        labels.append(f"{len(states) - len(kept):,} more")
        shares = np.column_stack([shares, np.delete(values, kept, axis=1).sum(axis=1)])
    observed = [name in p.evidence for p in posteriors]
    title = wrapped(subscripted(title) if math else title, 26, math) + " (observed)" * all(observed)
    rows: list[int | None] = [kept.index(i) for i in best]
    return _Chart(title, labels, shares, observed, rows or [None] * len(posteriors))


def _flow(heights: list[float], width: float, aspect: float) -> list[Point]:
    """The top left corner of each chart, filling columns of about equal height."""
    total = sum(heights)
    limit = total / max(1, round(sqrt(total * aspect / width)))
    corners, x, y, passed = [], 0.0, 0.0, 0.0
    for height in heights:
        if y and passed + height / 2 > limit * (x / width + 1):
            x, y = x + width, 0.0
        corners.append((x, y))
        y, passed = y - height, passed + height
    return corners


def _draw(canvas: Canvas, chart: _Chart, corner: Point, indent: float) -> None:
    left, top = corner
    canvas.text((left, top - chart.head / 2), chart.title, 9, ha="left", weight="bold", gid="name")
    start = left + indent
    alone = len(chart.values) == 1
    for row, label in enumerate(chart.labels):
        upper = top - chart.head - row * chart.pitch
        canvas.text((start - 5, upper - chart.pitch / 2), label, 8, ha="right", gid="state")
        for i, value in enumerate(chart.values[:, row]):
            y = upper - 6.5 - 10 * i
            best = chart.best[i] == row and not chart.observed[i]
            hue = LINE if alone and chart.observed[i] else ORANGE if alone and best else HUES[i]
            canvas.shapes(bar_shapes((start, y), (_LENGTH, 8.5), value, hue))
            text = probability(value) + " MAP" * best
            canvas.text((start + _LENGTH + 4, y), text, 7.5, ha="left", gid="value")
