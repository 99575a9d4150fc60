"""Bounds and marginal MAP as a user meets them: default settings, and models that are too wide."""

import csv
import io
import itertools
import math
import pickle
import sys
import time

import networkx as nx
import numpy as np
import pytest

import factorgraph as fg
from factorgraph import models
from factorgraph.engines.search.anytime import team
from factorgraph.io.formats.uai_evidence import read_query
from support import DATA, needs_data, traced_peak
from support.costs import costs_with
from support.graphs import binary, grid

pytestmark = pytest.mark.filterwarnings("ignore::factorgraph.FactorGraphWarning")

BRIEF = {"costs": costs_with({"bounding": 2e8})}


def glass(count=60):
    couplings = np.random.default_rng(0).normal(size=math.comb(count, 2))
    return models.ising(nx.complete_graph(count), couplings)


@pytest.mark.heavy
@pytest.mark.parametrize("time_limit", [None, 0, 60, math.inf])
@pytest.mark.parametrize("engine", ["auto", "hugin", "search"])
def test_bounds_are_equal_where_exact_is_in_reach(engine, time_limit):
    graph = grid(3, 4)
    bounds = fg.infer(graph, {(0, 0): 1}, engine=engine).log_z_bounds(time_limit=time_limit)
    truth = fg.infer(graph, {(0, 0): 1}).log_z()
    if (engine, time_limit) == ("search", 0):
        assert bounds.lower <= truth + 1e-9 <= bounds.upper + 2e-9
    else:
        assert bounds.exact
        assert bounds.lower == bounds.estimate == pytest.approx(truth)
    assert pickle.loads(pickle.dumps(bounds)) == bounds


@pytest.mark.heavy
def test_without_a_time_limit_bounds_repeat_and_a_second_call_tightens_them():
    one, other = (fg.infer(grid(30, 30), threads=threads, **BRIEF) for threads in (1, 2))
    first = one.log_z_bounds()
    assert other.log_z_bounds() == first
    second = one.log_z_bounds()
    assert first.lower < second.lower < second.upper <= first.upper
    with pytest.raises(fg.TooExpensive):
        one.log_z()


@pytest.mark.heavy
def test_impossible_evidence_is_reported_only_once_it_is_proved():
    pigeons = fg.FactorGraph()
    pigeons.add_variables(range(14), 13)
    pigeons.add_factors(list(itertools.combinations(range(14), 2)), 1 - np.eye(13))
    posterior = fg.infer(pigeons, **BRIEF)
    bounds = posterior.log_z_bounds()
    assert bounds.lower == -math.inf < bounds.upper
    for ask in (posterior.map, lambda **limit: posterior.marginal_map(range(12), **limit)):
        with pytest.raises(fg.TooExpensive, match="time_limit"):
            ask(time_limit=0.1)
    proved = fg.infer(pigeons, {0: 1, 1: 1}).log_z_bounds()
    assert proved.exact
    assert proved.upper == -math.inf


@pytest.mark.heavy
@pytest.mark.parametrize("cost_bound", [1.0, 1e9])
def test_a_bound_on_costs_that_nothing_is_known_to_meet_leaves_no_lower_bound(cost_bound):
    rng, graph = np.random.default_rng(0), fg.FactorGraph()
    pairs = list(itertools.combinations(range(60), 2))
    graph.add_variables(range(60), 3)
    graph.add_log_factors(pairs, -rng.integers(0, 2, (len(pairs), 3, 3)).astype(float))
    graph.attrs["cost_bound"] = cost_bound
    bounds = fg.infer(graph, **BRIEF).log_z_bounds()
    assert (bounds.lower > -math.inf) == (cost_bound > 1)


def test_the_likeliest_leaves_of_a_fault_tree_cost_no_more_than_its_map():
    rng, m = np.random.default_rng(0), models.Program()
    level = [m.flip(p, name=f"leaf {i}") for i, p in enumerate(rng.uniform(0.01, 0.2, 64))]
    for depth in range(6):
        level = [
            a & b if depth % 2 else a | b for a, b in zip(level[::2], level[1::2], strict=True)
        ]
    m.observe(level[0])
    posterior = fg.infer(m.graph, m.evidence)
    best = posterior.marginal_map([f"leaf {i}" for i in range(64)])
    assert best.optimal
    assert best.log_score == pytest.approx(posterior.map().log_score)


@pytest.mark.heavy
def test_huge_entries_leave_the_score_of_a_marginal_map_exact():
    graph = grid(26, 26)
    graph.add_log_factor([(0, 0), (0, 1)], [[1e18, 1e18], [0.3, 1.3]])
    graph.add_log_factor([(0, 0), (0, 2)], [[-2e18, -2e18], [0, 0]])
    names = [(r, c) for r, c in graph.variables if r % 2]
    best = fg.infer(graph).marginal_map(names, time_limit=0.3)
    assert best.log_score == pytest.approx(fg.infer(graph, dict(best)).log_z(), abs=1e-9)
    assert best.log_score < best.upper_bound < math.inf


@pytest.mark.heavy
def test_a_first_sum_that_is_long_stops_at_the_time_limit():
    graph = grid(22, 100)
    names = [(r, c) for r, c in graph.variables if c % 40 == 0]
    with pytest.raises(fg.TooExpensive, match="time_limit, within its first sum"):
        fg.infer(graph).marginal_map(names, time_limit=0)


def diagnosis(diseases, findings, parents):
    """The posterior of a two-layer network of noisy-ORs, in which most findings are positive."""
    rng = np.random.default_rng(0)
    tables = {d: ([], [1 - p, p]) for d, p in enumerate(rng.uniform(0.005, 0.05, diseases))}
    for f in range(findings):
        gate = models.NoisyOr(rng.uniform(0.1, 0.9, parents), leak=0.01)
        tables[f"f{f}"] = rng.permutation(diseases)[:parents].tolist(), gate
    graph = models.bayesian_network(dict.fromkeys(tables, 2), tables)
    return fg.infer(graph, {f"f{f}": int(f % 4 > 0) for f in range(findings)})


@pytest.mark.heavy
@pytest.mark.parametrize("ticks", [0, 10, 100, 1000])
def test_wide_gates_give_the_best_so_far_whenever_the_time_is_up(ticks, monkeypatch):
    truth, posterior = diagnosis(50, 12, 30).map(), diagnosis(50, 12, 30)
    monkeypatch.setattr("factorgraph.util.clock.now", itertools.count().__next__)
    best = posterior.map(time_limit=ticks)
    assert best.log_score == pytest.approx(posterior.graph.log_score(best))
    assert best.log_score - 1e-9 <= truth.log_score <= best.upper_bound + 1e-9 < math.inf
    assert ticks or not best.optimal


def test_a_proof_is_kept():
    posterior = fg.infer(binary("ab", ("ab", [[0, 3], [2, 2]])), engine="search")
    assert posterior.marginal_map(["a"]) == {"a": 1}
    assert posterior.marginal_map(["a"], time_limit=0).optimal


ASKS = {
    "log_z_bounds": lambda p, seconds: p.log_z_bounds(time_limit=seconds),
    "map": lambda p, seconds: p.map(time_limit=seconds),
    "marginal_map": lambda p, seconds: p.marginal_map(range(50), time_limit=seconds),
}


@pytest.mark.heavy
@pytest.mark.parametrize("ask", ASKS)
def test_they_keep_to_the_memory_limit(ask):
    ASKS[ask](fg.infer(glass()), 0.5)  # so that loading kernels isn't counted
    posterior = fg.infer(glass(), memory_limit=2**24)
    assert traced_peak(lambda: ASKS[ask](posterior, 3)) < 2**24


@pytest.mark.heavy
@pytest.mark.parametrize("ask", ASKS)
def test_they_show_progress_and_go_on_after_an_interruption(ask, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    def interrupt_later(run, job, turns=itertools.count(), take=team._Run._take_turn):  # noqa: B008
        if next(turns) == 20:
            raise KeyboardInterrupt
        take(run, job)

    posterior = fg.infer(glass())
    with monkeypatch.context() as patch:
        patch.setattr(team._Run, "_take_turn", interrupt_later)
        with pytest.raises(KeyboardInterrupt):
            ASKS[ask](posterior, 1000)
    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setattr(time, "monotonic", itertools.count(time.monotonic(), 0.01).__next__)
    assert ASKS[ask](posterior, 5) is not None
    assert "up to time_limit" in sys.stderr.getvalue()


def competition_tasks(kind):
    index = DATA / "anytime" / "index.tsv"
    lines = index.read_text().splitlines() if index.exists() else []
    return {t["file"]: t for t in csv.DictReader(lines, delimiter="\t") if t["task"] == kind}


def opened(task, **options):
    stem = DATA / "anytime" / task["task"] / task["file"]
    graph = fg.read(f"{stem}.gz")
    return fg.infer(graph, fg.read_evidence(f"{stem}.evid", graph), **options), stem


@needs_data
@pytest.mark.heavy
@pytest.mark.parametrize("name", ["2bitadd_11.cnf.uai", "grid40x40.f2.nofield.uai"])
def test_default_bounds_hold_a_published_log_z(name):
    task = competition_tasks("logZ")[name]
    bounds, truth = opened(task)[0].log_z_bounds(), float(task["reference"])
    assert -math.inf < bounds.lower < truth < bounds.upper < float(task["peer_upper"] or math.inf)
    assert bounds.estimate == pytest.approx(truth, abs=2)


@needs_data
@pytest.mark.heavy
@pytest.mark.parametrize("name", ["Grids_25.uai", "Promedas_60.uai", "wcsp_14.uai"])
def test_a_fixed_amount_of_work_nears_a_published_marginal_map(name, monkeypatch):
    monkeypatch.setattr("factorgraph.util.clock.now", lambda: 0.0)
    task = competition_tasks("MMAP")[name]
    posterior, stem = opened(task, threads=1, work_limit=1e10)
    best = posterior.marginal_map(read_query(f"{stem}.query", posterior.graph), time_limit=1)
    reference = float(task["reference"])
    floor = float(task["floor"] or reference)
    assert best.log_score > reference - 0.03 * (reference - floor) - 1e-5
    assert reference - 0.12 < best.upper_bound < math.inf
    given = fg.infer(posterior.graph, posterior.evidence | dict(best))
    assert best.log_score == pytest.approx(given.log_z())
