"""Log tables for each row of a batch, from users' arrays to one checked matrix."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from factorgraph.errors import ModelError
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.graph.lookup import Selection
from factorgraph.graph.table_input import BadEntry, as_floats, as_logs, check_axes
from factorgraph.inference.factor_selection import Selected, select_all
from factorgraph.planning.question import RowTables
from factorgraph.util.arrays import Floats, Ints
from factorgraph.util.checks import Blame
from factorgraph.util.table_labels import carried, check_labels


def read_tables(
    frozen: FrozenGraph, given: Any, count: int | None, index: Any
) -> tuple[RowTables, dict[Selection, Any]]:
    """The rows' tables, and zeros in the shape of each, for the graph to hold in their place.

    `count` is the number of rows, if that is known, and `index` their DataFrame's or None.
    """
    if not hasattr(given, "items"):
        raise ModelError("log_tables must be a dict from factors or groups to arrays")
    tables = dict(given.items())
    several, columns, blanks = select_all(frozen, tables), [], {}
    for (what, table), selected in zip(tables.items(), several.parts, strict=True):
        with Blame(partial("the log tables of {!r}".format, what)):
            for own, shape, factors in _arrays(table, selected):
                columns.append(log_rows(own, shape, count))
                _check_labels(frozen, own, len(shape), factors, index)
                count = len(columns[-1])
        blanks[what] = selected.shaped(np.zeros(selected.request.size))
    return RowTables(several.request, np.hstack([np.empty((count or 0, 0)), *columns])), blanks


def _arrays(table: Any, selected: Selected) -> list[tuple[Any, tuple[int, ...], Ints]]:
    """Each array, with the shape of one row of it, and its factors."""
    factors = selected.request.factors
    if not selected.ragged:
        return [(table, selected.shapes[0], factors)]
    if not isinstance(table, list | tuple) or len(table) != len(factors):
        raise ModelError("its factors differ in shape, so it takes a list with an array for each")
    return list(zip(table, selected.shapes, factors[:, None], strict=True))


def log_rows(table: Any, shape: tuple[int, ...], count: int | None) -> Floats:
    """(rows, cells), from a table of this shape for each row."""
    array = as_floats(table)
    if not array.ndim or array.shape != (len(array) if count is None else count, *shape):
        needed = ", ".join(map(str, ["rows" if count is None else count, *shape]))
        hint = "; plan.with_log_tables sets one table for all rows" if array.shape == shape else ""
        raise ModelError(f"the shape must be ({needed}), rows first, not {array.shape}{hint}")
    try:
        return as_logs(array, logs=True).reshape(len(array), math.prod(shape))
    except BadEntry as error:
        raise ModelError(f"in row {error.cell // math.prod(shape)}, {error}") from None


def _check_labels(frozen: FrozenGraph, table: Any, ndim: int, factors: Ints, index: Any) -> None:
    if type(table) is np.ndarray or not len(factors):
        return
    scopes = frozen.scopes.take(factors).items.reshape(len(factors), -1)
    for axes in carried(table, 1 + ndim):
        check_axes(axes, frozen.variables, scopes)
        if len(axes) > ndim and index is not None:
            check_labels(axes[0].labels, index.tolist(), "the rows' labels")
