import itertools
import subprocess
import sys

import networkx as nx
import numpy as np
import pytest

import factorgraph as fg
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
