"""From a chain's forward and backward messages to its marginals and pairwise counts.

This is the last line of `textbook.forward_backward`.
"""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.chain.sequences import (
    Sequences,
    Steps,
    room_for,
    table_of,
)
from factorgraph.kernels.jit import inlined, kernel
from factorgraph.kernels.semirings import fill, lesser, times
from factorgraph.kernels.simd import (
    WIDTH,
    exp,
    fused,
    largest,
    load,
    maximum,
    splat,
    store,
    total,
)
from factorgraph.util.arrays import Flags, FloatMatrix, Floats, Ints

TILE = 32
"""Results wait in `work`, (4, TILE * room), for up to this many positions."""


@kernel
def combine(
    chain: Sequences,
    steps: Steps,
    q: int,
    start: int,
    end: int,
    forward: Floats,
    backward: Floats,
    in_logs: Flags,
    targets: Ints,
    counts: Floats,
    weights: Floats,
    work: FloatMatrix,
) -> None:
    """Turn `forward` (each a_k) into marginals, given `backward` (each arriving m).

    If `counts` has room, each step adds its pairwise marginal at `targets[step]`, unless that is
    -1. With no `targets`, all steps add at 0. If there are `weights`, a sequence's marginals and
    counts are multiplied by its own.
    """
    size = chain.size
    room = room_for(chain)
    product, done, lefts, rights = work[0], work[1], work[2], work[3]
    waiting = held = 0
    held_target, held_table, held_logs = 0, 0, False  # what the held steps have in common
    held_weight = 1.0
    for k in range(start, end + 1):  # the extra turn only writes out what is waiting or held
        if k < end and k == chain.ptr[q + 1]:
            q += 1
        at = k * size
        logs = in_logs[q]
        target = -1
        if len(counts) and k < end and k + 1 < chain.ptr[q + 1]:
            target = targets[k - q] if len(targets) else 0
        table = table_of(steps, k - q) if target >= 0 else held_table
        differs = target >= 0 and (target != held_target or table != held_table)
        if held and (held == TILE or k == end or logs or held_logs or differs):
            out = counts[held_target:]
            if held_logs:
                _count_logs(steps, size, held_table, lefts, rights, held_weight, out)
            else:
                _count(steps, size, room, held_table, lefts, rights, held, out)
            held = 0
        # Writing each row back at once would stall the next load.
        if waiting == TILE * size or k == end:
            for j in range(0, waiting, WIDTH):
                store(forward, at - waiting + j, waiting - j, load(done, j, waiting - j, 0.0))
            waiting = 0
        if k == end:
            return
        zero = -np.inf if logs else 0.0
        mass = splat(0.0)
        peak = splat(-np.inf)
        for j in range(0, size, WIDTH):
            p = times(
                load(forward, at + j, size - j, zero), load(backward, at + j, size - j, zero), logs
            )
            store(product, j, WIDTH, p)
            mass, peak = mass + p, maximum(peak, p)
        norm = _to_linear(product, room, largest(peak)) if logs else total(mass)
        weight = weights[q] if len(weights) else 1.0
        if norm > 0:
            inverse = splat(1 / norm)
            for j in range(0, size, WIDTH):
                marginal = load(product, j, WIDTH, 0.0) * inverse
                store(done, waiting + j, size - j, marginal * splat(weight))
                if target >= 0:
                    left = load(forward, at + j, size - j, zero)
                    left = left if logs else left * inverse * splat(weight)
                    store(lefts, held * room + j, WIDTH, left)
        else:
            fill(done, waiting, size, 0.0)
        waiting += size
        if target >= 0 and norm > 0:
            _backward_a(chain, at + size, backward, logs, rights[held * room :])
            held += 1
            held_target, held_table, held_logs = target, table, logs
            held_weight = weight


@kernel
def combine_linear(
    size: int, start: int, end: int, forward: Floats, backward: Floats, work: Floats
) -> None:
    """`combine` for marginals alone, where no sequence is in logs."""
    for first in range(start, end, TILE):
        cells = (lesser(first + TILE, end) - first) * size
        a_k, m = forward[first * size :], backward[first * size :]
        for j in range(0, cells, WIDTH):
            store(work, j, WIDTH, load(a_k, j, cells - j, 0.0) * load(m, j, cells - j, 0.0))
        for at in range(0, cells, size):
            mass = load(work, at, size, 0.0)
            for j in range(WIDTH, size, WIDTH):
                mass = mass + load(work, at + j, size - j, 0.0)
            inverse = splat(1 / total(mass))
            for j in range(0, size, WIDTH):
                store(a_k, at + j, size - j, load(work, at + j, size - j, 0.0) * inverse)


@inlined
def _to_linear(logs: Floats, room: int, peak: float) -> float:
    """Turn logs into weights with a peak of 1, and return their sum.

    Subtracting the log of the sum instead would not do: beside a peak of -1e30 it rounds away.
    """
    mass = splat(0.0)
    for j in range(0, room, WIDTH):
        weights = exp(load(logs, j, WIDTH, 0.0) - splat(peak))
        store(logs, j, WIDTH, weights)
        mass = mass + weights
    return total(mass)


@inlined
def _backward_a(chain: Sequences, at: int, backward: Floats, logs: bool, out: Floats) -> None:
    """The backward pass's a_k, made again from the m that arrived. Logs are left unscaled."""
    size = chain.size
    peak = splat(-np.inf)
    mass = splat(0.0)
    for j in range(0, size, WIDTH):
        peak = maximum(peak, load(chain.unary, at + j, size - j, -np.inf))
    shift = splat(largest(peak))
    for j in range(0, size, WIDTH):
        m, u = load(backward, at + j, size - j, 0.0), load(chain.unary, at + j, size - j, -np.inf)
        a = m + (u - shift) if logs else m * exp(u - shift)
        store(out, j, WIDTH, a)
        mass = mass + a
    if not logs:
        scale = splat(1 / total(mass))
        for j in range(0, size, WIDTH):
            store(out, j, WIDTH, load(out, j, WIDTH, 0.0) * scale)


@inlined
def _count(
    steps: Steps,
    size: int,
    room: int,
    table: int,
    lefts: Floats,
    rights: Floats,
    held: int,
    counts: Floats,
) -> None:
    """counts[i, j] += table[i, j] * the sum over held steps of left[i] * right[j]."""
    for j in range(0, size, WIDTH):
        for i in range(0, size, 2):  # two rows share each load of `rights`
            one = two = splat(0.0)
            for at in range(0, held * room, room):
                right = load(rights, at + j, WIDTH, 0.0)
                one = fused(splat(lefts[at + i]), right, one)
                two = fused(splat(lefts[at + i + 1]), right, two)
            for row in range(i, lesser(i + 2, size)):
                entry = load(steps.linear, (table * size + row) * steps.pitch + j, size - j, 0.0)
                share = entry * (two if row > i else one)
                cell = row * size + j
                store(counts, cell, size - j, load(counts, cell, size - j, 0.0) + share)


@inlined
def _count_logs(
    steps: Steps, size: int, table: int, left: Floats, right: Floats, weight: float, counts: Floats
) -> None:
    """The same for one step on logs. Three turns find its peak, then its sum, then its shares."""
    peak = splat(-np.inf)
    mass = splat(0.0)
    for turn in range(3):
        for i in range(size):
            for j in range(0, size, WIDTH):
                entry = load(steps.logs, (table * size + i) * steps.pitch + j, size - j, -np.inf)
                score = splat(left[i]) + entry + load(right, j, WIDTH, 0.0)
                cell = i * size + j
                if turn == 0:
                    peak = maximum(peak, score)
                elif turn == 1:
                    mass = mass + exp(score - peak)
                else:
                    share = exp(score - peak) / mass * splat(weight)
                    store(counts, cell, size - j, load(counts, cell, size - j, 0.0) + share)
        peak = splat(largest(peak))
        mass = maximum(splat(total(mass)), splat(turn))  # from the second turn on, at least 1
