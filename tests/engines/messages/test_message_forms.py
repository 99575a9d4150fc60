"""Potts, parity and sparse messages, against the dense ones on the same numbers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import factorgraph as fg
from factorgraph import models
from factorgraph.engines.messages import coupling_forms
from factorgraph.kernels.factor_messages.net import DENSE, PARITY, POTTS, SPARSE
from support import examples
from support.costs import tree_of
from support.graphs import flat_marginals

pytestmark = pytest.mark.filterwarnings("ignore:.*(did not converge|weight zero)")


def table_of(rng, form, size):
    """Two weights that may be zero or extreme, or a few among zeros."""
    first, second = rng.choice([0.3, -0.7, 1.9, -40, -900, -np.inf], 2, replace=False)
    if form == POTTS:
        return np.where(np.eye(size), first, second)
    if form == PARITY:
        return np.where(np.indices([2] * rng.integers(3, 6)).sum(axis=0) % 2, first, second)
    table = np.full([size] * (2 if size > 30 else 3), -np.inf)
    for _ in range(1 if size > 30 else size // 8):
        table[tuple(rng.permutation(size) for _ in table.shape)] = rng.normal(size=size) * 2
    return table


def random_graph(rng, form, cycles):
    size = {POTTS: rng.choice([4, 8, 19]), PARITY: 2, SPARSE: rng.choice([16, 33])}[form]
    graph, scale = fg.FactorGraph(), rng.choice([1, 1, 30, 400])
    graph.add_variables(range(count := 13), size)
    unary = rng.normal(size=(count, size)) * scale
    unary[rng.random(unary.shape) < 0.03] = -np.inf
    graph.add_log_factors([[v] for v in range(count)], unary)
    placed = 1
    while placed + (table := table_of(rng, form, size)).ndim <= count:
        scope = [rng.integers(placed), *range(placed, placed + table.ndim - 1)]
        graph.add_log_factor(rng.permutation(scope), table)
        placed += table.ndim - 1
    for _ in range(cycles):
        table = table_of(rng, form, size)
        graph.add_log_factor(rng.permutation(count)[: table.ndim], table)
    return graph


def answers(graph, evidence, options):
    posterior = fg.infer(graph, evidence, **options)
    if posterior.log_z() == -np.inf:
        return posterior, [-np.inf]
    counts = posterior.expected_counts(graph.factors[-1]).ravel()
    best = [posterior.map().log_score] if options["engine"] == "tree" else []
    return posterior, np.concatenate([[posterior.log_z()], flat_marginals(posterior), counts, best])


@examples(120)
@given(st.integers(0, 2**32))
def test_a_form_sends_the_messages_of_its_dense_table(seed):
    rng = np.random.default_rng(seed)
    form, cycles = rng.choice([POTTS, PARITY, SPARSE]), rng.choice([0, 3])
    graph, evidence = random_graph(rng, form, cycles), {12: 0} if rng.random() < 0.3 else {}
    schedule = rng.choice(["flooding", "sequential"])
    options = (
        {"engine": "loopy", "max_sweeps": 6, "schedule": str(schedule)}
        if cycles
        else {"engine": "tree"}
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("factorgraph.engines.messages.tree.SparseForest.pays", lambda *_: False)
        posterior, ours = answers(graph, evidence, options)
        patch.setattr(coupling_forms, "forms_of", lambda logs, starts, shapes: [0 * starts + DENSE])
        plain, theirs = answers(graph, evidence, options)
    assert form in tree_of(posterior.plan).lead.numbers.forms
    assert not len(tree_of(plain.plan).lead.numbers.forms)
    np.testing.assert_allclose(ours, theirs, rtol=1e-8, atol=1e-200)


def test_a_repulsive_potts_message_keeps_the_states_beside_a_dominant_one():
    graph = fg.FactorGraph()
    graph.add_variables(["a", "b"], 4)
    graph.add_factor(["a"], [1, 1e-30, 2e-30, 0])
    graph.add_factor(["a", "b"], 1 - np.eye(4))
    assert fg.infer(graph, engine="tree").marginal("b")[0] == pytest.approx(1e-30, rel=1e-12, abs=0)


def test_a_table_that_is_nearly_of_a_form_is_dense():
    for table in (np.eye(5), np.indices([2] * 4).sum(axis=0) % 2):
        for cell in range(table.size):
            graph, changed = fg.FactorGraph(), table + 1.0
            changed.flat[cell] = 7
            graph.add_variables(range(table.ndim), len(table))
            graph.add_factor(range(table.ndim), changed)
            assert fg.infer(graph, engine="tree").log_z() == pytest.approx(np.log(changed.sum()))


@pytest.mark.heavy
def test_potts_tables_with_many_states_cost_their_states():
    field = np.random.default_rng(0).normal(size=(1, 50, 600))
    line = models.potts((1, 50), 600, 1.5, field)
    posterior = fg.infer(line)
    assert (posterior.engine, posterior.plan.operations < 50 * 600 * 20) == ("tree", True)
    assert posterior.log_z() == pytest.approx(fg.infer(line, engine="chain").log_z())
    assert posterior.map() == fg.infer(line, engine="chain").map()
    assert fg.plan(models.potts((60, 60), 300, 1.0), engine="loopy").operations < 5e11


@pytest.mark.heavy
@pytest.mark.parametrize("query", ["marginals", "map"])
def test_a_batch_decodes_each_word_as_it_would_alone(query):
    rng = np.random.default_rng(0)
    checks = np.vstack([np.eye(32).repeat(6, axis=1)[:, rng.permutation(192)] for _ in range(3)])
    llr = 2 * (1 + 0.6 * rng.normal(size=(8, 192))) / 0.36
    weights = {f"x{i + 1}": 1 / (1 + np.exp(np.outer(llr[:, i], [-1, 1]))) for i in range(192)}
    batch = fg.plan(models.parity_check_code(checks), engine="loopy").infer_batch(
        likelihoods=weights
    )
    assert (llr < 0).any(axis=1).all()
    for row, word in enumerate(llr):
        alone = fg.infer(models.parity_check_code(checks, llr=word), engine="loopy")
        if query == "map":
            assert batch.map()[row].tolist() == list(alone.map().values()) == [0] * 192
        else:
            assert batch.marginal("x7")[row] == pytest.approx(np.asarray(alone.marginal("x7")))
            assert batch.log_z()[row] == pytest.approx(alone.log_z())
