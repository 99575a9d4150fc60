"""Memory and work follow the limits and the input. Work is counted here, never timed."""

import contextlib
import math
import pickle

import numpy as np
import pytest

import factorgraph as fg
from factorgraph import models
from factorgraph.chain_arrays.passes import ChainPasses
from factorgraph.engines.junction_tree import compiled_schedule
from factorgraph.engines.junction_tree.shafer_shenoy import ShaferShenoy
from factorgraph.engines.messages.chain import Chain
from factorgraph.inference import conflicts, factor_beliefs
from factorgraph.planning import settings
from factorgraph.planning.orders import elimination_orders, greedy_search
from support import traced_peak
from support.brute import Brute
from support.graphs import ANY_GRAPH, binary, chain, flat_marginals, grid

MIB = 2**20
PAIR = [[2, 1], [1, 3]]


@pytest.mark.heavy
def test_a_dense_part_is_refused_without_scoring_its_fill(calls):
    graph = chain(5000, PAIR)
    graph.add_factors(np.column_stack(np.triu_indices(200, 1)), PAIR)
    trials = calls(greedy_search, "greedy")
    with pytest.raises(fg.TooExpensive, match="width 199"):
        fg.plan(graph)
    assert not trials


@pytest.mark.heavy
def test_a_large_wide_graph_is_refused_on_a_sample(calls):
    trials = calls(elimination_orders._Trials, "_greedy")
    with pytest.raises(fg.TooExpensive, match="or more"):
        fg.plan(models.ising((200, 200), 0.3))
    assert not trials


@pytest.mark.heavy
def test_ordering_a_large_graph_returns_to_python_on_the_way(calls):
    trials = calls(greedy_search, "greedy")
    assert fg.plan(models.ising((2, 100_000), 0.3), order="min-fill", engine="hugin").width == 2
    assert len(trials) > 2  # one is on a sample


@pytest.mark.heavy
@pytest.mark.parametrize("limit", [16, 24, 32, 48, 96])
def test_plan_and_queries_together_keep_within_twice_the_limit(limit):
    answered = []

    def ask(graph):
        with contextlib.suppress(fg.TooExpensive):
            p = fg.infer(graph, memory_limit=limit * MIB)
            for query in (p.marginals, p.entropy, lambda: p.sample(1), lambda: p.joint([(0, 0)])):
                with contextlib.suppress(fg.TooExpensive):
                    answered.append(query() is not None)

    ask(models.ising((2, 10), 0.3, 0.1))
    answered.clear()
    ladder = models.ising((2, 10_000), 0.3, 0.1)
    assert traced_peak(lambda: ask(ladder)) < 2 * limit * MIB
    assert len(answered) >= {16: 0, 24: 0, 32: 1, 48: 1, 96: 4}[limit]


@pytest.mark.heavy
def test_a_long_wide_graph_is_refused_after_one_round_of_cuts(calls):
    plans = calls(ShaferShenoy, "__init__")
    with pytest.raises(fg.TooExpensive):
        fg.plan(models.ising((14, 400), 0.3), memory_limit=16 * MIB, restarts=0)
    assert len(plans) <= 4


@pytest.mark.heavy
def test_a_wide_core_with_a_long_tail_is_cut_where_it_is_wide():
    graph = grid(15, 15)
    graph.add_variables(range(3000), 2)
    graph.add_factors([[(0, 0), 0], *([i, i + 1] for i in range(2999))], PAIR)
    whole = fg.plan(graph)
    cut = fg.plan(graph, memory_limit=whole.peak_bytes / 2)
    assert cut.engine == "conditioning"
    assert cut.infer().log_z() == pytest.approx(whole.infer().log_z())


@pytest.mark.heavy
def test_sparse_rows_take_the_limit_and_their_results():
    plan = fg.plan(chain(1000, PAIR), memory_limit=16 * MIB)
    rows = [{i % 1000: i % 2} for i in range(10_000)]
    assert plan.infer_batch(rows[:2]).log_z()[1] == pytest.approx(plan.infer(rows[1]).log_z())
    assert traced_peak(lambda: plan.infer_batch(rows).log_z()) < 16 * MIB


@pytest.mark.heavy
def test_elimination_needs_a_few_messages_for_log_z_or_a_marginal():
    graph, message = grid(16, 16), 8 * 2**16
    options = {"engine": "elimination", "order": list(graph.variables)}
    lean = fg.infer(graph, memory_limit=8 * message, **options)
    whole = fg.infer(graph, engine="hugin")
    assert lean.plan.peak_bytes < 8 * message < fg.plan(graph, **options).peak_bytes
    assert lean.marginal((8, 8))[0] == pytest.approx(whole.marginal((8, 8))[0])
    assert traced_peak(lambda: lean.plan.infer().log_z()) < 8 * message
    assert lean.plan.infer().log_z() == pytest.approx(whole.log_z())


@pytest.mark.heavy
def test_elimination_without_room_for_all_messages_decodes_on_a_cutset():
    graph = grid(12, 12)
    options = {"engine": "elimination", "order": list(graph.variables)}
    whole = fg.infer(graph, **options)
    lean = fg.infer(graph, memory_limit=whole.plan.peak_bytes / 2, **options)
    assert lean.map() == whole.map()
    assert lean.top_k(2) == whole.top_k(2)


def test_a_schedule_lowered_in_pieces_gives_the_same_bits(monkeypatch):
    whole = flat_marginals(fg.infer(grid(3, 4, states=3)))
    monkeypatch.setattr(compiled_schedule, "_PIECE", 5)
    assert (flat_marginals(fg.infer(grid(3, 4, states=3))) == whole).all()


@pytest.mark.parametrize("way", [1, -1])
def test_a_loop_over_the_factors_takes_a_few_runs(monkeypatch, calls, way):
    graph = chain(300, PAIR)
    expected = fg.infer(graph).expected_counts(graph.factors)
    monkeypatch.setattr(factor_beliefs, "_FIRST_CELLS", 6)
    runs = calls(Chain, "expected_counts")
    p = fg.infer(graph, engine="chain")
    for factor in list(graph.factors)[::way]:
        assert np.asarray(p.factor_marginal(factor)) == pytest.approx(expected[factor.id])
        assert p.expected_counts(factor) == pytest.approx(expected[factor.id])
    assert len(runs) <= 7


def test_many_factors_on_one_pair_take_one_pass(calls):
    graph = chain(4, PAIR)
    graph.add_factors([[0, 1], [1, 0]] * 20, [[1, 1.1], [1.2, 1]])
    passes = calls(ChainPasses, "marginals")
    assert fg.infer(graph, engine="chain").entropy() == pytest.approx(Brute(graph).entropy())
    assert len(passes) == 1


@pytest.mark.heavy
def test_printing_a_conflict_has_a_budget_and_asking_for_it_has_none(monkeypatch, calls):
    graph = binary(range(61))
    fg.constraints.parity(graph, range(60), odd=True)
    monkeypatch.setattr(conflicts, "_BRIEF", 1e7)
    with pytest.raises(fg.ImpossibleEvidence) as caught:
        fg.infer(graph, dict.fromkeys(range(61), 0)).map()
    tests = calls(conflicts, "pruned_by")
    assert str(caught.value).endswith(".conflict searches for longer)")
    assert len(tests) < 50
    assert caught.value.conflict == dict.fromkeys(range(60), 0)
    assert str(caught.value).endswith("39 = 0 and 20 more")


@pytest.mark.heavy
def test_samples_take_less_than_their_array():
    p = fg.infer(chain(30, PAIR))
    assert np.asarray(p.sample(3)).dtype == np.int64
    assert traced_peak(lambda: p.sample(50_000)) < 8 * 30 * 50_000 / 2


@pytest.mark.parametrize("engine", [*ANY_GRAPH, "loopy"])
@pytest.mark.parametrize("limit", [math.inf, 10**400])
def test_no_limit_is_a_limit_too(engine, limit):
    graph = binary("ab", ("ab", PAIR))
    options = {"engine": engine, "memory_limit": limit, "work_limit": limit}
    plan = fg.plan(graph, **options)
    assert plan.infer_batch([{"a": 0}]).marginal("b")[0] == pytest.approx([2 / 3, 1 / 3])
    assert plan.infer().factor_marginal(0)[1, 1] == pytest.approx(3 / 7)
    assert models.fit_tables(graph, [{"a": 0}, {"a": 1}], **options).converged


def test_a_stored_plan_opens_though_it_is_now_too_large_for_its_limit(monkeypatch):
    graph = grid(2, 30)
    stored = pickle.dumps(fg.plan(graph, memory_limit=2**14))
    monkeypatch.setattr(settings, "_LEAST_ROOM", 0)
    with pytest.raises(fg.TooExpensive, match="with its plan"):
        fg.plan(graph, memory_limit=2**14)
    assert pickle.loads(stored).infer().log_z() == pytest.approx(fg.infer(graph).log_z())
