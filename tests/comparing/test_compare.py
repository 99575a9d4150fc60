import json
import math
from types import SimpleNamespace

import pytest

import factorgraph as fg
from factorgraph.cli import main
from support.brute import Brute
from support.graphs import GENERAL, binary, grid


def by_brute_force(graph, evidence):
    brute = Brute(graph, evidence)
    marginals = {name: dict(enumerate(brute.joint([name]))) for name in graph.variables}
    return SimpleNamespace(
        log_z=lambda: brute.log_z,
        marginals=lambda: marginals,
        map=lambda: max(brute.rows, key=lambda row: row[1])[0],
    )


def test_each_engine_gets_a_row_and_a_misfit_its_reason():
    graph = grid(2, 3)
    report = fg.compare(graph, {(0, 0): 1})
    rows = {row.name: row for row in report.rows}
    assert report.agree
    assert "cycle" in rows["tree"].skipped
    for engine in ["enumerate", *GENERAL]:
        assert rows[engine].log_z == pytest.approx(Brute(graph, {(0, 0): 1}).log_z)
        assert rows[engine].max_error < 1e-12
        assert min(rows[engine].run_seconds, rows[engine].plan_seconds, rows[engine].peak_bytes) > 0
    assert "The 6 exact runs agree." in str(report)
    assert [record["name"] for record in report.to_records()] == list(rows)


def test_an_expensive_engine_is_listed_with_its_cost_and_not_run():
    enumerated, eliminated, hugin = fg.compare(
        grid(5, 5), engines=["enumerate", "elimination", "hugin"], work_limit=20_000
    ).rows
    for row in (enumerated, eliminated):
        assert (row.run_seconds, row.skipped[:13]) == (None, "too expensive")
        assert row.operations > 20_000
    assert hugin.skipped is None


def test_orders_max_product_and_a_users_engine_are_compared():
    graph = grid(2, 4)
    report = fg.compare(
        graph, engines=["hugin", by_brute_force], orders={"rows": list(graph.variables)}, map=True
    )
    assert [(row.name, row.width) for row in report.rows] == [
        ("hugin", 2),
        ("hugin, rows", 4),
        ("by_brute_force", None),
    ]
    assert [row.map_log_score for row in report.rows] == pytest.approx([Brute(graph).scores[0]] * 3)
    assert report.agree


@pytest.mark.parametrize(
    "result",
    [
        SimpleNamespace(log_z=lambda: 0.0),
        SimpleNamespace(marginals=dict),
        SimpleNamespace(log_z=lambda: math.nan),
        SimpleNamespace(marginals=lambda: {"a": [0.5, 0.5]}),
        SimpleNamespace(marginals=lambda: {"a": [math.nan, 0.75]}),
    ],
)
def test_a_wrong_engine_disagrees(result):
    report = fg.compare(binary("a", ("a", [1, 3])), engines=[lambda *_: result, "hugin"])
    assert not report.agree
    assert "DISAGREE" in str(report) or "no marginal for 'a'" in str(report)


def test_a_failing_engine_is_reported_as_text():
    def broken(graph, evidence):
        raise RuntimeError("<script>")

    report = fg.compare(binary("a"), engines=[broken, lambda *_: None])
    assert report.rows[0].skipped == "failed: RuntimeError: <script>"
    assert "neither" in report.rows[1].skipped
    assert not report.agree
    assert not fg.compare(binary("a"), engines=["hugin", broken]).agree
    assert "<script>" not in report._repr_html_()


def test_loopy_shows_its_error_without_spoiling_agreement():
    report = fg.compare(grid(2, 2), engines=["loopy", "hugin"])
    assert report.agree
    assert report.rows[0].max_error > 1e-6
    assert "loopy is approximate, and converged" in str(report)


def test_engines_agree_on_impossible_evidence():
    report = fg.compare(binary("a", ("a", [0, 1])), {"a": 0}, map=True)
    assert report.agree
    assert {row.log_z for row in report.rows} == {-math.inf}
    hopeful = SimpleNamespace(marginals=lambda: {"a": [1, 0]})
    engines = ["hugin", lambda *_: hopeful]
    assert not fg.compare(binary("a", ("a", [0, 1])), {"a": 0}, engines=engines).agree


def test_the_plan_and_compare_commands(tmp_path, capsys):
    model = tmp_path / "triangle.uai"
    model.write_text("MARKOV 3 2 2 2 3 2 0 1 2 1 2 2 0 2" + " 4 2 1 1 2" * 3)
    assert main(["plan", str(model), "--engine", "hugin"]) == 0
    assert capsys.readouterr().out.split()[:2] == ["engine", "hugin"]
    assert main(["plan", str(model), "--work-limit", "3"]) == 1
    refused = capsys.readouterr()
    assert "operations" in refused.out
    assert "work_limit is 3" in refused.err
    assert main(["compare", str(model), "-e", "0=1", "--engines", "hugin,chain", "--json"]) == 0
    assert [row["log_z"] for row in json.loads(capsys.readouterr().out)["rows"]] == pytest.approx(
        [math.log(14)] * 2
    )
    assert main(["compare", str(model), "--orders", "sweep"]) == 0
    assert "hugin, sweep" in capsys.readouterr().out
