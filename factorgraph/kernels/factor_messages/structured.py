"""The messages of factors with a form, in time that follows their states or their entries.

Each function writes all of a factor's messages to `work`, end to end and not yet scaled. Those that
return a flag return False if linear numbers won't do. None subtracts where digits could be lost.
"""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.factor_messages.net import SAFE, Messages, Net, add, list_of, product
from factorgraph.kernels.jit import inlined
from factorgraph.kernels.semirings import MAX, SUM, fill
from factorgraph.kernels.simd import (
    WIDTH,
    above,
    largest,
    load,
    maximum,
    splat,
    store,
    total,
)
from factorgraph.util.arrays import Floats


@inlined
def from_potts(net: Net, state: Messages, f: int, mode: int, work: Floats) -> None:
    """out[s] = same * in[s] + different * (the sum of in[t] over all other t)."""
    e = net.scopes.ptr[f]
    size = net.message_ptr[e + 1] - net.message_ptr[e]
    same, different = state.weights[2 * f], state.weights[2 * f + 1]
    for side in range(2):
        arriving, out = state.to_factor[net.inbox[e + 1 - side] :], work[side * size :]
        if mode == SUM:
            _potts_in_sums(arriving, size, same, different, out)
        elif mode == MAX and same >= different:
            _attractive_potts_in_maxima(arriving, size, same, different, out)
        else:
            _potts_in_logs(arriving, size, same, different, mode, out)


@inlined
def _potts_in_sums(arriving: Floats, size: int, same: float, different: float, out: Floats) -> None:
    """Taking one state from the total loses digits only if it has most of it, as just one can."""
    sums = rest = splat(0.0)
    for j in range(0, size, WIDTH):
        sums = sums + load(arriving, j, size - j, 0.0)
    whole, most = splat(total(sums)), splat(0.75 * total(sums))
    for j in range(0, size, WIDTH):
        x = load(arriving, j, size - j, 0.0)
        rest = rest + above(x, most, splat(0.0), x)
    rest = splat(total(rest))
    for j in range(0, size, WIDTH):
        x = load(arriving, j, size - j, 0.0)
        others = above(x, most, rest, whole - x)
        store(out, j, size - j, x * splat(same) + others * splat(different))


@inlined
def _attractive_potts_in_maxima(
    arriving: Floats, size: int, same: float, different: float, out: Floats
) -> None:
    top = splat(-np.inf)
    for j in range(0, size, WIDTH):
        top = maximum(top, load(arriving, j, size - j, -np.inf))
    switch = splat(largest(top) + different)
    for j in range(0, size, WIDTH):
        store(out, j, size - j, maximum(load(arriving, j, size - j, 0.0) + splat(same), switch))


@inlined
def _potts_in_logs(
    arriving: Floats, size: int, same: float, different: float, mode: int, out: Floats
) -> None:
    """The other states are those before s, and those after it."""
    before = after = -np.inf
    for s in range(size):
        out[s], before = before, add(before, arriving[s], mode)
    for s in range(size - 1, -1, -1):
        out[s] = add(arriving[s] + same, add(out[s], after, mode) + different, mode)
        after = add(after, arriving[s], mode)


@inlined
def from_parity(net: Net, state: Messages, f: int, mode: int, work: Floats) -> bool:
    """Forward and backward over the bits, with one weight for an even sum and one for an odd."""
    first = net.scopes.ptr[f]
    width = 2 * (net.scopes.ptr[f + 1] - first)
    arriving = state.to_factor[net.inbox[first] :]
    even, odd = (1.0, 0.0) if mode == SUM else (0.0, -np.inf)
    for at in range(0, width, 2):
        i, j = np.uint64(at), np.uint64(at + 1)  # unsigned, to spare a test for < 0
        work[i], work[j] = even, odd
        even, odd = _joined(even, odd, arriving[i], arriving[j], mode)
    is_safe = mode != SUM or even + odd > SAFE
    even, odd = state.weights[2 * f], state.weights[2 * f + 1]
    for at in range(width - 2, -1, -2):
        i, j = np.uint64(at), np.uint64(at + 1)
        work[i], work[j] = _joined(even, odd, work[i], work[j], mode)
        even, odd = _joined(even, odd, arriving[i], arriving[j], mode)
    return is_safe


@inlined
def _joined(even: float, odd: float, zero: float, one: float, mode: int) -> tuple[float, float]:
    if mode == SUM:
        return even * zero + odd * one, even * one + odd * zero
    return add(even + zero, odd + one, mode), add(even + one, odd + zero, mode)


@inlined
def from_list(net: Net, state: Messages, f: int, mode: int, work: Floats) -> bool:
    """For each entry, `before` has its weight times the messages on the earlier axes."""
    first = net.scopes.ptr[f]
    axes = net.scopes.ptr[f + 1] - first
    message_ptr, arriving = net.message_ptr[first:], state.to_factor[net.inbox[first] :]
    width = message_ptr[axes] - message_ptr[0]
    _, columns, count = list_of(net, state.lists, f)
    table, before = state.tables[state.starts[f] :], work[width:]
    fill(work, 0, width, 0.0 if mode == SUM else -np.inf)
    lost = False
    for entry in range(count):
        weight = table[columns[entry]]
        for axis in range(axes):
            at = message_ptr[axis] - message_ptr[0] + columns[(axis + 1) * count + entry]
            before[axis] = weight
            weight, tiny = product(weight, arriving[at], mode)
            lost |= tiny
        after = 1.0 if mode == SUM else 0.0
        for axis in range(axes - 1, -1, -1):
            at = message_ptr[axis] - message_ptr[0] + columns[(axis + 1) * count + entry]
            term, tiny = product(before[axis], after, mode)
            work[at] = add(work[at], term, mode)
            after, small = product(after, arriving[at], mode)
            lost |= tiny | small
    return not lost
