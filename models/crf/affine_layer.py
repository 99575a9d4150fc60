"""An affine layer on dense or sparse rows, and its gradient.

Sparse rows times a few columns of float64 are most of a linear model's training, and SciPy's
loop is slow on rows that short; so that case has kernels.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from factorgraph.kernels.jit import kernel
from factorgraph.kernels.simd import WIDTH, load, splat, store
from factorgraph.models.crf.inputs import Matrix, Reals
from factorgraph.util.arrays import Floats
from factorgraph.util.parallel import in_threads

_ROWS = 16_384  # to a kernel call


def affine(rows: Matrix, layer: Reals) -> Reals:
    """rows @ W + b, for a layer that is W with b as its last row."""
    if not sparse.issparse(rows) or layer.dtype != np.float64:
        result: Reals = rows @ layer[:-1]
        result += layer[-1]
        return result
    rows = rows.tocsr()
    size = layer.shape[1]
    result = np.empty((rows.shape[0], size))
    data = rows.data.astype(np.float64, copy=False)

    def part(start: int) -> None:
        ptr = rows.indptr[start : start + _ROWS + 1]
        out = result[start:].ravel()
        _gather(ptr, rows.indices, data, layer.ravel(), size, out)

    in_threads(part, range(0, len(result), _ROWS), None)
    return result


def affine_slope(rows: Matrix, slope: Reals, out: Reals) -> None:
    """Write the layer's gradient to `out`, given the gradient `slope` of its outputs."""
    if not sparse.issparse(rows):
        np.matmul(rows.T, slope, out=out[:-1])
    elif out.dtype != np.float64:
        out[:-1] = rows.T @ slope
    else:
        out[:] = 0
        _scatter(rows.indptr, rows.indices, rows.data, slope.ravel(), out.shape[1], out.ravel())
    out[-1] = np.ones(len(slope), slope.dtype) @ slope


@kernel
def _gather(
    ptr: NDArray[Any], columns: NDArray[Any], data: Floats, layer: Any, size: int, out: Any
) -> None:
    for r in range(len(ptr) - 1):
        for j in range(0, size, WIDTH):
            total = load(layer, len(layer) - size + j, size - j, 0.0)
            for i in range(ptr[r], ptr[r + 1]):
                total = total + splat(data[i]) * load(layer, columns[i] * size + j, size - j, 0.0)
            store(out, r * size + j, size - j, total)


@kernel
def _scatter(
    ptr: NDArray[Any], columns: NDArray[Any], data: Floats, slope: Any, size: int, out: Any
) -> None:
    for r in range(len(ptr) - 1):
        for j in range(0, size, WIDTH):
            row = load(slope, r * size + j, size - j, 0.0)
            for i in range(ptr[r], ptr[r + 1]):
                at = columns[i] * size + j
                store(out, at, size - j, load(out, at, size - j, 0.0) + splat(data[i]) * row)
