"""A plan that searches first takes later evidence, also when the search hands over to tables."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import factorgraph as fg
from factorgraph import models
from factorgraph.engines.search.engine import Search
from factorgraph.inference import search_routes
from support import examples
from support.brute import Brute
from support.networks import random_evidence, random_question
from support.queries import check_log_prob, check_log_z, check_map, close

pytestmark = pytest.mark.filterwarnings("ignore:.*rows are impossible")


def spin_glass(side):
    couplings = np.random.default_rng(0).normal(size=2 * side * (side - 1))
    return models.ising((side, side), coupling=couplings)


def with_a_rare_reading(graph):
    """Without evidence, "neg" dominates "pos"."""
    graph.add_variable("test", ["neg", "pos"])
    graph.add_factor([(0, 0), "test"], [[0.99, 0.01], [0.7, 0.3]])
    return graph


@examples(80)
@given(st.integers(0, 2**32), st.sampled_from(["map", "log_z"]))
def test_the_tables_behind_a_search_agree_with_brute_force(seed, query):
    def give_up(*_):
        raise fg.TooExpensive("at once")

    case, rng = random_question(seed), np.random.default_rng(seed)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(search_routes, "_is_tiny", lambda sizes: False)
        patch.setattr(search_routes, "is_forest", lambda pruned: False)
        patch.setattr(search_routes, "_WORTH_A_SEARCH", -1)
        patch.setattr(Search, "metered", give_up)
        plan = case.posterior("auto", query=query).plan
        rows = [random_evidence(rng, case.graph, 0.25)[0] | case.evidence for _ in range(3)]
        for evidence in rows:
            weights = random_evidence(rng, case.graph, 0.25)[1] | case.likelihoods
            posterior = plan.infer(evidence, likelihoods=weights)
            brute = Brute(case.graph, evidence, weights)
            for check in (check_map, check_log_z, check_log_prob) if brute.rows else [check_log_z]:
                check(posterior, brute, rng)
        weights = {name: [w] * len(rows) for name, w in case.likelihoods.items()}
        batch = plan.infer_batch(rows, likelihoods=weights)
        assert batch.log_z() == close([Brute(case.graph, r, case.likelihoods).log_z for r in rows])


def test_a_low_memory_limit_hands_over_with_the_evidence():
    plan = fg.infer(with_a_rare_reading(spin_glass(6)), query="map", memory_limit=300_000).plan
    assert plan.engine == "search"
    assert plan.infer(likelihoods={"test": [1e-6, 1]}).map()["test"] == "pos"


def test_a_search_that_needs_no_tables_serves_later_evidence_with_no_new_plan(monkeypatch):
    plan = fg.infer(with_a_rare_reading(spin_glass(6)), query="map").plan
    assert plan.engine == "search"
    monkeypatch.delattr(search_routes.SearchRoute, "__init__")
    assert plan.infer({"test": "pos"}).map()["test"] == "pos"


@pytest.mark.heavy
class TestWithDefaultSettings:
    def test_a_dominated_state_can_be_observed(self):
        graph = with_a_rare_reading(spin_glass(18))
        plan = fg.plan(graph, query="map")
        assert plan.engine == "search"
        for evidence, weights in [({}, {"test": [1e-6, 1]}), ({"test": "pos"}, None)]:
            expected = fg.infer(graph, evidence, likelihoods=weights, engine="elimination").map()
            best = plan.infer(evidence, likelihoods=weights).map()
            assert (best["test"], best.log_score) == ("pos", close(expected.log_score))
        rows = [{"test": "pos"}, {"test": "neg"}, {}]
        assert plan.infer_batch(rows).map()[:, -1].tolist() == [1, 0, 0]

    def test_a_batch_on_a_graph_with_a_gate(self):
        graph = spin_glass(18)
        graph.add_variables(range(12), 2)
        graph.add_factor(range(12), models.NoisyOr([0.5] * 11, leak=0.01, state=1))
        plan = fg.plan(with_a_rare_reading(graph))
        batch = plan.infer_batch(likelihoods={"test": [[1e-6, 1], [1, 1]]})
        assert batch.map()[:, -1].tolist() == [1, 0]

    def test_a_variable_that_was_summed_out_can_be_observed(self):
        graph = spin_glass(19)
        graph.add_variables(["power", "lamp"], ["off", "on"])
        graph.add_factor(["power"], [0, 1])
        graph.add_factor(["power", "lamp"], [[1, 1], [0.25, 0.75]])
        posterior = fg.infer(graph, query="log_z")
        assert posterior.engine == "search"
        assert posterior.log_prob({"lamp": "off"}) == close(math.log(0.25))
