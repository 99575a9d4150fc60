"""A graph as dense tables on named variables, so that an engine hides nothing of its work."""

from __future__ import annotations

import itertools
import math
from typing import Any, NamedTuple

from factorgraph import Factor, FactorGraph
from factorgraph.graph.expansion import expand
from factorgraph.graph.factor_graph import frozen_graph, thawed
from factorgraph.graph.frozen_graph import FrozenGraph


class Plain(NamedTuple):
    """Some tables are `pieces`. `origins` and `helpers` give the id of the factor that each table,
    or each new variable, comes from.
    """

    graph: FactorGraph
    origins: dict[int, int]
    pieces: set[int]
    helpers: dict[Any, int]


def cells_of(factor: Factor) -> int:
    return math.prod(map(len, factor.states))


def wider_than(most: int, graph: FactorGraph) -> list[Factor]:
    """The gates, constraints and sparse factors whose tables would have more cells."""
    return [f for f in graph.factors if f.kind != "dense" and cells_of(f) > most]


def as_plain(graph: FactorGraph, most: int) -> Plain:
    """A factor of at most so many cells becomes its table. A wider one is split into pieces.

    Those may be joined by new variables, "helper 1" and so on, which sum out to give the factor.
    """
    plain = Plain(graph.copy(), {f.id: f.id for f in graph.factors}, set(), {})
    others = [f for f in graph.factors if f.kind != "dense"]
    plain.graph.remove_factor(others)
    unused = (x for i in itertools.count(1) if (x := f"helper {i}") not in graph.variables)
    all_wide = _only(graph, wider_than(most, graph))
    for factor in others:
        tables, names = [factor], {name: name for name in factor.scope}
        if cells_of(factor) > most:
            alone = frozen_graph(_only(all_wide, [factor]))
            split = thawed(FrozenGraph(*expand(alone, keep_map=False, largest=most), {}))
            tables = list(split.factors)
            for name in (name for name in split.variables if name not in graph.variables):
                names[name] = next(unused)
                plain.helpers[names[name]] = factor.id
                plain.graph.add_variable(names[name], split.variables[name].states)
        for table in tables:
            added = plain.graph.add_log_factor([names[x] for x in table.scope], table.log_table)
            plain.origins[added.id] = factor.id
            if len(tables) > 1:
                plain.pieces.add(added.id)
            else:
                added.attrs.update(factor.attrs)
    return plain


def _only(graph: FactorGraph, factors: list[Factor]) -> FactorGraph:
    ids, twin = {factor.id for factor in factors}, graph.copy()
    twin.remove_factor([factor for factor in twin.factors if factor.id not in ids])
    return twin
