"""The one table operation: out[kept axes] = the sum, or max, of the product of the inputs.

The product is made a block at a time in `work`, and never stored whole. `work` has four stretches
of `room` cells. The first collects blocks that add up cell by cell, and the second holds the
product so far. A sum of logs is kept as exp(first) * third, and the fourth is spare.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from factorgraph.kernels.contraction.program import (
    CELLS,
    CONSTANT,
    ONES,
    RUNS,
    WHOLE,
    WINDOWS,
    Memory,
    Program,
    Scratch,
)
from factorgraph.kernels.jit import inlined
from factorgraph.kernels.semirings import LOG_SUM, SUM, extremes, fill, plus, times
from factorgraph.kernels.simd import (
    WIDTH,
    Vector,
    above,
    exp,
    largest,
    load,
    maximum,
    minimum,
    pick,
    splat,
    store,
    total,
)
from factorgraph.util.arrays import Floats

Index = NDArray[np.uint32]


@inlined
def contract_blocks(
    program: Program,
    memory: Memory,
    scratch: Scratch,
    s: int,
    mode: int,
    start: int,
    end: int,
    out: Floats,
    at: int,
) -> tuple[float, float]:
    """Reduce step s's blocks from `start` to `end` into `out[at:]`; return that part's range."""
    step = program.steps[s]
    work, counters = scratch
    count, block, operands = step["count"], step["block"], program.operands[step["first"] :]
    room = (block + WIDTH - 1) // WIDTH * WIDTH
    zero = 0.0 if mode == SUM else -np.inf
    factors = memory.linear if mode == SUM else memory.logs
    last = _aim(program, memory, s, start, counters)
    low, high, terms = np.inf, zero, 0
    for b in range(start, end):
        started = False
        for k in range(1, last + 1):
            t = operands[k]["table"]
            if memory.tables[t]["form"] != ONES:
                source = memory.arena if t >= memory.factors else factors
                direct = k == last and mode != LOG_SUM  # the last input goes straight to the sum
                so_far = room if started else -1
                target = 0 if direct else room
                how = (so_far, target, direct and terms > 0, mode != SUM)
                _multiply(source, counters[k], operands[k], program.lists, block, work, how)
                started = True
        if last == 0:  # a product of nothing is 1, and a plain sum has one more of those
            fill(work, room if mode == LOG_SUM else 0, block, 0.0 if mode != SUM else terms + 1.0)
        if mode == LOG_SUM:
            _add_logs(work, room, terms > 0)
        terms += 1
        if terms == step["summed"] or b == end - 1:
            _reduce(work, block, operands[0], program.lists, out[at:], mode != SUM)
            if mode == LOG_SUM:
                _finish_logs(work, room, block, operands[0], program.lists, out[at:])
            least, most = extremes(out, at, operands[0]["cells"], zero)
            low, high = low if low < least else least, high if high > most else most
            at = at + operands[0]["cells"]
            terms = 0
        for a in range(step["outer"]):
            axis = program.axes[step["axes"] + a * (count + 1) :]
            move = 1 - axis[0] if counters[count + a] == axis[0] - 1 else 1
            counters[count + a] += move
            for k in range(1, count):
                counters[k] += move * axis[1 + k]
            if move > 0:
                break
    return low, high


@inlined
def _aim(program: Program, memory: Memory, s: int, start: int, counters: Any) -> int:
    """Set each operand's address, then the odometer, for a block. Returns the last real input."""
    step, last = program.steps[s], 0
    count = step["count"]
    for k in range(1, count):
        table = memory.tables[program.operands[step["first"] + k]["table"]]
        counters[k], last = table["address"], last if table["form"] == ONES else k
    for a in range(step["outer"]):
        row = step["axes"] + a * (count + 1)
        counters[count + a] = 0
        if start:
            counters[count + a], start = start % program.axes[row], start // program.axes[row]
            for k in range(1, count):
                counters[k] += counters[count + a] * program.axes[row + 1 + k]
    return last


@inlined
def _multiply(
    source: Floats,
    at: int,
    walk: Any,
    index: Index,
    block: int,
    work: Floats,
    how: tuple[int, int, bool, bool],
) -> None:
    """Take one block of an input into the product."""
    listed, layout = index[walk["index"] :], walk["layout"]
    if layout == WINDOWS:
        for chunk in range((block + WIDTH - 1) // WIDTH):
            x = pick(
                source, at + listed[3 * chunk], at + listed[3 * chunk + 1], listed[3 * chunk + 2]
            )
            _merge(x, work, chunk * WIDTH, how)
    elif layout == CONSTANT:
        x = splat(source[at])
        for i in range(0, block, WIDTH):
            _merge(x, work, i, how)
    else:
        if layout == CELLS:
            spare, cells = work[len(work) - block :], source[at:]
            for i in range(block):
                spare[i] = cells[listed[i]]
            source, at = work, len(work) - block
        for i in range(0, block, WIDTH):
            _merge(load(source, at + i, block - i, 0.0), work, i, how)


@inlined
def _merge(x: Vector, work: Floats, i: int, how: tuple[int, int, bool, bool]) -> None:
    """Multiply x by the product at `so_far`, unless that is -1; store or add it at `target`."""
    so_far, target, adds, logs = how
    if so_far >= 0:
        x = times(x, load(work, so_far + i, WIDTH, 0.0), logs)
    if adds:
        x = plus(x, load(work, target + i, WIDTH, 0.0), logs)
    store(work, target + i, WIDTH, x)


@inlined
def _reduce(work: Floats, block: int, walk: Any, index: Index, out: Floats, maximise: bool) -> None:
    """Sum or maximise a block over the axes that the output lacks."""
    listed = index[walk["index"] :]
    zero = -np.inf if maximise else 0.0
    if walk["layout"] == WHOLE:
        for i in range(0, block, WIDTH):
            store(out, i, block - i, load(work, i, WIDTH, zero))
    elif walk["layout"] == CELLS:
        fill(out, 0, walk["cells"], zero)
        for i in range(block):
            x, old = work[i], out[listed[i]]
            out[listed[i]] = (x if x > old else old) if maximise else x + old
    else:
        length = abs(walk["run"])
        along = walk["run"] > 0
        runs = walk["cells"] // length if along else walk["cells"]
        terms = listed[runs : runs + walk["terms"]]
        for r in range(runs):
            folded = splat(zero)
            for i in range(0, length, WIDTH):
                for j in range(len(terms)):
                    folded = plus(
                        folded, load(work, listed[r] + i + terms[j], length - i, zero), maximise
                    )
                if along:
                    store(out, r * length + i, length - i, folded)
                    folded = splat(zero)
            if not along:
                out[r] = largest(folded) if maximise else total(folded)


@inlined
def _add_logs(work: Floats, room: int, started: bool) -> None:
    """Add the product to a running sum of logs."""
    for i in range(0, room, WIDTH):
        x = load(work, room + i, WIDTH, 0.0)
        weight = splat(1.0)
        if started:
            old, so_far = load(work, i, WIDTH, 0.0), load(work, 2 * room + i, WIDTH, 0.0)
            ratio = exp(minimum(x, old) - maximum(x, old))
            x, weight = maximum(x, old), above(x, old, so_far * ratio + weight, so_far + ratio)
        store(work, i, WIDTH, x)
        store(work, 2 * room + i, WIDTH, weight)


@inlined
def _finish_logs(work: Floats, room: int, block: int, walk: Any, index: Index, out: Floats) -> None:
    """With each output's greatest term in `out`, add the log of the sum relative to it."""
    listed = index[walk["index"] :]
    tops = work[room:]
    weights = work[2 * room :]
    sums = work[3 * room :]
    if walk["layout"] == WHOLE:
        sums = weights
    else:
        if walk["layout"] == RUNS:
            length = abs(walk["run"])
            along = walk["run"] > 0
            runs = walk["cells"] // length if along else walk["cells"]
            for r in range(runs):
                for j in range(walk["terms"]):
                    for i in range(0, length, WIDTH):
                        top = load(out, r * length + i, length - i, 0.0) if along else splat(out[r])
                        store(tops, listed[r] + i + listed[runs + j], length - i, top)
        else:
            for i in range(block):
                tops[i] = out[listed[i]]
        for i in range(0, room, WIDTH):
            ratio = exp(load(work, i, block - i, 0.0) - load(tops, i, block - i, 0.0))
            store(weights, i, WIDTH, load(weights, i, WIDTH, 0.0) * ratio)
        _reduce(weights, block, walk, index, sums, False)
    for i in range(walk["cells"]):
        out[i] += np.log(sums[i]) if sums[i] > 1 else 0.0
