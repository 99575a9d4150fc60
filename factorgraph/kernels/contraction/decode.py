"""Reading states off an upward pass: the best ones, as in `textbook.max_product`, or a draw."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from factorgraph.kernels.contraction.program import ONES, Memory, Program, to_logs
from factorgraph.kernels.jit import inlined, kernel
from factorgraph.util.arrays import FloatMatrix, Floats, IntMatrix, Ints, Ragged


class Traceback(NamedTuple):
    """The upward steps that eliminate variables, from the root down."""

    steps: Ints
    frontal: Ragged  # the variables that each one eliminates
    scopes: Ragged  # of every table
    sizes: Ints
    offsets: Ints


@kernel
def decode(
    program: Program,
    memory: Memory,
    back: Traceback,
    start: int,
    states: IntMatrix,
    chance: FloatMatrix,
    regrets: Floats,
) -> None:
    """Choose the states of `back.steps[start:]` in each row, given those already chosen.

    With `chance`, a uniform number for each row and step, the states are drawn; without, they
    are the best. If `regrets` has room, it gets the score of each state of a step's first variable.
    """
    turns = 2 if len(chance) else 1
    for i in range(start, len(back.steps)):
        step = program.steps[back.steps[i]]
        first = step["first"]
        end = step["first"] + step["count"]
        frontal = back.frontal.items[back.frontal.ptr[i] : back.frontal.ptr[i + 1]]
        for o in range(first + 1, end):
            to_logs(memory, program.operands[o]["table"])
        cells = 1
        for j in range(len(frontal)):
            cells *= back.sizes[frontal[j]]
        for r in range(len(states)):
            row = states[r]
            best = -np.inf
            choice = 0
            mass = 0.0
            # One pass finds the best cell and the total; a draw takes a second to reach its share.
            for turn in range(turns):
                left = mass * chance[r, i] if turn else 0.0
                for cell in range(cells):
                    _assign(row, frontal, back.sizes, cell)
                    score = _score(program, memory, back, first + 1, end, row)
                    if len(regrets):
                        regrets[back.offsets[frontal[0]] + cell] = score
                    if score == -np.inf:
                        continue
                    share = np.exp(-abs(score - best)) if len(chance) else 0.0
                    if turn:
                        choice = cell if share > 0 else choice
                        left = left - share
                        if left < 0:
                            break
                    elif score > best:
                        best = score
                        choice = cell
                        mass = mass * share + 1
                    else:
                        mass += share
            _assign(row, frontal, back.sizes, choice)


@inlined
def _assign(row: Ints, variables: Ints, sizes: Ints, cell: int) -> None:
    for j in range(len(variables) - 1, 0, -1):
        row[variables[j]], cell = cell % sizes[variables[j]], cell // sizes[variables[j]]
    row[variables[0]] = cell


@inlined
def _score(
    program: Program, memory: Memory, back: Traceback, first: int, end: int, row: Ints
) -> float:
    """The sum of some operands' logs at the states in `row`."""
    score = 0.0
    for o in range(first, end):
        t = program.operands[o]["table"]
        cell = 0
        if memory.tables[t]["form"] != ONES:
            for j in range(back.scopes.ptr[t], back.scopes.ptr[t + 1]):
                cell = cell * back.sizes[back.scopes.items[j]] + row[back.scopes.items[j]]
            source = memory.arena if t >= memory.factors else memory.logs
            score += source[memory.tables[t]["address"] + cell]
    return score
