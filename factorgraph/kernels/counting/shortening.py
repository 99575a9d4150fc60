"""Shortening: before the search, drop an axis of a table if it matters only in impossible rows.

A row is a joint state of the other axes. If each row either is constant along the axis or fails
when it is propagated, the table is replaced by its minimum along the axis. No assignment's weight
changes. For example, (a or b or c) becomes (a or b) if other tables rule out a = b = 0 with c = 1.
On clauses, this is vivification (Piette, Hamadi and Saïs, 2008).
"""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.counting.domains import DECIDED, fix
from factorgraph.kernels.counting.propagation import remove_all, take_move
from factorgraph.kernels.counting.remainder import undo_frame
from factorgraph.kernels.counting.residuals import SLOTS, finish_move, shape_around, workspace
from factorgraph.kernels.counting.state import NONE, TRYING_ROW, CountState, Record
from factorgraph.kernels.jit import inlined

_MOST_CELLS = 4096


@inlined
def begin_trial(s: CountState) -> bool:
    """Open a frame for the next row of the axis under trial, or drop the axis if no row is left.

    Returns False if that leaves no assignment.
    """
    at, use = s.at, s.uses[s.at.tried_use]
    table = s.tables[use.table]
    others = table.axes & ~(1 << use.axis)
    if others == table.axes or not others & others - 1:  # pairs are left to probing
        _next_axis(s)
        return True
    outer, size, inner = shape_around(s, table, use.axis)
    if outer * size * inner > _MOST_CELLS:
        _next_axis(s)
        return True
    start = workspace(s, table, outer * inner)
    if not start:
        return True
    variable = s.variables[s.scopes[table.first + use.axis]]
    for row in range(outer * inner):
        cell = row // inner * size * inner + row % inner
        least, most = _extremes(s, table, variable, cell, inner)
        s.cells[start + row] = least
        if row >= at.tried_row and least < most and _assume(s, table, others, row):
            at.tried_row = row
            return True
    move = finish_move(s, table, others, start, outer * inner, 0)
    take_move(s, s.frames[0], use.table, move)
    at.trials_left = len(s.uses)  # what failed before may now succeed
    _next_axis(s)
    return remove_all(s, use.table, move)


@inlined
def judge_trial(s: CountState, frame: Record, failed: bool) -> None:
    """Close the frame. One possible row is enough to keep the axis."""
    at = s.at
    undo_frame(s, frame)
    at.depth = at.probing = 0
    if failed:
        at.tried_row += 1
    else:
        _next_axis(s)


@inlined
def _next_axis(s: CountState) -> None:
    at = s.at
    at.tried_use, at.tried_row = (at.tried_use + 1) % len(s.uses), 0
    at.trials_left -= 1


@inlined
def _extremes(
    s: CountState, table: Record, variable: Record, cell: int, stride: int
) -> tuple[float, float]:
    """The least and greatest entries in the row from this cell, at the possible states."""
    first, least, most = table.residual + SLOTS + table.slots + cell, np.inf, -np.inf
    s.at.work += 5 + 2 * variable.states
    for x in range(variable.states):
        if s.states[variable.first + x].removed_at == NONE:
            entry = s.cells[first + x * stride]
            least, most = min(least, entry), max(most, entry)
    return least, most


@inlined
def _assume(s: CountState, table: Record, axes: int, row: int) -> bool:
    """Open a frame that fixes these axes as the row has them, unless it has a removed state."""
    at, count = s.at, 0
    for axis in range(table.end - table.first - 1, -1, -1):
        if axes >> axis & 1:
            variable = s.variables[s.scopes[table.first + axis]]
            x, row = variable.first + row % variable.states, row // variable.states
            if s.states[x].removed_at != NONE:
                return False
            s.causes[count] = x
            count += 1
    at.depth, at.probing = 1, TRYING_ROW
    s.frames[1].trail, s.frames[1].changes = at.trail, at.changes
    for i in range(count):
        fix(at, s.variables, s.states, s.trail, s.causes[i], DECIDED)
    return True
