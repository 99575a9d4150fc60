"""pgmpy's dynamic networks, against brute force over their tables and its own inference."""

import importlib
import itertools
import math
import subprocess
import sys

import numpy as np
import pytest

import factorgraph as fg
from factorgraph import constraints, interop, models
from support.graphs import binary

pytestmark = pytest.mark.filterwarnings("error::factorgraph.FactorGraphWarning")

COIN, NOISY = [0.4, 0.6], [[0.9, 0.1], [0.2, 0.8]]
HMM = {("z", 0): [], ("x", 0): [("z", 0)], ("z", 1): [("z", 0)], ("x", 1): [("z", 1)]}
# The past of "a" leads only to another variable, and "c" lists its parents in two orders.
CROSSED = {
    ("a", 0): [],
    ("b", 0): [],
    ("c", 0): [("b", 0), ("a", 0)],
    ("a", 1): [("c", 0)],
    ("b", 1): [("b", 0), ("a", 0)],
    ("c", 1): [("a", 1), ("b", 1)],
}
COLLIDER = {("a", 0): [], ("b", 0): [], ("c", 0): [("b", 0), ("a", 0)], ("a", 1): [("a", 0)]}
STATES = {"a": ["on", "off"], "b": ["low", "mid", "high"], "c": [True, False]}


@pytest.fixture(autouse=True)
def pgmpy():
    pytest.importorskip("pgmpy.inference")
    return pytest.importorskip("pgmpy")


def random_cpd(child, parents, states, rng):
    """`states` is keyed by node or by name. Any other variable has the labels 0 and 1."""
    labels = {v: states.get(v, states.get(v[0], [0, 1])) for v in [child, *parents]}
    size, *sizes = map(len, labels.values())
    values = rng.dirichlet(np.ones(size), math.prod(sizes)).T
    tabular = importlib.import_module("pgmpy.factors.discrete").TabularCPD
    return tabular(child, size, values, parents or None, sizes or None, labels)


def network(parents, states=None, without=()):
    """With the arrows added in the order of the names, whatever that of a table's parents."""
    arrows = sorted(((each, v) for v in parents for each in parents[v]), key=repr)
    model = importlib.import_module("pgmpy.models").DynamicBayesianNetwork(arrows)
    model.add_nodes_from([name for name, _ in parents])
    rng = np.random.default_rng(0)
    cpds = [random_cpd(v, parents[v], states or {}, rng) for v in parents if v not in without]
    model.add_cpds(*cpds)
    return model


def chance(model, labels):
    """The product of pgmpy's entries at (name, t) -> label. A missing table is the other's."""
    cpds, total = {tuple(cpd.variable): cpd for cpd in model.cpds}, 1.0
    for name, t in labels:
        cpd = cpds.get((name, min(t, 1))) or cpds[name, 1 - min(t, 1)]
        shift = t - cpd.variable[1]
        cell = [cpd.state_names[v].index(labels[v[0], v[1] + shift]) for v in cpd.variables]
        total *= cpd.values[tuple(cell)]
    return total


def assert_same(dynamic, model, length=3):
    graph = dynamic.unroll(length)
    assert set(graph.variables) == {(name, t) for name, _ in model.nodes for t in range(length)}
    for row in itertools.product(*(v.states for v in graph.variables.values())):
        labels = dict(zip(graph.variables, row, strict=True))
        assert math.isclose(math.exp(graph.log_score(labels)), chance(model, labels))


def test_a_network_goes_there_and_back():
    model = network(CROSSED, STATES)
    dynamic = interop.from_pgmpy(model)
    assert_same(dynamic, model)
    assert dynamic.step.factor("b").scope == ("b_before", "a_before", "b")
    back = interop.to_pgmpy(dynamic)
    assert back.check_model()
    assert set(back.edges) == set(model.edges)
    assert_same(dynamic, back)
    assert_same(interop.from_pgmpy(back.copy()), model)


def test_pgmpy_s_inference_gives_our_answers(pgmpy):
    dynamic = interop.from_pgmpy(model := network(HMM))
    evidence, running = {("x", 0): 1, ("x", 1): 0, ("x", 2): 1}, dynamic.filter()
    for label in evidence.values():
        running.update({"x": label})
    for each in (model, interop.to_pgmpy(dynamic)):
        theirs = pgmpy.inference.DBNInference(each).forward_inference([("z", 2)], evidence)
        assert list(running.marginal("z")) == pytest.approx(theirs["z", 2].values.tolist())


def test_the_result_takes_do_and_a_fit():
    dynamic = interop.from_pgmpy(network(HMM))
    for graph in (dynamic.first, dynamic.step):
        assert [(f.name, f.attrs["child"]) for f in graph.factors] == [("z", "z"), ("x", "x")]
    forced = fg.infer(dynamic.unroll(4).do({("z", 2): 1}))
    assert list(forced.marginal(("x", 2))) == pytest.approx(
        np.exp(dynamic.step.factor("x").log_table[1])
    )
    fit = models.fit_tables(dynamic, [[{"z": z, "x": z} for z in (0, 0, 0, 1, 0)]], prior=0)
    moves = interop.to_pgmpy(fit.graph).get_cpds(("z", 1)).get_values()
    assert moves == pytest.approx(np.array([[2 / 3, 1], [1 / 3, 0]]))


@pytest.mark.parametrize("missing", [("c", 0), ("c", 1)])
def test_a_table_with_no_parent_in_the_past_serves_both_slices(missing):
    model = network(CROSSED, STATES, without=[missing])
    assert_same(interop.from_pgmpy(model), model)


def test_a_variable_may_have_no_node_in_the_second_slice():
    model = network({("u", 0): [], ("z", 0): [], ("z", 1): [("u", 0)], ("alone", 0): []})
    assert ("u", 1) not in model
    dynamic = interop.from_pgmpy(model)
    assert_same(dynamic, model)
    back = interop.to_pgmpy(dynamic)
    assert back.check_model()
    assert_same(interop.from_pgmpy(back), model)


@pytest.mark.parametrize("missing", [[("z", 0)], [("z", 1)], [("x", 0), ("x", 1)]])
def test_any_other_missing_table_is_named(missing):
    with pytest.raises(fg.ModelError, match="has no table; fit the model") as caught:
        interop.from_pgmpy(network(HMM, without=missing))
    assert str(missing[0]) in str(caught.value)


def test_a_table_must_have_the_parents_of_its_arrows():
    model = network(HMM)
    model.add_edge(("x", 0), ("x", 1))
    with pytest.raises(fg.ModelError, match=r"table of \('x', 1\) has the parents"):
        interop.from_pgmpy(model)


def test_pasts_get_names_that_no_variable_has():
    names = ["7_before", "7", 7, ("p", 1)]
    model = network({(name, t): [(name, 0)] * t for t in (0, 1) for name in names})
    dynamic = interop.from_pgmpy(model)
    assert len(dynamic.step.variables) == 8
    assert_same(dynamic, model, 2)
    assert_same(dynamic, interop.to_pgmpy(dynamic), 2)


def test_states_go_by_label():
    model = network(HMM, {("z", 0): list("pqr"), ("z", 1): list("rpq"), ("x", 1): list("stu")})
    assert_same(interop.from_pgmpy(model), model)
    with pytest.raises(fg.ModelError, match="'z' has the states 'p', 'q' at the time 0, and 0, 1"):
        interop.from_pgmpy(network(HMM, {("z", 0): list("pq")}))


def test_the_copies_that_pgmpy_makes_keep_their_labels():
    parents = {("c", 0): [("a", 0), ("b", 0)], ("a", 0): [], ("b", 0): [], ("a", 1): [("a", 0)]}
    model, before = (network(parents, STATES | {"b": ["up", "down"]}) for _ in range(2))
    model.initialize_initial_state()
    assert ("b", 1) not in model.get_cpds(("c", 1)).state_names
    assert_same(interop.from_pgmpy(model), before)


def test_a_copy_in_which_pgmpy_swapped_the_parents_is_noticed():
    model = network(COLLIDER)
    model.initialize_initial_state()
    with pytest.warns(fg.FactorGraphWarning, match="tables of 'c' have the same numbers"):
        interop.from_pgmpy(model)
    model = network(COLLIDER, {"a": list("pqr")})
    model.initialize_initial_state()
    with pytest.raises(fg.ModelError, match="if initialize_initial_state made it"):
        interop.from_pgmpy(model)


def test_the_tables_are_those_of_the_last_fit():
    pd = pytest.importorskip("pandas")
    model, rng = network(HMM, without=HMM), np.random.default_rng(0)
    columns = [(name, t) for name in "zx" for t in range(3)]
    model.fit(pd.DataFrame(rng.choice(["sun", "rain"], (60, 6)), columns=columns))
    assert_same(interop.from_pgmpy(model), model)
    model.fit(pd.DataFrame(rng.choice(["sun", "rain"], (60, 6)), columns=columns))
    with pytest.warns(fg.FactorGraphWarning, match="several tables for .* the last is read"):
        assert_same(interop.from_pgmpy(model), model)


def two_graphs(first, step):
    """Binary variables with one letter each, of which "p" is the past of "z"."""
    names = ["".join(dict.fromkeys("".join(scope for scope, _ in each))) for each in (first, step)]
    return models.Dynamic(binary(names[0], *first), binary(names[1], *step), {"p": "z"})


@pytest.mark.parametrize(
    ("first", "step"),
    [
        ([("z", COIN), ("x", COIN)], [("pz", NOISY), ("xz", np.transpose(NOISY))]),
        ([("z", COIN), ("zx", NOISY)], [("pz", NOISY), ("px", NOISY)]),
    ],
)
def test_an_arrow_of_one_slice_goes_into_both(first, step):
    dynamic = two_graphs(first, step)
    model = interop.to_pgmpy(dynamic)
    assert model.check_model()
    assert_same(dynamic, model)


def test_gates_and_copies_go_out_as_tables():
    first, step = binary("zy", ("z", COIN), ("y", COIN)), binary("pqzy")
    step.add_factor(["p", "q", "z"], models.NoisyOr([0.3, 0.6], leak=0.1))
    constraints.equal(step, ["p", "y"])
    dynamic = models.Dynamic(first, step, {"p": "z", "q": "y"})
    assert_same(dynamic, interop.to_pgmpy(dynamic))


@pytest.mark.parametrize(
    ("first", "step", "reason"),
    [
        ([("z", [1, 2])], [("pz", NOISY)], "its first graph is no Bayesian network"),
        ([("z", COIN)], [("pz", [[2, 1], [1, 2]])], "two times are no Bayesian network.*sums to 3"),
        ([("z", COIN)], [("pz", NOISY), ("p", COIN)], "two times are no Bayesian network"),
        ([("z", COIN)], [("pz", NOISY), ("zx", NOISY)], "only one of .* has 'x'"),
        ([("z", COIN), ("x", COIN)], [("pz", NOISY)], "only one of .* has 'x'"),
        ([("x", COIN), ("xz", NOISY)], [("pz", NOISY), ("zx", NOISY)], "make the cycle"),
    ],
)
def test_what_pgmpy_cannot_hold_is_refused_with_a_way_out(first, step, reason):
    dynamic = two_graphs(first, step)
    with pytest.raises(fg.ModelError, match=rf"{reason}.*to_pgmpy\(model.unroll\(T\)\)"):
        interop.to_pgmpy(dynamic)
    assert interop.to_pgmpy(dynamic.unroll(3)).check_model()


def test_a_constraint_that_needs_helpers_is_refused():
    inputs = "abcdefghijklmnoqrstuvwx"
    coins = [(name, COIN) for name in inputs]
    first, step = binary(inputs + "z", *coins, ("z", COIN)), binary(inputs + "pz", *coins)
    constraints.parity(step, [*inputs, "p", "z"])
    with pytest.raises(fg.ModelError, match=r"too wide for one table.*unroll"):
        interop.to_pgmpy(models.Dynamic(first, step, {"p": "z"}))


def test_pyagrum_takes_no_dynamic_model():
    pytest.importorskip("pyagrum")
    dynamic = two_graphs([("z", COIN)], [("pz", NOISY)])
    with pytest.raises(fg.ModelError, match=r"not a Dynamic.*to_pyagrum\(model.unroll\(T\)\)"):
        interop.to_pyagrum(dynamic)
    with pytest.raises(fg.ModelError, match="takes a BayesNet or a MarkovRandomField, not Dynamic"):
        interop.from_pyagrum(dynamic)


def test_importing_interop_loads_no_models():
    code = "import sys, factorgraph.interop; assert 'factorgraph.models' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
