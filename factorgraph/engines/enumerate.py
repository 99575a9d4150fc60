"""Enumeration: the definition, in plain NumPy, sharing no arithmetic with the other engines."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from factorgraph.engines.answers import Beliefs, Best
from factorgraph.engines.base import Engine
from factorgraph.graph.evidence import Evidence
from factorgraph.graph.helper_variables import derive
from factorgraph.planning.problem import Problem
from factorgraph.planning.question import Request
from factorgraph.util.arrays import Floats, Ints, uniform
from factorgraph.util.progress import Progress


class Enumeration(Engine):
    """Scores every joint state of the free variables. The helpers of constraints follow from it."""

    name = "enumerate"
    takes_helpers = False

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.order = np.intersect1d(
            problem.pruned.variables, self.frozen.visible, assume_unique=True
        )
        self.width = max(len(self.order) - 1, 0)
        cells = float(uniform(self.order[None]).products(problem.pruned.sizes)[0])
        self.operations = cells * (self.frozen.scopes.size + len(self.order) + 1)
        helpers = len(self.frozen.sizes) - len(self.frozen.visible)
        self.peak_bytes = 8 * cells * (3 + (helpers + 2 if helpers else 0))

    def _grid(self, evidence: Evidence) -> list[Ints]:
        """Each variable's states, shaped to broadcast along its own axis of the joint."""
        pruned, grid = self.problem.pruned, []
        axis = {v: i for i, v in enumerate(self.order.tolist())}
        for v in range(len(evidence.states)):
            states = (
                evidence.states[[v]]
                if pruned.sliced[v]
                else pruned.alive[self.frozen.span(v)].nonzero()[0]
            )
            shape = [-1 if axis.get(v) == i else 1 for i in range(len(axis))]
            grid.append((states if v in axis else states[:1]).reshape(shape))
        for constraint in self.frozen.factors.constraints.values():
            derive(self.frozen.factors, self.frozen.sizes, constraint, grid)
        return grid

    def _cell(self, f: int, grid: list[Ints]) -> Ints:
        """The cell of factor f's table that each joint state selects."""
        cell = np.zeros([1] * len(self.order), np.int64)
        for v in self.frozen.scopes.row(f):
            cell = cell * self.frozen.sizes[v] + grid[v]
        return cell

    def _entry(self, f: int, grid: list[Ints]) -> tuple[Ints, Any]:
        """Which of factor f's values each joint state selects, and whether it selects any."""
        cell, frozen = self._cell(f, grid), self.frozen
        if f not in frozen.factors.listed:
            return cell, True
        shape = frozen.sizes[frozen.scopes.row(f)].tolist()
        listed = np.ravel_multi_index(tuple(frozen.factors.listed[f].T), shape)  # in rising order
        entry = np.minimum(listed.searchsorted(cell), len(listed) - 1)
        return entry, listed[entry] == cell

    def _scores(self, evidence: Evidence, grid: list[Ints]) -> Floats:
        frozen = self.frozen
        scores = np.zeros(self.problem.pruned.sizes[self.order])
        with np.errstate(over="ignore"), Progress("enumerating", len(frozen.starts)) as progress:
            for f, start in enumerate(frozen.starts):
                entry, is_there = self._entry(f, grid)
                scores += np.where(is_there, frozen.values[start + entry], -np.inf)
                progress.advance()
        for v, states in enumerate(grid):
            if evidence.states[v] >= 0:
                scores += np.where(states == evidence.states[v], 0.0, -np.inf)
            if len(evidence.log_weights):
                scores += evidence.log_weights[frozen.offsets[v] + states]
        return scores

    def _joint(self, evidence: Evidence, grid: list[Ints]) -> tuple[float, Floats]:
        scores = self._scores(evidence, grid)
        peak = float(scores.max())
        if peak == -np.inf:
            return peak, np.zeros_like(scores)
        scores -= peak
        mass = float(np.exp(scores, out=scores).sum())
        scores /= mass
        return peak + math.log(mass), scores

    def _rows(self, grid: list[Ints], shape: tuple[int, ...], cells: Ints) -> Ints:
        rows = np.empty((len(cells), len(grid)), self.frozen.state_type)
        for v, states in enumerate(grid):
            rows[:, v] = np.broadcast_to(states, shape).flat[cells]
        return rows

    def log_z(self, evidence: Evidence) -> float:
        return self._joint(evidence, self._grid(evidence))[0]

    def marginals(self, evidence: Evidence, variables: Ints | None = None) -> Beliefs:
        grid = self._grid(evidence)
        out = np.zeros(self.frozen.offsets[-1])
        log_z, joint = self._joint(evidence, grid)
        for v, states in enumerate(grid):
            _add(out, self.frozen.offsets[v] + states, joint)
        return Beliefs(log_z, out)

    def expected_counts(self, evidence: Evidence, request: Request) -> Beliefs:
        grid = self._grid(evidence)
        out = np.zeros(request.size)
        log_z, joint = self._joint(evidence, grid)
        for f, target in zip(request.factors, request.targets, strict=True):
            _add(out, target + self._entry(f, grid)[0], joint)
        return Beliefs(log_z, out)

    def map(self, evidence: Evidence) -> Best:
        grid = self._grid(evidence)
        scores = self._scores(evidence, grid)
        if scores.max() == -np.inf:
            return Best(None)
        return Best(self._rows(grid, scores.shape, np.array([scores.argmax()]))[0].astype(np.int64))

    def top_k(self, evidence: Evidence, k: int) -> list[Ints]:
        grid = self._grid(evidence)
        scores = self._scores(evidence, grid)
        cells = (-scores).ravel().argsort(kind="stable")[:k]
        rows = self._rows(grid, scores.shape, cells[scores.flat[cells] > -np.inf])
        return list(rows.astype(np.int64))

    def sample(self, evidence: Evidence, count: int, rng: np.random.Generator) -> Ints:
        grid = self._grid(evidence)
        _, joint = self._joint(evidence, grid)
        return self._rows(grid, joint.shape, rng.choice(joint.size, count, p=joint.ravel()))


def _add(out: Floats, cells: Ints, joint: Floats) -> None:
    """Add each joint state's probability to the cell of `out` that it selects."""
    others = tuple(axis for axis, size in enumerate(np.shape(cells)) if size == 1)
    np.add.at(out, cells, joint.sum(axis=others, keepdims=True))
