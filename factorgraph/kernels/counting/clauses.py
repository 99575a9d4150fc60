"""The store of learned clauses, each watched at two states (Moskewicz et al., Chaff, 2001).

A clause lists states, of which every assignment with weight has at least one. Clauses follow from
the model, so they only prune: they are no part of components or keys, and any may be forgotten.
They force states in the current component only.
"""

from __future__ import annotations

from factorgraph.kernels.counting.domains import fix
from factorgraph.kernels.counting.state import NONE, CountState
from factorgraph.kernels.jit import inlined, kernel

# The words of a clause. Its first two states are watched, and NEXT and NEXT + 1 go on with their
# lists of watchers. USED is the last conflict in which it took part.
SIZE, USED, NEXT, STATES = 0, 1, 2, 4
FIRST_CLAUSE = 1  # so that 0 can end a list

_SHORT = 3  # clauses of this size are kept whether used or not


@inlined
def watch(s: CountState, clause: int) -> None:
    words = s.clause_words
    if words[clause + SIZE] > 1:
        for side in range(2):
            state = s.states[words[clause + STATES + side]]
            words[clause + NEXT + side] = state.watcher
            state.watcher = clause


@inlined
def visit_watchers(s: CountState, x: int, label: int) -> bool:
    """Find other states to watch now that x is removed. Returns False at a conflict."""
    words, states = s.clause_words, s.states
    clause, link = states[x].watcher, 0  # `link` is the word that points at the clause
    while clause:
        side = 0 if words[clause + STATES] == x else 1
        following, other = words[clause + NEXT + side], words[clause + STATES + 1 - side]
        s.at.work += 25
        if states[other].removed_at != NONE or s.variables[states[other].variable].left > 1:
            i, end = clause + STATES + 2, clause + STATES + words[clause + SIZE]
            while i < end and states[words[i]].removed_at != NONE:
                i += 1
            s.at.work += i - clause
            if i < end:
                state = states[words[i]]
                words[clause + STATES + side], words[i] = words[i], x
                words[clause + NEXT + side], state.watcher = state.watcher, clause
                if link:
                    words[link] = following
                else:
                    states[x].watcher = following
                clause = following
                continue
            if not _force(s, clause, other, label):
                return False
        link, clause = clause + NEXT + side, following
    return True


@inlined
def apply_lessons(s: CountState, label: int) -> bool:
    """Force what recent clauses imply, which their watches miss after a backtrack."""
    kept, consistent = 0, True
    s.at.work += 5 * s.at.lessons
    for i in range(s.at.lessons):
        clause, x, guard = s.lessons[i].clause, s.lessons[i].state, s.lessons[i].guard
        if guard == NONE or s.states[guard].removed_at != NONE:
            lesson = s.lessons[kept]
            lesson.clause, lesson.state, lesson.guard = clause, x, guard
            kept += 1
    s.at.lessons = kept
    while consistent and kept:
        kept -= 1
        consistent = _force(s, s.lessons[kept].clause, s.lessons[kept].state, label)
    return consistent


@inlined
def _force(s: CountState, clause: int, x: int, label: int) -> bool:
    """All states of the clause but x are removed. Returns False if x is too."""
    if s.states[x].removed_at != NONE:
        s.at.conflict = ~clause
        s.at.inferences += 1
        return False
    variable = s.variables[s.states[x].variable]
    if variable.left > 1 and variable.owner == label:
        fix(s.at, s.variables, s.states, s.trail, x, ~clause)
        s.at.inferences += 1
    return True


@kernel
def forget(s: CountState, unused_since: int) -> None:
    """Drop the clauses that no conflict has used since that one, unless they are reasons."""
    at, words = s.at, s.clause_words
    for x in range(len(s.states)):
        s.states[x].watcher = 0
    for i in range(at.trail):
        if s.states[s.trail[i]].reason < NONE:
            words[~s.states[s.trail[i]].reason + USED] = at.conflicts
    old, new, at.clauses, at.lessons = FIRST_CLAUSE, FIRST_CLAUSE, 0, 0
    while old < at.clause_words:
        size = words[old + SIZE]
        age = unused_since - words[old + USED]
        if age <= 0 or (size <= _SHORT and 2 * at.clauses < at.most_clauses):
            for i in range(STATES + size):
                words[new + i] = words[old + i]
            _readdress(s, old, new)
            watch(s, new)
            new += STATES + size
            at.clauses += 1
        old += STATES + size
    at.work += 4 * at.clause_words
    at.clause_words = new


@inlined
def _readdress(s: CountState, old: int, new: int) -> None:
    """Tell the states that a clause has removed of its new place."""
    for i in range(new + STATES, new + STATES + s.clause_words[new + SIZE]):
        variable = s.variables[s.states[s.clause_words[i]].variable]
        if variable.value == s.clause_words[i]:
            for x in range(variable.first, variable.first + variable.states):
                if s.states[x].reason == ~old:
                    s.states[x].reason = ~new
