"""Tables of evidence, as lists of dicts or as pandas really delivers them, to rows of states."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Container, Hashable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from factorgraph.errors import EvidenceError, FactorGraphWarning
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.graph.spelling import Spellings
from factorgraph.util.arrays import Ints
from factorgraph.util.checks import as_list, listing
from factorgraph.util.labels import Name, States

# What pandas.read_csv turns into NaN by default. Letter case counts: "none" is safe.
_READ_AS_MISSING = {
    *("", "None", "null", "NULL", "nan", "-nan", "NaN", "-NaN", "NA", "<NA>", "n/a", "N/A"),
    *("#NA", "#N/A", "#N/A N/A", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"),
}
_ABSENT = object()


def read_rows(frozen: FrozenGraph, rows: Any, columns: Iterable[Name] | None) -> Ints:
    """(rows, variables) observed states, with -1 for unobserved."""
    is_frame = hasattr(rows, "columns")
    if not is_frame:
        if isinstance(rows, Mapping | str) or not isinstance(rows, Iterable):
            raise EvidenceError("rows must be a list of evidence dicts, or a DataFrame")
        rows = list(rows)
        if not all(issubclass(kind, Mapping) for kind in {*map(type, rows)}):
            odd = next(i for i, row in enumerate(rows) if not isinstance(row, Mapping))
            raise EvidenceError(f"row {odd} must be a dict of evidence, not {rows[odd]!r}")
    states = np.full((len(rows), len(frozen.sizes)), -1)
    taken = set()
    names = Spellings(frozen.variables.index)
    for key, cells in _columns(rows, is_frame, columns):
        v = _variable(frozen, names, key)
        if v in taken:
            raise EvidenceError(f"two columns name the variable {frozen.variables.names[v]!r}")
        taken.add(v)
        states[:, v] = _column(frozen.variables.names[v], frozen.variables.states[v], cells)
    return states


def _columns(rows: Any, is_frame: bool, chosen: Any) -> Iterator[tuple[Any, list[Any]]]:
    present = Counter(list(rows.columns) if is_frame else sorted(set().union(*rows), key=repr))
    for key in present if chosen is None else as_list(chosen, "columns"):
        if not isinstance(key, Hashable) or (is_frame and key not in present):
            raise EvidenceError(f"there is no column {key!r}; the columns are {listing(present)}")
        if present[key] > 1:
            raise EvidenceError(f"there are two columns {key!r}")
        yield key, rows[key].to_list() if is_frame else [row.get(key, _ABSENT) for row in rows]


def _variable(frozen: FrozenGraph, names: Spellings, key: Any) -> int:
    try:
        name = key if key in frozen.variables.index else names.resolve(key)
        return frozen.variables.find(name, EvidenceError)
    except EvidenceError as error:
        raise EvidenceError(f"{error}; to skip a column, list the others in columns=") from None


def _column(name: Name, states: States, cells: list[Any]) -> Ints:
    known = CellReader(name, states)
    rest = iter(cells)
    try:
        result = np.fromiter(map(known.__getitem__, rest), np.int64, len(cells))
    except (EvidenceError, TypeError) as error:
        row = len(cells) - len(list(rest)) - 1
        cause = f"{name!r} takes one state, not {cells[row]!r}"
        raise EvidenceError(f"row {row}: {cause if type(error) is TypeError else error}") from None
    if known.saw_nan:
        _mind_lost_states(name, states, result)
    return result


def _mind_lost_states(name: Name, states: States, column: Ints) -> None:
    """Warn if NaN may stand for a state. It doesn't if that state came through elsewhere."""
    for state, label in enumerate(states.labels):
        if str(label) in _READ_AS_MISSING and state not in column:
            warnings.warn(
                f"{name!r} has missing values, which count as unobserved, and also the state "
                f"{label!r}, which pandas reads as missing; read the table with "
                "keep_default_na=False, na_values=['']",
                FactorGraphWarning,
                stacklevel=5,
            )
            return


class CellReader(dict[Any, int]):
    """The cells of one variable's column -> a state, or -1 for unobserved.

    As a dict, it takes a label as it is and matches each other spelling once. None, NaN and blanks
    are unobserved, and so are the `missing` words in any letter case, unless a state is spelt so.
    """

    def __init__(self, name: Name, states: States, missing: Container[str] = ()) -> None:
        super().__init__({"": -1, None: -1, _ABSENT: -1, **states.index})
        self._name, self._states, self._missing = name, states, missing
        self._labels = Spellings(states.index)
        self.saw_nan = False

    def __missing__(self, cell: Any) -> int:
        if type(cell).__name__ == "NAType" or cell != cell:
            self.saw_nan = True
            return -1
        state = self[cell] = self.spelt_by(cell)
        return state

    def spelt_by(self, cell: Any) -> int:
        """The state by spelling alone, for text that may have stood for a number."""
        label = self._labels.resolve(cell)
        unknown_text = isinstance(label, str) and label not in self._states.index
        if unknown_text and (label.isspace() or label.lower() in self._missing):
            return -1
        return self._states.find(label, self._name, EvidenceError)
