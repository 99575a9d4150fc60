"""From what users give in place of a dense table to a kind."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from factorgraph.errors import ModelError
from factorgraph.graph.kinds.base import Kind, Recipe, is_recipe, kind_on
from factorgraph.graph.kinds.sparse import Function, Sparse
from factorgraph.graph.kinds.total import Total
from factorgraph.graph.table_input import (
    BadEntry,
    as_floats,
    as_logs,
    calls_of,
    is_sparse_array,
    joint_labels,
    one_table,
)
from factorgraph.graph.variable_store import VariableStore
from factorgraph.util.arrays import Floats, Ints
from factorgraph.util.checks import FINITE, Blame, as_mapping, is_between, is_hashable, listing


class Contents(NamedTuple):
    """One factor's flat log table; or its kind, and what stands for that among the values."""

    logs: Floats
    kind: Kind | None = None

    @staticmethod
    def of(kind: Kind) -> Contents:
        return Contents(kind.stored, kind)


def is_structured(table: Any) -> bool:
    return is_recipe(table) or is_sparse_array(table)


def contents_of(table: Any, variables: VariableStore, scope: Sequence[int], logs: bool) -> Contents:
    """From anything that may stand where a table does."""
    if is_recipe(table):
        return Contents.of(kind_on(table, variables, scope))
    if is_sparse_array(table):
        return Contents.of(from_sparse_array(table, _shape(variables, scope), logs))
    return Contents(one_table(table, variables, scope, logs))


def from_sparse_array(array: Any, shape: tuple[int, ...], logs: bool) -> Sparse:
    """It means what its `toarray()` does: cells that are not stored are 0, and repeats add up."""
    if array.shape != shape:
        raise ModelError(f"the table has shape {array.shape}, but its scope needs {shape}")
    listed = array.tocoo(copy=True)
    listed.sum_duplicates()
    cells = np.column_stack(listed.coords).astype(np.int64)
    entries = _entry_logs(as_floats(listed.data), logs, lambda e: cells[e].tolist())
    return Sparse(shape, cells.ravel(), entries, np.array([0.0 if logs else -np.inf]))


class Made(Recipe):
    """A kind that a reader has made from a file's numbers, for any scope of its shape."""

    def __init__(self, kind: Kind) -> None:
        self._kind = kind

    def _kind_on(self, variables: VariableStore, scope: Sequence[int]) -> Kind:
        return self._kind


class Entries(Recipe):
    """The arguments of `FactorGraph.add_sparse_factor`."""

    def __init__(self, entries: Any, default: Any) -> None:
        self._entries, self._default = entries, default

    def _kind_on(self, variables: VariableStore, scope: Sequence[int]) -> Kind:
        FINITE.check(default=self._default)
        if not hasattr(self._entries, "items"):
            raise ModelError("the entries must be a dict from tuples of labels to potentials")
        entries: Mapping[Any, Any] = as_mapping(self._entries, "the entries")
        keys = list(entries)
        cells: Ints = np.array([_cell(key, variables, scope) for key in keys], np.int64)
        with Blame(lambda: "the dict's values"):
            potentials = as_floats(list(entries.values()))
            if potentials.ndim != 1:
                raise ModelError("each must be one number")
        logs = _entry_logs(potentials, False, keys.__getitem__)
        default = as_logs(as_floats([self._default]), logs=False)
        return Sparse(_shape(variables, scope), cells.ravel(), logs, default)


def _cell(key: Any, variables: VariableStore, scope: Sequence[int]) -> list[int]:
    """For one variable, the label will do without a tuple around it."""
    if len(scope) == 1 and (key in variables.states[scope[0]].index or not isinstance(key, tuple)):
        key = (key,)
    if not isinstance(key, tuple) or len(key) != len(scope):
        raise ModelError(f"each key must be a tuple of {len(scope)} labels, not {key!r}")
    states, names = variables.states, variables.names
    return [states[v].find(label, names[v]) for v, label in zip(scope, key, strict=True)]


def _entry_logs(values: Floats, logs: bool, place: Callable[[int], object]) -> Floats:
    try:
        return as_logs(values, logs)
    except BadEntry as error:
        at = f"at {place(error.cell)!r}"
        raise ModelError(str(error).replace(f"at [{error.cell}]", at, 1)) from None


def function_of(function: Any, variables: VariableStore, scope: Sequence[int]) -> Function:
    """`function` takes the labels of all variables but the last, and gives one of the last's."""
    if not callable(function):
        raise ModelError(f"of= must be a function of the inputs' labels, not {function!r:.60}")
    *inputs, output = (variables.states[v] for v in scope)
    found = []
    for labels, value in calls_of(function, joint_labels(inputs)):
        if not is_hashable(value) or value not in output.index:
            raise ModelError(
                f"the function gave {value!r:.60} on {labels}, which is no state of "
                f"{variables.names[scope[-1]]!r}; its states are {listing(output.labels)}"
            )
        found.append(output.index[value])
    return Function.of(np.array(found, np.int64), _shape(variables, scope))


def total_of(variables: VariableStore, scope: Sequence[int]) -> Total:
    """The last variable is the sum of the others."""
    for states, v in {variables.states[v]: v for v in scope}.items():
        for label in states.labels:
            if not is_between(float(label) if isinstance(label, Decimal) else label, -1e300, 1e300):
                raise ModelError(
                    f"{variables.names[v]!r} has the state {label!r}, which is no number"
                )
    labels = itertools.chain.from_iterable(variables.states[v].labels for v in scope)
    return Total(_shape(variables, scope), np.fromiter(labels, np.float64))


def _shape(variables: VariableStore, scope: Sequence[int]) -> tuple[int, ...]:
    return tuple(variables.states[v].size for v in scope)
