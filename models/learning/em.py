"""Expectation maximisation, for the conditional tables of a Bayesian network.

Each step sets every row to its expected counts, normalised, and so never lowers the likelihood
(Dempster, Laird and Rubin, 1977). On complete data with no gates, the first step is the answer.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from factorgraph.models.learning.objective import Descent, Objective, Point
from factorgraph.util.arrays import Floats

PLAIN_STEPS = 100
"""Those that are the textbook's. A fit that takes more is crawling, and is extrapolated."""
_TRIALS = 4


def descend(
    objective: Objective,
    start: Point,
    tolerance: float,
    max_iterations: float,
    report: Callable[[float], None],
) -> Descent:
    history = []
    for point in _steps(objective, start):
        history.append(point.loss)
        report(point.loss)
        converged = bool(np.abs(point.slope).max() <= tolerance)
        if converged or len(history) >= max_iterations:
            break
    return Descent(point, history, converged)


def _steps(objective: Objective, point: Point) -> Iterator[Point]:
    for _ in range(PLAIN_STEPS):
        point = objective.at(_maximised(objective, point))
        yield point
    while True:
        point = _extrapolated(objective, point)
        yield point


def _maximised(objective: Objective, point: Point) -> Floats:
    """The M-step."""
    return objective.parameters.in_proportion_to(point.counts + objective.prior)


def _extrapolated(objective: Objective, point: Point) -> Point:
    """A leap along two EM steps and then one more step, or a single step if no leap is better.

    This is SQUAREM (Varadhan and Roland, 2008). It moves the square roots of the probabilities,
    so that a leap can't make one negative.
    """
    stepped = objective.at(_maximised(objective, point))
    roots = np.exp(np.array([point.logs, stepped.logs, _maximised(objective, stepped)]) / 2)
    speed, bend = roots[1] - roots[0], roots[2] - 2 * roots[1] + roots[0]
    reach = float(np.linalg.norm(speed) / (np.linalg.norm(bend) + 1e-100))
    for _ in range(_TRIALS):
        if reach <= 1:
            break
        with np.errstate(divide="ignore"):
            logs = 2 * np.log(np.abs(roots[0] + 2 * reach * speed + reach**2 * bend))
        landed = objective.at(_maximised(objective, objective.at(logs)))
        if landed.loss <= stepped.loss + 1e-14 * abs(stepped.loss):  # within rounding
            return landed
        reach /= 4
    return stepped
