"""From the numbers and functions that users give to checked, flat log tables."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from factorgraph.errors import ModelError, TooExpensive
from factorgraph.graph.variable_store import VariableStore
from factorgraph.util.arrays import Floats, Ints, Rows, offsets
from factorgraph.util.labels import States

MAX_FUNCTION_CELLS = 10_000_000
MAX_SCOPE = 63  # NumPy's limit of 64 axes, less one for a stack of tables
MAX_LOG = 1e100  # so that no sum of log-factors overflows to +inf


class BadEntry(ModelError):
    """A number that no table may hold, at the flat position `cell`."""

    cell: int


class GroupTables(NamedTuple):
    """The log tables of a bulk call. `shape` is that of each table, or None if they differ."""

    values: Floats
    starts: Ints
    shape: tuple[int, ...] | None
    tied: bool


def as_floats(values: Any) -> Floats:
    """Real numbers as a float64 array, which may be the caller's own."""
    try:
        array = np.asarray(values)
        if array.dtype.kind in "biufO" and not np.ma.is_masked(values):
            return array.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError):
        pass
    raise ModelError("it must be a rectangular array of real numbers")


def as_logs(array: Floats, logs: bool) -> Floats:
    """The flat logs of potentials, or of log-potentials if `logs`, after checking each."""
    flat = array.ravel()
    if not flat.size:
        return flat
    least = 0.0 if logs else np.minimum.reduce(flat)
    if not (least >= 0 and np.maximum.reduce(flat) < (MAX_LOG if logs else np.inf)):
        raise _bad_entry(array, logs)
    if logs:
        return flat
    if least > 0:
        return np.log(flat)
    with np.errstate(divide="ignore"):
        return np.log(flat)


def _bad_entry(array: Floats, logs: bool) -> BadEntry:
    good = array < MAX_LOG if logs else (array >= 0) & (array < np.inf)
    cell = int(np.argmin(good))
    value = array.flat[cell]
    where = [int(i) for i in np.unravel_index(cell, array.shape)]
    if np.isnan(value):
        cause = "is NaN"
    elif value < 0:
        cause = f"is negative ({value:g}), as only a log-potential may be"
    else:
        cause = "is +inf" if np.isinf(value) else f"is {value:g}, past the limit of {MAX_LOG:g}"
    error = BadEntry(f"the entry at {where} {cause}")
    error.cell = cell
    return error


def one_table(table: Any, states: Sequence[States], logs: bool) -> Floats:
    """The flat log table of one factor over variables with these states."""
    shape = tuple([each.size for each in states])
    if len(shape) > MAX_SCOPE:
        raise ModelError(f"a scope holds at most {MAX_SCOPE} variables, not {len(shape)}")
    array = _tabulate(table, states) if callable(table) else as_floats(table)
    if array.shape != shape:
        raise ModelError(f"the table has shape {array.shape}, but its scope needs {shape}")
    return as_logs(array, logs)


def _tabulate(function: Callable[..., Any], states: Sequence[States]) -> Floats:
    shape = tuple(each.size for each in states)
    if math.prod(shape) > MAX_FUNCTION_CELLS:
        raise TooExpensive(
            f"a function over {len(shape)} variables would be called {math.prod(shape):,} times, "
            f"past the limit of {MAX_FUNCTION_CELLS:,}; split it into smaller factors"
        )
    values = []
    for labels in itertools.product(*(each.labels for each in states)):
        try:
            values.append(function(*labels))
        except Exception as error:
            raise ModelError(f"the function raised {error!r} on {labels}") from error
        if not isinstance(values[-1], int | float) and not _is_number(values[-1]):
            raise ModelError(f"the function gave {values[-1]!r} on {labels}, not a number")
    return as_floats(values).reshape(shape)


def _is_number(value: Any) -> bool:
    return hasattr(value, "__float__") and np.ndim(value) == 0


def group_tables(
    tables: Any,
    scopes: Rows,
    variables: VariableStore,
    logs: bool,
    title: Callable[[int], str],
) -> GroupTables:
    """The tables of a bulk call: one for all scopes, or one each. `title(i)` names factor i."""
    count, shape = scopes.size, _common_shape(scopes, variables.sizes.array)
    if not count:
        return _no_tables(tables)
    states = variables.states

    def checked(i: int, table: Any) -> Floats:
        with _blaming(title, i):
            variables.check_labels(table, scopes.row(i).tolist())
            return one_table(table, [states[v] for v in scopes.row(i)], logs)

    if callable(tables):
        columns = scopes.items.reshape(count, -1).T.tolist() if shape is not None else []
        alike = all(
            len({each.labels for each in {*map(states.__getitem__, c)}}) == 1 for c in columns
        )
        if shape is not None and alike:
            return GroupTables(checked(0, tables), np.zeros(count, np.int64), shape, True)
        tables = [tables] * count
    try:
        array = as_floats(tables)
    except ModelError:
        array = None
    if array is not None and shape is not None and len(shape) <= MAX_SCOPE:
        each = isinstance(tables, list | tuple) and array.shape == (count, *shape)
        for i, table in enumerate(tables if each else [tables]):
            if not isinstance(table, list | np.ndarray):
                with _blaming(title, i):
                    variables.check_labels(table, scopes.row(i).tolist())
        if array.shape == shape:
            return GroupTables(checked(0, array), np.zeros(count, np.int64), shape, True)
        if array.shape != (count, *shape):
            raise ModelError(
                f"{title(0)}: the tables have shape {array.shape}, but these {count} scopes need "
                f"{shape} for one shared table or {(count, *shape)} for one each"
            )
        cells = math.prod(shape)
        try:
            return GroupTables(as_logs(array, logs), np.arange(count) * cells, shape, False)
        except BadEntry as error:
            raise ModelError(f"{title(error.cell // cells)}: {error}") from None
    if array is not None and array.ndim == scopes.ptr[1]:
        for i in range(count):  # a shared table for unlike scopes: name one that it doesn't fit
            checked(i, array)
    if not isinstance(tables, list | tuple | np.ndarray) or len(tables) != count:
        raise ModelError(f"{title(0)}: these {count} scopes need a list of {count} tables")
    parts = [checked(i, table) for i, table in enumerate(tables)]
    starts = offsets(np.array([len(part) for part in parts]))[:-1]
    return GroupTables(np.concatenate(parts), starts, shape, False)


@contextmanager
def _blaming(title: Callable[[int], str], i: int) -> Iterator[None]:
    try:
        yield
    except ModelError as error:
        raise ModelError(f"{title(i)}: {error}") from error.__cause__


def _no_tables(tables: Any) -> GroupTables:
    """A group without factors, such as the steps of a chain of one, keeps its tables' shape."""
    shape = (0,) if callable(tables) else as_floats(tables).shape
    tied = shape[:1] != (0,)
    return GroupTables(np.empty(0), np.empty(0, np.int64), shape if tied else shape[1:], tied)


def _common_shape(scopes: Rows, sizes: Ints) -> tuple[int, ...] | None:
    if not scopes.size or (scopes.lengths() != scopes.ptr[1]).any():
        return None
    shapes = sizes[scopes.items].reshape(scopes.size, scopes.ptr[1])
    return tuple(shapes[0].tolist()) if (shapes == shapes[0]).all() else None
