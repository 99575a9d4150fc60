"""Bayesian networks and trees, from the top down."""

from __future__ import annotations

import math

import networkx as nx

from factorgraph.viz.layouts.sugiyama import Layered, in_layers
from factorgraph.viz.scene.geometry import Box, Point
from factorgraph.viz.scene.nodes import Node, bounds, line_up, shift
from factorgraph.viz.scene.scene import Scene

_WIDEST = 1250.0  # points in a layer of named nodes
_DEEPEST = 60  # layers; more would draw as a hairline


def arrange(scene: Scene, insist: bool = False) -> bool:
    """It suits arrows without a cycle, and a forest."""
    flow = _directed(scene) or _rooted(scene, insist)
    if flow is None or (not insist and nx.dag_longest_path_length(flow) > 2 * _DEEPEST):
        return False
    joints = _bridge_joints(flow)
    # A factor that leads to one variable sits right above it, and the two move as one.
    crowns = {
        v: above[0]
        for v in scene.variables.values()
        if len(above := list(flow.pred[v])) == 1
        and above[0].kind == "factor"
        and flow.out_degree[above[0]] == 1
    }
    groups = {v: _group(scene, v, crowns.get(v)) for v in scene.variables.values()}
    owner = {node: v for v, group in groups.items() for node in group}
    groups |= {node: [node] for node in flow if node not in owner}
    dag = nx.DiGraph()
    dag.add_nodes_from(groups)
    neighbours = [(a, b, owner.get(a, a), owner.get(b, b)) for a, b in flow.edges]
    dag.add_edges_from((upper, lower) for _, _, upper, lower in neighbours if upper is not lower)
    found = _layered(scene, dag, {head: bounds(group) for head, group in groups.items()})
    for head, group in groups.items():
        shift(group, *found.places[head])
    for a, b, upper, lower in neighbours:
        if upper is not lower:
            _set_route(scene, a, b, found.ways[upper, lower], joints.get((a, b)))
    return True


def _bridge_joints(flow: nx.DiGraph) -> dict[tuple[Node, Node], Node]:
    """Put an edge in the place of each joint, which then takes no layer of its own."""
    order = {node: i for i, node in enumerate(nx.topological_sort(flow))}
    joints = {}
    for joint in [node for node in flow if node.joint]:
        upper, lower = sorted(joint.neighbours, key=order.__getitem__)
        joints[upper, lower] = joint
        flow.remove_node(joint)
    flow.add_edges_from(joints)
    return joints


def _layered(scene: Scene, dag: nx.DiGraph, boxes: dict[Node, Box]) -> Layered:
    area = sum((b[2] - b[0] + scene.spacing) * (b[3] - b[1] + 30) for b in boxes.values())
    widest = max(_WIDEST, 2.2 * math.sqrt(area)) * min(1, scene.aspect**0.5)
    return in_layers(
        dag,
        boxes,
        gap=scene.spacing,
        widest=widest if scene.wrap else math.inf,
        aspect=scene.aspect,
        ports=scene.network,
    )


def _set_route(
    scene: Scene, upper: Node, lower: Node, way: list[Point], joint: Node | None
) -> None:
    """Routes run from the variable to the factor."""
    if joint:
        joint.x, joint.y = way[0]
        scene.routes[joint, upper] = [[upper.at, (joint.x, upper.y), joint.at]]
        scene.routes[joint, lower] = [[lower.at, (way[-1][0], lower.y), *way[::-1]]]
    elif lower.kind == "factor":
        scene.routes[lower, upper] = [[upper.at, *way, lower.at]]
    else:
        scene.routes[upper, lower] = [[lower.at, *way[::-1], upper.at]]


def _directed(scene: Scene) -> nx.DiGraph | None:
    """Parent -> table -> child, if most variables have a conditional table. Other factors hang."""
    factors = scene.factors.values()
    if 2 * sum(f.child is not None for f in factors) < sum(len(f.neighbours) > 1 for f in factors):
        return None
    flow = nx.DiGraph()
    flow.add_nodes_from(scene.nodes)
    flow.add_edges_from((f, v) if v is f.child else (v, f) for f in factors for v in f.neighbours)
    return flow if flow and nx.is_directed_acyclic_graph(flow) else None


def _rooted(scene: Scene, insist: bool) -> nx.DiGraph | None:
    """A forest's edges, or else any graph's, away from the variable at the centre of each part."""
    graph = scene.bipartite()
    if not graph or not (insist or nx.is_forest(graph)):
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
            root = root if root.kind == "variable" else root.neighbours[0]
            depths = nx.single_source_shortest_path_length(graph, root)
            flow.add_edges_from((a, b) for a in depths for b in graph[a] if depths[a] < depths[b])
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
    crown.y = v.size[1] / 2 + max(scene.spacing + crown.size[1] / 2, crown.annex[1] / 2 + 3)
    return [v, crown, *beside]
