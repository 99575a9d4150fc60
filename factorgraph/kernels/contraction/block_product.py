"""The one table operation: out[kept axes] = the sum, or max, of the product of the inputs.

The product is never stored whole. A group of four blocks is multiplied side by side, a vector of
each at a time, so the products stay in registers and share the work of finding their entries.
Blocks that add up cell by cell are added there too. What is left goes to `block_reduction`.

The scratch has stretches of `room` cells. The first holds a sum that the next group will go on
with, the next three are for sums of logs, and the four after those take the results of a group.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from factorgraph.kernels.contraction.block_reduction import add_logs, reduce, reduce_logs
from factorgraph.kernels.contraction.program import (
    GROUP,
    SUM_STRETCHES,
    WHOLE,
    Program,
    Scratch,
    line_of,
)
from factorgraph.kernels.contraction.reading import FAR, Inputs, fetch_ahead, read
from factorgraph.kernels.jit import inlined
from factorgraph.kernels.semirings import (
    LOG_SUM,
    SUM,
    Seen,
    as_int,
    nothing_seen,
    plus,
    times,
    widened,
)
from factorgraph.kernels.simd import (
    WIDTH,
    Vector,
    largest,
    load,
    prefetch,
    smallest,
    splat,
    store,
)
from factorgraph.util.arrays import Floats, Ints, Records


class _Sums(NamedTuple):
    """What becomes of a group's products. Finished sums lie end to end from `target[at]` on."""

    continues: bool  # whether the first adds to the sum that the last group left
    ends: int  # bit g says that block g finishes a sum
    target: Floats
    at: int
    pitch: int


@inlined
def contract_blocks(
    program: Program,
    inputs: Inputs,
    scratch: Scratch,
    s: int,
    mode: int,
    start: int,
    end: int,
    out: Floats,
) -> tuple[float, float]:
    """Reduce step s's blocks from `start` to `end` into `out`; return that part's range."""
    step, work, lists = program.steps[s], scratch.blocks, program.lists
    block, output = as_int(step["block"]), program.operands[step["first"]]
    room = (block + WIDTH - 1) // WIDTH * WIDTH
    _seek(program, step, inputs.readers, scratch.digits, start)
    zero = 0.0 if mode == SUM else -np.inf
    is_direct = output["layout"] == WHOLE and mode != LOG_SUM
    seen, terms, at = nothing_seen(zero), 0, 0
    while start < end:
        count = GROUP if end - start >= GROUP else 1
        continues, ends = terms > 0, 0
        for g in range(count):
            _turn(program, step, inputs.readers, scratch.digits, g)
            terms, start = terms + 1, start + 1
            if terms == step["summed"] or start == end:
                terms, ends = 0, ends | 1 << g
        result = SUM_STRETCHES * room
        if is_direct:
            sums = _Sums(continues, ends, out, at, block)
        elif mode == LOG_SUM:
            sums = _Sums(False, (1 << count) - 1, work, result, room)
        else:
            sums = _Sums(continues, ends, work, result, room)
        # Constant arguments give each case a loop of its own.
        if mode == SUM and count == GROUP:
            written = _multiply(inputs, block, GROUP, False, work, sums, seen)
        elif mode == SUM:
            written = _multiply(inputs, block, 1, False, work, sums, seen)
        elif count == GROUP:
            written = _multiply(inputs, block, GROUP, True, work, sums, seen)
        else:
            written = _multiply(inputs, block, 1, True, work, sums, seen)
        for g in range(count):
            if mode == LOG_SUM:
                add_logs(work, room, result + g * room, continues)
                continues = not ends >> g & 1
            if not ends >> g & 1:
                continue
            if is_direct:
                seen = written
            elif mode == LOG_SUM:
                seen = reduce_logs(work, room, block, output, lists, out[at:], seen)
            else:
                seen = reduce(work[result:], output, lists, out[at:], mode != SUM, seen)
                result += room
            at += output["cells"]
    return smallest(seen[0]), largest(seen[1])


@inlined
def _seek(program: Program, step: Any, readers: Records, digits: Ints, start: int) -> None:
    """Set the odometer, and with it the readers, to a block."""
    for a in range(step["outer"]):
        axis = line_of(program, step, a)
        digits[a] = 0
        if start:
            digits[a], start = start % axis[0], start // axis[0]
            for r in range(len(readers)):
                readers[r]["address"] += digits[a] * axis[1 + readers[r]["operand"]]


@inlined
def _turn(program: Program, step: Any, readers: Records, digits: Ints, g: int) -> None:
    """Make the present block number g of the group, and go on to the next."""
    for r in range(len(readers)):
        readers[r]["group"][g] = readers[r]["address"]
    for a in range(step["outer"]):
        line = step["axes"] + a * (step["count"] + 1)
        size = program.axes[np.uint64(line)]
        move = 1 - size if digits[a] == size - 1 else 1
        digits[a] += move
        for r in range(len(readers)):
            stride = program.axes[np.uint64(line + 1 + readers[r]["operand"])]
            readers[r]["address"] += move * stride
        if move > 0:
            break


@inlined
def _multiply(
    inputs: Inputs, block: int, count: int, logs: bool, work: Floats, sums: _Sums, seen: Seen
) -> Seen:
    """The products of `count` blocks, which is GROUP or 1. Finished sums are added to `seen`."""
    for i in range(0, block, WIDTH):
        if inputs.fetches:
            _fetch_ahead(inputs, sums, i, count)
        p0 = p1 = p2 = p3 = splat(0.0 if logs else 1.0)
        for r in range(len(inputs.readers)):
            x0, x1, x2, x3 = read(inputs, inputs.readers[r], 0, i, block - i, count, logs)
            p0, p1 = times(p0, x0, logs), times(p1, x1, logs)
            p2, p3 = times(p2, x2, logs), times(p3, x3, logs)
        total = plus(load(work, i, WIDTH, 0.0), p0, logs) if sums.continues else p0
        at = sums.at + i
        if count == GROUP:
            total, at, seen = _add(total, p1, sums, 0, at, block - i, logs, seen)
            total, at, seen = _add(total, p2, sums, 1, at, block - i, logs, seen)
            total, at, seen = _add(total, p3, sums, 2, at, block - i, logs, seen)
        if sums.ends >> (count - 1):
            store(sums.target, at, block - i, total)
            seen = widened(seen, total, -np.inf if logs else 0.0)
        else:
            store(work, i, WIDTH, total)
    return seen


@inlined
def _fetch_ahead(inputs: Inputs, sums: _Sums, i: int, count: int) -> None:
    for r in range(len(inputs.readers)):
        reader = inputs.readers[r]
        shift, leap = reader["ahead"], reader["address"] - reader["group"][0]
        if shift == FAR and not 0 <= leap < FAR:  # The next group starts elsewhere, so fetch that.
            shift = leap
        if shift:
            fetch_ahead(inputs, reader, shift, i, count)
    at = sums.at + i + inputs.out_ahead
    for g in range(count):
        if inputs.out_ahead and sums.ends >> g & 1:
            prefetch(sums.target, at)
            at += sums.pitch


@inlined
def _add(
    total: Vector, product: Vector, sums: _Sums, g: int, at: int, left: int, logs: bool, seen: Seen
) -> tuple[Vector, int, Seen]:
    """Add the product that follows block g; or store the sum which that ends, and start anew."""
    if sums.ends >> g & 1:
        store(sums.target, at, left, total)
        return product, at + sums.pitch, widened(seen, total, -np.inf if logs else 0.0)
    return plus(total, product, logs), at, seen
