"""Blocks of several variables, for tables that would hold a chain back if each moved alone.

A table is *strong* if it has a zero, or its entries are far apart. A block starts as the scope of
one, and takes in the strong tables next to it while its possible joint states stay few. So a chain
of equalities is one block, however long.
"""

from __future__ import annotations

import collections

import numpy as np

from factorgraph.kernels.flat_graph import FlatGraph
from factorgraph.kernels.ragged import transposed
from factorgraph.planning.meter import Meter
from factorgraph.util.arrays import Flags, Ints, offsets, ranges
from factorgraph.util.relations import Relation, matches, states_at

_STRONG = 4.0  # nats between a table's largest and smallest entry
_MOST_OF_ONE, _MOST_JOINED = 256, 64  # the joint states of a block from one table, or from several
_MOST_JOINS = 20_000  # that are tried, in all
_PER_TABLE = 3e4  # operations


def larger_blocks(graph: FlatGraph, alive: Flags, meter: Meter) -> list[Relation[None]]:
    """`alive` has the states that are not ruled out."""
    is_free = np.add.reduceat(alive, graph.offsets[:-1], dtype=np.int64) > 1
    strong = _strong_tables(graph, is_free)
    scopes = graph.scopes.take(strong)
    touching = transposed(scopes.where(is_free[scopes.items]), len(is_free)).rows()
    is_covered, joins, blocks = np.zeros(len(strong), bool), 0, []
    for first in range(len(strong)):
        if is_covered[first]:
            continue
        meter.spend(_PER_TABLE)
        block = _possible_cells(graph, int(strong[first]), alive, is_free)
        if not 1 < len(block.states) <= _MOST_OF_ONE:
            continue
        is_covered[first], waiting = True, collections.deque(block.variables)
        while waiting and joins < _MOST_JOINS:
            for i in touching[waiting.popleft()]:
                if is_covered[i] or joins == _MOST_JOINS:
                    continue
                joins += 1
                meter.spend(3 * _PER_TABLE)
                table = _possible_cells(graph, int(strong[i]), alive, is_free)
                joined = _joined(block, table, graph.sizes)
                if len(joined.states) <= max(_MOST_JOINED, len(block.states)):
                    waiting.extend(joined.variables[len(block.variables) :])
                    block, is_covered[i] = joined, True
        blocks.append(block)
    return blocks


def _strong_tables(graph: FlatGraph, is_free: Flags) -> Ints:
    """Those on two free variables or more, the strongest first."""
    scopes = graph.scopes
    tables = (scopes.where(is_free[scopes.items]).lengths() > 1).nonzero()[0]
    starts, firsts, inverse = np.unique(
        graph.starts[tables], return_index=True, return_inverse=True
    )
    cells = scopes.take(tables[firsts]).products(graph.sizes).astype(np.int64)
    values, ptr = graph.values[ranges(starts, cells)], offsets(cells)[:-1]
    with np.errstate(invalid="ignore", over="ignore"):
        spans = (np.maximum.reduceat(values, ptr) - np.minimum.reduceat(values, ptr))[inverse]
    ranked = (-spans).argsort(kind="stable")
    return tables[ranked[spans[ranked] > _STRONG]]


def _possible_cells(graph: FlatGraph, t: int, alive: Flags, is_free: Flags) -> Relation[None]:
    scope = graph.scopes.row(t)
    shape = graph.offsets[scope + 1] - graph.offsets[scope]
    cells = (graph.values[graph.starts[t] :][: shape.prod()] > -np.inf).nonzero()[0]
    states = states_at(cells, shape.tolist()).astype(np.int64)
    states = states[alive[graph.offsets[scope] + states].all(axis=1)]
    return Relation(scope[is_free[scope]].tolist(), states[:, is_free[scope]], None)


def _joined(block: Relation[None], table: Relation[None], sizes: Ints) -> Relation[None]:
    shared = [v for v in table.variables if v in block.variables]
    new = [v for v in table.variables if v not in shared]
    ours, theirs = matches(
        block.columns(shared), table.columns(shared), sizes[shared], lambda _: None
    )
    states = np.hstack([block.states[ours], table.columns(new)[theirs]])
    return Relation(block.variables + new, states, None)
