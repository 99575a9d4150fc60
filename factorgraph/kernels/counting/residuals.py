"""What is left of tables when some of their variables are fixed or summed out.

A residual is a dense table over those axes that still matter. Equal ones are stored once, so that
an address stands for the content. A move leads from one residual to the next: it is worked out
when first needed, and kept in a slot of the residual that it starts from.

For example, from the clause (a or b or c), the move for a = 1 leads to the constant 1. That for
a = 0 leads to (b or c), from which the move for b = 0 removes c = 0 and leads to a constant.
"""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.counting.cache import scrambled
from factorgraph.kernels.counting.state import CountState, Record
from factorgraph.kernels.jit import inlined
from factorgraph.util.arrays import Floats

# The words of a residual. Each axis of the whole table then has a slot for each state and one for
# the sum, and the cells follow.
AXES, _FORM, _CHAIN, SLOTS = range(4)
# The words of a move. WEIGHT is the value of a constant target, and SUMMED counts the possible
# states of an axis that was summed out. Pairs (axis, state) follow, of the states to remove.
TARGET, WEIGHT, SUMMED, END, REMOVALS = range(5)

CONSTANT = 0  # the residual without axes
NO_MOVE = 0
FIRST_ADDRESS = 2

_ROUNDING = 4e-15  # by which the logs of sums may differ and count as equal


@inlined
def workspace(s: CountState, table: Record, count: int) -> int:
    """Where so many cells can be put for `finish_move`; 0 if `words` has to grow first."""
    start: int = s.at.words + REMOVALS + SLOTS + 3 * table.slots
    s.at.wanted = start + count
    return start if start + count <= len(s.words) else 0


@inlined
def shape_around(s: CountState, table: Record, axis: int) -> tuple[int, int, int]:
    """The shape of the table's residual as (outer, size, inner), with this axis in the middle."""
    outer, size, inner = 1, 1, 1
    for other in range(table.end - table.first):
        if table.axes >> other & 1:
            length = s.variables[s.scopes[table.first + other]].states
            if other < axis:
                outer *= length
            elif other > axis:
                inner *= length
            else:
                size = length
    return outer, size, inner


@inlined
def build_move(s: CountState, table: Record, axis: int, state: int) -> int:
    """Fix an axis of the table's residual, or sum over it if `state` is its size."""
    outer, size, inner = shape_around(s, table, axis)
    start = workspace(s, table, outer * inner)
    if not start:
        return NO_MOVE
    source, out = s.cells[table.residual + SLOTS + table.slots :], s.cells[start:]
    summed = 0
    if state == size:
        _sum_axis(source, outer, size, inner, out)
        for x in range(size):
            summed += _is_possible(source, outer, size, inner, x)
        s.at.work += 10 * outer * size * inner
    else:
        _copy_slice(source, outer, size, inner, state, out)
    return finish_move(s, table, table.axes ^ 1 << axis, start, outer * inner, summed)


@inlined
def finish_move(
    s: CountState, table: Record, axes: int, start: int, count: int, summed: int
) -> int:
    """The move to the cells at `start`: it removes impossible states, and drops idle axes."""
    move: int = s.at.words
    words, cells, end = s.words, s.cells[start:], move + REMOVALS
    tolerance = _ROUNDING if summed else 0.0
    s.at.work += 100 + 8 * count
    outer, inner = 1, count
    for axis in range(table.end - table.first):
        if not axes >> axis & 1:
            continue
        size = s.variables[s.scopes[table.first + axis]].states
        inner //= size
        kept, idle = -1, True
        for x in range(size):
            if not _is_possible(cells, outer, size, inner, x):
                words[end], words[end + 1] = axis, x
                end += 2
            elif kept < 0:
                kept = x
            elif idle:
                idle = _are_alike(cells, outer, size, inner, kept, x, tolerance)
        if idle:
            _copy_slice(cells, outer, size, inner, max(kept, 0), cells)
            axes ^= 1 << axis
        else:
            outer *= size
    s.at.words = words[move + END] = end
    words[move + SUMMED] = summed
    s.cells[move + WEIGHT] = 0.0 if axes else cells[0]
    words[move + TARGET] = _stored_once(s, table, axes, start, outer) if axes else CONSTANT
    return move


@inlined
def _stored_once(s: CountState, table: Record, axes: int, start: int, count: int) -> int:
    words, skip = s.words, SLOTS + table.slots
    code = scrambled(axes + (table.form << 32))
    for i in range(count):
        code = scrambled(code + words[start + i])
    bucket = code & len(s.residual_buckets) - 1
    residual: int = s.residual_buckets[bucket]
    while residual:
        if words[residual + AXES] == axes and words[residual + _FORM] == table.form:
            same = 0
            while same < count and words[residual + skip + same] == words[start + same]:
                same += 1
            if same == count:
                return residual
        residual = words[residual + _CHAIN]
        s.at.work += 20
    residual = s.at.words
    s.at.words += skip + count
    words[residual + AXES], words[residual + _FORM] = axes, table.form
    words[residual + _CHAIN] = s.residual_buckets[bucket]
    s.residual_buckets[bucket] = residual
    for i in range(SLOTS, skip):
        words[residual + i] = NO_MOVE
    for i in range(count):
        words[residual + skip + i] = words[start + i]
    return int(residual)


# These take cells of the shape (outer, size, inner), and work along the middle axis.


@inlined
def _copy_slice(cells: Floats, outer: int, size: int, inner: int, x: int, out: Floats) -> None:
    for i in range(outer):
        for j in range(inner):
            out[i * inner + j] = cells[(i * size + x) * inner + j]


@inlined
def _sum_axis(cells: Floats, outer: int, size: int, inner: int, out: Floats) -> None:
    for i in range(outer):
        for j in range(inner):
            peak, mass = -np.inf, 0.0
            for x in range(size):
                peak = max(peak, cells[(i * size + x) * inner + j])
            for x in range(size):
                mass += np.exp(cells[(i * size + x) * inner + j] - peak)
            out[i * inner + j] = peak + np.log(mass) if peak > -np.inf else peak


@inlined
def _is_possible(cells: Floats, outer: int, size: int, inner: int, x: int) -> bool:
    for i in range(outer):
        for j in range(inner):
            if cells[(i * size + x) * inner + j] > -np.inf:
                return True
    return False


@inlined
def _are_alike(
    cells: Floats, outer: int, size: int, inner: int, x: int, y: int, tolerance: float
) -> bool:
    for i in range(outer):
        for j in range(inner):
            a, b = cells[(i * size + x) * inner + j], cells[(i * size + y) * inner + j]
            if a != b and abs(a - b) > tolerance:
                return False
    return True
