"""A pruned graph as a flow network, and its best assignment."""

from __future__ import annotations

import numpy as np

from factorgraph.errors import EngineError
from factorgraph.graph.evidence import Evidence
from factorgraph.kernels.graph_cut import capacities
from factorgraph.kernels.graph_cut.capacities import Arcs, Pairs, find_states, link, read_tables
from factorgraph.kernels.graph_cut.maximum_flow import (
    FINISHED,
    PAUSED,
    SOURCE,
    STEPS,
    Trees,
    plant,
    push,
)
from factorgraph.planning.graph_tables import flat_graph
from factorgraph.planning.meter import Meter
from factorgraph.planning.pruning import PrunedGraph
from factorgraph.util.arrays import Floats, Ints
from factorgraph.util.checks import listing
from factorgraph.util.magnitudes import HUGE
from factorgraph.util.parallel import SLICE

_PER_STEP = 8  # operations


class FlowNetwork:
    """The network of an arc consistent graph with nothing sliced; EngineError if it has none."""

    def __init__(self, pruned: PrunedGraph) -> None:
        frozen = self._frozen = pruned.frozen
        if pruned.sizes.max(initial=0) > 2:
            v = int(pruned.sizes.argmax())
            name = listing(frozen.named(np.array([v]))) or "a helper"
            raise _unsuited(f"two states for each variable, but {name} has {pruned.sizes[v]}")
        if frozen.factors.listed:
            title = self._title(min(frozen.factors.listed))
            raise _unsuited(f"dense tables, but {title} is sparse")
        self._low, self._high = np.empty((2, len(frozen.sizes)), np.int64)
        find_states(frozen.offsets, pruned.alive, self._low, self._high)
        room = len(frozen.scopes.items) // 2
        pairs = Pairs(np.empty((room, 2), np.int64), np.empty((room, 2)), np.zeros(len(self._low)))
        verdict, number, size = read_tables(flat_graph(frozen), self._low, self._high, pairs)
        if verdict == capacities.TOO_WIDE:
            raise _unsuited(f"factors on two variables at most, but {self._title(number)} has more")
        if verdict == capacities.REPELS:
            raise _unsuited(f"attractive pairs, but {self._title(number)} is not one")
        self._is_possible = verdict == capacities.READ
        self.rounds = size > HUGE
        """Whether huge entries cost the others precision."""
        count = number if self._is_possible else 0
        self._pairs = pairs._replace(ends=pairs.ends[:count], costs=pairs.costs[:count])
        if self._pairs.costs.min(initial=0) < 0:
            self._pairs = self._merged(self._pairs)

    def _title(self, f: int) -> str:
        return f"the factor on {listing(self._frozen.named(self._frozen.scopes.row(f)))}"

    def _merged(self, pairs: Pairs) -> Pairs:
        """A table that repels may be outweighed by another on the same variables."""
        is_turned = pairs.ends[:, :1] > pairs.ends[:, 1:]
        ends, costs = (np.where(is_turned, each[:, ::-1], each) for each in pairs[:2])
        _, firsts, which = np.unique(ends @ [len(pairs.field), 1], True, True)
        ends, costs = ends[firsts], np.column_stack([np.bincount(which, c) for c in costs.T])
        if (total := costs.sum(axis=1)).min() < 0:
            names = listing(self._frozen.named(ends[total.argmin()]))
            raise _unsuited(f"attractive pairs, but {names} are drawn to unlike states")
        moved = np.minimum(costs[:, 0], 0) - np.minimum(costs[:, 1], 0)
        np.add.at(pairs.field, ends, moved[:, None] * [-1, 1])
        return Pairs(ends, costs + moved[:, None] * [-1, 1], pairs.field)

    def best(self, evidence: Evidence, meter: Meter) -> Ints | None:
        """The best assignment, or None if none has weight."""
        supply = self._supply(evidence)
        if supply is None:
            return None
        count, arc_count = len(supply), 2 * len(self._pairs.ends)
        heads, sisters = np.empty((2, arc_count), np.uint32)
        arcs = Arcs(np.zeros(count + 2, np.uint32), heads, sisters, np.empty(arc_count))
        link(self._pairs, arcs)
        types = np.int8, np.uint32, np.int32, np.int64, bool, np.uint32, np.uint32
        zeros = (np.zeros(count, each) for each in types)
        trees = Trees._make([supply, *zeros, np.zeros(5, np.int64)])
        plant(arcs, trees)
        while (verdict := push(arcs, trees, SLICE // _PER_STEP)) == PAUSED:
            meter.spend(_PER_STEP * float(trees.counts[STEPS]))
            meter.check()
        if verdict != FINISHED:
            return None
        return np.where(trees.side == SOURCE, self._high, self._low)

    def _supply(self, evidence: Evidence) -> Floats | None:
        """The field with the evidence; None if that leaves some variable no state."""
        supply, firsts = self._pairs.field.copy(), self._frozen.offsets[:-1]
        touched = ((evidence.states >= 0) | evidence.weighted(self._frozen)).nonzero()[0]
        states, seen = np.array([self._low[touched], self._high[touched]]), evidence.states[touched]
        logs = np.where((seen < 0) | (states == seen), 0.0, -np.inf)
        if len(evidence.log_weights):
            logs += evidence.log_weights[firsts[touched] + states]
        if not self._is_possible or (logs.max(axis=0) == -np.inf).any():
            return None
        supply[touched] += logs[1] - logs[0]
        return supply


def _unsuited(needs: str) -> EngineError:
    return EngineError(f"graph-cut needs {needs}; use auto")
