"""One step of a trace: in words, as a short table, and as edges of a scene."""

from __future__ import annotations

from collections.abc import Container, Iterable
from math import prod
from typing import Any

import numpy as np

from factorgraph import Step
from factorgraph.viz.scene.nodes import Bar, Node
from factorgraph.viz.scene.scene import Scene
from factorgraph.viz.scene.words import distinct, listed

Hop = tuple[Node, Node]  # along one edge, from and to

_MOST_CELLS = 12


def title(step: Step, math: bool = False) -> str:
    """What happens, in a few short lines."""
    source, target = listed(step.source, 26, math), listed(step.target, 26, math)
    if step.kind == "variable-to-factor":
        return f"from {source}\nto the factor on\n{target}"
    if step.kind == "factor-to-variable":
        return f"from the factor on\n{source}\nto {target}"
    if step.kind == "eliminate":
        scope = listed(step.table.scope, 26, math)
        rest = f"\nleaving a table on\n{scope}" if scope else ""
        return f"sum out {listed(step.source[:1], math=math)}{rest}"
    return f"{step.kind}\nfrom {source}\nto {target}"


def largest_cells(step: Step, math: bool = False) -> list[Bar]:
    """A message's cells in order; only the largest, if they are many."""
    if not step.table.scope:
        return []
    values = np.asarray(step.table)
    kept = np.sort(np.argsort(-values, axis=None, kind="stable")[:_MOST_CELLS])
    axes = [distinct(states, 20, math) for states in step.table.states]
    cells = list(zip(*np.unravel_index(kept, values.shape), strict=True))
    keys = [", ".join(axis[i] for axis, i in zip(axes, cell, strict=True)) for cell in cells]
    labels = distinct(keys, 44, math)
    return [Bar(label, float(values[cell])) for label, cell in zip(labels, cells, strict=True)]


def cells_left_out(step: Step) -> int:
    return max(0, prod(step.table.shape) - _MOST_CELLS)


def in_play(steps: Iterable[Step]) -> set[Any]:
    """The variables that have more than one state left."""
    return {name for step in steps for name in (*step.source, *step.target)}


def hops(scene: Scene, step: Step, free: Container[Any]) -> list[Hop]:
    """The edges that a message on the factor graph runs along. `free` is from `in_play`."""
    variables = scene.variables
    if not {*step.source, *step.target} <= variables.keys():
        return []
    scope = {variables[name] for name in (*step.source, *step.target)}
    source, target = variables[step.source[0]], variables[step.target[0]]
    factors = [
        factor
        for factor in source.neighbours
        if len(factor.neighbours) > 1 and {v for v in factor.neighbours if v.key in free} == scope
    ]
    inward = [(source, f) for f in factors if step.kind != "factor-to-variable"]
    return inward + [(f, target) for f in factors if step.kind != "variable-to-factor"]
