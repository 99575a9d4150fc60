"""Every query against brute force, whatever was simplified for it or for another query."""

import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import factorgraph as fg
from support import examples
from support.brute import Brute
from support.costs import any_costs
from support.networks import random_evidence, random_question
from support.queries import any_engine, any_query, assert_every_query_is_right, close, some

pytestmark = pytest.mark.filterwarnings("ignore:.*rows are impossible")

seeds = st.integers(0, 2**32)


@examples(150)
@given(seeds, st.booleans())
def test_every_query_agrees_with_brute_force_whichever_was_planned(seed, large):
    case, rng = random_question(seed), np.random.default_rng(seed)
    posterior = case.posterior(
        any_engine(rng), query=any_query(rng, case.graph), costs=any_costs(rng, chance=0.6 * large)
    )
    if rng.random() < 0.2:
        posterior = pickle.loads(pickle.dumps(posterior))
    assert_every_query_is_right(posterior, Brute(*case[:3]), rng)


@examples(80)
@given(seeds, st.booleans())
def test_a_plan_takes_evidence_on_what_its_query_left_out(seed, large):
    case, rng = random_question(seed), np.random.default_rng(seed)
    plan = case.posterior(
        any_engine(rng), query=any_query(rng, case.graph), costs=any_costs(rng, chance=0.6 * large)
    ).plan
    for _ in range(2):
        more, weights = random_evidence(rng, case.graph, 0.25)
        evidence = more | case.evidence
        weights |= {name: w * rng.random(len(w)) for name, w in case.likelihoods.items()}
        posterior = plan.infer(evidence, likelihoods=weights)
        assert_every_query_is_right(posterior, Brute(case.graph, evidence, weights), rng)


def _rows(rng, case, count):
    """Evidence for each row, on the same variables or on any, and likelihoods by name."""
    rows = [random_evidence(rng, case.graph, 0.2)[0] for _ in range(count)]
    if rng.random() < 0.4:
        rows = [{n: some(rng, case.graph.variables[n].states, 1)[0] for n in rows[0]} for _ in rows]
    weights = random_evidence(rng, case.graph, 0.3)[1]
    likelihoods = {n: rng.choice([0, 1, 1, 1, 2], (count, len(w))) for n, w in weights.items()}
    for name, w in case.likelihoods.items():
        likelihoods[name] = w * rng.random((count, len(w)))
    return [row | case.evidence for row in rows], likelihoods


@examples(80)
@given(seeds, st.booleans())
def test_each_row_of_a_batch_agrees_with_brute_force(seed, large):
    case, rng = random_question(seed), np.random.default_rng(seed)
    graph, (rows, likelihoods) = case.graph, _rows(rng, case, 5)
    brutes = [
        Brute(graph, row, {name: w[i] for name, w in likelihoods.items()})
        for i, row in enumerate(rows)
    ]

    def marginal():
        (name,) = some(rng, graph.variables, 1)
        assert batch.marginal(name) == close(np.array([b.joint([name]) for b in brutes]))

    def marginals():
        for name, found in batch.marginals().items():
            assert found == close(np.array([b.joint([name]) for b in brutes]))

    def counts():
        factors = some(rng, [f for f in graph.factors if not f.constraint], 3)
        for factor, found in zip(factors, batch.expected_counts(factors), strict=True):
            assert found == close(sum(b.joint(factor.scope) for b in brutes))

    def best():
        for states, brute in zip(batch.map(), brutes, strict=True):
            labels = {n: brute.states[n][s] for n, s in zip(brute.states, states, strict=True)}
            assert brute.log_weight(labels) == close(max(brute.scores, default=-math.inf))
            assert (states < 0).all() == (not brute.rows)

    def log_z():
        assert batch.log_z() == close([b.log_z for b in brutes])

    def impossible():
        assert batch.impossible.tolist() == [not b.rows for b in brutes]

    plan = case.posterior(
        any_engine(rng), query=any_query(rng, graph), costs=any_costs(rng, chance=0.6 * large)
    ).plan
    batch = plan.infer_batch(rows, likelihoods=likelihoods)
    for check in rng.permutation([marginal, marginals, counts, best, log_z, impossible]):
        check()
        if rng.random() < 0.05:
            batch = pickle.loads(pickle.dumps(batch))


@pytest.mark.filterwarnings("ignore:.*ran no max-product")
@examples(30)
@given(seeds)
def test_engines_agree_on_any_query(seed):
    case, rng = random_question(seed), np.random.default_rng(seed)
    query, brute = any_query(rng, case.graph), Brute(*case[:3])
    comparison = fg.compare(
        case.graph, case.evidence, likelihoods=case.likelihoods, query=query, map=True
    )
    assert comparison.agree
    for row in comparison.rows:
        assert row.log_z in (None, close(brute.log_z))
        assert row.map_log_score in (None, close(max(brute.scores, default=-math.inf)))
