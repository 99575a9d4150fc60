"""The best assignments of a graph whose gates are too large for tables.

Each such gate gives way to small tables that bound it from above. That graph's assignments are
listed from the best down, and scored in the true one. Once the bound falls to the k-th best true
score, no later assignment can beat it. The bounds touch the gates at the best assignment so far.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from factorgraph.errors import ImpossibleEvidence, TooExpensive
from factorgraph.graph.assignments import Assignment
from factorgraph.graph.editing import remove
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.graph.kinds.base import count_cells
from factorgraph.planning.forms import Needs
from factorgraph.util.arrays import Floats, Ints

if TYPE_CHECKING:
    from factorgraph.inference.posterior import Posterior

MOST_TABLE_CELLS = 2**12
_ROUNDS = (1, 16, 128, 1024, 16_384)  # how many more than k assignments each lists
_MOST_STATES = 4_000_000  # in those assignments
_ROUNDING = 1e-12


def best_by_bounds(posterior: Posterior, k: int) -> list[Assignment] | None:
    """The k best, proved so; or None if that takes too long."""
    source, observed = posterior._frozen.source, posterior._evidence.states
    gates = [f for f in posterior._frozen.factors.soft.values() if _is_large(source, f, observed)]
    best = np.zeros(len(source.sizes), np.int64)
    for more in _ROUNDS if gates else ():
        count = k + more
        if count * len(source.sizes) > _MOST_STATES:
            break
        try:
            relaxed = _with_bounds(source, gates, best)
            listed = posterior._in_another_form(Needs(maxima=True), relaxed).top_k(count)
        except TooExpensive:
            break
        except ImpossibleEvidence:
            raise posterior._impossible() from None
        states = np.array([each._states[: len(source.sizes)] for each in listed])
        bounds = np.array([each.log_score for each in listed])
        scores = bounds - _slack(source, gates, best, states)
        ranking = (-scores).argsort(kind="stable")[: max(k, 1)]
        least = scores[ranking[-1]]
        if len(listed) < count or bounds[-1] - least <= _ROUNDING * (1 + abs(bounds[-1])):
            if scores.max() == -np.inf:
                raise posterior._impossible()
            return [posterior._assignment(states[i]) for i in ranking[:k] if scores[i] > -np.inf]
        best = states[ranking[0]]
    return None


def _is_large(source: FrozenGraph, f: int, observed: Ints) -> bool:
    scope = source.scopes.row(f)
    cells = count_cells(source.sizes[scope[observed[scope] < 0]].tolist())
    return cells > MOST_TABLE_CELLS and not source.factors.kinds[f].keeps_maxima(observed[scope])


def _with_bounds(source: FrozenGraph, gates: list[int], at: Ints) -> FrozenGraph:
    factors = source.factors.copy()
    for f in gates:
        scope = source.scopes.row(f)
        for axes, table in source.factors.kinds[f].upper_bound(at[scope]):
            factors.add(scope[axes].tolist(), table.ravel())
    remove(source.variables, factors, list(gates))
    return source.like(factors)


def _slack(source: FrozenGraph, gates: list[int], at: Ints, states: Ints) -> Floats:
    """How far the bounds lie above the gates, at each row of states."""
    slack = np.zeros(len(states))
    for f in gates:
        kind, scope = source.factors.kinds[f], source.scopes.row(f)
        own = states[:, scope].T
        slack += sum(table[tuple(own[axes])] for axes, table in kind.upper_bound(at[scope]))
        slack -= kind.log_values(list(own))
    return slack
