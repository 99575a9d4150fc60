"""Mini-buckets with ever larger tables, each tightened for as long as that pays."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Generator, Iterator

import numpy as np

from factorgraph.engines.search.anytime.findings import Bound
from factorgraph.engines.search.anytime.mini_buckets import MiniBuckets
from factorgraph.engines.search.anytime.model import Model
from factorgraph.engines.search.anytime.partitions import partition
from factorgraph.engines.search.anytime.weighted_schedule import written
from factorgraph.kernels.ragged import each_sorted
from factorgraph.planning.meter import Exhausted, Meter
from factorgraph.planning.orders.greedy_search import GreedySearch, default_heuristics, is_hopeless
from factorgraph.planning.spanning_forest import spanning_forest
from factorgraph.util.arrays import Flags, Ints, Ragged, places

_FIRST_LIMIT, _LAST_LIMIT = 2**10, 2**26  # cells of one mini-bucket
_GROWTH = 8
_MOST_PASSES, _MOST_RISES = 12, 3
_LEAST_GAIN = 0.015  # of the gap, which a pass must close for another to follow
_USE_SHARE = 0.5  # of a rung's work
_MOST_USE = 1e15  # operations
WALK_MEMORY = 1 / 8  # the share of the memory that is left for a use of the mini-buckets
_MOST_STEPS = 3e7  # of the greedy kernel
_PER_STEP = 12.0  # operations
_BYTES_PER_STEP = 600


def wide_order(model: Model, late: Flags, meter: Meter) -> Ints:
    """An elimination order, however wide. The variables marked `late` end it."""
    pruned = model.pruned
    limited = Meter(_MOST_STEPS)

    def at_pause(steps: float) -> None:
        meter.spend(_PER_STEP * (steps - limited.spent))
        limited.charge(steps - limited.spent)

    with contextlib.suppress(Exhausted):
        if not is_hopeless(pruned):
            search = GreedySearch(pruned.couplings, pruned.sizes.astype(np.float64), at_pause)
            order = search.run(default_heuristics(pruned)[0], None, late, math.inf)[0]
            at_pause(search.steps)
            return order
    meter.spend(0.0)  # If it was the team that stopped the trial, it does so again.
    order = spanning_forest(pruned).order[::-1]
    return order[late[order].argsort(kind="stable")]


def in_order(scopes: Ragged, order: Ints) -> Ragged:
    """With each variable numbered by its place, and each scope in rising order."""
    return each_sorted(Ragged(scopes.ptr, places(order, len(order))[scopes.items]))


class Ladder:
    """It lowers a `bound` towards the `target`, where it is thought that the truth lies.

    Which order gives the best bound can't be told beforehand. So several start as guides, and each
    rung keeps the better half.
    """

    def __init__(
        self, model: Model, late: Flags, bound: Bound, target: Callable[[], float], meter: Meter
    ) -> None:
        self._model, self._late, self._meter = model, late, meter
        self._bound, self._target = bound, target
        self._latest: MiniBuckets | None = None

    def climb(
        self, order: Ints, use: Callable[[MiniBuckets, float], Iterator[None]]
    ) -> Iterator[None]:
        """After each rung, `use` gets mini-buckets and an amount of work. At the top it goes on."""
        meter, built = self._meter, np.arange(len(order))  # A network is often built parents first.
        guides = [order, built, built[::-1], spanning_forest(self._model.pruned).order[::-1]]
        limit, growth, work = min(_FIRST_LIMIT, meter.room / 8 / len(order)), _GROWTH, 0.0
        while limit <= _LAST_LIMIT and growth > 1:
            reached: list[float] = []
            for guide in guides:
                before = meter.spent
                if (buckets := (yield from self._rung(guide, limit))) is None:
                    break
                reached.append(buckets.bound)
                if buckets.bound == min(reached):
                    work = meter.spent - before
                    yield from use(buckets, work * _USE_SHARE)
                del buckets
            if not reached:  # It would not fit, so a smaller step is tried.
                limit, growth = limit / 2, growth // 2
                continue
            guides = [guides[i] for i in np.argsort(reached)[: (len(reached) + 1) // 2]]
            limit = growth * max(limit, 1)
        while self._latest is not None:
            yield
            work = min(2 * work, _MOST_USE)
            yield from use(self._latest, work)

    def _rung(self, guide: Ints, limit: float) -> Generator[None, None, MiniBuckets | None]:
        """None if there is no room."""
        model, meter, pruned = self._model, self._meter, self._model.pruned
        order, parts = yield from partition(
            pruned.scopes, pruned.sizes, guide, self._late, limit, meter
        )
        scopes = in_order(pruned.scopes, order)
        plan = yield from written(parts, scopes, pruned.sizes[order], self._late[order], meter)
        needed = 8 * plan.placement.size + 16 * len(pruned.frozen.values)
        if needed + _BYTES_PER_STEP * len(plan.schedule.space) > (1 - WALK_MEMORY) * meter.room:
            return None
        self._latest = None  # before the next take their room
        self._latest = buckets = MiniBuckets(model, order, plan, meter)
        rises = 0
        for _ in range(1 if buckets.is_exact else _MOST_PASSES):
            earlier = buckets.bound
            yield from buckets.tighten()
            self._bound.lower_to(buckets.bound + model.rounding(buckets.bound))
            gain = earlier - buckets.bound
            rises += gain < 0
            least = _LEAST_GAIN * (buckets.bound - self._target())
            if buckets.bound == -np.inf or 0 <= gain < least < np.inf or rises == _MOST_RISES:
                break
        return buckets
