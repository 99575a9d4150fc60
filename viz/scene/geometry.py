"""Points, boxes and curves, in typographic points."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

Point = tuple[float, float]
Box = tuple[float, float, float, float]  # left, bottom, right, top


def box_around(at: Point, size: Point) -> Box:
    return at[0] - size[0] / 2, at[1] - size[1] / 2, at[0] + size[0] / 2, at[1] + size[1] / 2


def union(boxes: Iterable[Box]) -> Box:
    left, bottom, right, top = zip(*list(boxes) or [(0, 0, 0, 0)], strict=True)
    return min(left), min(bottom), max(right), max(top)


def curve(*controls: Point) -> list[Point]:
    """Points along the Bezier curve with these control points."""
    t = np.linspace(0, 1, 17)[:, None, None]
    points = np.array(controls)[None]
    while points.shape[1] > 1:
        points = (1 - t) * points[:, :-1] + t * points[:, 1:]
    return [(x, y) for x, y in points[:, 0].tolist()]
