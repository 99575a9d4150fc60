"""The textbook algorithms against brute force, since other tests trust them."""

import math
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import factorgraph as fg
from factorgraph import textbook
from support import examples
from support.brute import Brute
from support.graphs import binary, chain, grid, queries, random_table

SUMS = [textbook.sum_product, textbook.eliminate]


@pytest.mark.parametrize(
    ("method", "suits"), [(textbook.sum_product, "tree"), (textbook.eliminate, "auto")]
)
@examples(80)
@given(data=st.data())
def test_log_z_and_marginals_match_brute_force(method, suits, data):
    graph, evidence, *_ = data.draw(queries(suits))
    brute, result = Brute(graph, evidence), method(graph, evidence)
    assert result.exact
    assert result.log_z() == pytest.approx(brute.log_z, rel=1e-12, abs=1e-9)
    if not brute.rows:
        with pytest.raises(fg.ImpossibleEvidence):
            result.marginals()
        return
    assert list(result.marginals()) == list(graph.variables)
    for name, table in result.marginals().items():
        assert (type(table), table.states) == (fg.Table, (graph.variables[name].states,))
        np.testing.assert_allclose(np.asarray(table), brute.joint([name]), 1e-8, 1e-250)


@examples(80)
@given(queries("auto"))
def test_max_product_matches_brute_force(query):
    brute = Brute(query.graph, query.evidence)
    if not brute.rows:
        with pytest.raises(fg.ImpossibleEvidence):
            textbook.max_product(query.graph, query.evidence)
        return
    best = textbook.max_product(query.graph, query.evidence)
    assert best.log_score == pytest.approx(brute.scores[0])
    assert brute.log_weight(best) == pytest.approx(brute.scores[0])


@examples(60)
@given(st.integers(0, 2**32), st.sampled_from(["plain", "ties", "extreme"]), st.booleans())
def test_the_chain_recursions_match_brute_force(seed, style, tied):
    rng, graph = np.random.default_rng(seed), fg.FactorGraph()
    length, size = rng.integers(1, 5), rng.integers(1, 4)
    unary = random_table(rng, (length, size), style)
    pairwise = random_table(rng, (size, size) if tied else (length - 1, size, size), style)
    graph.add_variables(range(length), size)
    graph.add_log_factors([[k] for k in range(length)], unary)
    for k in range(length - 1):
        graph.add_log_factor([k, k + 1], pairwise if tied else pairwise[k])
    brute = Brute(graph)
    if not brute.rows:
        for method in (textbook.forward_backward, textbook.viterbi):
            with pytest.raises(fg.ImpossibleEvidence):
                method(unary, pairwise)
        return
    log_z, marginals = textbook.forward_backward(unary, pairwise)
    assert log_z == pytest.approx(brute.log_z)
    np.testing.assert_allclose(marginals, [brute.joint([k]) for k in range(length)], 1e-8, 1e-250)
    score, path = textbook.viterbi(unary, pairwise)
    assert score == pytest.approx(brute.scores[0])
    assert graph.log_score(dict(enumerate(path))) == pytest.approx(score)


@pytest.mark.parametrize("method", SUMS)
def test_long_products_and_opposed_extremes_do_not_vanish(method):
    tiny = chain(40, 1e-10 * np.array([[2, 1], [1, 2]]))
    assert method(tiny).log_z() == pytest.approx(math.log(2) + 39 * math.log(3e-10))
    opposed = binary("ab", ("ab", np.eye(2)))
    opposed.add_log_factors([["a"], ["b"]], [[0, -2000], [-2000, 0]])
    assert method(opposed).log_z() == pytest.approx(math.log(2) - 2000)
    assert list(method(opposed).marginals()["a"]) == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize("method", SUMS)
def test_an_empty_graph_and_a_constraint(method):
    assert (method(fg.FactorGraph()).log_z(), method(fg.FactorGraph()).marginals()) == (0, {})
    graph = binary("abcdefg")
    fg.constraints.exactly(graph, list("abcdefg"), 2)
    assert method(graph, {"a": 1}).log_z() == pytest.approx(math.log(6))
    assert sum(textbook.max_product(graph).values()) == 2


def test_sum_product_says_that_it_is_approximate_on_a_cycle_that_evidence_leaves():
    assert not textbook.sum_product(grid(2, 2)).exact
    assert textbook.sum_product(grid(2, 2), {(0, 0): 1}).exact


def test_sum_product_warns_if_it_does_not_settle(monkeypatch):
    monkeypatch.setattr(textbook, "_MOST_SWEEPS", 1)
    with pytest.warns(fg.FactorGraphWarning, match="did not converge"):
        textbook.sum_product(grid(2, 2))


def test_compare_takes_them():
    report = fg.compare(grid(1, 4), {(0, 1): 0}, engines=["tree", *SUMS])
    assert [row.name for row in report.rows] == ["tree", "sum_product", "eliminate"]
    assert report.agree
    assert max(row.max_error for row in report.rows) < 1e-12


def test_impossible_evidence_names_the_conflict():
    with pytest.raises(fg.ImpossibleEvidence, match=r"rules out a = 0, b = 1$"):
        textbook.max_product(binary("abc", ("ab", np.eye(2))), {"a": 0, "b": 1, "c": 0})


@pytest.mark.parametrize("method", [*SUMS, textbook.max_product])
def test_bad_input_gets_the_usual_errors(method):
    with pytest.raises(fg.EvidenceError, match="no variable 'z'"):
        method(binary("a"), {"z": 0})
    with pytest.raises(fg.ModelError, match="expected a FactorGraph"):
        method("a.bif")


def test_bad_chains_are_refused():
    with pytest.raises(fg.ModelError, match=r"not \(3, 2\) and \(3, 2, 2\)"):
        textbook.viterbi(np.zeros((3, 2)), np.zeros((3, 2, 2)))
    with pytest.raises(fg.ModelError, match="NaN"):
        textbook.forward_backward([[0, math.nan]], np.zeros((2, 2)))


@pytest.mark.heavy
def test_it_runs_without_numba():
    code = (
        "import sys, factorgraph as fg; from factorgraph import textbook; g = fg.FactorGraph();"
        "g.add_variable('a', 2); textbook.eliminate(g).marginals(); print('numba' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
