"""What `query=` brings in reach, what it says, and what it still checks."""

import itertools
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import factorgraph as fg
from factorgraph import models
from factorgraph.engines.base import Engine
from factorgraph.engines.junction_tree.direct_elimination import DirectElimination
from factorgraph.reductions import simplified
from support import DATA, needs_data, traced_peak
from support.graphs import EXACT, binary, chain, grid
from support.networks import as_pyagrum, network

COIN, NOISY, EQUAL = [0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], np.eye(2)


def close(expected):
    return pytest.approx(expected, rel=1e-9, abs=1e-12)


def plan_text(plan):
    return " ".join(str(plan).split())


@pytest.fixture(scope="module")
def wide():
    return network(400, marked=False)


@pytest.mark.heavy
def test_only_the_query_is_held_against_the_limits(wide):
    posterior = fg.infer(wide, query=[0])
    assert list(posterior.marginal(0)) == close(list(wide.factor(0).table))
    assert posterior.log_z() == close(0)
    with pytest.raises(fg.TooExpensive):
        posterior.marginal_map(list(range(200, 400)))
    with pytest.raises(fg.TooExpensive):
        fg.infer(grid(60, 60), query=[(0, 0)]).marginal((0, 0))


@pytest.mark.heavy
def test_all_marginals_of_a_network_that_is_too_wide_as_a_whole(wide):
    gum = pytest.importorskip("pyagrum")
    posterior, theirs = fg.infer(wide, {399: 0, 200: 1}, query="marginals"), as_pyagrum(gum, wide)
    assert "each solved by itself" in str(posterior.plan)
    for name, table in list(posterior.marginals().items())[::13]:
        engine = gum.LazyPropagation(theirs)
        engine.setEvidence({"399": 0, "200": 1})
        engine.addTarget(str(name))
        assert list(table) == close(engine.posterior(str(name)).tolist())


@pytest.mark.heavy
def test_a_file_with_no_child_marks_is_simplified_too(wide, tmp_path):
    fg.write(wide, tmp_path / "wide.uai")
    found = fg.infer(fg.read(tmp_path / "wide.uai"), query=[50]).marginal(50)
    assert list(found) == close(list(fg.infer(wide, query=[50]).marginal(50)))


@pytest.mark.heavy
def test_without_a_query_a_model_is_taken_if_every_query_is_in_reach():
    """Its tables ignore what makes it look wide."""
    graph = binary(range(50))
    graph.add_factors(list(map(list, itertools.combinations(range(50), 2))), [[1, 1], [2, 2]])
    posterior = fg.infer(graph)
    assert posterior.log_z() == close(sum(math.log(1 + 2**n) for n in range(50)))
    assert posterior.marginals()[48][1] == close(2 / 3)
    assert posterior.map().log_score == close(1225 * math.log(2))
    assert posterior.expected_counts(graph.groups[0]).sum() == close(1225)


@pytest.mark.heavy
def test_dominated_states_make_a_wide_map_easy_but_not_the_second_best():
    graph = grid(60, 60, scale=0.1)
    graph.add_log_factors([[cell] for cell in graph.variables], [0, 5])
    posterior = fg.infer(graph, query="map", engine="elimination")
    assert set(posterior.map().values()) == {1}
    assert "3,600 dominated or impossible states" in str(posterior.plan)
    with pytest.raises(fg.TooExpensive):
        posterior.top_k(2)


def test_the_rule_for_sums_is_not_used_for_the_map():
    graph = binary("ab", ("a", [0.45, 0.55]), ("ab", [[1, 0], COIN]))
    for query in (["a"], "map", "log_z"):
        posterior = fg.infer(graph, query=query)
        assert (posterior.map(), posterior.marginal_map(["a"])) == ({"a": 0, "b": 0}, {"a": 1})


def test_a_printed_plan_says_what_was_left_out():
    graph = binary("abcde", ("ab", [[1, 2], [3, 4]]), ("bc", NOISY), ("de", [[1, 2], [3, 4]]))
    graph.add_factor(["a", "d"], [[1, 1], [2, 2]])
    plan = fg.plan(graph, query=["a"])
    assert plan_text(plan).startswith("query marginals of 'a' engine")
    for text in (plan_text(plan), plan._repr_html_()):
        assert "1 table that sums to a constant" in text
        assert "1 table in another component" in text
        assert "1 axis that its table ignores" in text
    assert "left out nothing" in plan_text(fg.plan(grid(2, 2), query="log_z"))
    assert "left out" not in str(fg.plan(graph))


def test_rows_that_only_nearly_sum_to_one_go_only_with_a_query_and_a_mark():
    graph = binary("ab", ("a", COIN), ("ab", [[0.3333333, 0.6666666], COIN]))
    exact = math.log(1 - 0.5e-7)
    assert fg.infer(graph, query="log_z").log_z() == close(exact)
    graph.factor(1).attrs["child"] = "b"
    assert fg.infer(graph).log_z() == close(exact)
    posterior = fg.infer(graph, query="log_z")
    assert "error bound 1.0e-07" in plan_text(posterior.plan)
    assert abs(posterior.log_z() - exact) <= 1e-7
    graph.replace_factor(1, [[0.333, 0.666], COIN])
    assert fg.infer(graph, query="log_z").log_z() == close(math.log(1 - 0.5e-3))


@pytest.mark.parametrize("engine", ["auto", "hugin"])
def test_impossible_evidence_in_a_part_that_is_left_out_is_reported(engine):
    """Propagating zeros doesn't show that no three bits all differ."""
    differ = [np.ones((2, 2)), 1 - EQUAL]
    graph = binary("tsabc", ("t", [1, 3]), *(("s" + pair, differ) for pair in ("ab", "bc", "ca")))
    with pytest.raises(fg.ImpossibleEvidence, match=r"rules out s = 1$"):
        fg.infer(graph, {"s": 1}, query=["t"], engine=engine).marginal("t")
    batch = fg.plan(graph, query=["t"], engine=engine).infer_batch([{"s": 0}, {"s": 1}])
    with pytest.warns(fg.FactorGraphWarning, match="1 of 2 rows are impossible"):
        assert batch.marginal("t") == close(np.array([[0.25, 0.75], [0, 0]]))


@pytest.mark.heavy
def test_a_part_that_is_too_wide_to_check_gets_its_zeros_propagated_or_is_refused():
    graph = binary("t", ("t", [1, 3]))
    graph.add_variables(range(25), 24)
    graph.add_factors(list(map(list, itertools.combinations(range(25), 2))), 1 - np.eye(24))
    with pytest.raises(fg.TooExpensive, match="no answer if that part is impossible"):
        fg.infer(graph, query=["t"]).marginal("t")
    with pytest.raises(fg.ImpossibleEvidence):
        fg.infer(graph, {3: 0, 7: 0}, query=["t"]).marginal("t")


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (["flue"], "no variable 'flue'.*did you mean 'flu'"),
        ("flu", r"write query=\['flu'\]"),
        ("marginal", "did you mean 'marginals'"),
        ([], "query='log_z'"),
    ],
)
@pytest.mark.parametrize("call", [fg.infer, fg.plan, fg.compare])
def test_a_bad_query_gets_a_suggestion(call, query, message):
    with pytest.raises(fg.ModelError, match=message):
        call(binary(["flu"]), query=query)


@pytest.mark.parametrize("engine", [*EXACT, "loopy"])
def test_a_named_engine_runs_its_own_method_on_the_part(engine):
    graph = binary(
        "abcd", ("a", [1, 3]), ("ab", NOISY), ("abc", [NOISY, EQUAL]), ("acd", [EQUAL] * 2)
    )
    posterior = fg.infer(graph, {"b": 1}, query=["a"], engine=engine)
    assert posterior.marginal("a")[1] == close(0.96)
    assert engine in ("auto", posterior.engine)


@pytest.mark.parametrize("query", ["log_z", "marginals", "map", "sample"])
@pytest.mark.parametrize("engine", EXACT)
def test_degenerate_graphs(engine, query):
    posterior = fg.infer(fg.FactorGraph(), query=query, engine=engine)
    assert (posterior.log_z(), dict(posterior.marginals()), dict(posterior.map())) == (0, {}, {})
    assert (len(posterior.sample(2, seed=0)), posterior.plan.order) == (2, [])
    graph = fg.FactorGraph()
    graph.add_variables(range(70), 1)
    graph.add_factors(list(map(list, itertools.combinations(range(70), 2))), [[2]])
    posterior = fg.infer(graph, query=query, engine=engine)
    assert (posterior.log_z(), posterior.marginal(3)[0]) == close((2415 * math.log(2), 1))


@pytest.mark.heavy
@pytest.mark.parametrize("query", [[2000], "map", "log_z", "sample"])
def test_a_state_is_revived(query):
    graph = chain(2001, EQUAL)
    graph.add_log_factors(np.arange(2001)[:, None], [[0, -1]] * 1000 + [[-1, 0]] * 1001)
    posterior = fg.infer(graph, query=query)
    assert posterior.marginal(2000)[1] == close(1 / (1 + math.exp(-1)))
    assert set(posterior.map().values()) == {1}


@pytest.mark.heavy
@pytest.mark.parametrize("query", [[1], "map", "log_z", "sample", "marginals"])
def test_size_without_width(query):
    star = binary(range(10_001))
    star.add_factors([[0, leaf] for leaf in range(1, 10_001)], [[2, 1], [1, 2]])
    for graph in (chain(100_000, [[2, 1], [1, 2]]), star):
        posterior = fg.infer(graph, {0: 0}, query=query)
        assert list(posterior.marginal(1)) == close([2 / 3, 1 / 3])
        assert posterior.log_z() == close(len(graph.factors) * math.log(3))
        assert set(posterior.map().values()) == {0}
        assert posterior.sample(1, seed=0)[0] == [0]


def test_new_tables_undo_a_simplification():
    plan = fg.plan(binary("ab", ("a", COIN), ("ab", NOISY)), query=["a"])
    assert plan.with_log_tables({1: np.log([[1, 1], [3, 3]])}).infer().marginal("a")[1] == close(
        0.75
    )


@pytest.mark.heavy
def test_threads_can_share_a_plan_whose_evidence_keeps_changing_its_part():
    plan, cases = fg.plan(network(30), query=[2]), [{3 + i % 27: i % 2} for i in range(200)]

    def answer(evidence):
        return list(plan.infer(evidence).marginal(2))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(answer, cases)) == list(map(answer, cases))


@pytest.mark.heavy
def test_rows_that_are_too_wide_together_are_planned_one_by_one(wide):
    rows = [{name: 0} for name in range(250, 400)]
    expected = [list(fg.infer(wide, row, query=[5]).marginal(5)) for row in rows]
    assert fg.plan(wide, query=[5]).infer_batch(rows).marginal(5) == close(np.array(expected))


@needs_data
@pytest.mark.heavy
@pytest.mark.parametrize("name", ["alarm", "hepar2", "pathfinder", "andes", "pigs", "munin2"])
def test_one_marginal_is_that_of_the_whole_on_real_networks(name):
    graph = fg.read(DATA / "bnlearn" / f"{name}.bif.gz")
    rng, names, whole = np.random.default_rng(0), list(graph.variables), fg.plan(graph)
    for sample in fg.infer(graph, query="sample").sample(6, seed=0):
        target, *seen = rng.choice(names, 6, replace=False).tolist()
        evidence = {name: sample[name] for name in seen}
        found, expected = fg.infer(graph, evidence, query=[target]), whole.infer(evidence)
        assert list(found.marginal(target)) == pytest.approx(
            list(expected.marginal(target)), abs=1e-6
        )
        best = fg.infer(graph, evidence, query="map").map()
        assert best.log_score == close(expected.map().log_score)


def test_a_trace_has_the_states_that_only_the_map_could_do_without():
    graph = binary("abc", ("a", [1, 9]), ("ab", [[1, 2], [3, 4]]), ("bc", [[1, 2], [3, 5]]))
    whole, with_query = (fg.infer(graph, query=q, engine="hugin").trace() for q in (None, "map"))
    assert len(whole) == 2
    for ours, expected in zip(with_query, whole, strict=True):
        assert list(ours.table) == close(list(expected.table))


@pytest.fixture
def runs(monkeypatch):
    """Gets an item for each run of an engine."""
    seen, answer = [], Engine.answer
    monkeypatch.setattr(Engine, "answer", lambda *a: seen.append(1) or answer(*a))
    direct = DirectElimination.answer
    monkeypatch.setattr(DirectElimination, "answer", lambda *a: seen.append(1) or direct(*a))
    return seen


@pytest.mark.parametrize("query", ["map", "log_z", [0]])
def test_a_loop_over_all_subjects_soon_finds_them_at_once(runs, query):
    graph = chain(200, [[2, 1], [1, 3]])
    posterior, whole = fg.infer(graph, {5: 1}, query=query), fg.infer(graph, {5: 1})
    for v in range(199):
        assert list(posterior.marginal(v)) == close(list(whole.marginal(v)))
    posterior = posterior.plan.infer({5: 1})
    for f in range(199):
        assert posterior.factor_marginal(f)[0, 0] == close(whole.factor_marginal(f)[0, 0])
    assert len(runs) < 30


@pytest.mark.heavy
def test_rows_that_go_one_by_one_are_solved_once_for_all_of_the_query(wide, runs):
    rows = [dict.fromkeys(range(first, first + 3), 0) for first in range(340, 400, 3)]
    batch = fg.plan(wide, query=[5, 6, 7]).infer_batch(rows)
    found = [batch.marginal(v)[-1, 0] for v in (5, 6, 7)]
    assert len(runs) == len(rows)
    assert found == close(fg.infer(wide, rows[-1], query=[5]).marginal_array([5, 6, 7])[:, 0])


@needs_data
@pytest.mark.heavy
def test_a_loop_over_the_marginals_of_a_batch_soon_finds_them_at_once(runs):
    graph, rows = chain(300, NOISY), [{1: 0}, {7: 1}]
    batch = fg.plan(graph, query=[3]).infer_batch(rows)
    found = {v: batch.marginal(v) for v in graph.variables}
    assert len(runs) < 20
    assert found[299][1] == close(np.asarray(fg.infer(graph, rows[1]).marginal(299)))


def test_all_marginals_of_a_batch_where_a_gates_helper_is_left_out():
    tables = {v: ([], [0.9, 0.1]) for v in range(12)} | {0: ([], [0, 1])}
    tables["y"] = (list(tables), models.NoisyOr([1.0] + [0.5] * 11, leak=0.01, state=1))
    graph = models.bayesian_network(dict.fromkeys(tables, 2), tables)
    found = fg.plan(graph, query="marginals").infer_batch([{0: 1}, {}]).marginals()
    assert found[1] == close(np.array([[0.9, 0.1]] * 2))
    assert found["y"] == close(np.array([[0, 1]] * 2))


@pytest.mark.heavy
@pytest.mark.parametrize("labels", [13, 14])
@pytest.mark.parametrize("query", [None, ["coin"]])
def test_checking_a_part_that_is_left_out_takes_little_memory(labels, query):
    graph = binary(["coin"])
    graph.add_variables(range(labels - 1), labels)
    graph.add_log_factors(np.arange(labels - 1)[:, None], np.eye(labels)[1:])
    fg.constraints.all_different(graph, range(labels - 1))
    posterior = fg.infer(graph, query=query)
    assert traced_peak(lambda: posterior.marginal("coin")) < 2**26
    assert list(posterior.marginal("coin")) == close(COIN)


def test_evidence_that_has_had_an_answer_is_not_checked_again(monkeypatch):
    graph = binary("abcd", ("ab", EQUAL), ("c", COIN), ("d", COIN))
    posterior = fg.infer(graph, {"a": 0}, query=["c"])
    posterior.marginal("c")
    monkeypatch.delattr(simplified, "is_possible_elsewhere")
    assert list(posterior.marginal("d")) == close(COIN)


def test_the_map_of_a_few_rows_needs_no_table_for_a_wide_gate():
    tables = {v: ([], [0.9, 0.1]) for v in range(40)}
    tables["y"] = (list(tables), models.NoisyOr(np.linspace(0.1, 0.9, 40), leak=0.01, state=1))
    plan = fg.plan(models.bayesian_network(dict.fromkeys(tables, 2), tables))
    states = plan.infer_batch([{"y": 1}, {"y": 0}]).map()
    assert [row.nonzero()[0].tolist() for row in states] == [[39, 40], []]


@pytest.mark.heavy
def test_marginals_are_not_divided_where_the_whole_is_cheaper():
    graph = fg.read(next(DATA.glob("uai2014/**/linkage_22.uai.gz")))
    assert "each solved by itself" not in str(fg.infer(graph, query="marginals").plan)


@pytest.mark.heavy
def test_a_comparison_says_that_a_map_was_out_of_reach(wide):
    with pytest.warns(fg.FactorGraphWarning, match="hugin ran no max-product: .* would need"):
        report = fg.compare(wide, query=[10], engines=["hugin"], map=True)
    assert report.rows[0].run_seconds


def test_a_marginal_whose_own_pass_would_not_fit_gets_another_engine():
    rng, tables = np.random.default_rng(0), {}
    for v in range(85):
        parents = rng.choice(v, min(v, 3), replace=False).tolist() if v else []
        tables[v] = parents, rng.dirichlet(np.ones(2), size=(2,) * len(parents))
    graph = models.bayesian_network(dict.fromkeys(tables, 2), tables)
    expected = np.asarray(fg.infer(graph, engine="hugin", query=[84]).marginal(84))
    for limit in np.geomspace(2**21, 2**23, 9):
        plan = fg.plan(graph, query=[84], memory_limit=limit)
        for posterior in fg.infer(graph, memory_limit=limit), plan.infer():
            assert np.asarray(posterior.marginal(84)) == close(expected)
