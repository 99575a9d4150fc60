"""Chains from arrays, and dynamic models."""

import chains
import numpy as np

import factorgraph as fg
from factorgraph import models
from sweep.cases import Work, case
from sweep.inputs import hmm_tables, rng

LENGTHS = 50, 100_000


def problem(length):
    return rng().normal(size=(length, 6)), np.full(6, 1 / 6), hmm_tables()[1]


def beside_hmmlearn(title, ours, theirs):
    @case(f"{title}, steps", *LENGTHS)
    def prepare(length):
        given = problem(length)
        return Work(lambda: ours(given), "hmmlearn", lambda: theirs(given), 1e-9)


def on_chain(title, ask):
    @case(f"{title}, steps", *LENGTHS)
    def prepare(length):
        unary, _, moves = problem(length)
        return Work(lambda: ask(fg.infer_chain(unary, np.log(moves))))


beside_hmmlearn("marginals", chains.our_marginals, chains.peer_marginals)
beside_hmmlearn("Viterbi", chains.our_path, chains.peer_path)
on_chain("filtered", lambda p: p.filtered())
on_chain("pairwise marginals", lambda p: p.pairwise_marginals())
on_chain("entropy", lambda p: p.entropy())
on_chain("top 10", lambda p: p.top_k(10))
on_chain("10 samples", lambda p: p.sample(10, seed=0))


def coupled(count):
    """So many hidden chains of 3 states. Each also depends on the one before, and has a sensor."""
    random, first, step = rng(), fg.FactorGraph(), fg.FactorGraph()
    moves, emit = random.dirichlet(np.ones(3), (count, 3, 3)), random.dirichlet(np.ones(4), 3)
    step.add_variables([f"p{i}" for i in range(count)], 3)
    for i in range(count):
        for graph in (first, step):
            graph.add_variable(f"z{i}", 3)
            graph.add_variable(f"x{i}", 4)
            graph.add_factor([f"z{i}", f"x{i}"], emit)
        first.add_factor([f"z{i}"], np.full(3, 1 / 3))
        step.add_factor([f"p{i - 1 if i else count - 1}", f"p{i}", f"z{i}"], moves[i])
    return models.Dynamic(first, step, {f"p{i}": f"z{i}" for i in range(count)}), moves, emit


@case("filter 200 steps with a marginal each, chains", 2, 7)
def filtering(count):
    (dynamic, moves, emit), seen = coupled(count), rng().integers(4, size=(200, count)).tolist()
    rows = [{f"x{i}": x for i, x in enumerate(row)} for row in seen]

    def ours():
        present, found = dynamic.filter(), []
        for row in rows:
            present.update(row)
            found.append(np.asarray(present.marginal("z0")))
        return found

    past, now = list(range(count)), list(range(count, 2 * count))
    tables = [each for i in past for each in (moves[i], [past[i - 1], i, now[i]])]
    start = np.ones([3] * count)
    path = np.einsum_path(start, past, *tables, now, optimize=("greedy", 1e9))[0]

    def theirs():
        belief, found = start, []
        for row in seen:
            if found:
                belief = np.einsum(belief, past, *tables, now, optimize=count > 3 and path)
            for i, x in enumerate(row):
                belief = belief * emit[:, x].reshape([3] + [1] * (count - 1 - i))
            belief /= belief.sum()
            found.append(belief.reshape(3, -1).sum(axis=1))
        return found

    return Work(ours, "NumPy by hand", theirs, 1e-9)


@case("unroll and smooth three chains, steps", 20, 3000)
def smoothing(length):
    dynamic, seen = coupled(3)[0], rng().integers(4, size=length).tolist()
    evidence = {("x0", t): x for t, x in enumerate(seen)}
    return Work(lambda: fg.infer(dynamic.unroll(length), evidence).marginals())
