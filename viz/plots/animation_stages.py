"""The diagrams on which an animation is played, and how each of them shows a step."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import Any, NamedTuple, Protocol

from factorgraph import FactorGraph, Step
from factorgraph.viz.diagram import Options, finish, lay_out, sized
from factorgraph.viz.mpl.canvas import Canvas, rounded
from factorgraph.viz.mpl.painting import arrowhead, paint_bars, shape_of
from factorgraph.viz.mpl.text import measure
from factorgraph.viz.plots.junction_tree import clique_scene
from factorgraph.viz.scene import messages
from factorgraph.viz.scene.beliefs import LABEL_LENGTH, mark_observed, show_posterior
from factorgraph.viz.scene.messages import Hop
from factorgraph.viz.scene.nodes import CAPTION_SIZE, Node
from factorgraph.viz.scene.scene import Medium, Scene
from factorgraph.viz.scene.sizes import give_caption
from factorgraph.viz.scene.style import (
    BLUE,
    GREEN,
    INK,
    LINE,
    OFFSET_HUES,
    ORANGE,
    PAPER,
    RED,
    TRACK,
)
from factorgraph.viz.scene.words import distinct
from factorgraph.viz.working.sweeps import Sweep

_MEDIUM = Medium(measure, 1.2)


class Setting(NamedTuple):
    """What every stage is built from. `best` is the MAP assignment, in max-product alone."""

    graph: FactorGraph
    looks: Options
    observed: Mapping[Any, Any]
    best: Mapping[Any, Any] | None = None

    @property
    def labels(self) -> dict[Any, str]:
        """Those of the variables, each on one line."""
        given = (self.looks.labels or {}).items()
        return {key: " ".join(str(x).split()) for key, x in given if key in self.graph.variables}

    def state(self, name: Any, label: Any) -> str:
        states = self.graph.variables[name].states
        return distinct(states, LABEL_LENGTH, self.looks.math)[states.index(label)]


class Stage(Protocol):
    scene: Scene

    def draw(self, canvas: Canvas, steps: Sequence[Step]) -> None:
        """Show the state after these steps, the last of them standing out."""


class _Passing:
    """Messages along the edges of a scene. Those of the first pass leave blue arrows behind."""

    def __init__(self, scene: Scene, setting: Setting, passes: Sequence[str]) -> None:
        self.scene, self._setting = scene, setting
        passes = passes if setting.best is None else passes[:1]
        for text, colour in zip(("this message", *passes), (RED, BLUE, GREEN), strict=False):
            scene.legend[text] = Node("factor", colour=colour)
        finish(scene)
        self._edges = scene.edges_by_ends()

    def hops(self, step: Step) -> list[Hop]:
        raise NotImplementedError

    def draw(self, canvas: Canvas, steps: Sequence[Step]) -> None:
        latest: dict[Hop, str] = {}  # an edge shows only the last message that it carried
        sent = [step for step in steps if step.kind != "decode"]
        for step in sent:
            for source, target in self.hops(step):
                latest[source, target] = GREEN if latest.pop((target, source), None) else BLUE
        current = self.hops(sent[-1]) if 0 < len(sent) == len(steps) else []
        for (source, target), colour in (latest | dict.fromkeys(current, RED)).items():
            edge = self._edges[frozenset((source, target))]
            now = colour == RED
            canvas.shapes([arrowhead(edge.head(target, 9 if now else 7), colour)])
            canvas.lines(edge.pieces, colour, 2 if now else 1.2, zorder=2)


class Messages(_Passing):
    """Messages on the factor graph itself: the engines "chain" and "tree"."""

    def __init__(self, setting: Setting, steps: list[Step]) -> None:
        scene = _graph_scene(setting, "factors")
        self._steps, self._free = steps, messages.in_play(steps)
        # Every arrow and every colour here is a message's.
        for factor in scene.factors.values():
            factor.child = None
            factor.colour = INK
        for line in scene.lines:
            line.colour = LINE
        scene.legend = {t: key for t, key in scene.legend.items() if key.colour not in OFFSET_HUES}
        super().__init__(scene, setting, ("first sweep", "second sweep"))

    def hops(self, step: Step) -> list[Hop]:
        return messages.hops(self.scene, step, self._free)

    def draw(self, canvas: Canvas, steps: Sequence[Step]) -> None:
        super().draw(canvas, steps)
        _draw_decoded(canvas, self.scene, self._setting, self._steps, len(steps))


class Passes(_Passing):
    """The passes over a junction tree."""

    def __init__(self, setting: Setting, steps: list[Step]) -> None:
        upward = [step for step in steps if step.kind == "collect"]
        cliques = list(dict.fromkeys(c for s in upward[::-1] for c in (s.target, s.source)))
        edges = [(cliques.index(step.source), cliques.index(step.target)) for step in upward]
        graph, math = setting.graph, setting.looks.math
        sizes = {name: len(variable.states) for name, variable in graph.variables.items()}
        cells = [prod(sizes.get(name, 1) for name in clique) for clique in cliques]
        scene = clique_scene(graph, cliques, edges, cells, _MEDIUM, math, labels=setting.labels)
        if setting.best is not None:
            scene.legend["decoded"] = Node("variable", colour=ORANGE)
        super().__init__(scene, setting, ("collected", "distributed"))

    def hops(self, step: Step) -> list[Hop]:
        nodes = {node.key: node for node in self.scene.variables.values()}
        source, target = nodes[step.source], nodes[step.target]
        return [
            hop
            for s in source.neighbours
            if target in s.neighbours
            for hop in ((source, s), (s, target))
        ]

    def draw(self, canvas: Canvas, steps: Sequence[Step]) -> None:
        super().draw(canvas, steps)
        chosen = {name for step in steps if step.kind == "decode" for name in step.target}
        done = (node for node in self.scene.variables.values() if chosen.issuperset(node.key))
        canvas.shapes(
            [shape_of(node, 2.4, edgecolor=ORANGE, gid="decoded") for node in done], zorder=4
        )


class Elimination:
    """Variables joined where they share a factor. Eliminating one joins all its neighbours."""

    def __init__(self, setting: Setting, steps: list[Step]) -> None:
        self._setting, self._steps = setting, steps
        scene = self.scene = _graph_scene(setting, "network")
        variables = scene.variables
        self._own = _pairs([[variables[x] for x in f.scope] for f in setting.graph.factors])
        # The variables keep their places. An edge that the layout did not have goes around them.
        joints = {frozenset(f.neighbours): f for f in scene.factors.values() if f.joint}
        for key, (a, b) in (self._own | self._fill_in(steps)).items():
            x, y = (a.x + b.x) / 2, (a.y + b.y) / 2
            joints.setdefault(key, Node("factor", x=x, y=y, neighbours=[a, b], joint=True))
        scene.factors = dict(enumerate(joints.values()))
        scene.legend = {text: key for text, key in scene.legend.items() if key.kind == "variable"}
        scene.legend["eliminated now"] = Node("variable", marked=True)
        scene.legend["fill-in edge"] = Node("factor", colour=BLUE, dashed=True)
        finish(scene)
        self._edges = scene.edges_by_ends()
        scene.edges = []  # each frame draws its own

    def draw(self, canvas: Canvas, steps: Sequence[Step]) -> None:
        variables = self.scene.variables
        gone = [variables[step.source[0]] for step in steps if step.kind == "eliminate"]
        current = gone.pop() if steps and steps[-1].kind == "eliminate" else None
        back = {name for step in steps if step.kind == "decode" for name in step.target}
        gone = [v for v in gone if v.key not in back]  # Decoding brings them back.
        for key, (a, b) in (self._fill_in(steps) | self._own).items():
            line = self._edges[key].pieces
            if a in gone or b in gone or a.observed or b.observed:
                canvas.lines(line, TRACK, 1, zorder=0)
            elif key not in self._own:
                canvas.lines(line, BLUE, 2, linestyles=[(0, (2.5, 1.5))], gid="fill-in")
            else:
                canvas.lines(line, *((RED, 2) if current in (a, b) else (LINE, 1)))
        style = {"facecolor": PAPER, "edgecolor": PAPER, "alpha": 0.8, "gid": "veil"}
        canvas.shapes([shape_of(v, 2, **style) for v in gone], zorder=6)
        if current:
            canvas.shapes([shape_of(current, 2.4, edgecolor=RED, gid="current")])
        _draw_decoded(canvas, self.scene, self._setting, self._steps, len(steps))

    def _fill_in(self, steps: Sequence[Step]) -> dict[frozenset[Node], Hop]:
        buckets = (step.source for step in steps if step.kind == "eliminate")
        return _pairs([[self.scene.variables[name] for name in bucket] for bucket in buckets])


class Sweeps:
    """The graph with each variable's belief, or its decoded state, after each of some sweeps."""

    def __init__(self, setting: Setting, sweeps: list[Sweep]) -> None:
        self._setting, self._sweeps = setting, sweeps
        if setting.best is not None:
            self.scene = _graph_scene(setting, "factors")
            self.scene.legend["changed"] = Node("variable", marked=True)
            return
        graph, looks = setting.graph, replace(setting.looks, view="factors")
        self.scene = sized(graph, looks, _MEDIUM)
        show_posterior(self.scene, graph, sweeps[-1].posterior, "bars", False)
        lay_out(self.scene, graph, looks)
        self.scene.legend["moved most"] = Node("variable", marked=True)
        for v in self.scene.variables.values():
            v.bars = ()  # each frame draws its own

    def draw(self, canvas: Canvas, steps: Sequence[Step]) -> None:
        if not steps:
            return
        scene, setting, sweep = self.scene, self._setting, self._sweeps[len(steps) - 1]
        if setting.best is None:
            show_posterior(scene, setting.graph, sweep.posterior, "bars", False)
            for v in scene.variables.values():
                paint_bars(canvas, v)
        _draw_states(canvas, scene, setting, sweep.best)
        moved = [scene.variables[name] for name in steps[-1].source if name in scene.variables]
        canvas.shapes([shape_of(v, 2.4, edgecolor=RED, gid="current") for v in moved], zorder=4)


def _pairs(groups: list[list[Node]]) -> dict[frozenset[Node], Hop]:
    return {frozenset(pair): pair for group in groups for pair in itertools.combinations(group, 2)}


def _graph_scene(setting: Setting, view: str) -> Scene:
    """As `plot_graph` lays it out. In max-product each variable has room for its state."""
    graph, looks = setting.graph, replace(setting.looks, view=view)
    scene = sized(graph, looks, _MEDIUM)
    mark_observed(scene, setting.observed)
    for name, v in scene.variables.items() if setting.best is not None else ():
        texts = distinct(graph.variables[name].states, LABEL_LENGTH, looks.math)
        give_caption(scene, v, f"= {max(texts, key=len)}")
        v.caption = ""
    lay_out(scene, graph, looks)
    if setting.best is not None:
        scene.legend["decoded"] = Node("variable", colour=ORANGE)
    return scene


def _draw_decoded(
    canvas: Canvas, scene: Scene, setting: Setting, steps: Sequence[Step], done: int
) -> None:
    """Once decoding has begun, the states of all but the variables that later steps will pick."""
    if setting.best is not None and (
        done == len(steps) or any(s.kind == "decode" for s in steps[:done])
    ):
        unshown = {*setting.observed, *(name for step in steps[done:] for name in step.target)}
        states = {name: x for name, x in setting.best.items() if name not in unshown}
        _draw_states(canvas, scene, setting, states)


def _draw_states(canvas: Canvas, scene: Scene, setting: Setting, best: Mapping[Any, Any]) -> None:
    for name in best:
        v, text = scene.variables[name], f"= {setting.state(name, best[name])}"
        size = scene.measure(text, CAPTION_SIZE)
        canvas.shapes([rounded(v.annex_at, size, 0, facecolor=PAPER, linewidth=0)], zorder=3.2)
        canvas.text(v.annex_at, text, CAPTION_SIZE, gid="decoded")
        if not v.observed:
            canvas.shapes([shape_of(v, 2.2, edgecolor=ORANGE, gid="chosen")], zorder=3.5)
