"""Following an elimination order when no table may have more than so many cells.

A bucket that is too large can be split into mini-buckets, which gives an upper bound: Dechter and
Rish (2003), "Mini-buckets: a general scheme for bounded inference". Or some of its variables can
be fixed, which gives a lower bound. Variables are numbered by their place in the order.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Generator

from factorgraph.planning.meter import Meter
from factorgraph.util.arrays import Ragged

_PER_TABLE, _PER_COMPARISON = 3000.0, 400.0  # operations
_MOST_COMPARED = 30  # the latest mini-buckets of a bucket that a table is tried in
_PAUSE_AFTER = 256  # buckets


@dataclasses.dataclass(eq=False)
class MiniBucket:
    """It multiplies some `factors` and the messages of its `children`, over its `space`."""

    space: set[int]
    cells: int
    factors: list[int] = dataclasses.field(default_factory=list)
    children: list[MiniBucket] = dataclasses.field(default_factory=list)


def partition(
    scopes: Ragged, sizes: list[int], limit: float, meter: Meter
) -> Generator[None, None, list[list[MiniBucket]]]:
    """The mini-buckets of each variable. The `scopes` are in rising order, and none is empty.

    The largest table comes first, and each goes where it adds the fewest cells.
    """
    waiting: list[list[tuple[set[int], int | MiniBucket]]] = [[] for _ in sizes]
    for f, scope in enumerate(scopes.rows()):
        waiting[scope[0]].append((set(scope), f))
    buckets = []
    for v, tables in enumerate(waiting):
        bucket: list[MiniBucket] = []
        sized = [(math.prod(map(sizes.__getitem__, table[0])), *table) for table in tables]
        for cells, scope, source in sorted(sized, key=lambda table: -table[0]):
            home, growth = None, math.inf
            for other in bucket[-_MOST_COMPARED:]:
                factor = math.prod(map(sizes.__getitem__, scope - other.space))
                if factor < growth and (factor == 1 or factor * other.cells <= limit):
                    home, growth = other, factor
            if home is None:
                bucket.append(home := MiniBucket(set(scope), cells))
            else:
                home.space |= scope
                home.cells *= int(growth)
            (home.factors if isinstance(source, int) else home.children).append(source)  # type: ignore[arg-type]
        for sender in bucket:
            if message := sender.space - {v}:
                waiting[min(message)].append((message, sender))
        buckets.append(bucket)
        meter.spend(len(tables) * (_PER_TABLE + _PER_COMPARISON * min(len(bucket), _MOST_COMPARED)))
        if v % _PAUSE_AFTER == 0:
            yield
    return buckets


def cutset(
    scopes: Ragged, sizes: list[int], limit: float, meter: Meter
) -> Generator[None, None, set[int]]:
    """Variables to fix, so that no bucket passes the limit. A bucket gives up its latest first."""
    fixed: set[int] = set()
    spaces: list[set[int]] = [set() for _ in sizes]
    for scope in scopes.rows():
        spaces[scope[0]].update(scope)
    for v, space in enumerate(spaces):
        kept = sorted(space - fixed)
        cells = math.prod(map(sizes.__getitem__, kept))
        while cells > limit and len(kept) > 1 and v not in fixed:
            cells //= sizes[kept[-1]]
            fixed.add(kept.pop())
        later = kept if v in fixed else kept[1:]
        if later:
            spaces[later[0]].update(later)
        meter.spend(_PER_TABLE)
        if v % _PAUSE_AFTER == 0:
            yield
    return fixed
