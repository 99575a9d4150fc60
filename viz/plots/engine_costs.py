"""`plot_comparison`: time, memory and error for each engine."""

from __future__ import annotations

import dataclasses
import textwrap
from collections.abc import Callable, Sequence
from math import ceil, floor, isfinite, log10
from typing import Any

from matplotlib.axes import Axes

from factorgraph import Comparison, ModelError
from factorgraph.util.checks import FLAG
from factorgraph.util.formatting import show_bytes, show_seconds
from factorgraph.viz.mpl.canvas import Canvas, rounded
from factorgraph.viz.mpl.text import measure
from factorgraph.viz.scene.style import BLUE, LINE, ORANGE, SHADE, TRACK
from factorgraph.viz.scene.words import shown

_PITCH, _LENGTH, _VALUE = 17.0, 80.0, 74.0

_MEASURES: list[tuple[str, str, Callable[[float], str]]] = [
    ("plan_seconds", "planning", show_seconds),
    ("run_seconds", "inference", show_seconds),
    ("peak_bytes", "memory", show_bytes),
    ("max_error", "largest error", lambda error: f"{error:.1e}" if error else "0"),
]


def plot_comparison(comparison: Comparison, ax: Axes | None = None, *, math: bool = False) -> Axes:
    """Draw the result of `compare`: a row for each engine, and a log scale for each measure.

    With `math`, `$...$` in the rows' names is mathtext.
    """
    FLAG.check(math=math)
    if not isinstance(comparison, Comparison):
        raise ModelError(f"expected the result of compare(), not {type(comparison).__name__}")
    rows = comparison.rows
    if all(row.run_seconds is None for row in rows):  # only the MAP was asked for
        rows = [dataclasses.replace(row, run_seconds=row.map_seconds) for row in rows]
    names = [shown(row.name, 40, math) + ("" if row.exact else " (approximate)") for row in rows]
    indent = max((measure(name, 9, math=math)[0] for name in names), default=0) + 14
    bottom = -_PITCH * (len(rows) + 0.5)
    right = len(_MEASURES) * (_LENGTH + _VALUE)
    canvas = Canvas(ax, (-indent, bottom - 16, right, 10), math=math)
    canvas.text(
        (0, bottom - 10), "log scales, with a line at each power of ten", 7.5, ha="left", color=LINE
    )
    for i, (row, name) in enumerate(zip(rows, names, strict=True), 1):
        canvas.text((-14, -_PITCH * i), name, 9, ha="right", gid="name")
        if row.skipped:
            reason = textwrap.shorten(row.skipped, 110, placeholder="…")
            canvas.text(
                (0, -_PITCH * i), shown(f"not run: {reason}", 120), 8, ha="left", color=LINE
            )
    for column, (field, title, show) in enumerate(_MEASURES):
        left = column * (_LENGTH + _VALUE)
        canvas.text((left, 0), title, 9, ha="left", weight="bold")
        _column(canvas, left, rows, [None if r.skipped else getattr(r, field) for r in rows], show)
    return canvas.ax


def _column(
    canvas: Canvas,
    left: float,
    rows: Sequence[Any],
    values: list[Any],
    show: Callable[[float], str],
) -> None:
    """Dots on one log scale. A bar's length would mean nothing there, since it has no zero."""
    logs = [log10(value) for value in values if value and isfinite(value)] or [0.0]
    low = floor(min(logs))
    span = max(1, ceil(max(logs)) - low)
    for i, (row, value) in enumerate(zip(rows, values, strict=True), 1):
        y = -_PITCH * i
        if value is None:
            continue
        ticks = [left + _LENGTH * k / span for k in range(span + 1)]
        canvas.lines([[(left, y), (left + _LENGTH, y)]], TRACK, 3)
        canvas.lines([[(x, y - 3.5), (x, y + 3.5)] for x in ticks], SHADE, 0.6)
        canvas.text((left + _LENGTH + 6, y), show(value), 8, ha="left", gid="value")
        if value > 0:
            x = left + _LENGTH * min(1, (log10(value) - low) / span)
            hue = BLUE if row.exact else ORANGE
            canvas.shapes([rounded((x, y), (7, 7), 3.5, facecolor=hue, linewidth=0, gid="dot")])
