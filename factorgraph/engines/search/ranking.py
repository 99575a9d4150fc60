"""The k best assignments, from searches for the best one.

Lawler (1972), "A procedure for computing the K best solutions to discrete optimization problems".
Once the best of a set of assignments is taken, the rest falls into sets that each agree with it up
to some variable and differ there. A search needs to beat only the last candidate that could count.
"""

from __future__ import annotations

import bisect
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from factorgraph.engines.search.branch_and_bound import BranchAndBound, Workspace
from factorgraph.kernels.flat_graph import FlatGraph
from factorgraph.planning.meter import Meter, Receipt
from factorgraph.util.arrays import Flags, Ints


class _Candidate(NamedTuple):
    score: float
    states: Ints
    allowed: Flags  # the set that it is the best of
    receipt: Receipt


def best_assignments(model: FlatGraph, k: int, meter: Meter) -> list[Ints]:
    """Fewer if fewer have weight."""
    space = Workspace(model, meter)
    found: list[Ints] = []
    candidates: list[_Candidate] = []  # the best first
    sets = iter([model.unary > -np.inf])
    while len(found) < k:
        wanted = k - len(found)
        for allowed in sets:
            floor = candidates[-1].score if len(candidates) == wanted else -np.inf
            search = BranchAndBound(space, floor)
            search.run(model._replace(unary=np.where(allowed, model.unary, -np.inf)))
            meter.check()
            if search.best is not None:
                receipt = space.meter.take(search.best.nbytes + allowed.nbytes + 500)
                candidate = _Candidate(search.score, search.best, allowed.copy(), receipt)
                bisect.insort(candidates, candidate, key=lambda each: -each.score)
                del candidates[wanted:]
        if not candidates:
            break
        best = candidates.pop(0)
        found.append(best.states)
        sets = _without(model.offsets, best.allowed, best.states)
    return found


def _without(offsets: Ints, allowed: Flags, states: Ints) -> Iterator[Flags]:
    """Sets that make up the allowed assignments but this one. They take turns in one array."""
    for v in (np.add.reduceat(allowed, offsets[:-1], dtype=np.int64) > 1).nonzero()[0].tolist():
        own = allowed[offsets[v] : offsets[v + 1]]
        own[states[v]] = False
        yield allowed
        own[:] = np.arange(len(own)) == states[v]
