"""Which part of some impossible evidence is to blame."""

from __future__ import annotations

import bisect
import contextlib
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from factorgraph.graph.evidence import Evidence
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.inference.conflict_walk import ConflictWalk
from factorgraph.planning.forms import lowered
from factorgraph.planning.meter import Exhausted, Meter
from factorgraph.planning.pruning import pruned_by
from factorgraph.planning.question import Known, Question
from factorgraph.planning.settings import Settings
from factorgraph.planning.simplification import Simplifier
from factorgraph.reductions.possibility import has_weight
from factorgraph.util.arrays import Flags, Ints
from factorgraph.util.labels import Name

_BRIEF = 1e9  # operations: about a second
_FIXED_COST, _COST_PER_ITEM = 2e5, 150.0  # of pruning a graph, in operations
_MANY = 8  # culprits, from which on it may pay to try all suspects in one walk
_SHARE = 0.1  # of the cost of that walk, which tests get first


class _Observation(NamedTuple):
    variable: int
    hard: bool  # an observed state, and not likelihoods with a zero


def explain(
    frozen: FrozenGraph, evidence: Evidence, settings: Settings, brief: bool
) -> tuple[dict[Name, Any], bool]:
    """For an ImpossibleEvidence, which calls this when it is printed or asked."""
    frozen = lowered(frozen, settings)  # This form holds with less evidence too.
    evidence = evidence.on(frozen)
    if brief:
        return _Blame(frozen, evidence, settings.but(restarts=0), _BRIEF).run()
    return _Blame(frozen, evidence, settings, np.inf).run()


class _Blame:
    """Its `budget` is in operations and not by the clock, so every run says the same."""

    def __init__(
        self, frozen: FrozenGraph, evidence: Evidence, settings: Settings, budget: float
    ) -> None:
        self._frozen, self._evidence, self._settings = frozen, evidence, settings
        self._meter = Meter(budget)
        items = len(frozen.sizes) + len(frozen.scopes.items)
        self._pruning = _FIXED_COST + _COST_PER_ITEM * items + 10.0 * frozen.cells.sum()
        self._walk: ConflictWalk | None = None
        self._is_retracted = False

    def run(self) -> tuple[dict[Name, Any], bool]:
        """Observations that are impossible together, and whether each was shown to be needed.

        Pruning alone is cheap even on a wide model, so it narrows the search first where it can.
        """
        suspects = _observations(self._frozen, self._evidence)
        with contextlib.suppress(Exhausted):
            if self._refuted_by_pruning(suspects):
                suspects, _ = self._narrowed(suspects, self._refuted_by_pruning)
        minimal = True
        if not self._is_retracted:
            suspects, minimal = self._narrowed(suspects, self._impossible)
        names = self._frozen.variables.names
        return {names[each.variable]: self._as_given(each) for each in sorted(suspects)}, minimal

    def _narrowed(
        self, suspects: list[_Observation], impossible: Callable[[list[_Observation]], bool]
    ) -> tuple[list[_Observation], bool]:
        """The shortest impossible prefix ends in a culprit, so bisection finds each in a few tests.

        Stops short, and says so, at a test that is too expensive.
        """
        culprits: list[_Observation] = []

        def suffices(count: int) -> bool:
            return impossible(culprits + suspects[:count])

        def shortest() -> int:
            if not suspects or not suffices(len(suspects) - 1):  # one test each, if all are needed
                return len(suspects)
            return bisect.bisect_left(range(len(suspects) - 1), True, key=suffices)

        try:
            while count := shortest():
                culprits = [suspects[count - 1], *culprits]
                suspects = suspects[: count - 1]
                if len(culprits) >= _MANY and (found := self._retracted(culprits + suspects)):
                    return found, True
        except Exhausted:
            return culprits + suspects, False
        return culprits, True

    def _retracted(self, suspects: list[_Observation]) -> list[_Observation] | None:
        """A minimal conflict all at once, when tests have cost a fair share of what that does.

        The first suspect is a culprit, so the conflict lies in its component.
        """
        frozen, meter = self._frozen, self._meter
        if self._walk is None:
            meter.charge(4 * self._pruning)
            factors = _factors_around(frozen, suspects)
            self._walk = ConflictWalk(frozen, factors, self._settings.memory_limit)
        cost = self._walk.operations
        one_by_one = 10 * self._pruning * len(suspects)
        if cost > min(meter.spent / _SHARE, meter.limit - meter.spent, one_by_one):
            return None
        self._walk.operations = np.inf  # It gets one try.
        if self._impossible([]):
            return None
        meter.spend(cost)
        needed = self._walk.needed([(v, self._ruled_out(v, hard)) for v, hard in suspects])
        self._is_retracted = bool(needed)
        return [suspects[i] for i in needed or []]

    def _ruled_out(self, v: int, hard: bool) -> Flags:
        if hard:
            return np.asarray(np.arange(self._frozen.sizes[v]) != self._evidence.states[v])
        return np.isneginf(self._evidence.log_weights[self._frozen.span(v)])

    def _refuted_by_pruning(self, chosen: list[_Observation]) -> bool:
        self._meter.charge(self._pruning)
        evidence = _only(self._frozen, self._evidence, chosen)
        pruned = pruned_by(self._frozen, evidence).arc_consistent()
        return not pruned.free.any() and self._impossible(chosen)

    def _impossible(self, chosen: list[_Observation]) -> bool:
        self._meter.charge(4 * self._pruning)
        evidence = _only(self._frozen, self._evidence, chosen)
        if (verdict := has_weight(self._frozen, evidence, self._settings, self._meter)) is None:
            raise Exhausted("a test that is too expensive")
        return not verdict

    def _as_given(self, observation: _Observation) -> Any:
        """Its label, its set of labels, or its likelihoods."""
        v = observation.variable
        labels = self._frozen.variables.states[v].labels
        if observation.hard:
            return labels[self._evidence.states[v]]
        weights = np.exp(self._evidence.log_weights[self._frozen.span(v)]).tolist()
        is_set = v in self._evidence.sets and {*weights} == {0, 1}
        return set(itertools.compress(labels, weights)) if is_set else weights


def _observations(frozen: FrozenGraph, evidence: Evidence) -> list[_Observation]:
    zeros = frozen.offsets.searchsorted((evidence.log_weights == -np.inf).nonzero()[0], "right") - 1
    found = [(True, (evidence.states >= 0).nonzero()[0]), (False, np.unique(zeros))]
    return [_Observation(v, hard) for hard, variables in found for v in variables.tolist()]


def _only(frozen: FrozenGraph, evidence: Evidence, chosen: list[_Observation]) -> Evidence:
    some = Evidence(np.full_like(evidence.states, -1), np.zeros_like(evidence.log_weights))
    for v, hard in chosen:
        if hard:
            some.states[v] = evidence.states[v]
        else:
            some.log_weights[frozen.span(v)] = evidence.log_weights[frozen.span(v)]
    return some


def _factors_around(frozen: FrozenGraph, suspects: list[_Observation]) -> Ints:
    """The factors with zeros that bear on the first suspect, whichever of the others hold."""
    variables, none = np.array([v for v, _ in suspects]), np.zeros(len(frozen.sizes), bool)
    may_hold = np.isin(np.arange(len(none)), variables)
    known = Known(None, none, may_hold, np.full(len(none), -1))
    simplifier = Simplifier(frozen, known, True, frozen.with_zeros)
    return simplifier.part(Question("marginals", variables[:1])).factors
