"""Finds the conditional tables of a scene, which are drawn with an arrow to their child."""

from __future__ import annotations

from typing import Any

import networkx as nx
import numpy as np

from factorgraph import Factor, FactorGraph
from factorgraph.util.labels import as_tuples
from factorgraph.viz.scene.nodes import Node
from factorgraph.viz.scene.scene import Scene

_TOLERANCE = 1e-5  # published tables are rounded


def direct(scene: Scene, graph: FactorGraph) -> None:
    """Give each table its child: the one in its attrs, or the one that its numbers show."""
    factors = {node: graph.factor(id) for id, node in scene.factors.items()}
    for node, factor in factors.items():
        child_name = child_of(factor)
        node.child = next((v for v in node.neighbours if v.key == child_name), None)
    if "window" not in graph.attrs and not any(f.child for f in factors if len(f.neighbours) > 1):
        for child, table in _network(scene, factors).items():
            table.child = child


def child_of(factor: Factor) -> Any:
    """The name in its attrs, if any."""
    return as_tuples(factor.attrs.get("child"))


def _network(scene: Scene, factors: dict[Node, Factor]) -> dict[Node, Node]:
    """Each variable's table, if the factors whose rows sum to 1 make a Bayesian network."""
    tables: dict[Node, Node] = {}
    for node in sorted(factors, key=lambda f: (-len(f.neighbours), f.child is None)):
        if node.neighbours and _is_conditional(factors[node]):
            rival = tables.setdefault(node.neighbours[-1], node) is not node
            if rival and len(node.neighbours) > 1:  # a second unary factor is only a likelihood
                return {}
    flow = nx.DiGraph(
        (parent, v) for v, table in tables.items() for parent in table.neighbours[:-1]
    )
    complete = all(v in tables or v.dashed for v in scene.variables.values())
    return tables if flow and complete and nx.is_directed_acyclic_graph(flow) else {}


def _is_conditional(factor: Factor) -> bool:
    if factor.constraint:
        return False
    if kind := factor._graph._factors.kinds.get(factor.id):
        return abs(kind.worst_row(len(kind.shape) - 1) - 1) < _TOLERANCE
    return bool(np.abs(np.logaddexp.reduce(factor.log_table, axis=-1)).max() < _TOLERANCE)
