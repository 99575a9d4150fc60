"""Grids, and boards whose rows and columns are constraints."""

from __future__ import annotations

import math
from typing import Any

import networkx as nx

from factorgraph import FactorGraph
from factorgraph.viz.layouts.lattices import Cells, board_of, cells_of, named_cells
from factorgraph.viz.layouts.spacing import Occupied
from factorgraph.viz.scene.geometry import Point
from factorgraph.viz.scene.nodes import Node, bounds, line_up, shift
from factorgraph.viz.scene.scene import Scene
from factorgraph.viz.scene.sizes import give_caption


def arrange(scene: Scene, graph: FactorGraph, insist: bool) -> bool:
    pairs, wide = _scopes(scene)
    squares = board_of(pairs, wide)
    cells = squares or cells_of(graph, pairs)
    if cells is None or not cells.keys() >= scene.variables.keys():
        cells = named_cells(list(scene.variables)) if insist else None
    if cells is None:
        return False
    if squares:
        _caption_once(scene)
    for v in scene.variables.values():
        v.side = (1, -1)
    has_lanes = squares and any(v.annex[0] for v in scene.variables.values())
    pitch = seat(scene, cells, (4.2, 4.2) if has_lanes else (3.2, 3.2))
    taken = Occupied((n for v in scene.variables.values() for n in [v, *v.unary]), gap=0.5)
    last = max(row for row, _ in cells.values()), max(column for _, column in cells.values())
    for factor in sorted(scene.factors.values(), key=lambda f: len(f.neighbours)):
        if len(factor.neighbours) != 1:
            ends = sorted(factor.neighbours, key=lambda v: cells[v.key])
            if len(ends) > 2 and (ends[0].y == ends[-1].y or len({v.x for v in ends}) == 1):
                _place_by_line(scene, factor, ends, pitch, taken)
            else:
                _place_among(scene, factor, ends, cells, last, pitch, taken)
    return True


def board(scene: Scene) -> Cells | None:
    return board_of(*_scopes(scene))


def seat(scene: Scene, cells: Cells, gaps: Point = (3.2, 3.2)) -> Point:
    """Put each variable in its cell, with its unary factors at its top left. Returns the pitch.

    The `gaps` between shapes, across and down, are in units of the scene's spacing.
    """
    variables = scene.variables.values()
    for v in variables:
        for factor in v.unary:
            factor.side = (0, 1)
        line_up(v.unary, (0, v.size[1] / 2 + 0.55 * scene.spacing))
        shift(v.unary, -v.size[0] / 2 - 0.25 * scene.spacing - bounds(v.unary)[2], 0)
    box = bounds(n for v in variables for n in [v, *v.unary])
    across, down = (
        max(
            max(v.size[i] for v in variables) + gaps[i] * scene.spacing,
            box[i + 2] - box[i] + (gaps[i] - 2.4) * scene.spacing,
        )
        for i in (0, 1)
    )
    for v in variables:
        row, column = cells[v.key]
        shift([v, *v.unary], column * across, -row * down)
    return across, down


def _scopes(scene: Scene) -> tuple[nx.Graph, list[list[Any]]]:
    """The pairwise ones and the wider ones, by name."""
    pairs = nx.relabel_nodes(scene.pairs(), lambda node: node.key)
    return pairs, [[v.key for v in scope] for scope in scene.wide]


def _caption_once(scene: Scene) -> None:
    """A caption that all constraints share goes to the legend."""
    wide = [factor for factor in scene.factors.values() if len(factor.neighbours) > 2]
    if len({factor.caption for factor in wide}) == 1 and wide[0].caption:
        scene.legend[wide[0].caption] = Node("factor")
        for factor in wide:
            give_caption(scene, factor, "")


def _place_by_line(
    scene: Scene, factor: Node, ends: list[Node], pitch: Point, taken: Occupied
) -> None:
    """Before its row or column. Its edges share a lane that runs beside their variables."""
    is_row = ends[0].y == ends[-1].y
    dx, dy = (max(v.size[i] for v in ends) / 2 + 0.45 * scene.spacing for i in (0, 1))
    factor.side = (-1, 0) if is_row else (0, 1)
    factor.x = -0.75 * pitch[0] if is_row else ends[0].x - dx
    factor.y = ends[0].y + dy if is_row else 0.75 * pitch[1]
    taken.settle(factor)
    for v in ends:
        turn = (v.x - 0.3 * dx, factor.y) if is_row else (factor.x, v.y + 0.3 * dy)
        scene.routes[factor, v] = [[v.at, turn, factor.at]]


def _place_among(
    scene: Scene,
    factor: Node,
    ends: list[Node],
    cells: Cells,
    last: tuple[int, int],
    pitch: Point,
    taken: Occupied,
) -> None:
    """Between two neighbours; past the rim if it wraps around; or else off the grid's lines."""
    ends = ends or [*scene.variables.values()][:1]
    step = tuple(b - a for a, b in zip(cells[ends[0].key], cells[ends[-1].key], strict=True))
    factor.side = (0, 1) if step[0] == 0 else (-1, 0)
    at = [sum(v.at[i] for v in ends) / len(ends) for i in (0, 1)]
    spans_grid = len(ends) == 2 and sum(step) > 1 and step in ((0, last[1]), (last[0], 0))
    wraps = spans_grid and not factor.joint
    way = (1, 0) if step[1] else (0, -1)
    if wraps:
        at = [ends[1].at[i] + way[i] * pitch[i] / 2 for i in (0, 1)]
    elif len(ends) != 2 or step not in ((0, 1), (1, 0)):
        at = [(math.floor(at[i] / pitch[i] + 1e-9) + 0.5) * pitch[i] for i in (0, 1)]
    factor.x, factor.y = at
    taken.settle(factor)
    if wraps:
        scene.interrupt(factor, ends[0], way)
