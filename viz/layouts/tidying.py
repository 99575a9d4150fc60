"""Moves nodes off the straight edges that pass through them, which would read as connections."""

from __future__ import annotations

from collections.abc import Container, Sequence
from typing import Any

import numpy as np

from factorgraph.kernels.routing.clashes import Drawing, cost_of_steps
from factorgraph.viz.scene.nodes import Node

_MOST_EDGES = 200
_SIDES = ((0, -1), (0, 1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1))
_TURNS = 2.39996 * np.arange(48)  # by the golden angle
_STEPS = 5 * np.sqrt(np.arange(48))[:, None] * np.column_stack([np.cos(_TURNS), np.sin(_TURNS)])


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
    drawing = Drawing(points, boxes.reshape(-1, 4), ends)
    for i, node in list(enumerate(nodes)) * 3:
        cost = _costs(drawing, i, _STEPS[:1])[0]
        if not cost:
            continue
        steps = _STEPS[:1] if node in fixed else _STEPS
        best = (node.side, _STEPS[0])
        for side in _SIDES if node.annex[0] else [best[0]]:
            node.side = side
            boxes[i] = _boxes(node)
            costs = _costs(drawing, i, steps)
            if costs.min() < cost:
                cost = costs.min()
                best = (node.side, steps[costs.argmin()])
        node.side = best[0]
        points[i] += best[1]
        node.x, node.y = points[i]
        boxes[i] = _boxes(node)


def _boxes(node: Node) -> Any:
    """(2, 4): the shape and the annex; NaN, which meets nothing, if it has none."""
    return np.array([*node.parts, (np.nan,) * 4][:2], float)


def _costs(drawing: Drawing, i: int, steps: Any) -> Any:
    costs = np.empty(len(steps))
    cost_of_steps(drawing, i, steps, costs)
    return costs
