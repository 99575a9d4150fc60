"""Variable elimination written out as a circuit, for a small graph that runs very many times.

Darwiche (2003), "A differential approach to inference in Bayesian networks". Tables are lists of
their cells that can have weight, and are multiplied as a database joins them. So zeros cost
nothing, and a run is one loop with no indices to work out.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from factorgraph.kernels.circuit import run_circuit
from factorgraph.util.arrays import Floats, Ints, offsets, ranges, strides_of

_BYTES_PER_TERM, _BYTES_IN_A_JOIN = 48.0, 64.0
_SUMS_PER_CALL = 1_000_000


class Relation(NamedTuple):
    """Entry e has the states `states[e]` of the `variables`, and its log weight at `at[e]`."""

    variables: list[int]
    states: Ints
    at: Ints

    def columns(self, variables: list[int]) -> Ints:
        return self.states[:, [self.variables.index(v) for v in variables]]


class Circuit:
    """The product of the relations, summed over the variables of `order`, onto the others: `kept`.

    The relations' weights lie among the first `inputs` numbers of a run. Before each join,
    `check` gets the operations and the bytes so far.
    """

    def __init__(
        self,
        relations: list[Relation],
        inputs: int,
        sizes: Ints,
        order: list[int],
        kept: list[int],
        check: Callable[[float, float], None],
    ) -> None:
        self._sizes, self._check, self._terms = sizes, check, 0
        self._one = Relation([], np.empty((1, 0), np.int8), np.array([inputs]))
        self._first = self._size = inputs + 1
        self._parts: list[tuple[Ints, Ints, Ints]] = []
        turn = {v: i for i, v in enumerate(order)}
        buckets: list[list[Relation]] = [[] for _ in range(len(order) + 1)]

        def put(relation: Relation) -> None:
            turns = (turn[v] for v in relation.variables if v in turn)
            buckets[min(turns, default=len(order))].append(relation)

        narrow = np.min_scalar_type(-sizes.max(initial=1))
        for relation in relations:
            put(relation._replace(states=relation.states.astype(narrow, order="F")))
        for v, bucket in zip(order, buckets, strict=False):
            put(self._product(bucket, v))
        result = self._product(buckets[-1], None)
        shape = sizes[kept].tolist()
        self._cells, self._cell_count = result.columns(kept) @ strides_of(shape), math.prod(shape)
        self._outputs = result.at
        lengths, self._left, self._right = map(np.concatenate, zip(*self._parts, strict=True))
        self._ptr, self._parts = offsets(lengths), []
        self._calls = list(pairwise([*range(0, len(lengths), _SUMS_PER_CALL), len(lengths)]))

    def _product(self, bucket: list[Relation], summed: int | None) -> Relation:
        """The narrowest go first, and the last join also sums."""
        *others, last = sorted(bucket, key=lambda each: len(each.variables)) or [self._one]
        so_far = others[0] if others else self._one
        for relation in others[1:]:
            so_far = self._join(so_far, relation, None)
        return self._join(so_far, last, summed)

    def _join(self, a: Relation, b: Relation, summed: int | None) -> Relation:
        i, j = self._matches(a, b)
        from_a = [v for v in a.variables if v != summed]
        from_b = [v for v in b.variables if v != summed and v not in a.variables]
        ours, theirs = a.columns(from_a), b.columns(from_b)
        keys = self._ranks(from_a, ours)[i] * len(b.at) + self._ranks(from_b, theirs)[j]
        by_key = keys.argsort(kind="stable")
        i, j, firsts = i[by_key], j[by_key], np.diff(keys[by_key], prepend=-1).nonzero()[0]
        self._parts.append((np.diff(firsts, append=len(i)), a.at[i], b.at[j]))
        at = np.arange(self._size, self._size + len(firsts))
        self._size += len(firsts)
        return Relation(from_a + from_b, np.hstack([ours[i[firsts]], theirs[j[firsts]]]), at)

    def _matches(self, a: Relation, b: Relation) -> tuple[Ints, Ints]:
        """The pairs of entries that agree on the shared variables."""
        shared = [v for v in b.variables if v in a.variables]
        keys = self._ranks(shared, np.vstack([a.columns(shared), b.columns(shared)]))
        ours, theirs = keys[: len(a.at)], keys[len(a.at) :]
        ptr = offsets(np.bincount(theirs, minlength=len(keys)))
        first, lengths = ptr[ours], ptr[ours + 1] - ptr[ours]
        count = int(lengths.sum())
        self._terms += count
        for_now = count * (
            _BYTES_IN_A_JOIN + 2.0 * a.states.itemsize * len(a.variables + b.variables)
        )
        self._check(self._terms, self.bytes + for_now)
        j = theirs.argsort(kind="stable")[ranges(first, lengths)]
        return np.arange(len(ours)).repeat(lengths), j

    def _ranks(self, variables: list[int], states: Ints) -> Ints:
        """A number for each row, below their count and the same for equal ones."""
        keys, bound = np.zeros(len(states), np.int64), 1
        for size, column in zip(self._sizes[variables].tolist(), states.T, strict=True):
            if bound * size >= 2**62:
                keys, bound = np.unique(keys, return_inverse=True)[1], len(keys)
            keys, bound = keys * size + column, bound * size
        return keys if bound <= len(keys) else np.unique(keys, return_inverse=True)[1]

    @property
    def bytes(self) -> float:
        return _BYTES_PER_TERM * self._terms

    def run(self, *inputs: Floats) -> Floats:
        """The flat log table on the kept variables. The inputs are taken end to end."""
        logs = np.empty(self._size)
        np.concatenate(inputs, out=logs[: self._first - 1])
        logs[self._first - 1] = 0.0
        for first, end in self._calls:
            run_circuit(
                self._ptr[first : end + 1], self._left, self._right, logs, self._first + first
            )
        table = np.full(self._cell_count, -np.inf)
        table[self._cells] = logs[self._outputs]
        return table
