import math
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import factorgraph as fg
from factorgraph import constraints
from support.brute import Brute

PAIR = [[1.0, 2.0], [3.0, 5.0]]


def chain(count=4):
    graph = fg.FactorGraph()
    graph.add_variables(range(count), 2)
    graph.add_factor([0], [1, 3], name="prior")
    graph.add_factors([[i, i + 1] for i in range(count - 1)], PAIR, name="links")
    return graph


@settings(max_examples=40)
@given(
    st.lists(st.sampled_from(["add", "tie", "wide", "remove", "replace", "merge"]), max_size=10),
    st.integers(0, 99),
)
@pytest.mark.heavy
def test_any_run_of_edits_matches_a_plain_list_of_tables(edits, seed):
    rng, graph, expected = np.random.default_rng(seed), fg.FactorGraph(), {}
    graph.add_variables(range(7), 2)
    for edit in edits:
        old, pair, added = fg.infer(graph), rng.permutation(7)[:2].tolist(), []
        log_z = Brute(graph).log_z
        plain = [f for f in graph.factors if f.constraint is None]
        if edit == "add":
            added = [graph.add_factor(pair, rng.random((2, 2)))]
        elif edit == "tie":
            added = graph.add_factors([pair, pair[::-1]], rng.random((2, 2)))
        elif edit == "wide":
            added = [constraints.at_most(graph, rng.permutation(7), 3)]
        elif edit == "remove" and expected:
            id = rng.choice(list(expected))
            graph.remove_factor(id)
            del expected[id]
        elif edit == "replace" and plain:
            factor, table = plain[rng.integers(len(plain))], rng.normal(size=(2, 2))
            graph.replace_log_factor(factor, table)
            expected[factor.id] = (factor.scope, table)
        elif edit == "merge" and len(expected) < 5:
            before, graph = list(expected.values()), graph.merge(graph)
            expected.update(zip([f.id for f in graph.factors[len(before) :]], before, strict=True))
        expected.update({f.id: (f.scope, f.log_table) for f in added})
        assert old.log_z() == pytest.approx(log_z)
    assert [f.id for f in graph.factors] == list(expected)
    for id, (scope, table) in expected.items():
        assert graph.factor(id).scope == scope
        np.testing.assert_array_equal(graph.factor(id).log_table, table)
    truth, p = Brute(graph), fg.infer(graph)
    assert p.log_z() == pytest.approx(truth.log_z)
    assert p.entropy() == pytest.approx(truth.entropy())
    assert graph.log_score(p.map()) == pytest.approx(truth.scores[0])
    assert fg.infer(graph.expanded()).log_z() == pytest.approx(truth.log_z)


def test_a_removed_factor_frees_its_name_but_not_its_id():
    graph = chain()
    prior, old = graph.factor("prior"), fg.infer(graph)
    graph.remove_factor("prior")
    assert graph.add_factor([0], [1, 1], name="prior").id == 4
    for use in (graph.remove_factor, fg.infer(graph).factor_marginal, lambda f: f.log_table):
        with pytest.raises(fg.ModelError, match="has been removed"):
            use(prior)
    np.testing.assert_allclose(old.factor_marginal(prior), Brute(chain()).joint([0]))


def test_removing_a_constraint_takes_its_helpers_too():
    graph = chain(20)
    graph.remove_factor(constraints.exactly(graph, range(20), 4))
    assert fg.infer(graph, engine="chain").log_z() == pytest.approx(fg.infer(chain(20)).log_z())
    assert list(graph.expanded().variables) == list(range(20))


def test_removing_a_list_is_all_or_nothing():
    graph = chain()
    with pytest.raises(fg.ModelError, match="did you mean 'links'"):
        graph.remove_factor(["prior", "link"])
    assert len(graph.factors) == 4
    graph.remove_factor(["prior", graph.group("links")])
    assert (len(graph.factors), graph.groups) == (0, [])
    assert fg.infer(graph).log_z() == pytest.approx(4 * math.log(2))


@pytest.mark.parametrize(
    "edit", [lambda g, f: g.remove_factor(f), lambda g, f: g.replace_factor(f, np.eye(2))]
)
def test_a_factor_that_leaves_a_tie_no_longer_counts_in_its_group(edit):
    graph = chain()
    links = graph.group("links")
    edit(graph, links[1])
    truth = Brute(graph)
    assert [f.id for f in links] == [1, 3]
    np.testing.assert_allclose(links.log_tables, np.log(PAIR))
    np.testing.assert_allclose(
        fg.infer(graph).expected_counts(links), truth.joint([0, 1]) + truth.joint([2, 3])
    )


def test_replacing_a_group_keeps_its_form():
    graph = chain()
    own = graph.add_factors([[0], [1], [2]], [[1, 2], [3, 4], [5, 6]])
    graph.remove_factor(own[0])
    graph.replace_log_factor(own, [7, 8])
    graph.replace_factor("links", lambda a, b: 1 + (a == b))
    np.testing.assert_array_equal(own.log_tables, [[7, 8], [7, 8]])
    np.testing.assert_allclose(graph.factor(3).log_table, np.log([[2, 1], [1, 2]]))
    assert fg.infer(graph).expected_counts(own).shape == (2, 2)
    with pytest.raises(fg.ModelError, match="one table"):
        graph.replace_factor("links", np.ones((3, 2, 2)))


def test_a_bad_replacement_names_the_factor_and_changes_nothing():
    graph = chain()
    rule = constraints.equal(graph, [0, 1])
    with pytest.raises(fg.ModelError, match=r"'prior'.*negative"):
        graph.replace_factor("prior", [1, -1])
    with pytest.raises(fg.ModelError, match="remove it"):
        graph.replace_factor(rule, PAIR)
    np.testing.assert_allclose(graph.factor("prior").log_table, np.log([1, 3]))


def test_merging_aligns_states_by_label_and_carries_constraints():
    first, second = fg.FactorGraph(), fg.FactorGraph()
    first.add_variables(list("xab"), ["no", "yes"])
    first.add_factor(["a", "x"], PAIR)
    second.add_variables(list("abcdefg"), ["yes", "no"])
    links = second.add_factors([["a", "b"], ["b", "a"], ["b", "c"], ["c", "d"]], PAIR)
    rule = constraints.exactly(second, list("gbadcef"), 2, state="yes")
    merged = first.merge(second)
    assert list(merged.variables) == list("xabcdefg")
    assert len(first.factors) == 1
    rows = Brute(merged).rows
    assert len(rows) == 2 * math.comb(7, 2)
    for labels, score in rows:
        parts = [g.log_score({name: labels[name] for name in g.variables}) for g in (first, second)]
        assert score == pytest.approx(sum(parts))
    assert fg.infer(merged).log_z() == pytest.approx(Brute(merged).log_z)
    assert [f.scope for f in merged.group(links)] == [("a", "b"), ("b", "a")]
    merged.remove_factor(rule)
    assert len(merged.factors) == 5


def test_factors_of_both_graphs_find_their_own_versions_in_a_merge():
    first, second = chain(), chain()
    second.replace_factor("prior", [7, 1])
    first.attrs, second.attrs = {"by": "first"}, {"by": "second", "more": [1]}
    second.factor("prior").attrs["note"] = second.variables[0].attrs["note"] = "kept"
    with pytest.raises(fg.ModelError, match="prefix="):
        first.merge(second)
    merged = first.merge(second, prefix="b.")
    assert merged.factor(first.factor("prior")).name == "prior"
    assert merged.factor(second.factor("prior")).name == "b.prior"
    assert merged.group(second.group("links")).name == "b.links"
    assert merged.factor("b.prior").attrs == merged.variables[0].attrs == {"note": "kept"}
    assert merged.attrs == {"by": "first", "more": [1]}


def test_merging_refuses_other_states():
    other = fg.FactorGraph()
    other.add_variable(1, 3)
    with pytest.raises(fg.ModelError, match="variable 1 has the states 0, 1 in one"):
        chain().merge(other)
    with pytest.raises(fg.ModelError, match="FactorGraph"):
        chain().merge([other])


def test_groups_are_found_again_after_pickling():
    graph = chain()
    twin = pickle.loads(pickle.dumps(graph))
    assert [(g.name, g.tied, len(g)) for g in twin.groups] == [("links", True, 3)]
    np.testing.assert_array_equal(
        fg.infer(twin).expected_counts(graph.groups[0]), fg.infer(graph).expected_counts("links")
    )


def test_a_factor_of_another_graph_is_refused():
    graph, other = chain(), fg.FactorGraph()
    other.add_variable("a", 2)
    for stranger in (other.add_factor(["a"], [1, 2]), other.add_factors([["a"]] * 9, [1, 2])):
        with pytest.raises(fg.ModelError, match="not in this graph"):
            graph.remove_factor(stranger)
    with pytest.raises(fg.ModelError, match="use group"):
        graph.factor("links")
    with pytest.raises(fg.ModelError, match="use factor"):
        graph.group("prior")
    with pytest.raises(fg.ModelError, match="expected a Factor"):
        graph.remove_factor(None)


def test_factors_added_to_sibling_copies_stay_apart():
    base = chain()
    left, right = base.copy(), pickle.loads(pickle.dumps(base))
    ours, theirs = left.add_factor([0], [1, 9]), right.add_factor([0], [9, 1])
    assert ours.id == theirs.id
    with pytest.raises(fg.ModelError, match="not in this graph"):
        left.remove_factor(theirs)
    for merged in (
        left.merge(right, prefix="r"),
        chain().merge(left, prefix="l").merge(right, prefix="r"),
    ):
        for factor in (ours, theirs):
            assert merged.factor(factor).log_table.tolist() == factor.log_table.tolist()


def test_a_graph_that_is_built_again_knows_only_exact_twins():
    first, again = chain(), chain()
    assert again.group(first.group("links")).name == "links"
    again.replace_factor("prior", [1, 4])
    with pytest.raises(fg.ModelError, match="not in this graph"):
        again.factor(first.factor("prior"))


def test_a_removed_group_is_refused():
    graph = chain()
    links, before = graph.group("links"), fg.infer(graph)
    graph.remove_factor(links)
    assert before.expected_counts(links).sum() == pytest.approx(3)
    for use in (fg.infer(graph).expected_counts, graph.remove_factor):
        with pytest.raises(fg.ModelError, match="has been removed"):
            use(links)


def test_a_tied_group_without_factors_keeps_its_shape(tmp_path):
    fg.write(chain(1), tmp_path / "one.json")
    for graph in (chain(1), fg.read(tmp_path / "one.json")):
        posterior = fg.plan(graph).with_log_tables({"links": PAIR}).infer()
        assert posterior.expected_counts("links").tolist() == [[0, 0], [0, 0]]
        assert posterior.log_z() == pytest.approx(math.log(4))
