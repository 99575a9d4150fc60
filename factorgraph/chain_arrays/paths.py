"""Many paths through each of some chains: drawn at random, or the best ones."""

from __future__ import annotations

import numpy as np

from factorgraph.chain_arrays.passes import ChainPasses
from factorgraph.kernels.chain.ranking import Ranking, rank
from factorgraph.kernels.chain.sampling import draw_back
from factorgraph.kernels.tournament import nodes_for
from factorgraph.util.arrays import Ints
from factorgraph.util.parallel import SLICE
from factorgraph.util.progress import Progress

_DRAWS_PER_CALL = 2**18


def drawn_paths(passes: ChainPasses, count: int, rng: np.random.Generator) -> Ints:
    """(count, positions). Those of an impossible sequence mean nothing."""
    forward, in_logs = passes.filtered()
    chain, backward = passes.chain, passes.steps(-1)
    paths = np.empty((count, passes.length), np.int64)
    weights = np.empty(passes.size)
    reach = max(1, min(_DRAWS_PER_CALL, SLICE // (20 * passes.size)))
    with Progress("sampling", paths.size) as progress:
        for first in progress.each(range(0, paths.size, reach), reach):
            chance = rng.random(min(reach, paths.size - first))
            q = passes.sequence(first // count)
            draw_back(chain, backward, q, first, chance, forward, in_logs, paths, weights)
    return paths


def best_paths(passes: ChainPasses, k: int) -> tuple[Ints, Ints]:
    """(k, positions), best first, and how many of them each possible sequence has."""
    count = len(passes.chain.ptr) - 1
    ranking = Ranking(
        paths=np.zeros((k, passes.length), np.int64),
        found=np.zeros(count, np.int64),
        losses=np.empty((count, k)),
        turned=np.empty((count, k), np.int64),
        offers=np.empty((count, k), np.int64),
        keys=np.full((count, nodes_for(k)), np.inf),
    )
    best = passes.best_scores()
    reach = max(1, SLICE // (10 * len(best) + 100))
    with Progress("ranking", k) as progress:
        for start in progress.each(range(0, k, reach), reach):
            rank(passes.chain, passes.steps(-1), best, ranking, start, min(start + reach, k))
    return ranking.paths, ranking.found
