import itertools
import math

import networkx as nx
import numpy as np
import pytest
from scipy import sparse

import factorgraph as fg
from factorgraph.models import (
    NoisyOr,
    bayesian_network,
    hidden_markov_model,
    ising,
    parity_check_code,
    potts,
)

HMM = ([0.6, 0.4], [[0.7, 0.3], [0.4, 0.6]], [[0.5, 0.4, 0.1], [0.1, 0.3, 0.6]])
LABELS = {"states": ["well", "ill"], "symbols": ["fine", "cold", "dizzy"]}
HAMMING = np.array([[1, 0, 1, 0, 1, 0, 1], [0, 1, 1, 0, 0, 1, 1], [0, 0, 0, 1, 1, 1, 1]])


def assignments(graph):
    for labels in itertools.product(*(v.states for v in graph.variables.values())):
        yield dict(zip(graph.variables, labels, strict=True))


def test_hmm_gives_the_likelihood_and_the_viterbi_path():
    p = fg.infer(hidden_markov_model(*HMM, ["fine", "cold", "dizzy"], **LABELS))
    start, step, emit = map(np.array, HMM)
    assert p.log_z() == pytest.approx(
        math.log(((start * emit[:, 0]) @ step * emit[:, 1]) @ step @ emit[:, 2])
    )
    assert dict(p.map()) == {"z1": "well", "z2": "well", "z3": "ill"}
    assert math.exp(p.map().log_score) == pytest.approx(0.6 * 0.5 * 0.7 * 0.4 * 0.3 * 0.6)


@pytest.mark.parametrize("seen", [[2], [None], [0, None, 2, 1], np.array([1, 1, 0])])
def test_hmm_observations_are_the_same_as_evidence_on_symbol_variables(seen):
    folded = fg.infer(hidden_markov_model(*HMM, seen))
    evidence = {f"x{t}": x for t, x in enumerate(seen, start=1) if x is not None}
    full = fg.infer(hidden_markov_model(*HMM, length=len(seen)), evidence)
    assert folded.log_z() == pytest.approx(full.log_z(), abs=1e-12)
    names = list(folded.graph.variables)
    np.testing.assert_allclose(folded.marginal_array(names), full.marginal_array(names))


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((*HMM, [0, 3]), {}, "index 1 is 3"),
        ((*HMM, [-1]), {}, "index 0 is -1"),
        ((*HMM, []), {}, "1 or more steps"),
        (HMM, {}, "either"),
        ((*HMM, {0: 2, 1: 2}), {}, "not a dict"),
        ((*HMM, 5), {}, "a symbol for each step"),
        ((*HMM, ["cld"]), LABELS, "did you mean 'cold'"),
        ((*HMM, [0]), {"states": {"a", "b"}}, "in the tables' order"),
        ((*HMM, [0]), {"symbols": "aab"}, "'a' twice"),
        ((*HMM, [0]), {"states": ["a"]}, "2 distinct states"),
        ((HMM[0], np.transpose(HMM[1]), HMM[2], [0]), {}, r"row \[0\] of transition sums to 1.1"),
        ((*HMM[:2], np.transpose(HMM[2]), [0]), {}, "shapes"),
        (([1.5, -0.5], *HMM[1:], [0]), {}, "negative"),
        (([np.nan, 1], *HMM[1:], [0]), {}, "NaN"),
        ((["a", "b"], *HMM[1:], [0]), {}, "real numbers"),
    ],
)
def test_a_bad_hmm_is_refused_with_the_cause(arguments, options, message):
    with pytest.raises(fg.ModelError, match=message):
        hidden_markov_model(*arguments, **options)


def test_a_data_frame_is_not_read_as_its_column_names():
    frame = pytest.importorskip("pandas").DataFrame([[0, 1], [1, 1], [2, 1]])
    with pytest.raises(fg.ModelError, match="not a DataFrame"):
        hidden_markov_model(*HMM, frame)
    assert len(hidden_markov_model(*HMM, frame[0]).variables) == 3


def test_a_bayesian_network_follows_bayes_rule_and_records_its_arrows():
    graph = bayesian_network(
        {"wet": ["no", "yes"], "rain": ["no", "yes"]},
        {"wet": (["rain"], [[0.9, 0.1], [0.2, 0.8]]), "rain": ([], [0.7, 0.3])},
    )
    assert fg.infer(graph, {"wet": "yes"}).marginal("rain")["yes"] == pytest.approx(0.24 / 0.31)
    assert graph.factor("wet").scope == ("rain", "wet")
    assert graph.factor("wet").attrs == {"child": "wet"}


def test_noisy_or_goes_by_label_whatever_the_order_of_states():
    states = {"a": ["yes", "no"], "b": ["no", "yes"], "c": ["yes", "no"]}
    gate = NoisyOr([0.8, 1.0], leak=0.1, state="yes")
    roots = {name: ([], [0.5, 0.5]) for name in "ab"}
    graph = bayesian_network(states, {**roots, "c": (["a", "b"], gate)})
    for a, b in itertools.product(["no", "yes"], repeat=2):
        off = 0.9 * (0.2 if a == "yes" else 1) * (b == "no")
        assert fg.infer(graph, {"a": a, "b": b}).marginal("c")["no"] == pytest.approx(off)


def test_noisy_or_keeps_a_tiny_leak():
    graph = bayesian_network({"a": 2}, {"a": ([], NoisyOr([], leak=1e-30))})
    assert fg.infer(graph, {"a": 1}).log_z() == pytest.approx(math.log(1e-30))


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"a": (["b"], np.eye(2)), "b": (["a"], np.eye(2))}, "cycle 'a' -> 'b' -> 'a'"),
        ({"a": ([], [1, 0])}, "'b' has no table"),
        ({"a": (["b"], [[1, 0], [0.5, 0.6]])}, r"row \[1\] of the table of 'a' sums to 1.1"),
        ({"a": ([], [0, 0])}, "sums to 0"),
        ({"a": [0.5, 0.5]}, "a list of parents"),
        ({"a": (["c"], np.eye(2))}, "no variable 'c'"),
        ({"a": (["b"], NoisyOr([0.5, 0.5]))}, "1 parents but 2"),
        ({"a": (["b"], NoisyOr([0.5]))}, "state="),
        ({"a": (["b"], NoisyOr([0.5], state={"A": 0, "b": "x"}))}, "did you mean 'a'"),
        ({"a": (["b"], NoisyOr([0.5], state={"a": 1, "b": "x", "B": 0}))}, "names 'B'"),
        ([("a", [], [1, 0])], "tables must be a dict"),
    ],
)
def test_a_bad_bayesian_network_is_refused_with_the_cause(tables, message):
    with pytest.raises(fg.ModelError, match=message):
        bayesian_network({"a": 2, "b": ["x", "y"]}, tables)


def test_bad_noisy_or_numbers_are_refused():
    with pytest.raises(fg.ModelError, match="between 0 and 1"):
        NoisyOr([1.5])
    with pytest.raises(fg.ModelError, match="list of strengths"):
        NoisyOr(0.5)


@pytest.mark.parametrize("periodic", [False, True])
@pytest.mark.parametrize("shape", [(1, 1), (1, 4), (2, 3), (3, 3)])
def test_an_ising_grid_scores_by_its_formula(shape, periodic):
    field = np.random.default_rng(0).normal(size=shape)
    graph = ising(shape, 0.7, field, periodic=periodic)
    edges = nx.grid_2d_graph(*shape, periodic=periodic).edges
    assert graph.attrs == {"grid": list(shape)}
    assert list(graph.variables) == list(np.ndindex(shape))
    for s in assignments(graph):
        energy = sum(0.7 * s[a] * s[b] for a, b in edges) + sum(field[a] * s[a] for a in s)
        assert graph.log_score(s) == pytest.approx(energy)


def test_an_ising_ring_has_the_transfer_matrix_partition_function():
    graph = ising(nx.cycle_graph(50), 0.4)
    expected = math.log((2 * math.cosh(0.4)) ** 50 + (2 * math.sinh(0.4)) ** 50)
    assert fg.infer(graph).log_z() == pytest.approx(expected)
    assert graph.group("coupling").tied


def test_couplings_and_fields_may_be_arrays_dicts_or_attributes():
    network = nx.Graph([("a", "b", {"w": 1.0}), ("b", (0, 1), {"w": -2.0})])
    nx.set_node_attributes(network, {"a": 0.1, "b": 0.2, (0, 1): 0.3}, "h")
    by_edge = {("b", "a"): 1.0, ("b", (0, 1)): -2.0}
    forms = [("w", "h"), ([1, -2], [0.1, 0.2, 0.3]), (by_edge, {(0, 1): 0.3, "b": 0.2, "a": 0.1})]
    for coupling, field in forms:
        score = ising(network, coupling, field).log_score({"a": 1, "b": -1, (0, 1): -1})
        assert score == pytest.approx(-1 - 2 + 0.1 - 0.2 - 0.3)


def test_a_series_gives_values_by_site_and_by_edge_whatever_its_order():
    series = pytest.importorskip("pandas").Series
    graph = ising(
        nx.Graph([(2, 1), (1, 0)]), series({(0, 1): 10, (1, 2): 20}), series({0: 1, 1: 2, 2: 4})
    )
    assert graph.log_score({0: -1, 1: 1, 2: 1}) == -10 + 20 - 1 + 2 + 4


def test_a_grid_lists_horizontal_edges_first():
    scopes = [f.scope for f in ising((2, 2), [1, 2, 3, 4]).group("coupling")]
    assert scopes == [((0, 0), (0, 1)), ((1, 0), (1, 1)), ((0, 0), (1, 0)), ((0, 1), (1, 1))]


def test_a_potts_model_scores_by_its_formula():
    field = np.random.default_rng(0).normal(size=(2, 2, 3))
    graph = potts((2, 2), ["r", "g", "b"], 1.5, field)
    for s in assignments(graph):
        energy = sum(1.5 * (s[a] == s[b]) for a, b in nx.grid_2d_graph(2, 2).edges)
        assert graph.log_score(s) == pytest.approx(
            energy + sum(field[a]["rgb".index(s[a])] for a in s)
        )


def test_a_forbidding_potts_model_counts_colourings():
    assert math.exp(fg.infer(potts(nx.petersen_graph(), 3, -np.inf)).log_z()) == pytest.approx(120)


@pytest.mark.parametrize(
    ("sites", "options", "message"),
    [
        (5, {}, "rows, columns"),
        ((0, 2), {}, "rows, columns"),
        ((2, 3), {"field": np.zeros((3, 2))}, "field has the shape"),
        ((2, 3), {"coupling": [1, 2]}, "7 edges"),
        ((1, 2), {"field": np.ma.array([1, 2], mask=[0, 1])}, "real numbers"),
        (nx.path_graph(2), {"periodic": True}, "for grids"),
        (nx.path_graph(2), {"coupling": "weight"}, "no attribute 'weight'"),
        (nx.path_graph(2), {"coupling": {(0, 1): 1, (1, 0): 2}}, "repeats"),
        (nx.path_graph(2), {"field": {0: 1}}, "no value for the site 1"),
        (nx.Graph([(0, 0)]), {}, "twice"),
    ],
)
def test_a_bad_spin_model_is_refused_with_the_cause(sites, options, message):
    with pytest.raises(fg.ModelError, match=message):
        ising(sites, **{"coupling": 1.0, **options})


@pytest.mark.parametrize("form", [np.array, sparse.coo_array])
def test_the_hamming_code_has_sixteen_words(form):
    graph = parity_check_code(form(np.vstack([HAMMING, np.zeros(7)])))
    assert fg.infer(graph).log_z() == pytest.approx(math.log(16))
    assert graph.factor("check 3").scope == ("x4", "x5", "x6", "x7")


@pytest.mark.parametrize("bit", range(7))
def test_the_hamming_code_corrects_any_one_error(bit):
    word = np.array([1, 1, 1, 0, 0, 0, 0])
    received = word ^ (np.arange(7) == bit)
    hard = fg.infer(parity_check_code(HAMMING, received, flip=0.1))
    soft = fg.infer(parity_check_code(HAMMING, llr=(1 - 2 * received) * math.log(9)))
    assert list(hard.map().values()) == word.tolist()
    assert hard.map().log_score == pytest.approx(math.log(0.1 * 0.9**6))
    np.testing.assert_allclose(hard.marginal_array(), soft.marginal_array())


def test_a_code_fills_in_an_erasure_among_certain_bits():
    graph = parity_check_code(np.ones((1, 9)), llr=[0, -np.inf, *[np.inf] * 7])
    assert fg.infer(graph).marginal("x1")[1] == pytest.approx(1)


@pytest.mark.parametrize(
    ("checks", "options", "message"),
    [
        ([1, 1], {}, "matrix"),
        ([[1, 2]], {}, "0 or 1"),
        ([[1, 1]], {"received": [0, 1]}, "either"),
        ([[1, 1]], {"llr": [0.0]}, "2 values"),
        ([[1, 1]], {"received": [0, 0.5], "flip": 0.1}, "only 0 and 1"),
        ([[1, 1]], {"received": [0, 1], "flip": 2}, "probability"),
    ],
)
def test_a_bad_code_is_refused_with_the_cause(checks, options, message):
    with pytest.raises(fg.ModelError, match=message):
        parity_check_code(checks, **options)
