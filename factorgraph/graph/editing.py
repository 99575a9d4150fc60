"""Removing, replacing and merging, on a graph's stores."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from factorgraph.errors import ModelError
from factorgraph.graph.factor_store import Constraint, FactorStore, Group
from factorgraph.graph.group_input import GroupTables, group_tables
from factorgraph.graph.kind_input import Contents, contents_of
from factorgraph.graph.table_input import factor_title
from factorgraph.graph.variable_store import VariableStore
from factorgraph.util.arrays import Column, Ints, Ragged, offsets, ranges
from factorgraph.util.checks import Blame, listing
from factorgraph.util.labels import as_states
from factorgraph.util.sets import unique


def remove(variables: VariableStore, factors: FactorStore, found: list[int | Group]) -> None:
    """Make each factor the constant 1, and each helper of a constraint a variable of one state."""
    ids: set[int] = set()
    for each in found:
        if isinstance(each, Group):
            ids.update(factors.members(each).tolist())
            if each.name is not None and factors.index.get(each.name) == each:
                del factors.index[each.name]
        else:
            ids.update(factors.constraints[each].ids if each in factors.constraints else [each])
    if groups := {each for each in found if isinstance(each, Group)}:
        factors.groups = [group for group in factors.groups if group not in groups]
    for id in ids:
        factors.removed[id] = factors.scope(id)
        factors.constraints.pop(id, None)
        factors.attrs.pop(id, None)
        if id in factors.names:
            del factors.index[factors.names.pop(id)]
    factors.hidden |= ids
    gone = np.fromiter(ids, np.int64, len(ids))
    touched = factors.scopes.take(gone).items
    _blank(factors, gone, variables.sizes.array)
    for id in ids:
        factors.kinds.pop(id, None)
    for v in touched.tolist():
        if variables.names[v] is None:
            variables.states[v] = as_states(1, "a helper")
            variables.sizes.array[v] = 1


def _blank(factors: FactorStore, ids: Ints, sizes: Ints) -> None:
    """Empty these factors' scopes, and free the tables that no other factor reads."""
    scopes, starts = factors.scopes, factors.starts.array
    stays = np.ones(len(factors), bool)
    stays[ids] = False
    unread = ids[~np.isin(starts[ids], starts[stays])]
    unread = unread[np.unique(starts[unread], return_index=True)[1]]
    kept = np.ones(factors.values.size, bool)
    kept[ranges(starts[unread], factors.cells(sizes)[unread])] = False
    factors.values = Column(np.append(factors.values.array[kept], 0.0))
    factors.starts = Column(np.where(stays, offsets(kept)[starts], factors.values.size - 1))
    factors.scope_ptr, factors.scope_items = map(Column, scopes.where(stays[scopes.owners()]))


def replacement(
    variables: VariableStore, factors: FactorStore, found: int | Group, table: Any, logs: bool
) -> GroupTables:
    """A user's new table or tables, checked."""
    if not isinstance(found, Group):
        scope = factors.scope(found)
        key = factors.names.get(found, found)
        with Blame(partial(factor_title, key, list(variables.named(scope)))):
            if factors.caption(found):
                raise ModelError("a constraint has no table to replace; remove it and add another")
            values, kind = contents_of(table, variables, scope, logs)
        return GroupTables(values, np.zeros(1, np.int64), None, False, {0: kind} if kind else {})
    ids = factors.members(found)
    new = group_tables(table, factors.scopes.take(ids), variables, logs, ids.tolist())
    if found.tied and not new.tied and len(ids):
        raise ModelError(f"a tied group takes one table of shape {found.shape}, not one each")
    if new.tied and not found.tied:
        starts = np.arange(len(ids)) * len(new.values)
        return new._replace(values=np.tile(new.values, len(ids)), starts=starts)
    return new


def replace(factors: FactorStore, found: int | Group, new: GroupTables) -> None:
    ids = factors.members(found) if isinstance(found, Group) else np.array([found])
    factors.set_tables(ids, new.starts, new.values, new.kinds)
    if not isinstance(found, Group):
        factors.untied.add(found)


def merge(
    variables: VariableStore,
    factors: FactorStore,
    more_variables: VariableStore,
    more: FactorStore,
    prefix: str,
) -> None:
    """Add the second pair of stores, which this uses up, to the first."""
    for name in more.index:
        if prefix + name in factors.index:
            raise ModelError(
                f"both graphs have a factor or group named {prefix + name!r}; "
                "remove one, or tell the second graph's apart with prefix="
            )
    numbers, orders = _merge_variables(variables, more_variables)
    if orders:
        _reorder_states(more, more_variables.sizes.array, orders)
    first = len(factors)
    scopes = Ragged(more.scopes.ptr, numbers[more.scopes.items])
    factors.add_all(scopes, more.starts.array, more.values.array, more.kinds)
    place = np.arange(first, len(factors) + 1)
    carry_notes(more, factors, place, prefix)

    def renumbered(scope: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(numbers[list(scope)].tolist())

    for kind, scope, ids in more.constraints.values():
        factors.add_constraint(Constraint(kind, renumbered(scope), _moved(ids, place)))
    factors.removed.update({first + id: renumbered(scope) for id, scope in more.removed.items()})
    factors.hidden.update(first + id for id in more.removed)
    factors.lineage = factors.lineage.joined(first, more.lineage, len(more))


def _merge_variables(ours: VariableStore, theirs: VariableStore) -> tuple[Ints, dict[int, Ints]]:
    """Our number for each of their variables; and where its labels differ in order, our order."""
    numbers, orders = [], {}
    names, all_states, index = list(ours.names), ours.states.copy(), ours.index
    for v, (name, states) in enumerate(zip(theirs.names, theirs.states, strict=True)):
        if (u := index.get(name)) is None:
            numbers.append(len(names))
            names.append(name)
            all_states.append(states)
            continue
        numbers.append(u)
        known = all_states[u]
        if known is not states and known.labels != states.labels:
            if known.index.keys() != states.index.keys():
                raise ModelError(
                    f"the variable {name!r} has the states {listing(known.labels)} in one graph "
                    f"and {listing(states.labels)} in the other"
                )
            orders[v] = np.array([states.index[label] for label in known.labels])
    ours.reset(names, all_states)
    for v, attrs in theirs.attrs.items():
        ours.attrs[numbers[v]] = attrs | ours.attrs.get(numbers[v], {})
    return np.array(numbers, np.int64), orders


def _reorder_states(factors: FactorStore, sizes: Ints, orders: dict[int, Ints]) -> None:
    """Permute the axes of these variables. Tied tables stay tied where they change alike."""
    scopes, made = factors.scopes, {}
    for id in unique(scopes.owners()[np.isin(scopes.items, list(orders))]).tolist():
        axes = [orders.get(v, np.arange(sizes[v])) for v in scopes.row(id).tolist()]
        key = (factors.starts.array[id], *(axis.tobytes() for axis in axes))
        if key not in made:
            if id in factors.kinds:
                logs, kind = Contents.of(factors.kinds[id].reordered(axes))
            else:
                logs, kind = factors.table(id, sizes)[np.ix_(*axes)].ravel(), None
            made[key] = factors.values.size, kind
            factors.values.extend(logs, len(logs))
        factors.starts.array[id], kind = made[key]
        if kind is not None:
            factors.kinds[id] = kind
    for group in factors.groups:
        if group.tied:
            ids = factors.members(group)
            starts = factors.starts.array[ids]
            factors.untied.update(ids[starts != starts[:1]].tolist())


def carry_notes(source: FactorStore, target: FactorStore, place: Ints, prefix: str) -> None:
    """Carry over names, attrs and groups, given that factor f has become `place[f]`."""
    for id, name in source.names.items():
        target.set_name(int(place[id]), prefix + name)
    for id in source.attrs.keys() - source.hidden:
        target.attrs[int(place[id])] = source.attrs[id]
    target.untied.update(place[list(source.untied - source.hidden)].tolist())
    for group in source.groups:
        new_name = None if group.name is None else prefix + group.name
        target.add_group(group._replace(ids=_moved(group.ids, place), name=new_name))


def _moved(ids: range, place: Ints) -> range:
    return range(place[ids.start], place[ids.stop])
