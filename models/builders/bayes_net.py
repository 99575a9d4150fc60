"""Bayesian networks from conditional tables."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from factorgraph import Factor, FactorGraph, ModelError, TooExpensive
from factorgraph._pickling import reduced
from factorgraph.graph.kinds.base import Kind
from factorgraph.graph.kinds.noisy_or import NoisyOr
from factorgraph.graph.network import directed_cycle
from factorgraph.graph.variable_store import VariableStore
from factorgraph.models.input_checks import check_rows, check_sum
from factorgraph.util.checks import NOT_NEGATIVE, as_mapping

_MOST_CAUSES = 22


class _NoisyOr(NamedTuple):
    strengths: Any  # an array, or a Series whose labels wait for the parents
    leak: float
    state: Any

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced(self, *self)

    def _kind_on(self, variables: VariableStore, scope: Sequence[int]) -> Kind:
        return NoisyOr(*self)._kind_on(variables, scope)


def noisy_or(strengths: ArrayLike, *, leak: float = 0.0, state: Any = None) -> _NoisyOr:
    """As `NoisyOr`, but `bayesian_network` stores it as a dense table."""
    gate = _NoisyOr(*NoisyOr(strengths, leak, state)._pickled_fields())
    if len(gate.strengths) > _MOST_CAUSES:
        raise TooExpensive(
            f"a noisy-OR of {len(gate.strengths)} parents is past the limit of {_MOST_CAUSES} for "
            "a dense table; NoisyOr takes any number, and needs no intermediate variable"
        )
    return gate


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
        if kind := graph._factors.kinds.get(factor.id):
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
    scope = [*entry[0], child]
    table, name = entry[1], child if isinstance(child, str) else None
    if not isinstance(table, _NoisyOr):
        return graph.add_factor(scope, table, name=name)
    kind = table._kind_on(graph._variables, graph._variables.find_all(scope).tolist())
    return graph.add_log_factor(scope, kind.table(), name=name)
