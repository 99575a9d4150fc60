"""Gives nodes the room that their text and their bars need."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from factorgraph.viz.scene.nodes import (
    BAR_PITCH,
    CAPTION_SIZE,
    DIAMETER,
    NAME_SIZE,
    PAD,
    SMALL_SIZE,
    VALUE_WIDTH,
    Bar,
    Node,
)
from factorgraph.viz.scene.scene import Scene


def fit(scene: Scene, nodes: Iterable[Node]) -> None:
    """Size nodes for their text: equal circles if every text is short, else drawn out sideways."""
    sizes = {node: scene.measure(node.text, NAME_SIZE) for node in nodes}
    widest = max((max(width, 2.5 * height) for width, height in sizes.values()), default=0)
    diameter = max([DIAMETER, *(width + 7 for width, _ in sizes.values())])
    for node, (width, height) in sizes.items():
        long = width + 0.35 * height + 9 if width > 18 else DIAMETER, max(DIAMETER, height + 9)
        node.size = (diameter, diameter) if widest <= 34 else long


def shrink(scene: Scene) -> None:
    """Make dots of the nodes of a compact scene."""
    for node in scene.nodes:
        node.size = (4.0, 4.0) if node.kind == "factor" else (9.0, 9.0)


def give_caption(scene: Scene, node: Node, caption: str) -> None:
    node.caption = caption
    node.annex = scene.measure(caption, CAPTION_SIZE) if caption and not scene.compact else (0, 0)


def give_bars(scene: Scene, v: Node, bars: Sequence[Bar], labels: Iterable[str] = ()) -> None:
    """In a panel beside it, or in a network within it. These `labels` will fit too."""
    v.bars, v.card = bars, scene.network or scene.medium.cards
    indent = max(scene.measure(text, SMALL_SIZE)[0] for text in (*labels, *(b.label for b in bars)))
    width = indent + v.bar_length + VALUE_WIDTH + 3 * PAD
    height = len(bars) * BAR_PITCH + 2 * PAD
    if v.card:
        title_width, title_height = scene.measure(v.text, NAME_SIZE)
        v.size = max(width + PAD, title_width + 4 * PAD), height + title_height + PAD
    else:
        v.annex = width, height
