"""Every exact engine, with every query, against brute force."""

import itertools
import math
import pickle
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

import factorgraph as fg
from factorgraph.choice import rows as choosing_rows
from factorgraph.engines import ENGINES
from support import examples
from support.brute import Brute
from support.graphs import EXACT, queries, random_query

each_engine = pytest.mark.parametrize("engine", EXACT)


def close(value):
    return pytest.approx(value, rel=1e-12, abs=1e-9)


def assert_probabilities(ours, exact):
    """Relative, so that a state with a probability of 1e-200 must be right too."""
    np.testing.assert_allclose(np.asarray(ours), exact, rtol=1e-8, atol=1e-250)


def solved(data, engine):
    """A possible query with its posterior and its brute-force answer."""
    for _ in range(20):
        query = data.draw(queries(engine))
        brute = Brute(*query[:3])
        if brute.rows:
            return query, query.posterior(engine), brute
    query = random_query(1, "chain")
    return query, query.posterior(engine), Brute(*query[:3])


def some_names(data, graph):
    return data.draw(st.lists(st.sampled_from(list(graph.variables)), unique=True, max_size=3))


@pytest.mark.parametrize("engine", [*EXACT, "graph-cut", "loopy"])
@examples(150)
@given(data=st.data())
def test_log_z_marginals_and_map(engine, data):
    query = data.draw(queries(engine))
    brute, posterior = Brute(*query[:3]), query.posterior(engine)
    assert posterior.log_z() == close(brute.log_z)
    if not brute.rows:
        for ask in (posterior.marginals, posterior.map):
            with pytest.raises(fg.ImpossibleEvidence):
                ask()
        return
    name = data.draw(st.sampled_from(list(query.graph.variables)))
    assert_probabilities(posterior.marginal(name), brute.joint([name]))
    fresh = query.posterior(engine)
    for name, table in fresh.marginals().items():
        assert_probabilities(table, brute.joint([name]))
    assert fresh.log_z() == close(brute.log_z)
    best = posterior.map()
    assert best.log_score == close(brute.scores[0])
    assert brute.log_weight(best) == close(brute.scores[0])
    assert best.optimal == posterior.exact
    assert best.upper_bound == (best.log_score if posterior.exact else math.inf)


@pytest.mark.parametrize("engine", [*EXACT, "loopy"])
@examples(60)
@given(data=st.data())
def test_factor_marginals(engine, data):
    query, posterior, brute = solved(data, engine)
    for factor in query.graph.factors:
        assert_probabilities(posterior.factor_marginal(factor), brute.joint(factor.scope))
    for factor in query.graph.factors[-2:]:
        assert_probabilities(posterior.expected_counts(factor), brute.joint(factor.scope))


@each_engine
@examples(60)
@given(data=st.data())
def test_joint_and_marginal_map(engine, data):
    query, posterior, brute = solved(data, engine)
    names = some_names(data, query.graph)
    assert_probabilities(posterior.joint(names), brute.joint(names))
    best = posterior.marginal_map(names)
    assert list(best) == names
    assert best.log_score == close(brute.log_z + math.log(brute.joint(names).max()))
    assert brute.log_weight(best) == close(best.log_score)


@pytest.mark.parametrize("engine", [*EXACT, "graph-cut"])
@examples(60)
@given(data=st.data(), k=st.integers(1, 12))
def test_top_k_is_distinct_and_best_first(engine, data, k):
    _, posterior, brute = solved(data, engine)
    found = posterior.top_k(k)
    assert [each.log_score for each in found] == close(brute.scores[:k])
    assert [brute.log_weight(each) for each in found] == close(brute.scores[:k])
    assert len({tuple(each.values()) for each in found}) == len(found)


@each_engine
@examples(60)
@given(data=st.data())
def test_entropy_log_prob_and_the_support_of_samples(engine, data):
    query, posterior, brute = solved(data, engine)
    assert posterior.entropy() == pytest.approx(brute.entropy(), abs=1e-7)
    variables = query.graph.variables
    part = {
        n: data.draw(st.sampled_from(variables[n].states)) for n in some_names(data, query.graph)
    }
    assert posterior.log_prob(part) == close(brute.log_weight(part) - brute.log_z)
    for sample in posterior.sample(3, seed=0):
        assert posterior.log_prob(sample) == close(brute.log_weight(sample) - brute.log_z)
        assert posterior.log_prob(sample) > -40


@pytest.mark.parametrize(
    ("engine", "side_by_side"),
    [(e, False) for e in [*EXACT, "graph-cut"]]
    + [(e, True) for e in ENGINES if ENGINES[e].takes_rows_together]
    + [("auto", True)],
)
@examples(60)
@given(data=st.data())
@pytest.mark.heavy
def test_batches_equal_their_rows(engine, side_by_side, data):
    """Side by side, a junction tree may stand in; one by one, the engine itself runs."""
    graph, evidence, _, observed = data.draw(queries(engine))
    rng, names = np.random.default_rng(0), list(graph.variables)
    rows = [
        {
            n: v.states[rng.integers(len(v.states))]
            for n, v in graph.variables.items()
            if n in evidence or rng.random() < 0.2
        }
        for _ in range(3)
    ]
    brutes = [Brute(graph, row) for row in rows]
    with pytest.MonkeyPatch.context() as patch:
        if not side_by_side:
            patch.setattr(choosing_rows, "side_by_side", lambda *_: None)
        batch = fg.plan(graph, engine=engine, observed=observed).infer_batch(rows)
    with pytest.warns(fg.FactorGraphWarning) if not all(b.rows for b in brutes) else np.errstate():
        best = batch.map()
    assert batch.log_z() == close([brute.log_z for brute in brutes])
    assert batch.impossible.tolist() == [not brute.rows for brute in brutes]
    for name in names:
        assert_probabilities(batch.marginal(name), [brute.joint([name]) for brute in brutes])
    for factor in graph.factors[-2:]:
        assert_probabilities(
            batch.expected_counts(factor), sum(b.joint(factor.scope) for b in brutes)
        )
    for states, brute in zip(best, brutes, strict=True):
        if brute.rows:
            labels = {n: graph.variables[n].states[s] for n, s in zip(names, states, strict=True)}
            assert brute.log_weight(labels) == close(brute.scores[0])
        else:
            assert (states == -1).all()


@each_engine
@pytest.mark.parametrize("tied", [True, False])
def test_expected_counts_are_the_gradient_of_log_z(engine, tied):
    rng, graph = np.random.default_rng(0), fg.FactorGraph()
    graph.add_variables(list("abcde"), 3)
    tables = rng.normal(size=(3, 3) if tied else (5, 3, 3))
    group = graph.add_log_factors([list(pair) for pair in ("ab", "cb", "cd", "de", "ba")], tables)
    plan, evidence = fg.plan(graph, engine=engine, observed=["e"]), {"e": 1, "a": 2}
    counts = plan.infer(evidence).expected_counts(group)
    assert counts.shape == tables.shape
    direction = rng.normal(size=tables.shape)
    high, low = (
        plan.with_log_tables({group: tables + h * direction}).infer(evidence).log_z()
        for h in (1e-5, -1e-5)
    )
    assert (counts * direction).sum() == pytest.approx((high - low) / 2e-5, abs=1e-7)


@pytest.mark.heavy
@each_engine
def test_samples_fit_the_exact_distribution(engine):
    rng, graph = np.random.default_rng(1), fg.FactorGraph()
    graph.add_variables(list("abcd"), 3)
    pairs = ["ab", "bc", "cd"] + ["da", "ac"] * (engine not in ("chain", "tree"))
    graph.add_factors(
        [list(pair) for pair in pairs], rng.choice([0, 1, 1, 2, 2, 3], (len(pairs), 3, 3))
    )
    weights, count = {"c": [1, 2, 1]}, 6000
    brute = Brute(graph, None, weights)
    samples = fg.infer(graph, likelihoods=weights, engine=engine).sample(count, seed=0)
    seen = Counter(map(tuple, np.asarray(samples).tolist()))
    observed = [seen[tuple(labels.values())] for labels, _ in brute.rows]
    assert sum(observed) == count
    assert (
        chisquare(observed, [count * math.exp(s - brute.log_z) for _, s in brute.rows]).pvalue
        > 0.001
    )


@pytest.mark.parametrize("engine", [*EXACT, "graph-cut"])
@examples(25)
@given(data=st.data())
def test_plans_and_posteriors_pickle(engine, data):
    query, posterior, brute = solved(data, engine)
    assert pickle.loads(pickle.dumps(posterior)).log_z() == close(brute.log_z)
    posterior.marginals(), posterior.top_k(1)
    assert pickle.loads(pickle.dumps(posterior)).map().log_score == close(brute.scores[0])
    plan = pickle.loads(pickle.dumps(fg.plan(query.graph, engine=engine)))
    assert plan.infer(query.evidence, likelihoods=query.likelihoods).log_z() == close(brute.log_z)


@pytest.mark.parametrize("engine", ["auto", "enumerate", "hugin"])
@examples(60)
@given(data=st.data())
def test_a_conflict_is_impossible_and_minimal(engine, data):
    graph = data.draw(queries(engine)).graph
    evidence = {n: data.draw(st.sampled_from(v.states)) for n, v in graph.variables.items()}
    brute = Brute(graph)
    if brute.log_weight(evidence) > -math.inf:
        return
    with pytest.raises(fg.ImpossibleEvidence) as raised:
        fg.infer(graph, evidence, engine=engine).marginals()
    conflict = raised.value.conflict
    assert conflict.items() <= evidence.items()
    assert brute.log_weight(conflict) == -math.inf
    for rest in itertools.combinations(conflict.items(), len(conflict) - 1) if conflict else ():
        assert brute.log_weight(dict(rest)) > -math.inf
