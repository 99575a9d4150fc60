"""pyAgrum's models. The axes of a tensor's array run against the order of its `names`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from factorgraph.errors import ModelError
from factorgraph.graph.factor_graph import FactorGraph
from factorgraph.interop.common import add_conditional, as_network, markov_network, package
from factorgraph.io.writing.network import families
from factorgraph.util.arrays import Floats
from factorgraph.util.checks import repeated


def from_pyagrum(model: Any) -> FactorGraph:
    """From a BayesNet or a MarkovRandomField. Names and states are its strings, even "0"."""
    gum = package("pyagrum")
    if not isinstance(model, gum.BayesNet | gum.MarkovRandomField):
        raise ModelError(
            f"from_pyagrum takes a BayesNet or a MarkovRandomField, not {type(model).__name__}"
        )
    graph = FactorGraph()
    for variable in map(model.variable, sorted(model.nodes())):
        graph.add_variable(variable.name(), variable.labels())
    if isinstance(model, gum.BayesNet):
        for child in graph.variables:
            tensor = model.cpt(child)  # its names start with the child
            parents = list(tensor.names[1:])
            add_conditional(graph, parents, child, _table(tensor, [*parents, child]))
        return graph
    for nodes in sorted(map(sorted, model.factors())):
        scope = [model.variable(node).name() for node in nodes]
        graph.add_factor(scope, _table(model.factor(set(nodes)), scope))
    return graph


def _table(tensor: Any, scope: Sequence[Any]) -> Floats:
    """A gate, such as a noisy-OR, has no array, so its own `toarray` gives stray memory."""
    dense = package("pyagrum").Tensor()
    for name in reversed(scope):
        dense.add(tensor.variable(name))
    return np.array(dense.fillWith(tensor).toarray()).reshape(dense.shape[::-1])


def to_pyagrum(graph: FactorGraph) -> Any:
    """A BayesNet if the graph is one, and else a MarkovRandomField.

    Names and states become their `str`. Every factor becomes a dense table.
    """
    gum = package("pyagrum")
    if (network := as_network(graph)) is not None:
        model = gum.BayesNet()
        names = _declare(model, network)
        for child, family in zip(names, families(network), strict=True):
            parents = [names[v] for v in family.parents]
            table = family.table()
            for parent in parents:
                model.addArc(parent, child)
            _fill(model.cpt(child), [*parents, child], table)
        return model
    plain, tables = markov_network(graph)
    model = gum.MarkovRandomField()
    _declare(model, plain)
    model.beginTopologyTransformation()
    for scope, table in tables:
        texts = list(map(str, scope))
        model.addFactor(texts)
        _fill(model.factor(texts), texts, table)
    model.endTopologyTransformation()
    return model


def _declare(model: Any, graph: FactorGraph) -> list[str]:
    """Add the variables, and give their names."""
    names = _texts(graph.variables, "two variables")
    for name, variable in zip(names, graph.variables.values(), strict=True):
        labels = _texts(variable.states, f"two states of {variable.name!r}")
        model.add(package("pyagrum").LabelizedVariable(name, name, labels))
    return names


def _texts(values: Iterable[Any], what: str) -> list[str]:
    texts = list(map(str, values))
    if len(set(texts)) < len(texts):
        raise ModelError(f"pyAgrum takes only text, and {what} are both spelt {repeated(texts)}")
    return texts


def _fill(tensor: Any, scope: list[str], table: Floats) -> None:
    axes = [scope.index(name) for name in tensor.names[::-1]]
    tensor.fillWith(table.transpose(axes).ravel().tolist())
