"""pyAgrum's gates and aggregators, which have no table, as our noisy gates.

Its Python interface tells neither a gate's type nor its weights, and gives only single cells. In a
noisy-MAX, p(child <= level) is a product with a factor for each parent. So the factors can be read
by moving one parent at a time, from the parents' states that keep the child lowest.

That form covers the noisy-OR in both variants, the noisy-AND, OR, AND, EXISTS, FORALL, MAX and MIN.
The logit, COUNT, SUM, MEDIAN and AMPLITUDE depart from it once several parents have moved.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from factorgraph.graph.kinds.base import Kind
from factorgraph.graph.kinds.noisy_max import NoisyMaxKind
from factorgraph.graph.kinds.noisy_or import NoisyOrKind
from factorgraph.interop.common import package
from factorgraph.util.arrays import Floats, Ints

_ROUNDING = 1e-12
_OTHERS = 8
_MOST_READS = 10**6  # of cells, to move each parent through its states


def gate_of(tensor: Any, shape: tuple[int, ...]) -> Kind | None:
    """The gate that a tensor is, if any. `shape` has the sizes of its parents, then the child's."""
    if len(shape) < 2 or sum(shape[:-1]) * shape[-1] > _MOST_READS:
        return None
    return _Reader(tensor, shape, rises=True).gate() or _Reader(tensor, shape, rises=False).gate()


class _Reader:
    """If the child `rises`, its first state is its lowest level, and else its last is."""

    def __init__(self, tensor: Any, shape: tuple[int, ...], rises: bool) -> None:
        self._tensor, self._cell = tensor, package("pyagrum").Instantiation(tensor)
        self._shape, self._sizes, self._rises = shape, np.array(shape[:-1]), rises
        self._levels = np.arange(shape[-1])[:: 1 if rises else -1].copy()
        self._at = np.zeros(len(self._sizes), np.int64)
        self._keeps_digits = True  # Read the wrong way, a noisy-AND's 1e-20 is lost beside 1.

    def gate(self) -> Kind | None:
        rest = max(self._alike(), key=lambda states: self._cumulative(states)[:-1].sum())
        for i, rows in enumerate(self._moved(rest)):
            if (totals := rows[:, :-1].sum(axis=1)).max() > totals[rest[i]]:
                rest[i] = totals.argmax()
        leak = self._cumulative(rest)
        causes = [
            np.divide(rows, leak, out=np.zeros_like(rows), where=leak > 0)
            for rows in self._moved(rest)
        ]
        rows = np.diff(np.vstack([*causes, leak]), axis=1, prepend=0.0)
        if rows.min() < -_ROUNDING or not self._is_product(rest, causes, leak):
            return None
        rows = rows.clip(0, 1)
        if self._rises and {*self._shape} == {2}:
            strengths = rows[2 * np.arange(len(rest)) + 1 - rest, 1]
            return NoisyOrKind(self._shape, strengths, rows[-1, 1:], np.append(1 - rest, 1))
        return NoisyMaxKind(self._shape, rows[:, self._levels].ravel(), self._levels)

    def _is_product(self, rest: Ints, causes: list[Floats], leak: Floats) -> bool:
        """Move ever more parents towards each target.

        A saturated gate may hide its form from all of those, but then few parents matter alone.
        """
        matter = sum((rows < rows[state]).any() for rows, state in zip(causes, rest, strict=True))
        if matter < min(len(rest), 3):
            return False
        for target in self._targets(rest, causes):
            states, product = rest.copy(), leak
            for i in (target != rest).nonzero()[0]:
                states[i], product = target[i], product * causes[i][target[i]]
                if not _agree(product, self._cumulative(states)):
                    return False
        return self._keeps_digits

    def _targets(self, rest: Ints, causes: list[Floats]) -> Ints:
        """Like states, a step each way, the farthest that each level allows, and some others."""
        steps = [(rest + step).clip(0, self._sizes - 1) for step in (-1, 1)]
        farthest = [
            np.where(rows.T > 0, abs(np.arange(len(rows)) - state), -1).argmax(axis=1)
            for rows, state in zip(causes, rest, strict=True)
        ]
        strongest = [rows.sum(axis=1).argmin() for rows in causes]
        others = np.random.default_rng(0).integers(self._sizes, size=(_OTHERS, len(rest)))
        targets = [*self._alike(), *steps, *np.transpose(farthest), strongest, *others]
        return np.unique(targets, axis=0)

    def _alike(self) -> list[Ints]:
        """All parents in their first state, all in their second, and so on, or the other way."""
        rising = [np.minimum(state, self._sizes - 1) for state in range(self._sizes.max())]
        return rising if self._rises else rising[::-1]

    def _moved(self, rest: Ints) -> Iterator[Floats]:
        """For each parent, (its states, the levels), with the others at rest."""
        for i, size in enumerate(self._sizes):
            is_moved = np.arange(len(rest)) == i
            yield np.array([self._cumulative(np.where(is_moved, s, rest)) for s in range(size)])

    def _cumulative(self, states: Ints) -> Floats:
        """p(child <= level | these states), for each level. The child is the tensor's axis 0."""
        for i in (states != self._at).nonzero()[0].tolist():
            self._cell.chgVal(i + 1, int(states[i]))
        self._at, chances = states.copy(), []
        for state in self._levels.tolist():
            self._cell.chgVal(0, state)
            chances.append(self._tensor.get(self._cell))
        cumulative = np.cumsum(chances)
        self._keeps_digits &= _agree(np.diff(cumulative, prepend=0.0), np.array(chances))
        return cumulative


def _agree(ours: Floats, theirs: Floats) -> bool:
    return bool((abs(ours - theirs) <= _ROUNDING * abs(theirs) + 1e-300).all())
