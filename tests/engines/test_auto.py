import itertools

import numpy as np
import pytest

import factorgraph as fg
from support.graphs import GENERAL, binary, flat_marginals, grid


def test_auto_picks_the_engine_for_the_shape():
    star = binary("abcd", *(("a" + leaf, [[1, 2], [3, 4]]) for leaf in "bcd"))
    assert [fg.plan(g).engine for g in (grid(1, 9), star)] == ["chain", "tree"]
    assert fg.plan(grid(5, 5)).operations == min(
        fg.plan(grid(5, 5), engine=e).operations for e in GENERAL
    )


def test_observing_a_variable_cuts_its_cycle():
    assert fg.plan(grid(2, 2), observed=[(0, 0)]).engine == "chain"
    assert fg.infer(grid(2, 2), {(0, 0): 1}).engine == "chain"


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


@pytest.mark.parametrize(
    ("count", "states", "engine"), [(24, 2, "hugin"), (10, 6, "shafer-shenoy")]
)
def test_hugin_is_chosen_only_if_it_saves_many_operations_in_a_plan_for_many_runs(
    count, states, engine
):
    rng, graph = np.random.default_rng(0), fg.FactorGraph()
    graph.add_variables(range(count), states)
    pairs = list(itertools.combinations(range(count), 2))
    graph.add_log_factors(pairs, rng.normal(size=(len(pairs), states, states)))
    assert (
        fg.plan(graph, engine="hugin").operations
        < fg.plan(graph, engine="shafer-shenoy").operations
    )
    assert fg.plan(graph).engine == engine
    assert fg.infer(graph).engine == "shafer-shenoy"
