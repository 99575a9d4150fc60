"""Messages on the factor graph itself, for trees and for loopy belief propagation.

    to_factor[v -> f] = unary[v] * the product of to_variable[g -> v] over g other than f
    to_variable[f -> v] = the sum, or max, of table[f] * each to_factor[u -> f] for u other than v

Nothing is divided out, so zeros need no care. Messages to variables are scaled to a peak of 1.
`textbook.sum_product` states the same in plain Python.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from factorgraph.kernels.jit import inlined, kernel
from factorgraph.kernels.semirings import LOG_SUM, MAX, SUM, fill, plus, times
from factorgraph.kernels.simd import (
    WIDTH,
    above,
    largest,
    load,
    maximum,
    minimum,
    smallest,
    splat,
    store,
    total,
)
from factorgraph.util.arrays import Floats, Ints, Ragged

SAFE = 1e-150
"""Two linear numbers above this multiply without underflow."""
UNSAFE = -1.0
_ONE = np.uint64(1)  # unsigned indices skip the test for negative ones


class Net(NamedTuple):
    """Factors over two or more variables. Edge e is item e of `scopes`."""

    scopes: Ragged
    message_ptr: Ints  # where each edge's messages lie
    around: Ragged  # where the messages of each variable's edges lie
    offsets: Ints  # where each variable's states lie


class Messages(NamedTuple):
    tables: Floats
    starts: Ints  # of each factor's table
    unary: Floats
    to_variable: Floats
    to_factor: Floats
    beliefs: Floats  # empty if not wanted; a last visit may write them over `unary`
    peaks: Floats  # what the message on each factor's first edge was divided by


@kernel
def visit(
    net: Net, state: Messages, nodes: Ints, mode: int, damping: float, floor: float, work: Floats
) -> float:
    """Each node in turn sends all of its messages; variable v is v, and factor f is -1 - f.

    Returns the largest change in a message to a variable, or UNSAFE if linear numbers won't do.
    Log messages, zeros aside, stay above `floor`. `work` has room for one factor's messages, and
    three numbers for each of its axes.
    """
    if mode == SUM:  # a constant mode gives the common case a loop of its own
        return _visit(net, state, nodes, SUM, damping, floor, work)
    return _visit(net, state, nodes, mode, damping, floor, work)


@inlined
def _visit(
    net: Net, state: Messages, nodes: Ints, mode: int, damping: float, floor: float, work: Floats
) -> float:
    change = splat(0.0)
    least = splat(1.0)
    message_ptr = net.message_ptr
    for n in range(len(nodes)):
        v, f = nodes[n], -1 - nodes[n]
        if v >= 0:
            if mode == SUM and net.offsets[v + 1] - net.offsets[v] == 2:
                least = minimum(least, splat(_from_binary_variable(net, state, v)))
            else:
                least = minimum(least, _from_variable(net, state, v, mode != SUM))
            continue
        first, end = net.scopes.ptr[f], net.scopes.ptr[f + 1]
        if mode == SUM and message_ptr[end] - message_ptr[first] == 4:
            change = maximum(
                change, splat(_from_binary_pair(state, f, message_ptr[first], damping))
            )
            continue
        if end - first == 2 and mode != LOG_SUM:
            _from_pair(net, state, f, mode == MAX, work)
        elif not _from_factor(net, state, f, mode, work):
            return UNSAFE
        for e in range(first, end):
            at = message_ptr[e]
            size = message_ptr[e + 1] - message_ptr[e]
            peak, moved = _deliver(
                work,
                at - message_ptr[first],
                size,
                state.to_variable,
                at,
                mode != SUM,
                damping,
                floor,
            )
            change = maximum(change, moved)
            if e == first:
                state.peaks[f] = peak
    return UNSAFE if smallest(least) < SAFE else largest(change)


@inlined
def _from_binary_variable(net: Net, state: Messages, v: int) -> float:
    """`_from_variable` in scalars, which are several times faster for two states."""
    at = np.uint64(net.offsets[v])
    arriving = state.to_variable
    leaving = state.to_factor
    a, b = state.unary[at], state.unary[at + _ONE]
    bound = _least_weight(a, b)
    for i in range(net.around.ptr[v], net.around.ptr[v + 1]):
        message = np.uint64(net.around.items[i])
        leaving[message], leaving[message + _ONE] = a, b
        a, b = a * arriving[message], b * arriving[message + _ONE]
        bound *= _least_weight(arriving[message], arriving[message + _ONE])
    if len(state.beliefs):
        state.beliefs[at], state.beliefs[at + _ONE] = a, b
    a = b = 1.0
    for i in range(net.around.ptr[v + 1] - 1, net.around.ptr[v] - 1, -1):
        message = np.uint64(net.around.items[i])
        leaving[message] *= a
        leaving[message + _ONE] *= b
        a, b = a * arriving[message], b * arriving[message + _ONE]
    return bound


@inlined
def _least_weight(a: float, b: float) -> float:
    a, b = a if a > 0 else 1.0, b if b > 0 else 1.0
    return a if a < b else b


@inlined
def _from_binary_pair(state: Messages, f: int, at: int, damping: float) -> float:
    """`_from_pair` and `_deliver` in scalars, for a 2 x 2 table. Returns the change."""
    t, m, out = state.tables[state.starts[f] :], state.to_factor[at:], state.to_variable[at:]
    left = t[0] * m[2] + t[1] * m[3], t[2] * m[2] + t[3] * m[3]
    right = t[0] * m[0] + t[2] * m[1], t[1] * m[0] + t[3] * m[1]
    change = 0.0
    for side in range(2):
        a, b = left if side else right
        peak = state.peaks[f] = a if a > b else b
        scale = 1 / peak if peak > 0 else 0.0
        for s in range(2):
            fresh, i = (b if s else a) * scale, 2 - 2 * side + s
            change = abs(fresh - out[i]) if abs(fresh - out[i]) > change else change
            out[i] = fresh * (1 - damping) + out[i] * damping if fresh > 0 else 0.0
    return change


@inlined
def _from_variable(net: Net, state: Messages, v: int, logs: bool) -> Floats:
    """Returns a bound below every product made, true zeros aside."""
    at = net.offsets[v]
    size = net.offsets[v + 1] - net.offsets[v]
    one = 0.0 if logs else 1.0
    least = splat(1.0)
    for j in range(0, size, WIDTH):
        before = load(state.unary, at + j, size - j, one)
        after = splat(one)
        bound = above(before, splat(0.0), before, splat(1.0))
        for i in range(net.around.ptr[v], net.around.ptr[v + 1]):
            x = load(state.to_variable, net.around.items[i] + j, size - j, one)
            store(state.to_factor, net.around.items[i] + j, size - j, before)
            before = times(before, x, logs)
            bound = above(x, splat(0.0), bound * x, bound)
        if len(state.beliefs):
            store(state.beliefs, at + j, size - j, before)
        for i in range(net.around.ptr[v + 1] - 1, net.around.ptr[v] - 1, -1):
            message = net.around.items[i] + j
            earlier = load(state.to_factor, message, size - j, one)
            store(state.to_factor, message, size - j, times(earlier, after, logs))
            after = times(after, load(state.to_variable, message, size - j, one), logs)
        least = least if logs else minimum(least, bound)
    return least


@inlined
def _from_pair(net: Net, state: Messages, f: int, maximise: bool, work: Floats) -> None:
    """Both messages of a two-variable factor, in one pass over its table."""
    e = net.scopes.ptr[f]
    zero = -np.inf if maximise else 0.0
    left, right = net.message_ptr[e], net.message_ptr[e + 1]
    rows, size = right - left, net.message_ptr[e + 2] - right
    for j in range(0, size, 2 * WIDTH):  # two vectors of columns at a time
        rest = size - j - WIDTH
        in0 = load(state.to_factor, right + j, size - j, zero)
        in1 = load(state.to_factor, right + j + WIDTH, rest, zero)
        out0 = out1 = splat(zero)
        for i in range(rows):
            at = state.starts[f] + i * size + j
            weight = splat(state.to_factor[left + i])
            row0 = load(state.tables, at, size - j, zero)
            row1 = load(state.tables, at + WIDTH, rest, zero)
            out0 = plus(out0, times(row0, weight, maximise), maximise)
            out1 = plus(out1, times(row1, weight, maximise), maximise)
            terms = plus(times(row0, in0, maximise), times(row1, in1, maximise), maximise)
            so_far = work[i] if j else zero
            work[i] = largest(maximum(terms, splat(so_far))) if maximise else total(terms) + so_far
        store(work, rows + j, size - j, out0)
        store(work, rows + j + WIDTH, rest, out1)


@inlined
def _from_factor(net: Net, state: Messages, f: int, mode: int, work: Floats) -> bool:
    """All messages of any factor, in one pass over its table. False if a linear product underflows.

    An odometer runs over the axes. For each, `before` is the product of the messages on the earlier
    ones, and `inner` sums the table times the messages on this axis and the later ones.
    """
    first = net.scopes.ptr[f]
    count = net.scopes.ptr[f + 1] - net.scopes.ptr[f]
    message_ptr = net.message_ptr[first:]
    zero = -np.inf if mode != SUM else 0.0
    width = message_ptr[count] - message_ptr[0]
    arriving = state.to_factor[message_ptr[0] :]
    fill(work, 0, width, zero)
    before, inner, digits = work[width:], work[width + count :], work[width + 2 * count :]
    before[0] = 0.0 if mode != SUM else 1.0
    inner[0] = zero
    digits[0] = 0
    axis = 0
    cell = state.starts[f]
    at = 0
    lost = False
    while True:
        while axis < count - 1:
            before[axis + 1], tiny = _product(before[axis], arriving[at], mode)
            axis, lost = axis + 1, lost | tiny
            inner[axis], at = zero, message_ptr[axis] - message_ptr[0]
            digits[axis] = at  # small whole numbers are exact as floats
        term = state.tables[cell]
        cell = cell + 1
        while True:
            if term > zero:
                outward, tiny = _product(before[axis], term, mode)
                inward, small = _product(arriving[at], term, mode)
                work[at] = _sum(work[at], outward, mode)
                lost = lost | tiny | small
                inner[axis] = _sum(inner[axis], inward, mode)
            at += 1
            if at < message_ptr[axis + 1] - message_ptr[0]:
                digits[axis] = at
                break
            if axis == 0:
                return not lost
            term, axis = inner[axis], axis - 1
            at = int(digits[axis])


@inlined
def _product(a: float, b: float, mode: int) -> tuple[float, bool]:
    """The product, and whether it is too small to trust."""
    return (a + b, False) if mode != SUM else (a * b, (a * b < SAFE * SAFE) & (a > 0) & (b > 0))


@inlined
def _sum(a: float, b: float, mode: int) -> float:
    if mode == SUM:
        return a + b
    high, low = (a, b) if a > b else (b, a)
    return high + np.log1p(np.exp(low - high)) if mode == LOG_SUM and low > -np.inf else high


@inlined
def _deliver(
    work: Floats,
    source: int,
    size: int,
    messages: Floats,
    at: int,
    logs: bool,
    damping: float,
    floor: float,
) -> tuple[float, Floats]:
    """Scale a new message to a peak of 1 and mix in the old one. Returns (peak, change)."""
    zero = -np.inf if logs else 0.0
    change = splat(0.0)
    top = splat(zero)
    for j in range(0, size, WIDTH):
        top = maximum(top, load(work, source + j, size - j, zero))
    peak = largest(top)
    if logs:
        for j in range(size):
            new, old = work[source + j], messages[at + j]
            if new != zero:
                new = new - peak if new - peak > floor else floor
            if floor > zero:  # only loopy runs measure their change, or damp
                change = maximum(change, splat(abs(np.exp(new) - np.exp(old))))
            if damping > 0 and new > zero and old > zero:
                new = (1 - damping) * new + damping * old
            messages[at + j] = new
        return peak, change
    scale = splat(1 / peak if peak > 0 else 0.0)
    for j in range(0, size, WIDTH):
        fresh = load(work, source + j, size - j, 0.0) * scale
        stale = load(messages, at + j, size - j, 0.0)
        change = maximum(change, maximum(fresh - stale, stale - fresh))
        mixed = fresh * splat(1 - damping) + stale * splat(damping)
        mixed = above(fresh, splat(0.0), mixed, fresh)  # a zero is certain
        store(messages, at + j, size - j, mixed)
    return peak, change
