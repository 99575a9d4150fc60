"""Sugiyama's method: a directed acyclic graph in layers, with few crossings.

An edge that skips layers keeps a lane in each, so that it passes between nodes and never through
one. The long edges of one source share their lanes.
"""

from __future__ import annotations

import math
import random
from collections import defaultdict
from collections.abc import Hashable, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import networkx as nx
import numpy as np

from factorgraph.kernels.layers import (
    Layers,
    crossings,
    make_rising,
    sort_by_barycentres,
    swap_neighbours,
)
from factorgraph.util.arrays import Ragged, from_rows, offsets, sums_at
from factorgraph.viz.scene.geometry import Box, Point, curve


class Layered(NamedTuple):
    """Where each node's origin goes, and each edge's way between the layers of its two ends."""

    places: dict[Any, Point]
    ways: dict[tuple[Any, Any], list[Point]]


class _Dummy(NamedTuple):
    source: Hashable
    layer: int


def in_layers(
    dag: nx.DiGraph,
    boxes: Mapping[Any, Box],
    *,
    gap: float,
    widest: float,
    aspect: float,
    ports: bool,
) -> Layered:
    """Place boxes, each given around its own origin, top down and `gap` apart.

    A layer wider than `widest` hands nodes down. Layers move apart as far as `aspect` allows.
    With `ports`, the edges that enter a box are spread along its top, so their arrows stay apart.
    """
    layer = _narrowed(dag, _ranks(dag), {n: b[2] - b[0] + gap for n, b in boxes.items()}, widest)
    proper = nx.DiGraph()
    proper.add_nodes_from(dag)
    stops = {}
    for a, b in dag.edges:
        stops[a, b] = [_Dummy(a, i) for i in range(layer[a] + 1, layer[b])]
        layer.update({dummy: dummy.layer for dummy in stops[a, b]})
        nx.add_path(proper, [a, *stops[a, b], b])
    nodes = list(proper)
    number = {node: i for i, node in enumerate(nodes)}
    ups = [[number[n] for n in proper.pred[node]] for node in nodes]
    downs = [[number[n] for n in proper.succ[node]] for node in nodes]
    for children in downs:  # start a wide fan with its lane in the middle
        if len(children) > 8 and max(children) >= len(dag):
            children.insert(len(children) // 2, children.pop(children.index(max(children))))
    rows = _ordered([layer[node] for node in nodes], ups, downs)
    for row in rows:
        _sort_twins(row, ups, downs)
    extents = np.array([boxes.get(node, (gap / 6, 0, -gap / 6, 0)) for node in nodes])
    x = _spread(rows, ups, downs, extents, gap, len(dag))
    for a in dag:
        dummies = max((stops[a, b] for b in dag.succ[a]), key=len, default=[])
        _straighten([(rows[dummy.layer], number[dummy]) for dummy in dummies], x, extents, gap)
    floors, ceilings = _stacked(rows, downs, x, extents, gap * (1.7 if ports else 1), aspect)

    def entry(upper: int, lower: int) -> float:
        if not ports or lower >= len(dag):
            return float(x[lower])
        parents = sorted(ups[lower], key=x.__getitem__)
        pitch = min(gap, 0.7 * (extents[lower, 2] - extents[lower, 0]) / len(parents))
        return float(x[lower] + pitch * (parents.index(upper) - (len(parents) - 1) / 2))

    def way(a: Any, b: Any) -> list[Point]:
        points: list[Point] = []
        for upper, lower in pairwise([a, *stops[a, b], b]):
            x0, y0 = x[number[upper]], floors[layer[upper]]
            x1 = entry(number[upper], number[lower])
            y1 = ceilings[layer[lower]] + (lower == b) * gap * (0.4 if ports else -0.25)
            # Lanes are entered and left upright; at a node, edges fan out and stay apart.
            leave, arrive = 0.15 * (upper == a), 0.15 * (lower == b)
            dx, dy = x1 - x0, y1 - y0
            bends = (x0 + leave * dx, y0 + (0.5 - leave) * dy), (x1 - arrive * dx, y1 - 0.5 * dy)
            points += curve((x0, y0), *bends, (x1, y1))[:: 1 if abs(dx) > 0.1 else 16]
        return points

    return Layered(
        {node: (x[number[node]], ceilings[layer[node]] - boxes[node][3]) for node in dag},
        {(a, b): way(a, b) for a, b in dag.edges},
    )


def _ranks(dag: nx.DiGraph) -> dict[Any, int]:
    """The highest of the layerings that make the edges shortest in all.

    That linear program is the dual of a flow problem (Gansner and others, 1993). Its solutions are
    the layerings in which each edge that carries flow has the length 1.
    """
    number = {node: i for i, node in enumerate(dag)}
    network, top = nx.DiGraph(), -1
    for node, i in number.items():
        network.add_node(i, demand=dag.in_degree[node] - dag.out_degree[node])
    network.add_edges_from(((number[a], number[b]) for a, b in dag.edges), weight=-1)
    flow = nx.min_cost_flow(network)
    network.add_edges_from([(b, a) for a, b in network.edges if flow[a][b]], weight=1)
    network.add_edges_from(((top, i) for i in number.values()), weight=0)
    heights = nx.single_source_bellman_ford_path_length(network, top)
    return {node: -heights[i] for node, i in number.items()}


def _narrowed(
    dag: nx.DiGraph, rank: dict[Any, int], widths: dict[Any, float], widest: float
) -> dict[Any, int]:
    """Fill each layer up to `widest`; nodes with few children and parents wait for the next."""
    layer: dict[Any, int] = {}
    waiting = sorted(dag, key=lambda n: (-dag.out_degree[n], -dag.in_degree[n]))
    level = 0
    while waiting:
        used = 0.0
        for node in waiting:
            ready = rank[node] <= level and all(layer.get(n, level) < level for n in dag.pred[node])
            if ready and (not used or used + widths[node] <= widest):
                layer[node] = level
                used += widths[node]
        waiting = [node for node in waiting if node not in layer]
        level += 1
    return layer


def _ordered(layer: list[int], ups: list[list[int]], downs: list[list[int]]) -> list[list[int]]:
    """The order within each layer with the fewest crossings that barycentre sweeps find."""
    rng, count, levels = random.Random(0), len(layer), np.array(layer)
    ptr, sides = offsets(np.bincount(levels)), (from_rows(ups), from_rows(downs))
    centres, tree = np.empty(count), np.empty(count + 1, np.int64)
    best, fewest = [], math.inf
    for attempt in range(max(2, min(40, 4000 // count))):
        nodes = np.array(_depth_first(ups, downs, rng if attempt else None))
        rows = Ragged(ptr, nodes[levels[nodes].argsort(kind="stable")])
        layers = Layers(rows, *sides, np.empty(count, np.int64), np.empty(count))
        for sweep in range(8):
            sort_by_barycentres(layers, sweep % 2 == 1, centres)
            if sweep > 3:
                swap_neighbours(layers)
                swap_neighbours(layers)
            if (crossed := crossings(layers, tree)) < fewest:
                best, fewest = rows.rows(), crossed
            if not fewest:
                return best
    return best


def _sort_twins(row: list[int], ups: list[list[int]], downs: list[list[int]]) -> None:
    """Nodes with the same neighbours cross alike in any order, so they get that of the graph."""
    slots = defaultdict(list)
    for i, node in enumerate(row):
        slots[frozenset(ups[node] + downs[node])].append(i)
    for places in slots.values():
        for i, node in zip(places, sorted(row[i] for i in places), strict=True):
            row[i] = node


def _depth_first(
    ups: list[list[int]], downs: list[list[int]], rng: random.Random | None
) -> list[int]:
    seen: dict[int, None] = {}
    stack = sorted(range(len(ups)), key=lambda n: (not ups[n], rng.random() if rng else -n))
    while stack:
        node = stack.pop()
        if node not in seen:
            seen[node] = None
            near = ups[node] + downs[node][::-1]
            stack += rng.sample(near, len(near)) if rng else near
    return list(seen)


def _spread(
    rows: list[list[int]],
    ups: list[list[int]],
    downs: list[list[int]],
    extents: Any,
    gap: float,
    real: int,
) -> Any:
    """x for each node, near its neighbours. Keeping a row's order and gaps is isotonic regression.

    The nodes from `real` on are lanes, whose edges weigh more so that they run straight.
    """
    x, prepared = np.zeros(len(ups)), []
    for row in rows:
        steps = extents[row[:-1], 2] - extents[row[1:], 0] + gap
        packed = np.append(0, steps.cumsum())
        x[row] = packed - packed[-1] / 2
        edges = [(i, m) for i, n in enumerate(row) for m in [n, *ups[n], *downs[n]]]
        own, other = np.array(edges).T
        ends = np.array(row)[own]
        weight = np.where(ends == other, 0.01, 1 + 2.0 * (ends >= real) + 2.0 * (other >= real))
        prepared.append((np.array(row), packed, own, other, weight))
    branching = all(len(parents) < 2 for parents in ups)  # a tree looks best symmetric
    scratch = np.empty(len(ups), np.int64)
    for sweep in range(60):
        for members, packed, own, other, weight in prepared[:: -1 if sweep % 2 else 1]:
            # Short edges pull harder late on, which makes those that are nearly upright so.
            pull = (
                weight / (np.abs(x[other] - x[members[own]]) + 2 * gap)
                if sweep > 30 and not branching
                else weight
            )
            total = sums_at(own, pull, len(members))
            wanted = sums_at(own, pull * x[other], len(members)) / total - packed
            make_rising(wanted, total, scratch)
            x[members] = wanted + packed
    return x


def _straighten(dummies: list[tuple[list[int], int]], x: Any, extents: Any, gap: float) -> None:
    """Give runs of one source's lanes a common x, wherever their neighbours leave room."""
    run: list[int] = []
    low, high = -np.inf, np.inf
    for row, dummy in dummies:
        i, slack = row.index(dummy), gap / 2
        left = max((x[n] + extents[n, 2] + slack for n in row[:i][-1:]), default=-np.inf)
        right = min((x[n] + extents[n, 0] - slack for n in row[i + 1 : i + 2]), default=np.inf)
        if max(low, left) > min(high, right) or (run and abs(x[dummy] - x[run[0]]) > 5 * gap):
            run, low, high = [], -np.inf, np.inf
        run = [*run, dummy]
        low = max(low, left)
        high = min(high, right)
        x[run] = np.clip(x[run].mean(), low, high)


def _stacked(
    rows: list[list[int]], downs: list[list[int]], x: Any, extents: Any, gap: float, aspect: float
) -> tuple[Any, Any]:
    """The y of each layer's floor and ceiling. Slanting edges get more room."""
    heights = np.array([(extents[row, 3] - extents[row, 1]).max() for row in rows])
    slants = [max((abs(x[n] - x[m]) for n in row for m in downs[n]), default=0) for row in rows]
    gaps = gap + np.minimum(0.11 * np.array(slants), 70)
    spare = np.ptp(x) / (1.3 * aspect) - (heights + gaps).sum()
    gaps += np.clip(spare / len(rows), 0, 40)
    floors = gaps - (heights + gaps).cumsum()
    return floors, floors + heights
