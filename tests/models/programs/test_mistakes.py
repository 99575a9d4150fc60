"""Functions that raise, and the errors of programs."""

import copy
import itertools
import math
from functools import partial

import pytest
from scipy import stats

import factorgraph as fg
from factorgraph import models
from factorgraph.models.programs import possibility
from factorgraph.models.programs.domains import UNDEFINED

DIE = range(1, 7)
approx = pytest.approx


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
def test_a_mistake_shows_in_a_program_too_wide_to_check(m, monkeypatch):
    monkeypatch.setattr(possibility, "infer", partial(fg.infer, work_limit=1e6))
    reached = {(0, 0): True}
    for i, j in list(itertools.product(range(16), repeat=2))[1:]:
        before = [reached[at] for at in [(i - 1, j), (i, j - 1)] if at in reached]
        reached[i, j] = m.flip(m.where(m.any(before), 0.9, 0))
    with pytest.raises(fg.ModelError, match=r"from 0 to 1, not 2.*too wide to tell"):
        m.flip(reached[15, 15] * 2)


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
        eval(line, {"itertools": itertools, "math": math, "stats": stats, "m": m} | names)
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


@pytest.mark.heavy
def test_a_draw_with_too_many_entries_is_refused_before_all_its_rows_are_made(m):
    asked = []
    with pytest.raises(fg.TooExpensive, match="past the limit of 20,000,000"):
        m.draw(lambda n: asked.append(n) or [0] * 10**6, m.draw(range(1000)))
    assert (len(asked), len(m.graph.variables)) == (21, 1)
