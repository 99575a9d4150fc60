"""Walking down the mini-buckets' order with many rows of states, which their messages guide.

Once a row has states for the last few variables, the messages give a bound on all that agree with
it. A *beam* keeps the rows with the highest bounds, and so finds good assignments and may prove
them best. *Particles* are drawn in proportion to those bounds, and so estimate Z: that is
sequential Monte Carlo, twisted as in Lindsten, Helske and Vihola (2018).
"""

from __future__ import annotations

import math
from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from factorgraph.engines.search.anytime.mini_buckets import MiniBuckets
from factorgraph.kernels.population import draw_states, hand_down
from factorgraph.planning.meter import Meter
from factorgraph.util.arrays import Floats, IntMatrix, Ints

_PER_VARIABLE = 2e4  # operations, however few the rows
ISLANDS = 8
"""Particles are resampled within this many groups, whose estimates are then independent."""


class Beam(NamedTuple):
    rows: IntMatrix  # the best first
    bounds: Floats
    dropped: float  # the highest bound of a row that was let go


def rows_within(buckets: MiniBuckets, work: float, memory: float) -> int:
    """How many rows a walk may have."""
    row_bytes = 8.0 * (2 * len(buckets.sizes) + 6 * buckets.sizes.max())
    return int(min(work / buckets.row_work().sum(), memory / row_bytes))


def beam(
    buckets: MiniBuckets, first: int, width: int, floor: float, meter: Meter
) -> Generator[None, None, Beam]:
    """Choose the variables from `first` on. Rows whose bound is not above the floor are let go."""
    count, work = len(buckets.sizes), buckets.row_work()
    rows = np.zeros((width, count), np.int64)
    bounds, dropped = np.array([buckets.bound]), -math.inf
    for v in range(count - 1, first - 1, -1):
        children = (buckets.gains(v, rows[: len(bounds)]) + bounds[:, None]).ravel()
        kept = (children > floor).nonzero()[0]
        if len(kept) > width:
            ranked = np.argpartition(-children[kept], width)
            dropped = max(dropped, children[kept[ranked[width]]])
            kept = kept[ranked[:width]]
        meter.spend(_PER_VARIABLE + len(bounds) * work[v])
        parents, states = np.divmod(kept, buckets.sizes[v])
        slots = _handed_down(rows, parents, v + 1)
        rows[slots, v], bounds = states, np.empty(len(kept))
        bounds[slots] = children[kept]
        if not len(bounds):
            break
        yield
    ranked = (-bounds).argsort(kind="stable")
    return Beam(rows[ranked], bounds[ranked], dropped)


def particles(
    buckets: MiniBuckets, each: int, rng: np.random.Generator, meter: Meter
) -> Generator[None, None, tuple[IntMatrix, Floats]]:
    """So many on each island. Returns those that are possible, and each island's log Z."""
    count, work = len(buckets.sizes), buckets.row_work()
    rows, everyone = np.zeros((ISLANDS * each, count), np.int64), np.arange(ISLANDS * each)
    weights, log_z = np.ones((ISLANDS, each)), np.full(ISLANDS, buckets.bound)
    effective = np.empty(ISLANDS)
    for v in range(count - 1, -1, -1):
        gains, chance = buckets.gains(v, rows), rng.random(len(rows))
        draw_states(gains, chance, rows, v, weights, log_z, effective)
        if len(uneven := ((effective < each / 2) & (log_z > -np.inf)).nonzero()[0]):
            parents = everyone.reshape(weights.shape).copy()
            for i in uneven.tolist():
                reached = weights[i].cumsum()
                marks = (np.arange(each) + rng.random()) * (reached[-1] / each)
                parents[i] = i * each + reached[:-1].searchsorted(marks, "right")
            _handed_down(rows, parents.ravel(), v)
            weights[uneven] = 1.0
        meter.spend(_PER_VARIABLE + len(rows) * work[v])
        yield
    return rows[weights.ravel() > 0], log_z


def _handed_down(rows: IntMatrix, parents: Ints, first: int) -> Ints:
    """Put a copy of each parent in the first `len(parents)` rows. Returns where each one is."""
    slots = np.empty_like(parents)
    hand_down(rows, parents, first, slots, np.zeros(len(parents), bool))
    return slots
