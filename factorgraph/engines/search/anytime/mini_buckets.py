"""An upper bound from weighted mini-buckets, which pass after pass tightens."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import numpy as np

from factorgraph.engines.junction_tree.compiled_schedule import CompiledSchedule, as_numbers
from factorgraph.engines.packed_tables import PackedTables
from factorgraph.engines.search.anytime.model import Model
from factorgraph.engines.search.anytime.weighted_schedule import WeightedSchedule
from factorgraph.kernels.contraction import interpreter
from factorgraph.kernels.contraction.program import LOGS, ONES
from factorgraph.kernels.contraction.weighted import NOTHING, rate_states, reweight, run_weighted
from factorgraph.kernels.semirings import LOG_SUM
from factorgraph.planning.meter import Meter
from factorgraph.util.arrays import FloatMatrix, Floats, IntMatrix, Ints
from factorgraph.util.parallel import SLICE

_STEP_OVERHEAD, _PER_CELL_PACKED = 150, 10  # operations
_PER_OPERATION, _PER_ACTION = 0.3, 1.5  # for each that a schedule counts; for each cell
_SLOWER, _LEAST_PACE = 0.4, 0.03
_CAUTION = 10.0  # how much a bucket's discord holds its weights back
_STRIDE = 4.0  # how fast weights follow the differences in entropy
_LEAST_WEIGHT = 0.15  # as a share of an even one


class MiniBuckets:
    """Of a model, whose variables they number by their places in the `order`."""

    def __init__(self, model: Model, order: Ints, plan: WeightedSchedule, meter: Meter) -> None:
        packed = PackedTables(model.pruned, order)
        logs, lows, constant = packed.log_tables(model.pruned.frozen)
        numbers = as_numbers(logs, lows[packed.tables.of_merged], constant)
        meter.spend(_PER_CELL_PACKED * len(logs))
        self.order, self._plan, self._meter = order, plan, meter
        self._constant = constant + model.constant
        schedule, shares = plan.schedule, plan.actions.shares
        self.sizes, self.is_exact = schedule.sizes, not len(shares)
        compiled = CompiledSchedule(schedule)
        workspace = compiled.workspace(plan.placement)
        self._program, self._scratch = compiled.program, workspace.scratch
        self._memory = compiled.memory(workspace, numbers)
        none = np.zeros(len(shares), bool)
        interpreter.begin(self._memory, packed.starts, numbers.lows, np.empty(0), none, LOG_SUM)
        self._memory.tables["form"][shares["downward"]] = ONES
        self._scopes = schedule.scopes.take(schedule.scope[: schedule.total + 1])
        acted = schedule.cells[schedule.given :] * (plan.actions.kinds != NOTHING)
        self._work = _STEP_OVERHEAD + _PER_OPERATION * schedule.work + _PER_ACTION * acted
        self._discord, self._has_risen = np.full(len(shares), np.inf), False
        self.bound = np.inf
        """That of the latest pass up."""

    def tighten(self) -> Iterator[None]:
        """A pass down, unless this is the first, and one up."""
        upward, earlier = self._plan.schedule.upward, self.bound
        if earlier < np.inf:
            yield from self._run(upward, len(self._work))
            self._move_weights()
        yield from self._run(0, upward)
        tables = self._memory.tables[self._plan.roots]
        values = self._memory.arena[tables["address"]]
        with np.errstate(divide="ignore"):
            np.log(values, out=values, where=tables["form"] != LOGS)
        self.bound = float((values + tables["scale"]).sum()) + self._constant
        self._has_risen = self.bound > earlier

    def _run(self, first: int, end: int) -> Iterator[None]:
        slices = self._work[first:end].cumsum() // (SLICE / 10)
        cuts = first + 1 + np.diff(slices).nonzero()[0]
        given = self._program, self._memory, self._scratch
        for a, b in itertools.pairwise([first, *cuts.tolist(), end]):
            run_weighted(*given, np.arange(a, b), self._plan.actions)
            self._meter.spend(float(self._work[a:b].sum()))
            yield

    def _move_weights(self) -> None:
        """The bound's slope along a weight is that mini-bucket's conditional entropy.

        Uneven weights can make the shifts overshoot, so a bucket whose discord grows slows down.
        """
        shares = self._plan.actions.shares
        firsts, weights, entropies = shares["first"], shares["weight"], shares["entropy"]

        def over_bucket(values: np.ndarray) -> np.ndarray:
            return np.asarray(np.bincount(firsts, values)[firsts])

        discord = np.nan_to_num(shares["discord"][firsts], posinf=1e3)
        has_grown = (discord > self._discord + 1e-4) | self._has_risen
        paces = shares["pace"] * np.where(has_grown, _SLOWER, 1.0)
        shares["pace"], self._discord = np.maximum(paces, _LEAST_PACE), discord
        evens = 1 / (shares["end"] - firsts)
        strides = _STRIDE * shares["pace"] * weights / evens / (1 + _CAUTION * discord)
        excess = entropies - over_bucket(weights * entropies)
        moved = weights * np.exp(-np.clip(strides * excess, -1.0, 1.0))
        moved = np.maximum(moved / over_bucket(moved), _LEAST_WEIGHT * evens)
        reweight(self._memory, shares, moved / over_bucket(moved))

    def gains(self, v: int, rows: IntMatrix) -> FloatMatrix:
        """(rows, states): how each state of v changes the bound, given all later variables'."""
        read, sent = self._plan.read.row(v), self._plan.sent.row(v)
        gains = np.empty((len(rows), self.sizes[v]))
        rate_states(self._memory, self._scopes, self.sizes, read, sent, rows, gains)
        return gains

    def row_work(self) -> Floats:
        """The operations that a row of states takes at each variable, `gains` included."""
        axes = self._scopes.lengths()
        read, sent = self._plan.read, self._plan.sent
        both = sum(np.add.reduceat(axes[each.items] + 4.0, each.ptr[:-1]) for each in (read, sent))
        return np.asarray(both + self.sizes * (read.lengths() + 15.0))
