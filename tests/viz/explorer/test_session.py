import importlib.util
import json
import math

import numpy as np
import pytest

import factorgraph as fg
from factorgraph import models, viz
from support.pictures import graph_on
from support.scenes import window


def reply(explorer, ask, **arguments):
    return json.loads(
        json.dumps(explorer._session.reply({"ask": ask, **arguments}), allow_nan=False)
    )


def ask(explorer, name, **arguments):
    return reply(explorer, name, **arguments)["result"]


def test_a_click_gives_the_posterior_worked_out_by_hand(lawn):
    explorer = viz.explore(lawn)
    answer = ask(explorer, "observe", variable=2, state=1)
    assert [answer["logZ"], answer["change"]] == pytest.approx([math.log(0.2 + 0.8 * 0.4)] * 2)
    assert answer["values"][0] == pytest.approx([0.32 / 0.52, 0.2 / 0.52])
    assert answer["best"] == [0, 1, 1, 0]
    assert explorer.evidence == explorer.posterior.evidence == {"wet": "yes"}
    assert ask(explorer, "mark", on=False) == answer | {"best": None, "marksMap": False}
    assert ask(explorer, "observe", variable=2, state=None)["change"] == pytest.approx(
        -answer["logZ"]
    )
    assert explorer.evidence == {}


def test_impossible_evidence_names_the_conflict_and_changes_nothing(lawn):
    explorer = viz.explore(lawn, {"slip": "no", "rain": "yes"})
    before = ask(explorer, "answer")
    refusal = reply(explorer, "observe", variable=2, state=0)
    assert "rain = yes, wet = no" in refusal["error"]
    assert refusal["conflict"] == [0, 2]
    assert ask(explorer, "answer") == before
    assert explorer.evidence == {"slip": "no", "rain": "yes"}
    with pytest.raises(fg.ImpossibleEvidence):
        viz.explore(lawn, {"wet": "no", "rain": "yes"})


def test_evidence_that_an_engine_needs_cannot_be_retracted():
    explorer = viz.explore(graph_on(["ab", "bc", "ca"]), {"a": 0}, engine="tree")
    assert "cycle" in reply(explorer, "clear")["error"]
    assert explorer.evidence == {"a": 0}


def test_soft_evidence_stays_until_it_is_replaced(tmp_path):
    graph = graph_on([["a", ("b", 1), 3]], states=["x", "y", "z"])
    explorer = viz.explore(graph, {"a": {"x", "z"}}, likelihoods={3: [1, 2, 0]})
    answer = ask(explorer, "observe", variable=1, state=2)
    assert [f["text"] for f in answer["findings"]] == ["is one of x, z", "= z", "has likelihoods"]
    expected = fg.infer(graph, explorer.evidence, likelihoods=explorer.likelihoods)
    np.testing.assert_allclose(answer["values"], expected.marginal_array())
    assert "soft evidence on a, 3" in reply(explorer, "file", kind="evid", view="factors")["error"]
    ask(explorer, "observe", variable=0, state=1)
    ask(explorer, "observe", variable=2, state=None)
    (tmp_path / "a.evid").write_text(ask(explorer, "file", kind="evid", view="factors"))
    assert fg.read_evidence(tmp_path / "a.evid", graph) == {"a": "y", ("b", 1): "z"}


def test_it_keeps_the_graph_as_it_stood(lawn):
    explorer = viz.explore(lawn)
    lawn.add_factor(["rain"], [0, 1])
    assert ask(explorer, "clear")["values"][0] == pytest.approx([0.8, 0.2])


def test_an_approximate_engine_says_so():
    explorer = viz.explore(models.ising((3, 3), 0.9, 0.1), engine="loopy", max_sweeps=1)
    notes = " ".join(ask(explorer, "answer")["notes"])
    assert "approximate" in notes
    assert "converge" in notes


def test_tables_of_every_kind():
    graph = graph_on([], range(30))
    dense, gate = graph.add_log_factor([0, 1], [[0, -np.inf], [50, 2]]), models.NoisyOr([0.5])
    small, wide = graph.add_factor([1, 2], gate), fg.constraints.exactly(graph, range(30), 2)
    explorer = viz.explore(graph)
    assert ask(explorer, "table", factor=dense.id) == {
        "logs": [0, None, 50, 2],
        "asLogs": True,
        "note": "",
    }
    assert ask(explorer, "table", factor=small.id)["logs"][2:] == pytest.approx([-math.log(2)] * 2)
    assert "exactly 2" in ask(explorer, "table", factor=wide.id)["note"]
    large = ask(viz.explore(graph_on([range(15)])), "table", factor=0)
    assert (len(large["logs"]), "first 20,000 of its 32,768" in large["note"]) == (20_000, True)


@pytest.mark.parametrize("split", [False, True])
def test_each_offsets_contribution_is_its_term_of_the_equation(split):
    X, A = np.array([[1.0], [2.0], [3.0]]), {-1: [[1, 0]], 0: [[0, 1]], 1: [[0.5, -1]]}
    explorer = viz.explore(models.linear_chain_window(X, np.eye(2), offsets=A, split=split))
    assert ask(explorer, "offsets", variable=2)["rows"] == [
        ["offset -1", "x2", "2.000", "0.000"],
        ["offset 0", "x3", "0.000", "3.000"],
        ["offset +1", "dropped", "0", "0"],
        ["sum", "", "2.000", "3.000"],
    ]


def test_contributions_are_not_shown_once_they_are_stale_or_unknown():
    graph = window(3)
    graph.replace_factor(graph.factors[0], [1, 1, 1])
    report = ask(viz.explore(graph), "offsets", variable=0)
    assert report["rows"][1] == ["offset 0", "x1", "", "", ""]
    assert "split=True" in report["notes"][0]
    whole = models.linear_chain_window(
        np.ones((2, 1)), np.eye(2), window=np.ones((3, 2)), split=True
    )
    rows = ask(viz.explore(whole), "offsets", variable=0)["rows"]
    assert [row[1:3] for row in rows] == [["zeros", ""], ["x1", ""], ["x2", ""], ["", "2.000"]]


@pytest.mark.parametrize("engine", ["chain", "tree", "elimination", "hugin", "shafer-shenoy"])
@pytest.mark.parametrize("view", ["factors", "network"])
def test_the_steps_are_the_engines_trace(engine, view):
    graph = graph_on(["ab", "bc", "cd", "de"], unary=True)
    explorer = viz.explore(graph, {"e": 1})
    steps = fg.infer(graph, {"e": 1}, engine=engine).trace()
    for index, step in enumerate(steps):
        shown = ask(explorer, "step", engine=engine, index=index, view=view)
        assert shown["count"] == len(steps)
        values = [value for _, value in shown["step"]["cells"]]
        np.testing.assert_allclose(values, np.ravel(step.table) if step.table.scope else [])
        assert bool(shown["step"]["arrows"]) == (engine in ("chain", "tree"))


@pytest.mark.heavy
def test_engines_are_compared_on_the_present_evidence(lawn):
    explorer = viz.explore(lawn)
    ask(explorer, "observe", variable=2, state=1)
    report = ask(explorer, "compare")
    log_z = {row[0]: row[report["head"].index("log Z")] for row in report["rows"]}
    assert log_z["hugin"] == log_z["enumerate"] == f"{math.log(0.52):.6f}"
    assert report["notes"][0].endswith("exact runs agree.")


@pytest.mark.parametrize(
    "request_",
    [
        *[None, [], {}, {"ask": "__init__"}, {"ask": ["model"]}, {"ask": "model", "more": 1}],
        *({"ask": "observe", "variable": v, "state": 0} for v in (-1, 4, "rain", 0.0, True, None)),
        *({"ask": "observe", "variable": 0, "state": s} for s in (-1, 2, "yes", [])),
        *[{"ask": "table", "factor": []}, {"ask": "picture", "view": {}}],
        *[{"ask": "offsets", "variable": 0}, {"ask": "file", "kind": "../x", "view": "factors"}],
        {"ask": "step", "engine": "loopy", "index": 0, "view": "factors"},
    ],
)
def test_a_bad_request_gets_an_error(lawn, request_):
    explorer = viz.explore(lawn)
    assert list(explorer._session.reply(request_)) == ["error"]
    assert explorer.evidence == {}


def test_what_cannot_be_explored_or_saved_is_refused(lawn, tmp_path):
    with pytest.raises(fg.ModelError, match="no query"):
        viz.explore(lawn, query="map")
    with pytest.raises(fg.ModelError, match=r"saves as \.html"):
        viz.explore(lawn).save(tmp_path / "a.png")
    large = graph_on([], range(2600))
    with pytest.raises(fg.ModelError, match="around="):
        viz.explore(large)
    assert len(ask(viz.explore(large, around=7), "picture", view="network")["nodes"]) == 1


def test_the_widget_answers_each_message_by_its_id(lawn, monkeypatch):
    pytest.importorskip("anywidget")
    explorer, sent = viz.explore(lawn), []
    assert "application/vnd.jupyter.widget-view+json" in explorer._repr_mimebundle_()[0]
    monkeypatch.setattr(explorer._widget, "send", sent.append)
    request = {"ask": "observe", "variable": 0, "state": 1}
    explorer._widget._handle_custom_msg({"id": "7", "request": request}, [])
    assert sent == [{"id": "7", "reply": {"result": ask(explorer, "answer")}}]
    assert explorer.evidence == {"rain": "yes"}


def test_a_notebook_without_anywidget_gets_the_saved_page_and_advice(lawn, monkeypatch):
    explorer = viz.explore(lawn)
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    html = explorer._repr_mimebundle_()["text/html"]
    assert html.startswith("<iframe srcdoc=")
    assert "pip install anywidget" in html
