"""BIF, Hugin, XMLBIF and XDSL: what they share, then each one's dialects."""

import numpy as np
import pytest

import factorgraph as fg
from support.network_files import (
    GARDEN,
    WRITERS,
    Node,
    as_bif,
    as_net,
    as_xdsl,
    as_xmlbif,
    assert_holds,
    read_as,
)

RAIN, SAISON, WET = GARDEN
each_format = pytest.mark.parametrize("kind", WRITERS)


def refusal(folder, kind, text):
    with pytest.raises(fg.FormatError) as caught:
        read_as(folder, f"m.{kind}", text)
    assert caught.value.path.endswith(f"m.{kind}")
    return caught.value


@each_format
def test_a_cycle_is_refused(tmp_path, kind):
    nodes = [Node(a, ["x", "y"], [b], np.eye(2)) for a, b in ("ab", "ba")]
    assert "cycle: a -> b -> a" in refusal(tmp_path, kind, WRITERS[kind](nodes)).cause


@each_format
def test_a_variable_declared_twice_is_refused(tmp_path, kind):
    assert "already a variable" in refusal(tmp_path, kind, WRITERS[kind]([RAIN, RAIN])).cause


@each_format
def test_a_misspelt_parent_gets_a_suggestion(tmp_path, kind):
    before, _, after = WRITERS[kind](GARDEN).rpartition("saison")
    assert "did you mean 'saison'" in refusal(tmp_path, kind, f"{before}saisn{after}").cause


@each_format
@pytest.mark.parametrize("entry", ["-0.75", "nan", "inf", "1e999", "1e-999", "0.7_5", "abc"])
def test_a_bad_entry_is_refused_on_its_line(tmp_path, kind, entry):
    text = WRITERS[kind](GARDEN)
    error = refusal(tmp_path, kind, text.replace("0.75", entry))
    assert repr(entry) in error.cause
    assert error.line == text[: text.index("0.75")].count("\n") + 1


@each_format
def test_a_row_of_two_decimals_is_scaled(tmp_path, kind):
    nodes = [RAIN._replace(table=np.array([0.66, 0.33]))]
    graph = read_as(tmp_path, f"m.{kind}", WRITERS[kind](nodes))
    assert_holds(graph, [RAIN._replace(table=np.array([2, 1]) / 3)])


BIF_START = as_bif(GARDEN).partition("probability ( wet")[0]


@pytest.mark.parametrize(
    "block",
    [
        pytest.param(
            "(autre, yes) .25, .75; (été, no) 1, 0; (hiver, yes) .1, .9;"
            "(autre, no) .8, .2; (été, yes) .3, .7; (hiver, no) .6, .4;",
            id="rows in any order",
        ),
        pytest.param(
            "(été no) 1 0; (hiver yes) .1 .9; default .25 .75;"
            "(autre no) .8 .2; (été yes) .3 .7; (hiver no) .6 .4;",
            id="a default, and no commas",
        ),
        pytest.param("table 1 .3 .6 .1 .8 .25 0 .7 .4 .9 .2 .75;", id="child slowest"),
        pytest.param(
            "// a; }\n table 1 .3 .6 /* (x);\n */ .1 .8 .25 // ;\n 0 .7 .4 .9 .2 .75; /**/",
            id="comments",
        ),
        pytest.param(
            'property "a; }" ; property url //b; table 1 .3 .6 .1 .8 .25 0 .7 .4 .9 .2 .75;',
            id="properties",
        ),
    ],
)
def test_bif_table_dialects(tmp_path, block):
    text = f"{BIF_START}probability(wet|saison rain){{{block}}}"
    assert_holds(read_as(tmp_path, "m.bif", text), GARDEN)


def test_bif_with_quoted_names_and_tables_before_their_variables(tmp_path):
    text = """network "my net" { property "x" ; }
        probability ( "b // c" "a, 1" ) { ("x (1)") 0.5 0.5; ("y") 0.1 0.9; }
        probability ( "a, 1" ) { table 0.3 0.7; }
        variable "a, 1" { property p = (1, 2); type discrete[2] { "x (1)" "y" }; }
        variable "b // c" { type discrete[2] { property, table }; property q; };"""
    nodes = [
        Node("a, 1", ["x (1)", "y"], [], [0.3, 0.7]),
        Node("b // c", ["property", "table"], ["a, 1"], [[0.5, 0.5], [0.1, 0.9]]),
    ]
    assert_holds(read_as(tmp_path, "m.bif", text), nodes)


@pytest.mark.parametrize(
    "states", [["<5", "12+", "0-3_days"], [">=7.5", "Asy/Patch", "a."], ["very low", "a b c", "x"]]
)
def test_bif_states_may_hold_signs_and_spaces(tmp_path, states):
    age = SAISON._replace(states=states)
    nodes = [RAIN, age, WET, Node("one", states, ["saison"], np.eye(3))]
    assert_holds(read_as(tmp_path, "m.bif", as_bif(nodes)), nodes)


def test_hugin_with_a_class_comments_and_other_attributes(tmp_path):
    text = as_net(GARDEN).replace("net\n{\n}", 'class c { inputs = (); % a "comment\n')
    text = text.replace("node rain\n{", 'discrete node rain { label = "5% \\" ; (\n }";')
    text = text.replace("(rain | )", "(rain)").replace("(0.3 0.7)", "% (a)\n(0.3 0.7)")
    assert_holds(read_as(tmp_path, "m.net", text + "}"), GARDEN)


def test_hugin_expressions_are_passed_over_where_their_table_was_generated(tmp_path):
    model = 'model_nodes = (); model_data = (if (rain == "no", 1 >= 2, 3 != 4)); data ='
    assert_holds(read_as(tmp_path, "m.net", as_net(GARDEN).replace("data =", model)), GARDEN)


@pytest.mark.parametrize(
    ("values", "states"),
    [("(5 7)", ("5", "7")), ("(0 1 inf)", ("0 - 1", "1 - inf")), ("()", ("0", "1"))],
)
def test_hugin_states_without_labels_take_their_values(tmp_path, values, states):
    text = as_net([RAIN]).replace('("no" "yes");', f'("" ""); state_values = {values};')
    assert read_as(tmp_path, "m.net", text).variables["rain"].states == states


def test_xmlbif_in_lower_case_with_an_inline_dtd(tmp_path):
    dtd = '<!DOCTYPE bif [ <!ELEMENT bif (network)*> <!ATTLIST variable type CDATA "nature"> ]>'
    text = as_xmlbif(GARDEN).lower().replace("<bif", f"{dtd}\n<bif")
    assert_holds(read_as(tmp_path, "m.bifxml", text), GARDEN)


def test_xml_is_read_in_the_encoding_that_it_declares(tmp_path):
    text = as_xdsl(GARDEN).replace("UTF-8", "ISO-8859-1")
    assert_holds(read_as(tmp_path, "m.xdsl", text.encode("latin-1")), GARDEN)
    assert_holds(read_as(tmp_path, "m.xdsl", text.encode("utf-8-sig")), GARDEN)


def test_xdsl_deterministic_nodes(tmp_path):
    node = """<deterministic id="d"><state id="f"/><state id="t"/><parents>saison rain</parents>
        <resultingstates>f t f f t t</resultingstates></deterministic></nodes>"""
    table = np.eye(2)[[[0, 1], [0, 0], [1, 1]]]
    graph = read_as(tmp_path, "m.xdsl", as_xdsl(GARDEN).replace("</nodes>", node))
    assert_holds(graph, [*GARDEN, Node("d", ["f", "t"], ["saison", "rain"], table)])


@pytest.mark.parametrize(
    ("kind", "old", "new", "line", "cause"),
    [
        ("bif", "[ 3 ]", "[ 4 ]", 7, "declares 4 states"),
        ("bif", "(hiver, no) 0.6, 0.4;", "", 18, "no row for (hiver, no)"),
        ("bif", "(hiver, no)", "(été, no)", 21, "gives a row twice"),
        ("bif", "(hiver, no)", "(hivr, no)", 21, "did you mean 'hiver'"),
        ("bif", "(hiver, no)", "(hiver)", 21, "1 states for 2 parents"),
        ("bif", "0.6, 0.4", "0,6, 0,4", 21, "4 values where 2 are due"),
        ("bif", "0.6, 0.4;", "0.6, 0.4", 21, "ends in ';'"),
        ("bif", "table 0.8, 0.2;", "", 12, "is empty"),
        ("bif", "table 0.8, 0.2;", "default 1 0; default 0 1;", 13, "second default"),
        ("bif", "( saison )", "( rain )", 15, "second table"),
        ("bif", "saison, rain", "rain, rain", 18, "'rain' twice"),
        ("bif", "discrete [ 3 ]", "continuous", 7, "expected 'type discrete"),
        ("net", "node wet", "decision wet", 12, "decision nodes"),
        ("net", "node wet", "continuous node wet", 12, "continuous nodes"),
        ("net", "data = (0.8 0.2);", "model_data = (Distribution (1, 2));", 16, "no data"),
        ("net", "(0.8 0.2);", "((0.8 0.2);", 18, "don't match"),
        ("net", "(0.8 0.2);", "(0.8 0.2); data = (1 0);", 18, "given twice"),
        ("net", "0.0) (0.3 0.7)", "0.0 0.3) (0.7)", 26, "has 1 values, and its first has 3"),
        ("net", "data = (0.8", 'label = "x"\ndata = (0.8', 18, "'label' doesn't end in ';'"),
        ("net", "0.35", "0,35", 22, "use a decimal point"),
        ("xml", '"nature"><NAME>wet', '"utility"><NAME>wet', 6, "utility nodes"),
        ("xml", "<FOR>wet</FOR>", "", 11, "needs one <for>"),
        ("xml", " 0.75", "", 11, "11 values where 12 are due"),
        ("xml", "BIF", "smile", 2, "starts with <bif>"),
        ("xml", "<OUTCOME>no<", "<OUTCOME><", 4, "states that have labels"),
        ("xdsl", "smile", "bif", 2, "starts with <smile>"),
        ("xdsl", "cpt", "noisyadder", 4, "noisyadder nodes"),
        ("xdsl", 'state id="no"', "state", 4, "<state> has no id"),
        ("xdsl", "</nodes>", "</nodes><dynamic/>", 10, "dynamic"),
        ("xdsl", "UTF-8", "no-such", 1, "encoding"),
    ],
)
def test_an_inconsistent_file_gets_its_line_and_cause(tmp_path, kind, old, new, line, cause):
    error = refusal(tmp_path, kind, WRITERS[kind](GARDEN).replace(old, new))
    assert cause in error.cause
    assert error.line == line


@pytest.mark.parametrize("kind", ["bif", "net", "bifxml", "xdsl", "uai"])
def test_a_file_from_pyagrum_gives_its_marginals(tmp_path, kind):
    gum = pytest.importorskip("pyagrum")
    gum.initRandom(1)
    theirs, path = gum.fastBN("a[3]->c<-b->d[4]<-c;t[0,0.5,1]->d"), str(tmp_path / f"m.{kind}")
    gum.saveBN(theirs, path, allowModificationWhenSaving=True)
    for name, table in fg.infer(fg.read(path)).marginals().items():
        expected = gum.getPosterior(theirs, target=name).tolist()
        assert list(table) == pytest.approx(expected, abs=1e-5)
