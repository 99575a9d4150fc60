"""Training linear scorers: L-BFGS on the whole corpus."""

from __future__ import annotations

import warnings
from collections.abc import Callable

import numpy as np

from factorgraph import FactorGraphWarning
from factorgraph.models.crf.corpus import Corpus
from factorgraph.models.crf.options import Options
from factorgraph.models.crf.training.lbfgs import descend
from factorgraph.models.crf.training.loss import Loss
from factorgraph.models.crf.training.preconditioning import preconditioner
from factorgraph.util.arrays import Floats

_PERIOD = 10  # iterations over which progress is judged


def train(
    loss: Loss, corpus: Corpus, options: Options, report: Callable[[float], None]
) -> tuple[Floats, float]:
    """The weights that minimise the loss plus l2 |w|^2, and that minimum."""
    batch = corpus.batch(loss.layout, corpus.sequences())
    l2 = float(options.l2)

    def objective(weights: Floats) -> tuple[float, Floats]:
        slope = np.empty_like(weights)
        value = loss.with_gradient(weights, batch, slope)
        slope += 2 * l2 * weights
        return value + l2 * float(weights @ weights), slope

    values: list[float] = []
    start = np.zeros(loss.layout.count)
    precondition = preconditioner(batch.rows[0], loss.layout.size, l2)
    for weights, value in descend(objective, start, precondition):  # noqa: B007
        values.append(value)
        report(value)
        if len(values) > _PERIOD and values[-1 - _PERIOD] - value <= options.tol * max(value, 1):
            break
        if len(values) > options.max_iter:
            message = f"L-BFGS had not converged after max_iter={options.max_iter} iterations"
            warnings.warn(message, FactorGraphWarning, stacklevel=4)
            break
    return weights, value
