"""Arithmetic in Python that rounds as compiled kernels do, to the last bit.

Compiled code takes logarithms from the C library, as `math` does and NumPy need not. It fuses a
product with a sum, and has its own `exp` for vectors.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from types import SimpleNamespace

import numpy as np

from factorgraph.kernels.vector_code import LEAST_EXPONENT, LOG_2, MAGIC, TAYLOR
from factorgraph.util.arrays import Floats


def _from_c(function: Callable[[float], float], ufunc: np.ufunc) -> Callable[[float], np.float64]:
    def call(x: float) -> np.float64:
        try:
            return np.float64(function(x))
        except (OverflowError, ValueError):  # the result is infinite or NaN, as NumPy gives it
            return np.float64(ufunc(x))

    return call


NUMPY = SimpleNamespace(**vars(np))
for _name in ("exp", "log", "log1p"):
    setattr(NUMPY, _name, _from_c(getattr(math, _name), getattr(np, _name)))


def _fused(a: float, b: float, c: float) -> float:
    """a * b + c in exact fractions, whose quotient Python rounds correctly."""
    if not (a and b and math.isfinite(a * b + c)):
        return a * b + c
    (p, q), (r, s), (t, u) = a.as_integer_ratio(), b.as_integer_ratio(), c.as_integer_ratio()
    return (p * r * u + t * q * s) / (q * s * u)


def fused(a: Floats, b: Floats, c: Floats) -> Floats:
    return np.array(list(map(_fused, a.tolist(), b.tolist(), c.tolist())))


def _exp(x: float) -> float:
    """The steps of `vector_code.exp`."""
    if not x > LEAST_EXPONENT:
        return 0.0
    if x == 0 or x > 709:  # the latter only in lanes that are not used
        return 1.0
    k = _fused(x, 1 / math.log(2), MAGIC) - MAGIC
    for part in LOG_2:
        x = _fused(k, -part, x)
    series = TAYLOR[0]
    for term in TAYLOR[1:]:
        series = _fused(series, x, term)
    return math.ldexp(series, int(k))


def exp(x: Floats) -> Floats:
    return np.array(list(map(_exp, x.tolist())))
