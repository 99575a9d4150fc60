"""A guess at the inverse Hessian of a linear model, which undoes its features' scale.

Without one, a single feature in large units makes L-BFGS's steps so short that it seems to have
converged.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from factorgraph.kernels.crf import spans
from factorgraph.models.crf.inputs import Matrix
from factorgraph.models.crf.training.joint_columns import JointColumns, roots
from factorgraph.models.crf.training.vectors import in_spans, multiply
from factorgraph.util.arrays import Floats, Ints

_WIDEST = 1024  # joint columns that are worth inverting
_WIDEST_UNDER_L1 = 64  # where each label has its own inverse, which changes
_STIFF = 5  # how many times a column's square may be what the others can't explain of it
_DOUBT = 0.1  # the probability that a trained model typically leaves to its wrong labels


class Preconditioner:
    """For the weights of `size` labels on some windows: V, then the layer with its bias last.

    A narrow model's columns are all joint. In a wide one, or under an L1 penalty, only some large
    ones are, and the others `adapt`. Each of their weights is then scaled by the root of its
    curvature and not by all of it: word features are collinear, and evening them out makes the
    descent longer.
    """

    def __init__(self, rows: Matrix, weights: Floats, size: int, l2: float, l1: float) -> None:
        """`weights` are those of the rows."""
        self._size, self._width, self._ridge = size, rows.shape[1], 2 * l2
        self._least = l1 + 0.1 * float(weights.mean())  # so that no curvature counts as zero
        self.adapts = bool(l1) or self._width > _WIDEST
        squares, shown = weights @ (rows * rows), weights @ (rows != 0)
        self._units = np.ones(self._width + 1)  # the mean square of a column's values
        np.divide(squares, shown, out=self._units[:-1], where=squares > 1e-100)
        share, floor = weights * (_DOUBT / size), self._ridge + 1e-6
        count = (size + self._width + 1) * size
        self._diagonal = np.full(count, 1 / (share.sum() / size + floor))
        self._pace = np.sqrt(share.sum() + floor) if self.adapts else 1.0

        large = (-squares).argsort()[: min(np.count_nonzero(squares > weights.sum()), _WIDEST)]
        self.large = self._cells(large)
        """(columns, labels): where the weights of the large columns and of the bias lie."""
        joint = large if self.adapts else squares.nonzero()[0]  # the others stay exactly zero
        if l1 and len(joint):
            joint = joint[_stiff(*roots(_with_bias(rows, joint), share, floor))]
        self.joint: JointColumns | None = None
        if len(joint) or not self.adapts:
            factors = roots(_with_bias(rows, joint), share, floor)
            self.joint = JointColumns(self._cells(joint), *factors)

    def _cells(self, columns: Ints) -> Ints:
        rows = self._size + np.append(columns, self._width)
        cells: Ints = rows[:, None] * self._size + np.arange(self._size)
        return cells

    def adapt(self, doubts: Floats) -> None:
        """To the layer's curvatures: the sums of feature^2 * |the slope of a label's score|.

        `doubts` is (parts, columns, labels), and the parts are to be added up.
        """
        lateral, layer = np.split(self._diagonal.reshape(-1, self._size), [self._size])
        in_spans(spans.adapt, len(layer), doubts, self._units, self._ridge, self._least, layer)
        by_label = doubts[:, -1].sum(axis=0) + self._least
        by_step = np.outer(by_label, by_label) / by_label.sum()
        lateral[:] = (self._ridge + self._least + by_step) ** -0.5

    def apply(self, vector: Floats, out: Floats) -> None:
        multiply(self._diagonal, vector, out)
        if self.joint is not None:
            out[self.joint.cells] = self._pace * self.joint.solve(vector[self.joint.cells])


def _with_bias(rows: Matrix, columns: Ints) -> Any:
    parts = [rows[:, columns], np.ones((rows.shape[0], 1))]
    return sparse.hstack(parts, "csr") if sparse.issparse(rows) else np.hstack(parts)


def _stiff(root: Floats, inverse: Floats) -> Ints:
    """The columns before the bias that the others all but repeat, by their variance inflation."""
    inflation = (np.square(root).sum(axis=0) * np.square(inverse).sum(axis=1))[:-1]
    ranked: Ints = (-inflation).argsort()
    return ranked[: min(np.count_nonzero(inflation > _STIFF), _WIDEST_UNDER_L1)]
