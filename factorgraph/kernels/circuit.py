"""Running a circuit of sums of products, on logs or on plain numbers."""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.jit import kernel
from factorgraph.util.arrays import Floats, Ints

_RANGE = 1e150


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


@kernel
def exponentiate(logs: Floats) -> bool:
    """In place. False if some number is out of range, as `run_linear_circuit` means that."""
    for i in range(len(logs)):
        weight = np.exp(logs[i])
        if logs[i] > -np.inf and not 1 / _RANGE < weight < _RANGE:
            return False
        logs[i] = weight
    return True


@kernel
def run_linear_circuit(ptr: Ints, left: Ints, right: Ints, weights: Floats, at: int) -> bool:
    """As `run_circuit`, on the weights themselves. It gives up at a sum that is out of range.

    In range are 0, and the numbers of which no two have a product that a float can't hold.
    """
    for c in range(len(ptr) - 1):
        total = 0.0
        for t in range(ptr[c], ptr[c + 1]):
            total += weights[np.uint64(left[t])] * weights[np.uint64(right[t])]
        if total and not 1 / _RANGE < total < _RANGE:
            return False
        weights[at + c] = total
    return True
