"""A prior for each table or cell."""

import numpy as np
import pytest
from scipy import sparse

import factorgraph as fg
from factorgraph.models import Dynamic, bayesian_network, fit_tables, hidden_markov_model
from support.brute import Brute
from support.graphs import binary
from support.learning import draw, tables_of
from support.networks import network

HALF, HALVES = [0.5, 0.5], np.full((2, 2), 0.5)
ROWS = [{"a": "no", "b": 0}] * 3 + [{"a": "no", "b": 1}]


def pair(table=HALVES):
    return bayesian_network({"a": ["no", "yes"], "b": 2}, {"a": ([], HALF), "b": (["a"], table)})


@pytest.mark.parametrize("options", [{}, {"l2": 1e-9}])
def test_each_table_has_its_own_prior_and_one_left_out_has_none(options):
    rows = [*ROWS, {"a": "yes", "b": 0}]
    graph = fit_tables(pair(), rows, prior={"b": [[1, 3], [0, 4]]}, **options).graph
    np.testing.assert_allclose(graph.factor("a").table, [0.8, 0.2], atol=1e-5)
    np.testing.assert_allclose(graph.factor("b").table, [HALF, [0.2, 0.8]], atol=1e-5)


def test_a_number_for_each_table_is_the_plain_number():
    graph = network(4, 0)
    rows = draw(graph, 20, 0.3)
    one, each = (fit_tables(graph, rows, prior=p) for p in (2, dict.fromkeys(graph.factors, 2)))
    assert one.history == each.history


def test_a_pseudo_count_on_a_zero_is_ignored_and_a_cell_with_none_may_become_one():
    fit = fit_tables(pair([[0.5, 0.5], [0, 1]]), ROWS[:3], prior={"b": [[2, 0], [9, 1]], "a": 1})
    np.testing.assert_array_equal(fit.graph.factor("b").table, [[1, 0], [0, 1]])
    assert fit.history == [pytest.approx(-(4 * np.log(0.8) + np.log(0.2)) / 3)]


@pytest.mark.parametrize("more", [[], [{"a": "yes"}]])
@pytest.mark.parametrize(("counts", "due"), [([1, 3], [0.25, 0.75]), ([0, 0], [0.9, 0.1])])
def test_a_row_that_the_data_leave_open_has_the_shares_of_its_prior(more, counts, due):
    weights = [1e4] * (len(ROWS) + len(more))
    prior = {"b": [[1, 1], counts]}
    fit = fit_tables(pair([HALF, [0.9, 0.1]]), ROWS + more, prior=prior, weights=weights)
    np.testing.assert_allclose(fit.graph.factor("b").table[("yes", 0)], due[0])
    assert fit.unseen == {"b": [{"a": "yes"}]}


def test_old_counts_as_the_prior_give_the_fit_on_all_rows():
    graph = network(5, 2, states=3, zeros=0.2)
    rows = draw(graph, 60)
    old = fg.plan(graph).infer_batch(rows[:40]).expected_counts(graph.factors)
    updated = fit_tables(graph, rows[40:], prior=dict(zip(graph.factors, old, strict=True)))
    assert tables_of(updated.graph) == pytest.approx(tables_of(fit_tables(graph, rows).graph))


@pytest.mark.heavy
@pytest.mark.filterwarnings("ignore")
def test_bdeu_is_pgmpys():
    estimators = pytest.importorskip("pgmpy.estimators")
    pd = pytest.importorskip("pandas")
    from factorgraph import interop

    truth = network(5, 3, states=3)
    graph = bayesian_network(
        {f"v{v}": 3 for v in truth.variables},
        {f"v{f.id}": ([f"v{v}" for v in f.scope[:-1]], np.exp(f.log_table)) for f in truth.factors},
    )
    frame = pd.DataFrame(draw(graph, 50))
    fit = fit_tables(graph, frame, prior={f: 10 / f.log_table.size for f in graph.factors})
    states = {name: [0, 1, 2] for name in frame}
    theirs = estimators.BayesianEstimator(interop.to_pgmpy(graph), frame, state_names=states)
    for factor in fit.graph.factors:
        cpd = theirs.estimate_cpd(factor.name, prior_type="BDeu", equivalent_sample_size=10)
        axes = [cpd.variables.index(name) for name in factor.scope]
        np.testing.assert_allclose(factor.table, cpd.values.transpose(axes), atol=1e-12)


def test_with_missing_values_a_step_adds_each_cells_prior():
    graph, rng = network(4, 1), np.random.default_rng(0)
    rows = draw(graph, 15, 0.3)
    prior = {f: rng.integers(3, size=f.log_table.shape) for f in graph.factors}
    with pytest.warns(match="stopped"):
        fit = fit_tables(graph, rows, prior=prior, max_iterations=1, engine="hugin")
    for f in graph.factors:
        counts = prior[f] + sum(Brute(graph, row).joint(f.scope) for row in rows)
        np.testing.assert_allclose(fit.graph.factor(f).table, counts / counts.sum(-1)[..., None])


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_the_prior_of_a_potential_adds_to_the_counts_of_its_joint(form):
    graph, prior = binary("ab", ("ab", np.ones((2, 2)))), {0: form([[0, 1], [2, 4]])}
    fit = fit_tables(graph, [{"a": 0, "b": 0}] * 3, prior=prior, tolerance=1e-9)
    np.testing.assert_allclose(Brute(fit.graph).joint("ab") * 10, [[3, 1], [2, 4]], atol=1e-6)


def two_children(tables):
    graph = binary("abc", ("a", HALF))
    return graph, graph.add_factors([["a", "b"], ["a", "c"]], tables, name="both")


def test_a_group_takes_one_table_or_one_each_and_a_factor_overrides_it():
    rows, counts = [{"a": 0, "b": 0, "c": 0}], np.array([[1.0, 2], [3, 1]])

    def first_cells(graph, prior):
        return [f.table[0, 0] for f in fit_tables(graph, rows, prior=prior).graph.group("both")]

    assert first_cells(two_children(HALVES)[0], {"both": counts}) == pytest.approx([0.6, 0.6])
    graph, group = two_children([HALVES, HALVES])
    assert first_cells(graph, {"both": counts}) == pytest.approx([0.5, 0.5])
    assert first_cells(graph, {group: [counts, counts.T]}) == pytest.approx([0.5, 0.4])
    assert first_cells(graph, {group[0]: 1, group: counts}) == pytest.approx([2 / 3, 0.5])


def test_an_hmm_and_a_dynamic_model_take_a_prior_by_name():
    prior, sure = {"transition": [[0, 5], [1, 3]]}, np.eye(2)
    hmm = fit_tables(hidden_markov_model(HALF, HALVES, sure, length=2), [[0, 0, 0, 1]], prior=prior)
    first, step = binary("z", ("z", HALF)), binary("yz")
    step.add_factor(["y", "z"], HALVES, name="transition")
    days = [{"z": z} for z in (0, 0, 0, 1)]
    dynamic = fit_tables(Dynamic(first, step, {"y": "z"}), [days], prior=prior)
    due = [[0.25, 0.75]] * 2
    np.testing.assert_allclose(np.exp(hmm.graph.group("transition").log_tables), due)
    np.testing.assert_allclose(dynamic.graph.step.factor("transition").table, due)


def test_a_name_that_both_graphs_have_means_both_and_a_factor_only_itself():
    first, step = binary("z"), binary("yz")
    first.add_factor(["z"], HALF, name="z")
    step.add_factor(["y", "z"], HALVES, name="z")
    model, days = Dynamic(first, step, {"y": "z"}), [[{"z": 0}, {"z": 0}]]
    with pytest.raises(fg.ModelError, match="prior for 'z' in the first graph"):
        fit_tables(model, days, prior={"z": HALVES})
    for prior, due in [({"z": 1}, 2 / 3), ({step.factor("z"): np.ones((2, 2))}, 1)]:
        fitted = fit_tables(model, days, prior=prior).graph
        assert [tables_of(fitted.first)[0], tables_of(fitted.step)[0]] == pytest.approx(
            [due, 2 / 3]
        )


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        ({"b": [1, 2]}, r"prior for 'b': .* shape \(2,\), but its scope needs \(2, 2\)"),
        ({"b": [[1, np.nan], [1, 1]]}, r"prior for 'b': the entry at \[0, 1\] is NaN"),
        ({"b": [[1, 1], [-1, 1]]}, r"prior for 'b': the entry at \[1, 0\] is negative"),
        ({"b": -1}, "prior for 'b': it must be a finite number"),
        ({"b": np.nan}, "prior for 'b': it must be a finite number"),
        ({"b": 1e300}, "prior for 'b': .* at most 1e"),
        ({"b": "many"}, "prior for 'b': it must be"),
        ({"bb": 1}, "prior for 'bb': there is no factor 'bb'"),
        ({"a": 1}, "prior for 'a': that table is not among those that are fitted"),
        ({"b": 1, 1: 2}, "prior for 1: that table already has one, as 'b'"),
        ([1, 2], "one number, or a dict"),
        (np.inf, "prior must be a finite number"),
    ],
)
def test_a_bad_prior_names_its_table(prior, message):
    with pytest.raises(fg.ModelError, match=message):
        fit_tables(pair(), ROWS, "b", prior=prior)


def test_a_tied_group_has_one_prior():
    graph, group = two_children(HALVES)
    for prior, message in [({group[0]: 1}, "name the group"), ({group: [HALVES] * 2}, "one table")]:
        with pytest.raises(fg.ModelError, match=message):
            fit_tables(graph, [{"a": 0}], prior=prior)


def test_a_labelled_prior_must_have_the_tables_labels_in_order():
    pd = pytest.importorskip("pandas")
    counts = pd.Series({"no": 1, "yes": 5})
    assert tables_of(fit_tables(pair(), ROWS, prior={"a": counts}).graph)[0] == pytest.approx(0.5)
    with pytest.raises(fg.ModelError, match=r"prior for 'a': .* in the order 'yes', 'no'"):
        fit_tables(pair(), ROWS, prior={"a": counts[::-1]})
