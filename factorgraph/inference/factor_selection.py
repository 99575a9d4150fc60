"""A factor or a group, as users name one, found in a frozen graph."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from factorgraph.errors import ModelError, TooExpensive
from factorgraph.graph.editing import replace, replacement
from factorgraph.graph.factor_store import Constraint, Group
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.graph.group_input import GroupTables, check_group_labels
from factorgraph.graph.kind_input import is_structured
from factorgraph.graph.kinds.base import count_cells, too_large
from factorgraph.graph.lookup import Selection, is_several, locate
from factorgraph.graph.table_input import MAX_SCOPE, as_floats, as_logs, by_position
from factorgraph.planning.question import Request
from factorgraph.util.arrays import Floats, Ints, offsets
from factorgraph.util.checks import Blame, Rule, listing, repeated
from factorgraph.util.sets import unique

_MOST_CELLS = 2**36


class Selected(NamedTuple):
    """Some factors, and how their tables lie in a flat array: `shapes` has one, or one each."""

    request: Request
    shapes: list[tuple[int, ...]]
    ragged: bool

    def shaped(self, flat: Floats) -> Any:
        """From the last axis. Any axis before it, as for rows, stays first."""
        rows = flat.shape[:-1]
        if not self.ragged:
            return flat.reshape(rows + self.shapes[0])
        parts = np.split(flat, self.request.targets, axis=-1)[1:]
        return [part.reshape(rows + shape) for part, shape in zip(parts, self.shapes, strict=True)]

    def flattened(self, frozen: FrozenGraph, tables: Any) -> Floats:
        scopes, variables = frozen.scopes.take(self.request.factors), frozen.variables
        if self.ragged:
            Rule(np.iterable, "a list with a table for each factor").check(it=tables)
            tables = list(tables)
        arrays = list(map(as_floats, tables if self.ragged else [tables]))
        given = [array.shape for array in arrays]
        if given != self.shapes:
            given_shape, needed = (
                (given, self.shapes) if self.ragged else (given[0], self.shapes[0])
            )
            raise ModelError(f"the shape is {given_shape}, but it must stay {needed}")
        if self.ragged:
            for i, table in enumerate(tables):
                by_position(table, variables, scopes.row(i).tolist())
        else:
            check_group_labels(tables, arrays[0].ndim, scopes, variables, nullcontext)
        return np.concatenate([np.empty(0), *(as_logs(array, logs=True) for array in arrays)])


class Several(NamedTuple):
    """Selections whose flat arrays lie end to end, so that one inference serves them all."""

    request: Request
    parts: list[Selected]

    def shaped(self, flat: Floats) -> list[Any]:
        ends = itertools.accumulate(part.request.size for part in self.parts)
        return [
            part.shaped(flat[..., end - part.request.size : end])
            for part, end in zip(self.parts, ends, strict=True)
        ]


def select(frozen: FrozenGraph, what: Selection | Iterable[Selection]) -> Selected | Several:
    return select_all(frozen, what) if is_several(what) else _select_one(frozen, what)


def select_all(frozen: FrozenGraph, what: Iterable[Selection]) -> Several:
    parts = [_select_one(frozen, each) for each in what]
    ptr = offsets(np.array([p.request.size for p in parts], int))
    none = np.empty(0, np.int64)
    ids = np.concatenate([none, *(part.request.factors for part in parts)])
    targets = np.concatenate([none, *(p.request.targets + ptr[i] for i, p in enumerate(parts))])
    check_listed_once(ids)
    order = ids.argsort()
    return Several(Request(ids[order], targets[order], int(ptr[-1])), parts)


def check_listed_once(ids: Ints) -> None:
    if len(unique(ids)) < len(ids):
        raise ModelError(f"factor {repeated(ids.tolist())} is listed twice, perhaps within a group")


def _select_one(frozen: FrozenGraph, what: Any) -> Selected:
    found = locate(frozen.variables, frozen.factors, what)
    if isinstance(found, Group):
        return _select_group(frozen, found)
    if split_constraint(frozen, found):
        raise ModelError(
            f"{what!r} is a constraint with no table of its own; ask for the joint of its variables"
        )
    _check_kinds(frozen, [found])
    shape = tuple(frozen.sizes[frozen.scopes.row(found)].tolist())
    request = Request(np.array([found]), np.zeros(1, np.int64), math.prod(shape))
    return Selected(request, [shape], False)


def _select_group(frozen: FrozenGraph, group: Group) -> Selected:
    ids = frozen.factors.members(group)
    _check_kinds(frozen, ids)
    cells = frozen.scopes.take(ids).products(frozen.sizes).astype(np.int64)
    targets = np.zeros(len(ids), np.int64) if group.tied else offsets(cells)[:-1]
    if group.shape is not None:
        shape = group.shape if group.tied else (len(ids), *group.shape)
        return Selected(Request(ids, targets, math.prod(shape)), [shape], False)
    shapes = [tuple(frozen.sizes[frozen.scopes.row(f)].tolist()) for f in ids]
    return Selected(Request(ids, targets, int(cells.sum())), shapes, True)


def _check_kinds(frozen: FrozenGraph, ids: Iterable[int]) -> None:
    """Refuse those whose tables could not even be addressed."""
    kinds = frozen.factors.kinds
    for f in filter(kinds.__contains__, ids if kinds else ()):
        if len(kinds[f].shape) > MAX_SCOPE or count_cells(kinds[f].shape) > _MOST_CELLS:
            raise TooExpensive(too_large(frozen.title(f), kinds[f].shape, _MOST_CELLS))


def split_constraint(frozen: FrozenGraph, id: int) -> Constraint | None:
    """The constraint with this id, if it is made of several tables."""
    constraint = frozen.factors.constraints.get(id)
    return constraint if constraint and len(constraint.ids) > 1 else None


def with_log_tables(frozen: FrozenGraph, tables: Mapping[Selection, Any]) -> FrozenGraph:
    """The graph with new numbers. A factor that is given its own leaves its tied group."""
    if not isinstance(tables, Mapping):
        raise ModelError("with_log_tables takes a dict from factors or groups to their new tables")
    store = frozen.factors.copy()
    found = [(locate(frozen.variables, frozen.factors, what), what) for what in tables]
    if len({place for place, _ in found}) < len(found):
        twice = repeated(place for place, _ in found)
        keys = [what for place, what in found if place == twice]
        raise ModelError(f"{listing(keys)} are the same here, and can't each have a table")
    # Groups go first, so that a single factor overrides its group.
    for place, what in sorted(found, key=lambda pair: not isinstance(pair[0], Group)):
        if not isinstance(place, Group) and store.caption(place):
            raise ModelError(f"{what!r} is a constraint, whose table can't be changed")
        if is_structured(tables[what]):
            replace(store, place, replacement(frozen.variables, store, place, tables[what], True))
            continue
        selected = _select_one(frozen, what)
        with Blame(partial("the new table of {!r}".format, what)):
            flat = selected.flattened(frozen, tables[what])
        replace(store, place, GroupTables(flat, selected.request.targets, None, False))
    return frozen.like(store)
