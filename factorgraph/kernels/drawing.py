"""Drawing one of several states, by the inverse of their cumulative distribution."""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.jit import inlined
from factorgraph.util.arrays import Floats


@inlined
def draw_from_weights(weights: Floats, chance: float) -> int:
    """A state in proportion to its weight, for a `chance` that is uniform on [0, 1)."""
    total = 0.0
    for s in range(len(weights)):
        total += weights[s]
    return _last_reached(weights, chance * total)


@inlined
def draw_from_logs(logs: Floats, chance: float) -> int:
    """The same for log weights, which it overwrites."""
    peak, total = -np.inf, 0.0
    for s in range(len(logs)):
        peak = logs[s] if logs[s] > peak else peak
    for s in range(len(logs)):
        logs[s] = np.exp(logs[s] - peak) if logs[s] > -np.inf else 0.0
        total += logs[s]
    return _last_reached(logs, chance * total)


@inlined
def _last_reached(weights: Floats, left: float) -> int:
    """The last state with any weight that `left` reaches, so rounding can't give one with none."""
    state = 0
    for s in range(len(weights)):  # no branch, since none could be predicted
        state = s if (left >= 0) & (weights[s] > 0) else state
        left -= weights[s]
    return state
