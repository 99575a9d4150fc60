"""Guesses at the inverse Hessian of a linear model, which undo its features' scale and correlation.

Without one, a single feature in large units makes L-BFGS's steps so short that it seems to have
converged.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy import sparse

from factorgraph.models.crf.inputs import Matrix, Reals
from factorgraph.util.arrays import Floats

Preconditioner: TypeAlias = Callable[[Reals], Reals]

_WIDEST = 1024  # columns whose X'X is worth inverting
_DOUBT = 0.1  # the probability that a trained model typically leaves to its wrong labels


def preconditioner(rows: Matrix, size: int, l2: float) -> Preconditioner:
    """For the weights of `size` labels on these windows: V, then the layer with its bias last."""
    return _whitening(rows, size, l2) if rows.shape[1] <= _WIDEST else _shrinking(rows, size)


def _whitening(rows: Matrix, size: int, l2: float) -> Preconditioner:
    """The Hessian is near X'X times a label's variance, plus the penalty's share."""
    sums = rows.sum(axis=0)
    floor = 2 * l2 + 1e-6
    gram = np.block([[_gram(rows), sums[:, None]], [sums, rows.shape[0]]])  # the bias reads ones
    inverse = _inverse(gram * (_DOUBT / size) + floor * np.eye(len(gram)))
    lateral = 1 / (_DOUBT * rows.shape[0] / size**2 + floor)

    def precondition(vector: Reals) -> Reals:
        layer = vector[size**2 :].reshape(-1, size)
        return np.append(lateral * vector[: size**2], inverse @ layer)

    return precondition


def _shrinking(rows: Matrix, size: int) -> Preconditioner:
    """Bring the columns whose mean square passes 1 down to that, the largest of them jointly.

    The others stay: word features are collinear, and evening them out makes the descent longer.
    """
    power = (rows * rows).sum(axis=0) / rows.shape[0]
    large = np.argsort(-power)[: np.count_nonzero(power > 1)]
    if not len(large):
        return lambda vector: vector
    joint, single = np.split(large, [_WIDEST])
    inverse = _inverse(_gram(rows[:, joint]) / rows.shape[0] + np.eye(len(joint)))

    def precondition(vector: Reals) -> Reals:
        result = vector.copy()
        layer = result[size**2 :].reshape(-1, size)
        layer[joint] = inverse @ layer[joint]
        layer[single] /= power[single, None]
        return result

    return precondition


def _gram(rows: Matrix) -> Matrix:
    gram = rows.T @ rows
    return gram.toarray() if sparse.issparse(gram) else gram


def _inverse(curvature: Floats) -> Floats:
    scale = np.outer(*[curvature.diagonal() ** -0.5] * 2)  # so that unlike units cost no digits
    return scale * np.linalg.inv(scale * curvature + 1e-10 * np.eye(len(curvature)))
