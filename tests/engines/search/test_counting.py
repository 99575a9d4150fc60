"""Sums by search, against brute force and closed forms."""

import contextlib
import itertools
import math
import tracemalloc

import numpy as np
import pytest
from scipy.special import logsumexp

from factorgraph.engines.search import (
    and_or_graph,
    counter,
    counter_layout,
    counting,
    counting_strategy,
)
from factorgraph.engines.search.branching_order import Order, Orders
from factorgraph.engines.search.counting import log_z
from factorgraph.kernels.counting import clauses
from factorgraph.kernels.flat_graph import FlatGraph
from factorgraph.planning.meter import Exhausted, Meter
from factorgraph.util.arrays import offsets

INF = math.inf


@pytest.fixture(params=["as it is", "simplified", "by activity", "in a contest", "eliminated"])
def _every_way(request, monkeypatch):
    """Small models would never take the ways that are meant for hard ones."""
    if request.param != "as it is":
        monkeypatch.setattr(counting_strategy, "_EASY_CELLS", -INF)
    if request.param in ("by activity", "in a contest", "eliminated"):
        monkeypatch.setattr(counting_strategy, "_MOST_ROUNDS", 0)
        monkeypatch.setattr(counting_strategy, "_PROBING", 0)
        monkeypatch.setattr(counter, "_ORDERED_WINDOW", 2)
    if request.param == "by activity":
        monkeypatch.setattr(counting_strategy, "BEYOND_REACH", 0)
    if request.param == "in a contest":
        for name in "_RIVAL_AFTER", "_SAFE_CELLS", "_LIKELY_CELLS":
            monkeypatch.setattr(counting_strategy, name, 0)
        monkeypatch.setattr(counting_strategy, "_FIRST_TURN", 1000)
    if request.param == "eliminated":
        monkeypatch.setattr(counting, "_SEARCH_SHARE", -1)


every_way = pytest.mark.usefixtures("_every_way")


def unlimited():
    return Meter(INF, INF)


def model_of(sizes, factors, unary=None):
    """`factors` are pairs of a scope and a log table. A table given twice is tied."""
    firsts = offsets(np.array(sizes, np.int64))
    tables = {id(table): np.ravel(table) for _, table in factors}
    lengths = np.array([len(table) for table in tables.values()], np.int64)
    starts = dict(zip(tables, offsets(lengths), strict=False))
    return FlatGraph(
        offsets=firsts,
        unary=np.zeros(firsts[-1]) if unary is None else np.array(unary, float),
        ptr=offsets(np.array([len(scope) for scope, _ in factors], np.int64)),
        items=np.array([v for scope, _ in factors for v in scope], np.int64),
        starts=np.array([starts[id(table)] for _, table in factors], np.int64),
        values=np.concatenate([np.zeros(0), *tables.values()]),
    )


def scopes_of(model):
    return [model.items[a:b] for a, b in itertools.pairwise(model.ptr)]


def cells_of(model, scope, assignments):
    cells = np.zeros(len(assignments), np.int64)
    for v in scope:
        cells = cells * (model.offsets[v + 1] - model.offsets[v]) + assignments[:, v]
    return cells


def scores_of(model, assignments):
    scores = model.unary[model.offsets[:-1] + assignments].sum(axis=1)
    for scope, start in zip(scopes_of(model), model.starts, strict=True):
        scores += model.values[start + cells_of(model, scope, assignments)]
    return scores


def all_assignments(model):
    sizes = model.sizes
    return np.indices(sizes).reshape(len(sizes), math.prod(sizes)).T


def assert_same_probabilities(found, expected, possible):
    np.testing.assert_allclose(found, expected, atol=1e-8)
    assert not found[~possible].any()


def assert_as_brute_force(model):
    assignments = all_assignments(model)
    scores = scores_of(model, assignments)
    expected = logsumexp(scores) if scores.max() > -INF else -INF
    found = counting.and_or_graph(model, unlimited())
    assert log_z(model, unlimited()) == pytest.approx(expected, rel=1e-12, abs=1e-9)
    assert found.log_z == pytest.approx(expected, rel=1e-12, abs=1e-9)
    if expected == -INF:
        return
    assignments, weights = assignments[scores > -INF], np.exp(scores[scores > -INF] - expected)
    states, count = (model.offsets[:-1] + assignments).T.ravel(), len(model.unary)
    marginals = np.bincount(states, np.tile(weights, assignments.shape[1]), count)
    possible = np.bincount(states, minlength=count) > 0
    assert_same_probabilities(found.marginals(unlimited()), marginals, possible)

    beliefs, possible = np.zeros(len(model.values)), np.zeros(len(model.values), bool)
    for scope, start in zip(scopes_of(model), model.starts, strict=True):
        cells = start + cells_of(model, scope, assignments)
        beliefs += np.bincount(cells, weights, len(beliefs))
        possible[cells] = True
    out = np.zeros(len(beliefs))
    found.add_beliefs(np.arange(len(model.starts)), model.starts, out, unlimited())
    assert_same_probabilities(out, beliefs, possible)

    samples = np.full((3, assignments.shape[1]), -1)
    found.sample(3, np.random.default_rng(0), samples, unlimited())
    assert (samples >= 0).all()
    assert (scores_of(model, samples) > -INF).all()


def random_model(seed):
    """With zeros, ties, tied tables, evidence, one-state variables and scopes of any length."""
    rng = np.random.default_rng(seed)
    sizes = rng.choice([1, 2, 2, 2, 3, 4], rng.integers(1, 9))
    scale, zeros = rng.choice([1.0, 1.0, 1e5]), rng.choice([0.0, 0.1, 0.3])
    factors, by_shape = [], {}
    for _ in range(rng.integers(0, 12)):
        scope = rng.permutation(len(sizes))[: rng.choice([0, 1, 2, 2, 2, 3, 3, 4])]
        shape = tuple(sizes[scope])
        if shape not in by_shape or rng.random() < 0.7:
            table = rng.normal(size=shape) if rng.random() < 0.5 else rng.random(shape) < 0.2
            by_shape[shape] = np.where(rng.random(shape) < zeros, -INF, scale * table)
        factors.append((scope, by_shape[shape]))
    unary = scale * rng.normal(size=sizes.sum()) * (rng.random(len(sizes)) < 0.5).repeat(sizes)
    return model_of(sizes, factors, np.where(rng.random(len(unary)) < zeros / 3, -INF, unary))


def random_network(seed):
    """A Bayesian network, in part deterministic, with evidence on one late variable."""
    rng = np.random.default_rng(seed)
    sizes, factors = rng.choice([2, 2, 3], 9), []
    for child, size in enumerate(sizes):
        scope = [*rng.permutation(child)[:3], child]
        rows = rng.dirichlet(np.ones(size), math.prod(sizes[scope[:-1]]))
        certain = np.where(rows == rows.max(axis=1, keepdims=True), 0.0, -INF)
        factors.append((scope, certain if rng.random() < 0.6 else np.log(rows)))
    unary = np.zeros(sizes.sum())
    unary[sizes[: rng.integers(6, 9)].sum()] = -INF
    return model_of(sizes, factors, unary)


def random_constraints(seed, count=14, size=2, tables=50):
    """Each table rules out a few cells of three variables, so that conflicts come late."""
    rng = np.random.default_rng(seed)
    factors = []
    for _ in range(tables):
        table = np.zeros(size**3)
        table[rng.permutation(size**3)[: size**3 // 6]] = -INF
        factors.append((rng.permutation(count)[:3], table))
    return model_of([size] * count, factors, rng.normal(size=count * size))


def clause(*literals):
    """Each literal is a variable and the state of it that does not satisfy the clause."""
    scope, forbidden = zip(*literals, strict=True)
    table = np.zeros([2] * len(scope))
    table[forbidden] = -INF
    return scope, table


def random_circuit(seed, count=13):
    """Gates as clauses, with inverters and reconverging paths, and weights on some wires."""
    rng = np.random.default_rng(seed)
    factors = []
    for out in range(4, count):
        inputs, signs = rng.permutation(out)[: rng.integers(1, 3)], rng.integers(0, 2, 3)
        wires = [(v, sign) for v, sign in zip(inputs, signs, strict=False)]
        factors += [clause((v, 1 - sign), (out, signs[2])) for v, sign in wires]
        factors.append(clause(*wires, (out, 1 - signs[2])))
    factors.append((rng.permutation(count)[:3], rng.normal(size=8)))
    unary = rng.normal(size=2 * count) * (rng.random(count) < 0.3).repeat(2)
    return model_of([2] * count, factors, unary)


def pebbling(height):
    """A pyramid whose base has pebbles, of two colours. A node has one if both below it do."""
    nodes = [(row, i) for row in range(height) for i in range(height - row)]
    first = {node: 2 * number for number, node in enumerate(nodes)}
    factors = []
    for (row, i), v in first.items():
        below = [first[row - 1, j] for j in (i, i + 1)] if row else []
        for pebbles in itertools.product(*([(w, 1), (w + 1, 1)] for w in below)):
            factors.append(clause(*pebbles, (v, 0), (v + 1, 0)))
    return model_of([2] * 2 * len(nodes), factors)


def started(model, keeps_nodes=False, order=None):
    """A search with nothing simplified. It branches on the last variable of the order first."""
    search = counter.Counter(model, unlimited(), keeps_nodes)
    search.settle(0.0)
    search.start(None if order is None else Order(np.array(order), INF))
    return search


def teach(search, states):
    """Store a first learned clause."""
    first = clauses.FIRST_CLAUSE
    search.at.clause_words = first + clauses.STATES + len(states)
    search.clause_words[first + clauses.SIZE] = len(states)
    search.clause_words[first + clauses.STATES : search.at.clause_words] = states
    search.states["watcher"][states[:2]] = first


def colouring(edges, colours):
    different = np.where(np.eye(colours), -INF, 0.0)
    return model_of([colours] * (np.max(edges) + 1), [(edge, different) for edge in edges])


def grid(side):
    rng = np.random.default_rng(side)
    edges = [(v, v + 1) for v in range(side**2) if (v + 1) % side]
    edges += [(v, v + side) for v in range(side**2 - side)]
    return model_of([2] * side**2, [(edge, rng.normal(size=4)) for edge in edges])


@every_way
@pytest.mark.parametrize("seed", range(20))
def test_random_models_match_brute_force(seed):
    assert_as_brute_force(random_model(seed))


@every_way
@pytest.mark.parametrize("seed", range(6))
def test_circuits_match_brute_force(seed):
    assert_as_brute_force(random_circuit(seed))


@every_way
@pytest.mark.parametrize("seed", range(5))
def test_networks_with_barren_variables_match_brute_force(seed):
    assert_as_brute_force(random_network(seed))


@every_way
@pytest.mark.parametrize("seed", range(2))
def test_constraints_match_brute_force(seed):
    assert_as_brute_force(random_constraints(seed))
    assert_as_brute_force(random_constraints(seed, count=8, size=3, tables=38))


@pytest.mark.parametrize("seed", range(4))
def test_pausing_growing_and_forgetting_change_no_answer(seed, monkeypatch):
    monkeypatch.setattr(counter, "PAUSE_AFTER", 1)
    monkeypatch.setattr(and_or_graph, "PAUSE_AFTER", 1)
    monkeypatch.setattr(counter_layout, "_FIRST_ROOM", 1)
    monkeypatch.setattr(counter_layout, "_FIRST_MOST_CLAUSES", 2)
    assert_as_brute_force(random_constraints(seed))
    assert_as_brute_force(random_network(seed))


@pytest.mark.parametrize("seed", range(3))
def test_a_cache_that_may_not_grow_changes_no_answer(seed, monkeypatch):
    monkeypatch.setattr(counter, "_CACHE_SHARE", 0)
    monkeypatch.setattr(counter_layout, "_FIRST_ROOM", 4)
    model = random_constraints(seed, tables=40)
    search = started(model)
    search.run(INF)
    assert search.state.at.decisions > 2 * len(search.state.entries)
    assert search.log_z == pytest.approx(logsumexp(scores_of(model, all_assignments(model))))


@pytest.mark.parametrize(("free", "stuck"), [((1, 2), (3, 4)), ((3, 4), (1, 2))])
def test_what_a_clause_prunes_beside_an_impossible_part_is_not_reused(free, stuck):
    """State 0 of the hub leaves `stuck` no solution, so a clause with its other two is implied.

    State 1 leaves `free` the same table as state 0 does, but the clause no longer prunes it.
    """
    factors = [((0, *free), np.log([1, 2, 3, 4, 1, 2, 3, 4, 1, 1, 1, 2]))]
    factors += [((0, *stuck), np.where(np.arange(12) == cell, -INF, 0.0)) for cell in range(4)]
    model = model_of([3, 2, 2, 2, 2], factors)
    search = started(model, keeps_nodes=True, order=[4, 3, 2, 1, 0])
    teach(search.state, [*model.offsets[list(free)], 1, 2])
    search.run(INF)
    assert search.log_z == pytest.approx(math.log(4 * 10 + 4 * 5))


def test_shortening_takes_a_pebbling_formula_apart():
    search = counter.Counter(pebbling(5), unlimited(), keeps_nodes=True)
    search.settle(INF)
    assert {int(axes).bit_count() for axes in search.state.tables["axes"]} == {2}
    search.start(None)
    search.run(INF)
    assert search.log_z == pytest.approx(15 * math.log(3))


def test_the_search_starts_again_in_a_much_better_order(monkeypatch):
    model, poor = grid(3), Order(np.arange(9)[::-1], 1e9)
    monkeypatch.setattr(counting_strategy, "_EASY_CELLS", -INF)
    monkeypatch.setattr(counting_strategy, "_MOST_ROUNDS", 0)
    monkeypatch.setattr(counting_strategy, "_FIRST_TURN", 1000)
    monkeypatch.setattr(Orders, "first", lambda _, bound, held: poor if bound > 0 else None)
    contest = counting_strategy.Contest(model, unlimited(), keeps_nodes=True)
    contest.take_turn()
    assert contest.order.cells < 100
    assert_as_brute_force(model)


@pytest.mark.heavy
def test_a_narrow_model_is_left_to_elimination_if_that_fits(monkeypatch):
    model, runs, eliminate = grid(11), [], counting.Elimination.log_z
    monkeypatch.setattr(counting.Elimination, "log_z", lambda *a: runs.append(1) or eliminate(*a))
    eliminated = log_z(model, unlimited())
    assert len(runs) == 1
    monkeypatch.setattr(counting, "_EDGE_BYTES", 1e9)
    assert log_z(model, Meter(INF, 1e9)) == pytest.approx(eliminated, rel=1e-12)
    assert len(runs) == 1


@every_way
def test_a_huge_entry_that_never_counts_rounds_no_other():
    table = np.array([1e18, 0.3, 1.3, 0.7])
    never_both_first = clause((0, 0), (1, 0), (2, 0)), clause((0, 0), (1, 0), (2, 1))
    others = [(pair, np.log([1.0, 2, 3, 5])) for pair in [(0, 3), (1, 3), (2, 3)]]
    assert_as_brute_force(model_of([2] * 4, [((0, 1), table), *never_both_first, *others]))


@pytest.mark.parametrize(
    ("sizes", "factors", "unary"),
    [
        ([], [], None),
        ([], [((), np.array(2.5))], None),
        ([2], [((), np.array(-INF))], None),
        ([3, 1], [], [1, 2, -INF, 4]),
        ([2, 1], [], [0, 0, -INF]),
        ([2, 2], [((0, 1), np.full(4, -INF))], None),
        ([2, 2], [((0, 1), np.array([0, -INF, -INF, 0]))], [0, -2000, -2000, 0]),
        ([2, 2], [((0, 1), np.array([1e300, 1e300, 1, 2]))], [-INF, 0, 0, 0]),
    ],
)
def test_degenerate_models(sizes, factors, unary):
    assert_as_brute_force(model_of(sizes, factors, unary))


def test_a_scope_may_have_more_one_state_variables_than_a_word_has_bits():
    model = model_of([1] * 70 + [2], [(range(71), np.log([1.0, 3.0]))])
    assert log_z(model, unlimited()) == pytest.approx(math.log(4))
    assert counting.and_or_graph(model, unlimited()).marginals(unlimited())[-2:] == pytest.approx(
        [0.25, 0.75]
    )


def test_pigeons_do_not_fit_in_fewer_holes():
    pairs = list(itertools.combinations(range(5), 2))
    assert log_z(colouring(pairs, 5), unlimited()) == pytest.approx(math.log(120))
    impossible = counting.and_or_graph(colouring(pairs, 4), unlimited())
    assert impossible.log_z == -INF
    with pytest.raises(ValueError, match="no assignment"):
        impossible.marginals(unlimited())


def test_samples_follow_the_distribution():
    model, count = random_constraints(1, count=4, tables=3), 2000
    samples = np.empty((count, 4), np.int64)
    counting.and_or_graph(model, unlimited()).sample(
        count, np.random.default_rng(0), samples, unlimited()
    )
    scores = scores_of(model, all_assignments(model))
    shares = np.bincount(cells_of(model, range(4), samples), minlength=16) / count
    np.testing.assert_allclose(shares, np.exp(scores - logsumexp(scores)), atol=0.04)


def test_the_work_is_the_same_on_every_run():
    meters = unlimited(), unlimited()
    assert len({(log_z(random_constraints(0), meter), meter.spent) for meter in meters}) == 1


def test_limits_stop_the_search():
    with pytest.raises(Exhausted, match="operations"):
        log_z(grid(12), Meter(1e6, INF))
    with pytest.raises(Exhausted, match="memory"):
        counting.and_or_graph(grid(4), Meter(INF, 1000))


@pytest.mark.heavy
def test_the_limit_stops_a_long_trial_of_an_order():
    model = random_constraints(0, count=4000, tables=12000)
    root = counter.Counter(model, Meter(INF, INF), keeps_nodes=False)
    root.settle(0.0)
    whole, brief = Meter(INF, INF), Meter(1e6, INF)
    assert Orders(root.state, whole).first(1e18, 0) is None
    with pytest.raises(Exhausted, match="operations"):
        Orders(root.state, brief).first(1e18, 0)
    assert brief.spent < whole.spent / 2


@pytest.mark.heavy
@pytest.mark.parametrize("memory", [3e5, 6e5, 2e6])
@pytest.mark.parametrize("count", [log_z, counting.and_or_graph])
def test_a_count_keeps_to_its_memory(count, memory):
    model = random_constraints(0, count=90, tables=220)
    with contextlib.suppress(Exhausted):
        count(model, Meter(5e7, INF))  # compiling takes memory too
    tracemalloc.start()
    try:
        with pytest.raises(Exhausted):
            count(model, Meter(5e7, memory))
        assert tracemalloc.get_traced_memory()[1] <= memory
    finally:
        tracemalloc.stop()


@pytest.mark.heavy
@pytest.mark.parametrize("count", [log_z, counting.and_or_graph])
@pytest.mark.parametrize("hubs", [1, 2])
def test_the_work_at_a_hub_is_linear_in_its_degree(count, hubs):
    def work(leaves):
        rng, meter = np.random.default_rng(0), unlimited()
        scopes = itertools.product(range(hubs), range(hubs, hubs + leaves))
        factors = [(scope, rng.normal(size=(2, 2))) for scope in scopes]
        count(model_of([2] * (hubs + leaves), factors, rng.normal(size=2 * (hubs + leaves))), meter)
        return meter.spent

    assert work(8000) < 12 * work(1000)
