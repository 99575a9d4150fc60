"""One step of a trace: in words, as a short table, and as edges of a scene."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping
from typing import Any

import numpy as np

from factorgraph import Step, Table
from factorgraph.util.labels import as_states
from factorgraph.viz.scene.nodes import Bar, Node
from factorgraph.viz.scene.scene import Scene
from factorgraph.viz.scene.words import distinct, listed

Hop = tuple[Node, Node]  # along one edge, from and to

ON_EDGES = ("forward", "backward", "variable-to-factor", "factor-to-variable")
"""The kinds of step that run along the factor graph's own edges."""

_MOST_CELLS = 12


def relabelled(step: Step, labels: Mapping[Any, str]) -> Step:
    """With these words in the place of some names. Its table is good only for showing."""
    source, target, scope = (
        tuple(labels.get(name, name) for name in names)
        for names in (step.source, step.target, step.table.scope)
    )
    states = tuple(as_states(each, "a message") for each in step.table.states)
    return Step(step.kind, source, target, Table(scope, states, np.asarray(step.table)))


def title(step: Step, math: bool = False, verb: str = "sum out") -> str:
    """What happens, in a few short lines."""
    source, target = listed(step.source, 26, math), listed(step.target, 26, math)
    if step.kind == "variable-to-factor":
        return f"from {source}\nto the factor on\n{target}"
    if step.kind == "factor-to-variable":
        return f"from the factor on\n{source}\nto {target}"
    if step.kind == "eliminate":
        scope = listed(step.table.scope, 26, math)
        rest = f"\nleaving a table on\n{scope}" if scope else ""
        return f"{verb} {listed(step.source[:1], math=math)}{rest}"
    if step.kind == "decode":
        return f"pick the best\n{target}" + f"\ngiven {source}" * bool(source)
    return f"{step.kind}\nfrom {source}\nto {target}"


def largest_cells(step: Step, math: bool, best: tuple[int, ...] = ()) -> list[Bar]:
    """A message's cells in order. Of many, only the `best` and the largest that are not zero."""
    if not step.table.scope:
        return []
    values = np.asarray(step.table)
    ranks = -values
    if best:
        ranks[best] = -np.inf
    kept = np.sort(np.argsort(ranks, axis=None, kind="stable")[:_MOST_CELLS])
    kept = kept[(ranks.ravel()[kept] < 0) | (values.size <= _MOST_CELLS)]
    axes = [distinct(states, 20, math) for states in step.table.states]
    cells = list(zip(*np.unravel_index(kept, values.shape), strict=True))
    keys = [", ".join(axis[i] for axis, i in zip(axes, cell, strict=True)) for cell in cells]
    labels = distinct(keys, 44, math)
    return [
        Bar(x, float(values[cell]), cell == best) for x, cell in zip(labels, cells, strict=True)
    ]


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
