"""A graph as the kernels of simplification read it, made once for each frozen graph."""

from __future__ import annotations

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.kernels.ragged import distinct, grouped
from factorgraph.kernels.simplification.needless_tables import RowSums
from factorgraph.kernels.simplification.rows import Tables
from factorgraph.util.arrays import Flags, Ints, Ragged


class GraphTables(NamedTuple):
    tables: Tables
    sums: RowSums
    conditional: Flags  # the edges to the children of tables that are marked so
    no_edges: Flags


_MADE: WeakKeyDictionary[FrozenGraph, GraphTables] = WeakKeyDictionary()


def tables_of(frozen: FrozenGraph) -> GraphTables:
    found = _MADE.get(frozen)
    if found is None:
        found = _MADE[frozen] = _made(frozen)
    return found


def _made(frozen: FrozenGraph) -> GraphTables:
    scopes = frozen.scopes
    edges, owners = len(scopes.items), scopes.owners()
    around = grouped(scopes.items, np.arange(edges), len(frozen.sizes))
    tables = Tables(
        *scopes, owners, *around, frozen.offsets, frozen.starts, frozen.values, frozen.is_listed
    )
    everything = np.ones(frozen.offsets[-1], bool)
    sums = RowSums(np.full(edges, np.nan), np.empty(edges), _twins(frozen), everything)
    child = np.full(scopes.size, -1)
    child[list(frozen.children)] = list(frozen.children.values())
    return GraphTables(tables, sums, scopes.items == child[owners], np.zeros(edges, bool))


def _twins(frozen: FrozenGraph) -> Ints:
    """For each factor, the first that reads the same table in the same shape."""
    ptr, items = frozen.scopes
    if not len(frozen.tied):
        return np.arange(len(frozen.starts))
    start_and_shape = np.insert(frozen.sizes[items], ptr[:-1], frozen.starts)
    firsts, inverse = distinct(Ragged(ptr + np.arange(len(ptr)), start_and_shape))
    return firsts[inverse]
