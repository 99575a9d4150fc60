"""A refusal is short, and every call that it names works."""

import ast
import pickle
import re

import numpy as np
import pytest

import factorgraph as fg
from factorgraph import models
from factorgraph.errors import attempt
from factorgraph.planning.simplification import Simplifier
from support.costs import costs_with
from support.graphs import grid
from support.networks import network

pytestmark = pytest.mark.filterwarnings("ignore::factorgraph.FactorGraphWarning")

LIMITS = {"work_limit": 3e6, "costs": costs_with({"brief_search": 1e4})}
QUERIES = {
    "log_z": lambda p: p.log_z(),
    "marginal": lambda p: p.marginal(list(p.graph.variables)[-1]),
    "marginals": lambda p: p.marginals(),
    "expected_counts": lambda p: p.expected_counts(p.graph.factors),
    "map": lambda p: p.map(),
    "top_k": lambda p: p.top_k(2),
    "sample": lambda p: p.sample(1),
    "entropy": lambda p: p.entropy(),
    "map in time": lambda p: p.map(time_limit=0.05),
    "trace": lambda p: p.trace(),
    "log_prob": lambda p: p.log_prob({list(p.graph.variables)[-1]: 0}),
    "joint": lambda p: p.joint(list(p.graph.variables)[-8:]),
    "marginal_map": lambda p: p.marginal_map(list(p.graph.variables)[-30:]),
}


def gates():
    rng, tables = np.random.default_rng(0), {v: ([], [0.9, 0.1]) for v in range(40)}
    for v in range(40, 80):
        tables[v] = (rng.choice(40, 14, replace=False).tolist(), models.NoisyOr([0.5] * 14, 0.01))
    return models.bayesian_network(dict.fromkeys(tables, 2), tables)


MODELS = {"grid": lambda: grid(16, 16), "network": lambda: network(200), "gates": gates}


def named_calls(error):
    advice = str(error).partition("In reach on this model: ")[2]
    return [call.removesuffix(", which is approximate") for call in advice.split("; ") if call]


def as_option(call):
    name, _, value = call.partition("=")
    return {name: ast.literal_eval(value)}


def call_method(posterior, call):
    name, inside = re.fullmatch(r"(\w+)\((.*)\)", call).groups()
    if "time_limit" in inside:
        names = [list(posterior.graph.variables)[-30:]] if name == "marginal_map" else []
        return getattr(posterior, name)(*names, time_limit=0.3)
    return getattr(posterior, name)(*[ast.literal_eval(inside)] if inside else [])


@pytest.mark.heavy
@pytest.mark.parametrize(("engine", "query"), [("auto", None), ("hugin", None), ("auto", "sample")])
@pytest.mark.parametrize("model", MODELS)
def test_every_call_that_a_refused_query_names_works(model, engine, query):
    graph, tried = MODELS[model](), 0
    for ask in QUERIES.values():
        posterior = fg.infer(graph, engine=engine, query=query, **LIMITS)
        if isinstance(error := attempt(ask, posterior), fg.TooExpensive):
            assert len(str(error)) < 400
            assert isinstance(error.plan, fg.Plan | None)
            for call in named_calls(error):
                tried += 1
                if call.startswith("joint(names) with"):
                    sampled = fg.infer(graph, engine="gibbs", **LIMITS)
                    sampled.joint(list(graph.variables)[-2:])
                elif call.startswith("engine="):
                    ask(fg.infer(graph, query=query, **LIMITS, **as_option(call)))
                else:
                    call_method(posterior, call)
    assert tried or query


@pytest.mark.heavy
@pytest.mark.parametrize("engine", ["auto", "hugin"])
@pytest.mark.parametrize("model", MODELS)
def test_every_option_that_a_refused_plan_names_works(model, engine):
    graph = MODELS[model]()
    with pytest.raises(fg.TooExpensive) as raised:
        fg.plan(graph, engine=engine, **LIMITS)
    assert named_calls(raised.value)
    for call in named_calls(raised.value):
        plan = fg.plan(graph, **{"engine": engine, **LIMITS, **as_option(call)})
        assert plan.operations < np.inf
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)


@pytest.mark.heavy
@pytest.mark.parametrize("query", ["top_k", "sample", "entropy", "joint", "marginal_map"])
def test_loopy_is_not_named_for_a_query_that_it_lacks(query):
    with pytest.raises(fg.TooExpensive) as raised:
        QUERIES[query](fg.infer(grid(16, 16), **LIMITS))
    assert "loopy" not in str(raised.value)


@pytest.mark.heavy
@pytest.mark.parametrize("zeros", [False, True])
def test_a_refusal_names_the_calls_that_go_past_exact(zeros):
    graph = grid(30, 30)
    graph.add_factor([(0, 0), (0, 1)], [[1, 1], [1, 1 - zeros]])
    posterior = fg.infer(graph, **LIMITS | {"work_limit": 2e8})
    for ask in (posterior.log_z, posterior.marginals):
        named = named_calls(attempt(ask))
        assert {"log_z_bounds(time_limit=10)", "engine='gibbs'"} <= set(named)
    most = [(r, c) for r, c in graph.variables if (r + c) % 2]
    assert "marginal_map(names, time_limit=10)" in named_calls(
        attempt(posterior.marginal_map, most)
    )
    assert "marginal_map(names, time_limit=10)" in named_calls(attempt(posterior.top_k, 2, most))
    few = named_calls(attempt(posterior.marginal_map, most[:2]))
    assert "joint(names) with engine='gibbs'" in few
    assert "marginal_map(names, time_limit=10)" not in few


@pytest.mark.heavy
def test_a_refusal_within_a_diagnosis_does_not_blame_the_marginal_that_came_before():
    with pytest.raises(fg.TooExpensive) as raised:
        fg.infer(network(200), **LIMITS | {"work_limit": 1e5}).mutual_information(5)
    assert raised.value.plan is None


@pytest.mark.heavy
def test_without_a_query_dividing_gives_up_soon(monkeypatch):
    parts, part = [], Simplifier.part
    monkeypatch.setattr(Simplifier, "part", lambda *a: parts.append(1) or part(*a))
    with pytest.raises(fg.TooExpensive):
        fg.infer(models.ising((1, 12_000), coupling=0.3), memory_limit=10**6).marginals()
    assert len(parts) < 1000


@pytest.mark.heavy
def test_a_refused_fit_names_no_option_that_it_lacks():
    graph = grid(16, 16)
    with pytest.raises(fg.TooExpensive) as raised:
        models.fit_tables(graph, [{(0, 0): 0}], work_limit=1e5)
    assert "query" not in str(raised.value)
    for call in named_calls(raised.value):
        models.fit_tables(graph, [{(0, 0): 0}], max_iterations=1, **as_option(call))
