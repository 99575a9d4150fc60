import itertools

import networkx as nx
import numpy as np
import pytest

import factorgraph as fg
from factorgraph.graph.factor_graph import frozen_graph
from factorgraph.planning.orders import elimination_orders, refinement
from factorgraph.planning.pruning import pruned_by


class Shape:
    """A networkx graph on 0, 1, ... as a model with a random table on each edge."""

    def __init__(self, moral, sizes=2):
        self.moral = nx.convert_node_labels_to_integers(moral)
        self.sizes = np.broadcast_to(sizes, len(moral))
        rng, self.graph = np.random.default_rng(0), fg.FactorGraph()
        for v, size in enumerate(self.sizes.tolist()):
            self.graph.add_variable(v, size)
        for a, b in self.moral.edges:
            self.graph.add_factor([a, b], rng.uniform(0.5, 2, self.sizes[[a, b]]))
        self.pruned = pruned_by(frozen_graph(self.graph), None)

    def buckets(self, order):
        """Each variable with its neighbours when its turn comes, by eliminating in networkx."""
        assert sorted(order) == sorted(self.moral)
        left, buckets = self.moral.copy(), []
        for v in order:
            buckets.append([v, *left[v]])
            left.add_edges_from(itertools.combinations(list(left[v]), 2))
            left.remove_node(v)
        return buckets

    def width(self, order):
        return max(map(len, self.buckets(order))) - 1

    def cells(self, order):
        return sum(self.sizes[bucket].prod(dtype=float) for bucket in self.buckets(order))


@pytest.fixture(scope="session")
def shape_of():
    return Shape


@pytest.fixture
def as_if_wide(monkeypatch):
    """Small graphs are refined as wide ones are, in a few short attempts."""
    monkeypatch.setattr(elimination_orders, "_NARROW_WIDTH", 0)
    for name, value in {
        "_FEWEST_CELLS": 0,
        "_FEWEST_PER_VARIABLE": 0,
        "_PER_CELL": 1e9,
        "_DISSECTION": 0,
        "_FIRST_ROUNDS": 25.0,
        "_FEWEST_FAILURES": 2,
        "_FRUITLESS_SHARE": 0,
    }.items():
        monkeypatch.setattr(refinement, name, value)
