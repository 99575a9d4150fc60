"""Windows side by side.

A window answers for its *core*, and runs over a margin on either side of that. Eight windows of
one length make a *bundle*. At its step t, a *row* has a vector for each state, whose lanes are the
windows. So with 3 states, state 1 of window 5 at step 2 is at (2 * 3 + 1) * 8 + 5.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from factorgraph.kernels.chain.sequences import Steps
from factorgraph.kernels.chain.step import with_term
from factorgraph.kernels.jit import inlined
from factorgraph.kernels.semirings import fill, lesser
from factorgraph.kernels.simd import (
    WIDTH,
    Four,
    Vector,
    above,
    load,
    load_halves,
    load_pairs,
    prefetch,
    shuffled,
    splat,
    store,
    store_pairs,
)
from factorgraph.util.arrays import FloatMatrix, Floats, Ints

_AHEAD = 96
_IS_ODD: Floats = np.tile([0.0, 1.0], WIDTH // 2)

Places = tuple[int, int, int, int, int, int, int, int]


class Table(NamedTuple):
    """The one table of transitions, for each direction. Its rows hold whole vectors."""

    onward: Steps
    back: Steps


class Windows(NamedTuple):
    """Window w has the core from `cuts[w]` to `cuts[w + 1]`, and a row in each other array."""

    cuts: Ints
    before: FloatMatrix  # a_k just before the core, which rests on a guess
    last: FloatMatrix  # a_k at the core's last position
    first: FloatMatrix  # the marginal or the best state at the core's first position
    after: FloatMatrix  # the same just after the core, which rests on a guess


class Bundle(NamedTuple):
    """Lane l runs the window `windows[l]` for `length` positions from `lows[l]`."""

    windows: Ints
    lows: Ints
    length: int


@inlined
def vector(values: Floats, i: int) -> Vector:
    return load(values, i * WIDTH, WIDTH, 0.0)


@inlined
def set_vector(values: Floats, i: int, x: Vector) -> None:
    store(values, i * WIDTH, WIDTH, x)


@inlined
def where(flags: Vector, a: Vector, b: Vector) -> Vector:
    """`a` in the lanes whose flag is positive, and `b` in the others."""
    return above(flags, splat(0.0), a, b)


@inlined
def scaled(n: Ints | Floats, by: int) -> Places:
    """The first eight numbers, each times `by`."""
    a, b, c, d = int(n[0]) * by, int(n[1]) * by, int(n[2]) * by, int(n[3]) * by
    return a, b, c, d, int(n[4]) * by, int(n[5]) * by, int(n[6]) * by, int(n[7]) * by


@inlined
def _transposed(a: Vector, b: Vector) -> tuple[Vector, Vector]:
    """(a0, b0, a2, b2, ...) and (a1, b1, a3, b3, ...). Doing this twice undoes it."""
    is_odd = vector(_IS_ODD, 0)
    return where(is_odd, shuffled(b, 0x00224466), a), where(is_odd, b, shuffled(a, 0x11335577))


@inlined
def _transposed_pairs(a: Vector, b: Vector) -> tuple[Vector, Vector]:
    """(a0, a1, b0, b1, a4, ...) and (a2, a3, b2, b3, a6, ...)."""
    is_odd = shuffled(vector(_IS_ODD, 0), 0x00110011)
    return where(is_odd, shuffled(b, 0x01014545), a), where(is_odd, b, shuffled(a, 0x23236767))


@inlined
def to_lanes(source: Floats, p: Places, at: int, size: int, rows: Floats, first: int) -> None:
    """Lane l of the vectors from `first` on gets the `size` entries from `source[p[l] + at]` on."""
    for i in range(0, size - 3, 4):
        j = at + i
        a, b = _transposed(
            load_halves(source, p[0] + j, p[4] + j), load_halves(source, p[1] + j, p[5] + j)
        )
        c, d = _transposed(
            load_halves(source, p[2] + j, p[6] + j), load_halves(source, p[3] + j, p[7] + j)
        )
        (a, c), (b, d) = _transposed_pairs(a, c), _transposed_pairs(b, d)
        set_four(rows, first + i, (a, b, c, d))
    for pair in range(size & -4, size, 2):
        i = lesser(pair, size - 2)  # The last pair of an odd number overlaps the one before.
        j = at + i
        one, two = _transposed(
            load_pairs(source, p[0] + j, p[2] + j, p[4] + j, p[6] + j),
            load_pairs(source, p[1] + j, p[3] + j, p[5] + j, p[7] + j),
        )
        set_vector(rows, first + i, one)
        set_vector(rows, first + i + 1, two)


@inlined
def prefetch_lanes(array: Floats, p: Places, at: int, size: int) -> None:
    for i in range(at, at + size, WIDTH):
        for place in p:
            prefetch(array, place + i)


@inlined
def read_scores(unary: Floats, p: Places, at: int, size: int, rows: Floats) -> None:
    """The row of one step's unary scores. Meanwhile later ones are fetched."""
    prefetch_lanes(unary, p, at + _AHEAD, size)
    to_lanes(unary, p, at, size, rows, at)


@inlined
def from_lanes(target: Floats, p: Places, at: int, size: int, rows: Floats, first: int) -> None:
    """The way back from `to_lanes`."""
    for pair in range(0, size, 2):
        i = lesser(pair, size - 2)
        j = at + i
        even, odd = _transposed(vector(rows, first + i), vector(rows, first + i + 1))
        store_pairs(target, even, p[0] + j, p[2] + j, p[4] + j, p[6] + j)
        store_pairs(target, odd, p[1] + j, p[3] + j, p[5] + j, p[7] + j)


@inlined
def copy_lane(rows: Floats, t: int, lane: int, size: int, out: Floats) -> None:
    for i in range(size):
        out[np.uint64(i)] = rows[np.uint64((t * size + i) * WIDTH + lane)]


@inlined
def send(steps: Steps, size: int, logs: bool, rows: Floats, at: int, m: Floats) -> None:
    """m[j] = the sum or the maximum over i of rows[at + i] times table[i, j], four j at a time."""
    table, one = steps.logs if logs else steps.linear, steps.one
    for j in range(0, size, 4):
        m0 = m1 = m2 = m3 = splat(-np.inf if logs else 0.0)
        for i in range(size):
            a, entry = vector(rows, at + i), i * steps.pitch + j
            m0 = with_term(m0, a, splat(table[np.uint64(entry)]), logs, one)
            m1 = with_term(m1, a, splat(table[np.uint64(entry + 1)]), logs, one)
            m2 = with_term(m2, a, splat(table[np.uint64(entry + 2)]), logs, one)
            m3 = with_term(m3, a, splat(table[np.uint64(entry + 3)]), logs, one)
        set_four(m, j, (m0, m1, m2, m3))


@inlined
def set_four(values: Floats, i: int, four: Four) -> None:
    set_vector(values, i, four[0])
    set_vector(values, i + 1, four[1])
    set_vector(values, i + 2, four[2])
    set_vector(values, i + 3, four[3])


@inlined
def sequence_at(ptr: Ints, k: int) -> int:
    low, high = 0, len(ptr) - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if ptr[middle] <= k else (low, middle)
    return low


@inlined
def mark_beginnings(ptr: Ints, bundle: Bundle, begins: Floats) -> None:
    """A vector for each step, with 1 where a sequence begins. One does at each end of a window."""
    fill(begins, 0, bundle.length * WIDTH, 0.0)
    set_vector(begins, 0, splat(1.0))
    set_vector(begins, bundle.length, splat(1.0))
    for lane in range(WIDTH):
        low = bundle.lows[lane]
        q = sequence_at(ptr, low) + 1
        while ptr[q] < low + bundle.length:
            begins[(ptr[q] - low) * WIDTH + lane] = 1.0
            q += 1


@inlined
def core_of(windows: Windows, bundle: Bundle, lane: int) -> tuple[int, int]:
    """Its first step, and the one after its last."""
    w, low = bundle.windows[lane], bundle.lows[lane]
    return windows.cuts[w] - low, windows.cuts[w + 1] - low


@inlined
def record_seams(windows: Windows, bundle: Bundle, size: int, a: Floats) -> None:
    """Keep what the forward pass found at both ends of each core."""
    for lane in range(WIDTH):
        start, end = core_of(windows, bundle, lane)
        if start:
            copy_lane(a, start - 1, lane, size, windows.before[bundle.windows[lane]])
        copy_lane(a, end - 1, lane, size, windows.last[bundle.windows[lane]])
