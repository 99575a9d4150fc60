"""A schedule made ready for the table interpreter, with the numbers and room that it needs."""

from __future__ import annotations

import contextlib
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from factorgraph.kernels.contraction.decode import Traceback
from factorgraph.kernels.contraction.lowering import expand, lower
from factorgraph.kernels.contraction.program import STEP, TABLE, WALK, Program, Scratch
from factorgraph.kernels.ragged import distinct
from factorgraph.kernels.table_transfer import exponentiate
from factorgraph.planning.schedule import Placement, Schedule
from factorgraph.util.arrays import Floats, Ragged, aligned, offsets
from factorgraph.util.parallel import SLICE

_LARGE_STEP = 600_000  # operations; below this, waking a thread costs more than it saves
_PARTS = 8
_MOST_KEPT = 32 * 2**20  # cells of a workspace that is kept, since fresh pages are slow to touch


class Numbers(NamedTuple):
    """The packed tables in both forms, and each factor's least linear entry but for true zeros."""

    logs: Floats
    linear: Floats
    lows: Floats
    constant: float  # the log of what the tables were divided by

    def __reduce__(self) -> tuple[Any, ...]:
        return as_numbers, (self.logs, self.lows, self.constant, True)


def as_numbers(logs: Floats, lows: Floats, constant: float, realign: bool = False) -> Numbers:
    if realign:  # a pickled array has lost the slack that `pick` reads into
        logs, given = aligned(len(logs)), logs
        logs[:] = given
    linear = aligned(len(logs))
    exponentiate(logs, linear)
    return Numbers(logs, linear, lows, constant)


class Workspace(NamedTuple):
    tables: Any  # a TABLE record for each
    arena: Floats
    scratch: Scratch


class CompiledSchedule:
    """A lowered schedule. It holds no numbers, so plans that differ only in those share it."""

    def __init__(self, schedule: Schedule) -> None:
        self.schedule = schedule
        self.program = _lower(schedule)
        self.everything = np.arange(len(schedule.space))
        self.upward = self.everything[: schedule.upward]
        self.no_steps = np.zeros(len(schedule.space), bool)
        self.all_steps = ~self.no_steps
        self.large = (schedule.work >= _LARGE_STEP) & ~schedule.divides
        self.brief = schedule.work.sum() <= SLICE and not self.large.any()
        self._idle: list[Workspace] = []

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_idle": []}

    def parts(self, s: int) -> int:
        """How many parts to cut a large step into. It depends on the shape alone."""
        work = self.schedule.work[s]
        return max(min(_PARTS, int(work // (_LARGE_STEP // 2))), int(work // (SLICE // _PARTS)))

    def workspace(self, placement: Placement | None) -> Workspace:
        """Room for one run. Without a placement of its own, it may be as an earlier one left it."""
        if placement is None:
            with contextlib.suppress(IndexError):
                return self._idle.pop()
        address, size, _ = placement or self.schedule.placement
        tables = np.zeros(len(self.schedule.cells), TABLE)
        tables["address"][self.schedule.factors :] = address
        tables["cells"], tables["high"] = self.schedule.cells, 1.0
        return Workspace(tables, aligned(int(size)), self.scratch())

    def keep(self, workspace: Workspace) -> None:
        if len(workspace.arena) <= _MOST_KEPT:
            self._idle.append(workspace)

    @cached_property
    def _scratch_sizes(self) -> tuple[int, int]:
        steps = self.program.steps
        return 4 * int(steps["block"].max() + 8), int(steps["count"].max() + 64)

    def scratch(self) -> Scratch:
        blocks, counters = self._scratch_sizes
        scratch = Scratch(aligned(blocks), np.empty(counters, np.int64))
        scratch.blocks.fill(0.0)
        return scratch

    @cached_property
    def traceback(self) -> Traceback:
        schedule = self.schedule
        steps = self.upward[::-1]
        spaces = schedule.scopes.take(schedule.space[steps])
        lengths = schedule.scopes.lengths()
        summed = spaces.lengths() - lengths[schedule.scope[schedule.given + steps]]
        owners = spaces.owners()
        frontal = spaces.where(np.arange(len(owners)) - spaces.ptr[owners] < summed[owners])
        scopes = schedule.scopes.take(schedule.scope[: schedule.total + 1])
        return Traceback(
            steps[summed > 0],
            frontal.take(summed.nonzero()[0]),
            scopes,
            schedule.sizes,
            offsets(schedule.sizes),
        )


def _lower(schedule: Schedule) -> Program:
    inputs = schedule.inputs
    count = len(schedule.space)
    steps, operands = np.zeros(count, STEP), np.zeros(count + len(inputs.items), WALK)
    first, width = inputs.ptr[:-1] + np.arange(count), inputs.lengths() + 1
    steps["first"], steps["count"], steps["divides"] = first, width, schedule.divides
    tables = np.empty(len(operands), np.int64)
    tables[first] = schedule.given + np.arange(count)
    tables[np.arange(len(inputs.items)) + inputs.owners() + 1] = inputs.items
    operands["table"] = tables

    spaces = schedule.scopes.take(schedule.space)
    room = int((spaces.lengths() + 2) @ (width + 1))
    axes = np.empty(room, np.int64)
    patterns = Ragged(np.zeros(len(operands) + 1, np.int64), np.empty(room, np.int64))
    scopes = schedule.scopes.take(schedule.scope)
    used = lower(
        spaces, scopes, schedule.sizes, steps, operands, axes, patterns, np.empty((2, 64), np.int64)
    )

    firsts, inverse = distinct(patterns)
    walks = np.zeros(len(firsts), WALK)
    patterns = patterns.take(firsts)
    blocks = steps["block"].repeat(width)[firsts] + 3
    index = np.empty(blocks.sum(), np.uint32)
    listed = expand(patterns, walks, index, np.empty(blocks.max(), np.int64))
    operands = walks[inverse]
    operands["table"] = tables
    return Program(steps, operands, axes[:used].copy(), index[:listed].copy())
