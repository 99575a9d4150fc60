"""The scene that every painter draws."""

import itertools
import re
import subprocess
import sys

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pytest

import factorgraph as fg
from factorgraph import models, viz
from factorgraph.viz.layouts import routing
from factorgraph.viz.mpl import painting
from support import DATA, ROOT, needs_data
from support.pictures import graph_on
from support.scenes import (
    assert_clean,
    network,
    random_graph,
    random_options,
    scene_of,
    touches,
    window,
)

DIAMOND = {"a": "", "b": "a", "c": "a", "d": "bc"}


def places(scene):
    return {name: v.at for name, v in scene.variables.items()}


def links(scene):
    return sorted(f"{e.a.key}{'>' if e.arrow else '-'}{e.b.key}" for e in scene.edges)


@pytest.mark.heavy
def test_only_the_plots_load_matplotlib(tmp_path):
    code = (
        "import sys, factorgraph as fg; from factorgraph import models, viz\n"
        "g = models.ising((2, 2), 0.3); viz.to_tikz(g, fg.infer(g)); viz.to_dot(g)\n"
        "viz.explore(g).save('a.html'); print('matplotlib' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path).strip() == b"False"


@pytest.mark.heavy
def test_every_scene_of_the_gallery_is_clean(monkeypatch):
    scenes, edges = [], painting._edges
    monkeypatch.setattr(painting, "_edges", lambda c, s: (scenes.append(s), edges(c, s)))
    monkeypatch.setattr(viz.Walkthrough, "save", lambda *_, **__: None)
    names = {}
    for code in re.findall(
        r"(?s)```python\n(.*?)```", (ROOT / "docs/gallery.md").read_text("utf-8")
    ):
        exec(code, names)
        plt.close("all")
    assert len(scenes) >= 14
    for scene in scenes:
        assert_clean(scene)


@pytest.mark.parametrize(
    "first", [0, *(pytest.param(i, marks=pytest.mark.heavy) for i in (1, 2, 3))]
)
def test_random_graphs_are_clean_under_any_options(first):
    for seed in range(60 * first, 60 * first + 60):
        rng = np.random.default_rng(seed)
        graph = random_graph(rng)
        posterior = fg.infer(graph) if first and rng.random() < 0.7 else None
        assert_clean(scene_of(graph, posterior, **random_options(rng, graph)))


@needs_data
@pytest.mark.heavy
@pytest.mark.parametrize("view", ["factors", "network"])
@pytest.mark.parametrize(
    "path", ["bnlearn/alarm.bif.gz", "bnlearn/water.bif.gz", "bnlearn/pigs.bif.gz"]
)
def test_real_networks_are_clean(path, view):
    graph = fg.read(DATA / path)
    assert_clean(scene_of(graph, fg.infer(graph), view=view))


def test_a_tangle_of_dots_is_clean_or_says_that_it_is_not(monkeypatch):
    graph = graph_on(nx.random_regular_graph(3, 150, 0).edges)
    assert_clean(scene_of(graph, highlight=list(range(20))))
    monkeypatch.setattr(routing, "_MOST_TESTS", 10)
    scene = scene_of(graph)
    assert touches(scene)
    assert "some edges pass under nodes" in scene.legend


@pytest.mark.parametrize(("length", "far", "rows"), [(10, "y7", 1), (40, "y33", 4)])
def test_a_skip_factor_keeps_clear_of_a_chain_with_bars(length, far, rows):
    graph = window(length)
    graph.add_factor(["y2", far], np.ones((3, 3)))
    scene = scene_of(graph, fg.infer(graph))
    assert_clean(scene)
    assert min(len({v.y for v in scene.variables.values()}), 4) == rows


def test_a_network_has_an_arrow_from_each_parent_and_all_bars_inside():
    graph = network(DIAMOND)
    posterior = fg.infer(graph, {"d": "yes"})
    scene = scene_of(graph, posterior, view="network")
    assert links(scene) == ["a>b", "a>c", "b>d", "c>d"]
    assert scene.drawn == list(scene.variables.values())
    for name, v in scene.variables.items():
        np.testing.assert_allclose([bar.value for bar in v.bars], posterior.marginal(name))
        assert all(v.holds(row.track) and v.holds((row.right, row.track[1])) for row in v.rows)


def test_other_factors_are_lines_in_a_network_unless_they_are_wide():
    graph = network(DIAMOND).merge(graph_on(["ab", "bce"], states=["no", "yes"]))
    assert links(scene_of(graph, view="network")) == [
        "a>b",
        "a>c",
        "b-c",
        "b-e",
        "b>d",
        "c-e",
        "c>d",
    ]
    assert len(scene_of(graph_on(["abcde"]), view="network").drawn) == 6


def test_a_factor_is_highlighted_in_a_network_by_its_arrows():
    graph = network(DIAMOND)
    scene = scene_of(graph, view="network", highlight=graph.factors[3])
    assert [e.b.key for e in scene.edges if e.colour != scene.edges[0].colour] == ["d", "d"]


@pytest.mark.parametrize("view", ["factors", "network"])
@pytest.mark.parametrize("layout", ["layers", "chain"])
@pytest.mark.parametrize(
    ("direction", "way"), [("down", (0, -1)), ("right", (1, 0)), ("up", (0, 1)), ("left", (-1, 0))]
)
def test_direction_is_the_way_from_parent_to_child(view, layout, direction, way):
    at = places(scene_of(network(DIAMOND), view=view, layout=layout, direction=direction))
    assert all(
        np.subtract(at[v], at[p]) @ way > 20 for v, parents in DIAMOND.items() for p in parents
    )


@pytest.mark.parametrize("scopes", [itertools.pairwise(range(60)), ((60, v) for v in range(60))])
def test_without_wrap_a_chain_or_a_layer_is_one_row(scopes):
    graph = graph_on(list(scopes))
    rows = [{scene_of(graph, wrap=w).variables[v].y for v in (0, 25, 59)} for w in (True, False)]
    assert len(rows[0]) > len(rows[1]) == 1


@pytest.mark.parametrize("layout", ["chain", "tanner", "layers", "ring", "stress"])
@pytest.mark.parametrize("view", ["factors", "network"])
@pytest.mark.parametrize("scopes", [[], [""], ["a"], ["ab", "cd"], ["abc", "cd", "da", "", "e"]])
def test_these_layouts_take_any_graph(layout, view, scopes):
    graph = graph_on(scopes)
    assert_clean(scene_of(graph, fg.infer(graph), layout=layout, view=view))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"layout": "file"}, "needs its own attrs"),
        ({"layout": "steps"}, "needs a time in the names"),
        ({"layout": "grid"}, "needs a grid"),
        ({"layout": "spiral"}, "layout must be 'auto', 'file'"),
        ({"view": "moral"}, "'factors' or 'network'"),
        ({"direction": "LR"}, "'down', 'right'"),
        ({"labels": {"x9": "late"}}, "no variable 'x9'"),
        ({"colour": "red"}, "no option 'colour'"),
    ],
)
def test_what_cannot_be_done_is_named(options, cause):
    with pytest.raises(fg.ModelError, match=cause):
        viz.to_dot(graph_on(["abc"]), **options)


@needs_data
@pytest.mark.parametrize(
    ("name", "up"),
    [
        ("cancer_samiam.net", 1),
        ("cancer_samiam.net", -1),
        ("dog.bifxml", -1),
        ("more/coma.dne", -1),
    ],
)
@pytest.mark.parametrize("view", ["factors", "network"])
def test_a_files_positions_are_kept_up_to_scale(name, up, view):
    graph = fg.read(DATA / "formats" / name)
    for variable in graph.variables.values():  # Where no y is positive, it runs up.
        variable.attrs["position"][1] *= -up
    scene = scene_of(graph, view=view)
    saved = np.array([v.attrs["position"] for v in graph.variables.values()]) * (1, up)
    drawn = np.array(list(places(scene).values()))
    saved, drawn = ((p - p[0]) / np.ptp(p, axis=0).max() for p in (saved, drawn))
    np.testing.assert_allclose(drawn, saved, atol=1e-9)
    assert_clean(scene)


@pytest.mark.parametrize("position", [[0, 0], "here", [np.nan, 1], None])
def test_positions_that_say_nothing_are_passed_over(position):
    graph = network(DIAMOND)
    expected = places(scene_of(graph))
    for v in graph.variables.values():
        v.attrs["position"] = position
    assert places(scene_of(graph)) == expected


def test_saved_positions_that_nearly_coincide_are_moved_apart():
    graph = network(DIAMOND)
    for v, position in zip(
        graph.variables.values(), [(0, 0), (90, 90), (91, 90), (0, 200)], strict=True
    ):
        v.attrs["position"] = position
    scene = scene_of(graph, fg.infer(graph), view="network")
    assert_clean(scene)
    assert np.ptp(np.reshape(scene.frame, (2, 2)), axis=0).max() < 1000


@pytest.mark.parametrize("key", ["y3", "x3"])
def test_pos_for_one_node_moves_that_node_alone(key):
    graph = window(5, split=True)
    before, after = (scene_of(graph, ghosts=True, pos=pos) for pos in (None, {key: (130, 60)}))
    moved = [b for a, b in zip(before.drawn, after.drawn, strict=True) if a.at != b.at]
    assert [(node.key, node.at) for node in moved] == [(key, (130, 60))]
    assert_clean(after)


def test_pos_for_every_label_keeps_the_inputs_and_the_ghosts():
    pos = {f"y{k}": (k, 0.3 * (k % 2)) for k in range(1, 6)}
    scene = scene_of(window(5, split=True), ghosts=True, pos=pos)
    assert_clean(scene)
    np.testing.assert_allclose(
        np.array(list(places(scene).values())) / scene.unit, list(pos.values())
    )
    assert [node.key for node in scene.extras if node.key] == [f"x{k}" for k in range(1, 6)]
    assert sum(node.dashed for node in scene.extras) == 4


def test_an_input_gets_its_word_under_it():
    scene = scene_of(
        window(3), labels={"x1": "time", "x2": "a very long word indeed"}, highlight="x1"
    )
    assert_clean(scene)
    (first,) = (node for node in scene.extras if node.caption == "time")
    assert (first.text, first.marked, first.annex_at[0]) == ("x1", True, first.x)
    assert first.annex_at[1] < first.y


def test_words_for_inputs_that_are_not_drawn_get_a_warning():
    with pytest.warns(fg.FactorGraphWarning, match="inputs' labels are left out"):
        scene_of(window(3), view="network", labels={"x1": "time"})


def test_a_split_window_scorer_is_drawn_as_an_unsplit_one():
    X, weights = np.ones((4, 2)), np.ones((6, 3))
    graphs = [models.linear_chain_window(X, np.eye(3), window=weights, split=s) for s in (1, 0)]
    assert viz.to_tikz(graphs[0], ghosts=True) == viz.to_tikz(graphs[1], ghosts=True)
    assert viz.animate(graphs[0]).steps


def test_soft_evidence_is_marked():
    graph = graph_on(["abc"], states=3)
    scene = scene_of(graph, fg.infer(graph, {"a": {0, 1}}, likelihoods={"b": [1, 2, 3]}))
    assert [v.soft for v in scene.variables.values()] == [True, True, False]
    assert list(scene.legend) == ["soft evidence"]
