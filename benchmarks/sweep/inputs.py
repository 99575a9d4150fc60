"""The models that the cases share. No other benchmark uses them."""

import tempfile
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyagrum as gum
from common import DATA
from networks import as_pyagrum

import factorgraph as fg
from factorgraph import models

NETWORKS = "insurance", "munin"
_FOLDER = tempfile.TemporaryDirectory()
FOLDER = Path(_FOLDER.name)


def rng():
    return np.random.default_rng(2718)


class Network(NamedTuple):
    """`evidence` is on a quarter of the leaves, and `hidden` has the other variables, shuffled."""

    graph: fg.FactorGraph
    peer: Any
    evidence: dict
    hidden: list

    def infer(self, **options):
        return fg.infer(self.graph, self.evidence, **options)

    def peer_engine(self):
        engine = gum.LazyPropagation(self.peer)
        engine.setNumberOfThreads(1)  # more are slower on these
        engine.setEvidence(self.evidence)
        return engine


@cache
def network(name):
    """A network from bnlearn's repository, or "random N"."""
    if name.startswith("random"):
        graph = models.bayesian_network(*random_tables(int(name.split()[1])))
    else:
        graph = fg.read(DATA / "bnlearn" / f"{name}.bif.gz")
    parents = {name for factor in graph.factors for name in factor.scope[:-1]}
    sample = fg.infer(graph).sample(1, seed=1)
    leaves = [name for name in graph.variables if name not in parents]
    evidence = {name: sample[name].tolist()[0] for name in leaves[::4]}
    hidden = rng().permutation(list(graph.variables)).tolist()
    return Network(graph, as_pyagrum(graph), evidence, [v for v in hidden if v not in evidence])


def random_tables(count):
    """The arguments of `bayesian_network`: up to three parents among the eight variables before."""
    random = rng()
    sizes = random.integers(2, 5, count).tolist()
    states = {f"v{v}": list("abcd"[:size]) for v, size in enumerate(sizes)}
    tables = {}
    for v, size in enumerate(sizes):
        parents = np.unique(random.integers(max(v - 8, 0), v, 3)).tolist() if v else []
        table = random.dirichlet(np.ones(size), [sizes[p] for p in parents])
        tables[f"v{v}"] = [f"v{p}" for p in parents], table
    return states, tables


def rows_of(name, count):
    """A DataFrame of samples."""
    return fg.infer(network(name).graph).sample(count, seed=2).to_pandas()


def hmm_tables(states=6, symbols=12):
    shapes = [((), states), (states, states), (states, symbols)]
    return [rng().dirichlet(np.ones(size), rows) for rows, size in shapes]


@cache
def chain(length):
    return models.hidden_markov_model(*hmm_tables(), rng().integers(12, size=length))


@cache
def grid(side):
    return models.ising((side, side), 0.4, rng().normal(size=(side, side)))


def potts(side):
    return models.potts((side, side), 16, 0.4, rng().normal(size=(side, side, 16)))


def window_chain(length):
    """It has a factor with attrs for each position and each of five offsets."""
    X, V, offsets = (rng().normal(size=shape) for shape in [(length, 3), (4, 4), (5, 3, 4)])
    return models.linear_chain_window(X, V, offsets=dict(enumerate(offsets, -2)), split=True)


def model(name):
    """Such as "munin", "chain 1000", "grid 10", "window 1000" or "hard/wcsp_13"."""
    kind, _, size = name.partition(" ")
    if "/" in name:
        return fg.read(DATA / f"{name}.uai.gz")
    make = {"chain": chain, "grid": grid, "potts": potts, "window": window_chain}.get(kind)
    return make(int(size)) if make else network(name).graph


@cache
def saved(name, extension):
    path = FOLDER / f"{name.replace(' ', '_')}.{extension}"
    fg.write(model(name), path)
    return str(path)
