"""Reading beliefs off the tables of a finished run. A batch's row is each table's last axis."""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.contraction.program import LINEAR, LOGS, Memory
from factorgraph.kernels.jit import inlined, kernel
from factorgraph.kernels.simd import WIDTH, above, exp, load, maximum, splat, store
from factorgraph.util.arrays import Floats, Ints


@kernel
def collect(
    memory: Memory,
    tables: Ints,
    targets: Ints,
    index: Ints,
    weights: Floats,
    out: Floats,
    pitch: int,
) -> None:
    """Normalise each table for each row of the batch, and add it to `out` from `targets[i]` on.

    A target has a place for each row, `pitch` apart from the next target's. `index`, if given,
    renumbers the targets. Each row counts `weights[row]` times.
    """
    batch_size = len(weights)
    for i in range(len(tables)):
        table = memory.tables[tables[i]]
        values, size = memory.arena[table["address"] :], table["cells"] // batch_size
        if table["form"] == LOGS:
            _to_linear(values, size, batch_size)
            table["form"] = LINEAR
        if batch_size == 1:  # and so is the pitch
            _collect_one(values, size, targets[i], index, weights[0], out)
            continue
        for row in range(0, batch_size, WIDTH):
            left, mass = batch_size - row, splat(0.0)
            for s in range(size):
                mass = mass + load(values, s * batch_size + row, left, 0.0)
            mass, weight = above(mass, splat(0.0), mass, splat(1.0)), load(weights, row, left, 0.0)
            for s in range(size):
                at = (index[targets[i] + s] if len(index) else targets[i] + s) * pitch + row
                belief = weight * (load(values, s * batch_size + row, left, 0.0) / mass)
                store(out, at, left, load(out, at, left, 0.0) + belief)


@inlined
def _collect_one(
    values: Floats, size: int, first: int, index: Ints, weight: float, out: Floats
) -> None:
    mass = 0.0
    for s in range(size):
        mass += values[s]
    if mass > 0:
        for s in range(size):
            target = index[first + s] if len(index) else first + s
            out[target] += weight * (values[s] / mass)


@inlined
def _to_linear(values: Floats, size: int, batch_size: int) -> None:
    """With a peak of 1 in each row of the batch."""
    for row in range(0, batch_size, WIDTH):
        left, peak = batch_size - row, splat(-np.inf)
        for s in range(size):
            peak = maximum(peak, load(values, s * batch_size + row, left, -np.inf))
        for s in range(size):
            at = s * batch_size + row
            store(values, at, left, exp(load(values, at, left, -np.inf) - peak))
