import math

import numpy as np
import pytest

import factorgraph as fg
from factorgraph import textbook
from support.graphs import binary, flat_marginals, grid


@pytest.mark.parametrize("schedule", ["flooding", "sequential"])
@pytest.mark.parametrize(("states", "damping"), [(2, 0), (2, 0.5), (3, 0.3), (18, 0)])
def test_the_fixed_point_and_bethes_estimate_match_the_textbook(schedule, states, damping):
    graph = grid(2, 2, states=states, scale=0.7)
    graph.add_variable("x", 2)
    graph.add_factor(
        [(0, 0), "x", (1, 1)], 1 + np.random.default_rng(0).random((states, 2, states))
    )
    expected = textbook.sum_product(graph)
    posterior = fg.infer(graph, engine="loopy", schedule=schedule, damping=damping, tolerance=1e-10)
    assert flat_marginals(posterior) == pytest.approx(flat_marginals(expected), abs=1e-8)
    assert posterior.log_z() == pytest.approx(expected.log_z(), abs=1e-8)
    assert (posterior.exact, posterior.converged) == (False, True)
    assert "approximate, converged; log Z is Bethe's" in repr(posterior)


def test_messages_on_logs_reach_the_same_fixed_point():
    graph = grid(2, 3)
    expected = textbook.sum_product(graph)
    graph.add_variable("far", 2)
    graph.add_log_factor(["far"], [0, -2000])
    posterior = fg.infer(graph, engine="loopy", tolerance=1e-10)
    assert flat_marginals(posterior)[:-2] == pytest.approx(flat_marginals(expected), abs=1e-8)
    assert posterior.log_z() == pytest.approx(expected.log_z(), abs=1e-8)


def test_max_product_finds_the_map_of_a_weakly_coupled_grid():
    graph = grid(3, 3, scale=0.2)
    graph.add_log_factors(
        [[v] for v in graph.variables], np.random.default_rng(1).normal(size=(9, 2))
    )
    assert fg.infer(graph, engine="loopy").map() == fg.infer(graph).map()


def test_zeros_stay_zeros_despite_damping():
    plan = fg.plan(
        binary("abc", *((pair, np.eye(2)) for pair in ("ab", "bc", "ca"))), engine="loopy"
    )
    assert flat_marginals(plan.infer({"a": 1})).tolist() == [0, 1] * 3
    assert plan.infer({"a": 1, "b": 0}).log_z() == -math.inf
    with pytest.raises(fg.ImpossibleEvidence):
        plan.infer({"a": 1, "b": 0}).map()


def test_a_decoded_state_without_weight_is_an_error():
    graph = binary("abc", *((pair, 1 - np.eye(2)) for pair in ("ab", "bc", "ca")))
    with pytest.raises(fg.EngineError, match="weight zero"):
        fg.infer(graph, engine="loopy").map()


def test_not_converging_is_said():
    plan = fg.plan(grid(3, 3), engine="loopy", max_sweeps=2)
    posterior = plan.infer()
    with pytest.warns(fg.FactorGraphWarning, match="did not converge in 2 sweeps"):
        posterior.marginals()
    assert not posterior.converged
    with pytest.warns(fg.FactorGraphWarning, match="did not converge on some rows"):
        plan.infer_batch([{}]).log_z()


def test_exact_queries_are_refused():
    with pytest.raises(fg.EngineError, match="needs an exact engine"):
        fg.infer(grid(2, 2), engine="loopy").sample(1)


@pytest.mark.heavy
def test_threads_change_no_bit():
    graph = grid(40, 40, states=12, scale=0.3)
    assert (
        len({flat_marginals(fg.infer(graph, engine="loopy", threads=n)).tobytes() for n in (1, 3)})
        == 1
    )


@pytest.mark.parametrize("schedule", ["flooding", "sequential"])
@pytest.mark.parametrize("strength", [15, 25, 100, 2000])
def test_opposed_extremes_are_not_taken_for_convergence(schedule, strength):
    triangle = ((pair, np.ones((2, 2))) for pair in ("xy", "yz", "zx"))
    graph = binary("abcdxyz", *((pair, np.eye(2)) for pair in ("ab", "bc", "cd")), *triangle)
    graph.add_log_factors([["a"], ["d"]], [[0, -strength], [-strength - 1, 0]])
    posterior = fg.infer(graph, engine="loopy", schedule=schedule)
    assert posterior.marginal_array(list("abcd"))[:, 1] == pytest.approx(0.7310586, abs=1e-6)
    assert posterior.converged
