"""The order of a flooding sweep, against all variables and then all factors."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import factorgraph as fg
from factorgraph import models
from factorgraph.engines.messages.belief_propagation import without_beliefs
from factorgraph.engines.messages.flooding import flooding
from factorgraph.inference.posterior import inquiry_of
from factorgraph.kernels.factor_messages.delivery import Update
from factorgraph.kernels.semirings import SUM
from support import examples
from support.costs import tree_of


@examples(40)
@given(st.integers(0, 2**32), st.integers(1, 4))
def test_runs_in_any_order_send_the_messages_of_plain_sweeps(seed, threads):
    rng, graph = np.random.default_rng(seed), fg.FactorGraph()
    count, reach = rng.choice([8, 150]), rng.choice([3, 7])
    for v in range(count):
        graph.add_variable(v, int(rng.choice([2, 2, 3, 9])))
    for v in range(count - reach):
        scope = [v, *(v + 1 + rng.permutation(reach)[: rng.integers(1, 3)])]
        graph.add_factor(scope, 0.2 + rng.random([len(graph.variables[u].states) for u in scope]))
    posterior = fg.infer(graph, engine="loopy")
    engine, rule = tree_of(posterior.plan).lead, Update(0.3, -1e150, 0.0)
    tiled, plain = (
        without_beliefs(engine._start(engine.apply(inquiry_of(posterior).evidence), SUM)[0])
        for _ in range(2)
    )
    net, runs, between = flooding(engine.net, threads)
    for nodes in [*runs[::-1], *between] * 2:
        engine.visit(tiled, nodes, SUM, rule, net)
    for nodes in [np.arange(len(engine.order)), -1 - np.arange(len(engine.couplings))] * 2:
        engine.visit(plain, nodes, SUM, rule)
    assert tiled.to_variable.tobytes() == plain.to_variable.tobytes()


@pytest.mark.heavy
@pytest.mark.filterwarnings("ignore:loopy did not converge")
@pytest.mark.parametrize(("states", "coupling"), [(2, 0.4), (5, 0.7), (8, 0.7), (8, -0.7)])
def test_threads_change_no_bit_of_potts_messages(states, coupling):
    field = np.random.default_rng(0).normal(size=(100 * 100, states))
    graph = models.potts((100, 100), states, coupling, field)
    runs = [fg.infer(graph, engine="loopy", max_sweeps=6, threads=n) for n in (1, 2, 3)]
    assert len({run.marginal_array().tobytes() for run in runs}) == 1
