"""Cutset conditioning: fix some variables, solve each slice in less memory, and combine."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import TypeVar

import numpy as np

from factorgraph.engines.base import Engine
from factorgraph.engines.exact.shafer_shenoy import ShaferShenoy
from factorgraph.engines.families.junction_tree import Junction
from factorgraph.execution.requests import Beliefs, Request
from factorgraph.graph.evidence import Case
from factorgraph.graph.frozen_graph import Model
from factorgraph.planning.cutsets import cut_further
from factorgraph.planning.problem import Outline
from factorgraph.util.arrays import Ints, Rows
from factorgraph.util.parallel import in_executor
from factorgraph.util.progress import Progress

R = TypeVar("R")

_SLICE_OVERHEAD = 1e5  # what starting a slice costs, in operations
_TASKS = 64


class Conditioning(Engine):
    """The cutset grows, from one variable on, until a slice fits in the memory limit.

    Slices are dealt into a fixed set of tasks and combined in order, so that an executor changes
    no bit of the result.
    """

    name = "conditioning"

    def __init__(
        self, outline: Outline, inner: type[Junction] = ShaferShenoy, for_counts: bool = False
    ) -> None:
        super().__init__(outline)
        cutset: list[int] = []
        self.slices, self.inner = 1.0, inner(outline)

        def needed() -> float:
            return self.inner.bytes_for_counts() if for_counts else self.inner.peak_bytes

        while len(outline.structure.variables) and (
            not cutset
            or (needed() > self.settings.memory_limit and self.effort <= self.settings.work_limit)
        ):
            variable, outline = cut_further(outline)
            cutset.append(variable)
            self.slices *= float(outline.structure.sizes[variable])
            self.inner = inner(outline)
        self.cutset = np.array(cutset, np.int64)
        self.order, self.width = np.append(self.inner.order, self.cutset), self.inner.width
        self.operations = self.slices * self.inner.operations
        self.peak_bytes = needed()

    @property
    def effort(self) -> float:
        return self.slices * (self.inner.effort + (_SLICE_OVERHEAD if self.slices > 1000 else 0))

    def cliques(self) -> Rows:
        return self.inner.cliques()

    def clique_edges(self) -> Ints:
        return self.inner.clique_edges()

    def load(self, model: Model) -> None:
        super().load(model)
        self.inner = self.inner.with_model(model)

    def _slices(self, case: Case) -> _Slices:
        alive = self.outline.structure.alive
        options = [
            case.states[[v]] if case.states[v] >= 0 else alive[self.model.span(v)].nonzero()[0]
            for v in self.cutset
        ]
        return _Slices(case, self.cutset, options)

    def _combined(
        self, case: Case, solve: Callable[[Case], R], combine: Callable[[Iterable[R]], R]
    ) -> R:
        slices, executor = self._slices(case), self.settings.executor
        tasks = min(slices.count, _TASKS)
        parts = [
            range(slices.count * i // tasks, slices.count * (i + 1) // tasks) for i in range(tasks)
        ]
        with Progress("conditioning", slices.count) as progress:
            if executor is None:
                return combine(_task(slices, solve, combine, progress.each(part)) for part in parts)
            results = in_executor(partial(_task, slices, solve, combine), parts, executor)
            return combine(progress.each(results, slices.count / tasks))

    def log_z(self, case: Case) -> float:
        return self._combined(case, self.inner.log_z, _log_sum)

    def marginals(self, case: Case, variables: Ints | None = None) -> Beliefs:
        return self._combined(case, self.inner.marginals, _mixture)

    def counts(self, case: Case, request: Request) -> Beliefs:
        return self._combined(case, partial(self.inner.counts, request=request), _mixture)

    def best(self, case: Case) -> Ints | None:
        found = self._combined(case, partial(_scored, self.inner, None), partial(_leaders, 1))
        return found[0][1] if found else None

    def top_k(self, case: Case, k: int) -> list[Ints]:
        return [
            states
            for _, states in self._combined(
                case, partial(_scored, self.inner, k), partial(_leaders, k)
            )
        ]

    def sample(self, case: Case, count: int, rng: np.random.Generator) -> Ints:
        slices, states = self._slices(case), np.empty((count, len(case.states)), np.int64)
        log_z = np.array(self._combined(case, partial(_listed_log_z, self.inner), _joined))
        weights = np.exp(log_z - log_z.max())
        drawn = rng.choice(slices.count, count, p=weights / weights.sum())
        for number in np.unique(drawn).tolist():
            rows = (drawn == number).nonzero()[0]
            states[rows] = self.inner.sample(slices[number], len(rows), rng)
        return states


class _Slices:
    """The cases that fix the cutset in each way that the evidence allows."""

    def __init__(self, case: Case, cutset: Ints, options: list[Ints]) -> None:
        self._case, self._cutset, self._options = case, cutset, options
        self.count = math.prod(map(len, options))

    def __getitem__(self, number: int) -> Case:
        states = self._case.states.copy()
        for v, options in zip(self._cutset, self._options, strict=True):
            number, digit = divmod(number, len(options))
            states[v] = options[digit]
        return Case(states, self._case.log_weights)


def _task(
    slices: _Slices,
    solve: Callable[[Case], R],
    combine: Callable[[Iterable[R]], R],
    part: Iterable[int],
) -> R:
    return combine(solve(slices[number]) for number in part)


def _log_sum(values: Iterable[float]) -> float:
    return float(np.logaddexp.reduce(np.fromiter(values, float)))


def _mixture(parts: Iterable[Beliefs]) -> Beliefs:
    """The average of the beliefs, weighted by their Z."""
    peak, mass, values = -np.inf, 0.0, np.zeros(1)
    for part in parts:
        top = max(peak, part.log_z)
        old, new = (math.exp(peak - top), math.exp(part.log_z - top)) if top > -np.inf else (0, 0)
        peak, mass, values = top, mass * old + new, values * old + part.values * new
    return Beliefs(peak + math.log(mass), values / mass) if mass else Beliefs(peak, values)


def _scored(inner: Engine, k: int | None, case: Case) -> list[tuple[float, Ints]]:
    found = [inner.best(case)] if k is None else inner.top_k(case, k)
    return [
        (inner.model.log_score(states, case.log_weights), states)
        for states in found
        if states is not None
    ]


def _leaders(k: int, lists: Iterable[list[tuple[float, Ints]]]) -> list[tuple[float, Ints]]:
    leaders: list[tuple[float, Ints]] = []
    for more in lists:
        leaders = sorted(leaders + more, key=lambda entry: -entry[0])[:k]
    return leaders


def _listed_log_z(inner: Engine, case: Case) -> list[float]:
    return [inner.log_z(case)]


def _joined(lists: Iterable[list[float]]) -> list[float]:
    return [value for values in lists for value in values]
