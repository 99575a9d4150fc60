"""L-BFGS with a preconditioner, on a smooth objective plus an L1 penalty if any.

SciPy's takes neither, and on millions of weights it spends longer on its own vectors than the
objective takes. Here the two-loop recursion is five products with the history.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from factorgraph import ModelError
from factorgraph.kernels.crf.spans import differences
from factorgraph.models.crf.training.orthants import Orthant, Unbounded
from factorgraph.models.crf.training.preconditioning import Preconditioner
from factorgraph.models.crf.training.vectors import combine, dot, in_spans, products
from factorgraph.util.arrays import Floats

_MEMORY = 6
_SUFFICIENT = 1e-4  # Armijo's share of the decrease that the slope promises
_TRIALS = 40
_STALLED = 1e-4  # the share of the value that a step may promise, and fail to gain, at a minimum

Objective = Callable[[Floats, Floats], float]
"""The value at a point. It writes the gradient to its second argument."""


def descend(
    objective: Objective, size: int, region: Orthant | Unbounded, preconditioner: Preconditioner
) -> Iterator[tuple[Floats, float]]:
    """Zeros and then each better point, with its value, until rounding allows no more progress.

    A point's array is used again once the next has been asked for.
    """
    point, slope, reached, new_slope, step = np.zeros((5, size))
    memory = _Memory(size, preconditioner)
    value = objective(point, slope)

    def search(steepest: Floats) -> float | None:
        """Back along the step until the value at `reached` is low enough."""
        memory.write_step(steepest, step)
        promise = dot(steepest, step)
        length = 1.0 if memory.count or -promise <= value else value / -promise
        for _ in range(_TRIALS):
            if not value + _SUFFICIENT * length * promise < value:
                break
            change, penalty = region.advance(point, step, length, promise, reached)
            shrink = 0.5
            if change < 0:
                new_value = objective(reached, new_slope) + penalty
                if new_value <= value + _SUFFICIENT * change:
                    return new_value
                # The least point of the parabola through the two values and the slope.
                shrink = min(max(change / (2 * (change + value - new_value)), 0.05), 0.5)
            length *= shrink
        return None

    while True:
        yield point, value
        steepest = region.enter(point, slope)
        if region.is_new:
            memory.count = 0
        found = search(steepest)
        if found is None and memory.count:
            memory.count = 0
            found = search(steepest)
        if found is None:
            if -dot(steepest, step) > _STALLED * max(value, 1):
                raise ModelError(
                    "rounding stopped L-BFGS short of the minimum; centre and scale the features"
                )
            return
        memory.add(point, reached, slope, new_slope, only_moved=isinstance(region, Orthant))
        point, reached, slope, new_slope, value = reached, point, new_slope, slope, found


class _Memory:
    """The latest steps s and changes y of the gradient, in a ring."""

    def __init__(self, size: int, preconditioner: Preconditioner) -> None:
        # Joint columns may cancel one another to more digits than float32 has.
        kind = np.float32 if preconditioner.joint is None else np.float64
        self._steps, self._changes = np.zeros((2, _MEMORY, size), kind)
        self._products = np.zeros((_MEMORY, _MEMORY))  # s_i . y_j, where i is no newer than j
        self._change, self._work = np.zeros((2, size))
        self._preconditioner = preconditioner
        self.count = 0

    def add(self, *vectors: Floats, only_moved: bool) -> None:
        """From the old and new points, and the old and new gradients."""
        slot, used = self.count % _MEMORY, min(self.count + 1, _MEMORY)
        outs = self._steps[slot], self._changes[slot], self._change
        in_spans(differences, len(self._change), *vectors, only_moved, *outs)
        self._products[slot] = 0
        self._products[:used, slot] = products(self._steps[:used], self._change)
        self.count = self.count + 1 if self._products[slot, slot] > 0 else 0

    def write_step(self, slope: Floats, out: Floats) -> None:
        """-H g. Each loop of the usual recursion is one triangular system in the products."""
        used, scale = min(self.count, _MEMORY), 1.0
        steps, changes = self._steps[:used], self._changes[:used]
        known = self._products[:used, :used]
        if used:
            last = (self.count - 1) % _MEMORY
            self._preconditioner.apply(self._change, self._work)
            scale = known[last, last] / max(dot(self._change, self._work), 1e-300)
        alpha = np.linalg.solve(known, products(steps, slope))
        combine(slope, 1.0, -alpha, changes, self._work)
        self._preconditioner.apply(self._work, out)
        beta = np.linalg.solve(known.T, known.diagonal() * alpha - scale * products(changes, out))
        combine(out, -scale, -beta, steps, out)
