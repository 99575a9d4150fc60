"""The Bayesian Interchange Format (BIF), as bnlearn, aGrUM, pgmpy and JavaBayes write it."""

from __future__ import annotations

import itertools
import re
from typing import NamedTuple

import numpy as np

from factorgraph.graph.factor_graph import FactorGraph
from factorgraph.io.files import FilePath
from factorgraph.io.parsing.bayes_net import Network
from factorgraph.io.parsing.scanner import Scanner
from factorgraph.io.parsing.source import MAX_ITEMS
from factorgraph.util.arrays import Floats
from factorgraph.util.checks import listing
from factorgraph.util.likeness import composed

# Every repeat is possessive, so no match backtracks and reading stays linear.
_COMMENT = r"//[^\n]*+|/\*(?s:.*?)\*/"
_QUOTED = r'"[^"\n]*+"'
_WORD = r'(?:[^\s,;(){}|"/]++|/(?![/*]))++'
_LIST = rf'(?:[^;(){{}}|"/]++|{_QUOTED}|{_COMMENT}|/(?![/*]))*+'
_VALUES = rf"(?P<values>(?:[^;(){{}}/]++|{_COMMENT})*+);"

_GAP = re.compile(rf"(?:\s++|{_COMMENT})*+")
_COMMENTS = re.compile(rf"({_QUOTED})|{_COMMENT}")
_NAME = re.compile(f"{_QUOTED}|{_WORD}")
_NAMES = re.compile(_LIST)
_BLOCK = re.compile(r"(?i)(network|variable|probability)\b")
_PROPERTY = re.compile(rf"(?i)property\b(?:{_QUOTED}|[^;])*+;")
_TYPE = re.compile(r"(?i)type\s++discrete\s*+\[\s*+(\d{1,18})\s*+\]")
_ENTRY = re.compile(rf"(?:\((?P<labels>{_LIST})\)|(?P<kind>(?i:table|default))\b){_VALUES}")


class _Family(NamedTuple):
    """A probability block. It is filled in last, as it may precede its variables."""

    child: str
    parents: list[str]
    entries: list[re.Match[str]]
    place: int


def parse(text: str, path: FilePath) -> FactorGraph:
    scanner = Scanner(composed(text), path, _GAP)
    if text.count(";") > MAX_ITEMS:  # every row is kept until the end
        raise scanner.error(0, f"the statements pass the limit of {MAX_ITEMS:,}")
    network = Network(scanner)
    families = []
    while not scanner.done:
        scanner.pass_over(scanner.place)
        block = scanner.expect(_BLOCK, "'network', 'variable' or 'probability'")[0].lower()
        if block == "variable":
            _variable(scanner, network)
        elif block == "probability":
            families.append(_family(scanner, network))
        else:
            scanner.accept(_NAMES)
            scanner.expect_mark("{")
            _close(scanner)
    for family in families:
        network.set_table(family.child, _Table(scanner, network, family).filled())
    return network.finish()


def _close(scanner: Scanner) -> None:
    _skip_properties(scanner)
    scanner.expect_mark("}")
    scanner.accept_mark(";")


def _skip_properties(scanner: Scanner) -> None:
    while found := scanner.accept(_PROPERTY):
        scanner.pass_over(found.start())


def _variable(scanner: Scanner, network: Network) -> None:
    place = scanner.place
    name = scanner.expect(_NAME, "a variable's name")[0].strip('"')
    scanner.expect_mark("{")
    _skip_properties(scanner)
    declared = scanner.expect(_TYPE, "'type discrete [ n ]'")
    count = int(declared[1])
    if count > MAX_ITEMS:
        cause = f"{name!r} declares {count:,} states, past the limit of {MAX_ITEMS:,}"
        raise scanner.error(declared.start(), cause)
    scanner.expect_mark("{")
    states = _names(scanner.expect(_NAMES, "states")[0], count)
    scanner.expect_mark("}")
    scanner.accept_mark(";")
    if len(states) != count:
        cause = f"{name!r} declares {count:,} states, but lists {listing(states)}"
        raise scanner.error(declared.start(), cause)
    _close(scanner)
    network.add_variable(name, states, place)


def _family(scanner: Scanner, network: Network) -> _Family:
    place = scanner.place
    scanner.expect_mark("(")
    child = scanner.expect(_NAME, "a variable's name")[0].strip('"')
    scanner.accept_mark("|")  # JavaBayes leaves it out
    parents = _names(scanner.expect(_NAMES, "parents")[0])
    scanner.expect_mark(")")
    scanner.expect_mark("{")
    entries, rows = [], network.rows_for(parents)
    while True:
        if entry := scanner.accept(_ENTRY):
            entries.append(entry)
            if len(entries) > rows:
                scanner.pass_over(entry.start())
        elif scanner.accept_mark("}"):
            scanner.accept_mark(";")
            return _Family(child, parents, entries, place)
        else:
            scanner.expect(_PROPERTY, "a row, 'table' or 'default' that ends in ';', or '}'")
            scanner.pass_over(scanner.place)


def _blanked(text: str) -> str:
    """The text with spaces for its comments, so that every place in it stays the same."""
    if "/" not in text:
        return text
    return _COMMENTS.sub(lambda found: found[1] or " " * len(found[0]), text)


def _names(text: str, due: int | None = None) -> list[str]:
    """A list whose commas are optional. If only they give the count due, names may hold spaces."""
    text = _blanked(text)
    names = [found[0] for found in itertools.islice(_NAME.finditer(text), MAX_ITEMS + 1)]
    if due and len(names) > due > 1 and text.count(",") == due - 1:
        names = [name.strip() for name in text.split(",")]
    return [name.strip('"') for name in names]


class _Table:
    """Fills one conditional table from its block's entries."""

    def __init__(self, scanner: Scanner, network: Network, family: _Family) -> None:
        self._scanner, self._network, self._family = scanner, network, family
        self._shape = network.open_table(family.child, family.parents, family.place)
        self._rows = np.empty(self._shape).reshape(-1, self._shape[-1])
        self._given = np.zeros(len(self._rows), bool)

    def filled(self) -> Floats:
        default = None
        for entry in self._family.entries:
            kind = (entry["kind"] or "").lower()
            if kind == "table":  # the child varies slowest here
                self._set(slice(None), self._values(entry, self._rows.T.shape).T, entry)
            elif not kind:
                self._set(self._row(entry), self._values(entry, self._shape[-1:]), entry)
            elif default is None:
                default = self._values(entry, self._shape[-1:])
            else:
                raise self._error(entry.start(), "has a second default")
        if default is not None:
            self._rows[~self._given] = default
        elif not self._given.all():
            raise self._error(self._family.place, self._missing())
        return self._rows.reshape(self._shape)

    def _values(self, entry: re.Match[str], shape: tuple[int, ...]) -> Floats:
        text = _blanked(entry["values"]).replace(",", " ")
        values = self._scanner.weights(text, entry.start("values"))
        return self._network.shaped(self._family.child, values, shape, entry.start())

    def _set(self, rows: int | slice, values: Floats, entry: re.Match[str]) -> None:
        if self._given[rows] if isinstance(rows, int) else self._given.any():
            raise self._error(entry.start(), "gives a row twice")
        self._rows[rows], self._given[rows] = values, True

    def _row(self, entry: re.Match[str]) -> int:
        parents, row = self._family.parents, 0
        labels = _names(entry["labels"], len(parents))
        if len(parents) == 1 and len(labels) > 1:
            labels = [_blanked(entry["labels"]).strip()]
        if len(labels) != len(parents):
            cause = f"has a row of {len(labels)} states for {len(parents)} parents"
            raise self._error(entry.start(), cause)
        for parent, size, label in zip(parents, self._shape, labels, strict=False):
            row = row * size + self._network.state(parent, label, entry.start())
        return row

    def _missing(self) -> str:
        if not self._given.any():
            return "is empty"
        cell = np.unravel_index(self._given.argmin(), self._shape[:-1])
        states = [self._network.states(name, self._family.place) for name in self._family.parents]
        labels = [list(each)[i] for each, i in zip(states, cell, strict=True)]
        return f"has no row for ({', '.join(labels)})"

    def _error(self, place: int, cause: str) -> Exception:
        return self._scanner.error(place, f"the table of {self._family.child!r} {cause}")
