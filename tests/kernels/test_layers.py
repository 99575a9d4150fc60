import itertools

import networkx as nx
import numpy as np
import pytest
from scipy.optimize import isotonic_regression, linprog

from factorgraph.kernels.layers import Layers, crossings, make_rising
from factorgraph.util.arrays import from_rows
from factorgraph.viz.layouts.sugiyama import _ranks


@pytest.mark.parametrize("seed", range(10))
def test_isotonic_regression_agrees_with_scipy(seed):
    rng, count = np.random.default_rng(seed), 1 + 3 * seed
    values, weights = rng.normal(np.arange(count) / 5), rng.uniform(0.1, 2, count)
    expected = isotonic_regression(values, weights=weights).x
    make_rising(values, weights, np.empty(count, np.int64))
    assert values == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(5))
def test_crossings_are_those_of_every_pair_of_edges(seed):
    rng = np.random.default_rng(seed)
    edges = [(a, b) for a in range(5) for b in range(5, 12) if rng.random() < 0.4]
    downs = from_rows([[b for a, b in edges if a == node] for node in range(12)])
    rows = from_rows([range(5), range(5, 12)])
    layers = Layers(rows, downs, downs, np.array([*range(5), *range(7)]), np.zeros(12))
    pairs = itertools.combinations(edges, 2)
    expected = sum((a - c) * (b - d) < 0 for (a, b), (c, d) in pairs)
    assert crossings(layers, np.empty(13, np.int64)) == expected


@pytest.mark.parametrize("seed", range(10))
def test_layers_solve_their_linear_program(seed):
    dag = nx.DiGraph([(a, b) for a, b in nx.gnm_random_graph(20, 15 + 3 * seed, seed).edges])
    lengths = nx.incidence_matrix(dag, oriented=True).T.toarray()
    found = linprog(lengths.sum(axis=0) + 1e-4, A_ub=-lengths, b_ub=-np.ones(len(lengths)))
    assert list(_ranks(dag).values()) == np.rint(found.x).tolist()
