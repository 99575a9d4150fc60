"""Where chains begin. They must begin far apart, or they could all be trapped and still agree."""

from __future__ import annotations

import contextlib

import numpy as np

from factorgraph.engines.gibbs.annealing import Annealer
from factorgraph.engines.gibbs.chains import LANES, scores_of, uniform_states
from factorgraph.engines.search.branch_and_bound import BranchAndBound, Workspace
from factorgraph.kernels.flat_graph import FlatGraph
from factorgraph.planning.meter import Exhausted, Meter
from factorgraph.util.arrays import Flags, IntMatrix, Ints

_FOR_THE_BEST = 5e7  # operations
_FIRST_SWEEPS, _MORE_SWEEPS = 16, 4


class Starts:
    """Possible assignments of a `model`, whose `alive` states are those with any weight in `unary`.

    Each way to find them gets this much `work`. `is_dispersed` turns False if that was too little.
    """

    is_dispersed = True

    def __init__(
        self, model: FlatGraph, work: float, rng: np.random.Generator, meter: Meter
    ) -> None:
        self._model, self._work, self._rng, self._meter = model, work, rng, meter
        self.alive = model.unary > -np.inf
        self._support = model._replace(values=np.where(model.values > -np.inf, 0.0, -np.inf))

    def rows(self, count: int) -> IntMatrix | None:
        """(chains, variables). None if it is proved that there is no possible assignment.

        Most are uniform. A quarter give all variables the same state, and one is the best that a
        brief search finds, since a mode with much weight may have few ways into it.
        """
        model = self._model
        rows = uniform_states(model, self.alive, count, self._rng)
        rows[1 : count // 4 + 1] = self._alike(count // 4)
        with contextlib.suppress(Exhausted):
            best = self._search(model, self._budget(_FOR_THE_BEST), takes_any=False)
            if best is None:
                return None
            rows[0] = best
        lacking = (scores_of(model, rows) == -np.inf).nonzero()[0].tolist()
        if lacking:
            self._anneal(rows, lacking)
        budget = self._budget(self._work)
        try:
            while lacking:
                if (found := self._any(self.alive, budget)) is None:
                    return None
                rows[lacking.pop()] = found
        except Exhausted:
            if len(lacking) == count:
                raise
            rows[lacking] = self._rng.choice(np.delete(rows, lacking, axis=0), len(lacking))
            self.is_dispersed = False
        return rows

    def reaching(self, unseen: Flags, most: int) -> list[Ints]:
        """Assignments that have between them each of the `unseen` states that is possible."""
        offsets, budget, unseen = self._model.offsets, self._budget(self._work), unseen.copy()
        found: list[Ints] = []
        with contextlib.suppress(Exhausted):
            while unseen.any() and len(found) < most:
                state = int(unseen.argmax())
                v = offsets.searchsorted(state, "right") - 1
                allowed = self.alive.copy()
                allowed[offsets[v] : offsets[v + 1]], allowed[state] = False, True
                if (states := self._any(allowed, budget, unseen)) is not None:
                    found.append(states)
                    unseen[offsets[:-1] + states] = False
                unseen[state] = False
        self.is_dispersed &= not unseen.any()
        return found

    def _alike(self, count: int) -> IntMatrix:
        """Rows in which each variable has its first state that is alive, its last, its second..."""
        offsets, living = self._model.offsets, self.alive.nonzero()[0]
        ptr = living.searchsorted(offsets)
        turns = np.arange(count)[:, None]
        places = np.where(turns % 2, -1 - turns // 2, turns // 2) % np.diff(ptr)
        return np.asarray(living[ptr[:-1] + places] - offsets[:-1])

    def _anneal(self, rows: IntMatrix, lacking: list[int]) -> None:
        """Replace rows by annealing on the zeros alone, which draws what they allow evenly."""
        support = self._support._replace(unary=np.where(self.alive, 0.0, -np.inf))
        budget, sweeps = self._budget(self._work), _FIRST_SWEEPS
        with contextlib.suppress(Exhausted):
            annealer = Annealer(support, False, budget)
            while lacking:
                budget.check()
                ends, scores, _ = annealer.complete_run(sweeps, self._rng)
                possible = ends[scores > -np.inf][: len(lacking)]
                for states in possible:
                    rows[lacking.pop()] = states
                if 2 * len(possible) < LANES:
                    sweeps *= _MORE_SWEEPS

    def _any(self, allowed: Flags, budget: Meter, wanted: Flags | bool = False) -> Ints | None:
        unary = np.where(allowed, self._rng.random(len(allowed)) + wanted, -np.inf)
        return self._search(self._support._replace(unary=unary), budget, takes_any=True)

    def _search(self, model: FlatGraph, budget: Meter, takes_any: bool) -> Ints | None:
        """None if there is no possible assignment. Raises Exhausted if it meets none in time."""
        budget.check()
        search = BranchAndBound(Workspace(model, budget))
        for _ in search.turns(model):
            if search.best is not None and (takes_any or budget.spent > budget.limit):
                break
            budget.check()
        return search.best

    def _budget(self, work: float) -> Meter:
        return Meter(work, self._meter.room, self._meter.spend)
