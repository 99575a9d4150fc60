"""A schedule with its loops laid out, and the tables of one run of it."""

from __future__ import annotations

from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from factorgraph.kernels.jit import inlined, viewing
from factorgraph.kernels.simd import WIDTH, load, log, store
from factorgraph.util.arrays import Floats, Ints, Records

STEP = np.dtype(
    [
        ("divides", np.int32),  # 1 for a quotient of two tables, 0 for a reduced product
        ("first", np.int32),  # its first operand, which is its output
        ("count", np.int32),  # of its operands
        ("axes", np.int32),  # where its odometer starts in `Program.axes`
        ("outer", np.int32),  # how many axes the odometer has
        ("block", np.int32),  # the cells of the other axes, which are done at once
        ("kept", np.int64),  # the cells of the outer axes that the output has
        ("summed", np.int64),  # and of those that it lacks
        ("tiles", np.int64),  # how many it has as a product of matrices; 0 if it isn't one
        ("rows", np.int64),  # a bit for each axis of the odometer that numbers their rows
        ("columns", np.int64),
    ]
)
WALK = np.dtype(  # how one operand goes through a block
    [
        ("table", np.int32),
        ("layout", np.int32),  # WHOLE, CONSTANT, WINDOWS, RUNS or CELLS
        ("run", np.int32),  # the size of the fastest axes; negative if the table lacks them
        ("terms", np.int32),  # for an output: how many runs, or cells, add up to one of its own
        ("index", np.int32),  # where its part of `Program.lists` starts
        ("cells", np.int32),  # of the table, within one block
    ]
)
TABLE = np.dtype(
    [
        ("address", np.int64),  # of its first cell
        ("cells", np.int64),
        ("form", np.int64),  # LINEAR, LOGS or ONES
        ("low", np.float64),  # if linear: its least entry that is not 0
        ("high", np.float64),  # and its greatest
        ("scale", np.float64),  # the log of a constant that has been divided out
    ]
)

GROUP = 4  # the blocks that are multiplied side by side
MOST_AXES = 64
SUM_STRETCHES = 4  # blocks of scratch for sums in progress; the results of a group come after them
MOST_OFFSETS = 4096  # that the inputs of a product of matrices may need together
READER = np.dtype(  # an input, while its step runs
    [
        ("operand", np.int64),  # its place among those of the step
        ("in_arena", np.int64),
        ("layout", np.int64),
        ("index", np.int64),  # both as in WALK
        ("address", np.int64),  # of its next block
        ("ahead", np.int64),  # by how many cells it is fetched before it is read, or 0
        ("group", np.int64, GROUP),  # and of each block in the present group
        ("offsets", np.int64),  # in a product of matrices: where its own start in the scratch
        ("shift", np.int64),  # and how far past `address` the present product lies
    ]
)

LINEAR, LOGS, ONES = 0, 1, 2  # a table's form; ONES is a variable without evidence

# A layout is how an operand lies against a block, and says what the program's `lists` hold for it:
WHOLE = 0  # it has all of the block's axes: nothing
CONSTANT = 1  # an input with none of them: nothing
WINDOWS = 2  # an input: the arguments of `pick` for each eight cells
RUNS = 3  # an output: the offsets of a run's `terms` in the block, then where each run starts
CELLS = 4  # an input: each cell's offset in the table. An output: as RUNS, for runs of one cell

PICK = 9  # the numbers that `pick` takes


class Program(NamedTuple):
    """Steps; each has `count` operands from `first` on, of which the first is its output."""

    steps: Annotated[Records, STEP]
    operands: Annotated[Records, WALK]
    axes: Ints
    lists: NDArray[np.uint32]


class Memory(NamedTuple):
    """The tables of one run. The first `factors` of them lie in `logs` and `linear`."""

    tables: Annotated[Records, TABLE]
    arena: Floats
    logs: Floats
    linear: Floats
    factors: int


class Scratch(NamedTuple):
    """One thread's buffers: the blocks of a group or a tile, and what finds their inputs."""

    blocks: Floats
    readers: Annotated[Records, READER]
    digits: Ints  # of the odometer
    offsets: Ints  # for a product of matrices: see `tile_product`
    targets: Ints  # where each block of a tile goes


@viewing
def line_of(program: Program, step: Any, a: int) -> Ints:
    """The size of the step's outer axis a, and then each operand's stride along it."""
    return program.axes[step["axes"] + a * (step["count"] + 1) :]


@inlined
def to_logs(memory: Memory, t: int) -> None:
    table = memory.tables[t]
    if t >= memory.factors and table["form"] == LINEAR:
        table["form"] = LOGS
        end = table["address"] + table["cells"]
        for i in range(table["address"], end, WIDTH):
            store(memory.arena, i, end - i, log(load(memory.arena, i, end - i, 0.0)))
