"""Points, boxes and paths, in typographic points, with y upwards."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np

Point = tuple[float, float]
Box = tuple[float, float, float, float]  # left, bottom, right, top


def box_around(at: Point, size: Point) -> Box:
    return at[0] - size[0] / 2, at[1] - size[1] / 2, at[0] + size[0] / 2, at[1] + size[1] / 2


def centre(box: Box) -> Point:
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2


def union(boxes: Iterable[Box]) -> Box:
    left, bottom, right, top = zip(*list(boxes) or [(0, 0, 0, 0)], strict=True)
    return min(left), min(bottom), max(right), max(top)


def towards(start: Point, end: Point, distance: float) -> Point:
    """The point this far from the start, on the line to the end."""
    share = distance / max(math.dist(start, end), 1e-9)
    return start[0] + share * (end[0] - start[0]), start[1] + share * (end[1] - start[1])


def curve(*controls: Point) -> list[Point]:
    """Points along the Bezier curve with these control points."""
    return list(map(tuple, (_bernstein(len(controls) - 1) @ np.array(controls)).tolist()))


@cache
def _bernstein(degree: int) -> Any:
    t, k = np.linspace(0, 1, 17)[:, None], np.arange(degree + 1)
    return [math.comb(degree, i) for i in k] * t**k * (1 - t) ** (degree - k)


def simplified(path: Sequence[Point], tolerance: float) -> list[Point]:
    """Fewer of the points, with none left out that is further than this from the new path.

    It is the method of Douglas and Peucker: keep the furthest point, and treat both halves alike.
    """
    kept = [path[0]]
    spans = [(0, len(path) - 1)]
    while spans:
        first, last = spans.pop()
        (x0, y0), (x1, y1) = path[first], path[last]
        dx, dy = x1 - x0, y1 - y0
        areas = [abs((x - x0) * dy - (y - y0) * dx) for x, y in path[first + 1 : last]]
        if areas and max(areas) > tolerance * math.hypot(dx, dy):
            middle = first + 1 + areas.index(max(areas))
            spans += [(middle, last), (first, middle)]
        else:
            kept.append(path[last])
    return kept
