"""Which part of some impossible evidence is to blame."""

from __future__ import annotations

import bisect
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from factorgraph.errors import TooExpensive
from factorgraph.graph.evidence import Case
from factorgraph.graph.frozen_graph import Model
from factorgraph.inference.joint_queries import plan_for
from factorgraph.inference.plans import Plan
from factorgraph.planning.pruning import Structure, allowed_states
from factorgraph.util.labels import Name


class _Observation(NamedTuple):
    variable: int
    hard: bool  # an observed state, and not likelihoods with a zero


def conflict(plan: Plan, case: Case) -> tuple[dict[Name, Any], bool]:
    """Observations that are impossible together, and whether each was shown to be needed.

    Pruning alone is cheap even on a wide model, so it narrows the search first where it can.
    """
    model, suspects = plan._model, _observations(plan._model, case)

    def refuted(chosen: list[_Observation]) -> bool:
        part = _part(model, case, chosen)
        structure = Structure(model, allowed_states(model, part), np.zeros(len(model.sizes), bool))
        return not structure.pruned().free.any() and impossible(chosen)

    def impossible(chosen: list[_Observation]) -> bool:
        part = _part(model, case, chosen)
        return plan_for(plan, model, part)._engine.log_z(part) == -np.inf

    if refuted(suspects):
        suspects, _ = _narrowed(suspects, refuted)
    suspects, minimal = _narrowed(suspects, impossible)
    store = model.variables
    return {
        store.names[v]: store.states[v].labels[case.states[v]]
        if hard
        else np.exp(case.log_weights[model.span(v)]).tolist()
        for v, hard in sorted(suspects)
    }, minimal


def _observations(model: Model, case: Case) -> list[_Observation]:
    zeros = model.offsets.searchsorted((case.log_weights == -np.inf).nonzero()[0], "right") - 1
    found = [(True, (case.states >= 0).nonzero()[0]), (False, np.unique(zeros))]
    return [_Observation(v, hard) for hard, variables in found for v in variables.tolist()]


def _part(model: Model, case: Case, chosen: list[_Observation]) -> Case:
    part = Case(np.full_like(case.states, -1), np.zeros_like(case.log_weights))
    for v, hard in chosen:
        if hard:
            part.states[v] = case.states[v]
        else:
            part.log_weights[model.span(v)] = case.log_weights[model.span(v)]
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
            culprits, suspects = [suspects[count - 1], *culprits], suspects[: count - 1]
    except TooExpensive:
        return culprits + suspects, False
    return culprits, True
