"""The k best assignments, from searches for the best one.

It is Lawler's method, as in `engines.ranking`. Here the best of each set takes a search, which
needs to beat only the last candidate that could count.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from factorgraph.engines.ranking import Shortlist
from factorgraph.engines.search.branch_and_bound import BranchAndBound, Workspace
from factorgraph.kernels.flat_graph import FlatGraph
from factorgraph.planning.meter import Meter, Receipt
from factorgraph.util.arrays import Flags, Ints


class _Candidate(NamedTuple):
    states: Ints
    allowed: Flags  # the set that it is the best of
    receipt: Receipt


def best_assignments(model: FlatGraph, k: int, meter: Meter) -> list[Ints]:
    """Returns fewer than k if fewer have weight."""
    space, shortlist = Workspace(model, meter), Shortlist[_Candidate](k)

    def offer(allowed: Flags) -> None:
        search = BranchAndBound(space, shortlist.floor)
        search.run(model._replace(unary=np.where(allowed, model.unary, -np.inf)))
        meter.check()
        if search.best is not None:
            receipt = meter.take(search.best.nbytes + allowed.nbytes + 500)
            shortlist.offer(search.score, _Candidate(search.best, allowed.copy(), receipt))

    found = []
    offer(model.unary > -np.inf)
    for _, best in shortlist:
        found.append(best.states)
        if shortlist.wanted:
            for allowed in _without(model, best.allowed, best.states):
                offer(allowed)
    return found


def _without(model: FlatGraph, allowed: Flags, states: Ints) -> Iterator[Flags]:
    """Yield sets that make up all allowed assignments but this one. They all reuse one array."""
    for v in model.has_choice(allowed).nonzero()[0].tolist():
        own = allowed[model.offsets[v] : model.offsets[v + 1]]
        own[states[v]] = False
        yield allowed
        own[:] = np.arange(len(own)) == states[v]
