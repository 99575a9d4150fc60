"""Arc consistency: drop each state that some factor gives no weight in any remaining context."""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.flat_graph import FlatGraph, edges_of, scope_of, size_of
from factorgraph.kernels.jit import inlined, kernel
from factorgraph.util.arrays import Flags, Ints


@kernel
def prune(graph: FlatGraph, alive: Flags, supported: Flags, work: Ints) -> bool:
    """Clear entries of `alive` to a fixed point; False if a variable loses every state.

    `supported` is False for every state, and `work` has 2 * factors + 64 zeros.
    """
    count = len(graph.starts)
    queue, settled, digits = work[:count], work[count : 2 * count], work[2 * count :]
    for f in range(count):
        queue[f] = f
    head, tail = 0, count
    while head < tail:
        f = queue[head % count]
        head += 1
        _find_support(graph, f, alive, supported, digits)
        for v in scope_of(graph, f):
            left = lost = False
            for s in range(graph.offsets[v], graph.offsets[v + 1]):
                lost |= alive[s] != supported[s]
                left |= supported[s]
                alive[s] = supported[s]
                supported[s] = False
            if not left:
                return False
            if lost:
                for edge in edges_of(graph, v):
                    other = graph.owners[edge]
                    if settled[other]:
                        settled[other], queue[tail % count] = 0, other
                        tail += 1
        settled[f] = 1
    return True


@inlined
def _find_support(graph: FlatGraph, f: int, alive: Flags, supported: Flags, digits: Ints) -> None:
    """Mark the states that occur in a cell with weight whose states are all alive."""
    scope, offsets, at = scope_of(graph, f), graph.offsets, graph.starts[f]
    last = len(scope) - 1
    first = offsets[scope[last]]
    size = size_of(graph, scope[last])
    may_count, marks = alive[first:], supported[first:]
    axis = 0
    while axis >= 0:
        open_row, found = True, False
        for a in range(last):
            open_row &= alive[offsets[scope[a]] + digits[a]]
        if open_row:
            row = graph.values[at : at + size]
            for s in range(size):  # no branch, since zeros lie anywhere
                counts = (row[s] > -np.inf) & may_count[s]
                marks[s] |= counts
                found |= counts
        if found:
            for a in range(last):
                supported[offsets[scope[a]] + digits[a]] = True
        at += size
        axis = last - 1
        while axis >= 0:
            digits[axis] += 1
            if digits[axis] < size_of(graph, scope[axis]):
                break
            digits[axis] = 0
            axis -= 1
