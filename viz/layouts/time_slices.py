"""Finds the steps of a dynamic model in its variables' names."""

from __future__ import annotations

from typing import Any

import networkx as nx

from factorgraph import FactorGraph
from factorgraph.util.checks import is_whole
from factorgraph.viz.layouts.lattices import Cells, fields_of
from factorgraph.viz.scene.scene import Scene

_MOST_ROWS, _MOST_STEPS, _MOST_STATIC = 12, 150, 3  # past those, other layouts do better

Timed = dict[Any, tuple[tuple[Any, ...], int]]  # name -> the rest of the name, and the time


def slices_of(scene: Scene, graph: FactorGraph, insist: bool) -> Cells | None:
    """Name -> (row, step) for those with a time: the last number in the name, or else the first."""
    found = [_cells(scene, timed) for place in (-1, 0) if (timed := _timed(scene, place))]
    suitable = [cells for cells in found if _is_dynamic(scene, cells)]
    if insist:
        return next(iter(suitable + found), None)
    return suitable[0] if suitable and not _is_plain_grid(scene, graph) else None


def _timed(scene: Scene, place: int) -> Timed:
    """("z", 2, 7) and "z2_7" are at time 7 if `place` is -1, and at time 2 if it is 0."""
    timed = {}
    for name in scene.variables:
        fields = fields_of(name)
        if numbers := [i for i, field in enumerate(fields) if is_whole(field)]:
            time = fields.pop(numbers[place])
            timed[name] = tuple(fields), time
    return timed if len({*timed.values()}) == len(timed) else {}


def _cells(scene: Scene, timed: Timed) -> Cells:
    """Both rows and steps are in the order of the arrows: "z[t-2]" comes before "z[t-1]"."""
    arrows = [
        (timed[v.key], timed[factor.child.key])
        for factor in scene.factors.values()
        if factor.child and factor.child.key in timed
        for v in factor.neighbours
        if v is not factor.child and v.key in timed
    ]
    rows = {stem: i for i, stem in enumerate(dict.fromkeys(stem for stem, _ in timed.values()))}
    flow = nx.DiGraph((a, b) for (a, start), (b, end) in arrows if start == end)
    flow.add_nodes_from(rows)
    if nx.is_directed_acyclic_graph(flow):
        rows = {s: i for i, s in enumerate(nx.lexicographical_topological_sort(flow, rows.get))}
    counts_down = sum(end - start for (_, start), (_, end) in arrows) < 0
    times = sorted({time for _, time in timed.values()}, reverse=counts_down)
    steps = {time: i for i, time in enumerate(times)}
    return {name: (rows[stem], steps[time]) for name, (stem, time) in timed.items()}


def _is_dynamic(scene: Scene, cells: Cells) -> bool:
    """Whether the steps are alike, each tied to the next and to no later one."""
    rows, steps = (max(cell[i] for cell in cells.values()) + 1 for i in (0, 1))
    times = [
        {cells[v.key][1] for v in f.neighbours if v.key in cells} for f in scene.factors.values()
    ]
    spans = {(min(each), max(each)) for each in times if len(each) > 1}
    return (
        1 < rows <= _MOST_ROWS
        and 1 < steps <= _MOST_STEPS
        and len(scene.variables) - len(cells) <= min(_MOST_STATIC, steps - 2)
        and len(cells) >= 0.75 * rows * steps
        and spans == {(t, t + 1) for t in range(steps - 1)}
    )


def _is_plain_grid(scene: Scene, graph: FactorGraph) -> bool:
    has_arrows = any(f.child for f in scene.factors.values())
    numbered = all(isinstance(n, tuple) and all(map(is_whole, n)) for n in scene.variables)
    return "grid" in graph.attrs or (numbered and not has_arrows)
