"""The loop that runs a schedule for every junction-tree engine, and keeps its numbers in range.

A table is linear, with a log `scale` beside it, or holds logs. We know the least and the greatest
entry of each linear one, true zeros aside, so we know before a step whether any product in it
could leave float64's range. If one could, that step runs on logs. Max-product always does.

A step is what one bucket does in `textbook.eliminate`: a product of tables, and a sum.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from factorgraph.kernels.contraction.block_product import contract_blocks
from factorgraph.kernels.contraction.program import (
    LINEAR,
    LOGS,
    ONES,
    Memory,
    Program,
    Scratch,
    to_logs,
)
from factorgraph.kernels.contraction.reading import open_inputs
from factorgraph.kernels.contraction.tile_product import contract_tiles
from factorgraph.kernels.jit import inlined, kernel
from factorgraph.kernels.semirings import LOG_SUM, MAX, SUM, extremes
from factorgraph.kernels.simd import (
    WIDTH,
    above,
    exp,
    load,
    splat,
    store,
)
from factorgraph.util.arrays import Flags, Floats, Ints

_SAFE_LOW, _SAFE_HIGH = 1e-300, 1e250
_DRIFT = 1e8  # a linear table is rescaled once its peak is this far from 1
_NARROW = 330.0  # logs that span fewer nats go back to linear, where two can be multiplied


@kernel
def run(program: Program, memory: Memory, scratch: Scratch, todo: Ints, maximises: Flags) -> None:
    """Run the steps in `todo`. Those marked in `maximises` maximise, and the others sum."""
    for i in range(len(todo)):
        step = program.steps[todo[i]]
        out = memory.tables[program.operands[step["first"]]["table"]]
        mode = _prepare(program, memory, todo[i], maximises[todo[i]])
        if step["divides"]:
            low, high = _divide(program, memory, todo[i], mode)
        else:
            end = step["tiles"] if in_tiles(step, mode) else step["kept"] * step["summed"]
            result = memory.arena[out["address"] :]
            low, high = contract(program, memory, scratch, todo[i], mode, 0, end, result)
        _settle(memory, program.operands[step["first"]]["table"], mode, low, high)


@kernel
def prepare(program: Program, memory: Memory, s: int, maximise: bool) -> int:
    """The first of three stages in which a large step can run."""
    return _prepare(program, memory, s, maximise)


@kernel
def contract(
    program: Program,
    memory: Memory,
    scratch: Scratch,
    s: int,
    mode: int,
    start: int,
    end: int,
    out: Floats,
) -> tuple[float, float]:
    """The second stage, for the blocks or tiles from `start` to `end`. Threads may share it."""
    inputs = open_inputs(program, memory, scratch.readers, s, mode != SUM)
    if in_tiles(program.steps[s], mode):
        return contract_tiles(program, inputs, scratch, s, mode == MAX, start, end, out)
    return contract_blocks(program, inputs, scratch, s, mode, start, end, out)


@inlined
def in_tiles(step: Any, mode: int) -> bool:
    return bool(step["tiles"] > 0 and mode != LOG_SUM)


@kernel
def settle(memory: Memory, t: int, mode: int, low: float, high: float) -> None:
    """The third stage."""
    _settle(memory, t, mode, low, high)


@kernel
def begin(
    memory: Memory, starts: Ints, lows: Floats, unary: Floats, active: Flags, mode: int
) -> None:
    """Point the factors at their slices, and make the other given tables from the logs in `unary`.

    Those are each variable's evidence weights, and then what a batch gives for each row. One that
    is not `active` is all ones.
    """
    for f in range(memory.factors):
        memory.tables[f]["address"], memory.tables[f]["low"] = starts[f], lows[f]
    at = 0
    for v in range(len(active)):
        table = memory.tables[memory.factors + v]
        table["form"], table["scale"] = ONES, 0.0
        if active[v]:
            for i in range(table["cells"]):
                memory.arena[table["address"] + i] = unary[at + i]
            low, high = extremes(unary, at, table["cells"], -np.inf)
            _settle(memory, memory.factors + v, mode, low, high)
        at += table["cells"]


@inlined
def _prepare(program: Program, memory: Memory, s: int, maximise: bool) -> int:
    """Choose a step's arithmetic, turn its inputs to logs if need be, and scale its output."""
    step = program.steps[s]
    low = 1.0
    high = 1.0
    scale = 0.0
    first = step["first"]
    end = step["first"] + step["count"]
    for o in range(first + 1, end):
        table = memory.tables[program.operands[o]["table"]]
        divisor = step["divides"] and o > first + 1
        scale += -table["scale"] if divisor else table["scale"]
        if table["form"] == LOGS:
            low = 0.0
        elif table["form"] == LINEAR:
            least, most = (
                (1 / table["high"], 1 / table["low"]) if divisor else (table["low"], table["high"])
            )
            low, high = low * (least if least < 1 else 1.0), high * (most if most > 1 else 1.0)
    memory.tables[program.operands[first]["table"]]["scale"] = scale
    if not maximise and low > _SAFE_LOW and high < _SAFE_HIGH:
        return SUM
    for o in range(first + 1, end):
        to_logs(memory, program.operands[o]["table"])
    return MAX if maximise else LOG_SUM


@inlined
def _settle(memory: Memory, t: int, mode: int, low: float, high: float) -> None:
    """Record a new table's range, bring its peak near 1, and make it linear if it can be."""
    table = memory.tables[t]
    arena = memory.arena
    start = table["address"]
    end = table["address"] + table["cells"]
    if low > high:  # all zeros
        low = high = 1.0 if mode == SUM else 0.0
    linear = mode == SUM or (mode == LOG_SUM and high - low < _NARROW)
    if mode != SUM or not 1 / _DRIFT < high < _DRIFT:
        table["scale"] += np.log(high) if mode == SUM else high
        for i in range(start, end, WIDTH):
            x = load(arena, i, end - i, 0.0)
            x = x * splat(1 / high) if mode == SUM else x - splat(high)
            store(arena, i, end - i, exp(x) if linear and mode != SUM else x)
        low = low / high if mode == SUM else np.exp(low - high)
        high = 1.0
    table["form"] = LINEAR if linear else LOGS
    table["low"] = low
    table["high"] = high


@inlined
def _divide(program: Program, memory: Memory, s: int, mode: int) -> tuple[float, float]:
    """out = a / b over one scope, with 0 / 0 = 0."""
    first = program.steps[s]["first"]
    arena = memory.arena
    out = memory.tables[program.operands[first]["table"]]
    a = memory.tables[program.operands[first + 1]["table"]]["address"]
    b = memory.tables[program.operands[first + 2]["table"]]["address"]
    zero = 0.0 if mode == SUM else -np.inf
    count = out["cells"]
    for i in range(0, count, WIDTH):
        x, y = load(arena, a + i, count - i, zero), load(arena, b + i, count - i, zero)
        y = above(y, splat(zero), y, splat(1.0))
        store(arena, out["address"] + i, count - i, x / y if mode == SUM else x - y)
    return extremes(arena, out["address"], count, zero)
