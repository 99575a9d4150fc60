"""From the options of a picture to a finished scene, which every painter can draw."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from factorgraph import FactorGraph, ModelError, Posterior
from factorgraph.errors import warn
from factorgraph.graph.factor_graph import scopes_of
from factorgraph.models.programs.program import Program
from factorgraph.util.checks import COUNT, FLAG, Rule, check_options, one_of, option, rules_of
from factorgraph.util.collection import without_collections
from factorgraph.viz.layouts import choice, given, grid, tanner, window
from factorgraph.viz.layouts.notes import annotate
from factorgraph.viz.layouts.routing import steer
from factorgraph.viz.programs import evidence_of, graph_of, is_program, leftovers, named
from factorgraph.viz.scene.beliefs import Manner, given_in, mark_observed, show_posterior
from factorgraph.viz.scene.build import MOST_VARIABLES, check_size, nodes_of, scene_of
from factorgraph.viz.scene.geometry import Point
from factorgraph.viz.scene.nodes import Node
from factorgraph.viz.scene.scene import Medium, Scene

VIEWS = ("factors", "network")

_BY_NODE = Rule(lambda x: x is None or isinstance(x, Mapping), "a dict by name or Factor")
_NAMES = Rule(lambda _: True, "names")  # they are checked against the graph
_MOST_BITS_WITH_BARS = 35


@dataclass(frozen=True)
class Options:
    """The keywords of `plot_graph`, which explains them."""

    view: str | None = option(None, one_of(*VIEWS).or_none())
    layout: str = option("auto", one_of("auto", *choice.LAYOUTS))
    direction: str | None = option(None, one_of(*choice.DIRECTIONS).or_none())
    wrap: bool = option(True, FLAG)
    pos: Mapping[Any, Any] | None = option(None, _BY_NODE)
    labels: Mapping[Any, Any] | None = option(None, _BY_NODE)
    highlight: Sequence[Any] = option((), _NAMES)
    around: Sequence[Any] = option((), _NAMES)
    depth: int = option(1, COUNT)
    mark_map: bool = option(False, FLAG)
    ghosts: bool = option(False, FLAG)
    math: bool = option(False, FLAG)


def as_options(**keywords: Any) -> Options:
    check_options(keywords, rules_of(Options))
    names = {key: _listed(keywords.get(key)) for key in ("around", "highlight")}  # or iterators
    return Options(**{**keywords, **names})


def diagram(
    model: FactorGraph | Program, posterior: Posterior | None, options: Options, medium: Medium
) -> Scene:
    """Without a posterior, a program's own observations are shaded."""
    graph = graph_of(model)
    if options.view is None and is_program(graph):
        options = replace(options, view="network")
    observed = given_in(posterior) if posterior is not None else evidence_of(model)
    asked = [*options.around, *options.highlight, *(options.labels or ()), *(options.pos or ())]
    left_out = leftovers(graph, [*observed, *asked])
    scene = sized(graph, options, medium, left_out)
    if left_out:
        scene.remark("steps that later expressions took in are left out")
    if posterior is None:
        mark_observed(scene, observed)
    else:
        manner = _manner(scene, graph, options)
        show_posterior(scene, graph, posterior, manner, options.mark_map)
    lay_out(scene, graph, options)
    if scene.input_words and not scene.lines:
        warn("the inputs' labels are left out: only the view of factors, as a chain, has inputs")
    return scene


@without_collections()
def sized(
    graph: FactorGraph, options: Options, medium: Medium, left_out: Container[Any] = ()
) -> Scene:
    """The first half of `diagram`: nodes that have no bars and no places yet."""
    scene = scene_of(
        graph,
        _near(graph, options.around, options.depth),
        medium,
        labels=options.labels,
        math=bool(options.math),
        network=options.view == "network",
        left_out=left_out,
    )
    scene.wrap, scene.ghosts = bool(options.wrap), bool(options.ghosts)
    return scene


@without_collections()
def lay_out(scene: Scene, graph: FactorGraph, options: Options) -> None:
    """The second half."""
    pos = options.pos or {}
    if pos and all(name in pos for name in scene.variables):
        scene.wrap = False
        window.arrange(scene, graph)
        given.place_all(scene, _places(scene, graph, pos))
    else:
        choice.arrange(scene, graph, options.layout, options.direction)
        if pos:
            given.move(scene, _places(scene, graph, pos))
    for key in (*options.around, *options.highlight):
        for node in nodes_of(scene, graph, key):
            node.marked = True
    finish(scene)


def finish(scene: Scene) -> None:
    """Give a scene whose nodes are placed its edges, its notes and its frame."""
    for node in scene.nodes:  # Layouts leave NumPy's numbers, on which the painters would be slow.
        node.x, node.y = float(node.x), float(node.y)
    scene.connect()
    steer(scene)
    annotate(scene)


def _manner(scene: Scene, graph: FactorGraph, options: Options) -> Manner:
    """A long row of bits has no room for bars, and a fill says as much."""
    if scene.compact:
        return "fills"
    states = {graph.variables[name].states for name in scene.variables}
    are_bits = len(states) == 1 and len(states.pop()) == 2
    keeps_names = options.labels or options.layout not in ("auto", "grid") or "grid" in graph.attrs
    if not (keeps_names or are_bits) and grid.board(scene):
        return "states"
    if not are_bits or len(scene.variables) <= _MOST_BITS_WITH_BARS:
        return "bars"
    in_a_row = options.layout == "tanner" or (options.layout == "auto" and tanner.suits(scene))
    return "fills" if in_a_row else "bars"


def _listed(keys: Any) -> list[Any]:
    if keys is None:
        return []
    names = named(keys)
    return names if isinstance(names, list) else [names]


def _near(graph: FactorGraph, centres: Sequence[Any], depth: int) -> Iterable[Any]:
    """The names within `depth` factors of the centres, in the graph's order; else all."""
    if not centres:
        check_size(len(graph.variables), MOST_VARIABLES, "variables")
        return graph.variables
    scopes = defaultdict(list)
    for scope in scopes_of(graph).values():
        for name in scope:
            scopes[name].append(scope)
    rim = {graph.variables[name].name for name in centres}
    found = set(rim)
    while rim and (depth := depth - 1) >= 0:
        rim = {other for name in rim for scope in scopes[name] for other in scope} - found
        found |= rim
    return [name for name in graph.variables if name in found]


def _places(scene: Scene, graph: FactorGraph, pos: Mapping[Any, Any]) -> dict[Node, Point]:
    places: dict[Node, Point] = {}
    for key, place in pos.items():
        if (point := given.as_point(place)) is None:
            raise ModelError(f"pos needs a finite (x, y) for {key!r}, not {place!r}")
        nodes = [node for node in nodes_of(scene, graph, key) if not node.joint]
        if len({node.key for node in nodes}) > 1:
            raise ModelError(f"pos places one node at a time, and {key!r} is a group")
        places |= dict.fromkeys(nodes[:1], point)
    return places
