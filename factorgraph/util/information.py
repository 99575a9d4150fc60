"""Entropy and log-probabilities, from log Z. Each works on one number or on an array of them."""

from __future__ import annotations

from typing import Any

import numpy as np

from factorgraph.util.arrays import Floats
from factorgraph.util.levelling import DEEPEST, too_deep


def expected_terms(probabilities: Floats, logs: Floats) -> Floats:
    """p * log for each entry, where 0 * -inf is 0."""
    return probabilities * np.where(probabilities > 0, logs, 0.0)


def entropy(log_z: Any, expected_log_weight: Any) -> Any:
    """H = log Z - E[log weight]. Rounding can't make it negative; it is 0 where Z is."""
    return np.maximum(log_z - expected_log_weight, 0.0)


def log_probability(log_weight: Any, log_z: Any) -> Any:
    """log (weight / Z). Rounding can't make it positive; it is -inf where Z is 0.

    It is refused where two huge numbers would cancel.
    """
    log_z = np.where(log_z > -np.inf, log_z, 0.0)
    difference, size = log_weight - log_z, np.abs(log_z)
    if np.any((size > DEEPEST) & (np.abs(difference) < 1e-6 * size)):
        raise too_deep(size.max())
    return np.minimum(difference, 0.0)
