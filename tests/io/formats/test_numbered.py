"""UAI models and evidence, and libDAI: the formats whose variables and states are integers."""

import math

import numpy as np
import pytest

import factorgraph as fg
from support.network_files import GARDEN, as_bif, read_as

UAI = "MARKOV\n2\n2 3\n1\n2 0 1\n6\n1 2 3\n4 5 6\n"
DAI = "1\n\n2\n8 4\n2 3\n3\n0 1\n1 2\n4 5\n"


def table(graph, f=0):
    return np.exp(graph.factors[f].log_table)


@pytest.mark.parametrize(
    "text", [UAI, UAI.replace(" ", "\t").replace("\n", "\r\n"), "# a\n" + UAI.replace("\n", "#1\n")]
)
def test_in_uai_the_last_variable_varies_fastest(tmp_path, text):
    graph = read_as(tmp_path, "m.uai", text)
    assert {name: v.states for name, v in graph.variables.items()} == {0: (0, 1), 1: (0, 1, 2)}
    assert table(graph) == pytest.approx(np.array([[1, 2, 3], [4, 5, 6]]))


def test_uai_scopes_unsorted_repeated_or_empty_and_variables_trivial_or_lone(tmp_path):
    text = "MARKOV 4  2 2 1 5  4  2 1 0  2 1 0  0  1 2   4 1 2 3 4  4 1 1 1 0  1 7  1 3"
    posterior = fg.infer(read_as(tmp_path, "m.uai", text))
    assert posterior.log_z() == pytest.approx(math.log(6 * 7 * 3 * 5))
    assert list(posterior.marginal(0)) == pytest.approx([4 / 6, 2 / 6])


def test_uai_entries_may_be_extreme(tmp_path):
    graph = read_as(tmp_path, "m.uai", "MARKOV 1 3 1 1 0 3 1e-100 1E+101 0e-400")
    assert graph.factors[0].log_table / math.log(10) == pytest.approx([-100, 101, -np.inf])


def test_uai_bayes_is_taken_as_written_and_records_its_arrows(tmp_path):
    graph = read_as(tmp_path, "m.uai", "BAYES 2 2 2 2 2 1 0 1 1  4 1 2 3 4  2 1 1")
    assert fg.infer(graph).log_z() == pytest.approx(math.log(10))
    assert [(f.name, f.attrs["child"]) for f in graph.factors] == [("0", 0), ("1", 1)]


def test_an_lg_file_holds_natural_logarithms(tmp_path):
    graph = read_as(tmp_path, "m.LG", "MARKOV 1 3 1 1 0 3 -2000 1.5 -inf")
    assert graph.factors[0].log_table.tolist() == [-2000, 1.5, -np.inf]


def test_in_libdai_the_first_variable_varies_fastest_and_the_rest_is_zero(tmp_path):
    graph = read_as(tmp_path, "m.fg", "# a comment\n" + DAI)
    assert list(graph.variables) == [4, 8]
    assert graph.factors[0].scope == (8, 4)
    assert table(graph) == pytest.approx(np.array([[1, 0, 5], [2, 0, 0]]))


@pytest.mark.parametrize(
    ("name", "text", "line", "cause"),
    [
        ("m.uai", "", 1, "expected MARKOV or BAYES"),
        ("m.uai", UAI.replace("2 3\n1", "2 0\n1"), 3, "state counts, found 0"),
        ("m.uai", UAI.replace("2 0 1", "2 0 2"), 5, "from 0 to 1 for the scope of factor 0"),
        ("m.uai", UAI.replace("2 0 1", "2 0 0.5"), 5, "found 0.5"),
        ("m.uai", UAI.replace("2 0 1", "2 0 0"), 5, "variable 0 twice"),
        ("m.uai", UAI.replace("\n6\n", "\n5\n"), 6, "claims 5 entries where 6 are due"),
        ("m.uai", UAI.replace("5 6", "5"), 8, "ends after 5 of the 6 numbers"),
        ("m.uai", UAI.replace("5", "-5"), 8, "not negative, found '-5'"),
        ("m.uai", UAI.replace("5", "5e-400"), 8, "too small"),
        ("m.uai", UAI + "\n7", 10, "goes on after the last table"),
        ("m.lg", UAI.replace("5", "inf"), 8, "found 'inf'"),
        ("m.fg", DAI.replace("4 5", "6 5"), 9, "entry 6 in a table indexed from 0 to 5"),
        ("m.fg", DAI.replace("4 5", "1 5"), 9, "entry 1 twice"),
        ("m.fg", DAI.replace("8 4", "4 4"), 4, "variable 4 twice"),
        ("m.fg", "2" + DAI[1:] + "\n1\n8\n3\n0\n", 13, "3 states in factor 1, but 2 before"),
        ("m.fg", "2" + DAI[1:], 9, "ends before the scope size of factor 1"),
    ],
)
def test_an_inconsistent_file_gets_its_line_and_cause(tmp_path, name, text, line, cause):
    with pytest.raises(fg.FormatError) as caught:
        read_as(tmp_path, name, text)
    assert cause in caught.value.cause
    assert caught.value.line == line


def test_a_line_is_found_deep_in_a_long_file(tmp_path):
    text = "MARKOV 1 400000 1 1 0 400000\n" + "0.125\n" * 399_998 + "-1\n1\n"
    with pytest.raises(fg.FormatError, match="line 400000: entries must be"):
        read_as(tmp_path, "m.uai", text)


def evidence(folder, text, graph=None):
    (folder / "m.uai.evid").write_text(text)
    return fg.read_evidence(folder / "m.uai.evid", graph or read_as(folder, "m.uai", UAI))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2 1 2 0 1", {1: 2, 0: 1}),
        ("2\n1 2\n0 1\n", {1: 2, 0: 1}),
        ("1 1 0", {1: 0}),
        ("1\n2 1 2 0 1\n", {1: 2, 0: 1}),
        ("1\n1 1 0\n", {1: 0}),
        ("1\n0\n", {}),
        ("0", {}),
        ("0\n2 0\n", {}),
    ],
)
def test_evidence_dialects(tmp_path, text, expected):
    assert evidence(tmp_path, text) == expected


def test_evidence_positions_become_names_and_labels(tmp_path):
    graph = read_as(tmp_path, "m.bif", as_bif(GARDEN))
    assert evidence(tmp_path, "1 1 2", graph) == {"saison": "autre"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "ends before"),
        ("2 0 1", "ends before the variable of observation 2"),
        ("1 2 0", "from 0 to 1 for the variable"),
        ("1 0 2", "state of variable 0"),
        ("2 0 0 0 1", "two states"),
        ("1 0 0 1 1", "goes on"),
        ("2\n1 0 1\n0\n", "holds 2 cases"),
    ],
)
def test_bad_evidence_is_refused(tmp_path, text, cause):
    with pytest.raises(fg.FormatError, match=cause):
        evidence(tmp_path, text)


def test_a_line_that_starts_with_c_is_no_comment_in_libdai(tmp_path):
    (tmp_path / "m.fg").write_text("1\n1\n0\n2\n1\n0 1\ncorrupt 5")
    with pytest.raises(fg.FormatError, match="line 7: expected a number, found 'corrupt'"):
        fg.read(tmp_path / "m.fg")
