"""Turns a finished scene into artists."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from matplotlib.axes import Axes
from matplotlib.patches import Patch, Polygon
from matplotlib.patheffects import withStroke

from factorgraph.viz.mpl.canvas import Canvas, bar_shapes, rounded
from factorgraph.viz.scene.edges import Edge
from factorgraph.viz.scene.geometry import Point, centre
from factorgraph.viz.scene.nodes import BAR_HEIGHT, CAPTION_SIZE, NAME_SIZE, PAD, SMALL_SIZE, Node
from factorgraph.viz.scene.scene import Scene
from factorgraph.viz.scene.style import GREEN, LINE, PAPER, SHADE
from factorgraph.viz.scene.words import probability

_DASHES = (0, (2.5, 2))


def paint(scene: Scene, ax: Axes | None) -> Canvas:
    canvas = Canvas(ax, scene.frame, unit=scene.unit, math=scene.math)
    _edges(canvas, scene)
    canvas.shapes([shape for node in scene.drawn for shape in _shapes(node, scene.outline_width)])
    if not scene.compact:
        for node in scene.drawn:
            _label(canvas, node)
    _tags(canvas, scene)
    for key in scene.legend.values():
        canvas.shapes([shape_of(key, 1.0, gid="legend")])
        at = key.parts[-1][0], key.y
        canvas.text(at, key.caption, CAPTION_SIZE * scene.note_scale, ha="left", gid="legend")
    return canvas


def shape_of(node: Node, width: float, **style: Any) -> Patch:
    """A node's circle or square."""
    own = {
        "facecolor": node.fill,
        "edgecolor": node.outline,
        "linewidth": width * node.weight,
        "linestyle": _DASHES if node.dashed else "-",
        "gid": node.kind,
    }
    return rounded(node.at, node.size, node.radius, **own | style)


def arrowhead(corners: list[Point], colour: str) -> Patch:
    return Polygon(corners, facecolor=colour, linewidth=0, gid="arrow")


def _shapes(node: Node, width: float) -> list[Patch]:
    if node.kind != "gap":
        return [shape_of(node, width)]
    return [rounded(at, (1.6, 1.6), 0.8, facecolor=LINE, linewidth=0) for at in node.dots]


def _edges(canvas: Canvas, scene: Scene) -> None:
    groups: defaultdict[str, list[Edge]] = defaultdict(list)
    for edge in scene.edges:
        gid = "dropped" if edge.dashed else "reads" if edge.b.kind == "input" else "edges"
        groups[gid].append(edge)
    for gid, edges in groups.items():
        paths = [piece for edge in edges for piece in edge.pieces]
        colours = [edge.colour for edge in edges for _ in edge.pieces]
        style = {"linestyles": [_DASHES]} if gid == "dropped" else {}
        canvas.lines(paths, colours, scene.edge_width, gid=gid, **style)
    arrows = [edge for edge in scene.edges if edge.arrow]
    canvas.shapes([arrowhead(e.head(e.b, scene.head_length), e.colour) for e in arrows], zorder=2)


def _label(canvas: Canvas, node: Node) -> None:
    if node.text:
        size = CAPTION_SIZE if node.kind == "factor" else NAME_SIZE
        canvas.text(node.text_at, node.text, size, color=node.ink, gid="name")
    if node.caption:
        backing = rounded(node.annex_at, node.annex, 0, facecolor=PAPER, linewidth=0, alpha=0.85)
        canvas.shapes([backing], zorder=2.5)
        canvas.text(node.annex_at, node.caption, CAPTION_SIZE, gid="caption")
    if node.bars:
        paint_bars(canvas, node)


def paint_bars(canvas: Canvas, node: Node) -> None:
    style = {"facecolor": PAPER, "edgecolor": SHADE, "linewidth": 0.6, "gid": "panel"}
    shapes = [] if node.card else [rounded(node.annex_at, node.annex, 3, **style)]
    for bar, (x, y), length, right, colour in node.rows:
        shapes += bar_shapes((x, y), (length, BAR_HEIGHT), bar.value, colour)
        canvas.text((x - PAD, y), bar.label, SMALL_SIZE, ha="right", gid="state")
        canvas.text((right, y), probability(bar.value), SMALL_SIZE, ha="right", gid="value")
    canvas.shapes(shapes)


def _tags(canvas: Canvas, scene: Scene) -> None:
    leaders = [tag.leader for tag in scene.tags]
    canvas.lines(leaders, GREEN, scene.note_scale, gid="leaders", zorder=2)
    halo = [withStroke(linewidth=2.5, foreground=canvas.tone(PAPER))]
    for tag in scene.tags:
        canvas.text(
            centre(tag.box), tag.text, SMALL_SIZE * scene.note_scale, path_effects=halo, gid="name"
        )
