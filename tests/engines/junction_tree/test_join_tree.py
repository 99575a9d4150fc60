import networkx as nx
import pytest

import factorgraph as fg
from support.graphs import random_query


@pytest.mark.parametrize(
    ("engine", "shape"),
    [("hugin", "any"), ("conditioning", "any"), ("tree", "tree"), ("chain", "chain")],
)
@pytest.mark.parametrize("seed", range(15))
def test_the_cliques_that_hold_a_variable_are_connected(engine, shape, seed):
    plan = fg.plan(random_query(seed, shape).graph, engine=engine)
    tree = nx.Graph(plan.clique_edges)
    tree.add_nodes_from(range(len(plan.cliques)))
    assert not nx.cycle_basis(tree)
    for name in set().union(*plan.cliques):
        assert nx.is_connected(tree.subgraph(i for i, c in enumerate(plan.cliques) if name in c))
