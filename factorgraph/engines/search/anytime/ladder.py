"""Mini-buckets with ever larger tables, each tightened for as long as that pays."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator

import numpy as np

from factorgraph.engines.junction_tree.compiled_schedule import as_numbers
from factorgraph.engines.packed_tables import PackedTables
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
_MOST_PASSES = 12
_LEAST_GAIN = 0.02  # of the gap, which a pass must close for another to follow
_MOST_STEPS = 3e7  # of the greedy kernel
_PER_STEP, _PER_CELL = 12.0, 20.0  # operations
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


def climb(
    model: Model,
    order: Ints,
    late: Flags,
    bound: Bound,
    target: Callable[[], float],
    use: Callable[[MiniBuckets, float], Iterator[None]],
    meter: Meter,
) -> Iterator[None]:
    """Lower the bound towards the `target`, where it is thought that the truth lies.

    After each rung, `use` gets the mini-buckets and an amount of work. At the top it goes on with
    the same ones, and ever more work.
    """
    packed = PackedTables(model.pruned, order)
    logs, lows, constant = packed.log_tables(model.pruned.frozen)
    numbers = as_numbers(logs, lows[packed.tables.of_merged], constant + model.constant)
    meter.spend(_PER_CELL * len(logs))
    scopes, sizes = in_order(model.pruned.scopes, order), packed.sizes
    room = meter.room - 16 * len(logs)
    limit, buckets, work = min(_FIRST_LIMIT, room / 8 / len(order)), None, 0.0
    while limit <= _LAST_LIMIT and not (buckets and buckets.is_exact):
        before = meter.spent
        parts = yield from partition(scopes, sizes.tolist(), limit, meter)
        plan = yield from written(parts, scopes, sizes, late[order], meter)
        needed = 8 * plan.placement.size + _BYTES_PER_STEP * len(plan.schedule.space)
        if needed > (room if buckets is None else 0.8 * room):
            break
        del buckets, parts  # before the next take their room
        buckets = MiniBuckets(plan, numbers, packed.starts, meter)
        for _ in range(1 if buckets.is_exact else _MOST_PASSES):
            earlier = buckets.bound
            yield from buckets.tighten()
            bound.lower_to(buckets.bound + model.rounding(buckets.bound))
            if buckets.bound == -np.inf:
                return
            if 0 <= earlier - buckets.bound < _LEAST_GAIN * (buckets.bound - target()):
                break
        work = meter.spent - before
        yield from use(buckets, work / 2)
        limit = _GROWTH * max(limit, 1)
    while buckets is not None:
        work *= 2
        yield from use(buckets, work)
