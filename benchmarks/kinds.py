"""Models whose factors are not dense tables, each checked against a method of its own."""

import decimal
import itertools
import math
import multiprocessing
import re
from pathlib import Path

import numpy as np
from common import check_close, heading, ms, row, spread, timed
from scipy import sparse

import factorgraph as fg
from factorgraph import models

ROUNDS = 5


def peak_mib():
    """Of this process, on Linux."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def diagnosis(seed, skew):
    """With a `skew` of 1, diseases are causes as often as Zipf's law says, and findings overlap."""
    rng = np.random.default_rng(seed)
    priors, share = rng.uniform(0.001, 0.05, 600), rng.permutation(np.arange(1, 601.0) ** -skew)
    causes = [rng.choice(600, max(k, 1), False, share / share.sum()) for k in rng.poisson(10, 4000)]
    strengths = [rng.uniform(0.1, 0.9, len(each)) for each in causes]
    tables = {d: ([], [1 - prior, prior]) for d, prior in enumerate(priors)}
    for j, gate in enumerate(models.NoisyOr(each, leak=0.01) for each in strengths):
        tables[f"f{j}"] = (causes[j].tolist(), gate)
    net = models.bayesian_network(dict.fromkeys(tables, 2), tables)
    evidence = {f"f{j}": int(j < 12) for j in range(52)}
    seconds, found = timed(
        lambda: fg.infer(net, evidence, query=range(600)).marginal_array(range(600))
    )
    spared = np.ones((52, 600))
    for j in range(52):
        spared[j, causes[j]] = 1 - strengths[j]
    d = causes[0][0]
    certain = np.where(np.arange(600) == d, 1.0, priors)
    expected = priors[d] * float(quickscore(certain, spared) / quickscore(priors, spared))
    check_close(found[d, 1], expected, 1e-10, "diagnosis")
    return seconds


def quickscore(priors, spared):
    """Heckerman's alternating sum for 12 positive findings, with 80 digits since it cancels."""
    with decimal.localcontext(prec=80):
        exact = np.frompyfunc(decimal.Decimal, 1, 1)
        involved = (spared[:12] < 1).any(axis=0)
        priors, spared = exact(priors), exact(spared)
        sick, healthy = priors * spared[12:].prod(axis=0), 1 - priors
        terms = [(decimal.Decimal(1), sick[involved])]
        for finding in spared[:12, involved]:
            terms += [(-sign * exact(0.99), weights * finding) for sign, weights in terms]
        total = sum(sign * (healthy[involved] + weights).prod() for sign, weights in terms)
        return total * (healthy + sick)[~involved].prod()


def assignment(seed):
    weights, graph = np.random.default_rng(seed).integers(1, 1000, (12, 12)), fg.FactorGraph()
    graph.add_variables(range(12), 12)
    graph.add_factors([[i] for i in range(12)], weights)
    fg.constraints.all_different(graph, range(12))

    def work():
        posterior = fg.infer(graph)
        return posterior.log_z(), posterior.marginal_array()

    seconds, (log_z, _) = timed(work)
    subsets = np.array(list(itertools.product([0, 1], repeat=12)))
    ryser = sum((-1) ** int(s.sum()) * math.prod((weights @ s).tolist()) for s in subsets)
    check_close(log_z, math.log(ryser), 1e-9, "all different")
    return seconds


def sparse_hmm(seed, steps=1000):
    rng, size = np.random.default_rng(seed), 10_000
    successors = (np.arange(size)[:, None] + np.arange(3)) % size
    chances = rng.dirichlet(np.ones(3), size)
    move = sparse.csr_array((chances.ravel(), successors.ravel(), 3 * np.arange(size + 1)))
    emit, seen = rng.dirichlet(np.ones(20), size), rng.integers(20, size=steps)
    alpha = np.full(size, 1 / size)

    def work():
        posterior = fg.infer(models.hidden_markov_model(alpha, move, emit, seen))
        return posterior.marginals()[f"z{steps}"], posterior.map()

    seconds, (last, _) = timed(work)
    for t, symbol in enumerate(seen):
        alpha = (alpha @ move if t else alpha) * emit[:, symbol]
        alpha /= alpha.sum()
    check_close(last, alpha, 1e-9, "sparse HMM")
    return seconds


def hmm_memory():
    sparse_hmm(0)
    return peak_mib()


def filtering(seed, steps=100_000):
    """Seconds for each step, with a marginal read."""
    rng, first, step = np.random.default_rng(seed), fg.FactorGraph(), fg.FactorGraph()
    moves, emit = rng.dirichlet(np.ones(2), (3, 2)), rng.dirichlet(np.ones(4), (2, 2, 2))
    step.add_variables(list("ABC"), 2)
    for graph in (first, step):
        graph.add_variables(list("abc"), 2)
        graph.add_variable("y", 4)
        graph.add_factor(list("abcy"), emit)
    step.add_factors([["A", "a"], ["B", "b"], ["C", "c"]], moves)
    online = models.Dynamic(first, step, dict(zip("ABC", "abc", strict=True))).filter()
    seen = rng.integers(4, size=steps).tolist()

    def work():
        for symbol in seen:
            online.update({"y": symbol})
            online.marginal("a")

    seconds, _ = timed(work)
    alpha, joint = np.ones(8), np.kron(np.kron(moves[0], moves[1]), moves[2])
    for t, symbol in enumerate(seen):
        alpha = (alpha @ joint if t else alpha) * emit.reshape(8, 4)[:, symbol]
        alpha /= alpha.sum()
    check_close(online.marginal("a")[1], alpha[4:].sum(), 1e-9, "filter")
    return seconds / steps


def filter_growth():
    filtering(0, 1000)
    before = peak_mib()
    filtering(0)
    return peak_mib() - before


def in_new_process(function):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function)


def kinds():
    heading("Kinds of factor", "work", "median (range)")
    cases = {
        "noisy-OR diagnosis, causes spread evenly": lambda seed: diagnosis(seed, 0),
        "noisy-OR diagnosis, causes by Zipf's law": lambda seed: diagnosis(seed, 1),
        "`all_different`, 12 x 12": assignment,
        "sparse HMM, building included": sparse_hmm,
        "one filter step, and a marginal": filtering,
    }
    for title, case in cases.items():
        row(title, spread([case(seed) for seed in range(ROUNDS + 1)][1:], ms))
    row("the sparse HMM's whole process, at its peak", f"{in_new_process(hmm_memory):.0f} MiB")
    row(
        "the growth of a process over 100,000 filter steps",
        f"{in_new_process(filter_growth):.1f} MiB",
    )
