"""Orders for buckets that list only their cells with weight, and how many those will be.

The estimate is a database's: each operand keeps its *density*, the share of its cells that have
weight, whatever it is joined with. The table of a + b has the density 1 / the sum's states, so a
bucket on a, b and a + b gets as many entries as a and b have joint states.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from factorgraph.planning.pruning import PrunedGraph
from factorgraph.util.arrays import Ints, offsets

_MOST_RESCORED = 16  # operands; a variable with more keeps its old score until that comes up


class Join(NamedTuple):
    """One bucket. Operand f is factor f, and operand -1 - b is the message of bucket b."""

    variable: int
    operands: list[int]
    entries: float


class _Operand(NamedTuple):
    variables: list[int]
    density: float


def joins_of(pruned: PrunedGraph, order: Ints | None, bound: float) -> list[Join] | None:
    """In this order, or else smallest bucket first. None once their `work` passes the bound.

    Factors on no free variable go into the first bucket.
    """
    remaining, joins, total = _Remaining(pruned), [], 0.0
    for v in remaining.smallest_first() if order is None else order.tolist():
        joins.append(remaining.eliminate(v))
        if (total := total + work(joins[-1:])) > bound:
            return None
    joins[0].operands[:0] = remaining.constants
    return joins


def work(joins: Iterable[Join]) -> float:
    """Each entry takes a step for each operand."""
    return sum(join.entries * max(len(join.operands), 1) for join in joins)


class _Remaining:
    """The factors and messages that no bucket has taken yet."""

    def __init__(self, pruned: PrunedGraph) -> None:
        frozen, self._messages = pruned.frozen, 0
        self._sizes: list[float] = pruned.sizes.astype(float).tolist()
        self._around: dict[int, dict[int, _Operand]] = {v: {} for v in pruned.variables.tolist()}
        self._changed: list[int] = []
        scopes = frozen.scopes.where(pruned.free[frozen.scopes.items])
        ptr, items = (part.tolist() for part in scopes)
        before = offsets(frozen.values > -np.inf)
        entries = before[frozen.starts + frozen.cells] - before[frozen.starts]
        for f, density in enumerate((entries / frozen.scopes.products(frozen.sizes)).tolist()):
            self._add(f, _Operand(items[ptr[f] : ptr[f + 1]], density))
        self.constants: list[int] = (scopes.lengths() == 0).nonzero()[0].tolist()

    def _add(self, number: int, operand: _Operand) -> None:
        for v in operand.variables:
            self._around[v][number] = operand

    def _cells(self, variables: Iterable[int]) -> float:
        return math.prod(self._sizes[v] for v in variables)

    def _join(self, v: int) -> Join:
        """The sparsest operands go first. None is trusted to leave fewer entries than it found."""
        operands = sorted(self._around[v].items(), key=lambda pair: pair[1].density)
        known: set[int] = set()
        entries = 1.0
        for _, (variables, density) in operands:
            entries *= max(density * self._cells(set(variables) - known), 1)
            known.update(variables)
        return Join(v, [number for number, _ in operands], max(entries, self._sizes[v]))

    def eliminate(self, v: int) -> Join:
        join, operands = self._join(v), self._around.pop(v)
        separator = list({u: None for each in operands.values() for u in each.variables if u != v})
        for number, operand in operands.items():
            for u in operand.variables:
                self._around.get(u, {}).pop(number, None)
        self._messages += 1
        self._add(
            -self._messages, _Operand(separator, min(join.entries / self._cells(separator), 1))
        )
        self._changed = separator
        return join

    def smallest_first(self) -> Iterator[int]:
        """Each variable must be eliminated before the next is asked for."""
        heap = [(self._join(v).entries, v) for v in self._around]
        heapq.heapify(heap)
        while self._around:
            score, v = heapq.heappop(heap)
            if v not in self._around:
                continue
            if (now := self._join(v).entries) > score:
                heapq.heappush(heap, (now, v))
                continue
            yield v
            for u in self._changed:
                if len(self._around[u]) <= _MOST_RESCORED:
                    heapq.heappush(heap, (self._join(u).entries, u))
