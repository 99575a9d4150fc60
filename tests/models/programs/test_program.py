"""What programs can say, and what their graphs can do."""

import enum
import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

import factorgraph as fg
from factorgraph import models, viz
from factorgraph.graph.factor_graph import factor_store

DIE = range(1, 7)
approx = pytest.approx


def as_dict(table):
    return dict(table.items())


def monty_hall(m):
    car, pick = m.draw([1, 2, 3], name="car"), m.draw([1, 2, 3])
    opened = m.draw(
        lambda c, p: [d for d in (1, 2, 3) if d not in (c, p)], car, pick, name="opened"
    )
    m.observe((pick == 1) & (opened == 3))
    return car


def test_monty_hall(m):
    assert m.probability(monty_hall(m) == 2) == approx(2 / 3)
    assert m.evidence == {"(draw#1 == 1) & (opened == 3)": True}
    assert m.infer(engine="hugin").marginal("car")[2] == approx(2 / 3)
    assert repr(m) == "Program(7 values, 1 observed)"


def test_its_graph_is_an_ordinary_bayesian_network(m, tmp_path):
    monty_hall(m)
    graph, evidence = m.graph, m.evidence
    assert fg.compare(graph, evidence).agree
    assert graph.independent("car", "draw#1")
    assert not graph.independent("car", "draw#1", given="opened")
    assert fg.infer(graph.do({"opened": 3}), evidence).marginal("car")[2] == approx(1 / 3)
    with pytest.warns(fg.FactorGraphWarning, match="names or states were changed"):
        fg.write(graph, tmp_path / "monty.bif")
    assert len(fg.read(tmp_path / "monty.bif").variables) == 6
    dot = viz.to_dot(graph)
    assert "draw#1 == 1" in dot
    assert "function" not in dot


def test_dice_given_their_maximum(m):
    dice = [m.draw(DIE) for _ in range(10)]
    m.observe(m.max(dice) == 5)
    total = m.distribution(m.sum(dice))
    ways = {n: np.polynomial.polynomial.polypow([0] + [1] * n, 10) for n in (4, 5)}
    ways[5][:41] -= ways[4]
    assert np.asarray(total)[:41] == approx(ways[5][10:] / (5**10 - 4**10))
    assert total.expectation(lambda x: x > 30) == approx(ways[5][31:].sum() / (5**10 - 4**10))


class Suit(enum.Enum):
    HEARTS, SPADES = 1, 2


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"sun": 7, "rain": 3}, {"sun": 0.7, "rain": 0.3}),
        ([3, 1, 1, 1], {3: 0.25, 1: 0.75}),
        ("HT", {"H": 0.5, "T": 0.5}),
        ({"b", "a"}, {"a": 0.5, "b": 0.5}),
        (Suit, {Suit.HEARTS: 0.5, Suit.SPADES: 0.5}),
        (np.arange(2), {0: 0.5, 1: 0.5}),
        (iter([None, (1, 2)]), {None: 0.5, (1, 2): 0.5}),
        ({0: Fraction(1, 3), 1: Fraction(1), 2: 0}, {0: 0.25, 1: 0.75, 2: 0}),
        ({0: 1e-320, 1: 1e-320}, {0: 0.5, 1: 0.5}),
        (stats.binom(2, 0.5), {0: 0.25, 1: 0.5, 2: 0.25}),
        (stats.randint(-1, 1, loc=3), {2: 0.5, 3: 0.5}),
        (stats.rv_discrete(values=([0.5, 7], [0.25, 0.75])), {0.5: 0.25, 7: 0.75}),
    ],
)
def test_a_draw_takes_any_form_of_distribution(m, options, expected):
    found = as_dict(m.distribution(m.draw(options)))
    assert found == approx(expected)
    assert list(found) == list(expected)


def test_a_flips_chance_may_be_a_function_as_in_the_burglary_network(m):
    burglary, quake = m.flip(0.001), m.flip(0.002)
    rings = {(1, 1): 0.95, (1, 0): 0.94, (0, 1): 0.29, (0, 0): 0.001}
    alarm = m.flip(lambda *causes: rings[causes], burglary, quake)
    m.observe(m.flip(m.where(alarm, 0.9, 0.05)) & m.flip(m.where(alarm, 0.7, 0.01)))
    assert m.probability(burglary) == approx(0.284, abs=5e-4)  # Russell and Norvig's answer


def test_values_may_stand_among_a_draws_labels_or_weights(m):
    p, die = m.draw([0.25, 0.5]), m.draw(DIE)
    assert m.probability(m.draw({"a": p, "b": 1 - p}) == "a") == approx(0.375)
    assert m.distribution(m.draw([die, 10])).expectation() == approx(6.75)


@pytest.mark.parametrize(
    "expression",
    [
        *("x - x", "-x", "+x", "abs(x - 3)", "~x", "2**x", "x**2", "7 / x", "7 // x", "7 % x"),
        *("10 - x", "x & 3", "3 | x", "1 ^ x", "x * 2**40 * x * 2**40", "np.int64(2) * x"),
        *(
            "1 << x",
            "x >> 1",
            "3 < x",
            "round(x / 4)",
            "round(x / 7, 1)",
            "x != 2",
            "(x * 'ab')[x]",
            "(x * 'ab')[1:3]",
            "0.1 * x + 0.2",
        ),
    ],
)
@pytest.mark.parametrize("size", [6, 300])
def test_an_operator_does_what_it_does_in_python(m, expression, size):
    labels = range(1, size + 1)
    found = as_dict(m.distribution(eval(expression, {"x": m.draw(labels), "np": np})))
    results = [eval(expression, {"x": x, "np": np}) for x in labels]
    assert {k: p for k, p in found.items() if p} == approx(
        {each: results.count(each) / size for each in results}
    )


def test_conditions_negate_and_tuples_unpack(m):
    coin, (rank, suit) = m.flip(0.3), m.draw(list(itertools.product(DIE, "ab")))
    assert as_dict(m.distribution(~coin)) == approx({False: 0.3, True: 0.7})
    assert m.probability(rank.isin([1, 2]) & (suit == "a")) == approx(1 / 6)
    assert m.probability(rank.isin(range(10**12))) == approx(1)
    assert as_dict(m.distribution(~m.draw([0, 1]))) == {-2: 0.5, -1: 0.5}


def test_reductions_take_any_number_of_values_and_constants(m):
    die = m.draw(DIE)
    assert m.distribution(m.sum(die, die, 3)).expectation() == approx(10)
    assert m.distribution(m.max(x for x in (die, 5))).states == ((5, 6),)
    assert [m.distribution(f([])).argmax().popitem()[1] for f in (m.sum, m.all, m.any)] == [0, 1, 0]
    assert m.probability(m.any(m.flip(0.001) for _ in range(500))) == approx(1 - 0.999**500)
    bits = m.apply(lambda *labels: labels, m.flip(), m.flip())
    assert (m.probability(m.any(bits)), m.probability(m.all(bits))) == approx((0.75, 0.25))
    a, b, c = (m.draw([x]) for x in (0.1, 0.2, 0.3))
    assert m.probability(m.sum(c, b, a) == c + b + a) == 1
    assert m.probability(m.min(m.draw("abc"), m.draw("bc")) == "c") == approx(1 / 6)


def test_a_value_is_named_by_its_expression_until_it_is_given_a_name(m):
    a, b = m.draw(DIE, name="a"), m.draw(DIE)
    total, again = a + b, a + b
    assert [x.name for x in (total, again, -total * 2)] == [
        *("a + draw#1", "a + draw#1 #2", "(-(a + draw#1)) * 2"),
    ]
    m.observe(seven := total == 7)
    before, order = m.infer(), list(m.graph.variables)
    assert total.named("s") is total
    seven.named(("is", 7))
    assert list(m.graph.variables) == [*order[:2], "s", *order[3:-1], ("is", 7)]
    assert m.graph.factor("s").attrs["child"] == "s"
    assert m.evidence == {("is", 7): True}
    assert m.infer().marginals()["s"][7] == before.marginal("a + draw#1")[7] == approx(1)
    assert repr(m.max(total, a)).startswith("Value('max(s, a)', [2, 3,")
    for _ in range(200):
        a = a * 1
    assert len(a.name) < 50


def test_a_function_is_called_afresh_and_equal_tables_are_stored_once(m):
    x, shifted = m.draw(DIE), []

    def shift(label):
        return label + len(shifted)

    for _ in range(3):
        shifted.append(m.apply(shift, x))
    assert [m.distribution(each).expectation() for each in shifted] == approx([3.5, 4.5, 5.5])
    stored = factor_store(m.graph).values.size
    for _ in range(50):
        m.apply(lambda label: label, m.draw(list(DIE)))
    assert factor_store(m.graph).values.size == stored


def test_tables_that_are_stored_once_are_edited_and_learned_apart(m):
    a = m.flip(0.5, name="a")
    m.graph.replace_factor("a", [0.25, 0.75])
    b, c = m.flip(0.5, name="b"), m.flip(0.5, name="c")
    m.graph.replace_factor("b", [0.9, 0.1])
    d = m.flip(0.5, name="d")
    m.graph.replace_factor("c", [0.8, 0.2])
    assert list(map(m.probability, (a, b, c, d))) == approx([0.75, 0.1, 0.2, 0.5])

    other = models.Program()
    sky, _ = other.flip(name="sky"), other.flip(name="bus")
    other.flip(other.where(sky, 0.6, 0.1), name="late")
    rows = [(1, 0, 1), (1, 0, 0), (1, 1, 0), (0, 0, 1)]
    rows = [dict(zip(["sky", "bus", "late"], row, strict=True)) for row in rows]
    fitted = models.fit_tables(other.graph, rows).graph
    assert fg.infer(fitted).marginal_array(["sky", "bus"])[:, 1] == approx([0.75, 0.25])
    assert fg.infer(fitted, {"sky": True}).marginal("late")[True] == approx(1 / 3)


def test_weights_are_soft_observations(m):
    die = m.draw(DIE)
    m.weight(lambda x: x, die)
    m.weight(m.where(die == 6, 0, 2))
    m.weight(3)
    assert m.distribution(die).expectation() == approx(55 / 15)
    assert m.infer().log_z() == approx(math.log(15))


@pytest.mark.parametrize("condition", [lambda x: x > 6, lambda x: False, lambda x: x * 0])
def test_an_observation_of_probability_zero_makes_queries_raise(m, condition):
    die = m.draw(DIE)
    m.observe(condition(die))
    with pytest.raises(fg.ImpossibleEvidence):
        m.distribution(die)
