"""All marginals for several batches of rows, in one call of the table interpreter.

A `ScheduleRun` for each batch would give the same, but its Python would hold up other threads.
"""

from __future__ import annotations

import numpy as np

from factorgraph.engines.junction_tree.compiled_schedule import CompiledSchedule, Numbers
from factorgraph.engines.packed_tables import PackedTables
from factorgraph.graph.evidence import Evidence
from factorgraph.kernels.contraction.many_rows import Query, marginals_of_rows
from factorgraph.util.arrays import Flags, Floats


def run_batches(
    compiled: CompiledSchedule,
    packed: PackedTables,
    numbers: Numbers,
    rows: Evidence,
    counted: Flags,
) -> tuple[Floats, Floats]:
    """Each row's log Z, and the marginals as (all states, rows). Rows not `counted` get zeros."""
    schedule = compiled.schedule
    batch_size = int(schedule.sizes[-1])
    assert not len(packed.sliced), "the rows of a batch share their tables"
    assert len(counted) % batch_size == 0
    query = Query(
        where=packed.evidence_map,
        starts=packed.starts,
        lows=numbers.lows,
        steps=compiled.everything,
        maximises=compiled.no_steps,
        total=schedule.total,
        outputs=schedule.outputs,
        cells=packed.cells,
        unary=np.empty(packed.state_count * batch_size),
        active=np.empty(len(packed.order), bool),
        weights=np.empty(batch_size),
    )
    log_z = np.where(counted, numbers.constant, -np.inf)
    out = np.zeros((packed.pruned.frozen.offsets[-1], len(log_z)))
    workspace = compiled.workspace(None)
    machine = compiled.program, compiled.memory(workspace, numbers), workspace.scratch
    marginals_of_rows(*machine, query, rows.states, rows.log_weights.ravel(), log_z, out.ravel())
    compiled.keep(workspace)
    out[packed.certain] = log_z > -np.inf
    return log_z, out
