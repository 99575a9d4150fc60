"""Whole batches of rows on a junction tree, in one call of the table interpreter.

A `ScheduleRun` for each batch would give the same, but its Python would hold up other threads.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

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
from factorgraph.planning.question import Request, RowTables
from factorgraph.util.arrays import Floats, Ints, offsets, sums_at

_NONE = np.empty(0, np.int64)
_NO_OUTPUTS = Outputs(_NONE, _NONE, _NONE)


class _Counting(NamedTuple):
    """How a request is answered: its beliefs go to `size` packed cells, and from there by pairs."""

    steps: Ints
    outputs: Outputs
    size: int
    pairs: CellPairs


class BatchRun:
    """Some rows on an engine with a batch size. Each query returns every row's log Z first."""

    def __init__(self, engine: JunctionTreeEngine, rows: Evidence, tables: RowTables) -> None:
        assert not len(engine.packed.sliced), "only a table that has the row's axis differs by row"
        self._engine, self._count = engine, len(rows.states)
        self._varying = self._kept("tables", tables.layout, self._map_tables)
        states, *numbers = map(self._filled, (rows.states, rows.log_weights, tables.values))
        self._rows = Rows(states, *(each.ravel() for each in numbers))
        self._log_z = np.full(len(states), engine.numbers.constant)
        self._log_z[self._count :] = -np.inf

    def _filled(self, rows: Any) -> Any:
        """The last row repeats to the end of its batch, and so widens no table's range."""
        more = -self._count % self._engine.batch_size
        return np.concatenate([rows, rows[-1:].repeat(more, axis=0)]) if more else rows

    def log_z(self) -> Floats:
        compiled = self._engine.compiled
        return self._sums(compiled, compiled.upward, _NO_OUTPUTS, 0)[0]

    def marginals(self) -> tuple[Floats, Floats]:
        """(all states, rows)."""
        compiled, packed = self._engine.compiled, self._engine.packed
        outputs = Outputs(compiled.schedule.outputs, packed.offsets, packed.cells)
        states = int(self._engine.frozen.offsets[-1])
        log_z, values = self._sums(compiled, compiled.everything, outputs, states)
        values[packed.certain] = self._log_z > -np.inf
        return log_z, values[:, : self._count]

    def counts(self, request: Request, weights: Floats | None) -> tuple[Floats, Floats]:
        """The sum over the rows, each times its weight."""
        *counting, pairs = self._kept("counts", request, self._plan_counts)
        weights = np.ones(self._count) if weights is None else weights
        log_z, values = self._sums(self._engine.schedules.compiled_counts, *counting, weights)
        return log_z, sums_at(pairs.theirs, values[pairs.ours, 0], request.size)

    def counts_by_row(self, request: Request) -> tuple[Floats, Floats]:
        """(rows, cells)."""
        *counting, pairs = self._kept("counts", request, self._plan_counts)
        log_z, values = self._sums(self._engine.schedules.compiled_counts, *counting)
        counts = np.zeros((self._count, request.size))
        unpack_rows(pairs, values, counts)
        return log_z, counts

    def map(self) -> tuple[Floats, Ints]:
        """The best score in place of log Z, and (rows, variables) states that reach it."""
        engine, compiled = self._engine, self._engine.compiled
        states = np.zeros((len(self._log_z), len(engine.order) + 1), np.int64)
        states[:, -1] = np.arange(len(states)) % engine.batch_size
        arguments = compiled.traceback, states, np.empty((0, 0))
        scores = self._run(maxima_of_rows, compiled, compiled.upward, *arguments)
        first = Evidence(self._rows.states[0])
        return scores, engine.packed.all_states(first, states[: self._count, :-1])

    def _sums(
        self,
        compiled: CompiledSchedule,
        steps: Ints,
        outputs: Outputs,
        size: int,
        weights: Floats | None = None,
    ) -> tuple[Floats, Floats]:
        """The outputs in `size` cells, with a column for each row or one for their weighted sum."""
        each, columns = np.ones(len(self._log_z)), len(self._log_z)
        if weights is not None:
            each[: self._count], columns = weights, 1
        out = np.zeros((size, columns))
        return self._run(sums_of_rows, compiled, steps, outputs, each, out.ravel(), columns), out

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
            given=np.empty(varying.ptr[-1] * engine.batch_size),
            active=np.empty(len(packed.order) + len(varying.shared), bool),
        )
        workspace = compiled.workspace(None)
        machine = compiled.program, compiled.memory(workspace, engine.numbers), workspace.scratch
        kernel(*machine, query, self._rows, self._log_z, *more)
        compiled.keep(workspace)
        return self._log_z[: self._count]

    # ---- what depends on the layout alone

    def _kept(self, name: str, request: Request, make: Callable[[Request], Any]) -> Any:
        """The engine keeps the latest, since a training loop asks the same at every step."""
        shared, key = self._engine.shared, (request.factors.tobytes(), request.targets.tobytes())
        latest = shared.get(name)
        if latest is None or latest[0] != key:
            latest = shared[name] = key, make(request)
        return latest[1]

    def _map_tables(self, layout: Request) -> RowTableMap:
        packed, merged = self._engine.packed, self._engine.schedules.varying
        ptr = packed.state_count + offsets(packed.table_cells(merged))
        ours = ptr[merged.searchsorted(packed.pruned.merged[layout.factors])]
        pairs = packed.cell_pairs(layout.factors, layout.targets, ours, int(ptr[-1]))
        return RowTableMap(ptr, packed.starts[merged], pairs)

    def _plan_counts(self, request: Request) -> _Counting:
        schedule, packed = self._engine.schedules.compiled_counts.schedule, self._engine.packed
        buffer = BeliefBuffer(packed, request, packed.starts)
        tables = schedule.outputs[buffer.merged]
        steps = schedule.steps_for(np.append(tables, schedule.total))
        outputs = Outputs(tables, buffer.targets, _NONE)
        return _Counting(steps, outputs, len(buffer.values), buffer.cell_pairs())
