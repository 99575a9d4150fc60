import math

import numpy as np
import pytest

import factorgraph as fg
from support.brute import Brute
from support.graphs import binary, grid


@pytest.fixture
def weather():
    graph = fg.FactorGraph()
    graph.add_variables(["rain", "wet"], ["no", "yes"])
    graph.add_factor(["rain"], [0.8, 0.2], name="prior")
    graph.add_factor(["rain", "wet"], [[0.9, 0.1], [0.2, 0.8]])
    return graph


def test_tables_are_read_by_label_and_print_their_labels(weather):
    posterior = fg.infer(weather, {"wet": "yes"})
    table = posterior.marginal("rain")
    assert dict(table.items()) == pytest.approx({"no": 1 / 3, "yes": 2 / 3})
    assert str(table).split() == ["rain", "p", "no", "0.333333", "yes", "0.666667"]
    assert posterior.joint(["wet", "rain"])["yes", "no"] == pytest.approx(1 / 3)
    assert "yes: 0.666667" in str(posterior.marginals())
    assert posterior.factor_marginal("prior")["yes"] == pytest.approx(2 / 3)
    assert posterior.marginals().get("snow") is None
    with pytest.raises(fg.ModelError, match="'no', 'yes'"):
        table[0]


def test_assignments_and_samples_speak_in_labels(weather):
    posterior = fg.infer(weather, {"wet": "yes"}, likelihoods={"rain": {"yes": 3, "no": 1}})
    assert posterior.map() == {"rain": "yes", "wet": "yes"}
    assert posterior.map().log_score == pytest.approx(math.log(0.48))
    assert "'rain': 'yes'" in repr(posterior.map())
    samples = posterior.sample(50, seed=1)
    assert (samples.variables, len(samples), set(samples["wet"])) == (("rain", "wet"), 50, {"yes"})
    assert ((samples["rain"] == "yes") == np.asarray(samples)[:, 0]).all()
    assert (np.asarray(posterior.sample(50, seed=1)) == np.asarray(samples)).all()


@pytest.mark.parametrize(
    ("evidence", "likelihoods", "message"),
    [
        ({"rian": "yes"}, None, "did you mean 'rain'"),
        ({"rain": "Yes"}, None, "did you mean 'yes'"),
        ({"rain": ["yes"]}, None, "has no state"),
        (["rain"], None, "must be a dict"),
        (None, {"rain": [1, 2, 3]}, "likelihoods of 'rain'.*shape"),
        (None, {"rain": [1, -1]}, "negative"),
        (None, {"rain": [1, math.nan]}, "NaN"),
        (None, {"rain": {"yes": 1}}, "each of its 2 states"),
    ],
)
def test_bad_evidence_is_named(weather, evidence, likelihoods, message):
    with pytest.raises(fg.EvidenceError, match=message):
        fg.infer(weather, evidence, likelihoods=likelihoods)


def test_bad_queries_are_named(weather):
    weather.add_variable("wind", 3)
    posterior = fg.infer(weather)
    for query, message in [
        (posterior.marginal_array, "'rain' has 2 and 'wind' has 3"),
        (lambda: posterior.joint(["rain", "rain"]), "twice"),
        (lambda: posterior.joint("rain"), "list of names"),
        (lambda: posterior.top_k(-1), "whole number"),
        (lambda: posterior.sample(2.5), "whole number"),
        (lambda: posterior.sample(1, seed="x"), "seed"),
        (
            lambda: posterior.expected_counts(weather.add_factor(["wind"], [1, 1, 1])),
            "not in this graph",
        ),
    ]:
        with pytest.raises(fg.ModelError, match=message):
            query()


def test_a_trace_on_a_chain_gives_the_filtered_and_smoothed_beliefs():
    graph = grid(1, 4, states=3)
    steps = fg.infer(graph, engine="chain").trace()
    assert [step.kind for step in steps] == ["forward"] * 3 + ["backward"] * 3
    belief = np.exp(graph.factors[1].log_table) * math.prod(
        np.asarray(s.table) for s in steps if s.target == ((0, 1),)
    )
    assert belief / belief.sum() == pytest.approx(Brute(graph).joint([(0, 1)]))


def test_the_messages_into_a_variable_of_a_tree_multiply_to_its_marginal():
    rng = np.random.default_rng(0)
    graph = binary(
        "abcde", *((scope, rng.random([2] * len(scope))) for scope in ("abc", "ad", "ae"))
    )
    steps = fg.infer(graph, engine="tree").trace()
    assert len(steps) == 2 * 7
    belief = math.prod(np.asarray(step.table) for step in steps if step.target == ("a",))
    assert belief / belief.sum() == pytest.approx(Brute(graph).joint(["a"]))


@pytest.mark.parametrize("engine", ["hugin", "shafer-shenoy"])
def test_a_junction_trees_messages_give_its_separators_marginals(engine):
    graph = grid(3, 3)
    steps, brute = fg.infer(graph, engine=engine).trace(), Brute(graph)
    up = {
        (step.source, step.target): np.asarray(step.table)
        for step in steps
        if step.kind == "collect"
    }
    assert len(steps) == 2 * len(up) > 0
    for step in steps[len(up) :]:
        belief = np.asarray(step.table) * (1 if engine == "hugin" else up[step.target, step.source])
        assert belief / belief.sum() == pytest.approx(brute.joint(step.table.scope))


def test_elimination_traces_each_variable_in_order():
    order = list(grid(2, 3).variables)
    steps = fg.infer(grid(2, 3), engine="elimination", order=order).trace()
    assert [step.source[0] for step in steps] == order
    assert all(step.table.scope == step.source[1:] for step in steps)
    with pytest.raises(fg.EngineError, match="no messages"):
        fg.infer(grid(2, 3), engine="enumerate").trace()


def test_a_table_converts_to_a_dict_by_label(weather):
    posterior = fg.infer(weather)
    assert dict(posterior.marginal("rain")) == pytest.approx({"no": 0.8, "yes": 0.2})
    assert dict(posterior.joint(["rain", "wet"]))["yes", "no"] == pytest.approx(0.04)
    assert "yes" in posterior.marginal("rain")
    assert 0.8 not in posterior.marginal("rain")


def test_a_samples_score_counts_the_likelihoods(weather):
    posterior = fg.infer(weather, {"wet": "yes"}, likelihoods={"rain": [0, 3]})
    (sample,) = posterior.sample(1, seed=0)
    assert sample.log_score == pytest.approx(math.log(0.2 * 0.8 * 3))


def test_numpy_gets_the_numbers_of_an_assignment_and_of_marginals_and_not_their_names(weather):
    posterior = fg.infer(weather, {"wet": "yes"})
    best, marginals = posterior.map(), posterior.marginals()
    indices = [weather.variables[name].states.index(label) for name, label in best.items()]
    assert np.asarray(best).tolist() == np.asarray(posterior.top_k(2))[0].tolist() == indices
    assert np.asarray(posterior.marginal_map(["wet"])).tolist() == [1]
    assert np.asarray(marginals) == pytest.approx(posterior.marginal_array())
    pd = pytest.importorskip("pandas")
    assert pd.Series(best).to_dict() == pd.DataFrame([best]).iloc[0].to_dict() == dict(best)
