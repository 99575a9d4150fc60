"""What holds for all plots: their text, the caller's style, and the files that they save."""

import io
from collections import Counter
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.colors import to_hex

import factorgraph as fg
from factorgraph import models, viz
from support.pictures import artists, graph_on, texts
from support.scenes import window

NAMES = ["$a_1$", "$a_2$", "$a_3$"]
OMEGAS = [r"$\omega_1$", r"$\omega_{\mathrm{second}}$", r"$\omega_3$"]
INCOMES = [f"yearly household income of {k}0000 to {k}9999 euro before any tax" for k in (1, 2, 3)]


def chain(states):
    return graph_on([NAMES[:2], NAMES[1:]], states=states, unary=True)


def given(states):
    return fg.infer(chain(states), {NAMES[0]: states[0]})


def frame(graph, **options):
    movie = viz.animate(graph, **options)
    movie.show_frame(1)
    return movie.figure


def weights(states, **options):
    return viz.plot_weights(models.WindowCRF().fit([np.eye(3)], [states]), top=9, **options)


OF_STATES = {
    "factors": lambda s, **o: viz.plot_graph(chain(s), given(s), mark_map=True, **o),
    "network": lambda s, **o: viz.plot_graph(chain(s), given(s), view="network", **o),
    "bars": lambda s, **o: viz.plot_marginals([fg.infer(chain(s)), given(s)], **o),
    "heat map": lambda s, **o: viz.plot_marginals(given(s), kind="chain", **o),
    "image": lambda s, **o: viz.plot_marginals(fg.infer(models.potts((2, 3), s, 0.1)), **o),
    "table": lambda s, **o: viz.plot_factor(chain(s).factors[0], **o),
    "animation": lambda s, **o: frame(chain(s), **o),
    "max-product": lambda s, **o: frame(chain(s), query="map", **o),
    "weights": weights,
}
PLOTS = OF_STATES | {
    "histograms": lambda s, **o: viz.plot_marginals(
        [fg.infer(chain([1, 2, 900])), given([1, 2, 900])], mark_map=True, **o
    ),
    "cliques": lambda s, **o: viz.plot_junction_tree(chain(s), **o),
    "curves": lambda s, **o: viz.plot_comparison(
        {key: fg.compare(chain(s), engines=["hugin", "loopy"]) for key in s}, **o
    ),
    "sweeps": lambda s, **o: frame(chain(s), engine="loopy", **o),
    "engines": lambda s, **o: viz.plot_comparison(
        fg.compare(chain(s), engines=["hugin"], orders={"$o_1$": "min-fill"}), **o
    ),
}


def written(plot):
    plot.figure.draw_without_rendering()
    hidden = [ax for ax in plot.figure.axes if not ax.axison]
    unseen = {t for ax in hidden for axis in (ax.xaxis, ax.yaxis) for t in axis.findobj(plt.Text)}
    return [t for t in plot.figure.findobj(plt.Text) if t.get_text() and t not in unseen]


def luminance(rgb):
    rgb = np.asarray(rgb)[:3]
    return np.where(rgb < 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4) @ (
        0.2126,
        0.7152,
        0.0722,
    )


@pytest.mark.parametrize("plot", PLOTS)
@pytest.mark.parametrize("math", [False, True])
def test_formulas_are_set_whole_and_only_if_asked(plot, math):
    formulas = [text for text in written(PLOTS[plot](OMEGAS, math=math)) if "$" in text.get_text()]
    assert {text.get_parse_math() for text in formulas} == {math}
    if math and plot in OF_STATES:
        assert any(OMEGAS[1] in text.get_text() for text in formulas)


@pytest.mark.parametrize("plot", OF_STATES)
def test_a_bad_formula_gets_our_error(plot):
    with pytest.raises(fg.ModelError, match="not valid mathtext"):
        OF_STATES[plot](["a", r"$\frac$", "c"], math=True)


@pytest.mark.parametrize("plot", OF_STATES)
def test_long_states_stay_distinct(plot):
    words = " ".join(text.get_text() for text in written(OF_STATES[plot](INCOMES)))
    assert all(f"{k}0000" in words or f"{k}9999" in words for k in (1, 2, 3))


@pytest.mark.parametrize("plot", PLOTS)
@pytest.mark.parametrize("style", ["default", "dark_background"])
def test_all_text_has_a_contrast_of_four_and_a_half(plot, style):
    with plt.style.context(style):
        drawn = PLOTS[plot](["u", "v", "w"])
        figure, words = drawn.figure, written(drawn)
        figure.set_layout_engine("none")
        spots = [(t.get_window_extent().get_points().mean(axis=0), t.get_color()) for t in words]
        for text in words:
            text.set_alpha(0)
        figure.canvas.draw()
        pixels = np.asarray(figure.canvas.buffer_rgba())[::-1] / 255
    for ((x, y), colour), text in zip(spots, words, strict=True):
        if figure.bbox.contains(x, y):
            pair = (
                luminance(plt.matplotlib.colors.to_rgb(colour)),
                luminance(pixels[int(y), int(x)]),
            )
            assert (max(pair) + 0.05) / (min(pair) + 0.05) >= 4.5, text


def test_a_dark_subfigure_gets_light_ink_without_a_style():
    ax = plt.figure(facecolor="#102030").subfigures(2)[0].add_subplot()
    ax.figure.set_facecolor("none")
    viz.plot_graph(graph_on(["ab"]), ax=ax)
    assert to_hex(artists(ax, "variable")[0].get_facecolor()) == "#102030"
    assert luminance(artists(ax, "factor")[0].get_facecolor()) > 0.8


@pytest.mark.parametrize("plot", PLOTS)
def test_text_follows_the_font_size(plot):
    sizes = []
    for size in (10, 15):
        with plt.rc_context({"font.size": size}):
            sizes.append(
                np.unique([t.get_fontsize() for t in written(PLOTS[plot](["u", "v", "w"]))])
            )
    np.testing.assert_allclose(sizes[1][[0, -1]], 1.5 * sizes[0][[0, -1]], rtol=0.01)


@pytest.mark.parametrize("plot", [*PLOTS, "two in one"])
def test_a_saved_svg_repeats_no_id(plot):
    if plot in PLOTS:
        figure = PLOTS[plot](["u", "v", "w"]).figure
    else:
        figure, axes = plt.subplots(2)
        for ax in axes:
            viz.plot_graph(chain(2), ax=ax)
    for _ in range(2):
        figure.savefig(svg := io.BytesIO(), format="svg", bbox_inches="tight")
        ids = Counter(
            element.get("id") for element in ElementTree.fromstring(svg.getvalue()).iter()
        )
        assert [id for id, count in ids.items() if id and count > 1] == []


@pytest.mark.parametrize(
    ("options", "title"),
    [
        ({"likelihoods": {"a": [1, 2, 3]}}, "given likelihoods on a"),
        ({"evidence": {"a": {0, 1}}}, "given a set of states for a"),
        ({"evidence": {"b": 1}, "likelihoods": {"a": [1, 2, 3]}}, "given b = 1, likelihoods on a"),
        (
            {"evidence": {"b": 1}, "likelihoods": {"c" * 30: [1, 0, 3]}},
            "1 observed, likelihoods on 1",
        ),
    ],
)
def test_a_title_says_what_was_given(options, title):
    graph = graph_on([["a", "b", "c" * 30]], states=3)
    ax = viz.plot_marginals([fg.infer(graph), fg.infer(graph, **options)])
    assert {*texts(ax, "legend")} == {"no evidence", title}


@pytest.mark.parametrize("reach", [1, 3, 4])
def test_a_colour_has_one_meaning(reach):
    graph = window(6, reach, split=True)
    still = viz.plot_graph(graph, fg.infer(graph), mark_map=True, highlight="y1")
    for ax in (still, frame(graph).axes[0]):
        keys = [to_hex(a.get_facecolor()) for a in artists(ax, "legend") if a in ax.patches]
        assert len({*keys}) == len(keys)
        squares = {to_hex(shape.get_facecolor()) for shape in artists(ax, "factor")}
        assert not squares & {to_hex(a.get_facecolor()) for a in artists(ax, "bar", "arrow")}


@pytest.mark.parametrize(("values", "cell"), [([0.0003, 0.9997], "0.9997"), ([1e-20, 1], None)])
def test_what_is_not_certain_does_not_read_as_one(values, cell):
    graph = graph_on([], "a")
    graph.add_factor(["a"], values)
    posterior = fg.infer(graph)
    for ax in (viz.plot_graph(graph, posterior), viz.plot_marginals(posterior)):
        assert texts(ax, "value")[1] == ">.99"
    if cell:
        assert texts(viz.plot_factor(posterior.marginal("a"))) == ["0.0003", cell]


@pytest.mark.parametrize("graph", [window(5), models.potts((2, 3), 3, 0.1)])
def test_a_long_title_keeps_clear_of_the_legend(graph):
    evidence = dict.fromkeys(list(graph.variables)[:3], 1)
    ax = viz.plot_marginals([fg.infer(graph), fg.infer(graph, evidence)])
    words = written(ax) + [t for panel in ax.child_axes for t in panel.findobj(plt.Text)]
    (title,) = {text for text in words if text.get_text().startswith("given")}
    assert not title.get_window_extent().overlaps(ax.child_axes[1].get_legend().get_window_extent())
