"""The Bayesian Interchange Format (BIF), as bnlearn, aGrUM, pgmpy and JavaBayes write it.

A table is either labelled rows and a `default`, or one list in which the child varies slowest.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from factorgraph.graph.factor_graph import FactorGraph
from factorgraph.io.files import FilePath
from factorgraph.io.formats import bif_lists
from factorgraph.io.formats.bif_lists import COMMENT, QUOTED, blanked
from factorgraph.io.options import Options
from factorgraph.io.parsing.bayes_net import Network
from factorgraph.io.parsing.properties import declare
from factorgraph.io.parsing.rows import Rows
from factorgraph.io.parsing.scanner import Scanner
from factorgraph.io.parsing.source import MAX_ITEMS
from factorgraph.io.spelling import NOTE, Rules
from factorgraph.io.writing.nodes import Node, coordinates, nodes_of, numbers
from factorgraph.util.checks import listing
from factorgraph.util.likeness import composed


def _text_without(marks: str) -> str:
    """A pattern for a list that ends at one of these marks, outside quotes and comments."""
    return rf'(?:[^{marks}"/]++|{QUOTED}|{COMMENT}|/(?![/*]))*+'


_LIST = _text_without(";{}|")
_VALUES = rf"(?P<values>(?:[^;(){{}}/]++|{COMMENT})*+);"

_GAP = re.compile(rf"(?:\s++|{COMMENT})*+")
_NAME = re.compile(rf"(?=[^\s,;(){{}}|]){_LIST}")
_NAMES = re.compile(_LIST)
_BLOCK = re.compile(r"(?i)(network|variable|probability)\b")
_PROPERTY = re.compile(rf"(?i)property\b((?:{QUOTED}|[^;])*+);")
_TYPE = re.compile(r"(?i)type\s++discrete\s*+\[\s*+(\d{1,18})\s*+\]")
_LABELS = _text_without(";(){}|")
_ENTRY = re.compile(rf"(?:\((?P<labels>{_LABELS})\)|(?P<kind>(?i:table|default))\b){_VALUES}")
_UP_TO_LAST_BRACKET = r"(?:[^;{}\n)]++|\)(?=[^;()\n]*+[()]))*+"  # as in (low(1), [0, 1)) 1, 0;
_BRACKETED_ROW = re.compile(rf"\((?P<labels>{_UP_TO_LAST_BRACKET})\)(?P<kind>){_VALUES}")

_KEYWORD = r"(?:network|variable|probability|property|type|discrete|default|table)\Z"
_PORTABLE = rf"(?!{_KEYWORD})(?:[A-Za-z_]|[0-9]+[A-DF-Za-df-z_])[A-Za-z0-9_.%-]*"
_NO_START_OF_A_TABLE = r"(?!.*(?:table|default)[0-9eE.-])"  # as which pgmpy takes "stable2"
_PORTABLE_RULES = Rules(_NO_START_OF_A_TABLE + _PORTABLE, rf"{_PORTABLE}|-?[0-9]+", str.casefold)
_WRITABLE = r'[^"\x00-\x1f\ud800-\udfff]+'
_BARE = re.compile(rf'(?!{_KEYWORD})(?:[^\s,;(){{}}\[\]|"/]|/(?![/*]))+')


class _Family(NamedTuple):
    """A probability block. It is filled in last, as it may precede its variables."""

    head: str
    tail: str | None
    entries: list[re.Match[str]]
    place: int

    def scope(self, spaced: set[str]) -> list[str]:
        """The child and then its parents. JavaBayes leaves out the bar between them."""
        if self.tail is None:
            return bif_lists.names(self.head, spaced) or [""]
        return [self.head.strip().strip('"'), *bif_lists.names(self.tail, spaced)]


def parse(text: str, path: FilePath, options: Options) -> FactorGraph:
    scanner = Scanner(composed(text), path, _GAP)
    if text.count(";") > MAX_ITEMS:  # every row is kept until the end
        raise scanner.error(0, f"the statements pass the limit of {MAX_ITEMS:,}")
    network = Network(scanner, options)
    families = []
    spaced: set[str] = set()
    while not scanner.done:
        scanner.pass_over(scanner.place)
        block = scanner.expect(_BLOCK, "'network', 'variable' or 'probability'")[0].lower()
        if block == "variable":
            _variable(scanner, network, spaced)
        elif block == "probability":
            families.append(_family(scanner, network, spaced))
        else:
            scanner.accept(_NAMES)
            scanner.expect_mark("{")
            _properties(scanner)
            _close(scanner)
    for family in families:
        _fill(network, family, *family.scope(spaced))
    return network.finish()


def _close(scanner: Scanner) -> None:
    scanner.expect_mark("}")
    scanner.accept_mark(";")


def _properties(scanner: Scanner) -> list[str]:
    texts = []
    while found := scanner.accept(_PROPERTY):
        scanner.pass_over(found.start())
        texts.append(found[1])
    return texts


def _variable(scanner: Scanner, network: Network, spaced: set[str]) -> None:
    """Declare one. `spaced` gathers the names that have a space or a comma, and yet no quotes."""
    place = scanner.place
    written = blanked(scanner.expect(_NAME, "a variable's name")[0]).strip()
    name = written.strip('"')
    scanner.expect_mark("{")
    properties = _properties(scanner)
    declared = scanner.expect(_TYPE, "'type discrete [ n ]'")
    count = int(declared[1])
    if count > MAX_ITEMS:
        cause = f"{name!r} declares {count:,} states, past the limit of {MAX_ITEMS:,}"
        raise scanner.error(declared.start(), cause)
    scanner.expect_mark("{")
    states = bif_lists.labels(scanner.expect(_NAMES, "states")[0], count)
    _close(scanner)
    if len(states) != count:
        cause = f"{name!r} declares {count:,} states, but lists {listing(states)}"
        raise scanner.error(declared.start(), cause)
    properties += _properties(scanner)
    _close(scanner)
    declare(network, name, states, properties, place)
    if name == written and (" " in name or "," in name):
        spaced.add(name)


def _family(scanner: Scanner, network: Network, spaced: set[str]) -> _Family:
    place = scanner.place
    scanner.expect_mark("(")
    parts = [blanked(scanner.expect(_NAME, "a variable's name")[0]).strip()]
    if scanner.accept_mark("|"):
        parts.append(blanked(scanner.expect(_NAMES, "parents")[0]).strip())
    if not parts[-1].endswith(")"):
        raise scanner.unexpected("')'")
    parts[-1] = parts[-1][:-1]
    family = _Family(parts[0], parts[1] if len(parts) > 1 else None, [], place)
    scanner.expect_mark("{")
    rows = network.rows_for(family.scope(spaced)[1:])
    while True:
        if entry := scanner.accept(_ENTRY) or scanner.accept(_BRACKETED_ROW):
            family.entries.append(entry)
            if len(family.entries) > rows:
                scanner.pass_over(entry.start())
        elif scanner.accept_mark("}"):
            scanner.accept_mark(";")
            return family
        else:
            scanner.expect(_PROPERTY, "a row, 'table' or 'default' that ends in ';', or '}'")
            scanner.pass_over(scanner.place)


def _fill(network: Network, family: _Family, child: str, *parents: str) -> None:
    rows = Rows(network, child, parents, family.place)
    for entry in family.entries:
        text = blanked(entry["values"]).replace(",", " ")
        values = network.source.weights(text, entry.start("values"))
        if kind := entry["kind"]:
            (rows.set_all if kind.lower() == "table" else rows.set_default)(values, entry.start())
            continue
        labels = bif_lists.labels(entry["labels"], len(parents))
        if len(parents) == 1 and len(labels) > 1:  # a label with a comma
            labels = [blanked(entry["labels"]).strip()]
        rows.set_row(labels, values, entry.start())
    rows.finish()


def render(graph: FactorGraph, path: FilePath, options: Options) -> Iterator[str]:
    """With a labelled row for each state of the parents, which every tool reads alike."""
    if options.dialect == "standard":
        nodes = nodes_of(graph, path, Rules(_WRITABLE, _WRITABLE))
    else:
        nodes = nodes_of(graph, path, _PORTABLE_RULES, '; dialect="standard" keeps more of them')
    yield "network unknown {\n}\n"
    for node in nodes:
        states = ", ".join(map(_word, node.states))
        yield f"variable {_word(node.name)} {{\n"
        yield f"  type discrete [ {len(node.states)} ] {{ {states} }};\n"
        if position := node.pair("position"):
            yield f"  property position = {coordinates(position)};\n"
        if node.observed:
            yield f'  property observed = "{node.observed}";\n'
        if node.note:
            yield f'  property {NOTE} = "{node.note}";\n'
        yield "}\n"
    for node in nodes:
        yield from _table(node, node.parents(nodes))


def _table(node: Node, parents: list[Node]) -> Iterator[str]:
    given = " | " * bool(parents) + ", ".join(_word(parent.name) for parent in parents)
    yield f"probability ( {_word(node.name)}{given} ) {{\n"
    rows = node.family.table().reshape(-1, len(node.states)).tolist()
    cells = itertools.product(*(map(_word, parent.states) for parent in parents))
    for labels, row in zip(cells, rows, strict=True):
        start = f"({', '.join(labels)})" if parents else "table"
        yield f"  {start} {numbers(row, ', ')};\n"
    yield "}\n"


def _word(text: str) -> str:
    return text if _BARE.fullmatch(text) else f'"{text}"'
