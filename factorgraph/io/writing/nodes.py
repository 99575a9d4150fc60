"""A Bayesian network as the text of a file has it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from factorgraph.errors import warn
from factorgraph.graph.factor_graph import FactorGraph
from factorgraph.io.files import FilePath
from factorgraph.io.findings import saved_states
from factorgraph.io.spelling import Rules, as_meant, note_of, spelt
from factorgraph.io.writing.network import Family, families
from factorgraph.util.checks import is_between, is_in_order

_MOST_SHOWN = 4


class Node(NamedTuple):
    """Its name and states are as the file spells them. `note` has those that were changed.

    `observed` is the state of a saved finding, or is empty.
    """

    name: str
    states: list[str]
    note: str
    family: Family
    observed: str

    def pair(self, key: str) -> tuple[float, float] | None:
        """The variable's "position" or "size", if its attrs have such a pair of numbers."""
        value: Any = self.family.child.attrs.get(key)
        numbers = list(value) if is_in_order(value) else []
        if len(numbers) == 2 and all(is_between(x, -1e15, 1e15) for x in numbers):
            return float(numbers[0]), float(numbers[1])
        return None

    def parents(self, nodes: Sequence[Node]) -> list[Node]:
        return [nodes[v] for v in self.family.parents]


def nodes_of(graph: FactorGraph, path: FilePath, rules: Rules, remedy: str = "") -> list[Node]:
    """In the order of the variables. One warning tells of all that is spelt otherwise."""
    nodes, changes, evidence = [], [], saved_states(graph)
    names = spelt(graph.variables, rules.name, rules.key)
    meant = as_meant(graph.variables, names)
    for name, own, family in zip(names, meant, families(graph), strict=True):
        labels = family.child.states
        states = spelt(labels, rules.state)
        note = note_of([name, *states], [own, *as_meant(labels, states)])
        is_observed = family.child.name in evidence
        observed = states[labels.index(evidence[family.child.name])] if is_observed else ""
        nodes.append(Node(name, states, note, family, observed))
        pairs = zip([family.child.name, *labels], [name, *states], strict=True)
        changes += [(old, new) for old, new in pairs if str(old) != new]
    if changes:
        shown = list(dict.fromkeys(f"{old!r:.60} as {new}" for old, new in changes))
        more = f", and {len(shown) - _MOST_SHOWN:,} more" * (len(shown) > _MOST_SHOWN)
        warn(
            f"{path}: some names or states were changed so that other tools can read them: "
            f"{', '.join(shown[:_MOST_SHOWN])}{more}{remedy}"
        )
    return nodes


def numbers(values: Iterable[float], gap: str = " ") -> str:
    return gap.join(map(repr, values))


def coordinates(pair: tuple[float, float]) -> str:
    """As JavaBayes writes a position: (73, 165)."""
    return f"({pair[0]:.15g}, {pair[1]:.15g})"
