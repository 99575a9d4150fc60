import itertools
import math

import numpy as np
import pytest

import factorgraph as fg
from support import traced_peak
from support.brute import Brute
from support.graphs import EXACT, GENERAL, binary, chain, grid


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
    assert traced_peak(work) <= 1.2 * plan.peak_bytes + 2e6


@pytest.mark.heavy
def test_planning_allocates_no_clique_table():
    graph = grid(20, 20)
    assert fg.plan(graph).peak_bytes > 2**29
    assert traced_peak(lambda: fg.plan(graph)) < 2**25


def test_limits_say_what_was_needed_and_what_to_try():
    with pytest.raises(fg.TooExpensive, match=r"memory_limit is 2 KiB.*engine='auto'") as raised:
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
