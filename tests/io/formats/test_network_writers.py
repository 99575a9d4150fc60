"""Bayesian networks written as BIF, Hugin, XMLBIF, XDSL and UAI."""

import itertools
import re
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import factorgraph as fg
from factorgraph import models
from support.network_files import GARDEN, Node, assert_holds, networks, read_as
from support.peers import (
    as_written,
    assert_pgmpy_reads,
    assert_pyagrum_reads,
    assert_same_network,
)

KINDS = ["bif", "net", "bifxml", "xdsl"]
each_format = pytest.mark.parametrize("kind", KINDS)
with_uai = pytest.mark.parametrize("kind", [*KINDS, "uai-bayes"])
pytestmark = pytest.mark.filterwarnings("ignore:.*were changed")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("files")


def graph_of(nodes):
    """With no mark of which variable is a table's child."""
    graph = fg.FactorGraph()
    for node in nodes:
        graph.add_variable(node.name, node.states)
    for node in nodes:
        graph.add_factor([*node.parents, node.name], node.table)
    return graph


def chain_of(labels):
    """Each label is a name, and the first state of that variable."""
    nodes = [Node(labels[0], [labels[0], "other"], [], [0.25, 0.75])]
    for before, label in itertools.pairwise(labels):
        nodes.append(Node(label, [label, "other"], [before], [[1e-7, 1 - 1e-7], [0.6, 0.4]]))
    return nodes


@each_format
@settings(max_examples=30)
@given(nodes=networks(), dialect=st.sampled_from([None, "standard", "agrum", "pgmpy"]))
def test_a_network_comes_back_whole(folder, kind, nodes, dialect):
    fg.write(graph_of(nodes), folder / f"m.{kind}.gz", dialect=dialect)
    for told in (None, dialect):
        assert_holds(fg.read(folder / f"m.{kind}.gz", dialect=told), nodes)


HOSTILE = [
    *('a" ; } variable b {', "</NAME><x>&amp;", "a\\", "// c", "/* c", "% c", "(0, 2.5]", "a|b"),
    *("two\nlines", " padded ", "\0", "table", "node", "Node", "a b", "a_b", "天气", "-1", "1e5"),
    *("]]>", "my_probability", "states", "<5", ">=7.5", "été", "x"),
    *("Type", "Default", "stable2", "defaulted", "lymph_node"),
]


@each_format
@pytest.mark.parametrize("dialect", [None, "standard"])
def test_no_name_breaks_out_of_its_place(tmp_path, kind, dialect):
    nodes = chain_of(HOSTILE)
    with pytest.warns(fg.FactorGraphWarning, match="names or states were changed"):
        fg.write(graph_of(nodes), tmp_path / f"m.{kind}", dialect=dialect)
    assert_holds(fg.read(tmp_path / f"m.{kind}"), nodes)


@each_format
@settings(max_examples=60)
@given(
    labels=st.lists(st.text(min_size=1, max_size=5), min_size=1, max_size=3, unique=True),
    dialect=st.sampled_from([None, "standard"]),
)
def test_any_text_is_written_and_read(folder, kind, labels, dialect):
    fg.write(graph_of(chain_of(labels)), folder / f"m.{kind}", dialect=dialect)
    back = fg.read(folder / f"m.{kind}")
    assert [len(variable.states) for variable in back.variables.values()] == [2] * len(labels)


@each_format
@pytest.mark.parametrize("nodes", [GARDEN, chain_of(HOSTILE)], ids=["garden", "hostile"])
@pytest.mark.heavy
def test_both_peers_read_what_we_write(tmp_path, kind, nodes):
    graph, path = graph_of(nodes), tmp_path / f"m.{kind}"
    graph.variables[nodes[1].name].attrs["position"] = 12.5, -3
    fg.write(graph, path)
    assert_pgmpy_reads(path, graph)
    fg.write(graph, path, dialect="agrum" if kind == "xdsl" else None)
    assert_pyagrum_reads(path, graph)


@each_format
@pytest.mark.filterwarnings("error")
def test_plain_names_need_no_change(tmp_path, kind):
    nodes = chain_of(["Rain", "wet_road", "x1"])
    fg.write(graph_of(nodes), tmp_path / f"m.{kind}")
    assert_holds(as_written(tmp_path / f"m.{kind}"), nodes)


@pytest.mark.parametrize("kind", ["bif", "net"])
def test_the_standard_dialect_keeps_what_the_format_can_hold(tmp_path, kind):
    graph = graph_of([Node("age", ["very low", "été", "(1, 2]"], [], [0.2, 0.3, 0.5])])
    with pytest.warns(fg.FactorGraphWarning, match="'very low' as very_low.*dialect=\"standard\""):
        fg.write(graph, tmp_path / f"m.{kind}")
    with warnings.catch_warnings(action="error"):
        fg.write(graph, tmp_path / f"m.{kind}", dialect="standard")
    assert_same_network(as_written(tmp_path / f"m.{kind}"), graph)


@each_format
def test_names_that_are_not_text_become_text_and_stay_apart(tmp_path, kind):
    names = [1, "1", ("x", 3), "x_3"]
    fg.write(
        graph_of([Node(n, [0, "0", ""], [], [1, 0, 0]) for n in names]), tmp_path / f"m.{kind}"
    )
    back = fg.read(tmp_path / f"m.{kind}")
    assert len(back.variables) == 4
    assert "x_3" in back.variables
    assert all(len(variable.states) == 3 for variable in back.variables.values())


def test_a_state_that_another_tool_renamed_keeps_its_new_name(tmp_path):
    fg.write(graph_of([Node("a", ["<5", "5+"], [], [0.5, 0.5])]), tmp_path / "m.xdsl")
    text = (tmp_path / "m.xdsl").read_text().replace('"lt_5"', '"young"')
    assert read_as(tmp_path, "m.xdsl", text).variables["a"].states == ("young", "5+")


@pytest.mark.parametrize(("first", "second"), list(itertools.product(KINDS, KINDS)))
def test_positions_go_from_format_to_format(tmp_path, first, second):
    graph = graph_of(GARDEN)
    graph.variables["rain"].attrs["position"] = (73, -165)
    graph.variables["wet"].attrs["position"] = np.array(3.0)
    for kind in (first, second):
        fg.write(graph, tmp_path / f"m.{kind}")
        graph = fg.read(tmp_path / f"m.{kind}")
    assert [v.attrs.get("position") for v in graph.variables.values()] == [[73, -165], None, None]


def test_a_box_of_genie_s_keeps_its_corners(tmp_path):
    graph = graph_of(GARDEN[:1])
    graph.variables["rain"].attrs["position"] = (0, 0)
    fg.write(graph, tmp_path / "m.xdsl")
    text = re.sub("(?<=<position>)[^<]*", "11 20 94 57", (tmp_path / "m.xdsl").read_text())
    fg.write(read_as(tmp_path, "m.xdsl", text), tmp_path / "again.xdsl")
    assert (tmp_path / "again.xdsl").read_text() == text


def test_xdsl_lists_parents_first(tmp_path):
    fg.write(graph_of(GARDEN[::-1]), tmp_path / "m.xdsl")
    assert list(fg.read(tmp_path / "m.xdsl").variables) == ["saison", "rain", "wet"]


@with_uai
def test_a_child_may_be_anywhere_in_its_scope_and_a_gate_becomes_a_table(tmp_path, kind):
    graph = graph_of(GARDEN[:2])
    graph.remove_factor(graph.add_factor(["rain"], [1, 2]))
    graph.add_variables(["wet", "slip"], ["no", "yes"])
    graph.add_factor(["saison", "wet", "rain"], GARDEN[2].table.transpose(0, 2, 1))
    graph.add_factor(["rain", "wet", "slip"], models.NoisyOr([0.3, 0.6], leak=0.1, state="yes"))
    fg.write(graph, tmp_path / "m", format=kind)
    back, ours = fg.infer(fg.read(tmp_path / "m", format=kind)), fg.infer(graph)
    for theirs, table in zip(back.marginals().values(), ours.marginals().values(), strict=True):
        assert list(theirs) == pytest.approx(list(table), abs=1e-14)


@with_uai
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda g: g.add_factor(["rain"], [1, 2], name="extra"), "'extra'.* is one more than"),
        (lambda g: g.replace_factor(0, [8, 2]), r"factor 0 on \['rain'\] sums to 10"),
        (lambda g: g.remove_factor(2), "'wet' has no table"),
        (lambda g: fg.constraints.different(g, ["rain", "wet"]), "factor 3 .* is a constraint"),
    ],
)
def test_a_graph_that_is_no_network_is_refused_and_the_old_file_stays(
    tmp_path, kind, change, cause
):
    graph = graph_of(GARDEN)
    change(graph)
    (tmp_path / "m").write_text("old")
    with pytest.raises(fg.FormatError, match=cause):
        fg.write(graph, tmp_path / "m", format=kind)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("format", ["uai", "lg", "uai-bayes"])
@pytest.mark.parametrize("dialect", ["agrum", "pgmpy"])
@pytest.mark.filterwarnings("error")
def test_uai_in_a_dialect_is_read_back_without_being_told(tmp_path, format, dialect):
    fg.write(graph_of(GARDEN), tmp_path / "m", format=format, dialect=dialect)
    factor, names = fg.read(tmp_path / "m", format=format).factors[2], [n.name for n in GARDEN]
    axes = [factor.scope.index(names.index(name)) for name in (*GARDEN[2].parents, names[2])]
    assert np.exp(factor.log_table).transpose(axes) == pytest.approx(GARDEN[2].table)


@with_uai
def test_an_empty_graph_is_no_network(tmp_path, kind):
    with pytest.raises(fg.FormatError, match="it has no variables"):
        fg.write(fg.FactorGraph(), tmp_path / "m", format=kind)


def test_rows_that_were_rounded_go_out_as_they_came_in(tmp_path):
    nodes = [Node("a", ["x", "y", "z"], [], [0.33, 0.33, 0.33])]
    with pytest.warns(fg.FactorGraphWarning, match="sums to 0.99"):
        fg.write(graph_of(nodes), tmp_path / "m.bif")
    assert "table 0.33, 0.33, 0.33;" in (tmp_path / "m.bif").read_text()


def wide_gate(count):
    graph, rng = fg.FactorGraph(), np.random.default_rng(0)
    names = [f"cause{i}" for i in range(count)]
    graph.add_variables([*names, "effect"], ["a", "b"])
    graph.add_factors([[name] for name in names], [0.1, 0.9])
    tables = [np.roll([[p, 1 - p], [0, 1]], i, axis=0) for i, p in enumerate(rng.random(count) / 9)]
    graph.add_factor([*names, "effect"], models.NoisyMax(tables, [0.1, 0.9], absent="b"))
    return graph


def test_a_wide_noisy_max_stays_one_in_xdsl_and_is_refused_elsewhere(tmp_path):
    graph = wide_gate(70)
    fg.write(graph, tmp_path / "m.xdsl")
    back = fg.read(tmp_path / "m.xdsl")
    assert back.factor("effect").kind == "noisy-MAX"
    expected = list(fg.infer(graph).marginal("effect"))
    assert list(fg.infer(back).marginal("effect")) == pytest.approx(expected, rel=1e-12)
    with pytest.raises(fg.FormatError, match=r"the table of 'effect' is too large.*write \.json"):
        fg.write(graph, tmp_path / "m.bif")
