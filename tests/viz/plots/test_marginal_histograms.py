import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.colors import to_hex

import factorgraph as fg
from factorgraph import models, viz
from factorgraph.viz.scene.style import LINE
from support.pictures import artists, assert_legible, graph_on, texts
from support.scenes import alone, dice


def reading(ax, gid):
    """From places to numbers along one axis of a lone histogram, by its ticks."""
    ticks = artists(ax, gid)
    places = [tick.get_position()[gid == "scale"] for tick in ticks]
    return np.poly1d(np.polyfit(places, [float(tick.get_text()) for tick in ticks], 1))


def bars(ax, index=0):
    """The middle and the height of each."""
    corners = artists(ax, "histogram")[index].get_xy()[1:]
    left, right = corners[0::4], corners[1::4]
    left = left[: len(right)]
    return reading(ax, "tick")((left[:, 0] + right[:, 0]) / 2), reading(ax, "scale")(left[:, 1])


def spans(ax):
    return np.array([line for lines in artists(ax, "errors") for line in lines.get_segments()])


def test_a_sum_of_ten_dice_has_a_bar_at_each_of_its_51_labels():
    m = dice()
    ax = viz.plot_marginals(m.infer(query=["total"]))
    assert_legible(ax)
    places, heights = bars(ax)
    np.testing.assert_allclose(places, range(10, 61))
    np.testing.assert_allclose(heights, m.infer().marginal("total"), atol=1e-12)
    assert not texts(ax, "note", "legend")


def test_labels_stand_at_their_values_in_any_order_and_spacing():
    places, heights = bars(viz.plot_marginals(fg.infer(alone([2.5, -1, 0], [5, 2, 3]))))
    np.testing.assert_allclose([places, heights], [[-1, 0, 2.5], [0.2, 0.3, 0.5]], atol=1e-12)


def test_a_few_labels_of_very_different_sizes_keep_a_bar_each():
    ax = viz.plot_marginals(fg.infer(alone([1, 2, 1000, 10**6])))
    assert texts(ax, "tick") == ["1", "2", "1000", "1000000"]
    assert texts(ax, "note") == ["not to scale"]


@pytest.mark.parametrize("labels", [[2**k for k in range(40)], [*range(50), 10**6]])
def test_labels_that_crowd_at_one_end_keep_a_bar_each_and_a_tick_at_either_end(labels):
    ax = viz.plot_marginals(fg.infer(alone(labels)))
    assert_legible(ax)
    assert texts(ax, "note") == ["not to scale"]
    first, *_, last = texts(ax, "tick")
    assert (first, last) == (str(labels[0]), str(labels[-1]))


@pytest.mark.parametrize(("count", "signs"), [(3, [1]), (3, [1, -1]), (8, [1])])
def test_a_sum_of_floats_has_the_histogram_of_the_sum_of_whole_numbers(count, signs):
    def total(unit):
        m = models.Program()
        labels = [sign * k * unit for sign in signs for k in range(1, 7)]
        return m, m.sum([m.draw(labels) for _ in range(count)])

    (m, tenths), (whole, ones) = total(0.1), total(1)
    ax = viz.plot_marginals(m, variables=tenths)
    assert_legible(ax)
    assert "labels that differ by rounding share a bar" in texts(ax, "note")
    expected = whole.distribution(ones)
    places, heights = bars(ax)
    assert heights.sum() > 0.999
    np.testing.assert_allclose(heights, [expected[round(10 * x)] for x in places], atol=1e-4)


@pytest.mark.parametrize(
    "labels", [[1.0, 2.0, 1e20], [0, 1e-15, 1e-9, 1], [1e13, 1e13 + 1, 1e13 + 2], [0, 1e-20, 2e-20]]
)
def test_floats_that_are_close_on_purpose_keep_their_bars(labels):
    ax = viz.plot_marginals(fg.infer(alone(labels)))
    assert not any("rounding" in note for note in texts(ax, "note"))


def test_a_flat_distribution_keeps_its_ends():
    ax = viz.plot_marginals(fg.infer(alone(50_000)))
    assert texts(ax, "note") == ["in bins of 500"]
    np.testing.assert_allclose(bars(ax)[1], 0.01)


def test_thousands_of_states_go_in_bins_that_hold_equally_many():
    ax = viz.plot_marginals(fg.infer(alone(range(0, 9000, 3))))
    places, heights = bars(ax)
    assert texts(ax, "note") == ["in bins of 150"]
    np.testing.assert_allclose(places, np.arange(0, 9000, 3).reshape(60, 50).mean(axis=1))
    np.testing.assert_allclose(heights, 1 / 60)


def test_a_narrow_peak_fills_the_axis_and_the_rest_is_owned_up_to():
    weights = np.zeros(5000)
    weights[[0, 776, 777]] = 2e-5, 0.4, 0.6 - 2e-5
    ax = viz.plot_marginals(fg.infer(alone(5000, weights)))
    places, heights = bars(ax)
    assert places[heights.argmax()] == pytest.approx(777)
    assert len(places) == 20
    assert texts(ax, "note") == ["2.0e-5 lies beyond the axis"]


def test_variables_with_the_same_labels_share_an_axis():
    graph = fg.FactorGraph()
    graph.add_variables(["a", "b"], 1000)
    for name, middle in (("a", 200), ("b", 600)):
        graph.add_log_factor([name], -((np.arange(1000) - middle) ** 2) / 50)
    first, second = np.split(np.array(artists(viz.plot_marginals(fg.infer(graph)), "tick")), 2)
    ticks = [[(t.get_text(), t.get_position()[0]) for t in each] for each in (first, second)]
    assert ticks[0] == ticks[1]
    assert {"200", "600"} < {text for text, _ in ticks[0]}


@pytest.mark.parametrize("name", ["total", "draw#1"])
def test_several_posteriors_share_a_histogram(name):
    posteriors = [dice().infer(), dice(highest=5).infer()]
    ax = viz.plot_marginals(posteriors, variables=[name])
    assert_legible(ax)
    for i, posterior in enumerate(posteriors):
        places, heights = bars(ax, i)
        assert np.round(places).tolist() == list(posterior.marginal(name).keys())
        np.testing.assert_allclose(heights, posterior.marginal(name), atol=1e-12)


@pytest.mark.parametrize("kind", ["auto", "histogram"])
def test_a_mixed_sheet_shows_every_variable(kind):
    m = dice(highest=5)
    ax = viz.plot_marginals(m, kind=kind, mark_map=True)
    assert_legible(ax)
    assert texts(ax, "name") == [*list(m.graph.variables)[:-1], "highest == 5 (observed)"]
    assert len(artists(ax, "histogram")) == 12
    assert texts(ax, "state") == ["False", "True"]


def test_bits_and_a_few_default_labels_keep_their_bars_unless_asked():
    posterior = fg.infer(graph_on(["ab"], states=4).merge(alone([-1, 1])))
    assert not artists(viz.plot_marginals(posterior), "histogram")
    assert len(artists(viz.plot_marginals(posterior, kind="histogram"), "histogram")) == 3
    with pytest.raises(fg.ModelError, match="labels are numbers"):
        viz.plot_marginals(fg.infer(alone(["a", "b"])), kind="histogram")


def test_a_chain_of_numbers_is_still_a_heat_map():
    graph = graph_on([(k, k + 1) for k in range(6)], states=range(1, 30))
    assert viz.plot_marginals(fg.infer(graph)).images[0].get_array().shape == (29, 7)


def test_the_map_state_is_marked_and_an_observed_one_is_grey():
    graph = alone([10, 20, 30], [1, 3, 2])
    ax = viz.plot_marginals(fg.infer(graph), mark_map=True)
    (mark,) = artists(ax, "map")
    assert reading(ax, "tick")(mark.get_xy()[0, 0]) == pytest.approx(20)
    assert texts(ax, "legend") == ["a triangle marks the MAP state"]
    ax = viz.plot_marginals(fg.infer(graph, {"x": 30}), mark_map=True)
    np.testing.assert_allclose(bars(ax)[1], [0, 0, 1], atol=1e-12)
    assert to_hex(artists(ax, "histogram")[0].get_facecolor()) == LINE
    assert not artists(ax, "map", "legend")


def test_an_undefined_state_is_mentioned_only_if_it_can_occur():
    m = models.Program()
    x = m.draw(range(4))
    m.observe(x != 0)
    share = 12 // x
    assert not texts(viz.plot_marginals(m, variables=share), "note")
    ax = viz.plot_marginals(fg.infer(m.graph), variables=share)
    assert texts(ax, "note") == [".25 is undefined"]
    np.testing.assert_allclose(bars(ax), [[4, 6, 12], [0.25] * 3])


@pytest.mark.parametrize(
    "labels",
    [
        [7],
        [10**30 + k for k in range(40)],
        [0.1 + 0.2, 0.3],
        np.arange(300) * 1e-9,
        [-1e200, 1e200],
    ],
)
def test_odd_numbers_stay_legible(labels):
    assert_legible(viz.plot_marginals(fg.infer(alone(list(labels))), kind="histogram"))


@pytest.mark.heavy
class TestErrorBars:
    def sampled(self, states):
        graph = graph_on(["ab", "bc", "ca"], states=states)
        return fg.infer(graph, engine="gibbs", sweeps=400, seed=0)

    def interval(self, posterior):
        shares, errors = np.asarray(posterior.marginal("a")), posterior.standard_error("a")
        assert np.asarray(errors).all()
        return shares[:, None] + np.outer(errors, [-2, 2])

    def test_bars_have_two_standard_errors_either_way(self):
        posterior = self.sampled(3)
        ax = viz.plot_marginals(posterior, variables=["a"])
        assert_legible(ax)
        track = artists(ax, "track")[0]
        drawn = (spans(ax)[..., 0] - track.get_x()) / track.get_width()
        np.testing.assert_allclose(drawn, self.interval(posterior))
        assert "error bars: ±2 standard errors" in texts(ax, "legend")

    def test_so_has_a_histogram_but_not_an_exact_one_beside_it(self):
        posterior = self.sampled([1, 2, 3])
        ax = viz.plot_marginals([fg.infer(posterior.graph), posterior], variables=["a"])
        np.testing.assert_allclose(
            reading(ax, "scale")(spans(ax)[..., 1]), self.interval(posterior)
        )

    def test_a_bar_of_several_states_says_that_their_errors_are_summed(self):
        ax = viz.plot_marginals(self.sampled(14), variables=["a"], kind="bars")
        assert "a bar of several states has the sum of their errors" in texts(ax, "legend")

    def test_chains_that_have_not_converged_say_so(self):
        with pytest.warns(fg.FactorGraphWarning, match="did not converge"):
            ax = viz.plot_marginals(dice(highest=5).infer(engine="gibbs", sweeps=20, seed=0))
        assert "not converged, so trust neither bars nor errors" in texts(ax, "legend")

    def test_a_chains_heat_map_has_a_path_only_where_the_engine_has_a_map(self):
        graph = graph_on([(k, k + 1) for k in range(6)])
        sampled = fg.infer(graph, engine="gibbs", sweeps=400, seed=0)
        ax = viz.plot_marginals([fg.infer(graph), sampled])
        assert [len(panel.lines) for panel in ax.child_axes[:2]] == [1, 0]
        figures = plt.get_fignums()
        with pytest.raises(fg.EngineError, match="gibbs is approximate"):
            viz.plot_marginals(sampled, mark_map=True)
        assert plt.get_fignums() == figures

    def test_an_image_and_a_diagram_say_when_the_engine_has_not_converged(self):
        graph = models.ising((3, 3), 0.4, 0.1)
        posterior = fg.infer(graph, engine="loopy", max_sweeps=1)
        with pytest.warns(fg.FactorGraphWarning, match="converge"):
            ax = viz.plot_marginals(posterior)
        assert ax.get_title("left") == "(approximate, not converged)"
        legend = texts(viz.plot_graph(graph, posterior), "legend")
        assert "marginals are approximate, not converged" in legend

    def test_loopy_marginals_have_none(self):
        ax = viz.plot_marginals(fg.infer(graph_on(["ab", "bc", "ca"]), engine="loopy"))
        assert not artists(ax, "errors")
