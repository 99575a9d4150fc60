"""The three kinds of arithmetic that kernels run in, and small loops that they share.

| mode    | zero | one | plus        | times | for                                  |
|---------|------|-----|-------------|-------|--------------------------------------|
| SUM     | 0    | 1   | +           | *     | sum-product on scaled linear numbers |
| LOG_SUM | -inf | 0   | log-sum-exp | +     | the same, where those could vanish   |
| MAX     | -inf | 0   | max         | +     | max-product                          |

LOG_SUM has no `plus` of its own: a kernel takes the maximum first, and then sums relative to it.
"""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.jit import inlined
from factorgraph.kernels.simd import (
    WIDTH,
    Vector,
    above,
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


@inlined
def plus(a: Vector, b: Vector, maximise: bool) -> Vector:
    return maximum(a, b) if maximise else a + b


@inlined
def times(a: Vector, b: Vector, logs: bool) -> Vector:
    return a + b if logs else a * b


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
    low, high = splat(np.inf), splat(zero)
    for i in range(0, count, WIDTH):
        x = load(values, at + i, count - i, zero)
        low = minimum(low, above(x, splat(zero), x, splat(np.inf)))
        high = maximum(high, x)
    return smallest(low), largest(high)


def extremes_of(values: Floats, mode: int) -> tuple[float, float]:
    """`extremes`, for Python."""
    zero = 0.0 if mode == SUM else -np.inf
    return float(values.min(where=values > zero, initial=np.inf)), float(values.max())
