"""The tables of a network while it is reduced: new ones come, and merge with those on their scope.

A new table is first a *draft*, behind all the others. `settle` then gives it its place.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from factorgraph.kernels.branch_and_bound.network import table_of
from factorgraph.kernels.flat_graph import FlatGraph, scope_of
from factorgraph.kernels.jit import inlined
from factorgraph.util.arrays import Flags, Floats, Ints

TABLES, STEPS, TRAIL = 0, 1, 2  # the entries of `Pool.counts`
_LEAST_COMPARISONS, _TOTAL_COMPARISONS = 16, 5 * 10**6  # see `_comparisons`


class Pool(NamedTuple):
    """A network with room to grow. A variable uses only its first `sizes[v]` states.

    The edges of a variable are a linked list, which stands in for the graph's `around`.
    """

    graph: FlatGraph
    sizes: Ints  # 0 once a variable is gone
    message_starts: Ints
    messages: Floats
    is_live: Flags  # for each table
    degrees: Ints  # how many live tables each variable is in
    head: Ints  # each variable's latest edge, or -1
    earlier: Ints  # for each edge, the one before it on the same variable
    marks: Ints  # a zero for each variable, for any function to borrow
    positions: Ints  # room for a number for each cell of a table
    counts: Ints
    constant: Floats  # one entry


@inlined
def add_axis(pool: Pool, v: int) -> None:
    """Add v to the draft, with a message of zeros. Start a draft with `begin`."""
    graph = pool.graph
    t = pool.counts[TABLES]
    edge = graph.ptr[t + 1]
    graph.ptr[t + 1] += 1
    graph.items[edge], graph.owners[edge] = v, t
    start = pool.message_starts[edge]
    pool.message_starts[edge + 1] = start + pool.sizes[v]
    for s in range(pool.sizes[v]):
        pool.messages[start + s] = 0.0
    graph.starts[t + 1] += (graph.starts[t + 1] - graph.starts[t]) * (pool.sizes[v] - 1)


@inlined
def begin(pool: Pool) -> int:
    """Start a draft with no axis and one cell, and return its number."""
    graph = pool.graph
    t = pool.counts[TABLES]
    graph.ptr[t + 1], graph.starts[t + 1] = graph.ptr[t], graph.starts[t] + 1
    return int(t)


@inlined
def first_live_edge(pool: Pool, v: int) -> int:
    while pool.head[v] >= 0 and not pool.is_live[pool.graph.owners[pool.head[v]]]:
        pool.head[v] = pool.earlier[pool.head[v]]
    return int(pool.head[v])


@inlined
def next_live_edge(pool: Pool, edge: int) -> int:
    """The next live edge of the same variable, or -1. Dead ones leave the list on the way."""
    while pool.earlier[edge] >= 0 and not pool.is_live[pool.graph.owners[pool.earlier[edge]]]:
        pool.earlier[edge] = pool.earlier[pool.earlier[edge]]
    return int(pool.earlier[edge])


@inlined
def retire(pool: Pool, t: int) -> None:
    pool.is_live[t] = False
    for v in scope_of(pool.graph, t):
        pool.degrees[v] -= 1


@inlined
def align(pool: Pool, host: int, guest: int) -> int:
    """Put the guest's cell for each of the host's in `positions`, and give the host its messages.

    A host on (a, b) and a guest on (b, c), all with two states, give 0, 2, 0, 2. The result is the
    stride of the guest's one variable that the host lacks, here 1, or 0 if there is none.
    """
    graph = pool.graph
    index, count, stride, spare = pool.positions, 1, 1, 0
    index[0] = 0
    theirs = graph.ptr[guest + 1] - 1
    for ours in range(graph.ptr[host + 1] - 1, graph.ptr[host] - 1, -1):
        v, step = graph.items[ours], 0
        if theirs >= graph.ptr[guest] and graph.items[theirs] > v:
            spare = stride
            stride *= pool.sizes[graph.items[theirs]]
            theirs -= 1
        if theirs >= graph.ptr[guest] and graph.items[theirs] == v:
            to, source = pool.message_starts[ours], pool.message_starts[theirs]
            for s in range(pool.sizes[v]):
                pool.messages[to + s] += pool.messages[source + s]
            step = stride
            stride *= pool.sizes[v]
            theirs -= 1
        for s in range(1, pool.sizes[v]):
            further = index[s * count :]
            for i in range(count):
                further[i] = index[i] + s * step
        count *= pool.sizes[v]
    pool.counts[STEPS] += 30 + count
    return stride if theirs >= graph.ptr[guest] else spare


@inlined
def settle(pool: Pool) -> None:
    """The draft goes into the constant, a variable or a table on its scope, or else is kept."""
    graph = pool.graph
    draft = pool.counts[TABLES]
    _drop_ignored_axes(pool, draft)
    scope, table = scope_of(graph, draft), table_of(graph, draft)
    pool.counts[STEPS] += 100
    if len(scope) == 0:
        pool.constant[0] += table[0]
        return
    if len(scope) == 1:
        for s in range(len(table)):
            graph.unary[graph.offsets[scope[0]] + s] += table[s]
        return
    quietest = busiest = scope[0]
    for v in scope:
        pool.marks[v] = 1
        quietest = v if pool.degrees[v] < pool.degrees[quietest] else quietest
        busiest = v if pool.degrees[v] >= pool.degrees[busiest] else busiest
    host = _host(pool, quietest, len(scope))
    if host >= 0:
        _absorb(pool, host, draft)
    else:
        for v in scope:
            if v != busiest and len(scope) > 2:  # a smaller table has one of the others too
                _absorb_smaller(pool, draft, v)
        _keep(pool, draft)
    for v in scope:
        pool.marks[v] = 0


@inlined
def _drop_ignored_axes(pool: Pool, t: int) -> None:
    graph = pool.graph
    outer, kept = 1, graph.ptr[t]
    source = pool.message_starts[kept]
    for edge in range(graph.ptr[t], graph.ptr[t + 1]):
        v, table = graph.items[edge], table_of(graph, t)
        size = pool.sizes[v]
        inner = len(table) // (outer * size)
        if _ignores(table, outer, size, inner):
            for i in range(outer):
                for j in range(inner):
                    table[i * inner + j] = table[i * size * inner + j]
            graph.starts[t + 1] = graph.starts[t] + outer * inner
        else:
            to = pool.message_starts[kept]
            for s in range(size):
                pool.messages[to + s] = pool.messages[source + s]
            graph.items[kept] = v
            kept += 1
            pool.message_starts[kept] = to + size
            outer *= size
        source += size
    graph.ptr[t + 1] = kept


@inlined
def _ignores(table: Floats, outer: int, size: int, inner: int) -> bool:
    for i in range(outer):
        block = table[i * size * inner :]
        for j in range((size - 1) * inner):
            if block[j] != block[j + inner]:
                return False
    return True


@inlined
def _marked_axes(pool: Pool, t: int) -> int:
    count = 0
    for edge in range(pool.graph.ptr[t], pool.graph.ptr[t + 1]):
        count += pool.marks[pool.graph.items[edge]]
    pool.counts[STEPS] += 10
    return int(count)


@inlined
def _comparisons(pool: Pool) -> int:
    """How many of a variable's latest tables a draft is compared with. Merging is optional."""
    return max(_LEAST_COMPARISONS, _TOTAL_COMPARISONS // len(pool.is_live))


@inlined
def _host(pool: Pool, v: int, length: int) -> int:
    """A table of v that has all of the marked variables, or -1."""
    edge = first_live_edge(pool, v)
    for _ in range(min(pool.degrees[v], _comparisons(pool))):
        if _marked_axes(pool, pool.graph.owners[edge]) == length:
            return int(pool.graph.owners[edge])
        edge = next_live_edge(pool, edge)
    return -1


@inlined
def _absorb_smaller(pool: Pool, host: int, v: int) -> None:
    """Multiply into the host those tables of v that have only marked variables."""
    graph = pool.graph
    edge = first_live_edge(pool, v)
    for _ in range(min(pool.degrees[v], _comparisons(pool))):
        t = graph.owners[edge]
        if _marked_axes(pool, t) == graph.ptr[t + 1] - graph.ptr[t]:
            _absorb(pool, host, t)
            retire(pool, t)
        edge = next_live_edge(pool, edge)


@inlined
def _absorb(pool: Pool, host: int, guest: int) -> None:
    align(pool, host, guest)
    ours, theirs = table_of(pool.graph, host), table_of(pool.graph, guest)
    for i in range(len(ours)):
        ours[i] += theirs[np.uint64(pool.positions[i])]


@inlined
def _keep(pool: Pool, t: int) -> None:
    graph = pool.graph
    for edge in range(graph.ptr[t], graph.ptr[t + 1]):
        v = graph.items[edge]
        pool.earlier[edge], pool.head[v] = pool.head[v], edge
        pool.degrees[v] += 1
    pool.is_live[t] = True
    pool.counts[TABLES] += 1
