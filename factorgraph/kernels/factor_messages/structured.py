"""The messages of parity and sparse tables, in time that follows their axes or their entries.

Each function writes all of a factor's messages to `work`, end to end and not yet scaled. It returns
False if linear numbers won't do.
"""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.factor_messages.net import SAFE, Messages, Net, add, list_of, product
from factorgraph.kernels.jit import inlined
from factorgraph.kernels.semirings import SUM, fill
from factorgraph.util.arrays import Floats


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
