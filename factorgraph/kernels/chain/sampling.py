"""Drawing paths from a chain's forward messages: forward filtering, backward sampling.

p(y_k = i | y_{k+1} = j) is proportional to a_k[i] * table[i, j]
"""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.chain.sequences import Sequences, Steps, table_of
from factorgraph.kernels.jit import kernel
from factorgraph.util.arrays import Flags, Floats, IntMatrix


@kernel
def draw_back(
    chain: Sequences,
    backward: Steps,
    q: int,
    first: int,
    chance: Floats,
    forward: Floats,
    in_logs: Flags,
    paths: IntMatrix,
    weights: Floats,
) -> None:
    """Make a draw for each uniform number in `chance`, from draw number `first`, in sequence q, on.

    `paths` is (samples, positions). Draws go by sequence, then by sample, then backwards: for two
    samples of lengths 2 and 1, to [0, 1], [0, 0], [1, 1], [1, 0], [0, 2], [1, 2].
    """
    size, ptr = chain.size, chain.ptr
    for n in range(len(chance)):
        if first + n == len(paths) * ptr[q + 1]:
            q += 1
        sample, back = divmod(first + n - len(paths) * ptr[q], ptr[q + 1] - ptr[q])
        k = ptr[q + 1] - 1 - back
        logs = in_logs[q]
        for i in range(size):
            weights[i] = forward[k * size + i]
        if back:
            row = (table_of(backward, k - q) * size + paths[sample, k + 1]) * backward.pitch
            for i in range(size):
                if logs:
                    weights[i] += backward.logs[row + i]
                else:
                    weights[i] *= backward.linear[row + i]
        if logs:
            peak = -np.inf
            for i in range(size):
                peak = weights[i] if weights[i] > peak else peak
            for i in range(size):
                weights[i] = np.exp(weights[i] - peak)
        left = 0.0
        for i in range(size):
            left += weights[i]
        left *= chance[n]
        state = 0
        for i in range(size):  # the last state with any weight that the number reaches
            state = i if (left >= 0) & (weights[i] > 0) else state
            left -= weights[i]
        paths[sample, k] = state
