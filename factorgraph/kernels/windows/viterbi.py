"""`textbook.viterbi` on bundles of windows."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from factorgraph.kernels.chain.sequences import Sequences, Steps
from factorgraph.kernels.jit import inlined, kernel
from factorgraph.kernels.simd import WIDTH, above, maximum, minimum, smallest, splat
from factorgraph.kernels.windows.lanes import (
    Bundle,
    Table,
    Windows,
    core_of,
    mark_beginnings,
    read_scores,
    record_seams,
    scaled,
    send,
    set_vector,
    to_lanes,
    vector,
    where,
)
from factorgraph.util.arrays import Floats, IntMatrix, Ints


class MaxWork(NamedTuple):
    """Room for one bundle."""

    a: Floats  # a row for each step
    m: Floats  # one row
    begins: Floats  # a vector for each step
    states: Floats  # the same


@kernel
def best_paths(
    chain: Sequences, table: Table, windows: Windows, bundles: IntMatrix, work: MaxWork, path: Ints
) -> bool:
    """Write the cores' states to `path`. Returns False, at once, if a sequence is impossible.

    A row of `bundles` has the fields of a `Bundle`, end to end.
    """
    for row in bundles:
        bundle = Bundle(row[:WIDTH], row[WIDTH:], row[-1])
        mark_beginnings(chain.ptr, bundle, work.begins)
        # A constant size gives each of the smallest a loop of its own, unrolled.
        if chain.size == 2:
            is_possible = _both_ways(chain.unary, 2, table, bundle, work)
        elif chain.size == 3:
            is_possible = _both_ways(chain.unary, 3, table, bundle, work)
        elif chain.size == 4:
            is_possible = _both_ways(chain.unary, 4, table, bundle, work)
        else:
            is_possible = _both_ways(chain.unary, chain.size, table, bundle, work)
        if not is_possible:
            return False
        record_seams(windows, bundle, chain.size, work.a)
        _write(windows, bundle, work.states, path)
    return True


@inlined
def _both_ways(unary: Floats, size: int, table: Table, bundle: Bundle, work: MaxWork) -> bool:
    if not _forward(unary, size, table, bundle, work):
        return False
    _trace_back(size, table, bundle.length, work)
    return True


@inlined
def _forward(unary: Floats, size: int, table: Table, bundle: Bundle, work: MaxWork) -> bool:
    """a_k = m + unary[k], less its peak; next m[j] = max_i a_k[i] + table[i, j]."""
    a, m, places, lowest = work.a, work.m, scaled(bundle.lows, size), splat(0.0)
    for t in range(bundle.length):
        at, begins, peak = t * size, vector(work.begins, t), splat(-np.inf)
        read_scores(unary, places, at, size, a)
        for i in range(size):
            score = vector(a, at + i) + where(begins, splat(0.0), vector(m, i))
            set_vector(a, at + i, score)
            peak = maximum(peak, score)
        for i in range(size):
            set_vector(a, at + i, vector(a, at + i) - peak)
        lowest = minimum(peak, lowest)
        send(table.onward, size, True, a, at, m)
    return smallest(lowest) > -np.inf


@inlined
def _trace_back(size: int, table: Table, length: int, work: MaxWork) -> None:
    """Each state is the first i with the greatest a_k[i] + table[i, the next state]."""
    set_vector(work.states, length, splat(0.0))
    for t in range(length - 1, -1, -1):
        _rows_of(table.back, size, work.states, t + 1, work.m)
        is_last = vector(work.begins, t + 1)
        top, state, number = splat(-np.inf), splat(0.0), splat(0.0)
        for i in range(size):
            score = vector(work.a, t * size + i) + where(is_last, splat(0.0), vector(work.m, i))
            state, top = above(score, top, number, state), maximum(score, top)
            number = number + splat(1.0)
        set_vector(work.states, t, state)


@inlined
def _rows_of(steps: Steps, size: int, states: Floats, t: int, out: Floats) -> None:
    """Each lane gets the table's row for its state at step t."""
    if size > 4:
        rows = scaled(states[np.uint64(t * WIDTH) :], steps.pitch)
        to_lanes(steps.logs, rows, 0, size, out, 0)
        return
    state = vector(states, t)  # Among so few rows, choosing is quicker than looking up.
    for i in range(size):
        entry = splat(steps.logs[i])
        for row in range(1, size):
            later = splat(steps.logs[np.uint64(row * steps.pitch + i)])
            entry = above(state, splat(row - 1), later, entry)
        set_vector(out, i, entry)


@inlined
def _write(windows: Windows, bundle: Bundle, states: Floats, path: Ints) -> None:
    for lane in range(WIDTH):
        start, end = core_of(windows, bundle, lane)
        own = path[bundle.lows[lane] :]
        for t in range(start, end):
            own[np.uint64(t)] = int(states[np.uint64(t * WIDTH + lane)])
        windows.first[bundle.windows[lane], 0] = states[start * WIDTH + lane]
        windows.after[bundle.windows[lane], 0] = states[end * WIDTH + lane]
