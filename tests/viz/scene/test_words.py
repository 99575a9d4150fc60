import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from factorgraph.viz.mpl.text import measure
from factorgraph.viz.scene.words import distinct, estimate, probability

INCOMES = ["income 10000-19999 euro", "income 20000-29999 euro"]


@pytest.mark.parametrize(
    ("p", "text"),
    [
        *[(0.0003, ".00030"), (0.0041, ".0041"), (0.16, ".16"), (0.0996, ".10"), (3e-7, "3.0e-7")],
        *[(0, "0"), (1, "1"), (0.9999, ">.99"), (1e-200, "<1e-99"), (1.5e-20, "1.5e-20")],
    ],
)
def test_a_probability_has_two_significant_digits(p, text):
    assert probability(p) == text


def test_labels_grow_only_if_they_would_read_alike():
    assert distinct([INCOMES[0], "none"], 14) == ["income …9 euro", "none"]
    assert distinct(INCOMES, 14) == INCOMES
    assert distinct([f"{'a' * 50}{i}{'z' * 50}" for i in (1, 2)], 14) == ["…aaa1zzz…", "…aaa2zzz…"]
    assert distinct([1, "1"], 14) == ["1", "'1'"]


@given(st.lists(st.text("ab\n", max_size=60) | st.integers(), unique=True), st.integers(3, 14))
def test_different_labels_never_read_alike(labels, most):
    assert len({*distinct(labels, most)}) == len(labels)


def test_the_estimate_has_room_for_a_wide_font():
    for char in string.printable[:94]:
        real = measure(char * 40, 10)[0] / 1.06  # without the allowance for hinting
        assert 0.97 * real <= estimate(char * 40, 10)[0] <= 1.7 * real, char
