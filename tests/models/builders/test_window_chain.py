import itertools
import json

import numpy as np
import pytest
from scipy import sparse

import factorgraph as fg
from factorgraph.models import linear_chain_window
from support.brute import log_sum

C, D = 3, 2


def biased(rng, width):
    weights, bias = rng.normal(size=(width, C)), rng.normal(size=C)
    return lambda rows: np.tanh(rows @ weights) + bias


def assert_is_the_model(graph, unary, V, K):
    """`unary(k, label)` is a_u with k counted from 1, as in the equations."""
    scores = {
        y: sum(unary(k, y[k - 1]) for k in range(1, K + 1))
        + sum(V[y[k - 1], y[k]] for k in range(1, K))
        for y in itertools.product(range(C), repeat=K)
    }
    names = [f"y{k}" for k in range(1, K + 1)]
    assert list(graph.variables) == names
    for y, score in scores.items():
        assert graph.log_score(dict(zip(names, y, strict=True))) == pytest.approx(score, abs=1e-12)
    posterior = fg.infer(graph, engine="chain")
    assert posterior.log_z() == pytest.approx(log_sum(list(scores.values())), abs=1e-12)
    assert tuple(posterior.map().values()) == max(scores, key=scores.get)


@pytest.mark.parametrize("split", [False, True])
@pytest.mark.parametrize("reach", [[0], [-1, 0, 1], [-3, -2, -1, 0, 1, 2, 3], [2, -1]])
@pytest.mark.parametrize("K", [1, 2, 4])
def test_a_guarded_term_is_absent_with_its_bias(K, reach, split):
    rng = np.random.default_rng(K)
    X, V, a = rng.normal(size=(K, D)), rng.normal(size=(C, C)), {d: biased(rng, D) for d in reach}

    def unary(k, label):
        return sum(a[d](X[k + d - 1])[label] for d in reach if 1 <= k + d <= K)

    graph = linear_chain_window(X, V, offsets=a, split=split)
    assert_is_the_model(graph, unary, V, K)
    terms = sum(max(K - abs(d), 0) for d in reach)
    assert len(graph.factors) == (terms if split else K) + K - 1


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("padded", [False, True])
@pytest.mark.parametrize("radius", [0, 1, 3])
@pytest.mark.parametrize("K", [1, 2, 4])
def test_a_window_reads_start_and_end_vectors_beyond_the_ends(K, radius, padded, kind):
    rng = np.random.default_rng(K)
    X, V, a = rng.normal(size=(K, D)), rng.normal(size=(C, C)), biased(rng, (2 * radius + 1) * D)
    start, end = rng.normal(size=(2, D)) * padded

    def unary(k, label):
        near = range(k - radius, k + radius + 1)
        x = [start if j < 1 else end if j > K else X[j - 1] for j in near]
        return a(np.concatenate(x))[label]

    pad = (start, end) if padded else None
    graph = linear_chain_window(kind(X), V, window=a, radius=radius, pad=pad)
    assert_is_the_model(graph, unary, V, K)
    assert len(graph.factors) == 2 * K - 1


def test_matrices_give_the_same_model_in_both_forms():
    rng = np.random.default_rng(0)
    X, V, W = rng.normal(size=(5, D)), rng.normal(size=(C, C)), rng.normal(size=(3, D, C))
    by_offset = linear_chain_window(X, V, offsets={-1: W[0], 0: W[1], 1: W[2]}, labels=list("abc"))
    by_window = linear_chain_window(X, V, window=np.vstack(W), labels=list("abc"))
    assert by_window.variables["y5"].states == ("a", "b", "c")
    for one, other in zip(by_offset.factors, by_window.factors, strict=True):
        np.testing.assert_allclose(one.log_table, other.log_table, atol=1e-12)


def test_the_recorded_layout_locates_every_factor():
    W = np.ones((D, C))
    graph = linear_chain_window(np.ones((4, D)), np.eye(C), offsets={1: W, 0: W, -1: W}, split=True)
    assert json.loads(json.dumps(graph.attrs["window"])) == {
        "length": 4,
        "form": "offsets",
        "offsets": [-1, 0, 1],
        "split": True,
        "padded": False,
        "unary": [
            {"offsets": [-1], "first_id": 0, "first_position": 2, "count": 3},
            {"offsets": [0], "first_id": 3, "first_position": 1, "count": 4},
            {"offsets": [1], "first_id": 7, "first_position": 1, "count": 3},
        ],
        "pairwise": {"first_id": 10, "count": 3},
    }
    assert [graph.factor(i).scope for i in (0, 3, 7, 10)] == [
        ("y2",),
        ("y1",),
        ("y1",),
        ("y1", "y2"),
    ]


def test_a_scorer_that_works_in_place_changes_nothing_else():
    def doubling(rows):
        rows *= 2
        return rows

    X = np.ones((2, C))
    graph = linear_chain_window(X, np.eye(C), offsets={0: doubling, 1: doubling})
    assert graph.factor(0).log_table.tolist() == [4, 4, 4]
    assert (X == 1).all()


def test_token_ids_reach_the_scorer_as_integers():
    table = np.arange(12.0).reshape(4, C)
    graph = linear_chain_window([[3], [1]], np.eye(C), offsets={0: lambda ids: table[ids[:, 0]]})
    assert graph.factor(0).log_table.tolist() == [9, 10, 11]


W = np.ones((D, C))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": np.ones(3)}, r"shape \(K, D\)"),
        ({"X": np.ones((0, D))}, "at least 1"),
        ({"X": [[0, 1], [np.nan, 1]]}, r"X\[1\] holds NaN"),
        ({"X": sparse.csr_array([[0, 1], [np.inf, 1]])}, r"X\[1\] holds NaN"),
        ({"X": [["a", "b"]]}, "X: .* real numbers"),
        ({"V": np.ones((2, 3))}, r"V must have the shape \(C, C\)"),
        ({"V": np.full((C, C), np.nan)}, "V: .* NaN"),
        ({"labels": ["a", "b"]}, "2 labels"),
        ({"offsets": None}, "either"),
        ({"window": W}, "either"),
        ({"offsets": {0.5: W}}, "whole numbers"),
        ({"offsets": {0: W.T}}, r"offset 0 .* \(2, 3\)"),
        ({"offsets": {1: lambda rows: rows}}, r"offset 1 gave the shape \(2, 2\)"),
        ({"offsets": {0: lambda rows: rows @ W * np.nan}}, "offset 0: .* NaN"),
        ({"pad": ([0, 0], [0, 0])}, "go with window="),
        ({"offsets": None, "window": W, "radius": -1}, "radius"),
        ({"offsets": None, "window": W}, r"\(6, 3\)"),
        ({"offsets": None, "window": W, "radius": 0, "pad": ([0], [0])}, "two vectors of 2"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(fg.ModelError, match=message):
        linear_chain_window(**{"X": np.ones((3, D)), "V": np.eye(C), "offsets": {0: W}, **change})


def test_a_huge_score_keeps_the_offsets_apart():
    offsets = {0: [[0, 1.0]], 1: [[-1e18, -1e18]]}
    graph = linear_chain_window(np.ones((2, 1)), np.zeros((2, 2)), offsets=offsets)
    assert fg.infer(graph).marginal("y1")[1] == pytest.approx(np.e / (1 + np.e))


def test_each_split_term_has_its_offset_in_attrs_of_its_own():
    scorers = dict.fromkeys((-5, -1, 0, 2), np.eye(3))
    graph = linear_chain_window(np.eye(3), np.eye(3), offsets=scorers, split=True)
    offsets = [factor.attrs.get("offset") for factor in graph.factors]
    assert offsets == [-1, -1, 0, 0, 0, 2, None, None]
    graph.factors[0].attrs["mine"] = True
    assert graph.factors[1].attrs == {"offset": -1}
