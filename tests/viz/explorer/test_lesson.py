"""The steps through an engine's messages, checked as a student would: by the numbers shown."""

import math
from collections import defaultdict

import numpy as np
import pytest

import factorgraph as fg
from factorgraph import models, viz
from support import DATA, needs_data
from support.explorer import ask, rows_of
from support.pictures import graph_on

ENGINES = ["chain", "tree", "elimination", "hugin", "shafer-shenoy"]


def lesson(explorer, engine, view="network"):
    """All its steps; or none, if the engine doesn't fit."""
    about = {"findings": ask(explorer, "latest")["findings"], "engine": engine, "view": view}
    first = ask(explorer, "step", place=0, **about)
    count = 0 if first["obstacles"][engine] else first["step"]["count"]
    return [ask(explorer, "step", place=i, **about)["step"] for i in range(count)]


def by_states(sheet):
    """For each row: its states by name, and its numbers by their column."""
    head, keys = sheet["head"], sheet["keys"]
    pairs = (list(zip(head, row, strict=True)) for row in rows_of(sheet) if row[0] != "total")
    return [(dict(row[:keys]), dict(row[keys:])) for row in pairs]


def result(step, states):
    """Its last column at some states, which may name more variables. Rows of 0 may be left out."""
    rows = by_states(step["sheets"][-1])
    found = [[*x.values()][-1] for key, x in rows if key.items() <= states.items()]
    return found[0] if found and rows[0][0] else float(not rows[0][0])


def check_the_working(graph, steps, step, fixed):
    products, sums = step["sheets"][0], defaultdict(float)
    kept = step["sheets"][-1]["head"][: step["sheets"][-1]["keys"]]
    for states, numbers in by_states(products):
        whole = 1.0
        for term in step["terms"]:
            shown = numbers[term["symbol"]]
            if "factor" in term and not term["text"].startswith("the piece"):
                factor = graph.factor(term["factor"])
                cell = tuple(int(states.get(str(name), fixed[name])) for name in factor.scope)
                assert shown == pytest.approx(math.exp(factor.log_table[cell]))
            elif term.get("page"):
                assert shown == pytest.approx(result(steps[term["page"]], states))
            whole *= (1 / shown if shown else 0) if term["symbol"][0] == "÷" else shown
        assert numbers["product"] == pytest.approx(whole)
        sums[tuple(states[name] for name in kept)] += whole
    if not any("first" in note for note in products["notes"]):
        for key, total in sums.items():
            shown = result(step, dict(zip(kept, key, strict=True)))
            assert shown == pytest.approx(total / sum(sums.values()))


def random_case(seed):
    rng, graph = np.random.default_rng(seed), fg.FactorGraph()
    names = [f"v{i}" for i in range(rng.integers(4, 7))]
    for name in names:
        graph.add_variable(name, 2 if seed % 3 == 0 else int(rng.integers(1, 4)))
    scopes = [rng.permutation(names)[: rng.integers(4)].tolist() for _ in range(rng.integers(7))]
    if seed % 4 == 0:
        scopes = [names[i : i + 2] for i in range(len(names))] + [names[1::-1]]
    for scope in scopes:
        table = rng.random([len(graph.variables[name].states) for name in scope])
        graph.add_factor(scope, table * (table > 0.15) if seed % 2 and scope else table)
    if seed % 6 == 0:
        fg.constraints.at_most(graph, names[:4], 2)
    if seed % 6 == 3:
        graph.add_factor(names[:4], models.NoisyOr([0.3, 0.5, 0.6], 0.1))
    states = graph.variables[names[1]].states
    evidence = {names[1]: set(states[: 1 + seed % 2])} if seed % 5 else {}
    weights = {names[2]: rng.random(len(graph.variables[names[2]].states))} if seed % 7 < 3 else {}
    return graph, evidence, weights


@pytest.mark.parametrize("seed", range(24))
def test_every_number_follows_from_the_tables_and_the_steps_before(seed):
    graph, evidence, weights = random_case(seed)
    posterior = fg.infer(graph, evidence, likelihoods=weights, engine="enumerate")
    if posterior.log_z() == -np.inf:
        evidence, posterior = {}, fg.infer(graph, likelihoods=weights, engine="enumerate")
    explorer = viz.explore(graph, evidence, likelihoods=weights)
    fixed = {name: table.argmax()[name] for name, table in posterior.marginals().items()}
    for steps in filter(None, (lesson(explorer, engine) for engine in ENGINES)):
        for step in steps[1:-1]:
            check_the_working(graph, steps, step, fixed)
            if (name := step["title"].removeprefix("The marginal of ")) in graph.variables:
                shown = [result(step, {name: str(x)}) for x in graph.variables[name].states]
                np.testing.assert_allclose(shown, posterior.marginal(name), atol=1e-9)
        *parts, (_, z), (_, log_z) = rows_of(steps[-1]["sheets"][0])
        assert math.prod(x for _, x in parts) == pytest.approx(z)
        assert [math.log(z), float(log_z)] == pytest.approx([posterior.log_z()] * 2, abs=1e-6)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("view", ["factors", "network"])
def test_the_messages_are_the_engines_trace_and_have_arrows(engine, view):
    graph = graph_on(["ab", "bc", "cd", "de", *["cfg"] * (engine != "chain")], unary=True)
    steps = lesson(viz.explore(graph, {"e": 1}), engine, view)
    for sent, shown in zip(
        fg.infer(graph, {"e": 1}, engine=engine).trace(), steps[1:], strict=False
    ):
        if sent.table.scope:
            values = [[*x.values()][-1] for _, x in by_states(shown["sheets"][-1])]
            np.testing.assert_allclose(values, np.ravel(sent.table))
            assert shown["arrows"]


def test_the_first_step_tells_what_the_findings_do(lawn):
    findings = lesson(viz.explore(lawn, {"rain": "yes"}, likelihoods={"slip": [1, 3]}), "hugin")[0]
    assert rows_of(findings["sheets"][0]) == [
        ["rain", "yes", "the finding"],
        ["wet", "yes", "zeros in the tables"],
        ["slip", "no, yes", "likelihoods, which are one more table"],
    ]


@pytest.mark.parametrize("engine", ENGINES[1:])
@pytest.mark.parametrize("kind", ["gate", "total", "count", "equal"])
def test_a_wide_factor_is_followed_piece_by_piece(engine, kind):
    graph = graph_on([], range(13), unary=kind != "equal")
    graph.add_variable("out", 14 if kind == "total" else 2)
    if kind == "gate":
        graph.add_factor([*range(13), "out"], models.NoisyOr([0.1] * 13), name="wide")
    elif kind == "total":
        fg.constraints.total(graph, range(13), output="out", name="wide")
    elif kind == "count":
        fg.constraints.exactly(graph, range(13), 3, name="wide")
    else:
        fg.constraints.equal(graph, range(13), name="wide")
    steps, posterior = lesson(viz.explore(graph, {"out": 1}), engine), fg.infer(graph, {"out": 1})
    assert sum(step["text"].startswith("This runs inside wide") for step in steps) > 5
    for step in steps[1:-1]:
        check_the_working(graph, steps, step, dict.fromkeys(graph.variables, 0) | {"out": 1})
    marginals = [step for step in steps if step["title"] == "The marginal of 5"]
    for step in marginals:
        assert result(step, {"5": "1"}) == pytest.approx(posterior.marginal(5)[1])
    assert marginals or engine == "elimination"
    *parts, _, _ = rows_of(steps[-1]["sheets"][0])
    assert math.log(math.prod(x for _, x in parts)) == pytest.approx(posterior.log_z())


@needs_data
def test_an_engine_that_does_not_fit_has_a_reason_in_the_pictures_terms():
    explorer = viz.explore(fg.read(DATA / "bnlearn" / "asia.bif.gz"))
    found = ask(explorer, "step", findings=[], engine="tree", place=0, view="network")
    assert found["step"]["engine"] == "shafer-shenoy"
    assert [name for name, why in found["obstacles"].items() if why] == ["chain", "tree"]
    assert found["obstacles"]["tree"].endswith("'smoke' - 'bronc' - 'dysp' - 'either' - 'lung'")
