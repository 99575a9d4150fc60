"""The network view: variables joined to each other, by arrows where a table is conditional."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import combinations

from factorgraph.viz.scene.nodes import Node
from factorgraph.viz.scene.scene import Scene

_WIDEST_CLIQUE = 4  # a wider factor keeps its square, since its pairs would bury the picture


def as_network(scene: Scene, keeps_squares: bool) -> None:
    """Put joints in the place of factors. A line is left out where there is an arrow already.

    With `keeps_squares`, only conditional tables give way. So each of a program's weights shows.
    """
    joints: dict[tuple[Node, Node], Node] = {}
    kept = {}
    for id, factor in sorted(scene.factors.items(), key=lambda item: item[1].child is None):
        if not factor.child and (keeps_squares or len(factor.neighbours) > _WIDEST_CLIQUE):
            kept[id] = factor
            continue
        for a, b in _pairs(factor):
            pair = (b, a) if (b, a) in joints and not factor.child else (a, b)
            if pair not in joints:
                joints[pair] = Node("factor", [], neighbours=[a, b], child=factor.child, joint=True)
            joints[pair].key.append(id)
    scene.network = True
    scene.factors = kept | {~i: joint for i, joint in enumerate(joints.values())}
    for v in scene.variables.values():
        v.neighbours = []
    for factor in scene.factors.values():
        for v in factor.neighbours:
            v.neighbours.append(factor)


def _pairs(factor: Node) -> Iterable[tuple[Node, Node]]:
    if factor.child:
        return [(v, factor.child) for v in factor.neighbours if v is not factor.child]
    return combinations(factor.neighbours, 2)
