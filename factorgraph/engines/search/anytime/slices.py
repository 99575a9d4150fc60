"""Exact sums over a slice: all assignments that give some chosen variables the same states."""

from __future__ import annotations

import numpy as np

from factorgraph.engines.junction_tree.elimination import Elimination
from factorgraph.engines.search import counting
from factorgraph.engines.search.anytime.model import Model
from factorgraph.graph.evidence import NO_WEIGHTS, Evidence
from factorgraph.planning.meter import Meter
from factorgraph.planning.problem import Problem
from factorgraph.planning.settings import Settings
from factorgraph.util.arrays import Flags, Ints

PER_OPERATION = 0.5
"""What a team is charged for each operation that a plan counts, since tables are quick."""
_PER_SLICE, _PER_EDGE = 1e5, 50.0  # operations
_PLAN_PER_EDGE = 2000.0
_QUICK = 1e8  # operations
_MOST_KEPT = 2**24  # bytes, of slices whose sums are known


class Slices:
    """One plan serves all slices. Where its tables would pass a limit, a search counts each one.

    `sums` has those so far, by their states. Threads may share it.
    """

    def __init__(
        self,
        model: Model,
        chosen: Flags,
        settings: Settings,
        meter: Meter,
        order: Ints | None = None,
    ) -> None:
        self._model, self._chosen, self._settings = model, chosen, settings
        self.sums: dict[bytes, float] = {}
        pruned = model.pruned.slicing(chosen.nonzero()[0])
        self.engine = Elimination(Problem(pruned, settings.but(one_pass=True), order=order))
        edges = len(model.graph.items)
        meter.spend(_PLAN_PER_EDGE * edges)
        self.is_quick = self.engine.effort <= settings.costs.planning(edges) + _QUICK
        """Whether a sum takes little longer than its planning did."""
        self.work = _PER_SLICE + _PER_EDGE * edges + PER_OPERATION * self.engine.effort

    @property
    def is_full(self) -> bool:
        return len(self.sums) * (200 + 8 * int(self._chosen.sum())) > _MOST_KEPT

    def log_sum(self, states: Ints, meter: Meter) -> float:
        """Of the slice that these states of the model are in."""
        key = states[self._chosen].tobytes()
        if (found := self.sums.get(key)) is None:
            found = (
                self._counted(states, meter) if self.engine.refusal else self._summed(states, meter)
            )
            found += self._model.constant
            if not self.is_full:
                self.sums[key] = found
        return found

    def _summed(self, states: Ints, meter: Meter) -> float:
        log_z = self.engine.log_z(Evidence(np.where(self._chosen, states, -1), NO_WEIGHTS))
        meter.spend(self.work)
        return log_z

    def _counted(self, states: Ints, meter: Meter) -> float:
        graph, settings = self._model.graph, self._settings
        unary = np.where(self._chosen.repeat(graph.sizes), -np.inf, 0.0)
        unary[graph.offsets[:-1] + states] = 0.0
        own = Meter(settings.work_limit, settings.memory_limit, meter.charge)
        return counting.log_z(graph._replace(unary=unary), own)
