"""A short search for a joint state that some factors all allow.

It goes forward as ancestral sampling does, and gives each variable a state that the tables which it
completes allow. At a dead end it tries other states for the neighbours. If that fails it steps
back, mostly a little and sometimes far. It prefers the states that it has taken back least often.
The order suits a Bayesian network whose tables end in their child, but any order is valid.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from factorgraph.kernels.flat_graph import FlatGraph, edges_of, size_of, stride_of
from factorgraph.kernels.jit import inlined, kernel
from factorgraph.kernels.simplification.rows import is_open, next_alive
from factorgraph.util.arrays import Flags, Ints

FOUND, REFUTED, UNDECIDED = range(3)

_LEAST_READS = 20_000
_READS_PER_CELL = 2
_WAITING, _FIXED = -1, -2
_READS, _CHANCE = 0, 1


class Walk(NamedTuple):
    """Factors and variables are numbered as in the graph."""

    component: Ints  # of each chosen factor: its first factor, plus one
    following: Ints  # the next factor of the same component, or 0
    order: Ints  # the open variables of one component
    place: Ints  # each variable's place in its order, plus one; 0 until it is met
    states: Ints
    taken_back: Ints  # how often, for each state of each variable
    left: Ints  # the states that one variable could still take
    stack: Ints
    counters: Ints  # the `_READS` of this component so far, and the latest `_CHANCE`


def new_walk(graph: FlatGraph) -> Walk:
    factors, variables, states = len(graph.starts), len(graph.offsets), len(graph.unary)
    return Walk(
        component=np.zeros(factors, np.int64),
        following=np.zeros(factors, np.int64),
        order=np.zeros(variables, np.int64),
        place=np.zeros(variables, np.int64),
        states=np.empty(variables, np.int64),
        taken_back=np.zeros(states, np.int64),
        left=np.empty(states, np.int64),
        stack=np.empty(factors + variables + 2 * len(graph.items), np.int64),
        counters=np.ones(2, np.int64),
    )


@kernel
def search_components(
    graph: FlatGraph, cells: Ints, chosen: Flags, allowed: Flags, walk: Walk
) -> int:
    """Search each component of the `chosen` factors, in time that is linear in its tables.

    Returns REFUTED if one has no state that is `allowed`, else UNDECIDED if some are left so. The
    factors of each of those share a number above 0 in `walk.component`, and others have 0 there.
    """
    _find_components(graph, chosen, allowed, walk)
    verdict = FOUND
    for first in range(len(chosen)):
        if walk.component[first] != first + 1:
            continue
        count, reads, f = 0, _LEAST_READS, first
        while f >= 0:
            count = _order_parents_first(graph, chosen, f, walk, count)
            reads += _READS_PER_CELL * cells[f]
            f = walk.following[f] or -1
        if not count and graph.values[_row_at(graph, first, -1, walk.states)] == -np.inf:
            return REFUTED
        outcome = _search(graph, chosen, allowed, walk, count, reads)
        if outcome == REFUTED:
            return REFUTED
        if outcome == UNDECIDED:
            verdict = UNDECIDED
            continue
        f = first
        while f >= 0:
            walk.component[f], f = 0, walk.following[f] or -1
    return verdict


@inlined
def _find_components(graph: FlatGraph, chosen: Flags, allowed: Flags, walk: Walk) -> None:
    """Each one's factors are linked in rising order. A variable with one state joins none."""
    is_met, latest = walk.order, walk.stack  # Both arrays are idle until the orders are made.
    for first in range(len(chosen)):
        if not chosen[first] or walk.component[first]:
            continue
        walk.stack[0], walk.component[first], top = first, first + 1, 1
        while top:
            top -= 1
            f = walk.stack[top]
            for e in range(graph.ptr[f], graph.ptr[f + 1]):
                v = graph.items[e]
                if is_met[v]:
                    continue
                is_met[v] = 1
                if not is_open(graph, v, allowed):
                    walk.place[v], walk.states[v] = _FIXED, next_alive(graph, v, allowed, 0)
                    continue
                for edge in edges_of(graph, v):
                    other = graph.owners[edge]
                    if chosen[other] and not walk.component[other]:
                        walk.stack[top], walk.component[other] = other, first + 1
                        top += 1
    for f in range(len(chosen)):
        first = walk.component[f] - 1
        if 0 <= first < f:
            walk.following[latest[first]] = f
        if first >= 0:
            latest[first] = f


@inlined
def _order_parents_first(graph: FlatGraph, chosen: Flags, f: int, walk: Walk, count: int) -> int:
    """Add f's variables to the `count` in the order, each after its ancestors, depth first."""
    top = 0
    for e in range(graph.ptr[f + 1] - 1, graph.ptr[f] - 1, -1):
        walk.stack[top] = graph.items[e]
        top += 1
    while top:
        top -= 1
        v = walk.stack[top]
        if v < 0:  # The ancestors of ~v are done.
            walk.order[count], walk.place[~v] = ~v, count + 1
            count += 1
        elif not walk.place[v]:
            walk.stack[top], walk.place[v] = ~v, _WAITING
            top += 1
            for edge in edges_of(graph, v):
                table = graph.owners[edge]
                if chosen[table] and edge == graph.ptr[table + 1] - 1:
                    for e in range(graph.ptr[table], edge):
                        walk.stack[top] = graph.items[e]
                        top += 1
    return count


@inlined
def _search(
    graph: FlatGraph, chosen: Flags, allowed: Flags, walk: Walk, count: int, reads: int
) -> int:
    depth = dead_ends = 0
    walk.counters[_READS] = 0
    while depth < count:
        v = walk.order[depth]
        if _choose(graph, chosen, allowed, walk, v, depth + 1) or _repair(
            graph, chosen, allowed, walk, v
        ):
            depth += 1
            continue
        if not depth:
            return REFUTED
        if walk.counters[_READS] > reads:
            return UNDECIDED
        dead_ends += 1
        for _ in range(2 * (dead_ends & -dead_ends)):  # 2, 4, 2, 8, 2, 4, 2, 16, ...
            if not depth:
                break
            depth -= 1
            _take_back(graph, walk, walk.order[depth])
    return FOUND


@inlined
def _repair(graph: FlatGraph, chosen: Flags, allowed: Flags, walk: Walk, v: int) -> bool:
    """Give v's neighbours other states, one at a time, until v can have one.

    In a Markov field they may lie so far back that stepping back would never reach them.
    """
    placed = walk.place[v]
    for edge in edges_of(graph, v):
        f = graph.owners[edge]
        if not chosen[f] or not _is_complete(graph, f, placed, walk.place):
            continue
        for e in range(graph.ptr[f], graph.ptr[f + 1]):
            u = graph.items[e]
            if 0 < walk.place[u] < placed:
                before = walk.states[u]
                _take_back(graph, walk, u)
                _choose(graph, chosen, allowed, walk, u, placed - 1)
                if walk.states[u] != before and _choose(graph, chosen, allowed, walk, v, placed):
                    return True
    return False


@inlined
def _take_back(graph: FlatGraph, walk: Walk, v: int) -> None:
    walk.taken_back[graph.offsets[v] + walk.states[v]] += 1


@kernel
def _choose(
    graph: FlatGraph, chosen: Flags, allowed: Flags, walk: Walk, v: int, placed: int
) -> bool:
    """Give v a state that the tables allow which lie within the first `placed` of the order."""
    options = 0
    for s in range(size_of(graph, v)):
        walk.left[options] = s
        options += allowed[graph.offsets[v] + s]
    walk.counters[_READS] += size_of(graph, v) + len(edges_of(graph, v))
    for edge in edges_of(graph, v):
        f = graph.owners[edge]
        if not chosen[f] or not _is_complete(graph, f, placed, walk.place):
            continue
        row, stride, kept = _row_at(graph, f, edge, walk.states), stride_of(graph, edge), 0
        for i in range(options):
            s = walk.left[kept] = walk.left[i]
            kept += graph.values[row + s * stride] > -np.inf
        walk.counters[_READS] += options
        options = kept
    if options:
        walk.states[v] = _least_taken_back(graph, walk, v, options)
    return options > 0


@inlined
def _is_complete(graph: FlatGraph, f: int, placed: int, place: Ints) -> bool:
    latest = 0
    for e in range(graph.ptr[f], graph.ptr[f + 1]):
        latest = max(latest, place[graph.items[e]])
    return latest <= placed


@inlined
def _row_at(graph: FlatGraph, f: int, edge: int, states: Ints) -> int:
    """The cell that these states select in the table f, with the first state along the edge."""
    cell = 0
    for e in range(graph.ptr[f], graph.ptr[f + 1]):
        cell = cell * size_of(graph, graph.items[e]) + (0 if e == edge else states[graph.items[e]])
    return int(graph.starts[f] + cell)


@inlined
def _least_taken_back(graph: FlatGraph, walk: Walk, v: int, options: int) -> int:
    """Chance breaks the ties. It comes from the generator of Park and Miller."""
    chance = walk.counters[_CHANCE] = walk.counters[_CHANCE] * 48271 % (2**31 - 1)
    counts, best = walk.taken_back[graph.offsets[v] :], walk.left[chance % options]
    for i in range(options):
        if counts[walk.left[i]] < counts[best]:
            best = walk.left[i]
    return int(best)
