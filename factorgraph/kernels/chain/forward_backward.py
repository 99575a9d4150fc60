"""Forward-backward and Viterbi over sequences laid end to end.

`textbook.forward_backward` and `textbook.viterbi` state the same in plain Python. Here one pass
serves both directions. With m the message that arrives at position k:

    a_k[i] = m[i] * exp(unary[k, i]) / s_k        s_k makes a_k sum to 1 (for MAX, peak at 1)
    next m[j] = sum_i a_k[i] * table[i, j]

Linear numbers lose what falls below 1e-308. That can't matter while s_k, and every entry of m
that isn't a true zero, stay above 1e-100. A sequence where they don't is redone on logs.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from factorgraph.kernels.jit import inlined, kernel
from factorgraph.kernels.semirings import LOG_SUM, MAX, SUM, fill, lesser, plus, times
from factorgraph.kernels.simd import (
    WIDTH,
    above,
    exp,
    largest,
    load,
    maximum,
    minimum,
    smallest,
    splat,
    store,
    total,
)
from factorgraph.util.arrays import Flags, Floats, Ints

_SAFE = 1e-100


class Sequences(NamedTuple):
    """Sequence q has the positions from `ptr[q]` to `ptr[q + 1]`, each with `size` log scores."""

    unary: Floats
    ptr: Ints
    size: int


class Steps(NamedTuple):
    """Transition tables for one direction: [table, from, to], each shifted to a peak of 0."""

    logs: Floats
    linear: Floats
    peaks: Floats
    which: Ints  # each step's table; if empty, there is one table or one for each step
    pitch: int  # the distance between rows


class Pass(NamedTuple):
    """One direction, from the position `start` to just before `end`."""

    way: int  # 1 or -1
    start: int
    end: int
    out: Floats  # gets each position's a_k, if it has room
    keep_arriving: bool = False  # m goes to `out` in place of a_k


@inlined
def room_for(chain: Sequences) -> int:
    """The number of states, rounded up to whole vectors."""
    return (chain.size + WIDTH - 1) // WIDTH * WIDTH


@inlined
def table_of(steps: Steps, step: int) -> int:
    if len(steps.which):
        return int(steps.which[step])
    return step if len(steps.peaks) > 1 else 0


@kernel
def run_pass(
    chain: Sequences,
    steps: Steps,
    mode: int,
    part: Pass,
    q: int,
    state: Floats,
    log_z: Floats,
    in_logs: Flags,
) -> None:
    """Run a part of a pass that starts in sequence q, and add to each sequence's `log_z`.

    `state` holds m between calls, and has room for a_k too. LOG_SUM does only the sequences marked
    `in_logs`, and SUM marks those that need it.
    """
    way, start, end, out, keep_arriving = part
    room = room_for(chain)
    while (end - start) * way > 0:
        first = chain.ptr[q]
        last = chain.ptr[q + 1] - 1
        if way < 0:
            first, last = last, first
        stop = last + way if (end - last) * way > 0 else end
        if start == first:
            fill(state, 0, room, 0.0 if mode != SUM else 1.0)
        if mode == MAX or in_logs[q] == (mode == LOG_SUM):
            # Each earlier sequence has one step fewer than it has positions. So with lengths 3 and
            # 2, the step from position 3 is number 3 - 1, and the step back from 4 is that too.
            to_step = -q if way > 0 else -q - 1
            place = (start, stop, last, way, to_step)
            # Constant modes and a constant number of vectors give each common case its own loop.
            if mode == SUM and chain.size <= WIDTH:
                gain = _walk(chain, steps, SUM, WIDTH, place, state, out, keep_arriving)
            elif mode == MAX and chain.size <= WIDTH:
                gain = _walk(chain, steps, MAX, WIDTH, place, state, out, keep_arriving)
            elif mode == SUM:
                gain = _walk(chain, steps, SUM, room, place, state, out, keep_arriving)
            elif mode == MAX:
                gain = _walk(chain, steps, MAX, room, place, state, out, keep_arriving)
            else:
                gain = _walk(chain, steps, LOG_SUM, room, place, state, out, keep_arriving)
            log_z[q] += gain
            if np.isnan(gain):
                in_logs[q] = True
        start, q = stop, q + way


@inlined
def _walk(
    chain: Sequences,
    steps: Steps,
    mode: int,
    room: int,
    place: tuple[int, int, int, int, int],
    state: Floats,
    out: Floats,
    keep_arriving: bool,
) -> float:
    """Part of one sequence. Returns its share of log Z, or NaN if linear numbers won't do."""
    start, stop, last, way, to_step = place
    unary = chain.unary
    size = chain.size
    logs = mode != SUM
    gain, product, k = 0.0, 1.0, start
    while k != stop:
        at = k * size
        shift = 0.0 if logs else _peak(unary, at, size, room)
        folded = splat(-np.inf if logs else 0.0)
        for j in range(0, room, WIDTH):
            m, u = load(state, j, WIDTH, 0.0), load(unary, at + j, size - j, -np.inf)
            a = m + u if logs else m * exp(u - splat(shift))
            store(state, room + j, WIDTH, a)
            folded = plus(folded, a, logs)
            if keep_arriving:
                store(out, at + j, size - j, m)
        mass = largest(folded) if logs else total(folded)
        if mode == LOG_SUM:
            mass = _log_total(state, room, room, mass)
        if logs:
            gain += mass
            scale = splat(-mass if mass > -np.inf else 0.0)
        else:
            if not mass > _SAFE:
                return np.nan
            gain = gain + shift
            product = product * mass
            scale = splat(1 / mass)
            if not 1e-200 < product < 1e200:
                gain = gain + np.log(product)
                product = 1.0
        if len(out) and not keep_arriving:
            for j in range(0, room, WIDTH):
                store(out, at + j, size - j, times(load(state, room + j, WIDTH, 0.0), scale, logs))
        if k != last:
            table = table_of(steps, k + to_step)
            gain += steps.peaks[table]
            least = _send(steps, table * size * steps.pitch, mode, size, room, scale, state)
            if not logs and least < _SAFE and _lost(chain, steps, table, at, room, state):
                return np.nan
        k += way
    return float(gain + np.log(product))


@inlined
def _peak(unary: Floats, at: int, size: int, room: int) -> float:
    peak = splat(-np.inf)
    for j in range(0, room, WIDTH):
        peak = maximum(peak, load(unary, at + j, size - j, -np.inf))
    return largest(peak)


@inlined
def _log_total(values: Floats, at: int, count: int, peak: float) -> float:
    mass = splat(0.0)
    for j in range(0, count, WIDTH):
        mass = mass + exp(load(values, at + j, count - j, -np.inf) - splat(peak))
    return float(peak + np.log(total(mass))) if peak > -np.inf else peak


@inlined
def _send(
    steps: Steps, base: int, mode: int, size: int, room: int, scale: Floats, state: Floats
) -> float:
    """Overwrite m with the next one, and return its least entry."""
    logs, pitch = mode != SUM, steps.pitch
    table = steps.logs if logs else steps.linear
    zero = splat(-np.inf if logs else 0.0)
    least = splat(1.0)
    j = 0
    while j + WIDTH < room and mode != LOG_SUM:  # four columns of vectors stay in registers
        m0 = m1 = m2 = m3 = zero
        for i in range(size):
            a = splat(state[room + i])
            row = base + i * pitch + j
            m0 = plus(m0, times(a, load(table, row, WIDTH, 0.0), logs), logs)
            m1 = plus(m1, times(a, load(table, row + WIDTH, size - j - WIDTH, 0.0), logs), logs)
            m2 = plus(
                m2, times(a, load(table, row + 2 * WIDTH, size - j - 2 * WIDTH, 0.0), logs), logs
            )
            m3 = plus(
                m3, times(a, load(table, row + 3 * WIDTH, size - j - 3 * WIDTH, 0.0), logs), logs
            )
        store(state, j, room - j, times(m0, scale, logs))
        store(state, j + WIDTH, room - j - WIDTH, times(m1, scale, logs))
        store(state, j + 2 * WIDTH, room - j - 2 * WIDTH, times(m2, scale, logs))
        store(state, j + 3 * WIDTH, room - j - 3 * WIDTH, times(m3, scale, logs))
        j += 4 * WIDTH
    while j < room:
        m0 = zero
        for i in range(size):
            entries = load(table, base + i * pitch + j, size - j, 0.0)
            m0 = plus(m0, times(splat(state[room + i]), entries, logs), logs)
        if mode == LOG_SUM:  # m0 has the largest terms; add the log of the sum relative to them
            m1 = splat(0.0)
            for i in range(size):
                entries = load(table, base + i * pitch + j, size - j, 0.0)
                m1 = m1 + exp(splat(state[room + i]) + entries - m0)
            store(state, j, WIDTH, maximum(m1, splat(1.0)))
            for i in range(j, lesser(j + WIDTH, size)):
                state[i] = np.log(state[i])
            m0 = m0 + load(state, j, size - j, 0.0)
        store(state, j, WIDTH, times(m0, scale, logs))
        j += WIDTH
    if not logs:
        for j in range(0, room, WIDTH):
            real = load(table, base + j, size - j, -1.0)
            least = minimum(least, above(real, splat(-1.0), load(state, j, WIDTH, 0.0), least))
    return smallest(least)


@inlined
def _lost(chain: Sequences, steps: Steps, table: int, at: int, room: int, state: Floats) -> bool:
    """Whether a tiny entry of the new m may be anything but a true zero."""
    size = chain.size
    for i in range(size):
        a, u = state[room + i], chain.unary[at + i]
        if a > 0 or (u > -np.inf and _underflows(chain, at, u)):
            for j in range(size):
                if state[j] < _SAFE and steps.logs[(table * size + i) * steps.pitch + j] > -np.inf:
                    return True
    return False


@inlined
def _underflows(chain: Sequences, at: int, score: float) -> bool:
    """Whether a score is so far below its position's best that a_k may be 0 though m was not."""
    for i in range(chain.size):  # noqa: SIM110 (Numba has no generator expressions)
        if score < chain.unary[at + i] - 450:
            return True
    return False
