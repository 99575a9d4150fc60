"""The team for each question: which jobs it has, and what they tell each other."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeVar

import numpy as np

from factorgraph.engines.gibbs.annealing import Annealer
from factorgraph.engines.search.anytime.descent import beam, rows_within
from factorgraph.engines.search.anytime.findings import Leaders
from factorgraph.engines.search.anytime.ladder import WALK_MEMORY, Ladder, wide_order
from factorgraph.engines.search.anytime.mini_buckets import MiniBuckets
from factorgraph.engines.search.anytime.model import Model
from factorgraph.engines.search.anytime.neighbourhoods import Neighbourhoods
from factorgraph.engines.search.anytime.team import Job, Team
from factorgraph.engines.search.branch_and_bound import BranchAndBound, Workspace
from factorgraph.engines.search.branching import Rule, by_doubt, by_likeness
from factorgraph.kernels.branch_and_bound.choices import scale_of
from factorgraph.kernels.flat_graph import FlatGraph
from factorgraph.planning.meter import Exhausted, Meter
from factorgraph.planning.settings import Settings
from factorgraph.util.arrays import Flags, Ints
from factorgraph.util.formatting import show_bytes

T = TypeVar("T")

_SHORTEST_RUN = 64  # sweeps
_LEADING, _TRAILING = 1.0, 0.25  # shares of the work
_LEAST_MEMORY, _FOR_A_HELPER = 2**21, 2**28  # bytes
_FIRST_ASPIRATION, _MORE_ASPIRATION = 0.02, 5.0  # as a share of the gap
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
        self.begin(meter, deadline)
        self.team.run(lambda: self.is_reached, meter, deadline, self.settings.threads)
        if not self.is_reached:
            raise Exhausted(f"{show_bytes(self.memory)} of memory")

    def begin(self, meter: Meter, deadline: float) -> None:
        """What it does before the team starts, so that there is something to show."""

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
        starts: list[None] = self.once(f"starts of {stream}", list)
        starts.append(None)
        return np.random.default_rng([stream, len(starts)])

    # ---- jobs that look for the best assignment

    def prove(
        self, meter: Meter, rule: Rule = by_doubt, floor: float = -math.inf
    ) -> Iterator[float]:
        """Branch and bound, for what is above the floor. It yields its own upper bound."""
        joint, search = self.joint, BranchAndBound(Workspace(self.source, meter, rule), floor)

        def exchange() -> None:
            if search.best is not None and search.score > joint.score:
                joint.offer(search.best, search.score)
            if joint.score > search.score:
                search.beat(joint.score)

        for _ in search.turns(self.source):
            exchange()
            joint.lower_to(upper := search.upper_bound)
            if joint.is_proved:
                return
            yield upper
        exchange()
        joint.lower_to(max(joint.floor, floor))

    def aspire(self, meter: Meter) -> Iterator[object]:
        """Look only for scores near the upper bound, and then for ever lower ones.

        A high floor rules out far more, so that heavy penalties act as zeros do. Each search that
        finds nothing lowers the bound.
        """
        joint, share = self.joint, _FIRST_ASPIRATION
        while joint.best is None or joint.upper == math.inf:
            yield None
        while share < 1 and not joint.is_proved:
            yield from self.prove(meter, floor=joint.upper - share * (joint.upper - joint.score))
            share *= _MORE_ASPIRATION

    def anneal(self, meter: Meter) -> Iterator[None]:
        """Runs of each length get the same work, in Luby's sequence: 1, 1, 2, 1, 1, 2, 4, ..."""
        model, rng, count, length = self.model(meter), self.rng(0), 1, 1
        annealer = Annealer(model.graph, True, meter)
        while model.count and not self.joint.is_proved:
            rows, scores, _ = yield from annealer.run(_SHORTEST_RUN * length, rng)
            model.offer(self.joint, rows[scores.argmax()])
            count, length = (count + 1, 1) if count & -count == length else (count, 2 * length)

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
        """Mini-buckets, and a beam that goes down them. `offer` scores the model's states."""
        model = self.model(meter)
        chosen: Flags = model.flags(leaders.chosen)
        first = model.count - int(chosen.sum())

        def search(buckets: MiniBuckets, work: float) -> Iterator[None]:
            width = max(rows_within(buckets, work, WALK_MEMORY * meter.room), leaders.wanted)
            slack, states = model.rounding(buckets.bound), np.empty(model.count, np.int64)
            rows, bounds, left = yield from beam(
                buckets, first, width, leaders.floor - slack, meter
            )
            end = meter.spent + work
            for row, bound in zip(rows, bounds.tolist(), strict=True):
                if bound + slack <= leaders.floor or meter.spent > end:
                    left = max(left, bound)
                    break
                states[buckets.order] = row
                offer(states)
                yield
            leaders.lower_to(max(left + slack, leaders.floor))

        if model.count:
            ladder = Ladder(model, chosen, leaders, lambda: leaders.score, meter)
            yield from ladder.climb(wide_order(model, chosen & ~chosen.all(), meter), search)


class BestAssignment(Goal):
    """Branch and bound seeks a proof. If that takes long, the other jobs join it.

    One of them is a rival search that branches by another rule. Whichever of the two has the lower
    bound gets the larger share.
    """

    def __init__(self, source: FlatGraph, settings: Settings, memory: float) -> None:
        super().__init__(source, settings, memory)
        part, delay = min(_PART * memory, _FOR_A_HELPER), settings.costs.search_alone
        self._rivals: dict[Rule, Job] = {
            by_doubt: Job(partial(self._compete, by_doubt), _LEADING, memory, is_essential=True),
            by_likeness: Job(partial(self._compete, by_likeness), _TRAILING, part, delay),
        }
        self._bounds = dict.fromkeys(self._rivals, math.inf)
        helpers = [
            (self.aspire, 0.7),
            (self.anneal, 0.15),
            (self.improve, 0.25),
            (self._bound, 0.25),
        ]
        jobs = [Job(start, share, part, delay) for start, share in helpers]
        self.team = Team([*self._rivals.values(), *jobs])

    def _compete(self, rule: Rule, meter: Meter) -> Iterator[None]:
        for bound in self.prove(meter, rule):
            self._bounds[rule] = bound
            is_leading = bound == min(self._bounds.values())
            self._rivals[rule].share = _LEADING if is_leading else _TRAILING
            yield

    def _bound(self, meter: Meter) -> Iterator[None]:
        model = self.model(meter)
        return self.bound_maximum(self.joint, lambda row: model.offer(self.joint, row), meter)
