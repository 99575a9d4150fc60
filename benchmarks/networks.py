"""All marginals of Bayesian networks, beside pyAgrum."""

import itertools
import json
from functools import partial

import numpy as np
import pandas as pd
import pyagrum as gum
from common import (
    DATA,
    Race,
    check_close,
    geometric_mean,
    heading,
    median_seconds,
    race,
    row,
    timed,
    turn,
)

import factorgraph as fg

FOURTEEN = (
    "alarm hailfinder hepar2 win95pts andes pigs water pathfinder mildew barley diabetes munin2 "
    "munin3 munin4"
)
PEERS = list(itertools.product([gum.LazyPropagation, gum.ShaferShenoyInference], [1, 2]))


def as_pyagrum(graph):
    """The same float64 tables."""
    network = gum.BayesNet()
    for variable in graph.variables.values():
        network.add(gum.LabelizedVariable(variable.name, "", list(variable.states)))
    for factor in graph.factors:
        *parents, child = factor.scope
        for parent in parents[::-1]:
            network.addArc(parent, child)
        network.cpt(child).fillWith(np.exp(factor.log_table).ravel().tolist())
    return network


def load(name, count):
    """Our graph, the same in pyAgrum, and sampled evidence on half of the leaves."""
    graph = fg.read(DATA / "bnlearn" / f"{name}.bif.gz")
    observed = list(json.loads((DATA / "bnlearn" / f"{name}.answers.json").read_text())["evidence"])
    samples = fg.infer(graph).sample(count, seed=0)
    columns = [samples[name].tolist() for name in observed]
    return (
        graph,
        as_pyagrum(graph),
        [dict(zip(observed, labels, strict=True)) for labels in zip(*columns, strict=True)],
    )


def read_ours(posterior, names):
    """Each marginal is asked for by name, and made an array."""
    return [np.asarray(posterior.marginal(name)) for name in names]


def peer_engine(kind, threads, network):
    engine = kind(network)
    engine.setNumberOfThreads(threads)
    return engine


def ask_peer(engine, nodes, evidence):
    engine.updateEvidence(evidence)  # keeps the junction tree, where setEvidence would rebuild it
    engine.makeInference()
    return [engine.posterior(node).toarray() for node in nodes]


def best_peer(network, nodes, cases, reuse):
    """A way to ask the fastest engine, on the faster number of threads."""

    def anew(kind, threads, evidence):
        return ask_peer(peer_engine(kind, threads, network), nodes, evidence)

    asks = [
        partial(ask_peer, peer_engine(*peer, network), nodes) if reuse else partial(anew, *peer)
        for peer in PEERS
    ]
    return min(asks, key=lambda ask: median_seconds(ask, cases, 0.2))


def compare_on(name, reuse):
    graph, network, cases = load(name, 20)
    plan, names = fg.plan(graph, observed=list(cases[0])), list(graph.variables)

    def ours(evidence):
        return read_ours(plan.infer(evidence) if reuse else fg.infer(graph, evidence), names)

    ask = best_peer(network, [network.idFromName(n) for n in graph.variables], cases, reuse)
    check_close(np.concatenate(ours(cases[0])), np.concatenate(ask(cases[0])), 1e-6, name)
    result = race(turn(ours, cases), turn(ask, cases), rounds=5)
    row(name, *result.cells())
    return result


def fourteen(title, reuse):
    heading(title, "network", "factorgraph", "pyAgrum", "ratio")
    races = [compare_on(name, reuse) for name in FOURTEEN.split()]
    row("geometric mean", "", "", geometric_mean(races))


def requery():
    fourteen("All marginals, plan reused, new evidence values on each call", reuse=True)


def one_shot():
    fourteen("All marginals from a loaded model, planning included", reuse=False)


def batch_on(name, observes_more):
    """The peer's loop has a part in each round, whose time is scaled to all rows."""
    graph, network, cases = load(name, 10_000)
    if observes_more:  # half of all variables, so that few rows are equal
        samples, rng = (
            fg.infer(graph).sample(len(cases), seed=0).to_pandas(),
            np.random.default_rng(0),
        )
        cases = samples[rng.permutation(list(samples))[::2]].to_dict("records")
    plan, frame = fg.plan(graph), pd.DataFrame(cases).astype("category")

    def ours(rows):
        return list(plan.infer_batch(rows).marginals().values())

    ask = best_peer(network, [network.idFromName(n) for n in graph.variables], cases, reuse=True)
    rounds, answers, from_frame = 5, [], []

    def our_turn():
        from_frame.append(turn(ours, [frame])())
        return turn(ours, [cases])()

    def their_turn():
        part = cases[len(answers) :][: len(cases) // rounds]
        return rounds * timed(answers.extend, map(ask, part))[0]

    result = race(our_turn, their_turn, rounds)
    for rows in (cases, frame):
        check_close(np.hstack(ours(rows)), [np.concatenate(each) for each in answers], 1e-6, name)
    counts = len(frame.columns), f"{len(frame.drop_duplicates()):,}"
    seconds, _, ratio = Race(from_frame, result.theirs).cells()
    row(name, *counts, *result.cells(), seconds, ratio)


def batch():
    columns = (
        "observed",
        "distinct rows",
        "from dicts",
        "pyAgrum",
        "ratio",
        "from a DataFrame",
        "ratio",
    )
    heading("All marginals for 10,000 rows", "network", *columns)
    for name in ("alarm", "hepar2"):
        for observes_more in (False, True):
            batch_on(name, observes_more)
