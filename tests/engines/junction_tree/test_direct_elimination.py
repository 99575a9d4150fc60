"""Small graphs, which get their answers with no schedule."""

import copy
import itertools

import numpy as np
import pytest

import factorgraph as fg
from factorgraph.engines.junction_tree.schedules import Schedules
from support.brute import Brute
from support.graphs import binary, chain, flat_marginals, grid, tangle
from support.networks import network, random_question
from support.queries import close


@pytest.fixture
def no_schedules(monkeypatch):
    monkeypatch.delattr(Schedules, "for_marginals")


@pytest.mark.parametrize("seed", range(60))
def test_any_subjects_agree_with_brute_force(seed):
    graph, evidence, likelihoods, _ = random_question(seed)
    brute, rng = Brute(graph, evidence, likelihoods), np.random.default_rng(seed)
    some = [name for name in graph.variables if rng.random() < 0.5] or list(graph.variables)
    for query, names in (None, graph.variables), (some, some):
        posterior = fg.infer(graph, evidence, likelihoods=likelihoods, query=query)
        if not brute.rows:
            with pytest.raises(fg.ImpossibleEvidence):
                posterior.marginals() if query is None else posterior.marginal(some[0])
            continue
        for name in names:
            assert np.asarray(posterior.marginal(name)) == close(brute.joint([name]))
        assert posterior.log_z() == close(brute.log_z)
    if brute.rows:
        best = fg.infer(graph, evidence, likelihoods=likelihoods).map()
        assert brute.log_weight(best) == close(brute.scores[0])


@pytest.mark.parametrize("graph", [grid(5, 6), grid(3, 3, states=11), tangle(1, zeros=0.02)])
def test_all_marginals_log_z_and_the_map_need_no_schedule(graph, request):
    whole = fg.plan(graph).infer()
    expected = flat_marginals(whole), whole.log_z(), whole.map().log_score
    request.getfixturevalue("no_schedules")
    posterior = fg.infer(graph)
    assert flat_marginals(posterior) == close(expected[0])
    assert posterior.engine == "hugin"
    assert [posterior.log_z(), fg.infer(graph).log_z()] == close([expected[1]] * 2)
    assert posterior.map().log_score == close(expected[2])


def test_a_loop_over_the_names_needs_no_schedule(no_schedules):
    posterior = fg.infer(graph := grid(4, 4), {(0, 0): 1})
    found = np.concatenate([posterior.marginal(name) for name in graph.variables])
    assert found == close(flat_marginals(fg.infer(graph, {(0, 0): 1}, engine="enumerate")))


def test_tiny_probabilities_keep_their_digits_and_certain_ones_are_exact():
    graph = binary("abcd", ("a", [1, 1e-200]), ("d", [0, 3]))
    for pair in itertools.combinations("abcd", 2):
        graph.add_log_factor(list(pair), [[0, -20], [-20, 0]])
    found, brute = fg.infer(graph).marginals(), Brute(graph)
    for name in "abc":
        assert np.log(found[name]) == close(np.log(brute.joint([name])))
    assert list(found["d"]) == [0, 1]


@pytest.mark.parametrize("seed", range(8))
def test_neither_printing_nor_pickling_changes_a_tie_or_a_seeds_samples(seed):
    rng, graph = np.random.default_rng(seed), fg.FactorGraph()
    graph.add_variables(range(8), 3)
    for _ in range(14):
        graph.add_log_factor(rng.permutation(8)[:2].tolist(), rng.integers(2, size=(3, 3)))
    for model in graph, network(20, seed):
        plain, shown, twin = fg.infer(model), fg.infer(model), copy.deepcopy(fg.infer(model))
        assert repr(shown)
        for other in shown, twin, copy.deepcopy(shown):
            assert dict(other.map()) == dict(plain.map())
            assert np.array_equal(other.sample(9, seed=1), plain.sample(9, seed=1))
            assert np.array_equal(flat_marginals(other), flat_marginals(plain))


@pytest.mark.parametrize("query", [["a"], "log_z", "marginals", "map", "sample"])
def test_with_a_query_no_earlier_one_changes_a_tie(query):
    graph = binary("ab", ("ab", [[2, 2], [2, 1]]))
    used = fg.infer(graph, query=query)
    used.marginals()
    twin = copy.deepcopy(used)
    assert dict(used.map()) == dict(twin.map()) == dict(fg.infer(graph, query=query).map())


def test_a_forest_keeps_its_own_engine():
    for query in None, "marginals":
        posterior = fg.infer(chain(9, [[2, 1], [1, 3]]), query=query)
        posterior.marginals()
        assert posterior.engine == "chain"
