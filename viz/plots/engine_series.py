"""Follows each engine through several comparisons, and says where it dropped out."""

from __future__ import annotations

import dataclasses
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence

from factorgraph import Comparison
from factorgraph.comparing.absences import OPENINGS, Absence, sentence
from factorgraph.comparing.report import Row, alarms_of
from factorgraph.engines import ENGINES
from factorgraph.viz.scene.style import BLUE, GREEN, INK, LINE, OFFSET_HUES, ORANGE, PINK, RED, SKY

_TEAL, _PURPLE, _OLIVE, _ROSE, _INDIGO, _, _WINE = OFFSET_HUES
# In the order of ENGINES, so that the four junction-tree engines differ most.
_COLOURS = (INK, _OLIVE, _INDIGO, ORANGE, BLUE, GREEN, PINK, RED, _WINE, SKY, _PURPLE)
_FURTHER_COLOURS = (LINE, _TEAL, _ROSE)
_MARKERS = "os^DvPX*<>dph"
_DASHES = ("solid", "dashed", "dotted", "dashdot")


@dataclasses.dataclass
class Series:
    """One engine in one order. `rows` has its row in each report, or None where it has none."""

    name: str
    rows: list[Row | None]
    colour: str = INK
    marker: str = "o"
    dashes: str = "solid"

    @property
    def ran(self) -> list[Row]:
        return [row for row in self.rows if row and not row.skipped]


def series_of(reports: Sequence[Comparison]) -> list[Series]:
    """Rows go by name. A colour stands for an engine, and dashes for its further orders."""
    found: dict[tuple[str, int], Series] = {}
    for i, report in enumerate(reports):
        uses = Counter[str]()  # Two functions may have one name.
        for row in report.rows:
            uses[row.name] += 1
            blank = Series(row.name, [None] * len(reports))
            found.setdefault((row.name, uses[row.name]), blank).rows[i] = row
    colours = dict(zip(ENGINES, _COLOURS, strict=False))
    further, orders = itertools.cycle(_FURTHER_COLOURS), Counter[str]()
    drawn = (series for series in found.values() if series.ran)
    for series, marker in zip(drawn, itertools.cycle(_MARKERS)):
        engine = series.name.partition(", ")[0]
        if engine not in colours:
            colours[engine] = next(further)
        series.colour, series.marker = colours[engine], marker
        series.dashes = _DASHES[orders[engine] % len(_DASHES)]
        orders[engine] += 1
    return list(found.values())


def dropouts(everyone: Sequence[Series], keys: Sequence[str]) -> Iterator[str]:
    """A sentence for each kind of reason, which says at which keys it held for each engine."""
    for kind in OPENINGS:
        remarks = []
        for series in everyone:
            reasons = (row and row.skipped and Absence.of(row.skipped) for row in series.rows)
            if any(is_out := [reason is kind for reason in reasons]):
                remarks.append((series.name, _where(is_out, keys)))
        if remarks:
            yield sentence(kind, remarks)


def doubts(
    everyone: Sequence[Series], reports: Sequence[Comparison], keys: Sequence[str]
) -> Iterator[str]:
    """Sentences on what the curves can't show: a run that didn't converge, or an unknown error."""
    for series in everyone:
        if any(is_unsettled := [bool(row and row.converged is False) for row in series.rows]):
            yield f"{series.name} did NOT converge ({_where(is_unsettled, keys)})."
    if any(is_unknown := list(map(has_unknown_error, reports))):
        yield f"The error is unknown without exact marginals ({_where(is_unknown, keys)})."


def has_unknown_error(report: Comparison) -> bool:
    """Whether an approximate engine ran, and there were no exact marginals to hold against it."""
    ran = [row for row in report.rows if not row.skipped]
    return any(not row.exact for row in ran) and all(row.max_error is None for row in ran)


def _where(flags: list[bool], keys: Sequence[str]) -> str:
    first = flags.index(True)
    if all(flags):
        return "everywhere"
    if all(flags[first:]) and len(flags) - first > 2:
        return f"from {keys[first]} on"
    return f"at {', '.join(itertools.compress(keys, flags))}"


def alarms_at(reports: Sequence[Comparison], keys: Sequence[str]) -> list[str]:
    """Each disagreement and failure once, with the keys of the reports that have it."""
    said = [alarms_of(report) for report in reports]
    return [
        f"{alarm.removesuffix('.')} ({_where([alarm in each for each in said], keys)})."
        for alarm in dict.fromkeys(itertools.chain(*said))
    ]
