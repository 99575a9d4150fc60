"""The check that a builder's table is a conditional one."""

from __future__ import annotations

from typing import Any

import numpy as np

from factorgraph import ModelError


def check_rows(table: Any, what: str, tolerance: float) -> None:
    """Refuse an array, dense or SciPy sparse, unless it is a distribution along its last axis."""
    if (table < 0).sum():
        raise ModelError(f"{what} has a negative probability")
    sums = np.asarray(table.sum(axis=-1))
    wrong = np.argwhere(~(np.abs(sums - 1) <= tolerance))
    if len(wrong):
        row = f"row {wrong[0].tolist()} of " if table.ndim > 1 else ""
        check_sum(sums[tuple(wrong[0])], row + what, tolerance)


def check_sum(total: float, what: str, tolerance: float) -> None:
    if not abs(total - 1) <= tolerance:
        raise ModelError(
            f"{what} sums to {total:.9g}; the probabilities along the last axis must sum to 1 "
            f"(tolerance={tolerance:g})"
        )
