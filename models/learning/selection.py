"""Which tables are fitted, and along which axis each is a distribution."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from factorgraph import Factor, FactorGraph, FactorGroup, ModelError
from factorgraph.graph.factor_graph import factor_store, frozen_graph
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.graph.lookup import is_several
from factorgraph.graph.network import structure_of
from factorgraph.inference.factor_selection import select
from factorgraph.util.arrays import Ints

Chosen = list[Factor | FactorGroup]


def choose(graphs: Sequence[FactorGraph], tables: Any) -> list[Chosen]:
    """For each graph, those of the user's `tables` that it has. Some graph must have each."""
    if tables is None:
        return [_all_free(graph) for graph in graphs]
    chosen: list[Chosen] = [[] for _ in graphs]
    for what in tables if is_several(tables) else [tables]:
        errors = []
        for graph, own in zip(graphs, chosen, strict=True):
            try:
                own.append(_found(graph, what))
            except ModelError as error:
                errors.append(error)
        if len(errors) == len(graphs):
            raise errors[-1]
    return chosen


def _all_free(graph: FactorGraph) -> Chosen:
    groups = [group for group in graph.groups if all(map(_is_free, group))]
    grouped = {factor.id for group in groups for factor in group}
    return [*groups, *(f for f in graph.factors if f.id not in grouped and _is_free(f))]


def _is_free(factor: Factor) -> bool:
    """Whether any numbers on the same zeros would still be a factor of its sort."""
    return factor.kind in ("dense", "sparse")


def _found(graph: FactorGraph, what: Any) -> Factor | FactorGroup:
    names_group = isinstance(what, str) and isinstance(factor_store(graph).index.get(what), tuple)
    return graph.group(what) if names_group or isinstance(what, FactorGroup) else graph.factor(what)


def with_own_tables(graph: FactorGraph, chosen: Chosen) -> tuple[FrozenGraph, Ints]:
    """A copy in which the chosen factors are dense, and share tables only within a tied group.

    Also where those tables start among its values.
    """
    chosen = [each for each in chosen if isinstance(each, Factor) or len(each)]
    for each in chosen:
        if isinstance(each, Factor) and each.constraint:
            raise ModelError(f"{each!r} is a constraint, whose table can't be changed")
    ids = select(frozen_graph(graph), chosen).request.factors
    copy = graph.copy()
    for each in chosen:
        logs = each.log_table if isinstance(each, Factor) else each.log_tables
        copy.replace_log_factor(each, logs)
    frozen = frozen_graph(copy)
    return frozen, np.unique(frozen.starts[ids])


def child_axes(frozen: FrozenGraph, factors: list[int], conditional: bool | None) -> dict[int, int]:
    """Where a table starts -> its child's axis, for those of these factors' that are conditional.

    By default all are in a Bayesian network, marked or not. But a tied table can't stay conditional
    along two axes, so a graph that would need that is taken as a Markov field.
    """
    if conditional is not None and not conditional:
        return {}
    structure, starts = structure_of(frozen), frozen.starts.tolist()

    def axes(children: Mapping[int, int]) -> list[tuple[int, int]]:
        return [
            (starts[f], structure.scopes[f].index(children[f])) for f in factors if f in children
        ]

    marked = dict(axes(frozen.children))
    if conditional:
        return {starts[f]: len(structure.scopes[f]) - 1 for f in factors} | marked
    if structure.flaw is None:
        found = set(axes({f: v for v, f in structure.table_of.items()}))
        if len(dict(found)) == len(found):
            return dict(found)
    return marked
