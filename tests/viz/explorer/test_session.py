import importlib.util
import math

import numpy as np
import pytest

import factorgraph as fg
from factorgraph import models, viz
from support.explorer import answer, ask, reply, seen
from support.pictures import graph_on
from support.scenes import window


def test_a_click_gives_the_posterior_worked_out_by_hand(lawn):
    explorer = viz.explore(lawn)
    wet = answer(explorer, seen((2, 1)))
    assert wet["logZ"] == pytest.approx(math.log(0.2 + 0.8 * 0.4))
    assert wet["values"][0] == pytest.approx([0.32 / 0.52, 0.2 / 0.52])
    assert wet["best"] == [0, 1, 1, 0]
    assert explorer.evidence == explorer.posterior.evidence == {"wet": "yes"}
    assert answer(explorer, seen((2, 1)), marks=False) == wet | {"best": None, "marks": False}
    assert answer(explorer, [])["logZ"] == pytest.approx(0)
    assert explorer.evidence == {}


def test_a_reply_is_about_the_findings_of_its_own_request(lawn):
    def replies():
        about = {"findings": seen((3, 1)), "view": "network"}
        files = [
            ask(explorer, "file", kind=k, marks=True, **about) for k in ("evid", "tex", "html")
        ]
        return files, ask(explorer, "step", engine="auto", place={"variable": 0}, **about)

    explorer = viz.explore(lawn, {"slip": "yes"})
    first = replies()
    answer(explorer, seen((0, 1)), marks=False)
    assert replies() == first
    assert explorer.evidence == {"rain": "yes"}


def test_impossible_evidence_names_the_conflict_and_changes_nothing(lawn):
    explorer = viz.explore(lawn, {"slip": "no", "rain": "yes"})
    before = ask(explorer, "latest")
    refusal = reply(explorer, "answer", findings=seen((2, 0)) + before["findings"], marks=True)
    assert "rain = yes, wet = no" in refusal["error"]
    assert refusal["conflict"] == [0, 2]
    assert ask(explorer, "latest") == before
    assert explorer.evidence == {"slip": "no", "rain": "yes"}
    with pytest.raises(fg.ImpossibleEvidence):
        viz.explore(lawn, {"wet": "no", "rain": "yes"})


def test_evidence_that_an_engine_needs_cannot_be_retracted():
    explorer = viz.explore(graph_on(["ab", "bc", "ca"]), {"a": 0}, engine="tree")
    assert "cycle" in reply(explorer, "answer", findings=[], marks=True)["error"]
    assert explorer.evidence == {"a": 0}


def test_soft_evidence_stays_until_it_is_replaced(tmp_path):
    graph = graph_on([["a", ("b", 1), 3]], states=["x", "y", "z"])
    explorer = viz.explore(graph, {"a": {"x", "z"}}, likelihoods={3: [1, 2, 0]})
    soft = ask(explorer, "latest")["findings"]
    assert soft == [[2, [], True], [0, [0, 2], False]]
    expected = fg.infer(graph, {"a": {"x", "z"}, ("b", 1): "z"}, likelihoods={3: [1, 2, 0]})
    values = answer(explorer, seen((1, 2)) + soft)["values"]
    np.testing.assert_allclose(values, expected.marginal_array())
    assert (explorer.evidence["a"], explorer.likelihoods) == ({"x", "z"}, {3: [1, 2, 0]})
    saving = {"kind": "evid", "view": "factors", "marks": True}
    assert "soft evidence on a, 3" in reply(explorer, "file", findings=soft, **saving)["error"]
    (tmp_path / "a.evid").write_text(ask(explorer, "file", findings=seen((1, 2), (0, 1)), **saving))
    assert fg.read_evidence(tmp_path / "a.evid", graph) == {"a": "y", ("b", 1): "z"}


def test_it_keeps_the_graph_as_it_stood(lawn):
    explorer = viz.explore(lawn)
    lawn.add_factor(["rain"], [0, 1])
    assert answer(explorer, [])["values"][0] == pytest.approx([0.8, 0.2])


def test_a_program_is_a_network_that_starts_with_its_observations():
    m = models.Program()
    dice = [m.draw(range(1, 7), name=f"d{i}") for i in range(10)]
    m.sum(dice, name="total")
    m.weight(lambda x: x, dice[1])
    m.observe(dice[0] > 4)
    explorer, before = viz.explore(m, {"d2": 3}), repr(m)
    assert explorer.evidence == {"d0 > 4": True, "d2": 3}
    model = ask(explorer, "model")
    assert (model["view"], model["variables"][10]["numbers"]) == ("network", [*range(10, 61)])
    total = ask(explorer, "picture", view="network")["nodes"][10]
    assert total["choices"][1] == ["15\N{EN DASH}19", [5, 6, 7, 8, 9]]
    assert repr(m) == before


def test_where_the_whole_is_out_of_reach_it_shows_the_marginals_that_are_not():
    rng, states, tables = np.random.default_rng(0), {}, {}
    for layer, i in np.ndindex(8, 40):
        parents = [(layer - 1, int(j)) for j in rng.choice(40, 3 * (layer > 0), replace=False)]
        states[layer, i] = 2
        tables[layer, i] = parents, rng.dirichlet([1, 1], [2] * len(parents))
    network = models.bayesian_network(states, tables)
    explorer = viz.explore(network, work_limit=1e6)
    found = answer(explorer, seen((45, 1)))
    posterior, names = fg.infer(network, {(1, 5): 1}), list(states)
    missing = [name for name, x in zip(names, found["values"], strict=True) if x is None]
    assert {0, 1}.isdisjoint(layer for layer, _ in missing)
    assert sum(layer == 7 for layer, _ in missing) == 40
    assert found["notes"][0].startswith(f"{len(missing)} of 320 marginals are out of reach")
    for name, values in list(zip(names, found["values"], strict=True))[:120]:
        assert values is None or values == pytest.approx(np.asarray(posterior.marginal(name)))
    assert found["logZ"] == pytest.approx(posterior.log_z())


@pytest.mark.heavy
def test_an_engine_with_no_map_opens_without_one():
    found = ask(viz.explore(graph_on(["ab"], unary=True), engine="gibbs", seed=0), "latest")
    assert (found["best"], "the MAP is not marked" in " ".join(found["notes"])) == (None, True)


def test_an_approximate_engine_says_so():
    explorer = viz.explore(models.ising((3, 3), 0.9, 0.1), engine="loopy", max_sweeps=1)
    notes = " ".join(ask(explorer, "latest")["notes"])
    assert "approximate" in notes
    assert "converge" in notes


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


@pytest.mark.heavy
def test_engines_are_compared_on_the_present_evidence(lawn):
    explorer = viz.explore(lawn)
    report = ask(explorer, "compare", findings=seen((2, 1)))
    log_z = {row[0]: row[report["head"].index("log Z")] for row in report["rows"]}
    assert log_z["hugin"] == log_z["enumerate"] == f"{math.log(0.52):.6f}"
    assert report["notes"][0].endswith("exact runs agree.")


@pytest.mark.parametrize(
    "request_",
    [
        *[None, [], {}, {"ask": "__init__"}, {"ask": ["model"]}, {"ask": "model", "more": 1}],
        *(
            {"ask": "answer", "findings": findings, "marks": True}
            for findings in [
                *(seen((v, 0)) for v in (-1, 4, "rain", 0.0, True, None)),
                *(seen((0, state)) for state in (-1, 2, "yes", [])),
                *[None, {}, [0], [[0, [], False]], [[0, [], True]], seen((0, 0), (0, 1))],
            ]
        ),
        {"ask": "answer", "findings": [], "marks": "yes"},
        *[{"ask": "table", "factor": []}, {"ask": "picture", "view": {}}],
        {"ask": "offsets", "variable": 0},
        {"ask": "file", "findings": [], "marks": True, "kind": "../x", "view": "factors"},
        *(
            {"ask": "step", "findings": [], "engine": "auto", "place": place, "view": "factors"}
            for place in (-1, None, {}, {"variable": 4})
        ),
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
    request = {"ask": "answer", "findings": seen((0, 1)), "marks": True}
    explorer._widget._handle_custom_msg({"id": "7", "request": request}, [])
    assert sent == [{"id": "7", "reply": explorer._session.reply({"ask": "latest"})}]
    assert explorer.evidence == {"rain": "yes"}


def test_a_notebook_without_anywidget_gets_the_saved_page_and_advice(lawn, monkeypatch):
    explorer = viz.explore(lawn)
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    html = explorer._repr_mimebundle_()["text/html"]
    assert html.startswith("<iframe srcdoc=")
    assert "pip install anywidget" in html
