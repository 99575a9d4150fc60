"""Retracts every observation that a conflict can do without, in one walk around a bucket tree.

Only zeros matter here. Each cell of a bucket counts its *vetoes*: the tables, observations and
messages that rule it out. A message vetoes a state of its separator if all cells in that state have
a veto. With all messages in, any one bucket tells whether the evidence is impossible, and it can
try leaving out one of its own observations by subtracting. The walk renews each message as it
passes, so that earlier retractions count. It takes about three times the work of elimination.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.planning.orders.greedy_search import GreedySearch, has_dense_part
from factorgraph.util.arrays import Flags, Ints

_BUCKET_COST, _CELL_COST = 5e4, 15.0  # operations
_BYTES_PER_CELL = 64  # of the largest bucket, since the walk holds a few at a time


class _Bucket:
    """Its first variable is the one that it eliminates, and the others are its separator."""

    def __init__(self) -> None:
        self.variables: list[int] = []
        self.factors: list[int] = []
        self.children: list[_Bucket] = []
        self.observations: dict[int, Flags] = {}
        self.size = 1  # of its subtree, in buckets
        self.upward: Flags = np.zeros((), bool)


class ConflictWalk:
    """For these factors of a lowered graph. `operations` is inf if they are too wide for it."""

    def __init__(self, frozen: FrozenGraph, factors: Ints, memory_limit: float) -> None:
        self._frozen, self._sizes = frozen, frozen.sizes.tolist()
        self._buckets: dict[int, _Bucket] = {}
        self.operations = math.inf
        scopes = frozen.scopes.take(factors)
        if has_dense_part(scopes):
            return
        search = GreedySearch(scopes, frozen.sizes.astype(np.float64))
        order, cells = search.run("min-fill", None, np.zeros(len(self._sizes), bool), memory_limit)
        if cells > memory_limit:  # The messages take about a byte for each cell.
            return
        self._link(order[np.isin(order, scopes.items)].tolist(), factors.tolist())
        shapes = [self._shape(each, each.variables) for each in self._buckets.values()]
        largest, axes = max(map(math.prod, shapes), default=0), max(map(len, shapes), default=0)
        if _BYTES_PER_CELL * largest <= memory_limit and axes < 64:
            self.operations = _BUCKET_COST * len(shapes) + _CELL_COST * cells

    def _link(self, order: list[int], factors: list[int]) -> None:
        turn = {v: i for i, v in enumerate(order)}.__getitem__
        buckets = self._buckets = {v: _Bucket() for v in order}
        for f in factors:
            if scope := self._frozen.scopes.row(f).tolist():
                bucket = buckets[min(scope, key=turn)]
                bucket.factors.append(f)
                bucket.variables += scope
        for v, bucket in buckets.items():
            bucket.variables = sorted({v, *bucket.variables}, key=turn)
            bucket.children.sort(key=lambda child: child.size)
            if separator := bucket.variables[1:]:
                parent = buckets[separator[0]]
                parent.variables += separator
                parent.children.append(bucket)
                parent.size += bucket.size

    def needed(self, observations: list[tuple[int, Flags]]) -> list[int] | None:
        """The places of those that make a minimal conflict, or None if there is no conflict.

        Each observation is a variable, and the states that it rules out.
        """
        for bucket in self._buckets.values():
            bucket.observations = {}
        for key, (v, ruled_out) in enumerate(observations):
            if v in self._buckets:
                self._buckets[v].observations[key] = ruled_out
        for bucket in self._buckets.values():
            bucket.upward = self._upward(bucket)
        roots = (each for each in self._buckets.values() if len(each.variables) == 1)
        if (root := next((each for each in roots if each.upward), None)) is None:
            return None
        kept: list[int] = []
        visits = [self._visit(root, np.zeros((), bool), kept)]
        while visits:  # A chain is far deeper than Python's stack.
            if step := next(visits[-1], None):
                visits.append(self._visit(*step, kept))
            else:
                visits.pop()
        return kept

    def _visit(
        self, bucket: _Bucket, downward: Flags, kept: list[int]
    ) -> Iterator[tuple[_Bucket, Flags]]:
        """Try its observations, and then yield each child to visit, with the message for it."""
        vetoes = self._vetoes(bucket)
        vetoes += downward
        for key, ruled_out in list(bucket.observations.items()):
            own = self._spread(ruled_out, bucket.variables[:1], bucket)
            if (vetoes > own).all():
                vetoes -= own
                del bucket.observations[key]
            else:
                kept.append(key)
        for child in bucket.children:
            separator = child.variables[1:]
            vetoes -= self._spread(child.upward, separator, bucket)
            others = tuple(i for i, v in enumerate(bucket.variables) if v not in separator)
            message = np.asarray(vetoes.all(axis=others))
            if child is bucket.children[-1]:  # It is the largest, so few tables wait at a time.
                del vetoes
                yield child, message
            else:
                yield child, message
                vetoes += self._spread(child.upward, separator, bucket)
        bucket.upward = self._upward(bucket)

    def _upward(self, bucket: _Bucket) -> Flags:
        return np.asarray(self._vetoes(bucket).all(axis=0))

    def _vetoes(self, bucket: _Bucket) -> NDArray[Any]:
        """All but those of the message from its parent."""
        vetoes = np.zeros(self._shape(bucket, bucket.variables), np.int32)
        for f in bucket.factors:
            scope = self._frozen.scopes.row(f).tolist()
            axes = [scope.index(v) for v in bucket.variables if v in scope]
            vetoes += self._spread(self._zeros(f).transpose(axes), scope, bucket)
        for ruled_out in bucket.observations.values():
            vetoes += self._spread(ruled_out, bucket.variables[:1], bucket)
        for child in bucket.children:
            vetoes += self._spread(child.upward, child.variables[1:], bucket)
        return vetoes

    def _zeros(self, f: int) -> Flags:
        frozen = self._frozen
        shape = frozen.sizes[frozen.scopes.row(f)]
        is_zero: Flags = frozen.values[frozen.starts[f] :][: frozen.cells[f]] == -np.inf
        if f not in frozen.factors.listed:
            return is_zero.reshape(shape)
        table = np.ones(shape, bool)
        table[tuple(frozen.factors.listed[f].T)] = is_zero
        return table

    def _spread(self, table: Flags, variables: list[int], bucket: _Bucket) -> Flags:
        """A table whose axes are in the bucket's order, with an axis of 1 for each missing."""
        return table.reshape(self._shape(bucket, variables))

    def _shape(self, bucket: _Bucket, variables: list[int]) -> list[int]:
        return [self._sizes[v] if v in variables else 1 for v in bucket.variables]
