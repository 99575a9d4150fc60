"""The table interpreter on cliques large enough to have outer axes, and to be shared by threads."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import factorgraph as fg
from factorgraph.execution import compiled_schedule
from support import examples
from support.graphs import flat_marginals, grid, random_table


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
