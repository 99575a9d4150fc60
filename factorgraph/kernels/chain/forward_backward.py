"""Forward-backward and Viterbi over sequences laid end to end.

`textbook.forward_backward` and `textbook.viterbi` state the same in plain Python. Here one pass
serves both directions. With m the message that arrives at position k:

    a_k[i] = m[i] * exp(unary[k, i]) / s_k        s_k makes a_k sum to 1 (for MAX, peak at 1)
    next m[j] = sum_i a_k[i] * table[i, j]

Linear numbers lose what falls below 1e-308. That can't matter while s_k, and every entry of m
that isn't a true zero, stay above 1e-100. A sequence where they don't is redone on logs.
"""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.chain.sequences import Pass, Sequences, Steps, ends_of, room_for, table_of
from factorgraph.kernels.chain.step import PANEL, SAFE, four_rows, is_lost, send, send_four, weigh
from factorgraph.kernels.jit import inlined, kernel
from factorgraph.kernels.semirings import LOG_SUM, MAX, SUM, fill, lesser, plus, times
from factorgraph.kernels.simd import (
    WIDTH,
    Vector,
    exp,
    first_at_least,
    largest,
    load,
    minimum,
    prefetch,
    splat,
    store,
    total,
)
from factorgraph.util.arrays import Flags, Floats

AHEAD = 512
"""Weights are made for about so many cells at a time, and at least for one position."""

_FAINT, _FAR = 1e-12, 64.0  # how far an unscaled a_k may stray, as a sum and as a log

Place = tuple[int, int, int, int, int]
"""Start, stop, the sequence's last position, the way, and what turns a position into its step."""


def state_size(size: int) -> int:
    """Room for m, a_k and the weights ahead."""
    return 3 * (size + PANEL) + AHEAD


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

    `state` has `state_size` numbers, and holds m between calls. LOG_SUM does only the sequences
    marked `in_logs`, and SUM marks those that need it.
    """
    way, start, end, out, keep_arriving = part
    room = room_for(chain)
    while (end - start) * way > 0:
        first, last, stop = ends_of(chain, q, way, end)
        if start == first:
            fill(state, 0, max(room, PANEL), 0.0 if mode != SUM else 1.0)
        if mode == MAX or in_logs[q] == (mode == LOG_SUM):
            # Each earlier sequence has one step fewer than it has positions. So with lengths 3 and
            # 2, the step from position 3 is number 3 - 1, and the step back from 4 is that too.
            to_step = -q if way > 0 else -q - 1
            place = (start, stop, last, way, to_step)
            # A constant mode and room give each common case a loop of its own, unrolled.
            if mode == LOG_SUM:
                gain = _walk(chain, steps, LOG_SUM, room, place, state, out, keep_arriving)
            elif mode == SUM:
                gain = _walk_by_size(chain, steps, SUM, room, place, state, out, keep_arriving)
            else:
                gain = _walk_by_size(chain, steps, MAX, room, place, state, out, False)
            log_z[q] += gain
            if np.isnan(gain):
                in_logs[q] = True
        start, q = stop, q + way


@inlined
def _walk_by_size(
    chain: Sequences,
    steps: Steps,
    mode: int,
    room: int,
    place: Place,
    state: Floats,
    out: Floats,
    keep_arriving: bool,
) -> float:
    if chain.size <= 4:
        return _walk_narrow(chain, steps, mode == MAX, 4, place, state, out, keep_arriving)
    if chain.size <= WIDTH:
        return _walk_narrow(chain, steps, mode == MAX, WIDTH, place, state, out, keep_arriving)
    if chain.size <= PANEL:
        return _walk(chain, steps, mode, PANEL, place, state, out, keep_arriving)
    return _walk(chain, steps, mode, room, place, state, out, keep_arriving)


@inlined
def _walk(
    chain: Sequences,
    steps: Steps,
    mode: int,
    room: int,
    place: Place,
    state: Floats,
    out: Floats,
    keep_arriving: bool,
) -> float:
    """Part of one sequence. Returns its share of log Z, or NaN if linear numbers won't do.

    `room` is at least the number of states, in whole vectors.
    """
    k, stop, last, way, to_step = place
    size, logs = chain.size, mode != SUM
    apart = (room + PANEL - 1) // PANEL * PANEL
    m, a_k, weights = state, state[apart:], state[2 * apart :]
    gain, product, first, ready = 0.0, 1.0, 0, 0
    while k != stop:
        if not logs and not ready:
            first, ready = _ahead(k, stop, way, size)
            gain += weigh(chain, first, ready, weights)
        at, folded = k * size, splat(-np.inf if logs else 0.0)
        for j in range(0, room, WIDTH):
            prefetch(chain.unary, at + j + way * 2 * AHEAD)
            prefetch(out, at + j + way * AHEAD)
            arriving = load(m, j, WIDTH, 0.0)
            if logs:
                a = arriving + load(chain.unary, at + j, size - j, -np.inf)
            else:
                a = arriving * load(weights, at - first * size + j, size - j, 0.0)
            store(a_k, j, WIDTH, a)
            folded = plus(folded, a, logs)
            if keep_arriving:
                store(out, at + j, size - j, arriving)
        mass = largest(folded) if logs else total(folded)
        if mode == LOG_SUM:
            mass = _log_total(a_k, size, mass)
        if not logs and not mass > SAFE:
            return np.nan
        gain, product = _taken_out(gain, product, mass, logs)
        scale = _inverse(mass, logs)
        if len(out) and not keep_arriving:
            for j in range(0, room, WIDTH):
                store(out, at + j, size - j, times(load(a_k, j, WIDTH, 0.0), scale, logs))
        if k != last:
            table = table_of(steps, k + to_step)
            gain += steps.peaks[table]
            send(steps, table, mode, size, room, a_k, scale, m, k)
            if not logs and _has_tiny(m, size, room) and is_lost(chain, steps, table, at, a_k, m):
                return np.nan
        k, ready = k + way, ready - 1
    return float(gain + np.log(product))


@inlined
def _walk_narrow(
    chain: Sequences,
    steps: Steps,
    logs: bool,
    room: int,
    place: Place,
    state: Floats,
    out: Floats,
    keep_arriving: bool,
) -> float:
    """`_walk` for SUM or MAX, where one vector holds all states.

    Most of a step would be spent waiting for s_k. So what goes to `out` is scaled at each step,
    but what is sent on only now and then. Meanwhile `scale` is what m still lacks.
    """
    k, stop, last, way, to_step = place
    size, held, peak = chain.size, -1, 0.0  # the table whose rows stay in registers
    a_k, weights = state[PANEL:], state[2 * PANEL :]
    m, one = load(state, 0, WIDTH, 0.0), splat(0.0 if logs else 1.0)
    upper = lower = one, one, one, one
    scale, gain, product, first, ready = one, 0.0, 1.0, 0, 0
    while k != stop:
        if not logs and not ready:
            first, ready = _ahead(k, stop, way, size)
            gain += weigh(chain, first, ready, weights)
        at = k * size
        if keep_arriving:
            store(out, at, size, times(m, scale, logs))
        if logs:
            a = m + load(chain.unary, at, size, -np.inf)
        else:
            a = m * load(weights, at - first * size, size, 0.0)
        mass = largest(a) if logs else total(a)
        scale = _inverse(mass, logs)
        if len(out) and not keep_arriving:
            store(out, at, size, times(a, scale, logs))
        if not logs and not mass > SAFE:
            return np.nan
        if k != last:
            table = table_of(steps, k + to_step)
            if table != held:
                held, peak = table, steps.peaks[table]
                upper, lower = (
                    four_rows(steps, table, size, 0, logs),
                    four_rows(steps, table, size, 4, logs),
                )
            gain += peak
            m = send_four(a, 0, upper, logs)
            if room > 4:
                m = plus(m, send_four(a, 4, lower, logs), logs)
        if _must_scale(mass, logs, last - k) or k + way == stop:
            gain, product = _taken_out(gain, product, mass, logs)
            m, scale = times(m, scale, logs), one
        least = minimum(m, m * scale)  # it must be safe both as it is and as it would be scaled
        if not logs and k != last and first_at_least(splat(SAFE), least) < size:
            store(state, 0, WIDTH, least)
            store(a_k, 0, WIDTH, a)
            if is_lost(chain, steps, held, at, a_k, state):
                return np.nan
        k, ready = k + way, ready - 1
    store(state, 0, WIDTH, m)
    return float(gain + np.log(product))


@inlined
def _must_scale(mass: float, logs: bool, to_go: int) -> bool:
    """A sum grows at most eightfold in a step, so scaling every eighth keeps it in bounds."""
    if logs:
        return not -_FAR < mass < _FAR
    return to_go & 7 == 0 or mass < _FAINT


@inlined
def _ahead(k: int, stop: int, way: int, size: int) -> tuple[int, int]:
    """The lowest of the next positions to be weighed, and their number."""
    count = lesser(AHEAD // size + 1, (stop - k) * way)
    return k if way > 0 else k + 1 - count, count


@inlined
def _taken_out(gain: float, product: float, mass: float, logs: bool) -> tuple[float, float]:
    """Log Z so far is gain + log(product), which spares most steps a logarithm."""
    if logs:
        return gain + mass, product
    product *= mass
    return (gain, product) if 1e-200 < product < 1e200 else (gain + np.log(product), 1.0)


@inlined
def _inverse(mass: float, logs: bool) -> Vector:
    if logs:
        return splat(-mass if mass > -np.inf else 0.0)
    return splat(1 / mass if mass > 0 else 0.0)


@inlined
def _has_tiny(m: Floats, size: int, room: int) -> bool:
    least = splat(1.0)
    for j in range(0, room, WIDTH):
        least = minimum(least, load(m, j, size - j, 1.0))
    return first_at_least(splat(SAFE), least) < WIDTH


@inlined
def _log_total(values: Floats, count: int, peak: float) -> float:
    mass = splat(0.0)
    for j in range(0, count, WIDTH):
        mass = mass + exp(load(values, j, count - j, -np.inf) - splat(peak))
    return float(peak + np.log(total(mass))) if peak > -np.inf else peak
