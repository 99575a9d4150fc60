"""Mini-buckets as a schedule for the table interpreter: a pass up for the bound, and one down.

See `kernels.contraction.weighted` for the inequality. A mini-bucket that has its variable to itself
is an ordinary bucket. One that shares it takes these steps, with weight w:

    up      product  = (its factors and messages) ** (1 / w)
            marginal = sum of product * shift * downward, down to what all sharers have; then match
            message  = (sum over the variable of product * shift) ** w
    down    downward = its parent's belief, summed down to the message / message ** (1 / w)
            belief   = product * shift * downward

The pass down is only for the next pass up, so it goes only where some bucket is split.
"""

from __future__ import annotations

from collections.abc import Generator, Iterable
from typing import NamedTuple

import numpy as np

from factorgraph.engines.junction_tree.schedule import Placement, Schedule
from factorgraph.engines.search.anytime.partitions import MiniBucket
from factorgraph.kernels.contraction import weighted
from factorgraph.kernels.contraction.weighted import SHARE, Actions
from factorgraph.planning.meter import Meter
from factorgraph.util.arrays import Flags, Ints, Ragged, from_rows, offsets

_PER_STEP = 4000.0  # operations, to write one and lay out its loops
_PAUSE_AFTER = 128  # buckets


class WeightedSchedule(NamedTuple):
    schedule: Schedule
    placement: Placement
    actions: Actions
    read: Ragged  # the tables that each variable's mini-buckets multiply
    sent: Ragged  # and their messages
    roots: Ints  # the messages that go nowhere, and multiply to the bound


def written(
    buckets: list[list[MiniBucket]], factors: Ragged, sizes: Ints, late: Flags, meter: Meter
) -> Generator[None, None, WeightedSchedule]:
    """`late` marks the variables that are maximised over."""
    writer = _Writer(buckets, factors, sizes, late.tolist())
    for v in range(len(buckets)):
        writer.up(v)
        if v % _PAUSE_AFTER == 0:
            yield
    for v in reversed(range(len(buckets))):
        for mini in buckets[v]:
            writer.down(mini, v)
        if v % _PAUSE_AFTER == 0:
            yield
    meter.spend(_PER_STEP * len(writer.steps))
    return writer.finish()


class _Step(NamedTuple):
    scope: int
    space: int
    inputs: list[int]
    divides: bool
    maximises: bool
    action: int
    owner: int


class _Writer:
    """Tables are numbered as in a `Schedule`, with a shift in the place of each evidence weight."""

    def __init__(
        self, buckets: list[list[MiniBucket]], factors: Ragged, sizes: Ints, late: list[bool]
    ) -> None:
        self._sizes = sizes
        self._buckets, self._factors, self._late = buckets, factors.size, late
        self._scopes = factors.rows()
        self._shares: dict[MiniBucket, int] = {}
        for bucket in (each for each in buckets if len(each) > 1):
            common = sorted(set.intersection(*(mini.space for mini in bucket)))
            self._scopes += [common] * len(bucket)
            self._shares |= {mini: len(self._shares) + i for i, mini in enumerate(bucket)}
        self._given = len(self._scopes)
        self._records = np.zeros(len(self._shares), SHARE)
        self.steps: list[_Step] = []
        self._space: dict[
            MiniBucket, int
        ] = {}  # each one's row in the scopes; its message's is next
        self._message: dict[MiniBucket, int] = {}
        self._from_parent: dict[MiniBucket, int] = {}
        self._is_needed: set[MiniBucket] = set(self._shares)
        self._maximises = False

    def _step(
        self,
        scope: int,
        space: int,
        inputs: Iterable[int],
        action: int = weighted.NOTHING,
        owner: int = 0,
        divides: bool = False,
    ) -> int:
        self.steps.append(_Step(scope, space, [*inputs], divides, self._maximises, action, owner))
        return self._given + len(self.steps) - 1

    def _inputs(self, mini: MiniBucket) -> list[int]:
        return mini.factors + [self._message[child] for child in mini.children]

    def _product(self, mini: MiniBucket) -> list[int]:
        """The tables that multiply to a sharer's product and its shift."""
        space, r = self._space[mini], self._shares[mini]
        product = self._step(space, space, self._inputs(mini), weighted.TO_INVERSE_WEIGHT, r)
        return [product, self._factors + r]

    def up(self, v: int) -> None:
        bucket, self._maximises = self._buckets[v], self._late[v]
        for mini in bucket:
            self._space[mini], space = len(self._scopes), sorted(mini.space)
            self._scopes += [space, space[1:]]
        if len(bucket) == 1:
            mini, row = bucket[0], self._space[bucket[0]]
            self._message[mini] = self._step(row + 1, row, self._inputs(mini))
            if not self._is_needed.isdisjoint(mini.children):
                self._is_needed.add(mini)
            return
        products, first = [], self._shares[bucket[0]]
        for r, mini in enumerate(bucket, first):
            products.append(self._product(mini))
            action = weighted.MATCH if mini is bucket[-1] else weighted.NOTHING
            marginal = self._step(self._factors + r, self._space[mini], products[-1], action, r)
            shift, weight = self._factors + r, 1 / len(bucket)
            self._records[r] = (
                first,
                first + len(bucket),
                self._sizes[v],
                shift,
                marginal,
                0,
                weight,
                0.0,
                1.0,
                0.0,
            )
        for r, (mini, product) in enumerate(zip(bucket, products, strict=True), first):
            row = self._space[mini]
            self._message[mini] = self._step(row + 1, row, product, weighted.TO_WEIGHT, r)

    def down(self, mini: MiniBucket, v: int) -> None:
        if mini not in self._is_needed:
            return
        space, self._maximises = self._space[mini], self._late[v]
        children = [child for child in mini.children if child in self._is_needed]
        r, message = self._shares.get(mini), self._message[mini]
        if r is not None:
            message = self._step(space + 1, space + 1, [message], weighted.TO_INVERSE_WEIGHT, r)
        above = self._from_parent.get(mini, message)  # A root's belief may have any scale.
        downward = self._step(space + 1, space + 1, [above, message], divides=True)
        belief = [*(self._inputs(mini) if r is None else self._product(mini)), downward]
        if r is not None:
            self._records["downward"][r] = downward
            self.steps[self._records["marginal"][r] - self._given].inputs.append(downward)
        if r is not None and not self._maximises:
            belief = [self._step(space, space, belief, weighted.ADD_ENTROPY, r)]
        elif len(children) > 2:
            belief = [self._step(space, space, belief)]
        for child in children:
            action, owner = weighted.NOTHING, self._shares.get(child, 0)
            if child in self._shares and not self._late[min(child.space)]:
                action = weighted.SUBTRACT_ENTROPY
            scope = self._space[child] + 1
            self._from_parent[child] = self._step(scope, space, belief, action, owner)

    def finish(self) -> WeightedSchedule:
        sizes = self._sizes
        scope, space, inputs, divides, maximises, kinds, owners = zip(*self.steps, strict=True)
        scopes, given = from_rows(self._scopes), self._given
        messages = np.array(list(self._message.values()))
        schedule = Schedule(
            sizes=sizes,
            scopes=scopes,
            scope_cells=scopes.products(sizes),
            factors=self._factors,
            given=given,
            scope=np.append(np.arange(given), scope),
            space=np.array(space),
            divides=np.array(divides),
            inputs=from_rows(inputs),
            total=int(messages[-1]),
            outputs=messages,
        )
        read = [[t for mini in each for t in self._inputs(mini)] for each in self._buckets]
        sent = Ragged(offsets(np.array(list(map(len, self._buckets)))), messages)
        roots = messages[[len(mini.space) == 1 for mini in self._message]]
        return WeightedSchedule(
            schedule,
            self._placement(schedule),
            Actions(np.array(maximises), np.array(kinds), np.array(owners), self._records),
            from_rows(read),
            sent,
            roots,
        )

    def _placement(self, schedule: Schedule) -> Placement:
        """Messages and shifts stay for good. So do downward tables, in room of their own."""
        count, records = len(schedule.scope), self._records
        last = np.arange(count)
        np.maximum.at(last, schedule.inputs.items, schedule.given + schedule.inputs.owners())
        last[records["marginal"]] = records["marginal"][records["end"] - 1]
        last[: schedule.given] = last[schedule.outputs] = count
        cells = schedule.cells.copy()
        cells[records["downward"]] = 0
        address, size, padding = schedule.placed(cells, last)
        own = offsets((schedule.cells[records["downward"]].astype(np.int64) + 7) // 8 * 8)
        address[records["downward"] - schedule.factors] = size + own[:-1]
        return Placement(address, size + int(own[-1]), padding)
