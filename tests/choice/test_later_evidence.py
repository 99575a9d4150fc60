"""A plan made for one query and evidence takes other evidence, likelihoods, rows and tables."""

import math
from collections import Counter

import numpy as np
import pytest

import factorgraph as fg
from factorgraph import models
from factorgraph.choice import planner, race
from factorgraph.reductions.base import Reduced
from support.costs import any_costs, costs_with
from support.kinds import random_kinds
from support.networks import random_evidence, random_question
from support.queries import any_engine, any_query, close, some

pytestmark = pytest.mark.filterwarnings("ignore:.*rows are impossible")


def spin_glass(side):
    couplings = np.random.default_rng(0).normal(size=2 * side * (side - 1))
    return models.ising((side, side), coupling=couplings)


def with_a_rare_reading(graph):
    """Without evidence, "neg" dominates "pos"."""
    graph.add_variable("test", ["neg", "pos"])
    graph.add_factor([(0, 0), "test"], [[0.99, 0.01], [0.7, 0.3]])
    return graph


def by_elimination(graph, evidence, likelihoods):
    return fg.infer(graph, evidence, likelihoods=likelihoods, engine="elimination")


def free_factors(graph):
    return [factor for factor in graph.factors if not factor.constraint]


def assert_agrees(ours, theirs, rng):
    """On every query, in any order."""
    graph = theirs.graph
    names, factors = some(rng, graph.variables, 3), [f.id for f in free_factors(graph)][:4]
    guess = {name: some(rng, graph.variables[name].states, 1)[0] for name in names}
    queries = [
        lambda p: p.log_z(),
        lambda p: [x for name in names for x in p.marginal(name)],
        lambda p: np.concatenate([*map(np.asarray, p.marginals().values())]),
        lambda p: np.asarray(p.joint(names)),
        lambda p: [x for f in factors for x in np.ravel(p.factor_marginal(f))],
        lambda p: [x for counts in p.expected_counts(factors) for x in counts.ravel()],
        lambda p: p.map().log_score,
        lambda p: [best.log_score for best in p.top_k(3)],
        lambda p: p.marginal_map(names).log_score,
        lambda p: p.log_prob(guess),
        lambda p: round(p.entropy(), 7),
        lambda p: all(theirs.log_prob(each) > -math.inf for each in p.sample(2, seed=0)),
    ]
    for i in rng.permutation(len(queries)):
        if i == 0 or theirs.log_z() > -math.inf:
            assert queries[i](ours) == close(queries[i](theirs))
        elif factors or i != 4:  # With no factors, that one asks nothing.
            with pytest.raises(fg.ImpossibleEvidence):
                queries[i](ours)


def assert_rows_agree(batch, posteriors, rng):
    graph, possible = posteriors[0].graph, [p.log_z() > -math.inf for p in posteriors]
    for name in [*some(rng, graph.variables, 2), *batch.marginals()]:
        for found, p, is_possible in zip(batch.marginal(name), posteriors, possible, strict=True):
            assert found == close(np.asarray(p.marginal(name)) if is_possible else 0 * found)
    assert batch.log_z() == close([p.log_z() for p in posteriors])
    for states, p, is_possible in zip(batch.map(), posteriors, possible, strict=True):
        best = {v.name: v.states[s] for v, s in zip(graph.variables.values(), states, strict=True)}
        assert p.log_prob(best) == close(p.log_prob(p.map())) if is_possible else (states < 0).all()
    for f in free_factors(graph)[:2]:
        counts = [
            p.expected_counts(f.id) for p, yes in zip(posteriors, possible, strict=True) if yes
        ]
        assert batch.expected_counts(f.id) == close(sum(counts, np.zeros(f.log_table.shape)))


def check_one_plan(seed, in_large_forms):
    rng = np.random.default_rng(seed)
    case = random_question(seed) if seed % 3 else random_kinds(seed)[0]
    if seed % 10 == 1:  # Random tables seldom suit a graph cut.
        magnet = models.ising((3, 3), coupling=rng.random(12), field=rng.normal(size=(3, 3)))
        case = case._replace(graph=magnet, evidence={}, likelihoods={}, observed=[])
    graph = case.graph

    def later():
        evidence, weights = random_evidence(rng, graph, 0.25)
        weights |= {name: w * rng.random(len(w)) for name, w in case.likelihoods.items()}
        return evidence | case.evidence, weights

    with in_large_forms(rng) as costs:
        costs = any_costs(rng, chance=rng.choice([0.3, 0.7, 0.9]), base=costs)
        costs = costs_with({"wide_gate": rng.choice([0, costs.wide_gate])}, base=costs)
        first = case.posterior(any_engine(rng), query=any_query(rng, graph), costs=costs)
        assert_agrees(first, by_elimination(*case[:3]), rng)
        plan = first.plan
        for turn in range(3):
            evidence, weights = later()
            ours = plan.infer(evidence, likelihoods=weights)
            assert_agrees(ours, by_elimination(graph, evidence, weights), rng)
            if turn == 1 and (factors := free_factors(graph)):
                (factor,), graph = some(rng, factors, 1), graph.copy()
                table = rng.normal(size=factor.log_table.shape)
                graph.replace_log_factor(factor, table)
                plan = plan.with_log_tables({factor: table})
        rows = [later()[0] for _ in range(4)]
        weights = {n: w * rng.random((4, len(w))) for n, w in later()[1].items()}
        alone = [
            by_elimination(graph, r, {n: w[i] for n, w in weights.items()})
            for i, r in enumerate(rows)
        ]
        assert_rows_agree(plan.infer_batch(rows, likelihoods=weights), alone, rng)


@pytest.mark.parametrize("seed", range(6))
def test_a_plan_agrees_with_elimination_on_later_evidence(in_large_forms, seed):
    check_one_plan(seed, in_large_forms)


@pytest.mark.heavy
def test_that_holds_in_every_kind_of_tree(in_large_forms, monkeypatch):
    seen, choose, by_tables = Counter(), planner.Planner.choose, race.Race._by_tables

    def noting(self, question, asker):
        tree = choose(self, question, asker)
        seen.update(
            type(n.reduction if isinstance(n, Reduced) else n).__name__ for n in tree.walk()
        )
        return tree

    monkeypatch.setattr(planner.Planner, "choose", noting)
    monkeypatch.setattr(
        race.Race, "_by_tables", lambda *a: seen.update(["took over"]) or by_tables(*a)
    )
    for seed in range(6, 150):
        check_one_plan(seed, in_large_forms)
    reductions = "Lowered Simplified SimplifiedInPlace Joint ExpectedLogWeight Masked"
    combinators = "Split Race GateBounds"
    engines = (
        "DirectElimination Elimination BucketTree ShaferShenoy Hugin Chain Tree Search GraphCut"
    )
    assert {*f"{reductions} {combinators} {engines}".split(), "took over"} - seen.keys() == set()


def test_a_low_memory_limit_hands_over_with_the_evidence():
    plan = fg.infer(with_a_rare_reading(spin_glass(6)), query="map", memory_limit=300_000).plan
    assert plan.engine == "search"
    assert plan.infer(likelihoods={"test": [1e-6, 1]}).map()["test"] == "pos"


def test_a_search_that_needs_no_tables_serves_later_evidence_with_no_new_plan(monkeypatch):
    plan = fg.infer(with_a_rare_reading(spin_glass(6)), query="map").plan
    assert plan.engine == "search"
    monkeypatch.delattr(race.Race, "__init__")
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
