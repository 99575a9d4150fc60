"""Tables of evidence, as lists of dicts or as pandas really delivers them, to rows of states."""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence, Set
from itertools import chain
from operator import itemgetter, methodcaller
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from factorgraph.errors import EvidenceError
from factorgraph.graph.evidence import indicator, states_in
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.graph.spelling import Spellings
from factorgraph.inference.rows.frames import frame_columns
from factorgraph.inference.rows.likelihoods import read_likelihoods
from factorgraph.kernels.ragged import grouped
from factorgraph.planning.observed_rows import Observed, ObservedRows
from factorgraph.util.arrays import Floats, Ints
from factorgraph.util.checks import as_list, is_hashable, listing, suggestion
from factorgraph.util.labels import Name, States
from factorgraph.util.missing import is_nan, mind_lost_states

Place = Callable[[int], str]
"""How an error names a row."""
ROW: Place = "row {}".format

_DECIMAL_COMMA = re.compile(r"[+-]?\d*,\d+([eE][+-]?\d+)?")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")


class _Column(NamedTuple):
    """A key and its cells, in these `rows` or else in all. With `codes`, row r has that cell."""

    key: Any
    cells: list[Any]
    rows: Ints | None = None
    codes: Ints | None = None


def read_rows(
    frozen: FrozenGraph, rows: Any, columns: Iterable[Name] | None, likelihoods: Any
) -> tuple[ObservedRows | None, Any]:
    """The rows, or None if nothing gives any; and the index of their DataFrame, or None."""
    given, count = _columns(frozen, [] if rows is None else rows, columns)
    index = getattr(rows, "index", None) if hasattr(rows, "columns") else None
    known = None if rows is None else count
    weights: dict[int, Floats] = {}
    if likelihoods is not None:
        weights, known, index = read_likelihoods(frozen, likelihoods, known, index)
    if known is None:
        return None, None
    observed = _observed(frozen, given, known, weights, ROW)
    return ObservedRows(frozen, known, observed, weights), index


def read_states(
    frozen: FrozenGraph,
    rows: Any,
    columns: Iterable[Name] | None,
    place: Place = ROW,
    beside: Sequence[Mapping[Any, Any]] = (),
) -> tuple[NDArray[Any], dict[int, Floats]]:
    """(rows, variables) states or -1; and (rows, states) log-likelihoods where cells are sets.

    `beside` has other rows of the same data, which may show that pandas has lost no state.
    """
    given, count = _columns(frozen, rows, columns, beside)
    states = np.full((count, len(frozen.sizes)), -1, frozen.state_type, order="F")
    weights: dict[int, Floats] = {}
    for v, found, numbers in _observed(frozen, given, count, weights, place, beside):
        states[slice(None) if numbers is None else numbers, v] = found
    return states, weights


def _columns(
    frozen: FrozenGraph,
    rows: Any,
    columns: Iterable[Name] | None,
    beside: Sequence[Mapping[Any, Any]] = (),
) -> tuple[Iterable[_Column], int]:
    """Also the number of rows."""
    chosen = None if columns is None else as_list(columns, "columns")
    for key in chosen or ():
        if not is_hashable(key):
            raise EvidenceError(f"there is no column {key!r}")
    if hasattr(rows, "columns"):
        return _frame_columns(frozen, rows, chosen), len(rows)
    listed = _as_dicts(rows)
    if chosen is not None:
        _refuse_misspelt(frozen, chain(listed, beside), chosen)
    return _dict_columns(listed, chosen), len(listed)


def _refuse_misspelt(
    frozen: FrozenGraph, rows: Iterable[Mapping[Any, Any]], chosen: list[Any]
) -> None:
    """No row need observe a chosen variable, but then no key that is skipped may resemble it."""
    present = dict.fromkeys(chain.from_iterable(rows))
    skipped = [key for key in present if key not in frozen.variables.index and key not in chosen]
    for key in chosen:
        if key not in present and (hint := suggestion(key, skipped)):
            raise EvidenceError(
                f"there is no column {key!r}; the columns are {listing(present)}{hint}; "
                "rename it, or leave it out of columns="
            )


def _observed(
    frozen: FrozenGraph,
    given: Iterable[_Column],
    count: int,
    weights: dict[int, Floats],
    place: Place,
    beside: Sequence[Mapping[Any, Any]] = (),
) -> list[Observed]:
    """A cell with a set of several states goes into the `weights` instead."""
    found: dict[int, Observed] = {}
    names = Spellings(frozen.variables.index)
    for column in given:
        v = _variable(frozen, names, column.key)
        name, options = frozen.variables.names[v], frozen.variables.states[v]
        if v in found:
            raise EvidenceError(f"two columns name the variable {name!r}")
        states, sets = _states(name, options, column, place, beside)
        found[v] = Observed(v, states.astype(frozen.state_type), column.rows)
        if sets and v not in weights:
            weights[v] = np.zeros((count, options.size))
        for row, members in sets.items():
            weights[v][row] += indicator(members, options.size)
    return list(found.values())


def _as_dicts(rows: Any) -> list[Mapping[Any, Any]]:
    if isinstance(rows, Mapping | str) or not np.iterable(rows):
        raise EvidenceError("rows must be a list of evidence dicts, or a DataFrame")
    listed = list(rows)
    if not all(issubclass(kind, Mapping) for kind in {*map(type, listed)}):
        odd = next(i for i, row in enumerate(listed) if not isinstance(row, Mapping))
        raise EvidenceError(f"row {odd} must be a dict of evidence, not {listed[odd]!r}")
    return listed


def _frame_columns(frozen: FrozenGraph, frame: Any, chosen: list[Any] | None) -> Iterator[_Column]:
    present = frame_columns(frame, [frozen.variables], chosen)
    for key in present if chosen is None else chosen:
        if key not in present:
            raise EvidenceError(f"there is no column {key!r}; the columns are {listing(present)}")
        series = present[key]
        if hasattr(series, "factorize") and series.dtype != object:  # so it holds no set or None
            codes, cells = series.factorize(use_na_sentinel=False)
            yield _Column(key, cells.to_list(), codes=codes)
        else:
            yield _Column(key, series.to_list())


def _dict_columns(rows: list[Mapping[Any, Any]], chosen: list[Any] | None) -> Iterator[_Column]:
    """In one pass over the dicts' items, since each may hold few of the keys."""
    if chosen is None and (alike := _alike_columns(rows)):
        yield from alike
        return
    present = sorted(set().union(*rows), key=repr)
    number = {key: i for i, key in enumerate(present)}
    owners = np.arange(len(rows)).repeat(np.fromiter(map(len, rows), np.int64, len(rows)))
    keys = np.fromiter(map(number.__getitem__, chain.from_iterable(rows)), np.int64, len(owners))
    cells = np.fromiter(chain.from_iterable(map(methodcaller("values"), rows)), object, len(owners))
    by_key = grouped(keys, np.arange(len(keys)), len(present) + 1)
    for key in present if chosen is None else chosen:
        items = by_key.row(number.get(key, len(present)))
        yield _Column(key, cells[items].tolist(), owners[items])


def _alike_columns(rows: list[Mapping[Any, Any]]) -> list[_Column]:
    """A quicker way, for plain dicts that all have the same two or more keys; else none."""
    if {*map(type, rows)} != {dict} or len({*map(len, rows)}) > 1 or len(rows[0]) < 2:
        return []
    keys = sorted(rows[0], key=repr)
    try:
        cells = list(chain.from_iterable(map(itemgetter(*keys), rows)))
    except KeyError:
        return []
    return [_Column(key, cells[i :: len(keys)]) for i, key in enumerate(keys)]


def _variable(frozen: FrozenGraph, names: Spellings, key: Any) -> int:
    try:
        name = key if key in frozen.variables.index else names.resolve(key)
        return frozen.variables.find(name, EvidenceError)
    except EvidenceError as error:
        raise EvidenceError(f"{error}; to skip a column, list the others in columns=") from None


def _states(
    name: Name, states: States, column: _Column, place: Place, beside: Sequence[Mapping[Any, Any]]
) -> tuple[Ints, dict[int, list[int]]]:
    """Each cell's state or -1, and row -> states for the cells that are sets of several."""
    key, cells, rows, codes = column
    known = CellReader(name, states)
    sets: dict[int, list[int]] = {}

    def read(at: int) -> int:
        row = at if rows is None else int(rows[at])
        cell = cells[at if codes is None else codes[at]]
        try:
            if not isinstance(cell, Set):
                return known[cell]
            members = states_in(cell, states, known.member, name)
        except EvidenceError as error:
            raise EvidenceError(f"{place(row)}: {error}") from None
        except TypeError:
            raise EvidenceError(f"{place(row)}: {name!r} takes one state, not {cell!r}") from None
        if len(members) == 1:
            return members[0]
        sets[row] = members
        return -1

    try:
        result = np.fromiter(map(known.__getitem__, cells), np.int64, len(cells))
        result = result if codes is None else result[codes]
    except (EvidenceError, TypeError):  # a set or a fault, for which we go cell by cell
        result = np.fromiter(map(read, range(len(cells if codes is None else codes))), np.int64)
    if known.saw_nan:
        others = (row[key] for row in beside if key in row)
        mind_lost_states(name, states.labels, chain(cells, others))
    return result, sets


class CellReader(dict[Any, int]):
    """The cells of one variable's column -> a state, or -1 for unobserved.

    As a dict, it takes a label as it is and matches each other spelling once. None, NaN and blanks
    are unobserved, and so are the `missing` words in any letter case, unless a state is spelt so.
    """

    def __init__(self, name: Name, states: States, missing: Container[str] = ()) -> None:
        super().__init__({"": -1, None: -1, **states.index})
        self._name, self._states, self._missing = name, states, missing
        self._labels = Spellings(states.index)
        self.saw_nan = False

    def __missing__(self, cell: Any) -> int:
        if is_nan(cell):
            self.saw_nan = True
            return -1
        state = self[cell] = self.spelt_by(cell)
        return state

    def member(self, cell: Any, name: Name) -> int:
        """Of a set, in which nothing may be missing."""
        state = self[cell]
        return state if state >= 0 else self._states.find(cell, name, EvidenceError)

    def spelt_by(self, cell: Any) -> int:
        """The state by spelling alone, for text that may have stood for a number."""
        label = self._labels.resolve(cell)
        unknown_text = isinstance(label, str) and label not in self._states.index
        if unknown_text and (label.isspace() or label.lower() in self._missing):
            return -1
        if unknown_text:
            label = self._with_comma(label)
        return self._states.find(label, self._name, EvidenceError)

    def _with_comma(self, cell: str) -> Any:
        """The label that a number such as 0,5 or 1,200 spells, or else the cell itself."""
        found = []
        for pattern, point in ((_DECIMAL_COMMA, "."), (_THOUSANDS, "")):
            if pattern.fullmatch(cell.strip()):
                found += self._labels.matches(cell.strip().replace(",", point))
        if len(found) > 1:
            raise EvidenceError(f"{cell!r} could be any of {listing(found)}; write it as one is")
        return found[0] if found else cell
