"""Bends an edge around the nodes that it would touch, where it would read as a connection."""

from __future__ import annotations

import math

from factorgraph.kernels.routing.corners import Manner
from factorgraph.viz.layouts.obstacles import Obstacles
from factorgraph.viz.scene.geometry import Point, curve, towards
from factorgraph.viz.scene.nodes import Node
from factorgraph.viz.scene.scene import Scene

_MOST_TESTS = 6_000_000  # a second or so; such a picture is a hairball whatever is done
_ROOMY, _COMPACT = Manner(2.2, 5.5, 0.45), Manner(0.6, 1.4, 0.45)
_TIGHT = Manner(0.1, 0.2, 0.0)  # for squeezing between nodes


def steer(scene: Scene) -> None:
    """Leave each edge as it is if it keeps clear of other nodes, and else find it a way.

    An arrow of a network is straight wherever it can be.
    """
    manner = _COMPACT if scene.compact else _ROOMY
    obstacles = Obstacles(scene.drawn, manner.clearance if scene.network else manner.margin)
    for edge in scene.edges:
        obstacles.ignore(ends := [edge.a, edge.b])
        straight = [edge.a.at, edge.b.at]
        if scene.network and edge.arrow and not obstacles.touched(straight, manner.clearance):
            edge.pieces = [straight]
            continue
        for piece in edge.pieces:
            if obstacles.touched(piece, manner.margin):
                piece[:] = _detour(obstacles, piece, ends, manner)
                obstacles.ignore(ends)
        if edge.arrow:
            edge.straighten_under_head(scene.head_length)
        if obstacles.tests > _MOST_TESTS / (5 if scene.medium.zooms else 1):  # Someone waits.
            scene.remark("some edges pass under nodes")
            return


def _detour(
    obstacles: Obstacles, piece: list[Point], ends: list[Node], usual: Manner
) -> list[Point]:
    start, end = piece[0], piece[-1]
    for point in (start, end):  # the caller's `pos` may put one node on another
        while over := obstacles.touched([point, point], _TIGHT.margin):
            obstacles.ignore(ends := [*ends, over])
    for manner in (usual, _TIGHT):
        if path := obstacles.way(start, end, manner):
            turns = zip(path, path[1:], path[2:], strict=False)
            return [start, *(p for turn in turns for p in _rounded(obstacles, manner, *turn)), end]
    return piece


def _rounded(
    obstacles: Obstacles, manner: Manner, before: Point, corner: Point, after: Point
) -> list[Point]:
    """The widest curve through a turn that keeps clear."""
    room = min(math.dist(before, corner), math.dist(corner, after)) / 2
    for reach in (8, 3, 1):
        legs = [towards(corner, p, min(room, reach * manner.clearance)) for p in (before, after)]
        points = curve(legs[0], corner, legs[1])[:: 2 if manner.clearance > 2 else 8]
        if not obstacles.touched(points, manner.margin):
            return points
    return [corner]
