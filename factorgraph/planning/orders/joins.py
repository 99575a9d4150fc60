"""What each bucket of an order joins, and how many cells of that join will have weight.

A list of entries has a *fan-out*: how many states of its last variable it allows, on average, for
one state of the others. That of a function is 1, so a bucket on a, b and a + b has no more entries
than a and b have joint states.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from factorgraph.planning.orders.buckets import Buckets
from factorgraph.planning.pruning import PrunedGraph


class Join(NamedTuple):
    """One bucket. Operand f is factor f, and operand -1 - b is the message of bucket b."""

    operands: list[int]
    entries: float
    """Those of the product of them all."""


class _Operand(NamedTuple):
    number: int
    variables: list[int]
    entries: float
    fan_outs: dict[int, tuple[float, list[int]]]
    """A variable -> its fan-out, and the scope within which that holds."""


def joins_of(pruned: PrunedGraph, buckets: Buckets) -> list[Join]:
    """Each bucket takes its sparsest operands first. Constants go in the first bucket."""
    sizes: list[float] = pruned.sizes.astype(float).tolist()

    def cells(variables: list[int]) -> float:
        return math.prod(sizes[v] for v in variables)

    frozen = pruned.frozen
    ptr, items = (part.tolist() for part in frozen.scopes.where(pruned.free[frozen.scopes.items]))
    stored = frozen.cells.tolist()
    waiting: list[list[_Operand]] = [[] for _ in range(len(buckets.order) + 1)]
    for f, home in enumerate((buckets.home[pruned.merged] % len(buckets.order)).tolist()):
        scope, fan_outs = items[ptr[f] : ptr[f + 1]], {}
        if f in frozen.factors.listed:
            *inputs, output = frozen.scopes.row(f).tolist()
            fan_outs[output] = max(stored[f] / math.prod(frozen.sizes[inputs].tolist()), 1), scope
        waiting[home].append(_Operand(f, scope, min(stored[f], cells(scope)), fan_outs))

    joins = []
    for b, (v, parent) in enumerate(zip(buckets.order.tolist(), buckets.parent, strict=True)):
        operands = sorted(waiting[b], key=lambda each: each.entries / cells(each.variables))
        known, entries, fan_outs = {v: None} if not operands else {}, 1.0, {}
        for _, variables, most, own in operands:
            new = [u for u in variables if u not in known]
            entries *= min(most, math.prod(own[u][0] if u in own else sizes[u] for u in new))
            known |= dict.fromkeys(new)
            fan_outs |= {u: each for u, each in own.items() if v not in each[1]}
        joins.append(Join([each.number for each in operands], max(entries, sizes[v])))
        separator = [u for u in known if u != v]
        waiting[parent].append(
            _Operand(-1 - b, separator, min(entries, cells(separator)), fan_outs)
        )
    return joins
