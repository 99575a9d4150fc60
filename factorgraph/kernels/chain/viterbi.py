"""Viterbi's way back, which is the second loop of `textbook.viterbi`."""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.chain.forward_backward import Sequences, Steps, table_of
from factorgraph.kernels.jit import kernel
from factorgraph.util.arrays import Floats, Ints


@kernel
def trace_back(
    chain: Sequences, steps: Steps, way: int, q: int, start: int, end: int, best: Floats, path: Ints
) -> None:
    """Follow a MAX pass's a_k back from `start`; `way` and `steps` are the opposite direction's.

    Unless `start` begins a sequence, the position before it must already have its state.
    """
    size, k = chain.size, start
    state = path[k - way] if chain.ptr[q] <= k - way < chain.ptr[q + 1] else -1
    while k != end:
        if not chain.ptr[q] <= k < chain.ptr[q + 1]:
            q, state = q + way, -1
        row = -1  # where the transitions from the state just chosen lie, if there is one
        if state >= 0:
            step = k - q - 1 if way > 0 else k - q
            row = (table_of(steps, step) * size + state) * steps.pitch
        scores, entries = best[k * size :], steps.logs[row if row >= 0 else 0 :]
        top, state = -np.inf, 0
        for i in range(size):
            score = scores[i] + entries[i] if row >= 0 else scores[i]
            state = i if score > top else state  # no branch, since it could not be predicted
            top = score if score > top else top
        path[k] = state
        k += way
