import math
import pickle

import numpy as np
import pytest

import factorgraph as fg
from factorgraph.models import bayesian_network, fit_tables, hidden_markov_model, ising
from support.brute import Brute
from support.learning import draw


def couplings(graph):
    return (graph.group("coupling").log_tables * [[1, -1], [-1, 1]]).mean(axis=(-2, -1))


@pytest.mark.parametrize("missing", [0.0, 0.3])
@pytest.mark.heavy
def test_the_tied_coupling_of_a_loopy_grid_is_recovered(missing):
    start = ising((3, 3), 0.0)
    fit = fit_tables(start, draw(ising((3, 3), 0.4, 0.1), 4000, missing))
    assert fit.converged
    assert fit.graph.group("coupling").tied
    assert couplings(fit.graph) == pytest.approx(0.4, abs=0.02)
    assert fit.history == sorted(fit.history, reverse=True)
    assert couplings(start) == 0


@pytest.mark.heavy
def test_a_coupling_for_each_edge_is_recovered_and_other_tables_stay():
    truth = np.random.default_rng(0).uniform(-0.8, 0.8, 12)
    start = pickle.loads(pickle.dumps(ising((3, 3), np.zeros(12), 0.2)))
    fit = fit_tables(start, draw(ising((3, 3), truth, 0.2), 8000, 0.1), "coupling")
    np.testing.assert_allclose(couplings(fit.graph), truth, atol=0.06)
    np.testing.assert_array_equal(fit.graph.group("field").log_tables, [-0.2, 0.2])


def test_conditional_tables_become_the_frequencies_and_keep_their_zeros():
    graph = bayesian_network(
        {"a": 2, "b": 3}, {"a": ([], [0.5, 0.5]), "b": (["a"], [[0.5, 0.5, 0], [0.2, 0.3, 0.5]])}
    )
    counts = np.array([[1, 3, 0], [2, 5, 9]])
    rows = [{"a": a, "b": b} for (a, b), n in np.ndenumerate(counts) for _ in range(n)]
    fitted = fit_tables(graph, rows, conditional=True).graph
    np.testing.assert_allclose(np.exp(fitted.factor("a").log_table), [0.2, 0.8], atol=1e-5)
    np.testing.assert_allclose(
        np.exp(fitted.factor("b").log_table), counts / [[4], [16]], atol=1e-5
    )
    assert fitted.factor("b").log_table[0, 2] == -np.inf


@pytest.mark.heavy
def test_an_hmm_is_learnt_from_its_symbols_alone():
    step, emit = [[0.9, 0.1], [0.2, 0.8]], [[0.8, 0.2], [0.1, 0.9]]
    full = draw(hidden_markov_model([0.5, 0.5], step, emit, length=20), 500)
    rows = [{name: x for name, x in row.items() if name[0] == "x"} for row in full]
    guess = [[0.6, 0.4], [0.4, 0.6]]
    start = hidden_markov_model([0.5, 0.5], guess, guess, length=20)
    fitted = fit_tables(start, rows, ["transition", "emission"], conditional=True).graph
    np.testing.assert_allclose(np.exp(fitted.group("transition").log_tables), step, atol=0.04)
    np.testing.assert_allclose(np.exp(fitted.group("emission").log_tables), emit, atol=0.04)


@pytest.mark.heavy
def test_the_fit_is_a_minimum_by_brute_force_with_constraints_and_unequal_tables():
    graph = fg.FactorGraph()
    graph.add_variables(range(7), 2)
    fg.constraints.at_most(graph, range(7), 3)
    graph.add_factor([], 2.0)
    single = graph.add_factors([[4], [5]], [1, 2])[1]
    ragged = graph.add_factors([[0], [1, 2]], [np.ones(2), np.ones((2, 2))])
    rows, l2 = draw(graph, 30, 0.3), 0.5
    fit = fit_tables(graph, rows, [ragged, single, 7], l2=l2)

    def likelihood(model):
        truth = Brute(model)
        return math.fsum(truth.log_weight(row) - truth.log_z for row in rows)

    def loss(model):
        return l2 * sum(
            (model.factor(f).log_table ** 2).sum() for f in (*ragged, single, 7)
        ) - likelihood(model)

    assert fit.log_likelihood == pytest.approx(likelihood(fit.graph))
    assert fit.history[-1] == pytest.approx(loss(fit.graph) / len(rows))
    rng = np.random.default_rng(0)
    for factor in (*ragged, single) * 2:
        moved, table = fit.graph.copy(), fit.graph.factor(factor).log_table
        moved.replace_log_factor(factor, table + 0.01 * rng.normal(size=table.shape))
        assert loss(moved) > loss(fit.graph)


def test_stopping_early_warns():
    with pytest.warns(fg.FactorGraphWarning, match="after 1 iterations"):
        fit = fit_tables(ising((2, 2), 0.0), draw(ising((2, 2), 0.5), 50), max_iterations=1)
    assert not fit.converged


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([{0: 0}, {0: 0, 1: 1}], {}, "index 1"),
        ([], {}, "no rows"),
        ([{0: 0}], {"tables": []}, "no tables"),
        ([{0: 0}], {"tables": "same"}, "constraint"),
        ([{0: 0}], {"tables": ["own", "own"]}, "twice"),
        ([{0: 0}], {"l2": -1}, "l2"),
        ([{0: 0}], {"tables": np.int64(2)}, "constraint"),
        ([{0: 0}], {"observed": [0]}, "no observed="),
        ([{0: 0}], {"query": "map"}, "no query="),
    ],
)
def test_a_fit_that_cannot_work_is_refused_with_the_cause(rows, options, message):
    graph = fg.FactorGraph()
    graph.add_variables([0, 1], 2)
    graph.add_factors([[0], [1]], [1, 2], name="own")
    fg.constraints.equal(graph, [0, 1], name="same")
    with pytest.raises(fg.ModelError, match=message):
        fit_tables(graph, rows, **options)


@pytest.mark.parametrize("is_fitted", [False, True])
def test_a_huge_constant_changes_no_fit_and_a_row_under_a_huge_mask_is_refused(is_fitted):
    def fit(logs):
        graph = fg.FactorGraph()
        graph.add_variables(["a", "b"], 2)
        pair = graph.add_factor(["a", "b"], np.ones((2, 2)))
        graph.add_log_factor(["a"], logs)
        rows = [{"a": 0, "b": 0}] * 4 + [{"a": 0, "b": 1}, {"a": 1, "b": 0}, {"a": 1, "b": 1}]
        return fit_tables(graph, [*rows, {"a": 1}], None if is_fitted else pair)

    steep, plain = fit([-1e18, -1e18]), fit([0, 0])
    assert steep.log_likelihood == pytest.approx(plain.log_likelihood)
    assert fg.infer(steep.graph).marginal_array() == pytest.approx(
        fg.infer(plain.graph).marginal_array()
    )
    assert is_fitted or steep.graph.factors[1].log_table[0] == -1e18
    with pytest.raises(fg.EvidenceError, match="rounding would swamp the fit"):
        fit([0, -1e30])
