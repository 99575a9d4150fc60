"""`independent` and `do`, against brute force and pyAgrum."""

import importlib
import itertools

import numpy as np
import pytest

import factorgraph as fg
from factorgraph import constraints, models
from support.brute import Brute
from support.graphs import binary, grid
from support.networks import as_pyagrum, network

COIN, NOISY = [0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]]
GATE = [NOISY, [[0.3, 0.7], [0.6, 0.4]]]


def collider():
    return binary("abc", ("a", COIN), ("b", COIN), ("abc", GATE))


def triples(names, seed, count=40):
    rng = np.random.default_rng(seed)
    for _ in range(count):
        a, b, *given = (names[i] for i in rng.permutation(len(names))[: rng.integers(2, 6)])
        yield a, b, given


def numbers_are_independent(brute, a, b, given):
    joint = brute.joint([*given, a, b])
    apart = joint.sum(-1, keepdims=True) * joint.sum(-2, keepdims=True)
    return np.allclose(joint * joint.sum((-1, -2), keepdims=True), apart, rtol=1e-11, atol=0)


@pytest.mark.parametrize(
    "graph", [grid(2, 4), *(network(7, seed, parents=2, marked=seed % 2) for seed in range(4))]
)
def test_on_random_tables_the_numbers_are_independent_just_where_it_says(graph):
    brute = Brute(graph)
    for a, b, given in triples(list(graph.variables), 0):
        assert graph.independent(a, b, given) == numbers_are_independent(brute, a, b, given)


@pytest.mark.parametrize("seed", range(3))
def test_independent_agrees_with_pyagrum(seed):
    graph = network(25, seed, parents=2)
    theirs = as_pyagrum(pytest.importorskip("pyagrum"), graph)
    for a, b, given in triples(range(25), seed, 150):
        expected = theirs.isIndependent([str(a)], [str(b)], list(map(str, given)))
        assert graph.independent(a, b, given) == expected


def test_independent_takes_one_name_or_several():
    graph = grid(1, 4)
    assert graph.independent((0, 0), [(0, 2), (0, 3)], given=(0, 1))
    assert not graph.independent({(0, 0), (0, 3)}, (0, 2), given=[(0, 1)])
    assert not graph.independent((0, 0), (0, 0))


def test_an_edit_that_ends_the_network_ends_d_separation():
    graph = collider()
    assert graph.independent("a", "b")
    assert not graph.independent("a", "b", given=["c"])
    graph.add_factor(["c"], [1, 3])
    assert not graph.independent("a", "b")


@pytest.mark.parametrize("seed", range(4))
def test_do_gives_the_truncated_product(seed):
    graph, chosen = network(6, seed, zeros=0.2, marked=seed % 2), {2: 1, 4: 0}
    expected = np.zeros([2] * 6)
    for states in itertools.product(range(2), repeat=6):
        if all(states[v] == s for v, s in chosen.items()):
            rest = [f for f in graph.factors if f.scope[-1] not in chosen]
            logs = [f.log_table[tuple(states[v] for v in f.scope)] for f in rest]
            expected[states] = np.exp(sum(logs))
    for result in (graph.do(chosen), graph.do({4: 1}).do(chosen)):
        assert np.asarray(fg.infer(result).joint(range(6))) == pytest.approx(expected, abs=1e-14)
    assert [f.scope[-1] for f in graph.factors] == list(range(6))


@pytest.mark.parametrize("seed", range(3))
def test_do_agrees_with_pyagrum(seed):
    gum = pytest.importorskip("pyagrum")
    graph = network(9, seed)
    causal = gum if hasattr(gum, "CausalModel") else importlib.import_module("pyagrum.causal")
    model = causal.CausalModel(as_pyagrum(gum, graph))
    _, effect, _ = causal.causalImpact(model, on="8", doing="3", values={"3": "1"})
    assert list(fg.infer(graph.do({3: 1})).marginal(8)) == pytest.approx(effect.tolist())


@pytest.mark.parametrize(
    ("edit", "flaw"),
    [
        (lambda g: g.add_factor(["c"], COIN), "one more than a table for each variable"),
        (lambda g: g.add_variable("d", 2), "'d' has no table of its own"),
        (lambda g: g.replace_factor(0, [1, 1]), "sums to 2 over 'a'"),
        (lambda g: g.factor(2).attrs.update(child="a"), "marked as the table of 'a'"),
        (lambda g: fg.constraints.parity(g, ["a", "b"]), "is a constraint, and one more"),
        (
            lambda g: (g.remove_factor(2), fg.constraints.at_most(g, ["a", "b", "c"], 2)),
            "is a constraint that does not determine 'c'",
        ),
        (lambda g: g.replace_factor(0, [0.5, 0.48]), "sums to 0.98 over 'a'"),
        (lambda g: (g.remove_factor(0), g.add_factor(["c", "a"], NOISY)), "without a cycle"),
    ],
)
def test_do_says_why_a_graph_is_no_network(edit, flaw):
    graph = collider()
    graph.do({"a": 0})
    edit(graph)
    with pytest.raises(fg.ModelError, match=f"do needs a Bayesian network.*{flaw}"):
        graph.do({"a": 0})


@pytest.mark.parametrize("third", [0.333333, 0.3333, 0.33])
def test_a_network_with_rounded_rows_is_one(third):
    graph = binary("bc", ("b", COIN))
    graph.add_variable("a", 3)
    graph.add_factor(["a"], [third] * 3)
    graph.add_factor(["a", "b", "c"], [*GATE, NOISY])
    assert graph.independent("a", "b")
    assert not graph.independent("a", "b", given="c")
    assert fg.infer(graph.do({"b": 1})).marginal("c")[1] == pytest.approx((0.8 + 0.4 + 0.8) / 3)


def determined(add, inputs):
    """Independent inputs, a variable "y" that `add` ties to them, and a noisy reading of that."""
    graph = binary(inputs + "yz", *((name, [0.7, 0.3]) for name in inputs), ("yz", NOISY))
    add(graph, list(inputs))
    return graph


DETERMINED = {
    "or": lambda g, xs: constraints.logical_or(g, xs, output="y"),
    "and": lambda g, xs: constraints.logical_and(g, xs, output="y"),
    "parity, child first": lambda g, xs: constraints.parity(g, ["y", *xs]),
    "parity, child within": lambda g, xs: constraints.parity(g, [xs[0], "y", *xs[1:]], odd=True),
    "function": lambda g, xs: constraints.function(g, xs, output="y", of=max),
    "noisy-OR": lambda g, xs: g.add_factor([*xs, "y"], models.NoisyOr([0.6] * len(xs))),
    "sparse, child first": lambda g, xs: g.add_sparse_factor(
        ["y", *xs], {(0, *[0] * len(xs)): 0.9, (1, *[0] * len(xs)): 0.1}, default=0.5
    ),
}


@pytest.mark.parametrize("inputs", ["ab", "abcdefg"])  # the wider constraints have helpers
@pytest.mark.parametrize("kind", DETERMINED)
def test_a_network_goes_by_content_whatever_the_kind(kind, inputs, tmp_path):
    graph = determined(DETERMINED[kind], inputs)
    assert graph.independent("a", "b")
    assert not graph.independent("a", "b", given="z")
    forced = graph.do({"y": 1})
    assert forced.independent("a", "z")
    assert list(fg.infer(forced.do({"b": 0})).marginal("a")) == pytest.approx([0.7, 0.3])
    assert list(fg.infer(forced).marginal("z")) == pytest.approx(NOISY[1])
    fg.write(graph, tmp_path / "m.bif")
    twin = fg.read(tmp_path / "m.bif")
    assert twin.factor("y").scope == (*inputs, "y")
    expected = fg.infer(graph, {"z": 1, "b": 0}).marginal_array()
    assert fg.infer(twin, {"z": "1", "b": "0"}).marginal_array() == pytest.approx(expected)


@pytest.mark.parametrize("inputs", ["ab", "abcdefg"])
def test_a_constraint_that_leaves_a_choice_or_none_is_no_table(inputs):
    graph = determined(lambda g, xs: constraints.exactly(g, [*xs, "y"], 1), inputs)
    assert not graph.independent("a", "b")
    with pytest.raises(fg.ModelError, match="is a constraint that does not determine 'y'"):
        graph.do({"a": 0})


@pytest.mark.parametrize("scope", ["abc", "bac", "cba"])
def test_equal_is_a_table_for_each_copy(scope, tmp_path):
    graph = binary("abcde", ("a", [0.7, 0.3]), ("d", COIN), ("cde", GATE))
    constraints.equal(graph, list(scope))
    assert graph.independent("b", "d")
    assert fg.infer(graph.do({"a": 1})).marginal("c")[1] == pytest.approx(1)
    fg.write(graph, tmp_path / "m.net")
    twin = fg.infer(fg.read(tmp_path / "m.net"), {"e": "1"})
    assert list(twin.marginal("b")) == pytest.approx(list(fg.infer(graph, {"e": 1}).marginal("b")))
    with pytest.raises(fg.ModelError, match="does not say which causes which"):
        graph.do({"b": 1})


def test_equal_is_no_table_for_a_copy_that_lacks_a_state():
    graph = binary("bd", ("d", COIN))
    graph.add_variable("a", 3)
    graph.add_factor(["a"], [0.2, 0.3, 0.5])
    constraints.equal(graph, ["a", "b"])
    with pytest.raises(fg.ModelError, match="does not determine 'b'"):
        graph.do({"d": 0})
