import json
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest

import factorgraph as fg
from factorgraph import models, viz
from support import needs_program
from support.pictures import MARKUP, ODD_NAMES, graph_on
from support.scenes import network, window

pytestmark = needs_program("dot")
DIAMOND = {"a": "", "b": "a", "c": "a", "d": "bc"}


def graphviz(source, *command):
    done = subprocess.run(command, input=source.encode(), capture_output=True, check=True)
    assert b"Error" not in done.stderr
    assert b"syntax" not in done.stderr
    return done.stdout


def laid_out(source, *command):
    graph = json.loads(graphviz(source, *command, "-Tjson0"))
    names = [node["name"] for node in graph["objects"]]
    at = {node["name"]: np.array(node["pos"].split(","), float) for node in graph["objects"]}
    return at, sorted((names[e["tail"]], names[e["head"]], e["dir"]) for e in graph["edges"])


@pytest.mark.parametrize(("direction", "way"), [(None, (0, -1)), ("right", (1, 0))])
@pytest.mark.parametrize("view", ["factors", "network"])
def test_dot_puts_parents_before_children(direction, way, view):
    graph = network(DIAMOND)
    at, edges = laid_out(viz.to_dot(graph, fg.infer(graph), view=view, direction=direction), "dot")
    assert all((at[v] - at[p]) @ way > 0 for v, parents in DIAMOND.items() for p in parents)
    assert sorted(b for _, b, kind in edges if kind == "forward") == list(
        "bcdd" if view == "network" else "abcd"
    )


def test_neato_keeps_our_places():
    pos = {"a": (0, 0), "b": (1, 0), "c": (0, 2)}
    at, _ = laid_out(viz.to_dot(graph_on(["ab", "ac"]), pos=pos), "neato", "-n")
    np.testing.assert_allclose((at["c"] - at["a"]) / (at["b"] - at["a"])[0], (0, 2), atol=0.01)


@pytest.mark.parametrize("with_bars", [False, True])
def test_names_and_states_stay_text(with_bars):
    names = [*ODD_NAMES[:6], *MARKUP, "中文"]
    graph = graph_on([[name] for name in names], states=["<b>", r"\N&lt;"])
    source = viz.to_dot(graph, fg.infer(graph) if with_bars else None, math=True)
    svg = ElementTree.fromstring(graphviz(source, "dot", "-Tsvg"))
    words = "".join("".join(text.text for text in svg.iterfind(".//{*}text")).split())
    for name in names + ["<b>", r"\N&lt;"] * with_bars:
        assert "".join(name.split()) in words


def test_a_window_chain_has_its_inputs_and_ghosts():
    at, edges = laid_out(viz.to_dot(window(3, split=True), ghosts=True), "dot")
    assert len(at) == 3 + 9 + 2 + 5
    assert len(edges) == 9 + 9 + 4


def test_a_variable_can_be_put_very_far_away():
    graph = models.ising((3, 3), coupling=0.4)
    assert "pos=" in viz.to_dot(graph, pos={(0, 0): (2e13, 2e13)})
