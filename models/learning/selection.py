"""Which tables are fitted, and along which axis each is a distribution."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np

from factorgraph import Factor, FactorGraph, FactorGroup, ModelError
from factorgraph.graph.factor_graph import factor_store, frozen_graph
from factorgraph.graph.factor_store import Group
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.graph.kind_input import Made
from factorgraph.graph.kinds.base import Kind
from factorgraph.graph.kinds.noisy_max import Graded
from factorgraph.graph.lookup import is_several
from factorgraph.graph.network import structure_of
from factorgraph.graph.views import origin_of
from factorgraph.inference.factor_selection import check_listed_once
from factorgraph.util.arrays import Ints

Chosen = list[Factor | FactorGroup]
_GATES = "noisy-OR", "noisy-MAX"


def choose(graphs: Sequence[FactorGraph], tables: Any) -> list[Chosen]:
    """For each graph, those of the user's `tables` that it has. Some graph must have each."""
    if tables is None:
        return [_all_free(graph) for graph in graphs]
    chosen: list[Chosen] = [[] for _ in graphs]
    for what in tables if is_several(tables) else [tables]:
        for part, found in look_up(graphs, what).items():
            chosen[part].append(found)
    return chosen


def look_up(graphs: Sequence[FactorGraph], what: Any) -> dict[int, Factor | FactorGroup]:
    """A factor, a group or a name, in each of the graphs that has it. Some graph must."""
    found, errors = {}, []
    for part, graph in enumerate(graphs):
        try:
            found[part] = _found(graph, what)
        except ModelError as error:
            errors.append(error)
    if not found:
        raise errors[-1]
    return found


def ids_of(found: Factor | FactorGroup) -> Ints:
    if isinstance(found, Factor):
        return np.array([found.id])
    _, store, group = origin_of(found)
    return store.members(cast(Group, group))


def _all_free(graph: FactorGraph) -> Chosen:
    store = factor_store(graph)
    is_left = np.ones(len(store), bool)
    is_left[list(store.hidden)] = False
    for f in {*store.kinds, *store.constraints}.difference(store.hidden):
        is_left[f] = _is_free(graph.factor(f))
    groups = [group for group in graph.groups if is_left[ids_of(group)].all()]
    for group in groups:
        is_left[ids_of(group)] = False
    return [*groups, *map(graph.factor, is_left.nonzero()[0].tolist())]


def _is_free(factor: Factor) -> bool:
    """Whether any numbers on the same zeros would still be a factor of its sort."""
    return factor.kind in ("dense", "sparse", *_GATES)


def _found(graph: FactorGraph, what: Any) -> Factor | FactorGroup:
    names_group = isinstance(what, str) and isinstance(factor_store(graph).index.get(what), tuple)
    return graph.group(what) if names_group or isinstance(what, FactorGroup) else graph.factor(what)


def with_own_tables(graph: FactorGraph, chosen: Chosen) -> tuple[FrozenGraph, Ints]:
    """A copy in which the chosen factors are dense or gates, and share only within a tied group.

    Also their ids, in rising order.
    """
    chosen = [each for each in chosen if isinstance(each, Factor) or len(each)]
    for each in chosen:
        if isinstance(each, Factor) and each.constraint:
            raise ModelError(f"{each!r} is a constraint, whose table can't be changed")
    ids = np.sort(np.concatenate([np.empty(0, np.int64), *map(ids_of, chosen)]))
    check_listed_once(ids)
    copy, kinds = graph.copy(), factor_store(graph).kinds
    for each in chosen:
        copy.replace_log_factor(each, _own_tables(each, kinds))
    return frozen_graph(copy), ids


def _own_tables(chosen: Factor | FactorGroup, kinds: Mapping[int, Kind]) -> Any:
    if isinstance(chosen, Factor):
        return Made(kinds[chosen.id]) if chosen.kind in _GATES else chosen.log_table
    if not kinds or not any(isinstance(kinds.get(f), Graded) for f in ids_of(chosen).tolist()):
        return chosen.log_tables
    if chosen.tied:
        return _own_tables(chosen[0], kinds)
    return [_own_tables(factor, kinds) for factor in chosen]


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
