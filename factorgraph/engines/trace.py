"""The messages of a run, by name, for reading and for animation."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from factorgraph._pickling import reduced
from factorgraph.engines.answers import Event
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.graph.table import Table
from factorgraph.util.labels import Name


class Step(NamedTuple):
    """One message, scaled to sum to 1. `source` and `target` are the variables of two nodes.

    | kind | engine | source | target |
    |---|---|---|---|
    | "forward", "backward" | chain | a variable | its neighbour |
    | "variable-to-factor" | tree | a variable | a factor's variables |
    | "factor-to-variable" | tree | a factor's variables | a variable |
    | "eliminate" | elimination | the variable that goes, then its neighbours | the next bucket |
    | "collect", "distribute" | shafer-shenoy, hugin | a clique | a neighbouring clique |

    Observed variables, and others with one state left, are in no node. Hugin distributes the
    separator's new belief, and Shafer-Shenoy that belief without what the target sent.

    Messages within a factor that is decomposed are left out. One that is partly within it is summed
    down to the variables that have names.
    """

    kind: str
    source: tuple[Name, ...]
    target: tuple[Name, ...]
    table: Table

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced(self, *self)


def steps_of(frozen: FrozenGraph, events: Iterable[Event]) -> list[Step]:
    store = frozen.variables

    def named(variables: Iterable[int]) -> tuple[Name, ...]:
        return tuple(name for name in store.named(variables) if name is not None)

    def step(event: Event) -> Step:
        weights = np.exp(event.log_values - event.log_values.max())
        weights = (weights / weights.sum()).reshape([len(s) for s in event.states])
        axes = [i for i, v in enumerate(event.variables) if store.names[v] is not None]
        shown = event.variables[axes]
        values = np.zeros(frozen.sizes[shown])
        hidden = tuple({*range(weights.ndim)}.difference(axes))
        values[np.ix_(*(event.states[i] for i in axes))] = weights.sum(hidden)
        table = Table(named(shown), tuple(store.states[v] for v in shown), values)
        return Step(event.kind, named(event.source), named(event.target), table)

    def is_shown(event: Event) -> bool:
        if event.kind == "eliminate":
            return bool(named(event.source[:1]))
        source, target = named(event.source), named(event.target)
        within = event.kind in ("collect", "distribute") and {*source} == {*target}
        return bool(source and target and not within)

    if None not in store.names:
        return list(map(step, events))
    return list(map(step, filter(is_shown, _with_whole_factors(frozen, list(events)))))


def _with_whole_factors(frozen: FrozenGraph, events: list[Event]) -> list[Event]:
    """On a factor graph, the pieces that helpers join are one factor to the user."""
    from scipy.cluster.hierarchy import DisjointSet

    names = frozen.variables.names
    pieces = DisjointSet(event.target for event in events if event.kind == "variable-to-factor")
    first_with: dict[int, tuple[int, ...]] = {}
    for piece in list(pieces):
        for helper in (v for v in piece if names[v] is None):
            pieces.merge(piece, first_with.setdefault(helper, piece))
    whole: dict[tuple[int, ...], tuple[int, ...]] = {}
    for joined in pieces.subsets():
        scope = tuple(sorted({v for piece in joined for v in piece}))
        whole |= {piece: scope for piece in joined if len(joined) > 1}
    return [
        event._replace(
            source=whole.get(event.source, event.source),
            target=whole.get(event.target, event.target),
        )
        for event in events
    ]
