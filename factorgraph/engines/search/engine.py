"""Search: branch and bound for maxima, and branching with a cache of components for sums."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np

from factorgraph.engines.answers import Beliefs, Best, gap_between
from factorgraph.engines.metered import MeteredEngine
from factorgraph.engines.search import counting, models
from factorgraph.engines.search.anytime.goals import BestAssignment, Goal
from factorgraph.engines.search.ranking import best_assignments
from factorgraph.graph.evidence import Evidence
from factorgraph.kernels.flat_graph import FlatGraph
from factorgraph.planning.meter import Exhausted
from factorgraph.planning.plan_sizes import graph_bytes
from factorgraph.planning.problem import Problem
from factorgraph.planning.question import Request
from factorgraph.planning.settings import Settings
from factorgraph.util.arrays import Ints, ranges

G = TypeVar("G", bound=Goal)


class Search(MeteredEngine):
    """A query may fill all the memory that it is allowed, so rows of a batch take turns."""

    name = "search"

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        frozen = self.frozen
        added = models.selector_cells(frozen)
        copy_bytes = graph_bytes(frozen)  # It keeps one flat copy, and each query makes another.
        self.plan_bytes += copy_bytes + 16 * added
        self.operations = 100.0 * len(frozen.scopes.items) + 4 * (len(frozen.values) + added)
        self.peak_bytes = max(self.settings.room_beside(self.plan_bytes), copy_bytes)

    @classmethod
    def wants_pruning(cls, problem: Problem) -> bool:
        return False

    @property
    def fills_threads(self) -> bool:
        return True

    def pack(self) -> FlatGraph:
        return models.without_evidence(self.frozen)

    def given(self, evidence: Evidence) -> FlatGraph:
        return models.given(self.numbers, self.frozen, self.problem.pruned.alive, evidence)

    def log_z(self, evidence: Evidence) -> float:
        with self.metered() as meter:
            return counting.log_z(self.given(evidence), meter)

    def marginals(self, evidence: Evidence, variables: Ints | None = None) -> Beliefs:
        with self.metered() as meter:
            trace = counting.and_or_graph(self.given(evidence), meter)
        count = self.frozen.offsets[-1]
        if trace.log_z == -np.inf:
            return Beliefs(-np.inf, np.zeros(count))
        with self.metered(to_the_end=True) as meter:
            return Beliefs(trace.log_z, trace.marginals(meter)[:count])

    def expected_counts(self, evidence: Evidence, request: Request) -> Beliefs:
        """Those of a list are its selector's marginal."""
        model, frozen, out = self.given(evidence), self.frozen, np.zeros(request.size)
        with self.metered() as meter:
            trace = counting.and_or_graph(model, meter)
        if trace.log_z == -np.inf:
            return Beliefs(-np.inf, out)
        listed = frozen.is_listed[request.factors]
        with self.metered(to_the_end=True) as meter:
            trace.add_beliefs(request.factors[~listed], request.targets[~listed], out, meter)
            if listed.any():
                lists = request.factors[listed]
                selectors = len(frozen.sizes) - 1 + frozen.is_listed.cumsum()[lists]
                states = ranges(model.offsets[selectors], frozen.cells[lists])
                targets = ranges(request.targets[listed], frozen.cells[lists])
                np.add.at(out, targets, trace.marginals(meter)[states])
        return Beliefs(trace.log_z, out)

    def sample(self, evidence: Evidence, count: int, rng: np.random.Generator) -> Ints:
        model = self.given(evidence)
        with self.metered() as meter:
            trace = counting.and_or_graph(model, meter)
        samples = np.empty((count, len(model.offsets) - 1), np.int64)
        with self.metered(to_the_end=True) as meter:
            trace.sample(count, rng, samples, meter)
        return samples[:, : len(self.frozen.sizes)].astype(self.frozen.state_type)

    def map(self, evidence: Evidence) -> Best:
        """If the question has a deadline, a search that is stopped gives its best so far."""
        goal = self.pursued(partial(BestAssignment, self.given(evidence)))
        joint = goal.joint
        if joint.best is None:
            return Best(None)
        gap = 0.0 if joint.is_proved else gap_between(joint.score, joint.upper)
        return Best(joint.best[: len(self.frozen.sizes)], gap=gap)

    def pursued(self, make: Callable[[Settings, float], G]) -> G:
        """Run a goal's team, which goes on from an earlier call if there was one.

        It raises Exhausted unless the goal is reached, or the question takes what there is.
        """
        question, unfinished = self.question, self.question.unfinished
        with self.metered(question.deadline) as meter:
            goal: G | None = None if unfinished is None else unfinished.pop(self.frozen, None)
            settings = self.settings
            if question.limits and not question.is_anytime:  # No one step may be far too long.
                settings = settings.but(
                    work_limit=min(settings.work_limit, settings.costs.brief_search)
                )
            goal = goal or make(settings, meter.memory)
            try:
                goal.pursue(meter, question.deadline)
            except Exhausted:
                if not (question.is_anytime and goal.has_answer):
                    raise
            finally:
                if unfinished is not None and not goal.is_reached:
                    unfinished[self.frozen] = goal
        return goal

    def top_k(self, evidence: Evidence, k: int) -> list[Ints]:
        with self.metered() as meter:
            found = best_assignments(self.given(evidence), k, meter)
        return [states[: len(self.frozen.sizes)] for states in found]
