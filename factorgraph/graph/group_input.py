"""The tables of a bulk call: one for all of its factors, or one each."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from factorgraph.errors import ModelError
from factorgraph.graph.kind_input import Contents, Made, contents_of, is_structured
from factorgraph.graph.kinds.base import Kind
from factorgraph.graph.table_input import (
    MAX_SCOPE,
    BadEntry,
    as_floats,
    as_logs,
    by_position,
    check_axes,
    factor_title,
    is_sparse_array,
)
from factorgraph.graph.variable_store import VariableStore
from factorgraph.util.arrays import Floats, Ints, Ragged, offsets
from factorgraph.util.checks import Blame
from factorgraph.util.room import check_room
from factorgraph.util.table_labels import carried, check_order, is_count_up


class GroupTables(NamedTuple):
    """The log tables of a bulk call. `shape` is that of each table, or None if they differ."""

    values: Floats
    starts: Ints
    shape: tuple[int, ...] | None
    tied: bool
    kinds: Mapping[int, Kind] = {}  # by place in the group


def group_tables(
    tables: Any, scopes: Ragged, variables: VariableStore, logs: bool, ids: Sequence[object]
) -> GroupTables:
    """Check the tables of factors with these scopes. Errors call factor i `ids[i]`."""
    if not scopes.size:
        return _no_tables(tables)
    return _Reader(scopes, variables, logs, ids).read(tables)


class _Reader:
    """Users may give a function, one shared table, a stack of tables, or a list of unlike ones."""

    def __init__(
        self, scopes: Ragged, variables: VariableStore, logs: bool, ids: Sequence[object]
    ) -> None:
        self._scopes, self._variables, self._logs, self._ids = scopes, variables, logs, ids
        self._count = scopes.size
        self._shape = _common_shape(scopes, variables.sizes.array)

    def read(self, tables: Any) -> GroupTables:
        if is_structured(tables):
            return self._structured(tables)
        if callable(tables):
            return (
                self._tied(tables)
                if self._have_same_labels()
                else self._one_by_one([tables] * self._count)
            )
        try:
            array = as_floats(tables)
        except ModelError:
            return self._one_by_one(tables)
        if array.shape == self._shape:
            self._check_labels(tables, array.ndim)
            return self._tied(array)
        if self._shape is not None and len(self._shape) <= MAX_SCOPE:
            return self._stacked(tables, array, self._shape)
        if array.ndim == self._scopes.ptr[1]:
            for i in range(self._count):  # one table for unlike scopes: name one that it misses
                self._one(i, array)
        return self._one_by_one(tables)

    def _structured(self, table: Any) -> GroupTables:
        """Tied, unless the variables' names or labels make it differ from scope to scope."""
        if (is_sparse_array(table) or isinstance(table, Made)) and self._shape is not None:
            return self._tied(table)
        each = self._one_by_one([table] * self._count)
        distinct = {kind.fingerprint() for kind in each.kinds.values()}
        return self._tied(table) if len(distinct) == 1 else each

    def _tied(self, table: Any) -> GroupTables:
        logs, kind = self._one(0, table)
        kinds = {} if kind is None else dict.fromkeys(range(self._count), kind)
        return GroupTables(logs, np.zeros(self._count, np.int64), self._shape, True, kinds)

    def _stacked(self, tables: Any, array: Floats, shape: tuple[int, ...]) -> GroupTables:
        stacked = (self._count, *shape)
        if array.shape != stacked:
            raise ModelError(
                f"{self._title(0)}: the tables have shape {array.shape}, but these {self._count} "
                f"scopes need {shape} for one shared table or {stacked} for one each"
            )
        self._check_labels(tables, array.ndim)
        cells = math.prod(shape)
        try:
            values = as_logs(array, self._logs)
        except BadEntry as error:
            raise ModelError(f"{self._title(error.cell // cells)}: {error}") from None
        return GroupTables(values, np.arange(self._count) * cells, shape, False)

    def _check_labels(self, tables: Any, ndim: int) -> None:
        check_group_labels(tables, ndim, self._scopes, self._variables, self._blaming)

    def _one_by_one(self, tables: Any) -> GroupTables:
        count = self._count
        listed = isinstance(tables, list | tuple | np.ndarray) and np.iterable(tables)
        if not listed or len(tables) != count:
            raise ModelError(
                f"{self._title(0)}: these {count} scopes need a list of {count} tables"
            )
        are_floats = all(type(table) is np.ndarray and table.dtype == float for table in tables)
        if are_floats or not any(map(is_structured, tables)):
            cells = self._scopes.products(self._variables.sizes.array).sum()
            check_room("the tables of this group", cells=min(cells, 1e300))
        if are_floats and (together := self._together(tables)):
            return together
        parts, kinds = zip(*(self._one(i, table) for i, table in enumerate(tables)), strict=True)
        starts = offsets(np.array([len(part) for part in parts]))[:-1]
        structured = {i: kind for i, kind in enumerate(kinds) if kind is not None}
        return GroupTables(np.concatenate(parts), starts, self._shape, False, structured)

    def _together(self, tables: Any) -> GroupTables | None:
        """Arrays of floats are checked together. None leaves a fault to be found, and named."""
        sizes = Ragged(self._scopes.ptr, self._variables.sizes.array[self._scopes.items])
        if [list(table.shape) for table in tables] != sizes.rows():
            return None
        if sizes.lengths().max() > MAX_SCOPE:
            return None
        try:
            values = as_logs(np.concatenate(tables, axis=None), self._logs)
        except BadEntry:
            return None
        starts = offsets(np.array([table.size for table in tables]))[:-1]
        return GroupTables(values, starts, self._shape, False)

    def _one(self, i: int, table: Any) -> Contents:
        with self._blaming(i):
            return contents_of(table, self._variables, self._scopes.row(i).tolist(), self._logs)

    def _have_same_labels(self) -> bool:
        """Whether a function of the labels gives every factor the same table."""
        if self._shape is None:
            return False
        for axis in self._scopes.items.reshape(self._count, -1).T.tolist():
            distinct = set(map(self._variables.states.__getitem__, axis))
            if len({states.labels for states in distinct}) > 1:
                return False
        return True

    def _title(self, i: int) -> str:
        return factor_title(self._ids[i], list(self._variables.named(self._scopes.row(i))))

    def _blaming(self, i: int) -> Blame:
        return Blame(lambda: self._title(i))


def check_group_labels(
    tables: Any, ndim: int, scopes: Ragged, variables: VariableStore, blame: Callable[[int], Any]
) -> None:
    """For one table or a stack, of the right shape. `blame(i)` is the context of factor i."""
    pieces = list(carried(tables, ndim))
    if not pieces or not scopes.size:
        return
    matrix = scopes.items.reshape(scopes.size, scopes.ptr[1])
    stacked = ndim > matrix.shape[1]
    if stacked and isinstance(tables, list | tuple):
        for i, table in enumerate(tables):
            with blame(i):
                by_position(table, variables, matrix[i].tolist())
        return
    with blame(0):
        for axes in pieces:
            check_axes(axes, variables, matrix)
        if stacked and not is_count_up(pieces[0][0].labels):
            names = [variables.named(scope) for scope in matrix.tolist()]
            keys = [scope[0] if len(scope) == 1 else scope for scope in names]
            check_order(pieces[0][0].labels, keys, "the tables")


def _no_tables(tables: Any) -> GroupTables:
    """A group without factors, such as the steps of a chain of one, keeps its tables' shape."""
    if is_sparse_array(tables):
        shape = tables.shape
    else:
        shape = (0,) if callable(tables) or is_structured(tables) else as_floats(tables).shape
    tied = shape[:1] != (0,)
    return GroupTables(np.empty(0), np.empty(0, np.int64), shape if tied else shape[1:], tied)


def _common_shape(scopes: Ragged, sizes: Ints) -> tuple[int, ...] | None:
    if not scopes.size or (scopes.lengths() != scopes.ptr[1]).any():
        return None
    shapes = sizes[scopes.items].reshape(scopes.size, scopes.ptr[1])
    return tuple(shapes[0].tolist()) if (shapes == shapes[0]).all() else None
