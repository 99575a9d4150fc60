"""Data for `fit_tables`, and its objective by brute force."""

import math

import numpy as np

import factorgraph as fg
from support.brute import Brute


def draw(graph, count, missing=0.0, seed=0):
    rng, samples = np.random.default_rng(1), fg.infer(graph).sample(count, seed=seed)
    columns = {name: samples[name].tolist() for name in graph.variables}
    return [
        {name: column[i] for name, column in columns.items() if rng.random() >= missing}
        for i in range(count)
    ]


def tables_of(graph):
    """All potentials, end to end."""
    return [entry for factor in graph.factors for entry in np.exp(factor.log_table).ravel()]


def log_likelihood(graph, rows, weights=None):
    truth = Brute(graph)
    pairs = zip(rows, np.ones(len(rows)) if weights is None else weights, strict=True)
    return math.fsum(w * (truth.log_weight(row) - truth.log_z) for row, w in pairs if w)


def assert_is_a_minimum(graph, factors, rows, weights, prior):
    """No small change to one of these conditional tables is better."""

    def loss(model):
        logs = np.concatenate([model.factor(f).log_table.ravel() for f in factors])
        return -log_likelihood(model, rows, weights) - prior * logs[logs > -np.inf].sum()

    rng, least = np.random.default_rng(0), loss(graph)
    for factor in factors:
        logs = graph.factor(factor).log_table
        change = 0.01 * rng.normal(size=logs.shape)
        for table in np.exp([logs + change, logs - change]):
            moved = graph.copy()
            moved.replace_factor(factor, table / table.sum(axis=-1, keepdims=True))
            assert loss(moved) > least - 1e-5
