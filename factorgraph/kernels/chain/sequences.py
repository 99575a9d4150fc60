"""The arrays that the chain kernels share."""

from __future__ import annotations

from typing import NamedTuple

from factorgraph.kernels.jit import inlined
from factorgraph.kernels.simd import WIDTH
from factorgraph.util.arrays import Floats, Ints


class Sequences(NamedTuple):
    """Sequence q has the positions from `ptr[q]` to `ptr[q + 1]`, each with `size` log scores."""

    unary: Floats
    ptr: Ints
    size: int


class Steps(NamedTuple):
    """Transition tables for one direction: [table, from, to], each shifted to a peak of 0."""

    logs: Floats
    linear: Floats
    peaks: Floats
    which: Ints  # each step's table; if empty, there is one table or one for each step
    pitch: int  # the distance between rows
    one: float = 1.0  # a 1 that the compiler can't see; `step.with_term` says why


class Pass(NamedTuple):
    """One direction, from the position `start` to just before `end`."""

    way: int  # 1 or -1
    start: int
    end: int
    out: Floats  # gets each position's a_k, if it has room
    keep_arriving: bool = False  # m goes to `out` in place of a_k


@inlined
def room_for(chain: Sequences) -> int:
    """The number of states, rounded up to whole vectors."""
    return (chain.size + WIDTH - 1) // WIDTH * WIDTH


@inlined
def table_of(steps: Steps, step: int) -> int:
    if len(steps.which):
        return int(steps.which[step])
    return step if len(steps.peaks) > 1 else 0


@inlined
def ends_of(chain: Sequences, q: int, way: int, end: int) -> tuple[int, int, int]:
    """Sequence q's first and last position this way, and where a walk to `end` stops in it."""
    first, last = chain.ptr[q], chain.ptr[q + 1] - 1
    if way < 0:
        first, last = last, first
    return first, last, last + way if (end - last) * way > 0 else end
