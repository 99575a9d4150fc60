"""Graphs that textbooks have a way of drawing, and graphs put together from parts."""

import itertools

import networkx as nx
import numpy as np
import pytest

import factorgraph as fg
from factorgraph import models, viz
from support.networks import network
from support.pictures import ODD_NAMES, artists, assert_legible, centres, extents, graph_on, texts

ROWS = [[0.7, 0.3], [0.4, 0.6]]
HAMMING = ["aceg", "bcfg", "defg"]


def window(length):
    return models.linear_chain_window(np.ones((length, 1)), np.eye(2), window=np.ones((3, 2)))


def rows(ax):
    """The names from left to right, in each row from the top down."""
    place = {name: (-round(y), x) for name, (x, y) in centres(ax).items()}
    groups = itertools.groupby(sorted(place, key=place.get), key=lambda name: place[name][0])
    return [" ".join(names) for _, names in groups]


def arrow_targets(ax):
    place = centres(ax)
    tips = [head.get_transform().transform(head.get_xy()[0]) for head in artists(ax, "arrow")]
    return sorted(min(place, key=lambda name: np.hypot(*(place[name] - tip))) for tip in tips)


def assert_no_edge_crosses_a_variable(ax):
    """Each edge enters the circle of its own variable, and no other."""
    boxes = extents(artists(ax, "variable"))
    middles, radii = (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 3] - boxes[:, 1]) / 2
    (edges,) = artists(ax, "edges")
    for path in map(edges.get_transform().transform, edges.get_segments()):
        points = np.linspace(path[:-1], path[1:], 200).reshape(-1, 1, 2)
        assert (np.linalg.norm(points - middles, axis=2) < radii).any(axis=0).sum() == 1


def test_a_hidden_markov_model_has_an_arrow_to_every_variable():
    graph = models.hidden_markov_model([0.5, 0.5], ROWS, ROWS, length=4)
    ax = viz.plot_graph(graph)
    assert rows(ax) == ["z1 z2 z3 z4", "x1 x2 x3 x4"]
    assert arrow_targets(ax) == sorted(graph.variables)


@pytest.mark.parametrize("seed", range(3))
def test_each_arrowhead_lies_on_its_edge(seed):
    graph = network(30, seed)
    ax = viz.plot_graph(graph, view="network", posterior=fg.infer(graph))
    (edges,) = artists(ax, "edges")
    paths = map(edges.get_transform().transform, edges.get_segments())
    line = np.vstack([np.linspace(each[:-1], each[1:], 2000).reshape(-1, 2) for each in paths])
    for head in artists(ax, "arrow"):
        left, right = head.get_transform().transform(head.get_xy()[1:3])
        assert np.hypot(*(line - (left + right) / 2).T).min() < 0.1 * np.hypot(*(left - right))


def test_likelihoods_get_no_arrow_even_if_they_sum_to_one():
    graph = models.hidden_markov_model([0.5, 0.5], ROWS, np.full((2, 2), 0.5), [0, 1, 1])
    assert arrow_targets(viz.plot_graph(graph)) == ["z1", "z2", "z3"]


def test_a_network_is_known_by_its_numbers():
    graph = graph_on([], "abc")
    graph.add_factors([["a"], ["b"]], [0.5, 0.5])
    graph.add_factor(["a", "b", "c"], [ROWS, [[1, 0], [0, 1]]])
    ax = viz.plot_graph(graph)
    assert rows(ax) == ["a b", "c"]
    assert arrow_targets(ax) == ["a", "b", "c"]


@pytest.mark.parametrize("extra", [None, [1, 3], [0.25, 0.75]])
@pytest.mark.parametrize("axis", range(3))
def test_a_child_on_any_axis_gets_its_arrow_also_beside_a_likelihood(axis, extra):
    graph, scope = graph_on([], "abcd"), ["a", "b"]
    scope.insert(axis, "c")
    graph.add_factors([["a"], ["b"]], [0.33, 0.66])
    graph.add_factor(scope, np.moveaxis([ROWS, [[1, 0], [0, 1]]], -1, axis))
    graph.add_factor(["c", "d"], ROWS)
    if extra:
        graph.add_factor(["d"], extra)
    assert arrow_targets(viz.plot_graph(graph)) == ["a", "b", "c", "d"]


def test_a_constraint_gets_an_arrow_only_if_it_is_a_variables_table():
    graph = graph_on([], "abc")
    graph.add_factors([["a"], ["b"]], [0.5, 0.5])
    fg.constraints.logical_or(graph, ["a", "b"], output="c")
    assert arrow_targets(viz.plot_graph(graph)) == ["a", "b", "c"]
    graph.remove_factor(2)
    graph.add_factor(["a", "c"], ROWS)
    fg.constraints.equal(graph, ["b", "c"])
    assert arrow_targets(viz.plot_graph(graph)) == ["a", "b", "c"]


@pytest.mark.parametrize("scopes", [["ab", "bc"], ["a", "ab", "ac", "bc"], ["ab", "bc", "ca"]])
def test_rows_that_sum_to_one_are_not_enough_for_arrows(scopes):
    graph = graph_on([], "abc")
    for scope in scopes:
        graph.add_factor(list(scope), ROWS if len(scope) == 2 else ROWS[0])
    assert not artists(viz.plot_graph(graph), "arrow")


def test_the_marginals_of_a_hidden_markov_model_are_a_heat_map_of_its_states():
    posterior = fg.infer(models.hidden_markov_model([0.5, 0.5], ROWS, ROWS, length=5), {"x2": 1})
    expected = posterior.marginal_array([f"z{t}" for t in range(1, 6)]).T
    np.testing.assert_allclose(viz.plot_marginals(posterior).images[0].get_array(), expected)


def test_a_chain_with_a_few_skips_stays_on_its_line_and_a_cycle_does_not():
    links = list(itertools.pairwise("abcdefgh"))
    ax = viz.plot_graph(graph_on([*links, "bg", "ace"], unary=True))
    assert rows(ax) == ["a b c d e f g h"]
    assert_no_edge_crosses_a_variable(ax)
    assert len(rows(viz.plot_graph(graph_on([*links, "ah"])))) > 2


def test_a_code_is_a_tanner_graph_with_the_received_bits_below():
    ax = viz.plot_graph(
        graph_on([*HAMMING, *zip("abcdefg", "ABCDEFG", strict=True)], "abcdefgABCDEFG")
    )
    assert rows(ax) == ["a b c d e f g", "A B C D E F G"]
    assert_no_edge_crosses_a_variable(ax)


@pytest.mark.parametrize(
    "sites", [nx.complete_graph(4), nx.complete_graph(20), nx.complete_bipartite_graph(6, 4)]
)
def test_a_dense_graph_is_a_ring(sites):
    ax = viz.plot_graph(graph_on(sites.edges, unary=True))
    assert_legible(ax)
    assert_no_edge_crosses_a_variable(ax)
    points = np.array(list(centres(ax).values()))
    radii = np.linalg.norm(points - points.mean(axis=0), axis=1)
    np.testing.assert_allclose(radii, radii[0])


@pytest.mark.parametrize(
    "scopes",
    [
        [*HAMMING, "ah", "a", "a", ""],
        [*itertools.combinations("abcdefgh", 2), "ab", "a"],
        [*itertools.pairwise("abcdefgh"), "bg", ""],
    ],
    ids=["tanner", "ring", "skip"],
)
def test_long_names_captions_and_bars_fit_these_layouts(scopes):
    name = dict(zip("abcdefgh", ODD_NAMES, strict=True))
    graph = graph_on(
        [[name[letter] for letter in scope] for scope in scopes], ODD_NAMES, unary=True
    )
    labels = dict.fromkeys(graph.factors, "a caption")
    assert_legible(viz.plot_graph(graph, fg.infer(graph), labels=labels))


def test_a_variable_added_to_a_window_chain_is_above_it():
    graph = window(4).merge(graph_on([("topic", f"y{k}") for k in range(1, 5)]))
    ax = viz.plot_graph(graph)
    assert rows(ax) == ["topic", "y1 y2 y3 y4", "x1 x2 x3 x4"]
    assert_no_edge_crosses_a_variable(ax)


def test_a_window_chain_with_a_second_chain_is_a_ladder():
    graph = window(3).merge(graph_on(["ab", "bc", ("a", "y1"), ("b", "y2"), ("c", "y3")]))
    assert rows(viz.plot_graph(graph)) == ["y1 y2 y3", "a b c"]


def test_a_window_chain_merged_into_a_graph_lends_it_no_inputs():
    graph = graph_on(["a"]).merge(window(5))
    assert texts(viz.plot_graph(graph), "name") == list(graph.variables)
    posterior = fg.infer(graph)
    expected = posterior.marginal_array([f"y{k}" for k in range(1, 6)]).T
    np.testing.assert_allclose(viz.plot_marginals(posterior).images[0].get_array(), expected)


def test_a_grid_is_placed_by_its_names_and_not_by_their_order():
    grid = models.ising((2, 3), 0.3, np.arange(6).reshape(2, 3) / 6)
    posterior = fg.infer(graph_on(["ab"], states=[-1, 1]).merge(grid))
    expected = fg.infer(grid).marginal_array()[:, 1].reshape(2, 3)
    np.testing.assert_allclose(viz.plot_marginals(posterior).images[0].get_array(), expected)
