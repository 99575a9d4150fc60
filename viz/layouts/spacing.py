"""Keeps boxes apart."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator

from factorgraph.viz.scene.geometry import Box
from factorgraph.viz.scene.nodes import Node

_CELL = 24.0


class Occupied:
    """The boxes placed so far, in a hash of square cells so that a look-up takes constant time."""

    def __init__(self, nodes: Iterable[Node] = (), *, gap: float = 3.0) -> None:
        self._cells: defaultdict[tuple[int, int], list[Box]] = defaultdict(list)
        self._gap = gap
        for node in nodes:
            for box in node.parts:
                self.add(box)

    def add(self, box: Box) -> None:
        grown = box[0] - self._gap, box[1] - self._gap, box[2] + self._gap, box[3] + self._gap
        for cell in _cells(grown):
            self._cells[cell].append(grown)

    def is_free(self, box: Box) -> bool:
        left, bottom, right, top = box
        for cell in _cells(box):
            for other in self._cells.get(cell, ()):
                if left < other[2] and other[0] < right and bottom < other[3] and other[1] < top:
                    return False
        return True

    def settle(self, node: Node) -> None:
        """Move a node to a free place near it, found along a spiral."""
        node.x, node.y = float(node.x), float(node.y)  # NumPy's own numbers are far slower.
        left, bottom, right, top = node.box
        stride = 0.4 * min(node.size)
        for i in itertools.count():
            # By the golden angle, and ever faster outwards, so that a crowd costs few tries.
            radius, angle = stride * i**0.6 * 1.03**i, 2.39996 * i
            dx, dy = radius * math.cos(angle), radius * math.sin(angle)
            if self.is_free((left + dx, bottom + dy, right + dx, top + dy)):
                break
        node.x += dx
        node.y += dy
        self.add(node.box)


def _cells(box: Box) -> Iterator[tuple[int, int]]:
    left, bottom, right, top = box
    columns = range(int(left // _CELL), int(right // _CELL) + 1)
    return itertools.product(columns, range(int(bottom // _CELL), int(top // _CELL) + 1))
