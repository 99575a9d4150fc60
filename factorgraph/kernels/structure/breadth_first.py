"""Breadth-first search of a factor graph, which also finds a cycle if there is one."""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.jit import inlined, kernel
from factorgraph.kernels.simd import prefetch
from factorgraph.util.arrays import Flags, Ints, Ragged

_AHEAD = 6  # places in the queue


def components(scopes: Ragged, touching: Ragged, seeds: Ints) -> tuple[Ints, Ints]:
    """The variables that the seeds lead to, breadth first, and every variable's component.

    Components are numbered from 0 in the order of their seeds. A variable in none gets -1.
    """
    order, labels = np.empty(touching.size, np.int64), np.empty(touching.size, np.int64)
    reached = _label(scopes, touching, seeds, order, labels, np.zeros(scopes.size, bool))
    return order[:reached], labels


@kernel
def _label(
    scopes: Ragged, touching: Ragged, seeds: Ints, order: Ints, labels: Ints, used: Flags
) -> int:
    """`labels` first gets each variable's parent, and then that parent's label in its place."""
    order[:] = labels[:] = -1
    breadth_first(scopes, touching, seeds, order, labels, used)
    count = reached = 0
    for v in order:
        if v < 0:
            break
        is_root = labels[v] == v
        labels[v] = count if is_root else labels[labels[v]]
        count += is_root
        reached += 1
    return reached


@kernel
def breadth_first(
    scopes: Ragged, touching: Ragged, seeds: Ints, order: Ints, parent: Ints, used: Flags
) -> tuple[int, int, int]:
    """Visit all variables, starting each component at its first seed.

    Fills `order`, and `parent` (given as -1) with the variable that each was reached from; a root
    is its own. Returns the first factor that closes a cycle and two of its variables, or -1s.
    """
    head = tail = 0
    cycle = (-1, -1, -1)
    for i in range(len(seeds)):
        if parent[seeds[i]] < 0:
            order[tail] = parent[seeds[i]] = seeds[i]
            tail += 1
        while head < tail:
            if head + 5 * _AHEAD < tail:
                _fetch_ahead(scopes, touching, order[head:], parent, used)
            v = order[head]
            head += 1
            for j in range(touching.ptr[v], touching.ptr[v + 1]):
                f = touching.items[j]
                if used[f]:
                    continue
                for k in range(scopes.ptr[f], scopes.ptr[f + 1]):
                    other = scopes.items[k]
                    if parent[other] < 0:
                        order[tail], parent[other] = other, v
                        tail += 1
                    elif other != v and cycle[0] < 0:
                        cycle = (f, v, other)
                used[f] = True
    return cycle


@inlined
def _fetch_ahead(scopes: Ragged, touching: Ragged, queue: Ints, parent: Ints, used: Flags) -> None:
    """Each read of a visit needs the one before. In a large graph, each would wait for memory."""
    prefetch(touching.ptr, queue[5 * _AHEAD])
    prefetch(touching.items, touching.ptr[queue[4 * _AHEAD]])
    v, sooner, soonest = queue[3 * _AHEAD], queue[2 * _AHEAD], queue[_AHEAD]
    for j in range(touching.ptr[v], touching.ptr[v + 1]):
        prefetch(scopes.ptr, touching.items[j])
        prefetch(used, touching.items[j])
    for j in range(touching.ptr[sooner], touching.ptr[sooner + 1]):
        prefetch(scopes.items, scopes.ptr[touching.items[j]])
    for j in range(touching.ptr[soonest], touching.ptr[soonest + 1]):
        first = scopes.ptr[touching.items[j]]
        prefetch(parent, scopes.items[first])
        prefetch(parent, scopes.items[scopes.ptr[touching.items[j] + 1] - 1])
