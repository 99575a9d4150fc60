"""The best paths of chains, by Lawler's method on Viterbi's forward pass.

Lawler (1972), "A procedure for computing the K best solutions to discrete optimization problems".

Read from its end, each later path follows an earlier one up to some position. There it turns off
to another state, at a known loss, and from there on it takes the best ones. Each path found offers
one turn at a time, the least costly that is left, so the next path costs O(positions * states).
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from factorgraph.kernels.chain.sequences import Sequences, Steps, table_of
from factorgraph.kernels.jit import inlined, kernel
from factorgraph.kernels.tournament import set_key, winner
from factorgraph.util.arrays import FloatMatrix, Floats, IntMatrix, Ints


class Ranking(NamedTuple):
    """All but `paths` and `found` are indexed [sequence, rank]."""

    paths: IntMatrix  # (ranks, positions)
    found: Ints  # how many paths each sequence has so far
    losses: FloatMatrix  # how far a path falls short of the best
    turned: IntMatrix  # the position where it turned off; it offers turns before that
    offers: IntMatrix  # the turn that it offers, as position * states + state; -1 before the first
    keys: FloatMatrix  # a tournament tree for each sequence, over the losses of those offers


@kernel
def rank(
    chain: Sequences, backward: Steps, best: Floats, ranking: Ranking, start: int, end: int
) -> None:
    """Find each sequence's paths of the ranks from `start` to `end`. `best` has each a_k of MAX."""
    paths, found, losses, turned, offers, keys = ranking
    for q in range(len(found)):
        for r in range(start, end):
            if r and keys[q, 1] == np.inf:
                break
            path = paths[r]
            parent = winner(keys[q])
            turned[q, r], losses[q, r], offers[q, r] = chain.ptr[q + 1], 0.0, -1
            if r:
                turned[q, r], state = divmod(offers[q, parent], chain.size)
                losses[q, r] = keys[q, 1]
                for k in range(turned[q, r], chain.ptr[q + 1]):
                    path[k] = paths[parent, k]
                path[turned[q, r]] = state
            for k in range(turned[q, r] - 1, chain.ptr[q] - 1, -1):
                top, path[k] = -np.inf, 0
                for i in range(chain.size):
                    score = _score(chain, backward, best, q, path, k, i)
                    if score > top:
                        top, path[k] = score, i
            found[q] = r + 1
            if r + 1 < len(paths):
                for each in range(2 if r else 1):
                    _offer_next(chain, backward, best, ranking, q, parent if each else r)


@inlined
def _offer_next(
    chain: Sequences, backward: Steps, best: Floats, ranking: Ranking, q: int, r: int
) -> None:
    """Offer path r's next turn, in the order of their losses and then of their cells."""
    path, keys = ranking.paths[r], ranking.keys[q]
    last_cell = ranking.offers[q, r]
    last_loss = keys[len(keys) // 2 + r] if last_cell >= 0 else -np.inf
    least = np.inf
    for k in range(chain.ptr[q], ranking.turned[q, r]):
        taken = _score(chain, backward, best, q, path, k, path[k])
        for i in range(chain.size):
            loss = ranking.losses[q, r] + (taken - _score(chain, backward, best, q, path, k, i))
            cell = k * chain.size + i
            later = loss > last_loss or (loss == last_loss and cell > last_cell)
            if later and loss < least and i != path[k]:
                least, ranking.offers[q, r] = loss, cell
    set_key(keys, r, least)


@inlined
def _score(
    chain: Sequences, backward: Steps, best: Floats, q: int, path: Ints, k: int, i: int
) -> float:
    """The best score with state i at position k and the path's states after it, less a constant."""
    score = float(best[k * chain.size + i])
    if k + 1 < chain.ptr[q + 1]:
        row = table_of(backward, k - q) * chain.size + path[k + 1]
        score += backward.logs[row * backward.pitch + i]
    return score
