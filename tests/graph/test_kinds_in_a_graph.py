"""Adding, editing and storing factors that are not dense."""

import json
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import factorgraph as fg
from factorgraph import constraints, models
from factorgraph.graph import expansion
from factorgraph.io.formats import json_graph
from support import examples
from support.brute import Brute
from support.graphs import binary
from support.kinds import noisy_max, random_kinds
from support.queries import close, some

seeds = st.integers(0, 2**32)
NoisyOr, NoisyMax = models.NoisyOr, models.NoisyMax


def assert_twins(graph, twin):
    assert [f.scope for f in graph.factors] == [f.scope for f in twin.factors]
    for ours, theirs in zip(graph.factors, twin.factors, strict=True):
        np.testing.assert_allclose(np.exp(ours.log_table), np.exp(theirs.log_table), atol=1e-14)
        assert (np.isneginf(ours.log_table) == np.isneginf(theirs.log_table)).all()
    assert fg.infer(graph).log_z() == close(fg.infer(twin).log_z())


def reread(graph):
    return json_graph.parse(json_graph.render(graph), "text")


@examples(60)
@given(seeds)
def test_edits_do_to_a_kind_what_they_do_to_its_table(in_large_forms, seed):
    rng, (case, twin) = np.random.default_rng(seed), random_kinds(seed)
    base = fg.FactorGraph()
    for name in some(rng, twin.variables, 4):
        base.add_variable(name, rng.permutation(twin.variables[name].states).tolist())
    graph, twin = base.merge(case.graph), base.merge(twin)
    with in_large_forms(rng):
        assert_twins(graph, twin)
        i, j = rng.integers(len(twin.factors), size=2)
        if not graph.factors[i].constraint:
            shape = twin.factors[i].log_table.shape
            table = rng.random(shape) * (rng.random(shape) < 0.7)
            graph.replace_factor(
                graph.factors[i], sparse.coo_array(table) if len(shape) == 2 else table
            )
            twin.replace_factor(twin.factors[i], table)
        for each in (graph, twin):
            each.remove_factor(each.factors[j])
        state = {name: rng.choice(variable.states) for name, variable in twin.variables.items()}
        assert graph.log_score(state) == close(twin.log_score(state))
        for kept in (graph, graph.copy(), pickle.loads(pickle.dumps(graph)), reread(graph)):
            assert_twins(kept, twin)
            assert [(f.id, f.kind) for f in kept.factors] == [(f.id, f.kind) for f in graph.factors]
            assert [kept.factor(f).id for f in graph.factors] == [f.id for f in graph.factors]
    assert json_graph.render(reread(graph)) == json_graph.render(graph)


@pytest.mark.filterwarnings("ignore:a noisy-OR or noisy-MAX is too large")
@examples(40)
@given(seeds)
def test_expanding_keeps_z_and_the_marginals(in_large_forms, seed):
    rng, (case, twin) = np.random.default_rng(seed), random_kinds(seed)
    with in_large_forms(rng), pytest.MonkeyPatch.context() as patch:
        patch.setattr(expansion, "MAX_DENSE_CELLS", rng.choice([0, 8, 10**6]))
        plain = case.graph.expanded()
    assert {f.kind for f in plain.factors} == {"dense"}
    assert [f.id for f in plain.factors] == list(range(len(plain.factors)))
    brute, posterior = Brute(twin), fg.infer(reread(plain))
    assert posterior.log_z() == close(brute.log_z)
    for name in twin.variables if brute.rows else []:
        assert np.asarray(posterior.marginal(name)) == close(brute.joint([name]))


def test_a_bulk_call_ties_a_kind_or_takes_one_each():
    graph, matrix = binary("abcd"), sparse.csr_array([[1, 0], [2, 3]])
    tied = graph.add_factors([["a", "b"], ["b", "c"]], matrix, name="tied")
    gates = graph.add_factors([["a", "b", "c"], ["b", "c", "d"]], NoisyOr([0.5, 0.2], 0.1))
    mixed = graph.add_factors(
        [["a", "d"], ["d"], ["c", "d"]], [matrix, [1, 2], models.NoisyOr([0.5])]
    )
    assert (tied.tied, gates.tied, mixed.tied) == (True, True, False)
    assert [f.kind for f in mixed] == ["sparse", "dense", "noisy-OR"]
    assert np.exp(tied.log_tables) == close(matrix.toarray())
    brute = Brute(graph)
    assert fg.infer(graph).expected_counts(gates) == close(brute.joint("abc") + brute.joint("bcd"))
    graph.replace_factor("tied", NoisyOr([0.9], 0.1))
    graph.replace_factor(gates, np.ones((2, 2, 2)))
    graph.replace_factor(tied[0], matrix.T)
    assert [f.kind for f in graph.factors][:4] == ["sparse", "noisy-OR", "dense", "dense"]
    assert fg.infer(reread(graph)).log_z() == close(Brute(graph).log_z)
    plan = fg.plan(graph).with_log_tables({gates: NoisyOr([0.1, 0.1])})
    assert plan.infer().log_z() == close(Brute(plan.graph).log_z)


def test_a_gate_whose_states_differ_by_scope_is_not_tied():
    graph = binary("ab")
    graph.add_variable("c", [1, 0])
    group = graph.add_factors([["a", "b"], ["a", "c"]], NoisyOr([0.25]))
    assert not group.tied
    assert np.exp(group.log_tables[:, 1]) == close(np.array([[0.75, 0.25], [0.25, 0.75]]))


def test_a_sparse_matrix_means_what_its_array_does_and_is_copied():
    graph, matrix = binary("ab"), sparse.coo_array(([1.0, 2.0, 4.0], ([0, 0, 1], [1, 1, 0])))
    plain, logs = graph.add_factor(["a", "b"], matrix), graph.add_log_factor(["a", "b"], matrix)
    matrix.data[:] = 9
    assert np.exp(plain.log_table) == close(np.array([[0, 3], [4, 0]]))
    assert logs.log_table.tolist() == [[0, 3], [4, 0]]


def test_a_noisy_max_takes_its_levels_upward_or_as_genie_lists_them():
    up, leak = np.array([[1, 0, 0], [0.2, 0.5, 0.3]]), np.array([0.9, 0.1, 0])
    graph = binary("ab")
    graph.add_variable("y", 3)
    rising = graph.add_factor(["a", "b", "y"], NoisyMax([up, up], leak))
    falling = graph.add_factor(["a", "b", "y"], NoisyMax([np.flip(up)] * 2, leak[::-1]))
    assert np.exp(rising.log_table) == close(noisy_max([up, up], leak))
    assert np.flip(falling.log_table) == close(rising.log_table)
    assert np.exp(graph.add_factor(["a", "y"], NoisyMax([up])).log_table) == close(up)


@pytest.mark.parametrize(
    ("table", "leak"),
    [
        (np.eye(2), [0.01, 0.99]),
        (np.eye(2), [0.6, 0.4]),
        (np.eye(2), None),
        (np.full((2, 2), 0.5), None),
    ],
)
def test_a_noisy_max_whose_direction_does_not_show_asks_for_it(table, leak):
    graph = binary("aby")
    with pytest.raises(fg.ModelError, match="say which with absent="):
        graph.add_factor(["a", "b", "y"], NoisyMax([table, table], leak))
    gate = graph.add_factor(["a", "b", "y"], NoisyMax([table, table], leak, absent=0))
    assert np.exp(gate.log_table) == close(noisy_max([table, table], np.array(leak or [1, 0])))


def test_a_network_of_kinds_is_a_bayesian_network():
    causes = [f"c{i}" for i in range(70)]
    tables = {name: ([], [0.9, 0.1]) for name in causes} | {
        "y": (causes, NoisyOr(pd.Series(0.5, causes), leak=0.1)),
        "z": (["y"], sparse.csr_array(np.eye(2))),
    }
    net = models.bayesian_network(dict.fromkeys(tables, 2), tables)
    net.add_variable("both", 3)
    constraints.total(net, ["c0", "z"], output="both")
    assert net.independent("c0", "c1")
    assert not net.independent("c0", "c1", given=["z"])
    assert fg.infer(net.do({"y": 1})).marginal("both")[2] == close(0.1)
    tables["z"] = (["y"], sparse.csr_array([[1, 0], [0, 0]]))
    with pytest.raises(fg.ModelError, match="table of 'z' sums to 0"):
        models.bayesian_network(dict.fromkeys(tables, 2), tables)


def test_a_total_takes_labels_that_round():
    graph = fg.FactorGraph()
    graph.add_variables(["a", "b", "c"], [0.1, 0.2, -1 / 3])
    sums = {
        round(a + b + c, 14)
        for a in (0.1, 0.2, -1 / 3)
        for b in (0.1, 0.2, -1 / 3)
        for c in (0.1, 0.2, -1 / 3)
    }
    graph.add_variable("s", [*sums, 99])
    constraints.total(graph, ["a", "b", "c"], output="s")
    assert fg.infer(graph).log_z() == close(math.log(27))
    assert fg.infer(graph).marginal("s")[0.4] == close(3 / 27)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda g: NoisyOr([0.5, 1.5]), "strength at index 1 is 1.5"),
        (lambda g: NoisyOr([0.5], leak=-1), "leak is -1"),
        (lambda g: g.add_factor(["a", "b"], NoisyOr([0.5, 0.5])), "1 parents but 2 strengths"),
        (lambda g: g.add_factor(["a", "b"], NoisyOr([0.5], state="on")), "state is 'on'"),
        (lambda g: g.add_factor(["a", "w"], NoisyOr([0.5]), name="n"), "factor 'n'.*two states"),
        (lambda g: g.add_factors([["a", "b"], ["a", "w"]], NoisyOr([0.5])), "factor 2 on"),
        (lambda g: g.replace_factor(0, NoisyOr([0.5])), "0 parents but 1"),
        (lambda g: NoisyMax([[[0.5, 0.6]]]), "table 0 of a noisy-MAX: a row sums to 1.1"),
        (lambda g: NoisyMax([np.eye(2)], [2, -1]), "leak of a noisy-MAX: 2 is no probability"),
        (lambda g: g.add_factor(["a", "w"], NoisyMax([np.eye(2)])), r"for 'a'.*not \(2, 3\)"),
        (lambda g: g.add_factor(["w"], NoisyMax([], absent="y")), "first or the last state"),
        (lambda g: g.add_sparse_factor(["a", "w"], {(0, "q"): 1}), "'w' has no state 'q'"),
        (lambda g: g.add_sparse_factor(["a", "w"], {(0,): 1}), "tuple of 2 labels"),
        (lambda g: g.add_sparse_factor(["w"], {"x": -1}), "entry at 'x' is negative"),
        (lambda g: g.add_sparse_factor(["w"], {"x": 1, ("x",): 2}), "listed twice"),
        (lambda g: g.add_sparse_factor(["w"], {}, default=np.nan), "default must be"),
        (lambda g: g.add_factor(["a", "w"], sparse.eye_array(2)), "has shape"),
        (lambda g: g.add_factor(["a", "b"], -sparse.eye_array(2)), r"at \[0, 0\] is negative"),
        (lambda g: g.add_factor(["a", "b"], 1j * sparse.eye_array(2)), "real numbers"),
        (
            lambda g: constraints.function(g, ["a", "b"], output="c", of=lambda a, b: a - b),
            r"'function' on .* gave -1 on \(0, 1\), which is no state of 'c'",
        ),
        (lambda g: constraints.function(g, ["a"], output="a", of=abs), "twice"),
        (lambda g: constraints.function(g, ["a"], output="b", of=lambda a: 1 / a), "raised"),
        (lambda g: constraints.total(g, ["a", "b"], output="c"), "add up to 2, which is no state"),
        (lambda g: constraints.total(g, ["a", "w"], output="c"), "'w' has the state 'x'"),
    ],
)
def test_a_bad_kind_is_named_and_changes_nothing(call, message):
    graph = binary("abc", ("a", [1, 2]))
    graph.add_variable("w", ["x", "y", "z"])
    before = json_graph.render(graph)
    with pytest.raises(fg.ModelError, match=message):
        call(graph)
    assert json_graph.render(graph) == before


def every_kind():
    graph = binary("abc")
    graph.add_variable("s", 3)
    graph.add_sparse_factor(["a", "s"], {(0, 1): 2.0, (1, 2): 0.0}, default=0.5)
    graph.add_factors([["a", "b"], ["b", "c"]], NoisyOr([0.5], 0.1), name="gates")
    graph.add_factor(["a", "b", "c"], NoisyMax([[[1, 0], [0.25, 0.75]]] * 2))
    constraints.function(graph, ["a", "b"], output="c", of=max)
    constraints.total(graph, ["a", "b"], output="s")
    return graph


def test_every_graph_is_written_as_version_2_since_version_1_has_no_kinds():
    for graph in (every_kind(), models.potts((2, 2), 5, 1.0)):
        assert json.loads(json_graph.render(graph))["version"] == 2
    with pytest.raises(fg.FormatError, match="no field 'kinds'"):
        json_graph.parse(
            json_graph.render(every_kind()).replace('"version": 2', '"version": 1'), ""
        )


@pytest.mark.filterwarnings("ignore:some log weights")
@examples(300)
@given(seeds)
def test_a_changed_kind_is_refused_or_gives_a_consistent_model(seed):
    rng, document = np.random.default_rng(seed), json.loads(json_graph.render(every_kind()))
    holder = document[rng.choice(["kinds", "kinds", "factors"])]
    while True:
        key = some(rng, holder if isinstance(holder, dict) else range(len(holder)), 1)[0]
        if not isinstance(holder[key], list | dict) or rng.random() < 0.2:
            break
        holder = holder[key]
    junk = [0, 1, 2, 3, -1, 0.5, 1e300, 10**30, "-inf", "total", "sparse", None, True, [], [0], {}]
    holder[key] = junk[rng.integers(len(junk))]
    try:
        graph = json_graph.parse(json.dumps(document), "text")
    except fg.FormatError:
        return
    assert fg.infer(reread(graph)).log_z() == close(Brute(graph).log_z)


def test_all_different_in_a_file_is_what_its_tables_say(in_large_forms):
    graph = fg.FactorGraph()
    graph.add_variables(range(8), 8)
    constraints.all_different(graph, range(8))
    text = json_graph.render(graph).replace('"-inf"', "0")
    assert fg.infer(json_graph.parse(text, ""), query="log_z").log_z() == close(8 * math.log(8))


@pytest.mark.parametrize("name", ["g.uai", "g.LG", "g.fg"])
def test_other_formats_get_a_table_or_a_decomposition_or_a_refusal(tmp_path, name):
    graph = every_kind()
    fg.write(graph, tmp_path / name)
    assert fg.infer(fg.read(tmp_path / name)).map().log_score == close(Brute(graph).scores[0])
    graph = fg.FactorGraph()
    graph.add_variables(range(41), 2)
    graph.add_factor(range(41), NoisyOr([0.5] * 40))
    with pytest.raises(fg.FormatError, match=r"another most probable.*expanded\(keep_map=False\)"):
        fg.write(graph, tmp_path / name)
    fg.write(graph.expanded(keep_map=False), tmp_path / name)
    assert fg.infer(fg.read(tmp_path / name)).marginal(40)[0] == close(0.75**40)
    graph = fg.FactorGraph()
    graph.add_variables(["a", "b"], 10_000)
    graph.add_factor(["a", "b"], sparse.eye_array(10_000), name="wide")
    with pytest.raises(fg.FormatError, match=r"factor 'wide' .* 1.00e\+08 cells"):
        fg.write(graph, tmp_path / f"wide-{name}")
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_fitting_learns_a_sparse_table_and_leaves_a_gate():
    graph = binary("abc")
    graph.add_factor(["a", "b"], sparse.csr_array([[1, 1], [0, 1]]))
    graph.add_factor(["b", "c"], NoisyOr([0.5], 0.1))
    rows = [{"a": 0, "b": 0}] * 2 + [{"a": 0, "b": 1}, {"a": 1, "b": 1}]
    fitted = models.fit_tables(graph, rows).graph
    assert fitted.factors[1].kind == "noisy-OR"
    np.testing.assert_allclose(
        fg.infer(fitted).joint(["a", "b"]), [[0.5, 0.25], [0, 0.25]], atol=1e-5
    )
