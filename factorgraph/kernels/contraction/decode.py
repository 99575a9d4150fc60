"""Reading states off an upward pass: the best ones, as in `textbook.max_product`."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from factorgraph.kernels.contraction.program import ONES, Memory, Program, to_logs
from factorgraph.kernels.jit import inlined, kernel
from factorgraph.util.arrays import Floats, IntMatrix, Ints, Ragged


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
    regrets: Floats,
) -> None:
    """Choose the best states of `back.steps[start:]` in each row, given those already chosen.

    If `regrets` has room, it gets the score of each state of a step's first variable.
    """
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
            for cell in range(cells):
                _assign(row, frontal, back.sizes, cell)
                score = _score(program, memory, back, first + 1, end, row)
                if len(regrets):
                    regrets[back.offsets[frontal[0]] + cell] = score
                if score > best:
                    best = score
                    choice = cell
            _assign(row, frontal, back.sizes, choice)


@kernel
def all_to_logs(memory: Memory, tables: Ints) -> None:
    for i in range(len(tables)):
        to_logs(memory, tables[i])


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
