"""Delivering a factor's new messages: each is scaled to a peak of 1, and mixed with the old one."""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.factor_messages.net import Messages, Net
from factorgraph.kernels.jit import inlined
from factorgraph.kernels.simd import WIDTH, Vector, above, exp, largest, load, maximum, splat, store
from factorgraph.util.arrays import Floats


@inlined
def deliver(
    net: Net, state: Messages, f: int, work: Floats, logs: bool, damping: float, floor: float
) -> Vector:
    """`work` has the messages end to end. Returns how far they were from the old ones."""
    first, end = net.scopes.ptr[f], net.scopes.ptr[f + 1]
    start = net.message_ptr[first]
    width = net.message_ptr[end] - start
    for e in range(end - 1, first - 1, -1):
        at, size = net.message_ptr[e] - start, net.message_ptr[e + 1] - net.message_ptr[e]
        state.peaks[f] = _scale_two(work, at, logs) if size == 2 else _scale(work, at, size, logs)
    change = splat(0.0)
    for j in range(0, width, WIDTH):
        fresh = load(work, j, width - j, 0.0)
        if logs:
            moved = _mix_logs(fresh, state.to_variable, start + j, width - j, damping, floor)
        else:
            moved = mix(fresh, state.to_variable, start + j, width - j, damping)
        change = maximum(change, moved)
    return change


@inlined
def _scale(work: Floats, at: int, size: int, logs: bool) -> float:
    """Returns the peak. A message of zeros stays one."""
    zero = -np.inf if logs else 0.0
    top = splat(zero)
    for j in range(0, size, WIDTH):
        top = maximum(top, load(work, at + j, size - j, zero))
    peak = largest(top)
    if peak > zero:
        for j in range(0, size, WIDTH):
            x = load(work, at + j, size - j, zero)
            store(work, at + j, size - j, x - splat(peak) if logs else x * splat(1 / peak))
    return peak


@inlined
def _scale_two(work: Floats, at: int, logs: bool) -> float:
    i, j = np.uint64(at), np.uint64(at + 1)  # unsigned, to spare a test for < 0
    a, b = work[i], work[j]
    peak = a if a > b else b
    if peak > (-np.inf if logs else 0.0):
        work[i], work[j] = (a - peak, b - peak) if logs else (a * (1 / peak), b * (1 / peak))
    return float(peak)


@inlined
def mix(fresh: Vector, messages: Floats, at: int, count: int, damping: float) -> Vector:
    """Damp and store up to `count` lanes. Returns their change. A zero is certain, so it stays."""
    stale = load(messages, at, count, np.nan)  # no comparison picks a NaN
    mixed = fresh * splat(1 - damping) + stale * splat(damping)
    store(messages, at, count, above(fresh, splat(0.0), mixed, fresh))
    return maximum(fresh - stale, maximum(stale - fresh, splat(0.0)))


@inlined
def _mix_logs(
    fresh: Vector, messages: Floats, at: int, count: int, damping: float, floor: float
) -> Vector:
    if floor == -np.inf:  # only loopy runs measure their change, or damp
        store(messages, at, count, fresh)
        return splat(0.0)
    zero, stale = splat(-np.inf), load(messages, at, count, 0.0)
    fresh = above(fresh, zero, maximum(fresh, splat(floor)), fresh)
    mixed = above(stale, zero, fresh * splat(1 - damping) + stale * splat(damping), fresh)
    store(messages, at, count, mixed)
    moved = exp(fresh) - exp(stale)
    return maximum(moved, splat(0.0) - moved)
