import itertools
import math
import subprocess
import sys
import tracemalloc

import networkx as nx
import numpy as np
import pytest

import factorgraph as fg
from support.brute import Brute
from support.graphs import EXACT, GENERAL, binary, chain, flat_marginals, grid, random_query

ORDERS = ["auto", "min-fill", "weighted-min-fill", "min-degree", "sweep"]


def traced_peak(work):
    """Kernels can't allocate, so NumPy's accounting sees all of the working memory."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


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


def test_auto_picks_the_engine_for_the_shape():
    star = binary("abcd", *(("a" + leaf, [[1, 2], [3, 4]]) for leaf in "bcd"))
    assert [fg.plan(g).engine for g in (grid(1, 9), star)] == ["chain", "tree"]
    assert fg.plan(grid(5, 5)).operations == min(
        fg.plan(grid(5, 5), engine=e).operations for e in GENERAL
    )


def test_observing_a_variable_cuts_its_cycle():
    assert fg.plan(grid(2, 2), observed=[(0, 0)]).engine == "chain"
    assert fg.infer(grid(2, 2), {(0, 0): 1}).engine == "chain"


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


@pytest.mark.parametrize(
    ("engine", "shape"),
    [("hugin", "any"), ("conditioning", "any"), ("tree", "tree"), ("chain", "chain")],
)
@pytest.mark.parametrize("seed", range(15))
def test_the_cliques_that_hold_a_variable_are_connected(engine, shape, seed):
    plan = fg.plan(random_query(seed, shape).graph, engine=engine)
    tree = nx.Graph(plan.clique_edges)
    tree.add_nodes_from(range(len(plan.cliques)))
    assert not nx.cycle_basis(tree)
    for name in set().union(*plan.cliques):
        assert nx.is_connected(tree.subgraph(i for i, c in enumerate(plan.cliques) if name in c))


@pytest.mark.heavy
def test_the_engines_differ_in_cost_as_their_methods_do():
    plans = {engine: fg.plan(grid(10, 10), engine=engine, order="sweep") for engine in GENERAL}
    assert plans["shafer-shenoy"].peak_bytes < plans["hugin"].peak_bytes / 2
    assert plans["conditioning"].peak_bytes < plans["shafer-shenoy"].peak_bytes
    assert plans["conditioning"].operations > plans["shafer-shenoy"].operations
    assert plans["elimination"].operations > 10 * plans["shafer-shenoy"].operations


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("engine", "graph"),
    [
        *((engine, lambda: grid(16, 16)) for engine in GENERAL),
        ("enumerate", lambda: grid(3, 7)),
        *((engine, lambda: chain(200_000, np.ones((8, 8)), 8)) for engine in ("chain", "tree")),
    ],
)
def test_working_memory_keeps_to_the_plan(engine, graph):
    fg.infer(chain(3, np.ones((2, 2))), engine=engine).marginals()
    graph = graph()
    plan = fg.plan(graph, engine=engine)

    def work():
        posterior = plan.infer()
        posterior.marginal(plan.order[0]), posterior.map()

    work()
    plan = fg.plan(graph, engine=engine)
    assert plan.peak_bytes / 5 < traced_peak(work) <= 1.2 * plan.peak_bytes + 2e6


@pytest.mark.heavy
def test_planning_allocates_no_clique_table():
    graph = grid(20, 20)
    assert fg.plan(graph).peak_bytes > 2**29
    assert traced_peak(lambda: fg.plan(graph)) < 2**25


@pytest.mark.heavy
def test_over_the_memory_limit_auto_conditions_and_every_query_still_works():
    graph = grid(4, 5, states=4)
    whole = fg.infer(graph)
    limit = fg.plan(graph).peak_bytes // 3
    plan = fg.plan(graph, memory_limit=limit)
    assert (plan.engine, plan.exact) == ("conditioning", True)
    assert plan.peak_bytes <= limit
    assert str(plan.cutset[0]) in str(plan)
    cut, pair = plan.infer(), [(0, 0), (3, 4)]
    assert flat_marginals(cut) == pytest.approx(flat_marginals(whole))
    assert cut.top_k(2) == whole.top_k(2)
    assert np.asarray(cut.joint(pair)) == pytest.approx(np.asarray(whole.joint(pair)))
    assert cut.marginal_map(pair) == whole.marginal_map(pair)
    assert cut.entropy() == pytest.approx(whole.entropy())


def test_limits_say_what_was_needed_and_what_to_try():
    with pytest.raises(fg.TooExpensive, match=r"memory_limit is 2 KiB.*conditioning") as raised:
        fg.plan(grid(5, 5), engine="hugin", memory_limit=2048)
    assert raised.value.plan.peak_bytes > 2048
    with pytest.raises(fg.TooExpensive, match="work_limit is 100"):
        fg.plan(grid(5, 5), work_limit=100)
    with pytest.raises(fg.TooExpensive, match="passes of elimination"):
        fg.infer(grid(5, 5), engine="elimination", work_limit=10_000).marginals()
    posterior = fg.infer(chain(60, np.ones((2, 2))))
    for query in (
        lambda: posterior.joint(range(50)),
        lambda: posterior.sample(10**10),
        lambda: posterior.top_k(10**12),
    ):
        with pytest.raises(fg.TooExpensive):
            query()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"engine": "hugn"}, "did you mean 'hugin'"),
        ({"order": "minfill"}, "did you mean 'min-fill'"),
        ({"order": ["a"]}, "leaves out 'b'"),
        ({"order": ["a", "b", "a"]}, "'a' twice"),
        ({"observed": ["z"]}, "no variable 'z'"),
        ({"observed": "a"}, r"write \['a'\]"),
        ({"memory_limit": "4GB"}, "memory_limit must be"),
        ({"thread": 2}, "did you mean 'threads'"),
        ({"threads": 0}, "threads must be"),
        ({"damping": 1}, "damping must be"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(fg.ModelError, match=message):
        fg.plan(binary("ab"), **options)


def test_an_observed_variable_must_be_given():
    with pytest.raises(fg.EvidenceError, match="'a' observed"):
        fg.plan(binary("ab"), observed=["a"]).infer({"b": 0})


@pytest.mark.parametrize("engine", EXACT)
def test_new_numbers_can_revive_a_pruned_state(engine):
    graph = binary("abc", ("ab", np.eye(2)), ("bc", [[1, 2], [3, 4]]))
    prior = graph.add_factor(["a"], [1, 0])
    plan = fg.plan(graph, engine=engine)
    assert plan.with_log_tables({prior: [0, 0]}).infer().log_z() == pytest.approx(math.log(10))
    assert plan.with_log_tables({prior: [1, -np.inf]}).infer().log_z() == pytest.approx(
        1 + math.log(3)
    )
    assert plan.infer().log_z() == pytest.approx(math.log(3))


@pytest.mark.parametrize("engine", EXACT)
def test_one_factor_of_a_tied_group_can_get_its_own_numbers(engine):
    graph, table = binary("abc"), np.array([[1.0, 2], [3, 4]])
    group = graph.add_factors([["a", "b"], ["b", "c"]], table)
    changed = fg.plan(graph, engine=engine).with_log_tables({group[0]: np.log(table.T)})
    expected = Brute(binary("abc", ("ab", table.T), ("bc", table)))
    assert changed.infer().log_z() == pytest.approx(expected.log_z)
    with pytest.raises(fg.ModelError, match="shape"):
        changed.with_log_tables({group: np.zeros(3)})


def test_a_plan_that_was_pruned_by_evidence_refuses_other_evidence():
    plan = fg.infer(binary("abc", ("ab", np.eye(2))), {"a": 1}, likelihoods={"c": [0, 1]}).plan
    assert plan.infer({"a": 1, "b": 1}, likelihoods={"c": [0, 2]}).log_z() == math.log(2)
    for evidence, likelihoods in [({}, {"c": [0, 1]}), ({"a": 0}, {"c": [0, 1]}), ({"a": 1}, None)]:
        with pytest.raises(fg.EvidenceError, match="pruned it for its own evidence"):
            plan.infer(evidence, likelihoods=likelihoods)


@pytest.mark.heavy
def test_one_dense_clique_costs_about_its_table():
    graph = fg.FactorGraph()
    graph.add_variables(range(24), 2)
    graph.add_factors(
        [list(pair) for pair in itertools.combinations(range(24), 2)], [[2, 1], [1, 2]]
    )
    assert fg.plan(graph, engine="shafer-shenoy").peak_bytes < 2 * 8 * 2**24


def test_infer_takes_observed_like_plan():
    graph = binary("ab", ("ab", [[1, 2], [3, 4]]))
    assert fg.infer(graph, {"a": 1}, observed=["a"]).log_z() == pytest.approx(math.log(7))
    with pytest.raises(fg.EvidenceError, match="'a' observed"):
        fg.infer(graph, observed=["a"])


@pytest.mark.heavy
def test_a_chain_of_few_large_variables_counts_its_scratch():
    graph = fg.FactorGraph()
    graph.add_variables(range(3), 100_000)
    plan = fg.plan(graph, engine="chain")
    plan.infer().marginals()
    assert traced_peak(lambda: plan.infer().marginals()) <= 1.2 * plan.peak_bytes


def test_a_plan_from_infer_counts_its_evidence_as_observed():
    assert "(2 observed" in str(fg.infer(grid(3, 3), {(0, 0): 0, (1, 1): 0}).plan)
