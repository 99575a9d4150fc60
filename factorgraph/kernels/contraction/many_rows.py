"""Many batches of rows in one call, so that threads seldom wait for Python.

In the interpreter's tables the row is the last axis. In what users give and get, it is the first.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from factorgraph.kernels.contraction.collection import collect
from factorgraph.kernels.contraction.decode import Traceback, decode
from factorgraph.kernels.contraction.interpreter import begin, run
from factorgraph.kernels.contraction.program import LOGS, Memory, Program, Scratch
from factorgraph.kernels.evidence import EvidenceMap, apply_evidence
from factorgraph.kernels.jit import inlined, kernel
from factorgraph.kernels.semirings import LOG_SUM, MAX, fill
from factorgraph.kernels.simd import WIDTH, above, load, maximum, splat, store
from factorgraph.util.arrays import Flags, FloatMatrix, Floats, IntMatrix, Ints


class CellPairs(NamedTuple):
    """The cell `theirs[i]` of a user's tables is the cell `ours[i]` of the packed ones."""

    theirs: Ints
    ours: Ints


class RowTableMap(NamedTuple):
    """The packed tables that differ by row. They follow the variables' evidence weights.

    Table t has the cells from `ptr[t]` to `ptr[t + 1]` there. It is the sum of the logs that all
    rows share, from `shared[t]` on, and of the row's own values at its `pairs`.
    """

    ptr: Ints
    shared: Ints
    pairs: CellPairs


class Query(NamedTuple):
    """What every batch needs: the arguments of `apply_evidence`, `begin` and `run`."""

    where: EvidenceMap
    varying: RowTableMap
    starts: Ints
    lows: Floats
    steps: Ints
    maximises: Flags
    total: int  # the table that holds Z
    batch_size: int
    given: Floats  # these two are scratch
    active: Flags


class Rows(NamedTuple):
    """Whole batches of rows. `log_weights` and `tables` are flat, and may be empty."""

    states: IntMatrix
    log_weights: Floats
    tables: Floats
    weights: Floats  # how many times each counts in a sum over the rows


class Outputs(NamedTuple):
    """The arguments of `collect`."""

    tables: Ints
    targets: Ints
    places: Ints  # its `index`


@kernel
def sums_of_rows(
    program: Program,
    memory: Memory,
    scratch: Scratch,
    query: Query,
    rows: Rows,
    log_z: Floats,
    each: Outputs,
    columns: Floats,
    summed: Outputs,
    sums: Floats,
) -> None:
    """Add to each row's `log_z`, and collect the beliefs of those that are possible.

    The outputs for `each` row go to its column of the flat (cells, rows). The others go to `sums`.
    """
    size = query.batch_size
    for first in range(0, len(log_z), size):
        _run_batch(program, memory, scratch, query, rows, first, log_z[first:])
        counted, weight = query.given[:size], 0.0
        for row in range(size):
            counted[row] = log_z[first + row] > -np.inf
            weight += counted[row] * rows.weights[first + row]
        collect(
            memory, each.tables, each.targets, each.places, counted, columns[first:], len(log_z)
        )
        counted[0] = weight
        collect(memory, summed.tables, summed.targets, summed.places, counted[:1], sums, 1)


@kernel
def maxima_of_rows(
    program: Program,
    memory: Memory,
    scratch: Scratch,
    query: Query,
    rows: Rows,
    scores: Floats,
    back: Traceback,
    states: IntMatrix,
) -> None:
    """Add to each row's best score, and `decode` the states that reach it."""
    for first in range(0, len(scores), query.batch_size):
        _run_batch(program, memory, scratch, query, rows, first, scores[first:])
        own = states[first : first + query.batch_size]
        decode(program, memory, back, 0, own, scores[:0])


@inlined
def _run_batch(
    program: Program,
    memory: Memory,
    scratch: Scratch,
    query: Query,
    rows: Rows,
    first: int,
    log_z: Floats,
) -> None:
    """Run the steps on the batch that starts at the row `first`, and add to its `log_z`."""
    size, count, variables = query.batch_size, len(rows.states), len(query.where.offsets) - 1
    fill(query.given, 0, query.varying.ptr[0] * size, 0.0)
    for t in range(len(query.active)):
        query.active[t] = t >= variables
    states, cells = len(rows.log_weights) // count, len(rows.tables) // count
    some = rows.states[first : first + size]
    weights = rows.log_weights[first * states : (first + size) * states]
    apply_evidence(query.where, some, weights, query.given, query.active, query.starts, log_z)
    tables = rows.tables[first * cells : (first + size) * cells]
    _pack_tables(query.varying, memory.logs, tables, size, query.given)
    _level_tables(query.varying.ptr, size, query.given, log_z)
    own = query.given[query.varying.ptr[-1] * size :]
    for row in range(size):
        weight = rows.weights[first + row]
        own[row] = np.log(weight) if weight > 0 and log_z[row] > -np.inf else -np.inf
    mode = MAX if query.maximises[0] else LOG_SUM
    begin(memory, query.starts, query.lows, query.given, query.active, mode)
    run(program, memory, scratch, query.steps, query.maximises)
    total = memory.tables[query.total]
    for row in range(size):
        z = memory.arena[total["address"] + row]
        if total["form"] != LOGS:
            z = np.log(z) if z > 0 else -np.inf
        log_z[row] += z + total["scale"]


@inlined
def _pack_tables(
    varying: RowTableMap, logs: Floats, tables: Floats, size: int, given: Floats
) -> None:
    ptr, shared, pairs = varying
    for t in range(len(shared)):
        for cell in range(ptr[t], ptr[t + 1]):
            fill(given, cell * size, size, logs[shared[t] + cell - ptr[t]])
    cells = len(tables) // size
    for i in range(len(pairs.ours)):
        source, target = tables[pairs.theirs[i] :], given[pairs.ours[i] * size :]
        for row in range(size):
            target[row] += source[row * cells]


@inlined
def _level_tables(ptr: Ints, size: int, given: Floats, log_z: Floats) -> None:
    """Move each row's peak of each table into its log Z, so that the rows stay in one range."""
    for t in range(len(ptr) - 1):
        for row in range(0, size, WIDTH):
            peak = splat(-np.inf)
            for cell in range(ptr[t], ptr[t + 1]):
                peak = maximum(peak, load(given, cell * size + row, WIDTH, 0.0))
            peak = above(peak, splat(-np.inf), peak, splat(0.0))
            for cell in range(ptr[t], ptr[t + 1]):
                at = cell * size + row
                store(given, at, WIDTH, load(given, at, WIDTH, 0.0) - peak)
            store(log_z, row, WIDTH, load(log_z, row, WIDTH, 0.0) + peak)


@kernel
def unpack_rows(pairs: CellPairs, packed: FloatMatrix, out: FloatMatrix) -> None:
    """Add the packed (cells, rows) to `out`, which is (rows, cells) and may have fewer rows."""
    for first in range(0, len(out), WIDTH):
        end = first + WIDTH if first + WIDTH < len(out) else len(out)
        for i in range(len(pairs.ours)):
            for row in range(first, end):
                out[row, pairs.theirs[i]] += packed[pairs.ours[i], row]
