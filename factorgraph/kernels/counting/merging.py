"""Multiplying small tables together, so that the search sees what they say jointly."""

from __future__ import annotations

from factorgraph.kernels.flat_graph import FlatGraph, scope_of, size_of
from factorgraph.kernels.jit import kernel
from factorgraph.util.arrays import Flags, Floats, Ints, Ragged

_MOST_CANDIDATES = 128  # for the host of one table


@kernel
def find_hosts(
    scopes: Ragged, uses: Ragged, roomy: Flags, most: int, marks: Ints, hosts: Ints
) -> int:
    """The host of a table is the longest `roomy` one whose scope holds its own. Returns the work.

    `marks` is -1 for each variable. Past the `most` work, the other tables host themselves.
    """
    ptr, work = scopes.ptr, 0
    for t in range(len(hosts)):
        rarest = scopes.items[ptr[t]]
        for v in scopes.items[ptr[t] : ptr[t + 1]]:
            marks[v] = t
            if uses.ptr[v + 1] - uses.ptr[v] < uses.ptr[rarest + 1] - uses.ptr[rarest]:
                rarest = v
        host, first = t, uses.ptr[rarest]
        candidates = _MOST_CANDIDATES if work < most else 0
        for u in uses.items[first : min(uses.ptr[rarest + 1], first + candidates)]:
            work += 6
            longer = ptr[u + 1] - ptr[u] - (ptr[host + 1] - ptr[host])
            if roomy[u] and (longer > 0 or (longer == 0 and u < host)):
                shared = 0
                for v in scopes.items[ptr[u] : ptr[u + 1]]:
                    shared += marks[v] == t
                if shared == ptr[t + 1] - ptr[t]:
                    host = u
        hosts[t] = host
    return work


@kernel
def gather_buckets(
    scopes: Ragged, uses: Ragged, sizes: Ints, order: Ints, most: int, marks: Ints, hosts: Ints
) -> int:
    """Give all tables of a variable one host, if none has one and their product has few cells.

    Variables are tried in `order`, and those taken are put at its front. Returns their number.
    `marks` and `hosts` start as -1.
    """
    taken = 0
    for v in order:
        bucket, cells = uses.items[uses.ptr[v] : uses.ptr[v + 1]], 1
        for t in bucket:
            if hosts[t] >= 0 or cells > most:
                cells = most + 1
                break
            for w in scopes.items[scopes.ptr[t] : scopes.ptr[t + 1]]:
                if marks[w] != v and cells <= most:
                    marks[w] = v
                    cells *= sizes[w]
        if cells <= most:
            for t in bucket:
                hosts[t] = bucket[0]
            order[taken] = v
            taken += 1
    return taken


@kernel
def multiply(
    graph: FlatGraph, literals: Ints, factors: Ragged, scopes: Ragged, digits: Ints, out: Floats
) -> None:
    """Write, end to end, the product of each row of `factors` over that row of `scopes`.

    The variable v is read as the literal `literals[v]`. `digits` is 0 for each variable.
    """
    cell = 0
    for row in range(len(factors.ptr) - 1):
        place = scopes.ptr[row]
        while place >= scopes.ptr[row]:
            weight = 0.0
            for t in factors.items[factors.ptr[row] : factors.ptr[row + 1]]:
                index = 0
                for v in scope_of(graph, t):
                    state = digits[literals[v] >> 1] ^ literals[v] & 1
                    index = index * size_of(graph, v) + state
                weight += graph.values[graph.starts[t] + index]
            out[cell] = weight
            cell, place = cell + 1, scopes.ptr[row + 1] - 1
            while place >= scopes.ptr[row]:  # count on, with a carry
                v = scopes.items[place]
                digits[v] += 1
                if digits[v] < size_of(graph, v):
                    break
                digits[v], place = 0, place - 1
