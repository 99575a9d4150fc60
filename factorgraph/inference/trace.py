"""The messages of a run, by name, for reading and for animation."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from factorgraph._pickling import reduced
from factorgraph.execution.requests import Event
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
    """

    kind: str
    source: tuple[Name, ...]
    target: tuple[Name, ...]
    table: Table

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced(self, *self)


def steps_of(frozen: FrozenGraph, events: Iterable[Event]) -> list[Step]:
    store, named = frozen.variables, frozen.titles

    def step(event: Event) -> Step:
        weights = np.exp(event.log_values - event.log_values.max())
        values = np.zeros(frozen.sizes[event.variables])
        values[np.ix_(*event.states)] = (weights / weights.sum()).reshape(
            [len(s) for s in event.states]
        )
        table = Table(
            named(event.variables), tuple(store.states[v] for v in event.variables), values
        )
        return Step(event.kind, named(event.source), named(event.target), table)

    return [step(event) for event in events]
