"""What Netica's and Ergo's files have that the other networks' files lack."""

import numpy as np
import pytest
from hypothesis import given, settings

import factorgraph as fg
from support.network_files import GARDEN, as_dne, as_ergo, assert_holds, networks, read_as


def dne(*nodes):
    return "bnet n {\n" + "".join(f"node {node} }};\n" for node in nodes) + "};\n"


ROOT = "a { states = (x, y); probs = (0.2, 0.8);"
LEVELS = "t { discrete = FALSE; levels = (-INFINITY, 0, 0, 10, 20);"


def test_notes_pictures_and_comments_are_passed_over(tmp_path):
    extra = """comment = "a; b } // c \\" \\\n\td"; /* node x { */
        visual V1 { font = font {shape= "Arial"; size= 9;}; NodeSet Node {BuiltIn = 1;}; };
        node TITLE { kind = CONSTANT; discrete = FALSE; parents = (); };
        node rain { user U1 { a = "b"; }; visual V1 { center = (324, 78); link 1 { }; };"""
    graph = read_as(tmp_path, "m.dne", as_dne(GARDEN).replace("node rain {", extra))
    assert_holds(graph, GARDEN)
    assert graph.variables["rain"].attrs == {"position": [324, 78]}


@pytest.mark.parametrize(
    ("fields", "states"),
    [
        ('states = (x, y); statetitles = ("X 1", "Y"); levels = (1, 2);', ("x", "y")),
        ('statetitles = ("X 1", "Y \\\n\tz");', ("X 1", "Y z")),
        ('statetitles = ("X", ""); levels = (5, 7);', ("5", "7")),
        ("discrete = FALSE; levels = (0, 0.5, INFINITY);", ("0 to 0.5", "0.5 to INFINITY")),
        ("discrete = TRUE; numstates = 2;", ("0", "1")),
    ],
)
def test_states_take_the_best_labels_there_are(tmp_path, fields, states):
    graph = read_as(tmp_path, "m.dne", dne(f"a {{ {fields} probs = (0.2, 0.8);"))
    assert graph.variables["a"].states == states


@pytest.mark.parametrize(
    ("node", "outputs"),
    [
        ("t { states = (p, q, r); functable = (r, #1);", [2, 1]),
        ("t { levels = (5, 7, 9); functable = (9.0, 5);", [2, 0]),
        (f"{LEVELS} functable = (-3, 0);", [0, 1]),
        (f"{LEVELS} functable = (10, 20);", [3, 3]),
    ],
)
def test_a_function_table_names_a_state_or_a_value_in_it(tmp_path, node, outputs):
    table = read_as(tmp_path, "m.dne", dne(ROOT, f"{node} parents = (a);")).factor("t").log_table
    assert np.exp(table).tolist() == np.eye(table.shape[1])[outputs].tolist()


def test_saved_findings_are_kept_and_not_applied(tmp_path):
    other = "b { states = (x, y); probs = (0.5, 0.5); likelihood = (1, 0.25);"
    text = dne(f"{ROOT} evidence = #1;", f"{LEVELS} probs = (1, 0, 0, 0); value = -4;", other)
    with pytest.warns(fg.FactorGraphWarning, match="without the file's saved findings, 'a=y'"):
        graph = read_as(tmp_path, "m.dne", text)
    evidence = {"a": "y", "t": "-INFINITY to 0"}
    assert graph.attrs == {"evidence": evidence, "likelihoods": {"b": [1, 0.25]}}
    assert fg.infer(graph).marginal("a")["y"] == pytest.approx(0.8)
    assert fg.infer(graph, **graph.attrs).marginal("b")["x"] == pytest.approx(0.8)


@pytest.mark.filterwarnings("ignore:.*saved findings")
def test_a_finding_that_fits_no_state_is_refused_only_when_it_is_applied(tmp_path):
    graph = read_as(tmp_path, "m.dne", dne(f"{LEVELS} probs = (1, 0, 0, 0); value = 99;"))
    with pytest.raises(fg.EvidenceError, match="'99'"):
        fg.infer(graph, fg.read_evidence(tmp_path / "m.dne", graph))


@pytest.mark.filterwarnings("ignore:.*saved findings")
def test_read_evidence_gives_the_findings_that_are_states_or_sets(tmp_path):
    other = "b { states = (x, y, z); likelihood = (1, 0, 1);"
    graph = read_as(tmp_path, "m.dnet", dne(f"{ROOT} evidence = y;", other))
    assert fg.read_evidence(tmp_path / "m.dnet", graph) == {"a": "y", "b": {"x", "z"}}
    with pytest.raises(fg.FormatError, match="'a', 'b', which the graph lacks"):
        fg.read_evidence(tmp_path / "m.dnet", fg.FactorGraph())
    read_as(tmp_path, "m.dne", dne(ROOT, other.replace("0, 1", "0, 0.5")))
    with pytest.raises(fg.FormatError, match="'b' is a likelihood"):
        fg.read_evidence(tmp_path / "m.dne", graph)


@pytest.mark.parametrize(
    "name", ["m.json", "m.bif", "m.xmlbif", "m.net", "m.xdsl", "m.uai", "m.fg"]
)
def test_a_writer_keeps_the_findings_or_says_that_it_cannot(tmp_path, name, recwarn):
    graph = read_as(tmp_path, "m.dne", dne(f"{ROOT} evidence = y;"))
    recwarn.clear()
    fg.write(graph, tmp_path / name)
    if name.endswith(("json", "bif")):
        assert not recwarn
        assert fg.read_evidence(tmp_path / name, graph) == {"a": "y"}
    else:
        assert "can't hold the saved findings 'a=y'" in str(recwarn.pop().message)


@pytest.mark.parametrize(
    ("fields", "rows"),
    [
        ("", [[1, 1, 1], [1, 1, 1]]),
        ("probs = ((0.5, 0.5), (0, 0));", [[1.5, 1.5, 0], [0, 0, 3]]),
        ("probs = (0.5, 0.5, 0, 0);", [[1.5, 1.5, 0], [0, 0, 3]]),
        ("probs = ((1, 0, 0), (0, 0.5));", [[3, 0, 0], [0, 1.5, 1.5]]),
        ("probs = ((@undef, @undef, @undef), (1, 0, 0));", [[1, 1, 1], [3, 0, 0]]),
        ("probs = (1, 0, 0, @imposs, @imposs, @imposs);", [[3, 0, 0], [0, 0, 0]]),
        ("probs = ((1, 0), (@imposs, @imposs));", [[3, 0, 0], [0, 0, 0]]),
        ("functable = (@undef, @imposs);", [[1, 1, 1], [0, 0, 0]]),
    ],
)
def test_a_table_may_be_absent_short_undefined_or_impossible(tmp_path, fields, rows):
    graph = read_as(
        tmp_path, "m.dne", dne(ROOT, f"d {{ states = (p, q, r); parents = (a); {fields}")
    )
    assert 3 * np.exp(graph.factor("d").log_table) == pytest.approx(np.array(rows))


@pytest.mark.parametrize(
    ("node", "cause"),
    [
        ("d { kind = DECISION; states = (x, y);", "decision nodes"),
        ("d { kind = UTILITY; discrete = FALSE;", "utility nodes"),
        ("d { kind = DISCONNECTED; states = (x, y);", "disconnected nodes"),
        ("d { discrete = FALSE;", "continuous nodes"),
        ("d { states = (x); parents = (a); delays = ((1)); probs = (1, 1);", "time-delayed"),
        ('d { states = (x); equation = "d () = 1";', "no table; use Netica's Equation to Table"),
        ("d { states = (x); parents = (a); functable = (x, z);", "no state 'z'"),
        (f"{LEVELS} functable = 21;", "no state '21'"),
        ("d { states = (x, y, z); probs = (@undef, 0.5, 0.5);", "only partly defined"),
        ("d { states = (x, y, z); probs = (0.7, 0.7);", "sums to 1.4"),
        ("d { states = (x); probs = (1); probs = (1);", "given twice"),
        ("d { states = (x) probs = (1);", "expected 'name = value;'"),
        ("d { states = (x, y); parents = (a); probs = ((1, 0, 1), (0));", "3 values for 2 states"),
        ("k { kind = CONSTANT; }; node d { states = (x); parents = (k);", "the constant 'k'"),
        ("d (Base) { probs = (1);", "inherit"),
    ],
)
def test_what_netica_has_and_we_lack_is_refused_by_name(tmp_path, node, cause):
    with pytest.raises(fg.FormatError, match=f"line 3: .*{cause}"):
        read_as(tmp_path, "m.dne", dne(ROOT, node))


@settings(max_examples=40)
@given(nodes=networks())
def test_an_ergo_network_comes_back_as_it_was_written(tmp_path_factory, nodes):
    assert_holds(read_as(tmp_path_factory.getbasetemp(), "m.erg", as_ergo(nodes)), nodes)


def test_ergo_s_names_and_labels_are_optional(tmp_path):
    text = as_ergo(GARDEN)
    named = read_as(tmp_path, "m.erg", text.partition("/* Labels")[0])
    assert named.variables["saison"].states == ("0", "1", "2")
    graph = read_as(tmp_path, "m.erg", text.partition("/* Names")[0])
    assert graph.factor("2").scope == ("1", "0", "2")
    (tmp_path / "m.evid").write_text("/* Evidence */\n1\n1 2\n")
    assert fg.read_evidence(tmp_path / "m.evid", named) == {"saison": "2"}


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("0.35", "0,35", "line 10: expected a number of the table of variable 1, found '0,35'"),
        ("0.35", "-0.35", "line 10: entries must be finite and not negative"),
        ("12\n", "11\n", "line 11: .* 11 values where 12 are due"),
        ("2 1 0", "2 1 3", "line 5: expected a whole number from 0 to 2"),
        ("2 1 0", "2 2 0", "8 are due"),
        ("dry damp", "dry", "9 words for its 3 names and 7 labels"),
        ("dry damp", "dry damp wet", "goes on after"),
    ],
)
def test_a_bad_ergo_file_gets_its_line_and_cause(tmp_path, old, new, cause):
    with pytest.raises(fg.FormatError, match=cause):
        read_as(tmp_path, "m.erg", as_ergo(GARDEN).replace(old, new))
