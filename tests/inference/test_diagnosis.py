"""mutual_information, evidence_impact and sensitivity, against brute force and pyAgrum."""

import math

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import factorgraph as fg
from factorgraph import models
from factorgraph.engines.base import Engine
from factorgraph.inference import diagnosis
from support import examples, traced_peak
from support.brute import Brute
from support.costs import any_costs
from support.graphs import ANY_GRAPH, binary, grid
from support.networks import as_pyagrum, network, random_question
from support.queries import some

seeds = st.integers(0, 2**32)


def close(expected):
    return pytest.approx(expected, rel=1e-8, abs=1e-9)


def asked(seed, large):
    """A case with possible evidence, a posterior on it, its brute force, and a target."""
    case, rng = random_question(seed), np.random.default_rng(seed)
    brute, names = Brute(*case[:3]), list(case.graph.variables)
    assume(brute.rows)
    target = names[rng.integers(len(names))]
    engine = ["auto", "auto", *ANY_GRAPH][rng.integers(len(ANY_GRAPH) + 2)]
    query = [None, [target], "map"][rng.integers(3)]
    return (
        case,
        case.posterior(engine, query=query, costs=any_costs(rng, chance=0.6 * large)),
        brute,
        target,
    )


def information(joint):
    cells = joint > 0
    rows, columns = cells.nonzero()
    apart = np.log(joint.sum(1)[rows]) + np.log(joint.sum(0)[columns])
    return float(joint[cells] @ (np.log(joint[cells]) - apart))


@examples(60)
@given(seeds, st.booleans())
def test_mutual_information_agrees_with_brute_force(seed, large):
    _, posterior, brute, target = asked(seed, large)
    found = posterior.mutual_information(target)
    every = posterior.mutual_information(target, list(brute.states))
    assert set(found) == set(brute.states) - {target, *posterior.evidence}
    assert list(found.values()) == sorted(found.values(), reverse=True)
    assert every == close({name: information(brute.joint([target, name])) for name in brute.states})
    assert found == close({name: every[name] for name in found})


@examples(60)
@given(seeds, st.booleans())
def test_information_about_several_targets_is_that_of_their_joint_state(seed, large):
    _, posterior, brute, _ = asked(seed, large)
    targets = some(np.random.default_rng(seed), brute.states, 3)
    others = [name for name in brute.states if name not in targets]
    expected = {
        name: information(brute.joint([*targets, name]).reshape(-1, len(brute.states[name])))
        for name in others
    }
    assert posterior.mutual_information(targets, others) == close(expected)
    assert set(posterior.mutual_information(targets)) == set(others) - set(posterior.evidence)


@examples(60)
@given(seeds, st.booleans())
def test_evidence_impact_agrees_with_brute_force(seed, large):
    case, posterior, _, target = asked(seed, large)
    found = posterior.evidence_impact(target)
    assert set(posterior.evidence) <= set(found) <= {*case.evidence, *case.likelihoods}
    for name in {*case.evidence, *case.likelihoods}:
        rest = ({n: x for n, x in each.items() if n != name} for each in case[1:3])
        table = found.get(name, posterior.marginal(target))  # a finding that says nothing is none
        assert np.asarray(table) == close(Brute(case.graph, *rest).joint([target]))


@pytest.mark.parametrize("seed", range(12))
def test_many_findings_are_retracted_together_with_the_same_result(seed, monkeypatch):
    rng, graph = np.random.default_rng(seed), fg.FactorGraph()
    graph.add_variables(["t", "a", "b"], 2)
    graph.add_variables(range(24), 3)
    graph.add_factor(["t", "a", "b"], rng.random((2, 2, 2)))
    for v in range(24):
        for _ in range(1 + (v % 6 == 0)):
            scope = [v, *rng.choice(["t", "a", "b"], rng.integers(1, 3), replace=False).tolist()]
            scope += [v - 1] * (v % 5 == 4)
            table = rng.random([len(graph.variables[name].states) for name in scope]) + 0.01
            table.flat[0] *= v % 7 != 0
            axes = rng.permutation(len(scope))
            graph.add_factor([scope[i] for i in axes], table.transpose(axes))
    evidence = {v: int(rng.integers(3)) for v in range(18)} | {18: {0, 2}, 19: {1, 2}}
    likelihoods = {v: rng.random(3) for v in (17, 19, 20, 21)}
    alone, without = [], diagnosis._without
    monkeypatch.setattr(diagnosis, "_without", lambda *a: alone.append(a[2]) or without(*a))
    found = fg.infer(graph, evidence, likelihoods=likelihoods).evidence_impact("t")
    assert len(found) == 22 > 2 * len(alone)
    for name, table in found.items():
        rest = [{n: x for n, x in each.items() if n != name} for each in (evidence, likelihoods)]
        expected = fg.infer(graph, rest[0], likelihoods=rest[1], engine="elimination")
        assert np.asarray(table) == close(np.asarray(expected.marginal("t")))


@pytest.mark.heavy
def test_the_impact_of_thousands_of_findings_takes_memory_in_proportion():
    tables = np.random.default_rng(0).dirichlet([30, 30], size=(8000, 2))
    nodes = {"c": ([], [0.5, 0.5])} | {v: (["c"], table) for v, table in enumerate(tables)}
    graph = models.bayesian_network(dict.fromkeys(nodes, 2), nodes)
    posterior, found = fg.infer(graph, dict.fromkeys(range(8000), 0)), {}
    assert traced_peak(lambda: found.update(posterior.evidence_impact("c"))) < 4000 * 8000
    log_odds = np.log(tables[:, 1, 0] / tables[:, 0, 0])
    ratios = [found[v][1] / found[v][0] for v in range(8000)]
    assert np.log(ratios) == close(log_odds.sum() - log_odds)


@examples(60)
@given(seeds, st.booleans())
def test_sensitivity_is_the_covariance_that_brute_force_gives(seed, large):
    case, posterior, brute, target = asked(seed, large)
    factors = [factor for factor in case.graph.factors if not factor.constraint]
    found = posterior.sensitivity(target, brute.states[target][-1], factors)
    for factor, slopes in zip(factors, found, strict=True):
        both = brute.joint([target, *factor.scope])
        assert slopes == close(both[-1] - both[-1].sum() * both.sum(0))


def test_sensitivity_is_the_slope_for_a_tied_group():
    graph = binary("abc", ("a", [1, 3]))
    group = graph.add_factors([["a", "b"], ["b", "c"]], table := np.array([[2.0, 1], [1, 5]]))
    plan, step = fg.plan(graph), 1e-6 * np.array([[0, 1], [0, 0]])
    up, down = (
        plan.with_log_tables({group: np.log(table) + change}).infer({"c": 1}).marginal("a")[0]
        for change in (step, -step)
    )
    slopes = plan.infer({"c": 1}).sensitivity("a", 0, group)
    assert slopes.shape == (2, 2)
    assert slopes[0, 1] == pytest.approx((up - down) / 2e-6, rel=1e-6)


def test_sensitivity_keeps_its_digits_near_certainty():
    graph = binary("a", ("a", [1, 1e-30]))
    assert fg.infer(graph).sensitivity("a", 0, 0) / 1e-30 == close([1, -1])


@pytest.mark.parametrize("seed", range(3))
def test_they_agree_with_pyagrum(seed):
    gum = pytest.importorskip("pyagrum")
    graph = network(14, seed, states=3)
    theirs, evidence = as_pyagrum(gum, graph), {13: 0, 9: 2, 2: 1}
    posterior = fg.infer(graph, evidence)

    def engine(evidence):
        made = gum.LazyPropagation(theirs)
        made.setEvidence({str(name): state for name, state in evidence.items()})
        return made

    for name, nats in posterior.mutual_information(4).items():
        bits = gum.InformationTheory(engine(evidence), "4", str(name)).mutualInformationXY()
        assert nats == close(bits * math.log(2))
    for name, table in posterior.evidence_impact(4).items():
        rest = {str(n): state for n, state in evidence.items() if n != name}
        impact = gum.LazyPropagation(theirs).evidenceImpact("4", list(rest))
        expected = impact.extract({n: rest[n] for n in rest if n in impact.names})
        assert list(table) == close(expected.tolist())


def test_ranking_every_test_takes_a_pass_for_each_state_of_the_target(monkeypatch):
    passes, marginals = [], Engine.answer
    monkeypatch.setattr(Engine, "answer", lambda *given: passes.append(1) or marginals(*given))
    assert len(fg.infer(grid(3, 10, states=3), engine="hugin").mutual_information((1, 1))) == 29
    assert len(passes) == 1 + 3


@pytest.mark.heavy
def test_they_work_on_a_network_that_is_too_wide_as_a_whole():
    posterior = fg.infer(network(400), {399: 0, 398: 1}, query=[3])
    ranking = posterior.mutual_information(3)
    for name in list(ranking)[:400:40]:
        assert ranking[name] == close(information(np.asarray(posterior.joint([3, name]))))
    expected = fg.infer(posterior.graph, {398: 1}, query=[3]).marginal(3)
    assert list(posterior.evidence_impact(3)[399]) == close(list(expected))
    assert posterior.sensitivity(3, 0, 3).sum() == close(0)


QUESTIONS = {
    "mutual_information": lambda p, name: p.mutual_information(name),
    "evidence_impact": lambda p, name: p.evidence_impact(name),
    "sensitivity": lambda p, name: p.sensitivity(name, 0, 0),
}


@pytest.mark.parametrize("name", QUESTIONS)
def test_each_says_why_it_has_no_answer(name):
    graph, ask = binary(["flu", "b"], (["flu", "b"], np.eye(2))), QUESTIONS[name]
    with pytest.raises(fg.EngineError, match=name):
        ask(fg.infer(graph, engine="loopy"), "flu")
    with pytest.raises(fg.ImpossibleEvidence):
        ask(fg.infer(graph, {"flu": 0, "b": 1}), "flu")
    with pytest.raises(fg.ModelError, match="did you mean 'flu'"):
        ask(fg.infer(graph), "flue")
