"""Finds the conditional tables of a scene, which are drawn with an arrow to their child."""

from __future__ import annotations

from typing import Any

from factorgraph import Factor, FactorGraph
from factorgraph.graph.factor_graph import frozen_graph
from factorgraph.graph.network import structure_of
from factorgraph.util.labels import as_tuples
from factorgraph.viz.scene.scene import Scene


def direct(scene: Scene, graph: FactorGraph) -> None:
    """Give each table its child: the one in its attrs, or the one that its numbers show."""
    for id, node in scene.factors.items():
        child_name = child_of(graph.factor(id))
        node.child = next((v for v in node.neighbours if v.key == child_name), None)
    wide = [node for node in scene.factors.values() if len(node.neighbours) > 1]
    if "window" in graph.attrs or all(node.child for node in wide):
        return
    frozen = frozen_graph(graph)
    structure = structure_of(frozen)
    if structure.flaw and any(node.child for node in wide):
        return
    for v, id in structure.arrows(frozen.children).items():
        if id in scene.factors and id not in structure.constraint_of:
            scene.factors[id].child = scene.variables[frozen.variables.names[v]]


def child_of(factor: Factor) -> Any:
    """The name in its attrs, if any."""
    return as_tuples(factor.attrs.get("child"))
