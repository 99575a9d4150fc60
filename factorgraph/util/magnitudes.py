"""When log weights are so large that rounding matters."""

from __future__ import annotations

from typing import Any

import numpy as np

from factorgraph.util.arrays import Floats

STEEP = 1e5
"""Beside a log-potential this large, the others are rounded at 1e-11."""
HUGE = 1e8
"""Beside a log weight this large, they are rounded at 1e-8."""

PRINTED = 1.001e-6
"""How far from 1 a row may sum and still be taken as summing to 1: 3 x 0.333333 does."""


def is_steep(logs: Floats) -> bool:
    return logs.size > 0 and (bool(logs.max() > STEEP) or has_depths(logs))


def has_depths(logs: Floats) -> bool:
    """Whether some entry is steep and negative, but finite."""
    return bool(
        logs.min() < -STEEP and np.count_nonzero(logs < -STEEP) > np.count_nonzero(logs == -np.inf)
    )


def is_huge(log_z: Any) -> bool:
    """For one log Z, or any of an array. An impossible one is not."""
    return bool(np.any((np.abs(log_z) > HUGE) & (log_z > -np.inf)))


def may_round(highest: float, log_z: Any) -> bool:
    """Whether steep tables need masking, given their highest entry and the log Z as they are.

    A large negative entry does no harm until every joint state has one, which shows in log Z.
    """
    return highest > STEEP or is_huge(log_z)


def support(logs: Floats) -> Floats:
    """The same zeros, with ones in place of all else."""
    return np.where(logs > -np.inf, 0.0, -np.inf)
