"""A* over the corners of obstacles, which are met as they block the way.

Points have numbers. Obstacle i has the corners from `CORNERS * i` on, and after all of those come
the start and the end. A step goes from one point to another, and whether it is free is tested only
when its turn comes.
"""

from __future__ import annotations

from typing import Annotated, NamedTuple

import numpy as np

from factorgraph.kernels.jit import inlined, kernel
from factorgraph.kernels.routing.obstacles import (
    ROOT_2,
    Field,
    Point,
    distance,
    first_on_line,
    point_at,
)
from factorgraph.kernels.tournament import nodes_for, set_key, winner
from factorgraph.util.arrays import FloatMatrix, Floats, Ints, Records

CORNERS = 8
_MOST_TRIES = 4000  # of a step, in one search
_HASTE = 1.1  # a way may be this much longer than the shortest, which saves most of the search

_STEP = np.dtype([("here", np.int64), ("there", np.int64), ("earlier", np.int64)])
"""`earlier` is the step before it in the list of those from the same point, or -1."""


class Search(NamedTuple):
    """A search's memory. It leaves the `lengths`, `latest` and `queue` as it found them."""

    points: FloatMatrix
    lengths: Floats  # of the way to each point; inf until it is reached
    before: Ints  # the last stop on that way
    latest: Ints  # each point's latest step, or -1
    steps: Annotated[Records, _STEP]
    queue: Floats  # a tournament of the steps
    path: Ints


class Manner(NamedTuple):
    """Lines keep the `margin` from obstacles, and turn at the `clearance` from one.

    Each detour round an obstacle makes later ones go further out, by `spread` times the clearance.
    """

    margin: float
    clearance: float
    spread: float


def search_among(obstacles: int) -> Search:
    points, steps = CORNERS * obstacles + 2, 3 * _MOST_TRIES + 1
    return Search(
        np.empty((points, 2)),
        np.full(points, np.inf),
        np.empty(points, np.int64),
        np.full(points, -1),
        np.empty(steps, _STEP),
        np.full(nodes_for(steps), np.inf),
        np.empty(points, np.int64),
    )


@kernel
def find_way(field: Field, search: Search, manner: Manner) -> int:
    """Between the last two points. Returns how many points it wrote to `path`; 0 if none."""
    start, end = len(search.points) - 2, len(search.points) - 1
    search.lengths[start] = 0.0
    count = _offer(search, 0, start, end)
    for _ in range(_MOST_TRIES):
        if search.queue[1] == np.inf or search.lengths[end] < np.inf:
            break
        step = winner(search.queue)
        set_key(search.queue, step, np.inf)
        count = _try(field, search, manner, step, count)
    stops = _taut_path(field, search, manner.margin) if search.lengths[end] < np.inf else 0
    for step in range(count):
        set_key(search.queue, step, np.inf)
        search.latest[search.steps[step]["here"]] = -1
        search.lengths[search.steps[step]["there"]] = np.inf
    return stops


@inlined
def _try(field: Field, search: Search, manner: Manner, step: int, count: int) -> int:
    """Take the step, or go round what blocks it. Returns the new count of steps."""
    here, there = search.steps[step]["here"], search.steps[step]["there"]
    if search.lengths[there] < np.inf:
        return count
    obstacle = first_on_line(field, _at(search, here), _at(search, there), manner.margin)
    if obstacle < 0:
        length = distance(_at(search, here), _at(search, there))
        search.lengths[there], search.before[there] = search.lengths[here] + length, here
        if there == len(search.points) - 1:
            return count
        here, obstacle = there, there // CORNERS
        count = _offer(search, count, here, len(search.points) - 1)
    first, second = _tangents(field, search, manner, _at(search, here), obstacle)
    if _at(search, second) < _at(search, first):  # Of two equal ways, the lower or left one wins.
        first, second = second, first
    return _offer(search, _offer(search, count, here, first), here, second)


@inlined
def _offer(search: Search, count: int, here: int, there: int) -> int:
    """Queue a step, unless it has been before."""
    step = search.latest[here]
    while step >= 0:
        if search.steps[step]["there"] == there:
            return count
        step = search.steps[step]["earlier"]
    new = search.steps[count]
    new["here"], new["there"], new["earlier"] = here, there, search.latest[here]
    search.latest[here] = count
    goal, end = _at(search, there), _at(search, len(search.points) - 1)
    length = search.lengths[here] + distance(_at(search, here), goal)
    set_key(search.queue, count, length + _HASTE * distance(goal, end))
    return count + 1


@inlined
def _tangents(field: Field, search: Search, manner: Manner, eye: Point, i: int) -> tuple[int, int]:
    """The obstacle's rightmost and leftmost corners, as seen from the eye."""
    obstacle = field.obstacles[i]
    clearance = (1 + manner.spread * (obstacle["detours"] % 4)) * manner.clearance
    width, height = obstacle["half_width"] + clearance, obstacle["half_height"] + clearance
    cut = (obstacle["radius"] + clearance) * (2 - ROOT_2) if obstacle["radius"] else 0.0
    ahead = obstacle["x"] - eye[0], obstacle["y"] - eye[1]
    right = left = CORNERS * i
    least, most = np.inf, -np.inf
    for k in range(CORNERS if cut else 4):
        dx, dy = (width - cut, height) if k < 4 else (width, height - cut)
        x, y = obstacle["x"] + (dx if k & 2 else -dx), obstacle["y"] + (dy if k & 1 else -dy)
        corner = CORNERS * i + k
        search.points[corner, 0], search.points[corner, 1] = x, y
        if (x, y) != eye:
            bearing = _bearing(ahead, (x - eye[0], y - eye[1]))
            if bearing < least:
                right, least = corner, bearing
            if bearing >= most:
                left, most = corner, bearing
    return right, left


@inlined
def _bearing(ahead: Point, to: Point) -> float:
    """A number from -2 to 2 that rises with the angle from one direction to the other."""
    along, across = ahead[0] * to[0] + ahead[1] * to[1], ahead[0] * to[1] - ahead[1] * to[0]
    turn = 1 - along / (abs(along) + abs(across) + 1e-300)
    return turn if across >= 0 else -turn


@inlined
def _taut_path(field: Field, search: Search, margin: float) -> int:
    """Write the way to the end, without the corners that a later turn has made needless."""
    path, start = search.path, len(search.points) - 2
    first = len(path) - 1
    path[first] = start + 1
    while path[first] != start:
        path[first - 1] = search.before[path[first]]
        first -= 1
    path[0], kept = start, 1
    for i in range(first + 1, len(path) - 1):
        if first_on_line(field, _at(search, path[kept - 1]), _at(search, path[i + 1]), margin) >= 0:
            path[kept] = path[i]
            kept += 1
    path[kept] = start + 1
    return kept + 1


@inlined
def _at(search: Search, point: int) -> Point:
    return point_at(search.points, point)
