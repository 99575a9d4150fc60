"""pgmpy's discrete models. A conditional table there has its child's axis first."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from factorgraph.errors import ModelError
from factorgraph.graph.factor_graph import FactorGraph
from factorgraph.interop.common import (
    add_conditional,
    as_network,
    check_families,
    is_dynamic,
    markov_network,
    package,
)
from factorgraph.interop.pgmpy_tables import aligned, as_cpd, check_is_table, labels_of
from factorgraph.io.writing.network import families
from factorgraph.util.arrays import Floats
from factorgraph.util.labels import Name

if TYPE_CHECKING:
    from factorgraph.models.dynamic.model import Dynamic


def from_pgmpy(model: Any) -> Any:
    """From a DiscreteBayesianNetwork, a DiscreteMarkovNetwork, a FactorGraph or a JunctionTree.

    Names and states are kept as they are. Every variable needs its table, or some factor.
    A DynamicBayesianNetwork gives a `models.Dynamic`, in which the past of "z" is "z_before".

    In such a network, a variable with no parent in the past needs only one table. You need not
    call `initialize_initial_state`, which in pgmpy 1.1.2 can swap the parents of a copied table.
    """
    models = package("pgmpy.models")
    if isinstance(model, models.DynamicBayesianNetwork):
        from factorgraph.interop.pgmpy_dynamic import from_dynamic_network

        return from_dynamic_network(model)
    is_directed = isinstance(model, models.DiscreteBayesianNetwork)
    undirected = models.DiscreteMarkovNetwork, models.FactorGraph, models.ClusterGraph
    if not is_directed and not isinstance(model, undirected):
        raise ModelError(
            "from_pgmpy takes a DiscreteBayesianNetwork or a DynamicBayesianNetwork with its "
            "tables, a DiscreteMarkovNetwork, a FactorGraph or a JunctionTree, not "
            f"{type(model).__name__}"
        )
    factors = model.cpds if is_directed else model.factors
    states: dict[Name, Any] = {}
    for factor in factors:
        check_is_table(factor)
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
    return aligned(factor.values, factor.variables, factor.state_names, states)


def to_pgmpy(graph: FactorGraph | Dynamic) -> Any:
    """A DiscreteBayesianNetwork if the graph is one, and else a DiscreteMarkovNetwork.

    Names and states are kept as they are. Every factor becomes a dense table.
    A `models.Dynamic` gives a DynamicBayesianNetwork, or a ModelError if that can't hold it.

    That takes a model which unrolls to a Bayesian network, with the same variables at every time.
    An arrow that only one slice has goes into both. For other models, convert `unroll(length)`.
    """
    if is_dynamic(graph):
        from factorgraph.interop.pgmpy_dynamic import to_dynamic_network

        return to_dynamic_network(graph)
    return _static_model(cast(FactorGraph, graph))


def _static_model(graph: FactorGraph) -> Any:
    models, discrete = package("pgmpy.models"), package("pgmpy.factors.discrete")
    if (network := as_network(graph)) is not None:
        model, names = models.DiscreteBayesianNetwork(), list(network.variables)
        model.add_nodes_from(names)
        check_families(nodes := families(network))
        for family in nodes:
            child, parents = family.child.name, [names[v] for v in family.parents]
            model.add_edges_from([(parent, child) for parent in parents])
            cpd = as_cpd(network, parents, child, family.table())
            model.cpds.append(cpd)  # add_cpds would search all the others
        return model
    plain, tables = markov_network(graph)
    model = models.DiscreteMarkovNetwork()
    model.add_nodes_from(list(plain.variables))
    for scope, table in tables:
        model.add_edges_from(list(itertools.combinations(scope, 2)))
        model.factors.append(
            discrete.DiscreteFactor(scope, table.shape, table, labels_of(plain, scope))
        )
    return model
