"""`do` with a distribution, against mixtures of hard interventions and brute force."""

import itertools
import math

import numpy as np
import pytest

import factorgraph as fg
from factorgraph import models
from support.networks import network

LEVELS = ["low", "mid", "high"]


@pytest.fixture
def graph():
    return models.bayesian_network(
        {"a": LEVELS[::-1], "b": LEVELS, "c": 2},
        {
            "a": ([], [0.75, 0, 0.25]),
            "b": (["a"], [[0.1, 0.2, 0.7], [0.3, 0.3, 0.4], [0.5, 0.4, 0.1]]),
            "c": (["b"], [[0.9, 0.1], [0.5, 0.5], [0.2, 0.8]]),
        },
    )


def joint(graph):
    return np.asarray(fg.infer(graph).joint(list(graph.variables)))


@pytest.mark.parametrize("seed", range(4))
def test_distributions_and_labels_give_the_truncated_product(seed):
    graph = network(6, seed, zeros=0.2, marked=seed % 2)
    rows = {1: [0.3, 0.7], 3: [0.9, 0.1], 4: [0, 1]}
    result = joint(graph.do({1: {1: 0.7, 0: 0.3}, 3: rows[3], 4: 1}))

    expected, rest = np.zeros([2] * 6), [f for f in graph.factors if f.scope[-1] not in rows]
    for states in itertools.product(range(2), repeat=6):
        logs = [f.log_table[tuple(states[v] for v in f.scope)] for f in rest]
        expected[states] = np.exp(sum(logs)) * math.prod(row[states[v]] for v, row in rows.items())
    assert result == pytest.approx(expected, abs=1e-14)

    mixture = sum(
        rows[1][s] * rows[3][t] * joint(graph.do({1: s, 3: t, 4: 1}))
        for s, t in itertools.product(range(2), repeat=2)
    )
    assert result == pytest.approx(mixture, abs=1e-14)


@pytest.mark.parametrize(
    "given",
    [
        {"high": 0.75, "mid": 0, "low": 0.25},
        {"high": 0.75, "low": 0.25},
        [0.25, 0, 0.75],
        (0.25, 0, 0.75),
        np.array([0.25, 0, 0.75], np.float32),
    ],
)
def test_the_new_table_has_the_old_name_and_no_parents(graph, given):
    result = graph.do({"b": given})
    factor = result.factor("b")
    assert (factor.scope, factor.attrs["child"]) == (("b",), "b")
    assert list(factor.table) == pytest.approx([0.25, 0, 0.75])
    assert result.independent("a", "c")
    assert graph.factor("b").scope == ("a", "b")


def test_a_table_goes_by_label_whatever_its_variable(graph):
    result = graph.do({"b": fg.infer(graph).marginal("a")})
    assert list(result.factor("b").table) == pytest.approx([0.25, 0, 0.75])
    with pytest.raises(fg.ModelError, match=r"for 'b': .* one variable, not \['a', 'b'\]"):
        graph.do({"b": fg.infer(graph).joint(["a", "b"])})


def test_a_series_goes_by_label(graph):
    pd = pytest.importorskip("pandas")
    shares = pd.Series(["high", "low", "high", "high"]).value_counts(normalize=True)
    result = graph.do({"b": shares, "c": pd.Series([0.9, 0.1], [1, 0])})
    assert list(result.factor("b").table) == pytest.approx([0.25, 0, 0.75])
    assert list(result.factor("c").table) == pytest.approx([0.1, 0.9])
    twice = pd.Series([0.5, 0.5, 0.5], [0, 0, 1])
    with pytest.raises(fg.ModelError, match="for 'c': the state 0 is given twice"):
        graph.do({"c": twice})
    with pytest.raises(fg.EvidenceError, match="of 'c': the state 0 is given twice"):
        fg.infer(graph, likelihoods={"c": twice})


def test_among_labels_that_are_tuples_a_tuple_is_never_a_distribution():
    graph = models.bayesian_network({"at": [(0, 1), (1, 1)]}, {"at": ([], [0.5, 0.5])})
    assert list(graph.do({"at": (0, 1)}).factor("at").table) == [1, 0]
    assert list(graph.do({"at": [0, 1]}).factor("at").table) == [0, 1]
    assert list(graph.do({"at": {(1, 1): 1}}).factor("at").table) == [0, 1]
    with pytest.raises(fg.ModelError, match=r"'at' has no state \(1, 0\)"):
        graph.do({"at": (1, 0)})


def test_rounded_probabilities_are_scaled(graph):
    assert fg.infer(graph.do({"b": [0.333333] * 3})).log_z() == pytest.approx(0, abs=1e-14)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"low": 0.5, "mid": 0.499}, "sum to 0.999, not to 1"),
        ({}, "sum to 0, not to 1"),
        ([1, 2, 3], "sum to 6, not to 1"),
        ([1e308] * 3, "sum to inf, not to 1"),
        ([1.5, -0.5, 0], "is negative"),
        ({"low": 1, "mid": math.nan}, "is NaN"),
        ({"low": 1, "mid": None}, "is NaN"),
        ([math.inf, 0, 0], r"is \+inf"),
        ({"hihg": 1}, "has no state 'hihg'"),
        ([0.5, 0.5], r"shape \(2,\)"),
        (np.eye(3) / 3, r"shape \(3, 3\)"),
        (["low", "mid", "high"], "real numbers"),
        ("lwo", "has no state 'lwo'"),
        ({"low", "mid"}, "has no state"),
        (0.5, "has no state 0.5"),
    ],
)
def test_what_is_no_distribution_is_refused_by_name(graph, given, cause):
    with pytest.raises(fg.ModelError, match=f"'b'.*{cause}"):
        graph.do({"b": given})
