"""Whole batches of rows on a junction tree, in one call of the table interpreter.

A `ScheduleRun` for each batch would give the same, but its Python would hold up other threads.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from factorgraph.engines.answers import RowCounts
from factorgraph.engines.belief_buffer import BeliefBuffer
from factorgraph.engines.junction_tree.base import JunctionTreeEngine
from factorgraph.engines.junction_tree.compiled_schedule import CompiledSchedule
from factorgraph.graph.evidence import Evidence
from factorgraph.kernels.contraction.many_rows import (
    CellPairs,
    Outputs,
    Query,
    Rows,
    RowTableMap,
    maxima_of_rows,
    sums_of_rows,
    unpack_rows,
)
from factorgraph.kernels.simd import WIDTH
from factorgraph.planning.question import Question, Request
from factorgraph.util.arrays import Floats, Ints, offsets, sums_at

_NONE = np.empty(0, np.int64)
_MOST_KEPT = 8


class _Collected(NamedTuple):
    """Some outputs go to `size` packed cells, and from there by pairs to a user's."""

    outputs: Outputs
    size: int
    pairs: CellPairs = CellPairs(_NONE, _NONE)


_NOTHING = _Collected(Outputs(_NONE, _NONE, _NONE), 0)


class BatchRun:
    """Some rows on an engine with a batch size. Each query returns every row's log Z first."""

    def __init__(self, engine: JunctionTreeEngine, question: Question, rows: Evidence) -> None:
        assert not len(engine.packed.sliced), "only a table that has the row's axis differs by row"
        self._engine, self._question, self._count = engine, question, len(rows.states)
        layout, tables = question.row_tables
        self._varying = self._kept(self._map_tables, layout)
        weights = np.ones(self._count) if question.row_weights is None else question.row_weights
        states, *numbers = map(self._filled, (rows.states, rows.log_weights, tables, weights))
        self._rows = Rows(states, *(each.ravel() for each in numbers))
        self._log_z = np.full(len(states), engine.numbers.constant)
        self._log_z[self._count :] = -np.inf

    def _filled(self, rows: Any) -> Any:
        """The last row repeats to the end of its batch, and so widens no table's range."""
        more = -self._count % self._engine.batch_size
        return np.concatenate([rows, rows[-1:].repeat(more, axis=0)]) if more else rows

    def log_z(self) -> Floats:
        compiled = self._engine.compiled
        return self._sums(compiled, compiled.upward, _NOTHING, _NOTHING)[0]

    def marginals(self) -> tuple[Floats, Floats]:
        """(all states, rows)."""
        compiled, packed = self._engine.compiled, self._engine.packed
        outputs = Outputs(compiled.schedule.outputs, packed.offsets, packed.cells)
        each = _Collected(outputs, int(self._engine.frozen.offsets[-1]))
        log_z, values, _ = self._sums(compiled, compiled.everything, each, _NOTHING)
        values[packed.certain] = self._log_z > -np.inf
        return log_z, values[:, : self._count]

    def counts(self) -> tuple[Floats, RowCounts]:
        request, width = self._question.request, self._question.by_row
        compiled, each, summed = self._kept(self._plan_counts, request, width)
        log_z, columns, sums = self._sums(compiled, compiled.everything, each, summed)
        by_row, (theirs, ours) = np.zeros((self._count, width)), summed.pairs
        unpack_rows(each.pairs, columns, by_row)
        return log_z, RowCounts(by_row, sums_at(theirs, sums[ours], request.size - width))

    def map(self) -> tuple[Floats, Ints]:
        """The best score in place of log Z, and (rows, variables) states that reach it."""
        engine, compiled = self._engine, self._engine.compiled
        states = np.zeros((len(self._log_z), len(engine.order) + 2), np.int64)
        states[:, -2], states[:, -1] = np.divmod(np.arange(len(states)) % engine.batch_size, WIDTH)
        arguments = compiled.traceback, states
        scores = self._run(maxima_of_rows, compiled, compiled.upward, *arguments)
        first = Evidence(self._rows.states[0])
        return scores, engine.packed.all_states(first, states[: self._count, :-2])

    def _sums(
        self, compiled: CompiledSchedule, steps: Ints, each: _Collected, summed: _Collected
    ) -> tuple[Floats, Floats, Floats]:
        """The packed cells with a column for `each` row, and those that are `summed` over them."""
        columns, sums = np.zeros((each.size, len(self._log_z))), np.zeros(summed.size)
        results = each.outputs, columns.ravel(), summed.outputs, sums
        return self._run(sums_of_rows, compiled, steps, *results), columns, sums

    def _run(
        self, kernel: Callable[..., None], compiled: CompiledSchedule, steps: Ints, *more: Any
    ) -> Floats:
        engine, packed, varying = self._engine, self._engine.packed, self._varying
        query = Query(
            where=packed.evidence_map,
            varying=varying,
            starts=packed.starts,
            lows=engine.numbers.lows,
            steps=steps,
            maximises=compiled.all_steps if kernel is maxima_of_rows else compiled.no_steps,
            total=compiled.schedule.total,
            batch_size=engine.batch_size,
            given=np.empty((varying.ptr[-1] + 1) * engine.batch_size),
            active=np.empty(len(packed.order) + len(varying.shared) + 1, bool),
        )
        workspace = compiled.workspace(None)
        machine = compiled.program, compiled.memory(workspace, engine.numbers), workspace.scratch
        kernel(*machine, query, self._rows, self._log_z, *more)
        compiled.keep(workspace)
        return self._log_z[: self._count]

    # ---- what depends on the layout alone

    def _kept(self, make: Callable[..., Any], request: Request, *more: int) -> Any:
        """The engine keeps a few, since a training loop asks the same at every step."""
        kept = self._engine.shared.setdefault(make.__name__, {})
        key = request.factors.tobytes(), request.targets.tobytes(), *more
        if (found := kept.get(key)) is None:
            if len(kept) >= _MOST_KEPT:
                kept.clear()
            found = kept[key] = make(request, *more)
        return found

    def _map_tables(self, layout: Request) -> RowTableMap:
        packed, merged = self._engine.packed, self._engine.schedules.varying
        ptr = packed.state_count + offsets(packed.table_cells(merged))
        ours = ptr[merged.searchsorted(packed.pruned.merged[layout.factors])]
        pairs = packed.cell_pairs(layout.factors, layout.targets, ours, int(ptr[-1]))
        return RowTableMap(ptr, packed.starts[merged], pairs)

    def _plan_counts(
        self, request: Request, by_row: int
    ) -> tuple[CompiledSchedule, _Collected, _Collected]:
        packed = self._engine.packed
        each, summed = (BeliefBuffer(packed, part, packed.starts) for part in request.split(by_row))
        compiled = self._engine.schedules.for_rows(each.merged, summed.merged)
        first, second = np.split(compiled.schedule.outputs, [len(each.merged)])
        return compiled, _collected(each, first), _collected(summed, second)


def _collected(buffer: BeliefBuffer, tables: Ints) -> _Collected:
    outputs = Outputs(tables, buffer.targets, _NONE)
    return _Collected(outputs, len(buffer.values), buffer.cell_pairs())
