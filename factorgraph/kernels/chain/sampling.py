"""Drawing paths from a chain's forward messages: forward filtering, backward sampling.

p(y_k = i | y_{k+1} = j) is proportional to a_k[i] * table[i, j]
"""

from __future__ import annotations

from factorgraph.kernels.chain.sequences import Sequences, Steps, table_of
from factorgraph.kernels.drawing import draw_from_logs, draw_from_weights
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
    weights = weights[:size]
    for n in range(len(chance)):
        if first + n == len(paths) * ptr[q + 1]:
            q += 1
        sample, back = divmod(first + n - len(paths) * ptr[q], ptr[q + 1] - ptr[q])
        k = ptr[q + 1] - 1 - back
        logs = in_logs[q]
        for i in range(len(weights)):
            weights[i] = forward[k * size + i]
        if back:
            row = (table_of(backward, k - q) * size + paths[sample, k + 1]) * backward.pitch
            for i in range(len(weights)):
                if logs:
                    weights[i] += backward.logs[row + i]
                else:
                    weights[i] *= backward.linear[row + i]
        if logs:
            paths[sample, k] = draw_from_logs(weights, chance[n])
        else:
            paths[sample, k] = draw_from_weights(weights, chance[n])
