"""What users type and table readers deliver, matched to a graph's names and labels."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal
from functools import cached_property
from typing import Any

from factorgraph.errors import EvidenceError
from factorgraph.graph.factor_graph import FactorGraph, variable_store
from factorgraph.util.checks import listing
from factorgraph.util.labels import Label, Name, States
from factorgraph.util.likeness import likeness


class Spellings:
    """Finds the values that a cell spells: exactly if any does, else by a looser likeness."""

    def __init__(self, values: Iterable[Any]) -> None:
        self._values = values

    @cached_property
    def _alike(self) -> dict[str | Decimal, list[Any]]:
        alike = defaultdict(list)
        for value in self._values:
            alike[likeness(value)].append(value)
        return alike

    def matches(self, cell: object) -> list[Any]:
        """Only text can be exact: the number 1.1 may have been read from "1.1" or from "1.10"."""
        alike = self._alike.get(likeness(cell), [])
        return [value for value in alike if str(value) == cell] or alike

    def resolve(self, cell: object) -> Any:
        """The one match, or else the cell itself, for a strict look-up to refuse."""
        found = self.matches(cell)
        if len(found) > 1:
            raise EvidenceError(f"{cell!r} could be any of {listing(found)}")
        return found[0] if found else cell


class Vocabulary:
    """A graph's variables and states, as users type them."""

    def __init__(self, graph: FactorGraph) -> None:
        self._variables = variable_store(graph)
        self.names = Spellings(self._variables.index)

    def name(self, text: str) -> Name:
        name: Name = self.names.resolve(text.strip())
        self._variables.find(name, EvidenceError)
        return name

    def label(self, name: Name, text: str) -> Label:
        states = self.states(name)
        label = Spellings(states.index).resolve(text.strip())
        states.find(label, name, EvidenceError)
        return label

    def states(self, name: Name) -> States:
        return self._variables.states[self._variables.index[name]]


def observe(evidence: dict[Name, Label], name: Name, label: Label) -> None:
    """Add an observation, unless it contradicts one that is there."""
    if evidence.setdefault(name, label) != label:
        raise EvidenceError(f"{name!r} is given as both {evidence[name]!r} and {label!r}")
