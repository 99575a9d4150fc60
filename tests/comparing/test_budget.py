"""By default, a slow engine is left out of a comparison."""

import pytest

import factorgraph as fg
from support.costs import costs_with
from support.graphs import grid


def brief(operations):
    return {"costs": costs_with({"brief_search": operations})}


def ran(report):
    return [row.name for row in report.rows if not row.skipped]


def test_a_slow_engine_is_left_out_and_the_report_says_how_to_run_it():
    report = fg.compare(grid(5, 5))
    slow = report.rows[0]
    assert (slow.name, slow.width, slow.run_seconds) == ("enumerate", 24, None)
    assert slow.skipped == (
        f"too expensive by default: it would need {slow.operations:.2e} operations; "
        "to run it, list it in `engines`, or give a `work_limit`"
    )
    assert f"Left out as slow: enumerate ({slow.operations:.2e} operations)." in str(report)
    assert "`work_limit`" in str(report)
    assert ran(report) == ["elimination", "shafer-shenoy", "hugin", "conditioning", "search"]
    assert report.agree


@pytest.mark.parametrize("asked", [{"engines": ["enumerate", "hugin"]}, {"work_limit": 1e9}])
def test_a_listed_engine_or_a_given_limit_has_no_budget(asked):
    assert "enumerate" not in ran(fg.compare(grid(3, 4), **brief(1e4)))
    assert "enumerate" in ran(fg.compare(grid(3, 4), **brief(1e4), **asked))


@pytest.mark.parametrize("with_map", [False, True])
def test_a_hard_model_is_compared_within_four_times_the_cheapest(with_map):
    report = fg.compare(grid(6, 6), map=with_map, **brief(10))
    rows = {row.name: row for row in report.rows}
    assert ran(report) == ["shafer-shenoy", "hugin", "conditioning"]
    assert rows["elimination"].operations > 4 * rows["shafer-shenoy"].operations
    for name in ("elimination", "search"):
        assert rows[name].skipped.startswith("too expensive by default")
    assert rows["enumerate"].skipped.startswith("too expensive: ")
    assert report.agree


def test_a_search_out_of_memory_is_not_called_slow():
    report = fg.compare(grid(6, 6), memory_limit=100)
    assert "Left out as slow" not in str(report)
    assert ran(report) == []
