"""From a graph to a scene whose nodes are sized but not placed."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping
from itertools import chain
from typing import Any

from factorgraph import Factor, FactorGraph, FactorGroup, ModelError
from factorgraph.errors import UnknownKey
from factorgraph.graph.factor_graph import scopes_of
from factorgraph.viz.programs import is_program
from factorgraph.viz.scene.arrows import child_of, direct
from factorgraph.viz.scene.backbone import backbone
from factorgraph.viz.scene.network import as_network
from factorgraph.viz.scene.nodes import Node
from factorgraph.viz.scene.scene import Medium, Scene
from factorgraph.viz.scene.sizes import fit, give_caption, shrink
from factorgraph.viz.scene.window import groups_of, is_input
from factorgraph.viz.scene.words import Label, distinct, shown, subscripted, wrapped

MOST_VARIABLES, MOST_EDGES = 2_500, 20_000
_MOST_NAMED, _MOST_NAMED_IN_ROWS = 120, 256
_MOST_CAPTIONS = 40


def scene_of(
    graph: FactorGraph,
    names: Iterable[Any],
    medium: Medium,
    *,
    labels: Mapping[Any, Any] | None = None,
    math: bool = False,
    network: bool = False,
    left_out: Container[Any] = (),
) -> Scene:
    """Nodes for these variables and for the factors that lie among them.

    The variables that are `left_out` vanish with their factors, and no neighbour shows the lack.
    """
    nodes = {name: Node("variable", name) for name in names if name not in left_out}
    scene = Scene(nodes, {}, medium, math)
    check_size(len(scene.variables), MOST_VARIABLES, "variables")
    _add_factors(scene, graph, left_out)
    direct(scene, graph)
    scene.compact = not medium.zooms and _is_crowded(scene, graph)
    if network:
        as_network(scene, keeps_squares=is_program(graph))
    _write(scene, graph, labels or {})
    _size(scene)
    return scene


def check_size(count: int, most: int, what: str) -> None:
    if count > most:
        raise ModelError(
            f"more than {most:,} {what} are too many to draw; "
            "use around= and a small depth= to draw a neighbourhood"
        )


def nodes_of(scene: Scene, graph: FactorGraph, key: Any) -> list[Node]:
    """What stands for a variable, an input, a factor or a group; nothing, if it is left out."""
    if is_input(graph, key):
        return [node for node in scene.extras if node.key == key]
    if (ids := _factor_ids(graph, key)) is None:
        name = graph.variables[key].name
        return [scene.variables[name]] if name in scene.variables else []
    joints = scene.factors.values() if scene.network else ()
    squares = [scene.factors[id] for id in sorted(ids) if id in scene.factors]
    return squares + [node for node in joints if node.joint and not ids.isdisjoint(node.key)]


def _factor_ids(graph: FactorGraph, key: Any) -> set[int] | None:
    """Of a Factor or a group, or of what has this name. A variable's name prevails."""
    if isinstance(key, str) and key not in graph.variables:
        owners: Iterable[Factor | FactorGroup] = chain(graph.groups, graph.factors)
        key = next((each for each in owners if each.name == key), key)
        if isinstance(key, str) and (groups := groups_of(graph)):
            if key not in groups:
                known = ", ".join(map(repr, groups))
                raise UnknownKey(f"there is no variable or group {key!r}; the chain has {known}")
            return set(groups[key])
    if isinstance(key, FactorGroup):
        return {factor.id for factor in graph.group(key)}
    return {graph.factor(key).id} if isinstance(key, Factor) else None


def _add_factors(scene: Scene, graph: FactorGraph, left_out: Container[Any]) -> None:
    edges, usual = 0, "weight" if is_program(graph) else ""
    for id, scope in scopes_of(graph).items():
        is_far = scope and scene.variables.keys().isdisjoint(scope)
        if is_far or any(name in left_out for name in scope):
            continue
        neighbours = [scene.variables[name] for name in scope if name in scene.variables]
        if len(neighbours) < len(scope):
            for v in neighbours:
                v.dashed = True
                scene.legend["has more neighbours"] = Node("variable", dashed=True)
            continue
        check_size(edges := edges + max(len(neighbours), 1), MOST_EDGES, "edges")
        node = Node("factor", id, neighbours=neighbours, side=(1, 0))
        scene.factors[id] = node
        node.caption = shown(_caption(graph.factor(id), usual), 30, scene.math)
        for v in neighbours:
            v.neighbours.append(node)


def _caption(factor: Factor, usual: str) -> str:
    """A conditional table has an arrow, so its child's name or "function" would add nothing."""
    if "child" not in factor.attrs:
        return factor.name or factor.constraint or usual
    if factor.constraint is None:
        return ""
    if factor.name not in (None, child_of(factor)):
        return factor.name or ""
    return "" if factor.constraint == "function" else factor.constraint


def _is_crowded(scene: Scene, graph: FactorGraph) -> bool:
    """Whether the variables are too many to name. Rows hold more than other layouts."""
    if line := backbone(scene.pairs(), scene.wide):
        return len(line.spine) > _MOST_NAMED_IN_ROWS
    in_rows = "window" in graph.attrs or "grid" in graph.attrs
    return len(scene.variables) > (_MOST_NAMED_IN_ROWS if in_rows else _MOST_NAMED)


def _write(scene: Scene, graph: FactorGraph, labels: Mapping[Any, Any]) -> None:
    names = distinct(list(scene.variables), 24 if scene.compact else 80, scene.math)
    for v, name in zip(scene.variables.values(), names, strict=True):
        v.text = subscripted(name) if scene.math else name
        if not scene.compact:
            v.text = wrapped(v.text, math=scene.math)
    if sum(bool(factor.caption) for factor in scene.factors.values()) > _MOST_CAPTIONS:
        for factor in scene.factors.values():
            factor.caption = ""
    for key, label in labels.items():
        text = Label.of(label, scene.math)
        if is_input(graph, key):
            scene.input_words[key] = text
        for node in nodes_of(scene, graph, key):
            if node.kind == "variable":
                node.text = text
            elif not node.joint:
                node.caption = text


def _size(scene: Scene) -> None:
    if scene.compact:
        shrink(scene)
        return
    fit(scene, scene.variables.values())
    for factor in scene.factors.values():
        if len(scene.factors) > max(60, 4 * len(scene.variables)):  # or they would bury those
            factor.size = (5.0, 5.0)
        give_caption(scene, factor, factor.caption)
