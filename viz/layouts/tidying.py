"""Moves nodes off the straight edges that pass through them, which would read as connections."""

from __future__ import annotations

from collections.abc import Container, Sequence
from typing import Any

import numpy as np

from factorgraph.viz.scene.nodes import Node

_MOST_EDGES = 200
_CLEARANCE = 3.0
_SIDES = ((0, -1), (0, 1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1))
_TURNS = 2.39996 * np.arange(48)  # by the golden angle
_STEPS = 5 * np.sqrt(np.arange(48))[:, None] * np.column_stack([np.cos(_TURNS), np.sin(_TURNS)])
_LONGEST_STEP = np.abs(_STEPS).max()


def tidy(nodes: Sequence[Node], fixed: Container[Node] = ()) -> None:
    """Give each node in turn the nearby place, and the side for its annex, with the fewest clashes.

    A move never makes two boxes overlap. Scenes of more than 200 edges are left as they are.
    """
    edges = [tuple(node.neighbours) for node in nodes if node.joint]
    nodes = [node for node in nodes if not node.joint]
    edges += [(node, v) for node in nodes if node.kind == "factor" for v in node.neighbours]
    if not 0 < len(edges) <= _MOST_EDGES:
        return
    number = {node: i for i, node in enumerate(nodes)}
    ends = np.array([(number[a], number[b]) for a, b in edges])
    points = np.array([node.at for node in nodes], float)
    boxes = np.array([_boxes(node) for node in nodes])
    for i, node in list(enumerate(nodes)) * 3:
        cost = _costs(i, boxes[i], _STEPS[:1], points, boxes, ends)[0]
        if not cost:
            continue
        steps = _STEPS[:1] if node in fixed else _STEPS
        best = (node.side, _STEPS[0])
        for side in _SIDES if node.annex[0] else [best[0]]:
            node.side = side
            costs = _costs(i, _boxes(node), steps, points, boxes, ends)
            if costs.min() < cost:
                cost = costs.min()
                best = (node.side, steps[costs.argmin()])
        node.side = best[0]
        points[i] += best[1]
        node.x, node.y = points[i]
        boxes[i] = _boxes(node)


def _boxes(node: Node) -> Any:
    """(2, 4): the shape and the annex; NaN, which meets nothing, if it has none."""
    return np.array([*node.parts, (np.nan,) * 4][:2])


def _costs(i: int, own: Any, steps: Any, points: Any, boxes: Any, ends: Any) -> Any:
    """The clashes that node i, now with the boxes `own`, would have after each step."""
    moved = (own + np.tile(steps, 2)[:, None])[:, :, None]  # (steps, 2, 1, 4)
    incident = (ends == i).any(axis=1)
    reach = np.array(
        [*np.nanmin(moved[..., :2], (0, 1, 2)) - 7, *np.nanmax(moved[..., 2:], (0, 1, 2)) + 7]
    )
    foreign = points[ends[~incident]]
    foreign = foreign[_crosses(foreign[:, 0], foreign[:, 1], reach)]
    neighbours = ends[incident].sum(axis=1) - i
    others = np.delete(boxes, i, axis=0).reshape(-1, 4)
    near = others[(others[:, :2] < reach[2:]).all(axis=1) & (others[:, 2:] > reach[:2]).all(axis=1)]
    gaps = np.maximum(moved[..., :2] - near[:, 2:], near[:, :2] - moved[..., 2:]).max(axis=-1)
    costs = 1000.0 * (gaps < 1).sum(axis=(1, 2)) + 2 * (gaps < 7).sum(axis=(1, 2))
    costs += 2 * _crosses(foreign[:, 0], foreign[:, 1], moved).sum(axis=(1, 2))
    starts = (points[i] + steps)[:, None]
    for j in neighbours:
        by_the_way = _crosses(points[i], points[j], boxes + np.repeat([-1, 1], 2) * _LONGEST_STEP)
        by_the_way[i], by_the_way[j, 0] = False, False
        met = _crosses(starts, points[j], boxes[by_the_way])
        costs += 2 * met.sum(axis=1) + _crosses(starts, points[j], moved[:, 1])[:, 0]
    return costs + np.hypot(*steps.T) / 40


def _crosses(starts: Any, stops: Any, boxes: Any) -> Any:
    """Whether each segment meets each box or passes close to it, with broadcasting."""
    along = stops - starts + 1e-9
    low = (boxes[..., :2] - _CLEARANCE - starts) / along
    high = (boxes[..., 2:] + _CLEARANCE - starts) / along
    first, last = np.minimum(low, high), np.maximum(low, high)
    enter, leave = np.maximum(first[..., 0], first[..., 1]), np.minimum(last[..., 0], last[..., 1])
    return (enter < leave) & (enter < 1) & (leave > 0)
