import dataclasses

import pytest

import factorgraph as fg
from factorgraph import viz
from support.pictures import artists, assert_legible, graph_on, texts


def test_every_engine_has_a_row_and_a_skipped_one_says_why():
    ax = viz.plot_comparison(
        fg.compare(graph_on(["ab", "bc", "ca"]), engines=["hugin", "tree", "loopy"])
    )
    assert_legible(ax)
    assert texts(ax, "name") == ["hugin", "tree", "loopy (approximate)"]
    assert sum(text.startswith("not run") and "cycle" in text for text in texts(ax)) == 1
    assert len(texts(ax, "value")) == 8


def test_equal_ratios_are_equal_distances():
    report = fg.compare(graph_on(["ab"]), engines=["hugin"])
    blank = {"plan_seconds": None, "peak_bytes": None, "max_error": 0.0}
    rows = [dataclasses.replace(report.rows[0], run_seconds=t, **blank) for t in (0.002, 0.02, 0.2)]
    ax = viz.plot_comparison(dataclasses.replace(report, rows=rows))
    a, b, c = (dot.center[0] for dot in artists(ax, "dot"))
    assert b - a == pytest.approx(c - b)
    assert a < b
    assert texts(ax, "value") == ["2 ms", "20 ms", "200 ms", "0", "0", "0"]


def test_a_comparison_of_maps_shows_their_times():
    report = fg.compare(graph_on(["ab"]), engines=["hugin"], query="map")
    assert len(texts(viz.plot_comparison(report), "value")) == 3
