"""Dense pairwise graphs: variables on a ring, so that no edge has to pass through one."""

from __future__ import annotations

import math
from typing import Any

import networkx as nx
import numpy as np

from factorgraph.viz.layouts.spacing import Occupied
from factorgraph.viz.scene.nodes import Node, line_up, shift
from factorgraph.viz.scene.scene import Scene

_MOST_CHORDS = 1000
_SHARES = 0.5 + np.array(sorted(np.linspace(-0.36, 0.36, 25), key=abs))[:, None]  # of a chord


def arrange(scene: Scene, insist: bool) -> bool:
    pairs = scene.pairs()
    chords = [f for f in scene.factors.values() if len(f.neighbours) != 1]
    is_dense = _is_dense(pairs, chords)
    if not insist and (scene.compact or not is_dense):
        return False
    has_sides = is_dense and nx.is_bipartite(pairs)
    sides = nx.bipartite.color(pairs) if has_sides else dict.fromkeys(pairs, 0)
    ports = _seat(scene, sorted(pairs, key=sides.__getitem__, reverse=True), len(chords))
    taken = Occupied((n for v in pairs for n in [v, *v.unary]), gap=2)
    ends = [np.reshape([ports[v] for v in factor.neighbours], (-1, 2)) for factor in chords]
    lines = np.array(ends if is_dense else [])
    for i, factor in enumerate(chords):
        middle = 0.85 * ends[i].sum(axis=0) / max(len(ends[i]), 1)
        spots = _clearest(lines[i], np.delete(lines, i, axis=0)) if is_dense else [middle]
        for factor.x, factor.y in spots:
            if taken.is_free(factor.box):
                break
        if not factor.joint:
            taken.settle(factor)
        for v in factor.neighbours:
            scene.routes[factor, v] = [[v.at, ports[v], factor.at]]
    return True


def _is_dense(pairs: nx.Graph, chords: list[Node]) -> bool:
    """Whether the factors are pairwise, and join a good share of all pairs."""
    if len(chords) > _MOST_CHORDS or {len(f.neighbours) for f in chords} != {2}:
        return False
    return bool(nx.density(pairs) >= 0.4 and pairs.number_of_edges() >= 1.5 * len(pairs))


def _seat(scene: Scene, variables: list[Node], chords: int) -> dict[Node, Any]:
    """Put the variables round the ring, facing outwards, and return where their edges start."""
    turn = 2 * math.pi / len(variables)
    angles = math.pi / 2 + turn * (0.5 * (len(variables) % 2 == 0) - np.arange(len(variables)))
    ways = np.column_stack([np.cos(angles), np.sin(angles)])
    for v, way in zip(variables, ways, strict=True):
        _hang(scene, v, way)
    reach = max(max(v.size) for v in variables) / 2 + 3
    span = max(max(*v.size, *v.annex) for v in variables)
    radius = max((span + 3 * scene.spacing) / turn, 2 * reach + 1.5 * scene.spacing * chords**0.5)
    # A chord that skips one variable must clear it, so in a large ring edges start further in.
    inset = max(0, reach - radius * (1 - math.cos(turn)))
    taken = Occupied()
    for v, way in zip(variables, ways, strict=True):
        shift([v, *v.unary], *radius * way)
    for node in [*variables, *(factor for v in variables for factor in v.unary)]:
        taken.settle(node)
    return {v: tuple(v.at - inset * way) for v, way in zip(variables, ways, strict=True)}


def _hang(scene: Scene, v: Node, way: Any) -> None:
    """Turn the bars of a variable at the origin outwards, and put its unary factors beyond."""
    x, y = (1 if part > 0 else -1 for part in way)
    v.side = (x, 0) if abs(way[0]) > 0.75 else (0, y)
    way = np.array(v.side) if v.bars else way
    for factor in v.unary:
        factor.side = v.side
    corner = np.abs(np.reshape(v.box, (2, 2))).max(axis=0)
    line_up(v.unary, tuple(way * (corner + scene.spacing)), upright=bool(v.side[0]))


def _clearest(chord: Any, others: Any) -> list[Any]:
    """Points on a chord: first those clear of the other chords, from the middle outwards."""
    start, end = chord if np.linalg.det(chord) < 0 else chord[::-1]  # clockwise, for symmetry
    points = start + _SHARES * (end - start)
    along, apart = others[:, 1] - others[:, 0], points[:, None] - others[:, 0]
    distances = np.abs(along[:, 0] * apart[..., 1] - along[:, 1] * apart[..., 0])
    clearance = (distances / np.hypot(*along.T)).min(axis=1, initial=14)
    return list(points[np.argsort(-clearance.round(), kind="stable")].tolist())
