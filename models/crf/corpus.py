"""Sequences laid end to end, the windows that the scorers read, and their scores."""

from __future__ import annotations

import itertools
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from factorgraph.models.crf.inputs import Inputs, Matrix, stack
from factorgraph.models.crf.scorers import Dropout, Layout, Network
from factorgraph.util.arrays import Floats, Ints, offsets, ranges


class Minibatch(NamedTuple):
    """Sequences end to end. Network i reads `rows[i]` and scores the positions `targets[i]`."""

    ptr: Ints
    states: Ints
    weights: Floats
    rows: list[Matrix]
    targets: list[Ints | slice]

    def split(self, count: int) -> list[Minibatch]:
        """Into at most so many of about one size, if one network scores every position."""
        edges = np.unique(self.ptr.searchsorted(np.linspace(0, self.ptr[-1], count + 1)))
        pieces = []
        for first, end in itertools.pairwise(edges.tolist()):
            ptr, own = self.ptr[first : end + 1], slice(self.ptr[first], self.ptr[end])
            weights, rows = self.weights[first:end], [self.rows[0][own]]
            pieces.append(Minibatch(ptr - ptr[0], self.states[own], weights, rows, self.targets))
        return pieces


class Corpus(NamedTuple):
    """All positions' inputs, and then the start and end vectors.

    Each position has a state, or -1 where that is not known, and each sequence has a weight.
    """

    table: Matrix
    ptr: Ints
    states: Ints
    weights: Floats

    def sequences(self) -> Ints:
        """Those that have some positions and some weight."""
        return ((np.diff(self.ptr) > 0) & (self.weights > 0)).nonzero()[0]

    def batch(self, layout: Layout, chosen: Ints) -> Minibatch:
        lengths = self.ptr[chosen + 1] - self.ptr[chosen]
        at = ranges(self.ptr[chosen], lengths)
        first, end = (self.ptr[q].repeat(lengths)[:, None] for q in (chosen, chosen + 1))
        start_row = self.table.shape[0] - 2
        batch = Minibatch(offsets(lengths), self.states[at], self.weights[chosen], [], [])
        for reads in layout.reads:
            near = at[:, None] + np.array(reads)
            near = np.where(near < first, start_row, np.where(near >= end, start_row + 1, near))
            kept = (near[:, 0] < start_row).nonzero()[0] if layout.guarded else slice(None)
            batch.rows.append(_side_by_side(self.table, near[kept]))
            batch.targets.append(kept)
        return batch


def _side_by_side(table: Matrix, near: Ints) -> Matrix:
    """Row k of the result is the rows `near[k]` of the table, left to right."""
    (count, span), width = near.shape, table.shape[1]
    if not sparse.issparse(table):
        return table[near].reshape(count, span * width)
    rows = table[near.ravel()]
    index_type = rows.indices.dtype if span * width < 2**31 else np.int64
    shifts = np.tile(np.arange(span, dtype=index_type) * width, count)
    columns = rows.indices + shifts.repeat(np.diff(rows.indptr))
    ends = rows.indptr[::span].astype(index_type)
    return sparse.csr_array((rows.data, columns, ends), shape=(count, span * width))


def unary_scores(
    networks: list[Network], batch: Minibatch, dropout: Dropout | None = None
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


def clamp(unary: Floats, states: Ints) -> None:
    """Rule out the other states wherever one is known."""
    known = states[:, None]
    unary[(known >= 0) & (known != np.arange(unary.shape[1]))] = -np.inf


def as_corpus(
    inputs: Inputs, pad: Floats | None, states: Ints, weights: Floats | None = None
) -> Corpus:
    width = inputs.rows.shape[1]
    zeros = sparse.csr_array if sparse.issparse(inputs.rows) else np.zeros
    table = stack([inputs.rows, zeros((2, width)) if pad is None else pad], width)
    each = np.ones(len(inputs.ptr) - 1) if weights is None else weights
    return Corpus(table, inputs.ptr, states, each)
