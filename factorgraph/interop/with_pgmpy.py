"""pgmpy's discrete models. A conditional table there has its child's axis first."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from factorgraph.errors import ModelError
from factorgraph.graph.factor_graph import FactorGraph
from factorgraph.interop.common import (
    add_conditional,
    as_network,
    check_families,
    markov_network,
    package,
)
from factorgraph.io.writing.network import families
from factorgraph.util.arrays import Floats
from factorgraph.util.checks import listing
from factorgraph.util.labels import Name


def from_pgmpy(model: Any) -> FactorGraph:
    """From a DiscreteBayesianNetwork, a DiscreteMarkovNetwork, a FactorGraph or a JunctionTree.

    Names and states are kept as they are. Every variable needs its table, or some factor.
    """
    models, discrete = package("pgmpy.models"), package("pgmpy.factors.discrete")
    is_directed = isinstance(model, models.DiscreteBayesianNetwork)
    undirected = models.DiscreteMarkovNetwork, models.FactorGraph, models.ClusterGraph
    if not is_directed and not isinstance(model, undirected):
        raise ModelError(
            "from_pgmpy takes a DiscreteBayesianNetwork with its tables, a DiscreteMarkovNetwork, "
            f"a FactorGraph or a JunctionTree, not {type(model).__name__}"
        )
    factors = model.cpds if is_directed else model.factors
    states: dict[Name, Any] = {}
    for factor in factors:
        if not isinstance(factor, discrete.DiscreteFactor):
            raise ModelError(f"the model has a {type(factor).__name__}, and only tables are read")
        for name in factor.variables:
            if name not in states or (is_directed and name == factor.variable):
                states[name] = factor.state_names[name]

    graph = FactorGraph()
    tabled = {factor.variable: factor for factor in factors} if is_directed else states
    for name in _variables(model, states):
        if name not in tabled:
            raise ModelError(f"{name!r} has no table; fit the model, or add its tables, first")
        graph.add_variable(name, states[name])
    if not is_directed:
        for factor in factors:
            graph.add_factor(list(factor.variables), _table(factor, states))
        return graph
    for child in graph.variables:
        cpd = tabled[child]
        add_conditional(graph, cpd.variables[1:], child, np.moveaxis(_table(cpd, states), 0, -1))
    return graph


def _variables(model: Any, states: dict[Name, Any]) -> list[Name]:
    """In the model's order. The nodes of a cluster graph are clusters."""
    models = package("pgmpy.models")
    if isinstance(model, models.ClusterGraph):
        return list(dict.fromkeys(itertools.chain(*model.nodes, states)))
    if isinstance(model, models.FactorGraph):  # its other nodes are factors, or their names
        return list(states)
    return list(dict.fromkeys(itertools.chain(model.nodes, states)))


def _table(factor: Any, states: dict[Name, Any]) -> Floats:
    """With each axis in the order of its variable's states, which another factor may have set."""
    table = np.asarray(factor.values, np.float64)
    for axis, name in enumerate(factor.variables):
        own = {label: i for i, label in enumerate(factor.state_names[name])}
        if own.keys() != set(states[name]):
            raise ModelError(
                f"{name!r} has the states {listing(states[name])} in one table, and "
                f"{listing(own)} in that on [{listing(factor.variables)}]"
            )
        table = table.take([own[label] for label in states[name]], axis)
    return table


def to_pgmpy(graph: FactorGraph) -> Any:
    """A DiscreteBayesianNetwork if the graph is one, and else a DiscreteMarkovNetwork.

    Names and states are kept as they are. Every factor becomes a dense table.
    """
    models, discrete = package("pgmpy.models"), package("pgmpy.factors.discrete")
    if (network := as_network(graph)) is not None:
        model, names = models.DiscreteBayesianNetwork(), list(network.variables)
        model.add_nodes_from(names)
        check_families(nodes := families(network))
        for family in nodes:
            child, parents = family.child.name, [names[v] for v in family.parents]
            table = np.moveaxis(family.table(), -1, 0)
            rows, labels = table.reshape(len(table), -1), _labels(network, [child, *parents])
            model.add_edges_from([(parent, child) for parent in parents])
            cpd = discrete.TabularCPD(child, len(rows), rows, parents, table.shape[1:], labels)
            model.cpds.append(cpd)  # add_cpds would search all the others
        return model
    plain, tables = markov_network(graph)
    model = models.DiscreteMarkovNetwork()
    model.add_nodes_from(list(plain.variables))
    for scope, table in tables:
        model.add_edges_from(list(itertools.combinations(scope, 2)))
        model.factors.append(
            discrete.DiscreteFactor(scope, table.shape, table, _labels(plain, scope))
        )
    return model


def _labels(graph: FactorGraph, scope: list[Name]) -> dict[Name, list[Any]]:
    return {name: list(graph.variables[name].states) for name in scope}
