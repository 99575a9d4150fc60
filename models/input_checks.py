"""Checks on the numbers and lists that builders and models are given."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np
from numpy.typing import NDArray

from factorgraph import ModelError
from factorgraph.graph.table_input import as_floats


def numbers(values: Any, what: str) -> NDArray[np.float64]:
    """Real numbers, none of them NaN, as an array."""
    try:
        array = as_floats(values).copy()
    except ModelError:
        raise ModelError(f"{what} must be a rectangular array of real numbers") from None
    if np.isnan(array).any():
        raise ModelError(f"{what} has a NaN")
    return array


def in_order(values: Any) -> bool:
    """Whether iterating gives the values in order: not a dict's keys or a DataFrame's columns."""
    if isinstance(values, Mapping | Set) or hasattr(values, "columns"):
        return False
    return isinstance(values, Iterable) and getattr(values, "ndim", 1) > 0


def check_rows(table: NDArray[np.float64], what: str, tolerance: float) -> None:
    """Refuse a table unless it is a distribution along its last axis."""
    if (table < 0).any():
        raise ModelError(f"{what} has a negative probability")
    sums = table.sum(axis=-1)
    wrong = np.argwhere(~(np.abs(sums - 1) <= tolerance))
    if len(wrong):
        row = f"row {wrong[0].tolist()} of " if table.ndim > 1 else ""
        raise ModelError(
            f"{row}{what} sums to {sums[tuple(wrong[0])]:.9g}; the probabilities along the last "
            f"axis must sum to 1 (tolerance={tolerance:g})"
        )
