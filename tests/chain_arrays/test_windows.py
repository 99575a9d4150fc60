"""Windows side by side must give what walking a chain in order gives."""

import numpy as np
import pytest

import factorgraph as fg
from factorgraph import textbook
from factorgraph.chain_arrays import passes, windows
from factorgraph.chain_arrays.posterior import weighted_counts
from support.graphs import random_table

pytestmark = pytest.mark.filterwarnings("ignore::factorgraph.FactorGraphWarning")


@pytest.fixture
def solved(monkeypatch):
    """Makes windows small, and lists whether they answered each query."""
    monkeypatch.setattr(passes, "WORTH_THREADS", 0)
    monkeypatch.setattr(windows, "WORTH_THREADS", 0)
    monkeypatch.setattr(windows, "_forgets", lambda *_: True)  # The seams alone must keep it right.
    monkeypatch.setattr(windows, "_CORE", 24)
    monkeypatch.setattr(windows, "_MARGINS", (2, 8, 32))
    monkeypatch.setattr(windows, "SLICE", 10_000)
    outcomes, solve = [], windows.WindowedChains._solve

    def listed(*arguments):
        outcomes.append(solve(*arguments))
        return outcomes[-1]

    monkeypatch.setattr(windows.WindowedChains, "_solve", listed)
    return outcomes


def check(unary, pairwise, lengths=None):
    """A table for each step is never cut into windows."""
    count = 1 if lengths is None else len(lengths)
    each = np.broadcast_to(pairwise, (len(unary) - count, *pairwise.shape))
    ours, exact = fg.infer_chain(unary, pairwise, lengths), fg.infer_chain(unary, each, lengths)
    assert ours.log_z() == pytest.approx(exact.log_z(), rel=1e-12, abs=1e-11)
    assert exact.log_prob(ours.map()) == pytest.approx(exact.log_prob(exact.map()), abs=1e-8)
    weights = np.arange(count) - 1.5
    by_position = weights.repeat(len(unary) if lengths is None else lengths)
    by_step = weights.repeat(len(each) if lengths is None else np.subtract(lengths, 1))
    marginals, pairs = exact.marginals(), exact.pairwise_marginals()
    np.testing.assert_allclose(ours.marginals(), marginals, rtol=1e-8, atol=1e-90)
    np.testing.assert_allclose(ours.expected_counts(), pairs.sum(axis=0), rtol=1e-8, atol=1e-90)
    weighted, counts = weighted_counts(ours, weights)
    np.testing.assert_allclose(weighted, marginals * by_position[:, None], rtol=1e-8, atol=1e-90)
    np.testing.assert_allclose(counts, np.tensordot(by_step, pairs, 1), rtol=1e-8, atol=1e-8)


def ring(size):
    with np.errstate(divide="ignore"):
        return np.log(0.8 * np.eye(size) + 0.2 * np.roll(np.eye(size), 1, axis=1))


@pytest.mark.parametrize("size", [2, 3, 4, 7])
def test_short_sequences_match_the_textbook(size, solved):
    rng = np.random.default_rng(size)
    lengths = rng.integers(1, 4, 30)
    unary, pairwise = rng.normal(size=(lengths.sum(), size)), ring(size)
    chain, parts = fg.infer_chain(unary, pairwise, lengths), np.split(unary, lengths.cumsum()[:-1])
    log_z, marginals = zip(*(textbook.forward_backward(p, pairwise) for p in parts), strict=True)
    assert chain.log_z() == pytest.approx(log_z)
    assert chain.marginals() == pytest.approx(np.vstack(marginals))
    assert chain.map().tolist() == [s for p in parts for s in textbook.viterbi(p, pairwise)[1]]
    check(unary, pairwise, lengths)
    assert set(solved) == {True}


@pytest.mark.heavy
@pytest.mark.parametrize("size", [2, 3, 4, 5, 6, 8, 11, 26, 33])
@pytest.mark.parametrize("lengths", [None, [700, 1, 1, 30, 5, 263] * 2])
def test_margins_widen_until_the_seams_hold(size, lengths, solved, monkeypatch):
    monkeypatch.setattr(windows, "_CORE", 130)
    rng = np.random.default_rng(size)
    check(2 * rng.normal(size=(2000, size)), 0.3 * rng.normal(size=(size, size)) + 5, lengths)
    assert set(solved) == {True}


@pytest.mark.heavy
@pytest.mark.parametrize("style", ["plain", "ties", "wide", "extreme"])
@pytest.mark.parametrize("seed", range(12))
def test_zeros_ties_and_extremes(style, seed, solved):
    rng = np.random.default_rng(seed)
    size, lengths = rng.integers(2, 7), rng.integers(1, [4, 30, 400][seed % 3], 20)
    unary, pairwise = (random_table(rng, (n, size), style) for n in (lengths.sum(), size))
    if seed % 2:
        unary[:, 0] = pairwise[0, 0] = -1.0  # One path stays possible.
        check(unary, pairwise)
    check(unary, pairwise, lengths)


@pytest.mark.heavy
@pytest.mark.parametrize("table", ["identity", "swaps", "ring", "left to right", "sticky"])
@pytest.mark.parametrize("strength", [0, 0.01, 1, 30])
def test_chains_that_remember_their_start(table, strength, solved):
    tables = {
        "identity": np.where(np.eye(4), 0, -np.inf),
        "swaps": np.where(np.eye(4)[::-1], 0, -np.inf),
        "ring": ring(4),
        "left to right": np.where(np.tri(4).T, ring(4), -np.inf),
        "sticky": 40 * np.eye(4),
    }
    unary = strength * np.random.default_rng(0).normal(size=(1500, 4))
    unary[0, 1] += 3
    unary[-1, 2] += 2
    check(unary, tables[table])
    check(unary, tables[table], [15] * 100)


@pytest.mark.heavy
@pytest.mark.parametrize("depth", [150, 240, 400, 800])
def test_a_faint_state_is_revived_within_a_window(depth, solved):
    unary = np.tile([[0, -depth], [0, 0], [0, 0], [-depth - 1, 0]], (50, 1))
    check(unary, np.where(np.eye(2), 0, -np.inf), [4] * 50)
    check(unary, np.where(np.eye(2), 0, -2.0 * depth), [4] * 50)


@pytest.mark.heavy
@pytest.mark.parametrize(("stay", "is_cut"), [(0.0, True), (2.0, True), (30.0, False)])
def test_a_trial_spares_a_chain_that_remembers_too_long(stay, is_cut, calls):
    unary = 0.3 * np.random.default_rng(0).normal(size=(40_000, 3))
    in_order = calls(passes.ChainPasses, "_marginals_in_order")
    fg.infer_chain(unary, stay * np.eye(3)).marginals()
    assert bool(in_order) != is_cut
    check(unary, stay * np.eye(3))


@pytest.mark.heavy
def test_threads_change_no_bit_of_any_window(solved):
    rng = np.random.default_rng(0)
    unary, pairwise = 3 * rng.normal(size=(3000, 5)), 0.1 * rng.normal(size=(5, 5))
    one, three = (fg.infer_chain(unary, pairwise, threads=threads) for threads in (1, 3))
    for query in ("expected_counts", "marginals", "map", "log_z"):
        assert np.array_equal(getattr(one, query)(), getattr(three, query)())
