"""Arithmetic on vectors of millions of weights, in place and on our own threads.

NumPy's temporaries would cost more than the loss does, and BLAS's idle threads spin against ours.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from factorgraph.kernels.crf import spans
from factorgraph.kernels.crf.spans import SPAN
from factorgraph.models.crf.inputs import Reals
from factorgraph.util.arrays import Floats
from factorgraph.util.parallel import in_threads


def in_spans(function: Callable[..., Any], length: int, *arguments: Any) -> list[Any]:
    """`function(start, end, *arguments)` for spans that depend on the length alone."""

    def call(start: int) -> Any:
        return function(start, min(start + SPAN, length), *arguments)

    return in_threads(call, range(0, length, SPAN), None)


def products(matrix: Reals, vector: Floats) -> Floats:
    """matrix @ vector."""
    by_span = np.empty((-(-len(vector) // SPAN), len(matrix)))
    in_spans(spans.products, len(vector), matrix, vector, by_span)
    total: Floats = by_span.sum(axis=0)
    return total


def dot(a: Floats, b: Floats) -> float:
    return float(products(a[None], b)[0])


def combine(first: Floats, scale: float, shares: Reals, matrix: Reals, out: Floats) -> None:
    """out = scale * first + shares @ matrix. `out` may be `first`."""
    in_spans(spans.combine, len(out), first, float(scale), shares, matrix, out)


def multiply(a: Floats, b: Floats, out: Floats) -> None:
    in_spans(spans.multiply, len(out), a, b, out)
