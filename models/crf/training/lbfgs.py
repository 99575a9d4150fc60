"""L-BFGS for smooth convex objectives, with a preconditioner.

SciPy's takes no preconditioner, and on millions of weights it spends longer on its own vectors
than the objective takes. Here the two-loop recursion is five products with a float32 history.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from factorgraph.models.crf.training.preconditioning import Preconditioner
from factorgraph.util.arrays import Floats

_MEMORY = 10
_SUFFICIENT = 1e-4  # Armijo's share of the decrease that the slope promises
_TRIALS = 40


def descend(
    objective: Callable[[Floats], tuple[float, Floats]],
    start: Floats,
    precondition: Preconditioner,
) -> Iterator[tuple[Floats, float]]:
    """The start and each better point, with its value, until rounding allows no more progress.

    `objective` gives the value and the gradient; `precondition` multiplies a vector by a guess
    at the inverse Hessian, up to a constant.
    """
    point = start
    memory = _Memory(len(start), precondition)
    value, slope = objective(point)
    while True:
        yield point, value
        step = memory.step(slope)
        promise = float(slope @ step)
        for _ in range(_TRIALS):
            if not value + _SUFFICIENT * promise < value:
                return
            reached = point + step
            new_value, new_slope = objective(reached)
            if new_value <= value + _SUFFICIENT * promise:
                break
            # The least point of the parabola through the two values and the slope.
            shrink = min(max(promise / (2 * (promise + value - new_value)), 0.05), 0.5)
            step, promise = step * shrink, promise * shrink
        else:
            return
        memory.add(step, new_slope - slope)
        point, value, slope = reached, new_value, new_slope


class _Memory:
    """The latest steps s and changes y of the gradient, in a ring."""

    def __init__(self, size: int, precondition: Preconditioner) -> None:
        self._steps, self._changes = np.zeros((2, _MEMORY, size), np.float32)
        self._products = np.zeros((_MEMORY, _MEMORY))  # s_i . y_j, where i is no newer than j
        self._precondition, self._scale, self._count = precondition, 1.0, 0

    def add(self, step: Floats, change: Floats) -> None:
        curvature = float(step @ change)
        if curvature > 0:
            slot = self._count % _MEMORY
            self._steps[slot], self._changes[slot] = step, change
            self._products[slot] = 0
            self._products[:, slot] = self._steps @ self._changes[slot]
            self._products[slot, slot] = curvature
            self._scale = curvature / float(change @ self._precondition(change))
            self._count += 1

    def step(self, slope: Floats) -> Floats:
        """-H g. Each loop of the usual recursion is one triangular system in the products."""
        used = min(self._count, _MEMORY)
        steps, changes = self._steps[:used], self._changes[:used]
        products = self._products[:used, :used]
        rest = slope.astype(np.float32)
        alpha = np.linalg.solve(products, steps @ rest)
        rest -= alpha.astype(np.float32) @ changes
        result = (self._scale * self._precondition(rest)).astype(np.float32, copy=False)
        beta = np.linalg.solve(products.T, products.diagonal() * alpha - changes @ result)
        result += beta.astype(np.float32) @ steps
        return np.negative(result, dtype=np.float64)
