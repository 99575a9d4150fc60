"""Narrow questions on Bayesian networks, beside pyAgrum's lazy propagation with a target."""

import multiprocessing
import statistics
from functools import partial

import numpy as np
import pyagrum as gum
from common import DATA, check_close, heading, ms, row, spread, timed, times
from networks import FOURTEEN, as_pyagrum

import factorgraph as fg

ROUNDS = 5
PATIENCE = 10.0  # seconds, for each of pyAgrum's answers on a random network


def draw_questions(graph, count, seed):
    """A target, with evidence on 0 to 5 other variables from a sample of the network."""
    rng, names = np.random.default_rng(seed), list(graph.variables)
    samples = fg.infer(graph, query="sample").sample(count, seed=rng)
    for i, sample in enumerate(samples):
        target, *seen = (names[v] for v in rng.choice(len(names), 1 + i % 6, replace=False))
        yield target, {name: sample[name] for name in seen}


def ours(graph, target, evidence):
    return np.asarray(fg.infer(graph, evidence, query=[target]).marginal(target))


def theirs(network, target, evidence, threads=1):
    engine = gum.LazyPropagation(network)
    engine.setNumberOfThreads(threads)
    engine.setEvidence(evidence)
    engine.addTarget(target)
    engine.makeInference()
    return engine.posterior(target).toarray()


def one_marginal_on(name):
    """(rounds, questions) seconds of each side. pyAgrum gets its better thread count.

    A turn asks all questions, so each side's code is in the processor's caches. Right after other
    work, a small question takes us about twice as long, and pyAgrum hardly longer.
    """
    graph = fg.read(DATA / "bnlearn" / f"{name}.bif.gz")
    network, questions = as_pyagrum(graph), list(draw_questions(graph, 30, seed=0))
    first = timed(ours, graph.copy(), *questions[1])[0]
    seconds = np.empty((3, ROUNDS, len(questions)))
    sides = partial(ours, graph), *(partial(theirs, network, threads=n) for n in (1, 2))
    for turn in range(ROUNDS):
        answers = []
        for side, ask in enumerate(sides):
            seconds[side, turn], found = zip(
                *(timed(ask, *each) for each in questions), strict=True
            )
            answers.append(np.concatenate(found))
        check_close(answers[0], answers[1:], 1e-6, name)
    better = 1 + np.median(seconds[1:], axis=1).argmin(axis=0)
    return seconds[0], seconds[better, :, np.arange(len(questions))].T, first


def one_marginal():
    heading(
        "One marginal with 0 to 5 observations, planning included",
        *("network", "factorgraph", "pyAgrum", "ratio", "worst question", "first call"),
    )
    one_marginal_on("barley")  # loads the kernels
    by_round = []
    for name in [*FOURTEEN.split(), "munin1", "link"]:
        us, them, first = one_marginal_on(name)
        by_round.append([statistics.geometric_mean(each) for each in them / us])
        us, them = np.median(us, axis=0), np.median(them, axis=0)
        means = (ms(statistics.geometric_mean(each)) for each in (us, them))
        row(name, *means, spread(by_round[-1], times), times((them / us).min()), ms(first))
    overall = [statistics.geometric_mean(each) for each in zip(*by_round, strict=True)]
    row("geometric mean", "", "", spread(overall, times), "", "")


def random_network(count, seed, reach):
    """Two or three states, and up to 3 parents from the `reach` variables before."""
    rng, graph = np.random.default_rng(seed), fg.FactorGraph()
    sizes = rng.integers(2, 4, count)
    for v in range(count):
        graph.add_variable(f"x{v}", [f"s{s}" for s in range(sizes[v])])
        earlier = np.arange(max(0, v - reach), v)
        parents = rng.choice(earlier, min(v, rng.integers(4)), replace=False)
        table = rng.dirichlet(np.ones(sizes[v]), tuple(sizes[parents]))
        graph.add_factor([f"x{u}" for u in (*parents, v)], table, name=f"x{v}")
    return graph


def _answer_in_child(network, question, pipe):
    try:
        seconds, answer = timed(theirs, network, *question)
    except Exception as error:  # it has no class of its own
        if "bad_alloc" not in str(error):
            raise
        return
    again = [timed(theirs, network, *question)[0] for _ in range(2 if seconds < 1 else 0)]
    pipe.send((statistics.median([seconds, *again]), answer))


def theirs_in_time(network, question):
    """None if it takes too long or runs out of memory. It can't be interrupted, so it forks."""
    ours_end, their_end = multiprocessing.Pipe()
    child = multiprocessing.get_context("fork").Process(
        target=_answer_in_child, args=(network, question, their_end)
    )
    child.start()
    their_end.close()
    try:
        return ours_end.recv() if ours_end.poll(PATIENCE) else None
    except EOFError:
        return None
    finally:
        child.kill()
        child.join()


def ours_in_reach(graph, question):
    try:
        seconds, answer = timed(ours, graph, *question)
    except fg.TooExpensive:
        return None
    again = [timed(ours, graph, *question)[0] for _ in range(2 if seconds < 1 else 0)]
    return statistics.median([seconds, *again]), answer


def random_networks():
    heading(
        "One marginal on random networks, 30 questions each",
        *("nodes", "parents among", "pyAgrum answers", "we answer", "ratio"),
        "our time, at worst, as a share of twice its time plus 20 ms",
    )
    one_marginal_on("barley")  # loads the kernels
    for count, reach in [(300, 300), (1000, 1000), (5000, 5000), (300, 30), (5000, 30)]:
        graph = random_network(count, seed=count, reach=reach)
        network, ratios, shares, answered = as_pyagrum(graph), [], [], 0
        for question in draw_questions(graph, 30, seed=0):
            them, us = theirs_in_time(network, question), ours_in_reach(graph, question)
            answered += us is not None
            if them is not None:
                seconds = np.inf if us is None else us[0]
                shares.append(seconds / (2 * them[0] + 0.02))
            if them is not None and us is not None:
                check_close(us[1], them[1], 1e-6, f"{count} nodes")
                ratios.append(them[0] / us[0])
        among = "all before" if reach == count else f"the {reach} before"
        ratio = spread(ratios, times)
        row(f"{count:,}", among, len(shares), answered, ratio, f"{max(shares):.0%}")
