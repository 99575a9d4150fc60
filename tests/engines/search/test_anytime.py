"""Bounds hold whenever a search is stopped, and what it calls proved is the best."""

import contextlib
import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import factorgraph as fg
from factorgraph.choice import race
from factorgraph.engines.search import branch_and_bound
from factorgraph.engines.search.anytime import ladder, log_z, neighbourhoods, team
from factorgraph.engines.search.anytime.goals import Goal
from factorgraph.planning.meter import Exhausted
from support import examples
from support.brute import Brute, log_sum
from support.costs import BY_PARTS, any_costs, costs_with
from support.graphs import Query, grid, random_query, tangle
from support.kinds import random_kinds
from support.queries import close, some

pytestmark = pytest.mark.filterwarnings("ignore::factorgraph.FactorGraphWarning")

SEEDS = st.integers(0, 2**32)
NO_TABLES = costs_with(BY_PARTS, {"instant": -1e200, "tiny_bits": 0, "search_alone": 0})


@contextlib.contextmanager
def short_of_room(rng, turns):
    """Tiny mini-buckets, slices and turns. Each call gets so many turns, and no tables after it."""

    def briefly(goal, meter, deadline):
        goal.begin(meter, deadline)
        count = itertools.count()
        goal.team.run(lambda: goal.is_reached or next(count) > turns, meter, math.inf, 1)
        if not goal.is_reached:
            raise Exhausted("its last turn")

    with pytest.MonkeyPatch.context() as patch:
        first = int(rng.choice([1, 4, 16, 64]))
        patch.setattr(ladder, "_FIRST_LIMIT", first)
        patch.setattr(ladder, "_LAST_LIMIT", first * int(rng.choice([1, 1, 8, 64])))
        patch.setattr(log_z, "_FIRST_LIMIT", int(rng.choice([1, 4, 16])))
        patch.setattr(neighbourhoods, "_FIRST_CELLS", rng.choice([10, 1000]))
        patch.setattr(branch_and_bound, "_COPIES", rng.choice([0, 2**20]))
        for name in ("_FIRST_BUCKET", "_BUCKET_PER_BRANCH", "_ELIMINATION_SHARE"):
            patch.setattr(branch_and_bound, name, 0)
        patch.setattr(team, "_TURN", 1.0)
        if rng.random() < 0.7:
            patch.setattr(log_z.LogZ, "_count", lambda *_: iter(()))
        patch.setattr(Goal, "pursue", briefly)
        patch.setattr(race.Race, "_by_tables", lambda *_: None)
        yield


def is_at_most(low, high):
    return low <= high or low == close(high)


def assert_bounds_close_in(posterior, truth):
    """Returns whether the first were not yet exact."""
    found = [posterior.log_z_bounds(time_limit=1000) for _ in range(3)]
    for bounds in found:
        assert bounds.lower <= bounds.estimate <= bounds.upper < math.inf
        assert is_at_most(bounds.lower, truth)
        assert is_at_most(truth, bounds.upper)
    for earlier, later in itertools.pairwise(found):
        assert is_at_most(earlier.lower, later.lower)
        assert is_at_most(later.upper, earlier.upper)
    return not found[0].exact


def assert_best_improves(ask, score_of, truth):
    """Returns whether some answer had no proof."""
    found = []
    for _ in range(3):
        try:
            found.append(best := ask(time_limit=1000))
        except fg.TooExpensive:
            assert not found
            continue
        except fg.ImpossibleEvidence:
            assert truth == -math.inf
            return False
        assert -math.inf < best.log_score == close(score_of(best))
        assert is_at_most(truth, best.upper_bound)
        assert best.log_score <= best.upper_bound
    for earlier, later in itertools.pairwise(found):
        assert is_at_most(earlier.log_score, later.log_score)
        assert is_at_most(later.upper_bound, earlier.upper_bound)
    return not all(best.optimal for best in found)


def small_case(seed):
    """A query and its brute force."""
    if seed % 4:
        query = random_query(seed)
        return query, Brute(*query[:3])
    query, twin = random_kinds(seed)
    return query, Brute(twin, *query[1:3])


def tangled_case(seed):
    """A query, and a posterior for it by elimination."""
    rng = np.random.default_rng(seed)
    graph = tangle(seed, 14, rng.choice([0, 0, 0.05, 0.2]))
    if seed % 3 == 0:
        graph = grid(4, 5, int(rng.integers(2, 4)), rng.choice([0.1, 1, 5, 700]), seed)
    evidence = {name: 0 for name in graph.variables if rng.random() < 0.1}
    return Query(graph, evidence, {}, None), fg.infer(graph, evidence, engine="elimination")


def count_of(usual):
    return examples(usual).max_examples


def test_bounds_on_log_z_hold_against_brute_force():
    inexact = 0
    for seed in range(count := count_of(1200)):
        (query, brute), rng = small_case(seed), np.random.default_rng(seed)
        with short_of_room(rng, rng.choice([0, 30, 150])):
            posterior = query.posterior("auto", costs=NO_TABLES)
            inexact += assert_bounds_close_in(posterior, brute.log_z)
    assert inexact > count / 5


@pytest.mark.heavy
def test_bounds_on_log_z_hold_against_elimination():
    inexact = 0
    for seed in range(count := count_of(500)):
        (query, exact), rng = tangled_case(seed), np.random.default_rng(seed)
        truth = exact.log_z()
        with short_of_room(rng, rng.choice([30, 150])):
            inexact += assert_bounds_close_in(query.posterior("auto", costs=NO_TABLES), truth)
    assert inexact > count / 2


def test_a_marginal_map_and_its_bound_hold_against_brute_force():
    unproved = 0
    for seed in range(count := count_of(800)):
        (query, brute), rng = small_case(seed), np.random.default_rng(seed)
        names = some(rng, brute.states, 5)
        truth = math.log(brute.joint(names).max()) + brute.log_z if brute.rows else -math.inf
        with short_of_room(rng, rng.choice([0, 30, 150])):
            posterior = query.posterior("auto", costs=NO_TABLES)

            def ask(posterior=posterior, names=names, **limit):
                return posterior.marginal_map(names, **limit)

            unproved += assert_best_improves(ask, brute.log_weight, truth)
    assert unproved > count / 10


@pytest.mark.heavy
@pytest.mark.parametrize("is_marginal", [False, True])
def test_the_best_so_far_and_its_bound_hold_against_elimination(is_marginal):
    unproved = proved = 0
    for seed in range(count := count_of(250)):
        (query, exact), rng = tangled_case(seed), np.random.default_rng(seed)
        if (total := exact.log_z()) == -math.inf:
            continue
        names = some(rng, query.graph.variables, 8)
        truth = (exact.marginal_map(names) if is_marginal else exact.map()).log_score
        with short_of_room(rng, rng.choice([0, 5, 20, 200])):
            posterior = query.posterior("auto", costs=NO_TABLES)

            def ask(posterior=posterior, names=names, **limit):
                return (
                    posterior.marginal_map(names, **limit)
                    if is_marginal
                    else posterior.map(**limit)
                )

            def score_of(best, exact=exact, total=total):
                return exact.log_prob(best) + total

            is_open = assert_best_improves(ask, score_of, truth)
        unproved, proved = unproved + is_open, proved + (not is_open)
    assert min(unproved, proved) > count / 10


@examples(200)
@given(SEEDS)
def test_bounds_hold_under_any_limits_that_a_user_can_set(seed):
    (query, exact), rng = tangled_case(seed), np.random.default_rng(seed)
    limits = {"memory_limit": rng.choice([2e4, 1e5, 1e9]), "work_limit": rng.choice([1, 1e4, 3e6])}
    posterior = query.posterior(rng.choice(["auto", "search"]), **limits, costs=any_costs(rng))
    bounds = posterior.log_z_bounds(time_limit=[None, 0, 0.002][rng.integers(3)])
    assert is_at_most(bounds.lower, exact.log_z())
    assert is_at_most(exact.log_z(), bounds.upper)


def test_top_k_from_a_joint_goes_on_past_what_floats_can_hold():
    graph = fg.FactorGraph()
    graph.add_variable("a", 6)
    graph.add_variables(["b", "c"], 6)
    logs = [0, -1, -1000, -3000, -3001, -np.inf]
    graph.add_log_factor(["a"], logs)
    graph.add_factors([["a", "b"], ["b", "c"], ["a", "c"]], np.eye(6))
    posterior = fg.infer(graph, costs=costs_with({"very_wide": -1}))
    found = posterior.top_k(9, ["a"])
    assert posterior.engine == "search"
    assert [each.log_score for each in found] == close(logs[:5])


@examples(300)
@given(SEEDS, st.booleans())
def test_top_k_over_some_variables_ranks_their_sums(seed, by_search):
    (query, brute), rng = small_case(seed), np.random.default_rng(seed)
    names, k = some(rng, brute.states, 4), int(rng.integers(6))
    sums = {}
    for labels, score in brute.rows:
        sums.setdefault(tuple(labels[name] for name in names), []).append(score)
    expected = sorted(map(log_sum, sums.values()), reverse=True)[:k]
    with pytest.MonkeyPatch.context() as patch:
        if by_search:
            patch.setattr(race, "or_tables", _search_first)
        posterior = query.posterior("auto", costs=NO_TABLES if by_search else any_costs(rng))
        if not brute.rows:
            with pytest.raises(fg.ImpossibleEvidence):
                posterior.top_k(k, names)
            return
        found = posterior.top_k(k, names)
    assert [each.log_score for each in found] == close(expected)
    assert [brute.log_weight(each) for each in found] == close(expected)
    assert len({tuple(each.values()) for each in found}) == len(found)
    assert all(list(each) == names for each in found)


def _search_first(tables, question):
    return race._bounding(tables, tables.part(question))
