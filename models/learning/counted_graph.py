"""The graph on which counts are inferred, where each fitted number stands in a plain table.

A gate becomes a helper z_i for each cause's level, and a chain of maxima (Heckerman, 1993):

    p(z_0)    p(z_1 | parent 1)  m_1 = max(z_0, z_1)    p(z_2 | parent 2)  child = max(m_1, z_2)

The tables p are slices of the gate's own, so their counts are its counts.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from factorgraph.graph.factor_store import Constraint, FactorStore
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.graph.helper_variables import order_with_helpers
from factorgraph.graph.kinds.sparse import Sparse
from factorgraph.graph.variable_store import VariableStore
from factorgraph.models.learning.gates import FittedGate, fitted_gates
from factorgraph.models.learning.parameters import Parameters
from factorgraph.util.arrays import Column, Floats, Ints
from factorgraph.util.labels import Name, as_states
from factorgraph.util.room import check_room
from factorgraph.util.sets import difference

_FEW_LEVELS = 16


class CountedGraph(NamedTuple):
    """`frozen` begins with the variables, factors and values of the graph that it stands for.

    Its `factors` read fitted numbers, and are distributions along these `axes`, or -1. Each is
    the factor in `owners`, or a piece of it. `chains` has the pieces of each gate.
    """

    frozen: FrozenGraph
    factors: Ints
    axes: Ints
    owners: Ints
    chains: dict[int, Constraint]

    @staticmethod
    def of(frozen: FrozenGraph, parameters: Parameters) -> CountedGraph:
        gates = fitted_gates(frozen)
        plain = difference(parameters.factors_of(frozen), np.array(list(gates), np.int64))
        axes = parameters.axes_at(frozen.starts[plain])
        if not gates:
            return CountedGraph(frozen, plain, axes, plain, {})
        chains = _Chains(frozen, gates)
        causes = np.array(chains.causes)
        return CountedGraph(
            FrozenGraph(chains.variables, chains.factors, frozen.attrs),
            np.append(plain, causes),
            np.append(axes, chains.factors.scopes.lengths()[causes] - 1),
            np.append(plain, np.repeat(list(gates), [len(gate.shape) for gate in gates.values()])),
            chains.all,
        )

    def with_helpers(self, order: Ints) -> Ints:
        """A user's elimination order, with the gates' helpers put in."""
        store = self.frozen.factors.sharing(constraints=self.chains)
        return order_with_helpers(store, len(self.frozen.sizes), order)


def extended(values: Floats, frozen: FrozenGraph) -> Floats:
    """With the fixed tables that this form of the graph has after them."""
    if len(values) == len(frozen.values):
        return values
    return np.append(values, frozen.values[len(values) :])


class _Chains:
    """Stores in which each of these gates is the constant 1, and has a chain in its place."""

    def __init__(self, frozen: FrozenGraph, gates: dict[int, FittedGate]) -> None:
        self.variables: VariableStore = frozen.variables.copy()
        self.factors = _without(frozen.factors, list(gates))
        self.causes: list[int] = []
        self.all: dict[int, Constraint] = {}
        self._maxima: dict[bytes, tuple[int, Sparse]] = {}
        for f, gate in gates.items():
            first, scope = len(self.factors), frozen.scopes.row(f).tolist()
            self._add(gate, scope, int(frozen.starts[f]))
            self.all[first] = Constraint("gate", tuple(scope), range(first, len(self.factors)))

    def _add(self, gate: FittedGate, scope: list[int], start: int) -> None:
        """The parents go in the graph's order, so that chains which share some stay narrow."""
        *parents, child = scope
        starts, first = start + gate.firsts * len(gate.levels), len(self.variables.names)
        helpers = range(first, first + 2 * len(parents))
        # They have names, since engines take the states of nameless variables to be determined.
        names: list[Name] = [("a gate's helper", v) for v in helpers]
        self.variables.add(names, as_states(len(gate.levels), "a helper"))
        so_far, *later = *helpers, child
        self._add_cause([so_far], starts[-1])
        for i, own, after in zip(np.argsort(parents), later[::2], later[1::2], strict=True):
            self._add_cause([parents[i], own], starts[i])
            self._add_maximum([so_far, own, after], gate.levels)
            so_far = after

    def _add_cause(self, scope: list[int], start: int) -> None:
        self.causes.append(len(self.factors))
        self.factors.add_sharing(scope, start)

    def _add_maximum(self, scope: list[int], levels: Ints) -> None:
        """Gates with the same levels share its numbers. With few levels, those are a table."""
        factors = self.factors
        if (key := levels.tobytes()) not in self._maxima:
            kind, start = _maximum(levels), factors.values.size
            logs = kind.stored if len(levels) > _FEW_LEVELS else kind.table().ravel()
            factors.values.extend(logs, len(logs))
            self._maxima[key] = start, kind
        start, kind = self._maxima[key]
        if len(levels) > _FEW_LEVELS:
            factors.kinds[len(factors)] = kind
        factors.add_sharing(scope, start)


def _maximum(levels: Ints) -> Sparse:
    """The factor that makes a third variable the higher of two."""
    size, rank = len(levels), levels.argsort()
    check_room("this gate's maxima", cells=8 * size**2)
    a, b = np.divmod(np.arange(size**2), size)
    cells = np.column_stack([a, b, np.where(rank[a] > rank[b], a, b)])
    return Sparse((size,) * 3, cells.ravel(), np.zeros(size**2), np.array([-np.inf]))


def _without(store: FactorStore, ids: list[int]) -> FactorStore:
    """A copy in which these kinds are the constant 1. Unlike removing them, it moves no values."""
    twin, scopes = store.copy(), store.scopes
    twin.scope_ptr, twin.scope_items = map(Column, scopes.where(~np.isin(scopes.owners(), ids)))
    twin.starts.array[ids] = twin.values.size
    twin.values.extend(0.0, 1)
    for f in ids:
        del twin.kinds[f]
    return twin
