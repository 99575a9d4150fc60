"""What is left of a component after propagation: its key, its size and its variables' degrees.

All follow from the changes alone, at a cost that does not depend on the component's size.
"""

from __future__ import annotations

from factorgraph.kernels.counting.cache import state_key, table_key
from factorgraph.kernels.counting.domains import restore
from factorgraph.kernels.counting.propagation import take_move
from factorgraph.kernels.counting.residuals import AXES, CONSTANT, NO_MOVE, SUMMED
from factorgraph.kernels.counting.state import NONE, CountState, Record
from factorgraph.kernels.jit import inlined


@inlined
def absorb_removals(s: CountState, frame: Record) -> None:
    at, component = s.at, s.components[frame.component]
    at.low, at.high, at.count = component.low, component.high, component.count
    at.stamp += 1
    at.queue = at.lone = 0
    at.work += 15 * (at.trail - frame.trail)
    for i in range(frame.trail, at.trail):
        _drop_state(at, s.trail[i])
        variable = s.variables[s.states[s.trail[i]].variable]
        if variable.fixed_at == i:
            _drop_state(at, variable.value)
            frame.product += s.unary[variable.value]
            at.count -= 1
    if not at.depth:
        for v in range(len(s.variables)):
            if s.variables[v].fixed_at == NONE:
                _touch(s, v, True)


@inlined
def absorb_changes(s: CountState, frame: Record) -> bool:
    """Also sums out each variable that is in one table only. Returns False if a move is missing.

    In a Bayesian network that drops a barren variable, after which its parents may be barren.
    """
    at = s.at
    while at.absorbed < at.changes or at.lone:
        if at.absorbed < at.changes:
            _absorb(s, s.changes[at.absorbed])
            at.absorbed += 1
        elif _sum_out(s, frame, s.lone[at.lone - 1]):
            at.lone -= 1
        else:
            return False
    return True


@inlined
def undo_frame(s: CountState, frame: Record) -> None:
    """Put tables, degrees and states back as they were when the frame's branch began."""
    at, height = s.at, frame.changes
    at.work += 12 * (at.changes - height)
    for i in range(at.changes - 1, height - 1, -1):
        change = s.changes[i]
        table = s.tables[change.table]
        axes = s.words[change.before + AXES]
        lost, place = (axes ^ table.axes if i < at.absorbed else 0), table.first
        while lost:
            s.variables[s.scopes[place]].degree += lost & 1
            lost, place = lost >> 1, place + 1
        table.residual, table.axes = change.before, axes
    at.changes, at.absorbed = height, min(at.absorbed, height)
    restore(at, s.variables, s.states, s.trail, frame.trail)


@inlined
def _absorb(s: CountState, change: Record) -> None:
    at = s.at
    at.work += 45
    low, high = table_key(change.table, change.before)
    at.low -= low
    at.high -= high
    if change.after != CONSTANT:
        low, high = table_key(change.table, change.after)
        at.low += low
        at.high += high
    before, after = s.words[change.before + AXES], s.words[change.after + AXES]
    place = s.tables[change.table].first
    while before:
        if before & 1:
            variable = s.variables[s.scopes[place]]
            variable.degree -= 1 - (after & 1)
            if variable.fixed_at == NONE:
                _touch(s, s.scopes[place], not after & 1)
        before, after, place = before >> 1, after >> 1, place + 1


@inlined
def _touch(s: CountState, v: int, new_degree: bool) -> None:
    at, variable = s.at, s.variables[v]
    if variable.seen_in != at.stamp:
        variable.seen_in = at.stamp
        s.queue[at.queue] = v
        at.queue += 1
    if new_degree and variable.degree == 1 and variable.plain and not at.keeps_nodes:
        s.lone[at.lone] = v
        at.lone += 1


@inlined
def _sum_out(s: CountState, frame: Record, v: int) -> bool:
    at, variable = s.at, s.variables[v]
    if variable.degree != 1:
        return True
    u = variable.first_use
    while not s.tables[s.uses[u].table].axes >> s.uses[u].axis & 1:
        u += 1
    at.work += 30 + 2 * (u - variable.first_use)
    use = s.uses[u]
    move = s.words[s.tables[use.table].residual + use.slot + variable.states]
    if move == NO_MOVE:
        at.wanted_use, at.wanted_state = u, variable.states
        return False
    if s.words[move + SUMMED] != variable.left:  # the sum has states that are ruled out elsewhere
        return True
    take_move(s, frame, use.table, move)
    weight = 0.0
    for x in range(variable.first, variable.first + variable.states):
        if s.states[x].removed_at == NONE:
            _drop_state(at, x)
            weight = s.unary[x]
    frame.product += weight
    variable.owner = NONE
    s.members[at.members] = v
    at.members += 1
    at.count -= 1
    return True


@inlined
def _drop_state(at: Record, x: int) -> None:
    low, high = state_key(x)
    at.low -= low
    at.high -= high
