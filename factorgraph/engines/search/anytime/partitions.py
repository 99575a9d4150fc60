"""Following an elimination order when no table may have more than so many cells.

A bucket that is too large can be split into mini-buckets, which gives an upper bound: Dechter and
Rish (2003), "Mini-buckets: a general scheme for bounded inference". Or some of its variables can
be fixed, which gives a lower bound.
"""

from __future__ import annotations

import dataclasses
import heapq
import math
from collections.abc import Generator, Iterable

import numpy as np

from factorgraph.planning.meter import Meter
from factorgraph.util.arrays import Flags, Ints, Ragged, places

_PER_TABLE, _PER_COMPARISON = 3000.0, 400.0  # operations
_MOST_COMPARED = 30  # the latest mini-buckets of a bucket that a table is tried in
_PAUSE_AFTER = 64  # buckets


@dataclasses.dataclass(eq=False)
class MiniBucket:
    """It multiplies some `factors` and the messages of its `children`, over its `space`."""

    space: set[int]
    factors: list[int]
    children: list[MiniBucket]


@dataclasses.dataclass(eq=False)
class _Table:
    scope: set[int]
    cells: int
    source: int | MiniBucket


@dataclasses.dataclass
class _Group:
    space: set[int]
    cells: int
    tables: list[_Table]

    def as_mini_bucket(self) -> MiniBucket:
        sources = [table.source for table in self.tables]
        factors = [each for each in sources if isinstance(each, int)]
        return MiniBucket(self.space, factors, [s for s in sources if isinstance(s, MiniBucket)])


def partition(
    scopes: Ragged, sizes: Ints, guide: Ints, late: Flags, limit: float, meter: Meter
) -> Generator[None, None, tuple[Ints, list[list[MiniBucket]]]]:
    """An order, and the mini-buckets of each of its variables, which they number by their places.

    It follows the `guide`, but a bucket waits while another needs fewer mini-buckets. That often
    lets its tables shrink first. The variables marked `late` go last. No scope may be empty.
    """
    size_of = sizes.tolist()
    tables: list[dict[_Table, None]] = [{} for _ in size_of]  # as ordered sets

    def add(scope: set[int], source: int | MiniBucket) -> None:
        table = _Table(scope, math.prod(map(size_of.__getitem__, scope)), source)
        for v in scope:
            tables[v][table] = None

    for f, scope in enumerate(scopes.rows()):
        add(set(scope), f)
    # Each variable's count of mini-buckets is a guess from below, until its turn comes.
    keys = list(
        zip(late.tolist(), [1] * len(guide), places(guide, len(guide)).tolist(), strict=True)
    )
    waiting, order, buckets, turn = sorted(keys), [], [], 0
    while waiting:
        is_late, count, rank = key = heapq.heappop(waiting)
        if key != keys[v := int(guide[rank])] or not tables[v]:
            continue
        if (turn := turn + 1) % _PAUSE_AFTER == 0:
            yield
        groups = _grouped(tables[v], size_of, limit)
        meter.spend(
            len(tables[v]) * (_PER_TABLE + _PER_COMPARISON * min(len(groups), _MOST_COMPARED))
        )
        if len(groups) > count:
            keys[v] = is_late, len(groups), rank
            heapq.heappush(waiting, keys[v])
            continue
        order.append(v)
        buckets.append([group.as_mini_bucket() for group in groups])
        for table in list(tables[v]):
            for u in table.scope:
                del tables[u][table]
        for mini in buckets[-1]:
            add(mini.space - {v}, mini)
        for u in set().union(*(mini.space for mini in buckets[-1])):
            if 0 < len(tables[u]) <= _MOST_COMPARED and keys[u][1] > 1:
                keys[u] = keys[u][0], keys[u][1] - 1, keys[u][2]
                heapq.heappush(waiting, keys[u])
    place = places(np.array(order), len(order)).tolist()
    for bucket in buckets:
        for mini in bucket:
            mini.space = {place[v] for v in mini.space}
    return np.array(order), buckets


def _grouped(tables: Iterable[_Table], sizes: list[int], limit: float) -> list[_Group]:
    """The smallest table comes first, and each goes where it adds the fewest cells."""
    groups: list[_Group] = []
    for table in sorted(tables, key=lambda each: each.cells):
        home, growth = None, 0
        for group in groups[-_MOST_COMPARED:]:
            factor = math.prod(map(sizes.__getitem__, table.scope - group.space))
            fits = factor * group.cells <= max(limit, group.cells, table.cells)
            if fits and (home is None or factor < growth):
                home, growth = group, factor
        if home is None:
            groups.append(_Group(set(table.scope), table.cells, [table]))
        else:
            home.space |= table.scope
            home.cells *= growth
            home.tables.append(table)
    return groups


def cutset(
    scopes: Ragged, sizes: list[int], limit: float, meter: Meter
) -> Generator[None, None, set[int]]:
    """Variables to fix, so that no bucket passes the limit. A bucket gives up its latest first.

    They are numbered by their place in the order, and each scope is in rising order.
    """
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
