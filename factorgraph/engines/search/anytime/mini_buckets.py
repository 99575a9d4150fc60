"""An upper bound from weighted mini-buckets, which pass after pass tightens."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import numpy as np

from factorgraph.engines.junction_tree.compiled_schedule import CompiledSchedule, Numbers
from factorgraph.engines.search.anytime.weighted_schedule import WeightedSchedule
from factorgraph.kernels.contraction import interpreter
from factorgraph.kernels.contraction.program import LOGS, ONES
from factorgraph.kernels.contraction.weighted import NOTHING, rate_states, reweight, run_weighted
from factorgraph.kernels.semirings import LOG_SUM
from factorgraph.planning.meter import Meter
from factorgraph.util.arrays import FloatMatrix, Floats, IntMatrix, Ints
from factorgraph.util.parallel import SLICE

_STEP_OVERHEAD = 150  # operations
_PER_OPERATION, _PER_ACTION = 0.3, 1.5  # for each that a schedule counts; for each cell
_FIRST_STRIDE = 2.0  # how fast weights follow the differences in entropy
_LEAST_WEIGHT = 0.02  # as a share of an even one


class MiniBuckets:
    """Variables are numbered by their place in the order. `starts` has each factor's address."""

    def __init__(
        self, plan: WeightedSchedule, numbers: Numbers, starts: Ints, meter: Meter
    ) -> None:
        self._plan, self._meter, self._constant = plan, meter, numbers.constant
        schedule, shares = plan.schedule, plan.actions.shares
        self.sizes, self.is_exact = schedule.sizes, not len(shares)
        compiled = CompiledSchedule(schedule)
        workspace = compiled.workspace(plan.placement)
        self._program, self._scratch = compiled.program, workspace.scratch
        self._memory = compiled.memory(workspace, numbers)
        none = np.zeros(len(shares), bool)
        interpreter.begin(self._memory, starts, numbers.lows, np.empty(0), none, LOG_SUM)
        self._memory.tables["form"][shares["downward"]] = ONES
        self._scopes = schedule.scopes.take(schedule.scope[: schedule.total + 1])
        acted = schedule.cells[schedule.given :] * (plan.actions.kinds != NOTHING)
        self._work = _STEP_OVERHEAD + _PER_OPERATION * schedule.work + _PER_ACTION * acted
        self._pace, self._stride = 1.0, _FIRST_STRIDE
        self.bound = np.inf
        """That of the latest pass up."""

    def tighten(self) -> Iterator[None]:
        """A pass down, unless this is the first, and one up. A step too far makes the next shorter."""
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
        if self.bound > earlier:
            self._pace, self._stride = self._pace * 0.6, self._stride * 0.4

    def _run(self, first: int, end: int) -> Iterator[None]:
        slices = self._work[first:end].cumsum() // (SLICE / 10)
        cuts = first + 1 + np.diff(slices).nonzero()[0]
        given = self._program, self._memory, self._scratch
        for a, b in itertools.pairwise([first, *cuts.tolist(), end]):
            run_weighted(*given, np.arange(a, b), self._plan.actions, self._pace)
            self._meter.spend(float(self._work[a:b].sum()))
            yield

    def _move_weights(self) -> None:
        """The bound's slope along a weight is that mini-bucket's conditional entropy."""
        shares = self._plan.actions.shares
        firsts, weights, entropies = shares["first"], shares["weight"], shares["entropy"]

        def over_bucket(values: np.ndarray) -> np.ndarray:
            return np.bincount(firsts, values)[firsts]

        excess = entropies - over_bucket(weights * entropies)
        moved = weights * np.exp(-np.clip(self._stride * excess, -1.0, 1.0))
        moved = np.maximum(moved / over_bucket(moved), _LEAST_WEIGHT / (shares["end"] - firsts))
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
