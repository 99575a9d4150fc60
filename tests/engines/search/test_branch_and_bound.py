"""Maxima by search, on graphs large enough to branch, against brute force and junction trees."""

import itertools
import math
import time
import tracemalloc

import numpy as np
import pytest

import factorgraph as fg
from factorgraph.engines.search import branch_and_bound
from support.brute import Brute
from support.graphs import grid, random_query, tangle


@pytest.fixture(params=["as it is", "by branching", "by eliminating"])
def _every_way(request, monkeypatch):
    """Small buckets are maximised out at once, which would leave these graphs no branch."""
    if request.param != "as it is":
        monkeypatch.setattr(branch_and_bound, "_FIRST_BUCKET", 0)
        monkeypatch.setattr(branch_and_bound, "_BUCKET_PER_BRANCH", 0)
        share = 0 if request.param == "by branching" else 50
        monkeypatch.setattr(branch_and_bound, "_ELIMINATION_SHARE", share)


every_way = pytest.mark.usefixtures("_every_way")


def best_scores(graph, k, engine, *evidence, **options):
    try:
        return [a.log_score for a in fg.infer(graph, *evidence, engine=engine, **options).top_k(k)]
    except fg.ImpossibleEvidence:
        return []


@every_way
@pytest.mark.parametrize("seed", range(30))
def test_small_graphs_match_brute_force(seed):
    graph, evidence, likelihoods, _ = random_query(seed)
    ours = best_scores(graph, 4, "search", evidence, likelihoods=likelihoods)
    assert ours == pytest.approx(Brute(graph, evidence, likelihoods).scores[:4], 1e-11, 1e-9)


@every_way
@pytest.mark.parametrize("seed", range(12))
def test_larger_graphs_match_a_junction_tree(seed):
    graph = tangle(seed, 14, zeros=[0, 0.1, 0.25][seed % 3])
    assert best_scores(graph, 2, "search") == pytest.approx(
        best_scores(graph, 2, "elimination"), rel=1e-11
    )


@pytest.mark.heavy
@every_way
def test_many_larger_graphs_match_a_junction_tree():
    for seed in range(100, 180):
        graph = tangle(seed, 26, zeros=[0, 0.03, 0.12][seed % 3])
        assert best_scores(graph, 1, "search") == pytest.approx(
            best_scores(graph, 1, "elimination"), rel=1e-11
        ), seed


@every_way
def test_the_best_of_separate_parts_is_the_sum_of_their_bests():
    graph, total = fg.FactorGraph(), 0.0
    for seed in range(3):
        part = grid(3, 3 + seed, seed=seed)
        total += fg.infer(part, engine="elimination").map().log_score
        graph.add_variables([(seed, name) for name in part.variables], 2)
        for factor in part.factors:
            graph.add_log_factor([(seed, name) for name in factor.scope], factor.log_table)
    assert fg.infer(graph, engine="search").map().log_score == pytest.approx(total, rel=1e-12)


@every_way
def test_a_lead_just_past_the_stated_tolerance_is_not_pruned():
    """Every 2-2 split of a frustrated clique ties, but for the one that gets a little more."""
    for favourite in sorted(set(itertools.permutations([0, 0, 1, 1]))):
        graph = fg.FactorGraph()
        graph.add_variables(range(4), 2)
        graph.add_log_factors(list(itertools.combinations(range(4), 2)), [[0, 1], [1, 0]])
        graph.add_log_factors([[v] for v in range(4)], 1e-11 * np.eye(2)[list(favourite)])
        assert tuple(fg.infer(graph, engine="search").map().values()) == favourite


def test_pigeons_do_not_fit_in_fewer_holes():
    graph = fg.FactorGraph()
    graph.add_variables(range(5), 4)
    graph.add_factors(list(itertools.combinations(range(5), 2)), 1 - np.eye(4))
    with pytest.raises(fg.ImpossibleEvidence):
        fg.infer(graph, engine="search").map()


@pytest.mark.parametrize("ticks", [0, 3, 10])
def test_the_optimum_lies_between_a_stopped_search_and_its_bound(ticks, monkeypatch):
    monkeypatch.setattr(branch_and_bound, "_LAST_BUCKET", 0)
    monkeypatch.setattr(branch_and_bound, "_FIRST_BUCKET", 0)
    monkeypatch.setattr(branch_and_bound, "_ELIMINATION_SHARE", 0)
    rng, graph = np.random.default_rng(0), fg.FactorGraph()
    graph.add_variables(range(9), 3)
    graph.add_log_factors(list(itertools.combinations(range(9), 2)), rng.normal(size=(36, 3, 3)))
    optimum = fg.infer(graph, engine="elimination").map().log_score
    posterior = fg.infer(graph, engine="search")
    with monkeypatch.context() as patch:
        patch.setattr(time, "monotonic", itertools.count().__next__)
        with pytest.warns(fg.FactorGraphWarning, match="stopped before it proved"):
            stopped = posterior.map(time_limit=ticks)
    assert not stopped.optimal
    assert stopped.log_score == pytest.approx(graph.log_score(stopped))
    assert stopped.log_score <= optimum + 1e-12 <= stopped.upper_bound < math.inf
    proved = posterior.map()
    assert proved.optimal
    assert proved.upper_bound == proved.log_score == pytest.approx(optimum)


def test_without_a_time_limit_the_clock_changes_nothing(monkeypatch):
    graph = tangle(5, zeros=0)
    first = fg.infer(graph, engine="search", threads=1).map()
    monkeypatch.setattr(time, "monotonic", itertools.count(0, 1000).__next__)
    assert fg.infer(graph, engine="search", threads=2).map() == first


def test_the_work_limit_ends_a_search():
    posterior = fg.infer(grid(6, 6, states=4), engine="search", work_limit=5e4)
    with pytest.raises(fg.TooExpensive, match="search stopped with no answer at 50,000 operations"):
        posterior.map()


@pytest.mark.heavy
def test_a_long_search_keeps_to_the_memory_limit():
    rng, graph = np.random.default_rng(0), fg.FactorGraph()
    pairs = list(itertools.combinations(range(70), 2))
    graph.add_variables(range(70), 2)
    graph.add_log_factors(pairs, rng.normal(size=(len(pairs), 1, 1)) * [[1, -1], [-1, 1]])
    fg.infer(grid(7, 7, states=4), engine="search").map()  # so that compiling isn't counted
    posterior = fg.infer(graph, engine="search", memory_limit=2**24, work_limit=1e9)
    tracemalloc.start()
    try:
        with pytest.raises(fg.TooExpensive, match="operations"):
            posterior.map()
        assert tracemalloc.get_traced_memory()[1] < 2**24
    finally:
        tracemalloc.stop()


@pytest.mark.heavy
def test_tables_on_variables_too_busy_to_merge_them_all_count():
    rng, leaves = np.random.default_rng(0), 6000
    hubs = np.broadcast_to([0, 1], (leaves, 2))
    triples, pairs = rng.normal(size=(leaves, 2, 2, 2)), rng.normal(size=(leaves, 2, 2))
    graph = fg.FactorGraph()
    graph.add_variables(range(leaves + 2), 2)
    graph.add_factors(np.column_stack([hubs, 2 + np.arange(leaves)]), np.exp(triples))
    graph.add_factors(hubs, np.exp(pairs))
    best = (triples.max(axis=3) + pairs).sum(axis=0).max()
    assert fg.infer(graph, engine="search").map().log_score == pytest.approx(best, rel=1e-11)
