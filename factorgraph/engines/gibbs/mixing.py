"""Running chains until they agree, and judging how far they can be trusted.

Each round is twice as long as the one before, and all earlier ones are its warm-up. The chains are
independent, so the spread of their own marginals gives the standard errors, however slowly they
mix. They have converged if that spread is small beside the variance of a single draw, which is
Gelman and Rubin's R-hat, and no larger than that between the two halves of a chain. Before that is
believed, scouts look for modes that all of them have missed.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from factorgraph.engines.gibbs.blocking import larger_blocks
from factorgraph.engines.gibbs.chains import LANES, Group, Sampler
from factorgraph.engines.gibbs.scouts import Scouts
from factorgraph.engines.gibbs.starts import Starts
from factorgraph.kernels.flat_graph import FlatGraph
from factorgraph.planning.meter import Exhausted, Meter
from factorgraph.util.arrays import Floats, IntMatrix
from factorgraph.util.parallel import SLICE, in_threads

FIRST_ROUND = 64  # sweeps
_LEAST_ROUND = 256
_PATIENCE = 2**14  # the longest round for chains that look trapped
_PRECISION = 0.002  # the largest standard error at which it stops by itself
_MOST_SPREAD = 0.02  # as a share of the variance; R-hat is then 1.01
_RARE = 0.1  # the probability below which a state gets scouts
_SCOUTS_SHARE, _FOR_SCOUTS = 0.2, 3e7  # of a round's work, and the operations that they get besides
_DEVIATIONS = 6.0  # by which the log of a ratio of variances may pass 0 by chance


class Round(NamedTuple):
    """Arrays over all states."""

    marginals: Floats
    errors: Floats
    converged: bool
    is_trapped: bool  # whether chains differ far more than the halves of each do
    sweeps: int
    lag: float  # the sweeps that are worth one independent draw


class Chains:
    """From possible `rows` of states, on the model that the `starts` were found for."""

    _scouts: Scouts | None = None

    def __init__(
        self,
        model: FlatGraph,
        starts: Starts,
        rows: IntMatrix,
        rng: np.random.Generator,
        meter: Meter,
        threads: int | None,
    ) -> None:
        self._starts, self._meter, self._threads = starts, meter, threads
        self._offsets, graph = model.offsets, model.with_unary_as_tables()
        is_free = model.has_choice(starts.alive)
        self._is_fixed, sampler = ~is_free.repeat(model.sizes), None
        self._has_zeros = bool(model.values.min(initial=0.0) == -np.inf)
        with contextlib.suppress(Exhausted):  # Large tables may leave no room for large blocks.
            blocks = larger_blocks(model, starts.alive, meter)
            sampler = Sampler(graph, is_free.nonzero()[0], meter, blocks)
        sampler = sampler or Sampler(graph, is_free.nonzero()[0], meter)
        self._sampler, self._rng = sampler, rng
        firsts = range(0, len(rows), LANES)
        self._groups = [
            Group(sampler, rows[first : first + LANES].T, own)
            for first, own in zip(firsts, rng.spawn(len(firsts)), strict=True)
        ]
        self.count, self.sweep_work = len(rows), sampler.work * len(firsts) + 1

    def settle(self, sweeps: int | None, work: float) -> Round:
        """The last round. It has these `sweeps`, or else as many as needed within the `work`."""
        seen = self._states_met()
        seen |= self._tallies(min(FIRST_ROUND, sweeps or FIRST_ROUND)).any(axis=1)
        if self._has_zeros and (unseen := self._starts.alive & ~seen).any():
            for i, states in enumerate(self._starts.reaching(unseen, self.count // 2), 1):
                self._groups[-i % len(self._groups)].states[:, -1 - i // len(self._groups)] = states
        if sweeps is not None:
            self.advance(max(sweeps - FIRST_ROUND, 0))
            return self._round(sweeps)
        self.advance(_LEAST_ROUND - FIRST_ROUND)
        latest = self._round(_LEAST_ROUND)
        while 4 * latest.sweeps * self.sweep_work <= work:
            if latest.converged and latest.errors.max(initial=0.0) <= _PRECISION:
                break
            if latest.is_trapped and latest.sweeps >= _PATIENCE:
                break
            latest = self._round(2 * latest.sweeps)
        return latest

    def draws(self, count: int, lag: int) -> Iterator[np.ndarray]:
        """(chains, variables) states, so many times, this many sweeps apart."""
        for _ in range(count):
            self.advance(lag)
            yield self._rows()

    def _rows(self) -> np.ndarray:
        return np.hstack([group.states for group in self._groups]).T

    def advance(self, sweeps: int, tallies: Floats | None = None) -> None:
        """Groups share nothing, so threads change no bit. `tallies` has a row for each group."""
        at_once = max(1, int(SLICE / self.sweep_work))
        for first in range(0, sweeps, at_once):
            some = min(at_once, sweeps - first)

            def run(g: int, some: int = some) -> None:
                self._groups[g].advance(some, None if tallies is None else tallies[g])

            work = some * self.sweep_work
            in_threads(run, range(len(self._groups)), self._threads if work > SLICE / 100 else 1)
            self._meter.spend(work)

    def _states_met(self) -> np.ndarray:
        seen = np.zeros(self._offsets[-1], bool)
        for group in self._groups:
            seen[self._offsets[:-1, None] + group.states.astype(np.int64)] = True
        return seen

    def _tallies(self, sweeps: int) -> Floats:
        """(states, chains): each chain's marginals, from the conditionals that it drew from."""
        tallies = np.zeros((len(self._groups), self._offsets[-1] * LANES))
        self.advance(sweeps, tallies)
        by_state = tallies.reshape(len(tallies), -1, LANES).transpose(1, 0, 2)
        return by_state.reshape(-1, self.count) / sweeps

    def _round(self, sweeps: int) -> Round:
        half = (sweeps + 1) // 2
        early, late = self._tallies(half), self._tallies(half)
        within = ((early - late) ** 2).mean(axis=1) / 4
        own = (early + late) / 2
        marginals, between = own.mean(axis=1), own.var(axis=1, ddof=1)
        # What no chain has met may still have about this much probability.
        unmet = 1 / (self.count * 2 * half)
        spread = (between / (marginals * (1 - marginals) + unmet)).max(initial=0.0)
        most = math.exp(_DEVIATIONS * math.sqrt(4 / self.count))
        is_trapped = bool((between > most * within + unmet**2).any())
        converged = bool(spread < _MOST_SPREAD) and not is_trapped and self._starts.is_dispersed
        lag = max(float(spread) * 2 * half, 1.0)
        errors = np.sqrt(between / self.count + (lag * unmet) ** 2)
        if converged:
            stay = self._longest_stay(marginals, half)
            errors, is_trapped = np.maximum(errors, stay * unmet), stay > half
            converged = not is_trapped
        is_certain = self._is_fixed | ~self._starts.alive
        marginals[is_certain], errors[is_certain] = self._starts.alive[is_certain], 0.0
        return Round(marginals, errors, converged, is_trapped, 2 * half, lag)

    def _longest_stay(self, marginals: Floats, half: int) -> int:
        if self._scouts is None:
            rare = (marginals < _RARE) & self._starts.alive & ~self._is_fixed
            self._scouts = Scouts(self._sampler, self._rows(), rare, self._rng, self._meter)
        work = _FOR_SCOUTS + _SCOUTS_SHARE * 2 * half * self.sweep_work
        return self._scouts.longest_stay(half, work)
