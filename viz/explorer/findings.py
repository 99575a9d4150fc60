"""Evidence as the page holds it. Each request carries it, so no tab can change another's."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any, NamedTuple

from factorgraph import FactorGraph, ModelError
from factorgraph.graph.evidence import as_evidence
from factorgraph.graph.factor_graph import frozen_graph
from factorgraph.util.checks import is_count
from factorgraph.viz.scene.words import listed


class Finding(NamedTuple):
    """A variable is in one of these `states`, if there are any. Both go by their positions.

    It is `weighted` while the likelihoods hold that it was given at the start.
    """

    variable: int
    states: tuple[int, ...]
    weighted: bool = False


Findings = tuple[Finding, ...]
"""The latest comes first."""


class Translator:
    """Between findings and the arguments of `infer`."""

    def __init__(
        self, graph: FactorGraph, evidence: Mapping[Any, Any], likelihoods: Mapping[Any, Any]
    ) -> None:
        frozen, self._variables = frozen_graph(graph), list(graph.variables.values())
        as_evidence(frozen, evidence, likelihoods)
        allowed = as_evidence(frozen, evidence).allowed(frozen)
        numbers = {name: i for i, name in enumerate(graph.variables)}
        self._likelihoods = {numbers[name]: copy.deepcopy(x) for name, x in likelihoods.items()}

        def finding(name: Any) -> Finding:
            states = allowed[frozen.span(frozen.variables.find(name))].nonzero()[0].tolist()
            return Finding(numbers[name], tuple(states) * (name in evidence), name in likelihoods)

        self.first = tuple(map(finding, dict.fromkeys([*evidence, *likelihoods])))[::-1]

    def read(self, sent: Any) -> Findings:
        """From a request, which has a list like [[3, [0, 2], false]]."""
        if not isinstance(sent, list):
            raise ModelError(f"findings are a list, and not {sent!r:.40}")
        findings = tuple(map(self._checked, sent))
        if len({each.variable for each in findings}) < len(findings):
            raise ModelError("a variable can have only one finding")
        return findings

    def _checked(self, sent: Any) -> Finding:
        match sent:
            case [v, list(states), bool(weighted)] if is_count(v) and v < len(self._variables):
                size = len(self._variables[v].states)
                are_states = all(is_count(state) and state < size for state in states)
                if are_states and (v in self._likelihoods if weighted else states):
                    return Finding(v, tuple(sorted({*states})), weighted)
        raise ModelError(f"{sent!r:.40} is no finding on this model")

    def evidence(self, findings: Findings) -> dict[Any, Any]:
        evidence = {}
        for v, states, _ in (each for each in reversed(findings) if each.states):
            name, labels = self._variables[v].name, self._variables[v].states
            evidence[name] = labels[states[0]] if len(states) == 1 else {labels[s] for s in states}
        return evidence

    def likelihoods(self, findings: Findings) -> dict[Any, Any]:
        weighted = (each.variable for each in reversed(findings) if each.weighted)
        return {self._variables[v].name: copy.deepcopy(self._likelihoods[v]) for v in weighted}

    def arguments(self, findings: Findings) -> dict[str, Any]:
        return {"evidence": self.evidence(findings), "likelihoods": self.likelihoods(findings)}

    def as_uai(self, findings: Findings) -> str:
        """The text of a UAI evidence file."""
        in_order = sorted(findings)
        if soft := [each.variable for each in in_order if each.weighted or len(each.states) > 1]:
            raise ModelError(
                "an evidence file holds single states only; first retract the soft evidence on "
                + listed([self._variables[v].name for v in soft], 400)
            )
        return f"{len(findings)}{''.join(f' {v} {states[0]}' for v, states, _ in in_order)}\n"
