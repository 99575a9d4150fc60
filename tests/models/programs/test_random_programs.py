"""Seeded random programs, against enumerating their draws in plain Python."""

import math
import operator
import pickle
import random
from collections import Counter

import pytest

import factorgraph as fg
from factorgraph import models
from factorgraph.io.formats import json_graph
from factorgraph.models.programs import domains, inlining
from support.costs import JOINS, costs_with

OPERATORS = "add sub mul floordiv mod truediv eq ne lt le gt ge and_ or_ xor"
BINARY = [getattr(operator, name) for name in OPERATORS.split()]
FOLDS = {"sum": sum, "max": max, "min": min, "all": all, "any": any}
MOST_RUNS = 300


class Twins:
    """A program, and each of its runs as the labels of its values so far, with a weight."""

    def __init__(self, seed):
        self.rng, self.m = random.Random(seed), models.Program()
        self.values, self.runs = [], [((), 1.0)]
        self.draw()

    def operands(self, count):
        """Places of values, which may repeat, and now and then a constant in a list."""
        rng = self.rng
        places = [rng.randrange(len(self.values)) for _ in range(count)]
        return places[:1] + [[rng.randint(-2, 3)] if rng.random() < 0.3 else i for i in places[1:]]

    def step(self, operands, build, outcomes, adds=True):
        """`outcomes` gives each (label, chance) from the operands' labels."""

        def among(things):
            return [things[i] if isinstance(i, int) else i[0] for i in operands]

        try:
            runs = [
                ((*labels, label) if adds else labels, weight * chance)
                for labels, weight in self.runs
                for label, chance in outcomes(*among(labels))
                if chance
            ]
        except (ArithmeticError, TypeError):
            runs = None
        before = len(self.m.graph.factors), self.m.evidence
        try:
            value = build(*among(self.values))
        except fg.ModelError:
            assert runs is None or not self.runs
            assert (len(self.m.graph.factors), self.m.evidence) == before
            return
        assert runs is not None
        self.runs = runs
        self.values += [value] * adds

    def derive(self, operands, build, function):
        self.step(operands, build, lambda *labels: [(function(*labels), 1)])

    def draw(self):
        weights = {self.rng.randint(-2, 4): self.rng.choice([0, 1, 2.5]) for _ in range(3)} | {1: 1}
        self.step([], lambda: self.m.draw(weights), lambda: shares(weights))

    def conditional_draw(self):
        def weights(a, b):
            return {int(a) % 3: 1, 3: abs(6 // (int(a) - int(b) + 2))}

        self.step(
            self.operands(2), lambda *x: self.m.draw(weights, *x), lambda *x: shares(weights(*x))
        )

    def flip(self):
        self.derive(
            self.operands(1), lambda c: self.m.where(c, 0.25, 1), lambda c: 0.25 if c else 1
        )
        self.step([-1], self.m.flip, lambda p: [(True, p), (False, 1 - p)])
        del self.values[-2]  # Floats are kept from arithmetic, in which 1.0 and 1 would differ.
        self.runs = [((*labels[:-2], labels[-1]), weight) for labels, weight in self.runs]

    def operate(self):
        function = self.rng.choice(BINARY)
        if function is operator.truediv:
            function = lambda a, b: int(a / b)  # noqa: E731
            self.derive(self.operands(2), lambda *x: self.m.apply(function, *x), function)
        else:
            self.derive(self.operands(2)[:: self.rng.choice([1, -1])], function, function)

    def where(self):
        self.derive(self.operands(3), self.m.where, lambda c, a, b: a if c else b)

    def fold(self):
        word = self.rng.choice(list(FOLDS))
        operands = self.operands(self.rng.randint(1, 5))
        self.derive(operands, getattr(self.m, word), lambda *labels: FOLDS[word](labels))

    def observe(self):
        test = self.rng.choice([operator.ne, operator.ne, operator.le, operator.eq])
        self.derive(self.operands(2), test, test)
        self.step([-1], self.m.observe, lambda holds: [(None, holds)], adds=False)

    def weight(self):
        def weight(a, b):
            return abs(a + b) + 0.5 * (a > 0)

        build = lambda *x: self.m.weight(weight, *x)  # noqa: E731
        self.step(self.operands(2), build, lambda *x: [(None, weight(*x))], adds=False)

    def grown(self):
        drawing = [self.draw, self.draw, self.conditional_draw, self.flip]
        others = [*[self.operate] * 5, self.where, self.where, self.fold, self.fold]
        for _ in range(self.rng.randint(3, 14)):
            steps = others + [self.observe, self.weight] + drawing * (len(self.runs) < MOST_RUNS)
            self.rng.choice(steps)()
        return self

    def joint(self, places):
        found, total = Counter(), math.fsum(weight for _, weight in self.runs)
        for labels, weight in self.runs:
            key = tuple(labels[i] for i in places)
            found[key if len(key) > 1 else key[0]] += weight / total
        return pytest.approx(found, abs=1e-10)


def shares(weights):
    return [(label, weight / sum(weights.values())) for label, weight in weights.items()]


def possible(table):
    return {label: p for label, p in table.items() if p}


def check(twins, **options):
    m, values = twins.m, twins.values
    if not twins.runs:
        assert m.infer(**options).log_z() == -math.inf
        with pytest.raises(fg.ImpossibleEvidence):
            m.distribution(values[-1])
        return
    posterior = m.infer(**options)
    assert posterior.log_z() == pytest.approx(math.log(math.fsum(w for _, w in twins.runs)))
    for i, value in enumerate(values):
        assert possible(m.distribution(value)) == twins.joint([i])
        assert possible(posterior.marginal(value.name)) == twins.joint([i])
    if len(values) > 1:
        i, j = twins.rng.sample(range(len(values)), 2)
        assert possible(m.distribution(values[i], values[j])) == twins.joint([i, j])
    runs = {labels for labels, _ in twins.runs}
    for run in [m.infer(**options).map(), *m.infer(**options).sample(5, seed=0)]:
        assert tuple(run[value.name] for value in values) in runs


@pytest.mark.parametrize("seed", range(60))
def test_a_program_gives_what_its_runs_do(seed):
    twins = Twins(seed).grown()
    check(twins)
    graph, evidence = twins.m.graph, twins.m.evidence
    for stored in (
        pickle.loads(pickle.dumps(graph)),
        json_graph.parse(json_graph.render(graph), ""),
    ):
        assert fg.infer(stored, evidence).log_z() == pytest.approx(twins.m.infer().log_z())


@pytest.mark.heavy
@pytest.mark.parametrize("seed", range(60, 200))
def test_so_does_one_that_takes_the_ways_of_a_large_one(seed, in_large_forms, monkeypatch):
    monkeypatch.setattr(inlining, "_FEWEST_CELLS", 0)
    monkeypatch.setattr(domains, "_FEWEST_IN_NUMPY", 0)
    with in_large_forms(random.Random(seed)) as costs:
        check(Twins(seed).grown(), costs=costs_with(JOINS if seed % 2 else {}, base=costs))
