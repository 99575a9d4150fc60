"""The queries of a batch: for many rows of evidence at once, or for one after another.

Side by side, the row becomes one more variable, innermost in every table and never summed out. So
the kernel loops over rows where it is fastest, and needs no other code for it. Where tables are so
large that this would cost memory and gain nothing, the solver takes the rows one by one.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from factorgraph.engines.answers import Request
from factorgraph.engines.base import Engine
from factorgraph.engines.junction_tree.base import JunctionTreeEngine
from factorgraph.engines.packed_tables import AppliedEvidence
from factorgraph.graph.evidence import NO_WEIGHTS, Evidence
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.inference.case import Case
from factorgraph.inference.case_on_parts import CaseOnParts, request_within
from factorgraph.inference.left_out import possible_rows
from factorgraph.planning.part import Part
from factorgraph.util.arrays import Flags, Floats, Ints

WeightedRows = tuple[Evidence, Floats]
"""Some rows, and how many times each counts."""


class Answers(NamedTuple):
    """For some rows: a log Z each, and what else was asked.

    Where log Z is not asked for, it may be any number or NaN, and tells only which are possible.
    """

    log_z: Floats
    values: Any = None
    converged: bool = True
    rounds: bool = False  # huge numbers cost some row precision


class OneByOne:
    """Works with any route. `engine` stands for the work that a row takes."""

    rows_at_once = 1

    def __init__(
        self, frozen: FrozenGraph, case: Callable[[Evidence], Case | CaseOnParts], engine: Engine
    ) -> None:
        self._frozen, self._case, self.engine = frozen, case, engine

    def _each(
        self,
        rows: Evidence,
        query: Callable[[Case | CaseOnParts], tuple[float, Any, bool]],
        values: Any = None,
        take: Callable[[int, Any], object] = lambda row, found: None,
    ) -> Answers:
        """Ask of each row, and let `take` put what was found into `values`."""
        log_z = np.empty(len(rows.states))
        converged, rounds = True, False
        for i, case in enumerate(map(self._case, rows.rows())):
            log_z[i], found, settled = query(case)
            take(i, found)
            converged &= settled
            rounds |= case.rounds
        return Answers(log_z, values, converged, rounds)

    def log_z(self, rows: Evidence) -> Answers:
        return self._each(rows, lambda case: case.log_z())

    def marginals(self, rows: Evidence, variables: Ints | None) -> Answers:
        """Values are (the states of these variables or else of all, rows)."""
        cells = self._frozen.spans(variables)
        values = np.empty((len(rows.states), len(cells)))
        return self._each(
            rows,
            lambda case: case.marginals(variables)[0],
            values.T,
            lambda row, flat: np.take(flat, cells, out=values[row]),
        )

    def expected_counts(self, block: WeightedRows, request: Request) -> Answers:
        """Values are the weighted sum over the rows."""
        rows, weights = block
        total = np.zeros(request.size)
        return self._each(
            rows,
            lambda case: case.expected_counts(request),
            total,
            lambda row, counts: np.add(total, weights[row] * counts, out=total),
        )

    def map(self, rows: Evidence) -> Answers:
        """Values are (rows, variables)."""
        states = np.empty_like(rows.states)
        return self._each(rows, _map, states, states.__setitem__)


def _map(case: Case | CaseOnParts) -> tuple[float, Any, bool]:
    states, converged, _ = case.map()
    return (-np.inf, -1, converged) if states is None else (0.0, states, converged)


class SideBySide:
    """The queries of `OneByOne`, on a junction tree that takes `rows_at_once` rows together."""

    def __init__(self, engine: JunctionTreeEngine) -> None:
        self.engine = engine
        self.rows_at_once = engine.batch_size

    def _filled(self, rows: Evidence, counted: Flags | None) -> tuple[Evidence, Flags]:
        """Whole batches, filled up with rows that count for nothing, as some others may."""
        states, weights, _ = rows
        counted = np.ones(len(states), bool) if counted is None else counted
        if more := -len(states) % self.rows_at_once:
            states = np.vstack([states, np.full((more, states.shape[1]), -1)])
            weights = np.pad(weights, [(0, more), (0, 0)]) if len(weights) else NO_WEIGHTS
        return Evidence(states, weights), np.append(counted, np.zeros(more, bool))

    def _applied(self, rows: Evidence, counted: Flags | None = None) -> Iterator[AppliedEvidence]:
        (states, weights, _), counted = self._filled(rows, counted)
        for first in range(0, len(states), self.rows_at_once):
            batch = slice(first, first + self.rows_at_once)
            applied = self.engine.apply_rows(states[batch], weights[batch])
            applied.constants[~counted[batch]] = -np.inf
            yield applied

    def log_z(self, rows: Evidence) -> Answers:
        log_z = [self.engine.log_z_by_row(applied) for applied in self._applied(rows)]
        return Answers(np.concatenate(log_z)[: len(rows.states)])

    def marginals(
        self, rows: Evidence, variables: Ints | None, counted: Flags | None = None
    ) -> Answers:
        cells = slice(None) if variables is None else self.engine.frozen.spans(variables)
        log_z, values = self.engine.marginals_of_rows(*self._filled(rows, counted))
        return Answers(log_z[: len(rows.states)], values[cells, : len(rows.states)])

    def expected_counts(
        self, block: WeightedRows, request: Request, counted: Flags | None = None
    ) -> Answers:
        rows, weights = block
        log_z = []
        total = np.zeros(request.size)
        filled = np.append(weights, np.zeros(-len(weights) % self.rows_at_once))
        by_part = filled.reshape(-1, self.rows_at_once)
        for applied, own in zip(self._applied(rows, counted), by_part, strict=True):
            by_row, counts = self.engine.counts_by_row(applied, request, own)
            log_z.append(by_row)
            total += counts
        return Answers(np.concatenate(log_z)[: len(rows.states)], total)

    def map(self, rows: Evidence) -> Answers:
        parts = zip(*map(self.engine.map_by_row, self._applied(rows)), strict=True)
        scores, free = (np.concatenate(part)[: len(rows.states)] for part in parts)
        states = self.engine.packed.all_states(Evidence(rows.states[0]), free)
        states[scores == -np.inf] = -1
        return Answers(scores, states)


class SideBySideOnPart:
    """The same on the part of a graph that a question needs, in terms of the whole."""

    def __init__(self, part: Part, engine: JunctionTreeEngine) -> None:
        self._part, self._inner = part, SideBySide(engine)
        self.engine, self.rows_at_once = engine, engine.batch_size

    def _in_whole(self, answers: Answers) -> Answers:
        log_z = answers.log_z + self._part.constant
        unknown = np.where(log_z == -np.inf, log_z, np.nan)
        return answers._replace(log_z=log_z if self._part.is_complete else unknown)

    def _possible(self, rows: Evidence) -> Flags:
        return possible_rows(self._part, rows, self.engine.settings)

    def log_z(self, rows: Evidence) -> Answers:
        return self._in_whole(self._inner.log_z(self._part.evidence(rows)))

    def marginals(self, rows: Evidence, variables: Ints | None) -> Answers:
        part = self._part
        own = part.numbers(np.arange(len(part.whole.sizes)) if variables is None else variables)
        return self._in_whole(self._inner.marginals(part.evidence(rows), own, self._possible(rows)))

    def expected_counts(self, block: WeightedRows, request: Request) -> Answers:
        rows, weights = block
        own = (self._part.evidence(rows), weights), request_within(self._part, request)
        return self._in_whole(self._inner.expected_counts(*own, self._possible(rows)))

    def map(self, rows: Evidence) -> Answers:
        scores, own, *_ = self._inner.map(self._part.evidence(rows))
        states = self._part.whole_states(own)
        states[scores == -np.inf] = -1
        return Answers(scores, states)


RowSolver = OneByOne | SideBySide | SideBySideOnPart
