"""`plot_junction_tree`: a plan's cliques and separators."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from math import log, prod
from typing import Any

from matplotlib.axes import Axes

from factorgraph import FactorGraph, ModelError, Plan
from factorgraph.engines import ENGINES
from factorgraph.graph.factor_graph import frozen_graph
from factorgraph.inference.entry_points import plan_without_query
from factorgraph.models.programs.program import Program
from factorgraph.util.checks import FLAG
from factorgraph.util.formatting import show_count
from factorgraph.viz.diagram import finish
from factorgraph.viz.layouts import chain, hierarchy, stress
from factorgraph.viz.mpl.axes import medium_of
from factorgraph.viz.mpl.painting import paint
from factorgraph.viz.programs import evidence_of, graph_of
from factorgraph.viz.scene.nodes import CAPTION_SIZE, Node
from factorgraph.viz.scene.scene import Medium, Scene
from factorgraph.viz.scene.sizes import fit, shrink
from factorgraph.viz.scene.style import TRACK
from factorgraph.viz.scene.words import listed

_MOST_CLIQUES, _MOST_NAMED = 2_500, 80

Clique = tuple[Any, ...]


def plot_junction_tree(
    source: Plan | FactorGraph | Program, ax: Axes | None = None, *, math: bool = False
) -> Axes:
    """Draw a plan's cliques with their sizes, the separators between them, and mark the costliest.

    A graph, or a program with its observations, is first planned for "hugin". Past 80 cliques they
    become dots, which grow with the log of their size. With `math`, `$...$` in names is mathtext.

    The plan may be the refused one in `TooExpensive.plan`. A search has no tree to draw.
    """
    FLAG.check(math=math)
    if isinstance(source, FactorGraph | Program):
        frozen, observed = frozen_graph(graph_of(source)), list(evidence_of(source))
        source = plan_without_query(frozen, engine="hugin", observed=observed)
    if not isinstance(source, Plan):
        raise ModelError(
            f"expected a Plan, a FactorGraph or a Program, not {type(source).__name__}"
        )
    if not source.exact or ENGINES[source.engine].is_metered:
        raise ModelError(f"{source.engine} uses no junction tree; plan with engine='hugin'")
    cliques = source.cliques
    if len(cliques) > _MOST_CLIQUES:
        raise ModelError(
            f"{len(cliques):,} cliques are too many to draw; the limit is {_MOST_CLIQUES:,}"
        )
    scene = clique_scene(
        source.graph,
        cliques,
        source.clique_edges,
        source.clique_cells,
        medium_of(ax),
        math,
        mark=True,
    )
    variables = source.graph.variables
    named_cells = (prod(len(variables[name].states) for name in clique) for clique in cliques)
    if any(cells > named for cells, named in zip(source.clique_cells, named_cells, strict=True)):
        scene.remark("helpers, such as a running total, are counted but not named")
    finish(scene)
    return paint(scene, ax).ax


def clique_scene(
    graph: FactorGraph,
    cliques: Sequence[Clique],
    edges: Iterable[tuple[int, int]],
    sizes: Sequence[int],
    medium: Medium,
    math: bool,
    *,
    mark: bool = False,
    labels: Mapping[Any, str] | None = None,
) -> Scene:
    """A junction tree, laid out as a factor graph in which separators join cliques."""
    rank = {name: i for i, name in enumerate(graph.variables)}
    nodes = [Node("variable", clique) for clique in cliques]
    scene = Scene(dict(enumerate(nodes)), {}, medium, math, compact=len(nodes) > _MOST_NAMED)
    for i, (a, b) in enumerate(edges):
        shared = tuple(name for name in cliques[a] if name in cliques[b])
        separator = scene.factors[i] = Node("factor", shared, neighbours=[nodes[a], nodes[b]])
        for node in separator.neighbours:
            node.neighbours.append(separator)
    cells = dict(zip(nodes, sizes, strict=True))
    for node in scene.nodes:
        names = sorted(node.key, key=lambda name: rank.get(name, -1))
        node.text = listed([(labels or {}).get(name, name) for name in names], math=math)
    for node in nodes:
        size = f"{show_count(min(cells[node], 10**300))} cells"
        node.text = size if scene.compact else f"{node.text}\n{size}"
    if mark and nodes:
        costliest = max(nodes, key=cells.__getitem__)
        costliest.marked = True
        scene.legend[f"costliest clique, of {len(costliest.key)} variables"] = Node(
            "variable", marked=True
        )
    _size(scene, cells)
    if not (chain.arrange(scene) or hierarchy.arrange(scene)):
        stress.arrange(scene)
    return scene


def _size(scene: Scene, cells: dict[Node, int]) -> None:
    if scene.compact:
        shrink(scene)
        largest = log(max(2, *cells.values()))
        for node, count in cells.items():
            node.size = (5 + 17 * (log(count) / largest) ** 2,) * 2
    else:
        fit(scene, cells)
        for separator in scene.factors.values():
            width, height = scene.measure(separator.text, CAPTION_SIZE)
            separator.size = (width + 8, height + 5)
            separator.colour = TRACK
    if scene.factors:
        scene.legend["separator"] = Node("factor", colour=scene.factors[0].colour)
