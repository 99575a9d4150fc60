"""The memory that plans themselves take, known before they are made.

It grows with the number of variables and factors, and not with their tables. The rates are bytes
at the peak of planning, fitted to the measurements of `benchmarks/plan_memory.py`.
"""

from __future__ import annotations

from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.planning.orders.buckets import Buckets
from factorgraph.planning.pruning import PrunedGraph

COUNTS = 1.5
"""What the schedule for factor beliefs adds, in schedules for marginals."""


def graph_bytes(frozen: FrozenGraph) -> float:
    """For pruning and packing, which is all that an engine without a schedule needs."""
    return 60.0 * (len(frozen.sizes) + len(frozen.starts)) + 30.0 * len(frozen.scopes.items)


def schedule_bytes(pruned: PrunedGraph, buckets: Buckets | None = None) -> float:
    """For an order, a join tree and a schedule. Without the buckets, it is a lower bound."""
    items = len(pruned.scopes.items) + (0 if buckets is None else len(buckets.rows.items))
    return 850.0 * len(pruned.variables) + 80.0 * pruned.scopes.size + 60.0 * items
