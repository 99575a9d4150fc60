"""Many rows of evidence, one after another."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from factorgraph.engines.base import Beliefs, Engine, Request
from factorgraph.graph.frozen_graph import Case
from factorgraph.util.arrays import Floats, Ints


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
