"""The steps of OWL-QN, on the weights from `start` to `end`."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from factorgraph.kernels.jit import kernel, summing
from factorgraph.util.arrays import Floats

Signs = NDArray[np.int8]


@kernel
def choose_signs(
    start: int, end: int, point: Floats, slope: Floats, l1: float, signs: Signs, steepest: Floats
) -> None:
    for i in range(np.uint64(start), np.uint64(end)):
        sign = np.sign(point[i])
        if sign == 0 and abs(slope[i]) > l1:
            sign = -np.sign(slope[i])
        signs[i] = sign
        steepest[i] = slope[i] + l1 * sign if sign != 0 else 0.0


@kernel
def advance_within(
    start: int, end: int, point: Floats, step: Floats, length: float, signs: Signs, out: Floats
) -> None:
    for i in range(np.uint64(start), np.uint64(end)):
        moved = point[i] + length * step[i]
        out[i] = moved if moved * signs[i] > 0 else 0.0


@summing
def measure_step(
    start: int, end: int, old: Floats, new: Floats, steepest: Floats
) -> tuple[float, float]:
    change = size = 0.0
    for i in range(np.uint64(start), np.uint64(end)):
        change += steepest[i] * (new[i] - old[i])
        size += abs(new[i])
    return change, size
