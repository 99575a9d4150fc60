"""Many rows of evidence on a junction tree at once.

The row becomes one more variable, innermost in every table and never summed out. So the kernel
loops over rows where it is fastest, and needs no other code for it.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from factorgraph.engines.answers import Answer
from factorgraph.engines.base import Engine
from factorgraph.engines.combinators import Wrapper
from factorgraph.engines.estimates import estimate
from factorgraph.engines.junction_tree.base import JunctionTreeEngine
from factorgraph.engines.junction_tree.shafer_shenoy import ShaferShenoy
from factorgraph.engines.packed_tables import AppliedEvidence
from factorgraph.graph.evidence import NO_WEIGHTS, Evidence
from factorgraph.planning.problem import Problem
from factorgraph.planning.pruning import PrunedGraph
from factorgraph.planning.question import Question
from factorgraph.util.arrays import Flags, Floats

_BATCH_SIZES = (128, 32, 8)
_MOST_BYTES = 32 * 2**20


class SideBySide(Wrapper):
    """Answers log Z, marginals, expected counts and the MAP, for `batch_size` rows at a time."""

    def __init__(self, engine: JunctionTreeEngine) -> None:
        super().__init__(engine)
        self._engine, self.batch_size = engine, engine.batch_size

    def answer(self, question: Question, evidence: Evidence) -> Answer:
        engine, count = self._engine, len(evidence.states)
        rows, counted = self._filled(evidence)
        values: Any = None
        if question.query == "marginals":
            log_z, values = engine.marginals_of_rows(rows, counted)
            values = values[engine.frozen.cells_of(question.subjects), :count]
        elif question.query == "expected_counts":
            log_z, values = self._counts(question, rows, counted)
        elif question.query == "map":
            found = zip(*map(engine.map_by_row, self._applied(rows, counted)), strict=True)
            scores, free = (np.concatenate(part)[:count] for part in found)
            values = engine.packed.all_states(Evidence(evidence.states[0]), free)
            log_z = np.where(scores == -np.inf, scores, np.nan)
        else:
            log_z = np.concatenate(list(map(engine.log_z_by_row, self._applied(rows, counted))))
        return Answer(self.name, log_z[:count], values)

    def _filled(self, rows: Evidence) -> tuple[Evidence, Flags]:
        """Whole batches, and which of their rows are real."""
        states, weights, _ = rows
        count = len(states)
        if more := -count % self.batch_size:
            states = np.vstack([states, np.full((more, states.shape[1]), -1)])
            weights = np.pad(weights, [(0, more), (0, 0)]) if len(weights) else NO_WEIGHTS
        return Evidence(states, weights), np.arange(len(states)) < count

    def _applied(self, rows: Evidence, counted: Flags) -> Iterator[AppliedEvidence]:
        for first in range(0, len(counted), self.batch_size):
            batch = slice(first, first + self.batch_size)
            applied = self._engine.apply_rows(rows.states[batch], rows.log_weights[batch])
            applied.constants[~counted[batch]] = -np.inf
            yield applied

    def _counts(self, question: Question, rows: Evidence, counted: Flags) -> tuple[Floats, Floats]:
        weights, total, log_z = np.zeros(len(counted)), np.zeros(question.request.size), []
        weights[counted] = 1.0 if question.row_weights is None else question.row_weights
        by_batch = weights.reshape(-1, self.batch_size)
        for applied, own in zip(self._applied(rows, counted), by_batch, strict=True):
            by_row, counts = self._engine.counts_by_row(applied, question.request, own)
            log_z.append(by_row)
            total += counts
        return np.concatenate(log_z), total


def side_by_side(engine: Engine) -> SideBySide | None:
    """A junction tree that takes many rows at once in the engine's place, if that is worthwhile.

    It is not where tables are so large that this would cost memory and gain nothing.
    """
    if not engine.takes_rows_together or engine.peak_bytes > _MOST_BYTES:
        return None
    if "rows" not in engine.shared:
        engine.shared["rows"] = _planned(engine)
    batched = engine.shared["rows"]
    if batched is not None and batched.frozen is not engine.frozen:
        batched = engine.shared["rows"] = batched.with_graph(engine.frozen)
    return batched and SideBySide(batched)


def _planned(engine: Engine) -> JunctionTreeEngine | None:
    pruned, settings = engine.problem.pruned, engine.settings.beside(engine.plan_bytes)
    unsliced = PrunedGraph(engine.frozen, pruned.alive, np.zeros_like(pruned.sliced))
    order = None if pruned.sliced.any() else engine.elimination_order()
    problem = Problem(unsliced, settings, "auto", order)
    method = type(engine) if isinstance(engine, JunctionTreeEngine) else ShaferShenoy
    most_work = 2 * engine.operations + settings.costs.row_overhead
    for batch_size in _BATCH_SIZES:
        batched = estimate(method, problem, batch_size)
        if not isinstance(batched, JunctionTreeEngine):
            return None
        fits = batched.peak_bytes <= min(_MOST_BYTES, settings.memory_limit / 4)
        if fits and batched.operations / batch_size <= most_work:
            return batched
    return None
