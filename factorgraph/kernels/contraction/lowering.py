"""From a schedule of table operations to addresses, strides and offset lists.

A step goes through its space in blocks. The block is the trailing axes, which every table holds
contiguously, since all of them order their axes alike. The other, outer axes turn like an
odometer: first those that the output keeps, then those that it sums over.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from factorgraph.kernels.contraction.program import CELLS, CONSTANT, RUNS, WHOLE, WINDOWS, Records
from factorgraph.kernels.jit import inlined, kernel
from factorgraph.util.arrays import Ints, Ragged

_LEAST_BLOCK, _GOOD_BLOCK, _MOST_BLOCK = 32, 256, 2048
_LEAST_RUN = 4


@kernel
def lower(
    spaces: Ragged,
    scopes: Ragged,
    sizes: Ints,
    steps: Records,
    operands: Records,
    axes: Ints,
    patterns: Ragged,
    work: Ints,
) -> int:
    """Split each step's space, and work out how each of its operands moves through it.

    `axes` gets, for each outer axis, its size and then each operand's stride. An operand's row of
    `patterns` lists the block's axes from the fastest, with neighbours merged and negative sizes
    for those that it lacks; an output's starts with 0.
    `work` has 64 entries. Returns how much of `axes` is used.
    """
    used = 0
    for s in range(len(steps)):
        step, space = steps[s], spaces.items[spaces.ptr[s] : spaces.ptr[s + 1]]
        outer, block = len(space), 1
        while outer and block < _GOOD_BLOCK:
            if block >= _LEAST_BLOCK and block * sizes[space[outer - 1]] > _MOST_BLOCK:
                break
            outer -= 1
            block *= sizes[space[outer]]
        step["axes"], step["outer"], step["block"], step["kept"], step["summed"] = (
            used,
            outer,
            block,
            1,
            1,
        )
        width = step["count"] + 1
        for k in range(step["count"]):
            o = step["first"] + k
            table, at = operands[o]["table"], patterns.ptr[o]
            patterns.items[at] = 0
            at += k == 0
            patterns.items[at], begun = 1, at
            j, stride, slow, fast = scopes.ptr[table + 1] - 1, 1, 0, outer
            for a in range(len(space) - 1, -1, -1):
                size, has = sizes[space[a]], j >= scopes.ptr[table] and scopes.items[j] == space[a]
                if a >= outer:
                    if at > begun and (patterns.items[at - 1] > 0) == has:
                        patterns.items[at - 1] *= size
                    else:
                        patterns.items[at] = size if has else -size
                        at += 1
                else:
                    if k == 0:  # the output decides where each outer axis goes, fastest first
                        work[a] = -1 - slow if has else outer - fast
                        slow, fast = slow + has, fast - (not has)
                        step["kept"] *= size if has else 1
                        step["summed"] *= 1 if has else size
                    else:
                        axes[used + work[a] * width + 1 + k] = stride if has else 0
                if has:
                    j, stride = j - 1, stride * size
            patterns.ptr[o + 1] = at + (at == begun)
            for a in range(outer if k == 0 else 0):
                work[a] = work[a] if work[a] >= 0 else outer - fast - 1 - work[a]
                axes[used + work[a] * width] = sizes[space[a]]
        used += outer * width
    return used


@kernel
def expand(patterns: Ragged, walks: Records, index: NDArray[np.uint32], cells: Ints) -> int:
    """Choose how to walk each distinct pattern, and write its lists. Returns how much they take."""
    used = 0
    for p in range(len(walks)):
        walk, axes = walks[p], patterns.items[patterns.ptr[p] : patterns.ptr[p + 1]]
        is_output, axes = axes[0] == 0, axes[1 if axes[0] == 0 else 0 :]
        fastest, block, walk["cells"] = axes[0], 1, 1
        for a in range(len(axes)):
            block *= abs(axes[a])
            walk["cells"] *= axes[a] if axes[a] > 0 else 1
        walk["index"], walk["run"], count = used, fastest, 0
        if len(axes) == 1 and not (is_output and fastest < 0):
            walk["kind"] = WHOLE if fastest > 0 else CONSTANT
        elif is_output and abs(fastest) >= _LEAST_RUN:
            walk["kind"], count = RUNS, _list_runs(axes, 1, cells)
            walk["terms"] = _list_runs(axes, -1, cells[count:])
            count += walk["terms"]
        else:
            walk["kind"], count = CELLS, _list_cells(axes, cells)
            if not is_output and _pack(cells, block, index[used:]):
                walk["kind"], count, used = WINDOWS, 0, used + 3 * ((block + 7) // 8)
        for i in range(count):
            index[used + i] = cells[i]
        used += count
    return used


@inlined
def _extend(offsets: Ints, count: int, size: int, stride: int) -> int:
    """Add a slower axis to a list of offsets."""
    for i in range(count, count * size):
        offsets[i] = offsets[i - count] + stride
    return count * size


@inlined
def _list_cells(axes: Ints, offsets: Ints) -> int:
    """Where in the table each cell of the block lies."""
    offsets[0], count, stride = 0, 1, 1
    for a in range(len(axes)):
        count = _extend(offsets, count, abs(axes[a]), stride if axes[a] > 0 else 0)
        stride *= axes[a] if axes[a] > 0 else 1
    return count


@inlined
def _list_runs(axes: Ints, sign: int, offsets: Ints) -> int:
    """The offsets in the block along the slower axes that the table has (1), or lacks (-1)."""
    offsets[0], count, stride = 0, 1, abs(axes[0])
    for a in range(1, len(axes)):
        count = _extend(offsets, count, abs(axes[a]) if axes[a] * sign > 0 else 1, stride)
        stride *= abs(axes[a])
    return count


@inlined
def _pack(cells: Ints, block: int, index: NDArray[np.uint32]) -> bool:
    """Write the arguments of `pick` for each eight cells, if two windows always hold them."""
    for start in range(0, block, 8):
        end = start + 8 if start + 8 < block else block
        first = last = cells[start]
        for i in range(start, end):
            first, last = (
                cells[i] if cells[i] < first else first,
                cells[i] if cells[i] > last else last,
            )
        second, lanes = last - 7 if last - 7 > first else first, 0
        for i in range(start, end):
            if first + 8 <= cells[i] < second:
                return False
            lanes |= (cells[i] - first if cells[i] < first + 8 else cells[i] - second + 8) << 4 * (
                i - start
            )
        index[start // 8 * 3], index[start // 8 * 3 + 1], index[start // 8 * 3 + 2] = (
            first,
            second,
            lanes,
        )
    return True
