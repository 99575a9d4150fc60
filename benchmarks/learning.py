"""`fit_tables` beside pyAgrum's learner and hmmlearn's Baum-Welch.

Each time runs from the data in memory to the fitted tables, so it includes reading and planning.
For EM it is then divided by the number of steps. The two sides take turns.
"""

import warnings

import numpy as np
import pandas as pd
import pyagrum as gum
from common import DATA, check_close, heading, ms, row, spread, timed, times
from hmmlearn.hmm import CategoricalHMM
from networks import as_pyagrum

import factorgraph as fg
from factorgraph.models import NoisyOr, bayesian_network, fit_tables, hidden_markov_model

RUNS = 5
STEPS = 10
SLOW_STEPS = 2  # for pyAgrum's EM, which takes half a minute for each


def race(title, ours, peers, check, steps=1):
    """The peer's time is that of its fastest setting."""
    ours()
    rounds = []
    for _ in range(RUNS):
        seconds, fit = timed(ours)
        theirs = [timed(peer) for peer in peers]
        check(fit, theirs[0][1])
        rounds.append((seconds / steps, min(each[0] for each in theirs) / steps))
    mine, other = np.transpose(rounds)
    row(title, spread(mine, ms), spread(other, ms), spread(other / mine, times))


def alarm(count):
    """The network with uniform tables, and rows drawn from the real one."""
    graph = fg.read(DATA / "bnlearn" / "alarm.bif.gz")
    frame = fg.infer(graph).sample(count, seed=0).to_pandas().astype("str")
    for factor in graph.factors:
        shape = factor.log_table.shape
        graph.replace_factor(factor, np.full(shape, 1 / shape[-1]))
    return graph, frame


def learner(frame, network, threads):
    result = gum.BNLearner(frame, network)
    result.setNumberOfThreads(threads)
    result.useSmoothingPrior(1.0)
    return result


def complete_rows():
    graph, frame = alarm(100_000)
    network = as_pyagrum(graph)

    def check(fit, theirs):
        for factor in fit.graph.factors:
            table = theirs.cpt(factor.name).reorganize(list(factor.scope[::-1])).toarray()
            check_close(factor.table, table, 1e-12, factor.name)

    peers = [lambda n=n: learner(frame, network, n).learnParameters(network.dag()) for n in (1, 2)]
    race("alarm, 100,000 complete rows", lambda: fit_tables(graph, frame, prior=1.0), peers, check)


def missing_cells():
    graph, frame = alarm(10_000)
    frame = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.2)
    network, marked = as_pyagrum(graph), frame.fillna("?")

    def peer(threads):
        em = learner(marked, network, threads)
        em.useEM(1e-300)
        em.EMsetMaxIter(SLOW_STEPS)
        em.learnParameters(network.dag())
        return em.EMnbrIterations()

    def check(fit, their_steps):
        check_close([len(fit.history), their_steps], SLOW_STEPS, 0, "the number of steps")
        if (np.diff(fit.history) > 0).any():
            raise SystemExit("the likelihood fell")

    race(
        "alarm, 10,000 rows with a fifth missing, a step of EM",
        lambda: fit_tables(graph, frame, prior=1.0, max_iterations=SLOW_STEPS, tolerance=0),
        [lambda: peer(2)],
        check,
        SLOW_STEPS,
    )


def baum_welch():
    rng = np.random.default_rng(0)

    def tables():
        return [rng.dirichlet(np.ones(n), rows) for rows, n in [((), 8), (8, 8), (8, 20)]]

    samples = fg.infer(hidden_markov_model(*tables(), length=500)).sample(200, seed=0)
    sequences = np.column_stack([samples[f"x{t}"] for t in range(1, 501)])
    start = tables()

    def peer(implementation):
        model = CategoricalHMM(
            8, n_features=20, n_iter=STEPS, tol=0, init_params="", implementation=implementation
        )
        model.startprob_, model.transmat_, model.emissionprob_ = (each.copy() for each in start)
        return model.fit(sequences.reshape(-1, 1), [500] * 200)

    def check(fit, theirs):
        check_close(fit.graph.factor("initial").table, theirs.startprob_, 1e-9, "initial")
        for name, table in {
            "transition": theirs.transmat_,
            "emission": theirs.emissionprob_,
        }.items():
            check_close(np.exp(fit.graph.group(name).log_tables), table, 1e-9, name)

    graph = hidden_markov_model(*start, length=500)
    race(
        "Baum-Welch, 200 sequences of 500 steps, 8 states, a step",
        lambda: fit_tables(graph, sequences, max_iterations=STEPS, tolerance=0),
        [lambda name=name: peer(name) for name in ("scaling", "log")],
        check,
        STEPS,
    )


def pedigree(generations=12, size=40):
    """Genotypes at a locus with two alleles, in a small population that mates at random."""
    rng, graph = np.random.default_rng(0), fg.FactorGraph()
    graph.add_variables(range(generations * size), ["AA", "Aa", "aa"])
    graph.add_factors([[v] for v in range(size)], [0.36, 0.48, 0.16], name="founders")
    gametes = np.array([[1, 0], [0.5, 0.5], [0, 1]])
    mendel = [[np.convolve(mother, father) for father in gametes] for mother in gametes]
    trios = [
        [*((v // size - 1) * size + rng.choice(size, 2, replace=False)).tolist(), v]
        for v in range(size, generations * size)
    ]
    graph.add_factors(trios, mendel, name="inheritance")
    return graph


def alone(title, fit):
    """The time of a whole fit, and that over its number of steps."""
    steps = len(fit().history)
    seconds = np.array([timed(fit)[0] for _ in range(RUNS)])
    row(title, spread(seconds, ms), steps, spread(seconds / steps, ms))


def partly_typed_pedigree():
    graph = pedigree()
    frame = fg.infer(graph, query="sample").sample(50, seed=0).to_pandas()
    frame = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.4)
    alone("a pedigree of 480, 50 loci with 60% typed", lambda: fit_tables(graph, frame))


def wide_gate(parents=100, count=100_000):
    rng = np.random.default_rng(0)
    strengths, on = rng.uniform(0.1, 0.9, parents), rng.random((count, parents)) < 0.02
    frame = pd.DataFrame(on.astype(int)).add_prefix("cause ")
    tables = dict.fromkeys(frame, ([], [0.5, 0.5]))
    tables["effect"] = list(frame), NoisyOr([0.5] * parents, leak=0.5)
    frame["effect"] = (rng.random(count) > 0.95 * (1 - on * strengths).prod(axis=1)).astype(int)
    graph = bayesian_network(dict.fromkeys(tables, 2), tables)
    check_close(fit_tables(graph, frame).gate("effect")["strengths"], strengths, 0.1, "strengths")
    alone("a noisy-OR of 100 parents, 100,000 complete rows", lambda: fit_tables(graph, frame))
    some = frame[:5000].mask(rng.random((5000, parents + 1)) < 0.1)
    alone("the same, 5,000 rows with a tenth missing", lambda: fit_tables(graph, some))


def learning():
    heading("Learning tables", "work", "factorgraph", "peer", "ratio")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "fit_tables stopped")
        complete_rows()
        missing_cells()
        baum_welch()
    heading("Learning without a peer", "work", "the fit", "steps", "a step")
    partly_typed_pedigree()
    wide_gate()
