"""Improving an assignment by solving a part of it again, exactly, with the rest held fixed.

Each part is a ball around a random variable, as large as a budget of cells allows. The budget
grows when ball after ball brings nothing. For a marginal MAP the ball frees only chosen variables,
and all others are summed over.
"""

from __future__ import annotations

import numpy as np

from factorgraph.engines.junction_tree.elimination import BucketTree
from factorgraph.engines.search.anytime.model import Model
from factorgraph.engines.search.anytime.slices import PER_OPERATION
from factorgraph.graph.evidence import NO_WEIGHTS, Evidence
from factorgraph.planning.meter import Meter
from factorgraph.planning.orders.greedy_search import default_heuristics, search_on
from factorgraph.planning.problem import Problem
from factorgraph.planning.pruning import pruned_by
from factorgraph.planning.settings import Settings
from factorgraph.util.arrays import Flags, Ints, Ragged
from factorgraph.util.sets import unique

_FIRST_CELLS, _MOST_CELLS = 5e5, 2e8
_SUM_CELLS = 3.0  # the first budget, as a multiple of what the sum alone takes
_GROWTH = 2.0
_COVERS = 2.0  # the times that fruitless balls cover the chosen variables before the budget grows
_PER_SOLVE, _PER_EDGE = 1e6, 400.0  # operations
_NOISE = 0.2


class Neighbourhoods:
    def __init__(
        self, model: Model, chosen: Flags, settings: Settings, rng: np.random.Generator, base: float
    ) -> None:
        """`base` is the cells that summing over the others takes when no variable is freed."""
        self._model, self._chosen, self._settings, self._rng = model, chosen, settings, rng
        graph = model.graph
        self._touching = Ragged(graph.around_ptr, graph.owners[graph.around])
        self._candidates = chosen.nonzero()[0]
        self._most = min(max(_MOST_CELLS, _SUM_CELLS * base), settings.memory_limit / 16)
        self._cells = min(max(_FIRST_CELLS, _SUM_CELLS * base), self._most)
        self._size, self._fruitless = 2.0 if base else 16.0, 0.0

    def solve(self, states: Ints, meter: Meter) -> tuple[Ints, float] | None:
        """The best states that differ only within one ball, and their score, if that fits."""
        model, chosen = self._model, self._chosen
        ball = self._ball(round(self._size))
        fixed = np.where(chosen, states, -1)
        fixed[ball] = -1
        evidence = Evidence(fixed, NO_WEIGHTS)
        pruned = pruned_by(model.pruned.frozen, evidence).arc_consistent()
        noise = 1 + _NOISE * self._rng.random(len(chosen))
        late = chosen & pruned.free if not chosen.all() else np.zeros_like(chosen)
        order, cells = search_on(pruned).run(
            default_heuristics(pruned)[0], noise, late, self._cells
        )
        meter.spend(_PER_EDGE * len(model.graph.items))
        if cells == np.inf:
            self._size = max(0.9 * self._size - 0.1, 1.0)
            self._note_fruitless(len(ball) / 8)
            return None
        self._size = min(
            self._size * (1.05 if cells > self._cells / 4 else 1.2), len(self._candidates)
        )
        engine = BucketTree(Problem(pruned, self._settings, None, order, chosen))
        self._note_fruitless(len(ball))
        if engine.refusal:
            return None
        log_scores, rows = engine.marginal_map(evidence, 1)
        meter.spend(_PER_SOLVE + _PER_EDGE * len(model.graph.items) + PER_OPERATION * engine.effort)
        return (rows[0], float(log_scores[0]) + model.constant) if len(rows) else None

    def note_gain(self) -> None:
        self._fruitless = 0.0

    def _note_fruitless(self, count: float) -> None:
        self._fruitless += count
        if self._fruitless > _COVERS * len(self._candidates):
            self._cells, self._fruitless = min(_GROWTH * self._cells, self._most), 0.0

    def _ball(self, count: int) -> Ints:
        """So many chosen variables, the nearest to a random one, or all in its component."""
        scopes, rng = self._model.graph.scopes, self._rng
        is_seen = np.zeros(len(self._chosen), bool)
        layer, found, left = rng.choice(self._candidates, 1), [], count
        while left > 0 and len(layer):
            is_seen[layer] = True
            found.append(rng.permutation(layer[self._chosen[layer]]))
            left -= len(found[-1])
            near = scopes.take(self._touching.take(layer).items).items
            layer = unique(near[~is_seen[near]])
        return np.concatenate(found)[:count]
