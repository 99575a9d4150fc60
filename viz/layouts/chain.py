"""Chains: variables on a line, which wraps like text when it is long."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise

from factorgraph.viz.layouts.spacing import Occupied
from factorgraph.viz.scene.backbone import backbone
from factorgraph.viz.scene.geometry import Box, curve, union
from factorgraph.viz.scene.nodes import Node, bounds, line_up, shift
from factorgraph.viz.scene.scene import Scene

_SHORT_ROW = (
    800.0  # points; a chain up to this long is never wrapped, or half as long again with skips
)
_FEWEST_COLUMNS = 6  # Shorter rows would save little width, however wide their captions are.

Decorate = Callable[[Sequence[Node], float], list[Node]]


def arrange(scene: Scene, insist: bool = False) -> bool:
    """Lay out chains, or a hidden Markov model's comb. Any other graph's variables go in order."""
    found = backbone(scene.pairs(), scene.wide)
    if found is None and not insist:
        return False
    spine, teeth = found or (list(scene.variables.values()), {})
    prior = [f for f in spine[0].unary if f.child][:1]  # it opens the line

    def lead(row: Sequence[Node], pitch: float) -> list[Node]:
        if row[0] is not spine[0]:
            return []
        for factor in prior:
            factor.x = -row[0].size[0] / 2 - 1.3 * scene.spacing
            factor.side = (-1, 0)
        return prior

    unary = {v: [f for f in v.unary if f not in prior] for v in spine}
    wrap(scene, spine, {v: _hang(scene, v, unary[v], teeth.get(v)) for v in spine}, lead)
    return True


def wrap(
    scene: Scene,
    spine: list[Node],
    below: dict[Node, list[Node]],
    decorate: Decorate,
) -> None:
    """Put the spine in rows, with its lateral factors, and every other node above its row.

    Each variable is at the origin, with the nodes `below` it in place around that. `decorate`
    gets a finished row and the distance between its variables, and returns more nodes for it.
    """
    lateral = {
        a: [f for f in a.neighbours if {*f.neighbours} == {a, b}] for a, b in pairwise(spine)
    }
    for v in spine:
        v.side = (0, 1)
        for factor in lateral.setdefault(v, []):
            factor.side = (0, -1)
        line_up(lateral[v], (0, 0), upright=True)
    column_box = bounds(n for v in spine for n in [v, *below[v]])
    pitch = _pitch(scene, spine, column_box, bounds(f for fs in lateral.values() for f in fs))
    height = column_box[3] - column_box[1] + 2 * scene.spacing
    on_line = {n for v in spine for n in [v, *below[v], *lateral[v]]}
    has_skips = any(len(f.neighbours) > 1 and f not in on_line for f in scene.factors.values())
    count = len(spine)
    if scene.wrap and not (has_skips and count * pitch <= 1.5 * _SHORT_ROW):
        count = row_length(count, pitch, height, scene.aspect)
    rows = []
    for start in range(0, len(spine), count):
        row = spine[start : start + count]
        for column, v in enumerate(row):
            shift([v, *below[v]], column * pitch, 0)
            shift(lateral[v], (column + 0.5) * pitch, 0)
        rows.append([n for v in row for n in [v, *below[v], *lateral[v]]] + decorate(row, pitch))
    others = _place_others(scene, rows, pitch)
    floor = 0.0
    for row in rows:
        shift(row, 0, floor - bounds(row)[3])
        floor = bounds(row)[1] - 1.6 * scene.spacing
    for last, first in zip(spine[count - 1 :: count], spine[count::count], strict=False):
        for factor in lateral[last]:
            scene.interrupt(factor, first, (1, 0))
    _arch(scene, others, spine)


def _hang(scene: Scene, v: Node, unary: list[Node], tooth: Node | None) -> list[Node]:
    """Put a variable's unary factors under it, or its leaf with the factors between the two."""
    depth = v.size[1] / 2 + 1.4 * scene.spacing
    if tooth is None:
        line_up(unary, (0, -depth))
        return unary
    ties = [f for f in tooth.neighbours if v in f.neighbours]
    line_up(ties, (0, -depth))
    line_up(unary, (0, -depth))
    shift(unary, bounds(ties)[0] - bounds(unary)[2] - scene.spacing, 0)
    tooth.y = -depth - 1.4 * scene.spacing - tooth.size[1] / 2
    line_up(tooth.unary, (0, tooth.box[1] - scene.spacing))
    return [*ties, *unary, tooth, *tooth.unary]


def _pitch(scene: Scene, spine: list[Node], column: Box, lateral: Box) -> float:
    """The distance between variables. Lateral factors fit between their shapes, unless stacked."""
    level = min(v.size[1] for v in spine) / 2
    stacked = lateral[3] > level or lateral[1] < -level - 0.5 * scene.spacing
    widest = 2 * max(-column[0], column[2]) if stacked else max(v.size[0] for v in spine)
    return max(
        column[2] - column[0] + 0.7 * scene.spacing,
        widest + lateral[2] - lateral[0] + 2 * scene.spacing,
    )


def row_length(count: int, pitch: float, height: float, aspect: float) -> int:
    """Columns for about this aspect ratio: a multiple of 5 if there are many, for counting."""
    most = (
        max(_SHORT_ROW * min(aspect / 1.4, 1), math.sqrt(count * pitch * height * aspect)) / pitch
    )
    columns = math.ceil(count / math.ceil(count / max(most, _FEWEST_COLUMNS)))
    return columns if columns == count or columns < 13 else 5 * math.ceil(columns / 5)


def _place_others(scene: Scene, rows: list[list[Node]], pitch: float) -> list[Node]:
    """Add what is no part of the chain above the row that it first touches.

    Short skip edges are lowest. A variable is over its ties to the chain, and under its factors.
    """
    row_of = {node: r for r, row in enumerate(rows) for node in row}
    others = [node for node in scene.nodes if node not in row_of]
    xs_of = {node: [n.x for n in node.neighbours if n in row_of] for node in others}
    others.sort(key=lambda n: (not xs_of[n], n.kind == "factor", _spread(xs_of[n])))
    crowded = Counter(v for node in others for v in node.neighbours)
    tops, taken = [bounds(row)[3] for row in rows], [Occupied(gap=3) for _ in rows]
    for node in others:
        r = row_of[node] = min((row_of.get(n, 0) for n in node.neighbours), default=0)
        near = [n for n in node.neighbours if n in row_of]
        xs = [n.x for n in near if row_of[n] == r] or [n.x for n in near] or [0.0]
        node.side = (0, 1)
        node.x = (min(xs) + max(xs)) / 2
        node.y = max([tops[r], *(n.box[3] for n in near if row_of[n] == r)]) + scene.spacing
        node.y += node.size[1] / 2 + 0.15 * _spread(xs) * (node.kind == "variable")
        upright = len(near) == 1 and row_of[near[0]] == r and crowded[near[0]] == 1
        if xs_of[node] and not upright:
            node.x = (math.floor(node.x / pitch + 1e-6) + 0.5) * pitch  # where no edge comes down
        while not taken[r].is_free(lane := union([node.box, (min(xs), node.y, max(xs), node.y)])):
            node.y += 0.6 * scene.spacing
        taken[r].add(lane)
        rows[r].append(node)
    return others


def _spread(xs: list[float]) -> float:
    return max(xs, default=0) - min(xs, default=0)


def _arch(scene: Scene, others: list[Node], spine: list[Node]) -> None:
    """Route the edges of the factors above a row: up from each variable, then across."""
    members = {*spine}
    bend = 0.7 * scene.spacing
    for factor in others:
        ends = [v for v in factor.neighbours if v in members]
        for v in (v for v in ends if v.x != factor.x):
            x, points = v.x, [v.at]
            if any(v.y < u.y < factor.y for u in spine):  # go up between two columns
                x, turn = v.box[0] - 0.35 * scene.spacing, v.box[3] + bend
                points += curve((v.x, v.box[3]), (v.x, turn), (x, v.box[3]), (x, turn))
            corner = x + math.copysign(bend, factor.x - x), factor.y
            points += curve((x, factor.y - bend), (x, factor.y), corner)
            scene.routes[factor, v] = [[*points, factor.at]]
