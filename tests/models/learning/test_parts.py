"""Rows that are counted on the parts of the graph that they need."""

import numpy as np
import pytest

import factorgraph as fg
from factorgraph.models import NoisyOr, fit_tables
from factorgraph.models.learning import inferring, rows_apart
from factorgraph.models.learning.objective import Objective
from support import DATA, needs_data
from support.brute import Brute
from support.graphs import binary, grid
from support.learning import draw, tables_of
from support.networks import network, random_question

pytestmark = pytest.mark.filterwarnings("ignore:fit_tables stopped")


class Caught(Exception):
    pass


def point_of(monkeypatch, route, *arguments, **options):
    """The objective at some random tables."""

    def at_start(objective):
        x = np.random.default_rng(5).normal(size=len(objective.parameters.start))
        raise Caught(objective.at(x))

    monkeypatch.setattr(inferring, "_GAIN_APART", 0 if route == "apart" else 1e100)
    monkeypatch.setattr(inferring.Inferring, "_suits_whole", lambda *_: route == "whole")
    monkeypatch.setattr(Objective, "at_start", at_start)
    with pytest.raises(Caught) as caught:
        fit_tables(*arguments, **options)
    return caught.value.args[0]


@pytest.mark.filterwarnings("ignore:.* rows are impossible", "ignore:invalid value")
@pytest.mark.parametrize(
    "seed", [*range(12), *(pytest.param(s, marks=pytest.mark.heavy) for s in range(12, 150))]
)
def test_the_loss_and_its_gradient_are_those_of_the_whole_graph(monkeypatch, seed):
    graph, rng = random_question(seed).graph, np.random.default_rng(seed)
    bits = [name for name, variable in graph.variables.items() if variable.states == (0, 1)]
    if bits and seed % 3 == 0:
        graph.add_variable("gate", 2)
        graph.add_factor([*bits, "gate"], NoisyOr(rng.choice([0, 0.5, 0.5, 1], len(bits)), 0.1))
    tables = [f for f in graph.factors if f.kind != "constraint" and rng.random() < 0.7]
    if not tables or not graph.variables or Brute(graph).log_z == -np.inf:
        return
    name, variable = next(iter(graph.variables.items()))
    soft = {name: rng.uniform(0.5, 2, (4, len(variable.states)))}
    given = graph, draw(graph, 4, 0.6), tables
    whole = point_of(monkeypatch, "whole", *given, likelihoods=soft)
    for route in ("one part", "apart"):
        point = point_of(monkeypatch, route, *given, likelihoods=soft)
        assert point.loss == pytest.approx(whole.loss, rel=1e-9, abs=1e-9)
        np.testing.assert_allclose(point.slope, whole.slope, atol=1e-9)


@pytest.mark.parametrize("kept", [0, 1])
def test_a_fit_is_the_same_and_plans_once_if_it_has_the_memory(monkeypatch, calls, kept):
    graph = network(6, 1, zeros=0.3)
    rows = draw(graph, 4, 0.5)
    together = fit_tables(graph, rows, prior=2, tolerance=1e-8)
    monkeypatch.setattr(inferring, "_GAIN_APART", 0)
    monkeypatch.setattr(rows_apart, "_SHARE_KEPT", kept)
    plans = calls(fg.choice.form, "named_or_cheapest")
    apart = fit_tables(graph, rows, prior=2, tolerance=1e-8)
    assert tables_of(apart.graph) == pytest.approx(tables_of(together.graph), abs=1e-6)
    assert apart.unseen == together.unseen
    assert (len(plans) <= 1 + len(rows)) == bool(kept)


@pytest.mark.parametrize("gain", [0, 1e100])
def test_an_impossible_row_is_named_on_any_route(monkeypatch, gain):
    graph = binary("abc", ("a", [0.5, 0.5]), ("ab", np.eye(2)), ("ac", np.eye(2)))
    monkeypatch.setattr(inferring, "_GAIN_APART", gain)
    monkeypatch.setattr(inferring.Inferring, "_suits_whole", lambda *_: False)
    with pytest.raises(fg.EvidenceError, match="index 1"):
        fit_tables(graph, [{"b": 1}, {"b": 0, "c": 1}, {"c": 0}])


def test_a_named_engine_that_is_refused_gets_each_row_by_itself():
    graph, options = network(14, 0), {"engine": "enumerate", "work_limit": 1e4, "prior": 1}
    rows = [{0: 1, 1: 0}, dict.fromkeys(range(12), 0), dict.fromkeys(range(2, 14), 1)]
    due = fit_tables(graph, rows, prior=1).log_likelihood
    assert fit_tables(graph, rows, **options).log_likelihood == pytest.approx(due, abs=1e-3)
    with pytest.raises(fg.TooExpensive, match="row 3 is out of reach"):
        fit_tables(graph, [*rows, {12: 0, 13: 0}], **options | {"work_limit": 200})


def inbred(count=40):
    """A wide network, in which a child can be 0 only if all its parents are."""
    rng, graph = np.random.default_rng(0), fg.FactorGraph()
    graph.add_variables(range(count), 2)
    graph.add_factors([[v] for v in range(count)], [0.7, 0.3], name="founders")
    scopes = [
        [*rng.choice(count, 3, replace=False).tolist(), ("child", i)] for i in range(3 * count)
    ]
    graph.add_variables([scope[-1] for scope in scopes], 2)
    table = np.full((2, 2, 2, 2), [0.0, 1.0])
    table[0, 0, 0] = [0.9, 0.1]
    for factor in graph.add_factors(scopes, table, name="children"):
        factor.attrs["child"] = factor.scope[-1]
    return graph


@pytest.mark.heavy
@pytest.mark.parametrize("is_network", [True, False])
def test_rows_are_fitted_that_only_their_values_bring_within_reach(is_network):
    graph, limit = inbred(), {"work_limit": 1e6}
    graph.replace_factor("founders", [0.9, 0.1] if is_network else [9, 1])
    rows = draw(graph, 8, 0.1)
    rows = [{name: x for name, x in row.items() if isinstance(name, tuple)} for row in rows]
    with pytest.raises(fg.TooExpensive):
        fg.plan(graph, **limit)
    fit = fit_tables(graph, rows, prior=1, **limit)
    log_z = fg.infer(fit.graph).log_z()
    due = sum(fg.infer(fit.graph, row).log_z() - log_z for row in rows)
    assert fit.converged
    assert fit.log_likelihood == pytest.approx(due)
    with pytest.raises(fg.EvidenceError, match="index 8"):
        fit_tables(graph, [*rows, dict.fromkeys(range(39), 1) | rows[0]], **limit)


@needs_data
@pytest.mark.heavy
@pytest.mark.parametrize("name", ["hard/BN_47", "hard/grid-75-24-3", "uai2014/Pedigree_11"])
def test_a_public_network_is_fitted_to_its_evidence(name):
    graph = fg.read(DATA / f"{name}.uai.gz")
    row = fg.read_evidence(next(DATA.glob(f"{name}.*evid")), graph)
    fit = fit_tables(graph, [row], max_iterations=2)
    assert fit.log_likelihood == pytest.approx(fg.infer(fit.graph, row).log_z(), abs=1e-6)
    assert fit.log_likelihood > fg.infer(graph, row).log_z()


@pytest.mark.heavy
def test_a_row_that_is_out_of_reach_is_named():
    graph = network(120, 0, parents=6)
    rows = [{3: 0}, {5: 1}, dict.fromkeys(range(60, 120, 2), 0), {4: 0}]
    assert fit_tables(graph, rows, weights=[1, 1, 0, 1], work_limit=1e5).converged
    with pytest.raises(fg.TooExpensive, match=r"row 2 is out of reach: .*work_limit"):
        fit_tables(graph, rows, work_limit=1e5)


@pytest.mark.heavy
def test_a_field_whose_log_z_is_out_of_reach_says_so():
    graph = grid(16, 16)
    with pytest.raises(fg.TooExpensive, match="the graph's own log Z is out of reach"):
        fit_tables(graph, [dict.fromkeys(graph.variables, 0)], work_limit=1e5)
