"""Bayesian networks from conditional tables."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from factorgraph import Factor, FactorGraph, ModelError
from factorgraph.graph.factor_graph import factor_store
from factorgraph.graph.network import directed_cycle
from factorgraph.models.input_checks import check_rows, check_sum
from factorgraph.util.checks import NOT_NEGATIVE, as_mapping


def bayesian_network(
    variables: Mapping[Any, int | Iterable[Any]],
    tables: Mapping[Any, tuple[Iterable[Any], Any]],
    *,
    tolerance: float = 1e-6,
) -> FactorGraph:
    """p(x) = prod_v p(x_v | parents of v), with a factor on (*parents, v) for each variable v.

    `variables` maps names to states. `tables` maps each name to `(parents, table)`: an array with
    the child's axis last, or anything else that `add_factor` takes, such as a `NoisyOr`. Each row
    must sum to 1 within `tolerance`, and is then taken as written. A factor is named after its
    child, if that is a str.
    """
    NOT_NEGATIVE.check(tolerance=tolerance)
    graph = FactorGraph()
    tables = as_mapping(tables, "tables")
    for name, states in as_mapping(variables, "variables").items():
        graph.add_variable(name, states)
    for child, entry in tables.items():
        factor = _add_table(graph, child, entry)
        factor.attrs["child"] = factor.scope[-1]
        if kind := factor_store(graph).kinds.get(factor.id):
            worst = kind.worst_row(len(kind.shape) - 1)
            check_sum(worst, f"a row of the table of {child!r}", tolerance)
        else:
            check_rows(np.exp(factor.log_table), f"the table of {child!r}", tolerance)
    for name in graph.variables:
        if name not in tables:
            raise ModelError(f"the variable {name!r} has no table")
    if cycle := directed_cycle({factor.scope[-1]: factor.scope[:-1] for factor in graph.factors}):
        raise ModelError(f"a Bayesian network can't have the cycle {' -> '.join(map(repr, cycle))}")
    return graph


def _add_table(graph: FactorGraph, child: Any, entry: Any) -> Factor:
    is_pair = isinstance(entry, tuple | list) and len(entry) == 2
    if not is_pair or not isinstance(entry[0], list | np.ndarray):
        raise ModelError(
            f"the entry for {child!r} must be (a list of parents, a table), with [] for no parents"
        )
    name = child if isinstance(child, str) else None
    return graph.add_factor([*entry[0], child], entry[1], name=name)
