"""The one loss that every kind of scorer is trained on."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from factorgraph import ModelError
from factorgraph.chain_arrays.passes import NONE, ChainPasses, Transitions
from factorgraph.models.crf.corpus import Minibatch, clamp, unary_scores
from factorgraph.models.crf.forbidden_paths import Forbidden
from factorgraph.models.crf.inputs import Reals
from factorgraph.models.crf.scorers import Dropout, Layout
from factorgraph.util.arrays import Floats, sums_at


class Slopes(NamedTuple):
    """A weighted sum over sequences, and its gradient in the unary and the lateral scores."""

    value: float
    unary: Floats
    lateral: Floats


class Loss(NamedTuple):
    """The weighted sum of -log p(the known labels): log Z, less that of the paths that agree."""

    layout: Layout
    forbidden: Forbidden

    def value(self, weights: Reals, batch: Minibatch) -> float:
        lateral, networks = self.layout.unpack(weights)
        return self.of_scores(unary_scores(networks, batch)[0], lateral, batch).value

    def with_gradient(
        self, weights: Reals, batch: Minibatch, out: Reals, dropout: Dropout | None = None
    ) -> float:
        """Also write the gradient to `out`."""
        lateral, networks = self.layout.unpack(weights)
        unary, tapes = unary_scores(networks, batch, dropout)
        lateral_slope, network_slopes = self.layout.unpack(out)
        value, slope, lateral_slope[:] = self.of_scores(unary, lateral, batch)
        if out.dtype == np.float32:  # numbers near float32's underflow slow every product
            slope[np.abs(slope) < 1e-12] = 0
        narrow = slope.astype(out.dtype, copy=False)
        for i, network in enumerate(networks):
            network.backward(tapes[i], narrow[batch.targets[i]], dropout, network_slopes[i])
        return value

    def of_scores(
        self, unary: Reals, lateral: Reals, batch: Minibatch, threads: int | None = None
    ) -> Slopes:
        """The gradient is the expected counts less the known ones. It uses `unary` up."""
        unary, allowed = self.forbidden.apply(unary, lateral.astype(np.float64), batch.ptr)
        passes = ChainPasses(unary, batch.ptr, Transitions(allowed[None]), threads=threads)
        value, slope, counts = _expected(passes, batch.weights)
        if batch.states.min() < 0:
            clamp(unary, batch.states)
            known = _expected(passes.with_unary(unary), batch.weights)
            slope -= known.unary
            value, counts = value - known.value, counts - known.lateral
        else:
            size, gold = self.layout.size, batch.states
            weights, cells = batch.weights.repeat(np.diff(batch.ptr)), np.arange(len(gold)) * size
            slope.ravel()[cells + gold] -= weights
            value -= (weights * unary.ravel()[cells + gold]).sum()
            weights[batch.ptr[:-1]] = 0  # no step leads to a first position
            steps = sums_at(gold[:-1] * size + gold[1:], weights[1:], size**2)
            value -= (steps * lateral.ravel()).sum()
            counts -= steps.reshape(size, size)
        if not np.isfinite(value):
            raise ModelError("training diverged: lower learning_rate, or scale the features")
        return Slopes(float(value), slope, counts)


def _expected(passes: ChainPasses, weights: Floats) -> Slopes:
    """Of log Z."""
    counts = np.zeros((passes.size, passes.size))
    log_z, marginals = passes.marginals(counts.ravel(), NONE, weights)
    return Slopes((weights * log_z).sum(), marginals, counts)
