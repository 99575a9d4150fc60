"""Places that others chose: the caller's `pos`, and those saved in a model's file."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy  # which loads its parts on first use

from factorgraph import FactorGraph
from factorgraph.viz.layouts.spacing import Occupied
from factorgraph.viz.layouts.stress import place_factors
from factorgraph.viz.layouts.tidying import tidy
from factorgraph.viz.scene.geometry import Point
from factorgraph.viz.scene.nodes import Node, bounds, shift
from factorgraph.viz.scene.scene import Scene


def as_point(place: Any) -> Point | None:
    try:
        x, y = np.asarray(place, float).reshape(2).tolist()
    except (TypeError, ValueError, OverflowError):
        return None
    return (x, y) if abs(x) < 1e100 and abs(y) < 1e100 else None


def as_saved(scene: Scene, graph: FactorGraph, insist: bool) -> bool:
    """False unless each variable has a place of its own. Some programs save them all at (0, 0).

    As on a screen, y runs down. But if no y is positive, as in SamIam's files, it runs up.
    """
    saved = [as_point(graph.variables[name].attrs.get("position")) for name in scene.variables]
    if None in saved or len({*saved}) < (min(len(saved), 2) if insist else len(saved)):
        return False
    points = np.array(saved)
    if points[:, 1].max() > 0:
        points[:, 1] *= -1
    variables = list(scene.variables.values())
    scales = _scales(scene, [[v] for v in variables], points)
    scale = min(scales.max(), 1.6 * np.median(scales))  # a close pair is moved apart instead
    taken = Occupied(gap=scene.spacing)
    for v, (x, y) in zip(variables, ((points - points[0]) * scale).tolist(), strict=True):
        v.x, v.y = x, y
        taken.settle(v)
    _complete(scene, variables)
    return True


def place_all(scene: Scene, places: Mapping[Node, Point]) -> None:
    """Put every variable at the caller's place, on a scale that leaves room.

    In a window chain that has been laid out, each label takes along what hangs under it.
    """
    groups = {node: [node] for node in places}
    if scene.lines:
        for node in dict.fromkeys(end for line in scene.lines for end in (line.a, line.b)):
            if node not in places:
                label = min(scene.variables.values(), key=lambda v: math.dist(v.at, node.at))
                groups[label].append(node)
    scene.routes.clear()
    scene.extras = [node for node in scene.extras if node.kind != "gap"]
    for node, group in groups.items():
        shift(group, -node.x, -node.y)
    points = np.array(list(places.values())).reshape(-1, 2)
    scene.unit = float(_scales(scene, list(groups.values()), points).max())
    for group, (x, y) in zip(groups.values(), (points * scene.unit).tolist(), strict=True):
        shift(group, x, y)
    taken = Occupied(places, gap=1)
    for node in (node for group in groups.values() for node in group[1:]):
        taken.settle(node)  # it moves only if the scale is at its limit
    _complete(scene, [node for group in groups.values() for node in group])


def move(scene: Scene, places: Mapping[Node, Point]) -> None:
    """Move some nodes of a scene that has been laid out. Those in their way step aside."""
    reading = {line.a for line in scene.lines}
    for node, (x, y) in places.items():
        carried = [f for f in node.unary if f not in reading and f not in places]
        shift(carried, x - node.x, y - node.y)
        node.x, node.y = x, y
    fixed = Occupied(places)
    moved = {*places, *(f for node in places for f in node.unary)}
    for node in scene.drawn:
        if node not in places and not all(map(fixed.is_free, node.parts)):
            moved.add(node)
    stayed = [node for node in scene.drawn if node not in moved]
    taken = Occupied([*places, *stayed], gap=1)
    for node in scene.drawn:
        if node in moved and node not in places:
            taken.settle(node)
    for (factor, v), pieces in list(scene.routes.items()):
        if len(pieces) > 1:  # an interrupted edge keeps its dots
            pieces[0][0], pieces[-1][-1] = v.at, factor.at
        elif moved & {factor, v, *factor.neighbours * factor.joint}:
            del scene.routes[factor, v]


def _scales(scene: Scene, groups: list[list[Node]], points: Any) -> Any:
    """For each group, given around its origin, the scale at which it clears its neighbours."""
    span = np.ptp(points, axis=0).max() if groups else 0
    if not span > 0:
        return np.ones(1)
    boxes = np.array([bounds(group) for group in groups])
    rooms = scene.spacing * np.array([1.5 if g[0].kind == "variable" else 0.3 for g in groups])
    a, b = (
        scipy.spatial.KDTree(points).query(points, min(len(groups), 9))[1],
        np.arange(len(groups))[:, None],
    )
    apart = points[a] - points[b]
    need = np.where(apart > 0, boxes[b, 2:] - boxes[a, :2], boxes[a, 2:] - boxes[b, :2])
    need += (rooms[a] + rooms[b])[..., None]
    scales = (need / np.maximum(np.abs(apart), 1e-12 * span)).min(axis=2) * apart.any(axis=2)
    return np.clip(scales.max(axis=1), 60 / span, 200 * len(groups) / span)


def _complete(scene: Scene, placed: list[Node]) -> None:
    fixed = {*placed}
    place_factors(scene, placed, [node for node in scene.nodes if node not in fixed])
    if not scene.lines:
        tidy(scene.nodes, fixed)
