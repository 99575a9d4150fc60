"""pgmpy's DynamicBayesianNetwork, which is one network on the nodes (name, 0) and (name, 1).

Its two slices have the same variables, and the same arrows within them. Its keys are tuples or
DynamicNodes, which compare equal; here they are all tuples.

This module imports `models`, and so Numba. It is imported only once a dynamic model is met.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from factorgraph.errors import ModelError, warn
from factorgraph.graph.factor_graph import FactorGraph
from factorgraph.graph.network import directed_cycle
from factorgraph.interop.common import add_conditional, as_network, check_families, package
from factorgraph.interop.pgmpy_tables import aligned, as_cpd, check_is_table
from factorgraph.io.writing.network import families, flaw_of
from factorgraph.models.dynamic.model import Dynamic
from factorgraph.util.arrays import Floats
from factorgraph.util.checks import listing
from factorgraph.util.labels import Label, Name
from factorgraph.util.room import check_room

Node: TypeAlias = tuple[Name, int]


class _Cpd(NamedTuple):
    """The `scope` starts with the child. `labels` may lack a parent, as pgmpy's own copies do."""

    scope: list[Node]
    labels: dict[Node, list[Label]]
    values: Floats

    def at(self, time: int) -> _Cpd:
        """The same table in another slice, if it has no parent in the past."""
        labels = {(name, time): own for (name, _), own in self.labels.items()}
        return _Cpd([(name, time) for name, _ in self.scope], labels, self.values)


def from_dynamic_network(model: Any) -> Dynamic:
    names = list(dict.fromkeys(name for name, _ in model.nodes))
    given = _given_tables(model)
    cpds = {(name, t): _cpd_at(model, given, (name, t)) for t in (0, 1) for name in names}
    lagged = {name for (_, t), cpd in cpds.items() for name, time in cpd.scope if time < t}
    pasts = _past_names([name for name in names if name in lagged], names)
    states = _states(cpds, pasts)
    tables = {node: _table(cpd, states) for node, cpd in cpds.items()}
    for name in names:
        _mind_swapped_parents(name, cpds[name, 0], cpds[name, 1])

    first, step = FactorGraph(), FactorGraph()
    for name, past in pasts.items():
        step.add_variable(past, states[name, 0])
    for t, graph in enumerate([first, step]):
        for name in names:
            graph.add_variable(name, states[name, t])
        for name in names:
            parents = [each if time == t else pasts[each] for each, time in cpds[name, t].scope[1:]]
            add_conditional(graph, parents, name, tables[name, t])
    return Dynamic(first, step, {past: name for name, past in pasts.items()})


def _given_tables(model: Any) -> dict[Node, _Cpd]:
    """`fit` and `add_cpds` put a node's new table after its old one, and leave both."""
    given: dict[Node, _Cpd] = {}
    repeats: dict[Node, None] = {}
    for cpd in model.cpds:
        check_is_table(cpd)
        scope = [(name, t) for name, t in cpd.variables]
        labels = {node: list(cpd.state_names[node]) for node in scope if node in cpd.state_names}
        if scope[0] in given:
            repeats[scope[0]] = None
        given[scope[0]] = _Cpd(scope, labels, np.asarray(cpd.values, np.float64))
    if repeats:
        warn(
            f"the model has several tables for {listing(repeats)}; the last is read, as by pgmpy's "
            "simulate, but its get_cpds and its inference take the first"
        )
    return given


def _cpd_at(model: Any, given: Mapping[Node, _Cpd], node: Node) -> _Cpd:
    """A node's own table, or else the other slice's if neither has a parent in the past.

    pgmpy has no node at the time 1 for a variable that no arrow within or into that slice touches.
    """
    name, t = node
    arrows = [(each, time) for each, time in model.predecessors(node)] if node in model else []
    if node in given:
        if set(parents := given[node].scope[1:]) != set(arrows):
            raise ModelError(
                f"the table of {node!r} has the parents [{listing(parents)}], but its arrows come "
                f"from [{listing(arrows)}]"
            )
        return given[node]
    twin = given.get((name, 1 - t))
    if twin is None or set(twin.scope[1:]) != {(each, time + 1 - 2 * t) for each, time in arrows}:
        raise ModelError(f"{node!r} has no table; fit the model, or add its tables, first")
    return twin.at(t)


def _past_names(lagged: list[Name], names: list[Name]) -> dict[Name, Name]:
    """For "z" it is "z_before", with as many underscores after it as make it new."""
    taken, pasts = set(names), {}
    for name in lagged:
        past: Any = f"{name}_before"
        while past in taken:
            past += "_"
        taken.add(past)
        pasts[name] = past
    return pasts


def _states(cpds: Mapping[Node, _Cpd], pasts: Mapping[Name, Name]) -> dict[Node, list[Label]]:
    """Those of each node's own table. If both slices have the same, the first gives the order."""
    states = {
        node: cpd.labels.get(node, list(range(len(cpd.values)))) for node, cpd in cpds.items()
    }
    for name in (name for name, t in cpds if t == 0):
        if set(states[name, 0]) == set(states[name, 1]):
            states[name, 1] = states[name, 0]
        elif name in pasts:
            raise ModelError(
                f"{name!r} has the states {listing(states[name, 0])} at the time 0, and "
                f"{listing(states[name, 1])} at the time 1, so the step can't be repeated; give "
                "both tables the same state_names, or fit to data with each state at both times"
            )
    return states


def _table(cpd: _Cpd, states: Mapping[Node, list[Label]]) -> Floats:
    """On the parents and then the child, with each axis in the order of its states."""
    labels = {node: cpd.labels.get(node, states[node]) for node in cpd.scope}
    if (shape := tuple(map(len, labels.values()))) != cpd.values.shape:
        raise ModelError(
            f"the table on [{listing(cpd.scope)}] has the shape {cpd.values.shape}, but their "
            f"states need {shape}; if initialize_initial_state made it, leave that call out"
        )
    return np.moveaxis(aligned(cpd.values, cpd.scope, labels, states), 0, -1)


def _mind_swapped_parents(name: Name, early: _Cpd, late: _Cpd) -> None:
    """`initialize_initial_state` copies the numbers, but lists the parents as their arrows came."""
    scope = early.at(1).scope
    if set(scope) != set(late.scope) or not np.array_equal(early.values, late.values):
        return
    if not np.array_equal(early.values, late.values.transpose([*map(late.scope.index, scope)])):
        warn(
            f"the two tables of {name!r} have the same numbers with the parents in other orders, "
            "so they differ; if initialize_initial_state made one of them, leave that call out"
        )


def to_dynamic_network(dynamic: Dynamic) -> Any:
    """An arrow that only one slice has goes into both. The other's table ignores that parent."""
    network = _two_slices(dynamic)
    check_families(found := families(network))
    nodes: list[Any] = list(network.variables)
    own = {node: [nodes[v] for v in each.parents] for node, each in zip(nodes, found, strict=True)}
    parents = _with_like_arrows(own)
    sizes = {node: len(network.variables[node].states) for node in nodes}
    shapes = {node: [sizes[each] for each in [*parents[node], node]] for node in nodes}
    check_room("the tables of this network", cells=sum(map(math.prod, shapes.values())))

    theirs = package("pgmpy.models.DynamicBayesianNetwork")
    model = theirs.DynamicBayesianNetwork()
    for node in nodes:  # Its own add_node adds only to the slice 0.
        package("pgmpy.base").DAG.add_node(model, theirs.DynamicNode(*node))
    for node, family in zip(nodes, found, strict=True):
        model.add_edges_from([(parent, node) for parent in parents[node]])
        ignored = tuple(range(len(own[node]), len(parents[node])))
        table = np.broadcast_to(np.expand_dims(family.table(), ignored), shapes[node])
        model.cpds.append(as_cpd(network, parents[node], node, table))
    return model


def _two_slices(dynamic: Dynamic) -> FactorGraph:
    """If the first graph is a network and so is this, then no arrow points back in time."""
    if flaw := flaw_of(dynamic.first):
        raise _unfit(f"its first graph is no Bayesian network: {flaw}")
    network = dynamic.unroll(2)
    if flaw := flaw_of(network):
        raise _unfit(f"its first two times are no Bayesian network: {flaw}")
    nodes: list[Any] = list(network.variables)
    if lone := [name for name, t in nodes if (name, 1 - t) not in network.variables]:
        raise _unfit(f"only one of its first graph and its step has {listing(lone)}")
    if as_network(network) is not network:
        raise _unfit("it has a constraint that is too wide for one table")
    return network


def _with_like_arrows(own: Mapping[Node, list[Node]]) -> dict[Node, list[Node]]:
    """Each node's own parents, and then those that it has only within the other slice."""
    parents = {}
    for name, t in own:
        mirrored = [(each, t) for each, time in own[name, 1 - t] if time != t]
        parents[name, t] = list(dict.fromkeys(own[name, t] + mirrored))
    if cycle := directed_cycle(parents):
        raise _unfit(
            "both times must have the same arrows, and those of its first graph and its step "
            f"together make the cycle {listing(name for name, _ in cycle)}"
        )
    return parents


def _unfit(reason: str) -> ModelError:
    return ModelError(
        f"pgmpy's DynamicBayesianNetwork can't hold this model, since {reason}; for T times, use "
        "to_pgmpy(model.unroll(T))"
    )
