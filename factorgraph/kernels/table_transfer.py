"""Moving numbers between the user's tables and the pruned, reordered ones that engines read."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from factorgraph.kernels.jit import kernel
from factorgraph.kernels.semirings import extremes
from factorgraph.kernels.simd import (
    WIDTH,
    exp,
    load,
    prefetch,
    store,
)
from factorgraph.util.arrays import Flags, Floats, IntMatrix, Ints, Ragged

_AHEAD = 24  # factors, whose places may lie anywhere

WIDEST_RANGE = 690.0
"""The most nats between a linear table's largest and smallest entry that isn't zero."""


class Layout(NamedTuple):
    """How each factor of the graph is rearranged."""

    scopes: Ragged
    sizes: Ints  # of the graph's variables
    rank: Ints  # axes go in rising rank
    first: Ints  # variable v keeps the `counts[v]` states from `states[first[v]]` on
    counts: Ints
    states: Ints


@kernel
def transfer(
    layout: Layout,
    factors: Ints,
    theirs: Ints,
    ours: Ints,
    original: Floats,
    packed: Floats,
    packing: bool,
    work: IntMatrix,
) -> None:
    """Add each factor's table at `original[theirs[i]]` to `packed[ours[i]]`, or the other way.

    `work` is (3, 64) of zeros.
    """
    scopes, sizes, rank, ptr, counts, states = layout
    axes, strides, digits = work[0], work[1], work[2]
    for i in range(len(factors)):
        if i + _AHEAD < len(factors):
            prefetch(packed, ours[i + _AHEAD])
            prefetch(packed, ours[i + _AHEAD] + WIDTH)
            for j in range(scopes.ptr[factors[i + _AHEAD]], scopes.ptr[factors[i + _AHEAD] + 1]):
                for by_variable in (sizes, rank, ptr, counts):
                    prefetch(by_variable, scopes.items[j])
        count = 0
        stride = 1
        base = theirs[i]
        at = ours[i]
        for j in range(scopes.ptr[factors[i] + 1] - 1, scopes.ptr[factors[i]] - 1, -1):
            v, place = scopes.items[j], count
            base += states[ptr[v]] * stride
            if rank[v] >= 0:
                while place and rank[axes[place - 1]] < rank[v]:
                    axes[place], strides[place] = axes[place - 1], strides[place - 1]
                    place -= 1
                axes[place], strides[place] = v, stride
                count += 1
            stride *= sizes[v]
        first, end = (ptr[axes[0]], ptr[axes[0]] + counts[axes[0]]) if count else (0, 1)
        while True:
            for s in range(first, end):
                source = base + (states[s] - states[first]) * strides[0] if count else base
                if packing:
                    packed[at] += original[source]
                else:
                    original[source] += packed[at]
                at += 1
            axis = 1
            while axis < count:
                v, old = axes[axis], digits[axis]
                digits[axis] = old + 1 if old + 1 < counts[v] else 0
                base += (states[ptr[v] + digits[axis]] - states[ptr[v] + old]) * strides[axis]
                if digits[axis]:
                    break
                axis += 1
            if axis >= count:
                break


@kernel
def arrangements(layout: Layout, sliced: Flags, starts: Ints, factors: Ints, out: Ragged) -> None:
    """A code for each axis of these factors: rows are equal only if the packed tables are.

    Tied factors stay alike if they lose no state, their axes are permuted alike, and the same
    ones are sliced.
    """
    scopes, sizes, rank, _, counts, _ = layout
    for i in range(len(factors)):
        scope = scopes.items[scopes.ptr[factors[i]] : scopes.ptr[factors[i] + 1]]
        for axis in range(len(scope)):
            v, place = scope[axis], 0
            for other in range(len(scope)):
                place += rank[scope[other]] < rank[v]
            code = (starts[factors[i]] * 64 + place) * 2 + sliced[v]
            out.items[out.ptr[i] + axis] = (
                code if rank[v] >= 0 and counts[v] >= sizes[v] else -1 - i
            )


@kernel
def normalise(ptr: Ints, logs: Floats, peaks: Floats, lows: Floats) -> None:
    """Shift each log table to a peak of 0.

    `lows` gets the exponential of its least finite entry, or 0 if that is too small to trust.
    """
    for t in range(len(peaks)):
        low, high = extremes(logs, ptr[t], ptr[t + 1] - ptr[t], -np.inf)
        if high == -np.inf:
            low = high = 0.0
        peaks[t], lows[t] = high, np.exp(low - high) if high - low < WIDEST_RANGE else 0.0
    for t in range(len(peaks)):  # apart, since a masked store would stall the next table's load
        table = logs[ptr[t] : ptr[t + 1]]
        for i in range(len(table)):
            table[i] -= peaks[t]


@kernel
def exponentiate(logs: Floats, out: Floats) -> None:
    """Like NumPy's exp, which slows down severalfold on -inf and on what underflows."""
    for i in range(0, len(logs), WIDTH):
        store(out, i, len(logs) - i, exp(load(logs, i, len(logs) - i, 0.0)))


@kernel
def fold(sources: Ints, targets: Ints, sizes: Ints, tables: Floats, unary: Floats) -> None:
    """Add `sizes[f]` numbers from `tables[sources[f]]` on to those from `unary[targets[f]]` on."""
    for f in range(len(sources)):
        if f + _AHEAD < len(sources):
            prefetch(unary, targets[f + _AHEAD])
            prefetch(unary, targets[f + _AHEAD] + sizes[f + _AHEAD] - 1)
        source, target = tables[sources[f] :], unary[targets[f] :]
        for s in range(sizes[f]):
            target[s] += source[s]


@kernel
def copy_gentle(source: Floats, out: Floats, limit: float) -> bool:
    """Copy, and say whether every entry is -inf or within the limit of 0. NaN is neither."""
    odd = 0
    for i in range(len(source)):
        x = out[i] = source[i]
        odd += 0 if (abs(x) <= limit) | (x == -np.inf) else 1
    return odd == 0
