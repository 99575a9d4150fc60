"""Kinds of factor at sizes that no dense table could hold, against closed forms."""

import math
import pickle
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from scipy import sparse

import factorgraph as fg
from factorgraph import constraints, models
from factorgraph.graph.lowering import Lowering
from support import traced_peak
from support.graphs import flat_marginals
from support.queries import (
    close,
)


def finding(causes, strengths, leak=0.0, prior=0.1):
    graph = fg.FactorGraph()
    graph.add_variables([*range(causes), "y"], 2)
    graph.add_factors([[i] for i in range(causes)], [1 - prior, prior])
    graph.add_factor([*range(causes), "y"], models.NoisyOr(strengths, leak), name="y")
    return graph


@pytest.mark.parametrize("engine", ["auto", "tree", "hugin", "loopy"])
def test_a_finding_with_a_hundred_causes_has_its_closed_form(engine):
    strengths = np.linspace(0.01, 0.9, 100)
    graph = finding(100, strengths, leak=0.01)
    off = 0.99 * np.prod(1 - 0.1 * strengths)
    posterior = fg.infer(graph, {"y": 1}, engine=engine)
    expected = 0.1 * (1 - off * (1 - strengths) / (1 - 0.1 * strengths)) / (1 - off)
    assert posterior.log_z() == close(math.log(1 - off))
    assert posterior.marginal_array(range(100))[:, 1] == close(expected)
    best = fg.infer(graph, {"y": 0}, engine=engine).map()
    assert best.log_score == close(100 * math.log(0.9) + math.log(0.99))


@pytest.mark.heavy
@pytest.mark.parametrize("prior", [0.01, 0.3, 0.45])
def test_the_best_explanation_of_a_finding_with_forty_causes(prior):
    """With equal priors, it is the strongest few."""
    strengths = np.random.default_rng(0).uniform(0.05, 0.7, 40)
    graph, ranking = finding(40, strengths, 0.001, prior), (-strengths).argsort().tolist()
    choices = [
        dict.fromkeys(range(40), 0) | dict.fromkeys([*ranking[:k], "y"], 1) for k in range(41)
    ]
    expected = max(choices, key=graph.log_score)
    assert fg.infer(graph, {"y": 1}).map() == expected
    assert fg.infer(graph, {"y": 1}, query="map").top_k(3)[0] == expected
    rows = fg.plan(graph).infer_batch([{"y": 1}, {"y": 0}]).map()
    assert rows.tolist() == [list(expected.values()), [0] * 41]


@pytest.mark.heavy
def test_the_best_explanation_by_many_weak_causes():
    graph = finding(100, np.linspace(0.05, 0.01, 100), prior=0.4)
    choices = [dict.fromkeys(range(100), 0) | dict.fromkeys([*range(k), "y"], 1) for k in range(20)]
    assert fg.infer(graph, {"y": 1}).map() == max(choices, key=graph.log_score)


def test_a_loop_over_many_gates_plans_a_few_forms(monkeypatch):
    graph, forms_made = fg.FactorGraph(), []
    graph.add_variables(range(601), 2)
    graph.add_factors(
        [[i, i + 1, i + 2] for i in range(0, 600, 2)], models.NoisyOr([0.3, 0.6], 0.1)
    )
    posterior, plain, made = fg.infer(graph), fg.infer(graph.expanded()), Lowering.graph
    posterior.log_z()  # This makes the usual form.
    monkeypatch.setattr(Lowering, "graph", lambda self: forms_made.append(0) or made(self))
    for f in range(0, 300, 10):
        assert posterior.expected_counts(f) == close(plain.expected_counts(f))
    assert len(forms_made) < 6


@pytest.mark.heavy
def test_a_function_of_three_large_inputs_costs_its_entries():
    graph = fg.FactorGraph()
    graph.add_variables(range(3), 60)
    graph.add_variable("s", 178)
    constraints.function(graph, range(3), output="s", of=lambda *terms: sum(terms))
    expected = np.convolve(np.convolve(np.ones(60), np.ones(60)), np.ones(60)) / 60**3
    assert np.asarray(fg.infer(graph).marginal("s")) == close(expected)
    cells = np.random.default_rng(0).integers(1000, size=(30_000, 6))
    graph = fg.FactorGraph()
    graph.add_variables(range(6), 1000)
    graph.add_sparse_factor(range(6), dict.fromkeys(map(tuple, cells.tolist()), 1.0))
    posterior = fg.infer(graph, memory_limit=2**26)
    assert np.asarray(posterior.marginal(4)) == close(np.bincount(cells[:, 4]) / 30_000)


@pytest.mark.parametrize("engine", ["auto", "chain", "tree", "loopy"])
def test_lists_stay_lists_when_untied_or_on_an_observed_variable(engine):
    graph = fg.FactorGraph()
    graph.add_variables(range(3), 20_000)
    graph.add_factors([[0, 1], [1, 2]], sparse.eye_array(20_000))
    plan = fg.plan(graph, engine=engine, observed=[1], memory_limit=2**25)
    assert plan.infer_batch([{1: 7}]).map().tolist() == [[7, 7, 7]]
    graph = fg.FactorGraph()
    graph.add_variables(range(101), 70)
    graph.add_factors([[i, i + 1] for i in range(100)], [sparse.eye_array(70)] * 100)
    assert fg.plan(graph, engine=engine).peak_bytes < 2**21


def test_all_different_with_too_few_labels_is_impossible():
    graph = fg.FactorGraph()
    graph.add_variables(range(14), 13)
    constraints.all_different(graph, range(14))
    assert fg.infer(graph).log_z() == -np.inf


def test_the_entropy_of_a_large_finding_is_refused_with_its_size_unless_few_causes_are_open():
    graph = finding(40, np.linspace(0.1, 0.9, 40))
    with pytest.raises(fg.TooExpensive, match=r"factor 'y' on .* table of 1.10e\+12 cells"):
        fg.infer(graph, {"y": 1}).entropy()
    posterior = fg.infer(graph, dict.fromkeys(range(37), 0) | {"y": 1})
    chances = np.asarray(posterior.joint([37, 38, 39])).ravel()[1:]
    assert posterior.entropy() == close(-chances @ np.log(chances))


def test_many_unlikely_findings_keep_their_digits():
    """Quickscore's alternating sum would cancel to nothing here."""
    graph = fg.FactorGraph()
    graph.add_variables(range(52), 2)
    graph.add_factors([[i] for i in range(40)], [0.5, 0.5])
    graph.add_factors([[*range(40), y] for y in range(40, 52)], models.NoisyOr([1e-20] * 40))
    expected = sum(math.comb(40, k) * 0.5**40 * k**12 for k in range(41))
    posterior = fg.infer(graph, dict.fromkeys(range(40, 52), 1))
    assert posterior.log_z() == close(math.log(expected) + 12 * math.log(1e-20))


@pytest.mark.heavy
def test_negative_findings_join_no_diseases():
    rng, graph = np.random.default_rng(0), fg.FactorGraph()
    graph.add_variables(range(500), 2)
    graph.add_factors([[i] for i in range(100)], [0.9, 0.1])
    spared = np.ones(100)
    for y in range(100, 500):
        causes, strengths = rng.permutation(100)[:5], rng.random(5)
        graph.add_factor([*causes, y], models.NoisyOr(strengths))
        spared[causes] *= 1 - strengths if y < 300 else 1
    posterior = fg.infer(graph, dict.fromkeys(range(100, 300), 0), query=range(100))
    assert posterior.marginal_array(range(100))[:, 1] == close(0.1 * spared / (0.9 + 0.1 * spared))


@pytest.mark.heavy
def test_all_different_gives_the_permanent():
    weights, graph = np.random.default_rng(0).integers(1, 9, (12, 12)), fg.FactorGraph()
    graph.add_variables(range(12), 12)
    graph.add_factors([[i] for i in range(12)], weights)
    constraints.all_different(graph, range(12))

    def permanent(rows):
        """Ryser's formula, in whole numbers."""
        chosen = np.arange(2 ** len(rows))[:, None] >> np.arange(len(rows)) & 1
        sums = (chosen @ rows.T).tolist()
        signs = (-1) ** (len(rows) - chosen.sum(axis=1))
        return sum(sign * math.prod(row) for sign, row in zip(signs.tolist(), sums, strict=True))

    posterior = fg.infer(graph)
    assert posterior.log_z() == close(math.log(permanent(weights)))
    share = int(weights[0, 0]) * permanent(weights[1:, 1:]) / permanent(weights)
    assert posterior.marginal(0)[0] == close(share)
    from scipy.optimize import linear_sum_assignment

    best = np.log(weights)[linear_sum_assignment(np.log(weights), maximize=True)].sum()
    assert posterior.map().log_score == close(best)
    assert all(len({*each.values()}) == 12 for each in posterior.sample(5, seed=0))


def ring(size, rng):
    successors = (np.arange(size)[:, None] + np.arange(3)) % size
    chances = rng.dirichlet(np.ones(3), size)
    return sparse.csr_array((chances.ravel(), successors.ravel(), np.arange(size + 1) * 3))


@pytest.mark.heavy
@pytest.mark.parametrize("engine", ["auto", "chain", "tree"])
@pytest.mark.parametrize("given_dense", [False, True])
def test_a_sparse_hmm_agrees_with_the_dense_chain(engine, given_dense):
    rng = np.random.default_rng(0)
    transition, emission = ring(400, rng), rng.dirichlet(np.full(5, 0.1), 400)
    seen, initial = rng.integers(5, size=300), np.eye(400)[7]
    table = transition.toarray() if given_dense else transition
    posterior = fg.infer(models.hidden_markov_model(initial, table, emission, seen), engine=engine)
    with np.errstate(divide="ignore"):
        unary, pairwise = np.log(emission.T[seen]), np.log(transition.toarray())
        unary[0] += np.log(initial)
    chain = fg.infer_chain(unary, pairwise)
    assert posterior.plan.operations < 20 * 400 * 300
    assert posterior.log_z() == close(chain.log_z())
    np.testing.assert_allclose(posterior.marginal_array(), chain.marginals(), atol=1e-11)
    np.testing.assert_allclose(
        posterior.expected_counts("transition"), chain.expected_counts(), atol=1e-9
    )
    assert list(posterior.map().values()) == chain.map().tolist()
    assert posterior.entropy() == pytest.approx(chain.entropy())
    assert [each.log_score for each in posterior.top_k(5)] == close(chain.top_k(5)[1].tolist())


@pytest.mark.heavy
def test_a_huge_sparse_hmm_takes_memory_for_its_states_alone():
    rng, size = np.random.default_rng(0), 50_000
    emission = sparse.csr_array(np.eye(2)[rng.integers(2, size=size)])
    model = [np.full(size, 1 / size), ring(size, rng), emission]

    def work():
        posterior = fg.infer(models.hidden_markov_model(*model, [0, 1] * 5))
        assert posterior.map().log_score < posterior.log_z() < 0
        assert posterior.marginal_array().sum() == pytest.approx(10)
        assert min(each.log_score for each in posterior.sample(3, seed=0)) > -np.inf
        assert posterior.entropy() > 0
        assert len({tuple(each.values()) for each in posterior.top_k(3)}) == 3
        with pytest.raises(fg.TooExpensive, match="GiB"):
            posterior.expected_counts("transition")

    work()
    assert traced_peak(work) < 100 * 2**20


@pytest.mark.heavy
@pytest.mark.parametrize("engine", ["auto", "hugin", "loopy"])
def test_a_difference_of_large_scores_is_a_correlation(engine):
    a, b = np.random.default_rng(0).dirichlet(np.ones(201), 2)
    graph = fg.FactorGraph()
    graph.add_variables(["a", "b"], 201)
    graph.add_variable("d", range(-200, 201))
    graph.add_factors([["a"], ["b"]], [a, b])
    constraints.function(graph, ["a", "b"], output="d", of=lambda a, b: a - b)
    assert np.asarray(fg.infer(graph, engine=engine).marginal("d")) == close(
        np.convolve(a, b[::-1])
    )
    given = np.append(np.zeros(50), a[50:] * b[:-50])
    assert np.asarray(fg.infer(graph, {"d": 50}, engine=engine).marginal("a")) == close(
        given / given.sum()
    )


@pytest.mark.heavy
def test_the_total_of_a_hundred_dice_is_their_convolution():
    graph, expected = fg.FactorGraph(), np.ones(1)
    graph.add_variables(range(100), range(1, 7))
    graph.add_variable("sum", range(100, 601))
    constraints.total(graph, range(100), output="sum")
    for _ in range(100):
        expected = np.convolve(expected, np.full(6, 1 / 6))
    np.testing.assert_allclose(fg.infer(graph).marginal("sum"), expected, rtol=1e-10)
    assert fg.infer(graph, {"sum": 101}).marginal(0)[2] == close(0.01)


def test_a_few_exceptions_among_very_many_cells():
    graph = fg.FactorGraph()
    graph.add_variables(range(80), 2)
    graph.add_sparse_factor(range(80), {(0,) * 80: 0.0, (1,) * 80: 2.0**79}, default=1.0)
    posterior = fg.infer(graph)
    assert posterior.log_z() == close(math.log(1.5 * 2**80))
    assert posterior.marginal(3)[1] == close(2 / 3)
    assert set(posterior.map().values()) == {1}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("engine", ["auto", "hugin", "loopy"])
def test_a_huge_entry_that_is_ruled_out_rounds_no_other(engine):
    graph = fg.FactorGraph()
    graph.add_variables(["a", "b"], 100)
    graph.add_sparse_factor(["a", "b"], {(0, 0): 1, (0, 1): 3, (1, 0): 1e300, (2, 2): 1e-300})
    posterior = fg.plan(graph, engine=engine).infer({"a": 0})
    assert posterior.marginal("b")[1] == close(0.75)


@pytest.mark.heavy
def test_a_process_pool_gets_the_forms_too():
    graph = finding(30, np.linspace(0.1, 0.9, 30))
    graph.add_variable("wide", 3000)
    graph.add_sparse_factor(["y", "wide"], {(0, 5): 1.0, (1, 7): 2.0})
    plan, rows = fg.plan(graph), [{"wide": 7}, {0: 1}]
    with ProcessPoolExecutor(1) as pool:
        assert plan.infer_batch(rows, executor=pool).log_z() == close(
            plan.infer_batch(rows).log_z()
        )
    assert flat_marginals(pickle.loads(pickle.dumps(plan)).infer()) == close(
        flat_marginals(plan.infer())
    )
