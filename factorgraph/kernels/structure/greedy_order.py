"""Greedy elimination orders, with scores that are kept up to date edge by edge."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from factorgraph.kernels.jit import inlined, kernel
from factorgraph.kernels.tournament import set_key, winner
from factorgraph.util.arrays import Flags, FloatMatrix, Floats, IntMatrix, Ints, Ragged

OUT_OF_ROOM, PAUSED = -1.0, -2.0
STEPS = 3  # where `Neighbours.progress` counts the steps taken, of some nanoseconds each
_PAUSE_AFTER = 5e6  # steps


class Neighbours(NamedTuple):
    """A graph under elimination. Edges are both a hash set and a linked list for each vertex."""

    edges: Ints  # open addressing; 0 is a free slot
    lists: Ints  # pairs (neighbour, next link); links[0] counts the entries in use
    head: Ints  # each vertex's first link, 0 for none, -1 once it is eliminated
    weight: Floats
    log_size: Floats
    scores: FloatMatrix  # (3, vertices): the rows below
    keys: Floats  # a tournament tree over the vertices' keys
    progress: Floats  # zeros, or where `greedy` paused: turns, changes pending, total size, steps


_FILL = 0  # the sum of weight[a] * weight[b] over pairs of neighbours that are not joined
_DEGREE = 1  # the sum of the neighbours' weights
_LOG_CELLS = 2  # the log size of the table over the neighbours


@kernel
def greedy(
    scopes: Ragged,
    graph: Neighbours,
    by_fill: bool,
    noise: Floats,
    late: Flags,
    bound: float,
    work: IntMatrix,
) -> float:
    """Eliminate the vertex of least fill, or degree, again and again; `late` ones go last.

    Leaves the order in `work[0]`; `work` is (4, vertices) of zeros. Returns the total size of the
    tables, inf as soon as that passes `bound`, OUT_OF_ROOM if `graph` is too small, or PAUSED if it
    must be called again.
    """
    count = len(noise)
    head = graph.head
    scores = graph.scores
    keys = graph.keys
    order, near, changed, listed = work[0], work[1], work[2], work[3]
    progress = graph.progress
    done, pending, total = int(progress[0]), int(progress[1]), progress[2]
    early, pause = count, progress[STEPS] + _PAUSE_AFTER
    for v in range(count):
        early -= late[v]
    # The scopes are joined like the neighbours of an eliminated vertex, in one loop to compile.
    first = -(len(scopes.ptr) - 1)
    for turn in range(first + done, count):
        if progress[STEPS] > pause:
            progress[0], progress[1], progress[2] = turn - first, pending, total
            return PAUSED
        size = 0
        if turn < 0:
            for i in range(scopes.ptr[turn - 1], scopes.ptr[turn]):
                near[size] = scopes.items[i]
                size += 1
        else:
            everyone = turn == 0 or turn == early
            stale = count if everyone else pending
            for i in range(stale):
                v = i if everyone else changed[i]
                score = scores[_FILL if by_fill else _DEGREE, v] + 1e-4 * scores[_LOG_CELLS, v]
                waits = head[v] < 0 or (late[v] and turn < early)
                set_key(keys, v, np.inf if waits else score * noise[v])
                listed[v] = 0
            progress[STEPS] += 5 * stale
            pending = 0
            v = order[turn] = winner(keys)
            total += np.exp(scores[_LOG_CELLS, v] + graph.log_size[v])
            cell = head[v]
            while cell:
                if head[graph.lists[cell]] >= 0:
                    near[size] = graph.lists[cell]
                    size += 1
                cell = graph.lists[cell + 1]
            if total > bound:
                return np.inf
        progress[STEPS] += 10 + size * size // 2
        for i in range(size):
            for j in range(i):
                slot = _slot(graph, near[i], near[j])
                if not graph.edges[slot]:
                    if graph.lists[0] + 6 > len(graph.lists):
                        return OUT_OF_ROOM
                    pending = _join(graph, near[i], near[j], slot, changed, listed, pending)
        if turn >= 0:
            v = order[turn]
            head[v] = -1
            pending = _note(v, changed, listed, pending)
            for i in range(size):
                a = near[i]
                strangers = (
                    scores[_DEGREE, a] - graph.weight[v] - scores[_DEGREE, v] + graph.weight[a]
                )
                scores[_FILL, a] -= graph.weight[v] * strangers
                scores[_DEGREE, a] -= graph.weight[v]
                scores[_LOG_CELLS, a] -= graph.log_size[v]
                pending = _note(a, changed, listed, pending)
    return float(total)


@inlined
def _join(
    graph: Neighbours, a: int, b: int, slot: int, changed: Ints, listed: Ints, pending: int
) -> int:
    """Add the edge a-b and bring every fill score up to date."""
    scores, lists, weight = graph.scores, graph.lists, graph.weight
    graph.edges[slot] = _edge(a, b)
    if scores[_DEGREE, a] > scores[_DEGREE, b]:
        a, b = b, a
    shared, cell, steps = 0.0, graph.head[a], 5
    while cell:
        steps += 1
        while lists[cell + 1] and graph.head[lists[lists[cell + 1]]] < 0:  # drop the eliminated
            lists[cell + 1] = lists[lists[cell + 1] + 1]
        c, cell = lists[cell], lists[cell + 1]
        if graph.head[c] >= 0 and graph.edges[_slot(graph, b, c)]:
            shared += weight[c]
            scores[_FILL, c] -= weight[a] * weight[b]
            pending = _note(c, changed, listed, pending)
    graph.progress[STEPS] += steps
    for _ in range(2):
        scores[_FILL, a] += weight[b] * (scores[_DEGREE, a] - shared)
        scores[_DEGREE, a] += weight[b]
        scores[_LOG_CELLS, a] += graph.log_size[b]
        lists[0] += 2
        lists[lists[0]], lists[lists[0] + 1], graph.head[a] = b, graph.head[a], lists[0]
        a, b = b, a
    return pending


@inlined
def _edge(a: int, b: int) -> int:
    return (a << 31) + b if a > b else (b << 31) + a


@inlined
def _slot(graph: Neighbours, a: int, b: int) -> int:
    """Where the edge a-b is in the hash set, or where it would go."""
    edge = _edge(a, b)
    mask = len(graph.edges) - 1
    slot = ((edge >> 31) * 2654435761 + (edge & 0x7FFFFFFF) * 1597334677 >> 7) & mask
    while graph.edges[slot] and graph.edges[slot] != edge:
        slot = (slot + 1) & mask
    return slot


@inlined
def _note(v: int, changed: Ints, listed: Ints, pending: int) -> int:
    if listed[v]:
        return pending
    changed[pending], listed[v] = v, 1
    return pending + 1
