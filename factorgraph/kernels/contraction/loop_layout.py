"""From a schedule of table operations to addresses, strides and offset lists.

A step goes through its space in blocks. The block is the trailing axes, which every table holds
contiguously, since all of them order their axes alike. The other, outer axes turn like an
odometer, in which those that are summed over turn faster than those that the output keeps.

Take out(a, d) = sum over b and c of f(a, b, c) g(b, d), where a, b, c, d have 2, 3, 20, 16 states.
If `splitting` makes the block (c, d), of 320 cells, the odometer has b and then a:

    axis  size  stride in f  in g          operand  pattern      layout
    b     3     20           16            out      0, 16, -20   RUNS: 1 run of 16, from 20 terms
    a     2     60           0             f        -16, 20      WINDOWS
                                           g        16, -20      WINDOWS
"""

from __future__ import annotations

from typing import Annotated, Any

from factorgraph.kernels.contraction.program import (
    CELLS,
    CONSTANT,
    PICK,
    RUNS,
    STEP,
    WALK,
    WHOLE,
    WINDOWS,
)
from factorgraph.kernels.contraction.splitting import split
from factorgraph.kernels.jit import inlined, kernel
from factorgraph.kernels.semirings import lesser
from factorgraph.kernels.simd import WIDTH, Lists
from factorgraph.util.arrays import IntMatrix, Ints, Ragged, Records

_LEAST_RUN = 8  # an output's runs that are shorter are summed cell by cell


@kernel
def lay_out_loops(
    spaces: Ragged,
    scopes: Ragged,
    sizes: Ints,
    steps: Annotated[Records, STEP],
    operands: Annotated[Records, WALK],
    axes: Ints,
    patterns: Ragged,
    work: IntMatrix,
) -> int:
    """Split each step's space, and work out how each of its operands moves through it.

    `axes` gets a line for each outer axis, fastest first: its size, then each operand's stride.
    Each operand gets a row of `patterns`. `work` is (3, 64). Returns how much of `axes` is used.
    """
    used = 0
    strides, lines, holders = work[0], work[1], work[2]
    for s in range(len(steps)):
        step = steps[s]
        space = spaces.items[spaces.ptr[s] : spaces.ptr[s + 1]]
        _find_holders(step, space, scopes, operands, holders)
        split(step, space, sizes, holders)
        step["axes"] = used
        outer = step["outer"]
        width = step["count"] + 1
        for k in range(step["count"]):
            o = step["first"] + k
            table = operands[o]["table"]
            scope = scopes.items[scopes.ptr[table] : scopes.ptr[table + 1]]
            _find_strides(space, scope, sizes, strides)
            _write_pattern(space[outer:], strides[outer:], sizes, k == 0, patterns, o)
            if k == 0:
                _order_odometer(step, space, strides, sizes, lines)
            for a in range(outer):
                line = used + lines[a] * width
                axes[line] = sizes[space[a]]
                axes[line + 1 + k] = strides[a]
        used += outer * width
    return used


@inlined
def _find_holders(step: Any, space: Ints, scopes: Ragged, operands: Records, holders: Ints) -> None:
    """Bit k of `holders[a]` says that operand k has axis a. Those past 61 share a bit."""
    for a in range(len(space)):
        holders[a] = 0
    for k in range(step["count"]):
        table, a = operands[step["first"] + k]["table"], 0
        for i in range(scopes.ptr[table], scopes.ptr[table + 1]):
            while a < len(space) and space[a] != scopes.items[i]:
                a += 1
            holders[a] |= 1 << lesser(k, 62)


@inlined
def _find_strides(space: Ints, scope: Ints, sizes: Ints, strides: Ints) -> None:
    """A table's stride along each axis of the space, or 0 where it lacks that axis."""
    j, stride = len(scope) - 1, 1
    for a in range(len(space) - 1, -1, -1):
        strides[a] = 0
        if j >= 0 and scope[j] == space[a]:
            strides[a] = stride
            stride *= sizes[space[a]]
            j -= 1


@inlined
def _write_pattern(
    block: Ints, strides: Ints, sizes: Ints, is_output: bool, patterns: Ragged, row: int
) -> None:
    """The block's sizes from the fastest, negative where the table lacks the axis.

    Neighbours of one sign are merged. An output's row starts with 0, and no axes at all give [1].
    """
    at = patterns.ptr[row]
    if is_output:
        patterns.items[at] = 0
        at += 1
    first = at
    for a in range(len(block) - 1, -1, -1):
        size = sizes[block[a]]
        has = strides[a] > 0
        if at > first and (patterns.items[at - 1] > 0) == has:
            patterns.items[at - 1] *= size
        else:
            patterns.items[at] = size if has else -size
            at += 1
    if at == first:
        patterns.items[at] = 1
        at += 1
    patterns.ptr[row + 1] = at


@inlined
def _order_odometer(step: Any, space: Ints, strides: Ints, sizes: Ints, lines: Ints) -> None:
    """Give each outer axis its line. Those that the output lacks turn fastest.

    The bits of the step's rows and columns move from the axes to their lines.
    """
    rows, columns = step["rows"], step["columns"]
    step["rows"] = step["columns"] = 0
    step["kept"] = step["summed"] = 1
    line = 0
    for a in range(step["outer"] - 1, -1, -1):
        if strides[a] == 0:
            step["summed"] *= sizes[space[a]]
            lines[a] = line
            line += 1
    for a in range(step["outer"] - 1, -1, -1):
        if strides[a] > 0:
            step["kept"] *= sizes[space[a]]
            step["rows"] |= (rows >> a & 1) << line
            step["columns"] |= (columns >> a & 1) << line
            lines[a] = line
            line += 1


@kernel
def expand(patterns: Ragged, walks: Annotated[Records, WALK], index: Lists, cells: Ints) -> int:
    """Choose how to walk each distinct pattern, and write its lists. Returns how much they take."""
    used = 0
    for p in range(len(walks)):
        walk = walks[p]
        axes = patterns.items[patterns.ptr[p] : patterns.ptr[p + 1]]
        is_output = axes[0] == 0
        if is_output:
            axes = axes[1:]
        walk["cells"] = 1
        for a in range(len(axes)):
            if axes[a] > 0:
                walk["cells"] *= axes[a]
        fastest = walk["run"] = axes[0]
        walk["index"] = used
        count = 0  # of the offsets in `cells` that go into the lists
        if len(axes) == 1 and not (is_output and fastest < 0):
            walk["layout"] = WHOLE if fastest > 0 else CONSTANT
        elif is_output:
            in_runs = abs(fastest) >= _LEAST_RUN
            walk["layout"] = RUNS if in_runs else CELLS
            count = walk["terms"] = _list_runs(axes, -1, in_runs, cells)
            count += _filled(cells[count:], _list_runs(axes, 1, in_runs, cells[count:]))
        else:
            walk["layout"] = CELLS
            count = _filled(cells, _list_cells(axes, cells))
            if _pack(cells, count, index[used:]):
                walk["layout"] = WINDOWS
                used, count = used + count // WIDTH * PICK, 0
        for i in range(count):
            index[used + i] = cells[i]
        used += count
    return used


@inlined
def _filled(offsets: Ints, count: int) -> int:
    """Repeat the last offset until there are whole vectors of them."""
    while count % WIDTH:
        offsets[count] = offsets[count - 1]
        count += 1
    return count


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
def _list_runs(axes: Ints, sign: int, in_runs: bool, offsets: Ints) -> int:
    """The offsets in the block along the axes that the table has (1), or lacks (-1).

    The fastest are left out if they are taken `in_runs`.
    """
    offsets[0], count, stride = 0, 1, 1
    for a in range(len(axes)):
        if axes[a] * sign > 0 and (a > 0 or not in_runs):
            count = _extend(offsets, count, abs(axes[a]), stride)
        stride *= abs(axes[a])
    return count


@inlined
def _pack(cells: Ints, count: int, index: Lists) -> bool:
    """Write the arguments of `pick` for each eight cells, if two windows always hold them.

    The cells 0, 1, 0, 1, 10, 11, 10, 11 lie in the windows 0..7 and 4..11. Those are the lanes
    0, 1, 0, 1, 14, 15, 14, 15 of the two side by side, and each lane takes four bits.
    """
    for vector in range(count // WIDTH):
        own, row = cells[vector * WIDTH :], index[vector * PICK :]
        if not (_in_windows(own, 8, row) and _in_windows(own, 4, row[3:])):
            return False
        if not _in_windows(own[4:], 4, row[6:]):
            return False
    return True


@inlined
def _in_windows(cells: Ints, width: int, triple: Lists) -> bool:
    """For `width` cells in windows of that width. With four, each cell is two words."""
    first = last = cells[0]
    for i in range(width):
        first = lesser(first, cells[i])
        last = cells[i] if cells[i] > last else last
    second = last + 1 - width if last + 1 - width > first else first
    lanes = 0
    for i in range(width):
        if first + width <= cells[i] < second:
            return False
        lane = cells[i] - first if cells[i] < first + width else cells[i] - second + width
        lanes |= lane << 4 * i if width == WIDTH else (0x22 * lane + 0x10) << 8 * i
    triple[0], triple[1], triple[2] = first, second, lanes
    return True
