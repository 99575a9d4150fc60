"""Any factor graph as a layer, on batches whose tables differ by row."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

import factorgraph as fg
from factorgraph import ModelError
from factorgraph.models.torch import graph_rows
from factorgraph.models.torch.operators import differentiable_operator, operator
from factorgraph.models.torch.slots import Slots, Tables
from factorgraph.models.torch.tensors import as_tensor

_LOG_Z = differentiable_operator("graph_log_z", graph_rows.log_z)
_LOG_PROB = differentiable_operator("graph_log_prob", graph_rows.log_prob)
_MARGINALS = operator("graph_marginals", graph_rows.marginals)
_DECODE = operator("graph_decode", graph_rows.best_states)


class GraphCRF(nn.Module):
    """A CRF on any factor graph, whose log tables come from a network.

    The graph is planned once, with the `options` of `factorgraph.plan`. Each method takes `tables`:
    a dict from factors or groups, or their names, to tensors that replace their log tables. Each
    has that shape, and is then shared by all rows, or else has the batch axis in front. Other
    factors keep the graph's own tables. The layer has no parameters.

    Every result has the batch axis, of length 1 if no argument has one. Variables and states are
    numbered in the graph's order. The work is done on the CPU in float64.

    Results are float32, or float64 if a table is. A group whose factors differ in shape takes a
    list of tensors. States of weight zero are an error. In the other calls, a row with no possible
    state gets a warning, log Z of -inf with no gradient, and zero marginals.
    """

    def __init__(self, graph: fg.FactorGraph, **options: Any) -> None:
        super().__init__()
        if "observed" in options:
            raise ModelError("GraphCRF takes no observed=, since log Z sums over every variable")
        self._slots = Slots(fg.plan(graph, **options))

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()  # type: ignore[no-untyped-call]
        return {**state, "_slots": None, "_plan": self.plan}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        self._slots = Slots(vars(self).pop("_plan"))

    @property
    def plan(self) -> fg.Plan:
        """Print it to see what one row costs."""
        return self._slots.plan

    def extra_repr(self) -> str:
        return f"{self._slots.variables} variables, width={self.plan.width}"

    def forward(self, tables: Tables, states: Any) -> Tensor:
        """The same as `log_prob`."""
        return self.log_prob(tables, states)

    def log_z(self, tables: Tables) -> Tensor:
        """(batch,): the log of each row's total weight. Its gradient is the expected counts."""
        return _LOG_Z(*self._slots.call(tables))

    def log_prob(self, tables: Tables, states: Any) -> Tensor:
        """(batch,): log p(states), for (batch, variables) integers. A -1 is summed over."""
        gold, width = as_tensor(states, "the states"), self._slots.variables
        if gold.ndim != 2 or gold.shape[1] != width:
            raise ModelError(
                f"the states must have the shape (batch, {width}), not {tuple(gold.shape)}"
            )
        tensors, given, like = self._slots.call(tables, gold.shape[0])
        return _LOG_PROB(tensors, [*given, gold], like)

    def marginals(self, tables: Tables) -> Tensor:
        """(batch, variables, most states), with 0 past a variable's own. They carry no gradient."""
        tensors, given, like = self._slots.call(tables)
        shape = like.shape[0], self._slots.variables, self._slots.most_states
        return _MARGINALS(tensors, given, like.new_empty(shape))

    def decode(self, tables: Tables) -> Tensor:
        """(batch, variables): the states of a most probable assignment; -1 in an impossible row."""
        tensors, given, like = self._slots.call(tables)
        states = like.new_empty((like.shape[0], self._slots.variables), dtype=torch.int64)
        return _DECODE(tensors, given, states)
