"""Several starts, for a loss that may have several minima, and the ways out of a false one."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from factorgraph.models.learning.objective import Descent, Objective, Point
from factorgraph.models.learning.parameters import Parameters
from factorgraph.util.arrays import Floats

_RETRIES = 4  # for each way out
_ALIKE = 1e-4  # between the square roots of two probabilities
_LEAST_LOG = -10.0  # an entry that a nudge starts from is no smaller, so that it can grow back


def best_of(
    descend: Callable[[Point], Descent],
    objective: Objective,
    first: Descent,
    starts: int,
    seed: int,
    tolerance: float,
) -> Descent:
    """The best of `first` and `starts - 1` descents from random tables.

    While the best looks stuck, it then descends again from a way out, for as long as that gains.
    """
    margin = 10 * tolerance + 1e-9
    rng, parameters, best = np.random.default_rng(seed), objective.parameters, first
    for _ in range(starts - 1):
        other = descend(objective.at(rng.normal(size=len(parameters.start))))
        if other.end.loss < best.end.loss - margin:
            best = other
    ways_out = [partial(_lifted, parameters, tolerance)]
    if not objective.data.is_complete:  # Only hidden states can be twins.
        ways_out.insert(0, partial(_nudged, parameters, rng))
    for way_out in ways_out:
        for _ in range(_RETRIES):
            if (logs := way_out(best)) is None:
                break
            other = descend(objective.at(logs))
            if not other.end.loss < best.end.loss - margin:
                break
            best = other
    return best


def _nudged(parameters: Parameters, rng: np.random.Generator, descent: Descent) -> Floats | None:
    """Random logs near its end, if that has twins.

    States that a start treats alike stay alike in every step, and so end at a saddle.
    """
    if not _has_twins(parameters, descent.end):
        return None
    logs = np.maximum(parameters.normalised(descent.end.logs), _LEAST_LOG)
    return logs + rng.normal(size=len(logs))


def _lifted(parameters: Parameters, tolerance: float, descent: Descent) -> Floats | None:
    """Its last logs, with the tiny entries lifted that the rows would raise, if there are any.

    The gradient in a log is the entry's share times the gradient in that share. So at a share of
    1e-100, as an earlier fit may leave, a descent seems to have converged whatever the pull.
    """
    if not descent.converged:
        return None
    end = descent.end
    logs, pull = parameters.normalised(end.logs), tolerance**0.5
    with np.errstate(divide="ignore", invalid="ignore"):
        is_buried = (-end.slope > pull * np.exp(logs)) & (logs > -np.inf)
        lift = np.where(is_buried, np.maximum(np.log(min(10 * pull, 0.1)) - logs, 0.0), 0.0)
    return end.logs + lift if lift.any() else None


def _has_twins(parameters: Parameters, point: Point) -> bool:
    """Whether some table makes no difference between two states that the rows have use for.

    In a gate's table, those are two causes. Rows that have no choice are alike for good.
    """
    shares = parameters.spread(np.exp(parameters.normalised(point.logs)))
    used = parameters.spread(point.counts * parameters.has_choice)
    for (table, entries), (_, counts) in zip(shares, used, strict=True):
        for axis in {*range(entries.ndim)} - {table.axis}:
            slices = _by_state(entries, axis)[_by_state(counts, axis).any(axis=1)]
            if slices.shape[1] > 1 and _any_alike(slices):
                return True
    return False


def _by_state(table: Floats, axis: int) -> Floats:
    return np.moveaxis(table, axis, 0).reshape(table.shape[axis], -1)


def _any_alike(slices: Floats) -> bool:
    """Up to a factor. Sorting by an arbitrary projection makes any such pair neighbours."""
    roots = np.sqrt(slices / np.maximum(slices.sum(axis=1, keepdims=True), 1e-300))
    order = (roots @ np.cos(np.arange(roots.shape[1]))).argsort()
    return bool((np.abs(np.diff(roots[order], axis=0)).max(axis=1) < _ALIKE).any())
