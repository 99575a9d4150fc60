"""Bends an edge around the nodes that it would touch, where it would read as a connection."""

from __future__ import annotations

import heapq
import math
from itertools import pairwise

from factorgraph.viz.layouts.obstacles import Obstacle, Obstacles
from factorgraph.viz.scene.geometry import Point, curve, towards
from factorgraph.viz.scene.nodes import Node
from factorgraph.viz.scene.scene import Scene

_MOST_TESTS = 6_000_000  # some ten seconds; such a picture is a hairball whatever is done
_MOST_TRIES = 4000  # of a straight line, in one search
_HASTE = 1.1  # a way may be this much longer than the shortest, which saves most of the search
_TIGHT = 0.1, 0.2  # the margin and the clearance for squeezing between nodes


def steer(scene: Scene) -> None:
    """Leave each edge as it is if it keeps clear of other nodes, and else find it a way.

    An arrow of a network is straight wherever it can be.
    """
    margin, clearance = (0.6, 1.4) if scene.compact else (2.2, 5.5)
    obstacles = Obstacles(scene.drawn, clearance if scene.network else margin)
    for edge in scene.edges:
        ends = {edge.a, edge.b}
        if (
            scene.network
            and edge.arrow
            and not obstacles.first(edge.a.at, edge.b.at, clearance, ends)
        ):
            edge.pieces = [[edge.a.at, edge.b.at]]
            continue
        for piece in edge.pieces:
            if not _Search(obstacles, ends, margin, clearance).is_clear(piece):
                piece[:] = _detour(obstacles, piece, ends, margin, clearance)
        if obstacles.tests > _MOST_TESTS / (5 if scene.medium.zooms else 1):  # Someone waits.
            scene.remark("some edges pass under nodes")
            return


def _detour(
    obstacles: Obstacles, piece: list[Point], ends: set[Node], margin: float, clearance: float
) -> list[Point]:
    start, end = piece[0], piece[-1]
    for point in (start, end):  # the caller's `pos` may put one node on another
        while over := obstacles.first(point, point, _TIGHT[0], ends):
            ends = ends | {over.node}
    return (
        _Search(obstacles, ends, margin, clearance).way(start, end)
        or _Search(obstacles, ends, *_TIGHT).way(start, end)
        or piece
    )


class _Search:
    """A* over the corners of obstacles, which are met as they block the way.

    Lines keep `margin` from every node but the `ends`, and turn at `clearance` from one.
    """

    def __init__(
        self, obstacles: Obstacles, ends: set[Node], margin: float, clearance: float
    ) -> None:
        self._obstacles, self._ends = obstacles, ends
        self._margin, self._clearance = margin, clearance
        self._owners: dict[Point, Obstacle] = {}  # of the corners so far

    def is_clear(self, path: list[Point]) -> bool:
        return not any(self._blocker(a, b) for a, b in pairwise(path))

    def way(self, start: Point, end: Point) -> list[Point] | None:
        path = self._by_corners(start, end)
        if path is None:
            return None
        path = self._taut(path)
        for obstacle in {self._owners[corner] for corner in path[1:-1]}:
            obstacle.detours += 1
        turns = zip(path, path[1:], path[2:], strict=False)
        return [start, *(point for turn in turns for point in self._rounded(*turn)), end]

    def _by_corners(self, start: Point, end: Point) -> list[Point] | None:
        """Whether a step is free is tested only when its turn comes."""
        reached = {start: (0.0, start)}  # point -> the length of the way there, and its last stop
        queue = [(0.0, start, end)]
        queued = {(start, end)}
        for _ in range(_MOST_TRIES):
            if not queue:
                break
            _, here, there = heapq.heappop(queue)
            if there in reached:
                continue
            if blocker := self._blocker(here, there):
                goals = self._tangents(here, blocker)
            else:
                reached[there] = reached[here][0] + math.dist(here, there), here
                if there == end:
                    path = [end]
                    while path[-1] != start:
                        path.append(reached[path[-1]][1])
                    return path[::-1]
                here, goals = there, [end, *self._tangents(there, self._owners[there])]
            for goal in goals:
                if (here, goal) not in queued:
                    queued.add((here, goal))
                    length = reached[here][0] + math.dist(here, goal)
                    heapq.heappush(queue, (length + _HASTE * math.dist(goal, end), here, goal))
        return None

    def _blocker(self, start: Point, end: Point) -> Obstacle | None:
        return self._obstacles.first(start, end, self._margin, self._ends)

    def _tangents(self, eye: Point, obstacle: Obstacle) -> list[Point]:
        """Its leftmost and rightmost corners, seen from here. Later detours go further out."""
        ahead_x, ahead_y = obstacle.x - eye[0], obstacle.y - eye[1]

        def bearing(corner: Point) -> float:
            x, y = corner[0] - eye[0], corner[1] - eye[1]
            return math.atan2(ahead_x * y - ahead_y * x, ahead_x * x + ahead_y * y)

        spread = 1 + 0.45 * (obstacle.detours % 4) * (self._clearance > _TIGHT[1])
        corners = [c for c in obstacle.corners(spread * self._clearance) if c != eye]
        corners.sort(key=bearing)
        self._owners[corners[0]] = self._owners[corners[-1]] = obstacle
        return [corners[0], corners[-1]]

    def _taut(self, path: list[Point]) -> list[Point]:
        """Without the corners that a later turn has made needless."""
        kept = [path[0]]
        for corner, after in pairwise(path[1:]):
            if self._blocker(kept[-1], after):
                kept.append(corner)
        return [*kept, path[-1]]

    def _rounded(self, before: Point, corner: Point, after: Point) -> list[Point]:
        """The widest curve through a turn that keeps clear."""
        room = min(math.dist(before, corner), math.dist(corner, after)) / 2
        for reach in (8, 3, 1):
            legs = [towards(corner, p, min(room, reach * self._clearance)) for p in (before, after)]
            points = curve(legs[0], corner, legs[1])[:: 2 if self._clearance > 2 else 8]
            if self.is_clear(points):
                return points
        return [corner]
