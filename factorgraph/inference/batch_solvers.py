"""Many rows of evidence at once.

The row becomes one more variable, innermost in every table and never summed out. So the kernel
loops over rows where it is fastest, and needs no other code for it. Where tables are so large
that this would cost memory and gain nothing, the engine takes the rows one at a time.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from factorgraph.engines.base import Engine
from factorgraph.engines.exact.hugin import Hugin
from factorgraph.engines.exact.shafer_shenoy import ShaferShenoy
from factorgraph.engines.families.junction_tree import Junction
from factorgraph.execution.packed_tables import Bound
from factorgraph.execution.requests import Beliefs, Request
from factorgraph.graph.evidence import NO_WEIGHTS, Case
from factorgraph.planning.problem import Outline
from factorgraph.planning.pruning import Structure
from factorgraph.util.arrays import Floats, Ints

_MOST_BYTES = 32 * 2**20
_ROW_OVERHEAD = 1e5  # what taking a row by itself costs, in operations


def laned(engine: Engine, structure: Structure) -> Junction | None:
    """A junction tree with lanes that can stand in for the engine, if one is worthwhile."""
    if (
        engine.name not in ("chain", "tree", "hugin", "shafer-shenoy")
        or engine.peak_bytes > _MOST_BYTES
    ):
        return None
    order = "auto" if structure.sliced.any() else engine.order
    unsliced = Structure(structure.model, structure.alive, np.zeros_like(structure.sliced))
    outline = Outline(unsliced, engine.settings, order)
    for lanes in (128, 32, 8):
        result = (Hugin if engine.name == "hugin" else ShaferShenoy)(outline, lanes)
        fits = result.peak_bytes <= min(_MOST_BYTES, engine.settings.memory_limit / 4)
        if fits and result.operations / lanes <= 2 * engine.operations + _ROW_OVERHEAD:
            result.load(structure.model)
            return result
    return None


class Laned:
    """The queries of `RowByRow`, with a row in each lane."""

    def __init__(self, engine: Junction) -> None:
        self.engine, self.rows_at_once = engine, engine.lanes

    def _bound(self, rows: Ints) -> Iterator[Bound]:
        engine, lanes = self.engine, self.engine.lanes
        for first in range(0, len(rows), lanes):
            part = rows[first : first + lanes]
            used = len(part)
            if used < lanes:
                part = np.vstack([part, np.full((lanes - used, rows.shape[1]), -1)])
            bound = engine.reduction.bind(engine.constant, part, NO_WEIGHTS)
            bound.constants[used:] = -np.inf  # spare lanes count for nothing
            yield bound

    def log_z(self, rows: Ints) -> Answers:
        return Answers(
            np.concatenate([self.engine.log_z_by_lane(b) for b in self._bound(rows)])[: len(rows)]
        )

    def marginals(self, rows: Ints) -> Answers:
        certain, log_z, blocks = self.engine.reduction.blank_marginals(Case(rows[0])), [], []
        for bound in self._bound(rows):
            blocks.append(certain[:, None].repeat(self.engine.lanes, axis=1))
            log_z.append(self.engine.add_marginals(bound, blocks[-1]))
            blocks[-1][:, log_z[-1] == -np.inf] = 0.0
        return Answers(np.concatenate(log_z)[: len(rows)], np.hstack(blocks)[:, : len(rows)])

    def counts(self, rows: Ints, request: Request) -> Answers:
        log_z, total = [], np.zeros(request.size)
        for bound in self._bound(rows):
            by_lane, counts = self.engine.summed_counts(bound, request)
            log_z.append(by_lane)
            total += counts
        return Answers(np.concatenate(log_z)[: len(rows)], total)

    def best(self, rows: Ints) -> Answers:
        scores, free = (
            np.concatenate(part)[: len(rows)]
            for part in zip(*map(self.engine.best_free, self._bound(rows)), strict=True)
        )
        states = self.engine.reduction.all_states(Case(rows[0]), free)
        states[scores == -np.inf] = -1
        return Answers(scores, states)


class Answers(NamedTuple):
    """For some rows: a log Z (or best score) each, and what else was asked."""

    log_z: Floats
    values: Any = None
    converged: bool = True


class RowByRow:
    """The batch queries, on any engine."""

    def __init__(self, engine: Engine, counts: Callable[[Case, Request], Beliefs]) -> None:
        self.engine, self._counts, self.rows_at_once = engine, counts, 1

    def log_z(self, rows: Ints) -> Answers:
        if not self.engine.exact:
            return self.marginals(rows)
        return Answers(np.array([self.engine.log_z(Case(row)) for row in rows]))

    def marginals(self, rows: Ints) -> Answers:
        """Values are (all states, rows)."""
        log_z, values, converged = zip(
            *(self.engine.marginals(Case(row)) for row in rows), strict=True
        )
        return Answers(np.array(log_z), np.column_stack(values), all(converged))

    def counts(self, rows: Ints, request: Request) -> Answers:
        log_z, total, converged = np.empty(len(rows)), np.zeros(request.size), True
        for i, row in enumerate(rows):
            log_z[i], values, settled = self._counts(Case(row), request)
            total, converged = total + values, converged and settled
        return Answers(log_z, total, converged)

    def best(self, rows: Ints) -> Answers:
        """Values are (rows, variables); the scores only tell whether a row is possible."""
        scores, states, converged = np.full(len(rows), -np.inf), np.full(rows.shape, -1), True
        for i, row in enumerate(rows):
            found, settled = self.engine.max_product(Case(row))
            converged &= settled
            if found is not None:
                scores[i], states[i] = 0.0, found
        return Answers(scores, states, converged)
