"""Programs whose tables are large enough to be inlined, or kept as lists."""

import itertools
from collections import Counter

import numpy as np
import pytest

import factorgraph as fg
from factorgraph.graph.factor_graph import factor_store

DIE = range(1, 7)
approx = pytest.approx


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("start", "has_ended", "moves"),
    [(0, lambda x: x >= 500, DIE), (5, lambda x: (x == 0) | (x == 10), [-1, 1])],
)
def test_a_long_game_has_small_tables(m, start, has_ended, moves):
    place, chances = start, {start: 1.0}
    for _ in range(150):
        place = m.where(has_ended(place), place, place + m.draw(moves))
        before, chances = chances, Counter()
        for (at, p), move in itertools.product(before.items(), moves):
            chances[at if has_ended(at) else at + move] += p / len(moves)
    assert factor_store(m.graph).values.size < 2e6
    assert {at: p for at, p in m.distribution(place).items() if p} == approx(chances)


@pytest.mark.parametrize("size", [6, 200])
def test_an_intervention_reaches_later_values_or_is_refused(m, size):
    dose = m.draw(range(size))
    level, twice = (2 * dose).named("level"), 2 * dose
    high, also = dose + level > 5, dose + twice > 5
    assert m.probability(high) == approx(m.probability(also)) == approx(1 - 2 / size)
    assert fg.infer(m.graph.do({"level": 10})).marginal(high.name)[True] == approx(1)
    if size < 30:
        assert fg.infer(m.graph.do({twice.name: 10})).marginal(also.name)[True] == approx(1)
    else:
        with pytest.raises(fg.ModelError, match="name it before it is used"):
            m.graph.do({twice.name: 10})


def test_a_polynomial_costs_what_its_draws_do(m):
    x, y = m.draw(range(100)), m.draw(range(100))
    assert m.distribution(x * y + (x * x + y * y)).expectation() == approx(49.5**2 + 2 * 3283.5)


@pytest.mark.heavy
def test_large_sums_stay_sparse_on_cycles_too(m):
    a, b = m.draw(range(1000)), m.draw(range(1000))
    total, gap, _ = a + b, a - b, a * b
    small = {"memory_limit": 2**30, "work_limit": 2e9}
    assert m.infer(**small).marginal(total.name)[999] == approx(0.001)
    m.observe(gap > 900)
    pairs = [(x, y) for x in range(901, 1000) for y in range(x - 900)]
    posterior = m.infer(**small)
    assert posterior.marginal(total.name).variance() == approx(np.var(np.sum(pairs, axis=1)))
    assert posterior.joint([a.name, total.name])[950, 960] == approx(1 / len(pairs))
    drawn = posterior.sample(20, seed=0)
    assert (drawn[a.name] + drawn[b.name] == drawn[total.name]).all()


@pytest.mark.heavy
def test_a_random_walk_lists_only_its_steps(m):
    place = m.draw([0])
    for _ in range(300):
        place = m.draw(lambda x: [x - 1, x + 1], place)
    assert factor_store(m.graph).values.size < 300**2 * 3
    assert m.distribution(place).variance() == approx(300)
    assert m.infer().sample(2000, seed=0)[place.name].var() == approx(300, rel=0.15)
