"""Which part of some impossible evidence is to blame."""

from __future__ import annotations

import bisect
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from factorgraph.engines.auto import choose
from factorgraph.errors import TooExpensive
from factorgraph.graph.evidence import Evidence
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.inference.solver import Solver
from factorgraph.planning.problem import Problem
from factorgraph.planning.pruning import PrunedGraph, pruned_by
from factorgraph.planning.settings import Settings
from factorgraph.util.labels import Name


class _Observation(NamedTuple):
    variable: int
    hard: bool  # an observed state, and not likelihoods with a zero


class ConflictSearch:
    """The explanation of an ImpossibleEvidence, which calls it when it is printed or asked."""

    def __init__(self, frozen: FrozenGraph, evidence: Evidence, settings: Settings) -> None:
        self._frozen, self._evidence, self._settings = frozen, evidence, settings

    def __call__(self) -> tuple[dict[Name, Any], bool]:
        """Observations that are impossible together, and whether each was shown to be needed.

        Pruning alone is cheap even on a wide model, so it narrows the search first where it can.
        """
        suspects = _observations(self._frozen, self._evidence)
        if self._refuted_by_pruning(suspects):
            suspects, _ = _narrowed(suspects, self._refuted_by_pruning)
        suspects, minimal = _narrowed(suspects, self._impossible)
        names = self._frozen.variables.names
        return {names[each.variable]: self._as_given(each) for each in sorted(suspects)}, minimal

    def _refuted_by_pruning(self, chosen: list[_Observation]) -> bool:
        part = _part(self._frozen, self._evidence, chosen)
        pruned = pruned_by(self._frozen, part).arc_consistent()
        return not pruned.free.any() and self._has_no_weight(pruned, part)

    def _impossible(self, chosen: list[_Observation]) -> bool:
        part = _part(self._frozen, self._evidence, chosen)
        return self._has_no_weight(pruned_by(self._frozen, part), part)

    def _has_no_weight(self, pruned: PrunedGraph, evidence: Evidence) -> bool:
        engine = choose("auto", Problem(pruned, self._settings))
        return Solver(engine, self._frozen).checked().log_z(evidence).log_z == -np.inf

    def _as_given(self, observation: _Observation) -> Any:
        """Its label, or its likelihoods."""
        v = observation.variable
        if observation.hard:
            return self._frozen.variables.states[v].labels[self._evidence.states[v]]
        return np.exp(self._evidence.log_weights[self._frozen.span(v)]).tolist()


def _observations(frozen: FrozenGraph, evidence: Evidence) -> list[_Observation]:
    zeros = frozen.offsets.searchsorted((evidence.log_weights == -np.inf).nonzero()[0], "right") - 1
    found = [(True, (evidence.states >= 0).nonzero()[0]), (False, np.unique(zeros))]
    return [_Observation(v, hard) for hard, variables in found for v in variables.tolist()]


def _part(frozen: FrozenGraph, evidence: Evidence, chosen: list[_Observation]) -> Evidence:
    part = Evidence(np.full_like(evidence.states, -1), np.zeros_like(evidence.log_weights))
    for v, hard in chosen:
        if hard:
            part.states[v] = evidence.states[v]
        else:
            part.log_weights[frozen.span(v)] = evidence.log_weights[frozen.span(v)]
    return part


def _narrowed(
    suspects: list[_Observation], impossible: Callable[[list[_Observation]], bool]
) -> tuple[list[_Observation], bool]:
    """The shortest impossible prefix ends in a culprit, so bisection finds each in a few tests.

    Stops short, and says so, at a test that is too expensive.
    """
    culprits: list[_Observation] = []

    def suffices(count: int) -> bool:
        return impossible(culprits + suspects[:count])

    try:
        while count := bisect.bisect_left(range(len(suspects)), True, key=suffices):
            culprits = [suspects[count - 1], *culprits]
            suspects = suspects[: count - 1]
    except TooExpensive:
        return culprits + suspects, False
    return culprits, True
