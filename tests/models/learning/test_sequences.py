"""HMMs and dynamic models, from sequences of unequal length."""

import numpy as np
import pytest
from scipy import sparse

import factorgraph as fg
from factorgraph.models import Dynamic, fit_tables, hidden_markov_model
from factorgraph.models.dynamic.template import template_of
from support.brute import Brute
from support.graphs import binary
from support.learning import draw, log_likelihood, tables_of
from support.networks import conditional_table

pytestmark = pytest.mark.filterwarnings("ignore:fit_tables stopped")

TABLES = [0.3, 0.7], [[0.8, 0.2], [0.4, 0.6]], [[0.5, 0.3, 0.2], [0.1, 0.2, 0.7]]
SEQUENCES = ["abca", "c", "bb", "", "ccab", "aac"]
WEIGHTS = [1, 2, 0.5, 1, 0, 3]


def hmm(length, tables=TABLES):
    return hidden_markov_model(*tables, length=length, symbols=list("abc"))


def as_row(sequence):
    return {f"x{t}": symbol for t, symbol in enumerate(sequence, 1)}


def learnt(graph):
    groups = [np.exp(graph.group(name).log_tables) for name in ("transition", "emission")]
    return [np.asarray(graph.factor("initial").table), *groups]


def baum_welch(tables):
    """One step, by listing each sequence's paths."""
    counts = [np.zeros(np.shape(table)) for table in tables]
    for sequence, weight in zip(SEQUENCES, WEIGHTS, strict=True):
        if sequence:
            graph = hmm(len(sequence), tables)
            posterior = Brute(graph, as_row(sequence))
            members = [graph.factors[:1], graph.group("transition"), graph.group("emission")]
            for own, factors in zip(counts, members, strict=True):
                own += weight * sum(posterior.joint(factor.scope) for factor in factors)
    return [own / own.sum(axis=-1, keepdims=True) for own in counts]


@pytest.mark.parametrize(
    ("length", "rows"),
    [
        (2, SEQUENCES),
        (9, [list(each) for each in SEQUENCES]),
        (2, [np.array(list(each))[:, None] for each in SEQUENCES]),
        (4, list(map(as_row, SEQUENCES))),
        (7, list(map(as_row, SEQUENCES))),
    ],
)
def test_each_step_is_baum_welch_however_the_sequences_are_given(length, rows):
    fit = fit_tables(hmm(length), rows, weights=WEIGHTS, max_iterations=2)
    assert (fit.method, len(fit.history)) == ("em", 2)
    for ours, theirs in zip(learnt(fit.graph), baum_welch(baum_welch(TABLES)), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-12)
    truth = log_likelihood(hmm(4, learnt(fit.graph)), list(map(as_row, SEQUENCES)), WEIGHTS)
    assert fit.log_likelihood == pytest.approx(truth)


@pytest.mark.parametrize("symbols", [[0, 1, 2], [0, 2, 1], [1, 2, 3], [-1, 0, 1]])
def test_an_array_of_whole_numbers_holds_symbols_and_not_their_places(symbols):
    graph = hidden_markov_model(*TABLES, length=2, symbols=symbols)
    rows = [np.array([symbols["abc".index(s)] for s in each], np.int8) for each in SEQUENCES]
    fit = fit_tables(graph, rows, weights=WEIGHTS, max_iterations=1)
    for ours, theirs in zip(learnt(fit.graph), baum_welch(TABLES), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-12)
    with pytest.raises(fg.EvidenceError, match="not one of the 3 symbols"):
        fit_tables(graph, [np.array([1, 4])])


@pytest.mark.heavy
@pytest.mark.parametrize("size", [3, 11])
def test_many_long_sequences_take_the_step_that_inference_does(size):
    rng = np.random.default_rng(size)
    tables = [rng.dirichlet(np.ones(n), rows) for rows, n in [((), size), (size, size), (size, 3)]]
    rows = [rng.choice(list("abc"), n) for n in [200] * 50]
    fit = fit_tables(hmm(2, tables), rows, max_iterations=1)
    inferred = fit_tables(hmm(200, tables), rows, max_iterations=1, engine="tree")
    for ours, theirs in zip(learnt(fit.graph), learnt(inferred.graph), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-12)


@pytest.mark.heavy
@pytest.mark.parametrize("tied", [True, False])
def test_forward_backward_ends_where_a_junction_tree_does(tied):
    """With labelled states, gaps, and a table for each step that has its child first."""
    graph, rng = hmm(4), np.random.default_rng(0)
    if not tied:
        graph.remove_factor("transition")
        for t in (1, 2, 3):
            graph.add_factor([f"z{t + 1}", f"z{t}"], conditional_table(rng, (2, 2)).T)
    options = {"rows": draw(graph, 80, 0.4), "weights": rng.random(80), "prior": 0.5}
    chain, tree = (fit_tables(graph, engine=name, **options) for name in ("auto", "hugin"))
    assert chain.converged
    np.testing.assert_allclose(tables_of(chain.graph), tables_of(tree.graph), atol=1e-4)


def test_labelled_sequences_are_counted():
    rows = [{"z1": 0, "x1": "a", "z2": 1, "x2": "c"}, {"z1": 0}]
    fit = fit_tables(hmm(5), rows)
    assert (fit.method, fit.unseen) == ("counts", {"z2": [{"z1": 1}]})
    np.testing.assert_allclose(learnt(fit.graph)[1], [[0, 1], [0.4, 0.6]])


@pytest.mark.heavy
def test_weights_hold_where_the_passes_need_logs():
    tiny = [1, 0], [[1, 1e-200], [1e-200, 1]], [[1, 1e-250, 0], [0, 0.5, 0.5]]
    rows, weights = ["aab", "abc", "ab"], [1, 3, 2]
    repeated = [row for row, n in zip(rows, weights, strict=True) for _ in range(n)]
    one = fit_tables(hmm(2, tiny), rows, weights=weights, max_iterations=1)
    other = fit_tables(hmm(2, tiny), repeated, max_iterations=1)
    np.testing.assert_allclose(tables_of(one.graph), tables_of(other.graph), atol=1e-12)


@pytest.mark.heavy
def test_an_hmm_is_learnt_from_uniform_tables():
    truth = [0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], [[0.8, 0.1, 0.1], [0.1, 0.2, 0.7]]
    rows = draw(hmm(60, truth), 200)
    sequences = [[row[f"x{t}"] for t in range(1, 21 + q % 40)] for q, row in enumerate(rows)]
    uniform = [0.5, 0.5], np.full((2, 2), 0.5), np.full((2, 3), 1 / 3)
    fit = fit_tables(hmm(2, uniform), sequences)
    assert fit.converged
    _, transition, emission = learnt(fit.graph)
    order = (-emission[:, 0]).argsort()
    np.testing.assert_allclose(transition[order][:, order], truth[1], atol=0.04)
    np.testing.assert_allclose(emission[order], truth[2], atol=0.04)


def test_a_sparse_transition_keeps_its_zeros_whether_or_not_it_is_fitted():
    graph = hmm(4, (TABLES[0], sparse.csr_array([[0.5, 0.5], [0, 1]]), TABLES[2]))
    for tables in (None, "emission"):
        fit = fit_tables(graph, SEQUENCES, tables, max_iterations=3)
        assert learnt(fit.graph)[1][1, 0] == 0
        truth = log_likelihood(fit.graph, list(map(as_row, SEQUENCES)))
        assert fit.log_likelihood == pytest.approx(truth)


@pytest.mark.parametrize("rows", [[{}], [[0, 1, 2]]])
@pytest.mark.parametrize("conditional", [None, True])
def test_an_hmm_that_holds_its_observations_gets_the_call_that_works(rows, conditional):
    with pytest.raises(fg.ModelError, match=r"fit_tables\(.*\)$") as caught:
        fit_tables(hidden_markov_model(*TABLES, [0, 1, 2]), rows, conditional=conditional)
    call = "fit_tables(" + str(caught.value).rpartition("fit_tables(")[2]
    names = dict(zip(["initial", "transition", "emission"], TABLES, strict=True))
    assert eval(call, globals(), names | {"observations": [0, 1, 2]}).method == "em"


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (["ab", "aXb"], {}, "sequence 1: the observation at index 1 is 'X'"),
        (["a", "b", "a"], {}, r"pass one as \[observations\]"),
        ([0, 1], {}, r"pass one as \[observations\]"),
        (np.array([["a"], ["b"]]), {}, "every sequence has one step"),
        (["abc"], {"engine": "hugin"}, "length=3"),
        (["ab"], {"columns": ["x1"]}, "columns= goes with"),
        ([[None, None]], {}, "nothing is observed"),
        (["aa", "ab", "ac"], {}, "zeros rule out some of the sequences, first the one at index 2"),
    ],
)
def test_bad_sequences_are_named(rows, options, message):
    graph = hmm(2, (*TABLES[:2], [[0.5, 0.5, 0], [0.1, 0.9, 0]]))
    with pytest.raises(fg.ModelError, match=message):
        fit_tables(graph, rows, **options)


def dynamic(shape):
    """ "chain" is an HMM; "two" has two hidden chains; "field" is no Bayesian network."""
    rng = np.random.default_rng(0)
    hidden = "yz" if shape == "two" else "z"
    first, step = binary(f"{hidden}x"), binary(f"{hidden.upper()}{hidden}xw")
    for name in hidden:
        first.add_factor([name], conditional_table(rng, (2,)))
        step.add_factor([name.upper(), name], conditional_table(rng, (2, 2)), name=f"move {name}")
    for graph in (first, step):
        table = conditional_table(rng, [2] * (len(hidden) + 1))
        graph.add_factor([*hidden, "x"], table * (3 if shape == "field" else 1), name="show")
    step.add_factor(["z", "w"], conditional_table(rng, (2, 2)))
    return Dynamic(first, step, {name.upper(): name for name in hidden})


STEPS = [
    [{"x": 0}, {"x": 1, "w": 0}, {"x": 1, "w": 1}],
    [{"x": 1, "z": 1, "w": None}],
    [],
    [None, {"x": 0, "w": 1}],
    [{"x": 0}, {"w": 1, "z": 0}, {"x": 0}],
]


def total(model, weights):
    rows = [{(k, t): s for t, r in enumerate(q) for k, s in (r or {}).items()} for q in STEPS]
    rows = [{name: s for name, s in row.items() if s is not None} for row in rows]
    parts = zip(STEPS, rows, weights, strict=True)
    return sum(w * log_likelihood(model.unroll(len(q)), [row]) for q, row, w in parts if q)


@pytest.mark.heavy
@pytest.mark.parametrize("shape", ["chain", "two", "field"])
def test_a_dynamic_model_reaches_a_maximum_by_brute_force(shape):
    model, weights = dynamic(shape), [2, 1, 1, 0.5, 3]
    fit = fit_tables(model, STEPS, ["move z", "show"], weights=weights)
    assert fit.method == ("gradients" if shape == "field" else "em")
    assert fit.log_likelihood == pytest.approx(total(fit.graph, weights))
    assert fit.log_likelihood > total(model, weights)
    assert tables_of(fit.graph.first)[:2] == tables_of(model.first)[:2]
    rng = np.random.default_rng(0)
    for name in ("move z", "show") * 2:
        step = fit.graph.step
        table = np.exp(step.factor(name).log_table)
        table *= np.exp(0.02 * rng.normal(size=table.shape))
        step.replace_factor(name, table / (shape == "field" or table.sum(axis=-1, keepdims=True)))
        moved = Dynamic(fit.graph.first, step, template_of(model).previous)
        assert total(moved, weights) < fit.log_likelihood + 1e-5


@pytest.mark.heavy
@pytest.mark.parametrize("shape", ["chain", "two"])
def test_frames_sets_and_an_unrolled_graph_say_the_same(shape):
    pd = pytest.importorskip("pandas")
    model, options = dynamic(shape), {"prior": 1.0, "tolerance": 1e-9}
    plain = fit_tables(model, STEPS, **options).graph.unroll(3)
    frames = [pd.DataFrame([r or {} for r in q]).assign(id=7) for q in STEPS]
    sets = [[{"x": {0, 1}} | (r or {}) for r in q] for q in STEPS]
    rows = [{(k, t): s for t, r in enumerate(q) for k, s in (r or {}).items()} for q in STEPS]
    del rows[1]["w", 0]
    for other in (
        fit_tables(model, frames, columns=list("xwz"), **options).graph.unroll(3),
        fit_tables(model, sets, **options).graph.unroll(3),
        fit_tables(model.unroll(3), rows, conditional=True, **options).graph,
    ):
        np.testing.assert_allclose(tables_of(other), tables_of(plain), atol=1e-6)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([[{"x": 0}], [{}, {}, {"x": 5}]], {}, "sequence 1, time 2: 'x' has no state 5"),
        ([[{"w": 0}]], {}, "sequence 0, time 0: the model has no 'w'"),
        ([[{}, {"Z": 0}]], {}, "stands for the past"),
        ([[{"id": 0}]], {}, "columns="),
        ([[{"x": 0}]], {"columns": ["v"]}, "no variable 'v'"),
        ([[{"x": 0}]], {"columns": ["x", "z"]}, "no column 'z'"),
        ([{"x": 0}, {"x": 1}], {}, r"as \[sequence\]"),
        ([[]], {}, "no sequences"),
        ([[{"x": 0}]], {"tables": "mvoe z"}, "did you mean 'move z'"),
    ],
)
def test_bad_data_for_a_dynamic_model_is_named(rows, options, message):
    with pytest.raises(fg.ModelError, match=message):
        fit_tables(dynamic("chain"), rows, **options)


@pytest.mark.parametrize("unrolled", [False, True])
def test_a_second_order_chain_with_a_copy_of_its_past_is_fitted_as_a_network(unrolled):
    first = binary("ox", ("o", [0.5, 0.5]), ("x", [0.5, 0.5]))
    step = binary("OXxo")
    step.add_factor(["O", "X", "x"], np.full((2, 2, 2), 0.5), name="move")
    fg.constraints.equal(step, ["X", "o"])
    model = Dynamic(first, step, {"X": "x", "O": "o"})
    series, counts = np.random.default_rng(0).integers(2, size=(20, 5)), np.zeros((2, 2, 2))
    np.add.at(counts, (series[:, :-2], series[:, 1:-1], series[:, 2:]), 1)
    if unrolled:
        names = [("o", 0), *(("x", t) for t in range(4))]
        rows = [dict(zip(names, each, strict=True)) for each in series.tolist()]
        logs = fit_tables(model.unroll(4), rows).graph.group("move").log_tables
    else:
        rows = [[{"o": o, "x": x}, *({"x": s} for s in rest)] for o, x, *rest in series.tolist()]
        logs = fit_tables(model, rows).graph.step.factor("move").log_table
    assert np.exp(logs) == pytest.approx(counts / counts.sum(-1, keepdims=True))
