"""The algebra of Tables, checked cell by cell through their labels, and `to_pandas`."""

import itertools
import math
import operator
import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import factorgraph as fg
from support import ROOT, examples
from support.graphs import binary, grid

STATES = {"a": ["no", "yes"], 1: [2, 0, 1], ("c", 0): [None, ("x", 1)], "d": ["only"]}
WEATHER = {"rain": ["no", "yes"], "wet": ["no", "yes"]}


def table(states, values):
    graph = fg.FactorGraph()
    for name, labels in states.items():
        graph.add_variable(name, labels)
    return graph.add_factor(list(states), values).table


@st.composite
def tables(draw, zeros=True):
    """Each from a graph of its own, with its variables and their labels in any order."""
    names = draw(st.lists(st.sampled_from(list(STATES)), unique=True))
    states = {name: draw(st.permutations(STATES[name])) for name in names}
    rng, shape = np.random.default_rng(draw(st.integers(0, 99))), [*map(len, states.values())]
    return table(
        states, rng.choice([0 if zeros else 1, 0.5, 2, 3], shape) * (1 + rng.random(shape))
    )


def cells(scope):
    for labels in itertools.product(*(STATES[name] for name in scope)):
        yield dict(zip(scope, labels, strict=True))


def at(t, cell):
    labels = tuple(cell[name] for name in t.scope)
    return t[labels[0] if len(labels) == 1 else labels]


@pytest.mark.parametrize("operation", [operator.mul, operator.truediv])
@examples(100)
@given(a=tables(), b=tables(zeros=False))
def test_operators_align_by_name_and_by_label(operation, a, b):
    result = operation(a, b)
    assert result.scope == (*a.scope, *(name for name in b.scope if name not in a.scope))
    assert result.states[: len(a.scope)] == a.states
    for cell in cells(result.scope):
        assert at(result, cell) == operation(at(a, cell), at(b, cell))


@examples(100)
@given(t=tables(), data=st.data())
def test_sums_maxima_slices_and_the_best_cell(t, data):
    gone = [name for name in data.draw(st.permutations(t.scope)) if data.draw(st.booleans())]
    kept = tuple(name for name in t.scope if name not in gone)
    seen = {name: data.draw(st.sampled_from(STATES[name])) for name in gone}
    sums, maxima, part = t.sum_out(gone), t.max_out(gone), t.reduce(seen | {"elsewhere": 0})
    assert sums.scope == maxima.scope == part.scope == kept
    for cell in cells(kept):
        values = [at(t, cell | rest) for rest in cells(gone)]
        assert at(sums, cell) == pytest.approx(sum(values))
        assert at(maxima, cell) == max(values)
        assert at(part, cell) == at(t, cell | seen)
    assert at(t, t.argmax()) == np.max(t)


@examples(50)
@given(tables())
def test_a_table_goes_back_into_a_graph_and_out_to_pandas(t):
    graph = fg.FactorGraph()
    for name, labels in zip(t.scope, t.states, strict=True):
        graph.add_variable(name, labels)
    assert np.asarray(graph.add_factor(list(t.scope), t).table) == pytest.approx(np.asarray(t))
    series = t.to_pandas()
    assert series.tolist() == [value for _, value in t.items()]
    assert tuple(series.index.names) == (t.scope or (None,))


def test_numbers_work_on_either_side():
    t = table({"a": 2}, [1, 4])
    results = [2 * t, t * 2, t / 0.5, 4 / t, t * 0]
    assert [list(each) for each in results] == [[2, 8], [2, 8], [2, 8], [4, 1], [0, 0]]
    assert float(t.sum_out("a")) == 5
    assert list(t.normalize()) == [0.2, 0.8]
    assert list(t) == [1, 4]


def test_zero_over_zero_is_zero_and_more_is_an_error():
    t = table({"a": 2}, [0, 4])
    assert list(t / t) == [0, 1]
    with pytest.raises(fg.ModelError, match="divided by 0"):
        1 / t


def test_numpy_still_sees_an_array():
    t = table(WEATHER, [[1, 2], [4, 1]])
    flipped = table(dict(reversed(WEATHER.items())), [[1, 2], [4, 1]])
    for result in (t * np.ones(2), np.ones(2) * t, t / np.float64(1), np.float64(1) * t):
        assert type(result) is np.ndarray
        assert result.tolist() == [[1, 2], [4, 1]]
    assert np.multiply(t, flipped).tolist() == [[1, 4], [16, 1]]
    assert np.asarray(t * flipped).tolist() == [[1, 8], [8, 1]]
    assert (np.argmax(t), np.argmax(t, axis=1).tolist(), np.sum(t)) == (2, [1, 0], 8)


def test_a_tuple_is_a_name_or_several_as_the_scope_has_it():
    t = table({0: 2, 1: 2, (0, 2): 2}, np.ones((2, 2, 2)))
    assert [t.sum_out(names).scope for names in ((0, 2), (0, 1), t.scope, {1}, range(2))] == [
        (0, 1),
        ((0, 2),),
        (),
        (0, (0, 2)),
        ((0, 2),),
    ]
    with pytest.raises(fg.ModelError, match="one variable or several"):
        table({0: 2, 1: 2, (0, 1): 2}, np.ones((2, 2, 2))).sum_out((0, 1))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: t.sum_out("rian"), "no variable 'rian'.*did you mean 'rain'"),
        (lambda t: t.max_out(["wet", 3]), "no variable 3"),
        (lambda t: t.sum_out(("wet", "rian")), "no variable"),
        (lambda t: t.sum_out(None), "no variable None"),
        (lambda t: t.reduce({"wet": 1}), "'wet' has no state 1"),
        (lambda t: t.reduce(["wet"]), "must be a dict"),
        (lambda t: t * table({"wet": 2}, [1, 1]), "'no', 'yes' in one table, but 0, 1"),
        (lambda t: t * table({"wet": ["no"]}, [1]), "in one table"),
        (lambda t: (t * 0).normalize(), "all its entries are 0"),
        (lambda t: t * -1, "can't take -1"),
        (lambda t: math.nan * t, "can't take nan"),
        (lambda t: t / 10**400, "finite numbers"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(fg.ModelError, match=message):
        call(table(WEATHER, np.ones((2, 2))))


def test_a_product_past_the_limit_is_refused_before_it_is_made():
    a, b = (table({name: 100_000}, np.ones(100_000)) for name in "ab")
    with pytest.raises(fg.TooExpensive, match="10,000,000,000 cells"):
        a * b


def test_two_helpers_in_a_stored_trace_are_not_taken_for_one_variable():
    steps = pickle.loads((ROOT / "tests/fixtures/0.1.0/trace.4.pickle").read_bytes())
    hidden = [step.table for step in steps if "(helper)" in step.table.scope]
    with pytest.raises(fg.ModelError, match="helpers of constraints"):
        hidden[0] * hidden[1]


@pytest.mark.parametrize(("log", "cause"), [(800, "overflow"), (-800, "vanish")])
def test_what_floats_cannot_hold_is_refused(log, cause):
    graph = binary("a")
    with pytest.raises(fg.ModelError, match=f"name='far'.* {cause}.*log_table"):
        _ = graph.add_log_factor(["a"], [log, log], name="far").table
    half = graph.add_log_factor(["a"], [log / 2, log / 2 + np.log(3)]).table
    with pytest.raises(fg.ModelError, match=f"{cause}.*normalize"):
        half * half
    assert list((half.normalize() * half.normalize()).normalize()) == pytest.approx([0.1, 0.9])


def test_huge_entries_normalize():
    assert list(table({"a": 2}, [1e308, 1e308]).normalize()) == [0.5, 0.5]


def test_only_a_distribution_is_headed_p():
    t = table({"a": 2}, [1, 3])
    assert repr(t) == "a  value\n0  1\n1  3"
    assert repr(t.normalize()) == "a  p\n0  0.25\n1  0.75"
    assert "width:100.0%" in t._repr_html_()
    assert "300" not in t._repr_html_()


def test_a_students_variable_elimination_goes_into_compare():
    def mine(graph, evidence):
        tables = [factor.table.reduce(evidence) for factor in graph.factors]
        for name in graph.variables.keys() - evidence.keys():
            bucket = math.prod(t for t in tables if name in t.scope)
            tables = [t for t in tables if name not in t.scope] + [bucket.sum_out(name)]
        return SimpleNamespace(log_z=lambda: math.log(math.prod(tables)))

    report = fg.compare(grid(3, 3), {(1, 1): 0}, engines=["hugin", mine])
    assert report.agree
    assert report.rows[1].log_z == pytest.approx(report.rows[0].log_z)


def test_pandas_gets_labels_and_never_positions():
    graph = fg.FactorGraph()
    for name, labels in STATES.items():
        graph.add_variable(name, labels)
    series = graph.add_factor(["a", 1], [[1, 2, 4], [0, 0, 1]]).table.to_pandas()
    assert series.loc["no", 2] == 1
    assert series.unstack().loc["yes"].to_dict() == {2: 0, 0: 0, 1: 1}
    posterior = fg.infer(graph)
    assert posterior.marginal(("c", 0)).to_pandas().index.tolist() == STATES["c", 0]

    samples = posterior.sample(20, seed=0)
    assert samples.to_pandas().to_dict("records") == list(map(dict, samples))
    assert posterior.sample(0).to_pandas().shape == (0, 4)

    rows = pd.DataFrame({"a": ["yes", None]}, index=["ann", "bo"])
    batch = fg.plan(graph).infer_batch(rows)
    frame = batch.with_log_tables({}).to_pandas()
    assert frame[1].loc["ann"].to_dict() == {2: 0, 0: 0, 1: 1}
    assert frame["a", "yes"].to_dict() == pytest.approx({"ann": 1, "bo": 1 / 8})
    assert frame.to_numpy().tolist() == np.hstack(list(batch.marginals().values())).tolist()
    assert fg.plan(graph).infer_batch([{}, {}]).to_pandas().index.tolist() == [0, 1]
    assert fg.plan(fg.FactorGraph()).infer_batch([{}]).to_pandas().shape == (1, 0)


def test_an_entry_that_reads_as_zero_beside_the_largest_still_counts():
    graph = binary("ab")
    table = graph.add_log_factor(["a", "b"], [[0, -1e30], [-1000, -1001]]).table
    assert np.asarray(table).tolist() == [[1, 0], [0, 0]]
    against = graph.add_log_factor(["a"], [-500, 0]).table
    for start in (table.sum_out("b"), table.max_out("b"), table.reduce({"b": 0})):
        revived = ((start * against).normalize() * against).normalize()
        assert 0.49 < revived[1] < 0.58
    assert list((table / table).sum_out("b")) == [2, 2]
    with pytest.raises(fg.ModelError, match="vanish"):
        table.reduce({"a": 1})


def weights_on(labels, weights):
    graph = fg.FactorGraph()
    graph.add_variable("x", labels)
    return graph.add_factor(["x"], weights).table


def test_moments_take_the_entries_as_weights():
    table = weights_on([1, 2, "never", 5], [2, 1, 0, 1])
    assert table.expectation() == pytest.approx(9 / 4)
    assert table.variance() == pytest.approx(31 / 4 - (9 / 4) ** 2)
    assert table.expectation(lambda x: x > 1) == pytest.approx(0.5)
    assert table.variance(lambda x: x > 1) == pytest.approx(0.25)
    assert weights_on([10**15, 10**15 + 1], [1, 2]).variance() == pytest.approx(2 / 9)


def test_moments_need_numbers():
    with pytest.raises(fg.ModelError, match="'a' is no number; give a function"):
        weights_on(["a", "b"], [1, 1]).expectation()
    with pytest.raises(fg.ModelError, match="not a number"):
        weights_on([1, 2], [1, 1]).variance(str)
    graph = fg.FactorGraph()
    graph.add_variables(["a", "b"], 2)
    joint = graph.add_factor(["a", "b"], [[1, 2], [3, 4]]).table
    assert joint.expectation(lambda a, b: a * b) == pytest.approx(0.4)
    with pytest.raises(fg.ModelError, match="2 variables"):
        joint.expectation()
