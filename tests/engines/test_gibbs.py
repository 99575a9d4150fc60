"""Gibbs sampling: its errors cover the truth, and trapped chains are not called converged."""

import itertools
import pickle
import warnings

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import factorgraph as fg
from factorgraph import models
from support import DATA, examples, needs_data
from support.brute import Brute
from support.graphs import binary, chain, flat_marginals, grid, random_query, tangle
from support.kinds import random_kinds
from support.networks import network

pytestmark = pytest.mark.filterwarnings("ignore::factorgraph.FactorGraphWarning")


def flat_errors(posterior):
    return np.concatenate([posterior.standard_error(name) for name in posterior.graph.variables])


def misses(posterior, truth):
    """How many standard errors each probability is off, where it is not certain."""
    gaps, errors = np.abs(flat_marginals(posterior) - truth), flat_errors(posterior)
    assert gaps[errors == 0] == pytest.approx(0, abs=1e-9)
    return gaps[errors > 0] / errors[errors > 0]


@pytest.mark.heavy
@pytest.mark.parametrize(
    "make",
    [
        lambda seed: grid(5, 5, 3, 0.5, seed),
        lambda seed: grid(4, 6, 2, 1.0, seed),
        lambda seed: network(25, seed, states=3),
    ],
)
def test_standard_errors_cover_the_truth_as_often_as_they_claim(make):
    found = []
    for seed in range(40):
        graph = make(seed)
        evidence = {list(graph.variables)[-1]: 0}
        posterior = fg.infer(graph, evidence, engine="gibbs", seed=seed, sweeps=1000)
        found.append(misses(posterior, flat_marginals(fg.infer(graph, evidence))))
    found = np.concatenate(found)
    assert 0.63 < (found < 1).mean() < 0.80
    assert 0.92 < (found < 2).mean() < 0.985
    assert (found < 3.5).mean() > 0.995


@pytest.mark.heavy
@examples(400)
@given(st.integers(0, 2**32), st.booleans())
def test_what_has_converged_is_right_whatever_the_zeros_and_scales(seed, has_kinds):
    query, twin = random_kinds(seed) if has_kinds else (query := random_query(seed), query.graph)
    brute = Brute(twin, *query[1:3])
    posterior = query.posterior("gibbs", sweeps=1000)
    if not brute.rows:
        assert posterior.log_z() == -np.inf
        with pytest.raises(fg.ImpossibleEvidence):
            posterior.marginals()
        return
    truth = np.concatenate([brute.joint([name]) for name in brute.states])
    met = {pair for labels, _ in brute.rows for pair in labels.items()}
    is_met = np.array([(name, s) in met for name, states in brute.states.items() for s in states])
    assert not flat_marginals(posterior)[~is_met].any()
    if posterior.converged:
        assert misses(posterior, truth).max(initial=0) < 6
    possible = {tuple(labels.values()) for labels, _ in brute.rows}
    assert {tuple(each.values()) for each in posterior.sample(20, seed=0)} <= possible


def parity_checks():
    graph = fg.FactorGraph()
    graph.add_variables(range(60), 2)
    even = np.indices([2] * 6).sum(axis=0) % 2 == 0
    rng = np.random.default_rng(0)
    graph.add_factors([rng.permutation(60)[:6].tolist() for _ in range(45)], even.astype(float))
    return graph


def sensors(count, rows, prior):
    """A hidden cause with many children, whose states come in a different order for each."""
    rng, graph = np.random.default_rng(0), binary(["cause"], (["cause"], prior))
    graph.add_variables(range(count), len(rows[0]))
    for child in range(count):
        graph.add_factor(["cause", child], rng.permutation(rows, axis=1))
    return graph


@pytest.mark.heavy
@pytest.mark.parametrize(("count", "chance"), [(12, 0.001), (16, 0.001), (12, 0.01)])
def test_errors_cover_a_rare_mode_that_the_chains_seldom_meet(count, chance):
    graph = sensors(count, [[0.9, 0.1], [0.1, 0.9]], [1 - chance, chance])
    truth = flat_marginals(fg.infer(graph))
    for seed in range(5):
        assert misses(fg.infer(graph, engine="gibbs", seed=seed), truth).max() < 4.5


TRAPS = {
    "a mode that no start leads to": lambda: sensors(
        20, [[0.7, 0.1, 0.1, 0.1], [1e-4, 0.5 - 1e-4, 0.5 - 1e-4, 1e-4]], [0.5, 0.5]
    ),
    "a cold magnet": lambda: models.ising((12, 12), coupling=1.5, field=0.002),
    "a cold Potts model": lambda: models.potts((10, 10), 4, 3.0),
    "a clique": lambda: models.ising(nx.complete_graph(20), coupling=1.0, field=0.05),
    "a long chain of near copies": lambda: chain(300, [[1, 1e-12], [1e-12, 1.004]]),
    "a long chain of copies": lambda: chain(300, [[1, 0], [0, 1.004]]),
    "parity checks": parity_checks,
}


@pytest.mark.heavy
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("trap", TRAPS)
def test_trapped_chains_do_not_converge_to_a_wrong_answer(trap, seed):
    graph = TRAPS[trap]()
    posterior = fg.infer(graph, engine="gibbs", seed=seed, work_limit=1e9)
    with warnings.catch_warnings(record=True, action="always") as caught:
        found = flat_marginals(posterior)
    if posterior.converged:
        assert found == pytest.approx(flat_marginals(fg.infer(graph)), abs=0.02)
    assert any("did not converge" in str(w.message) for w in caught) != posterior.converged


def test_blocks_cross_zeros_that_single_variables_cannot():
    xor = np.indices([2] * 3).sum(axis=0) % 2
    graph = binary("abcd", ("abc", xor), ("cd", np.eye(2)), ("a", [1, 3]), ("d", [2, 1]))
    posterior = fg.infer(graph, engine="gibbs", sweeps=400)
    assert posterior.converged
    assert misses(posterior, flat_marginals(fg.infer(graph))).max() < 5


@pytest.mark.heavy
def test_by_default_it_runs_until_every_answer_is_close():
    graph = grid(6, 6, 3, 0.5)
    posterior, exact = (fg.infer(graph, {(0, 0): 1}, engine=name) for name in ("gibbs", "auto"))
    assert flat_marginals(posterior) == pytest.approx(flat_marginals(exact), abs=0.01)
    assert flat_errors(posterior).max() < 0.004
    assert posterior.log_z() == pytest.approx(exact.log_z(), abs=0.1)
    names = [(2, 2), (2, 3), (0, 0)]
    joint = np.asarray(exact.joint(names))
    assert np.asarray(posterior.joint(names)) == pytest.approx(joint, abs=0.01)
    pair = graph.factors[len(graph.factors) - 1].id
    expected = np.asarray(exact.factor_marginal(pair))
    assert np.asarray(posterior.factor_marginal(pair)) == pytest.approx(expected, abs=0.01)
    samples, counts = posterior.sample(4000, seed=1), np.zeros_like(joint)
    np.add.at(counts, tuple(samples[name] for name in names), 1 / 4000)
    assert counts == pytest.approx(joint, abs=0.03)
    assert posterior.converged
    assert not posterior.exact
    assert not np.asarray(exact.standard_error((2, 2))).any()


@needs_data
@pytest.mark.heavy
@pytest.mark.parametrize("name", ["asia", "alarm", "child", "insurance", "win95pts"])
def test_published_networks_are_right_or_not_converged(name):
    graph = fg.read(next((DATA / "bnlearn").glob(f"{name}.bif*")))
    posterior = fg.infer(graph, engine="gibbs", work_limit=1e9)
    worst = misses(posterior, flat_marginals(fg.infer(graph))).max()
    assert worst < 6 or not posterior.converged
    assert posterior.converged or name not in ("asia", "child")


def test_a_seed_fixes_the_answer_on_any_number_of_threads():
    graph = tangle(3, 10, zeros=0)
    answers = {
        (seed, threads): flat_marginals(
            fg.infer(graph, engine="gibbs", sweeps=20, seed=seed, threads=threads)
        ).tobytes()
        for seed, threads in itertools.product((0, 1), (1, 2))
    }
    assert answers[0, 1] == answers[0, 2] != answers[1, 1] == answers[1, 2]


def test_a_pickled_posterior_has_the_same_errors():
    posterior = fg.infer(grid(2, 3), engine="gibbs", sweeps=20, chains=8)
    errors = flat_errors(posterior)
    assert np.array_equal(flat_errors(pickle.loads(pickle.dumps(posterior))), errors)


@pytest.mark.parametrize("options", [{"chains": 4}, {"chains": 0}, {"sweeps": 0}, {"sweeps": 1.5}])
def test_bad_options_are_named(options):
    with pytest.raises(fg.ModelError, match=next(iter(options))):
        fg.infer(grid(2, 2), engine="gibbs", **options)


@pytest.mark.parametrize(
    "ask", [fg.Posterior.map, fg.Posterior.entropy, fg.Posterior.log_z_bounds, fg.Posterior.trace]
)
def test_it_refuses_what_sampling_cannot_answer(ask):
    with pytest.raises(fg.EngineError, match="gibbs"):
        ask(fg.infer(grid(2, 2), engine="gibbs", sweeps=10))


@pytest.mark.heavy
def test_it_stands_beside_loopy_in_a_comparison():
    report = fg.compare(grid(4, 4, 3), engines=["hugin", "loopy", "gibbs"], sweeps=500, map=True)
    rows = {row["engine"]: row for row in report.to_records()}
    assert rows["hugin"]["max_error"] == 0 < rows["gibbs"]["max_error"] < 0.03
    assert rows["gibbs"]["log_z"] == pytest.approx(rows["hugin"]["log_z"], abs=0.2)
    assert report.agree
    assert "gibbs is approximate, and converged" in str(report)
