"""An affine layer on dense or sparse rows, and its gradient.

Sparse rows times a few columns of float64 are most of a linear model's training, and SciPy's
loop is slow on rows that short; so that case has kernels.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from factorgraph.kernels.jit import inlined, kernel
from factorgraph.kernels.semirings import lesser
from factorgraph.kernels.simd import WIDTH, Vector, fused, load, prefetch, splat, store
from factorgraph.models.crf.inputs import Matrix, Reals
from factorgraph.util.arrays import Floats
from factorgraph.util.parallel import in_threads

_ROWS = 16_384  # to a kernel call
_AHEAD = 32  # entries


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
    if sparse.issparse(rows):
        out[:-1] = rows.T @ slope
    else:
        np.matmul(rows.T, slope, out=out[:-1])
    out[-1] = np.ones(len(slope), slope.dtype) @ slope


def add_affine_slope(rows: Matrix, slope: Floats, out: Reals) -> None:
    """The same in float64, added to `out`."""
    if sparse.issparse(rows):
        _scatter(rows.indptr, rows.indices, rows.data, slope.ravel(), out.shape[1], out.ravel())
    else:
        out[:-1] += rows.T @ slope
        out[-1] += np.ones(len(slope)) @ slope


@kernel
def _gather(
    ptr: NDArray[Any], columns: NDArray[Any], data: Floats, layer: Any, size: int, out: Any
) -> None:
    for r in range(len(ptr) - 1):
        for j in range(0, size, 3 * WIDTH):
            a, b, c = _load_three(layer, len(layer) - size + j, size - j)
            for i in range(np.uint64(ptr[r]), np.uint64(ptr[r + 1])):
                _fetch_ahead(layer, columns, i, size, j)
                x = splat(data[i])
                wa, wb, wc = _load_three(layer, columns[i] * size + j, size - j)
                a, b, c = fused(x, wa, a), fused(x, wb, b), fused(x, wc, c)
            _store_three(out, r * size + j, size - j, a, b, c)


@kernel
def _scatter(
    ptr: NDArray[Any], columns: NDArray[Any], data: Floats, slope: Any, size: int, out: Any
) -> None:
    for r in range(len(ptr) - 1):
        for j in range(0, size, 3 * WIDTH):
            a, b, c = _load_three(slope, r * size + j, size - j)
            wa, wb, wc = _load_three(out, len(out) - size + j, size - j)
            _store_three(out, len(out) - size + j, size - j, wa + a, wb + b, wc + c)
            for i in range(np.uint64(ptr[r]), np.uint64(ptr[r + 1])):
                _fetch_ahead(out, columns, i, size, j)
                x, at = splat(data[i]), columns[i] * size + j
                wa, wb, wc = _load_three(out, at, size - j)
                _store_three(out, at, size - j, fused(x, a, wa), fused(x, b, wb), fused(x, c, wc))


@inlined
def _load_three(array: Floats, at: int, count: int) -> tuple[Vector, Vector, Vector]:
    """Three vectors at a time keep a whole row in registers, for up to 24 labels."""
    return (
        load(array, at, count, 0.0),
        load(array, at + WIDTH, count - WIDTH, 0.0),
        load(array, at + 2 * WIDTH, count - 2 * WIDTH, 0.0),
    )


@inlined
def _store_three(array: Floats, at: int, count: int, a: Vector, b: Vector, c: Vector) -> None:
    store(array, at, count, a)
    if count > WIDTH:
        store(array, at + WIDTH, count - WIDTH, b)
        store(array, at + 2 * WIDTH, count - 2 * WIDTH, c)


@inlined
def _fetch_ahead(layer: Floats, columns: NDArray[Any], i: Any, size: int, j: int) -> None:
    """A rare feature's row is in no cache."""
    at = columns[lesser(int(np.int64(i)) + _AHEAD, len(columns) - 1)] * size + j
    for line in range(4):
        prefetch(layer, at + line * WIDTH)
