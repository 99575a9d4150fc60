"""A scene's nodes as obstacles: what a path would touch, and the ways round them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from factorgraph.kernels.routing.corners import CORNERS, Manner, find_way, search_among
from factorgraph.kernels.routing.obstacles import OBSTACLE, ROW, TESTS, Field, first_on_path
from factorgraph.util.arrays import Floats, Ints, ranges
from factorgraph.viz.scene.geometry import Point, centre
from factorgraph.viz.scene.nodes import Node


class Obstacles:
    """Each node's shape and its annex. No path may ask for a wider margin than this one."""

    def __init__(self, nodes: Sequence[Node], margin: float) -> None:
        self._nodes, self._numbers = nodes, {node: i for i, node in enumerate(nodes)}
        listed = []
        for i, node in enumerate(nodes):
            for box, radius in zip(node.parts, (node.radius, 0.0), strict=False):
                x, y = centre(box)
                listed.append((x, y, box[2] - x, box[3] - y, radius, i, 0, 0))
        every = np.array(listed, OBSTACLE)
        cell = max(12.0, 2 * float(np.median(every["half_height"])) if listed else 0.0)
        reach = margin + cell / 2
        columns, across = _cells_near(every["x"], every["half_width"] + reach, cell)
        rows, down = _cells_near(every["y"], every["half_height"] + reach, cell)
        by_column = np.arange(len(every)).repeat(across)
        keys = ranges(ranges(columns, across) * ROW + rows[by_column], down[by_column])
        order = keys.argsort(kind="stable")
        filed = by_column.repeat(down[by_column])[order]
        ignored = np.zeros(len(nodes), bool)
        self._field = Field(every, cell, keys[order], filed, ignored, np.zeros(2, np.int64))
        self._search = search_among(len(every))

    @property
    def tests(self) -> int:
        """Of a line against an obstacle, so far."""
        return int(self._field.counts[TESTS])

    def ignore(self, nodes: Iterable[Node]) -> None:
        """From now on these nodes, and no others, are in the way of nothing."""
        self._field.ignored.fill(False)
        for node in nodes:
            if node in self._numbers:
                self._field.ignored[self._numbers[node]] = True

    def touched(self, path: Sequence[Point], margin: float) -> Node | None:
        """A node that the path comes within the margin of."""
        found = first_on_path(self._field, np.array(path, float), margin)
        return None if found < 0 else self._nodes[self._field.obstacles["node"][found]]

    def way(self, start: Point, end: Point, manner: Manner) -> list[Point] | None:
        """Straight lines from corner to corner. It counts as a detour round their obstacles."""
        search = self._search
        search.points[-2:] = start, end
        path = search.path[: find_way(self._field, search, manner)]
        self._field.obstacles["detours"][path[1:-1] // CORNERS] += 1  # once for each
        return list(map(tuple, search.points[path].tolist())) or None


def _cells_near(middles: Floats, reaches: Floats, cell: float) -> tuple[Ints, Ints]:
    """Along one axis: the first cell within each one's reach, and how many are."""
    first, last = (((middles + side * reaches) // cell).astype(np.int64) for side in (-1, 1))
    return first, last - first + 1
