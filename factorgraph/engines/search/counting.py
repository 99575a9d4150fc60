"""Exact sums by search: branch, propagate zeros, split into components, and cache those."""

from __future__ import annotations

import numpy as np

from factorgraph.engines.search import narrow_sum
from factorgraph.engines.search.counter import Counter
from factorgraph.engines.search.counting_strategy import Contest
from factorgraph.engines.search.trace import Trace
from factorgraph.kernels.flat_graph import FlatGraph
from factorgraph.planning.meter import Meter
from factorgraph.util.arrays import Ints

__all__ = ["Trace", "any_assignment", "log_z", "traced"]

_SEARCH_SHARE = 0.25  # of what elimination would cost, which the search gets first


def log_z(model: FlatGraph, meter: Meter) -> float:
    """-inf if no assignment has weight. When memory is short, the cache forgets."""
    contest = Contest(model, meter, tracing=False)
    while not contest.winner:
        model, order = contest.model, contest.order
        room = meter.memory - model.values.nbytes
        if order and contest.searched > _SEARCH_SHARE * narrow_sum.cost(model, order, room):
            del contest  # and its memory
            return narrow_sum.log_z(model, order, meter)
        contest.take_turn()
    return contest.winner.log_z


def traced(model: FlatGraph, meter: Meter) -> Trace:
    """The search, kept as a circuit. `log_z` can cost far less, since it skips barren variables."""
    contest = Contest(model, meter, tracing=True)
    while not contest.winner:
        contest.take_turn()
    winner = contest.winner
    del contest
    return Trace(model, winner, meter)


def any_assignment(model: FlatGraph, meter: Meter) -> Ints | None:
    """One with weight, the same on every run; None if there is none."""
    counter = Counter(model, meter, tracing=True)
    counter.settle(0.0)
    counter.start(None, hasty=True)
    counter.run(np.inf)
    if counter.log_z == -np.inf:
        return None
    states = np.empty((1, len(model.offsets) - 1), np.int64)
    Trace(model, counter, meter).sample(1, np.random.default_rng(0), states, meter)
    return states.ravel()
