"""`plot_comparison`, and its picture of one report: a row for each engine."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from matplotlib.axes import Axes

from factorgraph import Comparison, ModelError
from factorgraph.comparing.report import alarms_of, notes_of
from factorgraph.util.checks import FLAG
from factorgraph.viz.mpl.canvas import Canvas, rounded
from factorgraph.viz.mpl.text import measure
from factorgraph.viz.plots.engine_curves import plot_curves
from factorgraph.viz.plots.engine_measures import (
    DECODING,
    ERROR,
    INFERENCE,
    MEMORY,
    NOTE_PITCH,
    OPERATIONS,
    PLANNING,
    WIDTH,
    Measure,
    Scale,
    note_lines,
    write_notes,
)
from factorgraph.viz.scene.style import BLUE, LINE, ORANGE, SHADE, TRACK
from factorgraph.viz.scene.words import distinct

_PITCH, _VALUE, _BAND = 15.0, 62.0, 500.0  # a row's height, and the widths of a number and a band
_BANDS = {
    "predicted": (WIDTH, OPERATIONS, MEMORY),
    "measured": (PLANNING, INFERENCE, DECODING, ERROR),
}
_TIMES = (PLANNING, INFERENCE, DECODING)
_KEY = "All scales but width's are logarithmic, with a line at each power of ten. Times share one."


def plot_comparison(
    comparison: Comparison | Mapping[Any, Comparison], ax: Axes | None = None, *, math: bool = False
) -> Axes:
    """Draw the result of `compare`: each engine's width, operations, memory, times and error.

    Args:
        comparison: one report, or a dict of them, such as `{4: small, 8: large}`. A dict gives a
            curve for each engine against its keys, which may be numbers or names.
        math: read `$...$` in the rows' names and in the keys as mathtext.
    """
    FLAG.check(math=math)
    if isinstance(comparison, Comparison):
        return _plot_rows(comparison, ax, math)
    if not isinstance(comparison, Mapping):
        raise ModelError(
            "expected the result of compare(), or a dict of them such as {4: small, 8: large}, "
            f"not {type(comparison).__name__}"
        )
    if not comparison:
        raise ModelError("the dict of comparisons is empty")
    for key, report in comparison.items():
        if not isinstance(report, Comparison):
            raise ModelError(
                f"expected the result of compare() for {key!r}, not {type(report).__name__}"
            )
    return plot_curves(comparison, ax, math)


def _plot_rows(report: Comparison, ax: Axes | None, math: bool) -> Axes:
    rows = [row for row in report.rows if not row.skipped]
    names = _names(report, math)
    indent = max((measure(name, 9, math=math)[0] for name in names), default=0) + 14
    indent = max(indent, 64)
    bands = {
        heading: kept
        for heading, band in _BANDS.items()
        if (kept := [each for each in band if _values(report, each)])
    }
    height = _PITCH * (len(rows) + 1.8)
    notes = note_lines([_KEY] * bool(bands) + notes_of(report), alarms_of(report), indent + _BAND)
    bottom = -height * len(bands)
    box = -indent, bottom - NOTE_PITCH * (len(notes) - 0.5), _BAND, 8
    canvas = Canvas(ax, box, math=math)
    for i, (heading, band) in enumerate(bands.items()):
        top, width = -height * i, _BAND / max(map(len, bands.values()))
        canvas.text((-14, top), heading, 9, ha="right", color=LINE, style="italic")
        for place, name in enumerate(names, 1):
            canvas.text((-14, top - _PITCH * place), name, 9, ha="right", gid="name")
        for column, each in enumerate(band):
            _column(canvas, report, each, (column * width, top), width - _VALUE)
    write_notes(canvas, -indent, bottom, notes)
    return canvas.ax


def _names(report: Comparison, math: bool) -> list[str]:
    rows = [row for row in report.rows if not row.skipped]
    names = distinct([row.name for row in rows], 32, math)
    return [
        name + " (approximate)" * (not row.exact) for name, row in zip(names, rows, strict=True)
    ]


def _values(report: Comparison, *measures: Measure) -> list[float]:
    values = (each.of(row, report) for each in measures for row in report.rows)
    return [value for value in values if value is not None]


def _column(
    canvas: Canvas, report: Comparison, shown: Measure, corner: tuple[float, float], length: float
) -> None:
    """Dots on one scale. A bar's length would mean nothing on a log scale, which has no zero."""
    left, top = corner
    scale = Scale(shown, _values(report, *(_TIMES if shown in _TIMES else [shown])))
    ticks = [left + length * place for place in scale.ticks.values()]
    canvas.text(corner, shown.title, 9, ha="left", weight="bold", gid="title")
    for i, row in enumerate((row for row in report.rows if not row.skipped), 1):
        y, value = top - _PITCH * i, shown.of(row, report)
        if value is None:
            canvas.text((left + length + 6, y), "-", 8, ha="left", color=LINE)
            continue
        canvas.lines([[(left, y), (left + length, y)]], TRACK, 3)
        canvas.lines([[(x, y - 3.5), (x, y + 3.5)] for x in ticks], SHADE, 0.6)
        canvas.text((left + length + 6, y), shown.show(value), 8, ha="left", gid="value")
        at, hue = (left + length * scale.place(value), y), BLUE if row.exact else ORANGE
        canvas.shapes([rounded(at, (7, 7), 3.5, facecolor=hue, linewidth=0, gid="dot")])
