"""Any graph: distances on the page follow distances in the graph."""

from __future__ import annotations

import math
from typing import Any

import networkx as nx
import numpy as np
import scipy  # which loads its parts on first use

from factorgraph.viz.layouts.spacing import Occupied
from factorgraph.viz.layouts.tidying import tidy
from factorgraph.viz.scene.nodes import Node, bounds, shift
from factorgraph.viz.scene.scene import Scene


def arrange(scene: Scene) -> None:
    """Lay out each connected part by stress majorisation, and pack the parts in rows."""
    graph = scene.bipartite()
    order = {node: i for i, node in enumerate(graph)}
    parts = [sorted(part, key=order.__getitem__) for part in nx.connected_components(graph)]
    for part in parts:
        variables = [node for node in part if node.kind == "variable"]
        if variables:
            adjacency = nx.to_scipy_sparse_array(graph, part)
            for field in ("indices", "indptr"):  # SciPy's graph code took no others before 1.15
                setattr(adjacency, field, getattr(adjacency, field).astype(np.int32))
            hops = scipy.sparse.csgraph.shortest_path(
                adjacency, unweighted=True, indices=range(len(variables))
            )
            points = _least_stress(hops[:, : len(variables)] / 2)
            length = max(_edge_length(scene, variables, len(part)), _roomy(points, part))
            _put(scene, variables, points * length)
            place_factors(scene, variables, part[len(variables) :])
            if not scene.compact:
                tidy(part)
    _pack(sorted(parts, key=len, reverse=True), 2 * scene.spacing, scene.aspect)


def _least_stress(wanted: Any) -> Any:
    """Points that minimise the sum of ((distance - wanted) / wanted)^2, laid on their side."""
    count = len(wanted)
    if count == 1:
        return np.zeros((1, 2))
    rng = np.random.default_rng(0)
    squares = wanted[:, rng.permutation(count)[:60]] ** 2
    centred = squares - squares.mean(axis=0) - squares.mean(axis=1)[:, None] + squares.mean()
    axes, strengths, _ = np.linalg.svd(centred, full_matrices=False)
    start = axes[:, :2] * np.sqrt(strengths[:2])
    start *= wanted.max() / np.ptp(start)
    inverse = np.divide(1, wanted, out=np.zeros_like(wanted), where=wanted > 0)
    weights = inverse**2
    solve = np.linalg.inv(np.diag(weights.sum(axis=1)) - weights + 1 / count)

    def descend(points: Any) -> tuple[float, Any]:
        for _ in range(int(np.clip(1e8 / count**2, 15, 120))):
            pull = inverse / np.maximum(scipy.spatial.distance.cdist(points, points), 1e-9)
            points = solve @ (pull.sum(axis=1)[:, None] * points - pull @ points)
        return round(
            float((weights * (scipy.spatial.distance.cdist(points, points) - wanted) ** 2).sum()), 6
        ), points

    shakes = [0.05] + [2.0] * (7 if count <= 100 else 0)
    tries = [descend(start + rng.normal(0, shake, start.shape)) for shake in shakes]
    points = min(tries, key=lambda each: each[0])[1]
    points = points @ np.linalg.svd(points, full_matrices=False)[2].T
    return points * np.where(points[0] > 0, -1, 1) * (1, -1)  # the first variable at the top left


def _edge_length(scene: Scene, variables: list[Node], nodes: int) -> float:
    """Long enough for two typical variables and a factor, and longer in a dense graph."""
    boxes = np.array([v.box for v in variables])
    typical = float((boxes[:, 2:] - boxes[:, :2]).max(axis=1).mean())
    return (typical + (7 if scene.compact else 3.4) * scene.spacing) * max(
        1, (nodes / len(variables) / 2.5) ** 0.65
    )


def _roomy(points: Any, nodes: list[Node]) -> float:
    """The scale at which nodes cover a tenth of the disc over which the points spread."""
    covered = sum(node.size[0] * node.size[1] for node in nodes)
    return math.sqrt(10 * covered / (2 * math.pi * max(points.var(axis=0).sum(), 0.25)))


def _put(scene: Scene, variables: list[Node], points: Any) -> None:
    """Push crowded variables apart, each pair along the line between them."""
    boxes = np.array([v.box for v in variables])
    centres, halves = (boxes[:, 2:] + boxes[:, :2]) / 2, (boxes[:, 2:] - boxes[:, :2]) / 2
    halves += (0.5 if scene.compact else 1.1) * scene.spacing
    for _ in range(80):
        a, b = (
            scipy.spatial.KDTree(points)
            .query_pairs(2 * halves.max(), np.inf, output_type="ndarray")
            .T
        )
        apart = points[b] - points[a]
        reach = (np.abs(apart) / (halves[a] + halves[b])).max(axis=1, keepdims=True)
        push = 0.3 * apart * np.maximum(1 / np.maximum(reach, 0.05) - 1, 0)
        np.add.at(points, b, push)
        np.add.at(points, a, -push)
    taken = Occupied()
    for v, (x, y) in zip(variables, points - centres, strict=True):
        v.x, v.y = x, y
        taken.settle(v)


def place_factors(scene: Scene, placed: list[Node], factors: list[Node]) -> None:
    """Put each factor amid its variables, and a unary one in the widest gap between edges."""
    taken = Occupied(placed, gap=0.25 * scene.spacing)
    done = {*placed}
    for factor in sorted(factors, key=lambda f: len(f.neighbours) < 2):
        if len(factor.neighbours) == 1:
            (v,) = factor.neighbours
            angle = _widest_gap(v, [f for f in v.neighbours if f in done])
            way = np.array([math.cos(angle), math.sin(angle)])
            reach = (np.array(v.size) / 2 + 1.2 * scene.spacing) * way / np.abs(way).max() ** 0.7
            factor.x, factor.y = v.at + reach
            factor.side = (1 if way[0] > 0 else -1, 0)
        elif factor.neighbours:  # a table's child counts as much as its parents together
            weights = [
                len(factor.neighbours) - 1 if v is factor.child else 1 for v in factor.neighbours
            ]
            factor.x, factor.y = np.dot(weights, [v.at for v in factor.neighbours]) / sum(weights)
        if not factor.joint:
            taken.settle(factor)
        done.add(factor)


def _widest_gap(v: Node, factors: list[Node]) -> float:
    angles = [math.atan2(f.y - v.y, f.x - v.x) for f in factors]
    angles = sorted(angles + [-2.4, -1.6, -0.7] * bool(v.bars) or [-math.pi / 2])
    gaps = np.diff([*angles, angles[0] + 2 * math.pi])
    return float(angles[gaps.argmax()] + gaps.max() / 2)


def _pack(parts: list[list[Node]], gap: float, aspect: float) -> None:
    boxes = [bounds(part) for part in parts]
    area = sum((b[2] - b[0] + gap) * (b[3] - b[1] + gap) for b in boxes)
    width = max([math.sqrt(area * aspect), *(b[2] - b[0] for b in boxes)])
    x = top = floor = 0.0
    for part, box in zip(parts, boxes, strict=True):
        if x and x + box[2] - box[0] > width:
            x, top = 0.0, floor - gap
        shift(part, x - box[0], top - box[3])
        x = x + box[2] - box[0] + gap
        floor = min(floor, top - box[3] + box[1])
