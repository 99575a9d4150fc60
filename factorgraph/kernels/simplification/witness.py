"""A short search for a joint state that some factors all allow.

It goes forward as ancestral sampling does, and gives each variable a state that the tables which it
completes allow. At a dead end it steps back, mostly a little and sometimes far, and later prefers
the states that it has taken back least often. The order suits a Bayesian network whose tables end
in their child. On any other graph it only makes success less likely.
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
    is_met, latest = walk.order, walk.stack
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
    chance = np.uint64(1)
    while depth < count:
        v = walk.order[depth]
        options, read = _list_options(graph, chosen, allowed, walk, v)
        reads -= read
        if options:
            chance = chance * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            walk.states[v] = _least_taken_back(
                graph, walk, v, options, int(chance >> np.uint64(33))
            )
            depth += 1
            continue
        if not depth:
            return REFUTED
        if reads < 0:
            return UNDECIDED
        dead_ends += 1
        for _ in range(2 * (dead_ends & -dead_ends)):  # 2, 4, 2, 8, 2, 4, 2, 16, ...
            if not depth:
                break
            depth -= 1
            u = walk.order[depth]
            walk.taken_back[graph.offsets[u] + walk.states[u]] += 1
    return FOUND


@inlined
def _list_options(
    graph: FlatGraph, chosen: Flags, allowed: Flags, walk: Walk, v: int
) -> tuple[int, int]:
    """Put in `left` the states of v that the tables it completes allow. Also counts the reads."""
    options = reads = 0
    for s in range(size_of(graph, v)):
        walk.left[options] = s
        options += allowed[graph.offsets[v] + s]
    for edge in edges_of(graph, v):
        f = graph.owners[edge]
        reads += 1
        if not chosen[f] or not _completes(graph, f, v, walk.place):
            continue
        row, stride, kept = _row_at(graph, f, edge, walk.states), stride_of(graph, edge), 0
        for i in range(options):
            s = walk.left[kept] = walk.left[i]
            kept += graph.values[row + s * stride] > -np.inf
        reads, options = reads + options, kept
    return options, reads + size_of(graph, v)


@inlined
def _completes(graph: FlatGraph, f: int, v: int, place: Ints) -> bool:
    for e in range(graph.ptr[f], graph.ptr[f + 1]):  # noqa: SIM110, since a kernel has no `all`
        if place[graph.items[e]] > place[v]:
            return False
    return True


@inlined
def _row_at(graph: FlatGraph, f: int, edge: int, states: Ints) -> int:
    """The cell that these states select in the table f, with the first state along the edge."""
    cell = 0
    for e in range(graph.ptr[f], graph.ptr[f + 1]):
        cell = cell * size_of(graph, graph.items[e]) + (0 if e == edge else states[graph.items[e]])
    return int(graph.starts[f] + cell)


@inlined
def _least_taken_back(graph: FlatGraph, walk: Walk, v: int, options: int, chance: int) -> int:
    """Chance breaks the ties."""
    counts, best = walk.taken_back[graph.offsets[v] :], walk.left[chance % options]
    for i in range(options):
        if counts[walk.left[i]] < counts[best]:
            best = walk.left[i]
    return int(best)
