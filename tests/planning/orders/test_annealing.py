import functools
import math

import networkx as nx
import numpy as np
import pytest

from factorgraph.planning.orders import annealing, contraction_tree
from factorgraph.planning.orders.annealing import anneal
from factorgraph.planning.orders.buckets import Buckets
from factorgraph.planning.orders.contraction_tree import ContractionTree


def tree_of(shape, order, early=None):
    return ContractionTree(Buckets(shape.pruned, np.array(order)), early or len(order))


def fewest_cells(shape):
    """Over all orders. A bucket depends only on the set of variables that went before it."""

    @functools.cache
    def fewest(gone):
        if len(gone) == len(shape.moral):
            return 0
        return min(cells(v, gone) + fewest(gone | {v}) for v in set(shape.moral) - gone)

    def cells(v, gone):
        through = nx.node_connected_component(shape.moral.subgraph(gone | {v}), v)
        return math.prod(shape.sizes[[v, *nx.node_boundary(shape.moral, through)]])

    return fewest(frozenset())


def leaves_under(nodes, node):
    if nodes.children[node, 0] < 0:
        return [node]
    return [leaf for child in nodes.children[node] for leaf in leaves_under(nodes, child)]


@pytest.mark.parametrize("seed", range(6))
def test_an_order_comes_back_from_its_tree_no_wider(shape_of, seed):
    rng = np.random.default_rng(seed)
    moral = nx.disjoint_union(nx.gnm_random_graph(20, 40, seed), nx.gnm_random_graph(9, 20, seed))
    shape, order = shape_of(moral, rng.integers(2, 5, 29)), rng.permutation(29)
    assert shape.width(tree_of(shape, order).order()) <= shape.width(order)


@pytest.mark.parametrize("seed", range(3))
def test_rotations_sum_no_variable_out_too_soon_and_keep_count_of_the_cells(shape_of, seed):
    rng = np.random.default_rng(seed)
    shape = shape_of(nx.random_regular_graph(3, 140, seed), rng.choice([2, 2, 2, 2, 3], 140))
    tree = tree_of(shape, rng.permutation(140))
    before = tree.nodes.children.copy()
    anneal(tree, 10, 0.5, rng)
    nodes = tree.nodes
    assert (nodes.children != before).any()

    def variables(node):
        words = nodes.scopes[node].tolist()
        return {(w, bit) for w, word in enumerate(words) for bit in range(64) if word >> bit & 1}

    inner = (nodes.children[:, 0] >= 0).nonzero()[0]
    leaves = {leaf: variables(leaf) for leaf in range(inner[0])}
    assert len(nodes.powers) == 3  # two words of binary variables, and one of ternary ones
    for node in inner:
        below = set(leaves_under(nodes, node))
        product = variables(nodes.children[node, 0]) | variables(nodes.children[node, 1])
        elsewhere = set().union(*(leaves[leaf] for leaf in leaves.keys() - below))
        assert product & elsewhere <= variables(node) <= product
        assert nodes.cells[node] == math.prod([2, 2, 3][w] for w, _ in product)


@pytest.mark.parametrize("seed", range(4))
def test_a_random_order_is_annealed_to_nearly_the_fewest_cells(shape_of, seed):
    rng = np.random.default_rng(seed)
    shape = shape_of(nx.random_regular_graph(4, 9, seed), rng.integers(2, 5, 9))
    tree = tree_of(shape, rng.permutation(9))
    anneal(tree, 200, 0.4, rng)
    assert shape.cells(tree.order()) <= 1.25 * fewest_cells(shape)


def test_a_grid_is_annealed_to_its_treewidth(shape_of):
    shape, rng = shape_of(nx.grid_2d_graph(5, 5)), np.random.default_rng(0)
    inside_out = sorted(shape.moral, key=shape.moral.degree, reverse=True)
    tree = tree_of(shape, inside_out)
    anneal(tree, 300, 0.4, rng)
    assert shape.width(tree.order()) == 5 < shape.width(inside_out)


def test_late_variables_stay_last_and_in_their_order(shape_of):
    shape, rng = shape_of(nx.grid_2d_graph(5, 5)), np.random.default_rng(0)
    order = rng.permutation(25)
    tree = tree_of(shape, order, early=20)
    anneal(tree, 50, 0.4, rng)
    assert tree.order()[20:].tolist() == order[20:].tolist()
    assert shape.cells(tree.order()) < shape.cells(order)


def test_a_tail_stays_out_of_the_tree_and_goes_first(shape_of):
    tree = tree_of(shape_of(nx.lollipop_graph(5, 100)), range(104, -1, -1))
    assert (tree.nodes.children[:, 0] >= 0).sum() == 9  # products of the clique's ten tables
    assert tree.order()[:100].tolist() == list(range(104, 4, -1))


def test_a_tree_takes_only_the_last_buckets_of_a_large_graph(shape_of, monkeypatch):
    monkeypatch.setattr(contraction_tree, "_MOST_BUCKETS", 10)
    shape = shape_of(nx.grid_2d_graph(10, 4))
    tree = tree_of(shape, range(40))
    anneal(tree, 50, 0.4, np.random.default_rng(0))
    assert tree.order()[:30].tolist() == list(range(30))
    assert shape.width(tree.order()) == 4


def test_a_graph_of_short_buckets_keeps_its_order(shape_of):
    tree = tree_of(shape_of(nx.cycle_graph(6)), range(6))
    assert anneal(tree, 30, 0.4, np.random.default_rng(0)) == 0
    assert tree.order().tolist() == list(range(6))


def test_a_long_annealing_returns_to_python_on_the_way(shape_of, monkeypatch):
    visits = []
    monkeypatch.setattr(annealing, "rotate", lambda nodes, some, *_: visits.append(len(some)))
    tree = tree_of(shape_of(nx.grid_2d_graph(5, 5)), range(25))
    anneal(tree, 1e5, 0.4, np.random.default_rng(0))
    assert sum(visits) > 1e6
    assert max(visits) < 1e5
