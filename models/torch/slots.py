"""From a dict of tensors to the arguments of `GraphCRF`'s operators.

`torch.compile` traces this code, so what it does with names is a look into plain data.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import torch
from torch import Tensor

from factorgraph import ModelError, Plan
from factorgraph.graph.factor_store import Group
from factorgraph.graph.lookup import Selection, locate
from factorgraph.inference.refusals import planner_of
from factorgraph.models.torch.graph_rows import LayerPlan
from factorgraph.models.torch.tensors import key_to

Tables: TypeAlias = Mapping[Selection, Any]


class _Slot(NamedTuple):
    """Where a tensor goes, as `LayerPlan` numbers places, and its shape without the batch axis."""

    place: int
    shape: tuple[int, ...]


class _Call(NamedTuple):
    """An operator's arguments, and an empty tensor with a float for each row."""

    tables: list[Tensor]
    given: list[Tensor]
    like: Tensor


class Slots:
    """The places and shapes of a plan's tables."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self._key = plan, key_to(LayerPlan(plan))
        self._frozen = frozen = planner_of(plan).task.graph
        self.variables = len(frozen.visible)
        self.most_states = int(frozen.sizes[frozen.visible].max(initial=0))
        self._group_numbers = {group: i for i, group in enumerate(frozen.factors.groups)}
        self._named = {
            name: self._find(name)
            for name, found in frozen.factors.index.items()
            if isinstance(found, Group) or not frozen.factors.caption(found)
        }

    def call(self, tables: Tables, count: int | None = None) -> _Call:
        """The shapes are checked here, and the values in the operator."""
        if not isinstance(tables, Mapping | torch.nn.ParameterDict):
            raise ModelError("tables must be a dict from factors or groups to tensors")
        tensors, places = [], []
        for what, given in tables.items():
            for slot, tensor in self._filled(what, given):
                if has_rows := tensor.ndim != len(slot.shape) or tensor.shape != slot.shape:
                    count = _count_rows(what, tensor, slot.shape, count)
                tensors.append(tensor)
                places += [slot.place, int(has_rows)]
        header = torch.tensor(places, dtype=torch.int64, device="cpu")
        return _Call(tensors, [self._key, header], _empty(tensors, 1 if count is None else count))

    def _filled(self, what: Selection, given: Any) -> list[tuple[_Slot, Tensor]]:
        slots = self._named.get(what) if isinstance(what, str) else None
        slots = self._find(what) if slots is None else slots
        if isinstance(slots, _Slot):
            slots, given = [slots], [given]
        elif not isinstance(given, list | tuple) or len(given) != len(slots):
            raise ModelError(
                f"the factors of {what!r} differ in shape, so it takes a list of their tensors"
            )
        if not all(isinstance(each, Tensor) and each.is_floating_point() for each in given):
            raise ModelError(f"the table of {what!r} must be a tensor of floats")
        return list(zip(slots, given, strict=True))

    def _find(self, what: Selection) -> _Slot | list[_Slot]:
        """One for a factor or a group, or one for each factor of a group whose shapes differ."""
        frozen, factors = self._frozen, self._frozen.factors
        found = locate(frozen.variables, factors, what)
        if not isinstance(found, Group):
            if factors.caption(found):
                raise ModelError(f"{what!r} is a constraint, whose table can't be changed")
            return self._of_factor(found)
        members = factors.members(found)
        if found.shape is None:
            return list(map(self._of_factor, members.tolist()))
        shape = found.shape if found.tied else (len(members), *found.shape)
        return _Slot(-1 - self._group_numbers[found], shape)

    def _of_factor(self, f: int) -> _Slot:
        return _Slot(f, tuple(self._frozen.sizes[self._frozen.scopes.row(f)].tolist()))


def _empty(tables: list[Tensor], count: int) -> Tensor:
    """On the first table's device, in the most precise of their types and float32."""
    if not tables:
        return torch.empty(count)
    kind = torch.float32
    for each in tables:
        kind = torch.promote_types(kind, each.dtype)
    return tables[0].new_empty(count, dtype=kind)


def _count_rows(what: Selection, table: Tensor, shape: tuple[int, ...], count: int | None) -> int:
    """The length of a table's batch axis, which must be `count` if that is known."""
    if table.ndim and table.shape[1:] == shape and (count is None or table.shape[0] == count):
        return table.shape[0]
    rows = ", ".join(map(str, ["batch" if count is None else count, *shape]))
    raise ModelError(
        f"the table of {what!r} must have the shape {shape} or ({rows}), not {tuple(table.shape)}"
    )
