"""Unary scores that are sums of columns of tables, as in an HMM. Each column has `size` entries."""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.jit import kernel
from factorgraph.kernels.simd import WIDTH, load, splat, store
from factorgraph.util.arrays import Floats, Ragged


@kernel
def add_up(reads: Ragged, columns: Floats, size: int, unary: Floats) -> None:
    """Each position gets the sum of the columns that it reads."""
    for k in range(len(reads.ptr) - 1):
        for j in range(0, size, WIDTH):
            scores = splat(0.0)
            for i in range(np.uint64(reads.ptr[k]), np.uint64(reads.ptr[k + 1])):
                scores = scores + load(columns, reads.items[i] * size + j, size - j, 0.0)
            store(unary, k * size + j, size - j, scores)


@kernel
def hand_back(reads: Ragged, marginals: Floats, size: int, pitch: int, counts: Floats) -> None:
    """Add each position's marginal to the counts of its columns, whose rows hold whole vectors."""
    for k in range(len(reads.ptr) - 1):
        for i in range(np.uint64(reads.ptr[k]), np.uint64(reads.ptr[k + 1])):
            for j in range(0, size, WIDTH):
                at = reads.items[i] * pitch + j
                marginal = load(marginals, k * size + j, size - j, 0.0)
                store(counts, at, WIDTH, load(counts, at, WIDTH, 0.0) + marginal)
