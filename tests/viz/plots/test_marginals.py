import itertools

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pytest

import factorgraph as fg
from factorgraph import models, viz
from support.pictures import ODD_NAMES, artists, assert_legible, graph_on, overlaps, texts


def chain(length, states=3):
    return graph_on([(k, k + 1) for k in range(length - 1)], states=states, unary=True)


def shares(ax):
    return [bar.get_width() / artists(ax, "track")[0].get_width() for bar in artists(ax, "bar")]


def test_bars_hold_the_chosen_marginals_in_order():
    posterior = fg.infer(chain(8))
    ax = viz.plot_marginals(posterior, variables=[5, 2], mark_map=True)
    assert_legible(ax)
    assert texts(ax, "name") == ["5", "2"]
    np.testing.assert_allclose(shares(ax), posterior.marginal_array([5, 2]).ravel())
    marked = [text.endswith("MAP") for text in texts(ax, "value")]
    assert np.flatnonzero(marked).tolist() == [posterior.map()[5], 3 + posterior.map()[2]]


def test_two_posteriors_share_a_sheet_and_are_named_by_their_evidence():
    graph = graph_on(["ab"])
    before, after = fg.infer(graph), fg.infer(graph, {"b": 1})
    ax = viz.plot_marginals([before, after])
    assert_legible(ax)
    assert {*texts(ax, "legend")} == {"no evidence", "given b = 1"}
    expected = np.stack([before.marginal_array(), after.marginal_array()], axis=-1)
    np.testing.assert_allclose(shares(ax), expected.ravel())


def test_bars_of_many_states_still_sum_to_one():
    ax = viz.plot_marginals(fg.infer(graph_on(["a"], states=50)), kind="bars")
    assert texts(ax, "state")[-1] == "39 more"
    assert sum(shares(ax)) == pytest.approx(1)


def test_a_sheet_says_when_it_leaves_variables_out():
    ax = viz.plot_marginals(fg.infer(graph_on([], range(130), states=1)))
    assert "the first 120 of 130 variables" in texts(ax, "legend")[0]


@pytest.mark.parametrize("length", [6, 25, 200])
def test_a_chain_is_a_heat_map_with_its_map_path(length):
    posterior = fg.infer(chain(length), {3: 1})
    ax = viz.plot_marginals(posterior)
    ax.figure.draw_without_rendering()
    np.testing.assert_allclose(ax.images[0].get_array(), posterior.marginal_array().T)
    path, observed = ax.lines
    assert list(path.get_ydata()) == list(posterior.map().values())
    assert observed.get_xydata().tolist() == [[3, 1]]
    assert not overlaps(ax.get_xticklabels())
    assert all(label.get_text() == str(label.get_position()[0]) for label in ax.get_xticklabels())


def test_a_binary_grid_is_an_image_for_each_posterior():
    graph = graph_on(nx.grid_2d_graph(3, 5).edges, nx.grid_2d_graph(3, 5), unary=True)
    posteriors = [fg.infer(graph), fg.infer(graph, {(2, 4): 0})]
    _, given = plt.subplots()
    assert viz.plot_marginals(posteriors, given, titles=["before", "after"]) is given
    for panel, posterior in zip(given.child_axes, posteriors, strict=True):
        expected = posterior.marginal_array()[:, 1].reshape(3, 5)
        np.testing.assert_allclose(panel.images[0].get_array(), expected)
    assert given.child_axes[1].lines[0].get_xydata().tolist() == [[4, 2]]


def test_a_grid_of_more_states_shows_the_likeliest():
    field = np.random.default_rng(0).normal(size=(3, 4, 3))
    ax = viz.plot_marginals(fg.infer(models.potts((3, 4), 3, 0.0, field)))
    np.testing.assert_array_equal(ax.images[0].get_array(), field.argmax(axis=2))


@pytest.mark.parametrize("kind", ["bars", "chain"])
def test_names_and_states_stay_text(kind):
    graph = graph_on(list(itertools.pairwise(ODD_NAMES)), states=ODD_NAMES)
    posteriors = [fg.infer(graph), fg.infer(graph, {r"$\frac$": "$a_b$"})]
    figure = viz.plot_marginals(posteriors, kind=kind).figure
    figure.draw_without_rendering()
    dollars = [text for text in figure.findobj(plt.Text) if "$" in text.get_text()]
    assert dollars
    assert not any(text.get_parse_math() for text in dollars)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"kind": "pie"}, "no kind 'pie'"),
        ({"kind": "grid"}, "not a grid"),
        ({"variables": ["z"]}, "no variable 'z'"),
        ({"variables": []}, "no variables"),
        ({"titles": ["a", "b"]}, "one for each"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(fg.ModelError, match=cause):
        viz.plot_marginals(fg.infer(chain(3)), **options)


def test_posteriors_of_different_graphs_are_refused():
    with pytest.raises(fg.ModelError, match="same variables"):
        viz.plot_marginals([fg.infer(chain(3)), fg.infer(chain(3, states=2))])


def test_posteriors_need_share_only_the_variables_drawn():
    small, large = fg.FactorGraph(), fg.FactorGraph()
    small.add_variables(["a"], 2)
    large.add_variables(["a", "b"], 2)
    ax = viz.plot_marginals([fg.infer(small), fg.infer(large)], variables=["a"])
    assert "a" in [text.get_text() for text in ax.texts]


@pytest.mark.parametrize("kind", ["bars", "chain", "grid"])
def test_impossible_evidence_leaves_no_figure(kind):
    graph = models.ising((2, 2), 0.3)
    graph.add_factor([(0, 0)], [1, 0])
    with pytest.raises(fg.ImpossibleEvidence):
        viz.plot_marginals(fg.infer(graph, {(0, 0): 1}), kind=kind)
    assert not plt.get_fignums()


def test_what_is_not_one_axes_is_refused():
    graph = chain(2)
    posterior, axes = fg.infer(graph), plt.subplots(1, 2)[1]
    with pytest.raises(fg.ModelError, match="several posteriors as one list"):
        viz.plot_marginals(posterior, posterior)
    for plot, subject in [
        (viz.plot_graph, graph),
        (viz.plot_marginals, posterior),
        (viz.plot_factor, graph.factors[0]),
        (viz.plot_junction_tree, graph),
        (viz.plot_comparison, fg.compare(graph, engines=["enumerate"])),
    ]:
        with pytest.raises(fg.ModelError, match="one matplotlib Axes, not ndarray"):
            plot(subject, ax=axes)


def test_the_solid_share_of_a_cell_is_the_probability_of_its_state():
    field = np.random.default_rng(0).normal(size=(3, 4, 5))
    posterior = fg.infer(models.potts((3, 4), 5, 0.3, field), {(0, 1): 2})
    ax = viz.plot_marginals(posterior)
    (squares,) = artists(ax, "certainty")
    boxes = [path.get_extents() for path in squares.get_paths()]
    areas = [box.width * box.height for box in boxes]
    np.testing.assert_allclose(areas, posterior.marginal_array().max(axis=1))
    np.testing.assert_allclose(boxes[1].extents, [0.5, -0.5, 1.5, 0.5])
    assert ax.get_xlabel() == "the solid share of a cell is its state's probability"


def test_cells_too_small_for_a_square_fade():
    field = np.random.default_rng(0).normal(size=(3, 100, 5))
    posterior = fg.infer(models.potts((3, 100), 5, 0.0, field))
    ax = viz.plot_marginals(posterior)
    expected = posterior.marginal_array().max(axis=1).reshape(3, 100)
    np.testing.assert_allclose(ax.images[0].get_alpha(), expected)
    assert "strength" in ax.get_xlabel()
