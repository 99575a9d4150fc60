"""Running a circuit of sums of products, on logs."""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.jit import kernel
from factorgraph.util.arrays import Floats, Ints


@kernel
def run_circuit(ptr: Ints, left: Ints, right: Ints, logs: Floats, at: int) -> None:
    """logs[at + c] = log sum_t exp(logs[left[t]] + logs[right[t]]), over row c of `ptr`."""
    for c in range(len(ptr) - 1):
        peak, mass = -np.inf, 0.0
        for t in range(ptr[c], ptr[c + 1]):
            term = logs[left[t]] + logs[right[t]]
            if term > peak:
                mass = mass * np.exp(peak - term) + 1 if mass else 1.0
                peak = term
            elif term > -np.inf:
                mass += np.exp(term - peak)
        logs[at + c] = peak + np.log(mass) if mass > 1 else peak
