"""A factor or a group, as users name one, found in a frozen model."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from factorgraph.errors import ModelError
from factorgraph.execution.requests import Request
from factorgraph.graph.editing import replace
from factorgraph.graph.factor_store import Group
from factorgraph.graph.frozen_graph import Model
from factorgraph.graph.lookup import Selection, locate
from factorgraph.graph.table_input import as_floats, as_logs
from factorgraph.util.arrays import Floats, offsets
from factorgraph.util.checks import repeated
from factorgraph.util.labels import Name

__all__ = ["Selected", "Selection", "constraint_scope", "select", "with_log_tables"]


class Selected(NamedTuple):
    """Some factors, and how their tables lie in a flat array: `shapes` has one, or one each."""

    request: Request
    shapes: list[tuple[int, ...]]
    ragged: bool

    def shaped(self, flat: Floats) -> Any:
        if not self.ragged:
            return flat.reshape(self.shapes[0])
        parts = np.split(flat, self.request.targets)[1:]
        return [part.reshape(shape) for part, shape in zip(parts, self.shapes, strict=True)]

    def flattened(self, tables: Any) -> Floats:
        arrays = [as_floats(table) for table in (tables if self.ragged else [tables])]
        given = [array.shape for array in arrays]
        if given != self.shapes:
            given_shape, needed = (
                (given, self.shapes) if self.ragged else (given[0], self.shapes[0])
            )
            raise ModelError(f"the shape is {given_shape}, but it must stay {needed}")
        return np.concatenate([np.empty(0), *(as_logs(array, logs=True) for array in arrays)])


class Several(NamedTuple):
    """Selections whose flat arrays lie end to end, so that one inference serves them all."""

    request: Request
    parts: list[Selected]

    def shaped(self, flat: Floats) -> list[Any]:
        pieces = np.split(flat, np.cumsum([part.request.size for part in self.parts], dtype=int))
        return [part.shaped(piece) for part, piece in zip(self.parts, pieces, strict=False)]


def select(model: Model, what: Selection | list[Selection]) -> Selected | Several:
    if not isinstance(what, list):
        return _select_one(model, what)
    parts = [_select_one(model, each) for each in what]
    ptr, none = offsets(np.array([p.request.size for p in parts], int)), np.empty(0, np.int64)
    ids = np.concatenate([none, *(part.request.factors for part in parts)])
    targets = np.concatenate([none, *(p.request.targets + ptr[i] for i, p in enumerate(parts))])
    if len(np.unique(ids)) < len(ids):
        raise ModelError(f"factor {repeated(ids.tolist())} is listed twice, perhaps within a group")
    order = ids.argsort()
    return Several(Request(ids[order], targets[order], int(ptr[-1])), parts)


def _select_one(model: Model, what: Selection) -> Selected:
    found = locate(model.variables, model.factors, what)
    if isinstance(found, Group):
        return _select_group(model, found)
    if constraint_scope(model, found) is not None:
        raise ModelError(
            f"{what!r} is a constraint with no table of its own; ask for the joint of its variables"
        )
    shape = tuple(model.sizes[model.scopes.row(found)].tolist())
    request = Request(np.array([found]), np.zeros(1, np.int64), math.prod(shape))
    return Selected(request, [shape], False)


def _select_group(model: Model, group: Group) -> Selected:
    ids = model.factors.members(group)
    cells = model.cells[ids]
    targets = np.zeros(len(ids), np.int64) if group.tied else offsets(cells)[:-1]
    if group.shape is not None:
        shape = group.shape if group.tied else (len(ids), *group.shape)
        return Selected(Request(ids, targets, math.prod(shape)), [shape], False)
    shapes = [tuple(model.sizes[model.scopes.row(f)].tolist()) for f in ids]
    return Selected(Request(ids, targets, int(cells.sum())), shapes, True)


def constraint_scope(model: Model, what: Selection) -> list[Name] | None:
    """The variables of a constraint that is made of several tables; None for any other factor."""
    found = locate(model.variables, model.factors, what)
    constraint = None if isinstance(found, Group) else model.factors.constraints.get(found)
    if constraint is None or len(constraint.rows) == 1:
        return None
    return list(model.variables.named(constraint.scope))


def with_log_tables(model: Model, tables: Mapping[Selection, Any]) -> Model:
    """The model with new numbers. A factor that is set apart from its tied group leaves the tie."""
    if not isinstance(tables, Mapping):
        raise ModelError("with_log_tables takes a dict from factors or groups to their new tables")
    store = model.factors.copy()
    found = [(locate(model.variables, model.factors, what), what) for what in tables]
    # Groups go first, so that a single factor overrides its group.
    for place, what in sorted(found, key=lambda pair: not isinstance(pair[0], Group)):
        if place in store.constraints:
            raise ModelError(f"{what!r} is a constraint, whose table can't be changed")
        selected = _select_one(model, what)
        try:
            for f in selected.request.factors[:1]:
                model.variables.check_labels(tables[what], store.scope(f))
            flat = selected.flattened(tables[what])
        except ModelError as error:
            raise ModelError(f"the new table of {what!r}: {error}") from None
        replace(store, place, selected.request.targets, flat)
    return Model(model.variables, store, model.attrs)
