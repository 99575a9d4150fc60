"""Each kind of factor answers as its dense table does, in whichever form planning gives it."""

import contextlib
import pickle
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import factorgraph as fg
from factorgraph.graph.lowering import Lowering
from support import examples
from support.brute import Brute
from support.costs import any_costs, costs_with
from support.graphs import EXACT
from support.kinds import random_kinds
from support.queries import (
    any_engine,
    any_query,
    assert_every_query_is_right,
    check_map,
    check_top_k,
    close,
    some,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*rows are impossible")

seeds = st.integers(0, 2**32)


def brute_of(case, twin):
    return Brute(twin, case.evidence, case.likelihoods)


@examples(200)
@given(seeds)
def test_every_query_is_right_on_any_graph(in_large_forms, seed):
    rng = np.random.default_rng(seed)
    case, twin = random_kinds(seed, rng.choice(["any", "any", "tree", "chain"]))
    with in_large_forms(rng) as costs:
        costs = any_costs(rng, chance=rng.choice([0, 0.6]), base=costs)
        query = any_query(rng, case.graph) if rng.random() < 0.5 else None
        posterior = case.posterior(any_engine(rng), query=query, costs=costs)
        if rng.random() < 0.2:
            posterior = pickle.loads(pickle.dumps(posterior))
        assert_every_query_is_right(posterior, brute_of(case, twin), rng)


@examples(100)
@given(seeds, st.sampled_from(["tree", "chain"]))
def test_every_query_is_right_on_a_forest(in_large_forms, seed, engine):
    rng, (case, twin) = np.random.default_rng(seed), random_kinds(seed, engine)
    with in_large_forms(rng) as costs:
        assert_every_query_is_right(case.posterior(engine, costs=costs), brute_of(case, twin), rng)


@examples(80)
@given(seeds)
def test_loopy_is_exact_on_a_forest(in_large_forms, seed):
    rng, (case, twin) = np.random.default_rng(seed), random_kinds(seed, "tree")
    brute = brute_of(case, twin)
    with in_large_forms(rng) as costs:
        posterior = case.posterior("loopy", costs=costs)
        assert posterior.log_z() == close(brute.log_z)
        for factor in case.graph.factors if brute.rows else []:
            assert np.asarray(posterior.factor_marginal(factor)) == close(brute.joint(factor.scope))
            assert posterior.map().log_score == close(brute.scores[0])


@examples(80)
@given(seeds)
def test_a_batch_answers_as_each_row_does(in_large_forms, seed):
    rng = np.random.default_rng(seed)
    case, twin = random_kinds(seed, shape := rng.choice(["any", "tree"]))
    graph, states = case.graph, {name: v.states for name, v in twin.variables.items()}
    rows = [
        {name: rng.choice(states[name]) for name in some(rng, states, 2)} | case.evidence
        for _ in range(3)
    ]
    brutes = [Brute(twin, row) for row in rows]
    factors = [f for f in graph.factors if f.constraint != "all different"][:3]
    with in_large_forms(rng) as costs:
        engine = "loopy" if shape == "tree" and rng.random() < 0.4 else any_engine(rng)
        batch = fg.plan(graph, engine=engine, observed=case.observed, costs=costs).infer_batch(rows)
        if rng.random() < 0.3:
            batch = pickle.loads(pickle.dumps(batch))
        assert batch.log_z() == close([brute.log_z for brute in brutes])
        for row, brute in zip(batch.map(), brutes, strict=True):
            best = {name: states[name][s] for name, s in zip(states, row, strict=True)}
            assert not brute.rows or brute.log_weight(best) == close(brute.scores[0])
        for name, found in batch.marginals().items():
            assert found == close(np.array([brute.joint([name]) for brute in brutes]))
        for factor, counts in zip(factors, batch.expected_counts(factors), strict=True):
            assert counts == close(sum(brute.joint(factor.scope) for brute in brutes))


@examples(30)
@given(seeds)
def test_engines_agree_in_a_comparison(in_large_forms, seed):
    rng, (case, twin) = np.random.default_rng(seed), random_kinds(seed)
    with in_large_forms(rng) as costs:
        report = fg.compare(
            case.graph, case.evidence, likelihoods=case.likelihoods, map=True, costs=costs
        )
    assert report.agree
    assert report.rows[0].log_z == close(brute_of(case, twin).log_z)


@examples(40)
@given(seeds)
def test_diagnostic_queries_and_new_tables_agree_with_the_dense_twin(in_large_forms, seed):
    rng, (case, twin) = np.random.default_rng(seed), random_kinds(seed)
    if not brute_of(case, twin).rows:
        return
    target = next(iter(twin.variables))
    pairs = [
        pair
        for pair in zip(case.graph.factors, twin.factors, strict=True)
        if not pair[0].constraint
    ]
    with in_large_forms(rng) as costs:
        ours = case.posterior(any_engine(rng), query=any_query(rng, twin), costs=costs)
        theirs = case._replace(graph=twin).posterior("auto")
        assert ours.mutual_information(target) == close(theirs.mutual_information(target))
        for name, table in theirs.evidence_impact(target).items():
            assert np.asarray(ours.evidence_impact(target)[name]) == close(np.asarray(table))
        for own, dense in pairs[-2:]:
            assert ours.sensitivity(target, 0, own) == close(theirs.sensitivity(target, 0, dense))
            table = rng.normal(size=dense.log_table.shape)
            log_z = fg.plan(twin).with_log_tables({dense: table}).infer().log_z()
            assert fg.plan(case.graph, costs=costs).with_log_tables(
                {own: table}
            ).infer().log_z() == close(log_z)


@examples(60)
@given(seeds, st.sampled_from(EXACT))
def test_no_helper_shows(in_large_forms, seed, engine):
    rng = np.random.default_rng(seed)
    case, twin = random_kinds(seed, rng.choice(["any", "tree"]))
    names, order = {*twin.variables}, {"order": list(twin.variables)} if engine == "hugin" else {}
    with in_large_forms(rng) as costs:
        try:
            posterior = case.posterior(engine, **order, costs=costs)
            plan, steps, message = posterior.plan, posterior.trace(), ""
        except (fg.EngineError, fg.ImpossibleEvidence) as error:
            message = str(error)
    if message:
        assert not re.search("helper|None", message)
        return
    shown = [plan.order, plan.cutset, *plan.cliques, posterior.sample(1).variables]
    shown += [scope for step in steps for scope in (step.source, step.target, step.table.scope)]
    assert all(names.issuperset(each) for each in shown)
    assert np.asarray(posterior.sample(2)).shape == (2, len(names))
    assert [np.asarray(step.table).sum() for step in steps] == close([1] * len(steps))


@examples(80)
@given(seeds)
def test_bounds_find_the_best_where_gates_are_too_large_for_tables(in_large_forms, seed):
    rng, (case, twin) = np.random.default_rng(seed), random_kinds(seed)
    brute, tabulate = brute_of(case, twin), Lowering.tabulate

    def refusing(self, f, observed=None, purpose=""):
        if purpose:
            raise fg.TooExpensive("no room")
        tabulate(self, f, observed)

    with in_large_forms(rng) as costs, pytest.MonkeyPatch.context() as patch:
        patch.setattr(Lowering, "tabulate", refusing)
        costs = costs_with({"wide_gate": 0}, base=costs)
        posterior = case.posterior(any_engine(rng), query=rng.choice([None, "map"]), costs=costs)
        for check in (check_map, check_top_k):
            with contextlib.nullcontext() if brute.rows else pytest.raises(fg.ImpossibleEvidence):
                check(posterior, brute, rng)
