"""Splitting what is left of a component into connected parts.

Each part holds a variable next to a change. Groups grow from all of those at once, breadth first,
and merge when they meet. When only one can still grow, it is the rest of the component, and its
key is what the others leave (after Even and Shiloach, 1981). So the largest part is seldom walked.
"""

from __future__ import annotations

from factorgraph.kernels.counting.cache import state_key, table_key
from factorgraph.kernels.counting.state import NONE, CountState, Record
from factorgraph.kernels.jit import inlined
from factorgraph.util.arrays import Records


@inlined
def split(s: CountState, parent: Record) -> None:
    """Push the parts on the stack of components."""
    at, first_part = s.at, s.at.components
    _seed(s)
    _grow(s)
    _list_closed_groups(s)
    for c in range(first_part, at.components):
        part = s.components[c]
        _find_key(s, part)
        at.low -= part.low
        at.high -= part.high
    if at.count:
        rest = s.components[at.components]
        at.components += 1
        rest.low, rest.high, rest.count = at.low, at.high, at.count
        rest.first, rest.end, rest.label = parent.first, parent.end, parent.label


@inlined
def _seed(s: CountState) -> None:
    count = 0
    for i in range(s.at.queue):
        variable = s.variables[s.queue[i]]
        if variable.owner != NONE:
            group = s.groups[count]
            group.parent, group.waiting, group.count, group.component = count, 1, 1, NONE
            s.queue[count], variable.group = s.queue[i], count
            count += 1
    s.at.queue = count


@inlined
def _grow(s: CountState) -> None:
    """Leaves in `at.count` the size of the group that is still open, if any."""
    at, groups, now = s.at, s.groups, s.at.stamp
    done, end, open_groups, work = 0, at.queue, at.queue, 0
    while open_groups > 1 or (open_groups and (at.count == 1 or not at.depth)):
        v = s.queue[done]
        done += 1
        variable = s.variables[v]
        g = _root(groups, variable.group)
        group = groups[g]
        work += 15 + 2 * (variable.end_use - variable.first_use)
        for u in range(variable.first_use, variable.end_use):
            use = s.uses[u]
            table = s.tables[use.table]
            if not table.axes >> use.axis & 1 or table.seen_in == now:
                continue
            table.seen_in = now
            axes, place = table.axes ^ 1 << use.axis, table.first
            while axes:
                work += 4
                if axes & 1:
                    other = s.variables[s.scopes[place]]
                    if other.seen_in != now:
                        other.seen_in, other.group = now, g
                        s.queue[end] = s.scopes[place]
                        end += 1
                        group.waiting += 1
                        group.count += 1
                    elif other.group != g:
                        h, other.group = _root(groups, other.group), g
                        if h != g:
                            groups[h].parent = g
                            group.waiting += groups[h].waiting
                            group.count += groups[h].count
                            open_groups -= 1
                axes, place = axes >> 1, place + 1
        group.waiting -= 1
        if not group.waiting:
            open_groups -= 1
            at.count -= group.count
    at.queue = done
    at.work += work


@inlined
def _root(groups: Records, g: int) -> int:
    while groups[g].parent != g:
        groups[g].parent = groups[groups[g].parent].parent
        g = groups[g].parent
    return g


@inlined
def _list_closed_groups(s: CountState) -> None:
    at = s.at
    for i in range(at.queue):
        variable = s.variables[s.queue[i]]
        group = s.groups[_root(s.groups, variable.group)]
        if group.waiting:
            continue
        if group.component == NONE:
            part = s.components[at.components]
            part.first = part.end = at.members
            part.count, part.label, group.component = group.count, at.components, at.components
            at.members += group.count
            at.components += 1
        part = s.components[group.component]
        s.members[part.end], variable.owner = s.queue[i], part.label
        part.end += 1


@inlined
def _find_key(s: CountState, part: Record) -> None:
    part.low = part.high = 0
    for i in range(part.first, part.end):
        variable = s.variables[s.members[i]]
        s.at.work += 10 + 3 * (variable.states + variable.end_use - variable.first_use)
        for x in range(variable.first, variable.first + variable.states):
            if s.states[x].removed_at == NONE:
                low, high = state_key(x)
                part.low += low
                part.high += high
        if not variable.degree:
            continue
        for u in range(variable.first_use, variable.end_use):
            use = s.uses[u]
            table = s.tables[use.table]
            if table.axes >> use.axis == 1:  # a table is counted at its last axis
                low, high = table_key(use.table, table.residual)
                part.low += low
                part.high += high
