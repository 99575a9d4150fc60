import itertools
import subprocess
import sys
import weakref

import networkx as nx
import numpy as np
import pytest

import factorgraph as fg
from factorgraph.graph.factor_graph import frozen_graph
from factorgraph.planning.orders import greedy_search
from factorgraph.planning.orders.elimination_orders import Strategy, find_order
from factorgraph.planning.orders.greedy_search import rough_cells
from factorgraph.planning.pruning import pruned_by
from support.graphs import grid

ORDERS = ["auto", "min-fill", "weighted-min-fill", "min-degree", "sweep"]


def induced_width(graph, order):
    moral = nx.Graph()
    moral.add_nodes_from(graph.variables)
    for factor in graph.factors:
        moral.add_edges_from(itertools.combinations(factor.scope, 2))
    width = 0
    for name in order:
        width = max(width, moral.degree[name])
        moral.add_edges_from(itertools.combinations(list(moral[name]), 2))
        moral.remove_node(name)
    return width


@pytest.mark.parametrize("order", ORDERS)
def test_each_order_has_the_width_that_it_claims_and_the_same_answers(order):
    graph = grid(4, 4)
    plan = fg.plan(graph, engine="hugin", order=order, restarts=2)
    assert sorted(plan.order) == sorted(graph.variables)
    assert plan.width == induced_width(graph, plan.order) == max(map(len, plan.cliques)) - 1
    assert max(plan.clique_cells) == 2 ** (plan.width + 1)
    assert plan.infer().log_z() == pytest.approx(fg.infer(graph, engine="enumerate").log_z())


@pytest.mark.parametrize("order", ["min-fill", "weighted-min-fill", "min-degree"])
@pytest.mark.parametrize("seed", range(5))
def test_greedy_orders_take_a_cheapest_variable_at_every_step(order, seed):
    moral, graph = nx.gnm_random_graph(14, 30, seed=seed), fg.FactorGraph()
    sizes = np.random.default_rng(seed).integers(2, 5, 14)
    for v in moral:
        graph.add_variable(v, sizes[v])
    for a, b in moral.edges:
        graph.add_factor([a, b], np.ones((sizes[a], sizes[b])))

    def cost(v):
        missing = [(a, b) for a, b in itertools.combinations(moral[v], 2) if b not in moral[a]]
        costs = {"min-fill": len(missing), "min-degree": moral.degree[v]}
        return costs.get(order, sum(sizes[a] * sizes[b] for a, b in missing))

    for v in fg.plan(graph, engine="hugin", order=order).order:
        assert cost(v) == min(map(cost, moral))
        moral.add_edges_from(itertools.combinations(list(moral[v]), 2))
        moral.remove_node(v)


def test_a_users_order_is_followed():
    graph = grid(3, 4)
    order = list(graph.variables)[::-1]
    plan = fg.plan(graph, engine="elimination", order=order)
    assert (plan.order, plan.width) == (order, 4)


@pytest.mark.heavy
def test_the_default_order_is_as_narrow_as_a_sweep_on_a_grid():
    assert fg.plan(grid(20, 20)).width == 20


@pytest.mark.heavy
def test_the_default_plan_is_the_same_in_every_process():
    code = "import factorgraph as fg, support.graphs as s; print(fg.plan(s.grid(9, 9, 3)).order)"
    output = subprocess.check_output(
        [sys.executable, "-c", code], cwd=sys.modules["support"].ROOT / "tests", text=True
    )
    assert output.strip() == str(fg.plan(grid(9, 9, 3)).order)


@pytest.mark.parametrize("sizes", [2, np.arange(36) % 3 + 2])
@pytest.mark.parametrize("bound", [10.0, np.inf])
def test_a_rough_count_changes_no_order_and_its_trial_is_reused(
    shape_of, monkeypatch, sizes, bound
):
    fresh, counted = (shape_of(nx.grid_2d_graph(6, 6), sizes).pruned for _ in range(2))
    greedy, runs = greedy_search.greedy, []
    monkeypatch.setattr(greedy_search, "greedy", lambda *given: runs.append(1) or greedy(*given))
    expected, alone = find_order(fresh, Strategy(restarts=3)), len(runs)
    cells = rough_cells(counted, bound)
    assert (cells == np.inf) == (bound == 10)
    assert rough_cells(counted, bound) == cells
    assert np.array_equal(find_order(counted, Strategy(restarts=3)), expected)
    assert len(runs) == 2 * alone + (bound == 10)
    assert rough_cells(counted, 10.0) == np.inf


def test_arc_consistency_gives_one_object_that_needs_no_garbage_collector():
    graph = fg.FactorGraph()
    graph.add_variables(["a", "b"], 3)
    graph.add_factor(["a", "b"], [[1, 1, 0], [1, 1, 0], [1, 1, 0]])
    pruned = pruned_by(frozen_graph(graph), None)
    consistent = pruned.arc_consistent()
    assert consistent.sizes.tolist() == [3, 2]
    assert consistent is pruned.arc_consistent() is consistent.arc_consistent()
    assert rough_cells(consistent) < 10
    reference = weakref.ref(consistent)
    del pruned, consistent
    assert reference() is None
