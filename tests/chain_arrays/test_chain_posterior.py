import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp

import factorgraph as fg
from factorgraph import textbook
from factorgraph.chain_arrays import passes as chain_passes
from support import examples
from support.graphs import random_table


def all_paths(unary, pairwise):
    """Every path, and its score."""
    length, size = unary.shape
    paths, k = np.array(list(itertools.product(range(size), repeat=length))), np.arange(length)
    steps = np.broadcast_to(pairwise, (length - 1, size, size))
    return paths, unary[k, paths].sum(axis=1) + steps[k[:-1], paths[:, :-1], paths[:, 1:]].sum(
        axis=1
    )


def summed_pairs(unary, pairwise):
    """The sum over k of p(y_k, y_{k+1})."""
    alpha, beta = unary.copy(), np.zeros_like(unary)
    for k in range(1, len(unary)):
        alpha[k] += logsumexp(alpha[k - 1][:, None] + pairwise, axis=0)
        beta[-1 - k] = logsumexp(pairwise + unary[-k] + beta[-k], axis=1)
    scores = alpha[:-1, :, None] + pairwise + (unary + beta)[1:, None]
    return np.exp(scores - logsumexp(alpha[-1])).sum(axis=0)


def assert_probabilities(ours, exact):
    np.testing.assert_allclose(ours, exact, rtol=1e-7, atol=1e-90)


@pytest.mark.filterwarnings("ignore::factorgraph.FactorGraphWarning")
@examples(150)
@given(st.integers(0, 2**32), st.sampled_from(["plain", "ties", "wide", "extreme"]), st.booleans())
def test_every_query_on_a_batch_matches_listing_the_paths(seed, style, tied):
    rng = np.random.default_rng(seed)
    lengths, size = rng.integers(1, 5, rng.integers(1, 4)), rng.integers(1, 4)
    unary = random_table(rng, (lengths.sum(), size), style)
    pairwise = random_table(
        rng, (size, size) if tied else (lengths.sum() - len(lengths), size, size), style
    )
    chain = fg.infer_chain(unary, pairwise, lengths)
    path, start = rng.integers(-1, size, len(unary)), 0
    for q, length in enumerate(lengths):
        rows, steps = slice(start, start + length), slice(start - q, start + length - q - 1)
        start += length
        paths, scores = all_paths(unary[rows], pairwise if tied else pairwise[steps])
        log_z = logsumexp(scores)
        assert chain.log_z()[q] == pytest.approx(log_z, abs=1e-9)
        assert chain.impossible[q] == (log_z == -math.inf)
        p = np.exp(scores - log_z) if log_z > -math.inf else np.zeros(len(paths))
        hot = np.eye(size)[paths]
        assert_probabilities(chain.marginals()[rows], np.einsum("p,pki->ki", p, hot))
        assert_probabilities(
            chain.pairwise_marginals()[steps],
            np.einsum("p,pki,pkj->kij", p, hot[:, :-1], hot[:, 1:]),
        )
        assert chain.entropy()[q] == pytest.approx(-(p[p > 0] * np.log(p[p > 0])).sum(), abs=1e-7)
        assert chain.top_k(3)[q][1] == pytest.approx(np.sort(scores[scores > -math.inf])[::-1][:3])
        best, drawn = chain.map()[rows], chain.sample(1, seed=0)[0, rows]
        if log_z == -math.inf:
            assert {*best, *drawn} == {-1}
            continue
        assert scores[(paths == best).all(axis=1)] == pytest.approx(scores.max())
        assert p[(paths == drawn).all(axis=1)] > 1e-12
        agrees = ((paths == path[rows]) | (path[rows] < 0)).all(axis=1)
        assert chain.log_prob(path)[q] == pytest.approx(logsumexp(scores[agrees]) - log_z, abs=1e-8)


@pytest.mark.parametrize("size", [2, 8, 9, 26, 41])
@pytest.mark.parametrize("style", ["plain", "wide", "extreme"])
@pytest.mark.parametrize("lengths", [None, [5, 1, 9, 5]])
@pytest.mark.heavy
def test_slices_and_threads_match_the_textbook_recursion(size, style, lengths, monkeypatch):
    monkeypatch.setattr(chain_passes, "WORTH_THREADS", 0)
    monkeypatch.setattr(chain_passes, "SLICE", 3 * chain_passes.position_cost(size))
    rng = np.random.default_rng(size)
    unary, pairwise = random_table(rng, (20, size), style), random_table(rng, (size, size), style)
    unary[:, 0] = pairwise[0, 0] = -1.0  # one path stays possible
    chain = fg.infer_chain(unary, pairwise, lengths)
    parts = np.split(unary, np.cumsum(lengths or [20])[:-1])
    log_z, marginals = zip(*(textbook.forward_backward(p, pairwise) for p in parts), strict=True)
    best = [textbook.viterbi(part, pairwise)[0] for part in parts]
    pairs = [summed_pairs(part, pairwise) for part in parts]
    assert np.atleast_1d(chain.log_z()) == pytest.approx(log_z, rel=1e-12)
    assert_probabilities(chain.expected_counts(), sum(pairs))
    assert_probabilities(chain.marginals(), np.vstack(marginals))
    assert np.atleast_1d(chain.log_prob(chain.map())) == pytest.approx(
        np.subtract(best, log_z), abs=1e-8
    )


@pytest.mark.heavy
def test_threads_change_no_bit():
    rng = np.random.default_rng(0)
    unary, pairwise = rng.normal(size=(30_000, 5)), rng.normal(size=(5, 5))
    one, two = (fg.infer_chain(unary, pairwise, threads=threads) for threads in (1, 2))
    for query in ("expected_counts", "marginals", "map", "log_z"):
        assert np.array_equal(getattr(one, query)(), getattr(two, query)())


def test_a_state_is_revived():
    chain = fg.infer_chain([[0, -1]] * 1000 + [[-1, 0]] * 1001, [[0, -np.inf], [-np.inf, 0]])
    assert chain.marginals()[:, 1] == pytest.approx(1 / (1 + math.exp(-1)))
    assert chain.map().all()


def test_one_impossible_chain_raises_and_a_batch_warns_once():
    unary = [[0, 0], [-np.inf, -np.inf]]
    assert fg.infer_chain(unary, np.zeros((2, 2))).log_z() == -math.inf
    with pytest.raises(fg.ImpossibleEvidence):
        fg.infer_chain(unary, np.zeros((2, 2))).marginals()
    batch = fg.infer_chain(unary, np.zeros((2, 2)), [1, 1])
    with pytest.warns(fg.FactorGraphWarning, match="1 of 2 sequences") as caught:
        answers = batch.marginals().tolist(), batch.map().tolist()
    assert (len(caught), answers) == (1, ([[0.5, 0.5], [0, 0]], [0, -1]))


def test_editing_an_input_or_a_result_changes_no_answer():
    unary, pairwise = np.zeros((2, 2)), np.zeros((2, 2))
    chain = fg.infer_chain(unary, pairwise)
    unary[0, 0] = pairwise[0, 0] = 5
    chain.expected_counts()
    chain.marginals()[:] = 7
    assert chain.marginals().tolist() == [[0.5, 0.5]] * 2


@pytest.mark.parametrize(
    ("unary", "pairwise", "lengths", "message"),
    [
        ([[0, math.nan]], np.zeros((2, 2)), None, r"unary: the entry at \[0, 1\] is NaN"),
        ([[0, 0]], [[0, math.inf], [0, 0]], None, r"pairwise: .* \+inf"),
        ([0, 0], np.zeros((2, 2)), None, "unary must have the shape"),
        (np.zeros((3, 2)), np.zeros((3, 2, 2)), None, r"or \(2, 2, 2\)"),
        (np.zeros((3, 2)), np.zeros((2, 2)), [1, 1], "add up to 2"),
        (np.zeros((3, 2)), np.zeros((2, 2)), [3, 0], "at least 1"),
    ],
)
def test_bad_input_is_named(unary, pairwise, lengths, message):
    with pytest.raises(fg.ModelError, match=message):
        fg.infer_chain(unary, pairwise, lengths)


@pytest.mark.filterwarnings("ignore:.*sequences are impossible")
@examples(40)
@given(st.integers(0, 2**32), st.sampled_from(["plain", "wide", "extreme"]))
def test_a_filtered_marginal_is_the_last_of_the_chain_that_ends_there(seed, style):
    rng, lengths = np.random.default_rng(seed), [4, 1, 3]
    unary, pairwise = random_table(rng, (8, 3), style), random_table(rng, (3, 3), style)
    posterior = fg.infer_chain(unary, pairwise, lengths)
    for q, (first, length) in enumerate(zip([0, 4, 5], lengths, strict=True)):
        for k in range(first, first + length):
            expected = np.zeros(3)
            if not posterior.impossible[q]:
                expected = fg.infer_chain(unary[first : k + 1], pairwise).marginals()[-1]
            np.testing.assert_allclose(posterior.filtered()[k], expected, atol=1e-9)


def test_filtering_keeps_a_state_that_only_the_future_rules_out():
    unary, pairwise = [[0, 0, -np.inf], [0, -np.inf, 1e18]], np.where(np.eye(3), 0, -np.inf)
    assert fg.infer_chain(unary, pairwise).filtered().tolist() == [[0.5, 0.5, 0], [1, 0, 0]]


@pytest.mark.heavy
@pytest.mark.parametrize("size", [1, 2, 3, 4, 5, 8, 9, 26, 32, 33, 70])
@pytest.mark.parametrize("scale", [0.1, 4, 40])
@pytest.mark.parametrize("zeros", [0, 0.3])
def test_long_chains_of_every_width_match_the_textbook(size, scale, zeros):
    """Long enough for weights to be made in several goes, and for unscaled messages to stray."""
    rng = np.random.default_rng(size)
    unary, pairwise = (scale * rng.normal(size=(rows, size)) for rows in (1100, size))
    for scores in (unary, pairwise):
        scores[:, 1:][rng.random(scores[:, 1:].shape) < zeros] = -np.inf
    unary[500:503] += 300 * rng.normal(size=(3, 1))
    ours = fg.infer_chain(unary, pairwise)
    log_z, marginals = textbook.forward_backward(unary, pairwise)
    np.testing.assert_allclose(ours.marginals(), marginals, rtol=1e-8, atol=1e-90)
    assert ours.log_z() == pytest.approx(log_z, rel=1e-12)
    pairs = ours.pairwise_marginals()
    np.testing.assert_allclose(pairs.sum(axis=1), marginals[1:], rtol=1e-8, atol=1e-90)
    path = ours.map()
    score = unary[np.arange(len(path)), path].sum() + pairwise[path[:-1], path[1:]].sum()
    assert score == pytest.approx(textbook.viterbi(unary, pairwise)[0], rel=1e-12)
