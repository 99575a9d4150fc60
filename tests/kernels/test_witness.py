"""The walk that shows evidence to be possible."""

import networkx as nx
import numpy as np
import pytest

import factorgraph as fg
from factorgraph.graph.evidence import as_evidence
from factorgraph.graph.factor_graph import frozen_graph
from factorgraph.kernels.simplification.witness import (
    FOUND,
    REFUTED,
    new_walk,
    search_components,
)
from factorgraph.planning.graph_tables import tables_of
from support import DATA, needs_data
from support.graphs import tangle
from support.networks import network


def walked(graph, evidence):
    """The verdict on all factors, and the states that the walk ended in."""
    frozen = frozen_graph(graph)
    tables, allowed = tables_of(frozen).tables, as_evidence(frozen, evidence).allowed(frozen)
    walk, everything = new_walk(tables), np.ones(len(frozen.starts), bool)
    return search_components(tables, frozen.cells, everything, allowed, walk), walk.states


@pytest.mark.heavy
def test_a_verdict_is_never_wrong():
    verdicts = []
    for seed in range(120):
        rng = np.random.default_rng(seed)
        graph = network(12, seed, states=3, zeros=0.6) if seed % 2 else tangle(seed, 10, zeros=0.2)
        evidence = {v.name: v.states[0] for v in graph.variables.values() if rng.random() < 0.4}
        verdicts.append(verdict := walked(graph, evidence)[0])
        is_possible = fg.infer(graph, evidence, engine="hugin").log_z() > -np.inf
        assert verdict != (REFUTED if is_possible else FOUND)
    assert min(verdicts.count(FOUND), verdicts.count(REFUTED)) >= 10


@pytest.mark.heavy
def test_it_colours_a_large_graph_whose_neighbours_lie_far_apart_in_any_order():
    graph = fg.FactorGraph()
    graph.add_variables(range(5000), 5)
    graph.add_factors(list(nx.random_regular_graph(5, 5000, seed=1).edges), 1 - np.eye(5))
    verdict, states = walked(graph, {})
    assert verdict == FOUND
    assert frozen_graph(graph).log_score(states[:-1]) == 0


@needs_data
@pytest.mark.heavy
@pytest.mark.parametrize("name", ["mildew", "diabetes"])
def test_it_reaches_sampled_evidence_through_tables_that_are_mostly_zeros(name):
    graph, rng = fg.read(DATA / "bnlearn" / f"{name}.bif.gz"), np.random.default_rng(0)
    found, frozen = 0, frozen_graph(graph)
    for sample in fg.infer(graph).sample(40, seed=0):
        seen = rng.choice(list(graph.variables), 2, replace=False).tolist()
        verdict, states = walked(graph, {name: sample[name] for name in seen})
        if verdict == FOUND:
            found += 1
            assert frozen.log_score(states[:-1]) > -np.inf
    assert found >= 36
