"""From a chain's forward and backward messages to its marginals and pairwise counts.

This is the last line of `textbook.forward_backward`.
"""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.chain.forward_backward import (
    Sequences,
    Steps,
    log_total,
    room_for,
    table_of,
)
from factorgraph.kernels.jit import inlined, kernel
from factorgraph.kernels.semirings import fill, lesser, times
from factorgraph.kernels.simd import (
    WIDTH,
    exp,
    largest,
    load,
    maximum,
    minimum,
    splat,
    store,
    total,
)
from factorgraph.util.arrays import Flags, Floats, Ints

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
    work: Floats,
) -> None:
    """Turn `forward` (each a_k) into marginals, given `backward` (each arriving m).

    If `counts` has room, each step adds its pairwise marginal at `targets[step]`, unless that is
    -1. With no `targets`, all steps add at 0.
    """
    size = chain.size
    room = room_for(chain)
    product, done, lefts, rights = work[0], work[1], work[2], work[3]
    waiting = held = 0
    held_target, held_table, held_logs = 0, 0, False  # what the held steps have in common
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
            _count(steps, size, room, held_table, held_logs, lefts, rights, held, out)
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
        norm = log_total(product, 0, size, largest(peak)) if logs else total(mass)
        inverse = splat(-norm if logs else 1 / norm)
        if norm > zero:
            for j in range(0, size, WIDTH):
                p = times(load(product, j, WIDTH, 0.0), inverse, logs)
                store(done, waiting + j, size - j, exp(p) if logs else p)
                if target >= 0:
                    left = times(load(forward, at + j, size - j, zero), inverse, logs)
                    store(lefts, held * room + j, WIDTH, left)
        else:
            fill(done, waiting, size, 0.0)
        waiting += size
        if target >= 0 and norm > zero:
            _backward_a(chain, at + size, backward, logs, rights[held * room :])
            held += 1
            held_target, held_table, held_logs = target, table, logs


@inlined
def _backward_a(chain: Sequences, at: int, backward: Floats, logs: bool, out: Floats) -> None:
    """The backward pass's a_k, made again from the m that arrived."""
    size = chain.size
    peak = splat(-np.inf)
    mass = splat(0.0)
    for j in range(0, size, WIDTH):
        peak = maximum(peak, load(chain.unary, at + j, size - j, -np.inf))
    shift, peak = splat(largest(peak)), splat(-np.inf)
    for j in range(0, size, WIDTH):
        m, u = load(backward, at + j, size - j, 0.0), load(chain.unary, at + j, size - j, -np.inf)
        a = m + u if logs else m * exp(u - shift)
        store(out, j, WIDTH, a)
        mass, peak = mass + a, maximum(peak, a)
    scale = splat(-log_total(out, 0, size, largest(peak)) if logs else 1 / total(mass))
    for j in range(0, size, WIDTH):
        store(out, j, WIDTH, times(load(out, j, WIDTH, 0.0), scale, logs))


@inlined
def _count(
    steps: Steps,
    size: int,
    room: int,
    table: int,
    logs: bool,
    lefts: Floats,
    rights: Floats,
    held: int,
    counts: Floats,
) -> None:
    """counts[i, j] += table[i, j] * the sum over held steps of left[i] * right[j]; one for logs."""
    source = steps.logs if logs else steps.linear
    for j in range(0, size, WIDTH):
        for i in range(0, size, 2):  # two rows share each load of `rights`
            one = two = splat(0.0)
            if not logs:
                for at in range(0, held * room, room):
                    right = load(rights, at + j, WIDTH, 0.0)
                    one = one + splat(lefts[at + i]) * right
                    two = two + splat(lefts[at + i + 1]) * right
            for row in range(i, lesser(i + 2, size)):
                entry = load(source, (table * size + row) * steps.pitch + j, size - j, 0.0)
                share = entry * (two if row > i else one)
                if logs:
                    log_share = splat(lefts[row]) + entry + load(rights, j, WIDTH, 0.0)
                    share = exp(minimum(log_share, splat(0.0)))
                cell = row * size + j
                store(counts, cell, size - j, load(counts, cell, size - j, 0.0) + share)
