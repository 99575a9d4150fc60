"""Arc consistency: drop each state that some factor gives no weight in any remaining context."""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.jit import inlined, kernel
from factorgraph.util.arrays import Flags, Floats, Ints, Ragged


@kernel
def prune(
    scopes: Ragged,
    touching: Ragged,
    starts: Ints,
    values: Floats,
    offsets: Ints,
    alive: Flags,
    supported: Flags,
    work: Ints,
) -> bool:
    """Clear entries of `alive` to a fixed point; False if a variable loses every state.

    `touching` lists each variable's factors. `work` has 2 * factors + 64 zeros.
    """
    count = len(starts)
    queue, settled, digits = work[:count], work[count : 2 * count], work[2 * count :]
    for f in range(count):
        queue[f] = f
    head, tail = 0, count
    while head < tail:
        f = queue[head % count]
        head += 1
        scope = scopes.items[scopes.ptr[f] : scopes.ptr[f + 1]]
        _find_support(scope, values, starts[f], offsets, alive, supported, digits)
        for i in range(len(scope)):
            v, left, lost = scope[i], False, False
            for s in range(offsets[v], offsets[v + 1]):
                lost |= alive[s] != supported[s]
                left |= supported[s]
                alive[s] = supported[s]
                supported[s] = False
            if not left:
                return False
            if lost:
                for j in range(touching.ptr[v], touching.ptr[v + 1]):
                    other = touching.items[j]
                    if settled[other]:
                        settled[other], queue[tail % count] = 0, other
                        tail += 1
        settled[f] = 1
    return True


@inlined
def _find_support(
    scope: Ints,
    values: Floats,
    at: int,
    offsets: Ints,
    alive: Flags,
    supported: Flags,
    digits: Ints,
) -> None:
    """Mark the states that occur in a cell with weight whose states are all alive."""
    last = len(scope) - 1
    first = offsets[scope[last]]
    size = offsets[scope[last] + 1] - offsets[scope[last]]
    may_count, marks = alive[first:], supported[first:]
    axis = 0
    while axis >= 0:
        open_row, found = True, False
        for a in range(last):
            open_row &= alive[offsets[scope[a]] + digits[a]]
        if open_row:
            row = values[at : at + size]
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
            if digits[axis] < offsets[scope[axis] + 1] - offsets[scope[axis]]:
                break
            digits[axis] = 0
            axis -= 1
