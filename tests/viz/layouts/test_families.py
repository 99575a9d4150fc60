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
    assert len({v.x for v in scene.variables.values()}) == 4


@pytest.mark.parametrize("view", ["factors", "network"])
@pytest.mark.parametrize("chains", [2, 3])
@pytest.mark.parametrize(
    "name", [lambda s, t: (s, t), lambda s, t: (t, s), "{}{}".format, "{}_{}_9".format]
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
