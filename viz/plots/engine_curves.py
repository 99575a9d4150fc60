"""Scaling curves: a panel for each measure, in which each engine has a curve against the keys."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from math import isfinite
from typing import Any

from matplotlib.axes import Axes
from matplotlib.markers import MarkerStyle
from matplotlib.patches import PathPatch
from matplotlib.transforms import Affine2D

from factorgraph import Comparison
from factorgraph.viz.mpl.canvas import Canvas
from factorgraph.viz.mpl.text import measure
from factorgraph.viz.plots.engine_keys import KeyAxis
from factorgraph.viz.plots.engine_measures import (
    DECODING,
    ERROR,
    INFERENCE,
    MEMORY,
    NOTE_PITCH,
    WIDTH,
    Measure,
    Scale,
    note_lines,
    write_notes,
)
from factorgraph.viz.plots.engine_series import (
    Series,
    alarms_at,
    doubts,
    dropouts,
    has_unknown_error,
    series_of,
)
from factorgraph.viz.scene.geometry import Point
from factorgraph.viz.scene.style import FAINT, LINE, PAPER, TRACK
from factorgraph.viz.scene.words import distinct

_WIDTH, _HEIGHT = 244.0, 132.0  # of a panel's frame, in points
_LEFT, _ABOVE = 56.0, 20.0  # the room for its ticks and for its title
_ALL = 2 * (_LEFT + _WIDTH)
_PAD, _SHELF = 8.0, 20.0  # within a frame; the shelf at its top is for engines that dropped out
_MARKER, _LEGEND_PITCH = 5.6, 14.0
_MEASURES = (INFERENCE, DECODING, MEMORY, WIDTH, ERROR)
_CROWDED = "Where curves coincide, their markers stand side by side."

_Cell = tuple[int, int]  # the numbers of a series and of a report


def plot_curves(comparisons: Mapping[Any, Comparison], ax: Axes | None, math: bool) -> Axes:
    axis = KeyAxis(list(comparisons), _WIDTH, math)
    reports = [comparisons[key] for key in axis.keys]
    everyone = series_of(reports)
    drawn = [series for series in everyone if series.ran]
    panels = [panel for each in _MEASURES if (panel := _Panel(each, drawn, reports)).values]
    notes = [_CROWDED] * (len(drawn) > 1) + list(dropouts(everyone, axis.names))
    notes += doubts(everyone, reports, axis.names)
    if not drawn:
        notes.append("No engine gave an answer.")
    lines = note_lines(notes, alarms_at(reports, axis.names), _ALL)

    pitch = _ABOVE + _HEIGHT + axis.depth
    legend_top = -pitch * ((len(panels) + 1) // 2) - _LEGEND_PITCH
    entries = list(_legend(drawn, legend_top, math))
    notes_top = min((y for _, _, (_, y) in entries), default=0) - 1.5 * NOTE_PITCH
    canvas = Canvas(ax, (0, notes_top - NOTE_PITCH * (len(lines) - 0.5), _ALL, 0), math=math)
    for i, panel in enumerate(panels):
        corner = _LEFT + i % 2 * _ALL / 2, -pitch * (i // 2) - _ABOVE - _HEIGHT
        panel.draw(canvas, axis, corner)
    for series, name, (x, y) in entries:
        _curve(canvas, series, [[(x, y), (x + 26, y)]], "legend")
        canvas.shapes([_marker(series, (x + 13, y), "legend")])
        canvas.text((x + 31, y), name, 9, ha="left", gid="name")
    write_notes(canvas, 0, notes_top, lines)
    return canvas.ax


class _Panel:
    """One measure. `values` has that of each series in each report.

    A panel of time also has a shelf, on which an engine stands wherever it dropped out.
    """

    def __init__(self, shown: Measure, drawn: list[Series], reports: list[Comparison]) -> None:
        self._shown, self._drawn = shown, drawn
        rows = {
            (s, k): row for s, each in enumerate(drawn) for k, row in enumerate(each.rows) if row
        }
        found = {(s, k): shown.of(row, reports[k]) for (s, k), row in rows.items()}
        self.values = {at: value for at, value in found.items() if value is not None}
        self._all_errors_known = not any(map(has_unknown_error, reports))
        timed = {s for s, _ in self.values} if shown in (INFERENCE, DECODING) else set()
        self._shelved = [(s, k) for (s, k), row in rows.items() if row.skipped and s in timed]

    def draw(self, canvas: Canvas, axis: KeyAxis, corner: Point) -> None:
        left, bottom = corner
        title = left, bottom + _HEIGHT + 8
        canvas.text(title, self._shown.title, 9, ha="left", weight="bold", gid="title")
        canvas.lines([[(left, bottom + _HEIGHT), corner, (left + _WIDTH, bottom)]], FAINT, 0.8)
        axis.draw(canvas, corner)
        heights = self._draw_scale(canvas, corner)
        exact = {(s, k): (left + axis.places[k], y) for (s, k), y in heights.items()}
        points = _side_by_side(exact, axis.room)
        for s, series in enumerate(self._drawn):
            self._join(canvas, s, points)
            for at in sorted(at for at in points if at[0] == s):
                canvas.shapes([_marker(series, points[at], "dot" if at in self.values else "out")])
        if self._shown is ERROR and self._all_errors_known and not any(self.values.values()):
            middle = left + _WIDTH / 2, bottom + _HEIGHT / 2
            canvas.text(middle, "no error is more than rounding", 8, color=LINE)

    def _join(self, canvas: Canvas, s: int, points: dict[_Cell, Point]) -> None:
        """Draw one series' curve, and a faint line wherever it leaves for the shelf."""
        series, measured, leaving = self._drawn[s], [], []
        for a, b in itertools.pairwise((s, k) for k in range(len(series.rows))):
            if a in self.values and b in self.values:
                measured.append([points[a], points[b]])
            elif a in self.values and b in points:
                leaving.append([points[a], points[b]])
        _curve(canvas, series, measured, "curve")
        canvas.lines(leaving, series.colour, 0.7, linestyles=[(0, (1, 3))], gid="dropout")

    def _draw_scale(self, canvas: Canvas, corner: Point) -> dict[_Cell, float]:
        """Draw the lines across the panel, and give the height of each marker."""
        left, bottom = corner
        values = list(self.values.values())
        scale, shelf = Scale(self._shown, values), bottom + _HEIGHT - _PAD
        room = _HEIGHT - 2 * _PAD - _SHELF * bool(self._shelved)
        heights = {at: bottom + _PAD + room * scale.place(x) for at, x in self.values.items()}
        marks = list(scale.ticks)[:: len(scale.ticks) // 8 + 1]
        labels = {scale.place(x): self._label(x) for x in [*marks, *(x for x in values if x == 0)]}
        if not all(map(isfinite, values)):
            labels[1.0] = "no number"
        across = {bottom + _PAD + room * place: label for place, label in labels.items()}
        canvas.lines([[(left, y), (left + _WIDTH, y)] for y in across], TRACK, 0.8, zorder=0)
        if self._shelved:
            canvas.lines([[(left, shelf), (left + _WIDTH, shelf)]], TRACK, 2 * _PAD, zorder=0)
            across[shelf] = "not run"
        for y, label in across.items():
            canvas.text((left - 4, y), label, 8, ha="right", color=LINE, gid="level")
        return heights | dict.fromkeys(self._shelved, shelf)

    def _label(self, value: float) -> str:
        return f"{value:.0e}" if self._shown is ERROR and value else self._shown.show(value)


def _side_by_side(points: dict[_Cell, Point], room: float) -> dict[_Cell, Point]:
    """Markers that would hide each other move apart sideways, if they can within this `room`."""

    def touch(a: _Cell, b: _Cell) -> bool:
        return a[1] == b[1] and abs(points[a][1] - points[b][1]) < 0.7 * _MARKER

    crowds: list[list[_Cell]] = []
    for at in sorted(points, key=lambda at: (at[1], points[at][1])):
        if crowds and touch(at, crowds[-1][-1]):
            crowds[-1].append(at)
        else:
            crowds.append([at])
    moved = {}
    for crowd in crowds:
        columns: dict[_Cell, int] = {}
        for at in sorted(crowd):
            taken = {column for other, column in columns.items() if touch(at, other)}
            columns[at] = next(column for column in itertools.count() if column not in taken)
        last = max(columns.values())
        step = min(max(room / (last + 1), 0.3 * _MARKER), _MARKER)
        for at, column in columns.items():
            moved[at] = points[at][0] + step * (column - last / 2), points[at][1]
    return moved


def _legend(drawn: list[Series], top: float, math: bool) -> Iterator[tuple[Series, str, Point]]:
    """Each series with its name and its place, in as many columns as fit."""
    names = distinct([series.name for series in drawn], 40, math)
    for i, series in enumerate(drawn):
        names[i] += "" if series.ran[0].exact else " (approximate)"
    width = max((measure(name, 9, math=math)[0] for name in names), default=0) + 42
    depth = -(-len(drawn) // max(int(_ALL // width), 1))
    for i, (series, name) in enumerate(zip(drawn, names, strict=True)):
        yield series, name, (i // depth * width, top - i % depth * _LEGEND_PITCH)


def _curve(canvas: Canvas, series: Series, paths: Sequence[Any], gid: str) -> None:
    canvas.lines(paths, series.colour, 1.2, linestyles=series.dashes, gid=gid, label=series.name)


def _marker(series: Series, at: Point, gid: str) -> PathPatch:
    """It is hollow where the engine dropped out."""
    style = MarkerStyle(series.marker)
    size = _MARKER * (0.8 if series.marker in "sD" else 1.3 if series.marker == "*" else 1)
    path = style.get_path().transformed(
        style.get_transform() + Affine2D().scale(size).translate(*at)
    )
    face, edge = (PAPER, series.colour) if gid == "out" else (series.colour, PAPER)
    width = 0.9 if gid == "out" else 0.3
    return PathPatch(
        path, facecolor=face, edgecolor=edge, linewidth=width, gid=gid, label=series.name
    )
