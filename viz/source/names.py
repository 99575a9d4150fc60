"""Names for a scene's nodes that are safe in source code, and like the model's own."""

from __future__ import annotations

from factorgraph.io.spelling import identifier, spelt
from factorgraph.viz.scene.nodes import Node
from factorgraph.viz.scene.scene import Scene
from factorgraph.viz.scene.words import shown


def identifiers(scene: Scene) -> dict[Node, str]:
    """Of ASCII letters, digits and `_`: rain, wet_grass, f3 for the factor with that id."""
    names = spelt(map(_stem, scene.drawn), "[A-Za-z][A-Za-z0-9_]*")
    return dict(zip(scene.drawn, names, strict=True))


def _stem(node: Node) -> str:
    if node.key is None:
        return "dropped" if node.dashed else node.text or node.kind
    if node.kind == "factor":
        return f"f{node.key}"
    stem = identifier(shown(node.key, 60))
    return stem if stem[:1].isalpha() else f"v{stem}"
