"""A graph as the Bayesian network that other tools know: a conditional table for each variable."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from factorgraph.errors import ModelError, TooExpensive, warn
from factorgraph.graph.factor_graph import FactorGraph, frozen_graph
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.graph.helper_variables import dense_table
from factorgraph.graph.kinds.base import Kind
from factorgraph.graph.network import QUIET_SLACK, structure_of
from factorgraph.graph.views import Variable
from factorgraph.io.writing.potentials import Potentials
from factorgraph.util.arrays import Floats


class Family(NamedTuple):
    """A variable, and the id of its conditional table. `parents` are places among the variables."""

    child: Variable
    parents: list[int]
    frozen: FrozenGraph
    id: int
    potentials: Potentials

    @property
    def kind(self) -> Kind | None:
        return self.frozen.factors.kinds.get(self.id)

    def table(self) -> Floats:
        """Its probabilities, on the axes of the parents and then the child."""
        structure, f = structure_of(self.frozen), self.id
        store, sizes = self.frozen.factors, self.frozen.sizes
        try:
            if f in store.constraints and f not in structure.constraint_of:
                logs = dense_table(store, sizes, store.constraints[f])
                table = self.potentials.from_logs(f, logs)
            else:
                table = self.potentials.of(f)
        except TooExpensive as error:
            raise TooExpensive(f"the table of {self.child.name!r} is too large: {error}") from None
        axis = structure.scopes[f].index(self.frozen.variables.index[self.child.name])
        return table if axis == table.ndim - 1 else np.moveaxis(table, axis, -1)


def flaw_of(graph: FactorGraph) -> str | None:
    """Why other tools can't take it as a Bayesian network."""
    return structure_of(frozen_graph(graph)).flaw if graph.variables else "it has no variables"


def families(graph: FactorGraph) -> list[Family]:
    """In the order of the variables."""
    if flaw := flaw_of(graph):
        raise ModelError(f"this format holds a Bayesian network, and the graph is none: {flaw}")
    frozen = frozen_graph(graph)
    structure = structure_of(frozen)
    if structure.rounding > QUIET_SLACK:
        row = structure.worst_row
        warn(f"{row}; the tables go out as they are, and another tool may scale them")
    position = {v: i for i, v in enumerate(frozen.visible.tolist())}
    found, tables = [], Potentials(frozen)
    for v, variable in zip(position, graph.variables.values(), strict=True):
        f = structure.table_of[v]
        parents = [position[u] for u in structure.scopes[f] if u != v]
        found.append(Family(variable, parents, frozen, f, tables))
    return found
