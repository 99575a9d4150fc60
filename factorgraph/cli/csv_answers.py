"""The answers to a table of cases, as CSV that is safe to open in a spreadsheet."""

from __future__ import annotations

import csv
import io
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from factorgraph.cli.asking import if_in_reach
from factorgraph.cli.csv_cases import Cases
from factorgraph.errors import FactorGraphWarning
from factorgraph.inference.plans import Plan
from factorgraph.util.labels import Name

_CELLS_AT_ONCE = 2**21
_OWN_TITLES = ("row", "impossible", "log_z")
_FORMULA = re.compile(r"\s*[=+@-]|\t")
_NUMBER = re.compile(r"-\d+(\.\d+)?")


def as_csv(plan: Plan, cases: Cases, names: Sequence[Name], *, with_map: bool) -> Iterator[str]:
    """A line per case: its number, its cells, log Z, then the marginals and MAP of `names`.

    The answers of an impossible case are left empty, as a spreadsheet takes -inf for a formula.
    """
    variables = plan.graph.variables
    titles = [f"given({t})" if t in _OWN_TITLES else t for t in [*cases.kept, *cases.names]]
    header = ["row", *titles, "impossible", "log_z"]
    header += [f"P({name}={label})" for name in names for label in variables[name].states]
    header += [f"MAP({name})" for name in names if with_map]
    yield _lines([list(map(_as_text, header))])
    step = max(1, _CELLS_AT_ONCE // (1 + sum(len(each.states) for each in variables.values())))
    impossible = []
    for first in range(0, len(cases.evidence), step):
        rows = []
        part = cases.evidence[first : first + step]
        for i, answer in enumerate(_answers(plan, part, names, with_map), first):
            given = [column[i] for column in cases.kept.values()]
            given += [cases.evidence[i].get(name, "") for name in cases.names]
            row = [i + 1, *map(_as_text, given), "false" if answer else "true", *answer]
            rows.append(row + [""] * (len(header) - len(row)))
            impossible += [] if answer else [i + 1]
        yield _lines(rows)
    if impossible:
        message = f"impossible rows: {len(impossible):,}, of which the first is row {impossible[0]}"
        warnings.warn(message, FactorGraphWarning, stacklevel=2)


def _answers(plan: Plan, evidence: Any, names: Sequence[Name], with_map: bool) -> list[list[Any]]:
    """The cells that answer each case: none if it is impossible."""
    batch = plan.infer_batch(evidence)
    variables = plan.graph.variables
    with warnings.catch_warnings():  # we warn once for all batches, and count rows from 1
        warnings.filterwarnings("ignore", ".* rows are impossible", FactorGraphWarning)
        marginals = [batch.marginal(name) for name in names]
        log_z, impossible = if_in_reach("log Z", batch.log_z), batch.impossible
        rows = np.column_stack(
            [np.zeros(len(batch)) if log_z is None else log_z, *marginals]
        ).tolist()
        best = dict(zip(variables, batch.map().T.tolist(), strict=True)) if with_map else {}
    if with_map:
        for name in names:
            labels = list(map(_as_text, variables[name].states))
            for row, state in zip(rows, best[name], strict=True):
                row.append(labels[state])
    if log_z is None:
        rows = [["", *row[1:]] for row in rows]
    return [[] if lost else row for row, lost in zip(rows, impossible, strict=True)]


def _as_text(value: object) -> str:
    """The value's text, behind an apostrophe if a spreadsheet would evaluate it."""
    text = str(value).replace("\r", "\n")  # `csv` leaves a CR unquoted, and it would end the row
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _lines(rows: Iterable[Sequence[object]]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(rows)
    return buffer.getvalue()
