"""A dynamic model: a column for each step of time, and a row for each variable of a step."""

from __future__ import annotations

import math
import re
from statistics import fmean
from typing import Any

import networkx as nx

from factorgraph import FactorGraph
from factorgraph.util.checks import is_count
from factorgraph.viz.layouts.grid import seat
from factorgraph.viz.layouts.lattices import Cells
from factorgraph.viz.layouts.spacing import Occupied
from factorgraph.viz.scene.geometry import Point, curve
from factorgraph.viz.scene.nodes import Node
from factorgraph.viz.scene.scene import Scene

_MOST_ROWS, _MOST_STEPS = 12, 150  # past those, other layouts make better use of the page


def arrange(scene: Scene, graph: FactorGraph, insist: bool) -> bool:
    """The time is the last number in each name, or else the first."""
    found = [cells for place in (-1, 0) if (cells := _cells(scene, place))]
    suitable = [cells for cells in found if _is_dynamic(scene, cells)]
    if not (found if insist else suitable and not _is_plain_grid(scene, graph)):
        return False
    cells = (suitable or found)[0]
    for v in scene.variables.values():
        v.side = (-1, -1)
    pitch = seat(scene, cells, gaps=(4.6, 3.2))
    taken = Occupied((n for v in scene.variables.values() for n in [v, *v.unary]), gap=2)
    for factor in sorted(scene.factors.values(), key=lambda f: len(f.neighbours)):
        if len(factor.neighbours) != 1:
            _place(factor, cells, pitch)
            taken.settle(factor)
    half = max(v.size[0] for v in scene.variables.values()) / 2
    for factor in scene.factors.values():
        if len({cells[v.key][1] for v in factor.neighbours}) == 1:
            _pass_rows(scene, factor, half, pitch[1])
    return True


def _cells(scene: Scene, place: int) -> Cells | None:
    """Name -> (row, step). Rows are in the order of the arrows within a step."""
    parts = {name: part for name in scene.variables if (part := _stem_and_time(name, place))}
    if not len({*parts.values()}) == len(parts) == len(scene.variables):
        return None
    order = {stem: i for i, stem in enumerate(dict.fromkeys(stem for stem, _ in parts.values()))}
    flow = nx.DiGraph()
    flow.add_nodes_from(order)
    for factor in scene.factors.values():
        if factor.child:
            stem, time = parts[factor.child.key]
            parents = (parts[v.key] for v in factor.neighbours if v is not factor.child)
            flow.add_edges_from((above, stem) for above, when in parents if when == time)
    if nx.is_directed_acyclic_graph(flow):
        order = {s: i for i, s in enumerate(nx.lexicographical_topological_sort(flow, order.get))}
    steps = {time: i for i, time in enumerate(sorted({time for _, time in parts.values()}))}
    return {name: (order[stem], steps[time]) for name, (stem, time) in parts.items()}


def _stem_and_time(name: Any, place: int) -> tuple[tuple[Any, ...], int] | None:
    """("z", 2, 7) and "z2_7" are at time 7 if `place` is -1, and at time 2 if it is 0."""
    fields: list[Any] = list(name) if isinstance(name, tuple) else []
    if isinstance(name, str):
        words = re.split(r"([0-9]{1,9})", name)
        fields = [int(word) if i % 2 else word for i, word in enumerate(words)]
    numbers = [i for i, field in enumerate(fields) if is_count(field)]
    if not numbers:
        return None
    time = fields.pop(numbers[place])
    return tuple(fields), time


def _is_dynamic(scene: Scene, cells: Cells) -> bool:
    """Whether the steps are alike, each tied to the next and to no later one."""
    rows, steps = (max(cell[i] for cell in cells.values()) + 1 for i in (0, 1))
    times = [[cells[v.key][1] for v in f.neighbours] for f in scene.factors.values()]
    spans = {(min(each), max(each)) for each in times if len({*each}) > 1}
    return (
        1 < rows <= _MOST_ROWS
        and 1 < steps <= _MOST_STEPS
        and len(cells) >= 0.75 * rows * steps
        and spans == {(t, t + 1) for t in range(steps - 1)}
    )


def _is_plain_grid(scene: Scene, graph: FactorGraph) -> bool:
    has_arrows = any(f.child for f in scene.factors.values())
    numbered = all(isinstance(n, tuple) and all(map(is_count, n)) for n in scene.variables)
    return "grid" in graph.attrs or (numbered and not has_arrows)


def _place(factor: Node, cells: Cells, pitch: Point) -> None:
    """Just before its child, if it has one: to its left, or above it. Else amid its variables."""
    ends = [cells[v.key] for v in factor.neighbours] or [(-1, 0)]
    row, step = (fmean(end[i] for end in ends) for i in (0, 1))
    is_in_one_step = len({t for _, t in ends}) == 1
    if factor.child:
        row, step = cells[factor.child.key]
    if is_in_one_step:
        row = math.ceil(row) - 0.5
    else:
        step = math.ceil(step) - 0.5
    factor.side = (-1, 0) if is_in_one_step else (0, 1)
    factor.x, factor.y = step * pitch[0], -row * pitch[1]


def _pass_rows(scene: Scene, factor: Node, half: float, height: float) -> None:
    """Within a step, an edge that passes other rows keeps to their right; the longest outermost."""
    lowest = min(factor.neighbours, key=lambda v: v.y)
    end = lowest if factor.joint else factor
    for v in factor.neighbours:
        passed = math.ceil((v.y - end.y) / height - 1e-9) - 1
        if passed > 0:
            lane = v.x + half + scene.spacing * (0.15 + 0.3 * min(passed, 4))
            level = end.y + factor.joint * end.size[1] * max(0.5 - 0.2 * passed, -0.3)
            way = curve((v.x, v.y), (lane, v.y - 0.2 * height), (lane, v.y - 0.7 * height))
            way += curve((lane, level + 0.4 * height), (lane, level), (end.x + half / 2, level))
            if factor.joint:  # its place is then where the edge ends
                factor.x, factor.y = end.at
            scene.routes[factor, v] = [[*way, factor.at]]
