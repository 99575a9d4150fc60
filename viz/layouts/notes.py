"""Places what goes around a diagram last: names beside dots, and the legend."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import count, islice

from factorgraph.viz.layouts.spacing import Occupied
from factorgraph.viz.scene.geometry import Box, box_around, union
from factorgraph.viz.scene.nodes import CAPTION_SIZE, SMALL_SIZE, Node
from factorgraph.viz.scene.scene import Scene, Tag

_MOST_TAGS = 120
# None is level with the dot, where the line that leads to a number would pass for a minus sign.
_WAYS = (1, 1), (1, -1), (-1, 1), (-1, -1), (0, -1), (0, 1)


def annotate(scene: Scene, room: Sequence[Box] = ()) -> None:
    """Set the scene's frame too, with this `room` left for the caller."""
    box = union([scene.box, *room])
    if not scene.medium.zooms:
        scene.note_scale = max(1.0, (box[2] - box[0]) / 1100, (box[3] - box[1]) / 1100)
    scene.tags = _tags(scene) if scene.compact else []
    if scene.tags:
        scene.remark("green lines lead from dots to their labels")
    box = union([box, *(tag.box for tag in scene.tags)])
    _place_legend(scene, box)
    scene.frame = union([box, *(key.box for key in scene.legend.values())])


def _tags(scene: Scene) -> list[Tag]:
    """Names beside the dots that have room: the marked first, then the best connected."""
    size = SMALL_SIZE * scene.note_scale
    taken, spread = Occupied(scene.drawn, gap=1), Occupied(gap=2.5 * size)
    named = [
        n for n in scene.drawn if n.marked or n.kind == "variable" or n.key in scene.input_words
    ]
    tags: list[Tag] = []
    for node in sorted(named, key=lambda n: (not n.marked, not n.observed, -len(n.neighbours))):
        text = node.caption or node.text
        has_room = len(tags) < _MOST_TAGS and spread.is_free(node.box)
        if not text or not (node.marked or has_room):
            continue
        spots = islice(_spots(scene, node, text, size), None if node.marked else len(_WAYS))
        if box := next(filter(taken.is_free, spots), None):
            taken.add(box)
            spread.add(box)
            tags.append(Tag(node, text, box))
    return tags


def _spots(scene: Scene, node: Node, text: str, size: float) -> Iterator[Box]:
    """All round the node, and then ever further off."""
    width, height = scene.measure(text, size)
    for ring in count():
        for i, j in _WAYS:
            away = ((0.45 if i else 0.8) + 0.7 * ring) * size
            dx, dy = (node.size[0] + width) / 2 + away, (node.size[1] + height) / 2 + away
            yield box_around((node.x + i * dx, node.y + j * dy), (width, height))


def _place_legend(scene: Scene, box: Box) -> None:
    """Its samples go in rows under the diagram."""
    scale = scene.note_scale
    x, y = box[0], box[1] - 18 * scale
    for caption, key in scene.legend.items():
        key.caption, key.side = caption, (1, 0)
        key.annex = scene.measure(caption, CAPTION_SIZE * scale)
        key.size = (8 * scale, 8 * scale)
        if x > box[0] and x + key.size[0] + key.annex[0] > max(box[2], box[0] + 150):
            x, y = box[0], y - 14 * scale
        key.x, key.y = x + key.size[0] / 2, y
        x = key.box[2] + 12 * scale
