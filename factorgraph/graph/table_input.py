"""From the numbers and functions that users give to checked, flat log tables."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from factorgraph.errors import ModelError, TooExpensive
from factorgraph.graph.variable_store import VariableStore
from factorgraph.util.arrays import Floats, Ints
from factorgraph.util.checks import listing
from factorgraph.util.labels import States
from factorgraph.util.room import check_room, length_of
from factorgraph.util.table_labels import BY_POSITION, Axis, carried, check_labels

MAX_FUNCTION_CELLS = 10_000_000
MAX_SCOPE = 63  # NumPy's limit of 64 axes, less one for a stack of tables
MAX_LOG = 1e100  # so that no sum of log-factors overflows to +inf


class BadEntry(ModelError):
    """A number that no table may hold, at the flat position `cell`."""

    cell: int


def as_floats(values: Any) -> Floats:
    """Real numbers as a float64 array, which may be the caller's own."""
    if isinstance(values, range):
        check_room("this array", items=length_of(values))
    elif isinstance(values, list) and values and isinstance(values[0], np.ndarray):
        check_room("these arrays", cells=sum(a.size for a in values if isinstance(a, np.ndarray)))
    try:
        array = np.asarray(values)
        if array.dtype.kind in "biufO" and not _is_masked(values):
            if not array.flags.forc:  # A broadcast view may stand for any number of cells.
                check_room("this array", cells=array.size)
            return array.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError):
        pass
    raise ModelError(f"it must be {_expected(values)}")


def _is_masked(values: Any) -> bool:
    return hasattr(values, "mask") and np.ma.is_masked(values)  # NumPy loads `ma` on first use.


def is_sparse_array(table: Any) -> bool:
    """Whether it is one of SciPy's, without importing that."""
    return hasattr(table, "tocoo")


def _expected(values: Any) -> str:
    hint = "; a sparse one needs .toarray() here" if is_sparse_array(values) else ""
    return f"a rectangular array of real numbers{hint}"


def numbers(values: Any, what: str) -> Floats:
    """Real numbers, none of them NaN, as an array of our own."""
    try:
        array = as_floats(values).copy()
    except ModelError:
        raise ModelError(f"{what} must be {_expected(values)}") from None
    if np.isnan(array).any():
        raise ModelError(f"{what} has a NaN")
    return array


def as_logs(array: Floats, logs: bool) -> Floats:
    """The flat logs of potentials, or of log-potentials if `logs`, after checking each."""
    flat = array.ravel()
    if not flat.size:
        return flat
    # On a small table, argmin takes a fraction of the time of min. It too stops at a NaN.
    least = 0.0 if logs else flat.item(flat.argmin())
    if not (least >= 0 and flat.item(flat.argmax()) < (MAX_LOG if logs else np.inf)):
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
    value = array.ravel()[cell]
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
    if callable(table):
        array = numbers_at(table, joint_labels(states)).reshape(shape)
    else:
        array = by_position(table, variables, scope)
    if array.shape != shape:
        raise ModelError(f"the table has shape {array.shape}, but its scope needs {shape}")
    return as_logs(array, logs)


def state_weights(
    weights: Any, variables: VariableStore, v: int, default: float | None = None
) -> Floats:
    """The logs of a number for each of v's states: by label if they have `items`, else in order.

    A label that is left out gets the `default`, if there is one.
    """
    name, states = variables.names[v], variables.states[v]
    if hasattr(weights, "items"):
        by_state = {}
        for label, weight in weights.items():
            if (state := states.find(label, name)) in by_state:
                raise ModelError(f"the state {states.labels[state]!r} is given twice")
            by_state[state] = weight
        if default is None and len(by_state) < states.size:
            raise ModelError(f"each of its {states.size} states needs a weight")
        weights = [by_state.get(s, default) for s in range(states.size)]
    return one_table(weights, variables, [v], logs=False)


def by_position(table: Any, variables: VariableStore, scope: Sequence[int]) -> Floats:
    """A table's numbers. Any names and labels that it carries must be those of the scope."""
    array = as_floats(table)
    if type(table) is not np.ndarray:
        for axes in carried(table, array.ndim):
            check_axes(axes, variables, np.array([scope], np.int64))
    return array


def check_axes(axes: list[Axis], variables: VariableStore, scopes: Ints) -> None:
    """For the last axes of a table that these scopes, (factors, variables), all take."""
    count = min(len(axes), scopes.shape[1])
    axes, last = axes[len(axes) - count :], scopes[:, scopes.shape[1] - count :]
    numbers = np.array([variables.index.get(axis.name, -1) for axis in axes], np.int64)
    if not ((numbers < 0) | (numbers == last)).all(axis=1).any():
        is_ours = np.isin(numbers[numbers >= 0], scopes[0]).all()
        raise ModelError(
            f"the table's axes are named in the order {listing(axis.name for axis in axes)}, "
            f"not {listing(variables.named(last[0]))}; "
            f"{'reorder the scope' if is_ours else 'rename them'}, or {BY_POSITION}"
        )
    for axis, column in zip(axes, last.T, strict=True):
        for states, v in {variables.states[v]: v for v in column.tolist()}.items():
            what = f"the table's labels for {variables.names[v]!r}"
            check_labels(axis.labels, states.labels, what)


def factor_title(key: object, scope: Any) -> str:
    """How errors name a factor: by its name or id, and the names of its variables."""
    return f"factor {key!r}" + (f" on [{listing(scope)}]" if isinstance(scope, list) else "")


def joint_labels(states: Sequence[States]) -> Iterator[tuple[Any, ...]]:
    """Each joint state's labels, the last variable fastest, for a function to be called on."""
    if (count := math.prod(each.size for each in states)) > MAX_FUNCTION_CELLS:
        raise TooExpensive(
            f"a function over {len(states)} variables would be called {count:,} times, "
            f"past the limit of {MAX_FUNCTION_CELLS:,}; split it into smaller factors"
        )
    return itertools.product(*(each.labels for each in states))


def calls_of(
    function: Callable[..., Any], cells: Iterable[tuple[Any, ...]]
) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """Each tuple of labels, with the function's value there."""
    for labels in cells:
        try:
            value = function(*labels)
        except Exception as error:
            raise ModelError(f"the function raised {error!r} on {labels}") from error
        yield labels, value


def numbers_at(function: Callable[..., Any], cells: Iterable[tuple[Any, ...]]) -> Floats:
    values = []
    for labels, value in calls_of(function, cells):
        if not isinstance(value, int | float) and not is_number(value):
            raise ModelError(f"the function gave {value!r} on {labels}, not a number")
        values.append(value)
    return as_floats(values)


def is_number(value: Any) -> bool:
    return hasattr(value, "__float__") and np.ndim(value) == 0
