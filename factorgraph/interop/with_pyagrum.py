"""pyAgrum's models. The axes of a tensor's array run against the order of its `names`."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from factorgraph.errors import ModelError, TooExpensive
from factorgraph.graph.factor_graph import FactorGraph
from factorgraph.graph.kind_input import Made
from factorgraph.graph.kinds.base import MAX_TABLE_CELLS, too_large
from factorgraph.graph.kinds.noisy_or import NoisyOrKind
from factorgraph.interop.common import (
    add_conditional,
    as_network,
    check_families,
    is_dynamic,
    markov_network,
    package,
)
from factorgraph.interop.pyagrum_gates import gate_of
from factorgraph.io.writing.network import Family, families
from factorgraph.util.arrays import Floats
from factorgraph.util.checks import repeated
from factorgraph.util.labels import Name
from factorgraph.util.room import check_room

_MOST_TABULATED = 2**16  # cells, up to which a table serves better than a gate
_MOST_CELLS = 2**63  # pyAgrum counts a gate's cells in 64 bits.
_LEAST_WEIGHT = 1e-300  # pyAgrum refuses a weight of 0, and this one gives the same cells.


def from_pyagrum(model: Any) -> FactorGraph:
    """From a BayesNet or a MarkovRandomField. Names and states are its strings, even "0".

    Noisy-OR and noisy-AND nodes become noisy gates, as do wide OR, AND, EXISTS, FORALL, MAX and MIN
    nodes. Any other becomes its table, or raises TooExpensive if that would pass 2^24 cells.
    """
    gum = package("pyagrum")
    if not isinstance(model, gum.BayesNet | gum.MarkovRandomField):
        raise ModelError(
            f"from_pyagrum takes a BayesNet or a MarkovRandomField, not {type(model).__name__}"
        )
    graph = FactorGraph()
    for variable in map(model.variable, sorted(model.nodes())):
        graph.add_variable(variable.name(), variable.labels())
    if isinstance(model, gum.BayesNet):
        tensors = {child: model.cpt(child) for child in graph.variables}
        gates = {child: _gate(tensor) for child, tensor in tensors.items()}
        cells = sum(math.prod(tensors[child].shape) for child, gate in gates.items() if not gate)
        check_room("the tables of this network", cells=cells)
        for child, tensor in tensors.items():
            parents = list(tensor.names[1:])  # Its names start with the child.
            table = gates[child] or _table(tensor, [*parents, child])
            add_conditional(graph, parents, child, table)
        return graph
    for nodes in sorted(map(sorted, model.factors())):
        scope = [model.variable(node).name() for node in nodes]
        graph.add_factor(scope, _table(model.factor(set(nodes)), scope))
    return graph


def _gate(tensor: Any) -> Made | None:
    """None for what is to be a table. A noisy gate stores its weights, an aggregator nothing."""
    shape, stored = (*tensor.shape[1:], tensor.shape[0]), tensor.memoryFootprint() // 8
    cells = math.prod(shape)
    if stored >= cells or (not stored and cells <= _MOST_TABULATED):
        return None
    if kind := gate_of(tensor, shape):
        return Made(kind)
    if cells > MAX_TABLE_CELLS:
        what = f"pyAgrum's gate for {tensor.names[0]!r} is no noisy-OR or noisy-MAX, so it"
        raise TooExpensive(
            f"{too_large(what, shape, MAX_TABLE_CELLS)}; split it into gates with fewer parents, "
            "or for a sum or a count, leave it out and add it here with constraints.total"
        )
    return None


def _table(tensor: Any, scope: Sequence[Any]) -> Floats:
    """A gate, such as a noisy-OR, has no array, so its own `toarray` gives stray memory."""
    dense = package("pyagrum").Tensor()
    for name in reversed(scope):
        dense.add(tensor.variable(name))
    return np.array(dense.fillWith(tensor).toarray()).reshape(dense.shape[::-1])


def to_pyagrum(graph: FactorGraph) -> Any:
    """A BayesNet if the graph is one, and else a MarkovRandomField.

    Names and states become their `str`. Every factor becomes a dense table, but for a network's
    wide noisy-OR in which each variable's second state means on.
    """
    gum = package("pyagrum")
    if is_dynamic(graph):
        raise ModelError(
            "to_pyagrum takes a FactorGraph, not a Dynamic; for T times, use "
            "to_pyagrum(model.unroll(T))"
        )
    if (network := as_network(graph)) is not None:
        model = gum.BayesNet()
        nodes = families(network)
        gates = {node.child.name: node.kind for node in nodes if _stays_a_gate(node)}
        check_families(node for node in nodes if node.child.name not in gates)
        names = _declare(model, network, gates)
        for child, family in zip(names, nodes, strict=True):
            parents = [names[v] for v in family.parents]
            if gate := gates.get(family.child.name):
                for parent, strength in zip(parents, gate.fields["strengths"], strict=True):
                    model.addWeightedArc(parent, child, max(strength, _LEAST_WEIGHT))
                continue
            table = family.table()
            for parent in parents:
                model.addArc(parent, child)
            _fill(model.cpt(child), [*parents, child], table)
        return model
    plain, tables = markov_network(graph)
    model = gum.MarkovRandomField()
    _declare(model, plain, {})
    model.beginTopologyTransformation()
    for scope, table in tables:
        texts = list(map(str, scope))
        model.addFactor(texts)
        _fill(model.factor(texts), texts, table)
    model.endTopologyTransformation()
    return model


def _stays_a_gate(family: Family) -> bool:
    kind = family.kind
    if not isinstance(kind, NoisyOrKind) or not kind.fields["on"].all():
        return False
    return _MOST_TABULATED < math.prod(kind.shape) <= _MOST_CELLS


def _declare(model: Any, graph: FactorGraph, gates: Mapping[Name, Any]) -> list[str]:
    """Add the variables, each as a noisy-OR if it has one of the `gates`, and give their names."""
    names = _texts(graph.variables, "two variables")
    for name, variable in zip(names, graph.variables.values(), strict=True):
        labels = _texts(variable.states, f"two states of {variable.name!r}")
        theirs = package("pyagrum").LabelizedVariable(name, name, labels)
        if gate := gates.get(variable.name):
            model.addNoisyORNet(theirs, gate.fields["leak"].item())
        else:
            model.add(theirs)
    return names


def _texts(values: Iterable[Any], what: str) -> list[str]:
    texts = list(map(str, values))
    if len(set(texts)) < len(texts):
        raise ModelError(f"pyAgrum takes only text, and {what} are both spelt {repeated(texts)}")
    return texts


def _fill(tensor: Any, scope: list[str], table: Floats) -> None:
    axes = [scope.index(name) for name in tensor.names[::-1]]
    tensor.fillWith(table.transpose(axes).ravel().tolist())
