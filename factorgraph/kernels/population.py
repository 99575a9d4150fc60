"""A population of partial assignments, a row for each, that gain a variable at a time."""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.drawing import draw_from_logs
from factorgraph.kernels.jit import kernel
from factorgraph.util.arrays import Flags, FloatMatrix, Floats, IntMatrix, Ints


@kernel
def hand_down(rows: IntMatrix, parents: Ints, first: int, slots: Ints, taken: Flags) -> None:
    """Give each child a row with its parent's columns from `first` on. `taken` starts all False.

    A first child stays in its parent's row where it can, so few rows are copied. The parents
    2, 2, 0, 5 give the `slots` 2, 1, 0, 3.
    """
    for child in range(len(parents)):
        parent = parents[child]
        stays = parent < len(parents) and not taken[parent]
        slots[child] = parent if stays else -1
        if stays:
            taken[parent] = True
    free = 0
    for child in range(len(parents)):
        if slots[child] < 0:
            while taken[free]:
                free += 1
            slots[child], taken[free] = free, True
            source, target = rows[parents[child], first:], rows[free, first:]
            for i in range(len(source)):
                target[i] = source[i]


@kernel
def draw_states(
    gains: FloatMatrix,
    chance: Floats,
    rows: IntMatrix,
    v: int,
    weights: FloatMatrix,
    log_z: Floats,
    effective: Floats,
) -> None:
    """Draw each row's state of v by its log `gains`, and multiply its weight by their sum.

    `weights` is (islands, rows of each). Their mean on an island moves into its `log_z`, and
    `effective` gets how many even weights they are worth.
    """
    each = weights.shape[1]
    for island in range(len(log_z)):
        own, highest = weights[island], -np.inf
        for i in range(each):
            r = island * each + i
            peak = -np.inf
            for gain in gains[r]:
                peak = gain if gain > peak else peak
            rows[r, v], mass = draw_from_logs(gains[r], chance[r]), 0.0
            for weight in gains[r]:
                mass += weight
            own[i] = np.log(own[i] * mass) + peak if own[i] * mass > 0 else -np.inf
            highest = max(highest, own[i])
        total = squares = 0.0
        for i in range(each):
            own[i] = np.exp(own[i] - highest) if own[i] > -np.inf else 0.0
            total, squares = total + own[i], squares + own[i] ** 2
        log_z[island] += highest + np.log(total / each) if total else -np.inf
        effective[island] = total**2 / squares if total else 0.0
        for i in range(each):
            own[i] *= each / total if total else 0.0
