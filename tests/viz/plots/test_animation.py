import numpy as np
import pytest
from PIL import Image

import factorgraph as fg
from factorgraph import viz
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
    assert "hugin: no messages" in texts(
        viz.animate(graph_on(["abc"]), engine="hugin").figure.axes[0]
    )


@pytest.mark.parametrize("engine", ["tree", "elimination", "hugin"])
def test_a_constraints_helpers_do_not_stop_it(engine):
    graph = graph_on([], range(9), unary=True)
    fg.constraints.exactly(graph, range(9), 2)
    movie = viz.animate(graph, engine=engine)
    movie.show_frame(len(movie.steps))
    assert_legible(movie.figure.axes[0])


def test_what_cannot_be_animated_is_refused():
    with pytest.raises(fg.ModelError, match="no animation of 'loopy'"):
        viz.animate(graph_on(RING), engine="loopy")
    with pytest.raises(fg.ModelError, match="takes no query"):
        viz.animate(graph_on(RING), query="map")
    with pytest.raises(fg.ModelError, match="60 variables"):
        viz.animate(graph_on([], range(61)))
