"""A dynamic model written out as one graph."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from factorgraph import FactorGraph
from factorgraph.graph.factor_graph import stores_to_edit, thawed
from factorgraph.graph.factor_store import FactorStore, Group
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.graph.variable_store import VariableStore
from factorgraph.models.dynamic.template import Template
from factorgraph.util.arrays import Ints, Ragged, offsets
from factorgraph.util.labels import Name
from factorgraph.util.room import check_room


def unrolled(template: Template, length: int) -> FactorGraph:
    """The variables go in the order of time. The first graph's factors keep their ids.

    For any length, the graph's `values` are those of the first graph and then those of the step.
    """
    first, step, previous, _ = template
    check_room(
        "the unrolled graph",
        "; filter() takes any number",
        variables=(length - 1) * max(len(step.sizes) - len(previous), 1),
        factors=(length - 1) * len(step.starts),
        edges=(length - 1) * len(step.scopes.items),
        states=(length - 1) * int(step.offsets[-1]),
        items=(length - 1) * 3 * (len(step.factors.attrs) + len(step.factors.constraints)),
    )
    graph = thawed(first).copy()
    graph.attrs.pop("grid", None)
    variables, factors = stores_to_edit(graph)
    numbers = _add_variables(variables, step, previous, length)
    factors.values.extend(step.values, len(step.values))
    _free_names(factors, step.factors)
    for f, v in first.children.items():
        factors.attrs[f]["child"] = variables.names[v]
    for ids, name in _tied_sets(step):
        start = len(factors)
        _repeat(factors, step, ids, numbers)
        shape = tuple(step.sizes[step.scopes.row(ids[0])].tolist())
        factors.add_group(Group(range(start, len(factors)), shape, True, name))
        _copy_notes(variables, factors, step, ids, numbers, start)
    for constraint in step.factors.constraints.values():
        start, ids = len(factors), np.array(constraint.ids)
        _repeat(factors, step, ids, numbers)
        for t, scope in enumerate(numbers[:, list(constraint.scope)].tolist(), start=1):
            own = range(start + (t - 1) * len(ids), start + t * len(ids))
            factors.add_constraint(constraint._replace(scope=tuple(scope), ids=own))
            if name := step.factors.names.get(constraint.ids.start):
                factors.check_name(f"{name} at {t}")
                factors.set_name(own.start, f"{name} at {t}")
        _copy_notes(variables, factors, step, ids, numbers, start)
    return graph


def _add_variables(
    store: VariableStore, step: FrozenGraph, previous: Mapping[Name, Name], length: int
) -> Ints:
    """Returns (length - 1, the step's variables): what each of those is at each time from 1."""
    theirs = step.variables
    present = [v for v, name in enumerate(theirs.names) if name not in previous]
    numbers = np.empty((length - 1, len(theirs.names)), np.int64)
    count = (length - 1) * len(present)
    numbers[:, present] = len(store.names) + np.arange(count).reshape(length - 1, len(present))
    for past, name in previous.items():
        earlier = np.append(store.index[name], numbers[:, theirs.index[name]])
        numbers[:, theirs.index[past]] = earlier[:-1]
    slices = [store.names, *[theirs.named(present)] * (length - 1)]
    store.reset(
        [None if name is None else (name, t) for t, names in enumerate(slices) for name in names],
        store.states + [theirs.states[v] for v in present] * (length - 1),
    )
    for v in filter(theirs.attrs.get, present):
        store.attrs |= {u: copy.deepcopy(theirs.attrs[v]) for u in numbers[:, v].tolist()}
    return numbers


def _free_names(factors: FactorStore, step: FactorStore) -> None:
    """Rename those of the first graph's factors and groups that the step's would clash with."""
    for name in [name for name in factors.index if name in step.index]:
        found, new = factors.index.pop(name), f"{name} at 0"
        factors.check_name(new)
        step.check_name(new)
        if isinstance(found, Group):
            factors.index[new] = factors.groups[factors.groups.index(found)] = found._replace(
                name=new
            )
        else:
            factors.set_name(found, new)


def _tied_sets(step: FrozenGraph) -> Iterator[tuple[Ints, str | None]]:
    """The step's tied groups and its other factors, but for the parts of constraints."""
    store = step.factors
    ties = {
        int(ids[0]): (ids, group.name)
        for group in store.groups
        if group.tied and len(ids := store.members(group))
    }
    taken = {f for ids, _ in ties.values() for f in ids.tolist()}
    for f in range(len(store)):
        if f in ties:
            yield ties[f]
        elif f not in taken and f not in store.hidden and f not in store.constraints:
            yield np.array([f]), store.names.get(f)


def _repeat(factors: FactorStore, step: FrozenGraph, ids: Ints, numbers: Ints) -> None:
    """Add these factors for each time in turn, on the step's tables."""
    scopes, times = step.scopes.take(ids), len(numbers)
    if not times:
        return
    kind: Any = step.factors.kinds.get(int(ids[0]))
    factors.add_all(
        Ragged(offsets(np.tile(scopes.lengths(), times)), numbers[:, scopes.items].ravel()),
        np.tile(step.starts[ids] - len(step.values), times),  # counted from the end of the values
        np.empty(0),
        dict.fromkeys(range(times * len(ids)), kind) if kind else {},
    )


def _copy_notes(
    variables: VariableStore,
    factors: FactorStore,
    step: FrozenGraph,
    ids: Ints,
    numbers: Ints,
    start: int,
) -> None:
    for i, f in enumerate(ids.tolist()):
        if notes := step.factors.attrs.get(f):
            rest = {
                key: note for key, note in notes.items() if key != "child" or f not in step.children
            }
            for t, row in enumerate(numbers):
                own = factors.attrs[start + t * len(ids) + i] = copy.deepcopy(rest) if rest else {}
                if f in step.children:
                    own["child"] = variables.names[row[step.children[f]]]
