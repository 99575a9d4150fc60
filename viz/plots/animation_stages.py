"""The diagrams on which a trace is played, and how each of them shows a step."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from math import prod
from typing import Any, Protocol

from factorgraph import FactorGraph, Step
from factorgraph.viz.diagram import finish
from factorgraph.viz.layouts import choice, stress
from factorgraph.viz.mpl.canvas import Canvas
from factorgraph.viz.mpl.painting import arrowhead, shape_of
from factorgraph.viz.mpl.text import measure
from factorgraph.viz.plots.junction_tree import clique_scene
from factorgraph.viz.scene import messages
from factorgraph.viz.scene.build import scene_of
from factorgraph.viz.scene.messages import Hop
from factorgraph.viz.scene.nodes import Node
from factorgraph.viz.scene.scene import Medium, Scene
from factorgraph.viz.scene.style import BLUE, GREEN, INK, LINE, OFFSET_HUES, PAPER, RED, TRACK

_MEDIUM = Medium(measure, 1.2)

Evidence = Mapping[Any, Any]


class Stage(Protocol):
    scene: Scene

    def draw(self, canvas: Canvas, steps: Sequence[Step]) -> None:
        """Show the state after these steps, the last of them standing out."""


class _Passing:
    """Messages along the edges of a scene. Those of the first pass leave blue arrows behind."""

    def __init__(self, scene: Scene, passes: Sequence[str]) -> None:
        self.scene = scene
        for text, colour in zip(("this message", *passes), (RED, BLUE, GREEN), strict=True):
            scene.legend[text] = Node("factor", colour=colour)
        finish(scene)
        self._edges = scene.edges_by_ends()

    def hops(self, step: Step) -> list[Hop]:
        raise NotImplementedError

    def draw(self, canvas: Canvas, steps: Sequence[Step]) -> None:
        latest: dict[Hop, str] = {}  # an edge shows only the last message that it carried
        for step in steps:
            for source, target in self.hops(step):
                latest[source, target] = GREEN if latest.pop((target, source), None) else BLUE
        current = self.hops(steps[-1]) if steps else []
        for (source, target), colour in (latest | dict.fromkeys(current, RED)).items():
            edge = self._edges[frozenset((source, target))]
            now = colour == RED
            canvas.shapes([arrowhead(edge.head(target, 9 if now else 7), colour)])
            canvas.lines(edge.pieces, colour, 2 if now else 1.2, zorder=2)


class Messages(_Passing):
    """Sum-product on the factor graph itself: the engines "chain" and "tree"."""

    def __init__(self, graph: FactorGraph, given: Evidence, steps: list[Step], math: bool) -> None:
        scene = _graph_scene(graph, given, math)
        self._free = messages.in_play(steps)
        choice.arrange(scene, graph)
        # Every arrow and every colour here is a message's.
        for factor in scene.factors.values():
            factor.child = None
            factor.colour = INK
        for line in scene.lines:
            line.colour = LINE
        scene.legend = {t: key for t, key in scene.legend.items() if key.colour not in OFFSET_HUES}
        super().__init__(scene, ("first sweep", "second sweep"))

    def hops(self, step: Step) -> list[Hop]:
        return messages.hops(self.scene, step, self._free)


class Passes(_Passing):
    """The two passes over a junction tree."""

    def __init__(self, graph: FactorGraph, given: Evidence, steps: list[Step], math: bool) -> None:
        upward = [step for step in steps if step.kind == "collect"]
        cliques = list(dict.fromkeys(c for s in upward[::-1] for c in (s.target, s.source)))
        edges = [(cliques.index(step.source), cliques.index(step.target)) for step in upward]
        sizes = {name: len(variable.states) for name, variable in graph.variables.items()}
        cells = [prod(sizes.get(name, 1) for name in clique) for clique in cliques]
        scene = clique_scene(graph, cliques, edges, cells, _MEDIUM, math)
        super().__init__(scene, ("collected", "distributed"))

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

    def __init__(self, graph: FactorGraph, given: Evidence, steps: list[Step], math: bool) -> None:
        scene = self.scene = _graph_scene(graph, given, math)
        self._own = _pairs([factor.neighbours for factor in scene.factors.values()])
        # Lay out with the fill-in present, so that it too has room when it appears.
        every = self._own | _pairs([self._bucket(step) for step in steps])
        joints = [Node("factor", neighbours=list(pair), joint=True) for pair in every.values()]
        scene.factors = dict(enumerate(joints))
        for v in scene.variables.values():
            v.neighbours = [joint for joint in joints if v in joint.neighbours]
        stress.arrange(scene)
        scene.legend["summed out now"] = Node("variable", marked=True)
        scene.legend["fill-in edge"] = Node("factor", colour=BLUE, dashed=True)
        finish(scene)
        self._edges = scene.edges_by_ends()
        scene.edges = []  # each frame draws its own

    def draw(self, canvas: Canvas, steps: Sequence[Step]) -> None:
        variables = self.scene.variables
        *gone, current = [variables.get(step.source[0]) for step in steps] or [None]
        for key, (a, b) in (_pairs([self._bucket(step) for step in steps]) | self._own).items():
            line = self._edges[key].pieces
            if a in gone or b in gone or a.observed or b.observed:
                canvas.lines(line, TRACK, 1, zorder=0)
            elif key not in self._own:
                canvas.lines(line, BLUE, 2, linestyles=[(0, (2.5, 1.5))], gid="fill-in")
            else:
                canvas.lines(line, *((RED, 2) if current in (a, b) else (LINE, 1)))
        veils = [
            shape_of(v, 2, facecolor=PAPER, edgecolor=PAPER, alpha=0.8, gid="veil")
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


def _graph_scene(graph: FactorGraph, given: Evidence, math: bool) -> Scene:
    scene = scene_of(graph, graph.variables, _MEDIUM, math=math)
    for name in given:
        scene.variables[name].observed = True
        scene.legend["observed"] = Node("variable", observed=True)
    return scene
