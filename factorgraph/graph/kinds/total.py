"""The constraint that the last variable's label is the sum of the others'."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np

from factorgraph.errors import ModelError
from factorgraph.graph.decompositions import check_entries
from factorgraph.graph.kinds.base import check_length
from factorgraph.graph.kinds.fold import Stepwise
from factorgraph.util.arrays import Floats, Ints

_EXACT = 2.0**53
_ROUNDING = 1e-12  # of the largest sum, so that 0.1 + 0.2 is 0.3


class Total(Stepwise):
    """`labels` has the numbers of each axis in turn. It is an automaton on the sum so far."""

    name = "total"
    FIELDS: ClassVar = {"labels": float}

    def __init__(self, shape: tuple[int, ...], labels: Floats) -> None:
        super().__init__(shape, labels=labels)
        check_length(labels, sum(shape), "labels")
        if len(shape) < 2 or not (np.abs(labels) < _EXACT / len(shape)).all():
            raise ModelError(
                f"it needs one or more terms, with labels below {_EXACT / max(len(shape), 1):.3g}"
            )
        self._labels = np.split(labels, np.cumsum(shape[:-1]))
        *terms, output = self._labels
        largest = sum(np.abs(term).max() for term in terms)
        self._tolerance = 0.0 if (labels == labels.round()).all() else _ROUNDING * largest
        if (np.diff(np.sort(output)) <= 2 * self._tolerance).any():
            raise ModelError("some of the output's labels are too close together to tell apart")
        self.steps = self._automaton(terms, output)

    def _automaton(self, terms: list[Floats], output: Floats) -> list[Ints]:
        """For each term: [the sum so far, its state] -> the next sum, or at last the output's.

        A sum so far is known by the output that it gives if all later terms take their first label.
        """
        moves, sums, entries = [], np.zeros(1), 0
        rests = np.append(np.cumsum([term[0] for term in terms[:0:-1]])[::-1], 0.0)
        for i, (term, rest) in enumerate(zip(terms, rests, strict=True)):
            entries += len(sums) * len(term)
            check_entries(f"a total of {len(terms):,} terms", entries)
            states = self._output_states(sums[:, None] + term + rest, output)
            distinct, after = np.unique(states, return_inverse=True)
            moves.append(states if i == len(terms) - 1 else after.reshape(states.shape))
            sums = output[distinct] - rest
        return moves

    def _output_states(self, sums: Floats, output: Floats) -> Ints:
        order = output.argsort()
        states: Ints = order.take(output[order].searchsorted(sums - self._tolerance), mode="clip")
        if (missing := np.abs(output[states] - sums) > self._tolerance).any():
            raise ModelError(
                f"the terms can add up to {sums[missing][0]:.15g}, which is no state of the output"
            )
        return states

    def reordered(self, states: Sequence[Ints]) -> Self:
        labels = [each[old] for each, old in zip(self._labels, states, strict=True)]
        return type(self)(self.shape, np.concatenate(labels))
