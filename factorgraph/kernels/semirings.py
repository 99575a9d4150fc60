"""The three kinds of arithmetic that kernels run in, and small loops that they share.

| mode    | zero | one | plus        | times | for                                  |
|---------|------|-----|-------------|-------|--------------------------------------|
| SUM     | 0    | 1   | +           | *     | sum-product on scaled linear numbers |
| LOG_SUM | -inf | 0   | log-sum-exp | +     | the same, where those could vanish   |
| MAX     | -inf | 0   | max         | +     | max-product                          |

LOG_SUM has no `plus` of its own: a kernel takes the maximum first, and then sums relative to it.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from factorgraph.kernels.jit import inlined
from factorgraph.kernels.simd import (
    WIDTH,
    Vector,
    above,
    fused,
    largest,
    load,
    maximum,
    minimum,
    smallest,
    splat,
    store,
)
from factorgraph.util.arrays import Floats

SUM, LOG_SUM, MAX = range(3)

Seen = tuple[Vector, Vector]
"""The `extremes` so far, lane by lane."""


@inlined
def plus(a: Vector, b: Vector, maximise: bool) -> Vector:
    return maximum(a, b) if maximise else a + b


@inlined
def times(a: Vector, b: Vector, logs: bool) -> Vector:
    return a + b if logs else a * b


@inlined
def plus_product(total: Vector, a: Vector, b: Vector, maximise: bool) -> Vector:
    """total plus a times b, for SUM or MAX."""
    return maximum(total, a + b) if maximise else fused(a, b, total)


@inlined
def as_int(number: Any) -> int:
    """A narrower integer as an int64, so that the functions that get it are compiled once."""
    return np.int64(number)  # type: ignore[return-value]


@inlined
def lesser(a: int, b: int) -> int:
    return a if a < b else b


@inlined
def fill(values: Floats, at: int, count: int, value: float) -> None:
    for i in range(0, count, WIDTH):
        store(values, at + i, count - i, splat(value))


@inlined
def extremes(values: Floats, at: int, count: int, zero: float) -> tuple[float, float]:
    """The least entry above `zero`, and the greatest."""
    seen = nothing_seen(zero)
    for i in range(0, count, WIDTH):
        seen = widened(seen, load(values, at + i, count - i, zero), zero)
    return smallest(seen[0]), largest(seen[1])


@inlined
def nothing_seen(zero: float) -> Seen:
    return splat(np.inf), splat(zero)


@inlined
def widened(seen: Seen, x: Vector, zero: float) -> Seen:
    low, high = seen
    return above(x, splat(zero), minimum(low, x), low), maximum(high, x)


def extremes_of(values: Floats, mode: int) -> tuple[float, float]:
    """`extremes`, for Python."""
    zero = 0.0 if mode == SUM else -np.inf
    return float(values.min(where=values > zero, initial=np.inf)), float(values.max())
