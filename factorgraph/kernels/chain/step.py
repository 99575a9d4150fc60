"""The parts of one step along a chain: a position's weights, and the message to the next."""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.chain.sequences import Sequences, Steps
from factorgraph.kernels.jit import inlined
from factorgraph.kernels.semirings import LOG_SUM, SUM, extremes, lesser, plus, plus_product, times
from factorgraph.kernels.simd import (
    WIDTH,
    Four,
    Vector,
    exp,
    fused,
    lane,
    largest,
    load,
    maximum,
    splat,
    store,
)
from factorgraph.util.arrays import Floats

SAFE = 1e-100
PANEL = 4 * WIDTH
"""The states whose sums stay in registers together. A message has room for whole panels."""

_CLOSE = 25.0  # nats that a shared shift may cost a weight, which is little beside SAFE's 230


@inlined
def weigh(chain: Sequences, first: int, count: int, weights: Floats) -> float:
    """exp(unary) for some positions, each shifted to a peak of at most 1. Returns all shifts' sum.

    Doing this ahead of the messages keeps it out of their way, since each waits for the one before.
    """
    size, cells, unary = chain.size, count * chain.size, chain.unary[first * chain.size :]
    low, high = extremes(unary, 0, cells, -np.inf)
    if low <= high < low + _CLOSE:  # one shift will do, and vectors may span positions
        for j in range(0, cells, WIDTH):
            store(weights, j, WIDTH, exp(load(unary, j, cells - j, -np.inf) - splat(high)))
        return count * high
    shifts = 0.0
    for at in range(0, cells, size):
        peak = splat(-np.inf)
        for j in range(0, size, WIDTH):
            peak = maximum(peak, load(unary, at + j, size - j, -np.inf))
        shift = largest(peak)
        for j in range(0, size, WIDTH):
            scores = load(unary, at + j, size - j, -np.inf)
            store(weights, at + j, WIDTH, exp(scores - splat(shift)))
        shifts += shift
    return shifts


@inlined
def with_term(total: Vector, a: Vector, b: Vector, maximise: bool, one: float) -> Vector:
    """`plus_product`, for a loop that does little else.

    Some processors add and compare on the same two units, and multiply on two others. So a + b is
    done as a * 1 + b, which is the same number.
    """
    return maximum(total, fused(a, splat(one), b)) if maximise else fused(a, b, total)


@inlined
def send(
    steps: Steps,
    table: int,
    mode: int,
    size: int,
    room: int,
    a_k: Floats,
    scale: Vector,
    m: Floats,
    k: int,
) -> None:
    """m[j] = scale * the sum over i of a_k[i] * table[i, j]."""
    logs, pitch, one = mode != SUM, steps.pitch, steps.one
    entries = (steps.logs if logs else steps.linear)[np.uint64(table * size * pitch) :]
    if mode == LOG_SUM:
        for j in range(0, size, WIDTH):
            _send_logs(entries[j:], pitch, size, size - j, a_k, scale, m[j:])
        return
    panels = (room + PANEL - 1) // PANEL
    for turn in range(panels):  # back and forth, so that a large table's last panel is still cached
        j = PANEL * (panels - 1 - turn if k & 1 else turn)
        left = size - j
        m0 = m1 = m2 = m3 = splat(-np.inf if logs else 0.0)
        for i in range(size):
            a, row = splat(a_k[i]), i * pitch + j
            m0 = with_term(m0, a, load(entries, row, left, 0.0), logs, one)
            m1 = with_term(m1, a, load(entries, row + WIDTH, left - WIDTH, 0.0), logs, one)
            m2 = with_term(m2, a, load(entries, row + 2 * WIDTH, left - 2 * WIDTH, 0.0), logs, one)
            m3 = with_term(m3, a, load(entries, row + 3 * WIDTH, left - 3 * WIDTH, 0.0), logs, one)
        store(m, j, WIDTH, times(m0, scale, logs))
        store(m, j + WIDTH, WIDTH, times(m1, scale, logs))
        store(m, j + 2 * WIDTH, WIDTH, times(m2, scale, logs))
        store(m, j + 3 * WIDTH, WIDTH, times(m3, scale, logs))


@inlined
def four_rows(steps: Steps, table: int, size: int, first: int, logs: bool) -> Four:
    """Of a table whose rows fit in a vector. Past its end, the last row stands in."""
    entries, at, last = steps.logs if logs else steps.linear, table * size * steps.pitch, size - 1
    return (
        load(entries, at + lesser(first, last) * steps.pitch, size, 0.0),
        load(entries, at + lesser(first + 1, last) * steps.pitch, size, 0.0),
        load(entries, at + lesser(first + 2, last) * steps.pitch, size, 0.0),
        load(entries, at + lesser(first + 3, last) * steps.pitch, size, 0.0),
    )


@inlined
def send_four(a: Vector, first: int, rows: Four, logs: bool) -> Vector:
    """Four terms of `send`, where one vector holds a_k. Its lanes past the states weigh nothing."""
    even = times(splat(lane(a, first)), rows[0], logs)  # two sums, so that each waits for less
    odd = times(splat(lane(a, first + 1)), rows[1], logs)
    even = plus_product(even, splat(lane(a, first + 2)), rows[2], logs)
    odd = plus_product(odd, splat(lane(a, first + 3)), rows[3], logs)
    return plus(even, odd, logs)


@inlined
def _send_logs(
    entries: Floats, pitch: int, size: int, count: int, a_k: Floats, scale: Vector, m: Floats
) -> None:
    """One vector of m: the largest terms, and the log of the sum relative to them."""
    tops, mass = splat(-np.inf), splat(0.0)
    for i in range(size):
        tops = maximum(tops, splat(a_k[i]) + load(entries, i * pitch, count, 0.0))
    for i in range(size):
        mass = mass + exp(splat(a_k[i]) + load(entries, i * pitch, count, 0.0) - tops)
    store(m, 0, WIDTH, maximum(mass, splat(1.0)))
    for j in range(lesser(WIDTH, count)):
        m[j] = np.log(m[j])
    store(m, 0, WIDTH, tops + load(m, 0, count, 0.0) + scale)


@inlined
def is_lost(chain: Sequences, steps: Steps, table: int, at: int, a_k: Floats, m: Floats) -> bool:
    """Whether a tiny entry of the new m may be anything but a true zero."""
    size = chain.size
    for i in range(size):
        a, u = a_k[i], chain.unary[at + i]
        if a > 0 or (u > -np.inf and _underflows(chain, at, u)):
            for j in range(size):
                if m[j] < SAFE and steps.logs[(table * size + i) * steps.pitch + j] > -np.inf:
                    return True
    return False


@inlined
def _underflows(chain: Sequences, at: int, score: float) -> bool:
    """Whether a score is so far below its position's best that a_k may be 0 though m was not."""
    for i in range(chain.size):  # noqa: SIM110 (Numba has no generator expressions)
        if score < chain.unary[at + i] - 450:
            return True
    return False
