"""Elimination on buckets that list their cells, against brute force."""

import itertools
import pickle

import numpy as np
import pytest
from scipy import sparse

import factorgraph as fg
from factorgraph import constraints
from factorgraph.engines.junction_tree.elimination import SparseElimination
from factorgraph.graph import lowering
from support.brute import Brute
from support.costs import JOINS, costs_with, tree_of
from support.queries import assert_every_query_is_right

COSTS = costs_with(JOINS, {"small_kinds": 0})


@pytest.fixture
def all_listed(monkeypatch):
    monkeypatch.setattr(lowering, "_FEWEST_LISTED_CELLS", 0)
    monkeypatch.setattr(lowering, "_CELLS_PER_ENTRY", 0)


def tangle(rng):
    """Lists and dense tables with zeros on cycles, a constant, and a variable in no factor."""
    graph = fg.FactorGraph()
    graph.add_variables(range(6), 3)
    graph.add_factor([], 2.0)
    for scope in ([0, 1, 2], [3, 2, 0], [1, 3, 4]):
        cells = [cell for cell in itertools.product(range(3), repeat=3) if rng.random() < 0.5]
        graph.add_sparse_factor(scope, {cell: rng.random() for cell in cells})
    for scope in ([4, 0], [2], [1, 0, 2]):
        shape = [3] * len(scope)
        graph.add_factor(scope, rng.random(shape) * (rng.random(shape) < 0.8))
    return graph


@pytest.mark.usefixtures("all_listed")
@pytest.mark.filterwarnings("ignore:.*rows are impossible")
@pytest.mark.parametrize("seed", range(25))
def test_every_query_is_right_for_any_later_evidence(seed):
    rng = np.random.default_rng(seed)
    graph, options = tangle(rng), [{}, {"observed": [4]}, {"order": [5, 4, 3, 2, 1, 0]}][seed % 3]
    plan = fg.plan(graph, engine="elimination", costs=COSTS, **options)
    assert isinstance(tree_of(plan).lead, SparseElimination)
    assert "only the cells with weight" in str(plan)
    rows = [{v: rng.integers(3) for v in range(6) if v == 4 or rng.random() < 0.2} for _ in "ab"]
    likelihoods = {1: [0.5, 0, 2]}
    for evidence in rows:
        posterior = plan.infer(evidence, likelihoods=likelihoods)
        assert_every_query_is_right(posterior, Brute(graph, evidence, likelihoods), rng)
    expected = [Brute(graph, row).log_z for row in rows]
    assert [pickle.loads(pickle.dumps(plan)).infer(r).log_z() for r in rows] == pytest.approx(
        expected
    )
    assert plan.infer_batch(rows).log_z() == pytest.approx(expected)


def sum_and_difference(size):
    graph = fg.FactorGraph()
    graph.add_variables(["a", "b"], size)
    graph.add_variables(["sum", "gap"], range(-size, 2 * size))
    constraints.total(graph, ["a", "b"], output="sum")
    constraints.function(graph, ["a", "b"], output="gap", of=lambda a, b: a - b)
    return graph


@pytest.mark.heavy
def test_it_is_chosen_by_default_where_dense_tables_would_be_far_larger():
    plan = fg.plan(sum_and_difference(300))
    assert isinstance(tree_of(plan).lead, SparseElimination)
    assert plan.engine == "elimination"
    assert plan.infer({"sum": 400, "gap": 10}).marginal("a")[205] == pytest.approx(1)
    assert not isinstance(tree_of(fg.plan(sum_and_difference(15))).lead, SparseElimination)


@pytest.mark.heavy
def test_joins_that_outgrow_their_estimate_hand_over_to_dense_tables():
    """Most entries have some variable's first state, so far more of them match than expected."""
    table = np.eye(150)
    table[0] = table[:, 0] = 1
    graph, twin = fg.FactorGraph(), fg.FactorGraph()
    for each, form in [(graph, sparse.csr_array(table)), (twin, table)]:
        each.add_variables(range(4), 150)
        each.add_factors(list(itertools.combinations(range(4), 2)), form)
    plan, dense = fg.plan(graph, memory_limit=2**28), fg.infer(twin)
    assert isinstance(tree_of(plan).lead, SparseElimination)
    assert plan.infer().marginal_array() == pytest.approx(dense.marginal_array())
    assert plan.infer().top_k(2)[1].log_score == 0
    assert tree_of(plan).lead.numbers is None


@pytest.mark.usefixtures("all_listed")
def test_they_keep_to_the_memory_limit_if_dense_tables_are_too_large_too():
    graph = fg.FactorGraph()
    graph.add_variables(["hub", "a", "b"], 2000)
    for name in "ab":
        graph.add_sparse_factor(["hub", name], {(0, s): 1 for s in range(2000)})
    options = {"engine": "elimination", "order": ["hub", "a", "b"], "costs": COSTS}
    with pytest.raises(fg.TooExpensive, match="listing the cells with weight"):
        fg.infer(graph, memory_limit=2e7, **options).log_z()
