"""One evidence on one solver: each query in the graph's own numbers, with nothing kept."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from factorgraph.engines import auto
from factorgraph.engines.answers import Beliefs, Best, Request
from factorgraph.engines.base import Engine, Query
from factorgraph.errors import warn
from factorgraph.graph.evidence import Evidence
from factorgraph.inference.joint_queries import joint, marginal_map
from factorgraph.inference.precision import Precision
from factorgraph.inference.solver import Solver
from factorgraph.inference.trace import Step, steps_of
from factorgraph.util.arrays import Ints
from factorgraph.util.magnitudes import ROUNDING, is_huge

_STEP_BYTES = 600  # of the objects in one Step


class Case:
    """See `engines.base.Engine` for what the queries return."""

    rounds: bool
    """Whether huge numbers cost its answers precision."""

    def __init__(self, precision: Precision, evidence: Evidence) -> None:
        self._precision, self._evidence, self.rounds = precision, evidence, False
        if not precision.solver.engine.is_metered:
            self._solver, self.rounds = precision.for_evidence(evidence)

    @cached_property
    def _solver(self) -> Solver:
        """Finding it takes log Z, which may cost a search far more than its maxima do."""
        solver, rounds = self._precision.for_evidence(self._evidence)
        self._note(rounds)
        return solver

    def _note(self, rounds: bool) -> None:
        if rounds:
            self.rounds = True
            warn(ROUNDING)

    def _for_maxima(self, query: Query) -> Engine:
        engine = self._precision.solver.engine
        return engine if engine.is_metered and engine.can(query) else self._solver.engine_for(query)

    def _mind(self, engine: Engine, states: Ints | None) -> None:
        if states is not None and engine.is_metered and engine.frozen.is_steep:
            self._note(is_huge(engine.frozen.log_score(states, self._evidence.log_weights)))

    def log_z(self) -> Beliefs:
        """Its values are all marginals if they came with it, and else empty."""
        return self._solver.log_z(self._evidence)

    def marginals(self, variables: Ints | None) -> tuple[Beliefs, Ints | None]:
        """An array over all states, and the variables that it is right for: None means all."""
        engine = self._solver.engine_for("marginals")
        variables = variables if engine.one_at_a_time else None
        return engine.marginals(self._evidence, variables), variables

    def expected_counts(self, request: Request) -> Beliefs:
        return self._solver.expected_counts(self._evidence, request)

    def joint(self, variables: Ints) -> Beliefs:
        return joint(self._solver, self._evidence, variables)

    def map(self, deadline: float = math.inf) -> Best:
        engine = auto.in_time(self._for_maxima("map"), deadline)
        best = engine.map_until(self._evidence, deadline)
        self._mind(engine, best.states)
        return best

    def marginal_map(self, variables: Ints, determined: Ints | None = None) -> tuple[float, Ints]:
        """Variables that are `determined` by those may be maximised over too."""
        return marginal_map(self._solver, self._evidence, variables, determined)

    def top_k(self, k: int) -> list[Ints]:
        engine = self._for_maxima("top_k")
        found = engine.top_k(self._evidence, k)
        self._mind(engine, found[0] if found else None)
        return found

    def sample(self, count: int, rng: np.random.Generator) -> Ints:
        return self._solver.engine_for("sample").sample(self._evidence, count, rng)

    def trace(self) -> list[Step]:
        solver = self._solver
        edges = solver.engine.problem.pruned.couplings.items
        steps = 2.0 * (_STEP_BYTES * len(edges) + 8 * solver.frozen.sizes[edges].sum())
        solver.settings.check("a trace", 0, 0, solver.engine.plan_bytes + steps)
        return steps_of(solver.frozen, solver.trace(self._evidence))
