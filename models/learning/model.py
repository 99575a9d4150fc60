"""The model that is fitted: a graph, or the two of a `Dynamic`, on one array of values."""

from __future__ import annotations

import math
from typing import Any, cast

import numpy as np

from factorgraph import FactorGraph, ModelError
from factorgraph.graph.factor_graph import frozen_graph, thawed
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.graph.kinds.noisy_max import Graded
from factorgraph.models.dynamic.model import Dynamic
from factorgraph.models.dynamic.template import template_of
from factorgraph.models.learning.gates import FittedGate, fitted_gates
from factorgraph.models.learning.parameters import Parameters
from factorgraph.models.learning.selection import choose, with_own_tables
from factorgraph.util.arrays import Column, Floats, Ints, offsets
from factorgraph.util.sets import unique


class Model:
    """The user's `graphs`, and for each a copy in `parts` whose fitted numbers are all values.

    The values of part i begin at `firsts[i]` among those of the `parameters`.
    """

    def __init__(self, given: FactorGraph | Dynamic, tables: Any, conditional: bool | None) -> None:
        if not isinstance(given, FactorGraph | Dynamic):
            raise ModelError(f"expected a FactorGraph or a Dynamic, not {type(given).__name__}")
        self._given = given
        self.graphs = [given.first, given.step] if isinstance(given, Dynamic) else [given]
        prepared = list(map(with_own_tables, self.graphs, choose(self.graphs, tables)))
        self._plain, self._fitted = map(list, zip(*prepared, strict=True))
        if conditional is not None and not conditional:
            self._plain = [_unmarked(*each) for each in prepared]
        self.parts = list(map(_with_gates_as_values, self._plain, self._fitted))
        self.firsts = offsets(np.array([len(frozen.values) for frozen in self.parts]))
        starts = [
            first + unique(frozen.starts[ids])
            for first, frozen, ids in zip(self.firsts, self.parts, self._fitted, strict=False)
        ]
        whole = self._of(self.parts)
        frozen = frozen_graph(whole.unroll(2) if isinstance(whole, Dynamic) else whole)
        self.parameters = Parameters(frozen, np.concatenate(starts), conditional)

    def is_fitted(self, part: int, ids: Ints) -> bool:
        """Whether all of these factors are. An empty group has no table, and so counts."""
        fitted = self._fitted[part]
        return bool((fitted.searchsorted(ids, "right") > fitted.searchsorted(ids)).all())

    def at_start(self) -> FactorGraph | Dynamic:
        """The parts, with their conditional tables normalised. They are not for users."""
        values = self._split(self.parameters.start)
        return self._of(list(map(FrozenGraph.with_values, self.parts, values)))

    def holding(self, logs: Floats) -> FactorGraph | Dynamic:
        """The user's model with these parameters."""
        return self._of(list(map(_written_back, self._plain, self.parts, self._split(logs))))

    def _split(self, logs: Floats) -> list[Floats]:
        return np.split(self.parameters.values(logs, as_given=True), self.firsts[1:-1])

    def _of(self, parts: list[FrozenGraph]) -> FactorGraph | Dynamic:
        graphs = [thawed(frozen).copy() for frozen in parts]
        if isinstance(self._given, Dynamic):
            return Dynamic(graphs[0], graphs[1], template_of(self._given).previous)
        return graphs[0]


def _unmarked(frozen: FrozenGraph, fitted: Ints) -> FrozenGraph:
    """Without the "child" marks of these tables, which are about to become any potentials."""
    graph = thawed(frozen).copy()
    for f in (frozen.children.keys() & fitted.tolist()) - frozen.factors.kinds.keys():
        del graph.factor(f).attrs["child"]
    return frozen_graph(graph)


def _with_gates_as_values(frozen: FrozenGraph, fitted: Ints) -> FrozenGraph:
    """The numbers of the fitted gates come after all other values."""
    kinds = frozen.factors.kinds
    if not (ids := sorted(kinds.keys() & fitted.tolist())):
        return frozen
    store, made = frozen.factors.copy(), {}
    for f in ids:
        if (start := frozen.starts[f]) not in made:
            gate = FittedGate(cast(Graded, kinds[f]))
            made[start] = store.values.size, gate
            store.values.extend(gate.stored, math.prod(gate.table_shape))
        store.starts.array[f], store.kinds[f] = made[start]
    return frozen.like(store)


def _written_back(plain: FrozenGraph, part: FrozenGraph, values: Floats) -> FrozenGraph:
    """The way back, for the part with these values. Tied gates get one kind again."""
    gates = fitted_gates(part)
    starts = {gate: part.starts[f] for f, gate in gates.items()}
    new = {gate: gate.holding(values[start:]) for gate, start in starts.items()}
    kinds = plain.factors.kinds | {f: new[gate] for f, gate in gates.items()}
    own = Column(values[: len(plain.values)])
    return plain.like(plain.factors.sharing(values=own, kinds=kinds))
