"""The sum over all assignments, by branching, splitting into components and caching those.

    Z(component) = sum over the states x of one variable of
                   (the weight of all that x fixes) * (the product of Z(part) over the parts left)

The method is that of Cachet (Sang et al., 2004), on tables instead of clauses. The recursion is a
stack of frames, and each step below names the next.
"""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.counting.branching import choose
from factorgraph.kernels.counting.cache import look_up, store, take_back
from factorgraph.kernels.counting.clauses import STATES, apply_lessons
from factorgraph.kernels.counting.components import split
from factorgraph.kernels.counting.domains import DECIDED, fix
from factorgraph.kernels.counting.learning import learn
from factorgraph.kernels.counting.probing import begin_probe, judge_probe
from factorgraph.kernels.counting.propagation import CONFLICT, NEEDS_MOVE, propagate, supply_move
from factorgraph.kernels.counting.remainder import absorb_changes, absorb_removals, undo_frame
from factorgraph.kernels.counting.residuals import SLOTS
from factorgraph.kernels.counting.shortening import begin_trial, judge_trial
from factorgraph.kernels.counting.state import NONE, TRYING_ROW, TRYING_STATE, CountState, Record
from factorgraph.kernels.jit import inlined, kernel

PROPAGATE, _BEGIN, _LEARN, SPLIT, _DESCEND, _END, _RETURN, AT_ROOT, DONE = range(9)


@kernel
def advance(s: CountState) -> None:
    """Take steps until it is time to pause, an array has to grow, or priorities are needed."""
    at = s.at
    while at.step < AT_ROOT and at.work < at.pause and _has_room(s):
        frame, step = s.frames[at.depth], at.step
        at.work += 15
        if at.wanted_use != NONE:
            supply_move(s)
            at.wanted_use = NONE
        elif step == _BEGIN:
            at.step = _begin_branch(s, frame)
        elif step == PROPAGATE:
            at.step = _propagate(s, frame)
        elif step == _LEARN:
            learn(s)
            frame.product, at.step = -np.inf, _END
        elif step == SPLIT:
            at.step = _split(s, frame)
        elif step == _DESCEND:
            at.step = _descend(s, frame)
        elif step == _END:
            at.step = _end_branch(s, frame)
        else:
            at.step = _return(s, frame)


@inlined
def _has_room(s: CountState) -> bool:
    """Whether there is room for all that one step can add."""
    at, variables, states = s.at, len(s.variables), len(s.states)
    kept = at.keeps_nodes * (variables + states)
    return bool(
        at.wanted <= len(s.words)
        and at.members + variables <= len(s.members)
        and at.clause_words + STATES + states <= len(s.clause_words)
        and at.clauses <= at.most_clauses
        and at.entries + at.keeps_nodes * variables < len(s.entries)
        and at.branches + kept < len(s.branches)
        and at.items + kept < len(s.items)
    )


@inlined
def _begin_branch(s: CountState, frame: Record) -> int:
    frame.product, frame.decided, frame.unsolved = 0.0, 0, 0
    return PROPAGATE if apply_lessons(s, s.components[frame.component].label) else _LEARN


@inlined
def _propagate(s: CountState, frame: Record) -> int:
    """A branch propagates twice: what has been learned, and then its decision.

    At the root, probes and trials for shortening come in between.
    """
    outcome = propagate(s, frame)
    if outcome == NEEDS_MOVE:
        return PROPAGATE
    if s.at.probing == TRYING_ROW:
        judge_trial(s, frame, outcome == CONFLICT)
        return PROPAGATE
    if s.at.probing == TRYING_STATE:
        judge_probe(s, frame, outcome == CONFLICT)
        return PROPAGATE
    if outcome == CONFLICT:
        return _LEARN
    if s.at.probes_left > 0:
        begin_probe(s)
        return PROPAGATE
    if s.at.trials_left > 0:
        return PROPAGATE if begin_trial(s) else _LEARN
    if frame.decided:
        absorb_removals(s, frame)
        return SPLIT
    return _decide(s, frame)


@inlined
def _decide(s: CountState, frame: Record) -> int:
    """Give the frame's variable its next possible state."""
    at, variable = s.at, s.variables[frame.variable]
    for x in range(frame.next_state, variable.first + variable.states):
        if s.states[x].removed_at == NONE:
            frame.next_state, frame.decided = x + 1, 1
            at.decisions += 1
            if variable.left > 1:
                at.level = at.trail
                fix(at, s.variables, s.states, s.trail, x, DECIDED)
            return PROPAGATE
    frame.product = -np.inf
    return _END


@inlined
def _split(s: CountState, frame: Record) -> int:
    """Find the parts, and multiply by those whose values are at hand."""
    at = s.at
    if not absorb_changes(s, frame):
        return SPLIT
    if not at.started:
        return AT_ROOT
    split(s, s.components[frame.component])
    for c in range(frame.first_child, at.components):
        part = s.components[c]
        if part.count == 1 and not at.keeps_nodes:
            part.entry = 0
            frame.product += _sum_of_one(s, part)[0]
            continue
        at.work += 60
        part.entry = look_up(s.entries, s.buckets, part.low, part.high)
        if part.entry == NONE and part.count == 1:
            value, last_branch = _sum_of_one(s, part)
            part.entry = store(s, part.low, part.high, value, last_branch)
        if part.entry == NONE:
            frame.unsolved += 1
        else:
            frame.product += s.entries[part.entry].value
    frame.next_child, frame.inferences = frame.first_child, at.inferences
    frame.entries, frame.branches, frame.items = at.entries, at.branches, at.items
    return _DESCEND


@inlined
def _sum_of_one(s: CountState, part: Record) -> tuple[float, int]:
    """The value of a component of one variable, and the last of its branches that are kept."""
    at, variable = s.at, s.variables[s.members[part.first]]
    total, last_branch = -np.inf, NONE
    end_use = variable.end_use if variable.degree else variable.first_use
    at.work += variable.left * (15 + 2 * (end_use - variable.first_use))
    for x in range(variable.first, variable.first + variable.states):
        if s.states[x].removed_at != NONE:
            continue
        weight = s.unary[x]
        for u in range(variable.first_use, end_use):
            table = s.tables[s.uses[u].table]
            if table.axes >> s.uses[u].axis & 1:
                weight += s.cells[table.residual + SLOTS + table.slots + x - variable.first]
        total = _log_add(total, weight)
        if at.keeps_nodes:
            s.items[at.items] = x
            last_branch = _add_branch(s, at.items + 1, weight, last_branch)
    return total, last_branch


@inlined
def _descend(s: CountState, frame: Record) -> int:
    """Open a frame for the next part that is not solved."""
    at = s.at
    while frame.next_child < at.components and s.components[frame.next_child].entry != NONE:
        frame.next_child += 1
    if frame.next_child == at.components or frame.product == -np.inf:
        return _END
    at.depth += 1
    child = s.frames[at.depth]
    child.component, child.variable = frame.next_child, choose(s, frame.next_child)
    child.next_state = s.variables[child.variable].first
    child.total, child.last_branch, child.level = -np.inf, NONE, at.level
    child.trail, child.changes, child.members = at.trail, at.changes, at.members
    child.first_child = at.components
    return _BEGIN


@inlined
def _end_branch(s: CountState, frame: Record) -> int:
    at = s.at
    if frame.product > -np.inf:
        frame.total = _log_add(frame.total, frame.product)
        if at.keeps_nodes:
            _keep_branch(s, frame)
    elif frame.unsolved > 1 and at.inferences > frame.inferences:
        # While one part has no solution, learned clauses can prune solutions of the others. So
        # all that was cached under this branch may be too small.
        take_back(s, frame.entries)
        at.branches, at.items = frame.branches, frame.items
    if not at.depth:
        return DONE
    _undo_branch(s, frame)
    variable = s.variables[frame.variable]
    if frame.decided and frame.next_state < variable.first + variable.states:
        return _BEGIN
    return _RETURN


@inlined
def _undo_branch(s: CountState, frame: Record) -> None:
    at = s.at
    undo_frame(s, frame)
    for i in range(frame.members, at.members):
        s.variables[s.members[i]].owner = s.components[frame.component].label
    at.members, at.components, at.level = frame.members, frame.first_child, frame.level


@inlined
def _return(s: CountState, frame: Record) -> int:
    component = s.components[frame.component]
    component.entry = store(s, component.low, component.high, frame.total, frame.last_branch)
    s.at.depth -= 1
    s.frames[s.at.depth].product += frame.total
    return _DESCEND


@inlined
def _keep_branch(s: CountState, frame: Record) -> None:
    end = s.at.items
    for i in range(frame.trail, s.at.trail):
        variable = s.variables[s.states[s.trail[i]].variable]
        if variable.fixed_at == i:
            s.items[end] = variable.value
            end += 1
    for c in range(frame.first_child, s.at.components):
        s.items[end] = ~s.components[c].entry
        end += 1
    frame.last_branch = _add_branch(s, end, frame.product, frame.last_branch)


@inlined
def _add_branch(s: CountState, end: int, weight: float, previous: int) -> int:
    at = s.at
    branch = s.branches[at.branches]
    branch.first, branch.end, branch.weight, branch.previous = at.items, end, weight, previous
    at.work += 20 + 5 * (end - at.items)
    at.items = end
    at.branches += 1
    return int(at.branches - 1)


@inlined
def _log_add(a: float, b: float) -> float:
    """log(exp(a) + exp(b)), where b is finite."""
    return b if a == -np.inf else float(max(a, b) + np.log1p(np.exp(-abs(a - b))))
