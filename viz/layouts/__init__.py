"""Places a scene's nodes in the way that its structure suggests. No run differs from another."""

from __future__ import annotations

from factorgraph import FactorGraph
from factorgraph.viz.layouts import chain, grid, hierarchy, ring, stress, tanner, window
from factorgraph.viz.scene.nodes import Scene


def arrange(scene: Scene, graph: FactorGraph, *, ghosts: bool = False) -> None:
    """Use the first layout that fits: window chain, chain, grid, rows, layers, ring, forces."""
    if not (
        window.arrange(scene, graph, ghosts)
        or chain.arrange(scene)
        or grid.arrange(scene, graph)
        or tanner.arrange(scene)
        or hierarchy.arrange(scene)
        or ring.arrange(scene)
    ):
        stress.arrange(scene)
