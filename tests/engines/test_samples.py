"""Frequencies of exact samples, on each route to them, against exact probabilities."""

import numpy as np
import pytest

import factorgraph as fg
from factorgraph import models
from factorgraph.engines import ancestral_sampling
from factorgraph.engines.junction_tree.direct_elimination import DirectElimination
from factorgraph.inference.refusals import planner_of
from factorgraph.kernels.conditionals import Conditionals, Rows, draw, log_totals
from factorgraph.kernels.flat_graph import FlatGraph
from factorgraph.kernels.simplification.entry_rows import EntryRows
from factorgraph.reductions.rejection import Rejection
from factorgraph.reductions.simplified import dropped_conditionals, parts_of
from factorgraph.util.arrays import uniform
from support.brute import Brute
from support.graphs import grid
from support.queries import assert_frequencies

SCOPES = "a", "ab", "cba", "bd", "cde"
CHILDREN = "abcde"


def network(seed, skew=0.0, sizes=(2, 3, 4, 2, 3)):
    """Its rows have zeros, and sum to within `skew` of 1. One table starts with its child."""
    rng, g = np.random.default_rng(seed), fg.FactorGraph()
    for name, size in zip(CHILDREN, sizes, strict=True):
        g.add_variable(name, size)
    for scope, child in zip(SCOPES, CHILDREN, strict=True):
        axis, table = scope.index(child), rng.random([sizes[CHILDREN.index(v)] for v in scope])
        table[table < 0.3 * table.max(axis, keepdims=True)] = 0
        sums = table.sum(axis, keepdims=True)
        table *= (1 + skew * rng.uniform(-1, 1, sums.shape)) / sums
        g.add_factor(list(scope), table).attrs["child"] = child
    return g


def check_joint(posterior, brute, count=4000):
    columns = np.asarray(posterior.sample(count, seed=1)).T
    assert_frequencies(columns, brute.joint(list(brute.states)))


def tree_for_samples(posterior):
    posterior.sample(1)
    inquiry = posterior._inquiry
    return planner_of(posterior.plan).choose(inquiry.question, inquiry)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("skew", [0, 5e-7, 0.5])
@pytest.mark.parametrize("observed", ["", "b", "e"])
def test_the_joint_of_a_network(seed, skew, observed):
    g = network(seed, skew)
    evidence = {name: fg.infer(g).map()[name] for name in observed}
    check_joint(fg.infer(g, evidence), Brute(g, evidence))


@pytest.mark.parametrize("engine", ["auto", "elimination", "conditioning"])
def test_the_joint_of_a_markov_network_with_states_ruled_out(engine):
    g, evidence, likelihoods = grid(2, 2, states=4), {(0, 0): {1, 3}}, {(1, 1): [0, 1, 0.2, 3]}
    posterior = fg.infer(g, evidence, likelihoods=likelihoods, engine=engine)
    check_joint(posterior, Brute(g, evidence, likelihoods))


@pytest.mark.parametrize("evidence", [{}, {"e": {0, 1}}])
def test_rows_that_share_a_slot_and_samples_in_many_calls(monkeypatch, evidence):
    for name, value in {"_CACHE_CELLS": 8, "_DRAWS_PER_CALL": 300, "_AT_ONCE": 7}.items():
        monkeypatch.setattr(ancestral_sampling, name, value)
    g = network(0)
    check_joint(fg.infer(g, evidence), Brute(g, evidence))


@pytest.mark.parametrize("size", [9, 128, 129, 700, 40_000])
def test_long_rows(size):
    rng, g = np.random.default_rng(size), fg.FactorGraph()
    g.add_variable("a", 2)
    g.add_variable("b", size)
    table = rng.random((2, size)) * (rng.random((2, size)) < 20 / size)
    table[1, -1] = 1.0
    table /= table.sum(1, keepdims=True)
    g.add_factor(["a", "b"], table)
    assert_frequencies(np.asarray(fg.infer(g).sample(3000, seed=0)).T, table / 2)


def test_derived_variables():
    m = models.Program()
    a, b = m.draw(range(60)), m.draw(range(60))
    total = a + b
    samples = m.infer().sample(500, seed=0)
    assert (samples[a.name] + samples[b.name] == samples[total.name]).all()


def test_lists_of_entries_with_rows_of_any_length():
    table, g = np.zeros((3, 1500)), fg.FactorGraph()
    table[0, 7], table[1, [0, 1499]], table[2, 5:15] = 1.0, [0.25, 0.7500009], 0.09999991
    g.add_variable("a", 3)
    g.add_variable("b", 1500)
    entries = {(int(a), int(b)): table[a, b] for a, b in np.argwhere(table)}
    g.add_sparse_factor(["a", "b"], entries).attrs["child"] = "b"
    posterior = fg.infer(g)
    assert_frequencies(np.asarray(posterior.sample(3000, seed=0)).T, table / table.sum())
    given = dropped_conditionals(parts_of(tree_for_samples(posterior))[0])
    assert given.lists.first[0] >= 0
    states, logs = np.array([[0, 1, 2], [7, 0, 5]], np.int32), np.empty(3)
    log_totals(given, states, np.empty(1500), logs)
    np.testing.assert_allclose(logs - logs[0], np.log(table.sum(1)), atol=1e-14)


@pytest.mark.parametrize("size", [5, 16, 300])
def test_the_least_and_the_greatest_chance_give_states_with_weight(size):
    logs = np.full(size, -np.inf)
    logs[[1, size - 3]] = 1e4, 1e4 - 1
    one, first = np.arange(2), np.zeros(1, np.int64)
    graph = FlatGraph(size * one, np.zeros(size), one, first, first, logs)
    no_lists = EntryRows(first - 1, first[:0])
    given = Conditionals(graph, first, uniform(first[:, None]), first, no_lists, 1, logs)
    rows, states = Rows(np.empty(size), first.copy(), one.copy()), np.empty((1, 2), np.int16)
    draw(given, 0, 0, np.array([[0.0, np.nextafter(1, 0)]]), rows, states)
    assert sorted(states[0]) == [1, size - 3]


def test_a_network_with_no_evidence_needs_no_schedule():
    tree = tree_for_samples(fg.infer(network(0, skew=5e-7)))
    assert isinstance(tree, Rejection)
    assert isinstance(tree.lead, DirectElimination)


def test_log_z_after_samples_counts_rounded_rows_as_written():
    g = network(0, skew=9e-7)
    posterior = fg.infer(g)
    posterior.sample(3)
    assert posterior.log_z() == pytest.approx(Brute(g).log_z, abs=1e-13)


@pytest.mark.heavy
@pytest.mark.parametrize("evidence", [{}, {"b": {0, 1}}])
def test_rejection_makes_up_for_the_sums_of_rows(evidence):
    """No count of samples would show a rounding, so the part is given rows that are far off."""
    posterior, skewed = fg.infer(network(0, skew=5e-7), evidence), network(0, skew=0.6)
    part = tree_for_samples(posterior)._part
    whole, values = part.whole, part.whole.values.copy()
    mixed = fg.FactorGraph()
    for name, variable in skewed.variables.items():
        mixed.add_variable(name, len(variable.states))
    for f, factor in enumerate(skewed.factors):
        own = values[whole.starts[f] :][: whole.cells[f]]
        if not part.remainder.kept[f]:
            own[:] = factor.log_table.ravel()
        mixed.add_factor(list(factor.scope), np.exp(own).reshape(factor.log_table.shape))
    part.whole, part.error = whole.with_values(values), -np.log(0.4) * len(part.summed)
    check_joint(posterior, Brute(mixed, evidence), count=50_000)


def test_a_seed_gives_the_same_samples_on_any_number_of_threads():
    g = network(0, skew=5e-7)
    for evidence in ({}, {"e": {0, 1}}):
        a, b = (fg.infer(g, evidence, threads=n).sample(200, seed=5) for n in (1, 2))
        np.testing.assert_array_equal(a, b)
