"""What the exchanges with both packages share."""

from __future__ import annotations

import importlib
import math
from collections.abc import Iterable, Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np

from factorgraph.errors import ModelError, TooExpensive, warn
from factorgraph.graph.factor_graph import FactorGraph, factor_store, frozen_graph
from factorgraph.graph.helper_variables import MAX_DENSE_CELLS, has_dense_table
from factorgraph.graph.kinds.base import MAX_TABLE_CELLS, too_large
from factorgraph.graph.kinds.fold import Fold
from factorgraph.graph.network import structure_of
from factorgraph.io.writing.network import Family, flaw_of
from factorgraph.io.writing.potentials import potentials
from factorgraph.util.arrays import Floats
from factorgraph.util.labels import Name
from factorgraph.util.room import check_room

if TYPE_CHECKING:
    from factorgraph.models.dynamic.model import Dynamic


def package(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        top = name.partition(".")[0]
        raise ImportError(f"this needs {top}, which is optional: pip install {top}") from error


def is_dynamic(model: object) -> TypeGuard[Dynamic]:
    """Whether it is a `models.Dynamic`. A graph is told without `models`, which loads Numba."""
    if isinstance(model, FactorGraph):
        return False
    from factorgraph.models.dynamic.model import Dynamic

    return isinstance(model, Dynamic)


def as_network(graph: FactorGraph) -> FactorGraph | None:
    """The graph that goes out as a Bayesian network, if any. It warns if only the marks say so.

    If a constraint is too wide for one table, the helpers go out as variables.
    """
    frozen, flaw = frozen_graph(graph), flaw_of(graph)
    is_all_marked = len(frozen.children) == len(graph.factors)
    if flaw and is_all_marked and not all(map(frozen.factors.caption, frozen.children)):
        warn(
            "the graph goes out as a Markov network with the same distribution, since it is no "
            f"Bayesian one: {flaw}"
        )
    if flaw:
        return None
    store = frozen.factors
    folds = (kind for kind in store.kinds.values() if isinstance(kind, Fold))
    is_narrow = all(math.prod(kind.shape) <= MAX_DENSE_CELLS for kind in folds) and all(
        has_dense_table(frozen.sizes, each) for each in store.constraints.values()
    )
    return graph if is_narrow else graph.expanded()


def check_families(nodes: Iterable[Family]) -> None:
    """Refuse before any table is made, if one or all would be too large. Tied ones are copied."""
    cells = 0
    for node in nodes:
        if node.kind and not node.kind.has_table:
            what = f"the {node.kind.name} factor of {node.child.name!r}"
            raise TooExpensive(
                f"{too_large(what, node.kind.shape, MAX_TABLE_CELLS)}; if Z and the marginals will "
                "do, send graph.expanded(keep_map=False), in which it is a chain of small tables"
            )
        sizes = node.frozen.sizes[list(structure_of(node.frozen).scopes[node.id])]
        cells += math.prod(sizes.tolist())
    check_room("the tables of this network", cells=cells)


def add_conditional(graph: FactorGraph, parents: Sequence[Name], child: Name, table: Any) -> None:
    """As the readers of files do: named after its child, which ends its scope."""
    name = None if str(child) in factor_store(graph).index else str(child)
    graph.add_factor([*parents, child], table, name=name).attrs["child"] = child


def markov_network(graph: FactorGraph) -> tuple[FactorGraph, list[tuple[list[Name], Floats]]]:
    """The graph with its helpers as variables, and its potentials as both packages need them.

    Factors on the same variables become one, a variable in none gets a flat one, and constants go
    into the first. Z stays as it is.
    """
    plain = graph.expanded()
    if not plain.variables:
        raise ModelError("the graph has no variables")
    check_room("the tables of this graph", cells=frozen_graph(plain).cells.sum())
    merged: dict[frozenset[Name], tuple[list[Name], Floats]] = {}
    for factor in plain.factors:
        scope, logs = merged.get(frozenset(factor.scope), (list(factor.scope), np.zeros(())))
        own = factor.log_table.transpose([factor.scope.index(name) for name in scope])
        merged[frozenset(scope)] = scope, logs + own
    constant = merged.pop(frozenset(), ([], np.zeros(())))[1]
    used = set().union(*merged)
    tables = list(merged.values())
    for name, variable in plain.variables.items():
        if name not in used:
            tables.append(([name], np.zeros(len(variable.states))))
    tables[0] = tables[0][0], tables[0][1] + constant
    return plain, [(scope, potentials(logs, f"the factor on {scope}")) for scope, logs in tables]
