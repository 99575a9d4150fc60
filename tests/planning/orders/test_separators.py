import itertools

import networkx as nx
import numpy as np
import pytest

from factorgraph.planning.orders.separators import Cutter, Dissection, edges_of
from factorgraph.util.arrays import Ragged, uniform

NO_LIMIT = 10**9


def edges(graph):
    return np.array(graph.edges, np.int64)


def apart(seed, count):
    """A connected graph, weights for its vertices, and two of them that are not joined."""
    graph = nx.connected_watts_strogatz_graph(count, 4, 0.4, seed=seed)
    rng = np.random.default_rng(seed)
    source, sink = rng.choice(sorted(nx.non_edges(graph))).tolist()
    return graph, rng.integers(1, 9, count), source, sink


def without(graph, vertices):
    return graph.subgraph(set(graph) - set(vertices))


def multisectors(graph, sizes=2.0, late=(), most_steps=NO_LIMIT, seed=0):
    count = len(graph)
    dissection = Dissection(uniform(edges(graph)), np.broadcast_to(sizes, count), most_steps)
    found = dissection.multisectors(np.isin(np.arange(count), late), np.random.default_rng(seed))
    return (set(taken.nonzero()[0].tolist()) for taken in found)


def lattice(rows, columns):
    return nx.convert_node_labels_to_integers(nx.grid_2d_graph(rows, columns))


@pytest.mark.parametrize("seed", range(12))
def test_the_first_cut_is_the_lightest_of_all(seed):
    graph, weights, source, sink = apart(seed, 9)
    others = set(graph) - {source, sink}
    lightest = min(
        weights[list(cut)].sum()
        for size in range(len(others) + 1)
        for cut in itertools.combinations(others, size)
        if not nx.has_path(without(graph, cut), source, sink)
    )
    cutter = Cutter(edges(graph), weights, NO_LIMIT)
    assert next(cutter.cuts(source, sink, np.arange(9))).weight == lightest


@pytest.mark.parametrize("seed", range(8))
def test_every_cut_separates_and_none_is_lighter_than_the_last(seed):
    graph, weights, source, sink = apart(seed, 40)
    cuts = list(Cutter(edges(graph), weights, NO_LIMIT).cuts(source, sink, np.arange(40)))
    assert cuts
    for cut in cuts:
        rest = without(graph, cut.vertices.tolist())
        assert not nx.has_path(rest, source, sink)
        assert cut.weight == weights[cut.vertices].sum()
        assert max(map(len, nx.connected_components(rest))) <= len(rest) - cut.smaller
    assert [cut.weight for cut in cuts] == sorted(cut.weight for cut in cuts)


def test_neighbours_have_no_cut():
    cutter = Cutter(edges(nx.cycle_graph(6)), np.ones(6, np.int64), NO_LIMIT)
    assert not list(cutter.cuts(0, 1, np.arange(6)))


def test_a_flow_stops_once_its_cut_would_be_too_heavy():
    hubs, ones, lean = nx.complete_bipartite_graph(2, 60), np.ones(62, np.int64), np.arange(62)
    whole, stopped = Cutter(edges(hubs), ones, 60), Cutter(edges(hubs), ones, 5)
    assert next(whole.cuts(0, 1, lean)).weight == 60
    assert not list(stopped.cuts(0, 1, lean))
    assert stopped.steps < whole.steps / 5


@pytest.mark.parametrize("seed", range(4))
def test_a_strip_is_cut_across_near_its_middle(seed):
    strip = lattice(4, 20)
    separator = next(multisectors(strip, seed=seed))
    assert len(separator) == 4
    assert max(map(len, nx.connected_components(without(strip, separator)))) <= 44


def test_a_separator_goes_round_variables_with_many_states():
    sizes = np.full((3, 15), 50.0)
    sizes[:, 5] = 2
    assert next(multisectors(lattice(3, 15), sizes.ravel())) == {5, 20, 35}


def test_each_separator_splits_the_largest_part_that_is_left():
    graph, taken = lattice(7, 7), {0, 48}
    for more in multisectors(graph, late=[0, 48]):
        largest = max(map(len, nx.connected_components(without(graph, taken))))
        (part,) = (p for p in nx.connected_components(without(graph, taken)) if p & more)
        assert taken < more
        assert len(part) == largest
        assert not nx.is_connected(graph.subgraph(part - more))
        taken = more
    assert max(map(len, nx.connected_components(without(graph, taken)))) < 8


def test_a_clique_has_no_separator():
    assert not list(multisectors(nx.complete_graph(10)))


def test_a_dissection_ends_when_its_steps_are_spent():
    assert len(list(multisectors(lattice(7, 7), most_steps=1))) == 1


def test_each_pair_in_a_scope_is_one_edge():
    scopes = Ragged(np.array([0, 3, 5, 7]), np.array([0, 2, 4, 2, 4, 1, 3]))
    assert edges_of(scopes, 5).tolist() == [[0, 2], [0, 4], [1, 3], [2, 4]]
