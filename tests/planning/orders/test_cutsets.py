import networkx as nx
import pytest

import factorgraph as fg
from support.brute import Brute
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
