"""Cutset conditioning: fix some variables, solve each slice in less memory, and combine.

Pearl (1988), Probabilistic Reasoning in Intelligent Systems. Here the cutset need not leave a tree.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import ClassVar, Self, TypeVar

import numpy as np

from factorgraph.engines.answers import Beliefs, Best
from factorgraph.engines.base import Engine
from factorgraph.engines.junction_tree.base import JunctionTreeEngine
from factorgraph.engines.junction_tree.compiled_schedule import reusing_workspace
from factorgraph.engines.junction_tree.cutsets import cheap_cuts, cut_further
from factorgraph.engines.junction_tree.elimination import BucketTree
from factorgraph.engines.junction_tree.shafer_shenoy import ShaferShenoy
from factorgraph.engines.node import Node
from factorgraph.errors import TooExpensive, attempt
from factorgraph.graph.evidence import Evidence
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.planning.plan_sizes import COUNTS, schedule_bytes
from factorgraph.planning.problem import Problem
from factorgraph.planning.question import Question, Request
from factorgraph.util.arrays import Ints, Ragged
from factorgraph.util.checks import listing
from factorgraph.util.formatting import show_count
from factorgraph.util.parallel import in_executor
from factorgraph.util.progress import Progress

R = TypeVar("R")

_SLICE_OVERHEAD = 1e5  # what starting a slice costs, in operations
_TASKS = 64


class Conditioning(Engine):
    """The cutset grows, from one variable on, until a slice fits in the memory limit.

    It also takes any variable that makes large tables far smaller for little more work, since fresh
    memory is slow.

    Slices are dealt into a fixed set of tasks and combined in order, so that an executor changes
    no bit of the result.
    """

    name = "conditioning"
    uses_order = True
    uses_executor = True
    method: ClassVar[type[JunctionTreeEngine]] = ShaferShenoy
    """The engine that solves each slice."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        cutset: list[int] = []
        self.slices = 1.0
        self.inner = self.method(problem)
        while len(problem.pruned.variables):
            cut = self._profitable_cut()
            if cutset and not cut and not self._must_cut_further():
                break
            share = self._room() / max(self._slice_bytes(), 1)
            growth = self.settings.work_limit / max(self.effort, 1)
            del self.inner  # before the next plan takes its room
            variables, problem = cut or cut_further(problem, share, growth, self.slices)
            cutset += variables
            self.slices *= math.prod(map(float, problem.pruned.sizes[variables]))
            self.inner = self.method(problem)
        self._cutset = np.array(cutset, np.int64)
        self.order = np.append(self.inner.order, self._cutset)
        self.width = self.inner.width
        self.operations = self.slices * self.inner.operations
        self.peak_bytes, self.plan_bytes = self._slice_bytes(), self._plan_bytes()

    @classmethod
    def if_faster(cls, engine: Node) -> Node:
        """For log Z, in place of a junction tree whose tables fit in memory but are large."""
        if not isinstance(engine, JunctionTreeEngine) or engine.refusal:
            return engine
        costs = engine.settings.costs
        if engine.peak_bytes <= costs.warm_bytes or not any(cheap_cuts(engine.problem)):
            return engine
        needed = 8.0 * engine.schedules.for_marginals.upward_placement.size
        if needed <= costs.warm_bytes:
            return engine
        sliced = attempt(cls, engine.problem_beside())
        if isinstance(sliced, TooExpensive) or sliced.refusal:
            return engine
        saved = costs.per_fresh_byte * (needed - sliced.peak_bytes)
        if sliced.effort - engine.upward_operations >= saved:
            return engine
        return sliced.because("its slices take far less memory, and little more work")

    def _profitable_cut(self) -> tuple[list[int], Problem] | None:
        """The cheap cut that saves most time, if any saves more on memory than it adds in work."""
        inner, settings, costs = self.inner, self.settings, self.settings.costs
        if inner.peak_bytes <= costs.warm_bytes or self.effort > settings.work_limit:
            return None
        if settings.room_beside(2 * self._plan_bytes()) <= 0:
            return None
        best, least = None, self.effort + costs.per_fresh_byte * inner.peak_bytes
        for variable, problem in cheap_cuts(inner.problem):
            each, slices = self.method(problem), self.slices * problem.pruned.sizes[variable]
            effort = _effort(slices, each)
            cost = effort + costs.per_fresh_byte * each.peak_bytes
            if cost < least and effort <= settings.work_limit:
                best, least = ([variable], problem), cost
        return best

    def _slice_bytes(self) -> float:
        return self.inner.peak_bytes

    def _plan_bytes(self) -> float:
        return self.inner.plan_bytes

    def _room(self) -> float:
        return self.settings.room_beside(self._plan_bytes())

    def _must_cut_further(self) -> bool:
        """Past the work limit, a longer cutset would only be refused later."""
        return self._slice_bytes() > self._room() and self.effort <= self.settings.work_limit

    @property
    def effort(self) -> float:
        return _effort(self.slices, self.inner)

    def serves(self, question: Question) -> bool:
        if question.query == "expected_counts":
            return self.inner.serves(question)
        return super().serves(question)

    def prepare(self) -> None:
        self.inner.prepare()

    def save_memory(self, numbers: bool = False) -> None:
        self.inner.save_memory(numbers)

    def cliques(self) -> Ragged:
        return self.inner.cliques()

    def clique_edges(self) -> Ints:
        return self.inner.clique_edges()

    def cutset(self) -> Ints:
        return self._cutset

    def details(self) -> dict[str, str]:
        names = listing(self.frozen.named(self._cutset))
        return {"cutset": f"{names} ({show_count(self.slices)} slices)"}

    def with_graph(self, frozen: FrozenGraph) -> Self:
        twin = super().with_graph(frozen)
        twin.inner = self.inner.with_graph(frozen)
        return twin

    def _slices(self, evidence: Evidence) -> _Slices:
        alive = self.problem.pruned.alive
        options = [
            evidence.states[[v]]
            if evidence.states[v] >= 0
            else alive[self.frozen.span(v)].nonzero()[0]
            for v in self._cutset
        ]
        return _Slices(evidence, self._cutset, options)

    def _combined(
        self,
        evidence: Evidence,
        solve: Callable[[Evidence], R],
        combine: Callable[[Iterable[R]], R],
    ) -> R:
        self.prepare()
        slices = self._slices(evidence)
        executor = self.settings.executor
        tasks = min(slices.count, _TASKS)
        parts = [
            range(slices.count * i // tasks, slices.count * (i + 1) // tasks) for i in range(tasks)
        ]
        with Progress("conditioning", slices.count) as progress, reusing_workspace():
            if executor is None:
                return combine(_task(slices, solve, combine, progress.each(part)) for part in parts)
            results = in_executor(partial(_task, slices, solve, combine), parts, executor)
            return combine(progress.each(results, slices.count / tasks))

    def log_z(self, evidence: Evidence) -> float:
        return self._combined(evidence, self.inner.log_z, _log_sum)

    def marginals(self, evidence: Evidence, variables: Ints | None = None) -> Beliefs:
        return self._combined(evidence, self.inner.marginals, _mixture)

    def expected_counts(self, evidence: Evidence, request: Request) -> Beliefs:
        return self._combined(
            evidence, partial(self.inner.expected_counts, request=request), _mixture
        )

    def map(self, evidence: Evidence) -> Best:
        found = self._combined(evidence, partial(_scored_map, self.inner), partial(_leaders, 1))
        return Best(found[0][1] if found else None)


class CountingConditioning(Conditioning):
    """With a cutset long enough for the factors' beliefs."""

    def __init__(self, problem: Problem) -> None:
        problem.check_room((1 + COUNTS) * schedule_bytes(problem.pruned))
        super().__init__(problem)

    def _slice_bytes(self) -> float:
        return self.inner.bytes_for_counts()

    def _plan_bytes(self) -> float:
        return self.inner.schedules.plan_bytes(1 + COUNTS)


class RankingConditioning(Conditioning):
    """With elimination in each slice, which can rank and sample."""

    method = BucketTree

    def top_k(self, evidence: Evidence, k: int) -> list[Ints]:
        found = self._combined(
            evidence, partial(_scored_top_k, self.inner, k), partial(_leaders, k)
        )
        return [states for _, states in found]

    def sample(self, evidence: Evidence, count: int, rng: np.random.Generator) -> Ints:
        slices = self._slices(evidence)
        states = np.empty((count, len(evidence.states)), self.frozen.state_type, order="F")
        log_z = np.array(self._combined(evidence, partial(_listed_log_z, self.inner), _joined))
        weights = np.exp(log_z - log_z.max())
        drawn = rng.choice(slices.count, count, p=weights / weights.sum())
        for number in np.unique(drawn).tolist():
            rows = (drawn == number).nonzero()[0]
            states[rows] = self.inner.sample(slices[number], len(rows), rng)
        return states


class _Slices:
    """The evidence, with the cutset fixed in each way that it allows."""

    def __init__(self, evidence: Evidence, cutset: Ints, options: list[Ints]) -> None:
        self._evidence, self._cutset, self._options = evidence, cutset, options
        self.count = math.prod(map(len, options))

    def __getitem__(self, number: int) -> Evidence:
        states = self._evidence.states.copy()
        for v, options in zip(self._cutset, self._options, strict=True):
            number, digit = divmod(number, len(options))
            states[v] = options[digit]
        return Evidence(states, self._evidence.log_weights)


def _effort(slices: float, inner: Engine) -> float:
    return slices * (inner.effort + (_SLICE_OVERHEAD if slices > 1000 else 0))


def _task(
    slices: _Slices,
    solve: Callable[[Evidence], R],
    combine: Callable[[Iterable[R]], R],
    part: Iterable[int],
) -> R:
    return combine(solve(slices[number]) for number in part)


def _log_sum(values: Iterable[float]) -> float:
    return float(np.logaddexp.reduce(np.fromiter(values, float)))


def _mixture(parts: Iterable[Beliefs]) -> Beliefs:
    """The average of the beliefs, weighted by their Z."""
    peak = -np.inf
    mass = 0.0
    values = np.zeros(1)
    for part in parts:
        top = max(peak, part.log_z)
        old, new = (math.exp(peak - top), math.exp(part.log_z - top)) if top > -np.inf else (0, 0)
        peak = top
        mass = mass * old + new
        values = values * old + part.values * new
    return Beliefs(peak + math.log(mass), values / mass) if mass else Beliefs(peak, values)


def _scored_map(inner: Engine, evidence: Evidence) -> list[tuple[float, Ints]]:
    states = inner.map(evidence).states
    return _scored(inner, evidence, [] if states is None else [states])


def _scored_top_k(inner: Engine, k: int, evidence: Evidence) -> list[tuple[float, Ints]]:
    return _scored(inner, evidence, inner.top_k(evidence, k))


def _scored(inner: Engine, evidence: Evidence, found: list[Ints]) -> list[tuple[float, Ints]]:
    return [(inner.frozen.log_score(states, evidence.log_weights), states) for states in found]


def _leaders(k: int, lists: Iterable[list[tuple[float, Ints]]]) -> list[tuple[float, Ints]]:
    leaders: list[tuple[float, Ints]] = []
    for more in lists:
        leaders = sorted(leaders + more, key=lambda entry: -entry[0])[:k]
    return leaders


def _listed_log_z(inner: Engine, evidence: Evidence) -> list[float]:
    return [inner.log_z(evidence)]


def _joined(lists: Iterable[list[float]]) -> list[float]:
    return [value for values in lists for value in values]
