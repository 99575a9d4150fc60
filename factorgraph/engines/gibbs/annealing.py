"""Annealing: chains start from uniform states, and cool towards the model.

Their weights give an unbiased estimate of Z: Neal (2001), "Annealed importance sampling". Cooled
further, they end in good assignments. Zeros are first made into penalties, so that a chain can
cross them while it is warm.
"""

from __future__ import annotations

import math
from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from factorgraph.engines.gibbs.chains import LANES, Group, Sampler, scores_of, uniform_states
from factorgraph.engines.search.models import levelled
from factorgraph.kernels.flat_graph import FlatGraph
from factorgraph.planning.meter import Meter
from factorgraph.util.arrays import Floats, IntMatrix
from factorgraph.util.parallel import completed

_STRETCHES = 64  # of temperature, each with its share of the sweeps
_FIRST = 0.3  # the penalty times the inverse temperature up to which the steps are even
_FROZEN = 8.0  # a small entry times the inverse temperature at which it no longer loses
_HUGE = 1e4  # an entry this many times the usual one counts as a zero
_EVEN_SHARE = 0.15  # of the sweeps, which go to all stretches alike
_MOST_READ = 100_000  # entries, for their usual size


class Estimate(NamedTuple):
    """Of log Z, with a rough standard error."""

    log_z: float = -math.inf
    error: float = math.inf

    @staticmethod
    def of(log_weights: Floats) -> Estimate:
        """From independent estimates of Z that are each unbiased."""
        finite = log_weights[log_weights > -np.inf]
        if not len(finite):
            return Estimate()
        mean = np.logaddexp.reduce(finite) - math.log(len(log_weights))
        spread = np.exp(log_weights - mean).std() + finite.std() + (len(finite) == 1)
        return Estimate(float(mean), float(spread / 2 / math.sqrt(len(log_weights))))


class Ends(NamedTuple):
    """Of eight chains."""

    rows: IntMatrix
    scores: Floats
    log_weights: Floats


class Annealer:
    """It cools to the model itself, or if it `freezes`, until nothing moves.

    Each run learns where the scores change most, and the next one cools more slowly there.
    """

    def __init__(self, model: FlatGraph, freezes: bool, meter: Meter) -> None:
        self._receipt = meter.take(3 * (model.values.nbytes + model.unary.nbytes))
        graph, self._constant = levelled(model.with_unary_as_tables())
        self._graph, self._meter = graph, meter
        is_free = model.has_choice(model.unary > -np.inf)
        self._warm = (model.unary > -np.inf) | is_free.repeat(model.sizes)  # the states at first
        self._log_count = float(np.log(model.sizes[is_free]).sum())
        costs = -graph.values[:: 1 + len(graph.values) // _MOST_READ]
        costs = costs[(costs > 0) & (costs < np.inf)]
        small, usual = np.quantile(costs, [0.02, 0.5]) if len(costs) else (1.0, 1.0)
        depth = -graph.values.min(where=graph.values > -_HUGE * (1 + usual), initial=0.0)
        penalty = depth
        if graph.values.min(initial=0.0) < -depth or not depth:
            penalty = 2 * depth + 5 + math.log(len(graph.starts) + 1)
        soft = graph._replace(values=np.maximum(graph.values, -penalty))
        self._sampler = Sampler(soft, is_free.nonzero()[0], meter)
        last = _FROZEN / max(small, depth / _HUGE**2) if freezes else 1.0
        self._unit = _FIRST / penalty
        self._grid = np.linspace(0.0, math.asinh(last / self._unit), _STRETCHES + 1)
        self._lengths = np.zeros(_STRETCHES)

    @property
    def sweep_work(self) -> float:
        return self._sampler.work

    def complete_run(self, sweeps: int, rng: np.random.Generator) -> Ends:
        """As `run`, with no pauses."""
        return completed(self.run(sweeps, rng))

    def run(self, sweeps: int, rng: np.random.Generator) -> Generator[None, None, Ends]:
        soft, rows = self._sampler.graph, uniform_states(self._graph, self._warm, LANES, rng)
        group = Group(self._sampler, rows.T, rng)
        total = self._lengths.sum()
        shares = _EVEN_SHARE / _STRETCHES + self._lengths / (total or 1.0)
        reached = np.append(0.0, shares.cumsum() / shares.sum())
        places = np.interp(np.linspace(0.0, 1.0, sweeps + 1), reached, self._grid)
        coldness = self._unit * np.sinh(places)
        steps, jumps = np.diff(coldness), np.empty(sweeps)
        scores, done = scores_of(soft, rows), 0
        log_weights = np.full(LANES, self._log_count)
        for changes in group.sweeps(coldness[1:]):
            after, now = scores + changes.cumsum(axis=0), slice(done, done + len(changes))
            log_weights += steps[now] @ (after - changes)
            jumps[now] = np.abs(changes).mean(axis=1)
            scores, done = after[-1], now.stop
            self._meter.spend(5e4 + len(changes) * self.sweep_work)
            yield
        middles = (self._grid[1:] + self._grid[:-1]) / 2
        at_middles = np.interp(middles, places[1:], _smoothed(jumps))
        self._lengths = at_middles * np.diff(np.sinh(self._grid))
        rows = group.states.T.astype(np.int64)
        true = scores_of(self._graph, rows)
        log_weights += true - scores_of(soft, rows)
        return Ends(rows, true + self._constant, log_weights + self._constant)


def _smoothed(values: Floats) -> Floats:
    """A running mean over about half a stretch."""
    sums, at = np.append(0.0, values.cumsum()), np.arange(len(values))
    reach = len(values) // (4 * _STRETCHES)
    first, end = np.maximum(at - reach, 0), np.minimum(at + reach + 1, len(values))
    return np.asarray((sums[end] - sums[first]) / (end - first))
