"""Breadth-first search of a factor graph, which also finds a cycle if there is one."""

from __future__ import annotations

from factorgraph.kernels.jit import kernel
from factorgraph.util.arrays import Flags, Ints, Ragged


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
