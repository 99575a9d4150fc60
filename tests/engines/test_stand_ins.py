"""An engine that has only some queries is usable everywhere, with no other code knowing of it."""

import ast
import dataclasses
import itertools
import pickle

import numpy as np
import pytest

import factorgraph as fg
from factorgraph.engines import ENGINES
from factorgraph.engines.answers import Beliefs, Best
from factorgraph.engines.base import Engine
from factorgraph.util.checks import Rule, option
from support import ROOT
from support.brute import Brute
from support.graphs import flat_marginals, grid

SEEN = {(0, 0): 1}


class Listing(Engine):
    """Has no query of its own."""

    def __init__(self, problem):
        super().__init__(problem)
        self.order = problem.pruned.variables
        self.width, self.operations, self.peak_bytes = len(self.order) - 1, 100.0, 100.0

    def scored(self, evidence):
        sizes = zip(evidence.states, self.frozen.sizes, strict=True)
        for states in map(
            np.array, itertools.product(*([s] if s >= 0 else range(n) for s, n in sizes))
        ):
            yield self.frozen.log_score(states, evidence.log_weights), states


class OnlySums(Listing):
    name = "only-sums"

    def log_z(self, evidence):
        return float(np.logaddexp.reduce([score for score, _ in self.scored(evidence)]))


class OnlyBest(Listing):
    name = "only-best"

    def map(self, evidence):
        return Best(max(self.scored(evidence), key=lambda pair: pair[0])[1])


class Guess(Listing):
    name = "guess"
    exact = False
    estimate_name = "a guess"

    @dataclasses.dataclass(frozen=True)
    class Options:
        hunch: float = option(0.0, Rule(lambda x: isinstance(x, float), "a float"))

    def marginals(self, evidence, variables=None):
        return Beliefs(self.options.hunch, (1 / self.frozen.sizes).repeat(self.frozen.sizes))


@pytest.fixture(autouse=True)
def _registered(monkeypatch):
    for engine in (OnlySums, OnlyBest, Guess):
        monkeypatch.setitem(ENGINES, engine.name, engine)


@pytest.mark.parametrize("engine", ["only-sums", "only-best"])
def test_an_exact_engine_gets_stand_ins_for_what_it_lacks(engine):
    graph = grid(2, 3)
    brute, pair = Brute(graph, SEEN), [(0, 2), (1, 0)]
    posterior = fg.infer(graph, SEEN, engine=engine)
    for each in (posterior, pickle.loads(pickle.dumps(posterior))):
        assert each.plan.engine == engine
        assert each.log_z() == pytest.approx(brute.log_z)
        assert flat_marginals(each) == pytest.approx(flat_marginals(fg.infer(graph, SEEN)))
        assert each.map().log_score == pytest.approx(brute.scores[0])
        assert [best.log_score for best in each.top_k(2)] == pytest.approx(brute.scores[:2])
        assert np.asarray(each.joint(pair)) == pytest.approx(brute.joint(pair))
        assert each.entropy() == pytest.approx(brute.entropy())
    batch = fg.plan(graph, engine=engine).infer_batch([SEEN])
    assert batch.marginal((1, 1))[0] == pytest.approx(brute.joint([(1, 1)]))
    with pytest.raises(fg.EngineError, match="no messages to trace"):
        posterior.trace()


def test_compare_reports_only_what_an_engine_does_itself():
    report = fg.compare(grid(2, 2), map=True)
    rows = {row.name: row for row in report.rows}
    assert report.agree
    assert "guess" not in rows
    assert rows["only-sums"].log_z == pytest.approx(rows["hugin"].log_z)
    assert rows["only-best"].map_log_score == pytest.approx(rows["hugin"].map_log_score)
    assert rows["only-sums"].map_log_score is rows["only-best"].log_z is None


def test_an_approximate_engine_has_its_own_options_and_words_and_no_stand_in():
    posterior = fg.infer(grid(2, 2), engine="guess", hunch=3.0)
    assert (posterior.log_z(), posterior.exact) == (3, False)
    assert "log Z is a guess" in repr(posterior)
    assert "log Z is a guess" in str(fg.compare(grid(2, 2), engines=["guess"]))
    with pytest.raises(fg.EngineError, match="map needs an exact engine"):
        posterior.map()
    with pytest.raises(fg.ModelError, match="hunch must be a float"):
        fg.infer(grid(2, 2), engine="guess", hunch="3")


def test_no_code_outside_the_engines_compares_with_an_engines_name():
    """Kinds of layout and of picture are also called "chain" and "tree", so the subject counts."""
    found = []
    for path in (p for top in ("factorgraph", "models", "viz") for p in (ROOT / top).rglob("*.py")):
        if "engines" in path.relative_to(ROOT).parts:
            continue
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Compare):
                words = {each.value for each in ast.walk(node) if isinstance(each, ast.Constant)}
                about_engines = "engine" in ast.unparse(node) or not words & {"chain", "tree"}
                if words & ENGINES.keys() and about_engines:
                    found.append(f"{path.name}: {ast.unparse(node)}")
    assert found == []
