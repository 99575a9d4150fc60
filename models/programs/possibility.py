"""Whether some labels can occur together, which decides whether a function may raise on them."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from factorgraph import FactorGraph, infer
from factorgraph.graph.factor_graph import factor_store, stores_to_edit, variable_store
from factorgraph.util.arrays import Ints

_FIRST_NEIGHBOURHOOD = 8  # factors


def possible_cell(
    graph: FactorGraph,
    evidence: Mapping[Any, int],
    around: Mapping[int, list[int]],
    variables: list[int],
    cells: Ints,
) -> int | None:
    """One of these flat cells over the variables that can occur, or None if none can.

    Leaving factors out only makes more things possible. So it asks ever larger neighbourhoods, of
    which a small one usually rules the cells out. `around` has each variable's factors.
    """
    marks = np.zeros(variable_store(graph).sizes.array[variables])
    marks.reshape(-1)[cells] = 1.0
    nearest, factors, more = _nearest_first(graph, around, variables), [], _FIRST_NEIGHBOURHOOD
    while True:
        factors += (added := list(itertools.islice(nearest, more)))
        part = _excerpt(graph, factors, variables)
        part.add_factor(variables, marks)
        posterior = infer(part, {v: evidence[v] for v in part.variables if v in evidence})
        if posterior.log_z() == -np.inf:
            return None
        if len(added) < more:
            return int(np.asarray(posterior.joint(variables)).argmax())
        more *= 8


def _nearest_first(
    graph: FactorGraph, around: Mapping[int, list[int]], variables: list[int]
) -> Iterator[int]:
    """The variables take turns, so that one in very many factors doesn't hold the others up."""
    store, reached, seen = factor_store(graph), set(variables), set()
    turns = deque(iter(around[v]) for v in variables)
    while turns:
        if (f := next(factors := turns.popleft(), None)) is None:
            continue
        if f not in seen and f not in store.removed:
            seen.add(f)
            yield f
            turns.extend(iter(around[u]) for u in store.scope(f) if u not in reached)
            reached.update(store.scope(f))
        turns.append(factors)


def _excerpt(graph: FactorGraph, factors: list[int], variables: list[int]) -> FactorGraph:
    """A graph of these factors, in which numbers stand for names and states for labels."""
    store, sizes, part = factor_store(graph), variable_store(graph).sizes.array, FactorGraph()
    for v in dict.fromkeys(itertools.chain(variables, *map(store.scope, factors))):
        part.add_variable(v, sizes[v])
    own_variables, own = stores_to_edit(part)
    for f in factors:
        kind, scope = store.kinds.get(f), own_variables.find_scope(list(store.scope(f)))
        own.add_or_share(scope, store.table(f, sizes) if kind is None else kind.stored, kind)
    return part
