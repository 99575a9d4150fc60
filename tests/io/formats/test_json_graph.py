import copy
import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import factorgraph as fg
from factorgraph import constraints
from factorgraph.io.formats import json_graph
from support import ROOT
from support.brute import Brute
from support.graphs import random_query

SAVED = ROOT / "tests" / "fixtures" / "version_1.json"

SCALARS = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=4)
)
LABELS = st.recursive(SCALARS, lambda inner: st.tuples(inner, inner), max_leaves=3)
KEYS = LABELS | st.sampled_from(["$tuple", "$float", "$dict"])
VALUES = st.recursive(
    LABELS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=5,
)


def everything():
    """The graph in the saved file, which uses every part of the format."""
    graph = fg.FactorGraph()
    graph.attrs["title"] = "Météo"
    graph.add_variable("rain", ["no", "yes"]).attrs["at"] = (0, 1.5)
    graph.add_variable((1, "b"), [None, (1, 2), math.inf])
    graph.add_variables(range(7), 2)
    graph.add_log_factor(["rain", (1, "b")], [[0, -2000, -np.inf], [1, 2, 3]], name="sky")
    graph.factor("sky").attrs["child"] = (1, "b")
    links = graph.add_log_factors(
        [[i, i + 1] for i in range(4)], [[0.5, 0], [0, 0.5]], name="links"
    )
    graph.remove_factor(links[0])
    graph.replace_log_factor(links[0], [[1, 0], [0, 2]])
    graph.add_log_factors([["rain"], [5, 6]], [[0, 1], [[0, 1], [2, 3]]])
    constraints.at_most(graph, range(7), 2, name="few")
    constraints.different(graph, [0, 6])
    return graph


def described(graph):
    """Everything that users can see, as text, so that 1, 1.0 and True differ."""
    plain = graph.expanded()
    return repr(
        [
            graph.attrs,
            [(v.name, v.states, v.attrs) for v in graph.variables.values()],
            [(f.id, f.name, f.scope, f.constraint, f.attrs) for f in graph.factors],
            [(g.name, g.tied, [f.id for f in g]) for g in graph.groups],
            [(f.scope, f.log_table.tolist()) for f in plain.factors],
        ]
    )


def round_trip(graph):
    text = json_graph.render(graph)
    json.loads(text, parse_constant=pytest.fail)
    again = json_graph.parse(text, "model.json")
    assert described(again) == described(graph)
    assert json_graph.render(again) == text
    return again


def test_a_file_of_version_1_always_opens():
    graph = fg.read(SAVED)
    assert described(graph) == described(everything())
    assert fg.infer(graph).log_z() == pytest.approx(Brute(everything()).log_z)


@pytest.mark.parametrize("name", ["model.json", "MODEL.JSON.gz"])
def test_a_written_file_keeps_groups_and_constraints_as_units(tmp_path, name):
    original = everything()
    fg.write(original, tmp_path / name)
    graph = fg.read(tmp_path / name)
    np.testing.assert_array_equal(
        fg.infer(graph).expected_counts(original.group("links")),
        fg.infer(original).expected_counts("links"),
    )
    for each in (graph, original):
        each.remove_factor("few")
    assert fg.infer(round_trip(graph)).log_z() == pytest.approx(Brute(original).log_z)


@settings(max_examples=25)
@given(
    st.integers(0, 2**32),
    st.lists(LABELS, min_size=1, max_size=3, unique=True),
    st.dictionaries(KEYS, VALUES, max_size=2),
)
def test_any_graph_comes_back_exactly(seed, labels, attrs):
    graph = random_query(seed).graph
    graph.add_variable("odd", labels).attrs.update(attrs)
    graph.add_factor(["odd"], np.ones(len(labels))).attrs.update(attrs)
    graph.attrs = attrs
    graph.remove_factor(list(graph.factors)[seed % 5 :: 5])
    constraints.different(graph, ["odd", "v0"])
    round_trip(graph.merge(graph))


def test_an_empty_graph_and_empty_groups_come_back():
    graph = fg.FactorGraph()
    round_trip(graph)
    graph.add_factors([], [1, 2], name="none")
    assert len(round_trip(graph).group("none")) == 0


def places(value, keys=()):
    yield keys
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[key], (*keys, key))


DOCUMENT = json.loads(json_graph.render(everything()))
DAMAGE = [
    "delete",
    None,
    True,
    -1,
    0,
    1,
    3,
    9,
    10**12,
    10**400,
    0.5,
    "x",
    "-inf",
    [],
    [0],
    [[]],
    {},
]


def damaged(keys, value):
    document = place = copy.deepcopy(DOCUMENT)
    for key in keys[:-1]:
        place = place[key]
    if value == "delete":
        del place[keys[-1]]
    else:
        place[keys[-1]] = value
    return json.dumps(document, indent=1)


@settings(max_examples=600)
@given(st.sampled_from(list(places(DOCUMENT))[1:]), st.sampled_from(DAMAGE))
@pytest.mark.heavy
def test_a_changed_value_is_refused_or_gives_a_consistent_model(keys, value):
    try:
        graph = json_graph.parse(damaged(keys, value), "model.json")
    except fg.FormatError as error:
        assert (error.path, type(error.line)) == ("model.json", int)  # noqa: PT017
        return
    assert fg.infer(round_trip(graph)).log_z() == pytest.approx(Brute(graph).log_z)


def test_every_truncation_is_refused():
    text = json_graph.render(everything()).rstrip()
    for end in range(len(text)):
        with pytest.raises(fg.FormatError, match="cut short"):
            json_graph.parse(text[:end], "model.json")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 2', '"version": 3', "reads version 1 or 2, not 3"),
        ('"name": "sky"', '"nmae": "sky"', r"factors\[0\].*did you mean 'name'"),
        ("-2000.0, ", "", None),
        ("-2000.0", '"-2000"', "expected a number"),
        ("-2000.0", "-Infinity", "is not JSON"),
        ("-2000.0", "1e999", r"\+inf"),
        ('"name": 6', '"name": 5', "already a variable 5"),
        ('"name": "links"', '"name": "sky"', "already"),
        (', "apart": [2]', "", "share one table"),
        ('"shape": [2, 2]', '"shape": [4]', "shape"),
        ('"scope": [2, 8], "first"', '"scope": [8, 2], "first"', "that factor's scope"),
        ('{"$tuple": [0, 1.5]}', '{"$set": [0]}', "not a valid"),
        ('"Météo"', "[" * 200 + "]" * 200, "nesting"),
        ("\n  2,", "\n  1000000000000,", "10,000,000 states"),
    ],
)
def test_a_fault_is_named_with_its_line(old, new, message):
    text = json_graph.render(everything()).replace("M\\u00e9t\\u00e9o", "Météo")
    with pytest.raises(fg.FormatError, match=message or "5 entries") as caught:
        json_graph.parse(text.replace(old, new, 1), "model.json")
    place = text.index(old if message else '"sky"') + 1
    assert caught.value.line == text.count("\n", 0, place) + 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[" * 100_000, "nesting"),
        ('{"nodes": []}', "not a model of ours"),
        ('{"a": 1, "a": 2}', "'a' twice"),
        ("[" + "[]," * 7_000_000 + "[]]", "40,000,000 values"),
    ],
    ids=["nested", "foreign", "repeated", "huge"],
)
def test_other_json_is_refused(text, message):
    with pytest.raises(fg.FormatError, match=message):
        json_graph.parse(text, "model.json")


def test_a_helper_with_two_completions_is_refused():
    table = DOCUMENT["factors"][DOCUMENT["constraints"][0]["first"]]["table"]
    with pytest.raises(fg.FormatError, match="leave a new helper one state"):
        json_graph.parse(damaged(("tables", table, 1), 0), "model.json")
    with pytest.raises(fg.FormatError, match="without a name"):
        json_graph.parse(damaged(("constraints", 0), "delete"), "model.json")


def test_what_json_cannot_hold_is_refused_and_the_old_file_stays(tmp_path):
    path, loop = tmp_path / "model.json", []
    path.write_text("old")
    loop.append(loop)
    for value, message in [({1}, "attrs of factor 'sky'.*set"), (loop, "nesting")]:
        graph = everything()
        graph.factor("sky").attrs["bad"] = value
        with pytest.raises(fg.FormatError, match=message):
            fg.write(graph, path)
    graph = fg.FactorGraph()
    graph.add_variable("a", [b"bytes"])
    with pytest.raises(fg.FormatError, match="states of 'a'"):
        fg.write(graph, path)
    assert path.read_text() == "old"


def test_states_from_pandas_cut_come_back_the_same(tmp_path):
    pd = pytest.importorskip("pandas")
    days = pd.date_range("2024-03-30", periods=4, tz="Europe/Paris")
    graph = fg.FactorGraph()
    graph.add_variable("age", pd.cut([1.0, 2.5, 7], 3).categories)
    graph.add_variable("open", pd.cut([1], [-np.inf, 0, np.inf], right=False).categories)
    graph.add_variable("whole", pd.cut([1], [0, 2, 4]).categories)
    graph.add_variable("day", pd.cut(days, 2).categories)
    graph.add_variable("there", pd.cut(days.tz_convert("+05:30"), 2).categories)
    graph.add_variable("wait", pd.cut(days - days[0], 2).categories)
    fg.write(graph, tmp_path / "m.json")
    text = (tmp_path / "m.json").read_text()
    assert dict(fg.read(tmp_path / "m.json").variables) == dict(graph.variables)
    assert json.loads(text)["version"] == 2
    (tmp_path / "m.json").write_text(text.replace('"left"', '"sideways"'))
    with pytest.raises(fg.FormatError, match=r"not a valid \$interval"):
        fg.read(tmp_path / "m.json")
