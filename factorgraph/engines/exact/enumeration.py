"""Enumeration: the definition, in plain NumPy, sharing no arithmetic with the other engines."""

from __future__ import annotations

import math

import numpy as np

from factorgraph.engines.base import Engine
from factorgraph.execution.requests import Beliefs, Request
from factorgraph.graph.evidence import Case
from factorgraph.graph.helper_variables import derive
from factorgraph.planning.problem import Outline
from factorgraph.util.arrays import Floats, Ints, Rows, uniform
from factorgraph.util.progress import Progress


class Enumeration(Engine):
    """Scores every joint state of the free variables. The helpers of constraints follow from it."""

    name = "enumerate"
    ranks = True

    def __init__(self, outline: Outline) -> None:
        super().__init__(outline)
        self.order = np.intersect1d(outline.structure.variables, self.model.visible)
        self.width = max(len(self.order) - 1, 0)
        cells = float(uniform(self.order[None]).products(outline.structure.sizes)[0])
        self.operations = cells * (self.model.scopes.size + len(self.order) + 1)
        helpers = len(self.model.sizes) - len(self.model.visible)
        self.peak_bytes = 8 * cells * (3 + (helpers + 2 if helpers else 0))

    def cliques(self) -> Rows:
        return uniform(self.order[None])

    def _grid(self, case: Case) -> list[Ints]:
        """Each variable's states, shaped to broadcast along its own axis of the joint."""
        structure, grid = self.outline.structure, []
        axis = {v: i for i, v in enumerate(self.order.tolist())}
        for v in range(len(case.states)):
            states = (
                case.states[[v]]
                if structure.sliced[v]
                else structure.alive[self.model.span(v)].nonzero()[0]
            )
            shape = [-1 if axis.get(v) == i else 1 for i in range(len(axis))]
            grid.append((states if v in axis else states[:1]).reshape(shape))
        for constraint in self.model.factors.constraints.values():
            derive(self.model.factors, self.model.sizes, constraint, grid)
        return grid

    def _cell(self, f: int, grid: list[Ints]) -> Ints:
        """The cell of factor f's table that each joint state selects."""
        cell = np.zeros([1] * len(self.order), np.int64)
        for v in self.model.scopes.row(f):
            cell = cell * self.model.sizes[v] + grid[v]
        return cell

    def _scores(self, case: Case, grid: list[Ints]) -> Floats:
        model, scores = self.model, np.zeros(self.outline.structure.sizes[self.order])
        with np.errstate(over="ignore"), Progress("enumerating", len(model.starts)) as progress:
            for f, start in enumerate(model.starts):
                scores += model.values[start + self._cell(f, grid)]
                progress.advance()
        for v, states in enumerate(grid):
            if case.states[v] >= 0:
                scores += np.where(states == case.states[v], 0.0, -np.inf)
            if len(case.log_weights):
                scores += case.log_weights[model.offsets[v] + states]
        return scores

    def _joint(self, case: Case, grid: list[Ints]) -> tuple[float, Floats]:
        scores = self._scores(case, grid)
        peak = float(scores.max())
        if peak == -np.inf:
            return peak, np.zeros_like(scores)
        scores -= peak
        mass = float(np.exp(scores, out=scores).sum())
        scores /= mass
        return peak + math.log(mass), scores

    def _rows(self, grid: list[Ints], shape: tuple[int, ...], cells: Ints) -> Ints:
        rows = np.empty((len(cells), len(grid)), np.int64)
        for v, states in enumerate(grid):
            rows[:, v] = np.broadcast_to(states, shape).flat[cells]
        return rows

    def log_z(self, case: Case) -> float:
        return self._joint(case, self._grid(case))[0]

    def marginals(self, case: Case, variables: Ints | None = None) -> Beliefs:
        grid, out = self._grid(case), np.zeros(self.model.offsets[-1])
        log_z, joint = self._joint(case, grid)
        for v, states in enumerate(grid):
            _add(out, self.model.offsets[v] + states, joint)
        return Beliefs(log_z, out)

    def counts(self, case: Case, request: Request) -> Beliefs:
        grid, out = self._grid(case), np.zeros(request.size)
        log_z, joint = self._joint(case, grid)
        for f, target in zip(request.factors, request.targets, strict=True):
            _add(out, target + self._cell(f, grid), joint)
        return Beliefs(log_z, out)

    def best(self, case: Case) -> Ints | None:
        grid = self._grid(case)
        scores = self._scores(case, grid)
        return (
            self._rows(grid, scores.shape, np.array([scores.argmax()]))[0]
            if scores.max() > -np.inf
            else None
        )

    def top_k(self, case: Case, k: int) -> list[Ints]:
        grid = self._grid(case)
        scores = self._scores(case, grid)
        cells = (-scores).ravel().argsort(kind="stable")[:k]
        return list(self._rows(grid, scores.shape, cells[scores.flat[cells] > -np.inf]))

    def sample(self, case: Case, count: int, rng: np.random.Generator) -> Ints:
        grid = self._grid(case)
        _, joint = self._joint(case, grid)
        return self._rows(grid, joint.shape, rng.choice(joint.size, count, p=joint.ravel()))


def _add(out: Floats, cells: Ints, joint: Floats) -> None:
    """Add each joint state's probability to the cell of `out` that it selects."""
    others = tuple(axis for axis, size in enumerate(np.shape(cells)) if size == 1)
    np.add.at(out, cells, joint.sum(axis=others, keepdims=True))
