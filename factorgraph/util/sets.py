"""Sets of numbers as sorted arrays. NumPy's own hash them, which can be 50 times slower."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def unique(numbers: ArrayLike) -> NDArray[Any]:
    """As `np.unique`, for numbers without NaN."""
    rising = np.sort(numbers, axis=None)
    is_first = np.ones(len(rising), bool)
    is_first[1:] = rising[1:] != rising[:-1]
    return rising[is_first]


def difference(numbers: ArrayLike, others: ArrayLike) -> NDArray[Any]:
    """As `np.setdiff1d`."""
    return np.setdiff1d(unique(numbers), unique(others), assume_unique=True)
