import copy
import enum
import itertools
import math
from collections import Counter
from fractions import Fraction
from functools import partial

import numpy as np
import pytest
from scipy import stats

import factorgraph as fg
from factorgraph import models, viz
from factorgraph.graph.factor_graph import factor_store
from factorgraph.models.programs import possibility
from factorgraph.models.programs.domains import UNDEFINED

DIE = range(1, 7)
approx = pytest.approx


@pytest.fixture
def m():
    return models.Program()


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


def test_a_function_may_raise_where_its_labels_cannot_occur(m):
    x = m.draw(range(3), name="x")
    y = (x + 1).named("y")
    ratio = m.apply(lambda a, b: 6 // (b - a), x, y, name="ratio")
    assert m.distribution(m.sum(ratio, x) * 2).expectation() == approx(14)
    assert UNDEFINED not in m.distribution(ratio)
    assert m.infer().marginal("ratio").expectation() == approx(6)
    assert fg.infer(m.graph.do({"y": 1})).marginal("ratio")[UNDEFINED] == approx(1 / 3)

    with pytest.raises(
        fg.ModelError, match=r"6 // x: it raised ZeroDivisionError.*x is 0"
    ) as caught:
        6 // x
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    m.observe(x != 0)
    assert m.distribution(6 // x).expectation() == approx(4.5)
    assert m.probability(m.flip(m.apply(lambda a: next(iter([0.5] * a)), x))) == approx(0.5)
    assert m.distribution(m.draw(range, x)).expectation() == approx(0.25)


def test_an_edit_that_makes_an_undefined_value_possible_is_an_error(m):
    inverse = 1 / m.draw({0: 0, 2: 1}, name="x")
    m.graph.replace_factor("x", [0.5, 0.5])
    with pytest.raises(fg.ModelError, match="may be undefined"):
        m.distribution(inverse)


def test_checking_that_stays_near_the_function(m, calls):
    x = m.draw(range(3))
    m.observe(x != 0)
    variables = calls(possibility.FactorGraph, "add_variable")
    for _ in range(100):
        6 // x
        m.observe((y := m.draw(range(3))) != x)
        m.apply(lambda a, b: 1 / (a - b), x, y)
    assert len(variables) < 200 * 16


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
def test_a_mistake_shows_in_a_program_too_wide_to_check(m, monkeypatch):
    monkeypatch.setattr(possibility, "infer", partial(fg.infer, work_limit=1e6))
    reached = {(0, 0): True}
    for i, j in list(itertools.product(range(16), repeat=2))[1:]:
        before = [reached[at] for at in [(i - 1, j), (i, j - 1)] if at in reached]
        reached[i, j] = m.flip(m.where(m.any(before), 0.9, 0))
    with pytest.raises(fg.ModelError, match=r"from 0 to 1, not 2.*too wide to tell"):
        m.flip(reached[15, 15] * 2)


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


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("m.draw({'a': 1, 'b': -1})", "weight of 'b' is negative"),
        ("m.draw({'a': math.nan, 'b': 1})", "finite number"),
        ("m.draw({'a': '1'})", "finite number"),
        ("m.draw({'a': 1e308, 'b': 1e308})", "more than a float"),
        ("m.draw([])", "is empty"),
        ("m.draw({'a': 0})", "all its weights are 0"),
        ("m.draw(lambda n: range(n - 1), x)", "is empty, where x is 1"),
        ("m.draw(lambda n: 'heads', x)", "a list of labels"),
        ("m.draw(1, 6)", "one list"),
        ("x == {1, 2}", "isin"),
        ("m.sum(x, [x])", "TypeError"),
        ("m.max(x, [x])", "can't be a label"),
        ("m.where(x, (x, 1), 0)", "tuple of values"),
        ("m.draw(6)", "a list of labels"),
        ("m.draw([1, 2], x)", "must be a function"),
        ("m.draw([[1], [2]])", "can't be a label"),
        ("m.draw([math.nan])", "NaN"),
        ("m.draw(stats.poisson(3))", "not finite"),
        ("m.draw(stats.uniform())", "discrete"),
        ("m.draw(stats.binom)", "each parameter"),
        ("m.draw(range(10**30))", "1,000,000 states"),
        ("m.draw(itertools.count())", "1,000,000 states"),
        ("m.draw(stats.randint(0, 10**12))", "1,000,000 states"),
        ("m.flip(1.5)", "from 0 to 1"),
        ("m.flip(x)", "from 0 to 1, not 2, where x is 2"),
        ("m.flip(name='x')", "already a value named 'x'"),
        ("m.flip(name=1.5)", "name"),
        ("wide.named('x')", "already"),
        ("m.weight(lambda n: n - 2, x)", "negative: -1, where x is 1"),
        ("m.weight(math.inf)", "finite"),
        ("x + foreign", "another program"),
        ("m.sum(x, foreign)", "another program"),
        ("m.observe(foreign)", "another program"),
        ("m.distribution(foreign)", "another program"),
        ("m.infer().marginal(x)", r"pass its \.name"),
        ("m.distribution(3)", "one or more values"),
        ("m.observe(x)", "no condition"),
        ("m.observe('x')", "a condition is a value"),
        ("m.apply(max, wide, wide2, x)", "would be called"),
        ("m.max([])", "one or more"),
        ("m.max(x, word)", "TypeError"),
        ("m.sum({'a': x})", "not a dict"),
        ("x + 'a'", "TypeError"),
        ("m.apply(lambda n: n + x, x)", "pass it as an argument"),
        ("m.apply(lambda n: m.flip(), x)", "pass it as an argument"),
        ("m.apply(lambda n: x, x)", "can't be a label"),
        ("x.isin('abc')", "list of labels"),
        ("1 if x else 0", r"m\.where"),
        ("x and x", "& | ~"),
        ("x in {1, 2}", "isin"),
        ("[0, 1][x]", r"m\.apply"),
        ("math.sqrt(x)", r"m\.apply"),
        ("list(x)", "tuples"),
        ("1 in x", r"m\.apply"),
    ],
)
def test_a_mistake_is_an_error_at_its_line_and_changes_nothing(m, line, message):
    names = {"x": m.draw(DIE, name="x"), "foreign": models.Program().flip(), "word": m.draw("ab")}
    names |= {"wide": m.draw(range(2000)), "wide2": m.draw(range(2000))}
    before = list(m.graph.variables), len(m.graph.factors)
    with pytest.raises(fg.FactorGraphError, match=message):
        eval(line, globals() | names | {"m": m})
    assert (list(m.graph.variables), len(m.graph.factors), m.evidence) == (*before, {})
    assert m.probability(names["x"] > 4) == approx(1 / 3)


def test_a_derived_value_with_too_many_states_is_refused(m):
    high, low = m.draw(range(0, 1100**2, 1100)), m.draw(range(1100))
    for add in (lambda: high + low, lambda: m.sum(high, low)):
        with pytest.raises(fg.TooExpensive, match="1,000,000 states"):
            add()
    assert len(m.graph.variables) == 2


def test_pythons_own_max_names_ours_and_a_program_is_not_copied(m):
    with pytest.raises(TypeError, match=r"m\.max"):
        max(m.draw(DIE), m.draw(DIE))
    with pytest.raises(TypeError, match="its graph and evidence can"):
        copy.deepcopy(m)
