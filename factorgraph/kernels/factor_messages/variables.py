"""The messages from a variable: its unary weights times all that arrives, but from the receiver.

Each function returns a bound below every product that it made, true zeros aside.
"""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.factor_messages.bits import from_bit, nonzero
from factorgraph.kernels.factor_messages.net import SAFE, Messages, Net
from factorgraph.kernels.jit import inlined
from factorgraph.kernels.semirings import times
from factorgraph.kernels.simd import (
    WIDTH,
    Vector,
    load,
    minimum,
    prefetch,
    smallest,
    splat,
    store,
)

_AHEAD = 1024  # numbers in the messages, which the variables first read in about their order
_ONE = np.uint64(1)  # unsigned indices skip the test for negative ones


@inlined
def from_variable(net: Net, state: Messages, v: int, logs: bool) -> Vector:
    at, after = np.uint64(v), np.uint64(v + 1)
    size, first = net.offsets[after] - net.offsets[at], net.around.ptr[at]
    degree = net.around.ptr[after] - first
    if size == 2 and 0 < degree <= 4 and not logs and not len(state.beliefs):
        return from_bit(net, state, v, first, degree)
    if size == 2:
        return splat(_from_binary_variable(net, state, v, logs))
    least, done = splat(1.0), 0
    if size >= WIDTH and degree == 4 and not len(state.beliefs):
        done = size - size % WIDTH
        least = _in_a_grid(net, state, v, done, logs)
        if not logs and smallest(least) < SAFE:  # that bound takes a true zero for an underflow
            least, done = splat(1.0), 0
    for j in range(done, size, WIDTH):
        least = minimum(least, _some_states(net, state, v, j, size - j, logs))
    return splat(1.0) if logs else least


@inlined
def _some_states(net: Net, state: Messages, v: int, j: int, count: int, logs: bool) -> Vector:
    """One vector of states. Products from the front go out first, and meet those from the back."""
    at, one = net.offsets[v] + j, 0.0 if logs else 1.0
    before, after = load(state.unary, at, count, one), splat(one)
    bound = nonzero(before)
    for i in range(net.around.ptr[v], net.around.ptr[v + 1]):
        x = load(state.to_variable, net.around.items[i] + j, count, one)
        store(state.to_factor, net.outbox[i] + j, count, before)
        before, bound = times(before, x, logs), bound * nonzero(x)
    if len(state.beliefs):
        store(state.beliefs, at, count, before)
    for i in range(net.around.ptr[v + 1] - 1, net.around.ptr[v] - 1, -1):
        earlier = load(state.to_factor, net.outbox[i] + j, count, one)
        store(state.to_factor, net.outbox[i] + j, count, times(earlier, after, logs))
        after = times(after, load(state.to_variable, net.around.items[i] + j, count, one), logs)
    return bound


@inlined
def _in_a_grid(net: Net, state: Messages, v: int, count: int, logs: bool) -> Vector:
    """`_some_states` for four neighbours and whole vectors, which all stay in registers."""
    first, least = np.uint64(net.around.ptr[v]), splat(1.0)
    edges = first, first + _ONE, first + np.uint64(2), first + np.uint64(3)
    items, boxes, at = net.around.items, net.outbox, net.offsets[v]
    in0, in1, in2, in3 = items[edges[0]], items[edges[1]], items[edges[2]], items[edges[3]]
    out0, out1, out2, out3 = boxes[edges[0]], boxes[edges[1]], boxes[edges[2]], boxes[edges[3]]
    arriving, leaving = state.to_variable, state.to_factor
    for j in range(0, count, WIDTH):
        prefetch(state.unary, at + j + _AHEAD // 4)
        prefetch(arriving, in2 + j + _AHEAD)  # the edges to later variables
        prefetch(arriving, in3 + j + _AHEAD)
        own = load(state.unary, at + j, WIDTH, 0.0)
        a, b = load(arriving, in0 + j, WIDTH, 0.0), load(arriving, in1 + j, WIDTH, 0.0)
        c, d = load(arriving, in2 + j, WIDTH, 0.0), load(arriving, in3 + j, WIDTH, 0.0)
        front, back = times(times(own, a, logs), b, logs), times(d, c, logs)
        store(leaving, out0 + j, WIDTH, times(own, times(back, b, logs), logs))
        store(leaving, out1 + j, WIDTH, times(times(own, a, logs), back, logs))
        store(leaving, out2 + j, WIDTH, times(front, d, logs))
        store(leaving, out3 + j, WIDTH, times(front, c, logs))
        least = minimum(least, front * back)
    return least


@inlined
def _from_binary_variable(net: Net, state: Messages, v: int, logs: bool) -> float:
    """`from_variable` in scalars, which are several times faster for two states."""
    at = np.uint64(net.offsets[v])
    first, end = np.uint64(net.around.ptr[v]), np.uint64(net.around.ptr[v + 1])
    arriving = state.to_variable
    leaving = state.to_factor
    a, b = state.unary[at], state.unary[at + _ONE]
    bound = _least_weight(a, b)
    for i in range(first, end):
        message, out = np.uint64(net.around.items[i]), np.uint64(net.outbox[i])
        leaving[out], leaving[out + _ONE] = a, b
        x, y = arriving[message], arriving[message + _ONE]
        a, b = (a + x, b + y) if logs else (a * x, b * y)
        bound *= _least_weight(x, y)
    if len(state.beliefs):
        state.beliefs[at], state.beliefs[at + _ONE] = a, b
    a = b = 0.0 if logs else 1.0
    for back in range(end - first):
        edge = end - _ONE - np.uint64(back)
        message, out = np.uint64(net.around.items[edge]), np.uint64(net.outbox[edge])
        x, y = leaving[out], leaving[out + _ONE]
        leaving[out], leaving[out + _ONE] = (a + x, b + y) if logs else (a * x, b * y)
        x, y = arriving[message], arriving[message + _ONE]
        a, b = (a + x, b + y) if logs else (a * x, b * y)
    return 1.0 if logs else bound


@inlined
def _least_weight(a: float, b: float) -> float:
    a, b = a if a > 0 else 1.0, b if b > 0 else 1.0
    return a if a < b else b
