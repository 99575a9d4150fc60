"""An affine layer on the rows of a CSR matrix. The layer is flat, with its bias as the last row."""

from __future__ import annotations

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from factorgraph.kernels.jit import inlined, kernel
from factorgraph.kernels.semirings import lesser
from factorgraph.kernels.simd import WIDTH, Vector, fused, load, prefetch, splat, store
from factorgraph.util.arrays import Floats

_AHEAD = 32  # entries

Index = TypeVar("Index", np.int32, np.int64)  # SciPy chooses by the size of the matrix


@kernel
def gather(
    ptr: NDArray[Index],
    columns: NDArray[Index],
    data: Floats,
    layer: Floats,
    size: int,
    out: Floats,
) -> None:
    """out = rows @ W + b."""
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
def scatter(
    ptr: NDArray[Index],
    columns: NDArray[Index],
    data: Floats,
    slope: Floats,
    size: int,
    out: Floats,
) -> None:
    """Add the gradient of the layer to `out`, given the gradient `slope` of its outputs."""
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
