"""The expected counts of gates' causes in complete rows, in closed form.

Each cause i that is present draws a level z_i, and the child y is the highest. With p_i the
distribution of z_i and C_i its cumulative sum, let t_i = log C_i(y) - log C_i(y - 1). Then

    p(y)           = prod_i C_i(y) * (1 - exp(-sum_i t_i))
    p(z_i = y | y) = (1 - exp(-t_i)) / (1 - exp(-sum_i t_i))

and a cause that falls short of y has the lower levels in proportion to p_i. So a step costs one
sparse product each way, with an entry for each cause that is present where the child is not absent.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.models.learning.counting import Counts, Rows
from factorgraph.models.learning.gates import FittedGate, fitted_gates
from factorgraph.util.arrays import Flags, Floats, Ints, offsets, sums_at


class _Cases(NamedTuple):
    """Gates in rows, whose children all have one level. `present` is (cases, causes)."""

    present: Any
    weights: Floats


class GateRows:
    """Rows that observe every variable, on the fitted gates alone."""

    def __init__(self, frozen: FrozenGraph, rows: Rows) -> None:
        self._frozen, self._rows, self._gates = frozen, rows, fitted_gates(frozen)
        by_size: dict[int, dict[int, FittedGate]] = defaultdict(dict)
        for f, gate in self._gates.items():
            by_size[len(gate.levels)][f] = gate
        self._parts = [_Causes(frozen, gates, rows) for gates in by_size.values()]

    def counts(self, values: Floats) -> Counts:
        log_weight, cells = 0.0, np.zeros(len(values))
        for part in self._parts:
            own, cells[part.cells] = part.counts(values[part.cells])
            log_weight += own
        return Counts(log_weight, cells)

    def impossible(self, values: Floats) -> Ints:
        frozen, marks = self._frozen, np.zeros(len(self._rows.weights), bool)
        for f, gate in self._gates.items():
            states = self._rows.states[:, frozen.scopes.row(f)].T.astype(np.int64)
            marks |= gate.holding(values[frozen.starts[f] :]).log_values(list(states)) == -np.inf
        return self._rows.numbers.compress(marks)


class _Causes:
    """Those of all gates with one number of levels. `cells` is (causes, levels), lowest first."""

    def __init__(self, frozen: FrozenGraph, gates: dict[int, FittedGate], rows: Rows) -> None:
        self.cells, firsts = _cells_of(frozen, gates)
        count, size = self.cells.shape
        can_act = frozen.values[self.cells[:, 1:]].max(axis=1, initial=-np.inf) > -np.inf
        self._totals = np.zeros((count, size))  # the weight of each cause with each child's level
        found: list[list[_Cases]] = [[] for _ in range(size)]
        for f, gate in gates.items():
            states = rows.states[:, frozen.scopes.row(f)]
            for level, causes, weights in _by_level(gate, states, rows.weights):
                own = sums_at(causes.ravel(), weights.repeat(causes.shape[1]), gate.table_shape[0])
                self._totals[firsts[f] : firsts[f] + len(own), level] += own
                if level:
                    found[level].append(_Cases(_matrix(causes + firsts[f], can_act), weights))
        self._cases = {level: _stacked(cases) for level, cases in enumerate(found) if cases}

    def counts(self, logs: Floats) -> tuple[float, Floats]:
        """The rows' log weight, and how often each cause gave each level."""
        at_most = np.logaddexp.accumulate(logs, axis=1)
        seen = self._totals > 0
        log_weight = float(self._totals[seen] @ at_most[seen])
        counts = np.zeros(logs.shape)
        counts[:, 0] = self._totals[:, 0]
        for level, (present, weights) in self._cases.items():
            below = at_most[:, level - 1]
            terms = np.logaddexp(0.0, _log_ratio(logs[:, level], below))
            reached = -np.expm1(-(present @ terms))
            if not reached.all():
                return -np.inf, counts
            log_weight += float(weights @ np.log(reached))
            at_level = -np.expm1(-terms) * (present.T @ (weights / reached))
            short = np.maximum(self._totals[:, level] - at_level, 0.0)
            counts[:, level] += at_level
            counts[:, :level] += short[:, None] * np.exp(
                _log_ratio(logs[:, :level], below[:, None])
            )
        return log_weight, counts


def _cells_of(frozen: FrozenGraph, gates: dict[int, FittedGate]) -> tuple[Ints, dict[int, int]]:
    """The (causes, levels) places among the values, and each factor's first cause."""
    blocks, first_of, count = [], {}, 0
    for start, gate in {int(frozen.starts[f]): gate for f, gate in gates.items()}.items():
        causes, size = gate.table_shape
        blocks.append(start + size * np.arange(causes)[:, None] + gate.levels)
        first_of[start], count = count, count + causes
    return np.vstack(blocks), {f: first_of[frozen.starts[f]] for f in gates}


def _by_level(
    gate: FittedGate, states: Ints, weights: Floats
) -> Iterator[tuple[int, Ints, Floats]]:
    """Each level that the child takes, with those rows' (rows, parents + 1) causes and weights."""
    for level, state in enumerate(gate.levels.tolist()):
        if len(rows := (states[:, -1] == state).nonzero()[0]):
            causes = states[rows] + gate.firsts
            causes[:, -1] = gate.firsts[-1]
            yield level, causes, weights[rows]


def _matrix(causes: Ints, can_act: Flags) -> Any:
    """(rows, all causes), with a 1 for each that is present and may have an effect."""
    kept = can_act[causes]
    columns, ptr = causes[kept], offsets(kept.sum(axis=1))
    return sparse.csr_array((np.ones(len(columns)), columns, ptr), (len(causes), len(can_act)))


def _stacked(cases: list[_Cases]) -> _Cases:
    matrices, weights = zip(*cases, strict=True)
    return _Cases(sparse.vstack(matrices, "csr"), np.concatenate(weights))


def _log_ratio(above: Floats, below: Floats) -> Floats:
    """Here 0 / 0 is 0."""
    with np.errstate(invalid="ignore"):
        return np.where(above > -np.inf, above - below, -np.inf)
