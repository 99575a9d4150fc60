"""A step of Adam (Kingma and Ba, 2015) in float32, with an L2 `decay` and an L1 `pull`."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from factorgraph.kernels.jit import kernel

MEAN, SQUARE = 0.9, 0.999  # the memories of Adam's two averages

Singles = NDArray[np.float32]


@kernel
def adam(
    weights: Singles,
    slope: Singles,
    mean: Singles,
    square: Singles,
    rate: np.float32,
    decay: np.float32,
    pull: np.float32,
) -> None:
    # Unused weights decay towards float32's subnormal numbers, which are slow; so they stop short.
    tiny, zero = np.float32(1e-15), np.float32(0)
    for i in range(len(weights)):
        g = slope[i] + decay * weights[i]
        m = mean[i] + np.float32(1 - MEAN) * (g - mean[i])
        v = square[i] + np.float32(1 - SQUARE) * (g * g + tiny - square[i])
        own_rate = rate / (np.sqrt(v) + np.float32(1e-6))
        w = weights[i] - own_rate * m
        w -= max(-own_rate * pull, min(w, own_rate * pull))
        mean[i] = zero if abs(m) < tiny else m
        square[i] = v
        weights[i] = zero if abs(w) < tiny else w
