"""Giving a variable its conditional table, as programs and constraints with an output do."""

from __future__ import annotations

from factorgraph.graph.factor_graph import FactorGraph, stores_to_edit
from factorgraph.graph.kind_input import Contents


def add_conditional(
    graph: FactorGraph, scope: list[int], contents: Contents, name: str | None
) -> int:
    """Add the table of the scope's last variable, marked with that child. Returns its id.

    A derived variable's table is a `Function`, or a `Stepwise` kind if it has many inputs. The
    caller has checked the arguments.
    """
    variables, factors = stores_to_edit(graph)
    id = len(factors)
    factors.add_or_share(scope, *contents)
    factors.set_name(id, name)
    factors.attrs[id] = {"child": variables.names[scope[-1]]}
    return id
