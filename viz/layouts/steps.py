"""A dynamic model: a column for each step of time, and a row for each variable of a step."""

from __future__ import annotations

import math
from statistics import fmean

from factorgraph import FactorGraph
from factorgraph.viz.layouts.chain import row_length
from factorgraph.viz.layouts.grid import seat
from factorgraph.viz.layouts.lattices import Cells
from factorgraph.viz.layouts.spacing import Occupied
from factorgraph.viz.layouts.time_slices import slices_of
from factorgraph.viz.scene.geometry import Point, curve
from factorgraph.viz.scene.nodes import Node, bounds, shift
from factorgraph.viz.scene.scene import Scene

_LONGEST_ROW = 1400.0  # points; a longer model goes on in another band


def arrange(scene: Scene, graph: FactorGraph, insist: bool) -> bool:
    """Variables that have no time go above the middle."""
    cells = slices_of(scene, graph, insist)
    if cells is None:
        return False
    steps = max(step for _, step in cells.values()) + 1
    static = [name for name in scene.variables if name not in cells]
    above = {name: (-1, (steps - len(static)) // 2 + i) for i, name in enumerate(static)}
    for v in scene.variables.values():
        v.side = (-1, -1) if v.key in cells else (0, 1)
    pitch = seat(scene, cells | above, gaps=(4.6, 3.2))
    taken = Occupied((n for v in scene.variables.values() for n in [v, *v.unary]), gap=2)
    for factor in sorted(scene.factors.values(), key=lambda f: len(f.neighbours)):
        if len(factor.neighbours) != 1:
            _place(factor, cells, pitch)
            taken.settle(factor)
    half = max(v.size[0] for v in scene.variables.values()) / 2
    for factor in scene.factors.values():
        timed = [v for v in factor.neighbours if v.key in cells]
        if len({v.x for v in timed}) == 1 and len(timed) > 1:
            _pass_rows(scene, factor, timed, half, pitch[1])
    if scene.wrap and not static and steps * pitch[0] > _LONGEST_ROW:
        _wrap(scene, cells, steps, pitch[0])
    return True


def _place(factor: Node, cells: Cells, pitch: Point) -> None:
    """Just before its child, if it has one: to its left, or above it. Else amid its variables."""
    ends = [cells[v.key] for v in factor.neighbours if v.key in cells] or [(-1, 0)]
    row, step = (fmean(end[i] for end in ends) for i in (0, 1))
    is_in_one_step = len({t for _, t in ends}) == 1
    if factor.child and factor.child.key in cells:
        row, step = cells[factor.child.key]
    if is_in_one_step:
        row = math.ceil(row) - 0.5
        step += 0.5 * (len(ends) == 1 and not factor.child)  # it leads to a variable with no time
    else:
        step = math.ceil(step) - 0.5
    factor.side = (-1, 0) if is_in_one_step else (0, 1)
    factor.x, factor.y = step * pitch[0], -row * pitch[1]


def _pass_rows(scene: Scene, factor: Node, ends: list[Node], half: float, height: float) -> None:
    """Within a step, an edge that passes other rows keeps to their right; the longest outermost."""
    lowest = min(ends, key=lambda v: v.y)
    end = lowest if factor.joint else factor
    for v in ends:
        passed = math.ceil((v.y - end.y) / height - 1e-9) - 1
        if passed > 0:
            lane = v.x + half + scene.spacing * (0.15 + 0.3 * min(passed, 4))
            level = end.y + factor.joint * end.size[1] * max(0.5 - 0.2 * passed, -0.3)
            way = curve((v.x, v.y), (lane, v.y - 0.2 * height), (lane, v.y - 0.7 * height))
            way += curve((lane, level + 0.4 * height), (lane, level), (end.x + half / 2, level))
            if factor.joint:  # its place is then where the edge ends
                factor.x, factor.y = end.at
            scene.routes[factor, v] = [[*way, factor.at]]


def _wrap(scene: Scene, cells: Cells, steps: int, across: float) -> None:
    """Cut the strip into bands, one under another. A factor goes with its earliest variable."""
    _, bottom, _, top = bounds(scene.nodes)
    height = top - bottom + 3 * scene.spacing
    count = row_length(steps, across, height, scene.aspect)
    bands = {v: cells[v.key][1] // count for v in scene.variables.values()}
    bands |= {f: min((bands[v] for v in f.neighbours), default=0) for f in scene.factors.values()}
    moves = {node: (-band * count * across, -band * height) for node, band in bands.items()}
    for node, move in moves.items():
        shift([node], *move)
    for (_, v), (piece,) in scene.routes.items():
        piece[:] = [(x + moves[v][0], y + moves[v][1]) for x, y in piece]
    for factor in scene.factors.values():
        for v in factor.neighbours:
            if bands[v] != bands[factor]:
                scene.interrupt(factor, v, (1, 0))
