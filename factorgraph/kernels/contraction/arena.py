"""Which tables of a schedule are needed, and where each one lies in one block of memory."""

from __future__ import annotations

from factorgraph.kernels.jit import inlined, kernel
from factorgraph.util.arrays import Flags, Ints, Ragged

SMALL_TABLE = 256  # smaller tables aren't worth reusing
HOLES = 64


@kernel
def mark_needed(inputs: Ragged, given: int, needed: Flags) -> None:
    """Mark every table that a marked one is made from. Step s makes table `given + s`."""
    for s in range(len(inputs.ptr) - 2, -1, -1):
        for i in range(inputs.ptr[s], inputs.ptr[s + 1] if needed[given + s] else 0):
            needed[inputs.items[i]] = True


@kernel
def allocate(cells: Ints, dying: Ragged, address: Ints, holes: Ints) -> int:
    """Place table t in one arena, then free row t of `dying`. Returns the arena's size.

    `holes` is (HOLES, 2) of zeros: the start and size of free stretches.
    """
    end = 0
    for t in range(len(cells)):
        size, best = _padded(cells[t]), -1
        for h in range(HOLES if size >= SMALL_TABLE else 0):
            if holes[h, 1] >= size and (best < 0 or holes[h, 1] < holes[best, 1]):
                best = h
        if best >= 0:
            address[t] = holes[best, 0]
            holes[best, 0] += size
            holes[best, 1] -= size
        else:
            address[t] = end
            end += size
        for i in range(dying.ptr[t], dying.ptr[t + 1]):
            start, size, least = address[dying.items[i]], _padded(cells[dying.items[i]]), 0
            for h in range(HOLES if size >= SMALL_TABLE else 0):
                if holes[h, 1] and (
                    holes[h, 0] == start + size or holes[h, 0] + holes[h, 1] == start
                ):
                    start = start if start < holes[h, 0] else holes[h, 0]
                    size, holes[h, 1] = size + holes[h, 1], 0
                least = h if holes[h, 1] < holes[least, 1] else least
            if size >= SMALL_TABLE and size > holes[least, 1]:
                holes[least, 0], holes[least, 1] = start, size
    return end


@inlined
def _padded(cells: int) -> int:
    """Whole cache lines, so that every table starts on one."""
    return (cells + 7) // 8 * 8
