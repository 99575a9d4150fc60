"""Bayesian networks: counts, EM, priors, weights and starts."""

import itertools
import math
import pickle
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest

import factorgraph as fg
from factorgraph.models import NoisyOr, bayesian_network, fit_tables
from factorgraph.models.learning import em
from support.brute import Brute
from support.graphs import binary
from support.learning import assert_is_a_minimum, draw, log_likelihood, tables_of
from support.networks import network

HALF, HALVES = [0.5, 0.5], np.full((2, 2), 0.5)
ROWS = [{"a": a, "b": b} for (a, b), n in np.ndenumerate([[81, 9], [2, 8]]) for _ in range(n)]


def pair():
    return bayesian_network({"a": 2, "b": 2}, {"a": ([], HALF), "b": (["a"], HALVES)})


def hidden_cause(prior=HALF):
    uniform = np.full((len(prior), 2), 0.5)
    tables = {"h": ([], prior)} | dict.fromkeys("abc", (["h"], uniform))
    return bayesian_network({"h": len(prior)} | dict.fromkeys("abc", 2), tables)


def test_a_network_stays_one_by_default():
    graph, log_likelihood, converged, history = fit = fit_tables(pair(), ROWS)
    np.testing.assert_allclose(graph.factor("b").table, [[0.9, 0.1], [0.2, 0.8]], atol=1e-15)
    assert math.exp(fg.infer(graph, {"b": 1}).log_z()) == pytest.approx(0.17)
    assert log_likelihood == pytest.approx(sum(map(graph.log_score, ROWS)))
    assert history == [pytest.approx(-log_likelihood / 100)]
    assert (fit.method, converged, fit.unseen) == ("counts", True, {})


def test_tables_that_are_let_go_lose_their_marks():
    graph = pair()
    fit = fit_tables(graph, ROWS, "b", conditional=False)
    assert fit.method == "gradients"
    assert [f.attrs for f in fit.graph.factors] == [{"child": "a"}, {}]
    assert graph.factor("b").attrs == {"child": "b"}
    assert fg.infer(fit.graph).marginal("b")[1] == pytest.approx(0.17, abs=1e-5)


@pytest.mark.parametrize("conditional", [None, True])
def test_the_child_need_not_come_last(conditional):
    graph = binary("ab", ("a", HALF), ("ba", [[1, 7], [3, 2]]))
    graph.factor(0).attrs["child"], graph.factor(1).attrs["child"] = "a", "b"
    fit = fit_tables(graph, ROWS, conditional=conditional)
    np.testing.assert_allclose(fit.graph.factor(1).table, [[0.9, 0.2], [0.1, 0.8]])


def test_marks_that_outlive_an_edit_are_not_counted_on():
    graph = pair()
    graph.add_factor(["a", "b"], [[1, 5], [2, 1]])
    fit = fit_tables(graph, ROWS, ["a", "b"])
    assert fit.method == "gradients"
    np.testing.assert_allclose(np.sum(fit.graph.factor("b").table, axis=1), 1)
    shares = Brute(fit.graph).joint("ab")
    np.testing.assert_allclose(shares, [[0.81, 0.09], [0.02, 0.08]], atol=1e-5)


def test_a_prior_counts_in_every_cell_but_the_zeros():
    start = [[0.5, 0.5, 0], [0.2, 0.3, 0.5]]
    graph = bayesian_network({"a": 2, "b": 3}, {"a": ([], HALF), "b": (["a"], start)})
    fit = fit_tables(graph, [{"a": 0, "b": 0}] * 3, prior=0.5)
    np.testing.assert_allclose(fit.graph.factor("b").table, [[7 / 8, 1 / 8, 0], [1 / 3] * 3])
    assert fit.unseen == {"b": [{"a": 1}]}


def test_a_prior_on_potentials_is_a_pseudo_count_too():
    fit = fit_tables(binary("ab", ("ab", np.ones((2, 2)))), ROWS[:81], prior=2, tolerance=1e-9)
    np.testing.assert_allclose(Brute(fit.graph).joint("ab") * 89, [[83, 2], [2, 2]], atol=1e-5)


@pytest.mark.parametrize("options", [{}, {"starts": 3}])
@pytest.mark.parametrize("more", [[], [{"p": "no", "q": 2}, {"p": "no", "q": 1}]])
def test_a_configuration_that_no_row_shows_keeps_its_distribution_and_is_named(more, options):
    start = np.random.default_rng(0).dirichlet([1, 1], (2, 3))
    tables = {"p": ([], HALF), "q": ([], [0.2, 0.3, 0.5]), "c": (["p", "q"], start)}
    graph = bayesian_network({"p": ["no", "yes"], "q": [1, 2, 3], "c": 2}, tables)
    rows = [{"p": p, "q": q, "c": 0} for p, q in [("no", 1), ("no", 2), ("yes", 1), ("yes", 3)]]
    fit = pickle.loads(pickle.dumps(fit_tables(graph, rows + more, **options)))
    assert fit.unseen == {"c": [{"p": "no", "q": 3}, {"p": "yes", "q": 2}]}
    assert "2 of the parent configurations of 'c'" in repr(fit)
    fitted = np.asarray(fit.graph.factor("c").table)
    np.testing.assert_allclose(fitted[[0, 1], [2, 1]], start[[0, 1], [2, 1]])


def test_a_variable_that_nothing_depends_on_is_unseen_and_takes_the_prior_at_once():
    fit = fit_tables(hidden_cause(), [{"h": 0, "a": 1}, {"h": 1, "b": 0, "a": 0}], prior=1)
    assert fit.converged
    assert fit.unseen["c"] == [{"h": 0}, {"h": 1}]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.filterwarnings("ignore:fit_tables stopped")
def test_a_step_of_em_is_the_textbook_step(seed):
    graph = network(5, seed, zeros=0.2)
    rows, rng = draw(graph, 30, 0.3), np.random.default_rng(seed)
    weights = rng.uniform(0, 2, 30)
    fit = fit_tables(graph, rows, weights=weights, prior=0.25, max_iterations=1, engine="hugin")
    posteriors = [Brute(graph, row) for row in rows]
    for old, new in zip(graph.factors, fit.graph.factors, strict=True):
        counts = sum(w * p.joint(old.scope) for w, p in zip(weights, posteriors, strict=True))
        counts += 0.25 * np.isfinite(old.log_table)
        totals = counts.sum(axis=-1, keepdims=True)
        np.testing.assert_allclose(new.table, counts / totals, atol=1e-12)


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("missing", "prior", "l2", "extra", "parents"),
    list(itertools.product([0, 0.4], [0, 0.5], [0, 0.1], [False, True], [1, 3])),
)
def test_options_in_combination_reach_a_minimum_by_brute_force(missing, prior, l2, extra, parents):
    graph = network(5, 1, parents=parents, zeros=0.15)
    rows, weights = draw(graph, 60, missing), np.random.default_rng(0).integers(3, size=60)
    if extra:
        graph.add_factor([0, 4], [[1, 2], [3, 1]])
    options = {"prior": prior, "l2": l2, "starts": 2, "max_iterations": 3000}
    fit = fit_tables(graph, rows, range(5), weights=weights, **options)
    assert fit.method == ("gradients" if l2 or extra else "em" if missing else "counts")
    assert fit.converged
    assert (np.diff(fit.history) < 1e-12).all()
    assert fit.log_likelihood == pytest.approx(log_likelihood(fit.graph, rows, weights))
    if not l2:
        assert_is_a_minimum(fit.graph, range(5), rows, weights, prior)


@pytest.mark.parametrize("missing", [0, 0.3])
@pytest.mark.parametrize("options", [{}, {"l2": 0.5}, {"conditional": False, "prior": 1}])
@pytest.mark.heavy
def test_whole_weights_are_repeats_and_a_row_of_weight_0_is_absent(options, missing):
    graph = network(4, 2, zeros=0.3)
    rows, weights = draw(graph, 20, missing), np.arange(20) % 3
    repeated = [row for row, n in zip(rows, weights, strict=True) for _ in range(n)]
    every = [dict(enumerate(states)) for states in itertools.product([0, 1], repeat=4)]
    rows[0] = min(every, key=graph.log_score)
    assert graph.log_score(rows[0]) == -np.inf
    one, other = (
        fit_tables(graph, rows, weights=weights, **options),
        fit_tables(graph, repeated, **options),
    )
    assert one.log_likelihood == pytest.approx(other.log_likelihood, abs=1e-3)
    assert one.history[-1] == pytest.approx(other.history[-1])


@pytest.mark.heavy
@pytest.mark.filterwarnings("ignore:fit_tables stopped")
@pytest.mark.parametrize("engine", ["elimination", "conditioning", "enumerate", "search"])
def test_weights_hold_on_any_engine_and_with_sets_and_gates(engine):
    graph = network(4, 0)
    graph.add_variable("gate", 2)
    graph.add_variable("three", 3)
    graph.add_factor([2, "three"], [[0.2, 0.3, 0.5], [0.6, 0.3, 0.1]])
    graph.add_factor([0, 1, "gate"], NoisyOr([0.5, 0.7], leak=0.1, state=1))
    rows = [*draw(graph, 20, 0.3), {"three": {0, 2}, "gate": 1}]
    options = {"weights": np.arange(21), "max_iterations": 2}
    plain = fit_tables(graph, rows, **options)
    with ThreadPoolExecutor(2) as executor:
        named = fit_tables(graph, rows, engine=engine, executor=executor, **options)
    assert plain.method == "em"
    np.testing.assert_allclose(tables_of(named.graph), tables_of(plain.graph), atol=1e-10)


def test_complete_rows_count_a_gate_that_is_not_fitted():
    graph = pair()
    graph.add_variable("c", 2)
    graph.add_factor(["a", "b", "c"], NoisyOr([0.5, 0.7]))
    rows = draw(graph, 20)
    assert fit_tables(graph, rows).log_likelihood == pytest.approx(
        log_likelihood(fit_tables(graph, rows).graph, rows)
    )
    with pytest.raises(fg.EvidenceError, match="index 20"):
        fit_tables(graph, [*rows, {"a": 0, "b": 0, "c": 1}])


def test_tied_tables_pool_their_counts():
    graph = binary("abc")
    graph.add_factor(["a"], HALF).attrs["child"] = "a"
    graph.add_factors([["a", "b"], ["a", "c"]], HALVES, name="both")
    fit = fit_tables(graph, [{"a": 0, "b": 0, "c": 1}, {"a": 0, "b": 0, "c": 0}], prior=1)
    assert fit.graph.group("both").tied
    np.testing.assert_allclose(np.exp(fit.graph.group("both").log_tables), [[4 / 6, 2 / 6], HALF])


@pytest.mark.parametrize("options", [{}, {"starts": 5}, {"conditional": False}, {"seed": 7}])
@pytest.mark.parametrize("prior", [HALF, [0.3, 0.7], [1 / 3] * 3])
@pytest.mark.heavy
def test_a_hidden_cause_is_learnt_from_uniform_tables(prior, options):
    rows = [dict.fromkeys("abc", state) for state in (0, 1)] * 50
    fit, again = (fit_tables(hidden_cause(prior), rows, **options) for _ in range(2))
    assert fit.log_likelihood == pytest.approx(100 * math.log(0.5), abs=0.01)
    assert fit.history == again.history


def test_a_symmetry_of_the_start_and_the_data_together_is_broken():
    lean = (["h"], [[0.6, 0.4], [0.4, 0.6]])
    graph = bayesian_network(dict.fromkeys("hab", 2), {"h": ([], HALF), "a": lean, "b": lean})
    fit = fit_tables(graph, [{"a": 0, "b": 1}, {"a": 1, "b": 0}])
    assert fit.log_likelihood == pytest.approx(2 * math.log(0.5), abs=1e-4)


@pytest.mark.heavy
def test_more_starts_leave_a_local_maximum():
    graph = hidden_cause()
    for name, table in zip("abc", [[0.9, 0.1], [0.5, 0.49], [0.49, 0.5]], strict=True):
        graph.replace_factor(name, np.column_stack([table, np.subtract(1, table)]))
    rows = [{"a": a, "b": b, "c": b} for a in (0, 1) for b in (0, 1)]
    assert fit_tables(graph, rows, starts=5).log_likelihood == pytest.approx(
        4 * math.log(0.25), abs=1e-4
    )


@pytest.mark.heavy
def test_a_crawl_is_extrapolated():
    graph = network(6, 3)
    rows = [{v: s for v, s in row.items() if v > 1} for row in draw(graph, 500, 0.2, seed=1)]
    fit = fit_tables(graph, rows, tolerance=1e-8)
    assert fit.converged
    assert (np.diff(fit.history) < 1e-12).all()
    with mock.patch.object(em, "PLAIN_STEPS", 500), pytest.warns(match="after 500 iterations"):
        assert fit_tables(graph, rows, tolerance=1e-8).history[-1] > fit.history[-1]


@pytest.mark.heavy
def test_a_network_too_wide_for_inference_is_fitted_where_the_rows_observe_enough():
    graph = network(300, 0, parents=4)
    states = np.random.default_rng(0).integers(2, size=(40, 300)).tolist()
    rows = [dict(enumerate(row)) for row in states]
    assert fit_tables(graph, rows).method == "counts"
    del rows[0][5]
    assert fit_tables(graph, rows, prior=1).converged


@pytest.mark.parametrize("kind", [object, "category", "string"])
def test_a_data_frame_takes_columns_and_names_a_bad_cell(kind):
    pd = pytest.importorskip("pandas")
    graph = bayesian_network({"a": ["x", "y"]}, {"a": ([], HALF)})
    frame = pd.DataFrame({"id": [7, 8, 9, 10], "a": pd.Series(["x", None, "x", "y"], dtype=kind)})
    with pytest.raises(fg.EvidenceError, match="columns="):
        fit_tables(graph, frame)
    fit = fit_tables(graph, frame, columns=["a"], weights=frame["id"])
    np.testing.assert_allclose(fit.graph.factor("a").table, [16 / 26, 10 / 26], atol=1e-5)
    with pytest.raises(fg.ModelError, match="labels of weights are in the order"):
        fit_tables(graph, frame, columns=["a"], weights=frame["id"][::-1])
    with pytest.raises(fg.EvidenceError, match="row 2: 'a' has no state 'z'"):
        fit_tables(graph, pd.DataFrame({"a": pd.Series(["x", "x", "z"], dtype=kind)}))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": [1, 2]}, "each of the 100 rows"),
        ({"weights": [-1] * 100}, "index 0 is -1"),
        ({"weights": [1] * 99 + [np.nan]}, "index 99 is nan"),
        ({"weights": [0] * 100}, "the weight 0"),
        ({"prior": -1}, "prior must be"),
        ({"starts": 0}, "starts must be"),
        ({"engine": "hugn"}, "did you mean 'hugin'"),
        ({"priors": 1}, "no option 'priors'"),
        ({"columns": []}, "nothing is observed"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(fg.ModelError, match=message):
        fit_tables(pair(), ROWS, **options)


def test_an_interrupted_fit_leaves_the_graph():
    graph = pair()
    interrupt = mock.patch("tqdm.tqdm.update", side_effect=KeyboardInterrupt)
    with interrupt, pytest.raises(KeyboardInterrupt):
        fit_tables(graph, ROWS)
    assert tables_of(graph) == tables_of(pair())


def test_progress_shows_the_loss(capsys):
    fit_tables(pair(), ROWS)
    assert not capsys.readouterr().err
    fit_tables(pair(), ROWS, progress=True)
    assert "objective 0.66" in capsys.readouterr().err


@pytest.mark.parametrize("seed", [0, 3, 4, 5])
def test_a_fit_goes_on_from_the_tiny_entries_of_an_earlier_one(seed):
    rng = np.random.default_rng(seed)

    def rows(count):
        chances = np.where(rng.integers(2, size=count), 0.85, 0.15)
        columns = [(rng.random(count) < chances).astype(int).tolist() for _ in "abc"]
        return [dict(zip("abc", row, strict=True)) for row in zip(*columns, strict=True)]

    tables = {"h": ([], HALF)} | dict.fromkeys("abc", (["h"], [[0.6, 0.4], [0.4, 0.6]]))
    graph = bayesian_network(dict.fromkeys("habc", 2), tables)
    earlier, many = fit_tables(graph, rows(15)).graph, rows(2000)
    fit = fit_tables(earlier, many)
    assert fit.converged
    assert fit.log_likelihood == pytest.approx(fit_tables(graph, many).log_likelihood, abs=0.01)


@pytest.mark.parametrize("engine", ["auto", "hugin"])
@pytest.mark.parametrize(("prior", "starts"), [(0, 1), (0, 4), (0.01, 1)])
def test_a_row_whose_child_is_never_observed_is_unseen(engine, prior, starts):
    given = [[0.5, 0.5], [0.9, 0.1]]
    tables = {"a": ([], HALF), "b": (["a"], given), "c": (["b"], HALVES)}
    graph = bayesian_network(dict.fromkeys("abc", 2), tables)
    rows = [{"a": 0, "b": 0, "c": 0}, {"a": 0, "b": 1, "c": 1}, {"a": 1}]
    options = {"engine": engine, "prior": prior, "starts": starts}
    fit = fit_tables(graph, rows, weights=[3e3, 1e3, 1e4], **options)
    assert fit.unseen == {"b": [{"a": 1}]}
    due = [[0.75, 0.25], HALF if prior else given[1]]
    np.testing.assert_allclose(fit.graph.factor("b").table, due, atol=1e-5)


def test_a_column_that_no_dict_has_is_an_error():
    with pytest.raises(fg.EvidenceError, match="no column 'b'; the columns are 'a', 'B'"):
        fit_tables(pair(), [{"a": 0, "B": 0}], columns=["a", "b"])


@pytest.mark.parametrize("missing", [0.0, 0.3])
def test_a_network_is_fitted_as_one_marked_or_not(missing):
    rows = draw(network(5, 1), 60, missing)
    marked, bare = (fit_tables(network(5, 1, marked=each), rows) for each in (True, False))
    assert bare.method == marked.method == ("em" if missing else "counts")
    assert tables_of(bare.graph) == pytest.approx(tables_of(marked.graph))


def test_an_unmarked_child_may_be_on_the_first_axis():
    rows = [{"a": 0, "b": 0}, {"a": 0, "b": 1}, {"a": 1, "b": 1}]
    fit = fit_tables(binary("ab", ("a", HALF), ("ba", HALVES)), rows, weights=[1, 3, 2])
    assert tables_of(fit.graph) == pytest.approx([2 / 3, 1 / 3, 0.25, 0, 0.75, 1])


@pytest.mark.parametrize(
    "scopes", [["ab", "bc"], ["a", "b", "c", "ab", "bc"], ["a", "ab", "bc", "ca"]]
)
def test_normalised_tables_alone_leave_a_field_a_field(scopes):
    graph = binary("abc", *((scope, np.full([2] * len(scope), 0.5)) for scope in scopes))
    assert fit_tables(graph, draw(network_of("abc"), 50), prior=0.5).method == "gradients"


def network_of(names):
    pairs = (("".join(pair), [[0.8, 0.2], [0.4, 0.6]]) for pair in itertools.pairwise(names))
    return binary(names, (names[0], [0.7, 0.3]), *pairs)


def test_a_tied_table_that_would_point_both_ways_stays_a_potential():
    graph, rows = binary("abc", ("b", HALF)), draw(network_of("abc"), 80)
    graph.add_factors([["a", "b"], ["b", "c"]], HALVES)
    fit, free = fit_tables(graph, rows), fit_tables(graph, rows, conditional=False)
    assert tables_of(fit.graph) == tables_of(free.graph)


@pytest.mark.parametrize("inputs", ["ab", "abcdefg"])  # the wider gate has helpers
def test_complete_rows_are_counted_beside_a_logical_gate(inputs):
    graph = binary(inputs + "yz", *((name, [0.8, 0.2]) for name in inputs), ("yz", HALVES))
    fg.constraints.logical_or(graph, list(inputs), output="y")
    rows = draw(graph, 100)
    fit = fit_tables(graph, rows)
    assert fit.method == "counts"
    assert fit.graph.factor(0).table[1] == pytest.approx(np.mean([row["a"] for row in rows]))
    assert fit.log_likelihood == pytest.approx(log_likelihood(fit.graph, rows))
    with pytest.raises(fg.EvidenceError, match="index 1"):
        fit_tables(graph, [rows[0], dict.fromkeys(graph.variables, 1) | {"y": 0}])


@pytest.mark.parametrize("missing", [0.0, 0.3])
def test_rounded_tables_that_stay_leave_the_likelihood_exact(missing):
    graph = binary("abc", ("a", [0.33, 0.66]), ("ab", HALVES), ("bc", [[0.33, 0.66], HALF]))
    rows = draw(network_of("abc"), 50, missing)
    fit = fit_tables(graph, rows, 1)
    assert fit.method == ("em" if missing else "counts")
    assert fit.log_likelihood == pytest.approx(log_likelihood(fit.graph, rows), rel=1e-12)
