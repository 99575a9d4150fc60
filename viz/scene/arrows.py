"""Finds the conditional tables of a scene, which are drawn with an arrow to their child."""

from __future__ import annotations

from collections.abc import Container
from typing import Any

from factorgraph import Factor, FactorGraph
from factorgraph.graph.factor_graph import frozen_graph
from factorgraph.graph.network import Structure, structure_of
from factorgraph.util.labels import as_tuples
from factorgraph.viz.scene.scene import Scene


def direct(scene: Scene, graph: FactorGraph) -> None:
    """Give each table its child: the one in its attrs, or the one that its numbers show."""
    for id, node in scene.factors.items():
        child_name = child_of(graph.factor(id))
        node.child = next((v for v in node.neighbours if v.key == child_name), None)
    # A constraint marks its own output, which says nothing about the tables that have no mark.
    wide = [node for node in scene.factors.values() if len(node.neighbours) > 1]
    marked = [node.child and not graph.factor(node.key).constraint for node in wide]
    if "window" in graph.attrs or all(marked):
        return
    frozen = frozen_graph(graph)
    structure = structure_of(frozen)
    if structure.flaw and any(marked):
        return
    tables = _within(structure, frozen.children) if structure.flaw else structure.table_of
    for v, id in tables.items():
        if id in scene.factors and id not in structure.constraint_of:
            scene.factors[id].child = scene.variables[frozen.variables.names[v]]


def child_of(factor: Factor) -> Any:
    """The name in its attrs, if any."""
    return as_tuples(factor.attrs.get("child"))


def _within(structure: Structure, marked: Container[int]) -> dict[int, int]:
    """Variable -> its table, if the graph is a network with likelihoods or other factors added.

    The tables that are conditional along no axis are left out first, then the spare unary ones, and
    then the constraints.
    """
    scopes = structure.scopes
    for v, tables in structure.around.items():  # most Markov fields fail at their first variable
        likeliest_first = sorted(tables, key=lambda f: scopes[f][-1] != v)
        if not any(structure.is_table_of(f, v) for f in likeliest_first):
            return {}
    children = {}  # table -> the last of its variables over which it sums to 1
    for f, scope in enumerate(scopes):
        for v in reversed(scope):
            if structure.is_table_of(f, v):
                children[f] = v
                break

    def without_spare_priors(tables: set[int]) -> set[int]:
        wide = {f for f in tables if len(scopes[f]) > 1}
        own = {children[f]: f for f in wide}
        for f in sorted(tables - wide, key=lambda f: (f not in marked, f)):
            own.setdefault(children[f], f)
        return wide.union(own.values())

    free = {f for f in children if not structure.is_constraint(f)}
    tries = children, without_spare_priors(set(children)), without_spare_priors(free)
    return next(filter(None, map(structure.network_of, tries)), {})
