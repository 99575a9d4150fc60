"""Choosing a form for each factor that has several: its dense table, or a decomposition."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Set
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from factorgraph.graph import decompositions
from factorgraph.graph.decompositions import Decomposition, comparison, subset_chain, subset_entries
from factorgraph.graph.evidence import Evidence
from factorgraph.graph.factor_store import Constraint
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.graph.kinds.base import count_cells
from factorgraph.graph.lowering import Lowering
from factorgraph.planning.orders.greedy_search import rough_cells
from factorgraph.planning.pruning import pruned_by
from factorgraph.planning.settings import Settings
from factorgraph.planning.spanning_forest import is_forest
from factorgraph.util.arrays import Ints

_BYTES_PER_CELL = 32  # of a table that is made, stored, packed and exponentiated
_FOR_MAXIMA = (
    "this query needs a noisy-OR or noisy-MAX as one table, unless its child is observed to be "
    "off, and "
)


class Needs(NamedTuple):
    """What a question needs of the forms."""

    maxima: bool = False
    """That no helper has to be summed out before a maximum or a logarithm is taken."""
    tables: Set[int] = frozenset()
    """These factors as dense tables."""
    no_helpers: bool = False


NO_NEEDS = Needs()
_USUAL: WeakKeyDictionary[FrozenGraph, tuple[object, FrozenGraph]] = WeakKeyDictionary()


def lowered(
    source: FrozenGraph,
    settings: Settings,
    needs: Needs = NO_NEEDS,
    assumed: Evidence | None = None,
) -> FrozenGraph:
    """The graph with tables alone. If anything is needed, it holds only with `assumed`."""
    if not source.factors.kinds:
        return source
    if any(needs):
        return _lowering(source, settings, needs, assumed).graph()
    made_for, graph = _USUAL.get(source, (None, source))
    if made_for != (wanted := (settings.memory_limit, settings.costs.small_kinds)):
        graph = _lowering(source, settings, needs, None).graph()
        _USUAL[source] = wanted, graph
    return graph


def _lowering(
    source: FrozenGraph, settings: Settings, needs: Needs, assumed: Evidence | None
) -> Lowering:
    lowering = Lowering(source, max(settings.memory_limit / _BYTES_PER_CELL, 2.0**20))
    observed = np.full(len(source.sizes), -1) if assumed is None else assumed.states
    shared = source.factors.by_kind()
    cells = sum(count_cells(kind.shape) * len(ids) for kind, ids in shared.items())
    for kind, ids in shared.items():
        others = []
        for f in ids:
            if cells <= settings.costs.small_kinds or f in needs.tables:
                lowering.tabulate(f)
            elif needs.no_helpers and lowering.needs_helpers(f):
                lowering.tabulate(f, observed)
            elif needs.maxima and not kind.keeps_maxima(observed[source.scopes.row(f)]):
                lowering.tabulate(f, observed, _FOR_MAXIMA)
            else:
                others.append(f)
        if others:
            lowering.decompose_all(others)
    return lowering


def keeps_maxima(frozen: FrozenGraph, observed: Ints) -> bool:
    """Whether the graph's form is right for maxima, given each variable's observed state or -1."""
    source = frozen.source
    return all(
        source.factors.kinds[f].keeps_maxima(observed[source.scopes.row(f)])
        for f in frozen.factors.soft.values()
    )


def wide_gates(source: FrozenGraph, observed: Ints, wide: float) -> list[int]:
    """The factors that maxima would need as tables, with more than `wide` cells each."""

    def is_wide(f: int) -> bool:
        scope, kind = source.scopes.row(f), source.factors.kinds[f]
        cells = count_cells(source.sizes[scope[observed[scope] < 0]].tolist())
        return cells > wide and not kind.keeps_maxima(observed[scope])

    kinds = source.factors.kinds
    return [f for f, kind in kinds.items() if count_cells(kind.shape) > wide and is_wide(f)]


def cheapest(
    source: FrozenGraph, settings: Settings, needs: Needs, assumed: Evidence | None
) -> FrozenGraph:
    """As `lowered`, with `all_different` as a chain over sets of labels if that clearly pays.

    Junction trees read that chain as dense tables, so it has to pay for them too, unless a table
    for each pair is out of reach anyway.
    """
    usual = lowered(source, settings, needs, assumed)
    cheap, gain = settings.costs.cheap_constraints, settings.costs.subset_chain_gain
    wide = [each for each in source.factors.constraints.values() if _is_wide(source, each, cheap)]
    if not wide or (cells := _cells(usual, assumed)) <= cheap:
        return usual
    lowering = _lowering(source, settings, needs, assumed)
    chains = list(_subset_chains(source, wide))
    if not chains:
        return usual
    for constraint, chain in chains:
        lowering.substitute(constraint, chain)
    other = lowering.graph()
    if cells > settings.work_limit and is_forest(pruned_by(other, assumed and assumed.on(other))):
        return other
    return other if gain * _cells(other, assumed) < cells else usual


def _cells(frozen: FrozenGraph, assumed: Evidence | None) -> float:
    return rough_cells(pruned_by(frozen, assumed and assumed.on(frozen)).arc_consistent())


def _is_wide(source: FrozenGraph, constraint: Constraint, cheap: float) -> bool:
    if constraint.kind != decompositions.ALL_DIFFERENT or len(constraint.scope) < 3:
        return False
    return count_cells(source.sizes[list(constraint.scope)].tolist()) > cheap


def _subset_chains(
    source: FrozenGraph, constraints: list[Constraint]
) -> Iterator[tuple[Constraint, Decomposition]]:
    """For as many of them as there is room for. Those on the same labels share one."""
    room, made = decompositions.MOST_ENTRIES, {}
    for constraint in constraints:
        key = tuple(source.variables.states[v].labels for v in constraint.scope)
        if key not in made:
            number = {label: i for i, label in enumerate(dict.fromkeys(itertools.chain(*key)))}
            entries = subset_entries(len(key), len(number)) if len(number) < 63 else math.inf
            if entries > room:
                continue
            room -= int(entries)
            made[key] = subset_chain([np.array([number[x] for x in labels]) for labels in key])
        if _is_as_captioned(source, constraint):
            yield constraint, made[key]


def _is_as_captioned(source: FrozenGraph, constraint: Constraint) -> bool:
    """In a file, a constraint is whatever its parts say."""
    pairs, states = list(itertools.combinations(constraint.scope, 2)), source.variables.states
    return len(pairs) == len(constraint.ids) and all(
        tuple(source.scopes.row(f)) == (a, b)
        and np.array_equal(
            source.factors.table(f, source.sizes) == -np.inf, comparison(states[a], states[b])
        )
        for f, (a, b) in zip(constraint.ids, pairs, strict=True)
    )
