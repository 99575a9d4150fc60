"""From a graph, and perhaps a posterior, to a scene whose nodes are sized but not placed."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from factorgraph import Factor, FactorGraph, ModelError, Posterior, Table
from factorgraph.viz.scene.arrows import direct
from factorgraph.viz.scene.backbone import backbone
from factorgraph.viz.scene.nodes import SMALL_SIZE, Bar, Measure, Node, Scene, fit, panel, shrink
from factorgraph.viz.scene.style import ORANGE, shown, wrapped

MOST_VARIABLES, MOST_EDGES = 2_500, 20_000
_MOST_NAMED, _MOST_NAMED_IN_ROWS = 120, 256
_MOST_BARS, _MOST_CAPTIONS = 6, 40


def scene_of(
    graph: FactorGraph,
    names: Iterable[Any],
    labels: Mapping[Any, Any],
    math: bool,
    aspect: float,
    measure: Measure,
) -> Scene:
    """Nodes for these variables and for the factors that lie among them, sized but not placed."""
    variables = {name: Node("variable", name) for name in names}
    check_size(len(variables), MOST_VARIABLES, "variables")
    scene = Scene(variables, {}, False, math, aspect, measure)
    edges = 0
    for factor in graph.factors:
        scope = factor.scope
        neighbours = [variables[name] for name in scope if name in variables]
        if len(neighbours) < len(scope):
            for v in neighbours:
                v.dashed = True
                scene.legend["has more neighbours"] = Node("variable", dashed=True)
            continue
        check_size(edges := edges + max(len(neighbours), 1), MOST_EDGES, "edges")
        node = scene.factors[factor.id] = Node(
            "factor", factor.id, neighbours=neighbours, side=(1, 0)
        )
        if "child" not in factor.attrs:  # such a table is named after its child
            node.text = shown(factor.name or factor.constraint or "", 30)
        for v in neighbours:
            v.neighbours.append(node)
    direct(scene, graph)
    scene.compact = _is_crowded(scene, graph)
    _write(scene, graph, labels)
    return scene


def _is_crowded(scene: Scene, graph: FactorGraph) -> bool:
    """Whether the variables are too many to name. Rows hold more than other layouts."""
    if line := backbone(scene.pairs(), scene.wide):
        return len(line.spine) > _MOST_NAMED_IN_ROWS
    in_rows = "window" in graph.attrs or "grid" in graph.attrs
    return len(scene.variables) > (_MOST_NAMED_IN_ROWS if in_rows else _MOST_NAMED)


def check_size(count: int, most: int, what: str) -> None:
    if count > most:
        raise ModelError(
            f"more than {most:,} {what} are too many to draw; "
            "use around= and a small depth= to draw a neighbourhood"
        )


def _write(scene: Scene, graph: FactorGraph, labels: Mapping[Any, Any]) -> None:
    """Give each node its text, and the size that the text needs."""
    variables = scene.variables.values()
    for v in variables:
        v.text = shown(v.key, 24 if scene.compact else 80)
        if scene.math:
            v.text = re.sub(r"^([A-Za-z])(\d+)$", r"$\1_{\2}$", v.text)
        if not scene.compact and not (scene.math and "$" in v.text):
            v.text = wrapped(v.text)
    if sum(bool(factor.text) for factor in scene.factors.values()) > _MOST_CAPTIONS:
        for factor in scene.factors.values():
            factor.text = ""
    for key, text in labels.items():
        if node := find_node(scene, graph, key):
            node.text = "\n".join(shown(line) for line in str(text).split("\n"))
    if scene.compact:
        shrink(scene)
        return
    fit(scene, variables)
    for factor in scene.factors.values():
        if len(scene.factors) > max(60, 4 * len(variables)):  # or they would bury the variables
            factor.size = (5.0, 5.0)
        if factor.text:
            factor.annex = scene.measure(factor.text, SMALL_SIZE + 1, math=scene.math)


def find_node(scene: Scene, graph: FactorGraph, key: Any) -> Node | None:
    """The node of a variable, a Factor or a factor's name; None if it is outside the scene."""
    if isinstance(key, Factor):
        return scene.factors.get(graph.factor(key).id)
    if key not in graph.variables:
        for factor in graph.factors:
            if isinstance(key, str) and factor.name == key:
                return scene.factors.get(factor.id)
    return scene.variables.get(graph.variables[key].name)


def show_posterior(scene: Scene, graph: FactorGraph, posterior: Posterior, mark_map: bool) -> None:
    if not isinstance(posterior, Posterior):
        raise ModelError(f"expected a Posterior, not {type(posterior).__name__}")
    marginals = posterior.marginals()
    evidence = posterior.evidence
    best = posterior.map() if mark_map and not scene.compact else {}
    for name, v in scene.variables.items():
        if name not in marginals or marginals[name].states[0] != graph.variables[name].states:
            raise ModelError(f"the posterior is of another graph: it differs at {name!r}")
        v.observed = name in evidence
        if not scene.compact:
            v.bars = bars_of(marginals[name], [best[name]] if best else [], v.observed)
            v.annex = panel(scene, v.bars)
    if evidence.keys() & scene.variables.keys():
        scene.legend["observed"] = Node("variable", observed=True)
    if best:
        scene.legend["MAP state"] = Node("factor", colour=ORANGE)
    if scene.compact:
        _fill_by_level(scene, marginals)
    if not posterior.exact:
        scene.legend["marginals are approximate"] = Node("factor", colour="white")


def bars_of(table: Table, best: list[Any], observed: bool = False) -> list[Bar]:
    """Every state, or else the likeliest few, any that is `best`, and the rest as one bar."""
    (states,) = table.states
    values = np.asarray(table)
    marked = [states.index(label) for label in best]
    kept: Iterable[int] = range(len(states))
    if observed:
        kept = [int(values.argmax())]
    elif len(states) > _MOST_BARS:
        ranked = np.argsort(-values, kind="stable")[:3].tolist()
        kept = sorted(list(dict.fromkeys(marked + ranked))[:3])
    bars = [Bar(shown(states[i], 14), float(values[i]), i in marked) for i in kept]
    if len(bars) < len(states) and not observed:
        bars.append(
            Bar(f"{len(states) - len(bars):,} more", float(np.delete(values, list(kept)).sum()))
        )
    return bars


def _fill_by_level(scene: Scene, marginals: Mapping[Any, Table]) -> None:
    """With no room for bars, fill by P(second state) if all have the same two, else by the mode."""
    states = {marginals[name].states[0] for name in scene.variables}
    first = next(iter(states))
    binary = len(states) == 1 and len(first) == 2
    for name, v in scene.variables.items():
        values = np.asarray(marginals[name])
        v.level = float(values[1] if binary else values.max())
    what = f"P({shown(first[1], 20)})" if binary else "P(likeliest state)"
    for text, level in ((f"{what} = 0", 0.0), ("0.5", 0.5), ("1", 1.0)):
        scene.legend[text] = Node("variable", level=level)
