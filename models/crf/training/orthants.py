"""Where a step of L-BFGS may go. Under an L1 penalty, no weight may change its sign.

This is OWL-QN (Andrew and Gao, 2007): within one orthant the penalty is linear, and a weight that
would leave it stops at exactly zero. Unlike theirs, a weight that is not zero may move against its
own slope, which takes a third as many steps.
"""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.crf.orthants import advance_within, choose_signs, measure_step
from factorgraph.models.crf.training.preconditioning import Preconditioner
from factorgraph.models.crf.training.vectors import combine, in_spans
from factorgraph.util.arrays import Floats


class Unbounded:
    """With no L1 penalty, a step may go anywhere."""

    is_new = False

    def enter(self, point: Floats, slope: Floats) -> Floats:
        return slope

    def advance(
        self, point: Floats, step: Floats, length: float, promise: float, out: Floats
    ) -> tuple[float, float]:
        combine(point, 1.0, np.array([length]), step[None], out)
        return length * promise, 0.0


class Orthant:
    """The sign that each weight may take in the next step, with 0 for one that stays zero.

    `is_new` says that the signs of the joint columns have changed, so that past steps mislead.
    """

    def __init__(self, size: int, l1: float, l2: float, preconditioner: Preconditioner) -> None:
        self._l1, self._l2 = l1, l2
        self._joint, self._large = preconditioner.joint, preconditioner.large
        self._signs, self._steepest = np.zeros(size, np.int8), np.zeros(size)
        self._joint_signs, self.is_new = np.zeros(0), False

    def enter(self, point: Floats, slope: Floats) -> Floats:
        """Choose the signs, and return the gradient there, penalty included."""
        joint = self._joint
        in_spans(choose_signs, len(point), point, slope, self._l1, self._signs, self._steepest)
        if joint is not None:
            # A joint column's slope is mostly that of the others, so we judge by what is left.
            signs, own = np.sign(point[joint.cells]), slope[joint.cells]
            left = own - joint.explained(own + self._l1 * signs, signs != 0)
            signs -= (signs == 0) * (np.abs(left) > self._l1) * np.sign(left)
            self._signs[joint.cells] = signs
            self._steepest[joint.cells] = (own + self._l1 * signs) * (signs != 0)
            self.is_new = not np.array_equal(signs, self._joint_signs)
            self._joint_signs = signs
            joint.keep_to(signs != 0)
        return self._steepest

    def advance(
        self, point: Floats, step: Floats, length: float, promise: float, out: Floats
    ) -> tuple[float, float]:
        """Write where the step ends. Returns the change that it promises, and the penalty."""
        in_spans(advance_within, len(out), point, step, length, self._signs, out)
        if self._joint is not None:
            cells = self._joint.cells
            wanted = point[cells] + length * step[cells]
            out[cells] = self._joint.nearest(wanted, self._signs[cells])
        sums = in_spans(measure_step, len(out), point, out, self._steepest)
        change, size = np.sum(sums, axis=0).tolist()
        large = out[self._large]
        levelled = out[self._large] = self._levelled(large)
        return change, self._l1 * float(size + np.abs(levelled).sum() - np.abs(large).sum())

    def _levelled(self, weights: Floats) -> Floats:
        """Each row of (columns, labels) weights, less the constant that leaves the least penalty.

        That changes no probability, and steps in a large column's units would take for ever to do
        it. The constant is the median of the row and of the penalty's stationary points: one for
        each number of weights that could be positive (Li and Osher, 2009).
        """
        size = weights.shape[1]
        pulls = self._l1 * np.arange(-size, size + 1, 2) / (2 * size * max(self._l2, 1e-100))
        stationary = weights.mean(axis=1, keepdims=True) + pulls
        levels: Floats = np.median(np.hstack([weights, stationary]), axis=1, keepdims=True)
        return weights - levels
