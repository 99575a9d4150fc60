"""The team for a marginal MAP.

The best joint assignment, cut down to the chosen variables, is the start. Balls of those are then
solved again exactly. Mini-buckets bound the score, and a beam that goes down them may prove it.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from factorgraph.engines.search.anytime.findings import Leaders
from factorgraph.engines.search.anytime.goals import Goal
from factorgraph.engines.search.anytime.neighbourhoods import Neighbourhoods
from factorgraph.engines.search.anytime.slices import Slices
from factorgraph.engines.search.anytime.team import Job, Team
from factorgraph.kernels.flat_graph import FlatGraph
from factorgraph.planning.meter import Exhausted, Meter
from factorgraph.planning.settings import Settings
from factorgraph.util.arrays import Flags, Ints
from factorgraph.util.progress import by_deadline


class MarginalMap(Goal):
    """For the best `wanted` states of the `chosen` variables. They are in `leaders`."""

    def __init__(
        self, source: FlatGraph, settings: Settings, memory: float, chosen: Flags, wanted: int
    ) -> None:
        super().__init__(source, settings, memory)
        self.leaders = Leaders(chosen, math.inf, max(self.unit, 1.0), wanted)
        jobs = [
            Job(self._improve, 1.0, 2 * self.part),
            Job(self._bound, 0.7, 2 * self.part),
            Job(self.prove, 0.3, self.part),
            Job(self.aspire, 0.7, self.part),
            Job(self.anneal, 0.3, self.part),
            Job(self.improve, 0.5, self.part),
        ]
        self.team = Team(jobs)

    @property
    def is_reached(self) -> bool:
        return self.leaders.is_proved

    @property
    def has_answer(self) -> bool:
        return self.leaders.best is not None

    @property
    def rounding(self) -> float:
        """How far rounding may have moved the best score."""
        return self.model(Meter()).rounding(self.leaders.score)

    def begin(self, meter: Meter, deadline: float) -> None:
        """A first bound and a first answer. Only a sum over wide tables can miss the deadline."""
        model = self.model(meter)
        self.leaders.lower_to(model.bound_on_sum(~model.flags(self.leaders.chosen), model.constant))
        if self.leaders.upper > -np.inf and self.leaders.best is None:
            is_quick = self._slices(meter).is_quick
            offer = partial(self._offer, meter, model.greedy_states())
            if by_deadline(math.inf if is_quick else deadline, offer) is None:
                raise Exhausted("its time_limit, within its first sum over the other variables")
        if not model.flags(self.leaders.chosen).any():
            self.leaders.lower_to(self.leaders.floor)

    def _slices(self, meter: Meter) -> Slices:
        model, settings = self.model(meter), self.for_tables(Meter(memory=2 * self.part))
        chosen = model.flags(self.leaders.chosen)
        slices = self.once("slices", partial(Slices, model, chosen, settings, meter))
        if slices.engine.refusal and not model.pruned.frozen.has_zeros:
            raise Exhausted(f"its first sum over the others, of width {slices.engine.width}")
        return slices

    def _offer(self, meter: Meter, states: Ints) -> bool:
        score = self._slices(meter).log_sum(states, meter)
        return self.leaders.offer(self.model(meter).restored(states), score)

    def _bound(self, meter: Meter) -> Iterator[None]:
        return self.bound_maximum(self.leaders, partial(self._offer, meter), meter)

    def _improve(self, meter: Meter) -> Iterator[None]:
        """What has changed in the best joint assignment is tried on the leader too."""
        model, leaders, slices = self.model(meter), self.leaders, self._slices(meter)
        chosen, base = model.flags(leaders.chosen), float(slices.engine.problem.buckets.cells.sum())
        balls = Neighbourhoods(model, chosen, self.for_tables(meter), self.rng(2), base)
        known = None
        while True:
            yield
            leaders.lower_to(model.bound_on_sum(~chosen, self.joint.upper))
            if (joint := self.joint.best) is not known and joint is not None:
                self._offer(meter, model.states(joint))
                if known is not None and leaders.best is not None:
                    self._offer(meter, model.states(np.where(joint != known, joint, leaders.best)))
                known = joint
            found = None if leaders.best is None else balls.solve(model.states(leaders.best), meter)
            if found and leaders.offer(model.restored(found[0]), found[1]):
                balls.note_gain()
