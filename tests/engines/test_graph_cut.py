"""Minimum cuts, against junction trees and SciPy's maximum flow."""

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import maximum_flow

import factorgraph as fg
from factorgraph import models
from support.graphs import attractive_table, binary

LIKE, UNLIKE = [[3, 1], [1, 3]], [[1, 2], [2, 1]]


def attractive(seed, count=16):
    rng, graph = np.random.default_rng(seed), fg.FactorGraph()
    graph.add_variables(range(count), 2)
    pairs = [rng.permutation(count)[:2].tolist() for _ in range(2 * count)]
    style = ["plain", "ties"][seed % 2]
    graph.add_log_factors(pairs, attractive_table(rng, (len(pairs), 2, 2), style))
    graph.add_log_factors([[v] for v in range(count)], 2 * rng.normal(size=(count, 2)))
    return graph


@pytest.mark.parametrize("seed", range(20))
def test_attractive_graphs_match_a_junction_tree(seed):
    graph = attractive(seed)
    ours = fg.infer(graph, {0: 1}, engine="graph-cut").map()
    assert ours.optimal
    assert ours.log_score == pytest.approx(fg.infer(graph, {0: 1}, engine="hugin").map().log_score)


@pytest.mark.parametrize("side", [12, pytest.param(150, marks=pytest.mark.heavy)])
def test_the_score_lost_on_a_grid_is_the_maximum_flow(side):
    rng, count = np.random.default_rng(0), side * side
    cells = np.arange(count).reshape(side, side)
    tails = np.append(cells[:, :-1], cells[:-1])
    heads = np.append(cells[:, 1:], cells[1:])
    apart, own = rng.integers(0, 60, len(tails)), rng.integers(0, 200, (count, 2))
    graph = fg.FactorGraph()
    graph.add_variables(range(count), 2)
    graph.add_log_factors(cells.reshape(-1, 1), -own)
    graph.add_log_factors(np.column_stack([tails, heads]), -apart[:, None, None] * (1 - np.eye(2)))
    source, sink = np.full(count, count), np.full(count, count + 1)
    arcs = np.r_[tails, heads, source, cells.ravel()], np.r_[heads, tails, cells.ravel(), sink]
    capacities = np.r_[apart, apart, own[:, 0], own[:, 1]].astype(np.int32)
    network = sparse.csr_matrix((capacities, arcs), (count + 2, count + 2))
    posterior = fg.infer(graph, query="map")
    assert posterior.engine == "graph-cut"
    assert posterior.map().log_score == -maximum_flow(network, count, count + 1).flow_value


def test_tables_on_one_pair_need_to_be_attractive_only_together():
    graph = binary("ab", ("ab", UNLIKE), ("ba", LIKE), ("a", [1, 2]))
    assert dict(fg.infer(graph, engine="graph-cut").map()) == {"a": 1, "b": 1}


def test_what_is_observed_need_not_suit_a_cut():
    graph = binary("ab", ("ab", LIKE))
    graph.add_variable("c", 3)
    graph.add_factor(["c", "a"], [[5, 1], [1, 5], [1, 1]])
    plan = fg.plan(graph, engine="graph-cut", observed=["c"])
    assert [plan.infer({"c": c}).map()["b"] for c in (0, 1)] == [0, 1]


def test_new_tables_are_used_and_checked():
    graph = binary("ab", ("a", [1, 2]))
    pair = graph.add_factor(["a", "b"], LIKE)
    plan = fg.plan(graph, engine="graph-cut")
    assert plan.with_log_tables({pair: [[9, 0], [0, 0]]}).infer().map()["a"] == 0
    with pytest.raises(fg.EngineError, match="attractive"):
        plan.with_log_tables({pair: np.log(UNLIKE)}).infer().map()


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        (binary("ab", ("ab", UNLIKE)), "attractive"),
        (binary("abc", ("abc", np.arange(1, 9).reshape(2, 2, 2))), "two"),
        (models.potts((2, 2), 3, coupling=1.0), "two states for each variable"),
    ],
)
def test_an_unsuited_graph_is_refused_with_the_cause(graph, cause):
    with pytest.raises(fg.EngineError, match=cause):
        fg.infer(graph, engine="graph-cut").map()


def test_one_repulsive_pair_sends_auto_to_a_search():
    graph = models.ising((6, 6), coupling=0.5, field=0.1)
    assert fg.infer(graph, query="map").engine == "graph-cut"
    graph.add_factor([(0, 0), (5, 5)], [[1, 90], [90, 1]])
    posterior = fg.infer(graph, query="map")
    assert posterior.engine == "search"
    assert posterior.map().log_score == pytest.approx(fg.infer(graph).map().log_score)


@pytest.mark.parametrize("seed", range(6))
def test_the_map_needs_no_query_to_take_a_cut_and_no_earlier_query_changes_a_tie(seed):
    graph, evidence = attractive(seed, count=40), {0: 1}
    weights = {"likelihoods": {1: [0.2, 0.9]}}
    fresh, used = fg.infer(graph, evidence, **weights), fg.infer(graph, evidence, **weights)
    used.marginals()
    assert dict(fresh.map()) == dict(used.map())
    assert fresh.engine == used.engine == "graph-cut"
    by_tables = fg.infer(graph, evidence, engine="hugin", **weights).map()
    assert fresh.map().log_score == pytest.approx(by_tables.log_score)
