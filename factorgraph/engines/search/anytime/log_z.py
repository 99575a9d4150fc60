"""The team for bounds on log Z.

The upper bound is that of weighted mini-buckets. The lower one is an exact sum over some slices of
a cutset. Particles and annealing each give an estimate, and the assignments that they end in say
which slices are worth summing. Where there are zeros, a count by search may settle it all.
"""

from __future__ import annotations

import collections
import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from factorgraph.engines.gibbs.annealing import Annealer, Estimate
from factorgraph.engines.search import counting
from factorgraph.engines.search.anytime.descent import ISLANDS, particles, rows_within
from factorgraph.engines.search.anytime.findings import Interval
from factorgraph.engines.search.anytime.goals import Goal
from factorgraph.engines.search.anytime.ladder import WALK_MEMORY, Ladder, in_order, wide_order
from factorgraph.engines.search.anytime.mini_buckets import MiniBuckets
from factorgraph.engines.search.anytime.partitions import cutset
from factorgraph.engines.search.anytime.slices import Slices
from factorgraph.engines.search.anytime.team import Job, Team
from factorgraph.kernels.flat_graph import FlatGraph
from factorgraph.planning.meter import Meter
from factorgraph.planning.settings import Settings
from factorgraph.util.arrays import Ints

_FIRST_SWEEPS, _MORE_SWEEPS = 16, 2.0
_FIRST_LIMIT, _GROWTH = 2**10, 8  # cells of a bucket, once the cutset is fixed
_KEPT_DRAWS = 64
_BRIEF = 3e8  # operations
_LEAST_SLICES = 4  # for each cutset


class LogZ(Goal):
    _is_settled = False

    def __init__(self, source: FlatGraph, settings: Settings, memory: float, counts: bool) -> None:
        """It `counts` by search too, if that is promising."""
        super().__init__(source, settings, memory)
        self.interval = Interval(math.inf)
        self._draws: collections.deque[Ints] = collections.deque(maxlen=_KEPT_DRAWS)
        jobs = [
            Job(self._bound_above, 1.0, 3 * self.part),
            Job(self._bound_below, 0.25, self.part),
            Job(self._anneal, 0.5, self.part),
            Job(self._find_any, 0.25, self.part),
        ]
        if counts:
            jobs.append(Job(self._count, 1.0, 2 * self.part))
        self.team = Team(jobs)

    @property
    def is_reached(self) -> bool:
        return self._is_settled or self.interval.is_proved

    @property
    def has_answer(self) -> bool:
        return self.interval.upper < math.inf

    def begin(self, meter: Meter, deadline: float) -> None:
        """First bounds, which take about as long as reading the model."""
        model = self.model(meter)
        if not model.count or model.constant == -np.inf:
            self._settle(model.constant, meter)
            return
        self._bound_by_peak(model.constant, meter)
        self._note_draws(model.greedy_states()[None], meter)

    def _settle(self, log_z: float, meter: Meter) -> None:
        """An exact result, unless huge entries have rounded it."""
        rounding = self.model(meter).rounding(log_z)
        if rounding < 1e-9 * (1 + abs(log_z)):
            self.interval.settle(log_z)
        else:
            self.interval.raise_to(log_z - rounding)
            self.interval.lower_to(log_z + rounding)
            self._is_settled = True

    def _bound_by_peak(self, peak: float, meter: Meter) -> None:
        model = self.model(meter)
        self.interval.lower_to(model.bound_on_sum(np.ones(model.count, bool), peak))

    def _raise_lower(self, bound: float, meter: Meter) -> None:
        self.interval.raise_to(bound - self.model(meter).rounding(bound))

    def _note_draws(self, rows: Ints, meter: Meter) -> None:
        model = self.model(meter)
        for row in rows:
            model.offer(self.joint, row)
            self._draws.append(row)
        self._raise_lower(self.joint.score, meter)

    def _order(self, meter: Meter) -> Ints:
        model = self.model(meter)
        return self.once("order", partial(wide_order, model, np.zeros(model.count, bool), meter))

    def _bound_above(self, meter: Meter) -> Iterator[None]:
        model, order, rng = self.model(meter), self._order(meter), self.rng(2)

        def estimate(buckets: MiniBuckets, work: float) -> Iterator[None]:
            if buckets.is_exact:
                self._settle(buckets.bound, meter)
                return
            each = max(rows_within(buckets, work, WALK_MEMORY * meter.room) // ISLANDS, 1)
            rows, log_zs = yield from particles(buckets, each, rng, meter)
            self.interval.estimates["particles"] = Estimate.of(log_zs)
            some = rows[:: 1 + 2 * len(rows) // _KEPT_DRAWS]
            self._note_draws(some[:, buckets.order.argsort()], meter)

        none, interval = np.zeros(model.count, bool), self.interval
        return Ladder(model, none, interval, lambda: interval.estimate, meter).climb(
            order, estimate
        )

    def _bound_below(self, meter: Meter) -> Iterator[None]:
        model, order, limit = self.model(meter), self._order(meter), float(_FIRST_LIMIT)
        scopes, sizes = in_order(model.graph.scopes, order), model.graph.sizes[order].tolist()
        settings, slices = self.for_tables(meter), None
        while self.joint.best is None:
            yield
        while True:
            if limit * 8 <= meter.memory / 16 or slices is None:
                fixed = yield from cutset(scopes, sizes, min(limit, meter.memory / 128), meter)
                chosen = np.isin(np.arange(model.count), order[list(fixed)])
                larger = Slices(model, chosen, settings, meter)
                slices = slices if larger.engine.refusal else larger
            if slices is None:
                return
            end = meter.spent + max(_LEAST_SLICES * slices.work, 1e7)
            for states in [model.states(self.joint.best), *reversed(list(self._draws))]:
                slices.log_sum(states, meter)
                total = float(np.logaddexp.reduce(list(slices.sums.values())))
                self._raise_lower(total, meter)
                yield
                if meter.spent > end:
                    break
            limit *= _GROWTH

    def _anneal(self, meter: Meter) -> Iterator[None]:
        model, rng, sweeps = self.model(meter), self.rng(0), float(_FIRST_SWEEPS)
        annealer = Annealer(model.graph, False, meter)
        while True:
            rows, scores, log_weights = yield from annealer.run(int(sweeps), rng)
            self.interval.estimates["annealing"] = Estimate.of(log_weights + model.constant)
            self._note_draws(rows[scores > -np.inf], meter)
            sweeps *= _MORE_SWEEPS

    def _find_any(self, meter: Meter) -> Iterator[None]:
        """Branch and bound: briefly, or else until some job has met a possible assignment."""
        for peak in self.prove(meter):
            self._bound_by_peak(peak, meter)
            self._raise_lower(self.joint.score, meter)
            if self.joint.best is not None and meter.spent > _BRIEF:
                break
            yield
        self._raise_lower(self.joint.score, meter)
        if self.joint.upper == -np.inf:
            self.interval.settle(-np.inf)

    def _count(self, meter: Meter) -> Iterator[None]:
        self._settle((yield from counting.in_turns(self.source, meter)), meter)
