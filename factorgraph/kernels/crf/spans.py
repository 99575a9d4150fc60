"""Arithmetic on the entries from `start` to `end` of long vectors, for L-BFGS."""

from __future__ import annotations

from typing import Annotated, TypeVar

import numpy as np
from numpy.typing import NDArray

from factorgraph.kernels.jit import kernel, summing
from factorgraph.util.arrays import FloatMatrix, Floats

SPAN = 2**16  # entries to a call: a vector's stay in the cache while a matrix's rows pass by
_TILE = 2**10  # those that stay in the first cache

Real = TypeVar("Real", np.float32, np.float64)


@summing
def products(
    start: int, end: int, matrix: Annotated[NDArray[Real], 2], vector: Floats, out: FloatMatrix
) -> None:
    part = vector[start:end]
    for r in range(len(matrix)):
        row, total = matrix[r, start:end], 0.0
        for i in range(len(part)):
            total += row[i] * part[i]
        out[start // SPAN, r] = total


@kernel
def combine(
    start: int,
    end: int,
    first: Floats,
    scale: float,
    shares: Floats,
    matrix: Annotated[NDArray[Real], 2],
    out: Floats,
) -> None:
    for at in range(start, end, _TILE):
        stop = min(at + _TILE, end)
        part = out[at:stop]
        for i in range(np.uint64(at), np.uint64(stop)):  # unsigned, so that no index can wrap
            out[i] = scale * first[i]
        for r in range(len(matrix)):
            row, share = matrix[r, at:stop], shares[r]
            for i in range(len(part)):
                part[i] += share * row[i]


@kernel
def multiply(start: int, end: int, a: Floats, b: Floats, out: Floats) -> None:
    left, right, part = a[start:end], b[start:end], out[start:end]
    for i in range(len(part)):
        part[i] = left[i] * right[i]


@kernel
def differences(
    start: int,
    end: int,
    old: Floats,
    new: Floats,
    old_slope: Floats,
    new_slope: Floats,
    only_moved: bool,
    step: NDArray[Real],
    change: NDArray[Real],
    precise_change: Floats,
) -> None:
    """With `only_moved`, the weights that stayed at zero tell nothing of the curvature."""
    for i in range(np.uint64(start), np.uint64(end)):
        s, y = new[i] - old[i], new_slope[i] - old_slope[i]
        y = 0.0 if only_moved and s == 0 else y
        step[i], change[i], precise_change[i] = s, y, y


@kernel
def adapt(
    start: int,
    end: int,
    doubts: Annotated[Floats, 3],
    units: Floats,
    ridge: float,
    least: float,
    out: FloatMatrix,
) -> None:
    for column in range(start, end):
        row, unit = out[column], units[column]
        for label in range(len(row)):
            row[label] = 0.0
        for part in doubts[:, column]:
            for label in range(len(row)):
                row[label] += part[label]
        for label in range(len(row)):
            plain = row[label] / unit + least  # as if the feature were an indicator
            row[label] = np.sqrt(ridge + plain) / (ridge + unit * plain)
