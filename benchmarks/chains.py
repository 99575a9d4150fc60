"""Chain marginals and Viterbi, beside hmmlearn's compiled passes."""

import numpy as np
from common import check_close, heading, race, row, turn
from hmmlearn import _hmmc

import factorgraph as fg

SIZES = [(1_000_000, 2), (1_000_000, 4), (250_000, 12), (100_000, 26), (10_000, 128)]


def our_marginals(problem):
    unary, _, transitions = problem
    return fg.infer_chain(unary, np.log(transitions)).marginals()


def peer_marginals(problem):
    unary, start, transitions = problem
    frames = np.exp(unary)
    _, forward, scaling = _hmmc.forward_scaling(start, transitions, frames)
    forward *= _hmmc.backward_scaling(start, transitions, frames, scaling)
    forward /= scaling[:, None]
    return forward


def our_path(problem):
    unary, _, transitions = problem
    return fg.infer_chain(unary, np.log(transitions)).map()


def peer_path(problem):
    unary, start, transitions = problem
    return _hmmc.viterbi(start, transitions, unary)[1]


def chains():
    heading("Chains", "query", "K x C", "factorgraph", "hmmlearn", "ratio")
    for query, ours, peer in [
        ("marginals", our_marginals, peer_marginals),
        ("Viterbi", our_path, peer_path),
    ]:
        for length, size in SIZES:
            rng = np.random.default_rng(0)
            problem = (
                rng.normal(size=(length, size)),
                np.full(size, 1 / size),
                rng.dirichlet(np.ones(size), size),
            )
            check_close(ours(problem), peer(problem), 1e-9, query)
            result = race(turn(ours, [problem]), turn(peer, [problem]))
            row(query, f"{length:,} x {size}", *result.cells())
