"""The lines of a diagram."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from factorgraph.viz.scene.geometry import Point, towards
from factorgraph.viz.scene.nodes import Node
from factorgraph.viz.scene.style import LINE


@dataclass(eq=False)
class Edge:
    """From the centre of `a` to that of `b`, under both. One that wraps around has two pieces."""

    a: Node
    b: Node
    colour: str = LINE
    dashed: bool = False
    arrow: bool = False  # at `b`
    pieces: list[list[Point]] = field(default_factory=list, repr=False)

    def head(self, end: Node, length: float) -> list[Point]:
        """A triangle with its tip where the edge meets one of its ends."""
        path = outside(self.pieces[0] if end is self.a else self.pieces[-1][::-1], end)
        x, y = tip = path[0]
        back = next((point for point in path if math.dist(point, tip) >= length), path[-1])
        bx, by = towards(tip, back, length)
        wx, wy = 0.38 * (y - by), 0.38 * (bx - x)
        return [tip, (bx + wx, by + wy), (bx - wx, by - wy)]

    def straighten_under_head(self, length: float) -> None:
        """Leave out the corners that lie under its arrowhead, which would else stand beside it."""
        piece = self.pieces[-1]
        tip, *rest = outside(piece[::-1], self.b)
        far = list(itertools.dropwhile(lambda point: math.dist(point, tip) < length, rest))
        if 0 < len(far) < len(rest):
            piece[len(far) : len(rest)] = [tip]


def outside(path: Sequence[Point], node: Node) -> list[Point]:
    """Of a path that starts inside a node, the part from its outline on."""
    first = next((i for i, point in enumerate(path) if not node.holds(point)), 0)
    if not first:
        return list(path)
    inner, outer = path[first - 1], path[first]
    while math.dist(inner, outer) > 0.05:
        middle = (inner[0] + outer[0]) / 2, (inner[1] + outer[1]) / 2
        inner, outer = (middle, outer) if node.holds(middle) else (inner, middle)
    return [outer, *path[first:]]
