"""Codes, boards and dynamic models, however they are named."""

import networkx as nx
import numpy as np
import pytest

import factorgraph as fg
from factorgraph import models, viz
from support.pictures import graph_on, texts
from support.scenes import ROWS, assert_clean, factorial_hmm, ldpc, scene_of, sudoku


@pytest.mark.parametrize("bits", [96, 204])
@pytest.mark.parametrize("decoded", [False, pytest.param(True, marks=pytest.mark.heavy)])
def test_a_long_code_is_a_tanner_graph(bits, decoded):
    graph = ldpc(bits)
    posterior = fg.infer(graph, engine="loopy") if decoded else None
    scene = scene_of(graph, posterior)
    assert len({v.y for v in scene.variables.values()}) == 1
    assert len({f.y for f in scene.factors.values() if len(f.neighbours) > 1}) == 1
    if decoded:
        levels = [v.level for v in scene.variables.values()]
        np.testing.assert_allclose(levels, posterior.marginal_array()[:, 1])
    if bits < 100:
        assert_clean(scene)


def test_fills_can_show_the_map_too():
    graph = graph_on([], range(40), unary=True)
    posterior = fg.infer(graph)
    scene = scene_of(graph, posterior, layout="tanner", mark_map=True)
    key = scene.legend["MAP state is 1"]
    assert {n: int(v.outline == key.outline) for n, v in scene.variables.items()} == {
        **posterior.map()
    }


@pytest.mark.heavy
@pytest.mark.parametrize("name", [lambda r, c: (r, c), lambda r, c: 9 * r + c, "r{}c{}".format])
def test_a_solved_sudoku_shows_its_digits(name):
    graph, clues = sudoku(name)
    posterior = fg.infer(graph, clues)
    digits = [str(digit) for digit in posterior.map().values()]
    assert "".join(digits[:9]) == "534678912"
    scene = scene_of(graph, posterior)
    assert_clean(scene)
    assert [v.text for v in sorted(scene.variables.values(), key=lambda v: (-v.y, v.x))] == digits
    assert texts(viz.plot_marginals(posterior)) == digits


def test_a_board_of_pairs_keeps_bars_where_it_is_not_solved():
    graph = graph_on([], range(16), states=4)
    graph.add_factors(list(map(list, nx.sudoku_graph(2).edges)), 1 - np.eye(4))
    scene = scene_of(graph, fg.infer(graph, {0: 3, 1: 2, 2: 1}))
    assert_clean(scene)
    assert [v.text for v in scene.variables.values() if not v.bars] == ["3", "2", "1", "0"]
    assert {v.text for v in scene.variables.values() if v.bars} == {""}
    assert len({v.x for v in scene.variables.values()}) == 4


def test_a_board_goes_by_its_names_in_whatever_order_they_were_added():
    graph = graph_on(
        [],
        [f"r{r}c{c}" for r, c in np.random.default_rng(0).permutation(list(np.ndindex(4, 4)))],
        4,
    )
    for i in range(4):
        fg.constraints.all_different(graph, [f"r{i}c{j}" for j in range(4)])
        fg.constraints.all_different(graph, [f"r{j}c{i}" for j in range(4)])
    variables = scene_of(graph).variables
    assert sorted(variables, key=lambda n: (-variables[n].y, variables[n].x)) == sorted(variables)


def test_a_small_torus_is_no_puzzle():
    graph = models.potts((3, 3), 3, 0.3, periodic=True)
    assert scene_of(graph, fg.infer(graph, {(0, 0): 1})).variables[0, 0].text == "0,0"


def test_an_observed_bit_keeps_its_value_as_a_fill():
    graph = graph_on([], range(40), unary=True)
    bits = scene_of(graph, fg.infer(graph, {0: 0, 1: 1}), layout="tanner").variables
    assert [(bits[v].level, bits[v].weight > 1) for v in (0, 1)] == [(0, True), (1, True)]
    assert bits[2].weight == 1


@pytest.mark.parametrize("view", ["factors", "network"])
@pytest.mark.parametrize("chains", [2, 3])
@pytest.mark.parametrize(
    "name",
    [
        lambda s, t: (s, t),
        lambda s, t: (t, s),
        "{}{}".format,
        "{}_{}_9".format,
        lambda s, t: (s, t - 3),
        lambda s, t: f"{s}[t-{5 - t}]",
    ],
)
def test_a_factorial_hmm_has_a_column_for_each_step(view, chains, name):
    scene = scene_of(factorial_hmm(chains, 5, name), view=view)
    assert_clean(scene)
    stems = [*["sa", "sb", "sc"][:chains], "y"]
    at = np.array([[scene.variables[name(s, t)].at for t in range(5)] for s in stems])
    assert (np.diff(at[..., 0], axis=0) == 0).all()
    assert (np.diff(at[..., 0], axis=1) > 0).all()
    assert (np.diff(at[..., 1], axis=0) < 0).all()


def test_an_unrolled_model_without_arrows_runs_to_the_right():
    step = graph_on(["ab"], "abAB")
    step.add_factors([["A", "a"], ["B", "b"]], ROWS)
    scene = scene_of(models.Dynamic(graph_on(["ab"]), step, {"A": "a", "B": "b"}).unroll(6))
    assert len({v.y for v in scene.variables.values()}) == 2
    assert scene.variables["a", 5].x == scene.variables["b", 5].x > scene.variables["a", 4].x


@pytest.mark.parametrize("view", ["factors", "network"])
def test_a_variable_without_a_time_goes_above_the_steps(view):
    graph = factorial_hmm(2, 5)
    graph.add_variable("regime", 2)
    graph.add_factors([["regime", ("y", t)] for t in range(5)], np.ones((2, 2)))
    scene = scene_of(graph, fg.infer(graph), view=view)
    assert_clean(scene)
    at = scene.variables
    assert at["regime"].y > at["sa", 0].y == at["sa", 4].y
    assert at["regime"].x == at["sa", 2].x == at["y", 2].x


@pytest.mark.parametrize("view", ["factors", "network"])
@pytest.mark.parametrize("wrap", [True, False])
def test_many_steps_wrap(view, wrap):
    graph = factorial_hmm(3, 30)
    scene = scene_of(graph, fg.infer(graph), view=view, wrap=wrap)
    assert_clean(scene)
    assert (scene.frame[2] - scene.frame[0] < 2000) == wrap
