import math

import pytest

import factorgraph as fg
from factorgraph import viz
from factorgraph.comparing.report import Row
from support.pictures import artists, assert_legible, graph_on, texts


def test_each_engine_that_ran_has_a_row_and_the_others_share_a_line():
    engines = ["hugin", "chain", "tree", "loopy"]
    report = fg.compare(graph_on(["ab", "bc", "ca"]), engines=engines, map=True)
    ax = viz.plot_comparison(report)
    assert_legible(ax)
    assert ax.figure.get_figwidth() < 10
    assert texts(ax, "name") == ["hugin", "loopy (approximate)"] * 2
    assert "Not applicable: chain and tree (a cycle)." in texts(ax, "note")
    assert texts(ax, "title") == [
        *["width", "operations", "memory"],
        *["planning time", "inference time", "MAP time", "largest error"],
    ]
    assert texts(ax, "value")[:4] == ["2", "1", *(f"{report.rows[i].operations:,}" for i in (0, 3))]
    assert len(texts(ax, "value")) == 14


def with_rows(*changes, tolerance=1e-6):
    return fg.Comparison([Row("a", "a", None, True, **each) for each in changes], tolerance)


def test_equal_ratios_are_equal_distances():
    ax = viz.plot_comparison(with_rows(*({"run_seconds": t} for t in (0.002, 0.02, 0.2))))
    a, b, c = (dot.center[0] for dot in artists(ax, "dot"))
    assert b - a == pytest.approx(c - b)
    assert a < b
    assert texts(ax, "value") == ["2 ms", "20 ms", "200 ms"]


def test_errors_of_rounding_stand_together_and_apart_from_the_others():
    errors = [0.0, 1e-16, 1.4e-11, 1e-8, 1e-2, math.inf, math.nan]
    ax = viz.plot_comparison(with_rows(*({"max_error": error} for error in errors)))
    assert texts(ax, "value") == [*["rounding"] * 3, "1.0e-08", "1.0e-02", "inf", "nan"]
    a, b, c, d, e, f, g = (dot.center[0] for dot in artists(ax, "dot"))
    assert a == b == c < d < e < f == g


def test_an_error_past_the_tolerance_is_never_called_rounding():
    ax = viz.plot_comparison(with_rows({"max_error": 0}, {"max_error": 1e-12}, tolerance=1e-14))
    assert texts(ax, "value") == ["rounding", "1.0e-12"]
    alarm = artists(ax, "note")[-1]
    assert (alarm.get_text(), alarm.get_weight()) == ("The 2 exact runs DISAGREE.", "bold")


def test_a_comparison_of_maps_shows_their_times():
    ax = viz.plot_comparison(fg.compare(graph_on(["ab"]), engines=["hugin"], query="map"))
    assert texts(ax, "title")[3:] == ["planning time", "MAP time"]
    assert len(texts(ax, "value")) == 5


def test_a_report_in_which_nothing_ran_says_so():
    ax = viz.plot_comparison(with_rows({"skipped": r"failed: $\frac$ " + "word " * 500}), math=True)
    assert_legible(ax)
    assert texts(ax)[0] == "No engine gave an answer."
    assert texts(ax)[1].startswith(r"a FAILED: $\frac$ word")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([with_rows()], "or a dict of them such as .* not list"),
        ({}, "is empty"),
        ({4: with_rows(), 8: None}, "for 8, not NoneType"),
    ],
)
def test_what_is_no_report_is_refused(given, message):
    with pytest.raises(fg.ModelError, match=message):
        viz.plot_comparison(given)
