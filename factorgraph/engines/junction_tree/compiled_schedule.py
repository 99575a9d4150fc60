"""A schedule made ready for the table interpreter, with the numbers and room that it needs."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from factorgraph.engines.junction_tree.schedule import Placement, Schedule
from factorgraph.kernels.contraction.decode import Traceback
from factorgraph.kernels.contraction.loop_layout import expand, lay_out_loops
from factorgraph.kernels.contraction.program import (
    GROUP,
    MOST_AXES,
    MOST_OFFSETS,
    PICK,
    READER,
    STEP,
    SUM_STRETCHES,
    TABLE,
    WALK,
    Memory,
    Program,
    Scratch,
)
from factorgraph.kernels.ragged import distinct
from factorgraph.kernels.simd import WIDTH
from factorgraph.kernels.table_transfer import exponentiate
from factorgraph.util.arrays import Column, Floats, Ints, Ragged, Records, aligned, offsets
from factorgraph.util.parallel import SLICE, cores

_LARGE_STEP = 3_000_000  # operations; below this, waking a thread costs more than it saves
_PARTS = 8
_MORE_SCRATCH = 2**21  # cells, for all threads but the first
_PIECE = 2**13  # steps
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
    placement: Placement


_LARGE_AND_IDLE: ContextVar[list[Workspace] | None] = ContextVar("workspaces", default=None)


@contextlib.contextmanager
def reusing_workspace() -> Iterator[None]:
    """Within this, even a large workspace is kept from one run of this thread to the next."""
    token = _LARGE_AND_IDLE.set([])
    try:
        yield
    finally:
        _LARGE_AND_IDLE.reset(token)


class CompiledSchedule:
    """A schedule as a program. It holds no numbers, so plans that differ only in those share it."""

    def __init__(self, schedule: Schedule) -> None:
        self.schedule = schedule
        self.program = _program(schedule)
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
        """Room for one run. It may be as an earlier run with the same placement left it."""
        placement = placement or self.schedule.placement
        with contextlib.suppress(IndexError):
            while (idle := self._idle_like(placement).pop()).placement is not placement:
                del idle  # before a new one takes its room
            return idle
        address, size, _ = placement
        tables = np.zeros(len(self.schedule.cells), TABLE)
        tables["address"][self.schedule.factors :] = address
        tables["cells"], tables["high"] = self.schedule.cells, 1.0
        return Workspace(tables, aligned(int(size)), self.scratch(), placement)

    def memory(self, workspace: Workspace, numbers: Numbers) -> Memory:
        tables, arena, *_ = workspace
        return Memory(tables, arena, numbers.logs, numbers.linear, self.schedule.factors)

    def keep(self, workspace: Workspace) -> None:
        self._idle_like(workspace.placement).append(workspace)

    def _idle_like(self, placement: Placement) -> list[Workspace]:
        """Where such a workspace waits. A large one is let go, unless it is being reused."""
        idle = self._idle if placement.size <= _MOST_KEPT else _LARGE_AND_IDLE.get()
        return [] if idle is None else idle

    def save_memory(self) -> None:
        self._idle.clear()

    @cached_property
    def _scratch_sizes(self) -> tuple[int, int]:
        steps = self.program.steps
        stretches = np.where(steps["tiles"] > 0, GROUP**2, SUM_STRETCHES + GROUP)
        return int((stretches * (steps["block"] + WIDTH)).max()), int(steps["count"].max())

    def scratch(self) -> Scratch:
        cells, readers = self._scratch_sizes
        blocks = aligned(cells)
        blocks.fill(0.0)
        counts = MOST_AXES, MOST_OFFSETS, GROUP**2
        return Scratch(blocks, np.empty(readers, READER), *(np.empty(n, np.int64) for n in counts))

    def threads(self, wanted: int | None) -> int:
        """Each needs scratch of its own, which is large if some variable has very many states."""
        return min(wanted or cores(), 1 + _MORE_SCRATCH // self._scratch_sizes[0])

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


def _program(schedule: Schedule) -> Program:
    """Loops are laid out a piece at a time, since that takes several times the result's room."""
    inputs = schedule.inputs
    count = len(schedule.space)
    steps, operands = np.zeros(count, STEP), np.zeros(count + len(inputs.items), WALK)
    ptr = inputs.ptr + np.arange(count + 1)
    steps["first"], steps["count"], steps["divides"] = ptr[:-1], np.diff(ptr), schedule.divides
    is_input = np.ones(len(operands), bool)
    is_input[ptr[:-1]] = False
    operands["table"][ptr[:-1]] = schedule.given + np.arange(count)
    operands["table"][is_input] = inputs.items
    scopes = schedule.scopes.take(schedule.scope)
    axes, lists = Column(np.empty(0, np.int64)), Column(np.empty(0, np.uint32))
    for start in range(0, count, _PIECE):
        end = min(start + _PIECE, count)
        piece, walks = steps[start:end], operands[ptr[start] : ptr[end]]
        spaces = schedule.scopes.take(schedule.space[start:end])
        piece["first"] -= ptr[start]
        more_axes, more_lists = _lay_out_piece(spaces, scopes, schedule.sizes, piece, walks)
        piece["first"] += ptr[start]
        piece["axes"] += axes.size
        walks["index"] += lists.size
        axes.extend(more_axes, len(more_axes))
        lists.extend(more_lists, len(more_lists))
    return Program(steps, operands, axes.array, lists.array)


def _lay_out_piece(
    spaces: Ragged, scopes: Ragged, sizes: Ints, steps: Records, operands: Records
) -> tuple[Ints, Any]:
    """Fill in these steps and their operands, and return their `axes` and `lists`."""
    width = steps["count"]
    room = int((spaces.lengths() + 2) @ (width + 1))
    axes = np.empty(room, np.int64)
    patterns = Ragged(np.zeros(len(operands) + 1, np.int64), np.empty(room, np.int64))
    used = lay_out_loops(
        spaces, scopes, sizes, steps, operands, axes, patterns, np.empty((3, 64), np.int64)
    )

    firsts, inverse = distinct(patterns)
    walks = np.zeros(len(firsts), WALK)
    blocks = steps["block"].repeat(width)[firsts].astype(np.int64) + 2 * WIDTH  # with padding
    lists = np.empty(blocks.sum() * PICK // WIDTH, np.uint32)
    listed = expand(patterns.take(firsts), walks, lists, np.empty(blocks.max(), np.int64))
    tables = operands["table"].copy()
    walks.take(inverse, out=operands, mode="clip")
    operands["table"] = tables
    return axes[:used], lists[:listed]
