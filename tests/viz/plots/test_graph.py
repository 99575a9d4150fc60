import io
import itertools
import json
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.colors import to_hex
from matplotlib.patches import Circle

import factorgraph as fg
from factorgraph import models, viz
from factorgraph.viz.scene.style import ORANGE, RED, SHADE
from support import DATA, needs_data
from support.pictures import (
    ODD_NAMES,
    artists,
    assert_legible,
    centres,
    graph_on,
    overlaps,
    texts,
)
from support.scenes import window


def segments(ax, gid):
    return [line for lines in artists(ax, gid) for line in lines.get_segments()]


def levels(ax, axis):
    return len({round(place[axis]) for place in centres(ax).values()})


@needs_data
@pytest.mark.parametrize("name", ["asia", "child", "alarm", "hepar2"])
@pytest.mark.parametrize("with_posterior", [False, True])
@pytest.mark.heavy
def test_nothing_overlaps_in_a_real_network(name, with_posterior):
    graph = fg.read(DATA / "bnlearn" / f"{name}.bif.gz")
    evidence = json.loads((DATA / "bnlearn" / f"{name}.answers.json").read_text())["evidence"]
    ax = viz.plot_graph(graph, fg.infer(graph, evidence) if with_posterior else None)
    assert_legible(ax)
    place = {text.replace("\n", ""): at for text, at in centres(ax).items()}
    assert place.keys() == graph.variables.keys()
    assert len(artists(ax, "factor")) == len(artists(ax, "arrow")) == len(graph.factors)
    for *parents, child in (factor.scope for factor in graph.factors):
        assert all(place[parent][1] > place[child][1] for parent in parents)


@needs_data
@pytest.mark.parametrize("path", ["bnlearn/munin4.bif.gz", "uai2014/Promedus_23.uai.gz"])
@pytest.mark.heavy
def test_a_large_graph_keeps_some_names_and_every_edge(path):
    graph = fg.read(DATA / path)
    wanted = list(graph.variables)[300]
    ax = viz.plot_graph(graph, highlight=wanted)
    assert 30 < len(ax.texts) < len(graph.variables) / 4
    assert str(wanted) in texts(ax)
    assert not overlaps(list(ax.texts))
    assert len(segments(ax, "edges")) == sum(len(factor.scope) for factor in graph.factors)


@settings(max_examples=40)
@given(st.data())
@pytest.mark.heavy
def test_nothing_overlaps_in_any_small_graph(data):
    pool = st.sampled_from([*ODD_NAMES, 0, 1, 2, "a", "bb", ("t", 3)])
    names = data.draw(st.lists(pool, min_size=1, max_size=9, unique=True))
    scopes = data.draw(
        st.lists(st.lists(st.sampled_from(names), max_size=3, unique=True), max_size=12)
    )
    graph = graph_on(scopes, names, states=data.draw(st.sampled_from([2, ODD_NAMES])))
    if data.draw(st.booleans()):
        for factor in (factor for factor in graph.factors if factor.scope):
            factor.attrs["child"] = factor.scope[-1]
    posterior = fg.infer(graph) if data.draw(st.booleans()) else None
    labels = {factor: "a caption" for factor in graph.factors if data.draw(st.booleans())}
    ax = viz.plot_graph(graph, posterior, labels=labels)
    assert_legible(ax)
    assert len(artists(ax, "variable")) == len(names)
    assert len(artists(ax, "factor")) == len(scopes)
    assert len(segments(ax, "edges")) >= sum(map(len, scopes))
    plt.close("all")


def test_an_empty_graph_draws_nothing():
    assert not viz.plot_graph(fg.FactorGraph()).patches


def test_a_chain_is_a_line_whatever_order_it_was_added_in():
    ax = viz.plot_graph(graph_on(["ab", "bc", "cd"], names="cadb", unary=True))
    place = centres(ax)
    assert sorted(place, key=lambda name: place[name][0]) == list("abcd")
    assert levels(ax, 1) == 1
    assert all(isinstance(shape, Circle) for shape in artists(ax, "variable"))


def test_stacked_lateral_factors_keep_clear_of_their_neighbours_captions():
    graph = graph_on(["ab", "ab", "ab", "a"])
    assert_legible(viz.plot_graph(graph, labels=dict.fromkeys(graph.factors, "a caption")))


def test_a_hidden_markov_model_is_two_lines():
    half = np.full((2, 2), 0.5)
    ax = viz.plot_graph(models.hidden_markov_model([0.5, 0.5], half, half, length=6))
    assert_legible(ax)
    assert (levels(ax, 0), levels(ax, 1)) == (6, 2)


def test_a_tree_is_in_layers():
    ax = viz.plot_graph(graph_on(nx.balanced_tree(2, 3).edges, unary=True))
    assert_legible(ax)
    assert levels(ax, 1) == 4


def test_a_wide_star_is_folded():
    ax = viz.plot_graph(graph_on([(0, leaf) for leaf in range(1, 100)]))
    assert_legible(ax)
    assert levels(ax, 1) > 2


@pytest.mark.parametrize("kind", ["built", "torus", "shuffled", "plain torus"])
@pytest.mark.heavy
def test_a_grid_is_a_grid(kind):
    if kind in ("built", "torus"):
        graph = models.ising((10, 6), 0.3, 0.1, periodic=kind == "torus")
    else:
        lattice = nx.grid_2d_graph(10, 6, periodic=kind == "plain torus")
        order = np.random.default_rng(0).permutation(60) if kind == "shuffled" else range(60)
        graph = graph_on(lattice.edges, [list(lattice)[i] for i in order])
    ax = viz.plot_graph(graph, fg.infer(graph) if kind == "built" else None)
    assert_legible(ax)
    assert sorted([levels(ax, 0), levels(ax, 1)]) == [6, 10]


def test_a_grid_takes_more_factors():
    graph = models.ising((3, 4), 0.3)
    graph.add_factor([(0, 0), (0, 2)], np.ones((2, 2)), name="skip")
    graph.add_factor([], 2.0)
    fg.constraints.exactly(graph, list(graph.variables), 3, state=1)
    ax = viz.plot_graph(graph)
    assert_legible(ax)
    assert texts(ax, "caption") == ["skip", "exactly 3"]


def test_the_force_layout_is_the_same_every_time_and_leaves_the_global_seed_alone():
    graph, state = graph_on(nx.petersen_graph().edges, unary=True), np.random.get_state()  # noqa: NPY002
    first, second = (centres(viz.plot_graph(graph)) for _ in range(2))
    np.testing.assert_equal(first, second)
    np.testing.assert_equal(np.random.get_state(), state)  # noqa: NPY002


@pytest.mark.parametrize("length", [1, 5, 200])
@pytest.mark.parametrize("split", [False, True])
@pytest.mark.heavy
def test_a_window_chain_ties_each_factor_to_the_inputs_that_exist(length, split):
    ax = viz.plot_graph(window(length, split=split))
    assert_legible(ax)
    assert len(segments(ax, "reads")) == 3 * length - 2
    assert len(artists(ax, "factor")) == (3 * length - 2 if split else length) + length - 1
    place = centres(ax)
    assert place["x1"][1] < place["y1"][1]
    assert 0.4 < np.divide(*ax.figure.get_size_inches()) < 3


def test_each_offset_has_its_colour_and_reaches_that_far():
    ax = viz.plot_graph(window(5, split=True))
    (reads,) = artists(ax, "reads")
    slants = {}
    for (start, end), colour in zip(reads.get_segments(), reads.get_colors(), strict=True):
        slants.setdefault(to_hex(colour), []).append(np.sign(round(end[0] - start[0])))
    assert sorted(slants.values()) == [[-1] * 4, [0] * 5, [1] * 4]


def test_ghosts_are_the_two_dropped_terms():
    ax = viz.plot_graph(window(5, split=True), ghosts=True)
    assert_legible(ax)
    assert sum(shape.get_linestyle() != "-" for shape in artists(ax, "factor")) == 2
    assert "dropped term" in texts(ax, "legend")


def test_a_padded_window_reads_its_start_and_end():
    pad = np.ones(2), np.ones(2)
    graph = models.linear_chain_window(np.ones((3, 2)), np.eye(2), window=np.ones((6, 2)), pad=pad)
    ax = viz.plot_graph(graph)
    assert_legible(ax)
    assert {"start", "end"} < {*texts(ax)}
    assert len(segments(ax, "reads")) == 9


def test_an_edited_window_chain_shows_its_edits():
    graph = window(30, split=True)
    graph.remove_factor(graph.factors[3])
    graph.remove_factor(graph.factors[-5])
    graph.add_variable("topic", 2)
    for scope in (["y2", "y4"], ["y3", "y28"], ["y1"]):
        graph.add_factor(scope, np.ones((3,) * len(scope)))
    graph.add_factor(["topic", "y2"], np.ones((2, 3)))
    fg.constraints.exactly(graph, ["y1", "y2", "y3", "y5"], 2, state=0)
    ax = viz.plot_graph(graph, fg.infer(graph))
    assert_legible(ax)
    assert len(artists(ax, "factor")) == len(graph.factors)


def test_bars_are_the_marginals_with_the_map_state_and_evidence_marked():
    graph = graph_on(["ab", "bc"], states=["u", "v", "w"])
    posterior = fg.infer(graph, {"c": "v"})
    ax = viz.plot_graph(graph, posterior, mark_map=True)
    bars, full = artists(ax, "bar"), artists(ax, "track")[0].get_width()
    expected = [*posterior.marginal("a"), *posterior.marginal("b"), 1]
    np.testing.assert_allclose([bar.get_width() / full for bar in bars], expected)
    states = zip(texts(ax, "state"), bars, strict=True)
    marked = [state for state, bar in states if to_hex(bar.get_facecolor()) == ORANGE]
    assert marked == [posterior.map()["a"], posterior.map()["b"]]
    shaded = [to_hex(shape.get_facecolor()) == SHADE for shape in artists(ax, "variable")]
    assert shaded == [False, False, True]


def test_many_states_show_the_likeliest_and_the_rest():
    graph = fg.FactorGraph()
    graph.add_variable("n", 10)
    graph.add_factor(["n"], np.arange(10))
    ax = viz.plot_graph(graph, fg.infer(graph))
    assert texts(ax, "state") == ["7", "8", "9", "7 more"]
    assert texts(ax, "value") == [".16", ".18", ".20", ".47"]


@pytest.mark.heavy
def test_a_large_graph_shows_marginals_as_fills_and_says_when_they_are_approximate():
    graph = models.ising((17, 17), 0.1, 0.3)
    ax = viz.plot_graph(graph, fg.infer(graph, engine="loopy"))
    assert {"P(1) = 0", "marginals are approximate"} < {*texts(ax, "legend")}


@pytest.mark.parametrize("size", [(3, 2), (4, 9), (16, 10)])
def test_names_stay_inside_their_nodes_on_any_axes(size):
    graph = graph_on([("weather", "sprinkler"), ("weather", "rain"), ("sprinkler", "rain", "wet")])
    figure, (left, right) = plt.subplots(1, 2, dpi=250)
    assert viz.plot_graph(graph, ax=left) is left
    figure.set_size_inches(size)
    figure.tight_layout()
    assert_legible(left)
    assert not right.has_data()


def test_pos_is_in_data_coordinates():
    pos = {"a": (0, 0), "b": (0.3, 0), "c": (0.1, -0.2)}
    ax = viz.plot_graph(graph_on(["ab", "bc", "ca"], unary=True), pos=pos)
    assert_legible(ax)
    for name, place in centres(ax).items():
        np.testing.assert_allclose(ax.transData.inverted().transform(place), pos[name], atol=1e-9)


def test_labels_and_highlights_take_variables_and_factors():
    graph = graph_on(["ab"])
    factor = graph.add_factor(["a"], [1, 2], name="prior")
    ax = viz.plot_graph(graph, labels={"a": "first", factor: "f"}, highlight=["b", "prior"])
    assert texts(ax) == ["first", "b", "f"]
    red = [to_hex(shape.get_edgecolor()) == RED for shape in artists(ax, "variable", "factor")]
    assert red == [False, True, False, True]


def test_a_graph_past_the_limit_is_drawn_by_neighbourhood():
    graph = fg.FactorGraph()
    graph.add_variables(range(3000), 2)
    graph.add_factors([[k, k + 1] for k in range(2999)], np.ones((2, 2)))
    with pytest.raises(fg.ModelError, match=r"2,500 variables.*around="):
        viz.plot_graph(graph)
    ax = viz.plot_graph(graph, around=0, depth=2)
    assert texts(ax, "name") == ["0", "1", "2"]
    assert [shape.get_linestyle() == "-" for shape in artists(ax, "variable")] == [
        True,
        True,
        False,
    ]


def test_names_stay_text_unless_math_is_asked_for():
    graph = graph_on(list(itertools.pairwise(ODD_NAMES)))
    with plt.rc_context({"svg.fonttype": "none"}):
        viz.plot_graph(graph).figure.savefig(svg := io.BytesIO(), format="svg")
    written = {*ElementTree.fromstring(svg.getvalue()).itertext()}
    assert {*ODD_NAMES[:6]} < written
    with pytest.raises(fg.ModelError, match="mathtext"):
        viz.plot_graph(graph, math=True)
    ax = viz.plot_graph(window(1), math=True)
    assert texts(ax) == ["$y_{1}$", "$x_{1}$"]
    assert all(text.get_parse_math() for text in ax.texts)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"around": "z"}, "no variable 'z'"),
        ({"highlight": ["z"]}, "no variable 'z'"),
        ({"around": "a", "depth": -1}, "depth"),
        ({"labels": ["a"]}, "labels must be a dict"),
        ({"pos": [(0, 0), (1, 1)]}, "pos must be a dict"),
        ({"pos": {"a": (0, 0), "b": "here"}}, "finite"),
        ({"posterior": {"a": 0}}, "expected a Posterior"),
    ],
)
def test_bad_options_are_named_and_leave_no_figure(options, cause):
    with pytest.raises(fg.ModelError, match=cause):
        viz.plot_graph(graph_on(["ab"]), **options)
    assert not plt.get_fignums()


def test_a_posterior_of_another_graph_is_refused():
    with pytest.raises(fg.ModelError, match="another graph"):
        viz.plot_graph(graph_on(["ab"]), fg.infer(graph_on(["ab"], states=3)))


EQUATIONS = {
    "offset -1": r"$a_{-1}(x_{k-1})[y_k]$",
    "offset 0": r"$a_0(x_k)[y_k]$",
    "offset +1": r"$[k < K]\, a_{+1}(x_{k+1})[y_k]$",
    "transition": r"$V[y_k, y_{k+1}]$",
}


def test_a_short_window_chain_with_equations_is_one_row():
    ax = viz.plot_graph(window(4, split=True), labels=EQUATIONS, math=True)
    assert_legible(ax)
    assert levels(ax, 1) == 2
    before, own, after, lateral = EQUATIONS.values()
    assert texts(ax, "caption") == [before] * 3 + [own] * 4 + [after] * 3 + [lateral] * 3
    assert min(text.get_fontsize() for text in ax.texts) >= 8
    assert ax.figure.get_figwidth() < 13


def test_a_split_windows_factors_know_their_offsets_also_after_a_merge():
    graph = window(3, split=True).merge(window(3, split=True))
    assert [f.attrs.get("offset") for f in graph.factors] == 2 * [
        *(-1, -1, 0, 0, 0, 1, 1),
        *(None, None),
    ]


@pytest.mark.parametrize("by_name", [False, True])
def test_labels_and_highlights_take_a_group(by_name):
    graph = graph_on(["a"], names="abc")
    group = graph.add_factors([["a", "b"], ["b", "c"]], np.ones((2, 2)), name="ties")
    key = "ties" if by_name else group
    ax = viz.plot_graph(graph, labels={key: "f", group[1]: "g"}, highlight=[key])
    assert texts(ax, "caption") == ["f", "g"]
    assert [to_hex(s.get_facecolor()) == RED for s in artists(ax, "factor")] == [False, True, True]
    (lines,) = artists(viz.plot_graph(graph, highlight=key, view="network"), "edges")
    assert [to_hex(colour) for colour in lines.get_colors()] == [RED, RED]
    with pytest.raises(fg.ModelError, match="is a group"):
        viz.plot_graph(graph, pos={key: (0, 0)})


@pytest.mark.heavy
def test_names_in_a_large_graph_leave_the_fills_alone_and_every_mark_is_explained():
    graph = graph_on(nx.random_labeled_tree(130, seed=1).edges, unary=True)
    ax = viz.plot_graph(graph, fg.infer(graph, {3: 1}))
    ax.figure.draw_without_rendering()
    dots, names = artists(ax, "variable"), artists(ax, "name")
    assert {patch.get_gid() for patch in ax.patches} == {"variable", "factor", "legend"}
    assert not overlaps(names, dots)
    assert len(segments(ax, "leaders")) == len(names) > 20
    for dot in (dots[list(graph.variables).index(int(name.get_text()))] for name in names):
        starts = np.array([line[0] for line in segments(ax, "leaders")])
        assert np.abs(np.hypot(*(starts - dot.center).T) - dot.radius).min() < 0.1
    keys = {to_hex(a.get_edgecolor()) for a in artists(ax, "legend") if a in ax.patches}
    assert len({to_hex(dot.get_edgecolor()) for dot in dots} & keys) == 2
    assert "green lines lead from dots to their labels" in texts(ax, "legend")


def test_a_mistaken_group_of_a_window_chain_is_answered_with_its_groups():
    graph = models.linear_chain_window(np.eye(2), np.eye(2), offsets={1: np.eye(2)}, split=True)
    with pytest.raises(fg.ModelError, match=r"'offset 1'.* 'transition', 'offset \+1'"):
        viz.plot_graph(graph, labels={"offset 1": "right"})
