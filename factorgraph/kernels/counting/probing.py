"""Probing: before the search, propagate both states of each two-state variable v in turn.

If one fails, v takes the other. If both fix w to the same state, w takes that. If they fix it to
different states, w is equivalent to v or to its negation, which `same_as` records.
"""

from __future__ import annotations

from factorgraph.kernels.counting.domains import DECIDED, fix
from factorgraph.kernels.counting.remainder import undo_frame
from factorgraph.kernels.counting.state import TRYING_STATE, CountState, Record
from factorgraph.kernels.jit import inlined
from factorgraph.util.arrays import Records


@inlined
def begin_probe(s: CountState) -> None:
    """Open a frame for the next variable, unless there is nothing to learn from it."""
    at = s.at
    v = at.probed = (at.probed + 1) % len(s.variables)
    at.probes_left -= 1
    variable = s.variables[v]
    if _is_candidate(variable) and variable.left == 2 and variable.same_as == 2 * v:
        at.depth, at.probing = 1, TRYING_STATE
        frame = s.frames[1]
        frame.variable, frame.next_state = v, variable.first + 1
        frame.trail, frame.changes = at.trail, at.changes
        fix(at, s.variables, s.states, s.trail, variable.first, DECIDED)


@inlined
def judge_probe(s: CountState, frame: Record, failed: bool) -> None:
    """Take back a probe. Then start the second, or close the frame and fix what both have shown."""
    at, first = s.at, s.variables[frame.variable].first
    second = frame.next_state == first + 2
    if failed:
        s.causes[0], count = (first if second else first + 1), 1
    elif second:
        count = _compare(s, frame)
    else:
        _note(s, frame)
        s.causes[0], count = first + 1, 1
    undo_frame(s, frame)
    for i in range(count):
        fix(at, s.variables, s.states, s.trail, s.causes[i], DECIDED)
    frame.next_state += 1
    if failed or second:
        at.depth = at.probing = 0
        if count and at.probes_left >= 0:
            at.probes_left = len(s.variables)


@inlined
def _note(s: CountState, frame: Record) -> None:
    for i in range(frame.trail, s.at.trail):
        variable = s.variables[s.states[s.trail[i]].variable]
        if variable.fixed_at == i:
            variable.implied_by, variable.implied = frame.variable, variable.value


@inlined
def _compare(s: CountState, frame: Record) -> int:
    """Record equivalences, and list in `causes` the states that both probes have fixed."""
    count = 0
    for i in range(frame.trail, s.at.trail):
        w = s.states[s.trail[i]].variable
        variable = s.variables[w]
        if variable.fixed_at != i or variable.implied_by != frame.variable:
            continue
        if variable.implied == variable.value:
            s.causes[count] = variable.value
            count += 1
        elif _is_candidate(variable):
            _equate(s.variables, 2 * frame.variable, 2 * w + variable.implied - variable.first)
    return count


@inlined
def _is_candidate(variable: Record) -> bool:
    return bool(variable.states == 2 and variable.degree > 1)


@inlined
def _equate(variables: Records, a: int, b: int) -> None:
    """Literals are 2v for a variable, and 2v + 1 for its negation."""
    a, b = _least_literal(variables, a), _least_literal(variables, b)
    a, b = min(a, b), max(a, b)
    if a >> 1 != b >> 1:
        variables[b >> 1].same_as = a ^ b & 1


@inlined
def _least_literal(variables: Records, literal: int) -> int:
    while variables[literal >> 1].same_as >> 1 != literal >> 1:
        literal = variables[literal >> 1].same_as ^ literal & 1
    return literal
