"""Planning a route for one question: simplify, divide if that pays, and choose the engines."""

from __future__ import annotations

import contextlib
import dataclasses
import math
from typing import NamedTuple

from factorgraph.engines.auto import choose
from factorgraph.engines.base import Engine
from factorgraph.engines.junction_tree.direct_elimination import DirectElimination
from factorgraph.engines.junction_tree.elimination import Elimination
from factorgraph.engines.junction_tree.shafer_shenoy import ShaferShenoy
from factorgraph.errors import ModelError, TooExpensive
from factorgraph.graph.evidence import Evidence
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.graph.helper_variables import order_with_helpers
from factorgraph.inference.routes import DirectRoute, PartsRoute, Route, WholeRoute, work_of
from factorgraph.inference.solver import Solver
from factorgraph.planning.budget import Budget, planning_cost
from factorgraph.planning.division import SMALL, divided
from factorgraph.planning.orders.greedy_search import rough_cells
from factorgraph.planning.part import Part
from factorgraph.planning.problem import Problem
from factorgraph.planning.pruning import PrunedGraph
from factorgraph.planning.question import Known, Question
from factorgraph.planning.settings import Settings
from factorgraph.planning.simplification import Simplifier
from factorgraph.util.arrays import Ints
from factorgraph.util.checks import listing
from factorgraph.util.progress import Progress

PER_CELL = 6.0
"""About how many operations a junction tree takes for each of the `rough_cells`."""

_LUCK = 30  # how much less than its rough cost a search for an order may make a plan
_PAST_THE_CACHE = 2e6  # cells
_SOON = 3e8  # operations: less than the search for a wide graph's order would take


class Asked(NamedTuple):
    """What the user asked for, from which any further plan is made."""

    engine: str
    order: str | Ints
    assumed: Evidence | None  # a plan that `infer` made holds for this evidence and any more
    query: Question | None = None

    @property
    def leaves_a_free_hand(self) -> bool:
        """Whether neither the engine nor the order was named."""
        return self.engine == "auto" and isinstance(self.order, str) and self.order == "auto"


def problem_for(
    whole: FrozenGraph,
    pruned: PrunedGraph,
    order: str | Ints,
    settings: Settings,
    part: Part | None = None,
) -> Problem:
    """In a user's own order, the helpers of constraints are put in."""
    if isinstance(order, str):
        return Problem(pruned, settings, order)
    order = order_with_helpers(whole.factors, len(whole.sizes), order)
    if part is not None:
        order = part.numbers(order)
        order = order[order >= 0]
    missing = pruned.free.copy()
    missing[order] = False
    if names := pruned.frozen.named(missing.nonzero()[0]):
        raise ModelError(f"the order leaves out {listing(names)}")
    return Problem(pruned, settings, None, order)


class RoutePlanner:
    """`reused` says that the route will run many times, so that its speed counts most.

    A planner that is only looking raises TooExpensive once its `budget` is spent, and for a part
    whose rough size is past the `ceiling`.
    """

    def __init__(
        self,
        frozen: FrozenGraph,
        asked: Asked,
        settings: Settings,
        known: Known,
        reused: bool = False,
        budget: Budget | None = None,
        ceiling: float = math.inf,
    ) -> None:
        self.asked, self.reused = asked, reused
        self.settings = dataclasses.replace(settings, once=not reused)
        self._budget, self._ceiling = budget, ceiling
        self._chooses = asked.engine == "auto"
        self.simplifier = Simplifier(frozen, known, lenient=asked.query is not None)

    def knowing(self, known: Known) -> RoutePlanner:
        """A planner like this one, for other evidence."""
        return RoutePlanner(self.simplifier.frozen, self.asked, self.settings, known, self.reused)

    def route(self, question: Question) -> Route:
        """The cheapest that keeps to the limits, or else one that says why it is refused.

        A named engine gets the question undivided, if it can take that.
        """
        together = self.simplifier.part(question)
        if together.whole.factors.soft:  # a gate that is off falls apart, which changes every cost
            together = self._narrowed(together)
        if direct := self._direct(together):
            return direct
        if not question.is_divisible:
            return self._undivided(together)
        if self._chooses and (groups := self._in_groups(question, self._clear_gain(together))):
            return groups
        try:
            route = self._undivided(together)
        except TooExpensive:
            if groups := self._in_groups(question, math.inf):
                return groups
            raise
        if route.refusal or (self._chooses and route.operations > 10 * _SOON):
            to_beat = math.inf if route.refusal and self._chooses else route.operations
            return self._in_groups(question, to_beat) or route
        return route

    def _undivided(self, together: Part) -> Route:
        question, part = together.question, self._narrowed(together)
        if part is not together and (direct := self._direct(part)):
            return direct
        engine = self._engine(part)
        route = PartsRoute(question, [part], [engine])
        nothing_went = part.is_whole and part.is_complete and part.lost is None
        if nothing_went and question.is_local and not (route.refusal or engine.one_at_a_time):
            return WholeRoute(Solver(engine, part.whole))
        return route

    def _clear_gain(self, together: Part) -> float:
        """The work below which groups are taken at once, with no plan made to compare them to."""
        cells = rough_cells(together.pruned)
        if cells > self.settings.roomy_cells:
            return _SOON
        return PER_CELL * cells if cells > 10 * SMALL else 0.0

    def _in_groups(self, question: Question, to_beat: float) -> PartsRoute | None:
        """None if that would be no cheaper. It is refused only if one subject alone is too much."""
        to_beat = min(to_beat, _LUCK * self.settings.work_limit)
        with contextlib.suppress(TooExpensive):
            return self._cheaper_groups(question, to_beat) if to_beat else None
        return None

    def _cheaper_groups(self, question: Question, to_beat: float) -> PartsRoute | None:
        groups: list[tuple[float, Part, Engine | None]] = []
        budget, total = Budget(to_beat / 2, self._budget), 0.0
        for part, cells in divided(self.simplifier, question, self.settings.roomy_cells, budget):
            if len(part.question.subjects) == len(question.subjects):
                return None
            work, engine = PER_CELL * cells, None
            if work > self.settings.work_limit:
                engine = self._engine(part := self._narrowed(part))
                if (alone := PartsRoute(question, [part], [engine])).refusal:
                    return alone
                work = alone.operations
            total += work
            if total > to_beat:
                return None
            budget.spend(0 if self._budget else planning_cost(part))
            groups.append((work, part, engine))
        parts, engines, total = [], [], 0.0
        with Progress("planning", len(groups)) as progress:
            for _, part, engine in progress.each(sorted(groups, key=lambda group: -group[0])):
                if engine is None:
                    engine = self._engine(part := self._narrowed(part))
                parts.append(part)
                engines.append(engine)
                total += work_of(part, engine)
                if engine.excess() or total > self.settings.work_limit:
                    return None
        route = PartsRoute(question, parts, engines)
        return None if route.refusal else route

    def _direct(self, part: Part) -> DirectRoute | None:
        free_hand = self.asked.leaves_a_free_hand
        if self.reused or not free_hand or part.question.kind not in ("log_z", "marginals"):
            return None
        direct = DirectElimination.if_small(part, self.settings)
        return DirectRoute(part, direct, self.settings) if direct else None

    def _narrowed(self, part: Part) -> Part:
        if self._budget:
            self._budget.spend(planning_cost(part))
        return self.simplifier.after_propagating_zeros(part)

    def _engine(self, part: Part) -> Engine:
        if self._ceiling < math.inf and rough_cells(part.pruned, self._ceiling) > self._ceiling:
            raise TooExpensive("this part is too large to be worth planning")
        kind, subjects = part.question
        few_passes = self._chooses and kind in ("log_z", "marginals") and len(subjects) <= 2
        one_pass = dataclasses.replace(self.settings, one_pass=True)
        settings = self.settings if part.question.is_local else one_pass
        problem = problem_for(part.whole, part.pruned, self.asked.order, settings, part)
        if few_passes and not problem.is_forest():
            pruned = part.pruned.arc_consistent()
            lean = Elimination(Problem(pruned, one_pass, problem.heuristic, problem.order))
            if self._suits(part, lean):
                return _merged_if_better(lean) if kind == "log_z" else lean
            problem = Problem(pruned, settings, problem.heuristic, lean.problem.order)
        return choose(self.asked.engine, problem)

    def _suits(self, part: Part, lean: Elimination) -> bool:
        """Elimination takes the least work, but a batch of small rows is faster side by side."""
        work = work_of(part, lean)
        fits = not self.settings.excess(work, lean.peak_bytes, lean.plan_bytes)
        return fits and (not self.reused or work > PER_CELL * SMALL)


def _merged_if_better(lean: Elimination) -> Engine:
    """Large messages cost mostly their trip to memory. A clique sends one for several buckets."""
    if lean.upward_cells > _PAST_THE_CACHE:
        with contextlib.suppress(TooExpensive):
            merged = ShaferShenoy(lean.problem)
            if not merged.excess() and 3 * merged.upward_cells < lean.upward_cells:
                return merged
    return lean
