"""The one loss that every kind of scorer is trained on."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from factorgraph import ChainPosterior, ModelError, infer_chain
from factorgraph.models.crf.corpus import Minibatch, unary_scores
from factorgraph.models.crf.forbidden_paths import Forbidden
from factorgraph.models.crf.inputs import Reals
from factorgraph.models.crf.scorers import Dropout, Layout
from factorgraph.util.arrays import Ints


class Loss(NamedTuple):
    """The summed negative log-likelihood: log Z minus the score of the gold path."""

    layout: Layout
    forbidden: Forbidden

    def value(self, weights: Reals, batch: Minibatch) -> float:
        chain, gold_score, _, _ = self._forward(weights, batch, None)
        return float(chain.log_z().sum() - gold_score)

    def with_gradient(
        self, weights: Reals, batch: Minibatch, out: Reals, dropout: Dropout | None = None
    ) -> float:
        """Also write the gradient to `out`: the expected counts minus the gold ones, propagated."""
        chain, gold_score, gold_counts, tapes = self._forward(weights, batch, dropout)
        lateral_slope, network_slopes = self.layout.unpack(out)
        lateral_slope[:] = chain.expected_counts() - gold_counts
        slope = chain.marginals()
        slope[np.arange(len(slope)), batch.states] -= 1
        if out.dtype == np.float32:  # numbers near float32's underflow slow every product
            slope[np.abs(slope) < 1e-12] = 0
        narrow = slope.astype(out.dtype, copy=False)
        networks = self.layout.unpack(weights)[1]
        for i, network in enumerate(networks):
            network.backward(tapes[i], narrow[batch.targets[i]], dropout, network_slopes[i])
        return float(chain.log_z().sum() - gold_score)

    def _forward(
        self, weights: Reals, batch: Minibatch, dropout: Dropout | None
    ) -> tuple[ChainPosterior, float, Ints, list[Any]]:
        lateral, networks = self.layout.unpack(weights)
        unary, tapes = unary_scores(networks, batch, dropout)
        size, gold = self.layout.size, batch.states
        steps = np.delete(gold[:-1] * size + gold[1:], batch.ptr[1:-1] - 1)
        counts = np.bincount(steps, minlength=size * size).reshape(size, size)
        gold_score = unary[np.arange(len(gold)), gold].sum() + (counts * lateral).sum()
        if not np.isfinite(gold_score):
            raise ModelError("training diverged: lower learning_rate, or scale the features")
        chain = infer_chain(*self.forbidden.apply(unary, lateral, batch.ptr), np.diff(batch.ptr))
        return chain, gold_score, counts, tapes
