"""Findings that Netica or JavaBayes saved with a network. Readers leave them in its `attrs`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from factorgraph.graph.factor_graph import FactorGraph
from factorgraph.util.checks import listing
from factorgraph.util.labels import Label, Name


class Findings(NamedTuple):
    evidence: dict[Name, Label]
    likelihoods: dict[Name, list[float]]

    def __bool__(self) -> bool:
        return bool(self.evidence or self.likelihoods)

    def __str__(self) -> str:
        return listing(f"{name}={value}" for each in self for name, value in each.items())

    def without(self, names: Mapping[Name, Any]) -> Findings:
        return Findings(*({k: v for k, v in each.items() if k not in names} for each in self))


def saved_findings(graph: FactorGraph) -> Findings:
    """Notes that name no variable are the user's own, and are no findings."""

    def entries(key: str) -> list[tuple[Name, Any, tuple[Label, ...]]]:
        notes = graph.attrs.get(key)
        pairs = notes.items() if isinstance(notes, Mapping) else ()
        return [(k, v, graph.variables[k].states) for k, v in pairs if k in graph.variables]

    return Findings(
        {name: label for name, label, _ in entries("evidence")},
        {
            name: weights
            for name, weights, states in entries("likelihoods")
            if isinstance(weights, list) and len(weights) == len(states)
        },
    )


def saved_states(graph: FactorGraph) -> dict[Name, Label]:
    """The findings that are a state of their variable, which is all that BIF and XMLBIF hold."""
    evidence = saved_findings(graph).evidence
    return {
        name: label for name, label in evidence.items() if label in graph.variables[name].states
    }
