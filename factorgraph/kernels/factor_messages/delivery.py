"""Delivering a factor's new messages: each is scaled to a peak of 1, and mixed with the old one."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from factorgraph.kernels.factor_messages.net import Messages, Net
from factorgraph.kernels.jit import inlined
from factorgraph.kernels.simd import WIDTH, above, exp, largest, load, maximum, splat, store
from factorgraph.util.arrays import Floats


class Update(NamedTuple):
    """How a new message replaces the old one."""

    damping: float = 0.0
    floor: float = -np.inf  # log messages, zeros aside, stay above it
    tolerance: float = 0.0  # the least change that counts as moving


@inlined
def deliver(
    net: Net, state: Messages, f: int, work: Floats, logs: bool, rule: Update, moved: bool
) -> bool:
    """`work` has the messages end to end. Returns whether these, or any before, have moved."""
    first, end = net.scopes.ptr[f], net.scopes.ptr[f + 1]
    start = net.message_ptr[first]
    width = net.message_ptr[end] - start
    for e in range(end - 1, first - 1, -1):
        at, size = net.message_ptr[e] - start, net.message_ptr[e + 1] - net.message_ptr[e]
        state.peaks[f] = _scale_two(work, at, logs) if size == 2 else _scale(work, at, size, logs)
    zero = splat(-np.inf if logs else 0.0)
    for j in range(0, width, WIDTH):
        fresh = load(work, j, width - j, 0.0)
        stale = load(state.to_variable, start + j, width - j, 0.0)
        if logs:
            fresh = above(fresh, zero, maximum(fresh, splat(rule.floor)), fresh)
        if not moved:
            change = exp(fresh) - exp(stale) if logs else fresh - stale
            moved = largest(maximum(change, splat(0.0) - change)) >= rule.tolerance
        mixed = fresh * splat(1 - rule.damping) + stale * splat(rule.damping)
        mixed = above(stale if logs else fresh, zero, mixed, fresh)  # a zero is certain
        store(state.to_variable, start + j, width - j, mixed)
    return moved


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
