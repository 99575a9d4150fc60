"""Grids, as their builder recorded them or as their pairwise factors show them."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import product
from typing import Any

import networkx as nx

from factorgraph import FactorGraph
from factorgraph.viz.layouts.spacing import Occupied
from factorgraph.viz.scene.nodes import Scene, bounds, line_up, shift

Cells = dict[Any, tuple[int, int]]


def cells_of(graph: FactorGraph, pairs: nx.Graph) -> Cells | None:
    """Name -> (row, column), if the graph is a grid. `pairs` has the pairwise scopes."""
    match graph.attrs.get("grid"):
        case [int(rows), int(columns)] if 0 < rows * columns <= len(graph.variables):
            cells: Cells = {cell: cell for cell in product(range(rows), range(columns))}
            if all(name in graph.variables for name in cells):
                return cells
    # A few more edges may wrap a grid around or cut across it, but a dense graph is no grid.
    if pairs.number_of_edges() > 2 * len(pairs) or nx.density(pairs) > 0.7:
        return None
    return next((cells for cells in _candidates(pairs) if _is_lattice(cells, pairs)), None)


def arrange(scene: Scene, graph: FactorGraph) -> bool:
    """False if the scene is no grid."""
    cells = cells_of(graph, nx.relabel_nodes(scene.pairs(), lambda node: node.key))
    if cells is None or not cells.keys() >= scene.variables.keys():
        return False
    variables = scene.variables.values()
    for v in variables:
        v.side = (1, -1)
        for factor in v.unary:
            factor.side = (0, 1)
        line_up(v.unary, (0, v.size[1] / 2 + 0.55 * scene.spacing))
        shift(v.unary, -v.size[0] / 2 - 0.25 * scene.spacing - bounds(v.unary)[2], 0)
    left, bottom, right, top = bounds(n for v in variables for n in [v, *v.unary])
    widest = max(max(v.size) for v in variables)
    pitch = max(widest + 3.2 * scene.spacing, right - left + 4, top - bottom + 4)
    for v in variables:
        row, column = cells[v.key]
        shift([v, *v.unary], column * pitch, -row * pitch)
    _place_factors(scene, cells, pitch)
    return True


def _place_factors(scene: Scene, cells: Cells, pitch: float) -> None:
    taken = Occupied((n for v in scene.variables.values() for n in [v, *v.unary]), gap=0.5)
    last_row, last_column = max(cells.values())
    for factor in sorted(scene.factors.values(), key=lambda f: len(f.neighbours)):
        if len(factor.neighbours) == 1:
            continue
        ends = (
            sorted(factor.neighbours, key=lambda v: cells[v.key]) or [*scene.variables.values()][:1]
        )
        step = tuple(b - a for a, b in zip(cells[ends[0].key], cells[ends[-1].key], strict=True))
        factor.side = (0, 1) if step[0] == 0 else (-1, 0)
        factor.x, factor.y = (sum(v.at[i] for v in ends) / len(ends) for i in (0, 1))
        wraps = len(ends) == 2 and sum(step) > 1 and step in ((0, last_column), (last_row, 0))
        way = (1, 0) if step[1] else (0, -1)
        if wraps:
            factor.x, factor.y = (ends[1].at[i] + way[i] * pitch / 2 for i in (0, 1))
        elif len(ends) != 2 or step not in ((0, 1), (1, 0)):  # off the grid's lines
            factor.x, factor.y = ((math.floor(z / pitch) + 0.5) * pitch for z in factor.at)
        taken.settle(factor)
        if wraps:
            scene.interrupt(factor, ends[0], way)


def _candidates(pairs: nx.Graph) -> Iterator[Cells]:
    """Row by row in the order added, at every width; then by the distances from two corners."""
    count = len(pairs)
    for columns in range(2, count // 2 + 1):
        if count % columns == 0:
            yield {name: divmod(i, columns) for i, name in enumerate(pairs)}
    corners = [name for name, degree in pairs.degree if degree == 2]
    if len(corners) == 4 and nx.is_connected(pairs):
        first = nx.single_source_shortest_path_length(pairs, corners[0])
        corner = sorted(corners, key=first.__getitem__)[2]
        second = nx.single_source_shortest_path_length(pairs, corner)
        column = {name: (first[name] - second[name] + first[corner]) // 2 for name in pairs}
        yield {name: (first[name] - column[name], column[name]) for name in pairs}


def _is_lattice(cells: Cells, pairs: nx.Graph) -> bool:
    """Whether the cells fill a rectangle, with an edge between all neighbours."""
    at = {cell: name for name, cell in cells.items()}
    rows, columns = (max(cell[i] for cell in at) + 1 for i in (0, 1))
    return len(at) == len(cells) == rows * columns and all(
        pairs.has_edge(name, at.get(cell))
        for (row, column), name in at.items()
        for cell in ((row + 1, column), (row, column + 1))
        if cell[0] < rows and cell[1] < columns
    )
