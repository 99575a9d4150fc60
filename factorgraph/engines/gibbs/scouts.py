"""Looking for modes that the chains have missed, since chains that agree may all have missed one.

A *scout* is a copy of a chain that is held in a rare state until its neighbours have adapted, and
is then let go. If it stays for L sweeps, that state may have a probability of about L / N and still
not be met in N sweeps of all chains together. Most scouts leave at once.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from factorgraph.engines.gibbs.chains import LANES, Group, Sampler, scores_of
from factorgraph.planning.meter import Meter
from factorgraph.util.arrays import Flags, IntMatrix, Ints
from factorgraph.util.parallel import SLICE

_HELD = 6  # sweeps
_SCOUTS_EACH = 8  # for each rare state, if the work allows
_PER_CALL = 3e4  # operations


class Scouts:
    """They start from the chains' `rows`. Variables in many tables stay longest, so go first."""

    def __init__(
        self, sampler: Sampler, rows: IntMatrix, rare: Flags, rng: np.random.Generator, meter: Meter
    ) -> None:
        self._sampler, self._rows, self._rng, self._meter = sampler, rows, rng, meter
        graph, cells = sampler.graph, rng.permutation(rare.nonzero()[0])
        degrees = np.bincount(graph.items).repeat(graph.sizes)
        cells = np.tile(cells[(-degrees[cells]).argsort(kind="stable")], _SCOUTS_EACH)
        self._stays = self._all_stays(cells.reshape(-1, LANES))
        self._longest, self._spent, self._work = 0, 0.0, 0.0

    def longest_stay(self, limit: int, work: float) -> int:
        """Send out scouts until one has stayed past the limit, or this much work is done in all."""
        self._work = work
        while self._longest <= limit and (stay := next(self._stays, None)) is not None:
            self._longest = max(self._longest, stay)
        return self._longest

    def _all_stays(self, parties: IntMatrix) -> Iterator[int | None]:
        """None while the work is used up."""
        for cells in parties:
            while self._spent > self._work:
                yield None
            yield from self._party(cells)

    def _party(self, cells: Ints) -> Iterator[int]:
        """Eight scouts. While any is still in its state, this yields the sweeps so far."""
        graph, lanes = self._sampler.graph, np.arange(LANES)
        variables = graph.offsets.searchsorted(cells, "right") - 1
        states = cells - graph.offsets[variables]
        group = Group(self._sampler, self._rng.choice(self._rows, LANES).T, self._rng)
        group.hold(variables, states, _HELD)
        self._spend(_HELD)
        stays, age = scores_of(graph, group.states.T) > -np.inf, 0
        while stays.any():
            yield age
            sweeps = min(1 + age // 4, 1 + int(SLICE / (self._sampler.work + 1)))
            group.advance(sweeps)
            self._spend(sweeps)
            age += sweeps
            stays &= group.states[variables, lanes] == states

    def _spend(self, sweeps: int) -> None:
        self._spent += (work := _PER_CALL + sweeps * self._sampler.work)
        self._meter.spend(work)
