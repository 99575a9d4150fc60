"""Every query of a posterior, checked against brute force."""

import math

import numpy as np
import pytest

import factorgraph as fg
from support.brute import log_sum
from support.graphs import ANY_GRAPH


def close(expected):
    return pytest.approx(expected, rel=1e-9, abs=1e-9)


def some(rng, things, most):
    things = list(things)
    return [things[i] for i in rng.permutation(len(things))[: rng.integers(1, most + 1)]]


def any_query(rng, graph):
    names = [some(rng, graph.variables, most) for most in (1, 1, 3, 8)]
    return [None, "log_z", "marginals", "map", "sample", *names][rng.integers(9)]


def any_engine(rng):
    return "auto" if rng.random() < 0.6 else ANY_GRAPH[rng.integers(len(ANY_GRAPH))]


def check_log_z(posterior, brute, rng):
    assert posterior.log_z() == close(brute.log_z)


def check_marginal(posterior, brute, rng):
    for name in some(rng, brute.states, 3):
        assert np.asarray(posterior.marginal(name)) == close(brute.joint([name]))


def check_marginals(posterior, brute, rng):
    found = posterior.marginals()
    for name in brute.states:
        assert np.asarray(found[name]) == close(brute.joint([name]))


def check_joint(posterior, brute, rng):
    names = some(rng, brute.states, 3)
    assert np.asarray(posterior.joint(names)) == close(brute.joint(names))


def check_counts(posterior, brute, rng):
    posterior.marginal(next(iter(brute.states)))
    factors = some(rng, [f for f in posterior.graph.factors if not f.constraint], 4)
    for factor, counts in zip(factors, posterior.expected_counts(factors), strict=True):
        assert counts == close(brute.joint(factor.scope))
    for factor in some(rng, posterior.graph.factors, 2):
        assert np.asarray(posterior.factor_marginal(factor)) == close(brute.joint(factor.scope))


def check_map(posterior, brute, rng):
    best = posterior.map()
    assert best.log_score == close(brute.scores[0])
    assert brute.log_weight(best) == close(brute.scores[0])


def check_top_k(posterior, brute, rng):
    found = posterior.top_k(4)
    assert [brute.log_weight(each) for each in found] == close(brute.scores[:4])
    assert len({tuple(each.values()) for each in found}) == len(found)


def check_marginal_map(posterior, brute, rng):
    names = some(rng, brute.states, 3)
    best = posterior.marginal_map(names)
    score = math.log(brute.joint(names).max()) + brute.log_z
    assert (best.log_score, brute.log_weight(best)) == close((score, score))


def assert_frequencies(columns, expected):
    """Within six standard errors in each cell, and never one that is impossible."""
    cells = np.ravel_multi_index(tuple(columns), expected.shape)
    counts, means = np.bincount(cells, minlength=expected.size), len(cells) * expected.ravel()
    assert not counts[means == 0].any()
    assert (np.abs(counts - means) <= 6 * np.sqrt(means) + 2).all()


def check_samples(posterior, brute, rng):
    """Within six standard errors, on a pair of variables."""
    samples, names = posterior.sample(400, seed=0), some(rng, brute.states, 2)
    possible = {tuple(labels.values()) for labels, _ in brute.rows}
    drawn = list(samples)
    assert all(tuple(sample.values()) in possible for sample in drawn)
    columns = [[brute.states[name].index(sample[name]) for sample in drawn] for name in names]
    if names:
        assert_frequencies(columns, brute.joint(names))


def check_entropy(posterior, brute, rng):
    assert posterior.entropy() == pytest.approx(brute.entropy(), abs=1e-8)


def check_log_prob(posterior, brute, rng):
    part = {name: some(rng, brute.states[name], 1)[0] for name in some(rng, brute.states, 3)}
    assert posterior.log_prob(part) == close(brute.log_weight(part) - brute.log_z)
    sets = {name: set(some(rng, brute.states[name], 3)) for name in some(rng, brute.states, 3)}
    scores = [s for labels, s in brute.rows if all(labels[n] in sets[n] for n in sets)]
    assert posterior.log_prob(sets) == close(log_sum(scores) - brute.log_z)


CHECKS = [check for name, check in dict(globals()).items() if name.startswith("check_")]


def assert_every_query_is_right(posterior, brute, rng):
    """In any order, since each may use what an earlier one kept."""
    for check in rng.permutation(CHECKS):
        if brute.rows or check is check_log_z:
            check(posterior, brute, rng)
        else:
            with pytest.raises(fg.ImpossibleEvidence):
                check(posterior, brute, rng)
