"""The table interpreter on cliques large enough to have outer axes, and to be shared by threads."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import factorgraph as fg
from factorgraph.engines.junction_tree import compiled_schedule
from support import examples, traced_peak
from support.costs import tree_of
from support.graphs import flat_marginals, grid, random_table, tangle


def dense_graph(seed, cells):
    rng, graph, sizes = np.random.default_rng(seed), fg.FactorGraph(), []
    choices = [[2], [2, 3], [2, 3, 5, 7], [3, 4, 11, 17], [2, 70]][rng.integers(5)]
    while np.prod(sizes) * max(choices) <= cells:
        sizes.append(int(rng.choice(choices)))
        graph.add_variable(len(sizes) - 1, sizes[-1])
    style = rng.choice(["plain", "plain", "wide", "extreme"])
    for _ in range(rng.integers(len(sizes), 4 * len(sizes))):
        scope = rng.permutation(len(sizes))[: rng.integers(1, 5)].tolist()
        table = random_table(rng, [sizes[v] for v in scope], style)
        table.flat[0] = 0.0  # one state stays possible
        graph.add_log_factor(scope, table)
    return graph


def assert_matches_enumeration(graph, engine):
    ours, exact = (
        fg.plan(graph, engine=engine).infer({0: 0}),
        fg.infer(graph, {0: 0}, engine="enumerate"),
    )
    np.testing.assert_allclose(flat_marginals(ours), flat_marginals(exact), rtol=1e-8, atol=1e-250)
    assert ours.log_z() == pytest.approx(exact.log_z(), rel=1e-12, abs=1e-9)
    assert ours.map().log_score == pytest.approx(exact.map().log_score, rel=1e-12, abs=1e-9)
    for factor in graph.factors[:3]:
        np.testing.assert_allclose(
            ours.expected_counts(factor), exact.expected_counts(factor), rtol=1e-8, atol=1e-250
        )


@pytest.mark.heavy
@pytest.mark.parametrize("engine", ["elimination", "shafer-shenoy", "hugin"])
@examples(100)
@given(seed=st.integers(0, 2**32))
def test_blocks_of_every_shape_match_enumeration(engine, seed):
    assert_matches_enumeration(dense_graph(seed, 100_000), engine)


@pytest.mark.parametrize("engine", ["shafer-shenoy", "hugin"])
@pytest.mark.parametrize("seed", range(12))
@pytest.mark.heavy
def test_steps_split_into_parts_match_enumeration(engine, seed, monkeypatch):
    monkeypatch.setattr(compiled_schedule, "_LARGE_STEP", 200)
    assert_matches_enumeration(dense_graph(seed, 10_000), engine)


@pytest.mark.heavy
@examples(60)
@given(seed=st.integers(0, 2**32), lone=st.sampled_from([1, 2, 17, 40]))
def test_rows_side_by_side_match_enumeration(seed, lone):
    graph = dense_graph(seed, 1000)
    graph.add_variable("in no factor", lone)
    rows = [{}, {0: 0}, {0: 0, "in no factor": 0}][: 1 + seed % 3]
    batch = fg.plan(graph).infer_batch(rows)
    for i, row in enumerate(rows):
        exact = fg.infer(graph, row, engine="enumerate")
        assert batch.log_z()[i] == pytest.approx(exact.log_z(), rel=1e-12, abs=1e-9)
        ours = np.concatenate([table[i] for table in batch.marginals().values()])
        np.testing.assert_allclose(ours, flat_marginals(exact), rtol=1e-8, atol=1e-250)


@pytest.mark.heavy
@pytest.mark.parametrize("scale", [1, 100])
def test_threads_change_no_bit(scale):
    graph = grid(9, 9, states=4, scale=scale)
    results = [fg.infer(graph, threads=threads) for threads in (1, 2, 3)]
    assert len({flat_marginals(each).tobytes() for each in results}) == 1
    assert len({(each.log_z(), *each.map().values()) for each in results}) == 1


def matrix_like(seed):
    """One clique whose factors fall into two sides, each with variables that the other lacks."""
    rng, graph = np.random.default_rng(seed), fg.FactorGraph()
    sizes = rng.choice([2, 3, 5, 9, 13], 12)
    sizes = sizes[sizes.cumprod() <= 60_000].tolist()
    for v, size in enumerate(sizes):
        graph.add_variable(v, size)
    side = np.append(3, rng.permutation(np.resize([1, 2, 1, 2, 3], len(sizes) - 1)))
    style = rng.choice(["plain", "plain", "wide", "extreme"])
    for bit in [1, 2, *rng.choice([1, 2], rng.integers(3))]:
        scope = (side & bit).nonzero()[0].tolist()
        scope = scope if len(graph.factors) < 2 else scope[:-1]
        table = random_table(rng, [sizes[v] for v in scope], style)
        table.flat[0] = 0.0
        graph.add_log_factor(scope, table)
    graph.add_log_factor(list(range(1, len(sizes))), rng.normal(size=sizes[1:]))
    return graph


@pytest.mark.heavy
@pytest.mark.parametrize("large_step", [200, np.inf])
def test_products_of_matrices_match_enumeration(large_step, monkeypatch):
    monkeypatch.setattr(compiled_schedule, "_LARGE_STEP", large_step)
    tiled = 0
    for seed in range(60):
        graph = matrix_like(seed)
        plan = fg.plan(graph, engine="elimination", order=list(graph.variables))
        tiled += tree_of(plan).lead.compiled.program.steps["tiles"].any()
        ours, exact = plan.infer(), fg.infer(graph, engine="enumerate")
        np.testing.assert_allclose(
            flat_marginals(ours), flat_marginals(exact), rtol=1e-8, atol=1e-250
        )
        assert ours.log_z() == pytest.approx(exact.log_z(), rel=1e-12, abs=1e-9)
        assert ours.map().log_score == pytest.approx(exact.map().log_score, rel=1e-12, abs=1e-9)
    assert tiled >= 20


def test_a_small_product_of_matrices_matches_numpy():
    rng, graph = np.random.default_rng(0), fg.FactorGraph()
    for name, size in zip("kijl", (6, 7, 9, 5), strict=True):
        graph.add_variable(name, size)
    tables = rng.random((6, 7, 5)), rng.random((6, 9, 5)), rng.random((7, 9))
    for scope, table in zip(["kil", "kjl", "ij"], tables, strict=True):
        graph.add_factor(list(scope), table)
    plan = fg.plan(graph, engine="elimination", order=list("kijl"))
    assert tree_of(plan).lead.compiled.program.steps["tiles"].any()
    joint = np.einsum("kil,kjl,ij->kijl", *tables)
    np.testing.assert_allclose(plan.infer().marginal("k"), joint.sum((1, 2, 3)) / joint.sum())
    assert plan.infer().map().log_score == pytest.approx(np.log(joint.max()))


@pytest.mark.heavy
def test_threads_keep_to_the_predicted_memory_beside_a_huge_variable():
    rng, graph = np.random.default_rng(0), fg.FactorGraph()
    graph.add_variables(list("ab"), 5)
    graph.add_variable("huge", 300_001)
    for scope in (["a", "b"], ["a", "huge"], ["b", "huge"]):
        graph.add_factor(scope, rng.random([len(graph.variables[v].states) for v in scope]))
    plan = fg.plan(graph, engine="shafer-shenoy", order=["a", "b", "huge"], threads=8)
    fg.infer(grid(3, 3)).marginals()  # loading kernels takes memory too
    assert traced_peak(plan.infer().marginals) < 1.2 * plan.peak_bytes + 20e6


@pytest.mark.parametrize("seed", range(6))
def test_a_single_query_searches_as_hard_as_a_plan_where_memory_is_tight(seed):
    graph = tangle(seed, count=40, zeros=0)
    limit = {
        "engine": "shafer-shenoy",
        "memory_limit": fg.plan(graph, engine="shafer-shenoy").peak_bytes,
    }
    assert fg.infer(graph, **limit).plan.order == fg.plan(graph, **limit).order
