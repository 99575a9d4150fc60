"""Reading a step's inputs, a vector from each of four blocks at a time."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from factorgraph.kernels.contraction.program import (
    CONSTANT,
    ONES,
    PICK,
    WHOLE,
    WINDOWS,
    Memory,
    Program,
)
from factorgraph.kernels.jit import inlined
from factorgraph.kernels.simd import Four, Lists, gather, load, pick, prefetch, splat
from factorgraph.util.arrays import Floats, Records

# The processor fetches ahead by itself only along a few plain streams, which blocks are not.
_LARGE = 2**19  # cells of a table that is not in the nearer caches
_FEW = 6  # inputs; with more, all are fetched, and only a little ahead
FAR, _NEAR = 256, 32  # cells


class Inputs(NamedTuple):
    readers: Records
    arena: Floats
    factors: Floats
    lists: Lists
    fetches: bool  # whether any is fetched ahead, or the output is
    out_ahead: int  # as a reader's `ahead`


@inlined
def open_inputs(program: Program, memory: Memory, readers: Records, s: int, logs: bool) -> Inputs:
    """Point a reader at the start of each of step s's inputs, but for those that are all ONES."""
    step, count = program.steps[s], 0
    for k in range(1, step["count"]):
        walk = program.operands[step["first"] + k]
        table = memory.tables[walk["table"]]
        if table["form"] != ONES:
            reader = readers[count]
            reader["operand"], reader["in_arena"] = k, walk["table"] >= memory.factors
            reader["layout"], reader["index"] = walk["layout"], walk["index"]
            reader["address"] = table["address"]
            reader["ahead"] = FAR if table["cells"] >= _LARGE else 0
            count += 1
    output = program.operands[step["first"]]
    is_large = output["layout"] == WHOLE and memory.tables[output["table"]]["cells"] >= _LARGE
    fetches = is_large
    for r in range(count):
        reader = readers[r]
        if count > _FEW and reader["in_arena"] and reader["layout"] == WHOLE:
            reader["ahead"] = _NEAR
        fetches |= reader["ahead"] > 0
    factors, out_ahead = memory.logs if logs else memory.linear, FAR if is_large else 0
    return Inputs(readers[:count], memory.arena, factors, program.lists, fetches, out_ahead)


@inlined
def fetch_ahead(inputs: Inputs, reader: Any, shift: int, i: int, count: int) -> None:
    """Start to fetch the entries that `read` would take with this shift."""
    source = inputs.arena if reader["in_arena"] else inputs.factors
    for g in range(count):
        prefetch(source, reader["group"][g] + shift + i)


@inlined
def read(
    inputs: Inputs, reader: Any, shift: int, i: int, left: int, count: int, logs: bool
) -> Four:
    """An input's entries for the cells from i on, of which `left` remain in a block.

    The blocks start `shift` past the addresses of its group. With a `count` of 1, all are one.
    Lanes past the end of a block repeat its last cell or hold zero, so they widen no range.
    """
    source, lists = inputs.arena if reader["in_arena"] else inputs.factors, inputs.lists
    group = reader["group"]
    a = b = c = d = group[0] + shift
    if count > 1:
        b, c, d = group[1] + shift, group[2] + shift, group[3] + shift
    if reader["layout"] == WINDOWS:
        row = reader["index"] + PICK * (i >> 3)
        return (
            pick(source, a, lists, row),
            pick(source, b, lists, row),
            pick(source, c, lists, row),
            pick(source, d, lists, row),
        )
    if reader["layout"] == WHOLE:
        zero = -np.inf if logs else 0.0
        return (
            load(source, a + i, left, zero),
            load(source, b + i, left, zero),
            load(source, c + i, left, zero),
            load(source, d + i, left, zero),
        )
    if reader["layout"] == CONSTANT:
        return (
            splat(source[np.uint64(a)]),
            splat(source[np.uint64(b)]),
            splat(source[np.uint64(c)]),
            splat(source[np.uint64(d)]),
        )
    row = reader["index"] + i
    return (
        gather(source, a, lists, row),
        gather(source, b, lists, row),
        gather(source, c, lists, row),
        gather(source, d, lists, row),
    )
