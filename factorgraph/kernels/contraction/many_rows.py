"""The marginals of many batches of rows in one call, so that threads seldom wait for Python."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from factorgraph.kernels.contraction.collection import collect
from factorgraph.kernels.contraction.interpreter import begin, run
from factorgraph.kernels.contraction.program import LOGS, Memory, Program, Scratch
from factorgraph.kernels.evidence import EvidenceMap, apply_evidence
from factorgraph.kernels.jit import kernel
from factorgraph.kernels.semirings import LOG_SUM, fill
from factorgraph.util.arrays import Flags, Floats, IntMatrix, Ints


class Query(NamedTuple):
    """What every batch needs: the arguments of `apply_evidence`, `begin`, `run` and `collect`."""

    where: EvidenceMap
    starts: Ints
    lows: Floats
    steps: Ints
    maximises: Flags
    total: int  # the table that holds Z
    outputs: Ints
    cells: Ints
    unary: Floats  # these three are scratch
    active: Flags
    weights: Floats


@kernel
def marginals_of_rows(
    program: Program,
    memory: Memory,
    scratch: Scratch,
    query: Query,
    rows: IntMatrix,
    log_weights: Floats,
    log_z: Floats,
    out: Floats,
) -> None:
    """Add to each row's `log_z`, and to its column of `out`, which is (all states, rows) but flat.

    The rows must fill whole batches, and no variable may be sliced.
    """
    size, states = len(query.weights), len(log_weights) // len(rows)
    for first in range(0, len(rows), size):
        fill(query.unary, 0, len(query.unary), 0.0)
        for v in range(len(query.active)):
            query.active[v] = False
        own, constants = log_weights[first * states : (first + size) * states], log_z[first:]
        some = rows[first : first + size]
        apply_evidence(query.where, some, own, query.unary, query.active, query.starts, constants)
        begin(memory, query.starts, query.lows, query.unary, query.active, LOG_SUM)
        run(program, memory, scratch, query.steps, query.maximises)
        total = memory.tables[query.total]
        for row in range(size):
            z = memory.arena[total["address"] + row]
            if total["form"] != LOGS:
                z = np.log(z) if z > 0 else -np.inf
            constants[row] += z + total["scale"]
            query.weights[row] = 1.0 if constants[row] > -np.inf else 0.0
        targets = query.where.offsets
        collect(memory, query.outputs, targets, query.cells, query.weights, out[first:], len(rows))
