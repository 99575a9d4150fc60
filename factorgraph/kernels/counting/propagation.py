"""Propagating zeros: a fixed variable moves its tables on, and those may remove more states."""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.counting.clauses import visit_watchers
from factorgraph.kernels.counting.domains import DECIDED, remove
from factorgraph.kernels.counting.residuals import (
    AXES,
    END,
    NO_MOVE,
    REMOVALS,
    TARGET,
    WEIGHT,
    build_move,
    finish_move,
    workspace,
)
from factorgraph.kernels.counting.state import NONE, CountState, Record
from factorgraph.kernels.jit import inlined, kernel
from factorgraph.util.arrays import Floats, Ints

SETTLED, CONFLICT, NEEDS_MOVE, INTERRUPTED = range(4)


@kernel
def admit(s: CountState, values: Floats, starts: Ints, twins: Ints, moves: Ints) -> int:
    """Give each table its first residual. Table t has the content of table `twins[t]` <= t."""
    at = s.at
    if not at.admitted:
        for x in range(len(s.states)):
            ruled_out = s.unary[x] == -np.inf and s.states[x].removed_at == NONE
            if ruled_out and not remove(at, s.variables, s.states, s.trail, x, DECIDED):
                return CONFLICT
    for t in range(at.admitted, len(s.tables)):
        at.admitted, table = t, s.tables[t]
        if twins[t] == t:
            count = 1
            for i in range(table.first, table.end):
                count *= s.variables[s.scopes[i]].states
            start = workspace(s, table, count)
            if not start or at.work > at.pause:
                return INTERRUPTED
            for i in range(count):
                s.cells[start + i] = values[starts[t] + i]
            moves[t] = finish_move(s, table, (1 << table.end - table.first) - 1, start, count, 0)
        move = moves[twins[t]]
        table.residual = s.words[move + TARGET]
        table.axes = s.words[table.residual + AXES]
        s.frames[0].product += s.cells[move + WEIGHT]
        for i in range(table.first, table.end):
            s.variables[s.scopes[i]].degree += table.axes >> i - table.first & 1
        if not remove_all(s, t, move):
            return CONFLICT
    return SETTLED


@inlined
def propagate(s: CountState, frame: Record) -> int:
    """Follow up the removals on the trail. It can be called again after any return but CONFLICT."""
    at = s.at
    label = s.components[frame.component].label
    while at.propagated < at.trail:
        x = s.trail[at.propagated]
        variable = s.variables[s.states[x].variable]
        if variable.fixed_at == at.propagated:
            first, at.resumed_use = max(variable.first_use, at.resumed_use), 0
            at.work += 20 + 2 * (variable.end_use - first)
            value = variable.value - variable.first
            for u in range(first, variable.end_use):
                use = s.uses[u]
                table = s.tables[use.table]
                if not table.axes >> use.axis & 1:
                    continue
                move = s.words[table.residual + use.slot + value]
                if move == NO_MOVE:
                    at.wanted_use, at.wanted_state, at.resumed_use = u, value, u
                    at.work -= 2 * (variable.end_use - u)  # These are charged when it resumes.
                    return NEEDS_MOVE
                take_move(s, frame, use.table, move)
                if not remove_all(s, use.table, move):
                    return CONFLICT
        if s.states[x].watcher and not visit_watchers(s, x, label):
            return CONFLICT
        at.propagated += 1
    return SETTLED


@inlined
def supply_move(s: CountState) -> None:
    """Build the move that was last found missing, if there is room."""
    use, state = s.uses[s.at.wanted_use], s.at.wanted_state
    table = s.tables[use.table]
    s.words[table.residual + use.slot + state] = build_move(s, table, use.axis, state)


@inlined
def take_move(s: CountState, frame: Record, t: int, move: int) -> None:
    table, change = s.tables[t], s.changes[s.at.changes]
    s.at.changes += 1
    s.at.work += 15
    target = s.words[move + TARGET]
    change.table, change.before, change.after = t, table.residual, target
    table.residual, table.axes = target, s.words[target + AXES]
    frame.product += s.cells[move + WEIGHT]


@inlined
def remove_all(s: CountState, t: int, move: int) -> bool:
    """Remove the states that a move rules out. Returns whether every variable has one left."""
    i, end = move + REMOVALS, s.words[move + END]
    while i < end:
        v = s.scopes[s.tables[t].first + s.words[i]]
        x = s.variables[v].first + s.words[i + 1]
        if s.states[x].removed_at == NONE and not remove(
            s.at, s.variables, s.states, s.trail, x, t
        ):
            s.at.conflict = v
            return False
        i += 2
    return True
