"""A lowered schedule, and the tables of one run of it."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from factorgraph.kernels.jit import inlined
from factorgraph.util.arrays import Floats, Ints

Records = NDArray[Any]

STEP = np.dtype(
    [
        (field, np.int64)
        for field in ["divides", "first", "count", "axes", "outer", "block", "kept", "summed"]
    ]
)
WALK = np.dtype(
    [(field, np.int64) for field in ["table", "kind", "run", "terms", "index", "cells"]]
)
TABLE = np.dtype(
    [("address", np.int64), ("cells", np.int64), ("form", np.int64)]
    + [(field, np.float64) for field in ("low", "high", "scale")]
)

LINEAR, LOGS, ONES = 0, 1, 2  # a table's form; ONES is a variable without evidence

# How an operand lies against a block of its step's space, and what the program's `lists` then hold:
WHOLE = 0  # it has all of the block's axes: nothing
CONSTANT = 1  # an input with none of them: nothing
WINDOWS = 2  # an input: the arguments of `pick` for each eight cells
RUNS = 3  # an output: where each of its runs starts in the block, then the offsets of their `terms`
CELLS = 4  # anything else: each cell's offset in the table


class Program(NamedTuple):
    """Steps; each has `count` operands from `first` on, of which the first is its output."""

    steps: Records
    operands: Records
    axes: Ints
    lists: NDArray[np.uint32]


class Memory(NamedTuple):
    """The tables of one run. The first `factors` of them lie in `logs` and `linear`."""

    tables: Records
    arena: Floats
    logs: Floats
    linear: Floats
    factors: int


class Scratch(NamedTuple):
    """One thread's buffers: four blocks, and its counters."""

    blocks: Floats
    counters: Ints


@inlined
def to_logs(memory: Memory, t: int) -> None:
    table = memory.tables[t]
    if t >= memory.factors and table["form"] == LINEAR:
        table["form"] = LOGS
        for i in range(table["address"], table["address"] + table["cells"]):
            memory.arena[i] = np.log(memory.arena[i]) if memory.arena[i] > 0 else -np.inf
