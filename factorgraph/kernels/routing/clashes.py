"""What a node would clash with, if it moved a little. A box is (left, bottom, right, top)."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from factorgraph.kernels.jit import inlined, kernel
from factorgraph.kernels.routing.obstacles import Point, distance, point_at, within_band
from factorgraph.util.arrays import FloatMatrix, Floats, IntMatrix

_Box = tuple[float, float, float, float]

_CLEARANCE = 3.0  # of an edge from a box
_NEAR, _TOUCHING = 7.0, 1.0  # between boxes


class Drawing(NamedTuple):
    """Node i has its shape in row 2i of the boxes, and its annex or else NaN in the next."""

    points: FloatMatrix
    boxes: FloatMatrix
    edges: IntMatrix  # the two ends of each


@kernel
def cost_of_steps(drawing: Drawing, i: int, steps: FloatMatrix, costs: Floats) -> None:
    """For each step of node i, what its boxes and its edges would then clash with."""
    longest = 0.0
    for s in range(len(steps)):
        costs[s], longest = 0.0, max(longest, distance((0.0, 0.0), point_at(steps, s)))
    for own in range(2 * i, 2 * i + 2):
        _add_near_boxes(drawing, own, steps, longest, costs)
        _add_passing_edges(drawing, own, steps, longest, costs)
    for e in range(len(drawing.edges)):
        a, b = drawing.edges[e, 0], drawing.edges[e, 1]
        if a == i or b == i:
            _add_crossed_boxes(drawing, i, a + b - i, steps, longest, costs)
    for s in range(len(steps)):
        costs[s] += distance((0.0, 0.0), point_at(steps, s)) / 40


@inlined
def _add_near_boxes(
    drawing: Drawing, own: int, steps: FloatMatrix, longest: float, costs: Floats
) -> None:
    ours = _box(drawing.boxes, own)
    for other in range(len(drawing.boxes)):
        theirs = _box(drawing.boxes, other)
        if other // 2 != own // 2 and _is_within(ours, theirs, _NEAR + longest):
            for s in range(len(steps)):
                moved = _moved(ours, point_at(steps, s))
                costs[s] += 1000 * _is_within(moved, theirs, _TOUCHING)
                costs[s] += 2 * _is_within(moved, theirs, _NEAR)


@inlined
def _add_passing_edges(
    drawing: Drawing, own: int, steps: FloatMatrix, longest: float, costs: Floats
) -> None:
    ours = _box(drawing.boxes, own)
    for e in range(len(drawing.edges)):
        a, b = drawing.edges[e, 0], drawing.edges[e, 1]
        start, end = point_at(drawing.points, a), point_at(drawing.points, b)
        if a != own // 2 and b != own // 2 and _crosses(start, end, ours, _CLEARANCE + longest):
            for s in range(len(steps)):
                costs[s] += 2 * _crosses(start, end, _moved(ours, point_at(steps, s)), _CLEARANCE)


@inlined
def _add_crossed_boxes(
    drawing: Drawing, i: int, j: int, steps: FloatMatrix, longest: float, costs: Floats
) -> None:
    """Those that the edge from i to j passes. The annex of i moves with it, and counts less."""
    start, end = point_at(drawing.points, i), point_at(drawing.points, j)
    for other in range(len(drawing.boxes)):
        box, is_own = _box(drawing.boxes, other), other == 2 * i + 1
        is_near = is_own or _crosses(start, end, box, _CLEARANCE + longest)
        if is_near and other != 2 * i and other != 2 * j:
            for s in range(len(steps)):
                step = point_at(steps, s)
                moved = start[0] + step[0], start[1] + step[1]
                there = _moved(box, step) if is_own else box
                costs[s] += (1 if is_own else 2) * _crosses(moved, end, there, _CLEARANCE)


@inlined
def _is_within(a: _Box, b: _Box, gap: float) -> bool:
    return a[0] - b[2] < gap and a[1] - b[3] < gap and b[0] - a[2] < gap and b[1] - a[3] < gap


@inlined
def _crosses(start: Point, end: Point, box: _Box, margin: float) -> bool:
    if np.isnan(box[0]):
        return False
    times = 0.0, 1.0
    for axis in range(2):
        middle, half = (box[axis] + box[axis + 2]) / 2, (box[axis + 2] - box[axis]) / 2
        times = within_band(times, start[axis] - middle, end[axis] - start[axis], half + margin)
    return times[0] < times[1]


@inlined
def _moved(box: _Box, step: Point) -> _Box:
    return box[0] + step[0], box[1] + step[1], box[2] + step[0], box[3] + step[1]


@inlined
def _box(boxes: FloatMatrix, row: int) -> _Box:
    return boxes[row, 0], boxes[row, 1], boxes[row, 2], boxes[row, 3]
