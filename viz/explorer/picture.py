"""A scene as the data that the page draws. Its y runs down, as in SVG."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from itertools import product
from typing import Any

from factorgraph import FactorGraph, Step
from factorgraph.models.programs.domains import UNDEFINED
from factorgraph.viz.diagram import Options, lay_out, sized
from factorgraph.viz.explorer import Json
from factorgraph.viz.programs import leftovers
from factorgraph.viz.scene import messages
from factorgraph.viz.scene.beliefs import LABEL_LENGTH
from factorgraph.viz.scene.edges import Edge
from factorgraph.viz.scene.geometry import Box, Point
from factorgraph.viz.scene.messages import Hop
from factorgraph.viz.scene.nodes import Bar, Node
from factorgraph.viz.scene.numbers import Bin, bins_of, is_quantity
from factorgraph.viz.scene.scene import Medium
from factorgraph.viz.scene.sizes import give_bars
from factorgraph.viz.scene.style import NAMES
from factorgraph.viz.scene.words import distinct, estimate

_MOST_BARS = 24  # Of more states, the page shows bins if they are numbers, and else the likeliest.
_MOST_ARROWS = 60


class Picture:
    """One view. It has room for any evidence, so nothing moves when that changes."""

    def __init__(self, graph: FactorGraph, options: Options, wanted: list[Any]) -> None:
        """The `wanted` variables are drawn even if a program has no more use for them."""
        left_out = leftovers(graph, wanted)
        scene = self._scene = sized(graph, options, Medium(estimate, zooms=True), left_out)
        self._numbers = {name: i for i, name in enumerate(graph.variables)}
        self._choices: dict[Node, list[Bin]] = {}
        for name, v in scene.variables.items():
            states, has_mean = graph.variables[name].states, is_quantity(graph, name)
            singles = [Bin(x, [i]) for i, x in enumerate(distinct(states, LABEL_LENGTH))]
            undefined = singles[-1:] if states[-1] == UNDEFINED else []
            bins = bins_of(states, _MOST_BARS - len(undefined)) if has_mean else None
            choices = self._choices[v] = bins + undefined if bins else singles
            texts = [each.text for each in choices]
            rest = [f"{len(texts):,} more"] if len(texts) > _MOST_BARS else []
            rows = texts[:_MOST_BARS] + ["mean"] * has_mean
            give_bars(scene, v, [Bar(text, 0) for text in rows], texts + rest)
        lay_out(scene, graph, options)
        self._edges = scene.edges_by_ends()

    def data(self) -> Json:
        scene = self._scene
        owners = {line.b: line.a for line in scene.lines if line.a.kind == "variable"}  # of ghosts
        owners |= {f: f.neighbours[0] for f in scene.factors.values() if len(f.neighbours) == 1}
        return {
            "frame": _box(scene.box),
            "nodes": [self._node(node, owners.get(node)) for node in scene.drawn],
            "edges": [self._edge(edge) for edge in scene.edges],
            "legend": [{"text": text, **_look(key)} for text, key in scene.legend.items()],
        }

    def arrows(self, flow: Iterable[Step], free: Container[Any]) -> list[Json]:
        """The ways that these messages take. `free` is from `messages.in_play`."""
        arrows = []
        for source, target in (hop for step in flow for hop in self._hops(step, free)):
            straight = Edge(source, target, pieces=[[source.at, target.at]])
            edge = self._edges.get(frozenset((source, target)), straight)
            arrows.append(self._edge(edge) | {"head": _path([edge.head(target, 10)])})
        return arrows[:_MOST_ARROWS]

    def _hops(self, step: Step, free: Container[Any]) -> list[Hop]:
        """Through a factor's square, if there is one.

        Else from the variables that it sums out to those that it is about; or if it sums out none,
        from its source to the others of its target.
        """
        hops = messages.hops(self._scene, step, free) if step.kind in messages.ON_EDGES else []
        if hops and not any(node.joint for hop in hops for node in hop):
            return hops
        senders = [name for name in step.source if name not in step.table.scope]
        others = [name for name in step.target if name not in step.source]
        pairs = product(senders, step.table.scope) if senders else product(step.source, others)
        drawn = self._scene.variables
        return [(drawn[a], drawn[b]) for a, b in pairs if a in drawn and b in drawn]

    def _node(self, node: Node, owner: Node | None) -> Json:
        data = {"box": _box(node.parts[0]), "radius": round(node.radius, 1), **_look(node)}
        if node.text:
            data |= {"text": node.text, "textAt": _point(node.text_at)}
        if node.caption:
            data |= {"caption": node.caption, "captionAt": _point(node.annex_at)}
        if node.kind == "gap":
            data["dots"] = list(map(_point, node.dots))
        if node.kind == "factor" and node.key is not None:
            data["factor"] = node.key
        if owner:
            data["owner"] = self._numbers[owner.key]
        if node.kind == "variable":
            rows = [[*_point(row.track), row.length, round(row.right, 1)] for row in node.rows]
            data |= {"variable": self._numbers[node.key], "card": node.card, "rows": rows}
            data |= {"panel": _box(node.panel), "choices": self._choices[node]}
        return data

    def _edge(self, edge: Edge) -> Json:
        head = _path([edge.head(edge.b, self._scene.head_length)]) if edge.arrow else ""
        return {
            "path": _path(edge.pieces),
            "head": head,
            "colour": NAMES[edge.colour],
            "dashed": edge.dashed,
        }


def _look(node: Node) -> Json:
    colours = {"fill": NAMES[node.fill], "outline": NAMES[node.outline]}
    return {"kind": node.kind, "dashed": node.dashed, **colours}


def _point(point: Point) -> list[float]:
    return [round(float(point[0]), 1), round(-float(point[1]), 1)]


def _box(box: Box) -> list[float]:
    """Left, top, width and height."""
    return [*_point((box[0], box[3])), *_point((box[2] - box[0], box[1] - box[3]))]


def _path(pieces: Iterable[Sequence[Point]]) -> str:
    return "".join("M" + " ".join(f"{x:.1f},{-y:.1f}" for x, y in piece) for piece in pieces)
