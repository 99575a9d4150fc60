"""The queries of a batch: for many rows of evidence at once, or for one after another.

Side by side, the row becomes one more variable, innermost in every table and never summed out. So
the kernel loops over rows where it is fastest, and needs no other code for it. Where tables are so
large that this would cost memory and gain nothing, the solver takes the rows one by one.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from factorgraph.engines.families.junction_tree import JunctionTreeEngine
from factorgraph.execution.packed_tables import AppliedEvidence
from factorgraph.execution.requests import Beliefs, Request
from factorgraph.graph.evidence import Evidence
from factorgraph.inference.precision import Precision
from factorgraph.inference.solver import Solver
from factorgraph.util.arrays import Floats, Ints


class Answers(NamedTuple):
    """For some rows: a log Z (or best score) each, and what else was asked."""

    log_z: Floats
    values: Any = None
    converged: bool = True
    rounds: bool = False  # huge numbers cost some row precision


class OneByOne:
    """Works with any engine. `rows` is (rows, variables) observed states."""

    def __init__(self, precision: Precision) -> None:
        self._precision = precision
        self.engine = precision.solver.engine
        self.rows_at_once = 1

    def _each(
        self,
        rows: Ints,
        query: Callable[[Solver, Evidence], Beliefs],
        values: Any = None,
        take: Callable[[int, Any], object] = lambda row, found: None,
    ) -> Answers:
        """Ask of each row, and let `take` put what was found into `values`."""
        log_z = np.empty(len(rows))
        converged, rounds = True, False
        for i, evidence in enumerate(map(Evidence, rows)):
            precise = self._precision.for_evidence(evidence)
            log_z[i], found, settled = query(precise.solver, evidence)
            take(i, found)
            converged &= settled
            rounds |= precise.rounds
        return Answers(log_z, values, converged, rounds)

    def log_z(self, rows: Ints) -> Answers:
        return self._each(rows, Solver.log_z)

    def marginals(self, rows: Ints) -> Answers:
        """Values are (all states, rows)."""
        values = np.empty((len(rows), self.engine.frozen.offsets[-1]))
        return self._each(rows, _marginals, values.T, values.__setitem__)

    def expected_counts(self, rows: Ints, request: Request) -> Answers:
        """Values are summed over the rows."""
        total = np.zeros(request.size)
        query = partial(Solver.expected_counts, request=request)
        return self._each(rows, query, total, lambda _, counts: np.add(total, counts, out=total))

    def map(self, rows: Ints) -> Answers:
        """Values are (rows, variables); the scores only tell whether a row is possible."""
        states = np.empty_like(rows)
        return self._each(rows, _map, states, states.__setitem__)


def _marginals(solver: Solver, evidence: Evidence) -> Beliefs:
    return solver.engine_for("marginals").marginals(evidence)


def _map(solver: Solver, evidence: Evidence) -> Any:
    states, converged = solver.engine_for("map").map(evidence)
    return (-np.inf, -1, converged) if states is None else (0.0, states, converged)


class SideBySide:
    """The queries of `OneByOne`, on a junction tree that takes `rows_at_once` rows together."""

    def __init__(self, engine: JunctionTreeEngine) -> None:
        self.engine = engine
        self.rows_at_once = engine.batch_size

    def _applied(self, rows: Ints) -> Iterator[AppliedEvidence]:
        """The last part is filled up with rows that count for nothing."""
        size = self.rows_at_once
        for first in range(0, len(rows), size):
            part = rows[first : first + size]
            used = len(part)
            if used < size:
                part = np.vstack([part, np.full((size - used, rows.shape[1]), -1)])
            applied = self.engine.apply_rows(part)
            applied.constants[used:] = -np.inf
            yield applied

    def log_z(self, rows: Ints) -> Answers:
        log_z = [self.engine.log_z_by_row(applied) for applied in self._applied(rows)]
        return Answers(np.concatenate(log_z)[: len(rows)])

    def marginals(self, rows: Ints) -> Answers:
        certain = self.engine.packed.blank_marginals(Evidence(rows[0]))
        log_z, blocks = [], []
        for applied in self._applied(rows):
            blocks.append(certain[:, None].repeat(self.rows_at_once, axis=1))
            log_z.append(self.engine.marginals_by_row(applied, blocks[-1]))
            blocks[-1][:, log_z[-1] == -np.inf] = 0.0
        return Answers(np.concatenate(log_z)[: len(rows)], np.hstack(blocks)[:, : len(rows)])

    def expected_counts(self, rows: Ints, request: Request) -> Answers:
        log_z = []
        total = np.zeros(request.size)
        for applied in self._applied(rows):
            by_row, counts = self.engine.counts_by_row(applied, request)
            log_z.append(by_row)
            total += counts
        return Answers(np.concatenate(log_z)[: len(rows)], total)

    def map(self, rows: Ints) -> Answers:
        parts = zip(*map(self.engine.map_by_row, self._applied(rows)), strict=True)
        scores, free = (np.concatenate(part)[: len(rows)] for part in parts)
        states = self.engine.packed.all_states(Evidence(rows[0]), free)
        states[scores == -np.inf] = -1
        return Answers(scores, states)
