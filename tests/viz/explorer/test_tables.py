"""Each kind of factor in its own terms."""

import math

import numpy as np
import pytest

import factorgraph as fg
from factorgraph import constraints, models, viz
from support.explorer import ask, rows_of
from support.pictures import graph_on
from support.scenes import window


def table(graph, factor):
    return ask(viz.explore(graph), "table", factor=factor.id)


def titles(graph):
    return [each["title"] for each in ask(viz.explore(graph), "model")["factors"].values()]


def test_a_dense_table_comes_as_logs_up_to_a_limit():
    graph = graph_on([], range(2))
    found = table(graph, graph.add_log_factor([0, 1], [[0, -np.inf], [1372, 2]]))
    assert found == {
        "rule": "",
        "own": None,
        "logs": [0, None, 1372, 2],
        "asLogs": True,
        "note": "",
    }
    large = ask(viz.explore(graph_on([range(15)])), "table", factor=0)
    assert (len(large["logs"]), "first 20,000 of its 32,768" in large["note"]) == (20_000, True)


def test_a_noisy_or_shows_its_strengths_and_leak():
    graph = graph_on([], [*range(30), "x"], states=["on", "off"])
    strengths = np.linspace(0.1, 0.9, 30)
    found = table(graph, graph.add_factor([*range(30), "x"], models.NoisyOr(strengths, 0.02, "on")))
    causes, chances = zip(*rows_of(found["own"]), strict=True)
    assert (causes[:2], "gives x = on" in found["rule"]) == (("leak", "0 = on"), True)
    assert chances == pytest.approx([0.02, *strengths])
    small = table(graph, graph.add_factor([0, 1], models.NoisyOr([0.5], 0, "off")))
    assert small["logs"][2:] == pytest.approx([-math.log(2)] * 2)


def test_a_noisy_max_shows_each_cause_with_the_levels_rising():
    graph = graph_on([], "ab", states=["yes", "no"])
    graph.add_variable("pain", ["severe", "mild", "none"])
    tables = [[[0.3, 0.5, 0.2], [0, 0, 1]], [[0, 0.4, 0.6], [0, 0, 1]]]
    gate = graph.add_factor(["a", "b", "pain"], models.NoisyMax(tables, [0, 0.1, 0.9]))
    own = table(graph, gate)["own"]
    assert own["head"] == ["cause", "none", "mild", "severe"]
    rows = {cause: chances for cause, *chances in rows_of(own)}
    assert rows["leak"] == pytest.approx([0.9, 0.1, 0])
    assert rows["a = yes"] == pytest.approx([0.2, 0.5, 0.3])


def test_a_sparse_factor_shows_its_entries_and_its_default():
    graph = graph_on([], "abc", states=50)
    sparse = graph.add_sparse_factor(["a", "b", "c"], {(49, 0, 7): 3, (1, 2, 3): 0}, default=0.5)
    found = table(graph, sparse)
    assert found["logs"] == []
    assert rows_of(found["own"]) == [
        ["any other", "", "", pytest.approx(0.5)],
        ["1", "2", "3", 0],
        ["49", "0", "7", pytest.approx(3)],
    ]


def test_a_function_shows_its_output_for_each_input():
    graph = graph_on([], "abc", states=3)
    found = table(graph, constraints.function(graph, ["a", "b"], output="c", of=max))
    assert rows_of(found["own"])[5] == ["1", "2", "2"]


@pytest.mark.parametrize("size", [3, 30])
@pytest.mark.parametrize("state", ["red", "blue"])
@pytest.mark.parametrize(
    ("add", "rule"),
    [
        (lambda *x, **k: constraints.exactly(*x, 2, **k), "that exactly 2 of 0, 1, 2* are {}."),
        (constraints.logical_and, "that all of 0, 1, 2* are {}."),
        (
            lambda *x, **k: constraints.at_least(*x, 2, output="out", **k),
            "that out is {0} just when at least 2 of 0, 1, 2* are {0}.",
        ),
        (
            lambda *x, **k: constraints.logical_or(*x, output="out", **k),
            "that out is {0} just when at least 1 of 0, 1, 2* are {0}.",
        ),
        (lambda *x, **k: constraints.parity(*x, odd=True, **k), "an odd number of 0, 1* are {}."),
    ],
)
def test_a_constraint_that_counts_names_the_label_that_it_counts(add, rule, state, size):
    graph = graph_on([], range(size), states=["red", "green", "blue"])
    graph.add_variable("out", ["red", "blue"])
    start, end = rule.format(state).split("*")
    found = table(graph, add(graph, range(size), state=state))["rule"]
    assert (start in found, found.endswith(end)) == (True, True), found


def test_other_constraints_state_their_rule():
    graph = graph_on([], "abc")
    graph.add_variable("sum", 4)
    rules = {
        "a, b all take different labels": constraints.all_different(graph, ["a", "b"]),
        "sum is the sum of a, b, c": constraints.total(graph, ["a", "b", "c"], output="sum"),
        "a label of its own": constraints.logical_or(graph, ["a", "c"], state={"a": 0, "c": 1}),
    }
    for rule, factor in rules.items():
        assert rule in table(graph, factor)["rule"]


def test_a_factor_is_called_by_its_name_or_its_groups():
    graph = fg.FactorGraph()
    graph.add_variables(["a", "b", "c"], 2)
    graph.add_factors([["a", "b"], ["b", "c"]], np.eye(2) + 1, name="smooth")
    graph.add_factor(["a"], [1, 2], name="prior")
    assert titles(graph) == ["smooth on a, b", "smooth on b, c", "prior on a"]
    assert {"offset +1 on y1", "transition on y1, y2"} <= {*titles(window(2, split=True))}
