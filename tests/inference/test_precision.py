"""Huge log-potentials: harmless where they are ruled out, and warned of where they count."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import factorgraph as fg
from factorgraph import textbook
from support import examples
from support.brute import Brute
from support.graphs import EXACT, binary, queries

pytestmark = pytest.mark.filterwarnings("error::factorgraph.FactorGraphWarning")

M = -1e30
UNARY, PAIRWISE = np.array([[0, M], [M, 0], [0, 1]]), np.array([[0, M], [M, 0]])


def chain_graph(unary, pairwise):
    graph = fg.FactorGraph()
    names = np.arange(len(unary))
    graph.add_variables(names, unary.shape[1])
    graph.add_log_factors(names[:, None], unary)
    graph.add_log_factors(np.column_stack([names[:-1], names[1:]]), pairwise)
    return graph


@pytest.mark.parametrize("engine", [*EXACT, "loopy"])
@pytest.mark.parametrize("observed", [None, ["a"]])
def test_a_huge_cell_that_the_evidence_rules_out_costs_nothing(engine, observed):
    graph = binary("ab")
    graph.add_log_factor(["a", "b"], [[0.3, 1.3], [1e18, 0]])
    plan = fg.plan(graph, engine=engine, observed=observed)
    posterior, batch = plan.infer({"a": 0}), plan.infer_batch([{"a": 0}] * 3)
    assert [posterior.marginal("b")[1], *batch.marginal("b")[:, 1]] == pytest.approx(
        [0.7310586] * 4
    )
    assert [posterior.log_z(), *batch.log_z()] == pytest.approx([1.6132617] * 4)
    assert [posterior.map()["b"], *batch.map()[:, 1]] == [1] * 4


@pytest.mark.parametrize("engine", [*EXACT, "loopy"])
@examples(40)
@given(data=st.data())
def test_huge_numbers_in_cells_that_no_possible_state_selects_change_nothing(engine, data):
    query = data.draw(queries(engine))
    brute = Brute(query.graph, query.evidence, query.likelihoods)
    assume(brute.rows)
    for factor in list(query.graph.factors):
        table = factor.log_table
        unused = np.array(table > -np.inf)
        for labels, _ in brute.rows:
            unused[tuple(brute.states[name].index(labels[name]) for name in factor.scope)] = False
        query.graph.replace_log_factor(factor, np.where(unused, 1e18 * (1 + factor.id), table))
    posterior = query.posterior(engine)
    assert posterior.log_z() == pytest.approx(brute.log_z, abs=1e-8)
    assert posterior.map().log_score == pytest.approx(brute.scores[0], abs=1e-8)
    for name, table in posterior.marginals().items():
        assert np.asarray(table) == pytest.approx(brute.joint([name]), abs=1e-9)


def test_a_tied_table_is_masked_for_each_of_its_factors():
    graph = binary("abcd")
    graph.add_log_factors([["a", "b"], ["c", "d"]], [[0.3, 1.3], [1e7, 1e7 + 1]])
    posterior = fg.plan(graph).infer({"a": 0})
    assert posterior.marginal("b")[1] == pytest.approx(1 / (1 + np.exp(-1)), rel=1e-14)
    assert posterior.marginal("c")[1] == 1


@pytest.mark.heavy
def test_a_huge_cell_counts_though_only_one_state_in_very_many_selects_it():
    graph = fg.FactorGraph()
    graph.add_variables(range(1500), 3)
    steps = np.arange(1499)[:, None] + [0, 1]
    graph.add_factors(steps, [[1, 0, 0], [0, 1, 1], [0, 1, 1]])
    graph.add_log_factor([700], [1e6, 0, 0])
    assert fg.infer(graph).marginal(0)[0] == 1


@pytest.mark.parametrize("tied", [True, False])
@examples(40)
@given(seed=st.integers(0, 2**32))
def test_huge_scores_off_every_possible_path_of_a_chain_change_nothing(tied, seed):
    rng = np.random.default_rng(seed)
    unary, pairwise = rng.normal(size=(6, 3)), rng.normal(size=(3, 3) if tied else (4, 3, 3))
    pairwise[..., 2, :2] = unary[[2, 5], 2] = -np.inf  # so state 2 leads nowhere
    plain = fg.infer_chain(unary, pairwise, [3, 3])
    unary[[0, 1, 4], 2] = pairwise[..., 0, 2] = pairwise[..., 2, 2] = 1e18
    steep = fg.infer_chain(unary, pairwise, [3, 3])
    for query in ("log_z", "marginals", "expected_counts", "map", "entropy"):
        assert getattr(steep, query)() == pytest.approx(getattr(plain, query)())
    assert steep.log_prob(plain.map()) == pytest.approx(plain.log_prob(plain.map()))
    assert steep.top_k(3)[1][1] == pytest.approx(plain.top_k(3)[1][1])
    assert (steep.sample(5, seed=0) == plain.sample(5, seed=0)).all()


def test_a_mask_that_some_state_avoids_is_silent_and_keeps_rows_side_by_side():
    graph = chain_graph(UNARY[1:], PAIRWISE)
    assert fg.infer(graph).log_z() == pytest.approx(1)
    assert fg.infer_chain(UNARY[1:], PAIRWISE).log_z() == pytest.approx(1)
    batch = fg.plan(graph).infer_batch([{}, {1: 1}])
    assert (batch.engine, batch.log_z().tolist()) == ("shafer-shenoy", pytest.approx([1, 1]))


def warned(call, *arguments):
    with pytest.warns(fg.FactorGraphWarning, match="rounding") as seen:
        result = call(*arguments)
    assert seen[0].filename == __file__
    return result


@pytest.mark.parametrize("engine", EXACT)
def test_every_query_warns_each_time_of_a_mask_that_no_state_avoids(engine):
    plan = fg.plan(chain_graph(UNARY, PAIRWISE), engine=engine)
    p, batch = plan.infer(), plan.infer_batch([{}, {2: 0}])
    calls = [
        *[(p.log_z,), (p.map,), (p.entropy,), (p.top_k, 2), (p.sample, 1), (p.log_prob, {0: 0})],
        *[(p.marginal_map, [0]), (batch.log_z,), (batch.map,), (batch.expected_counts, 0)],
    ]
    for _ in range(2):
        for call in calls:
            warned(*call)
        for call in [(p.marginal, 0), (p.joint, [0, 2]), (p.factor_marginal, 3)]:
            assert np.asarray(warned(*call)).sum() == pytest.approx(1)
        assert warned(p.marginal_array).sum(axis=1) == pytest.approx(1)
        assert warned(batch.marginal, 1).sum(axis=1) == pytest.approx(1)


def test_a_chain_warns_of_a_mask_that_no_path_avoids_and_gives_distributions():
    chain = fg.infer_chain(UNARY, PAIRWISE)
    assert warned(chain.pairwise_marginals).sum(axis=(1, 2)) == pytest.approx(1)
    assert warned(chain.marginals).sum(axis=1) == pytest.approx(1)
    assert warned(chain.expected_counts).sum() == pytest.approx(2)
    for call in [
        (chain.log_z,),
        (chain.map,),
        (chain.entropy,),
        (chain.top_k, 2),
        (chain.sample, 1),
    ]:
        warned(*call)
    assert warned(textbook.forward_backward, UNARY, PAIRWISE)[1].sum(axis=1) == pytest.approx(1)
    result = warned(textbook.eliminate, chain_graph(UNARY, PAIRWISE))
    assert [sum(table) for table in result.marginals().values()] == pytest.approx([1] * 3)


def test_huge_numbers_that_cancel_warn_too():
    graph = binary("ab")
    graph.add_log_factor(["a"], [1e18, 0])
    graph.add_log_factor(["a", "b"], [[-1e18, -1e18], [0, 1]])
    warned(fg.infer(graph).marginals)
