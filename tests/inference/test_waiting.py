"""A posterior waits for its question, and then says which engine answered, and why."""

import numpy as np
import pytest

import factorgraph as fg
from factorgraph import models
from factorgraph.choice.form import Form
from support.graphs import GENERAL, grid
from support.networks import network


def lines(plan):
    return {line[:12].strip(): line[12:].strip() for line in str(plan).splitlines()}


@pytest.mark.parametrize("query", [None, "map", "log_z", [(0, 0)]])
@pytest.mark.parametrize("engine", ["auto", "hugin", "search", "loopy"])
def test_infer_plans_nothing(engine, query, monkeypatch):
    monkeypatch.delattr(Form, "__init__")
    posterior = fg.infer(grid(11, 11), {(1, 1): 0}, engine=engine, query=query)
    assert f"1 observed, engine={engine!r}" in repr(posterior)


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({"evidence": {"nowhere": 0}}, fg.EvidenceError),
        ({"engine": "hugn"}, fg.ModelError),
        ({"engine": "tree"}, fg.EngineError),
        ({"engine": "loopy", "query": "sample"}, fg.EngineError),
        ({"order": [(0, 0)]}, fg.ModelError),
        ({"memory_limit": -1}, fg.ModelError),
    ],
)
def test_infer_still_checks_its_arguments(arguments, error):
    with pytest.raises(error):
        fg.infer(grid(3, 3), **arguments)


@pytest.mark.heavy
@pytest.mark.parametrize("digits", [17, 7])
def test_a_marginal_of_a_wide_network_needs_no_query(digits):
    exact, tables = network(1000), {}
    for factor in exact.factors:
        tables[factor.scope[-1]] = list(factor.scope[:-1]), np.round(factor.table, digits)
    graph = models.bayesian_network({n: v.states for n, v in exact.variables.items()}, tables)
    posterior = fg.infer(graph, {20: 0}, restarts=0, work_limit=1e9)
    expected = fg.infer(exact, {20: 0}, query=[10], engine="elimination").marginal(10)
    assert np.asarray(posterior.marginal(10)) == pytest.approx(np.asarray(expected), abs=1e-6)
    with pytest.raises(fg.TooExpensive):
        posterior.marginal_map(list(range(500, 1000)))
    assert np.asarray(posterior.marginal(11)).sum() == pytest.approx(1)
    with pytest.raises(fg.TooExpensive):
        fg.plan(graph, restarts=0, work_limit=1e9)


@pytest.mark.parametrize("engine", GENERAL)
def test_the_engine_is_that_of_the_latest_answer(engine):
    posterior = fg.infer(grid(3, 3), engine=engine)
    assert posterior.engine == engine
    for ask in 2 * [posterior.log_z, posterior.marginals, posterior.map]:  # new, and then kept
        posterior.top_k(2)
        assert posterior.engine == "elimination"
        ask()
        assert posterior.engine == engine


def test_a_printed_plan_says_why_and_what_lost():
    plan = fg.plan(grid(6, 6))
    assert lines(plan)["engine"] == "shafer-shenoy"
    assert "cheap" in lines(plan)["why"]
    for rival in ("elimination", "hugin"):
        work = fg.plan(grid(6, 6), engine=rival).operations
        assert f"{rival}: {work:,} operations" in str(plan)
    assert lines(fg.plan(grid(6, 6), engine="hugin"))["why"] == "it was named"
    assert "chains" in lines(fg.plan(grid(2, 2), observed=[(0, 0)]))["why"]


def test_the_plan_of_a_refused_posterior_prints_the_cause():
    posterior = fg.infer(grid(8, 8), work_limit=1000)
    assert "work_limit is 1,000" in lines(posterior.plan)["refused"]
    with pytest.raises(fg.TooExpensive, match="work_limit is 1,000"):
        posterior.plan.infer()
