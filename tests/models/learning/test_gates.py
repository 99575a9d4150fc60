"""The numbers of noisy-OR and noisy-MAX gates."""

import copy
import pickle

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, softmax

import factorgraph as fg
from factorgraph.models import Dynamic, NoisyMax, NoisyOr, bayesian_network, fit_tables
from factorgraph.models.learning import inferring
from support import traced_peak
from support.brute import Brute
from support.graphs import binary
from support.learning import draw, log_likelihood, tables_of

HALF = [0.5, 0.5]
STOPPED = pytest.mark.filterwarnings("ignore:fit_tables stopped")


def noisy_or(strengths, leak, chance=0.5):
    parents = [f"p{i}" for i in range(len(strengths))]
    tables = dict.fromkeys(parents, ([], [1 - chance, chance]))
    tables["c"] = parents, NoisyOr(strengths, leak)
    return bayesian_network(dict.fromkeys(tables, 2), tables)


def noisy_max(x, down=False):
    """On 8 free numbers. Its parents have 2 and 3 states, and its child 3."""
    rows, absent = softmax(np.column_stack([np.zeros(4), np.reshape(x, (4, 2))]), 1), [1, 0, 0]
    step = -1 if down else 1
    tables = [np.array(each)[::step, ::step] for each in ([absent, rows[0]], [absent, *rows[1:3]])]
    gate = NoisyMax(tables, rows[3, ::step])
    tables = {"a": ([], HALF), "b": ([], [0.4, 0.3, 0.3]), "c": (["a", "b"], gate)}
    return bayesian_network({"a": 2, "b": 3, "c": 3}, tables)


def numbers(fit, key="c"):
    return np.hstack(
        [np.vstack(x).ravel() if k == "tables" else x for k, x in fit.gate(key).items()]
    )


def best_by_scipy(build, count, rows, penalty=lambda x: 0):
    distinct = [dict(items) for items in dict.fromkeys(tuple(row.items()) for row in rows)]
    weights = [rows.count(row) for row in distinct]

    def loss(x):
        return (penalty(x) - log_likelihood(build(x), distinct, weights)) / len(rows)

    return minimize(loss, np.zeros(count), tol=1e-7)


@pytest.mark.parametrize("missing", [0, pytest.param(0.3, marks=pytest.mark.heavy)])
@pytest.mark.parametrize("is_network", [True, pytest.param(False, marks=pytest.mark.heavy)])
def test_a_noisy_or_gets_the_numbers_that_scipy_finds_by_brute_force(missing, is_network):
    def build(x):
        graph = noisy_or(expit(x[:2]), expit(x[2]))
        if not is_network:
            graph.add_factor(["p0", "c"], [[1, 2], [3, 1]])
        return graph

    rows = draw(build(np.array([1, -0.5, -1.5])), 300, missing)
    fit, best = fit_tables(build(np.zeros(3)), rows, "c"), best_by_scipy(build, 3, rows)
    assert (fit.method, fit.converged) == ("em" if is_network else "gradients", True)
    assert fit.graph.factor("c").kind == "noisy-OR"
    np.testing.assert_allclose(numbers(fit), expit(best.x), atol=1e-4)
    assert fit.log_likelihood == pytest.approx(log_likelihood(fit.graph, rows))


@pytest.mark.heavy
@pytest.mark.parametrize("down", [False, True])
@pytest.mark.parametrize("missing", [0, 0.2])
def test_a_noisy_max_gets_the_table_that_scipy_finds_by_brute_force(missing, down):
    def build(x):
        return noisy_max(x, down)

    rows = draw(build([0.5, 0, 0, -1, 1, 1, -1, -2]), 1000, missing)
    fit = fit_tables(build(np.zeros(8)), rows, "c", tolerance=1e-8)
    best = best_by_scipy(build, 8, rows)
    assert fit.graph.factor("c").kind == "noisy-MAX"
    assert fit.history[-1] == pytest.approx(best.fun, abs=1e-8)
    assert tables_of(fit.graph) == pytest.approx(tables_of(build(best.x)), abs=1e-3)


@STOPPED
@pytest.mark.parametrize("down", [False, True])
@pytest.mark.parametrize("options", [{}, {"engine": "enumerate"}, {"order": ["c", "b", "a", "z"]}])
def test_the_closed_form_for_complete_rows_is_what_inference_gives(down, options):
    graph = noisy_max([0.5, 0, 0, -1, 1, 1, -1, -2], down)
    rows, weights = draw(graph, 20), np.arange(20) % 4
    closed = fit_tables(graph, rows, "c", weights=weights, max_iterations=2)
    graph.add_variable("z", 2)
    graph.add_factor(["z"], HALF)
    inferred = fit_tables(graph, rows, "c", weights=weights, max_iterations=2, **options)
    np.testing.assert_allclose(numbers(closed), numbers(inferred), atol=1e-12)
    assert closed.log_likelihood == pytest.approx(log_likelihood(closed.graph, rows, weights))
    assert closed.log_likelihood == pytest.approx(inferred.log_likelihood)


def test_gates_are_fitted_by_default_and_their_states_may_come_in_any_order():
    graph = fg.FactorGraph()
    graph.add_variables(["a", "c"], ["on", "off"])
    graph.add_factor(["a"], HALF)
    graph.add_factor(["a", "c"], NoisyOr([0.3], 0.6, state="on"), name="c")
    rows = [{"a": a, "c": c} for a in ("on", "off") for c in ("on", "off")]
    fit = fit_tables(graph, rows, weights=[6, 4, 2, 8], tolerance=1e-10)
    fit = pickle.loads(pickle.dumps(fit))
    assert fit.gate("c") == {"strengths": pytest.approx([0.5]), "leak": pytest.approx(0.2)}
    np.testing.assert_allclose(fit.graph.factor("c").table, [[0.6, 0.4], [0.2, 0.8]], atol=1e-8)
    with pytest.raises(fg.ModelError, match="0 is not one noisy-OR"):
        fit.gate(0)


@pytest.mark.parametrize("missing", [0, 0.2])
def test_certain_and_absent_causes_stay_so_and_a_row_that_they_rule_out_is_named(missing):
    rows = draw(noisy_or([0, 1, 0.7], 0), 30, missing)
    fit = fit_tables(noisy_or([0, 1, 0.5], 0), rows, prior=1)
    assert numbers(fit)[[0, 1, 3]].tolist() == [0, 1, 0]
    assert fit.unseen == {}
    for row in ({"p0": 1, "p1": 0, "p2": 0, "c": 1}, {"p0": 0, "p1": 1, "p2": 0, "c": 0}):
        with pytest.raises(fg.EvidenceError, match="index 30"):
            fit_tables(noisy_or([0, 1, 0.5], 0), [*rows, row])


@pytest.mark.parametrize("more", [[], [{"p0": 1, "p1": 1}]])
@pytest.mark.parametrize(("prior", "due"), [(0, 0.3), ({"c": [[0, 0], [1, 3], [0, 0]]}, 0.75)])
def test_a_cause_that_no_row_shows_is_unseen(more, prior, due):
    rows = [{"p0": a, "p1": 0, "c": c} for a in (0, 1) for c in (0, 1)]
    fit = fit_tables(noisy_or([0.5, 0.3], 0.1), rows + more, "c", prior=prior, tolerance=1e-3)
    assert fit.unseen == {"c": [{"p1": 1}]}
    assert numbers(fit)[1] == pytest.approx(due)


@pytest.mark.parametrize("l2", [0, 0.7])
def test_a_prior_has_a_row_for_each_cause_and_l2_reaches_gates_too(l2):
    prior, rows = np.array([[1, 6], [0, 2], [9, 1]]), draw(noisy_or([0.7, 0.4], 0.2), 40)

    def penalty(x):
        logs = np.log(expit(np.column_stack([-x, x])))
        return l2 * (x @ x) / 2 - (prior * logs).sum()

    best = best_by_scipy(lambda x: noisy_or(expit(x[:2]), expit(x[2])), 3, rows, penalty)
    fit = fit_tables(noisy_or(HALF, 0.5), rows, "c", prior={"c": prior}, l2=l2)
    np.testing.assert_allclose(numbers(fit), expit(best.x), atol=1e-4)


@pytest.mark.parametrize(
    ("graph", "prior", "message"),
    [
        (noisy_or(HALF, 0.5), np.ones((2, 2, 2)), r"noisy-OR needs \(3, 2\)"),
        (noisy_max(np.zeros(8)), np.ones((3, 3)), r"noisy-MAX needs \(6, 3\)"),
        (noisy_or(HALF, 0.5), -np.ones((3, 2)), "is negative"),
    ],
)
def test_a_gates_bad_prior_is_refused(graph, prior, message):
    with pytest.raises(fg.ModelError, match=f"the prior for 'c': .*{message}"):
        fit_tables(graph, [{"c": 0}], prior={"c": prior})


@pytest.mark.parametrize(
    ("graph", "index"),
    [
        (noisy_or(HALF, 0.5), ["p0", "p1", "leak"]),
        (noisy_max(np.zeros(8)), [("a", 0), ("a", 1), ("b", 0), ("b", 1), ("b", 2), "leak"]),
    ],
)
def test_a_gates_labelled_prior_must_be_in_order(graph, index):
    pd = pytest.importorskip("pandas")
    prior = pd.DataFrame(1.0, index, graph.variables["c"].states)
    assert fit_tables(graph, draw(graph, 5), prior={"c": prior}).converged
    for wrong in (prior[::-1], prior.iloc[:, ::-1]):
        with pytest.raises(fg.ModelError, match="in the order"):
            fit_tables(graph, draw(graph, 5), prior={"c": wrong})


@STOPPED
@pytest.mark.parametrize("missing", [0, 0.3])
def test_tied_gates_pool_their_rows_and_others_in_a_group_do_not(missing):
    def fitted(tables, **options):
        graph = binary("abcd", ("a", HALF), ("c", HALF))
        graph.add_factors([["a", "b"], ["c", "d"]], tables, name="both")
        return fit_tables(graph, rows, "both", max_iterations=3, **options)

    gate, single, prior = NoisyOr([0.6], 0.2), noisy_or([0.6], 0.2), np.array([[1, 2], [3, 1]])
    some = draw(single, 40, missing)
    rows = [
        {name: each[key] for each, names in zip(pair, ("ab", "cd"), strict=True)
         for name, key in zip(names, ("p0", "c"), strict=True) if key in each}
        for pair in zip(some[:20], some[20:], strict=True)
    ]  # fmt: skip
    tied = fitted(gate, prior={"both": prior})
    assert tied.graph.group("both").tied
    due = fit_tables(single, some, "c", max_iterations=3, prior={"c": prior})
    np.testing.assert_allclose(numbers(tied, "both"), numbers(due))
    due = fit_tables(single, some[20:], "c", max_iterations=3, prior={"c": prior})
    for other in (gate, np.full((2, 2), 0.5)):
        mixed = fitted([other, gate], prior={"both": [prior.T, prior]})
        np.testing.assert_allclose(numbers(mixed, 3), numbers(due))


@pytest.mark.parametrize("missing", [0, pytest.param(0.2, marks=pytest.mark.heavy)])
def test_a_gate_in_a_dynamic_model_is_the_tied_gate_of_its_unrolling(missing):
    first, step = binary("z", ("z", HALF)), binary("yuz", ("u", HALF))
    step.add_factor(["y", "u", "z"], NoisyOr([0.7, 0.3], 0.1), name="c")
    model = Dynamic(first, step, {"y": "z"})
    rows = draw(model.unroll(3), 30, missing)
    sequences = [[{n: x for (n, s), x in row.items() if s == t} for t in range(3)] for row in rows]
    fit, due = fit_tables(model, sequences, prior=1), fit_tables(model.unroll(3), rows, prior=1)
    assert fit.graph.step.factor("c").kind == "noisy-OR"
    np.testing.assert_allclose(numbers(fit), numbers(due))
    assert fit.log_likelihood == pytest.approx(log_likelihood(fit.graph.unroll(3), rows))


def test_a_wide_gate_on_complete_rows_needs_no_inference(calls):
    pd, rng = pytest.importorskip("pandas"), np.random.default_rng(0)
    plans, strengths = calls(inferring.Inferring, "counter"), rng.uniform(0.1, 0.9, 100)
    on = rng.random((20_000, 100)) < 0.02
    frame = pd.DataFrame(on.astype(int)).add_prefix("p")
    frame["c"] = (rng.random(len(on)) > 0.95 * np.prod(1 - on * strengths, axis=1)).astype(int)
    fit = fit_tables(noisy_or([0.5] * 100, 0.5), frame)
    assert fit.converged
    assert not plans
    assert np.abs(numbers(fit) - [*strengths, 0.05]).mean() < 0.04


@pytest.mark.heavy
def test_a_wide_gate_is_fitted_with_missing_values():
    strengths = np.random.default_rng(0).uniform(0.1, 0.9, 70)
    rows = draw(noisy_or(strengths, 0.05, 0.03), 5000, 0.1)
    fit = fit_tables(noisy_or([0.5] * 70, 0.5, 0.03), rows, "c", tolerance=1e-5)
    assert np.abs(numbers(fit) - [*strengths, 0.05]).mean() < 0.08
    batch = fg.plan(fit.graph).infer_batch(rows)
    assert fit.log_likelihood == pytest.approx(batch.log_z().sum())


@pytest.mark.heavy
@pytest.mark.parametrize("starts", [1, 3])
def test_hidden_causes_that_start_alike_are_told_apart(starts):
    def build(strengths):
        tables = dict.fromkeys("gh", ([], HALF))
        tables |= {i: (["g", "h"], NoisyOr(each, 0.05)) for i, each in enumerate(strengths)}
        return bayesian_network(dict.fromkeys(tables, 2), tables)

    truth = build([[0.9, 0]] * 3 + [[0, 0.9]] * 3)
    rows = [{i: row[i] for i in range(6)} for row in draw(truth, 500, seed=1)]
    fit = fit_tables(build([HALF] * 6), rows, starts=starts)
    assert fit.log_likelihood > log_likelihood(truth, rows)


def test_a_tiny_strength_grows_back():
    rows = draw(noisy_or([0.8], 0.2), 100)
    fits = [fit_tables(noisy_or([start], 0.5), rows) for start in (1e-100, 0.5)]
    np.testing.assert_allclose(*map(numbers, fits), atol=1e-4)


def test_a_gate_with_no_parents_is_its_leak():
    fit = fit_tables(noisy_or([], 0.5), [{"c": 0}, {"c": 1}, {}], weights=[3, 1, 1])
    assert fit.gate("c")["leak"] == pytest.approx(0.25, abs=1e-5)


def test_a_gate_stays_one_among_potentials_and_becomes_a_table_if_it_is_replaced_by_one():
    graph, rows = noisy_or(HALF, 0.5), draw(noisy_or([0.7, 0.4], 0.2), 40)
    assert fit_tables(graph, rows, conditional=False).graph.factor("c").kind == "noisy-OR"
    graph.replace_factor("c", graph.factor("c").table)
    fit = fit_tables(graph, rows)
    assert (fit.method, fit.graph.factor("c").kind) == ("counts", "dense")


def test_a_fitted_gate_is_written_and_read_like_any_other(tmp_path):
    graph = noisy_max(np.zeros(8))
    fitted = fit_tables(graph, draw(graph, 30), prior=1).graph
    fg.write(fitted, tmp_path / "gate.json")
    assert tables_of(fg.read(tmp_path / "gate.json")) == tables_of(fitted)
    assert Brute(fitted).log_z == pytest.approx(fg.infer(fitted).log_z(), abs=1e-12)


@pytest.mark.parametrize(
    "options",
    [
        {"prior": {"p0": 1, "c": [1]}},
        {"likelihoods": {"p0": [[1, 1], [0, 0]]}},
        {"weights": [0, 1], "conditional": False},
        {"work_limit": 1},
    ],
)
@pytest.mark.parametrize("is_dynamic", [False, True])
def test_a_failed_fit_leaves_the_graph_as_it_was(options, is_dynamic):
    graph, rows = noisy_or(HALF, 0), [{"c": 1}, {"p0": 0, "p1": 0, "c": 1}]
    model, rows = (
        (Dynamic(graph, graph, {}), [[row] for row in rows]) if is_dynamic else (graph, rows)
    )
    before = pickle.dumps(model), copy.deepcopy([f.attrs for f in graph.factors])
    with pytest.raises(fg.FactorGraphError):
        fit_tables(model, rows, **options)
    assert (pickle.dumps(model), [f.attrs for f in graph.factors]) == before


@STOPPED
@pytest.mark.heavy
def test_a_gate_of_many_levels_needs_no_cubic_table():
    rng, levels = np.random.default_rng(0), 200
    causes = [np.vstack([np.eye(levels)[0], rng.dirichlet(np.ones(levels))]) for _ in "ab"]
    tables = {"a": ([], HALF), "b": ([], HALF), "c": (["a", "b"], NoisyMax(causes))}
    graph = bayesian_network({"a": 2, "b": 2, "c": levels}, tables)
    rows, fits = [{"c": 100 + i, "a": i % 2} for i in range(6)], []
    assert traced_peak(lambda: fits.append(fit_tables(graph, rows, max_iterations=2))) < 2**25
    right = sum(fg.infer(fits[0].graph, row).log_z() for row in rows)
    assert fits[0].log_likelihood == pytest.approx(right)
    assert right > sum(fg.infer(graph, row).log_z() for row in rows) + 10


def test_a_row_that_needs_a_leak_names_the_gate():
    with pytest.raises(fg.EvidenceError, match=r"index 1.*leak of factor 'c'.*above 0"):
        fit_tables(noisy_or([0.5], 0), [{"p0": 1, "c": 1}, {"p0": 0, "c": 1}])
