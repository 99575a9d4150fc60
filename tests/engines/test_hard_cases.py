"""Inputs that have given wrong answers or crashes elsewhere, or are traps of the fast path."""

import itertools
import math
import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import factorgraph as fg
from support.brute import Brute
from support.graphs import ANY_GRAPH, EXACT, GENERAL, binary, chain, flat_marginals, grid

each_engine = pytest.mark.parametrize("engine", EXACT)
each_scalable_engine = pytest.mark.parametrize("engine", [e for e in EXACT if e != "enumerate"])
EQUAL = np.eye(2)


def approx(values):
    return pytest.approx(values, rel=1e-9, abs=1e-12)


@each_engine
def test_equal_factors_both_count(engine):
    assert list(
        fg.infer(binary("a", ("a", [1, 3]), ("a", [1, 3])), engine=engine).marginal("a")
    ) == approx([0.1, 0.9])


@each_engine
def test_components_multiply_and_a_lone_variable_is_uniform(engine):
    graph = binary("abcd", ("ab", [[1, 2], [2, 4]]), ("cd", [[1, 2], [2, 4]]))
    graph.add_variable("lone", 3)
    posterior = fg.infer(graph, engine=engine)
    assert posterior.log_z() == approx(math.log(243))
    assert list(posterior.marginal("lone")) == approx([1 / 3] * 3)


@pytest.mark.parametrize("engine", [*EXACT, "loopy"])
def test_the_empty_graph_has_one_state(engine):
    posterior = fg.infer(fg.FactorGraph(), engine=engine)
    assert (posterior.log_z(), dict(posterior.marginals()), dict(posterior.map())) == (0, {}, {})
    if posterior.exact:
        assert (posterior.entropy(), len(posterior.top_k(3))) == (0, 1)
        assert np.asarray(posterior.sample(2, seed=0)).shape == (2, 0)


@each_engine
def test_constants_multiply_z_when_everything_is_observed(engine):
    graph, evidence = binary("ab", ("ab", [[1, 2], [3, 4]]), ("", 5)), {"a": 1, "b": 0}
    assert fg.infer(graph, engine=engine).log_z() == approx(math.log(50))
    for posterior in (
        fg.infer(graph, evidence, engine=engine),
        fg.plan(graph, engine=engine, observed=["a", "b"]).infer(evidence),
    ):
        assert posterior.log_z() == approx(math.log(15))
        assert flat_marginals(posterior).tolist() == [0, 1, 1, 0]
        assert posterior.map() == evidence


@each_engine
def test_one_state_variables_hit_no_limit_on_axes(engine):
    graph = fg.FactorGraph()
    graph.add_variables(range(70), 1)
    graph.add_factors([list(pair) for pair in itertools.combinations(range(70), 2)], [[2]])
    posterior = fg.infer(graph, engine=engine)
    assert posterior.log_z() == approx(2415 * math.log(2))
    assert flat_marginals(posterior).tolist() == [1] * 70


@pytest.mark.parametrize("engine", [*ANY_GRAPH, "tree"])
def test_repeated_separators(engine):
    rng = np.random.default_rng(0)
    graph = binary(
        "abcde", *((scope, rng.random([2] * len(scope))) for scope in ("abc", "ad", "ae"))
    )
    exact = np.concatenate([Brute(graph).joint([name]) for name in "abcde"])
    assert flat_marginals(fg.infer(graph, engine=engine)) == approx(exact)


@each_scalable_engine
@pytest.mark.parametrize("scale", [1e-10, 1e10])
def test_scale_neither_underflows_nor_overflows(engine, scale):
    posterior = fg.infer(chain(40, scale * np.array([[2, 1], [1, 2]])), engine=engine)
    assert flat_marginals(posterior) == approx(0.5)
    assert posterior.log_z() == approx(math.log(2) + 39 * math.log(3 * scale))


@each_engine
def test_opposed_extremes(engine):
    graph = binary("ab", ("ab", EQUAL))
    graph.add_log_factors([["a"], ["b"]], [[0, -2000], [-2000, 0]])
    posterior = fg.infer(graph, engine=engine)
    assert flat_marginals(posterior) == approx(0.5)
    assert posterior.log_z() == approx(math.log(2) - 2000)


@pytest.mark.heavy
@pytest.mark.parametrize("engine", [e for e in [*EXACT, "loopy"] if e != "enumerate"])
def test_a_state_is_revived(engine):
    graph = chain(2001, EQUAL)
    graph.add_log_factors(np.arange(2001)[:, None], [[0, -1]] * 1000 + [[-1, 0]] * 1001)
    posterior = fg.infer(graph, engine=engine)
    assert posterior.marginal_array(range(0, 2001, 250))[:, 1] == approx(1 / (1 + math.exp(-1)))
    assert set(posterior.map().values()) == {1}


@each_scalable_engine
@pytest.mark.heavy
def test_structural_zeros_are_never_crossed(engine):
    ring = 0.8 * np.eye(6) + 0.2 * np.roll(np.eye(6), 1, axis=1)
    graph = chain(100, ring, states=6)
    graph.add_factors(np.arange(100)[:, None], np.random.default_rng(0).random((100, 6)) ** 8)
    posterior = fg.infer(graph, {0: 0}, engine=engine)
    assert posterior.marginal_array().sum(axis=1) == approx(1)
    paths = np.vstack(
        [
            posterior.sample(50, seed=0),
            *(list(each.values()) for each in [posterior.map(), *posterior.top_k(3)]),
        ]
    )
    assert (ring[paths[:, :-1], paths[:, 1:]] > 0).all()


@each_engine
def test_a_tied_map_is_consistent_and_repeatable(engine):
    first, second = (fg.infer(binary("ab", ("ab", 1 - EQUAL)), engine=engine) for _ in range(2))
    assert first.map() == second.map()
    assert first.map()["a"] != first.map()["b"]
    assert len(first.top_k(4)) == 2


@each_engine
def test_map_is_not_marginal_map(engine):
    posterior = fg.infer(binary("ab", ("ab", [[0, 3], [2, 2]])), engine=engine)
    assert (posterior.map(), posterior.marginal_map(["a"])) == ({"a": 0, "b": 1}, {"a": 1})


@each_engine
def test_evidence_names_labels_and_not_positions(engine):
    graph = fg.FactorGraph()
    graph.add_variable("a", [2, 3])
    graph.add_variable("b", [1, 0])
    assert flat_marginals(fg.infer(graph, {"a": 3, "b": 0}, engine=engine)).tolist() == [0, 1, 0, 1]
    with pytest.raises(fg.EvidenceError, match="its states are 2, 3"):
        fg.infer(graph, {"a": 0}, engine=engine)


@pytest.mark.parametrize("engine", ANY_GRAPH)
def test_the_order_of_building_changes_nothing(engine):
    graph, rng, shuffled = grid(3, 3), np.random.default_rng(0), fg.FactorGraph()
    shuffled.add_variables(list(graph.variables)[::-1], 2)
    for i in rng.permutation(len(graph.factors)):
        shuffled.add_log_factor(list(graph.factors[i].scope)[::-1], graph.factors[i].log_table.T)
    first = fg.infer(graph, {(0, 0): 1, (2, 1): 0}, engine=engine)
    second = fg.infer(shuffled, {(2, 1): 0, (0, 0): 1}, engine=engine)
    assert second.marginal_array(list(graph.variables)) == approx(first.marginal_array())
    assert second.map() == first.map()


@each_engine
def test_soft_evidence_does_not_linger(engine):
    plan = fg.plan(binary("ab", ("ab", EQUAL)), engine=engine)
    assert list(plan.infer(likelihoods={"a": [0.1, 0.9]}).marginal("b")) == approx([0.1, 0.9])
    assert list(plan.infer().marginal("b")) == approx([0.5, 0.5])


@pytest.mark.parametrize("engine", [*ANY_GRAPH, "tree"])
def test_impossible_evidence_raises_and_names_the_conflict(engine):
    graph = binary(
        "letx", ("lte", lambda lung, tub, either: either == (lung or tub)), ("ex", [[9, 1], [1, 9]])
    )
    evidence = {"x": 1, "e": 1, "l": 0, "t": 0}
    for p in (
        fg.infer(graph, evidence, engine=engine),
        fg.plan(graph, engine=engine).infer(evidence),
    ):
        assert p.log_z() == -math.inf
        for query, *arguments in [
            (p.marginals,),
            (p.map,),
            (p.entropy,),
            (p.top_k, 1),
            (p.sample, 1),
            (p.joint, ["x"]),
            (p.marginal_map, ["x"]),
            (p.log_prob, {}),
            (p.expected_counts, graph.factors[0]),
        ]:
            with pytest.raises(fg.ImpossibleEvidence, match=r"rules out l = 0, e = 1, t = 0$"):
                query(*arguments)


@pytest.mark.parametrize("engine", ANY_GRAPH)
def test_a_model_that_is_impossible_by_itself_says_so(engine):
    graph = binary("abcd", *((pair, 1 - EQUAL) for pair in ("ab", "bc", "ca")))
    with pytest.raises(fg.ImpossibleEvidence, match="model alone") as raised:
        fg.infer(graph, {"d": 0}, engine=engine).marginals()
    assert raised.value.conflict == {}


def test_likelihoods_can_be_part_of_a_conflict():
    with pytest.raises(fg.ImpossibleEvidence) as raised:
        fg.infer(
            binary("abc", ("ab", EQUAL)), {"a": 0}, likelihoods={"b": [0, 1], "c": [0, 1]}
        ).map()
    assert raised.value.conflict == {"a": 0, "b": [0, 1]}


@pytest.mark.parametrize("engine", ["tree", "chain"])
def test_a_cycle_is_named(engine):
    graph = binary("xabc", *((pair, [[1, 2], [3, 4]]) for pair in ("xa", "ab", "bc", "ca")))
    with pytest.raises(fg.EngineError, match="the cycle 'a' - 'b' - 'c' - 'a'"):
        fg.infer(graph, engine=engine)


def test_chain_names_what_is_not_a_chain():
    with pytest.raises(fg.EngineError, match="'a' has more than two neighbours"):
        fg.infer(binary("abcd", *(("a" + leaf, EQUAL) for leaf in "bcd")), engine="chain")
    with pytest.raises(fg.EngineError, match="one joins 'a', 'b', 'c'"):
        fg.infer(binary("abc", ("abc", np.ones((2, 2, 2)))), engine="chain")


@pytest.mark.heavy
@each_scalable_engine
def test_a_long_chain_needs_no_recursion(engine):
    posterior = fg.infer(chain(100_000, [[2, 1], [1, 2]]), {0: 0}, engine=engine)
    assert list(posterior.marginal(1)) == approx([2 / 3, 1 / 3])
    assert posterior.log_z() == approx(99_999 * math.log(3))
    assert set(posterior.map().values()) == {0}


@pytest.mark.heavy
@pytest.mark.parametrize("engine", ["auto", "tree", *GENERAL])
def test_a_star_costs_linear_work(engine):
    graph = fg.FactorGraph()
    graph.add_variables(range(10_001), 2)
    graph.add_factors([[0, leaf] for leaf in range(1, 10_001)], [[2, 1], [1, 2]])
    plan = fg.plan(graph, engine=engine)
    assert plan.operations < 10_000 * 100 * (10_000 if engine == "elimination" else 1)
    assert plan.infer().log_z() == approx(math.log(2) + 10_000 * math.log(3))
    assert list(plan.infer({1: 0}).marginal(2)) == approx([5 / 9, 4 / 9])


@pytest.mark.heavy
@pytest.mark.parametrize("engine", [name for name in ANY_GRAPH if name != "search"])
def test_a_wide_grid_is_refused_with_its_plan(engine):
    with pytest.raises(fg.TooExpensive, match=r"would need .* operations.*loopy") as raised:
        fg.infer(grid(60, 60), engine=engine).marginals()
    assert raised.value.plan.width >= 59
    assert "operations" in str(raised.value.plan)
    with pytest.raises(fg.TooExpensive):
        raised.value.plan.infer()


@pytest.mark.heavy
@pytest.mark.filterwarnings("error")
def test_a_cost_near_the_largest_float_is_refused_with_no_warning():
    graph = binary(range(1023))
    graph.add_factors(np.transpose(np.triu_indices(1023, 1)), [[2, 1], [1, 3]])
    with pytest.raises(fg.TooExpensive):
        fg.infer(graph).marginals()


@pytest.mark.parametrize("engine", EXACT)
def test_a_sudoku_is_narrow_once_pruned(engine):
    puzzle = "53..7....6..195....98....6.8...6...34..8.3..17...2...6.6....28....419..5....8..79"
    cells, graph = list(itertools.product(range(9), repeat=2)), fg.FactorGraph()
    graph.add_variables(cells, range(1, 10))
    rivals = [
        [a, b]
        for a, b in itertools.combinations(cells, 2)
        if a[0] == b[0] or a[1] == b[1] or (a[0] // 3, a[1] // 3) == (b[0] // 3, b[1] // 3)
    ]
    graph.add_factors(rivals, 1 - np.eye(9))
    clues = {cell: int(digit) for cell, digit in zip(cells, puzzle, strict=True) if digit != "."}
    posterior = fg.infer(graph, clues, engine=engine)
    assert posterior.log_z() == 0
    assert all(posterior.map()[a] != posterior.map()[b] for a, b in rivals)


@pytest.mark.heavy
def test_a_conflict_that_pruning_finds_is_named_however_wide_the_model():
    graph = fg.FactorGraph()
    graph.add_variables(range(30), 30)
    fg.constraints.all_different(graph, range(30))
    with pytest.raises(fg.ImpossibleEvidence, match=r"3 = 1, 9 = 1$") as raised:
        fg.infer(graph, {0: 0, 3: 1, 5: 2, 9: 1, 20: 7}).map()
    assert raised.value.conflict == {3: 1, 9: 1}


@each_engine
def test_editing_a_result_or_the_graph_changes_no_answer(engine):
    graph = binary("ab", ("ab", [[1, 1], [3, 3]]))
    posterior, unasked = fg.infer(graph, engine=engine), fg.infer(graph, engine=engine)
    np.asarray(posterior.marginal("a"))[:] = 7
    posterior.marginal_array(["a"])[:] = 7
    np.asarray(posterior.factor_marginal(graph.factors[0]))[:] = 7
    graph.add_factor(["a"], [1, 0])
    graph.add_variable("c", 2)
    for each in (posterior, unasked):
        assert flat_marginals(each) == approx([0.25, 0.75, 0.5, 0.5])
        assert each.factor_marginal(graph.factors[0])[0, 0] == approx(0.125)


@each_engine
@pytest.mark.heavy
def test_threads_can_share_a_plan(engine):
    plan = fg.plan(grid(1, 8, states=3), engine=engine)
    cases = [{(0, i % 8): i % 3} for i in range(48)]

    def answer(evidence):
        return flat_marginals(plan.infer(evidence)).tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(answer, cases)) == list(map(answer, cases))


def _log_z_of_a_large_grid():
    return fg.infer(grid(17, 17), engine="shafer-shenoy", order="sweep", threads=2).log_z()


@pytest.mark.heavy
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_child_forked_after_a_threaded_query_still_works():
    expected = _log_z_of_a_large_grid()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(_log_z_of_a_large_grid).get(60) == expected


def _one_state_variables():
    graph = fg.FactorGraph()
    graph.add_variables(range(70), 1)
    graph.add_factors([list(pair) for pair in itertools.combinations(range(70), 2)], [[2]])
    return graph, {}


def _opposed_extremes():
    graph = binary("ab", ("ab", EQUAL))
    graph.add_log_factors([["a"], ["b"]], [[0, -2000], [-2000, 0]])
    return graph, {}


ODD_MODELS = {
    "empty": lambda: (fg.FactorGraph(), {}),
    "all observed": lambda: (binary("ab", ("ab", [[1, 2], [3, 4]]), ("", 5)), {"a": 1, "b": 0}),
    "components": lambda: (binary("abcde", ("ab", [[1, 2], [2, 4]]), ("cd", EQUAL)), {}),
    "one state": _one_state_variables,
    "scale": lambda: (chain(40, 1e-10 * np.array([[2, 1], [1, 2]])), {}),
    "opposed extremes": _opposed_extremes,
}


@pytest.mark.heavy
@pytest.mark.parametrize("model", ODD_MODELS)
def test_what_goes_past_exact_takes_odd_models_too(model):
    graph, evidence = ODD_MODELS[model]()
    exact, sampled = (fg.infer(graph, evidence, engine=name) for name in ("auto", "gibbs"))
    for name in graph.variables:
        assert list(sampled.marginal(name)) == pytest.approx(list(exact.marginal(name)), abs=0.01)
    assert sampled.converged
    assert sampled.log_z() == pytest.approx(exact.log_z(), abs=0.1)
    searched = fg.infer(graph, evidence, engine="search")
    assert list(vars(searched.log_z_bounds()).values()) == approx([exact.log_z()] * 3)
    names = list(graph.variables)[::2]
    best = searched.marginal_map(names, time_limit=60)
    assert best.log_score == approx(exact.marginal_map(names).log_score)
