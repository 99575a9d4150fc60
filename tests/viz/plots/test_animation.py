import itertools
import re

import numpy as np
import pytest
from PIL import Image

import factorgraph as fg
from factorgraph import models, viz
from support.pictures import artists, assert_legible, graph_on, texts

RING = ["ab", "bc", "cd", "de", "ea"]
CASES = {
    "chain": ["ab", "bc", "cd"],
    "tree": ["abc", "cd", "ce"],
    "elimination": RING,
    "hugin": RING,
    "shafer-shenoy": RING,
}


@pytest.mark.parametrize("engine", CASES)
def test_each_frame_shows_the_numbers_of_the_trace(engine):
    graph = graph_on([*CASES[engine], "az"], unary=True)
    steps = fg.infer(graph, {"z": 1}, engine=engine).trace()
    movie = viz.animate(graph, {"z": 1}, engine=engine)
    (ax,) = movie.figure.axes
    assert len(movie.steps) == len(steps) > 3
    for frame, step in enumerate(steps, 1):
        movie.show_frame(frame)
        shown = [float(text) for text in texts(ax, "value")]
        np.testing.assert_allclose(
            shown, np.ravel(step.table) if step.table.scope else [], rtol=1e-3
        )
        assert artists(ax, "arrow") or engine == "elimination"
        assert_legible(ax)


def test_elimination_shows_its_fill_in():
    movie = viz.animate(graph_on(RING), engine="elimination", order=list("abcde"))
    counts = []
    for frame in range(3):
        movie.show_frame(frame)
        counts.append(len(artists(movie.figure.axes[0], "fill-in")))
    assert counts == [0, 1, 2]  # b-e, and then c-e


def test_a_large_message_shows_its_largest_cells():
    movie = viz.animate(graph_on(["abc", "bcd"], states=5), engine="hugin")
    movie.show_frame(1)
    shown = sorted(float(text) for text in texts(movie.figure.axes[0], "value"))
    np.testing.assert_allclose(shown, np.sort(np.ravel(movie.steps[0].table))[-12:], rtol=1e-3)


def test_it_saves_as_gif_and_as_a_page_that_needs_no_network(tmp_path):
    movie = viz.animate(graph_on([("<script>", "b")]))
    frames = len(movie.steps) + 1
    movie.save(tmp_path / "a.gif", dpi=40)
    movie.save(tmp_path / "b.gif", writer="pillow", dpi=40)
    for name in ("a.gif", "b.gif"):
        with Image.open(tmp_path / name) as gif:
            assert gif.n_frames == frames
    movie.save(tmp_path / "a.html")
    for page in ((tmp_path / "a.html").read_text(), movie._repr_html_()):
        assert page.count("data:image/png") == frames + 1
        assert page.count("<script>") == 1
        assert "://" not in page
    with pytest.raises(fg.ModelError, match=r"\.gif or \.html"):
        movie.save(tmp_path / "a.txt")
    assert len(list(tmp_path.iterdir())) == 3


def test_a_single_clique_has_no_messages():
    assert "hugin: no steps" in texts(viz.animate(graph_on(["abc"]), engine="hugin").figure.axes[0])


@pytest.mark.parametrize("engine", ["tree", "elimination", "hugin"])
def test_a_constraints_helpers_do_not_stop_it(engine):
    graph = graph_on([], range(9), unary=True)
    fg.constraints.exactly(graph, range(9), 2)
    movie = viz.animate(graph, engine=engine)
    movie.show_frame(len(movie.steps))
    assert_legible(movie.figure.axes[0])
    assert ("helper variables" in " ".join(texts(movie.figure.axes[0]))) == (engine != "tree")


def places(ax):
    """Each name's place, in steps of the gap between the first two."""
    found = {text.get_text(): np.array(text.get_position()) for text in artists(ax, "name")}
    first, second, *_ = found.values()
    return {
        name: tuple(((at - first) / np.hypot(*second - first)).round(2))
        for name, at in found.items()
    }


@pytest.mark.parametrize("query", [None, "map"])
@pytest.mark.parametrize("engine", ["elimination", "loopy"])
def test_a_grid_is_animated_as_a_grid(engine, query):
    movie = viz.animate(models.ising((3, 4), 0.4, 0.2), engine=engine, query=query)
    movie.show_frame(len(movie.steps))
    at = places(movie.figure.axes[0])
    for axis, count in enumerate((4, 3)):
        lines = [
            {p[axis] for name, p in at.items() if name[2 - 2 * axis] == str(i)}
            for i in range(count)
        ]
        assert [len(line) for line in lines] == [1] * count
        assert len(set.union(*lines)) == count
    assert_legible(movie.figure.axes[0])


@pytest.mark.parametrize("engine", [*CASES, "loopy"])
def test_labels_stand_for_names_in_the_diagram_and_beside_it(engine):
    graph = graph_on(CASES.get(engine, RING), unary=True)
    movie = viz.animate(graph, engine=engine, labels={x: f"<{x.upper()}>" for x in graph.variables})
    for frame in (1, len(movie.steps)):
        movie.show_frame(frame)
        words = set(re.findall(r"<?\w+>?", " ".join(texts(movie.figure.axes[0]))))
        assert {"<B>", "<C>"} <= words
        assert not words & {"b", "c", "d", "e"}


def test_a_layout_is_kept_or_said_to_make_no_difference():
    pos = {"a": (0, 0), "b": (1, 0), "c": (3, 1), "d": (1, 3), "e": (0, 2)}
    movie = viz.animate(graph_on(RING), pos=pos)
    assert places(movie.figure.axes[0]) == pos
    with pytest.warns(fg.FactorGraphWarning, match="make no difference to hugin"):
        viz.animate(graph_on(RING), engine="hugin", layout="ring")


@pytest.mark.parametrize("engine", CASES)
def test_max_product_decodes_the_best_of_all_joint_states(engine):
    graph = graph_on([*CASES[engine], "az"], unary=True, states=3)
    names = list(graph.variables)
    joints = (
        dict(zip(names, x, strict=True)) for x in itertools.product(range(3), repeat=len(names))
    )
    best = max((x for x in joints if x["z"] == 1), key=graph.log_score)
    movie = viz.animate(graph, {"z": 1}, engine=engine, query="map")
    decoded = {}
    for step in movie.steps:
        decoded |= step.table.argmax() if step.kind == "decode" else {}
    assert decoded | {"z": 1} == best
    movie.show_frame(len(movie.steps))
    (ax,) = movie.figure.axes
    assert any(f"log score = {graph.log_score(best):.6f}" in text for text in texts(ax))
    if engine in ("chain", "tree", "elimination"):
        assert sorted(texts(ax, "decoded")) == sorted(f"= {x}" for x in decoded.values())
    assert_legible(ax)


def test_a_message_of_max_product_has_maxima():
    graph = graph_on([], "ab")
    graph.add_factor(["a", "b"], [[4, 3], [1, 3]])
    first, *_ = viz.animate(graph, engine="elimination", order=["a", "b"], query="map").steps
    np.testing.assert_allclose(first.table, [4 / 7, 3 / 7])


def test_max_product_goes_through_a_gate_and_takes_a_program():
    m = models.Program()
    dice = [m.draw({1: 1, 2: 2, 3: 4 + i}, name=f"d{i}") for i in range(3)]
    m.observe(m.sum(dice) == 8)
    steps = viz.animate(m, query="map").steps
    decoded = {k: x for s in steps if s.kind == "decode" for k, x in s.table.argmax().items()}
    assert decoded == {"d0": 2, "d1": 3, "d2": 3, "sum(d0, d1, d2)": 8}


@pytest.mark.parametrize("options", [{}, {"schedule": "sequential", "damping": 0}])
def test_loopys_frames_have_its_beliefs_after_each_sweep(options):
    graph = graph_on([*RING, "ac"], unary=True)
    movie = viz.animate(graph, engine="loopy", **options)
    (ax,) = movie.figure.axes

    def beliefs(frame):
        movie.show_frame(frame)
        return [float(text) for text in texts(ax, "value")[:10]]

    with pytest.warns(fg.FactorGraphWarning, match="did not converge"):
        early = fg.infer(graph, engine="loopy", max_sweeps=2, **options).marginal_array()
    np.testing.assert_allclose(beliefs(2), early.ravel(), atol=0.0051)
    final = fg.infer(graph, engine="loopy", **options).marginal_array()
    np.testing.assert_allclose(beliefs(len(movie.steps)), final.ravel(), atol=0.0051)
    words = " ".join(texts(ax))
    error = np.abs(final - fg.infer(graph).marginal_array()).max()
    assert f"largest error {error:.2g}\nit has converged" in words
    count = int(re.search(r"after (\d+) sweeps", words)[1])
    assert fg.infer(graph, engine="loopy", max_sweeps=count, **options).converged
    with pytest.warns(fg.FactorGraphWarning, match="did not converge"):
        assert not fg.infer(graph, engine="loopy", max_sweeps=count - 1, **options).converged


def test_loopy_says_when_it_has_not_converged():
    movie = viz.animate(graph_on([*RING, "ac"], unary=True), engine="loopy", max_sweeps=3)
    movie.show_frame(3)
    assert "has NOT converged" in " ".join(texts(movie.figure.axes[0]))


def test_what_cannot_be_animated_is_refused():
    with pytest.raises(fg.ModelError, match="no animation of 'gibbs'"):
        viz.animate(graph_on(RING), engine="gibbs")
    with pytest.raises(fg.ModelError, match='only query is "map"'):
        viz.animate(graph_on(RING), query=["a"])
    with pytest.raises(fg.ModelError, match="60 variables"):
        viz.animate(graph_on([], range(61)))
    fg.constraints.exactly(wide := graph_on([], range(30)), range(30), 2)
    with pytest.raises(fg.ModelError, match="too wide a factor"):
        viz.animate(wide, query="map")
