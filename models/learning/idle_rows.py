"""Rows of conditional tables on which the likelihood does not depend.

Say that b is never observed where its parent a is 1. Inference still gives the row p(b | a = 1)
some counts, but they only echo whatever that row holds.
"""

from __future__ import annotations

import numpy as np

from factorgraph.models.learning.objective import Descent, Objective, Point
from factorgraph.util.arrays import Flags

_ECHO = 1e-10  # how near a row's shares its counts must be; rounding stays far below it


def without_echoes(objective: Objective, best: Descent) -> Descent:
    """With no counts in those rows, which then hold what any row without counts would."""
    parameters, end = objective.parameters, best.end
    idle = _echoes(objective, end)
    if not idle.any():
        return best
    # A row that has settled echoes its counts too, but only an idle one does so in any tables.
    idle &= _echoes(objective, objective.at(np.random.default_rng(0).normal(size=len(idle))))
    if idle.any() and not objective.l2:
        blank = parameters.in_proportion_to(objective.prior)
        end = objective.at(np.where(idle, blank, end.logs))
        if end.loss > best.end.loss + _ECHO * abs(best.end.loss):
            return best
    end = end._replace(counts=np.where(idle, 0.0, end.counts))
    return best._replace(end=end, history=[*best.history[:-1], end.loss][: len(best.history)])


def _echoes(objective: Objective, point: Point) -> Flags:
    """The entries of the rows that have a choice, and counts in proportion to their shares."""
    sums = objective.parameters.row_sums
    totals = sums(point.counts)
    gaps = sums(np.abs(point.counts - np.exp(point.logs) * totals))
    return (gaps < _ECHO * totals) & objective.parameters.has_choice
