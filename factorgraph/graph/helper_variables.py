"""The hidden helper variables of constraints, whose states follow from those of the named ones."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from factorgraph.errors import TooExpensive
from factorgraph.graph.factor_store import Constraint, FactorStore
from factorgraph.graph.table_input import MAX_SCOPE
from factorgraph.util.arrays import Floats, Ints

MAX_DENSE_CELLS = 2**20


def complete(factors: FactorStore, sizes: Ints, states: Ints) -> None:
    """Fill in the helpers' states, given those of the named variables. States may be arrays."""
    for constraint in factors.constraints.values():
        derive(factors, sizes, constraint, states)
    states[states < 0] = 0  # the helpers of removed constraints have one state


def derive(factors: FactorStore, sizes: Ints, constraint: Constraint, states: Any) -> None:
    """Set `states[helper]` for each of a constraint's helpers. States may be arrays."""
    for id, given, helper in _definitions(factors, constraint):
        table = factors.table(id, sizes)
        cell = tuple(states[v] for v in given)
        states[helper] = table.argmax(-1)[cell] if np.ndim(cell[-1]) else table[cell].argmax(-1)


def state_grid(factors: FactorStore, sizes: Ints, constraint: Constraint) -> dict[int, Any]:
    """The states of a constraint's variables and helpers, to broadcast over its dense table."""
    axes = np.indices(sizes[list(constraint.scope)].tolist(), sparse=True)
    states: dict[int, Any] = dict(zip(constraint.scope, axes, strict=True))
    derive(factors, sizes, constraint, states)
    return states


def has_dense_table(sizes: Ints, constraint: Constraint) -> bool:
    shape = sizes[list(constraint.scope)].tolist()
    is_small = len(shape) <= MAX_SCOPE and math.prod(shape) <= MAX_DENSE_CELLS
    return is_small or len(constraint.ids) == 1


def dense_table(factors: FactorStore, sizes: Ints, constraint: Constraint) -> Floats:
    """A constraint as one log table over its named variables."""
    shape = sizes[list(constraint.scope)].tolist()
    if not has_dense_table(sizes, constraint):
        raise TooExpensive(
            f"the constraint {constraint.kind!r} on {len(shape):,} variables has too many cells to "
            "list as one table; graph.expanded() has its parts"
        )
    states = state_grid(factors, sizes, constraint)
    result = np.zeros(shape)
    for id in constraint.ids:
        result += factors.table(id, sizes)[tuple(states[v] for v in factors.scopes.row(id))]
    return result


def order_with_helpers(factors: FactorStore, count: int, order: Ints) -> Ints:
    """An elimination order of named variables, out of `count` in all, with the helpers put in.

    A helper goes as soon as the variables on either side of it in its chain have gone. Any sooner
    and it would join them all in one clique.
    """
    turn = np.full(count, -1)
    delay = np.zeros(count, np.int64)
    turn[order] = np.arange(len(order))
    for constraint in factors.constraints.values():
        steps = [(id, helper) for id, _, helper in _definitions(factors, constraint)]
        if steps:
            ids, helpers = np.array(steps).T
            at = ids - constraint.ids.start
            last = [turn[factors.scopes.row(id)].max(initial=-1) for id in constraint.ids]
            before = np.maximum.accumulate(last)[at]
            after = np.maximum.accumulate([-1, *last[::-1]])[::-1][at + 1]
            turn[helpers] = np.minimum(before, after)
            delay[helpers] = np.where(before <= after, at + 1, len(last) - at)
    listed = np.append(order, delay.nonzero()[0])
    return listed[np.lexsort((delay[listed], turn[listed]))]


def _definitions(
    factors: FactorStore, constraint: Constraint
) -> Iterator[tuple[int, list[int], int]]:
    """Each part that brings in a helper, with the variables that decide it, and that helper."""
    known = set(constraint.scope)
    scopes = factors.scopes
    for id in constraint.ids:
        scope = scopes.row(id).tolist()
        if scope and scope[-1] not in known:
            known.add(scope[-1])
            yield id, scope[:-1], scope[-1]
