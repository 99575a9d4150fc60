"""Blocked Gibbs sampling, with several chains: approximate, and with standard errors."""

from __future__ import annotations

import dataclasses
import math

import numpy as np

from factorgraph.engines.answers import Answer
from factorgraph.engines.base import Engine
from factorgraph.engines.gibbs.annealing import Annealer, Estimate
from factorgraph.engines.gibbs.chains import LANES
from factorgraph.engines.gibbs.mixing import Chains, Round
from factorgraph.engines.gibbs.starts import Starts
from factorgraph.engines.search import models
from factorgraph.errors import EngineError, TooExpensive
from factorgraph.graph.evidence import Evidence
from factorgraph.kernels.flat_graph import FlatGraph
from factorgraph.planning.meter import Exhausted, Meter
from factorgraph.planning.problem import Problem
from factorgraph.planning.question import Question
from factorgraph.planning.settings import Settings
from factorgraph.util.arrays import Floats, Ints, Ragged, strides_of
from factorgraph.util.checks import POSITIVE_COUNT, Rule, option
from factorgraph.util.progress import Progress

_WORK = 1e10  # operations, after which it stops by itself
_FEWEST_SWEEPS, _MOST_SWEEPS = 512, 2**21  # in all, if it stops by itself
_PER_EDGE, _PER_STATE = 0.8, 1.5  # operations of one chain's sweep, roughly
_MOST_LAG = 100  # sweeps between two samples of a chain
_LOG_Z_ERROR = 0.02  # at which annealing stops by itself
_CHEAP, _MOST_RUNS = 1e8, 64  # operations, and groups of chains
_USABLE_ERROR = 0.5  # of log Z


class Gibbs(Engine):
    name = "gibbs"
    exact = False
    estimate_name = "an estimate by annealing"
    uses_seed = True
    largest_table = 2**16

    @dataclasses.dataclass(frozen=True)
    class Options(Engine.Options):
        chains: int = option(
            32,
            Rule(lambda x: POSITIVE_COUNT.accepts(x) and x % LANES == 0, f"a multiple of {LANES}"),
        )
        sweeps: int | None = option(None, POSITIVE_COUNT.or_none())

    options: Options

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        frozen, chains, sweeps = self.frozen, self.options.chains, self.options.sweeps
        self.order = problem.pruned.variables
        self.width = int(self.cliques().lengths().max(initial=1)) - 1
        added, states = models.selector_cells(frozen), float(frozen.offsets[-1])
        sweep = chains * (_PER_EDGE * len(frozen.scopes.items) + _PER_STATE * states + 1)
        most = min(_WORK, self.settings.work_limit, _MOST_SWEEPS * sweep)
        self.operations = 2 * sweeps * sweep if sweeps else max(most, _FEWEST_SWEEPS * sweep)
        self.plan_bytes += 16 * added
        self.peak_bytes = 8 * chains * (6 * states + 2 * len(frozen.sizes))
        self.peak_bytes += 40 * (len(frozen.values) + added) + 160 * len(frozen.scopes.items)

    @classmethod
    def can(cls, query: str) -> bool:
        return query in ("log_z", "marginals", "standard_error", "joint", "sample")

    @classmethod
    def convergence_warning(cls, settings: Settings) -> str:
        return (
            "gibbs did not converge, so its answer and its standard errors may be far off: zeros "
            "or strong couplings may have trapped its chains; try more sweeps, or an exact engine"
        )

    def cliques(self) -> Ragged:
        return self.problem.pruned.couplings_and_lone_variables()

    def pack(self) -> FlatGraph:
        return models.without_evidence(self.frozen)

    def answer(self, question: Question, evidence: Evidence) -> Answer:
        if not self.can(question.query):
            raise EngineError(f"{self.name} has no messages to trace")
        model = models.given(self.numbers, self.frozen, self.problem.pruned.alive, evidence)
        if not np.logical_or.reduceat(model.unary > -np.inf, model.offsets[:-1]).all():
            return Answer(self.name, -np.inf)
        rng = question.rng or np.random.default_rng(self.settings.seed)
        room = max(self.settings.room_beside(self.plan_bytes), 2.0**20)
        with Progress(self.name, self.operations) as progress:
            try:
                return self._answer(question, model, rng, Meter(math.inf, room, progress.advance))
            except Exhausted as limit:
                if question.limits:
                    raise
                raise TooExpensive(f"{self.name} stopped with no chain begun at {limit}") from None

    def _answer(
        self, question: Question, model: FlatGraph, rng: np.random.Generator, meter: Meter
    ) -> Answer:
        starts = Starts(model, self.settings.costs.brief_search, rng, meter)
        rows = starts.rows(LANES if question.query == "log_z" else self.options.chains)
        if rows is None:
            return Answer(self.name, -np.inf)
        if question.query == "log_z":
            log_z, error = self._annealed(model, rng, meter)
            if log_z == -np.inf:
                raise EngineError("annealing met no possible assignment; use log_z_bounds()")
            return Answer(self.name, log_z, converged=error < _USABLE_ERROR)
        chains = Chains(model, starts, rows, rng, meter, self.settings.threads)
        last = chains.settle(self.options.sweeps, self.operations)
        answer = Answer(self.name, np.nan, converged=last.converged)
        if question.query == "joint":
            return answer._replace(values=self._joint(chains, last, question.subjects))
        if question.query == "sample":
            return answer._replace(values=self._samples(chains, last, question.number))
        cells = self.frozen.spans(question.subjects)
        return answer._replace(values=last.marginals[cells], errors=last.errors[cells])

    def _annealed(self, model: FlatGraph, rng: np.random.Generator, meter: Meter) -> Estimate:
        """Ever slower runs, each of as many chains as the sampler has, or more if that is cheap."""
        annealer, groups = Annealer(model, False, meter), self.options.chains // LANES
        most = 2 * (self.options.sweeps or 0) or self.operations / (
            4 * groups * annealer.sweep_work + 1
        )
        sweeps = math.ceil(min(most, _FEWEST_SWEEPS / 8))
        while True:
            count = int(max(min(_CHEAP / (sweeps * annealer.sweep_work + 1), _MOST_RUNS), groups))
            runs = [annealer.complete_run(sweeps, rng).log_weights for _ in range(count)]
            estimate = Estimate.of(np.concatenate(runs))
            if sweeps >= most or (estimate.error < _LOG_Z_ERROR and not self.options.sweeps):
                return estimate
            sweeps = math.ceil(min(4 * sweeps, most))

    def _joint(self, chains: Chains, last: Round, subjects: Ints) -> Floats:
        """How often the chains are in each joint state, over one more round."""
        shape = self.frozen.sizes[subjects].tolist()
        strides, lag = strides_of(shape), 1 + last.sweeps // 4096
        cells = [rows[:, subjects] @ strides for rows in chains.draws(last.sweeps // lag, lag)]
        counts = np.bincount(np.concatenate(cells).astype(np.int64), minlength=math.prod(shape))
        return np.asarray(counts / counts.sum())

    def _samples(self, chains: Chains, last: Round, count: int) -> Ints:
        """Those of one chain are so far apart that they are nearly independent."""
        frozen, lag = self.frozen, min(math.ceil(2 * last.lag), _MOST_LAG)
        turns = -(-count // chains.count)
        self.settings.check(f"{count:,} samples", turns * lag * chains.sweep_work, 0)
        samples = np.empty((turns, chains.count, len(frozen.sizes)), frozen.state_type)
        for turn, rows in enumerate(chains.draws(turns, lag)):
            samples[turn] = rows[:, : len(frozen.sizes)]
        return samples.reshape(turns * chains.count, len(frozen.sizes))[:count]
