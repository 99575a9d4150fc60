"""The result of `compare`, as data, as text and as HTML."""

from __future__ import annotations

import dataclasses
import html
import math
from collections.abc import Callable, Mapping
from typing import Any

from factorgraph._pickling import Picklable
from factorgraph.util.formatting import columns, html_table, show_bytes, show_count, show_seconds

FAILED = "failed: "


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


_COLUMNS: list[tuple[str, str, Callable[[Any], str]]] = [
    ("width", "width", str),
    ("operations", "operations", show_count),
    ("peak_bytes", "memory", show_bytes),
    ("plan_seconds", "planning", show_seconds),
    ("run_seconds", "run", show_seconds),
    ("log_z", "log Z", "{:z.6f}".format),
    ("max_error", "max diff", "{:.1e}".format),
    ("map_seconds", "MAP run", show_seconds),
    ("map_log_score", "MAP score", "{:z.6f}".format),
]


@dataclasses.dataclass(frozen=True, repr=False)
class Comparison(Picklable):
    """A row for each engine and order. It prints as a table."""

    rows: list[Row]
    tolerance: float
    _estimates: Mapping[str, str] = dataclasses.field(default_factory=dict, compare=False)
    """What the log Z of each approximate engine is."""

    @property
    def agree(self) -> bool:
        """Whether some exact engine ran, none failed, and all agree within the tolerance."""
        if any((row.skipped or "").startswith(FAILED) for row in self.rows):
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
        table = columns(cells_of(self), right=range(1, 1 + len(_COLUMNS)))
        return "\n".join([table, "", *notes_of(self)]).rstrip()

    def _repr_html_(self) -> str:
        notes = "<br>".join(html.escape(note) for note in notes_of(self))
        return f"{html_table(cells_of(self), header=True)}<p>{notes}</p>"


def cells_of(report: Comparison) -> list[list[str]]:
    shown = [c for c in _COLUMNS if any(getattr(row, c[0]) is not None for row in report.rows)]
    cells = [["engine", *(title for _, title, _ in shown)]]
    for row in report.rows:
        values = [(getattr(row, field), show) for field, _, show in shown]
        cells.append([row.name, *("-" if value is None else show(value) for value, show in values)])
    return cells


def notes_of(report: Comparison) -> list[str]:
    notes = []
    for row in report.rows:
        if row.skipped:
            notes.append(f"{row.name}: {row.skipped}")
        elif not row.exact:
            state = {True: ", and converged", False: ", and did NOT converge", None: ""}[
                row.converged
            ]
            estimate = report._estimates.get(row.engine)
            meaning = f"; its log Z is {estimate}" if estimate else ""
            notes.append(f"{row.name} is approximate{state}{meaning}")
    count = sum(row.exact and not row.skipped for row in report.rows)
    if count > 1 and not any(FAILED in note for note in notes):
        notes.append(f"The {count} exact runs " + ("agree." if report.agree else "DISAGREE."))
    return notes
