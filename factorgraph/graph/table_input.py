"""From the numbers and functions that users give to checked, flat log tables."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from factorgraph.errors import ModelError, TooExpensive
from factorgraph.graph.variable_store import VariableStore
from factorgraph.util.arrays import Floats
from factorgraph.util.checks import check_order, listing
from factorgraph.util.labels import States

MAX_FUNCTION_CELLS = 10_000_000
MAX_SCOPE = 63  # NumPy's limit of 64 axes, less one for a stack of tables
MAX_LOG = 1e100  # so that no sum of log-factors overflows to +inf


class BadEntry(ModelError):
    """A number that no table may hold, at the flat position `cell`."""

    cell: int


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


def one_table(table: Any, variables: VariableStore, scope: Sequence[int], logs: bool) -> Floats:
    """The flat log table of one factor, from numbers or from a function of the labels."""
    states = [variables.states[v] for v in scope]
    shape = tuple([each.size for each in states])
    if len(shape) > MAX_SCOPE:
        raise ModelError(f"a scope holds at most {MAX_SCOPE} variables, not {len(shape)}")
    array = _tabulate(table, states) if callable(table) else by_position(table, variables, scope)
    if array.shape != shape:
        raise ModelError(f"the table has shape {array.shape}, but its scope needs {shape}")
    return as_logs(array, logs)


def by_position(table: Any, variables: VariableStore, scope: Sequence[int]) -> Floats:
    """A table's numbers. A Table, Series or DataFrame must list its labels as the scope does."""
    if type(table) in (list, np.ndarray):  # the usual tables, which carry no labels
        return as_floats(table)
    axes = getattr(table, "axes", ())
    if isinstance(getattr(table, "scope", None), tuple):
        check_order(table.scope, variables.named(scope), "variables")
        axes = table.states
    for labels, v in zip(axes[::-1], scope[::-1], strict=False):
        check_order(labels, variables.states[v].labels, f"labels for {variables.names[v]!r}")
    return as_floats(table)


def factor_title(key: object, scope: Any) -> str:
    """How errors name a factor: by its name or id, and the names of its variables."""
    return f"factor {key!r}" + (f" on [{listing(scope)}]" if isinstance(scope, list) else "")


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
