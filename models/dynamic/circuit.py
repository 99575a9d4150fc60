"""Variable elimination written out as a circuit, for a small graph that runs very many times.

Darwiche (2003), "A differential approach to inference in Bayesian networks". Tables are lists of
their cells that can have weight, and are multiplied as a database joins them. So zeros cost
nothing, and a run is one loop with no indices to work out.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from factorgraph.graph.kinds.base import count_cells
from factorgraph.kernels.circuit import exponentiate, run_circuit, run_linear_circuit
from factorgraph.util.arrays import Floats, Ints, offsets, strides_of
from factorgraph.util.relations import Relation, flat_cells, matches, ranks

BYTES_PER_INPUT = 40.0
_BYTES_PER_TERM, _BYTES_IN_A_JOIN = 48.0, 64.0
_SUMS_PER_CALL = 1_000_000
_FEW_TERMS = 500  # up to here, leaving the logs costs more than it saves


class Join(NamedTuple):
    """The product of two earlier relations, by their places. The result takes the next place."""

    a: int
    b: int
    summed: int | None
    variables: list[int]  # those of both


def joins_of(scopes: list[list[int]], order: list[int]) -> Iterator[Join]:
    """Bucket elimination. The constant 1 has the place after the scopes."""
    scopes, one = [*scopes, []], len(scopes)
    turn = {v: i for i, v in enumerate(order)}
    buckets: list[list[int]] = [[] for _ in range(len(order) + 1)]

    def put(place: int) -> None:
        turns = (turn[v] for v in scopes[place] if v in turn)
        buckets[min(turns, default=len(order))].append(place)

    for place in range(one):
        put(place)
    for v, bucket in zip([*order, None], buckets, strict=True):
        # The narrowest go first, and the last join also sums.
        so_far, *others = [one] * (2 - len(bucket)) + sorted(bucket, key=lambda i: len(scopes[i]))
        for i, other in enumerate(others, start=1):
            summed = v if i == len(others) else None
            variables = list(dict.fromkeys(scopes[so_far] + scopes[other]))
            yield Join(so_far, other, summed, variables)
            scopes.append([u for u in variables if u != summed])
            so_far = len(scopes) - 1
        if v is not None:
            put(so_far)


def least_cost(joins: list[Join], sizes: list[int], inputs: float) -> tuple[float, float]:
    """The operations and peak bytes of a circuit, if every cell over these sizes has weight."""
    terms = peak = 0.0
    for join in joins:
        count = count_cells([sizes[v] for v in join.variables])
        terms += count
        peak = max(peak, _BYTES_PER_TERM * terms + _bytes_to_join(count, len(join.variables)))
    return terms, max(BYTES_PER_INPUT * inputs, peak)


def _bytes_to_join(entries: float, bytes_of_states: int) -> float:
    return entries * (_BYTES_IN_A_JOIN + 2.0 * bytes_of_states)


class Circuit:
    """The result of the `joins` on the relations, which is a table on the variables `kept`.

    An entry's log weight lies `at` one of the first `inputs` numbers of a run. It empties the list
    of relations, to free each when it is used. Before each join, `check` gets the operations and
    the bytes so far.
    """

    def __init__(
        self,
        relations: list[Relation[Ints]],
        inputs: int,
        sizes: Ints,
        joins: list[Join],
        kept: list[int],
        check: Callable[[float, float], None],
    ) -> None:
        self._sizes, self._check, self._terms = sizes, check, 0
        self._first = self._size = inputs + 1
        self._parts: list[tuple[Ints, Ints, Ints]] = []
        narrow = np.min_scalar_type(-sizes.max(initial=1))
        one, count = Relation([], np.empty((1, 0), narrow), np.array([inputs])), len(relations)
        waiting = {
            place: each._replace(states=each.states.astype(narrow, order="F", copy=False))
            for place, each in enumerate(relations)
        }
        relations.clear()
        for place, (a, b, summed, _) in enumerate(joins, start=count + 1):
            waiting[place] = self._join(waiting.pop(a, one), waiting.pop(b, one), summed)
        _, result = waiting.popitem()
        shape = sizes[kept].tolist()
        self._cells = flat_cells(result.columns(kept), strides_of(shape))
        self._cell_count = math.prod(shape)
        self._outputs = result.at
        lengths, self._left, self._right = map(np.concatenate, zip(*self._parts, strict=True))
        ptr, self._parts = offsets(lengths), []
        self._calls = [
            (ptr[first : end + 1], self._first + first)
            for first, end in pairwise([*range(0, len(lengths), _SUMS_PER_CALL), len(lengths)])
        ]

    def _join(self, a: Relation[Ints], b: Relation[Ints], summed: int | None) -> Relation[Ints]:
        i, j = self._matches(a, b)
        from_a = [v for v in a.variables if v != summed]
        from_b = [v for v in b.variables if v != summed and v not in a.variables]
        ours, theirs = a.columns(from_a), b.columns(from_b)
        keys = ranks(ours, self._sizes[from_a])[i] * len(b.at)
        keys += ranks(theirs, self._sizes[from_b])[j]
        by_key = keys.argsort(kind="stable")
        i, j, firsts = i[by_key], j[by_key], np.diff(keys[by_key], prepend=-1).nonzero()[0]
        self._parts.append((np.diff(firsts, append=len(i)), a.at[i], b.at[j]))
        at = np.arange(self._size, self._size + len(firsts))
        self._size += len(firsts)
        return Relation(from_a + from_b, np.hstack([ours[i[firsts]], theirs[j[firsts]]]), at)

    def _matches(self, a: Relation[Ints], b: Relation[Ints]) -> tuple[Ints, Ints]:
        """The pairs of entries that agree on the shared variables."""
        shared = [v for v in b.variables if v in a.variables]
        width = a.states.itemsize * (len(a.variables + b.variables) - len(shared))
        self._check(self._terms, self.bytes + _bytes_to_join(max(len(a.at), len(b.at)), width))

        def check(count: int) -> None:
            self._terms += count
            self._check(self._terms, self.bytes + _bytes_to_join(count, width))

        return matches(a.columns(shared), b.columns(shared), self._sizes[shared], check)

    @property
    def bytes(self) -> float:
        return max(BYTES_PER_INPUT * self._first, _BYTES_PER_TERM * self._terms)

    def run(self, *inputs: Floats) -> Floats:
        """The flat log table on the kept variables. The inputs are taken end to end."""
        table = np.full(self._cell_count, -np.inf)
        logs = self._linearly(inputs) if self._terms > _FEW_TERMS else None
        table[self._cells] = self._on_logs(inputs) if logs is None else logs
        return table

    def _linearly(self, inputs: Sequence[Floats]) -> Floats | None:
        """The outputs' logs, unless a weight is too extreme. It needs no exp for each term."""
        weights = self._memory(inputs)
        if not exponentiate(weights[: self._first]):
            return None
        for ptr, at in self._calls:
            if not run_linear_circuit(ptr, self._left, self._right, weights, at):
                return None
        with np.errstate(divide="ignore"):
            return np.log(weights[self._outputs])

    def _on_logs(self, inputs: Sequence[Floats]) -> Floats:
        logs = self._memory(inputs)
        for ptr, at in self._calls:
            run_circuit(ptr, self._left, self._right, logs, at)
        return logs[self._outputs]

    def _memory(self, inputs: Sequence[Floats]) -> Floats:
        logs = np.empty(self._size)
        np.concatenate(inputs, out=logs[: self._first - 1])
        logs[self._first - 1] = 0.0
        return logs
