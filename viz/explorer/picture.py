"""A scene as the data that the page draws. Its y runs down, as in SVG."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from factorgraph import FactorGraph, Step
from factorgraph.viz.diagram import Options, lay_out, sized
from factorgraph.viz.explorer import Json
from factorgraph.viz.scene import messages
from factorgraph.viz.scene.beliefs import LABEL_LENGTH
from factorgraph.viz.scene.edges import Edge
from factorgraph.viz.scene.geometry import Box, Point
from factorgraph.viz.scene.nodes import Bar, Node
from factorgraph.viz.scene.scene import Medium
from factorgraph.viz.scene.sizes import give_bars
from factorgraph.viz.scene.style import NAMES
from factorgraph.viz.scene.words import distinct, estimate

_MOST_BARS = 24  # of more states the page shows the likeliest, and lists all beside the picture


class Picture:
    """One view. It has room for any evidence, so nothing moves when that changes."""

    def __init__(self, graph: FactorGraph, options: Options) -> None:
        scene = self._scene = sized(graph, options, Medium(estimate, zooms=True))
        self._numbers = {name: i for i, name in enumerate(graph.variables)}
        self._labels = {}
        for name, v in scene.variables.items():
            labels = self._labels[v] = distinct(graph.variables[name].states, LABEL_LENGTH)
            rest = [f"{len(labels):,} more"] if len(labels) > _MOST_BARS else []
            give_bars(scene, v, [Bar(label, 0) for label in labels[:_MOST_BARS]], labels + rest)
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

    def arrows(self, step: Step, free: set[Any]) -> list[Json]:
        """The edges that a message runs along, if it is one on the factor graph."""
        if step.kind in ("collect", "distribute", "eliminate"):
            return []
        arrows = []
        for start, end in messages.hops(self._scene, step, free):
            source, target = _beyond(start, end), _beyond(end, start)
            edge = self._edges[frozenset((source, target))]
            arrows.append(self._edge(edge) | {"head": _path([edge.head(target, 10)])})
        return arrows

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
            data |= {"panel": _box(node.panel), "labels": self._labels[node]}
        return data

    def _edge(self, edge: Edge) -> Json:
        head = _path([edge.head(edge.b, self._scene.head_length)]) if edge.arrow else ""
        return {
            "path": _path(edge.pieces),
            "head": head,
            "colour": NAMES[edge.colour],
            "dashed": edge.dashed,
        }


def _beyond(node: Node, other: Node) -> Node:
    """For a joint, the variable on its far side."""
    return next(v for v in node.neighbours if v is not other) if node.joint else node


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
