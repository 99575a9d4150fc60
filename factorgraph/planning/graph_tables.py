"""A frozen graph as the kernels read it."""

from __future__ import annotations

import math
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from factorgraph.graph.factor_store import FactorStore
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.graph.variable_store import VariableStore
from factorgraph.kernels.flat_graph import FlatGraph
from factorgraph.kernels.ragged import distinct
from factorgraph.kernels.simplification.entry_rows import EntryRows
from factorgraph.kernels.simplification.needless_tables import TableFacts
from factorgraph.util.arrays import Column, Flags, Ints, Ragged, offsets, ranges, strides_of
from factorgraph.util.relations import flat_cells


def flat_graph(frozen: FrozenGraph, factors: Ints | None = None) -> FlatGraph:
    """Table i is factor i, or `factors[i]`. It shares the graph's arrays, and has no adjacency.

    The values of a listed factor are not a dense table, so kernels must be kept from reading them.
    """
    scopes, starts = frozen.scopes, frozen.starts
    if factors is not None:
        scopes, starts = scopes.take(factors), starts[factors]
    return FlatGraph(frozen.offsets, np.zeros(frozen.offsets[-1]), *scopes, starts, frozen.values)


def frozen_from(graph: FlatGraph) -> FrozenGraph:
    """The way back, for engines alone. Variables have no labels, and `unary` is left out."""
    sizes = graph.sizes
    cells = graph.scopes.products(sizes).astype(np.int64)
    factors = FactorStore().sharing(
        scope_ptr=Column(graph.ptr),
        scope_items=Column(graph.items),
        starts=Column(offsets(cells)[:-1]),
        values=Column(graph.values[ranges(graph.starts, cells)]),  # anything may lie between tables
    )
    return FrozenGraph(VariableStore.of_sizes(sizes), factors, {})


class GraphTables(NamedTuple):
    """What the kernels of simplification read. It is made once for each frozen graph."""

    tables: FlatGraph
    facts: TableFacts
    conditional: Flags  # the edges to the children of tables that are marked so
    no_edges: Flags


_MADE: WeakKeyDictionary[FrozenGraph, GraphTables] = WeakKeyDictionary()


def tables_of(frozen: FrozenGraph) -> GraphTables:
    found = _MADE.get(frozen)
    if found is None:
        found = _MADE[frozen] = _made(frozen)
    return found


def _made(frozen: FrozenGraph) -> GraphTables:
    graph, everything = flat_graph(frozen).with_adjacency(), np.ones(frozen.offsets[-1], bool)
    edges = len(graph.items)
    low, high = np.full(edges, np.nan), np.empty(edges)
    twins = _twins(frozen)
    facts = TableFacts(frozen.is_listed, _entry_rows(frozen, twins), low, high, twins, everything)
    child = np.full(len(graph.starts), -1)
    child[list(frozen.children)] = list(frozen.children.values())
    return GraphTables(graph, facts, graph.items == child[graph.owners], np.zeros(edges, bool))


def _entry_rows(frozen: FrozenGraph, twins: Ints) -> EntryRows:
    """A list has its entries in the order of their cells, so each row is a run of them."""
    first, parts, end = np.full(len(twins), -1), [np.empty(0, np.int64)], 0
    for f, entries in frozen.factors.listed.items():
        if twins[f] != f:
            continue
        shape = frozen.sizes[frozen.scopes.row(f)[:-1]].tolist()
        if (count := math.prod(shape)) > len(entries):
            continue
        lengths = np.bincount(flat_cells(entries[:, :-1], strides_of(shape)), minlength=count)
        if lengths.all():
            parts += [offsets(lengths), entries[:, -1]]
            first[f], end = end, end + count + 1 + len(entries)
    return EntryRows(first[twins], np.concatenate(parts))


def _twins(frozen: FrozenGraph) -> Ints:
    """For each factor, the first that reads the same table in the same shape."""
    ptr, items = frozen.scopes
    if not len(frozen.tied):
        return np.arange(len(frozen.starts))
    start_and_shape = np.insert(frozen.sizes[items], ptr[:-1], frozen.starts)
    firsts, inverse = distinct(Ragged(ptr + np.arange(len(ptr)), start_and_shape))
    return firsts[inverse]
