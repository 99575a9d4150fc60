"""Marginals as a sheet of small charts, one for each variable: bars, or a histogram."""

from __future__ import annotations

from collections.abc import Container
from math import sqrt
from typing import Any

from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from factorgraph import Posterior
from factorgraph.viz.mpl.axes import medium_of
from factorgraph.viz.mpl.canvas import Canvas
from factorgraph.viz.mpl.text import measure
from factorgraph.viz.plots.marginal_bars import Bars
from factorgraph.viz.plots.marginal_histograms import Histogram, histograms
from factorgraph.viz.plots.marginal_series import Series, series_of
from factorgraph.viz.scene.geometry import Point
from factorgraph.viz.scene.style import HUES, PAPER
from factorgraph.viz.scene.words import LEADING, distinct, subscripted, wrapped

MOST_CHARTS = 120
_GAP = 14.0


def draw_sheet(
    posteriors: list[Posterior],
    captions: list[str],
    names: list[Any],
    numeric: Container[Any],
    mark_map: bool,
    math: bool,
    ax: Axes | None,
) -> Axes:
    """Draw the charts in columns. The variables that are `numeric` get histograms."""
    series = {name: series_of(posteriors, name, mark_map) for name in names[:MOST_CHARTS]}
    drawn = histograms(
        {name: each for name, each in series.items() if name in numeric}, len(series)
    )
    bars = {name: Bars(each, math) for name, each in series.items() if name not in numeric}
    charts = [drawn.get(name) or bars[name] for name in series]
    titles = _titles(series, math)
    heads = [(title.count("\n") + 1) * 9 * LEADING + 3 for title in titles]
    heights = [head + chart.height + _GAP for head, chart in zip(heads, charts, strict=True)]
    indent = max(chart.indent for chart in charts)
    width = max(
        *(indent + chart.width for chart in charts),
        *(1.15 * measure(title, 9, math=math)[0] for title in titles),
    )
    corners = _flow(heights, width + _GAP, medium_of(ax).aspect)
    notes = [(caption, hue) for caption, hue in zip(captions, HUES, strict=False) if caption]
    notes += [(text, PAPER) for text in _remarks(posteriors, charts, len(names))]
    right = max([corners[-1][0] + width, *(measure(t, 9, math=math)[0] + 14 for t, _ in notes)])
    bottom = min(y - height for (_, y), height in zip(corners, heights, strict=True)) + _GAP
    canvas = Canvas(ax, (0, bottom, right, 14 * len(notes) + 6 * bool(notes)), math=math)
    for i, (text, hue) in enumerate(reversed(notes)):
        canvas.shapes([Rectangle((0, 10 + 14 * i), 8, 8, facecolor=hue, linewidth=0, gid="legend")])
        canvas.text((13, 14 + 14 * i), text, 9, ha="left", gid="legend")
    for chart, title, head, (left, top) in zip(charts, titles, heads, corners, strict=True):
        canvas.text((left, top - head / 2), title, 9, ha="left", weight="bold", gid="name")
        chart.draw(canvas, (left + indent, top - head))
    return canvas.ax


def _titles(series: dict[Any, Series], math: bool) -> list[str]:
    texts = distinct(list(series), 80, math)
    return [
        wrapped(subscripted(text) if math else text, 26, math) + " (observed)" * all(each.observed)
        for text, each in zip(texts, series.values(), strict=True)
    ]


def _remarks(posteriors: list[Posterior], charts: list[Bars | Histogram], count: int) -> list[str]:
    """What the marks mean, and what the sheet leaves out."""
    remarks = []
    sampled = [chart for chart in charts if chart.series.errors.any()]
    if sampled:
        remarks.append("error bars: ±2 standard errors")
        if any(chart.series.is_merged for chart in sampled):
            remarks.append("a bar of several states has the sum of their errors")
        if not all(p.converged for p in posteriors):
            remarks.append("not converged, so trust neither bars nor errors")
    if any(isinstance(chart, Histogram) and chart.series.marked for chart in charts):
        remarks.append("a triangle marks the MAP state")
    if count > MOST_CHARTS:
        remarks.append(f"the first {MOST_CHARTS} of {count:,} variables; choose with variables=")
    return remarks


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
