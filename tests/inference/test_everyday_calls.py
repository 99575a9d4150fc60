"""Calls as people make them: with missing values, idle options, or an executor that has gone."""

import itertools
import re
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import factorgraph as fg
from factorgraph import models, textbook
from support import examples
from support.brute import Brute
from support.graphs import binary, chain, grid
from support.queries import assert_frequencies

pytestmark = pytest.mark.filterwarnings("error::factorgraph.FactorGraphWarning")

PAIR = [[2, 1], [1, 3]]
HMM = [0.6, 0.4], [[0.7, 0.3], [0.4, 0.6]], [[0.9, 0.1], [0.2, 0.8]]


@pytest.mark.parametrize("missing", [np.nan, None, pd.NA, np.float32("nan")])
def test_a_missing_value_is_unobserved_in_every_call(missing):
    graph = binary("ab", ("ab", PAIR))
    row = pd.Series({"a": 1, "b": missing}, dtype=object)
    for result in (fg.infer(graph, row), fg.plan(graph).infer(row), textbook.eliminate(graph, row)):
        assert result.log_z() == pytest.approx(np.log(4))
    assert fg.infer(graph).log_prob(row) == pytest.approx(np.log(4 / 7))
    assert list(graph.factor(0).table.reduce(row)) == pytest.approx([1, 3])
    assert fg.compare(graph, row, engines=["tree", textbook.eliminate], map=True).agree
    with pytest.raises(fg.EvidenceError, match="no variable 'c'"):
        fg.infer(graph, {"c": missing})


def test_a_nan_that_may_have_been_a_state_is_refused():
    graph = fg.FactorGraph()
    graph.add_variable("pain", ["None", "Mild"])
    table = graph.add_factor(["pain"], [1, 3]).table
    for ask in (lambda row: fg.infer(graph, row), fg.infer(graph).log_prob, table.reduce):
        with pytest.raises(fg.EvidenceError, match="keep_default_na"):
            ask({"pain": np.nan})
    assert fg.infer(graph, {"pain": None}).evidence == {}


@pytest.mark.parametrize(
    "observations",
    [
        np.array([[0], [np.nan], [1]]),
        pd.DataFrame({"x": [0, None, 1]}),
        pd.array([0, None, 1]),
        [[0], [None], [1]],
    ],
)
def test_an_hmm_takes_a_column_with_gaps(observations):
    expected = fg.infer(models.hidden_markov_model(*HMM, [0, None, 1])).log_z()
    assert fg.infer(models.hidden_markov_model(*HMM, observations)).log_z() == expected


def test_a_query_after_its_executor_has_shut_down_runs_here():
    graph = grid(3, 3)
    with ThreadPoolExecutor(2) as pool:
        plan = fg.plan(graph, engine="conditioning", executor=pool)
        batch = fg.plan(graph).infer_batch([{}], executor=pool)
    assert [plan.infer().log_z(), *batch.log_z()] == pytest.approx([Brute(graph).log_z] * 2)


def test_a_broken_executor_is_named():
    class Broken(ThreadPoolExecutor):
        def submit(self, *_):
            raise BrokenExecutor("a worker died")

    with pytest.raises(fg.ModelError, match="a worker died"):
        fg.infer(grid(3, 3), engine="conditioning", executor=Broken()).log_z()


@examples(100)
@given(st.integers(0, 2**32))
def test_the_cycle_that_tree_names_is_one(seed):
    rng = np.random.default_rng(seed)
    scopes = {frozenset(rng.permutation(9)[: rng.integers(2, 4)].tolist()) for _ in range(7)}
    graph = binary(range(9), *((s, np.ones([2] * len(s))) for s in scopes))
    try:
        fg.plan(graph, engine="tree")
    except fg.EngineError as error:
        cycle = list(map(int, re.findall(r"\d+", str(error))))
    else:
        return
    assert len(set(cycle)) == len(cycle) - 1 > 1
    steps = [[s for s in scopes if set(pair) <= s] for pair in itertools.pairwise(cycle)]
    assert any(len(set(factors)) == len(factors) for factors in itertools.product(*steps))


@pytest.mark.parametrize(
    ("engine", "options"),
    [
        ("chain", {"order": [0, 1, 2]}),
        ("tree", {"order": "min-fill"}),
        ("loopy", {"restarts": 3}),
        ("hugin", {"damping": 0.5}),
        ("auto", {"max_sweeps": 5}),
        ("hugin", {"seed": 1, "order": [0, 1, 2]}),
    ],
)
def test_an_option_that_makes_no_difference_warns(engine, options):
    graph, idle = chain(3, PAIR), f"{next(iter(options))}= makes no difference"
    for call in (fg.plan, fg.infer):
        with pytest.warns(fg.FactorGraphWarning, match=idle):
            call(graph, engine=engine, **options)
    with pytest.warns(fg.FactorGraphWarning, match=idle):
        fg.compare(graph, engines=engine, **options)


def test_compare_is_silent_where_some_engine_takes_the_option():
    options = {"damping": 0.1, "restarts": 2, "orders": {"mine": iter([2, 1, 0])}}
    assert fg.compare(chain(3, PAIR), engines=["tree", "hugin", "loopy"], **options).agree


def test_a_batch_names_the_engine_that_runs():
    batch = fg.plan(chain(3, PAIR), engine="chain").infer_batch([{}])
    assert (batch.engine, repr(batch)) == ("shafer-shenoy", "Batch(1 rows, engine='shafer-shenoy')")
    assert fg.plan(chain(3, PAIR), engine="loopy").infer_batch([{}]).engine == "loopy"


@pytest.mark.parametrize("count", [33, 63])
def test_a_table_works_with_many_axes(count):
    graph = fg.FactorGraph()
    graph.add_variables(range(count), 1)
    table = graph.add_factor(list(range(count)), np.full([1] * count, 2.0)).table
    assert list(table.items()) == [((0,) * count, 2.0)]
    assert all("2" in text for text in (repr(table), table._repr_html_()))
    assert table.to_pandas().tolist() == [2]
    assert float((table * table).normalize().sum_out(list(range(count)))) == 1
    assert len(table.argmax()) == len(fg.infer(graph).factor_marginal(0).scope) == count
    with pytest.raises(fg.ModelError, match="is NaN"):
        graph.add_factor(list(range(count)), np.full([1] * count, np.nan))


@pytest.mark.parametrize("kind", ["parity", "exactly", "equal"])
def test_loopy_gives_the_marginal_of_a_constraint_that_has_several_parts(kind):
    graph = binary(range(7), *(([i], [1, 1 + i]) for i in range(7)))
    constraint = getattr(fg.constraints, kind)(graph, range(7), *[3] * (kind == "exactly"))
    table = fg.infer(graph, {2: 1}, engine="loopy").factor_marginal(constraint)
    assert np.asarray(table) == pytest.approx(Brute(graph, {2: 1}).joint(list(range(7))))


@examples(60)
@given(st.integers(0, 2**32), st.sampled_from([1, 2000]))
def test_the_best_paths_and_samples_of_many_chains_are_those_of_each_as_a_graph(seed, scale):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(1, 5, 3)
    unary, table = (scale * rng.integers(-1, 2, (n, 3)).astype(float) for n in (lengths.sum(), 3))
    table[rng.random((3, 3)) < 0.3] = -np.inf
    table[0, 0] = 0
    chains = fg.infer_chain(unary, table, lengths)
    samples = np.split(chains.sample(300, seed=1), lengths.cumsum()[:-1], axis=1)
    pieces = np.split(unary, lengths.cumsum()[:-1])
    for scores, (paths, best), drawn in zip(pieces, chains.top_k(30), samples, strict=True):
        graph = fg.FactorGraph()
        graph.add_variables(range(len(scores)), 3)
        graph.add_log_factors(np.arange(len(scores))[:, None], scores)
        graph.add_log_factors(np.arange(len(scores) - 1)[:, None] + [0, 1], table)
        assert best.tolist() == Brute(graph).scores[:30]
        assert best.tolist() == [graph.log_score(dict(enumerate(path))) for path in paths]
        assert len(np.unique(paths, axis=0)) == len(paths)
        assert_frequencies(drawn.T, Brute(graph).joint(range(len(scores))))
