from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import factorgraph as fg
from factorgraph import models
from factorgraph.viz.scene.numbers import bins_of, is_quantity, values_of
from support.scenes import alone, assert_clean, dice, scene_of


def words(bins):
    return [each.text.replace("\N{EN DASH}", "-") for each in bins]


@pytest.mark.parametrize(
    ("labels", "values"),
    [
        ((3, 0.5, Fraction(1, 4)), [3, 0.5, 0.25]),
        ((1, 2, "(undefined)"), [1, 2]),
        (("(undefined)",), None),
        ((False, True), None),
        ((1, "2"), None),
        ((1, float("inf")), None),
        ((1, 10**400), None),
    ],
)
def test_only_finite_numbers_have_values(labels, values):
    np.testing.assert_equal(values_of(labels), values)


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (2, False),
        ([-1, 1], False),
        (12, False),
        (13, True),
        ([1, 2, 3], True),
        (list("abc"), False),
    ],
)
def test_bits_and_a_few_default_labels_are_no_quantities(labels, expected):
    assert is_quantity(alone(labels), "x") == expected


def test_a_programs_labels_from_zero_are_a_quantity():
    m = models.Program()
    m.draw(range(3), name="x")
    assert is_quantity(m.graph, "x")


@pytest.mark.parametrize(
    ("labels", "most", "expected"),
    [
        (range(10, 61), 6, ["10-19", "20-29", "30-39", "40-49", "50-59", "60"]),
        ([3, 1, 2], 6, ["1", "2", "3"]),
        (range(-4, 4), 4, ["-4 to -3", "-2 to -1", "0-1", "2-3"]),
        ([k / 10 for k in range(8)], 4, ["0-0.1", "0.2-0.3", "0.4-0.5", "0.6-0.7"]),
        (range(0, 60, 3), 4, ["0-12", "15-27", "30-42", "45-57"]),
        ([2**k for k in range(15)], 4, ["1-16", "32-512", "1024-16384"]),
        ([0.1 + 0.2, 0.3], 4, ["0.3", "0.30000000000000004"]),
        ([0.1, 0.2, 0.3, 0.1 + 0.2, 0.4], 4, ["0.1", "0.2", "0.3", "0.4"]),
    ],
)
def test_bins_are_round_and_say_what_they_hold(labels, most, expected):
    assert words(bins_of(list(labels), most)) == expected


def test_bins_close_in_on_the_probability():
    shares = np.zeros(1000)
    shares[500:503] = 1 / 3
    assert words(bins_of(range(1000), 6, shares)) == ["0-499", "500", "501", "502", "503-999"]


NUMBERS = st.integers(-50, 50) | st.integers(10**30, 10**30 + 50) | st.floats(-1e299, 1e299)


@given(st.lists(NUMBERS, min_size=1, max_size=40, unique=True), st.integers(4, 12), st.data())
def test_every_state_is_in_one_bin_in_rising_order(labels, most, data):
    shares = np.random.default_rng(data.draw(st.integers(0, 9))).random(len(labels)) ** 30
    bins = bins_of(labels, most, data.draw(st.sampled_from([None, shares])))
    states = [state for each in bins for state in each.states]
    assert len(bins) <= most
    assert sorted(states) == list(range(len(labels)))
    assert (np.diff([float(labels[state]) for state in states]) >= 0).all()


@pytest.mark.parametrize(("view", "width"), [("network", 5), ("factors", 10)])
def test_a_sum_of_dice_has_its_bins_as_bars_in_a_diagram(view, width):
    m = dice()
    posterior = m.infer()
    scene = scene_of(m, posterior, view=view, mark_map=True)
    assert_clean(scene)
    bars = scene.variables["total"].bars
    starts = range(0, 51, width)[: 10 if view == "network" else 6]  # 60 joins the thin tail.
    expected = np.add.reduceat(np.asarray(posterior.marginal("total")), starts)
    assert bars[1].label == f"{10 + width}\N{EN DASH}{9 + 2 * width}"
    np.testing.assert_allclose([bar.value for bar in bars], expected)
    assert [i for i, bar in enumerate(bars) if bar.best] == [
        (posterior.map()["total"] - 10) // width
    ]


def test_an_observed_number_keeps_its_own_label():
    graph = alone(range(1, 100))
    (bar,) = scene_of(graph, fg.infer(graph, {"x": 37})).variables["x"].bars
    assert (bar.label, bar.value) == ("37", 1)


def test_an_undefined_state_has_a_bar_only_if_it_can_occur():
    m = models.Program()
    x = m.draw(range(4))
    m.observe(x != 0)
    share = 12 // x
    for posterior, last in ((m.infer(), ("12", 1 / 3)), (fg.infer(m.graph), ("(undefined)", 0.25))):
        assert scene_of(m, posterior).variables[share.name].bars[-1][:2] == pytest.approx(last)
