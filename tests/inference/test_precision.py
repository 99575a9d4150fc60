"""Huge log-potentials: harmless where ruled out, taken out where they count, or else refused."""

import functools
import itertools
import math
import pickle
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import factorgraph as fg
from factorgraph import models, textbook
from support import examples, traced_peak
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


def refused(call, *arguments):
    with pytest.raises(fg.ModelError, match=r"rounding would swamp.*use -inf"):
        call(*arguments)


@pytest.mark.parametrize("engine", [*EXACT, "loopy"])
@pytest.mark.parametrize("constant", [-1e18, 1e18, -1e9])
def test_a_huge_constant_changes_only_log_z(engine, constant):
    graph = binary("a")
    graph.add_log_factor(["a"], [0, 1])
    graph.add_log_factor(["a"], [constant, constant])
    posterior = fg.infer(graph, engine=engine)
    assert posterior.marginal("a")[1] == pytest.approx(0.7310585786, abs=1e-10)
    assert posterior.log_z() == pytest.approx(constant + 1.3132616875, rel=1e-15)
    assert posterior.map()["a"] == 1


@pytest.mark.parametrize("query", [None, ["b"]])
def test_a_mask_that_the_evidence_forces_changes_only_log_z(query):
    graph = binary("ab")
    graph.add_log_factor(["b"], [0, 1])
    graph.add_log_factor(["a", "b"], [[0, 0], [M, M]])
    posterior = pickle.loads(pickle.dumps(fg.infer(graph, {"a": 1}, query=query)))
    batch = fg.plan(graph, query=query).infer_batch([{"a": 0}, {"a": 1}])
    found = [posterior.marginal("b")[1], *batch.marginal("b")[:, 1]]
    assert found == pytest.approx([0.7310585786] * 3)
    assert (posterior.log_z(), batch.log_z()[1]) == (M, M)
    assert posterior.log_prob({"b": 1}) == pytest.approx(math.log(0.7310585786))
    assert textbook.eliminate(graph, {"a": 1}).marginals()["b"][1] == pytest.approx(0.7310585786)
    assert textbook.max_product(graph, {"a": 1})["b"] == 1


def test_penalties_that_pull_apart_leave_the_best_compromise():
    """No table can be at its peak, so taking out the peaks is not enough."""
    graph, x = binary("b"), np.arange(11.0)
    graph.add_variable("x", 11)
    graph.add_log_factors([["x"], ["x"]], [-1e18 * x**2, -1e18 * (x - 10) ** 2])
    graph.add_log_factor(["x", "b"], np.outer(x, [0, 0.2]))
    posterior = fg.infer(graph)
    assert posterior.marginal("b")[1] == pytest.approx(0.7310585786)
    assert posterior.log_prob({"x": 4}) == pytest.approx(-2e18)
    assert [each["x"] for each in posterior.top_k(3)][:2] == [5, 5]
    assert len(posterior.top_k(30)) == 22


def exactly(scores):
    """Log probabilities from exact scores, which are lists of floats to add, by joint state."""
    totals = {x: sum(map(Fraction, terms)) for x, terms in scores.items() if min(terms) > -np.inf}
    if not totals:
        return None, {}
    best = max(totals.values())
    rest = math.log(sum(math.exp(total - best) for total in totals.values()))
    return float(best) + rest, {x: float(total - best) - rest for x, total in totals.items()}


def with_huge_entries(rng, shape):
    """A table with some zeros, and with a huge constant, huge rows, huge cells or none of them."""
    table, huge = rng.normal(size=shape), rng.choice([-1e30, -1e18, 1e18, -3e22, -1e12])
    where = [(), (shape[0],) + (1,) * (len(shape) - 1), shape, None][rng.integers(4)]
    if where is not None:
        table = np.where(rng.random(where) < 0.6, huge, table)
    return np.where(rng.random(shape) < 0.08, -np.inf, table)


def right_or_refused(checks):
    """How many of the pairs of a call and its right value were answered."""
    answered = 0
    for call, right in checks:
        try:
            found = call()
        except fg.ModelError as error:
            assert "rounding would swamp" in str(error)  # noqa: PT017
            continue
        assert found == pytest.approx(right, rel=1e-9, abs=1e-6)
        answered += 1
    return answered


def checks_of_a_graph(seed, engine):
    rng, graph = np.random.default_rng(seed), fg.FactorGraph()
    graph.add_variables(range(4), 3)
    scopes = [[0], [0, 1], [1, 2], [2, 3], [3], *[[0, 2]] * (engine not in ("chain", "tree"))]
    tables = [with_huge_entries(rng, (3,) * len(scope)) for scope in scopes]
    for scope, table in zip(scopes, tables, strict=True):
        graph.add_log_factor(scope, table)
    evidence = {1: int(rng.integers(3))} if seed % 2 else {}
    log_z, logs = exactly(
        {
            x: [t[tuple(x[v] for v in s)] for s, t in zip(scopes, tables, strict=True)]
            for x in itertools.product(range(3), repeat=4)
            if x[1] == evidence.get(1, x[1])
        }
    )
    if not logs:
        return []
    query = [None, [3], "map"][seed % 3] if engine == "auto" else None
    p, plan = fg.infer(graph, evidence, engine=engine, query=query), fg.plan(graph, engine=engine)
    last = [sum(math.exp(log) for x, log in logs.items() if x[3] == s) for s in range(3)]
    ranked = sorted(logs, key=logs.get, reverse=True)
    return [
        (lambda: list(p.marginal(3)), last),
        (lambda: plan.infer_batch([evidence] * 2).marginal(3)[1].tolist(), last),
        (p.log_z, log_z),
        (p.entropy, -sum(math.exp(log) * log for log in logs.values())),
        (lambda: logs[tuple(p.map().values())], logs[ranked[0]]),
        (lambda: logs[tuple(p.top_k(2)[0].values())], logs[ranked[0]]),
        (lambda: len(p.top_k(100)), len(logs)),
        (lambda: p.log_prob(dict(enumerate(ranked[0]))), logs[ranked[0]]),
        (lambda: math.exp(p.log_prob({3: 1})), last[1]),
        (lambda: last[p.marginal_map([3])[3]], max(last)),
        (lambda: logs[tuple(np.asarray(p.sample(1, seed=0))[0])] > -50, True),
    ]


@pytest.mark.parametrize("engine", ["auto", *EXACT])
def test_huge_entries_give_the_answers_of_exact_arithmetic_or_an_error(engine):
    checks = [check for seed in range(24) for check in checks_of_a_graph(seed, engine)]
    assert right_or_refused(checks) > 0.75 * len(checks)


def checks_of_a_chain(seed):
    rng = np.random.default_rng(seed)
    unary = np.array([with_huge_entries(rng, (3,)) for _ in range(4)])
    steps = np.array([with_huge_entries(rng, (3, 3)) for _ in range(3)])
    steps[:] = steps[0] if seed % 2 else steps

    def up_to(n):
        paths = itertools.product(range(3), repeat=n)
        return exactly(
            {y: [*unary[range(n), y], *steps[range(n - 1), y[:-1], y[1:]]] for y in paths}
        )

    def at(k, logs):
        return [sum(math.exp(log) for y, log in logs.items() if y[k] == s) for s in range(3)]

    log_z, logs = up_to(4)
    if not logs:
        return []
    chain, best = fg.infer_chain(unary, steps[0] if seed % 2 else steps), max(logs, key=logs.get)
    return [
        (chain.log_z, log_z),
        (lambda: chain.marginals()[2].tolist(), at(2, logs)),
        (lambda: chain.filtered()[2].tolist(), at(2, up_to(3)[1])),
        (chain.entropy, -sum(math.exp(log) * log for log in logs.values())),
        (lambda: logs[tuple(chain.map())], logs[best]),
        (lambda: logs[tuple(chain.top_k(3)[0][0])], logs[best]),
        (lambda: len(chain.top_k(100)[0]), len(logs)),
        (lambda: chain.log_prob(np.array(best)), logs[best]),
        (lambda: math.exp(chain.log_prob(np.array([-1, -1, 1, -1]))), at(2, logs)[1]),
        (lambda: textbook.forward_backward(unary, steps)[1][2].tolist(), at(2, logs)),
    ]


def test_huge_scores_of_a_chain_give_the_answers_of_exact_arithmetic_or_an_error():
    checks = [check for seed in range(60) for check in checks_of_a_chain(seed)]
    assert right_or_refused(checks) > 0.6 * len(checks)


@pytest.mark.parametrize("engine", EXACT)
def test_masks_that_the_likeliest_states_pay_in_different_tables_are_refused(engine):
    plan = fg.plan(chain_graph(UNARY, PAIRWISE), engine=engine)
    p, batch = plan.infer(), plan.infer_batch([{}, {2: 0}])
    assert p.log_z() == batch.log_z()[0] == M
    for call in [
        *[(p.map,), (p.entropy,), (p.top_k, 2), (p.sample, 1), (p.log_prob, {0: 0})],
        *[(p.marginal_map, [0]), (p.marginal, 0), (p.joint, [0, 2]), (p.factor_marginal, 3)],
        *[(batch.map,), (batch.expected_counts, 0), (batch.marginal, 1)],
    ]:
        refused(*call)


def test_a_chain_refuses_masks_that_the_likeliest_paths_pay_in_different_tables():
    chain = fg.infer_chain(UNARY, PAIRWISE)
    assert chain.log_z() == M
    for query in ("pairwise_marginals", "marginals", "expected_counts", "map", "entropy"):
        refused(getattr(chain, query))
    refused(chain.top_k, 2)
    refused(chain.sample, 1)
    refused(textbook.forward_backward, UNARY, PAIRWISE)
    refused(textbook.eliminate, chain_graph(UNARY, PAIRWISE))


def test_such_masks_are_weighed_if_floats_can_hold_them():
    unary, pairwise = np.where(UNARY == M, -1e9, UNARY), PAIRWISE / 1e21
    right = 2 * np.e / (1 + 2 * np.e)
    assert fg.infer_chain(unary, pairwise).marginals()[2, 1] == pytest.approx(right, abs=1e-6)
    found = fg.infer(chain_graph(unary, pairwise)).marginal(2)[1]
    assert found == pytest.approx(right, abs=1e-6)


@pytest.mark.parametrize("engine", ["auto", "search", "hugin"])
def test_large_whole_costs_have_a_map(engine):
    unary, pairwise = np.where(UNARY == M, -1e11, UNARY), np.where(PAIRWISE == M, -1e11, 0)
    assert fg.infer(chain_graph(unary, pairwise), engine=engine).map().log_score == 1 - 1e11


@pytest.mark.parametrize("engine", ["auto", "search", "graph-cut"])
def test_a_huge_constant_hides_no_better_assignment_from_a_search_or_a_cut(engine):
    graph = models.ising((8, 8), coupling=0.4, field=np.random.default_rng(0).normal(size=(8, 8)))
    right = dict(fg.infer(graph, engine="hugin").map())
    graph.add_log_factor(list(graph.variables)[:2], np.full((2, 2), -1e18))
    assert dict(fg.infer(graph, engine=engine, query="map").map()) == right


def test_huge_numbers_that_cancel_are_refused():
    graph = binary("ab")
    graph.add_log_factor(["a"], [1e18, 0])
    graph.add_log_factor(["a", "b"], [[-1e18, -1e18], [0, 1]])
    refused(fg.infer(graph).marginals)
    refused(fg.infer(graph).log_z)


@pytest.mark.heavy
def test_one_forced_step_among_many_gives_no_other_step_a_table_of_its_own():
    unary, pairwise = np.zeros((20_000, 20)), np.zeros((20, 20))
    pairwise[0, 1:3], unary[1, 2] = M, 1
    unary[0, 1:] = unary[1, [0, *range(3, 20)]] = 3 * M
    infer = functools.partial(fg.infer_chain, unary, pairwise, [10] * 2000)
    assert infer().marginals()[1, 2] == pytest.approx(np.e / (1 + np.e))
    assert traced_peak(infer) < len(unary) * pairwise.nbytes
