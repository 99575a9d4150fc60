"""Every engine gives the same answers in other processes."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest

import factorgraph as fg
from factorgraph import models
from factorgraph.engines import ENGINES

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def pool():
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        yield pool


@pytest.mark.parametrize("query", [None, "map", "log_z", [(0, 1)]])
@pytest.mark.parametrize("engine", ["auto", *(name for name in ENGINES if name != "gibbs")])
def test_a_batch_has_the_same_bits_in_another_process(pool, engine, query):
    shape = {"chain": (1, 9), "tree": (1, 9), "auto": (6, 6)}.get(engine, (3, 3))
    graph = models.ising(shape, coupling=0.5, field=0.1)
    plan, rows = fg.plan(graph, engine=engine, query=query), [{(0, 0): 1}, {(0, 2): -1}, {}]
    here, there = plan.infer_batch(rows), plan.infer_batch(rows, executor=pool)
    for ask in (
        lambda batch: batch.map(),
        lambda batch: batch.log_z(),
        lambda batch: batch.marginal((0, 1)),
        lambda batch: batch.expected_counts(0),
    ):
        assert np.array_equal(ask(here), ask(there))
        assert here.engine == there.engine


def test_sampled_marginals_have_the_same_bits_in_another_process(pool):
    plan = fg.plan(models.ising((3, 3), coupling=0.2), engine="gibbs", sweeps=500)
    here, there = (plan.infer_batch([{(0, 0): 1}, {}], executor=e) for e in (None, pool))
    assert np.array_equal(here.marginal((0, 1)), there.marginal((0, 1)))
