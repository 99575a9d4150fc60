"""Names for a scene's nodes that are safe in source code, and like the model's own."""

from __future__ import annotations

import re
import unicodedata

from factorgraph.viz.scene.nodes import Node
from factorgraph.viz.scene.scene import Scene
from factorgraph.viz.scene.words import shown


def identifiers(scene: Scene) -> dict[Node, str]:
    """Of ASCII letters, digits and `_`: rain, wet_grass, f3 for the factor with that id."""
    names: dict[Node, str] = {}
    taken: set[str] = set()
    uses: dict[str, int] = {}
    for node in scene.drawn:
        name = stem = _stem(node)
        while name in taken:
            uses[stem] = uses.get(stem, 1) + 1
            name = f"{stem}_{uses[stem]}"
        names[node] = name
        taken.add(name)
    return names


def _stem(node: Node) -> str:
    if node.key is None:
        return "dropped" if node.dashed else node.text or node.kind
    if node.kind == "factor":
        return f"f{node.key}"
    plain = unicodedata.normalize("NFKD", shown(node.key, 60)).encode("ascii", "ignore").decode()
    stem = "_".join(re.findall(r"[A-Za-z0-9]+", plain))
    return stem if stem[:1].isalpha() else f"v{stem}"
