"""Finds the nodes that a straight line would touch."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Container, Iterable
from statistics import median

from factorgraph.viz.scene.geometry import Box, Point, centre
from factorgraph.viz.scene.nodes import Node

_ROOT_2 = math.sqrt(2)


class Obstacle:
    """A node's shape or its annex, as the octagon around it.

    That is where four bands cross: one for each of x, y, x + y and x - y.
    """

    def __init__(self, node: Node, box: Box, radius: float) -> None:
        self.node, self.radius = node, radius
        self.x, self.y = centre(box)
        self.half_width, self.half_height = box[2] - self.x, box[3] - self.y
        self.half_diagonal = self.half_width + self.half_height - radius * (2 - _ROOT_2)
        self.detours = 0  # that go round it so far

    def meets(self, start: Point, end: Point, margin: float) -> bool:
        """Whether some part of the segment is in all four bands, each widened by the margin."""
        x, y = start[0] - self.x, start[1] - self.y
        dx, dy = end[0] - start[0], end[1] - start[1]
        diagonal = self.half_diagonal + _ROOT_2 * margin
        enter, leave = 0.0, 1.0
        for at, speed, half in (
            (y, dy, self.half_height + margin),
            (x, dx, self.half_width + margin),
            (x + y, dx + dy, diagonal),
            (x - y, dx - dy, diagonal),
        ):
            middle, reach = -at / (speed or 1e-12), half / (abs(speed) or 1e-12)
            enter, leave = max(enter, middle - reach), min(leave, middle + reach)
            if enter >= leave:
                return False
        return True

    def corners(self, clearance: float) -> list[Point]:
        width, height = self.half_width + clearance, self.half_height + clearance
        cut = (self.radius + clearance) * (2 - _ROOT_2) if self.radius else 0.0
        quarter = dict.fromkeys([(width - cut, height), (width, height - cut)])
        return [
            (self.x + i * x, self.y + j * y) for x, y in quarter for i in (-1, 1) for j in (-1, 1)
        ]


class Obstacles:
    """All of a scene's, in a hash of square cells.

    A segment is looked up at steps of one cell, so each obstacle is filed in every cell within half
    a step of it.
    """

    def __init__(self, nodes: Iterable[Node], margin: float) -> None:
        every = [
            Obstacle(node, box, radius)
            for node in nodes
            for box, radius in zip(node.parts, (node.radius, 0.0), strict=False)
        ]
        self.tests = 0  # of a line against an obstacle, so far
        self._cell = max(12.0, median([2 * each.half_height for each in every] or [0]))
        self._cells: defaultdict[tuple[int, int], list[Obstacle]] = defaultdict(list)
        for each in every:
            columns = self._near(each.x, each.half_width + margin)
            for cell in itertools.product(columns, self._near(each.y, each.half_height + margin)):
                self._cells[cell].append(each)

    def first(
        self, start: Point, end: Point, margin: float, ignored: Container[Node]
    ) -> Obstacle | None:
        """One that the segment meets, from among the nearest to its start."""
        size, filed = self._cell, self._cells.get
        steps = int(math.dist(start, end) / size) + 1
        dx, dy = (end[0] - start[0]) / steps, (end[1] - start[1]) / steps
        x, y = start[0] + dx / 2, start[1] + dy / 2
        passed = set()
        for _ in range(steps):
            for each in filed((int(x // size), int(y // size)), ()):
                if each not in passed and each.node not in ignored:
                    self.tests += 1
                    if each.meets(start, end, margin):
                        return each
                    passed.add(each)
            x += dx
            y += dy
        return None

    def _near(self, middle: float, half: float) -> range:
        reach = half + self._cell / 2
        return range(int((middle - reach) // self._cell), int((middle + reach) // self._cell) + 1)
