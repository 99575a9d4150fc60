"""The team for each question: which jobs it has, and what they tell each other."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

from factorgraph.engines.gibbs.annealing import Annealer
from factorgraph.engines.search.anytime.descent import beam, rows_within
from factorgraph.engines.search.anytime.findings import Leaders
from factorgraph.engines.search.anytime.ladder import climb, wide_order
from factorgraph.engines.search.anytime.mini_buckets import MiniBuckets
from factorgraph.engines.search.anytime.model import Model
from factorgraph.engines.search.anytime.neighbourhoods import Neighbourhoods
from factorgraph.engines.search.anytime.team import Job, Team
from factorgraph.engines.search.branch_and_bound import BranchAndBound, Workspace
from factorgraph.kernels.branch_and_bound.choices import scale_of
from factorgraph.kernels.flat_graph import FlatGraph
from factorgraph.planning.meter import Exhausted, Meter
from factorgraph.planning.settings import Settings
from factorgraph.util.arrays import Flags, Ints
from factorgraph.util.formatting import show_bytes

T = TypeVar("T")

_FIRST_SWEEPS, _MORE_SWEEPS = 16, 1.5
_LEAST_MEMORY = 2**21
_HELPER_SHARE = 0.08  # of the proof's work, for each job that helps it
_PART = 1 / 8  # of the memory, for the model, and for each job that has no more said of it


class Goal:
    """A question about a `source` graph, with the best assignment so far in `joint`."""

    team: Team

    def __init__(self, source: FlatGraph, settings: Settings, memory: float) -> None:
        self.source, self.settings, self.memory = source, settings, memory
        self.part = max(_PART * memory, _LEAST_MEMORY)
        self.unit = max(scale_of(source.unary), scale_of(source.values))
        self.joint = Leaders(np.ones(len(source.sizes), bool), math.inf, self.unit)
        self._made: dict[str, Any] = {}
        self._lock = threading.RLock()

    @property
    def is_reached(self) -> bool:
        return self.joint.is_proved

    @property
    def has_answer(self) -> bool:
        """Whether it has something to show, short of that."""
        return self.joint.best is not None

    def pursue(self, meter: Meter, deadline: float) -> None:
        """Raises Exhausted unless it is reached."""
        self.begin(meter)
        self.team.run(lambda: self.is_reached, meter, deadline, self.settings.threads)
        if not self.is_reached:
            raise Exhausted(f"{show_bytes(self.memory)} of memory")

    def begin(self, meter: Meter) -> None:
        """What it does before any limit is looked at."""

    def once(self, name: str, make: Callable[[], T]) -> T:
        """What several jobs need is made by the first that does."""
        with self._lock:
            if name not in self._made:
                self._made[name] = make()
            made: T = self._made[name]
            return made

    def model(self, meter: Meter) -> Model:
        room = max(self.memory / 2, 8 * _LEAST_MEMORY)
        return self.once("model", lambda: Model(self.source, Meter(math.inf, room, meter.spend)))

    def for_tables(self, meter: Meter) -> Settings:
        """For the engines that a job runs."""
        return self.settings.but(memory_limit=meter.memory, held=0.0, threads=1, once=True)

    def rng(self, stream: int) -> np.random.Generator:
        """A job that starts again gets other numbers."""
        starts = self.once(f"starts of {stream}", list)
        starts.append(None)
        return np.random.default_rng([stream, len(starts)])

    # ---- jobs that look for the best assignment

    def prove(self, meter: Meter) -> Iterator[None]:
        joint, search = self.joint, BranchAndBound(Workspace(self.source, meter))

        def exchange() -> None:
            if search.best is not None and search.score > joint.score:
                joint.offer(search.best, search.score)
            if joint.score > search.score:
                search.beat(joint.score)

        for _ in search.turns(self.source):
            exchange()
            joint.lower_to(search.upper_bound)
            if joint.is_proved:
                return
            yield
        exchange()
        joint.lower_to(joint.floor)

    def anneal(self, meter: Meter) -> Iterator[None]:
        model, rng, sweeps = self.model(meter), self.rng(0), float(_FIRST_SWEEPS)
        annealer = Annealer(model.graph, True, meter)
        while model.count and not self.joint.is_proved:
            rows, scores, _ = yield from annealer.run(int(sweeps), rng)
            model.offer(self.joint, rows[scores.argmax()])
            sweeps *= _MORE_SWEEPS

    def improve(self, meter: Meter) -> Iterator[None]:
        model, joint = self.model(meter), self.joint
        everything, rng = np.ones(model.count, bool), self.rng(1)
        balls = Neighbourhoods(model, everything, self.for_tables(meter), rng, 0.0)
        while model.count and not joint.is_proved:
            yield
            found = None if joint.best is None else balls.solve(model.states(joint.best), meter)
            if found and found[1] > joint.floor and model.offer(joint, found[0]):
                balls.note_gain()

    def bound_maximum(
        self, leaders: Leaders, offer: Callable[[Ints], object], meter: Meter
    ) -> Iterator[None]:
        """Mini-buckets, and a beam that goes down them. `offer` scores a row of the model's states."""
        model = self.model(meter)
        chosen: Flags = model.flags(leaders.chosen)
        order = wide_order(model, chosen & ~chosen.all(), meter)
        first = model.count - int(chosen.sum())

        def search(buckets: MiniBuckets, work: float) -> Iterator[None]:
            width = max(rows_within(buckets, work, meter.memory / 8), leaders.wanted)
            slack, states = model.rounding(buckets.bound), np.empty(model.count, np.int64)
            rows, bounds, left = yield from beam(
                buckets, first, width, leaders.floor - slack, meter
            )
            end = meter.spent + work
            for row, bound in zip(rows, bounds.tolist(), strict=True):
                if bound + slack <= leaders.floor or meter.spent > end:
                    left = max(left, bound)
                    break
                states[order] = row
                offer(states)
                yield
            leaders.lower_to(max(left + slack, leaders.floor))

        if model.count:
            yield from climb(model, order, chosen, leaders, lambda: leaders.score, search, meter)


class BestAssignment(Goal):
    """Branch and bound seeks a proof. If that takes long, the other jobs join it."""

    def __init__(self, source: FlatGraph, settings: Settings, memory: float) -> None:
        super().__init__(source, settings, memory)
        delay, part = settings.costs.search_alone, _PART * memory
        jobs = [
            Job(self.prove, 1.0, memory, is_essential=True),
            Job(self.anneal, _HELPER_SHARE, part, delay),
            Job(self.improve, _HELPER_SHARE, part, delay),
            Job(self._bound, _HELPER_SHARE, 2 * part, delay),
        ]
        self.team = Team(jobs)

    def _bound(self, meter: Meter) -> Iterator[None]:
        model = self.model(meter)
        return self.bound_maximum(self.joint, lambda row: model.offer(self.joint, row), meter)
