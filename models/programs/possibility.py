"""Which labels of some values can occur together."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from factorgraph import FactorGraph, infer
from factorgraph.graph.factor_graph import factor_store, stores_to_edit, variable_store
from factorgraph.util.arrays import Flags, Ints

_MOST_UNFOLDED = 12
_FIRST_NEIGHBOURHOOD = 8  # factors


class Derivation(NamedTuple):
    """A derived variable has the state `outputs[the states of its inputs]`."""

    inputs: list[int]
    outputs: Ints


def reachable_cells(
    variables: list[int], sizes: Ints, derivations: Mapping[int, Derivation]
) -> Flags | None:
    """The joint states that the way they were derived allows, if a short look back rules out many.

    In `where(x >= 20, x, x + roll)`, all three follow from x and the roll. Without this, each
    round of such a loop would add states that no run reaches.
    """
    shape = sizes[variables].tolist()
    sources, best, least = set(variables), None, math.prod(shape)
    unfolded: list[int] = []
    while len(unfolded) < _MOST_UNFOLDED and (derived := sources & derivations.keys()):
        unfolded.append(latest := max(derived))
        sources = (sources - {latest}).union(derivations[latest].inputs)
        if 2 * (cells := math.prod(sizes[list(sources)].tolist())) <= least and len(sources) < 32:
            best, least = (list(sources), unfolded.copy()), cells
    if best is None:
        return None
    states = dict(zip(best[0], np.indices(sizes[best[0]].tolist(), sparse=True), strict=True))
    for v in reversed(best[1]):
        inputs, outputs = derivations[v]
        states[v] = outputs[tuple(states[u] for u in inputs)]
    marks = np.zeros(shape, bool)
    marks[tuple(states[v] for v in variables)] = True
    return marks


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
    store, queue, reached, seen = factor_store(graph), list(variables), set(variables), set()
    for v in queue:
        for f in around[v]:
            if f not in seen and f not in store.removed:
                seen.add(f)
                yield f
                queue += [u for u in store.scope(f) if u not in reached]
                reached.update(store.scope(f))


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
