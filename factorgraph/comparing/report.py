"""The result of `compare`, as data, as text and as HTML."""

from __future__ import annotations

import dataclasses
import html
import math
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from factorgraph._pickling import Picklable
from factorgraph.comparing.absences import HOW_TO_RUN, OPENINGS, Absence, in_brief, sentence
from factorgraph.util.formatting import columns, html_table, show_bytes, show_count, show_seconds

_LINE, _LONGEST_NAME = 80, 30  # characters; a longer name goes on in the next line
_ADVICE = f" To run such an engine, {HOW_TO_RUN}."


@dataclasses.dataclass(frozen=True)
class Row(Picklable):
    """One engine in one order. What is unknown is None; `skipped` says why it didn't run.

    `max_error` is the largest difference from the marginals of the first exact engine that ran.
    """

    name: str
    engine: str
    order: str | None
    exact: bool
    width: int | None = None
    operations: int | None = None
    peak_bytes: int | None = None
    plan_seconds: float | None = None
    run_seconds: float | None = None
    log_z: float | None = None
    max_error: float | None = None
    map_seconds: float | None = None
    map_log_score: float | None = None
    converged: bool | None = None
    skipped: str | None = None

    def _pickled_fields(self) -> tuple[Any, ...]:
        """The others go by name."""
        return self.name, self.engine, self.order, self.exact


def _show_log(value: float) -> str:
    return f"{value:z.6f}" if abs(value) < 1e12 else f"{value:.12e}"


_COLUMNS: list[tuple[str, str, Callable[[Any], str]]] = [
    ("width", "width", str),
    ("operations", "operations", show_count),
    ("peak_bytes", "memory", show_bytes),
    ("plan_seconds", "planning", show_seconds),
    ("run_seconds", "run", show_seconds),
    ("log_z", "log Z", _show_log),
    ("max_error", "max diff", "{:.1e}".format),
    ("map_seconds", "MAP run", show_seconds),
    ("map_log_score", "MAP score", _show_log),
]
_FOLDS = ("planning", "log Z", "MAP run")
"""The columns at which a table that is too wide may be cut."""


@dataclasses.dataclass(frozen=True, repr=False)
class Comparison(Picklable):
    """A row for each engine and order. It prints as a table of those that ran."""

    rows: list[Row]
    tolerance: float
    _estimates: Mapping[str, str] = dataclasses.field(default_factory=dict, compare=False)
    """What the log Z of each approximate engine is."""

    @property
    def agree(self) -> bool:
        """Whether some exact engine ran, none failed, and all agree within the tolerance."""
        if _absent(self, Absence.FAILED):
            return False
        ran = [row for row in self.rows if row.exact and not row.skipped]
        for field in ("log_z", "map_log_score"):
            values = [value for row in ran if (value := getattr(row, field)) is not None]
            if not all(
                math.isclose(v, values[0], rel_tol=1e-12, abs_tol=self.tolerance) for v in values
            ):
                return False
        return bool(ran) and all(
            row.max_error is None or row.max_error <= self.tolerance for row in ran
        )

    def to_records(self) -> list[dict[str, Any]]:
        """The rows as dicts, ready for `pandas.DataFrame`."""
        return [dataclasses.asdict(row) for row in self.rows]

    def _pickled_fields(self) -> tuple[Any, ...]:
        return self.rows, self.tolerance, self._estimates

    def __repr__(self) -> str:
        tables, shared = _fitted(cells_of(self))
        notes = (_wrapped(note, _LINE) for note in [*shared, *notes_of(self)])
        return "\n\n".join([*tables, "\n".join(map("\n  ".join, notes))]).rstrip()

    def _repr_html_(self) -> str:
        cells, alarms = cells_of(self), alarms_of(self)
        notes = (
            f"<strong>{html.escape(note)}</strong>" if note in alarms else html.escape(note)
            for note in notes_of(self)
        )
        return f"{html_table(cells) if cells[1:] else ''}<p>{'<br>'.join(notes)}</p>"


def cells_of(report: Comparison) -> list[list[str]]:
    """The headings, and then a row for each engine that ran."""
    ran = [row for row in report.rows if not row.skipped]
    shown = [c for c in _COLUMNS if any(getattr(row, c[0]) is not None for row in ran)]
    cells = [["engine", *(title for _, title, _ in shown)]]
    for row in ran:
        values = [(getattr(row, field), show) for field, _, show in shown]
        cells.append([row.name, *("-" if value is None else show(value) for value, show in values)])
    return cells


def notes_of(report: Comparison, advice: str = _ADVICE) -> list[str]:
    """Sentences on the engines that didn't run and on those that guess. The verdict comes last.

    The `advice` follows the engines that were left out as slow.
    """
    ran = [row for row in report.rows if not row.skipped]
    notes = [
        *_absences(report, advice),
        *(_approximation(row, report) for row in ran if not row.exact),
    ]
    count = sum(row.exact for row in ran)
    if count > 1 and report.agree:
        notes.append(f"The {count} exact runs agree.")
    if not ran:
        notes.append("No engine gave an answer.")
    return notes + alarms_of(report)


def alarms_of(report: Comparison) -> list[str]:
    """The notes that nobody should overlook, which tell of a disagreement or a failure."""
    exact = [row for row in report.rows if row.exact and not row.skipped]
    alarms = []
    if len(exact) > 1 and not Comparison(exact, report.tolerance).agree:
        alarms.append(f"The {len(exact)} exact runs DISAGREE.")
    for row in _absent(report, Absence.FAILED):
        alarms.append(f"{row.name} FAILED: {in_brief(row.skipped or '')}")
    return alarms


def _absent(report: Comparison, kind: Absence) -> list[Row]:
    """The rows that have no answer for this kind of reason."""
    return [row for row in report.rows if row.skipped and Absence.of(row.skipped) is kind]


def _absences(report: Comparison, advice: str) -> Iterator[str]:
    for kind in OPENINGS:
        if rows := _absent(report, kind):
            remarks = ((row.name, in_brief(row.skipped or "")) for row in rows)
            yield sentence(kind, remarks) + (advice if kind is Absence.SLOW else "")


def _approximation(row: Row, report: Comparison) -> str:
    state = {True: ", and converged", False: ", and did NOT converge", None: ""}[row.converged]
    estimate = report._estimates.get(row.engine)
    meaning = f"; its log Z is {estimate}" if estimate else ""
    return f"{row.name} is approximate{state}{meaning}."


def _fitted(cells: list[list[str]]) -> tuple[list[str], list[str]]:
    """Tables that fit a terminal, and a sentence in place of any column that they leave out."""
    head, *rows = cells
    if not rows:
        return [], []
    whole = _folded(cells)
    if len(whole) > 1 and "log Z" in head:
        at = head.index("log Z")
        rest = _folded([row[:at] + row[at + 1 :] for row in cells])
        if len(rest) == 1 and len({row[at] for row in rows}) == 1:
            return rest, [f"log Z is {rows[0][at]}{' in every row' * (len(rows) > 1)}."]
    return whole, []


def _folded(cells: list[list[str]]) -> list[str]:
    """As many columns as fit a line, and the others in further tables with the same names."""
    head = cells[0]
    ends = [len(head), *(i for i in range(len(head) - 1, 1, -1) if head[i] in _FOLDS)]
    for end in ends:
        table = _table([row[:end] for row in cells])
        if max(map(len, table.splitlines())) <= _LINE:
            break
    return [table, *(_folded([[row[0], *row[end:]] for row in cells]) if head[end:] else [])]


def _table(cells: Sequence[list[str]]) -> str:
    lines = []
    for name, *values in cells:
        first, *others = _wrapped(name, _LONGEST_NAME)
        lines += [[first, *values], *([f"  {line}", *[""] * len(values)] for line in others)]
    return columns(lines, right=range(1, len(cells[0])))


def _wrapped(text: str, width: int) -> list[str]:
    """Lines of this width, of which all but the first leave room for an indent of two."""
    lines = textwrap.wrap(text, width, subsequent_indent="  ", break_on_hyphens=False)
    return [line.lstrip() for line in lines] or [""]
