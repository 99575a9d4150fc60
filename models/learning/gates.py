"""Noisy-OR and noisy-MAX gates, whose own numbers are fitted as one conditional table.

That table has a row for each *cause*: each state of each parent in turn, and then the leak. A row
is the child's distribution if that cause acted alone. A noisy-OR on two parents has five:

    first parent off     1        0
    first parent on      1 - p    p
    second parent off    1        0
    second parent on     1 - q    q
    leak                 1 - l    l
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.graph.kinds.base import Kind
from factorgraph.graph.kinds.noisy_max import Graded, NoisyMaxKind
from factorgraph.graph.kinds.noisy_or import NoisyOrKind
from factorgraph.util.arrays import Floats, Ints, offsets


class FittedGate(Kind):
    """Stands for a gate during a fit. It stores the logs of its causes among the graph's values."""

    is_conditional = True

    def __init__(self, start: Graded) -> None:
        super().__init__(start.shape, **start.fields)
        self.start, self.levels = start, start.levels
        self.firsts = offsets(np.array(start.shape[:-1], np.int64))
        """The first cause of each parent, and then the leak."""
        self.table_shape = int(self.firsts[-1]) + 1, start.shape[-1]

    @property
    def own_rows(self) -> Ints:
        """The causes that users give numbers for. A noisy-OR has none for a parent that is off."""
        if isinstance(self.start, NoisyOrKind):
            on: Ints = np.append(self.fields["on"][:-1], 0)
            return self.firsts + on
        return np.arange(self.table_shape[0])

    @property
    def stored(self) -> Floats:
        with np.errstate(divide="ignore"):
            if not isinstance(self.start, NoisyOrKind):
                causes: Floats = self.fields["causes"]
                return np.log(causes)
            chances = np.zeros(self.table_shape[0])
            chances[self.own_rows] = np.append(self.fields["strengths"], self.fields["leak"])
            logs = np.column_stack([np.log1p(-chances), np.log(chances)])
        return logs[:, self.levels.argsort()].ravel()

    def holding(self, values: Floats) -> Graded:
        """A gate of the user's kind, on the logs that these values begin with."""
        rows = np.exp(values[: math.prod(self.table_shape)]).reshape(self.table_shape)
        if not isinstance(self.start, NoisyOrKind):
            return NoisyMaxKind(self.shape, rows.ravel(), self.levels)
        chances = rows[self.own_rows, self.levels[1]]
        return NoisyOrKind(self.shape, chances[:-1], chances[-1:], self.fields["on"])

    def worst_row(self, axis: int) -> float:
        """Whatever the start's sums along a parent are, a fit won't keep them."""
        return 1.0 if axis == len(self.shape) - 1 else math.inf


def fitted_gates(frozen: FrozenGraph) -> dict[int, FittedGate]:
    """By factor. Tied factors have the same one."""
    return {f: kind for f, kind in frozen.factors.kinds.items() if isinstance(kind, FittedGate)}


def arguments_of(gate: Graded) -> dict[str, Any]:
    """Its numbers, as `NoisyOr` or `NoisyMax` takes them."""
    if isinstance(gate, NoisyOrKind):
        return {"strengths": gate.fields["strengths"].copy(), "leak": float(gate.fields["leak"][0])}
    rows = gate.fields["causes"].reshape(-1, gate.shape[-1]).copy()
    *tables, leak = np.split(rows, np.cumsum(gate.shape[:-1], dtype=int))
    return {"tables": tables, "leak": leak[0]}
