"""The three kinds of arithmetic that kernels run in, and small loops that they share."""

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

SUM = 0
"""Sum-product on scaled linear numbers."""
LOG_SUM = 1
"""Sum-product on logs, for where linear numbers could underflow."""
MAX = 2
"""Max-product on logs."""


@inlined
def plus(a: Vector, b: Vector, maximise: bool) -> Vector:
    return maximum(a, b) if maximise else a + b


@inlined
def times(a: Vector, b: Vector, logs: bool) -> Vector:
    return a + b if logs else a * b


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
        low, high = minimum(low, above(x, splat(zero), x, splat(np.inf))), maximum(high, x)
    return smallest(low), largest(high)


def extremes_of(values: Floats, mode: int) -> tuple[float, float]:
    """`extremes`, for Python."""
    zero = 0.0 if mode == SUM else -np.inf
    return float(values.min(where=values > zero, initial=np.inf)), float(values.max())
