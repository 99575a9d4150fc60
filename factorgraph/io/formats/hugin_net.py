"""Hugin's NET language, for discrete chance nodes. In `data` the child varies fastest."""

from __future__ import annotations

import itertools
import re

from factorgraph.graph.factor_graph import FactorGraph
from factorgraph.io.files import FilePath
from factorgraph.io.parsing.bayes_net import Network
from factorgraph.io.parsing.scanner import Scanner
from factorgraph.io.parsing.source import MAX_DEPTH, MAX_ITEMS
from factorgraph.util.arrays import Floats
from factorgraph.util.likeness import composed

# A string that is never closed runs to the end, so that no quote starts a second search.
_STRING = r'"(?:[^"\\]++|\\(?s:.))*+"?'
_COMMENTS = re.compile(rf'((?:[^"%]++|{_STRING})*+)((?:%[^\n]*+\s*+)*+)')  # and the text before
_GAP = re.compile(r"\s*+")
_NAME = re.compile(r'[^\s(){}|;=,"]++')
_CLASS = re.compile(r"class\s++[^\s{]++\s*+\{")
_BLOCK = re.compile(r"(net|(?:discrete\s++)?node|potential)\b")
_OTHER = re.compile(r"(?:discrete\s++)?(continuous|decision|utility|function|instance|temporal)\b")
_ATTRIBUTE = re.compile(rf'({_NAME.pattern})\s*+=((?:[^;"{{}}]++|{_STRING})*+);')
_ITEM = re.compile(rf"{_STRING}|{_NAME.pattern}")
_MARK = re.compile(rf"{_STRING}|[()=]")
_ROW = re.compile(r"\(([^()]*+)\)")

_Attributes = dict[str, re.Match[str]]


def parse(text: str, path: FilePath) -> FactorGraph:
    text = _COMMENTS.sub(lambda found: found[1] + "\n" * found[2].count("\n"), text)
    scanner = Scanner(composed(text), path, _GAP)
    network = Network(scanner)
    in_class = scanner.accept(_CLASS)
    while not (scanner.accept_mark("}") if in_class else scanner.done):
        if other := scanner.accept(_OTHER):
            raise network.unsupported(other[1], other.start())
        if in_class and _attribute(scanner):
            continue
        block = scanner.expect(_BLOCK, "'net', 'node' or 'potential'")[0]
        scanner.pass_over(scanner.place)
        if block == "net":
            _attributes(scanner)
        else:
            (_potential if block == "potential" else _node)(scanner, network)
    if not scanner.done:
        raise scanner.unexpected("the end of the file after one class")
    return network.finish()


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
    name = scanner.expect(_NAME, "a node's name")
    attributes = _attributes(scanner)
    states = _items(attributes, "states")
    if not any(states):  # numbered and interval nodes need no labels
        values = _items(attributes, "state_values")
        if len(values) == len(states) + 1:
            values = [f"{low} - {high}" for low, high in itertools.pairwise(values)]
        states = values if len(values) == len(states) else list(map(str, range(len(states))))
    network.add_variable(name[0], states, name.start())


def _items(attributes: _Attributes, key: str) -> list[str]:
    found = _ITEM.finditer(attributes[key][2] if key in attributes else "")
    return [
        re.sub(r'\\(["\\])', r"\1", item[0][1:-1]) if item[0].startswith('"') else item[0]
        for item in itertools.islice(found, MAX_ITEMS + 1)
    ]


def _potential(scanner: Scanner, network: Network) -> None:
    place = scanner.place
    scanner.expect_mark("(")
    child = scanner.expect(_NAME, "a node's name")[0]
    parents = []
    if scanner.accept_mark("|"):
        while parent := scanner.accept(_NAME):
            parents.append(parent[0])
    scanner.expect_mark(")")
    attributes = _attributes(scanner)
    if "data" not in attributes:
        cause = f"the potential of {child!r} has no data; save it with its table generated"
        raise scanner.error(place, cause)
    network.add_table(child, parents, _data(scanner, attributes["data"], child), place)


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
