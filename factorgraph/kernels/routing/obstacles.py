"""Finds the obstacle that a straight line would touch.

An obstacle is an octagon, where four bands cross: one for each of x, y, x + y and x - y.
"""

from __future__ import annotations

from typing import Annotated, Any, NamedTuple

import numpy as np

from factorgraph.kernels.jit import inlined, kernel
from factorgraph.util.arrays import Flags, FloatMatrix, Ints, Records

Point = tuple[float, float]

OBSTACLE = np.dtype(
    [
        *((name, np.float64) for name in ("x", "y", "half_width", "half_height", "radius")),
        ("node", np.int64),
        ("detours", np.int64),  # that go round it so far
        ("passed", np.int64),  # the latest line that was found to miss it
    ]
)
ROW = 2**32
"""The cell in column i and row j has the key i * ROW + j."""
ROOT_2 = 2**0.5
LINES, TESTS = 0, 1
_MANY_STEPS = 1000


class Field(NamedTuple):
    """Obstacles in square cells. `filed[k]` is near the cell `keys[k]`, and the keys are sorted.

    A line is looked up at steps of one cell, so each obstacle is filed in every cell within half a
    step of it.
    """

    obstacles: Annotated[Records, OBSTACLE]
    cell: float
    keys: Ints
    filed: Ints
    ignored: Flags  # by node
    counts: Ints  # of the LINES so far, and of their TESTS against an obstacle


@kernel
def first_on_path(field: Field, path: FloatMatrix, margin: float) -> int:
    """An obstacle that a path of (x, y) rows comes within the margin of, or -1."""
    for i in range(len(path) - 1):
        found = first_on_line(field, point_at(path, i), point_at(path, i + 1), margin)
        if found >= 0:
            return found
    return -1


@inlined
def first_on_line(field: Field, start: Point, end: Point, margin: float) -> int:
    """One that the line meets, from among the nearest to its start; or -1."""
    field.counts[LINES] += 1
    steps = int(distance(start, end) / field.cell) + 1
    if not 0 < steps <= len(field.keys) + _MANY_STEPS:  # A user has put a node very far away.
        for i in range(len(field.obstacles)):
            each = field.obstacles[i]
            if not field.ignored[each["node"]] and _meets(each, start, end, margin):
                return i
        return -1
    dx, dy = (end[0] - start[0]) / steps, (end[1] - start[1]) / steps
    x, y = start[0] + dx / 2, start[1] + dy / 2
    for _ in range(steps):
        key = int(np.floor(x / field.cell)) * ROW + int(np.floor(y / field.cell))
        k = _first_at_least(field.keys, key)
        while k < len(field.keys) and field.keys[k] == key:
            each = field.obstacles[field.filed[k]]
            if each["passed"] != field.counts[LINES] and not field.ignored[each["node"]]:
                field.counts[TESTS] += 1
                if _meets(each, start, end, margin):
                    return int(field.filed[k])
                each["passed"] = field.counts[LINES]
            k += 1
        x += dx
        y += dy
    return -1


@inlined
def point_at(points: FloatMatrix, row: int) -> Point:
    return points[row, 0], points[row, 1]


@inlined
def distance(a: Point, b: Point) -> float:
    return float(np.sqrt((a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2))


@inlined
def _first_at_least(keys: Ints, key: int) -> int:
    low, high = 0, len(keys)
    while low < high:
        middle = (low + high) >> 1
        if keys[middle] < key:
            low = middle + 1
        else:
            high = middle
    return low


@inlined
def _meets(obstacle: Any, start: Point, end: Point, margin: float) -> bool:
    """Whether some part of the line is in all four bands, each widened by the margin."""
    x, y = start[0] - obstacle["x"], start[1] - obstacle["y"]
    dx, dy = end[0] - start[0], end[1] - start[1]
    width, height = obstacle["half_width"], obstacle["half_height"]
    diagonal = width + height - obstacle["radius"] * (2 - ROOT_2) + ROOT_2 * margin
    part = within_band((0.0, 1.0), y, dy, height + margin)
    part = within_band(part, x, dx, width + margin)
    part = within_band(part, x + y, dx + dy, diagonal)
    enter, leave = within_band(part, x - y, dx - dy, diagonal)
    return enter < leave


@inlined
def within_band(
    times: tuple[float, float], at: float, speed: float, half: float
) -> tuple[float, float]:
    """Those of the times at which `at + time * speed` is within `half` of 0."""
    speed = speed if speed else 1e-12
    middle, reach = -at / speed, half / abs(speed)
    return max(times[0], middle - reach), min(times[1], middle + reach)
