"""Viterbi's way back, which is the second loop of `textbook.viterbi`."""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.chain.sequences import Sequences, Steps, ends_of, table_of
from factorgraph.kernels.chain.step import PANEL
from factorgraph.kernels.jit import inlined, kernel
from factorgraph.kernels.semirings import lesser
from factorgraph.kernels.simd import (
    WIDTH,
    above,
    largest,
    load,
    maximum,
    minimum,
    prefetch,
    smallest,
    splat,
    total,
)
from factorgraph.util.arrays import Floats, Ints

_LANES: Floats = np.arange(WIDTH, dtype=np.float64)
_NIBBLES: Floats = np.power(16.0, _LANES)


@kernel
def trace_back(
    chain: Sequences,
    steps: Steps,
    back: Steps,
    way: int,
    q: int,
    start: int,
    end: int,
    best: Floats,
    path: Ints,
) -> None:
    """Follow the a_k of a MAX pass along `steps` from `start`; `way` and `back` go against it.

    Unless `start` begins a sequence, the position before it must already have its state.
    """
    size, k = chain.size, start
    while k != end:
        first, _, stop = ends_of(chain, q, way, end)
        if k == first:
            path[k] = _best_state(best, k * size, best, -1, size, size)
            k += way
        place = k, stop, way, -q - 1 if way > 0 else -q
        # A constant room gives each common case a loop of its own, unrolled.
        if size <= 4:
            _follow(size, 4, steps, back, place, best, path)
        elif size <= WIDTH:
            _follow(size, WIDTH, steps, back, place, best, path)
        elif size <= PANEL:
            _follow(size, PANEL, steps, back, place, best, path)
        else:
            _follow(size, size, steps, back, place, best, path)
        k, q = stop, q + way


@inlined
def _follow(
    size: int,
    room: int,
    steps: Steps,
    back: Steps,
    place: tuple[int, int, int, int],
    best: Floats,
    path: Ints,
) -> None:
    k, stop, way, to_step = place
    state = path[k - way]
    while k != stop:
        table = table_of(steps, k + to_step) * size
        if room <= WIDTH:
            choices = _best_for_each(best, k * size, steps, table * steps.pitch, size, room)
            state = choices >> 4 * state & 7
        else:
            for j in range(0, room, WIDTH):
                prefetch(best, (k + 16 * way) * size + j)
            state = _best_state(best, k * size, back.logs, (table + state) * back.pitch, size, room)
        path[np.uint64(k)] = state
        k += way


@inlined
def _best_state(best: Floats, at: int, entries: Floats, row: int, size: int, room: int) -> int:
    """The first i with the greatest best[at + i] + entries[row + i]. A row of -1 adds nothing."""
    count, top = size if row >= 0 else 0, splat(-np.inf)
    for j in range(0, room, WIDTH):
        scores = load(best, at + j, size - j, -np.inf) + load(entries, row + j, count - j, 0.0)
        top = maximum(top, scores)
    top, first = splat(largest(top)), splat(size - 1)
    for j in range(0, room, WIDTH):  # no branch, since it could not be predicted
        scores = load(best, at + j, size - j, -np.inf) + load(entries, row + j, count - j, 0.0)
        numbers = splat(j) + load(_LANES, 0, WIDTH, 0.0)
        first = above(top, scores, first, minimum(first, numbers))
    return int(smallest(first))


@inlined
def _best_for_each(best: Floats, at: int, steps: Steps, table: int, size: int, room: int) -> int:
    """`_best_state` for every state that may follow, in four bits each: none waits for the path."""
    top, choice = splat(-np.inf), splat(0.0)
    for i in range(room):
        row = lesser(i, size - 1)
        scores = splat(best[np.uint64(at + row)]) + load(
            steps.logs, table + row * steps.pitch, size, 0.0
        )
        choice, top = above(scores, top, splat(i), choice), maximum(scores, top)
    return int(total(choice * load(_NIBBLES, 0, WIDTH, 0.0)))
