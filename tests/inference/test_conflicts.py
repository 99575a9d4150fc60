"""Long conflicts: each is minimal, and finding it takes far fewer tests than it has members."""

import numpy as np
import pytest
from scipy import sparse

import factorgraph as fg
from factorgraph import constraints, models
from factorgraph.inference import conflicts
from support.graphs import binary


def parity(n):
    graph = binary(range(n))
    constraints.parity(graph, np.random.default_rng(0).permutation(n), odd=True)
    return graph, dict.fromkeys(range(n), 0), n


def exactly(n):
    graph = binary(range(n))
    constraints.exactly(graph, range(n), 3)
    return graph, dict.fromkeys(range(n), 0), n - 2


def at_most(n):
    graph = binary(range(n))
    constraints.at_most(graph, range(n), n - 5)
    return graph, dict.fromkeys(range(n), 1), n - 4


def parity_of_copies(n):
    """Either of each pair will do, so no one observation is needed until its twin is gone."""
    graph = binary(range(2 * n))
    for i in range(n):
        constraints.equal(graph, [2 * i, 2 * i + 1])
    constraints.parity(graph, range(0, 2 * n, 2), odd=True)
    return graph, dict.fromkeys(range(2 * n), 0), n


def switched_equalities(n):
    graph = binary(range(2 * n + 1))
    links = [[i, i + 1, n + 1 + i] for i in range(n)]
    graph.add_factors(links, lambda a, b, switch: a == b or not switch)
    return graph, {0: 0, n: 1} | dict.fromkeys(range(n + 1, 2 * n + 1), 1), n + 2


def noisy_gates(n):
    """The gates that are not observed would make the model wide, if they counted."""
    graph, rng = binary(range(n + 31)), np.random.default_rng(0)
    graph.add_factor(range(n + 1), models.NoisyOr([0.5] * n))
    for child in range(n + 1, n + 31):
        graph.add_factor([*rng.choice(n, 20, replace=False), child], models.NoisyOr([0.5] * 20))
    return graph, dict.fromkeys(range(n), 0) | {n: 1}, n + 1


def total(n):
    graph = binary(range(n))
    graph.add_variable(n, n + 1)
    constraints.total(graph, range(n), output=n)
    return graph, dict.fromkeys(range(n), 0) | {n: 1}, n + 1


def hub(n):
    """Each observation rules out one of the hub's states."""
    graph = binary(range(n))
    graph.add_variable(n, n)
    for i in range(n):
        graph.add_factor([i, n], [np.arange(n) != i, np.ones(n)])
    return graph, dict.fromkeys(range(n), 0), n


LONG = [parity, exactly, at_most, parity_of_copies, switched_equalities, noisy_gates, total, hub]


def conflict_of(graph, evidence, **options):
    with pytest.raises(fg.ImpossibleEvidence) as caught:
        fg.infer(graph, evidence, **options).marginal(0)
    return caught.value.conflict


def is_possible(graph, evidence):
    return fg.infer(graph, evidence).log_z() > -np.inf


@pytest.mark.heavy
@pytest.mark.parametrize("make", LONG)
def test_a_long_conflict_takes_few_tests(make, calls):
    graph, evidence, length = make(200)
    tests = calls(conflicts, "_only")
    conflict = conflict_of(graph, evidence)
    assert len(conflict) == length
    assert len(tests) < length / 2
    assert not is_possible(graph, conflict)


@pytest.fixture
def _at_once(monkeypatch):
    monkeypatch.setattr(conflicts, "_MANY", 1)
    monkeypatch.setattr(conflicts, "_SHARE", 1e-9)


@pytest.mark.usefixtures("_at_once")
@pytest.mark.parametrize("seed", range(40))
def test_retraction_leaves_a_minimal_conflict(seed):
    graph, rng = fg.FactorGraph(), np.random.default_rng(seed)
    sizes = rng.integers(2, 5, 10)
    for v, size in enumerate(sizes):
        graph.add_variable(v, size)
    for _ in range(12):
        scope = rng.choice(10, rng.integers(2, 4), replace=False)
        table = (rng.random(sizes[scope]) < 0.6).astype(float)
        graph.add_factor(scope, sparse.coo_array(table) if len(scope) == 2 else table)
    evidence = {
        v: set(rng.choice(size, rng.integers(1, size), replace=False).tolist())
        for v, size in enumerate(sizes)
    }
    if not is_possible(graph, evidence):
        conflict = conflict_of(graph, evidence)
        assert not is_possible(graph, conflict)
        for v in conflict:
            assert is_possible(graph, {u: state for u, state in conflict.items() if u != v})


@pytest.mark.usefixtures("_at_once")
def test_a_model_that_is_impossible_elsewhere_has_nothing_to_blame():
    graph, evidence, _ = parity(8)
    graph.add_variables(["a", "b", "c"], 2)
    constraints.all_different(graph, ["a", "b", "c"])
    assert conflict_of(graph, evidence) == {}


@pytest.mark.usefixtures("_at_once")
def test_a_model_too_wide_for_retraction_is_tested_one_by_one():
    graph, evidence, length = parity(40)
    graph.add_sparse_factor(range(40), {(1,) * 40: 0.0}, default=1.0)
    graph.add_factors([[i, j] for i in range(40) for j in range(i)], [[1, 1], [1, 0]])
    assert len(conflict_of(graph, evidence)) == length
