import copy
import math
import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import factorgraph as fg
from factorgraph.graph.factor_graph import scopes_of
from support.brute import Brute

ONES = np.ones((2, 2))


@pytest.fixture
def graph():
    result = fg.FactorGraph()
    result.add_variables(["a", "b", "c"], ["no", "yes"])
    result.add_variable(("d", 1), 3)
    result.add_factor(["a"], [1, 3], name="prior")
    return result


def test_views_show_what_was_added(graph):
    factor = graph.add_log_factor([("d", 1), "a"], [[0, 1], [2, 3], [4, -np.inf]])
    assert list(graph.variables) == ["a", "b", "c", ("d", 1)]
    assert graph.variables["d", 1].states == (0, 1, 2)
    assert graph.variables.get("e") is None
    assert (factor.id, factor.name, factor.scope) == (1, None, (("d", 1), "a"))
    assert factor.states == ((0, 1, 2), ("no", "yes"))
    assert graph.factors[-1] == graph.factor(1) == factor
    assert graph.factors[:1] == [graph.factor("prior")]
    assert repr(graph) == "FactorGraph(4 variables, 2 factors)"
    assert repr(graph.factors[:1]) == "[Factor(id=0, name='prior', scope=['a'])]"
    assert "Variable('a', ['no', 'yes'])" in repr(graph.variables)
    state = {"a": "yes", "b": "no", "c": "no", ("d", 1): 1}
    assert graph.log_score(state) == pytest.approx(math.log(3) + 3)
    with pytest.raises(fg.ModelError, match="no state for 'b', 'c'"):
        graph.log_score({"a": "no", ("d", 1): 0})


def test_a_function_is_called_with_labels(graph):
    factor = graph.add_factor(["a", ("d", 1)], lambda a, d: a == "yes" and d)
    np.testing.assert_array_equal(np.exp(factor.log_table), [[0, 0, 0], [0, 1, 2]])


def test_a_huge_function_factor_is_refused_before_the_first_call():
    graph = fg.FactorGraph()
    graph.add_variables(range(9), 9)
    with pytest.raises(fg.TooExpensive, match="387,420,489"):
        graph.add_factor(range(9), lambda *labels: pytest.fail("it was called"))


def test_bulk_calls_take_one_table_or_one_each(graph):
    pairs, tables = [["a", "b"], ["b", "c"]], np.arange(8.0).reshape(2, 2, 2)
    groups = [
        graph.add_log_factors(pairs, tables[1]),
        graph.add_log_factors(np.array(pairs), tables),
        graph.add_log_factors(pairs, lambda x, y: x == y),
        graph.add_log_factors([["a"], [("d", 1)]], [[1, 2], [3, 4, 5]]),
        graph.add_log_factors([["a"], [("d", 1)]], lambda label: label in ("yes", 2)),
    ]
    assert graph.groups == groups
    assert [group.tied for group in groups] == [True, False, True, False, False]
    assert [[f.log_table.ravel().tolist() for f in group] for group in groups] == [
        [[4, 5, 6, 7], [4, 5, 6, 7]],
        [[0, 1, 2, 3], [4, 5, 6, 7]],
        [[1, 0, 0, 1], [1, 0, 0, 1]],
        [[1, 2], [3, 4, 5]],
        [[0, 1], [0, 0, 1]],
    ]
    truth, counts = Brute(graph), fg.infer(graph).expected_counts([groups[3], groups[0], "prior"])
    np.testing.assert_allclose(counts[0][1], truth.joint([("d", 1)]))
    np.testing.assert_allclose(counts[1], truth.joint(pairs[0]) + truth.joint(pairs[1]))
    np.testing.assert_allclose(counts[2], truth.joint(["a"]))


def test_arrays_of_names_become_python_names():
    graph, cells = fg.FactorGraph(), np.array([[0, 0], [0, 1]])
    graph.add_variables(cells, np.array(["x", "y"]))
    graph.add_variables([(np.int64(1), "z")], 2)
    assert repr(list(graph.variables)) == "[(0, 0), (0, 1), (1, 'z')]"
    assert graph.add_factors(cells[None], ONES)[0].scope == ((0, 0), (0, 1))


@pytest.mark.parametrize("names", [[0, 1, 2], [1, 2, 0], ["a", "b", "c"], [0, 1, "c"]])
@pytest.mark.parametrize("form", [list, lambda rows: np.array(rows, object)])
def test_names_find_their_variables_in_any_order(names, form):
    graph = fg.FactorGraph()
    graph.add_variables(names[:2], 2)
    before = graph.copy()
    graph.add_variable(names[2], 2)
    assert (list(before.variables), list(graph.variables)) == (names[:2], names)
    for scopes in ([names[:2], names[1:]], [names[:0:-1], names[1::-1]], [names[::2]] * 2):
        assert [list(f.scope) for f in graph.add_factors(form(scopes), ONES)] == scopes
    for wrong in (-1, 3, 1.5, "0", None, 2**70, (0,)):
        assert wrong not in graph.variables
        with pytest.raises(fg.ModelError, match="there is no variable"):
            graph.add_factors(form([[names[0], names[1]], [names[2], wrong]]), ONES)
    with pytest.raises(fg.ModelError, match="already a variable"):
        graph.add_variable(names[1], 2)


@pytest.mark.parametrize("names", [[0, 1, 2], ["a", "b", "c"]])
def test_no_name_reaches_a_helper(names):
    graph = fg.FactorGraph()
    graph.add_variables(names, 2)
    graph.add_variables(range(10, 40), 2)
    fg.constraints.exactly(graph, list(graph.variables), 3)
    for wrong in ([39, None], np.array([40])):
        with pytest.raises(fg.ModelError, match="there is no variable"):
            fg.infer(graph).marginal_array(wrong)


@pytest.mark.parametrize("bulk", [False, True])
@pytest.mark.parametrize(
    ("scope", "table", "logs", "message"),
    [
        (["b", "c"], [[1, np.nan], [1, 1]], False, "NaN"),
        (["b", "c"], [[1, np.nan], [1, 1]], True, "NaN"),
        (["b", "c"], [[1, np.inf], [1, 1]], False, r"\+inf"),
        (["b", "c"], [[1, np.inf], [1, 1]], True, r"\+inf"),
        (["b", "c"], [[1, 1e200], [1, 1]], True, "limit"),
        (["b", "c"], [[1, -1], [1, 1]], False, "negative"),
        (["b", "c"], [1, 1, 1, 1], False, "shape"),
        (["b", "c"], [[1, 1], [1]], False, "rectangular"),
        (["b", "c"], ONES * 1j, False, "real numbers"),
        (["b", "c"], [["1", "1"], ["1", "1"]], False, "real numbers"),
        (["b", "c"], lambda b, c: None, False, "not a number"),
        (["b", "c"], lambda b: 1, False, "raised TypeError"),
        (["b", "b"], ONES, False, "twice"),
        (["b", "cc"], ONES, False, "did you mean 'c'"),
    ],
)
def test_a_bad_table_names_the_factor_and_leaves_the_graph_as_it_was(
    graph, bulk, scope, table, logs, message
):
    add = getattr(graph, "add_" + "log_" * logs + "factor" + "s" * bulk)
    arguments = ([["a", "b"], scope], [ONES, table]) if bulk else (scope, table)
    with pytest.raises(fg.ModelError, match=rf"factor ('new'|2) on \['b', .*{message}"):
        add(*arguments, name="new")
    assert (len(graph.factors), graph.groups) == (1, [])
    graph.add_factor(["b"], [1, 1], name="new")
    assert fg.infer(graph).log_z() == pytest.approx(math.log(48))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda g: g.add_variable("a", 2), "already"),
        (lambda g: g.add_variables(["x", "a"], 2), "already a variable 'a'"),
        (lambda g: g.add_variables(["x", "x"], 2), "twice"),
        (lambda g: g.add_variables("xy", 2), "list of names"),
        (lambda g: g.add_variables([("x", 1.5)], 2), "a str, an int or a tuple"),
        (lambda g: g.add_variable(True, 2), "a str, an int or a tuple"),
        (lambda g: g.add_variable("x", 0), "from 1"),
        (lambda g: g.add_variable("x", []), "from 1"),
        (lambda g: g.add_variable("x", "no"), "a count or a list"),
        (lambda g: g.add_variable("x", {"no", "yes"}), "a count or a list"),
        (lambda g: g.add_variable("x", [1, True]), "twice"),
        (lambda g: g.add_variable("x", [[1], [2]]), "hashable"),
        (lambda g: g.add_variable("x", [math.nan]), "NaN"),
        (lambda g: g.add_factor("a", [1, 1]), r"write \['a'\]"),
        (lambda g: g.add_factor(("a", "b"), ONES), r"write \['a', 'b'\]"),
        (lambda g: g.add_factor({"a", "b"}, ONES), "in order"),
        (lambda g: g.add_factor(["a"], [1, 1], name="prior"), "already"),
        (lambda g: g.add_factor(["a"], [1, 1], name=3), "must be a str"),
        (lambda g: g.add_factors("ab", [1, 1]), "list of lists"),
        (lambda g: g.add_factors(["a", "b"], [1, 1]), "each scope"),
        (lambda g: g.add_factors([["a"], ["b"]], np.ones((3, 2))), "one shared table"),
        (lambda g: g.add_factors([["a"], [("d", 1)]], [1, 1]), r"factor 2 .*\(3,\)"),
        (lambda g: g.add_factors([["a"], [("d", 1)]], [[1, 1]]), "2 tables"),
        (lambda g: g.factor("priro"), "did you mean 'prior'"),
    ],
)
def test_a_bad_call_is_refused_with_the_cause(graph, call, message):
    with pytest.raises(fg.ModelError, match=message):
        call(graph)
    assert repr(graph) == "FactorGraph(4 variables, 1 factors)"


def test_editing_an_array_that_went_in_or_came_out_changes_no_answer(graph):
    table, new = np.zeros((2, 2)), np.zeros((2, 2))
    factor = graph.add_log_factor(["a", "b"], table)
    group = graph.add_log_factors([["b", "c"]], table)
    graph.replace_log_factor(graph.add_log_factor(["a", "c"], table), new)
    p = fg.plan(graph).with_log_tables({group: new}).infer()
    handed_out = [
        p.marginal("a"),
        p.marginal_array(["a"]),
        p.factor_marginal(factor),
        p.expected_counts(group),
    ]
    for array in (table, new, factor.log_table, group.log_tables, *map(np.asarray, handed_out)):
        array[0] = 7
    for each in (p, fg.infer(graph)):
        assert each.log_z() == pytest.approx(math.log(48))
        np.testing.assert_allclose(each.marginal("a"), [0.25, 0.75])
        np.testing.assert_allclose(np.sum(each.factor_marginal(factor), axis=1), [0.25, 0.75])


def test_no_edit_changes_a_plan_or_a_posterior_that_exists(graph):
    edits = [
        lambda g: g.replace_factor("prior", [5, 1]),
        lambda g: g.add_factor(["b"], [2, 2]),
        lambda g: g.add_variable("e", 2),
        lambda g: fg.constraints.equal(g, ["a", "b"]),
        lambda g: g.remove_factor("prior"),
    ]
    for edit in edits:
        expected, plan, p = Brute(graph).log_z, fg.plan(graph), fg.infer(graph)
        edit(plan.graph)
        edit(graph)
        assert [plan.infer().log_z(), p.log_z()] == pytest.approx([expected] * 2)


@pytest.mark.parametrize(
    "clone",
    [fg.FactorGraph.copy, copy.copy, copy.deepcopy, lambda g: pickle.loads(pickle.dumps(g))],
)
def test_a_copy_is_independent_down_to_its_attrs(graph, clone):
    graph.attrs["notes"], graph.factor(0).attrs["notes"] = [], []
    twin = clone(graph)
    assert (twin.factors, dict(twin.variables)) == (graph.factors, dict(graph.variables))
    twin.attrs["notes"].append(1)
    twin.factor(0).attrs["notes"].append(1)
    twin.replace_factor(graph.factor(0), [1, 1])
    assert graph.attrs == graph.factor(0).attrs == {"notes": []}
    assert fg.infer(graph).log_z() == pytest.approx(math.log(48))


def test_the_networkx_graph_is_bipartite_even_where_names_collide(graph):
    factor = graph.add_factor(["a", "b"], ONES, name="a")
    network = graph.to_networkx()
    assert nx.is_bipartite(network)
    assert set(network[factor]) == {"a", "b"}
    assert [side for _, side in network.nodes(data="bipartite")] == [0, 0, 0, 0, 1, 1]


@pytest.mark.parametrize("names", [[0, 1, 2], [2, 0, 1], [0, 1, "a", 2]])
def test_an_integer_array_of_scopes_holds_names_and_not_positions(names):
    graph = fg.FactorGraph()
    for name in names:
        graph.add_variable(name, 2)
    for pair in ([1, 0], [0, 2]):
        assert graph.add_factors(np.array([pair], np.uint8), ONES)[0].scope == tuple(pair)
    for pair, message in [
        ([0, -1], "no variable -1"),
        ([0, 3], "no variable 3"),
        ([1, 1], "twice"),
    ]:
        with pytest.raises(fg.ModelError, match=message):
            graph.add_factors(np.array([pair]), ONES)


def test_a_labelled_table_is_never_read_against_its_labels(graph):
    pair = graph.add_factor(["a", "b"], [[1, 2], [3, 4]])
    joint = fg.infer(graph).joint(["b", "a"])
    series = pd.Series({"yes": 0.9, "no": 0.1})
    frame = pd.DataFrame([[1, 2], [3, 4]], ["no", "yes"], ["yes", "no"])
    for use in (
        lambda: graph.add_factor(["a"], series),
        lambda: graph.add_factor(["a", "b"], frame),
        lambda: graph.add_factor(["a", "b"], joint),
        lambda: graph.add_factors([["a"], ["b"]], series),
        lambda: graph.add_factors([["a"], ["b"]], frame),
        lambda: graph.add_factors([["a"], ["b"]], [[1, 1], series]),
        lambda: graph.replace_factor(pair, joint),
        lambda: fg.plan(graph).with_log_tables({pair: frame}),
    ):
        with pytest.raises(fg.ModelError, match="in the order"):
            use()
    assert np.exp(graph.add_factor(["a"], series[::-1]).log_table) == pytest.approx([0.1, 0.9])
    assert np.exp(graph.add_factor(["b", "a"], joint).log_table) == pytest.approx(np.asarray(joint))


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        (np.ones((3, 2)), r"factor 1 .* has shape \(3, 2\)"),
        (np.full((2, 3), -1.0), r"factor 1 .* at \[0, 0\] is negative"),
    ],
)
def test_a_fault_among_unlike_arrays_names_its_factor(second, cause):
    graph = fg.FactorGraph()
    graph.add_variable("a", 2)
    graph.add_variable("b", 3)
    with pytest.raises(fg.ModelError, match=cause):
        graph.add_factors([["a"], ["a", "b"]], [np.ones(2), second])
    table = np.arange(1.0, 7).reshape(3, 2).T
    group = graph.add_factors([["a"], ["a", "b"]], [np.ones(2), table])
    assert (group.log_tables[1] == np.log(table)).all()


def test_many_assignments_score_as_each_does_alone(monkeypatch):
    monkeypatch.setattr("factorgraph.graph.frozen_graph._TERMS_AT_ONCE", 100)
    graph, rng = fg.FactorGraph(), np.random.default_rng(0)
    graph.add_variables(range(12), 2)
    graph.add_log_factors([[v, v + 1] for v in range(11)], rng.normal(size=(11, 2, 2)))
    graph.add_sparse_factor([0, 5], {(0, 1): 3.0}, 0.5)
    posterior = fg.infer(graph, likelihoods={3: [1, 7]})
    for each in [*posterior.top_k(20), *posterior.sample(20, seed=0)]:
        assert each.log_score == pytest.approx(graph.log_score(each) + np.log(7) * each[3])


def test_the_scopes_of_all_factors_are_those_of_their_views():
    graph = fg.FactorGraph()
    graph.add_variables(list("abcdefghijklmnop"), 2)
    gone = graph.add_factor(["a"], [1, 2])
    fg.constraints.exactly(graph, list(graph.variables), 3)
    fg.constraints.equal(graph, list("abc"))
    graph.add_factor([], 2.0)
    graph.add_factor(["c", "b"], np.ones((2, 2)))
    graph.remove_factor(gone)
    assert list(scopes_of(graph).items()) == [(f.id, f.scope) for f in graph.factors]
