"""How a comparison prints, in a terminal and in a notebook."""

import dataclasses
import math
from types import SimpleNamespace

import pytest

import factorgraph as fg
from factorgraph.comparing.report import Row, cells_of, notes_of
from support.graphs import binary, grid
from support.pictures import graph_on

ROW = Row(
    "shafer-shenoy", "shafer-shenoy", "auto", True, 12, 9_614, 4352, 1.66e-3, 6.61e-5, -3.5, 0
)
DECODED = dataclasses.replace(ROW, map_seconds=8.99e-5, map_log_score=-6.25)


def report_of(*rows):
    return fg.Comparison(list(rows), 1e-6)


def test_engines_that_do_not_apply_share_one_line_and_keep_their_reasons_as_data():
    report = fg.compare(grid(2, 2, 3))
    assert [line for line in str(report).splitlines() if "chain" in line or "tree" in line] == [
        "Not applicable: chain and tree (a cycle); graph-cut (more than two states)."
    ]
    ran = ["enumerate", "elimination", "shafer-shenoy", "hugin", "conditioning", "search"]
    assert [row[0] for row in cells_of(report)] == ["engine", *ran]
    assert report._repr_html_().count("<tr>") == 7
    assert "has the cycle (0, 0) - " in report.to_records()[2]["skipped"]


@pytest.mark.parametrize(
    ("graph", "engine", "query", "why"),
    [
        (graph_on(["ab", "ac", "ad"]), "chain", None, "a branch"),
        (graph_on(["abc"]), "chain", None, "a wide factor"),
        (graph_on(["abc"]), "graph-cut", "map", "a wide factor"),
        (binary("ab", ("ab", [[1, 2], [2, 1]])), "graph-cut", "map", "a pair that repels"),
        (binary("ab", ("ab", [[2, 1], [1, 2]])), "graph-cut", None, "MAP only"),
        (binary("a"), "gibbs", "map", "no MAP"),
    ],
)
def test_what_stands_in_the_way_takes_a_few_words(graph, engine, query, why):
    report = fg.compare(graph, engines=[engine], query=query)
    assert str(report) == f"Not applicable: {engine} ({why}).\nNo engine gave an answer."
    assert "<table>" not in report._repr_html_()


def test_an_unknown_reason_is_given_whole():
    odd = dataclasses.replace(ROW, skipped="it is Tuesday")
    assert notes_of(report_of(odd))[0] == "Not applicable: shafer-shenoy (it is Tuesday)."


def test_an_engine_past_a_limit_is_named_with_its_cost():
    report = fg.compare(grid(6, 6), engines=["enumerate", "hugin"])
    cost = f"1.5 TiB, {report.rows[0].operations:.2e} operations"
    assert notes_of(report) == [f"Past memory_limit or work_limit: enumerate ({cost})."]


def test_a_log_z_that_all_share_makes_room_for_one_table():
    assert str(report_of(ROW, ROW)).splitlines() == [
        "engine         width  operations    memory  planning        run  max diff",
        "shafer-shenoy     12       9,614  4.25 KiB   1.66 ms  0.0661 ms   0.0e+00",
        "shafer-shenoy     12       9,614  4.25 KiB   1.66 ms  0.0661 ms   0.0e+00",
        "",
        "log Z is -3.500000 in every row.",
        "The 2 exact runs agree.",
    ]
    assert cells_of(report_of(ROW, ROW))[1][-2:] == ["-3.500000", "0.0e+00"]


def test_a_wider_table_goes_on_below():
    assert str(report_of(DECODED)).splitlines() == [
        "engine         width  operations    memory  planning        run",
        "shafer-shenoy     12       9,614  4.25 KiB   1.66 ms  0.0661 ms",
        "",
        "engine             log Z  max diff    MAP run  MAP score",
        "shafer-shenoy  -3.500000   0.0e+00  0.0899 ms  -6.250000",
    ]


@pytest.mark.parametrize("name", ["hugin", "hugin, " + "by rows " * 20, "w" * 200, "a\nb", ""])
@pytest.mark.parametrize("log_z", [-3.5, -123456789012.5, 1e300, -math.inf])
def test_every_line_fits_a_terminal_and_every_cell_is_there(name, log_z):
    long = dataclasses.replace(DECODED, name=name, log_z=log_z, map_log_score=log_z)
    failed = dataclasses.replace(long, skipped="failed: " + "no good " * 40 + "x" * 100)
    report = report_of(DECODED, long, failed)
    text = str(report)
    assert max(map(len, text.splitlines())) <= 80
    assert all(cell in text for row in cells_of(report) for cell in row[1:])
    assert text.count("good") == 40
    assert text.count("w") >= name.count("w")


def test_a_disagreement_and_a_failure_come_last_and_stand_out():
    def wrong(graph, evidence):
        return SimpleNamespace(log_z=lambda: 7.0)

    def broken(graph, evidence):
        raise RuntimeError("<b>")

    report = fg.compare(grid(2, 2), engines=[broken, wrong, "hugin", "tree", "loopy"])
    assert str(report).splitlines()[-2:] == [
        "The 2 exact runs DISAGREE.",
        "broken FAILED: RuntimeError: <b>",
    ]
    assert "7.000000" in str(report)
    assert report._repr_html_().endswith(
        "<strong>The 2 exact runs DISAGREE.</strong><br>"
        "<strong>broken FAILED: RuntimeError: &lt;b&gt;</strong></p>"
    )
    assert "agree" not in str(fg.compare(grid(2, 2), engines=[broken, "hugin", "enumerate"]))
