"""Codes and constraint problems as Tanner graphs: a row of wide factors over one of variables."""

from __future__ import annotations

from statistics import fmean

import networkx as nx

from factorgraph.viz.scene.nodes import Node, bounds, line_up, shift
from factorgraph.viz.scene.scene import Scene

_LEAST_SCOPE = 3.5  # variables in the average factor, unary ones aside
_LONGEST = 4400.0  # points in the row; a longer one would shrink past reading


def suits(scene: Scene) -> bool:
    """Whether the factors are wide. A network, or a tree of several, is better in layers."""
    _, checks, _ = _parts(scene)
    if not checks or fmean(len(f.neighbours) for f in checks) < _LEAST_SCOPE:
        return False
    is_tree = len(checks) > 1 and nx.is_forest(scene.bipartite())
    return not is_tree and not any(f.child for f in checks)


def arrange(scene: Scene, insist: bool) -> bool:
    variables, checks, leaves = _parts(scene)
    longest = _LONGEST * (3 if scene.medium.zooms else 1)
    if not insist and (_width(scene, [[v] for v in variables]) > longest or not suits(scene)):
        return False
    floor = min(v.box[1] for v in variables) - scene.spacing
    columns = [_column(scene, v, leaves.get(v), floor) for v in variables]
    for factor in checks:
        factor.side = (0, 1)
    width = max(_width(scene, columns), _width(scene, [[f] for f in checks]))
    _spread(columns, width, 0)
    checks.sort(key=lambda f: fmean([v.x for v in f.neighbours] or [0]))
    top = max(v.size[1] for v in variables) / 2
    _spread([[f] for f in checks], width, top + 3 * scene.spacing + 0.16 * width)
    for factor in checks:
        foot = factor.x, factor.y - factor.size[1] / 2 - 0.15 * scene.spacing
        for v in factor.neighbours:  # from the rim of one row to that of the other
            scene.routes[factor, v] = [[v.at, (v.x, top + 0.15 * scene.spacing), foot, factor.at]]
    return True


def _parts(scene: Scene) -> tuple[list[Node], list[Node], dict[Node, Node]]:
    """The row of variables, the row of factors, and the leaves."""
    leaves = _leaves(scene)
    hanging = {node for leaf in leaves.values() for node in [leaf, *leaf.neighbours]}
    variables = [v for v in scene.variables.values() if v not in hanging]
    checks = [f for f in scene.factors.values() if len(f.neighbours) != 1 and f not in hanging]
    return variables, checks, leaves


def _leaves(scene: Scene) -> dict[Node, Node]:
    """For variables of wide factors, a twin that has no other factor, such as a received bit."""
    inner = {v for scope in scene.wide for v in scope}
    pairs = [f.neighbours for f in scene.factors.values() if len(f.neighbours) == 2]
    ways = [way for pair in pairs for way in (pair, pair[::-1])]
    return {v: leaf for v, leaf in ways if v in inner and len(leaf.neighbours) == 1}


def _column(scene: Scene, v: Node, leaf: Node | None, floor: float) -> list[Node]:
    """A variable at the origin, its own factors on the floor, and its leaf under those."""
    factors = v.unary + (leaf.neighbours if leaf else [])
    for factor in factors:
        factor.side = (1, 0) if leaf else (0, -1)
    line_up(factors, (0, 0))
    shift(factors, 0, floor + 0.3 * scene.spacing - bounds(factors)[3])
    if leaf is None:
        return [v, *factors]
    leaf.x, leaf.y = factors[-1].x, bounds(factors)[1] - 0.7 * scene.spacing - leaf.size[1] / 2
    return [v, *factors, leaf]


def _width(scene: Scene, columns: list[list[Node]]) -> float:
    """Of a row that gives all columns equal room."""
    left, _, right, _ = bounds(node for column in columns for node in column)
    return len(columns) * (right - left + 0.6 * scene.spacing)


def _spread(columns: list[list[Node]], width: float, y: float) -> None:
    for i, column in enumerate(columns):
        shift(column, (i + 0.5) * width / len(columns), y)
