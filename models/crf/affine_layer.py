"""An affine layer on dense or sparse rows, and its gradient.

Sparse rows times a few columns of float64 are most of a linear model's training, and SciPy's
loop is slow on rows that short; so that case has kernels.
"""

from __future__ import annotations

from typing import cast

import numpy as np
from scipy import sparse

from factorgraph.kernels.crf.sparse_layer import gather, scatter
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
    scores = np.empty((rows.shape[0], size))
    data, weights = (x.astype(np.float64, copy=False).ravel() for x in (rows.data, layer))

    def part(start: int) -> None:
        ptr = rows.indptr[start : start + _ROWS + 1]
        gather(ptr, rows.indices, data, weights, size, scores[start:].ravel())

    in_threads(part, range(0, len(scores), _ROWS), None)
    return scores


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
        flat = cast(Floats, out.ravel())
        scatter(rows.indptr, rows.indices, rows.data, slope.ravel(), out.shape[1], flat)
    else:
        out[:-1] += rows.T @ slope
        out[-1] += np.ones(len(slope)) @ slope
