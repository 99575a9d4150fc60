"""Choosing the variable to branch on.

As in sharpSAT-TD (Korhonen and Järvisalo, 2021), the score adds a fixed priority, which comes from
a tree decomposition, to the variable's degree and its activity in recent conflicts. Only the
`window` variables of highest priority compete, so a choice costs the same in any large component.
"""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.counting.state import NONE, CountState, Record
from factorgraph.kernels.jit import inlined


@inlined
def choose(s: CountState, c: int) -> int:
    at, component = s.at, s.components[c]
    if component.label == c and component.count > at.window:  # other lists are inherited, in order
        _sort_by_priority(s, component.first, component.end)
    while not _belongs(s.variables[s.members[component.first]], component):
        component.first += 1
    if component.end - component.first > 2 * component.count:
        _copy_list(s, component)
    best, best_score = NONE, -np.inf
    wanted, i = min(at.window, component.count), component.first
    activity_weight = at.activity_weight / at.bump
    while wanted:
        variable = s.variables[s.members[i]]
        if _belongs(variable, component):
            wanted -= 1
            urgency = at.degree_weight * variable.degree + activity_weight * variable.activity
            score = variable.priority + urgency / (variable.left - 1)
            if score > best_score:
                best, best_score = s.members[i], score
        i += 1
    at.work += 50 + 4 * (i - component.first)
    return best


@inlined
def _belongs(variable: Record, component: Record) -> bool:
    return bool(variable.owner == component.label and variable.fixed_at == NONE)


@inlined
def _copy_list(s: CountState, component: Record) -> None:
    """Give a component a list of its own, without the variables that it has lost."""
    first, i = s.at.members, component.first
    while s.at.members < first + component.count:
        if _belongs(s.variables[s.members[i]], component):
            s.members[s.at.members] = s.members[i]
            s.at.members += 1
        i += 1
    s.at.work += 3 * (i - component.first)
    component.first, component.end = first, s.at.members


@inlined
def _sort_by_priority(s: CountState, first: int, end: int) -> None:
    """Shell's sort, highest first."""
    members, gap = s.members, end - first
    while gap > 1:
        gap = max(gap * 5 // 11, 1)
        s.at.work += 10 * (end - first)
        for i in range(first + gap, end):
            v, j = members[i], i
            priority = s.variables[v].priority
            while j >= first + gap and s.variables[members[j - gap]].priority < priority:
                members[j] = members[j - gap]
                j -= gap
            members[j] = v
