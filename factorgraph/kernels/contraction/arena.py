"""Which tables of a schedule are needed, and where each one lies in one block of memory."""

from __future__ import annotations

from factorgraph.kernels.jit import inlined, kernel
from factorgraph.kernels.semirings import lesser
from factorgraph.util.arrays import Flags, IntMatrix, Ints, Ragged

SMALL_TABLE = 256  # smaller tables aren't worth reusing
HOLES = 64


@kernel
def mark_needed(inputs: Ragged, given: int, needed: Flags) -> None:
    """Mark every table that a marked one is made from. Step s makes table `given + s`."""
    for s in range(len(inputs.ptr) - 2, -1, -1):
        if needed[given + s]:
            for i in range(inputs.ptr[s], inputs.ptr[s + 1]):
                needed[inputs.items[i]] = True


@kernel
def allocate(cells: Ints, dying: Ragged, address: Ints, holes: IntMatrix) -> int:
    """Place table t in one arena, then free row t of `dying`. Returns the arena's size.

    `holes` is (HOLES, 2) of zeros: the start and size of free stretches.
    """
    end = 0
    for t in range(len(cells)):
        size = _padded(cells[t])
        hole = _best_fit(holes, size) if size >= SMALL_TABLE else -1
        if hole >= 0:
            address[t] = holes[hole, 0]
            holes[hole, 0] += size
            holes[hole, 1] -= size
        else:
            address[t] = end
            end += size
        for i in range(dying.ptr[t], dying.ptr[t + 1]):
            size = _padded(cells[dying.items[i]])
            if size >= SMALL_TABLE:
                _free(holes, address[dying.items[i]], size)
    return end


@inlined
def _best_fit(holes: Ints, size: int) -> int:
    """The smallest hole that is large enough, or -1."""
    best = -1
    for h in range(HOLES):
        if holes[h, 1] >= size and (best < 0 or holes[h, 1] < holes[best, 1]):
            best = h
    return best


@inlined
def _free(holes: Ints, start: int, size: int) -> None:
    """Join a stretch to the holes beside it, and note it in place of the smallest hole."""
    least = 0
    for h in range(HOLES):
        touches = holes[h, 0] == start + size or holes[h, 0] + holes[h, 1] == start
        if holes[h, 1] and touches:
            start = lesser(start, holes[h, 0])
            size += holes[h, 1]
            holes[h, 1] = 0
        if holes[h, 1] < holes[least, 1]:
            least = h
    if size > holes[least, 1]:
        holes[least, 0], holes[least, 1] = start, size


@inlined
def _padded(cells: int) -> int:
    """Whole cache lines, so that every table starts on one."""
    return (cells + 7) // 8 * 8
