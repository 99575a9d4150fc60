"""What `ChainCRF` computes, on arrays.

The `tables` are the scores (batch, length, C), the transitions, and the start and end scores.
`given` has the penalties of those last three, a mask or lengths, and any labels.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from factorgraph import ChainPosterior, ModelError, infer_chain
from factorgraph.chain_arrays.posterior import weighted_counts
from factorgraph.models.torch.tensors import Arrays
from factorgraph.util.arrays import Flags, Floats, Ints
from factorgraph.util.magnitudes import is_huge, is_steep


def log_likelihood(tables: Arrays, given: Arrays, weights: Floats | None) -> tuple[Floats, Arrays]:
    chains = _read(tables, given)
    path = chains.path(given[-1])
    score, posterior = chains.score(path), chains.posterior()
    gradients = [] if weights is None else _gradients(chains, posterior, path, weights)
    log_z = posterior.log_z()
    return posterior.log_prob(path) if is_huge(log_z) else score - log_z, gradients


def marginals(tables: Arrays, given: Arrays) -> Floats:
    chains = _read(tables, given)
    return _padded(chains.posterior().marginals(), chains.mask)


def best_labels(tables: Arrays, given: Arrays) -> Ints:
    """(batch, length), with each sequence's labels at the start of its row."""
    chains = _read(tables, given)
    starts = np.arange(chains.mask.shape[1]) < chains.lengths[:, None]
    return _padded(chains.posterior().map(), starts)


def _gradients(chains: _Chains, posterior: ChainPosterior, path: Ints, weights: Floats) -> Arrays:
    """They are the path's counts less the expected counts, so no sweep is recorded."""
    unary, expected = weighted_counts(posterior, -weights)
    by_position, size = weights.repeat(chains.lengths), len(expected)
    unary[np.arange(len(path)), path] += by_position
    by_position[chains.firsts] = 0.0  # No transition leads to a first position.
    seen = np.bincount(path[:-1] * size + path[1:], by_position[1:], size**2)
    start, end = (unary[rows].sum(axis=0) for rows in (chains.firsts, chains.lasts))
    return _padded(unary, chains.mask), seen.reshape(size, size) + expected, start, end


def _padded(rows: NDArray[Any], mask: Flags) -> NDArray[Any]:
    """From one axis of positions to (batch, length), with zeros where the mask is False."""
    if len(rows) < mask.size:
        spread = np.zeros((mask.size, *rows.shape[1:]), rows.dtype)
        spread[mask.ravel()] = rows
        rows = spread
    return rows.reshape(mask.shape + rows.shape[1:])


def _read(tables: Arrays, given: Arrays) -> _Chains:
    scores, *weights = tables
    kept = _mask(given[3], scores.shape[1])
    counts = kept.sum(axis=1)
    if not counts.all():
        raise ModelError(f"sequence {counts.argmin()} has no positions")
    if not all(each.max() < np.inf for each in weights):
        raise ModelError("the layer's parameters hold NaN or +inf: training has diverged")
    pairwise, start, end = map(np.add, weights, given)
    rows = scores.reshape(kept.size, -1)
    unary = (rows if kept.all() else rows.compress(kept.ravel(), axis=0)).astype(np.float64)
    firsts = counts.cumsum() - counts
    if not unary.max() < np.inf:
        bad = firsts.searchsorted((unary < np.inf).all(axis=1).argmin(), "right") - 1
        raise ModelError(f"sequence {bad} has a score that is NaN or +inf")
    chains = _Chains(unary, pairwise, kept, counts, firsts)
    chains.add_ends(start, end)
    return chains


def _mask(mask_or_lengths: NDArray[Any], longest: int) -> Flags:
    if mask_or_lengths.ndim == 2:
        if ((mask_or_lengths != 0) & (mask_or_lengths != 1)).any():
            raise ModelError("the mask must hold only True and False, or 1 and 0")
        return mask_or_lengths.astype(bool)
    if mask_or_lengths.dtype.kind not in "iu" or (mask_or_lengths > longest).any():
        raise ModelError(f"lengths must be whole numbers from 1 to {longest}")
    return np.arange(longest) < mask_or_lengths[:, None]


class _Chains(NamedTuple):
    """A batch with its sequences end to end, and the start and end scores added to `unary`."""

    unary: Floats
    pairwise: Floats
    mask: Flags
    lengths: Ints
    firsts: Ints

    @property
    def lasts(self) -> Ints:
        return self.firsts + self.lengths - 1

    def add_ends(self, start: Floats, end: Floats) -> None:
        """Huge scores would swallow these. So first the best path's own is taken from its row."""
        unary, firsts, lasts = self.unary, self.firsts, self.lasts
        rows = np.append(firsts, lasts)
        given = unary[rows]
        unary[firsts] += start
        unary[lasts] += end
        if is_steep(given):
            best = given[np.arange(len(rows)), self.posterior().map()[rows], None]
            unary[rows] = given - np.where(best > -np.inf, best, 0.0)
            unary[firsts] += start
            unary[lasts] += end

    def posterior(self) -> ChainPosterior:
        return infer_chain(self.unary, self.pairwise, self.lengths)

    def path(self, labels: NDArray[Any]) -> Ints:
        if labels.dtype.kind not in "iu":
            raise ModelError(f"the labels must be integers, not {labels.dtype}")
        wrong = self.mask & ((labels < 0) | (labels >= len(self.pairwise)))
        if wrong.any():
            q, k = np.argwhere(wrong)[0]
            raise ModelError(
                f"sequence {q} has the label {labels[q, k]} at position {k}, outside "
                f"0..{len(self.pairwise) - 1}; mask the positions that have no label"
            )
        return labels[self.mask].astype(np.int64)

    def score(self, path: Ints) -> Floats:
        """The log weight of each sequence's part of the path."""
        arriving = np.append(0.0, self.pairwise[path[:-1], path[1:]])
        arriving[self.firsts] = 0.0
        scores = np.add.reduceat(self.unary[np.arange(len(path)), path] + arriving, self.firsts)
        if (scores == -np.inf).any():
            raise ModelError(f"the labels of sequence {(scores == -np.inf).argmax()} are forbidden")
        return scores
