"""Unrolling against a graph built by hand, and the filter against inference on that."""

import contextlib
import copy
import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import factorgraph as fg
from factorgraph import constraints, models
from factorgraph.engines import catalogue
from factorgraph.models.dynamic import time_slice
from factorgraph.planning.settings import Settings
from support import examples, traced_peak
from support.graphs import binary
from support.kinds import random_kinds
from support.queries import close, some

seeds = st.integers(0, 2**32)
MOVE, EMIT = np.array([[0.7, 0.3], [0.4, 0.6]]), np.array([[0.9, 0.1], [0.2, 0.8]])


def weather():
    first = models.bayesian_network(
        {"z": ["sun", "rain"], "x": ["dry", "wet"]}, {"z": ([], [0.6, 0.4]), "x": (["z"], EMIT)}
    )
    step = fg.FactorGraph()
    step.add_variables(["z_before", "z"], ["sun", "rain"])
    step.add_variable("x", ["dry", "wet"]).attrs["unit"] = ["mm"]
    step.add_factor(["z_before", "z"], MOVE, name="z").attrs["child"] = "z"
    step.add_factor(["z", "x"], EMIT, name="x").attrs["child"] = "x"
    return models.Dynamic(first, step, previous={"z_before": "z"})


def random_model(rng):
    """Any graph with kinds as the step, with pasts for some variables. Also both dense twins."""
    case, twin = random_kinds(rng.integers(2**32), rng.choice(["any", "tree", "chain"]))
    steps, firsts = (case.graph, twin), (case.graph.copy(), twin.copy())
    previous = {("past", name): name for name in some(rng, twin.variables, 3)[rng.integers(2) :]}
    for past, name in previous.items():
        states = twin.variables[name].states
        other = some(rng, firsts[1].variables, 1)[0]
        table = rng.random((len(states), len(twin.variables[other].states))) + 0.1
        table[rng.random(table.shape) < 0.2] = 0
        for step, given_as in zip(steps, (sparse.csr_array, np.asarray), strict=True):
            step.add_variable(past, states)
            step.add_factor([past, other], given_as(table))
    return models.Dynamic(firsts[0], steps[0], previous), firsts[1], twin, previous


def by_hand(first, step, previous, length):
    graph = fg.FactorGraph()
    for t, each in enumerate([first, *[step] * (length - 1)]):
        for name, variable in each.variables.items():
            if name not in previous:
                graph.add_variable((name, t), variable.states)
        for factor in each.factors:
            scope = [(previous[n], t - 1) if n in previous else (n, t) for n in factor.scope]
            graph.add_log_factor(scope, factor.log_table)
    return graph


@examples(60)
@given(seeds)
def test_the_filter_and_the_unrolled_graph_agree_with_one_built_by_hand(in_large_forms, seed):
    rng = np.random.default_rng(seed)
    model, first, step, previous = random_model(rng)
    states = {name: variable.states for name, variable in first.variables.items()}
    evidence, likelihoods = {}, {}
    with in_large_forms(rng) as costs, pytest.MonkeyPatch.context() as patch:
        patch.setattr(catalogue, "_DEFAULTS", Settings(costs=costs))  # A filter takes no costs.
        patch.setattr(time_slice, "_SMALL", rng.choice([0, 3000]))
        online = model.filter()
        for t in range(3):
            seen = {n: rng.choice(s) for n, s in states.items() if rng.random() < 0.2}
            weights = {n: rng.random(len(s)) for n, s in states.items() if rng.random() < 0.2}
            evidence |= {(name, t): label for name, label in seen.items()}
            likelihoods |= {(name, t): each for name, each in weights.items()}
            expected = fg.infer(
                by_hand(first, step, previous, t + 1), evidence, likelihoods=likelihoods
            )
            unrolled = fg.infer(model.unroll(t + 1), evidence, likelihoods=likelihoods)
            assert unrolled.log_z() == close(expected.log_z())
            if expected.log_z() == -np.inf:
                with pytest.raises(fg.ImpossibleEvidence):
                    online.update(seen, likelihoods=weights)
                assert online.steps == t
                return
            online.update(seen, likelihoods=weights)
            online = pickle.loads(pickle.dumps(online)) if rng.random() < 0.2 else online
            assert online.log_z() == close(expected.log_z())
            assert list(online.marginals()) == list(states)
            for name, table in online.marginals().items():
                assert np.asarray(table) == close(np.asarray(expected.marginal((name, t))))


def test_an_hmm_filters_and_predicts_as_the_forward_recursion_does():
    online, alpha = weather().filter(), np.array([0.6, 0.4])
    assert np.asarray(online.predict(1)["z"]) == close(alpha)
    for t, x in enumerate([1, 0, None, 1]):
        alpha = (alpha @ MOVE if t else alpha) * (1 if x is None else EMIT[:, x])
        online.update({} if x is None else {"x": ["dry", "wet"][x]})
        assert np.asarray(online.marginal("z")) == close(alpha / alpha.sum())
    ahead = alpha / alpha.sum() @ MOVE @ MOVE
    assert np.asarray(online.predict(2)["x"]) == close(ahead @ EMIT)
    assert online.predict(2).marginal("z")["rain"] == close(ahead[1])
    assert (online.steps, online.log_z()) == (4, close(math.log(alpha.sum())))
    twin = copy.copy(online)
    twin.update({"x": {"dry", "wet"}})
    assert (online.steps, twin.log_z()) == (4, close(online.log_z()))


def test_unrolling_ties_the_tables_and_keeps_the_arrows(tmp_path):
    graph = weather().unroll(100)
    assert list(graph.variables)[:3] == [("z", 0), ("x", 0), ("z", 1)]
    assert (len(graph.variables), len(graph.group("z")), graph.group("z").tied) == (200, 99, True)
    assert graph.factor("z at 0").attrs == {"child": ("z", 0)}
    assert graph.variables["x", 7].attrs == {"unit": ["mm"]}
    assert graph.independent(("z", 0), ("z", 2), given=[("z", 1)])
    assert fg.infer(graph.do({("z", 5): "rain"})).marginal(("x", 5))["wet"] == close(0.8)
    fg.write(graph, tmp_path / "g.json")
    assert fg.infer(fg.read(tmp_path / "g.json")).expected_counts("z").sum() == close(99)
    assert len(weather().unroll(1).group("z")) == 0


def test_a_steps_constraints_and_ties_repeat():
    first, step = binary("abcdefg"), binary("abcdefgp")
    step.add_factors([["a"], ["b"]], [1, 2], name="pair")
    constraints.parity(step, list("pabcdefg"), name="check")
    model = models.Dynamic(first, step, {"p": "a"})
    graph, online = model.unroll(3), model.filter()
    for _ in range(3):
        online.update()
    assert graph.factor("check at 2").scope[:2] == (("a", 1), ("a", 2))
    assert len(graph.group("pair")) == 4
    expected = math.log(2**7 * (9 * 2**4) ** 2)
    assert (fg.infer(graph).log_z(), online.log_z()) == close((expected, expected))


def test_a_state_that_became_very_unlikely_comes_back():
    step = binary("zp", ("pz", np.eye(2)))
    online = models.Dynamic(binary("z"), step, {"p": "z"}).filter()
    for weights in [[1, 1 / math.e]] * 1000 + [[1 / math.e, 1]] * 1001:
        online.update(likelihoods={"z": weights})
    assert online.marginal("z")[1] == close(1 / (1 + 1 / math.e))


@pytest.mark.heavy
def test_a_step_keeps_nothing_of_those_before():
    online = weather().filter()

    def run(steps):
        for _ in range(steps):
            online.update({"x": "wet"})

    run(10)
    size = len(pickle.dumps(online))
    assert traced_peak(lambda: run(5000)) < 50_000
    assert len(pickle.dumps(online)) < size + 10


@pytest.mark.heavy
def test_a_sparse_step_costs_its_entries():
    size, first, step = 20_000, fg.FactorGraph(), fg.FactorGraph()
    first.add_variable("z", size)
    first.add_factor(["z"], np.arange(size) == 0)
    step.add_variables(["before", "z"], size)
    step.add_factor(["before", "z"], (sparse.eye_array(size) + sparse.eye_array(size, k=1)) / 2)
    ahead = models.Dynamic(first, step, {"before": "z"}).filter().predict(5)["z"]
    assert np.asarray(ahead)[:6] == close(np.array([1, 4, 6, 4, 1, 0]) / 16)


def test_bad_evidence_leaves_the_filter_where_it_was():
    online = models.Dynamic(binary("z"), binary("zp", ("pz", np.eye(2))), {"p": "z"}).filter()
    with pytest.raises(fg.ModelError, match="no present yet"):
        online.marginal("z")
    online.update({"z": 0})
    with pytest.raises(fg.ImpossibleEvidence, match="steps so far rule out z = 1") as caught:
        online.update({"z": 1})
    assert pickle.loads(pickle.dumps(caught.value)).conflict == {"z": 1}
    for evidence, message in [({"p": 0}, "stands for the past"), ({"z": 5}, "no state 5")]:
        with pytest.raises(fg.EvidenceError, match=message):
            online.update(evidence)
    assert (online.steps, online.log_z(), online.marginal("z")[0]) == (1, 0, 1)


@pytest.mark.parametrize(
    ("previous", "message"),
    [
        ({"r": "a"}, "step graph: there is no variable 'r'"),
        ({"p": "q"}, "first graph: there is no variable 'q'"),
        ({"p": "a", "q": "a"}, "two pasts"),
        ({"p": "b", "b": "a"}, "both a past and a present"),
        ({"b": "a"}, "first graph doesn't have"),
        ({"p": "c"}, "must be the same"),
    ],
)
def test_a_bad_pairing_is_named(previous, message):
    first, step = binary("ab"), binary("abcpq")
    first.add_variable("c", [1, 0])
    with pytest.raises(fg.ModelError, match=message):
        models.Dynamic(first, step, previous)


def test_what_is_too_large_is_refused_at_once():
    first, step = fg.FactorGraph(), fg.FactorGraph()
    first.add_variables(range(50), 2)
    step.add_variables(range(100), 2)
    model = models.Dynamic(first, step, {50 + i: i for i in range(50)})
    with pytest.raises(fg.TooExpensive, match="joint belief about 50 variables"):
        model.filter()
    with pytest.raises(fg.TooExpensive, match="filter"):
        model.unroll(10**9)


def ring(count, table):
    """Each variable follows its own past and its neighbour's."""
    first, step = binary(range(count)), binary(range(2 * count))
    step.add_factors([[count + i, count + (i + 1) % count, i] for i in range(count)], table)
    return models.Dynamic(first, step, {count + i: i for i in range(count)})


def test_a_step_that_cannot_fit_is_refused_before_the_first_belief_is_made():
    ring(3, np.ones((2, 2, 2))).filter().update()
    online = ring(24, np.ones((2, 2, 2))).filter()

    def update():
        with pytest.raises(fg.TooExpensive, match=r"one step of this filter .*memory_limit"):
            online.update()

    assert traced_peak(update) < 2**22
    assert online.steps == 0


@pytest.mark.heavy
@pytest.mark.parametrize("limit", [2**21, 2**22, 2**23, 2**24, 2**25])
@pytest.mark.parametrize("table", [np.ones((2, 2, 2)), np.eye(2)[:, None].repeat(2, axis=1)])
def test_a_filter_keeps_to_its_memory_limit_whether_or_not_it_answers(table, limit):
    ring(3, table).filter().predict(2)
    online = ring(13, table).filter(memory_limit=limit)

    def run():
        with contextlib.suppress(fg.TooExpensive):
            online.predict(3)[0]

    assert traced_peak(run) < limit
    assert limit < 2**25 or online.predict(3)[0][0] == close(0.5)


@pytest.mark.parametrize("huge", [-1e30, 1e18])
def test_a_filter_takes_out_huge_constants_and_masks_that_the_evidence_forces(huge):
    def model(size):
        first, step = fg.FactorGraph(), fg.FactorGraph()
        first.add_variable("x", 2)
        step.add_variables(["was", "x", "y"], 2)
        step.add_log_factor(["was", "x"], [[0.5, 0], [0, 1]])
        step.add_log_factor(["x"], [size, size])
        step.add_log_factor(["y", "x"], [[0.3, 0], [size, size]])
        return models.Dynamic(first, step, previous={"was": "x"}).filter()

    steep, plain = model(huge), model(0)
    for evidence in ({}, {"y": 1}, {"y": 0}, {"y": 1}):
        steep.update(evidence)
        plain.update(evidence)
        assert np.asarray(steep.marginals()) == pytest.approx(np.asarray(plain.marginals()))
    assert steep.log_z() == pytest.approx(5 * huge)


@pytest.mark.parametrize("scale", [1, 60, 200, 2000])
def test_a_large_step_is_exact_whether_or_not_plain_numbers_can_hold_it(scale):
    rng, first, step = np.random.default_rng(scale), fg.FactorGraph(), fg.FactorGraph()
    moves = np.where(rng.random((40, 40)) < 0.1, -np.inf, scale * rng.normal(size=(40, 40)))
    first.add_variable("z", 40)
    step.add_variables(["past", "z"], 40)
    step.add_log_factor(["past", "z"], moves)
    online, forward = models.Dynamic(first, step, {"past": "z"}).filter(), np.zeros(40)
    online.update()
    for _ in range(4):
        online.update()
        forward = np.logaddexp.reduce(forward[:, None] + moves)
    log_z = np.logaddexp.reduce(forward)
    assert online.log_z() == pytest.approx(log_z, rel=1e-12)
    assert np.asarray(online.marginal("z")) == pytest.approx(np.exp(forward - log_z), rel=1e-9)
