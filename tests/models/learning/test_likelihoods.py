"""Soft evidence for each row."""

import numpy as np
import pytest

import factorgraph as fg
from factorgraph.models import Dynamic, fit_tables, hidden_markov_model
from support.brute import Brute
from support.graphs import binary
from support.learning import draw, tables_of
from support.networks import network

HALF, HALVES = [0.5, 0.5], np.full((2, 2), 0.5)
pytestmark = pytest.mark.filterwarnings("ignore:fit_tables stopped")


def posteriors(graph, rows, likelihoods):
    return [
        Brute(graph, row, {name: each[r] for name, each in likelihoods.items()})
        for r, row in enumerate(rows)
    ]


@pytest.mark.parametrize("missing", [0, 0.3, 1])
def test_a_step_weighs_each_row_by_its_likelihoods_even_where_it_observes_the_variable(missing):
    graph, rng = network(4, 1, states=3), np.random.default_rng(0)
    rows, weights = draw(graph, 12, missing), np.arange(12) % 3
    likelihoods = {v: rng.uniform(0.1, 3, (12, 3)) for v in (0, 3, 2, 1)[: 2 + 2 * (missing == 1)]}
    if missing == 0.3:
        rows[1][3] = {0, 2}
    given = None if missing == 1 else rows
    fit = fit_tables(
        graph, given, likelihoods=likelihoods, weights=weights, prior=1, max_iterations=1
    )
    assert fit.method == ("em" if missing else "counts")
    before, after = (posteriors(each, rows, likelihoods) for each in (graph, fit.graph))
    assert fit.log_likelihood == pytest.approx(weights @ [each.log_z for each in after])
    for f in graph.factors:
        counts = 1 + sum(w * each.joint(f.scope) for w, each in zip(weights, before, strict=True))
        np.testing.assert_allclose(fit.graph.factor(f).table, counts / counts.sum(-1)[..., None])


def test_in_a_markov_field_they_are_an_observed_child():
    noise, seen = np.array([[0.8, 0.2], [0.1, 0.9]]), [0, 0, 1, 1, 1, 0, 0]
    rows = [{"a": a} for a in (0, 0, 0, 1, 1, 1, 0)]
    soft = fit_tables(binary("ab", ("ab", np.ones((2, 2)))), rows, likelihoods={"b": noise.T[seen]})
    hard = fit_tables(
        binary("abc", ("ab", np.ones((2, 2))), ("bc", noise)),
        [row | {"c": c} for row, c in zip(rows, seen, strict=True)],
        0,
    )
    assert soft.log_likelihood == pytest.approx(hard.log_likelihood)


def test_data_frames_go_by_their_labels():
    pd = pytest.importorskip("pandas")
    graph = binary("b", ("b", HALF))
    graph.add_variable("a", ["x", "y"])
    graph.add_factor(["b", "a"], HALVES)
    frame = pd.DataFrame({"id": [5, 6], "b": [0, 1]}, ["p", "q"])
    soft = pd.DataFrame({"y": [1, 0], "x": [0, 1]}, frame.index)
    fit = fit_tables(graph, frame, columns=["b"], likelihoods={"a": soft})
    np.testing.assert_allclose(fit.graph.factor(1).table, [[0, 1], [1, 0]])
    with pytest.raises(fg.EvidenceError, match="labels are in the order"):
        fit_tables(graph, frame, columns=["b"], likelihoods={"a": soft[::-1]})
    with pytest.raises(fg.ModelError, match="labels of weights are in the order"):
        fit_tables(graph, likelihoods={"a": soft}, weights=frame["id"][::-1])


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (None, {}, "needs rows, or the likelihoods"),
        (None, {"likelihoods": {}}, "needs rows, or the likelihoods"),
        (None, {"likelihoods": {"a": [HALF]}, "columns": ["a"]}, "there are no rows"),
        ([{}], {"likelihoods": {"a": HALVES}}, r"of 'a': the shape must be .* \(1, 2\)"),
        ([{}], {"likelihoods": {"c": [HALF]}}, "no variable 'c'"),
        (None, {"likelihoods": {"a": [HALF, [1, np.nan]]}}, "of 'a': in row 1, .* NaN"),
        (None, {"likelihoods": {"a": [HALF, [0, 0]]}}, "row 1: the likelihoods of 'a' are 0"),
        ([{"a": 0}], {"likelihoods": {"a": [[0, 1]]}}, "row 0: the likelihoods of 'a' are 0"),
    ],
)
def test_bad_likelihoods_name_the_variable_and_the_row(rows, options, message):
    with pytest.raises(fg.EvidenceError, match=message):
        fit_tables(binary("a", ("a", HALF)), rows, **options)


def test_a_row_of_weight_0_may_have_any_likelihoods():
    fit = fit_tables(binary("a", ("a", HALF)), likelihoods={"a": [[0, 0], [0, 2]]}, weights=[0, 3])
    assert fit.log_likelihood == pytest.approx(3 * np.log(2))


def test_lists_of_symbols_take_none():
    with pytest.raises(fg.ModelError, match="not with lists of symbols"):
        fit_tables(hidden_markov_model(HALF, HALVES, HALVES, length=2), [[0, 1]], likelihoods={})


def through_time(noise=None):
    first = binary("zx", ("z", [0.3, 0.7]), ("zx", [[0.6, 0.4], [0.1, 0.9]]))
    step = binary("yzx", ("yz", [[0.8, 0.2], [0.3, 0.7]]), ("zx", [[0.7, 0.3], [0.2, 0.8]]))
    for graph in (first, step) if noise is not None else ():
        graph.add_variable("seen", 3)
        graph.add_factor(["z", "seen"], noise)
    return Dynamic(first, step, {"y": "z"})


@pytest.mark.parametrize("has_rows", [False, True])
@pytest.mark.parametrize("engine", ["auto", "hugin"])
def test_a_dynamic_model_takes_an_array_for_each_sequence(has_rows, engine):
    noise, rng = np.array([[0.6, 0.3, 0.1], [0.1, 0.2, 0.7]]), np.random.default_rng(0)
    seen = [rng.integers(3, size=length) for length in (3, 1, 0, 4, 3)]
    rows = [[{"x": int(rng.integers(2))} if has_rows else {} for _ in each] for each in seen]
    options = {"weights": [1, 2, 1, 3, 0], "max_iterations": 3, "prior": 0.5, "engine": engine}
    likelihoods = {"z": [noise.T[each] for each in seen]}
    soft = fit_tables(
        through_time(), rows if has_rows else None, likelihoods=likelihoods, **options
    )
    joined = [
        [row | {"seen": s} for row, s in zip(*each, strict=True)]
        for each in zip(rows, seen, strict=True)
    ]
    hard = fit_tables(through_time(noise), joined, [0, 1], **options)
    assert soft.log_likelihood == pytest.approx(hard.log_likelihood)
    assert tables_of(soft.graph.step) == pytest.approx(tables_of(hard.graph.step)[:8])


@pytest.mark.parametrize("name", ["z", "x"])
@pytest.mark.parametrize("missing", [0, 0.6])
def test_a_chain_reaches_the_same_fit_by_any_route(name, missing):
    model, rng = through_time(), np.random.default_rng(0)
    rows, soft = draw(model.unroll(2), 6, missing), rng.uniform(0.1, 2, (6, 2, 2))
    soft[2, 1] = 1
    sequences = [[{n: x for (n, s), x in row.items() if s == t} for t in (0, 1)] for row in rows]
    by_time = {(name, t): soft[:, t] for t in (0, 1)}
    fits = [
        fit_tables(model, sequences, likelihoods={name: soft}, prior=2),
        fit_tables(model.unroll(2), rows, likelihoods=by_time, prior=2),
        fit_tables(model.unroll(2), rows, likelihoods=by_time, prior=2, engine="hugin"),
    ]
    due = sum(each.log_z for each in posteriors(fits[0].graph.unroll(2), rows, by_time))
    assert [fit.log_likelihood for fit in fits] == pytest.approx([due] * 3, abs=1e-4)
    assert {fit.method for fit in fits} == {"em" if missing else "counts"}


def test_a_variable_that_only_one_graph_has_takes_ones_at_other_times():
    first, step = binary("zs", ("z", HALF), ("s", HALF)), binary("yzx", ("yz", HALVES), ("x", HALF))
    model, ones = Dynamic(first, step, {"y": "z"}), [1, 1]
    fit = fit_tables(model, likelihoods={"s": [[[1, 0], ones]], "x": [[ones, [0, 1]]]})
    assert [each.factor(1).table[0] for each in (fit.graph.first, fit.graph.step)] == [1, 0]
    for name in "sx":
        with pytest.raises(fg.EvidenceError, match=f"sequence 0: the model has '{name}' only"):
            fit_tables(model, likelihoods={name: [HALVES]})


@pytest.mark.parametrize(
    ("likelihoods", "message"),
    [
        ({"z": 1}, "a list with a .* array for each sequence"),
        ({"z": [HALVES] * 3}, "so 2 of them and not 3"),
        ({"z": HALVES}, "sequence 0: the likelihoods of 'z': the shape"),
        ({"z": [HALVES, [HALF]]}, r"sequence 1: .* \(2, 2\), not \(1, 2\)"),
        ({"z": [HALVES, [HALF, [0, 0]]]}, "sequence 1, time 1: the likelihoods of 'z' are 0"),
        ({"q": [HALVES] * 2}, "no variable 'q'"),
        ({"y": [HALVES] * 2}, "stands for the past"),
    ],
)
def test_bad_likelihoods_name_the_sequence(likelihoods, message):
    with pytest.raises(fg.EvidenceError, match=message):
        fit_tables(through_time(), [[{}, {}]] * 2, likelihoods=likelihoods)
