"""pgmpy's tables, for static and dynamic models. A conditional one has its child's axis first."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from factorgraph.errors import ModelError
from factorgraph.graph.factor_graph import FactorGraph
from factorgraph.interop.common import package
from factorgraph.util.arrays import Floats
from factorgraph.util.checks import listing
from factorgraph.util.labels import Label, Name


def check_is_table(factor: Any) -> None:
    if not isinstance(factor, package("pgmpy.factors.discrete").DiscreteFactor):
        raise ModelError(f"the model has a {type(factor).__name__}, and only tables are read")


def aligned(
    values: Any,
    scope: Sequence[Name],
    labels: Mapping[Any, Sequence[Label]],
    states: Mapping[Any, Sequence[Label]],
) -> Floats:
    """A table whose axes have these `labels`, with each put in the order of the `states`."""
    table = np.asarray(values, np.float64)
    for axis, name in enumerate(scope):
        own = {label: i for i, label in enumerate(labels[name])}
        if own.keys() != set(states[name]):
            raise ModelError(
                f"{name!r} has the states {listing(states[name])} in one table, and "
                f"{listing(own)} in that on [{listing(scope)}]"
            )
        table = table.take([own[label] for label in states[name]], axis)
    return table


def as_cpd(graph: FactorGraph, parents: Sequence[Name], child: Name, table: Floats) -> Any:
    """The TabularCPD of a table on the parents and then the child."""
    table = np.moveaxis(table, -1, 0)
    rows, labels = table.reshape(len(table), -1), labels_of(graph, [child, *parents])
    tabular = package("pgmpy.factors.discrete").TabularCPD
    return tabular(child, len(rows), rows, parents, table.shape[1:], labels)


def labels_of(graph: FactorGraph, scope: Sequence[Name]) -> dict[Name, list[Label]]:
    return {name: list(graph.variables[name].states) for name in scope}
