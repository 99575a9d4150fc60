"""Evidence as sets of states, and likelihoods for each row, as users give them."""

import math
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import factorgraph as fg
from support.brute import Brute

AGES = ["young", "middle", "old"]


@pytest.fixture
def graph():
    result = fg.FactorGraph()
    result.add_variable("age", AGES)
    result.add_variable("ill", ["no", "yes"])
    result.add_factor(["age"], [0.5, 0.3, 0.2])
    result.add_factor(["age", "ill"], [[1, 0], [0.8, 0.2], [0.5, 0.5]])
    return result


@pytest.mark.parametrize("kind", [set, frozenset, lambda labels: dict.fromkeys(labels).keys()])
def test_a_set_means_one_of_its_states(graph, kind):
    posterior = fg.infer(graph, {"age": kind(AGES[:2])})
    assert posterior.log_z() == pytest.approx(math.log(0.8))
    assert list(posterior.marginal("age")) == pytest.approx([0.625, 0.375, 0])
    assert posterior.evidence == {}
    assert fg.infer(graph, {"age": kind(["old"])}).evidence == {"age": "old"}


def test_a_set_that_is_itself_a_label_is_that_label():
    graph = fg.FactorGraph()
    graph.add_variable("x", ["a", "b", frozenset("ab")])
    for given in (set("ab"), frozenset("ab")):
        assert list(fg.infer(graph, {"x": given}).marginal("x")) == [0, 0, 1]
        assert fg.plan(graph).infer_batch([{"x": given}]).marginal("x").tolist() == [[0, 0, 1]]


@pytest.mark.parametrize(
    ("given", "message"), [(set(), "one or more states"), ({"young", "olde"}, "'olde'")]
)
def test_a_bad_set_is_refused(graph, given, message):
    with pytest.raises(fg.EvidenceError, match=message):
        fg.infer(graph, {"age": given})
    with pytest.raises(fg.EvidenceError, match=f"row 1: .*{message}"):
        fg.plan(graph).infer_batch([{}, {"age": given}])


def test_a_conflict_shows_a_set_as_one(graph):
    graph.replace_factor(1, [[1, 0], [1, 0], [0.5, 0.5]])
    with pytest.raises(fg.ImpossibleEvidence) as raised:
        fg.infer(graph, {"age": {"young", "middle"}, "ill": "yes"}).marginals()
    assert raised.value.conflict == {"age": {"young", "middle"}, "ill": "yes"}


def test_a_set_does_not_do_for_a_variable_that_the_plan_sliced_out(graph):
    with pytest.raises(fg.EvidenceError, match="'age' observed"):
        fg.plan(graph, observed=["age"]).infer({"age": {"young", "old"}})


def test_likelihoods_alone_make_a_batch_and_are_copied(graph):
    weights = np.array([[1.0, 1], [0, 2], [3, 1]])
    expected = np.array([Brute(graph, None, {"ill": w}).joint(["age"]) for w in weights])
    with ThreadPoolExecutor(2) as pool:
        batch = fg.plan(graph).infer_batch(likelihoods={"ill": weights}, executor=pool)
        weights[:] = 7
        assert batch.marginal("age") == pytest.approx(expected)


def test_a_frame_of_likelihoods_is_read_by_its_labels(graph):
    weights = pd.DataFrame({"yes": [1, 0], "no": [0, 1]}, index=["p", "q"])
    found = fg.plan(graph).infer_batch(None, likelihoods={"ill": weights}).to_pandas()
    assert found["ill", "yes"].to_dict() == {"p": 1, "q": 0}
    rows = pd.DataFrame({"age": ["old", {"old", "middle"}]}, index=["q", "p"])
    with pytest.raises(fg.EvidenceError, match="the rows' labels"):
        fg.plan(graph).infer_batch(rows, likelihoods={"ill": weights})


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, 2], r"\(2, 2\), not \(2,\)"),
        ([[1, 2]], r"\(2, 2\), not \(1, 2\)"),
        ([[1, 2], [1, -1]], "in row 1"),
        ([[math.nan, 2], [1, 1]], "in row 0"),
    ],
)
def test_bad_likelihoods_name_the_variable_and_the_row(graph, weights, message):
    with pytest.raises(fg.EvidenceError, match=f"the likelihoods of 'ill'.*{message}"):
        fg.plan(graph).infer_batch([{}, {}], likelihoods={"ill": weights})


def test_a_users_engine_gets_sets_and_likelihoods_as_factors(graph):
    def mine(graph, evidence):
        return types.SimpleNamespace(log_z=lambda: Brute(graph, evidence).log_z)

    given = {"evidence": {"age": {"middle", "old"}}, "likelihoods": {"ill": [1, 3]}}
    report = fg.compare(graph, **given, engines=["hugin", mine])
    assert [row.log_z for row in report.rows] == pytest.approx([math.log(0.82)] * 2)
    assert len(graph.factors) == 2
