import itertools

import networkx as nx
import numpy as np
import pytest

import factorgraph as fg
from factorgraph.engines.junction_tree import compiled_schedule
from support.brute import Brute
from support.costs import costs_with
from support.graphs import grid


def test_the_variable_that_all_cliques_share_is_cut_first(shape_of):
    graph = shape_of(nx.windmill_graph(3, 4)).graph
    assert fg.plan(graph, engine="conditioning").cutset == [0]


def test_slices_in_refined_orders_add_up_to_the_whole(shape_of, as_if_wide):
    graph = shape_of(nx.random_regular_graph(5, 10, 0)).graph
    one_cut = fg.plan(graph, engine="conditioning")
    plan = fg.plan(graph, engine="conditioning", memory_limit=0.8 * one_cut.peak_bytes)
    assert len(plan.cutset) > 1
    assert plan.infer().log_z() == pytest.approx(Brute(graph).log_z)


def test_a_users_order_is_kept_around_the_cutset(as_if_wide):
    graph = grid(4, 4)
    plan = fg.plan(graph, engine="conditioning", order=list(graph.variables))
    assert plan.order == [v for v in graph.variables if v not in plan.cutset] + plan.cutset


@pytest.mark.heavy
def test_a_grid_in_a_thirtieth_of_its_memory_takes_under_twenty_times_the_work():
    whole = fg.plan(grid(20, 20), engine="shafer-shenoy")
    cut = fg.plan(grid(20, 20), engine="conditioning", memory_limit=whole.peak_bytes / 30)
    assert cut.operations < 20 * whole.operations


def two_cliques():
    """They share four variables."""
    rng, graph = np.random.default_rng(0), fg.FactorGraph()
    graph.add_variables(range(6), 5)
    for pair in itertools.combinations(range(6), 2):
        if pair != (0, 1):
            graph.add_log_factor(list(pair), rng.normal(size=(5, 5)))
    return graph


@pytest.mark.parametrize(("per_byte", "is_cut"), [(0, False), (20, True)])
def test_large_tables_are_sliced_for_log_z_if_that_adds_little_work(per_byte, is_cut):
    graph = two_cliques()
    costs = costs_with({"warm_bytes": 2000, "per_fresh_byte": per_byte, "direct_cells": -1})
    posterior = fg.infer(graph, query="log_z", costs=costs)
    assert (posterior.engine == "conditioning") == is_cut
    assert posterior.log_z() == pytest.approx(fg.infer(graph, engine="enumerate").log_z())


def test_slices_share_a_large_workspace_and_then_let_it_go(monkeypatch):
    made, aligned = [], compiled_schedule.aligned
    plan = fg.plan(two_cliques(), engine="conditioning")
    expected = fg.infer(two_cliques(), engine="enumerate").log_z()
    monkeypatch.setattr(compiled_schedule, "_MOST_KEPT", 0)
    monkeypatch.setattr(compiled_schedule, "aligned", lambda n: made.append(n) or aligned(n))
    plan.infer().log_z()
    for _ in range(2):
        made.clear()
        assert plan.infer().log_z() == pytest.approx(expected)
        assert len(made) == 2  # an arena and its scratch
