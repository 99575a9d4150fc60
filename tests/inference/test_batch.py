import io
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import factorgraph as fg
from support.graphs import binary, grid


@pytest.fixture
def clinic():
    graph, rng = fg.FactorGraph(), np.random.default_rng(0)
    graph.add_variable("history", ["TRUE", "FALSE"])
    graph.add_variable("stage", ["1", "2", "3"])
    graph.add_variable("flow", ["None", "Mild"])
    graph.add_variable(7, [1, 0])
    graph.add_factor(list(graph.variables), rng.random((2, 3, 2, 2)))
    return fg.plan(graph)


def random_rows(graph, count):
    rng = np.random.default_rng(0)
    return [
        {name: int(rng.integers(2)) for name in graph.variables if rng.random() < 0.3}
        for _ in range(count)
    ]


def test_what_pandas_makes_of_labels_is_matched_back(clinic):
    frame = pd.read_csv(io.StringIO("id,history,stage,7\nx,TRUE,3,0\ny,FALSE,,\nz,,1,1\n"))
    cases = [{"history": "TRUE", "stage": "3", 7: 0}, {"history": "FALSE"}, {"stage": "1", 7: 1}]
    for rows in (frame, frame.convert_dtypes(), frame.to_dict("records")):
        batch = clinic.infer_batch(rows, columns=["history", "stage", "7"])
        assert batch.log_z() == pytest.approx([clinic.infer(case).log_z() for case in cases])


def test_a_state_that_pandas_reads_as_missing_is_refused(clinic):
    text = "flow\nNone\nMild\n"
    with pytest.raises(fg.EvidenceError, match=r"'flow'.*'None'.*keep_default_na"):
        clinic.infer_batch(pd.read_csv(io.StringIO(text)))
    frame = pd.read_csv(io.StringIO(text), keep_default_na=False, na_values=[""])
    assert clinic.infer_batch(frame).marginal("flow").tolist() == [[1, 0], [0, 1]]


def states_read(labels, rows):
    """The state that each row gives the variable "a", or None where it is unobserved."""
    graph = fg.FactorGraph()
    graph.add_variable("a", labels)
    marginals = fg.plan(graph).infer_batch(rows).marginal("a")
    return [labels[row.argmax()] if row.max() == 1 else None for row in marginals]


@pytest.mark.parametrize(
    "labels", [["01", "02"], ["0.50", "1e3"], ["+1", "-1"], ["true", "False"], [("x", 1), ("x", 2)]]
)
def test_labels_come_back_from_a_trip_through_csv(labels):
    text = pd.DataFrame({"a": labels}).to_csv(index=False)
    assert states_read(labels, pd.read_csv(io.StringIO(text))) == labels


def test_spaces_and_letter_case_that_pandas_leaves_in_are_ignored():
    frame = pd.read_csv(io.StringIO("id, A\n1, Yes\n2, \n")).drop(columns="id")
    assert states_read(["no", "yes"], frame) == ["yes", None]


def test_a_number_that_two_labels_spell_is_refused():
    assert states_read(["1.1", "1.10"], [{"a": "1.10"}]) == ["1.10"]
    with pytest.raises(fg.EvidenceError, match=r"row 1: 1.1 could be any of '1.1', '1.10'"):
        states_read(["1.1", "1.10"], [{}, {"a": 1.1}, {}])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("label", "cell"), [("none", "mild"), ("None", "None")])
def test_blanks_that_cannot_be_a_lost_state_get_no_warning(label, cell):
    assert states_read([label, "mild"], pd.DataFrame({"a": [cell, np.nan]})) == [cell, None]


def test_a_state_labelled_none_can_be_observed():
    graph = fg.FactorGraph()
    graph.add_variable("a", [None, "x"])
    batch = fg.plan(graph).infer_batch([{"a": None}, {}])
    assert batch.marginal("a").tolist() == [[1, 0], [0.5, 0.5]]


@pytest.mark.parametrize(
    ("rows", "columns", "message"),
    [
        ([{"id": 1}], None, "no variable 'id'.*columns="),
        ([{}, {"stage": 4}], None, "row 1: 'stage' has no state 4"),
        ([{"stage": True}], None, "no state True"),
        ([{"stage": 1.5}], None, "no state 1.5"),
        ([{"stage": ["1"]}], None, "row 0: 'stage' takes one state"),
        ([{"stage": "1"}], [["stage"]], r"no column \['stage'\]"),
        (pd.DataFrame([["1", "2"]], columns=["stage"] * 2), None, "two columns 'stage'"),
        ([{7: 0, "7": 1}], None, "two columns"),
        ([{}, "x"], None, "row 1 must be a dict"),
        ({"stage": "1"}, None, "list of evidence dicts"),
        (pd.DataFrame({"stage": ["1"]}), ["flow"], "no column 'flow'"),
    ],
)
def test_bad_rows_are_named(clinic, rows, columns, message):
    with pytest.raises(fg.EvidenceError, match=message):
        clinic.infer_batch(rows, columns=columns)


def test_every_row_must_give_the_observed_variables():
    with pytest.raises(fg.EvidenceError, match="row 1 has no state"):
        fg.plan(binary("ab"), observed=["a"]).infer_batch([{"a": 0}, {"a": None}])


def test_an_impossible_row_warns_once_and_leaves_the_others_alone():
    batch = fg.plan(binary("ab", ("ab", np.eye(2)))).infer_batch([{"a": 1}, {"a": 1, "b": 0}, {}])
    with pytest.warns(fg.FactorGraphWarning, match="1 of 3 rows") as caught:
        answers = batch.marginal("b").tolist(), batch.map().tolist(), batch.impossible.tolist()
    assert answers == (
        [[0, 1], [0, 0], [0.5, 0.5]],
        [[1, 1], [-1, -1], [0, 0]],
        [False, True, False],
    )
    assert len(caught) == 1


def test_no_rows_give_empty_answers(clinic):
    batch = clinic.infer_batch([])
    assert (batch.log_z().shape, batch.marginal("stage").shape, batch.map().shape) == (
        (0,),
        (0, 3),
        (0, 4),
    )


@pytest.mark.heavy
def test_many_rows_match_single_queries_with_the_same_bits_however_they_run():
    graph = grid(2, 3)
    rows, factor = random_rows(graph, 300), graph.factors[-1]
    with ThreadPoolExecutor(2) as pool:
        batches = [
            fg.plan(graph, **options).infer_batch(rows)
            for options in ({"threads": 1}, {"threads": 3}, {"executor": pool})
        ]
        assert (
            len(
                {
                    (b.marginal((1, 1)).tobytes(), b.expected_counts(factor).tobytes())
                    for b in batches
                }
            )
            == 1
        )
    plan, batch = fg.plan(graph), pickle.loads(pickle.dumps(batches[2]))
    for i in (0, 127, 128, 299):
        assert batch.marginals()[1, 1][i] == pytest.approx(
            list(plan.infer(rows[i]).marginal((1, 1)))
        )
        assert batch.map()[i].tolist() == list(plan.infer(rows[i]).map().values())


def test_new_numbers_apply_to_the_same_rows():
    graph = grid(2, 2)
    rows, new = random_rows(graph, 3), {graph.factors[-1]: np.eye(2)}
    batch, plan = fg.plan(graph).infer_batch(rows), fg.plan(graph).with_log_tables(new)
    before = batch.log_z()
    assert batch.with_log_tables(new).log_z() == pytest.approx(
        [plan.infer(row).log_z() for row in rows]
    )
    assert batch.with_log_tables({}).log_z() == pytest.approx(before)


def test_marginals_too_many_to_keep_come_one_variable_at_a_time():
    graph = grid(1, 12)
    rows = random_rows(graph, 20)
    batch = fg.plan(graph, memory_limit=6000).infer_batch(rows)
    assert batch.marginal((0, 5)) == pytest.approx(
        fg.plan(graph).infer_batch(rows).marginal((0, 5))
    )
    with pytest.raises(fg.TooExpensive, match="all marginals"):
        batch.marginals()


@pytest.mark.parametrize("engine", ["auto", "enumerate"])
def test_equal_rows_are_answered_once_and_each_counts(engine):
    graph = fg.FactorGraph()
    graph.add_variables(list("abc"), 2)
    factor = graph.add_factor(["a", "b"], [[1, 2], [3, 0]])
    graph.add_factor(["b", "c"], [[1, 5], [2, 3]])
    rows = [{"a": 0}, {"a": 1, "b": 1}, {"c": 0}, {"a": 0}, {"b": 1, "a": 1}, {}, {"a": 0}]
    plan = fg.plan(graph, engine=engine)
    batch = plan.infer_batch(rows)
    with pytest.warns(fg.FactorGraphWarning, match="2 of 7 rows are impossible.* index 1"):
        batch.marginals()
    assert len(batch._distinct) == 4
    possible = [plan.infer(rows[i]) for i in (0, 2, 3, 5, 6)]
    for each in (batch, pickle.loads(pickle.dumps(batch))):
        kept = ~each.impossible
        np.testing.assert_allclose(each.log_z()[kept], [p.log_z() for p in possible])
        np.testing.assert_allclose(each.marginal("b")[kept], [p.marginal("b") for p in possible])
        assert each.map()[kept].tolist() == [list(p.map().values()) for p in possible]
        counts = sum(p.expected_counts(factor) for p in possible)
        np.testing.assert_allclose(each.expected_counts(factor), counts)
