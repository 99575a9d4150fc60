"""Learning a clause from a conflict, at the first unique implication point (Zhang et al., 2001)."""

from __future__ import annotations

from factorgraph.kernels.counting.clauses import SIZE, STATES, USED, watch
from factorgraph.kernels.counting.domains import DECIDED
from factorgraph.kernels.counting.state import NONE, CountState
from factorgraph.kernels.jit import inlined

_DECAY = 0.99  # of activities, at each conflict


@inlined
def learn(s: CountState) -> None:
    """Replace removals by their causes until one is left from the last level, or its decision."""
    at, states, words = s.at, s.states, s.clause_words
    count, level = _causes_of_conflict(s), NONE
    for i in range(count):
        level = max(level, states[s.causes[i]].level)
    if level == NONE:
        return
    clause = at.clause_words
    end, pending, place = clause + STATES, 0, at.trail
    while True:
        for i in range(count):
            state = states[s.causes[i]]
            if state.marked or state.level == NONE:
                continue
            state.marked = 1
            s.variables[state.variable].activity += at.bump
            if state.level == level:
                pending += 1
            else:
                words[end] = s.causes[i]
                end += 1
        if not pending:
            break
        place -= 1
        while not states[s.trail[place]].marked:
            place -= 1
        x, count = s.trail[place], 0
        pending -= 1
        if pending and states[x].reason != DECIDED:
            states[x].marked = 0
            count = _causes(s, x)
        else:
            words[end] = x
            end += 1
    words[clause + SIZE] = _shortened(s, clause + STATES, end, level)
    _keep(s, clause)
    _decay(s)


@inlined
def _causes_of_conflict(s: CountState) -> int:
    """List in `causes` removed states that can't all be: those of a variable or of a clause."""
    if s.at.conflict < 0:
        return _states_of_clause(s, ~s.at.conflict, s.at.trail)
    variable = s.variables[s.at.conflict]
    for i in range(variable.states):
        s.causes[i] = variable.first + i
    return int(variable.states)


@inlined
def _causes(s: CountState, x: int) -> int:
    """List in `causes` earlier removals that imply that of x."""
    state, count = s.states[x], 0
    if state.reason < 0:
        return _states_of_clause(s, ~state.reason, state.removed_at)
    table = s.tables[state.reason]
    for i in range(table.first, table.end):
        variable = s.variables[s.scopes[i]]
        if s.scopes[i] != state.variable and NONE < variable.fixed_at < state.removed_at:
            for y in range(variable.first, variable.first + variable.states):
                if y != variable.value:
                    s.causes[count] = y
                    count += 1
    s.at.work += 30 + 5 * count
    return count


@inlined
def _states_of_clause(s: CountState, clause: int, removed_before: int) -> int:
    words, count = s.clause_words, 0
    words[clause + USED] = s.at.conflicts
    for i in range(clause + STATES, clause + STATES + words[clause + SIZE]):
        if NONE < s.states[words[i]].removed_at < removed_before:
            s.causes[count] = words[i]
            count += 1
    s.at.work += 30 + 5 * count
    return count


@inlined
def _shortened(s: CountState, first: int, end: int, level: int) -> int:
    """Leave out states whose causes are all in the clause, and clear the marks. Gives the size."""
    words, kept = s.clause_words, first
    for i in range(first, end):
        x = words[i]
        needed = s.states[x].level == level or s.states[x].reason == DECIDED
        if not needed:
            for j in range(_causes(s, x)):
                cause = s.states[s.causes[j]]
                needed |= not cause.marked and cause.level != NONE
        if needed:
            words[i], words[kept] = words[kept], x
            kept += 1
    for i in range(first, end):
        s.states[words[i]].marked = 0
    return kept - first


@inlined
def _keep(s: CountState, clause: int) -> None:
    """Watch the two states that were removed last, and note that the very last is now forced."""
    at, words, first = s.at, s.clause_words, clause + STATES
    end = first + words[clause + SIZE]
    for front in range(first, min(first + 2, end)):
        for i in range(front + 1, end):
            if s.states[words[i]].removed_at > s.states[words[front]].removed_at:
                words[i], words[front] = words[front], words[i]
    watch(s, clause)
    words[clause + USED] = at.conflicts
    at.clause_words = end
    at.clauses += 1
    at.conflicts += 1
    at.lessons = min(at.lessons + 1, len(s.lessons))
    lesson = s.lessons[at.lessons - 1]
    lesson.clause, lesson.state = clause, words[first]
    lesson.guard = words[first + 1] if end > first + 1 else NONE


@inlined
def _decay(s: CountState) -> None:
    """Activities count in units of `bump`, so raising that lowers them all."""
    s.at.bump /= _DECAY
    if s.at.bump > 1e100:
        for v in range(len(s.variables)):
            s.variables[v].activity /= s.at.bump
        s.at.bump = 1.0
