"""Batches whose tables differ by row, and expected counts by row."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import factorgraph as fg
from support.brute import Brute
from support.graphs import ANY_GRAPH, grid, random_query, random_table
from support.kinds import random_kinds
from support.queries import close, some

pytestmark = pytest.mark.filterwarnings("ignore:.* rows are impossible")


def with_tables(graph, tables, row):
    own = graph.copy()
    for what, table in tables.items():
        own.replace_log_factor(what, table[row])
    return own


def shape_of(what):
    return np.shape(what.log_table if isinstance(what, fg.Factor) else what.log_tables)


def counts_of(brute, what):
    if isinstance(what, fg.Factor):
        return brute.joint(what.scope)
    each = np.array([brute.joint(factor.scope) for factor in what])
    return each.sum(axis=0) if what.tied else each


def assert_rows_are_right(batch, graph, tables, rows, counted):
    brutes = [Brute(with_tables(graph, tables, r), row) for r, row in enumerate(rows)]
    assert batch.log_z() == close([brute.log_z for brute in brutes])
    for name, found in batch.marginals().items():
        assert found == close(np.array([brute.joint([name]) for brute in brutes]))
    for what in counted:
        right = np.array([counts_of(brute, what) for brute in brutes])
        assert batch.expected_counts(what, by_row=True) == close(right)
        assert batch.expected_counts(what) == close(right.sum(axis=0))
    for states, brute in zip(batch.map(), brutes, strict=True):
        if not brute.rows:
            assert (states == -1).all()
            continue
        best = {name: own[s] for (name, own), s in zip(brute.states.items(), states, strict=True)}
        assert brute.log_weight(best) == close(brute.scores[0])


def random_rows(rng, graph, count, always=()):
    states = {name: variable.states for name, variable in graph.variables.items()}
    return [
        {n: s[rng.integers(len(s))] for n, s in states.items() if n in always or rng.random() < 0.1}
        for _ in range(count)
    ]


def random_tables(rng, choices, count):
    style = rng.choice(["plain", "plain", "ties", "wide", "extreme"])
    return {w: random_table(rng, (count, *shape_of(w)), style) for w in some(rng, choices, 3)}


@pytest.mark.parametrize("seed", range(40))
def test_each_row_has_the_answers_of_a_graph_with_its_tables(seed):
    rng = np.random.default_rng(seed)
    graph, evidence, _, observed = random_query(seed, ["any", "tree", "chain"][seed % 3])
    tables = random_tables(rng, graph.groups if seed % 4 else graph.factors, 3)
    rows = random_rows(rng, graph, 3, evidence)
    engine = ANY_GRAPH[seed % len(ANY_GRAPH)] if seed % 2 else "auto"
    query = [None, None, "log_z", "map", list(graph.variables)[:1]][seed % 5]
    plan = fg.plan(graph, engine=engine, observed=observed, query=query)
    batch = plan.infer_batch(rows, log_tables=tables)
    assert_rows_are_right(batch, graph, tables, rows, [*tables, graph.factors[-1]])


@pytest.mark.parametrize("seed", range(16))
def test_gates_and_constraints_may_stand_beside_the_rows_tables(seed):
    rng, graph = np.random.default_rng(seed), random_kinds(seed)[0].graph
    graph.add_factor(list(graph.variables)[:1], np.ones(_sizes(graph)[0]))
    tables = random_tables(rng, [f for f in graph.factors if not f.constraint], 2)
    rows = random_rows(rng, graph, 2)
    batch = fg.plan(graph).infer_batch(rows, log_tables=tables)
    assert_rows_are_right(batch, graph, tables, rows, tables)


@pytest.mark.parametrize("seed", range(8))
def test_new_shared_tables_keep_a_plan_with_gates_right(seed):
    rng, graph = np.random.default_rng(seed), random_kinds(seed)[0].graph
    added = graph.add_factor(list(graph.variables)[:2], 1 + np.zeros(_sizes(graph)[:2]))
    tables = random_tables(rng, [added], 1)
    found = fg.plan(graph).with_log_tables({added: tables[added][0]}).infer().log_z()
    assert found == close(Brute(with_tables(graph, tables, 0)).log_z)


def _sizes(graph):
    return [len(variable.states) for variable in graph.variables.values()]


def test_a_row_may_allow_what_the_graph_s_own_table_forbids():
    graph = fg.FactorGraph()
    graph.add_variables(["a", "b"], 2)
    graph.add_factor(["a"], [1, 0], name="unary")
    graph.add_factor(["a", "b"], np.eye(2))
    plan = fg.plan(graph)
    batch = plan.infer_batch(log_tables={"unary": np.log([[1, 3], [1, 1]])})
    assert batch.marginal("b") == close(np.array([[0.25, 0.75], [0.5, 0.5]]))
    assert plan.infer_batch([{}]).marginal("b").tolist() == [[1, 0]]


def test_a_huge_mask_in_one_row_rounds_no_answer():
    graph = grid(2, 2)
    unary = np.random.default_rng(0).normal(size=(3, 4, 2))
    masked = unary.copy()
    unary[1, 2], masked[1, 2] = 0.0, -1e30
    found, right = (
        fg.plan(graph).infer_batch(log_tables={graph.groups[0]: each}) for each in (masked, unary)
    )
    assert found.marginal((0, 0)) == close(right.marginal((0, 0)))
    assert found.log_z()[1] == close(-1e30)


def test_a_row_that_rounding_would_spoil_is_named():
    graph, unary = fg.FactorGraph(), np.zeros((20, 2, 2))
    graph.add_variables(["a", "b"], 2)
    graph.add_factors([["a"], ["b"]], np.ones((2, 2)), name="unary")
    graph.add_log_factor(["a", "b"], [[0, 0], [0, -1e30]])
    unary[17, :, 0] = -1e30
    with pytest.raises(fg.ModelError, match=r"row 17: .*1e\+30"):
        fg.plan(graph).infer_batch(log_tables={"unary": unary}).marginals()


def test_a_group_of_several_shapes_takes_and_gives_a_list():
    rng, graph = np.random.default_rng(0), fg.FactorGraph()
    graph.add_variable("a", 2)
    graph.add_variable("b", 3)
    graph.add_factors([["a"], ["b"]], [np.ones(2), np.ones(3)], name="unary")
    tables = [rng.dirichlet(np.ones(size), 4) for size in (2, 3)]
    batch = fg.plan(graph).infer_batch(log_tables={"unary": [np.log(each) for each in tables]})
    for found, right in zip(batch.expected_counts("unary", by_row=True), tables, strict=True):
        assert found == close(right)
    with pytest.raises(fg.ModelError, match=r"'unary'.*a list with an array for each"):
        fg.plan(graph).infer_batch(log_tables={"unary": np.zeros((4, 5))})


@pytest.fixture
def field():
    graph = grid(3, 3, states=3)
    unary = graph.add_factors([[name] for name in graph.variables], np.ones((9, 3)), name="unary")
    return graph, unary


@pytest.mark.heavy
@pytest.mark.parametrize("count", [1, 7, 64, 300])
def test_any_number_of_rows_gives_the_same_bits_on_any_threads(field, count):
    graph, unary = field
    tables = {"unary": np.random.default_rng(0).normal(size=(count, 9, 3))}
    with ThreadPoolExecutor(2) as pool:
        plans = fg.plan(graph), fg.plan(graph, threads=1), fg.plan(graph, executor=pool)
        found = [
            p.infer_batch(log_tables=tables).expected_counts(unary, by_row=True) for p in plans
        ]
    assert np.array_equal(found[0], found[1])
    assert np.array_equal(found[0], found[2])
    last = fg.infer(with_tables(graph, tables, -1))
    assert found[0][-1] == close(last.expected_counts("unary"))


def test_equal_rows_each_get_their_counts(field):
    graph, unary = field
    rows = [{(0, 0): 1}, {}, {(0, 0): 1}]
    found = fg.plan(graph).infer_batch(rows).expected_counts([unary], by_row=True)[0]
    assert found == close(np.array([fg.infer(graph, row).expected_counts(unary) for row in rows]))


def test_a_batch_keeps_its_tables_through_edits_pickles_and_new_shared_tables(field):
    graph, _ = field
    given = np.random.default_rng(0).normal(size=(2, 9, 3))
    tables, pairs = {"unary": given.copy()}, graph.groups[1]
    batch = fg.plan(graph).infer_batch(
        log_tables={"unary": given}, likelihoods={(0, 0): [[1] * 3] * 2}
    )
    given[:] = 0
    right = [fg.infer(with_tables(graph, tables, row)).log_z() for row in (0, 1)]
    assert pickle.loads(pickle.dumps(batch)).log_z() == close(right)
    assert batch.with_log_tables({pairs: pairs.log_tables + 1}).log_z() == close(np.add(right, 12))
    assert batch.with_log_tables({"unary": given[0]}).log_z() == close(
        [fg.infer(graph).log_z()] * 2
    )


NAN = np.zeros((2, 9, 3))
NAN[1, 4, 0] = np.nan


@pytest.mark.parametrize(
    ("rows", "tables", "message"),
    [
        (None, {"unary": np.zeros((2, 9, 2))}, r"'unary'.*\(rows, 9, 3\).*not \(2, 9, 2\)"),
        (None, {"unary": np.zeros((9, 3))}, "'unary'.*with_log_tables"),
        ([{}], {"unary": np.zeros((2, 9, 3))}, r"'unary'.*\(1, 9, 3\)"),
        (None, {"unary": NAN}, "'unary'.*row 1.*NaN"),
        (None, {"unray": NAN}, "no factor 'unray'.*'unary'"),
        (None, {"unary": NAN[:1], 21: np.zeros((1, 3))}, "listed twice"),
        (None, [NAN], "log_tables"),
        (None, {}, "a batch needs rows"),
    ],
)
def test_bad_tables_are_refused_by_name(field, rows, tables, message):
    with pytest.raises(fg.FactorGraphError, match=message):
        fg.plan(field[0]).infer_batch(rows, log_tables=tables)


def test_a_frame_of_tables_must_have_the_states_in_order():
    graph = fg.FactorGraph()
    graph.add_variable("a", ["no", "yes"])
    graph.add_factor(["a"], [1, 1], name="unary")
    frame = pd.DataFrame(np.log([[1, 3]]), columns=["no", "yes"])
    batch = fg.plan(graph).infer_batch(log_tables={"unary": frame})
    assert batch.marginal("a") == close(np.array([[0.25, 0.75]]))
    with pytest.raises(fg.ModelError, match="'unary'"):
        fg.plan(graph).infer_batch(log_tables={"unary": frame[["yes", "no"]]})
