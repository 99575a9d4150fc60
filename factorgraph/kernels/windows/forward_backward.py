"""`textbook.forward_backward` on bundles of windows. With m the message that arrives at k:

    g_k[i] = exp(unary[k, i]) / s_k           s_k makes a_k = m * g_k sum to 1
    next m[j] = sum_i a_k[i] * table[i, j]
    b_k[i] = sum_j table[i, j] * r_{k+1}[j]   where r_k = g_k * b_k

A marginal is a_k * b_k, and a pair's is a_k[i] * table[i, j] * r_{k+1}[j].

Linear numbers will do while s_k, and every entry of m that isn't a true zero, stay above `SAFE`.
To tell true zeros from the others, all else is raised to `FLOOR` as it goes into m. The way back
needs no check, since r_k is a marginal divided by m.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from factorgraph.kernels.chain.sequences import Sequences
from factorgraph.kernels.chain.step import SAFE
from factorgraph.kernels.jit import inlined, kernel
from factorgraph.kernels.semirings import fill, lesser
from factorgraph.kernels.simd import (
    WIDTH,
    above,
    exp,
    fused,
    log,
    maximum,
    minimum,
    smallest,
    splat,
)
from factorgraph.kernels.windows.lanes import (
    Bundle,
    Table,
    Windows,
    copy_lane,
    core_of,
    from_lanes,
    mark_beginnings,
    prefetch_lanes,
    read_scores,
    record_seams,
    scaled,
    send,
    sequence_at,
    set_four,
    set_vector,
    vector,
    where,
)
from factorgraph.util.arrays import FloatMatrix, Floats, IntMatrix, Ints

FLOOR = 1e-150
"""Its square is still a float, and beside `SAFE` it rounds away."""

TILE = 16
"""Marginals are written, and pairs are counted, for so many steps at a time."""


class SumWork(NamedTuple):
    """Room for one bundle."""

    a: Floats  # a row for each step
    g: Floats  # the same; the way back turns it into r
    m: Floats  # one row, which is b on the way back
    tile: Floats  # TILE rows
    pairs: Floats  # a row for each state, with three vectors to spare
    begins: Floats  # a vector for each step
    scalars: Floats  # the same: log s_k on the way forward, and a weight on the way back


class Sums(NamedTuple):
    """The results. Without room for `marginals` there is no way back, and `pairs` may have none."""

    log_z: Floats  # the share of window w in sequence q is at w + q
    marginals: Floats
    pairs: FloatMatrix  # for each window, the sum of a_k[i] * r_{k+1}[j]
    weights: Floats  # if there are any, each multiplies its sequence's marginals and pairs


@kernel
def sums(
    chain: Sequences, table: Table, windows: Windows, bundles: IntMatrix, work: SumWork, out: Sums
) -> bool:
    """Write the cores' results. Returns False, at once, if linear numbers won't do.

    A row of `bundles` has the fields of a `Bundle`, end to end.
    """
    for row in bundles:
        bundle = Bundle(row[:WIDTH], row[WIDTH:], row[-1])
        mark_beginnings(chain.ptr, bundle, work.begins)
        # A constant size gives each of the commonest a loop of its own, unrolled.
        if chain.size == 2:
            is_safe = _both_ways(chain, 2, table, windows, bundle, work, out)
        elif chain.size == 4:
            is_safe = _both_ways(chain, 4, table, windows, bundle, work, out)
        else:
            is_safe = _both_ways(chain, chain.size, table, windows, bundle, work, out)
        if not is_safe:
            return False
    return True


@inlined
def _both_ways(
    chain: Sequences,
    size: int,
    table: Table,
    windows: Windows,
    bundle: Bundle,
    work: SumWork,
    out: Sums,
) -> bool:
    if not _forward(chain.unary, size, table, bundle, work):
        return False
    record_seams(windows, bundle, size, work.a)
    _trade_scalars(chain.ptr, windows, bundle, work.scalars, out)
    if not len(out.marginals):
        return True
    fill(work.pairs, 0, len(work.pairs), 0.0)
    fill(work.g, bundle.length * size * WIDTH, (size + 3) * WIDTH, 0.0)
    for end in range(bundle.length, 0, -TILE):
        start = max(end - TILE, 0)
        _backward(size, table, bundle, start, end, work, out)
        _write(size, windows, bundle, start, end, work, out)
        if out.pairs.size:
            _count(size, start, end, work)
    if out.pairs.size:
        _write_pairs(size, bundle, work.pairs, out.pairs)
    return True


@inlined
def _forward(unary: Floats, size: int, table: Table, bundle: Bundle, work: SumWork) -> bool:
    a, g, m, sent = work.a, work.g, work.m, work.tile
    places, zero, one = scaled(bundle.lows, size), splat(0.0), splat(1.0)
    least, peak = one, splat(table.onward.peaks[0])
    for t in range(bundle.length):
        at, begins, shift, mass = t * size, vector(work.begins, t), splat(-np.inf), zero
        read_scores(unary, places, at, size, g)
        for i in range(size):
            shift = maximum(shift, vector(g, at + i))
        for i in range(size):
            score, arriving = vector(g, at + i), where(begins, one, vector(m, i))
            weight = where(arriving, exp(score - shift), zero)
            least = where(arriving, minimum(arriving, least), least)
            floor = above(score, splat(-np.inf), splat(FLOOR), zero)
            set_vector(sent, i, where(arriving, floor, zero))
            set_vector(g, at + i, weight)
            set_vector(a, at + i, arriving * weight)
            mass = mass + arriving * weight
        inverse, least = one / mass, minimum(mass, least)
        for i in range(size):
            share = vector(a, at + i) * inverse
            set_vector(a, at + i, share)
            set_vector(g, at + i, vector(g, at + i) * inverse)
            set_vector(sent, i, maximum(share, vector(sent, i)))
        send(table.onward, size, False, sent, 0, m)
        set_vector(work.scalars, t, shift + log(mass) + where(begins, zero, peak))
    return smallest(least) > SAFE


@inlined
def _trade_scalars(ptr: Ints, windows: Windows, bundle: Bundle, scalars: Floats, out: Sums) -> None:
    """Add up each log s_k of the cores, and put weights in their place. Margins weigh nothing."""
    for lane in range(WIDTH):
        w, low = bundle.windows[lane], bundle.lows[lane]
        start, end = core_of(windows, bundle, lane)
        for t in range(start):
            scalars[t * WIDTH + lane] = 0.0
        for t in range(end, bundle.length):
            scalars[t * WIDTH + lane] = 0.0
        q = sequence_at(ptr, low + start)
        while start < end:
            stop = lesser(ptr[q + 1] - low, end)
            total, weight = 0.0, out.weights[q] if len(out.weights) else 1.0
            for t in range(start, stop):
                total += scalars[np.uint64(t * WIDTH + lane)]
                scalars[np.uint64(t * WIDTH + lane)] = weight
            out.log_z[w + q] = total
            start, q = stop, q + 1


@inlined
def _backward(
    size: int, table: Table, bundle: Bundle, start: int, end: int, work: SumWork, out: Sums
) -> None:
    """Put these steps' marginals in the tile, and weigh their a_k for `_count`."""
    a, g, b, tile = work.a, work.g, work.m, work.tile
    places, zero, one = scaled(bundle.lows, size), splat(0.0), splat(1.0)
    for t in range(end - 1, start - 1, -1):
        at, is_last, mass = t * size, vector(work.begins, t + 1), zero
        prefetch_lanes(out.marginals, places, at - TILE * size, size)
        send(table.back, size, False, g, at + size, b)
        for i in range(size):
            arriving = where(is_last, one, vector(b, i))
            set_vector(g, at + i, vector(g, at + i) * arriving)
            product = vector(a, at + i) * arriving
            set_vector(b, i, product)
            mass = mass + product
        inverse = one / mass
        of_pairs = where(is_last, zero, inverse * vector(work.scalars, t))
        for i in range(size):
            set_vector(tile, (t - start) * size + i, vector(b, i) * inverse)
            set_vector(a, at + i, vector(a, at + i) * of_pairs)


@inlined
def _write(
    size: int, windows: Windows, bundle: Bundle, start: int, end: int, work: SumWork, out: Sums
) -> None:
    """Write those of the tile's marginals that lie in the cores."""
    tile, is_inside = work.tile, True
    for lane in range(WIDTH):
        first, after = core_of(windows, bundle, lane)
        is_inside &= first <= start and end <= after
        if start <= first < end:
            copy_lane(tile, first - start, lane, size, windows.first[bundle.windows[lane]])
        if start <= after < end:
            copy_lane(tile, after - start, lane, size, windows.after[bundle.windows[lane]])
    if len(out.weights):
        for t in range(start, end):
            for i in range((t - start) * size, (t - start + 1) * size):
                set_vector(tile, i, vector(tile, i) * vector(work.scalars, t))
    if is_inside:
        places = scaled(bundle.lows, size)
        from_lanes(out.marginals, places, start * size, (end - start) * size, tile, 0)
        return
    for lane in range(WIDTH):
        first, after = core_of(windows, bundle, lane)
        for t in range(max(start, first), lesser(end, after)):
            copy_lane(tile, t - start, lane, size, out.marginals[(bundle.lows[lane] + t) * size :])


@inlined
def _count(size: int, start: int, end: int, work: SumWork) -> None:
    """pairs[i, j] += a_k[i] * r_{k+1}[j] over these steps, four j at a time."""
    a, r, pairs = work.a, work.g, work.pairs
    for i in range(size):
        for j in range(0, size, 4):
            cell = i * (size + 3) + j
            p0, p1 = vector(pairs, cell), vector(pairs, cell + 1)
            p2, p3 = vector(pairs, cell + 2), vector(pairs, cell + 3)
            for t in range(start, end):
                left, right = vector(a, t * size + i), (t + 1) * size + j
                p0 = fused(left, vector(r, right), p0)
                p1 = fused(left, vector(r, right + 1), p1)
                p2 = fused(left, vector(r, right + 2), p2)
                p3 = fused(left, vector(r, right + 3), p3)
            set_four(pairs, cell, (p0, p1, p2, p3))


@inlined
def _write_pairs(size: int, bundle: Bundle, pairs: Floats, out: FloatMatrix) -> None:
    for lane in range(WIDTH):
        own = out[bundle.windows[lane]]
        for i in range(size):
            copy_lane(pairs[i * (size + 3) * WIDTH :], 0, lane, size, own[i * size :])
