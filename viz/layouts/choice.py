"""The layouts by name, and the one that a graph's structure suggests."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from factorgraph import FactorGraph, ModelError
from factorgraph.viz.layouts import (
    chain,
    given,
    grid,
    hierarchy,
    ring,
    steps,
    stress,
    tanner,
    window,
)
from factorgraph.viz.layouts.spacing import Occupied
from factorgraph.viz.scene.scene import Scene

DIRECTIONS = ("down", "right", "up", "left")


class Layout(NamedTuple):
    arrange: Callable[[Scene, FactorGraph, bool], bool]
    """False if the scene doesn't suit it. The flag insists: then only if it can't be done."""
    direction: str = "right"  # in which it runs by itself
    needs: str = ""


def _chain(scene: Scene, graph: FactorGraph, insist: bool) -> bool:
    return window.arrange(scene, graph) or chain.arrange(scene, insist)


def _stress(scene: Scene, graph: FactorGraph, insist: bool) -> bool:
    stress.arrange(scene)
    return True


LAYOUTS = {  # in the order in which "auto" tries them
    "file": Layout(given.as_saved, "down", "its own attrs['position'] for every variable"),
    "chain": Layout(_chain),
    "steps": Layout(steps.arrange, needs="a time in the names, as in ('rain', 3) or 'rain3'"),
    "grid": Layout(grid.arrange, needs="a grid of factors, or names with a row and a column"),
    "tanner": Layout(lambda scene, _, insist: tanner.arrange(scene, insist)),
    "layers": Layout(lambda scene, _, insist: hierarchy.arrange(scene, insist), "down"),
    "ring": Layout(lambda scene, _, insist: ring.arrange(scene, insist)),
    "stress": Layout(_stress),
}


def arrange(
    scene: Scene, graph: FactorGraph, layout: str = "auto", direction: str | None = None
) -> None:
    if not scene.variables:
        stress.arrange(scene)
    elif layout == "auto":
        for name in LAYOUTS:
            is_overruled = name == "file" and direction is not None
            if not is_overruled and _try(LAYOUTS[name], scene, graph, direction, insist=False):
                break
    elif not _try(LAYOUTS[layout], scene, graph, direction, insist=True):
        raise ModelError(f"the layout {layout!r} needs {LAYOUTS[layout].needs}")
    _make_room_for_captions(scene)


def _try(
    layout: Layout, scene: Scene, graph: FactorGraph, direction: str | None, insist: bool
) -> bool:
    is_level = (direction or layout.direction) in ("right", "left")
    must_turn = is_level != (layout.direction == "right")
    if must_turn:
        scene.turn()
    fits = layout.arrange(scene, graph, insist)
    if must_turn:
        scene.turn()
    if fits and must_turn:
        scene.transform(lambda x, y: (-y, -x))  # down and right change places
    if fits and direction in ("up", "left"):
        scene.transform(lambda x, y: (-x, y) if is_level else (x, -y))
    return fits


def _make_room_for_captions(scene: Scene) -> None:
    """Layouts leave room for a caption across their rows, but a turned one lies along them."""
    captioned = [f for f in scene.factors.values() if f.annex[0]]
    if not captioned:
        return
    others = {*scene.drawn}.difference(captioned)
    taken = Occupied(others, gap=0.4)
    for factor in captioned:
        if all(map(taken.is_free, factor.parts)):
            for box in factor.parts:
                taken.add(box)
            continue
        taken.settle(factor)
        for v in factor.neighbours:
            if pieces := scene.routes.get((factor, v)):
                pieces[-1][-1] = factor.at
