"""When "auto" searches, what it falls back on, and what a refusal says."""

import io
import itertools
import math
import pickle
import sys
import time

import numpy as np
import pytest

import factorgraph as fg
from factorgraph import models, viz
from factorgraph.engines.search import counting
from factorgraph.engines.search.engine import Search
from factorgraph.planning.meter import Meter
from factorgraph.planning.problem import Problem
from factorgraph.util import clock
from support import DATA, needs_data
from support.costs import costs_with
from support.graphs import GENERAL, clues, flat_marginals, grid, sudoku

SEVENTEEN = "000000010400000000020000000000050407008000300001090000300400200050100000000806000"
SOLUTION = "693784512487512936125963874932651487568247391741398625319475268856129743274836159"


def clique(count, table):
    graph = fg.FactorGraph()
    graph.add_variables(range(count), 2)
    graph.add_factors(list(itertools.combinations(range(count), 2)), table)
    return graph


def at_most_one(count=42):
    """As wide as can be, but with only count + 1 possible assignments."""
    graph = clique(count, [[1, 1], [1, 0]])
    graph.add_factors([[v] for v in range(count)], [[1, v + 1] for v in range(count)])
    return graph


def spin_glass(count=60):
    rng, graph = np.random.default_rng(0), fg.FactorGraph()
    pairs = list(itertools.combinations(range(count), 2))
    graph.add_variables(range(count), 2)
    graph.add_log_factors(pairs, rng.normal(size=(len(pairs), 1, 1)) * [[1, -1], [-1, 1]])
    return graph


BRIEF = {"costs": costs_with({"brief_search": 1e6}), "restarts": 0}


@pytest.mark.heavy
def test_a_wide_model_with_many_zeros_answers_every_query():
    posterior = fg.infer(at_most_one(), restarts=0, costs=costs_with({"brief_search": 1e9}))
    z = 1 + 42 * 43 / 2
    assert posterior.engine == "search"
    assert posterior.log_z() == pytest.approx(math.log(z))
    assert flat_marginals(posterior)[1::2] == pytest.approx(np.arange(1, 43) / z)
    assert posterior.map()[41] == 1
    assert [round(math.exp(a.log_score)) for a in posterior.top_k(2)] == [42, 41]
    assert np.asarray(posterior.joint([0, 1])) * z == pytest.approx(np.array([[z - 3, 2], [1, 0]]))
    assert all(sum(sample.values()) <= 1 for sample in posterior.sample(20, seed=0))
    assert "counted as it runs" in str(posterior.plan)
    assert pickle.loads(pickle.dumps(posterior)).log_z() == posterior.log_z()
    with pytest.raises(fg.ModelError, match="search uses no junction tree"):
        viz.plot_junction_tree(posterior.plan)


@pytest.mark.filterwarnings("ignore:1 of 3 rows are impossible")
def test_a_plan_that_searches_takes_rows_of_evidence():
    batch = fg.plan(at_most_one(12), engine="search").infer_batch([{3: 1}, {0: 1, 1: 1}, {11: 0}])
    assert batch.log_z() == pytest.approx([math.log(4), -math.inf, math.log(67)])


def test_a_refusal_says_that_search_was_tried():
    posterior = fg.infer(spin_glass(), **BRIEF)
    with pytest.raises(fg.TooExpensive, match=r"width 59.*and search stopped with no") as raised:
        posterior.marginals()
    assert raised.value.plan.width == 59


@pytest.mark.parametrize(
    "ask",
    [
        lambda p: p.log_z(),
        lambda p: p.marginal(0),
        lambda p: p.entropy(),
        lambda p: p.expected_counts(0),
        lambda p: p.factor_marginal(0),
        lambda p: p.joint([0, 1]),
        lambda p: p.marginal_map([0, 1]),
        lambda p: p.sample(1),
        lambda p: p.map(),
        lambda p: p.top_k(2),
    ],
)
def test_without_its_query_every_search_is_brief(ask):
    with pytest.raises(
        fg.TooExpensive, match=r"width 5.*no answer at ((100|1,000),000 op|its first)"
    ):
        ask(fg.infer(spin_glass(), work_limit=1e8, **BRIEF))


def test_a_plan_is_refused_at_once_and_runs_no_search(monkeypatch):
    monkeypatch.delattr(Meter, "check_room")
    with pytest.raises(fg.TooExpensive, match="width 41"):
        fg.plan(at_most_one(), restarts=0)


@pytest.mark.parametrize("query", ["map", "log_z"])
def test_a_query_that_was_asked_for_searches_up_to_the_work_limit(query):
    posterior = fg.infer(spin_glass(), query=query, work_limit=3e6, **BRIEF)
    with pytest.raises(fg.TooExpensive, match="no answer at 3,000,000 operations"):
        getattr(posterior, query)()
    with pytest.raises(fg.TooExpensive, match="no answer at 100,000 operations"):
        posterior.marginals()


@pytest.mark.parametrize("named", [{"engine": "hugin"}, {"order": "min-fill"}])
def test_naming_an_engine_or_an_order_rules_out_a_search(named):
    with pytest.raises(fg.TooExpensive) as refusal:
        fg.infer(at_most_one(), query="map", restarts=0, **named).map()
    assert "search" not in str(refusal.value)


def test_tables_take_over_from_a_search_that_is_slower(monkeypatch):
    def stopped(meter):
        meter.spent = math.inf
        check(meter)

    check, graph = Meter.check, grid(5, 6)
    expected = fg.infer(graph, engine="elimination").top_k(3)
    monkeypatch.setattr(Meter, "check", stopped)
    posterior = fg.infer(graph, query="map")
    assert posterior.engine == "search"
    assert posterior.top_k(3) == expected
    assert posterior.engine == "elimination"
    assert posterior.map(time_limit=1000) == expected[0]


@pytest.mark.heavy
@pytest.mark.parametrize(("shape", "engine"), [((3, 30_000), "shafer"), ((200, 200), "graph-cut")])
def test_at_the_real_costs_a_strip_goes_to_tables_and_an_image_to_a_cut(shape, engine):
    field = np.random.default_rng(0).normal(size=shape) * 0.01 + np.linspace(-0.01, 0.01, shape[1])
    posterior = fg.infer(models.ising(shape, coupling=9.0, field=field), query="map")
    assert posterior.map().optimal
    assert posterior.engine.startswith(engine)


@pytest.mark.heavy
@pytest.mark.parametrize("engine", GENERAL)
def test_under_a_time_limit_a_named_engine_runs_its_own_method_or_refuses(engine, monkeypatch):
    monkeypatch.delattr(Search, "map")
    posterior = fg.infer(grid(18, 18), engine=engine, restarts=0)
    with pytest.raises(fg.TooExpensive, match=f"{engine} has no answer until it ends"):
        posterior.map(time_limit=0)
    assert posterior.map(time_limit=1000).optimal
    assert posterior.engine == engine


@needs_data
@pytest.mark.heavy
def test_a_time_limit_that_is_not_reached_gives_the_same_proof_for_little_more_work(monkeypatch):
    path = DATA / "anytime" / "MAP" / "pedigree40.uai.gz"
    graph, spend, spent = fg.read(path), Meter.spend, []
    monkeypatch.setattr(clock, "now", lambda: 0.0)
    monkeypatch.setattr(
        Meter, "spend", lambda meter, work: spent.append(work) or spend(meter, work)
    )
    free = fg.infer(graph, query="map").map()
    without, spent[:] = sum(spent), []
    limited = fg.infer(graph, query="map", threads=1).map(time_limit=9)
    assert limited.optimal
    assert limited.log_score == pytest.approx(free.log_score)
    assert sum(spent) < 1.5 * without


@pytest.mark.parametrize("query", [None, "map"])
def test_a_time_limit_that_suffices_gives_a_proof(query):
    graph = grid(5, 6)
    best = fg.infer(graph, query=query).map(time_limit=1000)
    assert best.optimal
    assert best == fg.infer(graph, engine="elimination").map()


def test_a_time_limit_stops_a_hopeless_search():
    with pytest.warns(fg.FactorGraphWarning, match="none scores more than"):
        best = fg.infer(spin_glass(), query="map").map(time_limit=0)
    assert best.log_score < best.upper_bound < math.inf
    twin = pickle.loads(pickle.dumps(best))
    assert (twin.optimal, twin.upper_bound) == (False, best.upper_bound)


def test_log_z_is_searched_for_first_only_where_there_are_zeros():
    graph, costs = grid(5, 6), costs_with({"worth_a_search": 10})
    assert fg.infer(graph, query="log_z", costs=costs).engine != "search"
    graph.add_factor([(0, 0), (4, 5)], [[1, 1], [1, 0]])
    posterior = fg.infer(graph, query="log_z", costs=costs)
    assert posterior.engine == "search"
    assert posterior.log_z() == pytest.approx(fg.infer(graph, engine="hugin").log_z())


@pytest.mark.parametrize(("bits", "engine"), [(0, "search"), (100, "elimination")])
def test_with_few_zeros_tables_soon_take_over_a_search_for_log_z(bits, engine):
    graph = grid(4, 4)
    graph.add_factor([(0, 0), (3, 3)], [[1, 1], [1, 0]])
    changes = {"worth_a_search": 10, "tiny_bits": 0, "search_opening": 0, "opening_per_start": 0}
    costs = costs_with(changes, {"search_share": 1e6, "pruning_bits": bits})
    posterior = fg.infer(graph, costs=costs, query="log_z")
    assert posterior.log_z() == pytest.approx(fg.infer(graph, engine="hugin").log_z())
    assert posterior.engine == engine


@pytest.mark.parametrize("query", ["marginal", "sample"])
def test_on_a_very_wide_model_with_zeros_a_search_comes_before_any_order(query, monkeypatch):
    monkeypatch.delattr(Problem, "buckets")
    posterior = fg.infer(at_most_one(), costs=costs_with({"brief_search": 1e9}))
    getattr(posterior, query)(1)
    assert posterior.engine == "search"


@pytest.mark.parametrize("of_factors", [False, True])
def test_a_loop_over_all_subjects_soon_takes_one_search_for_all(of_factors, monkeypatch):
    searches, search = [], counting.and_or_graph
    monkeypatch.setattr(counting, "and_or_graph", lambda *a: searches.append(1) or search(*a))
    graph, z = at_most_one(), 1 + 42 * 43 / 2
    posterior = fg.infer(graph, restarts=0, costs=costs_with({"brief_search": 1e9}))
    subjects = list(graph.factors)[-42:] if of_factors else range(42)
    ask = posterior.factor_marginal if of_factors else posterior.marginal
    assert [ask(each)[1] for each in subjects] == pytest.approx(np.arange(1, 43) / z)
    assert len(searches) == 2


def test_if_the_search_for_all_fails_a_narrow_question_is_still_answered():
    graph = spin_glass()
    graph.add_variables(["a", "b"], 2)
    graph.add_factor(["a", "b"], [[1, 0], [1, 2]])
    posterior = fg.infer(graph, restarts=0, costs=costs_with({"brief_search": 1e5}))
    assert [posterior.marginal(name)[1] for name in "ab"] == pytest.approx([0.75, 0.5])


def test_a_printed_plan_gives_the_limit_of_a_brief_search():
    assert "up to 100,000\n" in str(fg.infer(spin_glass(), query=[0], **BRIEF).plan)
    assert "up to 5.00e+11\n" in str(fg.infer(spin_glass(), query="map", **BRIEF).plan)


def test_a_trace_is_refused_for_its_tables_and_not_for_the_search():
    with pytest.raises(fg.TooExpensive, match="width 59"):
        fg.infer(spin_glass(), **BRIEF).trace()


def test_compare_runs_the_searches():
    report = fg.compare(clique(5, [[2, 1], [1, 3]]), map=True)
    assert report.agree
    assert all(name in str(report) for name in ("search", "graph-cut"))


def test_a_long_search_shows_progress_on_a_terminal(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    posterior = fg.infer(grid(6, 6, states=4), engine="search")
    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setattr(time, "monotonic", itertools.count().__next__)
    posterior.map()
    assert "search, up to work_limit" in sys.stderr.getvalue()


def test_an_interrupted_search_can_be_asked_again(monkeypatch):
    def interrupt(meter, operations):
        raise KeyboardInterrupt

    graph = grid(5, 6)
    posterior = fg.infer(graph, query="map")
    with monkeypatch.context() as patch:
        patch.setattr(Meter, "spend", interrupt)
        with pytest.raises(KeyboardInterrupt):
            posterior.map()
    assert posterior.map() == fg.infer(graph, engine="elimination").map()


@pytest.mark.heavy
class TestSudoku:
    def test_seventeen_clues_have_one_solution(self):
        posterior = fg.infer(sudoku(), clues(SEVENTEEN))
        assert "".join(map(str, posterior.map().values())) == SOLUTION
        assert posterior.log_z() == pytest.approx(0, abs=1e-12)

    def test_sixteen_have_more(self):
        fewer = clues(SEVENTEEN)
        del fewer[0, 7]
        first, second = fg.infer(sudoku(), fewer, query="map").top_k(2)
        assert first != second
        assert first.log_score == second.log_score == 0

    def test_a_wrong_clue_is_in_the_conflict(self):
        posterior = fg.infer(sudoku(), clues(SEVENTEEN) | {(0, 0): 7})
        assert posterior.log_z() == -math.inf
        with pytest.raises(fg.ImpossibleEvidence) as raised:
            posterior.map()
        assert raised.value.conflict[0, 0] == 7
        assert fg.infer(sudoku(), raised.value.conflict, query="log_z").log_z() == -math.inf
