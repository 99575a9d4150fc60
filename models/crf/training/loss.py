"""Batches of sequences, their scores, and the one loss that every kind of scorer is trained on."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from factorgraph import ChainPosterior, ModelError, infer_chain
from factorgraph.models.crf.forbidden_paths import Forbidden
from factorgraph.models.crf.inputs import Matrix, Reals
from factorgraph.models.crf.scorers import Dropout, Layout, Network
from factorgraph.util.arrays import Floats, Ints, offsets, ranges


class Batch(NamedTuple):
    """Sequences end to end. Network i reads `rows[i]` and scores the positions `targets[i]`."""

    ptr: Ints
    states: Ints
    rows: list[Matrix]
    targets: list[Ints | slice]


class Corpus(NamedTuple):
    """All positions' inputs and then the start and end vectors, with each position's state."""

    table: Matrix
    ptr: Ints
    states: Ints

    def sequences(self) -> Ints:
        """Those that are not empty."""
        return np.diff(self.ptr).nonzero()[0]

    def batch(self, layout: Layout, chosen: Ints) -> Batch:
        lengths = self.ptr[chosen + 1] - self.ptr[chosen]
        at = ranges(self.ptr[chosen], lengths)
        first, end = (self.ptr[q].repeat(lengths)[:, None] for q in (chosen, chosen + 1))
        start_row = self.table.shape[0] - 2
        batch = Batch(offsets(lengths), self.states[at], [], [])
        for reads in layout.reads:
            near = at[:, None] + np.array(reads)
            near = np.where(near < first, start_row, np.where(near >= end, start_row + 1, near))
            kept = (near[:, 0] < start_row).nonzero()[0] if layout.guarded else slice(None)
            batch.rows.append(_side_by_side(self.table, near[kept]))
            batch.targets.append(kept)
        return batch


def _side_by_side(table: Matrix, near: Ints) -> Matrix:
    """Row k of the result is the rows `near[k]` of the table, left to right."""
    if sparse.issparse(table):
        return sparse.hstack([table[column] for column in near.T], "csr")
    return table[near].reshape(len(near), near.shape[1] * table.shape[1])


def unary_scores(
    networks: list[Network], batch: Batch, dropout: Dropout | None = None
) -> tuple[Floats, list[Any]]:
    """a_u at each position, (n, C), and what the networks' backward pass needs."""
    outputs = [net.forward(rows, dropout) for net, rows in zip(networks, batch.rows, strict=True)]
    if len(networks) == 1:
        unary = outputs[0][0].astype(np.float64, copy=False)
    else:
        unary = np.zeros((batch.ptr[-1], networks[0].layers[-1].shape[1]))
        for (scores, _), targets in zip(outputs, batch.targets, strict=True):
            unary[targets] += scores
    return unary, [given for _, given in outputs]


class Loss(NamedTuple):
    """The summed negative log-likelihood: log Z minus the score of the gold path."""

    layout: Layout
    forbidden: Forbidden

    def value(self, weights: Reals, batch: Batch) -> float:
        chain, gold_score, _, _ = self._forward(weights, batch, None)
        return float(chain.log_z().sum() - gold_score)

    def with_gradient(
        self, weights: Reals, batch: Batch, out: Reals, dropout: Dropout | None = None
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
        self, weights: Reals, batch: Batch, dropout: Dropout | None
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
