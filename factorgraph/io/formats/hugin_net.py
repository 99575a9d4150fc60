"""Hugin's NET language, for discrete chance nodes. In `data` the child varies fastest.

A row holds weights, which Hugin divides by their sum.
"""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from factorgraph.graph.factor_graph import FactorGraph
from factorgraph.io.files import FilePath
from factorgraph.io.options import Options
from factorgraph.io.parsing.bayes_net import Network
from factorgraph.io.parsing.scanner import STRING, Scanner
from factorgraph.io.parsing.source import MAX_DEPTH, MAX_ITEMS
from factorgraph.io.parsing.spaced_names import SpacedNames
from factorgraph.io.spelling import NOTE, Rules
from factorgraph.io.writing.nodes import Node, nodes_of, numbers
from factorgraph.util.arrays import Floats
from factorgraph.util.labels import Name
from factorgraph.util.likeness import composed

_COMMENTS = re.compile(rf'((?:[^"%]++|{STRING})*+)((?:%[^\n]*+\s*+)*+)')  # and the text before
_GAP = re.compile(r"\s*+")
_NAME = re.compile(r'[^\s(){}|;=,"]++')
_SPACED_NAME = re.compile(rf"{_NAME.pattern}(?:[ \t]++{_NAME.pattern})*+")
_CLASS = re.compile(r"class\s++[^\s{]++\s*+\{")
_BLOCK = re.compile(r"(net|(?:discrete\s++)?node|potential)\b")
_OTHER = re.compile(r"(?:discrete\s++)?(continuous|decision|utility|function|instance|temporal)\b")
_INTERVAL = r"[\[\](][-+.\w]++;[-+.\w]++[\[\])]"  # aGrUM's unquoted states, such as [0;0.5[
_VALUE = rf'(?:[^;"{{}}\[\](]++|{_INTERVAL}|[\[\](]|{STRING})*+'
_ATTRIBUTE = re.compile(rf"({_NAME.pattern})\s*+=({_VALUE});")
_ITEM = re.compile(rf"{STRING}|{_INTERVAL}|{_NAME.pattern}")
_MARK = re.compile(rf"{STRING}|{_INTERVAL}|[()=]")
_ROW = re.compile(r"\(([^()]*+)\)")

_KEYWORDS = "net|node|potential|data|decision|utility|continuous|discrete|function|instance|class"
_IDENTIFIER = rf"(?!(?:{_KEYWORDS})\Z)[A-Za-z_][A-Za-z0-9_]*"
_PORTABLE_STATE = r"(?:[A-Za-z0-9_<>=+.:%\[\]-]|/(?![/*]))+"
_WRITER = "factorgraph"
_UNWRITABLE = r"\x00-\x1f\ud800-\udfff"

_Attributes = dict[str, re.Match[str]]


class _Potential(NamedTuple):
    """It is added last, when all names are known."""

    child: str
    words: list[str]
    values: Floats | None
    place: int


def parse(text: str, path: FilePath, options: Options) -> FactorGraph:
    text = _COMMENTS.sub(lambda found: found[1] + "\n" * found[2].count("\n"), text)
    scanner = Scanner(composed(text), path, _GAP)
    network = Network(scanner, options, has_weights=True)
    potentials, writer = [], []
    in_class = scanner.accept(_CLASS)
    while not (scanner.accept_mark("}") if in_class else scanner.done):
        if other := scanner.accept(_OTHER):
            raise network.unsupported(other[1], other.start())
        if in_class and _attribute(scanner):
            continue
        block = scanner.expect(_BLOCK, "'net', 'node' or 'potential'")[0]
        scanner.pass_over(scanner.place)
        if block == "net":
            writer = _items(_attributes(scanner), "software")
        elif block == "potential":
            potentials.append(_potential(scanner))
        else:
            _node(scanner, network)
    if not scanner.done:
        raise scanner.unexpected("the end of the file after one class")
    names = SpacedNames(network)
    for child, words, values, place in potentials:
        parents = names.parents(child, words, math.nan if values is None else len(values), place)
        if values is None:
            network.add_uniform(child, parents, place)
        else:
            network.add_table(child, parents, values, place)
    graph = network.finish()
    _turn_y_down(graph, is_ours=writer == [_WRITER], is_class=bool(in_class))
    return graph


def _turn_y_down(graph: FactorGraph, is_ours: bool, is_class: bool) -> None:
    notes = {name: variable.attrs for name, variable in graph.variables.items()}
    y = {name: attrs["position"][1] for name, attrs in notes.items() if "position" in attrs}
    if not y or not (is_ours or _runs_up(graph, y, by_default=not is_class)):
        return
    heights = list(y.values())
    is_samiam = not is_ours and max(heights) <= 0
    turned = [-each for each in heights] if is_samiam else _mirrored(heights)
    for name, height in zip(y, turned, strict=True):
        notes[name]["position"][1] = height


def _runs_up(graph: FactorGraph, y: dict[Name, float], by_default: bool) -> bool:
    """In Hugin's `net` files y runs up, but UnBBayes writes it running down.

    People draw parents above their children, so the arrows settle it, unless they tie.
    """
    scopes = (factor.scope for factor in graph.factors)
    drops = [y[u] - y[s[-1]] for s in scopes if s[-1] in y for u in s[:-1] if u in y]
    vote = np.sign(drops).sum()
    return bool(vote > 0) if vote else by_default


def _mirrored(heights: list[float]) -> list[float]:
    """Upside down within their own range, so that doing it twice changes nothing.

    If none is positive they stay, since pictures take such heights to run up, as Hugin does.
    """
    if max(heights, default=0) <= 0:
        return heights
    ends = min(heights) + max(heights)
    return [ends - y for y in heights]


def _attributes(scanner: Scanner) -> _Attributes:
    scanner.expect_mark("{")
    found: _Attributes = {}
    while not scanner.accept_mark("}"):
        attribute = _attribute(scanner)
        if not attribute:
            raise scanner.unexpected("'name = value;' or '}'")
        if attribute[1] in found and attribute[1] in ("states", "data"):
            raise scanner.error(attribute.start(), f"{attribute[1]!r} is given twice")
        found[attribute[1]] = attribute
    return found


def _attribute(scanner: Scanner) -> re.Match[str] | None:
    """The next `name = value;`, if there is one, with its brackets checked."""
    attribute = scanner.accept(_ATTRIBUTE)
    if attribute:
        scanner.pass_over(attribute.start())
        _check_brackets(scanner, attribute)
    return attribute


def _check_brackets(scanner: Scanner, attribute: re.Match[str]) -> None:
    """An "=" inside brackets compares, as in `model_data`. Outside them it starts an attribute."""
    depth = 0
    for mark in _MARK.finditer(scanner.text, *attribute.span(2)):
        depth += (mark[0] == "(") - (mark[0] == ")")
        if depth > MAX_DEPTH:
            raise scanner.error(mark.start(), f"brackets nest past the limit of {MAX_DEPTH}")
        if depth == 0 and mark[0] == "=":
            raise scanner.error(attribute.start(), f"{attribute[1]!r} doesn't end in ';'")
        if depth < 0:
            break
    if depth:
        raise scanner.error(attribute.start(), f"the brackets of {attribute[1]!r} don't match")


def _node(scanner: Scanner, network: Network) -> None:
    name = scanner.expect(_SPACED_NAME, "a node's name")
    attributes = _attributes(scanner)
    states = _items(attributes, "states")
    if not any(states):  # numbered and interval nodes need no labels
        values = _items(attributes, "state_values")
        if len(values) == len(states) + 1:
            values = [f"{low} - {high}" for low, high in itertools.pairwise(values)]
        states = values if len(values) == len(states) else list(map(str, range(len(states))))
    network.add_variable(name[0], states, name.start(), "".join(_items(attributes, NOTE)))
    network.set_position(name[0], _items(attributes, "position"))


def _items(attributes: _Attributes, key: str) -> list[str]:
    found = _ITEM.finditer(attributes[key][2] if key in attributes else "")
    return [
        re.sub(r'\\(["\\])', r"\1", item[0][1:-1]) if item[0].startswith('"') else item[0]
        for item in itertools.islice(found, MAX_ITEMS + 1)
    ]


def _potential(scanner: Scanner) -> _Potential:
    place = scanner.place
    scanner.expect_mark("(")
    child = scanner.expect(_SPACED_NAME, "a node's name")[0]
    parents = []
    if scanner.accept_mark("|"):
        while parent := scanner.accept(_NAME):
            parents.append(parent[0])
    scanner.expect_mark(")")
    attributes = _attributes(scanner)
    if "data" not in attributes and "model_data" not in attributes:  # Hugin takes it as all ones.
        return _Potential(child, parents, None, place)
    if "data" not in attributes:
        cause = f"the potential of {child!r} has no data; save it with its table generated"
        raise scanner.error(place, cause)
    return _Potential(child, parents, _data(scanner, attributes["data"], child), place)


def _data(scanner: Scanner, data: re.Match[str], child: str) -> Floats:
    start, end = data.span(2)
    values = scanner.weights(data[2].replace("(", " ").replace(")", " "), start)
    due = None
    for row in _ROW.finditer(scanner.text, start, end):
        length = len(row[1].split())
        if length != (due := due or length):
            cause = f"a row of the table of {child!r} has {length} values, and its first has {due}"
            raise scanner.error(row.start(), cause)
    return values


def render(graph: FactorGraph, path: FilePath, options: Options) -> Iterator[str]:
    if options.dialect == "standard":
        nodes = nodes_of(graph, path, Rules(_IDENTIFIER, f"[^{_UNWRITABLE}]+"))
    else:
        remedy = '; dialect="standard" keeps the states'
        nodes = nodes_of(graph, path, Rules(_IDENTIFIER, _PORTABLE_STATE), remedy)
    yield f'net\n{{\n  software = "{_WRITER}";\n}}\n'
    placed = {node.name: position for node in nodes if (position := node.pair("position"))}
    heights = dict(zip(placed, _mirrored([round(y) for _, y in placed.values()]), strict=True))
    for node in nodes:
        yield f"\nnode {node.name}\n{{\n  states = ({' '.join(map(_string, node.states))});\n"
        if node.name in placed:
            yield f"  position = ({round(placed[node.name][0])} {heights[node.name]});\n"
        if node.note:
            yield f'  {NOTE} = "{node.note}";\n'
        yield "}\n"
    for node in nodes:
        yield from _written_potential(node, node.parents(nodes))


def _string(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _written_potential(node: Node, parents: list[Node]) -> Iterator[str]:
    given = "".join(f" {parent.name}" for parent in parents)
    family = f"{node.name} |{given}".replace("node ", "node\n")  # pgmpy would see a node begin
    yield f"\npotential ({family})\n{{\n"
    yield f"  data = {_nested(node.family.table().tolist(), 10)};\n}}\n"


def _nested(table: list[Any], indent: int) -> str:
    if not isinstance(table[0], list):
        return f"({numbers(table)})"
    return "(" + ("\n" + " " * indent).join([_nested(part, indent + 1) for part in table]) + ")"
