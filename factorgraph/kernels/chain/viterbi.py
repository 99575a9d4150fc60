"""Viterbi's way back."""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.chain.forward_backward import Sequences, Steps, table_of
from factorgraph.kernels.jit import kernel
from factorgraph.util.arrays import Floats, Ints


@kernel
def trace_back(
    chain: Sequences, steps: Steps, way: int, q: int, start: int, end: int, best: Floats, path: Ints
) -> None:
    """Follow a MAX sweep's a_k back from `start`; `way` and `steps` are the opposite direction's.

    Unless `start` begins a sequence, the position before it must already have its state.
    """
    size, k = chain.size, start
    state = path[k - way] if chain.ptr[q] <= k - way < chain.ptr[q + 1] else -1
    while k != end:
        if not chain.ptr[q] <= k < chain.ptr[q + 1]:
            q, state = q + way, -1
        row = (
            (table_of(steps, k - q - (way > 0)) * size + state) * steps.pitch if state >= 0 else -1
        )
        scores, entries = best[k * size :], steps.logs[row if row >= 0 else 0 :]
        top, state = -np.inf, 0
        for i in range(size):
            score = scores[i] + entries[i] if row >= 0 else scores[i]
            state, top = i if score > top else state, score if score > top else top
        path[k] = state
        k += way
