"""Models to and from pgmpy and pyAgrum, checked with each one's own inference."""

import itertools
import sys

import numpy as np
import pytest
from hypothesis import given, settings

import factorgraph as fg
from factorgraph import interop, models
from factorgraph.graph.factor_graph import factor_store
from factorgraph.interop import pyagrum_gates
from support import traced_peak
from support.network_files import GARDEN, as_bif, networks, read_as
from support.peers import assert_same_network

pytestmark = pytest.mark.filterwarnings("error::factorgraph.FactorGraphWarning")


@pytest.fixture
def pgmpy():
    pytest.importorskip("pgmpy.inference")
    return pytest.importorskip("pgmpy")


@pytest.fixture
def gum():
    return pytest.importorskip("pyagrum")


@pytest.fixture(params=["pgmpy", "pyagrum"], scope="module")
def exchange(request):
    pytest.importorskip(request.param)
    return getattr(interop, f"to_{request.param}"), getattr(interop, f"from_{request.param}")


@pytest.fixture
def garden(tmp_path):
    return read_as(tmp_path, "m.bif", as_bif(GARDEN))


@pytest.fixture
def field():
    """With a scope that is repeated in another order, a constant, and a variable in no factor."""
    graph, rng = fg.FactorGraph(), np.random.default_rng(0)
    for name, size in [("a", 2), (("b", 1), 3), (7, 4), ("alone", 2)]:
        graph.add_variable(name, list("zyxw"[:size]))
    for scope in ([7, "a"], ["a", 7], [("b", 1), 7, "a"], [], [7]):
        graph.add_factor(scope, rng.random([len(graph.variables[v].states) for v in scope]))
    return graph


@settings(max_examples=25)
@given(nodes=networks())
def test_a_network_goes_there_and_back(tmp_path_factory, exchange, nodes):
    graph = read_as(tmp_path_factory.getbasetemp(), "m.bif", as_bif(nodes))
    back = exchange[1](exchange[0](graph))
    assert_same_network(back, graph)
    assert [f.attrs["child"] for f in back.factors] == [f.name for f in back.factors]


def test_a_markov_network_keeps_z_and_its_marginals(exchange, field):
    back, ours = fg.infer(exchange[1](exchange[0](field))), fg.infer(field)
    assert back.log_z() == pytest.approx(ours.log_z())
    for theirs, table in zip(back.marginals().values(), ours.marginals().values(), strict=True):
        assert dict(theirs.items()) == pytest.approx(dict(table.items()))


def test_pgmpy_gives_our_answers(pgmpy, garden, field):
    for graph, name, evidence in [(garden, "saison", {"wet": "damp"}), (field, ("b", 1), {7: "x"})]:
        model = interop.to_pgmpy(graph)
        assert model.check_model()
        answer = pgmpy.inference.VariableElimination(model).query([name], evidence)
        theirs = dict(
            zip(answer.state_names[name], answer.values / answer.values.sum(), strict=True)
        )
        assert theirs == pytest.approx(dict(fg.infer(graph, evidence).marginal(name).items()))


def test_pyagrum_gives_our_answers(gum, garden, field):
    for graph, engine, name, evidence in [
        (garden, gum.LazyPropagation, "saison", {"wet": "damp"}),
        (field, gum.ShaferShenoyMRFInference, 7, {"a": "y"}),
    ]:
        inference = engine(interop.to_pyagrum(graph))
        inference.setEvidence(evidence)
        expected = list(fg.infer(graph, evidence).marginal(name))
        assert inference.posterior(str(name)).tolist() == pytest.approx(expected)


def test_a_pyagrum_network_with_gaps_in_its_ids_gives_its_answers(gum):
    model = gum.fastBN("gone->a[3]->c{x|y|z}<-b[2,5]->d[0.0,1.5,3]<-c;a->d")
    model.erase("gone")
    model.generateCPTs()
    graph = interop.from_pyagrum(model)
    assert graph.variables["b"].states == ("2", "3", "4", "5")
    for name, table in fg.infer(graph, {"c": "y"}).marginals().items():
        assert list(table) == pytest.approx(gum.getPosterior(model, target=name, evs={"c": "y"})[:])


@pytest.mark.parametrize("gate", ["OR", "AND", "NoisyOR", "NoisyAND", "Logit"])
def test_pyagrum_s_gates_have_no_array_and_yet_come_across(gum, gate):
    model = gum.fastBN("a;b")
    weight = [0.1] * (gate not in ("OR", "AND"))
    getattr(model, f"add{gate}")(gum.LabelizedVariable("out", "", 2), *weight)
    for parent, strength in [("a", 0.3), ("b", 0.8)]:
        model.addWeightedArc(parent, "out", strength) if weight else model.addArc(parent, "out")
    ours = fg.infer(interop.from_pyagrum(model)).marginal("out")
    assert list(ours) == pytest.approx(gum.getPosterior(model, target="out").tolist())


def test_pgmpy_s_factors_may_list_a_variable_s_states_in_other_orders(pgmpy):
    factor = pgmpy.factors.discrete.DiscreteFactor
    factors = [factor(["a"], [2], [1, 3], {"a": ["x", "y"]})]
    factors.append(factor(["b", "a"], [2, 2], [1, 2, 3, 4], {"a": ["y", "x"], "b": [5, 6]}))
    markov = pgmpy.models.DiscreteMarkovNetwork([("a", "b")])
    markov.add_factors(*factors)
    bipartite = pgmpy.models.FactorGraph()
    bipartite.add_edges_from([(name, each) for each in factors for name in each.variables])
    bipartite.add_factors(*factors)
    for model in (markov, bipartite, markov.to_factor_graph()):
        assert fg.infer(interop.from_pgmpy(model)).marginal("a")["x"] == pytest.approx(6 / 18)
    markov.add_factors(factor(["a"], [2], [1, 1]))
    with pytest.raises(fg.ModelError, match="'a' has the states 'x', 'y' in one table, and 0, 1"):
        interop.from_pgmpy(markov)


def test_a_junction_tree_of_pgmpy_s_is_the_same_model(pgmpy, garden):
    graph = interop.from_pgmpy(interop.to_pgmpy(garden).to_junction_tree())
    assert list(fg.infer(graph).marginal("wet")) == pytest.approx(
        list(fg.infer(garden).marginal("wet"))
    )


def test_a_structure_without_tables_is_refused(pgmpy):
    with pytest.raises(fg.ModelError, match="'a' has no table; fit the model"):
        interop.from_pgmpy(pgmpy.models.DiscreteBayesianNetwork([("a", "b")]))
    with pytest.raises(fg.ModelError, match="not LinearGaussianBayesianNetwork"):
        interop.from_pgmpy(pgmpy.models.LinearGaussianBayesianNetwork([("a", "b")]))


def test_what_cannot_go_across_is_refused(exchange, garden):
    for call in exchange:
        with pytest.raises(fg.ModelError, match="not str"):
            call("m.bif")
    garden.add_log_factor(["rain"], [0, 800])
    with pytest.raises(fg.ModelError, match=r"the factor on \['rain'\] has the log-potential"):
        exchange[0](garden)


def test_a_network_whose_rows_are_weights_goes_out_as_a_markov_one(exchange, garden):
    garden.replace_factor("rain", [8, 2])
    with pytest.warns(fg.FactorGraphWarning, match="Markov network.*sums to 10"):
        model = exchange[0](garden)
    assert "Markov" in type(model).__name__
    back, ours = fg.infer(exchange[1](model)), fg.infer(garden)
    assert back.log_z() == pytest.approx(ours.log_z())
    assert list(back.marginal("wet")) == pytest.approx(list(ours.marginal("wet")))


def test_labels_that_pyagrum_could_not_tell_apart_are_refused(gum):
    graph = fg.FactorGraph()
    graph.add_variable("a", [1, "1"])
    with pytest.raises(fg.ModelError, match="two states of 'a' are both spelt 1"):
        interop.to_pyagrum(graph)


def test_a_missing_package_is_named(monkeypatch, garden):
    monkeypatch.setitem(sys.modules, "pgmpy.models", None)
    with pytest.raises(ImportError, match="pip install pgmpy"):
        interop.to_pgmpy(garden)


@pytest.mark.parametrize(("width", "helpers"), [(2, 0), (8, 0), (30, 29)])
def test_a_network_with_a_logical_gate_goes_out_as_one(exchange, width, helpers):
    graph, inputs = fg.FactorGraph(), [f"x{i}" for i in range(width)]
    graph.add_variables([*inputs, "any"], ["no", "yes"])
    graph.add_factors([[name] for name in inputs], [0.9, 0.1])
    fg.constraints.logical_or(graph, inputs, output="any", state="yes")
    send, receive = exchange
    twin = receive(send(graph))
    assert len(twin.variables) == len(graph.variables) + helpers
    assert twin.factor("any").attrs["child"] == "any"
    assert fg.infer(twin).marginal("any")["no"] == pytest.approx(0.9**width)


NOISY = ["NoisyOR", "NoisyORNet", "NoisyORCompound", "NoisyAND"]
GRADED = ["OR", "AND", "EXISTS", "FORALL", "MAX", "MIN"]
OTHERS = ["Logit", "COUNT", "SUM", "MEDIAN", "AMPLITUDE"]


def gate_in_pyagrum(gum, gate, sizes, levels=2, lowest=0):
    """The node "y", below parents that are most likely in their first state.

    Every other parent has its values from `lowest` on, and the rest from 0.
    """
    model, rng = gum.BayesNet(), np.random.default_rng(0)
    is_weighted = gate in [*NOISY, "Logit"]
    getattr(model, f"add{gate}")(gum.RangeVariable("y", "", 0, levels - 1), *[0.05] * is_weighted)
    for i, size in enumerate(sizes):
        first = lowest * (i % 2)
        model.add(gum.RangeVariable(f"x{i}", "", first, first + size - 1))
        model.cpt(f"x{i}").fillWith([0.9] + [0.1 / (size - 1)] * (size - 1))
        weight = rng.uniform(0.1, 0.9)
        model.addWeightedArc(f"x{i}", "y", weight) if is_weighted else model.addArc(f"x{i}", "y")
    return model


def assert_same_cells(gum, tensor, log_values, cells):
    cell = gum.Instantiation(tensor)
    for *parents, child in cells:
        for axis, state in enumerate([child, *parents]):
            cell.chgVal(axis, int(state))
        ours = np.exp(log_values([*map(np.array, parents), np.array(child)]))
        assert ours == pytest.approx(tensor.get(cell), rel=1e-9, abs=0)


@pytest.mark.parametrize("gate", NOISY + GRADED + OTHERS)
def test_a_tensor_is_taken_for_a_gate_only_if_every_cell_agrees(gum, gate):
    # The MEDIAN of pyAgrum 2 corrupts memory unless the first parent has the most states.
    shapes = [(2,), (2, 2), (2, 2, 2, 2), (4, 2, 3), (3, 3, 3), (5, 2, 2)]
    for sizes, levels, lowest in itertools.product(shapes, [2, 3, 5], [0, -1]):
        if levels > 2 and gate in ("OR", "AND", "EXISTS", "FORALL"):
            continue
        model, shape = gate_in_pyagrum(gum, gate, sizes, levels, lowest), (*sizes, levels)
        if kind := pyagrum_gates.gate_of(model.cpt("y"), shape):
            assert_same_cells(gum, model.cpt("y"), kind.log_values, np.ndindex(shape))
        assert kind or lowest or gate in OTHERS or (gate == "NoisyAND" and levels > 2)


@pytest.mark.parametrize("gate", NOISY + GRADED + OTHERS)
def test_a_small_gate_gives_pyagrum_s_posteriors(gum, gate):
    model = gate_in_pyagrum(gum, gate, [3, 2, 2, 2])
    ours = fg.infer(interop.from_pyagrum(model), {"y": "1"}).marginal("x1")
    assert list(ours) == pytest.approx(gum.getPosterior(model, target="x1", evs={"y": 1}).tolist())


@pytest.mark.parametrize("gate", NOISY + GRADED)
def test_a_wide_gate_comes_across_without_its_table(gum, gate):
    model, rng = gate_in_pyagrum(gum, gate, [2] * 50), np.random.default_rng(1)
    graph = interop.from_pyagrum(model)
    is_and = gate in ("NoisyAND", "AND", "FORALL", "MIN")
    assert graph.factor("y").kind == ("noisy-MAX" if is_and else "noisy-OR")
    cells = rng.random((60, 51)) < rng.choice([0.02, 0.2, 0.99], (60, 1))
    kind = factor_store(graph).kinds[graph.factor("y").id]
    assert_same_cells(gum, model.cpt("y"), kind.log_values, cells.astype(int))


@pytest.mark.parametrize("gate", OTHERS)
def test_any_other_wide_gate_is_refused_at_once(gum, gate):
    with pytest.raises(fg.TooExpensive, match=r"gate for 'y' is no noisy-OR .*e\+12 cells"):
        interop.from_pyagrum(
            gate_in_pyagrum(gum, gate, [2] * 40, levels=2 + (gate in ("COUNT", "SUM")))
        )


def wide_noisy_or(count, state=1):
    strengths = np.linspace(0, 1, count)
    tables = {f"x{i}": ([], [0.9, 0.1]) for i in range(count)}
    tables["y"] = list(tables), models.NoisyOr(strengths, leak=0.01, state=state)
    return models.bayesian_network(dict.fromkeys(tables, 2), tables)


@pytest.mark.parametrize("count", [16, 62])
def test_a_wide_noisy_or_goes_to_pyagrum_as_its_own(gum, count):
    graph = wide_noisy_or(count)
    model, expected = interop.to_pyagrum(graph), list(fg.infer(graph).marginal("y"))
    assert list(fg.infer(interop.from_pyagrum(model)).marginal("y")) == pytest.approx(expected)
    if count < 20:
        assert gum.getPosterior(model, target="y").tolist() == pytest.approx(expected)


@pytest.mark.parametrize(("count", "state"), [(63, 1), (30, 0)])
def test_a_gate_that_cannot_go_out_is_refused(exchange, count, state):
    with pytest.raises(fg.TooExpensive, match=r"noisy-OR factor of 'y' .* graph.expanded\("):
        exchange[0](wide_noisy_or(count, state))


@pytest.mark.parametrize("is_network", [True, False])
def test_too_many_copies_of_a_tied_table_are_refused_before_any_is_made(exchange, is_network):
    graph = fg.FactorGraph()
    graph.add_variables(range(10_000), 500)
    graph.add_factors(itertools.pairwise(range(10_000)), np.eye(500))
    if is_network:
        graph.add_factor([0], np.eye(500)[0])

    def send():
        with pytest.raises(fg.TooExpensive, match="what one call may build"):
            exchange[0](graph)

    exchange[0](wide_noisy_or(2))  # This imports the package.
    assert traced_peak(send) < 2**26
