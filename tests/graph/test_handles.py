"""A handle names one factor of one graph, and notes belong to one graph."""

import copy
import pickle

import numpy as np
import pytest

import factorgraph as fg
from support.graphs import binary


@pytest.mark.parametrize("grouped", [False, True])
def test_the_first_factors_of_two_graphs_are_two_keys(grouped):
    a, b = binary("x"), binary("x")
    fa, fb = (
        g.add_factors([["x"]], [1, 1]) if grouped else g.add_factor(["x"], [1, 1]) for g in (a, b)
    )
    plan = fg.plan(a.merge(b)).with_log_tables({fa: np.log([1, 9]), fb: np.log([1, 4])})
    assert plan.infer().marginal("x")[1] == pytest.approx(36 / 37)


def test_a_factor_equals_itself_in_copies_and_pickles_but_not_its_siblings_later_ones():
    graph = binary("x", ("x", [1, 2]))
    twins = [graph.copy(), pickle.loads(pickle.dumps(graph)), copy.deepcopy(graph)]
    assert len({graph.factor(0), *(twin.factor(0) for twin in twins)}) == 1
    assert len({g.add_factor(["x"], [1, 3]) for g in (graph, *twins)}) == 4


def test_two_keys_for_one_factor_are_refused():
    graph = binary("x")
    factor = graph.add_factor(["x"], [1, 1], name="f")
    with pytest.raises(fg.ModelError, match="are the same here"):
        fg.plan(graph).with_log_tables({factor: [0, 1], "f": [0, 2]})


def test_a_handle_that_a_merge_with_a_copy_has_doubled_is_refused():
    graph = binary("x", ("x", [1, 2]))
    both = graph.merge(graph.copy())
    with pytest.raises(fg.ModelError, match="merged with its copy"):
        both.factor(graph.factor(0))
    later = both.merge(binary("x"))
    assert [later.factor(factor).id for factor in both.factors] == [0, 1]


def test_notes_written_through_a_plan_or_after_it_stay_apart():
    graph = binary("x", ("x", [1, 2]))
    holders = [lambda g: g, lambda g: g.factor(0), lambda g: g.variables["x"]]
    for holder in holders:
        holder(graph).attrs["tags"] = ["old"]
    plan = fg.plan(graph)
    for holder in holders:
        holder(plan.graph).attrs["tags"].append("through the plan")
        holder(graph).attrs["tags"].append("later")
        assert holder(graph).attrs == {"tags": ["old", "later"]}
        assert holder(plan.graph).attrs == {"tags": ["old"]}
        assert holder(fg.plan(graph).graph).attrs == {"tags": ["old", "later"]}


def test_a_note_may_hold_itself():
    graph = binary("x")
    graph.attrs["loop"] = loop = []
    loop.append(loop)
    kept = fg.plan(graph).graph.attrs["loop"]
    assert kept[0] is kept
    assert fg.infer(graph).log_z() == pytest.approx(np.log(2))


def test_any_iterable_of_factors_is_a_list_of_them():
    graph = binary("xy", ("x", [1, 3]), ("xy", [[1, 2], [3, 4]]), ("y", [1, 1]))
    for asked in (fg.infer(graph), fg.plan(graph).infer_batch([{}])):
        expected = asked.expected_counts(list(graph.factors))
        for factors, count in [
            (graph.factors, 3),
            (graph.factors[:2], 2),
            (iter(graph.factors), 3),
        ]:
            np.testing.assert_equal(asked.expected_counts(factors), expected[:count])


def test_a_tuple_is_a_scope_unless_it_names_a_variable():
    graph = binary([0, 1, 2])
    assert [f.scope for f in graph.add_factors([(0, 1), (1, 2)], np.eye(2))] == [(0, 1), (1, 2)]
    graph.add_variable((0, 1), 2)
    with pytest.raises(fg.ModelError, match="for one variable"):
        graph.add_factors([(0, 1), (1, 2)], np.eye(2))
