"""Bayesian networks from conditional tables."""

from __future__ import annotations

import copy
import graphlib
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from factorgraph import Factor, FactorGraph, ModelError, TooExpensive, Variable
from factorgraph._pickling import reduced
from factorgraph.models.input_checks import check_rows, numbers
from factorgraph.util.checks import NOT_NEGATIVE, as_mapping, suggestion
from factorgraph.util.table_labels import check_labels, labels_along

_MOST_CAUSES = 22


class _NoisyOr(NamedTuple):
    strengths: Any  # an array, or a Series whose labels wait for the parents
    leak: float
    state: Any

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced(self, *self)


def noisy_or(strengths: ArrayLike, *, leak: float = 0.0, state: Any = None) -> _NoisyOr:
    """A table for `bayesian_network`: p(child off) = (1 - leak) prod_{i on} (1 - strengths[i]).

    The child and its parents have two states each. `state` is the label that means on, or a dict
    with one for each variable; it may be left out for the states 0 and 1, or False and True.
    """
    chances, floor = numbers(strengths, "strengths"), numbers(leak, "leak")
    if chances.ndim != 1 or floor.ndim != 0:
        raise ModelError("noisy_or takes a list of strengths, one per parent, and one leak")
    if not all(0 <= chance <= 1 for chance in np.append(chances, floor)):
        raise ModelError("the strengths and the leak of a noisy-OR must be between 0 and 1")
    if len(chances) > _MOST_CAUSES:
        raise TooExpensive(
            f"a noisy-OR of {len(chances)} parents is past the limit of {_MOST_CAUSES}; "
            "gather some of them under an intermediate variable, and give that a strength of 1"
        )
    labelled = labels_along(strengths, -1, "")
    return _NoisyOr(copy.deepcopy(strengths) if labelled else chances, float(floor), state)


def bayesian_network(
    variables: Mapping[Any, int | Iterable[Any]],
    tables: Mapping[Any, tuple[Iterable[Any], Any]],
    *,
    tolerance: float = 1e-6,
) -> FactorGraph:
    """p(x) = prod_v p(x_v | parents of v), with a factor on (*parents, v) for each variable v.

    `variables` maps names to states. `tables` maps each name to `(parents, table)`: an array with
    the child's axis last, a function of the labels, or a `noisy_or`. Each row must sum to 1 within
    `tolerance`, and is then taken as written. A factor is named after its child, if that is a str.
    """
    NOT_NEGATIVE.check(tolerance=tolerance)
    graph = FactorGraph()
    tables = as_mapping(tables, "tables")
    for name, states in as_mapping(variables, "variables").items():
        graph.add_variable(name, states)
    for child, entry in tables.items():
        factor = _add_table(graph, child, entry)
        factor.attrs["child"] = factor.scope[-1]
        check_rows(np.exp(factor.log_table), f"the table of {child!r}", tolerance)
    for name in graph.variables:
        if name not in tables:
            raise ModelError(f"the variable {name!r} has no table")
    try:
        graphlib.TopologicalSorter({f.scope[-1]: f.scope[:-1] for f in graph.factors}).prepare()
    except graphlib.CycleError as error:
        cycle = " -> ".join(map(repr, error.args[1]))
        raise ModelError(f"a Bayesian network can't have the cycle {cycle}") from None
    return graph


def _add_table(graph: FactorGraph, child: Any, entry: Any) -> Factor:
    is_pair = isinstance(entry, tuple | list) and len(entry) == 2
    if not is_pair or not isinstance(entry[0], list | np.ndarray):
        raise ModelError(
            f"the entry for {child!r} must be (a list of parents, a table), with [] for no parents"
        )
    scope = [*entry[0], child]
    table = entry[1]
    if isinstance(table, _NoisyOr):
        table = _tabulate(table, graph, scope)
    return graph.add_factor(scope, table, name=child if isinstance(child, str) else None)


def _tabulate(gate: _NoisyOr, graph: FactorGraph, scope: list[Any]) -> ArrayLike:
    """Works in logs, so that a tiny chance of being on keeps its digits."""
    *parents, child = (graph.variables[name] for name in scope)
    if isinstance(gate.state, Mapping):
        for name in gate.state:
            if name not in graph.variables:
                hint = suggestion(name, graph.variables)
                raise ModelError(
                    f"the state= of a noisy-OR names {name!r}, which is no variable{hint}"
                )
    if len(parents) != len(gate.strengths):
        raise ModelError(
            f"{child.name!r} has {len(parents)} parents but {len(gate.strengths)} strengths"
        )
    for what, labels in labels_along(gate.strengths, -1, f"the strengths for {child.name!r}"):
        check_labels(labels, scope[:-1], what)
    with np.errstate(divide="ignore"):
        log_off = np.log1p(-gate.leak)
        for parent, spared in zip(
            parents, np.log1p(-numbers(gate.strengths, "strengths")), strict=True
        ):
            log_off = np.add.outer(log_off, np.where(_on(parent, gate.state), spared, 0.0))
    log_off = np.expand_dims(log_off, -1)
    table: ArrayLike = np.where(_on(child, gate.state), -np.expm1(log_off), np.exp(log_off))
    return table


def _on(variable: Variable, state: Any) -> list[bool]:
    label = state.get(variable.name) if isinstance(state, Mapping) else state
    if label is None and set(variable.states) == {0, 1}:
        label = 1
    if len(variable.states) != 2 or label not in variable.states:
        raise ModelError(
            f"a noisy-OR needs two states, and state= to name the one that means on, but "
            f"{variable.name!r} has {list(variable.states)} and state is {label!r}"
        )
    return [each == label for each in variable.states]
