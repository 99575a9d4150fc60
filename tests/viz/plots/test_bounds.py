"""The bounds on log Z over time. Scripted posteriors run on a clock of their own."""

import math

import matplotlib.pyplot as plt
import numpy as np
import pytest

import factorgraph as fg
from factorgraph import models, viz
from factorgraph.util import clock
from support.graphs import binary
from support.pictures import artists


@pytest.fixture
def scripted(monkeypatch):
    """A posterior whose bounds are a function of the time. A call overruns its limit by `late`."""

    def make(bounds_at, late=0.0):
        times = [0.0]

        def log_z_bounds(self, *, time_limit):
            times.append(times[-1] + time_limit + late)
            return fg.Bounds(*bounds_at(times[-1]))

        monkeypatch.setattr(clock, "now", lambda: 1000 + times[-1])
        monkeypatch.setattr(fg.Posterior, "log_z_bounds", log_z_bounds)
        return fg.infer(binary("a"))

    return make


def curve(ax, gid):
    (line,) = artists(ax, gid)
    return np.asarray(line.get_xdata()), np.asarray(line.get_ydata())


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("late", [0.0, 0.5])
def test_each_reading_stands_at_its_measured_time(scripted, late):
    ax = viz.plot_bounds(scripted(lambda t: (5 - 1 / t, 5, 5 + 2 / t), late), time_limit=10)
    seconds, upper = curve(ax, "upper")
    np.testing.assert_allclose(upper, 5 + 2 / seconds)
    np.testing.assert_allclose(curve(ax, "lower")[1], 5 - 1 / seconds)
    assert seconds[[0, -1]] == pytest.approx([0.1 + late, 10 + late])
    assert (np.diff(seconds) > late).all()
    assert ax.get_title() == f"the bounds on log Z end {3 / (10 + late):.3g} apart"


def test_it_stops_at_the_exact_value_and_loose_first_bounds_leave_the_view(scripted):
    posterior = scripted(
        lambda t: (-900, 0, 900) if t < 0.015 else (4, 5, 6) if t < 0.5 else [5] * 3
    )
    ax = viz.plot_bounds(posterior, time_limit=1)
    assert 0.5 <= curve(ax, "upper")[0][-1] < 1
    assert ax.get_title() == "log Z is exactly 5"
    assert ax.get_ylim() == pytest.approx((3.6, 6.2))
    assert legend(ax)[0] == "upper bound: 5, from 900"


def test_the_band_runs_off_the_axes_while_there_is_no_lower_bound(scripted):
    ax = viz.plot_bounds(scripted(lambda t: (-math.inf if t < 1 else 2, 3, 4)))
    seconds, lower = curve(ax, "lower")
    np.testing.assert_array_equal(lower, np.where(seconds < 1, np.nan, 2))
    assert artists(ax, "band")[0].get_paths()[0].vertices[:, 1].min() == ax.get_ylim()[0] < 2
    assert legend(ax)[2] == "lower bound: 2, from -inf"
    never = viz.plot_bounds(scripted(lambda t: (-math.inf, 4, 4)))
    assert never.get_title().startswith("no lower bound")


def test_a_program_is_exact_at_once_given_its_observations():
    program = models.Program()
    program.observe(program.flip(0.25))
    ax = plt.figure().add_subplot()
    assert viz.plot_bounds(program, ax) is ax
    for gid in ("lower", "estimate", "upper"):
        assert curve(ax, gid)[1] == pytest.approx([math.log(0.25)])
    assert ax.get_title() == "log Z is exactly -1.3862944"


def test_impossible_evidence_is_said_and_has_no_scale():
    ax = viz.plot_bounds(fg.infer(binary("a", ("a", [0, 1])), {"a": 0}))
    ax.figure.draw_without_rendering()
    assert ax.get_title() == "log Z is -inf: the evidence is impossible"
    assert len(ax.get_yticks()) == 0


def test_an_engine_with_no_answer_until_it_ends_gets_all_the_time(scripted):
    def bounds_at(seconds):
        if seconds < 1.9:
            raise fg.TooExpensive("not done by time_limit")
        return 5, 5, 5

    assert curve(viz.plot_bounds(scripted(bounds_at)), "upper")[0] == pytest.approx([2])
    with pytest.raises(fg.TooExpensive):
        viz.plot_bounds(scripted(bounds_at), time_limit=1)


@pytest.mark.heavy
def test_a_posterior_goes_on_from_its_earlier_bounds():
    couplings = np.random.default_rng(0).normal(size=2 * 30 * 29)
    posterior = fg.infer(models.ising((30, 30), coupling=couplings, field=0.1))
    before = posterior.log_z_bounds(time_limit=0.3)
    ax = viz.plot_bounds(posterior, time_limit=0.3)
    lower, estimate, upper = (curve(ax, gid)[1] for gid in ("lower", "estimate", "upper"))
    assert (np.diff([before.lower, *lower]) >= 0).all()
    assert (np.diff([before.upper, *upper]) <= 0).all()
    assert ((lower <= estimate) & (estimate <= upper)).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *[({"time_limit": t}, "a finite number above 0") for t in (0, -1, math.inf, None, "1")],
        ({"ax": "left"}, "one matplotlib Axes"),
        ({"posterior": {}}, "not dict"),
    ],
)
def test_bad_input_is_refused_before_the_wait(scripted, options, message):
    with pytest.raises(fg.ModelError, match=message):
        viz.plot_bounds(**{"posterior": scripted(lambda t: pytest.fail("it ran"))} | options)
    assert plt.get_fignums() == []
