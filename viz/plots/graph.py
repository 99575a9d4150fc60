"""`plot_graph`: decides what a diagram shows, then has it built, laid out and painted."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from factorgraph import FactorGraph, ModelError, Posterior
from factorgraph.util.checks import COUNT, FLAG, Rule
from factorgraph.viz import layouts
from factorgraph.viz.layouts.stress import arrange_at
from factorgraph.viz.mpl.axes import aspect_of
from factorgraph.viz.mpl.painting import paint
from factorgraph.viz.mpl.text import measure
from factorgraph.viz.scene.build import (
    MOST_VARIABLES,
    check_size,
    find_node,
    scene_of,
    show_posterior,
)
from factorgraph.viz.scene.nodes import Node, Scene

_BY_NODE = Rule(lambda x: x is None or isinstance(x, Mapping), "a dict by name or Factor")


def plot_graph(
    graph: FactorGraph,
    posterior: Posterior | None = None,
    ax: Axes | None = None,
    *,
    pos: Mapping[Any, Any] | None = None,
    labels: Mapping[Any, Any] | None = None,
    highlight: Any = None,
    around: Any = None,
    depth: int = 1,
    mark_map: bool = False,
    ghosts: bool = False,
    math: bool = False,
) -> Axes:
    """Draw variables as circles and factors as squares, laid out by the graph's structure.

    Args:
        posterior: shades the observed variables and gives each variable its marginal as bars.
        ax: where to draw; by default a new figure of the size that the diagram needs.
        pos: name -> (x, y) for every variable drawn. Factors may be keys too.
        labels: name or Factor -> the text to show for it.
        highlight: a name or a Factor, or a list of them.
        around, depth: draw only the variables within `depth` factors of a name or a list of names.
        mark_map: colour the bar of each variable's state in the MAP assignment.
        ghosts: in a window chain, show the terms that the indicators drop at the ends.
        math: read `$...$` in names and `labels` as mathtext, and set "y1" with a subscript.

    Raises:
        ModelError: past 2,500 variables or 20,000 edges; use `around`.
    """
    if not isinstance(graph, FactorGraph):
        raise ModelError(f"expected a FactorGraph, not {type(graph).__name__}")
    FLAG.check(mark_map=mark_map, ghosts=ghosts, math=math)
    _BY_NODE.check(pos=pos, labels=labels)
    COUNT.check(depth=depth)
    centres = [] if around is None else _listed(around)
    scene = scene_of(
        graph,
        _near(graph, centres, depth),
        {} if labels is None else labels,
        math,
        aspect_of(ax),
        measure,
    )
    for key in [*centres, *([] if highlight is None else _listed(highlight))]:
        if node := find_node(scene, graph, key):
            node.marked = True
    if posterior is not None:
        show_posterior(scene, graph, posterior, mark_map)
    if pos is None:
        layouts.arrange(scene, graph, ghosts=ghosts)
    else:
        arrange_at(scene, _places(scene, graph, pos))
    return paint(scene, ax).ax


def _listed(keys: Any) -> list[Any]:
    return list(keys) if np.iterable(keys) and not isinstance(keys, str | tuple) else [keys]


def _near(graph: FactorGraph, centres: list[Any], depth: int) -> Iterable[Any]:
    """The names within `depth` factors of the centres, in the graph's order; else all."""
    if not centres:
        check_size(len(graph.variables), MOST_VARIABLES, "variables")
        return graph.variables
    scopes = defaultdict(list)
    for scope in (factor.scope for factor in graph.factors):
        for name in scope:
            scopes[name].append(scope)
    rim = {graph.variables[name].name for name in centres}
    found = set(rim)
    while rim and (depth := depth - 1) >= 0:
        rim = {other for name in rim for scope in scopes[name] for other in scope} - found
        found |= rim
    return [name for name in graph.variables if name in found]


def _places(scene: Scene, graph: FactorGraph, pos: Mapping[Any, Any]) -> dict[Node, Any]:
    places = {}
    for key, place in pos.items():
        try:
            point = np.asarray(place, float).reshape(2)
        except (TypeError, ValueError):
            point = np.full(2, np.nan)
        if not np.isfinite(point).all():
            raise ModelError(f"pos needs a finite (x, y) for {key!r}, not {place!r}")
        if node := find_node(scene, graph, key):
            places[node] = point
    for name, v in scene.variables.items():
        if v not in places:
            raise ModelError(f"pos has no place for the variable {name!r}")
    return places
