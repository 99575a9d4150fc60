"""Scaling curves, from a dict of comparisons."""

import math

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.colors import to_hex

import factorgraph as fg
from factorgraph import models, viz
from factorgraph.comparing.report import Row
from factorgraph.engines import ENGINES
from support.pictures import artists, assert_legible, texts


def report(*rows):
    """From pairs of a name and some fields."""
    return fg.Comparison([Row(name, name, None, True, **fields) for name, fields in rows], 1e-6)


def timed(seconds=0.1, name="hugin"):
    return report((name, {"run_seconds": seconds}))


def centres(ax, gid, name):
    marks = [mark for mark in artists(ax, gid) if mark.get_label() == name]
    return np.array([mark.get_path().get_extents().get_points().mean(axis=0) for mark in marks])


def places(ax, gid):
    return {text.get_text(): text.get_position() for text in artists(ax, gid)}


def test_real_reports_get_four_panels_and_a_curve_for_each_engine_that_ran():
    ax = viz.plot_comparison({n: fg.compare(models.ising((n, n), 0.4)) for n in (6, 2, 3)})
    assert_legible(ax)
    assert ax.figure.get_figwidth() < 9
    assert texts(ax, "title") == ["inference time", "memory", "width", "largest error"]
    assert texts(ax, "key") == ["2", "3", "6"] * 4
    ran = ["enumerate", "elimination", "shafer-shenoy", "hugin", "conditioning", "search"]
    assert texts(ax, "name") == ran
    assert texts(ax, "note")[1:] == [
        "Not applicable: chain, tree and graph-cut (everywhere).",
        "Past memory_limit or work_limit: enumerate (at 6).",
    ]
    assert "no error is more than rounding" in texts(ax)


def test_a_marker_stands_at_its_key_and_its_value():
    ax = viz.plot_comparison({12: timed(1.0), 4: timed(0.001), 8: timed(0.1)})
    keys, levels = places(ax, "key"), places(ax, "level")
    pairs = [("4", "1 ms"), ("8", "100 ms"), ("12", "1 s")]
    expected = [(keys[key][0], levels[level][1]) for key, level in pairs]
    np.testing.assert_allclose(centres(ax, "dot", "hugin"), expected, atol=1e-6)
    (curve,) = artists(ax, "curve")
    np.testing.assert_allclose(curve.get_segments(), [expected[:2], expected[1:]])


@pytest.mark.parametrize(
    ("keys", "names", "share", "is_log"),
    [
        ([4, 1, 2.0], ["1", "2", "4"], 1 / 2, True),
        ([1000, 10, np.int64(100)], ["10", "100", "1000"], 1 / 2, True),
        ([0.1 + 0.2, 0, 1], ["0", "0.3", "1"], 0.3, False),
        ([10, 20, 30], ["10", "20", "30"], 1 / 2, False),
        (["pigs", "_alarm", "$5"], ["pigs", "_alarm", "$5"], 1 / 2, False),
        ([True, False, 7], ["True", "False", "7"], 1 / 2, False),
        ([9, (2, 3), math.inf], ["9", "2,3", "inf"], 1 / 2, False),
    ],
)
def test_numbers_are_sorted_and_spaced_and_other_keys_keep_their_order(keys, names, share, is_log):
    ax = viz.plot_comparison(dict.fromkeys(keys, timed()))
    assert texts(ax, "key") == names
    a, b, c = centres(ax, "dot", "hugin")[:, 0]
    assert (b - a) / (c - a) == pytest.approx(share)
    assert ("log scale" in texts(ax)) == is_log


@pytest.mark.parametrize(
    "keys", [[5], range(100), [f"a long model's name, number {i}" for i in range(14)]]
)
def test_any_number_of_keys_is_legible(keys):
    assert_legible(viz.plot_comparison(dict.fromkeys(keys, timed())))


def test_an_engine_that_drops_out_stands_on_the_shelf_and_its_curve_has_a_gap():
    slow = report(("hugin", {"width": 30, "skipped": "too expensive by default: it would need"}))
    failed = report(("hugin", {"skipped": "failed: KeyError: 3"}))
    ax = viz.plot_comparison({1: timed(), 2: slow, 3: timed(), 4: failed})
    keys, shelf = places(ax, "key"), places(ax, "level")["not run"][1]
    np.testing.assert_allclose(centres(ax, "out", "hugin"), [(keys[k][0], shelf) for k in "24"])
    assert artists(ax, "curve") == []
    assert texts(ax, "title") == ["inference time"]
    assert texts(ax, "note") == [
        "Left out as slow: hugin (at 2).",
        "hugin FAILED: KeyError: 3 (at 4).",
    ]


def test_coinciding_curves_show_every_marker_and_all_engines_look_different():
    names = [*ENGINES, "hugin, sweep", "hugin, min-degree", "_mine", "_mine"]
    same = report(*((name, {"width": 3}) for name in names))
    ax = viz.plot_comparison({1: same, 2: same})
    assert_legible(ax)
    assert texts(ax, "name") == names
    assert "side by side" in texts(ax, "note")[0]
    xs = np.concatenate([centres(ax, "dot", name)[:, 0] for name in {*names}])
    assert len(xs) == 30
    assert np.diff(np.sort(xs)).min() > 2
    looks = {(to_hex(c.get_color()[0]), str(c.get_linestyle())) for c in artists(ax, "curve")}
    assert len(looks) == len(names)


def test_a_disagreement_is_told_with_its_keys():
    def pair(error):
        return report(("a", {"max_error": 0.0}), ("b", {"max_error": error}))

    ax = viz.plot_comparison({1: pair(1e-16), 2: pair(0.01), 3: pair(0.1), 4: pair(math.nan)})
    assert texts(ax, "level") == ["1e-02", "1e-01", "rounding", "no number"]
    assert texts(ax, "note")[-1] == "The 2 exact runs DISAGREE (from 2 on)."


def test_reports_in_which_nothing_ran_say_so():
    ax = viz.plot_comparison({1: report(("tree", {"skipped": "it has a cycle"})), 2: report()})
    assert texts(ax) == ["Not applicable: tree (at 1).", "No engine gave an answer."]


@pytest.mark.parametrize("is_math", [False, True])
def test_it_draws_on_given_axes_and_sets_formulas_only_if_asked(is_math):
    figure, (ax, _) = plt.subplots(2)
    reports = dict.fromkeys(["$n_1$", "$n_2$"], timed(name="hugin, $o_1$"))
    assert viz.plot_comparison(reports, ax, math=is_math) is ax
    assert len(figure.axes) == 2
    assert [text.get_parse_math() for text in artists(ax, "key", "name")] == [is_math] * 3
    assert_legible(ax)


def test_curves_say_where_an_engine_did_not_converge_and_where_its_error_is_unknown():
    def loopy(**fields):
        return Row("loopy", "loopy", None, False, run_seconds=0.1, **fields)

    hugin = Row("hugin", "hugin", None, True, run_seconds=0.1, max_error=0.0)
    small = fg.Comparison([hugin, loopy(max_error=0.0, converged=True)], 1e-6)
    ax = viz.plot_comparison({4: small, 40: fg.Comparison([loopy(converged=False)], 1e-6)})
    assert_legible(ax)
    assert texts(ax, "note")[1:] == [
        "loopy did NOT converge (at 40).",
        "The error is unknown without exact marginals (at 40).",
    ]
    assert "no error is more than rounding" not in texts(ax)
