"""Delivering a factor's new messages: each is scaled to a peak of 1, and mixed with the old one."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from factorgraph.kernels.factor_messages.net import Messages, Net
from factorgraph.kernels.jit import inlined
from factorgraph.kernels.semirings import times
from factorgraph.kernels.simd import WIDTH, Vector, above, exp, largest, load, maximum, splat, store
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
    start, zero = net.message_ptr[first], -np.inf if logs else 0.0
    width = net.message_ptr[end] - start
    if width == 2 * (end - first):  # bits, of which four fill a vector
        for at in range(width - 2, -1, -2):
            state.peaks[f] = _scale_two(work, at, logs)
        for j in range(0, width, WIDTH):
            fresh = load(work, j, width - j, zero)
            moved = _mix(fresh, state.to_variable, start + j, width - j, logs, rule, moved)
        return moved
    for e in range(end - 1, first - 1, -1):
        at, size = net.message_ptr[e] - start, net.message_ptr[e + 1] - net.message_ptr[e]
        top = splat(zero)
        for j in range(0, size, WIDTH):
            top = maximum(top, load(work, at + j, size - j, zero))
        peak = state.peaks[f] = largest(top)
        scale = splat((-peak if logs else 1 / peak) if peak > zero else 0.0)
        for j in range(0, size, WIDTH):
            fresh = times(load(work, at + j, size - j, zero), scale, logs)
            moved = _mix(fresh, state.to_variable, start + at + j, size - j, logs, rule, moved)
    return moved


@inlined
def _mix(
    fresh: Vector, messages: Floats, at: int, count: int, logs: bool, rule: Update, moved: bool
) -> bool:
    zero = -np.inf if logs else 0.0
    stale = load(messages, at, count, zero)
    if logs:
        fresh = above(fresh, splat(zero), maximum(fresh, splat(rule.floor)), fresh)
    if not moved:
        change = exp(fresh) - exp(stale) if logs else fresh - stale
        moved = largest(maximum(change, splat(0.0) - change)) >= rule.tolerance
    mixed = fresh * splat(1 - rule.damping) + stale * splat(rule.damping)
    mixed = above(stale if logs else fresh, splat(zero), mixed, fresh)  # a zero is certain
    store(messages, at, count, mixed)
    return moved


@inlined
def _scale_two(work: Floats, at: int, logs: bool) -> float:
    i, j = np.uint64(at), np.uint64(at + 1)  # unsigned, to spare a test for < 0
    a, b = work[i], work[j]
    peak = a if a > b else b
    if peak > (-np.inf if logs else 0.0):
        work[i], work[j] = (a - peak, b - peak) if logs else (a * (1 / peak), b * (1 / peak))
    return float(peak)
