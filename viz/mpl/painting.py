"""Turns a scene that has been laid out into artists."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch, Polygon
from matplotlib.patheffects import withStroke

from factorgraph.viz.layouts.spacing import Occupied
from factorgraph.viz.mpl.canvas import Canvas, bar_shapes, rounded
from factorgraph.viz.mpl.colours import SCALE, ink_on
from factorgraph.viz.mpl.text import measure
from factorgraph.viz.scene.geometry import Box, Point, box_around, union
from factorgraph.viz.scene.nodes import (
    BAR_LENGTH,
    BAR_PITCH,
    NAME_SIZE,
    PAD,
    SMALL_SIZE,
    VALUE_WIDTH,
    Node,
    Scene,
    bounds,
)
from factorgraph.viz.scene.style import (
    BLUE,
    FAINT,
    GREEN,
    HUES,
    INK,
    LINE,
    ORANGE,
    RED,
    SHADE,
    TRACK,
    probability,
)

_MOST_TAGS = 120
_DASHES = (0, (2.5, 2))

Tag = tuple[Node, Box]


def paint(scene: Scene, ax: Axes | None, *, room: Sequence[Box] = ()) -> Canvas:
    """Draw the scene and its legend, with `room` left for the caller."""
    box = union([scene.box, *room])
    scale = max(
        1.0, (box[2] - box[0]) / 1100, (box[3] - box[1]) / 1100
    )  # of notes, to stay legible
    tags = _tags(scene, SMALL_SIZE * scale) if scene.compact else []
    box = union([box, *(tag for _, tag in tags)])
    keys = _legend(scene, box, scale)
    canvas = Canvas(ax, union([box, bounds(keys)] if keys else [box]), unit=scene.unit)
    _edges(canvas, scene)
    width = 0.6 if scene.compact else 1.1
    canvas.shapes([shape for node in scene.nodes for shape in _shapes(node, width)])
    if not scene.compact:
        for node in scene.nodes:
            _label(canvas, node, scene.math)
    rings = [
        shape_of(node, 1.3 * scale, edgecolor=GREEN, gid="ring")
        for node, _ in tags
        if not node.marked
    ]
    canvas.shapes(rings)
    halo = [withStroke(linewidth=2.5, foreground="white")]
    for node, (left, bottom, right, top) in tags:
        at = (left + right) / 2, (bottom + top) / 2
        canvas.text(
            at,
            node.text,
            SMALL_SIZE * scale,
            math=scene.math,
            color=RED if node.marked else INK,
            path_effects=halo,
            gid="name",
        )
    for key in keys:
        canvas.shapes([shape_of(key, 1.0, gid="legend")])
        at = key.x + key.size[0] / 2 + 4, key.y
        canvas.text(at, key.text, 8 * scale, ha="left", gid="legend")
    return canvas


def shape_of(node: Node, width: float, **style: Any) -> Patch:
    """A node's circle or square."""
    square = node.kind == "factor"
    line = node.colour if square else LINE if node.kind == "input" else INK
    line = RED if node.marked else FAINT if line == TRACK else line
    own = {
        "facecolor": _fill(node),
        "edgecolor": line,
        "linewidth": width * (2.2 if node.marked else 0.7 if node.dashed else 1),
        "linestyle": _DASHES if node.dashed else "-",
        "gid": node.kind,
    }
    return rounded(node.at, node.size, node.radius, **own | style)


def arrowhead(path: Any, node: Node, length: float, colour: Any) -> Patch:
    """A head for a path that starts at the centre of a node, with its tip on the outline."""
    points = np.array(path, float)
    along = np.append(0, np.hypot(*np.diff(points, axis=0).T).cumsum())
    steps = np.linspace(0, min(along[-1], max(node.size) + length), 120)
    fine = np.column_stack([np.interp(steps, along, points[:, i]) for i in (0, 1)])
    radius = node.radius
    beyond = np.maximum(np.abs(fine - node.at) - (np.array(node.size) / 2 - radius), 0)
    first = max(1, int((np.hypot(*beyond.T) > radius + 0.4).argmax()))
    tip = fine[first]
    back = fine[first] - fine[first - 1]
    back *= length / max(np.hypot(*back), 1e-9)
    wing = 0.38 * np.array([-back[1], back[0]])
    return Polygon(
        [tip, tip + back + wing, tip + back - wing], facecolor=colour, linewidth=0, gid="arrow"
    )


def _fill(node: Node) -> Any:
    if node.kind == "factor":
        return "white" if node.dashed else RED if node.marked else node.colour
    return SHADE if node.observed else "white" if node.level is None else SCALE(node.level)


def _shapes(node: Node, width: float) -> list[Patch]:
    if node.kind != "gap":
        return [shape_of(node, width)]
    dx, dy = (4, 0) if node.size[0] > node.size[1] else (0, 4)
    dots = [(node.x + i * dx, node.y + i * dy) for i in (-1, 0, 1)]
    return [rounded(at, (1.6, 1.6), 0.8, facecolor=LINE, linewidth=0) for at in dots]


def _edges(canvas: Canvas, scene: Scene) -> None:
    width = 0.5 if scene.compact or len(scene.factors) > 400 else 0.9
    paths: list[list[Point]] = []
    colours, heads = [], []
    for factor in scene.factors.values():
        colour = RED if factor.marked else factor.colour if factor.colour in HUES else LINE
        for v in factor.neighbours:
            pieces = scene.route(factor, v)
            paths += pieces
            colours += [colour] * len(pieces)
            if v is factor.child:
                heads.append(arrowhead(pieces[0], v, 3.0 if scene.compact else 6.0, colour))
    canvas.lines(paths, colours, width, gid="edges")
    canvas.shapes(heads, zorder=2)
    for dashed in (False, True):
        lines = [line for line in scene.lines if line.dashed == dashed]
        paths, colours = [[line.a.at, line.b.at] for line in lines], [line.colour for line in lines]
        style = {"linestyles": [_DASHES], "gid": "dropped"} if dashed else {"gid": "reads"}
        canvas.lines(paths, colours, width, **style)


def _label(canvas: Canvas, node: Node, math: bool) -> None:
    if node.kind == "factor" and node.annex[0]:
        backing = rounded(node.annex_at, node.annex, 0, facecolor="white", linewidth=0, alpha=0.85)
        canvas.shapes([backing], zorder=2.5)
        canvas.text(node.annex_at, node.text, SMALL_SIZE + 1, math=math, gid="caption")
    elif node.kind == "factor" and node.text:
        canvas.text(node.at, node.text, SMALL_SIZE + 1, math=math, gid="name")
    elif node.text:
        canvas.text(node.at, node.text, NAME_SIZE, math=math, color=ink_on(_fill(node)), gid="name")
    if node.bars:
        _bars(canvas, node)


def _bars(canvas: Canvas, node: Node) -> None:
    (x, y), (width, height) = node.annex_at, node.annex
    right = x + width / 2 - PAD
    start = right - VALUE_WIDTH - BAR_LENGTH
    frame = rounded(
        (x, y), node.annex, 3, facecolor="white", edgecolor=SHADE, linewidth=0.6, gid="panel"
    )
    shapes = [frame]
    for i, bar in enumerate(node.bars):
        level = y + height / 2 - PAD - (i + 0.5) * BAR_PITCH
        colour = LINE if node.observed else ORANGE if bar.best else BLUE
        shapes += bar_shapes((start, level), (BAR_LENGTH, 6), bar.value, colour)
        canvas.text((start - PAD, level), bar.label, SMALL_SIZE, ha="right", gid="state")
        canvas.text((right, level), probability(bar.value), SMALL_SIZE, ha="right", gid="value")
    canvas.shapes(shapes)


def _tags(scene: Scene, size: float) -> list[Tag]:
    """Names beside the dots that have room: the marked first, then the best connected."""
    taken, spread = Occupied(scene.nodes, gap=1), Occupied(gap=2.5 * size)
    named = [
        n
        for n in scene.nodes
        if n.text and n.kind != "input" and (n.marked or n.kind == "variable")
    ]
    tags: list[Tag] = []
    for node in sorted(named, key=lambda n: (not n.marked, not n.observed, -len(n.neighbours))):
        if not node.marked and (len(tags) >= _MOST_TAGS or not spread.is_free(node.box)):
            continue
        width, height = measure(node.text, size, math=scene.math)
        dx, dy = (node.size[0] + width) / 2 + 0.3 * size, (node.size[1] + height) / 2 + 0.3 * size
        spots = [
            box_around((node.x + i * dx, node.y + j * dy), (width, height))
            for i, j in ((1, 0), (-1, 0), (0, -1), (0, 1), (1, 1), (-1, 1), (1, -1), (-1, -1))
        ]
        box = next(filter(taken.is_free, spots), spots[0] if node.marked else None)
        if box is not None:
            taken.add(box)
            spread.add(box)
            tags.append((node, box))
    return tags


def _legend(scene: Scene, box: Box, scale: float) -> list[Node]:
    """The legend's samples, in rows under the diagram."""
    x, y = box[0], box[1] - 18 * scale
    for text, key in scene.legend.items():
        key.text = text
        key.side = (1, 0)
        key.annex = measure(text, 8 * scale)
        key.size = (8 * scale, 8 * scale)
        if x > box[0] and x + key.size[0] + key.annex[0] > max(box[2], box[0] + 150):
            x, y = box[0], y - 14 * scale
        key.x, key.y = x + key.size[0] / 2, y
        x = key.box[2] + 12 * scale
    return list(scene.legend.values())
