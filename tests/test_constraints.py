import itertools
import json
import math
import operator
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import factorgraph as fg
from factorgraph import constraints
from support.brute import Brute

ENGINES = ["auto", "enumerate", "elimination", "shafer-shenoy", "hugin", "conditioning"]

# kind -> how to add it, and whether it holds given which variables are on
RULES = {
    "exactly": (constraints.exactly, lambda on, k: sum(on) == k),
    "at least": (constraints.at_least, lambda on, k: sum(on) >= k),
    "at most": (constraints.at_most, lambda on, k: sum(on) <= k),
    "parity": (
        lambda g, scope, k, **options: constraints.parity(g, scope, odd=k % 2, **options),
        lambda on, k: sum(on) % 2 == k % 2,
    ),
    "all": (
        lambda g, s, k, **options: constraints.logical_and(g, s, **options),
        lambda on, k: all(on),
    ),
    "any": (
        lambda g, s, k, **options: constraints.logical_or(g, s, **options),
        lambda on, k: any(on),
    ),
    "and": (
        lambda g, s, k, **options: constraints.logical_and(g, s[:-1], output=s[-1], **options),
        lambda on, k: all(on[:-1]) == on[-1],
    ),
    "or": (
        lambda g, s, k, **options: constraints.logical_or(g, s[:-1], output=s[-1], **options),
        lambda on, k: any(on[:-1]) == on[-1],
    ),
}
GATES = {"exactly": operator.eq, "at_least": operator.ge, "at_most": operator.le}
RULES |= {
    f"{name} gate": (
        lambda g, s, k, name=name, **options: getattr(constraints, name)(
            g, s[:-1], min(k, len(s) - 1), output=s[-1], **options
        ),
        lambda on, k, test=test: test(sum(on[:-1]), min(k, len(on) - 1)) == on[-1],
    )
    for name, test in GATES.items()
}


def bits(count):
    graph = fg.FactorGraph()
    graph.add_variables(range(count), 2)
    return graph


@pytest.mark.parametrize("count", [1, 2, 5, 8])
@pytest.mark.parametrize("kind", RULES)
def test_each_rule_allows_just_what_it_says_with_one_completion(kind, count):
    add, holds = RULES[kind]
    count += count == 1 and kind.endswith(("and", "or", "gate"))
    for k in range(count + 1):
        graph = bits(count)
        table = add(graph, list(range(count)), k).log_table
        allowed = [holds(on, k) for on in itertools.product([False, True], repeat=count)]
        np.testing.assert_array_equal(table.ravel(), np.where(allowed, 0, -np.inf))
        assert math.exp(fg.infer(graph).log_z()) == pytest.approx(sum(allowed))


@st.composite
def constrained(draw):
    """A graph with wide constraints, and its twin in which each is one function factor."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    graph, twin, names = fg.FactorGraph(), fg.FactorGraph(), list("abcdefgh")
    for name in names:
        states = ["on", "off", "odd"] if name == "c" else rng.permutation(["on", "off"])
        table = rng.random(len(states))
        for each in (graph, twin):
            each.add_variable(name, states)
            each.add_factor([name], table)
    for kind in draw(st.lists(st.sampled_from(sorted(RULES)), min_size=1, max_size=2)):
        (add, holds), scope = RULES[kind], rng.permutation(names)[:7].tolist()
        k, state = rng.integers(8), {name: rng.choice(["on", "off"]) for name in scope}
        add(graph, scope, k, state=state)
        wanted = np.array([state[name] for name in scope])
        twin.add_factor(scope, lambda *labels, h=holds, k=k, w=wanted: h(list(w == labels), k))
    for each in (graph, twin):  # a variable after the helpers
        each.add_variable("z", 2)
        each.add_factor(["a", "z"], [[1, 2], [3, 5]])
    return graph, twin, rng


@settings(max_examples=25)
@given(constrained(), st.sampled_from(ENGINES))
@pytest.mark.heavy
def test_every_query_is_right_with_helpers(case, engine):
    graph, twin, rng = case
    evidence, names = {"b": "on"}, list(twin.variables)
    truth, p = Brute(twin, evidence), fg.infer(graph, evidence, engine=engine)
    assert p.log_z() == pytest.approx(truth.log_z)
    if not truth.rows:
        with pytest.raises(fg.ImpossibleEvidence, match=r"rules? out"):
            p.map()
        return
    assert list(p.marginals()) == list(p.map()) == names
    for name in names:
        np.testing.assert_allclose(p.marginal(name), truth.joint([name]), atol=1e-12)
    assert [each.log_score for each in p.top_k(6)] == pytest.approx(truth.scores[:6])
    assert len({tuple(each.values()) for each in p.top_k(6)}) == len(truth.scores[:6])
    assert p.entropy() == pytest.approx(truth.entropy(), abs=1e-9)
    np.testing.assert_allclose(p.joint(["h", "c"]), truth.joint(["h", "c"]), atol=1e-12)
    for asked in (["c", "e"], names[:-1]):
        best = truth.log_z + math.log(truth.joint(asked).max())
        assert p.marginal_map(asked).log_score == pytest.approx(best)
    samples = p.sample(5, seed=0)
    assert np.asarray(samples).shape == (5, len(names))
    for sample in samples:
        assert sample.log_score == pytest.approx(twin.log_score(sample))
        assert p.log_prob(sample) == pytest.approx(sample.log_score - truth.log_z, abs=1e-9)
    for _ in range(10):
        state = {name: v.states[rng.integers(len(v.states))] for name, v in twin.variables.items()}
        assert graph.log_score(state) == pytest.approx(twin.log_score(state))
    ordered = fg.infer(graph, evidence, engine="hugin", order=rng.permutation(names))
    assert ordered.log_z() == pytest.approx(truth.log_z)


@settings(max_examples=10)
@given(constrained())
def test_expanding_names_the_helpers_and_changes_no_answer(case):
    graph, twin, _ = case
    plain = graph.expanded()
    assert list(plain.variables)[:10] == [*twin.variables, "helper 0"]
    assert [(f.id, f.constraint) for f in plain.factors] == [
        (i, None) for i in range(len(plain.factors))
    ]
    assert fg.infer(plain).log_z() == pytest.approx(fg.infer(twin).log_z())


@pytest.mark.parametrize("k", [10, 190])
@pytest.mark.heavy
def test_exactly_k_of_two_hundred_is_exact_and_narrow(k):
    graph = bits(200)
    constraints.exactly(graph, range(200), k)
    p = fg.infer(graph)
    assert p.log_z() == pytest.approx(math.log(math.comb(200, k)))
    np.testing.assert_allclose(p.marginal_array()[:, 1], k / 200)
    assert (np.asarray(p.sample(20, seed=0)).sum(axis=1) == k).all()
    assert fg.plan(graph).operations < 1e6


@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.heavy
def test_helpers_keep_a_users_order_and_marginal_map_narrow(way):
    graph, rng = bits(200), np.random.default_rng(0)
    graph.add_factors([[i, i + 1] for i in range(199)], rng.random((199, 2, 2)))
    constraints.exactly(graph, range(200), 10)
    ordered = fg.plan(graph, engine="hugin", order=range(200)[::way])
    p = fg.infer(graph)
    assert ordered.width <= 3
    assert ordered.infer().log_z() == pytest.approx(p.log_z())
    assert p.marginal_map(range(200)).log_score == pytest.approx(p.map().log_score)


def test_a_constraint_has_a_marginal_and_a_cycle_through_it_is_named():
    graph = bits(7)
    graph.add_factor([0, 6], [[1, 2], [3, 4]])
    factor = constraints.parity(graph, range(7))
    expected = Brute(graph).joint(range(7))
    np.testing.assert_allclose(fg.infer(graph).factor_marginal(factor), expected, atol=1e-15)
    with pytest.raises(fg.EngineError, match=r"has the cycle (0 - 6 - 0|6 - 0 - 6); use auto"):
        fg.infer(graph, engine="tree")


def test_a_constraint_is_one_factor_on_named_variables():
    graph = bits(30)
    factor = constraints.at_most(graph, range(30), 3, name="few")
    after = graph.add_factor([0], [1, 2])
    for each in (graph, pickle.loads(pickle.dumps(graph))):
        assert list(each.factors) == [factor, after]
        assert each.factor("few").scope == tuple(each.variables) == tuple(range(30))
        assert each.to_networkx().number_of_nodes() == 32
    assert "at most 3" in repr(factor)
    with pytest.raises(fg.TooExpensive, match="expanded"):
        _ = factor.log_table
    with pytest.raises(fg.ModelError, match="no factor 1"):
        graph.factor(1)
    with pytest.raises(fg.ModelError, match="constraint"):
        fg.plan(graph).with_log_tables({factor: [[0, 0], [0, 0]]})
    with pytest.raises(fg.ModelError, match="joint"):
        fg.infer(graph).expected_counts(factor)


def test_comparisons_go_by_label():
    states = {"a": ["r", "g", "b"], "b": ["b", "r"], "c": ["g", "b", "y", "r"]}
    rules = [
        (constraints.equal, "abc", lambda *labels: len(set(labels)) == 1),
        (constraints.different, "ca", lambda c, a: c != a),
        (constraints.all_different, "abc", lambda *labels: len(set(labels)) == 3),
    ]
    for add, scope, holds in rules:
        graph = fg.FactorGraph()
        for name, labels in states.items():
            graph.add_variable(name, labels)
        twin = graph.copy()
        expected = twin.add_factor(list(scope), holds).log_table
        np.testing.assert_array_equal(add(graph, list(scope)).log_table, expected)
        assert fg.infer(graph).log_z() == pytest.approx(Brute(twin).log_z)


@pytest.mark.heavy
def test_all_different_counts_latin_squares():
    graph, cells = fg.FactorGraph(), np.arange(16).reshape(4, 4)
    graph.add_variables(cells.ravel(), 4)
    for line in (*cells, *cells.T):
        constraints.all_different(graph, line)
    assert math.exp(fg.infer(graph).log_z()) == pytest.approx(576)


@pytest.mark.parametrize(
    ("add", "message"),
    [
        (lambda g: constraints.exactly(g, [0, 1], 3), "never hold"),
        (lambda g: constraints.at_most(g, [0, 1], -1), "whole number"),
        (lambda g: constraints.at_least(g, [0, 1], 1.5), "whole number"),
        (lambda g: constraints.parity(g, [0, 0]), r"'even parity' on \[0, 0\].*twice"),
        (lambda g: constraints.parity(g, [0, 9]), "no variable 9"),
        (lambda g: constraints.parity(g, []), "1 or more"),
        (lambda g: constraints.parity(g, [0, "word"]), "state="),
        (lambda g: constraints.parity(g, ["word"], state="ys"), "did you mean 'yes'"),
        (lambda g: constraints.parity(g, [0, 1], state={0: 1}), "no label for 1"),
        (lambda g: constraints.parity(g, [0], name="taken"), "already"),
        (lambda g: constraints.logical_or(g, [], output=0), "2 or more"),
        (lambda g: constraints.different(g, [0, 1, 2]), "all_different"),
        (lambda g: constraints.equal(g, [0, "word"]), "in common"),
        (lambda g: constraints.equal([0, 1], g), "FactorGraph first"),
    ],
)
def test_a_bad_constraint_is_refused_and_leaves_the_graph_as_it_was(add, message):
    graph = bits(3)
    graph.add_variable("word", ["yes", "no"])
    graph.add_factor([0], [1, 2], name="taken")
    with pytest.raises(fg.ModelError, match=message):
        add(graph)
    assert (len(graph.expanded().variables), len(graph.expanded().factors)) == (4, 1)


def test_huge_constraints_are_refused_before_they_are_built():
    graph = bits(10_000)
    with pytest.raises(fg.TooExpensive, match="cells"):
        constraints.exactly(graph, range(10_000), 5000)
    with pytest.raises(fg.TooExpensive, match="pairs"):
        constraints.all_different(graph, range(10_000))


def test_enumeration_counts_no_helper():
    graph = fg.FactorGraph()
    graph.add_variables(range(14), 2)
    constraints.exactly(graph, range(14), 5)
    posterior = fg.infer(graph, engine="enumerate", memory_limit=2**23)
    assert posterior.log_z() == pytest.approx(math.log(math.comb(14, 5)))
    assert posterior.marginal_array()[:, 1] == pytest.approx(5 / 14)
    with pytest.raises(fg.ModelError, match="odd must be True or False"):
        constraints.parity(graph, range(14), odd="even")


def fault_tree():
    graph = bits(40)
    graph.add_factors([[i] for i in range(40)], [0.9, 0.1])
    graph.add_variables(["vote", "both", "top"], [False, True])
    constraints.at_least(graph, range(38), 5, output="vote", name="five")
    constraints.logical_and(graph, [38, 39], output="both")
    constraints.logical_or(graph, ["vote", "both"], output="top")
    return graph


def test_a_fault_tree_is_a_network_whose_gates_mark_their_outputs(tmp_path):
    graph = fault_tree()
    vote = sum(math.comb(38, k) * 0.1**k * 0.9 ** (38 - k) for k in range(5, 39))
    fg.write(graph, tmp_path / "tree.json")
    for each in (graph, fg.read(tmp_path / "tree.json"), pickle.loads(pickle.dumps(graph))):
        gates = {f.constraint: f.attrs["child"] for f in each.factors if f.constraint}
        assert gates == {"at least 5": "vote", "and": "both", "or": "top"}
        assert fg.infer(each).marginal("top")[True] == pytest.approx(1 - (1 - vote) * 0.99)
        assert fg.infer(each.do({"vote": False})).marginal("top")[True] == pytest.approx(0.01)
        assert fg.infer(each.do({"top": True})).marginal(0)[1] == pytest.approx(0.1)
        assert each.independent(0, 39)
        assert not each.independent(0, 39, given="top")


def test_every_constraint_with_an_output_marks_it():
    graph = bits(2)
    graph.add_variables(["sum", "twice"], 3)
    assert constraints.total(graph, [0, 1], output="sum").attrs == {"child": "sum"}
    doubling = constraints.function(graph, [0], output="twice", of=lambda x: 2 * x)
    assert doubling.attrs == {"child": "twice"}


def test_an_output_with_two_ways_of_being_off_is_not_derived():
    graph = bits(3)
    graph.add_variable("out", 3)
    assert constraints.at_least(graph, range(3), 2, output="out", state=1).attrs == {}
    assert np.asarray(fg.infer(graph).marginal("out")) == pytest.approx([1 / 3] * 3)


@pytest.mark.heavy
def test_a_gate_is_linear_in_its_inputs_and_a_huge_one_is_refused():
    graph = bits(10_001)
    with pytest.raises(fg.TooExpensive, match="entries"):
        constraints.at_least(graph, range(10_000), 5000, output=10_000)
    assert not graph.factors
    constraints.at_least(graph, range(10_000), 9_999, output=10_000)
    assert fg.infer(graph, {10_000: 1}).log_z() == pytest.approx(math.log(10_001))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"moves": [0, 1, 0, 1, 1, 2]}, "a state that the next step lacks"),
        ({"moves": [0, 1]}, "moves must have 6 entries"),
        ({"widths": []}, "widths must have 1 entries"),
        ({"widths": [0]}, "a state between each two"),
        ({"caption": 3}, "caption must be text"),
    ],
)
def test_a_damaged_gate_in_a_file_is_refused(tmp_path, change, message):
    graph, path = bits(3), tmp_path / "gate.json"
    constraints.logical_or(graph, [0, 1], output=2)
    fg.write(graph, path)
    document = json.loads(path.read_text())
    assert document["kinds"][0]["moves"] == [0, 1, 0, 1, 1, 1]
    document["kinds"][0] |= change
    path.write_text(json.dumps(document))
    with pytest.raises(fg.FormatError, match=message):
        fg.read(path)


def test_a_gate_goes_to_a_file_as_its_chain(tmp_path):
    graph = bits(20)
    constraints.logical_or(graph, range(19), output=19)
    fg.write(graph, tmp_path / "gate.uai")
    assert (tmp_path / "gate.uai").stat().st_size < 2000
    assert fg.infer(fg.read(tmp_path / "gate.uai")).log_z() == pytest.approx(19 * math.log(2))
