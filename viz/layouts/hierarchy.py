"""Bayesian networks and trees, from the top down."""

from __future__ import annotations

import math

import networkx as nx

from factorgraph.viz.layouts.sugiyama import in_layers
from factorgraph.viz.scene.nodes import Node, Scene, bounds, line_up, shift

_WIDEST = 1250.0  # points in a layer of named nodes
_DEEPEST = 60  # layers; more would draw as a hairline


def arrange(scene: Scene) -> bool:
    """False if the scene has neither arrows without a cycle nor the shape of a forest."""
    flow = _directed(scene) or _rooted(scene)
    if flow is None or nx.dag_longest_path_length(flow) > 2 * _DEEPEST:
        return False
    # A factor that leads to one variable sits right above it, and the two move as one.
    crowns = {
        v: above[0]
        for v in scene.variables.values()
        if len(above := list(flow.pred[v])) == 1 and flow.out_degree[above[0]] == 1
    }
    groups = {v: _group(scene, v, crowns.get(v)) for v in scene.variables.values()}
    owner = {node: v for v, group in groups.items() for node in group}
    groups |= {f: [f] for f in scene.factors.values() if f not in owner}
    dag = nx.DiGraph()
    dag.add_nodes_from(groups)
    neighbours = [(a, b, owner.get(a, a), owner.get(b, b)) for a, b in flow.edges]
    dag.add_edges_from((upper, lower) for _, _, upper, lower in neighbours if upper is not lower)
    boxes = {head: bounds(group) for head, group in groups.items()}
    area = sum((b[2] - b[0] + scene.spacing) * (b[3] - b[1] + 30) for b in boxes.values())
    widest = max(_WIDEST, 2.2 * math.sqrt(area))
    found = in_layers(dag, boxes, gap=scene.spacing, widest=widest, aspect=scene.aspect)
    for head, group in groups.items():
        shift(group, *found.places[head])
    for a, b, upper, lower in neighbours:
        if upper is not lower:
            points = [a.at, *found.ways[upper, lower], b.at]
            scene.routes[(b, a) if b.kind == "factor" else (a, b)] = [
                points if b.kind == "factor" else points[::-1]
            ]
    return True


def _directed(scene: Scene) -> nx.DiGraph | None:
    """Parent -> table -> child, if most variables have a conditional table. Other factors hang."""
    factors = scene.factors.values()
    if 2 * sum(f.child is not None for f in factors) < sum(len(f.neighbours) > 1 for f in factors):
        return None
    flow = nx.DiGraph()
    flow.add_nodes_from(scene.nodes)
    flow.add_edges_from((f, v) if v is f.child else (v, f) for f in factors for v in f.neighbours)
    return flow if flow and nx.is_directed_acyclic_graph(flow) else None


def _rooted(scene: Scene) -> nx.DiGraph | None:
    """A forest's edges, away from the variable at the centre of each tree."""
    graph = scene.bipartite()
    if not graph or not nx.is_forest(graph):
        return None
    flow = nx.DiGraph()
    flow.add_nodes_from(graph)
    seen: set[Node] = set()
    for first in scene.variables.values():
        if first not in seen:
            depths = nx.single_source_shortest_path_length(graph, first)
            seen.update(depths)
            end = max(depths, key=depths.__getitem__)
            longest = max(nx.single_source_shortest_path(graph, end).values(), key=len)
            centre = longest[len(longest) // 2]
            # The first variable is the root that its author meant, unless that makes a deep tree.
            root = first if depths[end] <= len(longest) // 2 + 2 else centre
            flow.add_edges_from(
                nx.bfs_edges(graph, root if root.kind == "variable" else root.neighbours[0])
            )
    return flow


def _group(scene: Scene, v: Node, crown: Node | None) -> list[Node]:
    """A variable at the origin, its crown above it, and its other unary factors to the left."""
    beside = [factor for factor in v.unary if factor is not crown]
    for factor in beside:
        factor.side = (-1, 0)
    line_up(beside, (0, 0), upright=True)
    shift(beside, -v.size[0] / 2 - 0.8 * scene.spacing - bounds(beside)[2], 0)
    if beside and bounds(beside)[1] < -v.size[1] / 2:
        shift(beside, 0, -v.size[1] / 2 - bounds(beside)[1])
    if crown is None:
        return [v, *beside]
    crown.y = v.size[1] / 2 + scene.spacing + crown.size[1] / 2
    return [v, crown, *beside]
