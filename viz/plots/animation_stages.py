"""The diagrams on which a trace is played, and how each of them shows a step."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from factorgraph import FactorGraph, Step
from factorgraph.viz import layouts
from factorgraph.viz.layouts import stress
from factorgraph.viz.layouts.tidying import tidy
from factorgraph.viz.mpl.canvas import Canvas
from factorgraph.viz.mpl.painting import arrowhead, shape_of
from factorgraph.viz.mpl.text import measure
from factorgraph.viz.plots.junction_tree import clique_scene
from factorgraph.viz.scene.build import scene_of
from factorgraph.viz.scene.geometry import Point
from factorgraph.viz.scene.nodes import Node, Scene
from factorgraph.viz.scene.style import BLUE, GREEN, LINE, RED, TRACK, listed

Hop = tuple[Node, Node]  # along one edge, from and to


class Stage(Protocol):
    scene: Scene

    def title(self, step: Step) -> str:
        """What happens in this step, in a few short lines."""

    def draw(self, canvas: Canvas, steps: Sequence[Step]) -> None:
        """Show the state after these steps, the last of them standing out."""


class _Passing:
    """Messages along the edges of a scene. Those of the first pass leave blue arrows behind."""

    scene: Scene

    def hops(self, step: Step) -> list[Hop]:
        raise NotImplementedError

    def draw(self, canvas: Canvas, steps: Sequence[Step]) -> None:
        latest: dict[Hop, str] = {}  # an edge shows only the last message that it carried
        for step in steps:
            for source, target in self.hops(step):
                latest[source, target] = GREEN if latest.pop((target, source), None) else BLUE
        current = self.hops(steps[-1]) if steps else []
        for (source, target), colour in (latest | dict.fromkeys(current, RED)).items():
            pieces = self._pieces(target, source)
            now = colour == RED
            canvas.shapes([arrowhead(pieces[0], target, 9 if now else 7, colour)])
            canvas.lines(pieces, colour, 2 if now else 1.2, zorder=2)

    def _pieces(self, start: Node, end: Node) -> list[list[Point]]:
        if end.kind == "factor":
            return self.scene.route(end, start)
        return [piece[::-1] for piece in self.scene.route(start, end)[::-1]]

    def _explain(self, first: str, second: str) -> None:
        for text, colour in (("this message", RED), (first, BLUE), (second, GREEN)):
            self.scene.legend[text] = Node("factor", colour=colour)


class Messages(_Passing):
    """Sum-product on the factor graph itself: the engines "chain" and "tree"."""

    def __init__(self, graph: FactorGraph, evidence: Mapping[Any, Any], steps: list[Step]) -> None:
        self.scene = _graph_scene(graph, evidence)
        self._free = {name for step in steps for name in (*step.source, *step.target)}
        layouts.arrange(self.scene, graph)
        for factor in self.scene.factors.values():
            factor.child = None  # every arrow here is a message
        if steps:
            self._explain("first sweep", "second sweep")

    def title(self, step: Step) -> str:
        source, target = listed(step.source, 26), listed(step.target, 26)
        if step.kind == "variable-to-factor":
            return f"from {source}\nto the factor on\n{target}"
        if step.kind == "factor-to-variable":
            return f"from the factor on\n{source}\nto {target}"
        return f"{step.kind}\nfrom {source}\nto {target}"

    def hops(self, step: Step) -> list[Hop]:
        variables = self.scene.variables
        scope = {variables[name] for name in (*step.source, *step.target) if name in variables}
        factors = [
            factor
            for factor in self.scene.factors.values()
            if len(factor.neighbours) > 1
            and {v for v in factor.neighbours if v.key in self._free} == scope
        ]
        source, target = variables.get(step.source[0]), variables.get(step.target[0])
        hops = [(source, f) for f in factors if source and step.kind != "factor-to-variable"]
        return hops + [(f, target) for f in factors if target and step.kind != "variable-to-factor"]


class Passes(_Passing):
    """The two passes over a junction tree."""

    def __init__(self, graph: FactorGraph, evidence: Mapping[Any, Any], steps: list[Step]) -> None:
        upward = [step for step in steps if step.kind == "collect"]
        cliques = list(dict.fromkeys(c for s in upward[::-1] for c in (s.target, s.source)))
        edges = [(cliques.index(step.source), cliques.index(step.target)) for step in upward]
        sizes = {name: len(variable.states) for name, variable in graph.variables.items()}
        cells = [math.prod(sizes.get(name, 1) for name in clique) for clique in cliques]
        self.scene = clique_scene(graph, cliques, edges, cells, 1.2)
        self._explain("collected", "distributed")

    def title(self, step: Step) -> str:
        return f"{step.kind}\nfrom {listed(step.source, 26)}\nto {listed(step.target, 26)}"

    def hops(self, step: Step) -> list[Hop]:
        nodes = {node.key: node for node in self.scene.variables.values()}
        source, target = nodes[step.source], nodes[step.target]
        return [
            hop
            for s in source.neighbours
            if target in s.neighbours
            for hop in ((source, s), (s, target))
        ]


class Elimination:
    """Variables joined where they share a factor. Eliminating one joins all its neighbours."""

    def __init__(self, graph: FactorGraph, evidence: Mapping[Any, Any], steps: list[Step]) -> None:
        scene = self.scene = _graph_scene(graph, evidence)
        scopes = [factor.neighbours for factor in scene.factors.values()]
        self._own = _pairs(scopes)
        # Lay out with the fill-in present, so that it too has room when it appears.
        every = self._own | _pairs([self._bucket(step) for step in steps])
        scene.factors = {
            i: Node("factor", neighbours=list(pair)) for i, pair in enumerate(every.values())
        }
        for v in scene.variables.values():
            v.neighbours = [factor for factor in scene.factors.values() if v in factor.neighbours]
        stress.arrange(scene)
        scene.factors = {}
        tidy(scene.nodes, list(every.values()))
        scene.legend["summed out now"] = Node("variable", marked=True)
        scene.legend["fill-in edge"] = Node("factor", colour=BLUE, dashed=True)

    def title(self, step: Step) -> str:
        rest = f"\nleaving a table on\n{listed(step.table.scope, 26)}" if step.table.scope else ""
        return f"sum out {listed(step.source[:1])}{rest}"

    def draw(self, canvas: Canvas, steps: Sequence[Step]) -> None:
        variables = self.scene.variables
        *gone, current = [variables.get(step.source[0]) for step in steps] or [None]
        for key, (a, b) in (_pairs([self._bucket(step) for step in steps]) | self._own).items():
            line = [[a.at, b.at]]
            if a in gone or b in gone or a.observed or b.observed:
                canvas.lines(line, TRACK, 1, zorder=0)
            elif key not in self._own:
                canvas.lines(line, BLUE, 2, linestyles=[(0, (2.5, 1.5))], gid="fill-in")
            else:
                canvas.lines(line, *((RED, 2) if current in (a, b) else (LINE, 1)))
        veils = [
            shape_of(v, 2, facecolor="white", edgecolor="white", alpha=0.8, gid="veil")
            for v in gone
            if v
        ]
        canvas.shapes(veils, zorder=6)
        if current:
            canvas.shapes([shape_of(current, 2.4, edgecolor=RED, gid="current")])

    def _bucket(self, step: Step) -> list[Node]:
        return [self.scene.variables[name] for name in step.source if name in self.scene.variables]


def _pairs(groups: list[list[Node]]) -> dict[frozenset[Node], Hop]:
    return {frozenset(pair): pair for group in groups for pair in itertools.combinations(group, 2)}


def _graph_scene(graph: FactorGraph, evidence: Mapping[Any, Any]) -> Scene:
    scene = scene_of(graph, graph.variables, {}, False, 1.2, measure)
    for name in evidence:
        scene.variables[name].observed = True
        scene.legend["observed"] = Node("variable", observed=True)
    return scene
