"""Keeping huge log-potentials from rounding away the others, and warning where they must.

Engines shift each table to a peak of 0. If that peak is 1e18, in a cell that the evidence rules
out, the shift leaves nothing of the entries 0.3 and 1.3 that count. So where a table is *steep* and
that may matter, its ruled-out cells become -inf first, which changes no answer but for rounding.
Graphs without steep tables, which are nearly all, pay only for finding that out.
"""

from __future__ import annotations

import contextlib
from functools import cached_property
from typing import NamedTuple

import numpy as np

from factorgraph.engines.answers import Request
from factorgraph.errors import TooExpensive
from factorgraph.graph.evidence import Evidence
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.inference.solver import Solver
from factorgraph.planning.pruning import pruned_by
from factorgraph.util.arrays import Flags, Ints, offsets, ranges
from factorgraph.util.magnitudes import HUGE, STEEP, is_huge, support


class Precise(NamedTuple):
    """A solver for some evidence, and whether huge numbers cost its answers precision anyway."""

    solver: Solver
    rounds: bool = False


class Precision:
    """The steep tables of a plan. `tall` says that some entry is large and positive."""

    def __init__(self, solver: Solver) -> None:
        self.solver = solver
        frozen = solver.frozen
        self.steep, self.tall = np.empty(0, np.int64), False
        if frozen.is_steep:
            marks = (np.abs(frozen.values) > STEEP) & (frozen.values > -np.inf)
            self.steep = frozen.holding(marks).nonzero()[0]
            self.tall = bool(frozen.holding(frozen.values > STEEP).any())

    def for_evidence(self, evidence: Evidence) -> Precise:
        """A large negative entry does no harm until every state has one, which shows in log Z."""
        solver = self.solver
        if not len(self.steep):
            return Precise(solver)
        log_z = solver.log_z(evidence).log_z
        if log_z == -np.inf or not (self.tall or is_huge(log_z)):
            return Precise(solver)
        with contextlib.suppress(TooExpensive):
            solver = self._masked(evidence)
            log_z = solver.log_z(evidence).log_z
        frozen = solver.frozen
        return Precise(solver, is_huge(log_z) or bool(frozen.holding(frozen.values > HUGE).any()))

    @cached_property
    def _untied(self) -> Solver:
        """With a copy of its table for each steep factor, behind all the other values."""
        frozen, engine = self.solver.frozen, self.solver.engine
        request = self._request
        self.solver.settings.check("masking steep tables", 0, 64.0 * request.size)
        store = frozen.factors.copy()
        store.starts.array[self.steep] = store.values.size + request.targets
        cells = ranges(frozen.starts[self.steep], frozen.cells[self.steep])
        store.values.extend(frozen.values[cells], request.size)
        untied = frozen.like(store)
        problem = engine.problem.on(engine.problem.pruned.with_graph(untied))
        return self.solver.beside(type(engine)(problem))

    @cached_property
    def _request(self) -> Request:
        ptr = offsets(self.solver.frozen.cells[self.steep])
        return Request(self.steep, ptr[:-1], int(ptr[-1]))

    def _masked(self, evidence: Evidence) -> Solver:
        frozen = self._untied.frozen
        values = frozen.values.copy()
        masked = frozen.with_values(values)
        engine = self.solver.engine
        if engine.exact or engine.problem.is_forest():
            values[-self._request.size :][self._unreachable(evidence)] = -np.inf
        else:
            _mask_pruned_states(masked, self.steep, evidence)
        return self._untied.with_graph(masked)

    def _unreachable(self, evidence: Evidence) -> Flags:
        """The steep tables' cells that no possible joint state selects.

        Those have no belief when all weights are 1. Nor has a cell that only one state in 1e300
        selects, so the cells left over get a bonus that outweighs all other states together, until
        a run finds no more.
        """
        frozen, request = self._untied.frozen, self._request
        evidence = Evidence(evidence.states, support(evidence.log_weights))
        values = support(frozen.values)
        steep = values[-request.size :]
        left = steep > -np.inf
        bonus = float(np.log(frozen.sizes).sum()) + 1
        while left.any():
            solver = self._untied.with_graph(frozen.with_values(values))
            found = left & (solver.expected_counts(evidence, request).values > 0)
            if not found.any():
                break
            left &= ~found
            steep[found] = 0.0
            steep[left] = bonus
        return left


def _mask_pruned_states(frozen: FrozenGraph, factors: Ints, evidence: Evidence) -> None:
    """An approximate belief of 0 proves nothing, but arc consistency does."""
    alive = pruned_by(frozen, evidence).arc_consistent().alive
    for f in factors.tolist():
        if f in frozen.factors.listed:
            cells = frozen.offsets[frozen.scopes.row(f)] + frozen.factors.listed[f]
            frozen.values[frozen.starts[f] :][: len(cells)][~alive[cells].all(axis=1)] = -np.inf
            continue
        table = frozen.factors.table(f, frozen.sizes)
        for axis, v in enumerate(frozen.scopes.row(f)):
            table.swapaxes(0, axis)[~alive[frozen.span(v)]] = -np.inf
