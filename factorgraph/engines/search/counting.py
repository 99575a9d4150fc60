"""Exact sums by search: branch, propagate zeros, split into components, and cache those.

Simplifying may leave a model narrow. A cell of a table costs far less than a branch of the search,
so `log_z` then hands what is left to the elimination engine.
"""

from __future__ import annotations

from collections.abc import Generator

import numpy as np

from factorgraph.engines.junction_tree.elimination import Elimination
from factorgraph.engines.search.and_or_graph import AndOrGraph
from factorgraph.engines.search.branching_order import Order
from factorgraph.engines.search.counting_strategy import Contest
from factorgraph.errors import TooExpensive, attempt
from factorgraph.graph.evidence import Evidence
from factorgraph.kernels.flat_graph import FlatGraph
from factorgraph.planning.graph_tables import frozen_from
from factorgraph.planning.meter import Meter
from factorgraph.planning.problem import Problem
from factorgraph.planning.pruning import pruned_by
from factorgraph.planning.settings import Settings
from factorgraph.util.magnitudes import STEEP
from factorgraph.util.parallel import completed
from factorgraph.util.sets import difference

_SEARCH_SHARE = 0.25  # of what elimination would cost, which the search gets first
_CELL_COST, _EDGE_COST, _PLAN_COST = 12, 1000, 2e6  # operations of elimination, at the most
_EDGE_BYTES = 1000  # of its plan


def log_z(model: FlatGraph, meter: Meter) -> float:
    """Returns -inf if no assignment has weight. When memory is short, the cache forgets."""
    return completed(in_turns(model, meter))


def in_turns(model: FlatGraph, meter: Meter) -> Generator[None, None, float]:
    """As `log_z`. It pauses between turns."""
    contest, tried = Contest(model, meter, keeps_nodes=False), None
    while not contest.winner:
        model, order = contest.model, contest.order
        if order and order is not tried and contest.searched > _SEARCH_SHARE * _cost(model, order):
            tried, evidence = order, Evidence(np.full(len(model.sizes), -1), model.unary)
            if engine := _elimination(model, evidence, order, meter.memory, contest.nbytes):
                del contest  # and its memory
                meter.charge(_cost(model, order))
                return engine.log_z(evidence)
        yield
        contest.take_turn()
    return contest.winner.log_z


def and_or_graph(model: FlatGraph, meter: Meter) -> AndOrGraph:
    """Search, and keep every node. `log_z` can cost far less, since it skips barren variables."""
    contest = Contest(model, meter, keeps_nodes=True)
    while not contest.winner:
        contest.take_turn()
    winner = contest.winner
    del contest
    return AndOrGraph(model, winner, meter)


def _cost(model: FlatGraph, order: Order) -> float:
    """About how many operations it takes to plan and run elimination in this order."""
    return _PLAN_COST + _EDGE_COST * len(model.items) + _CELL_COST * order.cells


def _elimination(
    model: FlatGraph, evidence: Evidence, order: Order, memory: float, held: int
) -> Elimination | None:
    """An engine that sums the model in this order, or None if it needs more memory.

    Planning must also fit beside the bytes that the search has `held`. A model with a huge weight
    gets None too, since the engine shifts each table to a peak of 0, which rounds the rest of it.
    """
    room = memory - 32 * model.scopes.products(model.sizes).sum()  # for copies of the tables
    if room - held < _EDGE_BYTES * (len(model.items) + len(model.unary)):
        return None
    frozen = frozen_from(model)
    if max(frozen.values.max(), model.unary.max()) > STEEP:
        return None
    in_no_table = difference(np.arange(len(frozen.sizes)), order.variables)
    settings = Settings(memory_limit=room, threads=1)
    variables = np.append(order.variables, in_no_table)
    engine = attempt(Elimination, Problem(pruned_by(frozen, evidence), settings, None, variables))
    if isinstance(engine, TooExpensive) or engine.peak_bytes + engine.plan_bytes > room:
        return None
    return engine
