"""What both pictures of comparisons share: the measures, their scales, and the notes below."""

from __future__ import annotations

import bisect
import itertools
import math
import textwrap
from collections.abc import Callable, Sequence
from typing import NamedTuple

from factorgraph import Comparison
from factorgraph.comparing.report import Row
from factorgraph.util.formatting import show_bytes, show_count, show_seconds
from factorgraph.viz.mpl.canvas import Canvas
from factorgraph.viz.scene.style import INK, LINE
from factorgraph.viz.scene.words import shown

NOTE_PITCH = 12.0

_ROUNDING = 1e-10  # Enumeration adds up millions of terms, and is then off by 1e-11.
_NOTE_SIZE, _LONGEST_NOTE = 8.0, 600
_APART = 0.2  # the share of a log scale that sets rounding, or no number at all, apart from it
_DECADES = [10.0**power for power in range(-20, 309)]
_BYTES = [1024.0**unit * step for unit in range(100) for step in (1, 10, 100)]


class Measure(NamedTuple):
    """A field of a row. `marks` are the lines of its log scale, and a linear scale has none."""

    field: str
    title: str
    show: Callable[[float], str]
    marks: Sequence[float] = _DECADES

    def of(self, row: Row, report: Comparison) -> float | None:
        """An error at the level of rounding is 0, unless the report's tolerance minds it."""
        value: float | None = None if row.skipped else getattr(row, self.field)
        if self is ERROR and value is not None and value <= min(_ROUNDING, report.tolerance):
            return 0.0
        return value


WIDTH = Measure("width", "width", "{:.0f}".format, ())
OPERATIONS = Measure("operations", "operations", show_count)
MEMORY = Measure("peak_bytes", "memory", show_bytes, _BYTES)
PLANNING = Measure("plan_seconds", "planning time", show_seconds)
INFERENCE = Measure("run_seconds", "inference time", show_seconds)
DECODING = Measure("map_seconds", "MAP time", show_seconds)
ERROR = Measure("max_error", "largest error", lambda x: f"{x:.1e}" if x else "rounding")


class Scale:
    """Gives these values places from 0 to 1. `ticks` has the place of each marked value.

    On a log scale, 0 stands apart below the numbers, and what is not finite above them.
    """

    def __init__(self, measure: Measure, values: Sequence[float]) -> None:
        self._is_log = bool(measure.marks)
        self._start = _APART if self._is_log and 0 in values else 0.0
        self._end = 1.0 if all(map(math.isfinite, values)) else 1 - _APART
        numbers = [x for x in values if 0 < x < math.inf]
        marks = _around(numbers, measure.marks) if self._is_log else _from_zero(numbers)
        self._range = [self._stretched(x) for x in (*marks[:1], *marks[-1:])]
        self.ticks = {x: self.place(x) for x in marks}

    def place(self, value: float) -> float:
        if not math.isfinite(value):
            return 1.0
        if value <= 0:
            return 0.0
        low, high = self._range
        share = (self._stretched(value) - low) / (high - low)
        return self._start + min(max(share, 0), 1) * (self._end - self._start)

    def _stretched(self, value: float) -> float:
        return math.log(value) if self._is_log else value


def _around(numbers: list[float], marks: Sequence[float]) -> Sequence[float]:
    """Two or more of the marks, from the last below the numbers to the first above them."""
    if not numbers:
        return []
    first = min(max(bisect.bisect_right(marks, min(numbers)) - 1, 0), len(marks) - 2)
    return marks[first : max(bisect.bisect_left(marks, max(numbers)), first + 1) + 1]


def _from_zero(numbers: list[float]) -> Sequence[float]:
    most = max(numbers, default=1)
    steps = (step * 10**power for power in itertools.count() for step in (1, 2, 5))
    step = next(step for step in steps if most <= 5 * step)
    return range(0, math.ceil(most) + step, step)


class Note(NamedTuple):
    """One line below a picture."""

    text: str
    is_alarm: bool


def note_lines(notes: Sequence[str], alarms: Sequence[str], width: float) -> list[Note]:
    """The sentences and then the alarms, on lines of no more than `width` points."""
    lines = []
    for note in [*(note for note in notes if note not in alarms), *alarms]:
        letters = int(width / _NOTE_SIZE / (0.68 if note in alarms else 0.58))
        text = shown(note, _LONGEST_NOTE)
        pieces = textwrap.wrap(text, letters, subsequent_indent="    ", break_on_hyphens=False)
        lines += [Note(piece, note in alarms) for piece in pieces]
    return lines


def write_notes(canvas: Canvas, left: float, top: float, lines: Sequence[Note]) -> None:
    for i, (text, is_alarm) in enumerate(lines):
        style = {"color": INK, "weight": "bold"} if is_alarm else {"color": LINE}
        canvas.text((left, top - NOTE_PITCH * i), text, _NOTE_SIZE, ha="left", gid="note", **style)
        # A note quotes errors and may be cut within a name, so it is never read as a formula.
        canvas.ax.texts[-1].set_parse_math(False)
