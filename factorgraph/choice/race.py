"""When "auto" searches: before it plans tables, or before it refuses.

Nobody can tell what a search will cost. So it runs until it has taken a share of what tables would,
and only then are those planned and used. That costs at most a few times the better of the two. A
graph cut is raced in the same way, since a long strip can take it quadratic time.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np

from factorgraph.choice.form import rough_work
from factorgraph.choice.joints import through_joint, with_late_subjects
from factorgraph.choice.kept import KeptTrees, fits
from factorgraph.choice.table_planner import TablePlanner
from factorgraph.engines.answers import Answer
from factorgraph.engines.combinators import Wrapper
from factorgraph.engines.graph_cut.engine import GraphCut
from factorgraph.engines.node import Node, Refused
from factorgraph.engines.search.bounding import BoundingSearch
from factorgraph.engines.search.engine import Search
from factorgraph.errors import EngineError, TooExpensive
from factorgraph.graph.evidence import Evidence
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.graph.table_input import MAX_SCOPE
from factorgraph.planning.meter import OPERATIONS_PER_SECOND, Exhausted
from factorgraph.planning.part import Part
from factorgraph.planning.problem import Problem
from factorgraph.planning.question import Known, Question
from factorgraph.planning.spanning_forest import is_forest
from factorgraph.reductions.masking import masked
from factorgraph.util import clock
from factorgraph.util.arrays import Ints
from factorgraph.util.formatting import show_count
from factorgraph.util.progress import by_deadline

_BEST_RATE = 10 * OPERATIONS_PER_SECOND  # of large tables, on several cores
_GRACE = 0.05  # seconds past a deadline, so that tables which are instant can still be planned
_BEST_ORDER_GAIN = 1e4  # over the first greedy order, as on a grid


def before_tables(tables: TablePlanner, question: Question, is_hurried: bool) -> Race | None:
    """A race, if a search or a cut is likely to beat tables, or they would miss a time limit.

    Factors that are lists of entries have engines of their own.
    """
    frozen, costs = tables.form.frozen, tables.form.costs
    is_map = question.query == "map"
    if is_hurried and not is_map:
        return _bounding(tables, tables.part(question))
    if not is_map and (question.query != "log_z" or not _suits_counting(frozen)):
        return None
    if (frozen.factors.listed and not is_hurried) or _is_tiny(frozen.sizes, costs.tiny_bits):
        return None
    part = tables.simplifier.everything(question) if is_map else tables.part(question)
    pruned = part.pruned
    if _is_tiny(pruned.sizes, costs.tiny_bits):
        return None
    is_worth_a_look = not is_hurried and (tables.reused or not is_map)
    if is_worth_a_look and (
        is_forest(pruned) or rough_work(pruned, costs, costs.worth_a_search) < math.inf
    ):
        return None
    if is_map and (cut := _by_cut(tables, part)):
        return cut
    if is_forest(pruned):
        return None
    race = Race(tables, part, masked(Search(Problem(pruned, tables.settings))))
    return None if race.refusal else race.because("at this query, a search often beats tables")


def cut_at_once(tables: TablePlanner, question: Question) -> Race | None:
    """A cut for the MAP of binary pairs. It is done before even a greedy order would be."""
    frozen, costs = tables.form.frozen, tables.form.costs
    if question.query != "map" or not tables.form.task.is_automatic:
        return None
    if frozen.cells.max(initial=0) > 4 or _is_tiny(frozen.sizes, costs.tiny_bits):
        return None
    return _by_cut(tables, tables.simplifier.everything(question))


def or_tables(tables: TablePlanner, question: Question) -> Node:
    """Tables, behind a brief search if they are refused.

    Where a model has zeros and looks very wide, the search also comes before the long hunt for
    an order.
    """
    form, tree = tables.form, None
    if question.sums and _suits_counting(form.frozen) and (not form.whole or form.whole.refusal):
        try:
            tree = tables.up_to(form.costs.very_wide).choose(question)
        except Exhausted:
            if race := _with_search(tables, question, None):
                return race.because("the graph is very wide, and zeros often make a search quick")
    tree = tree or tables.choose(question)
    if tree.refusal and (race := _with_search(tables, question, tree)):
        return race.because("tables would pass a limit")
    return tree


def for_all_subjects(tables: TablePlanner, question: Question) -> Node | None:
    """A brief search with nothing to fall back on, if the model has zeros and looks very wide."""
    costs = tables.settings.costs
    if not _suits_counting(tables.form.frozen):
        return None
    if rough_work(tables.part(question).pruned, costs, costs.very_wide) < math.inf:
        return None
    return _with_search(tables, question, Refused(Search.name, "no tables were planned"))


def _with_search(tables: TablePlanner, question: Question, planned: Node | None) -> Race | None:
    """None if a search could not even begin. `planned` has the tables, if there are any yet."""
    part, search = tables.part(question), None
    if question.query not in ("joint", "marginal_map"):
        search = masked(Search(Problem(part.pruned, tables.settings)))
    elif len(question.subjects) <= MAX_SCOPE and (question.is_local or part.frozen.has_zeros):
        search = through_joint(part, tables.settings, Search.name)
    if search is not None and not search.refusal:
        return Race(tables, part, search, planned)
    if question.query == "marginal_map" and not part.frozen.is_steep:
        return _bounding(tables, part, planned)
    return None


def _bounding(tables: TablePlanner, part: Part, planned: Node | None = None) -> Race | None:
    """A search that bounds a sum. It allows for the rounding of steep tables, and masks none."""
    search = BoundingSearch(with_late_subjects(part, tables.settings))
    race = Race(tables, part, search, planned)
    return None if race.refusal else race.because("it has bounds to show whenever it is stopped")


def _suits_counting(frozen: FrozenGraph) -> bool:
    """Sums gain from a search only where there are zeros."""
    return frozen.has_zeros and not frozen.is_steep


def _bits_ruled_out(frozen: FrozenGraph) -> float:
    """How often the zeros would halve the joint states, if each table's were independent."""
    cells, counts = frozen.cells, frozen.count_in_tables(frozen.values == -np.inf)
    return float(np.log2(cells / np.maximum(cells - counts, 0.5)).sum())


def _is_tiny(sizes: Ints, bits: float) -> bool:
    return bool(np.count_nonzero(sizes > 1) <= bits and np.log2(sizes).sum() <= bits)


def _by_cut(tables: TablePlanner, part: Part) -> Race | None:
    """If the graph suits a cut, and has too many factors for a chain or a tree."""
    pruned, scopes = part.pruned, part.frozen.scopes
    couplings = len(scopes.items) - scopes.size
    if pruned.sliced.any() or pruned.sizes.max() > 2 or couplings < len(pruned.sizes):
        return None
    with contextlib.suppress(EngineError):
        cut = GraphCut(Problem(pruned, tables.settings))
        if not cut.refusal and not cut.rounds:
            why = "the states are two and the pairs attract"
            return Race(tables, part, masked(cut)).because(why)
    return None


class Race(Wrapper):
    """A metered engine on a part, with tables to fall back on.

    If those are refused, a *patient* race goes on up to `work_limit`, and any other only briefly.
    A cut is patient, and so is a search for the query that the plan was made for.
    """

    def __init__(
        self, tables: TablePlanner, part: Part, first: Node, planned: Node | None = None
    ) -> None:
        super().__init__(tables.reduced(part, first))
        self._tables, self._part, self._planned = tables, part, planned
        self._replanned = KeptTrees(tables.settings.memory_limit / 8)
        question, asked = part.question, tables.form.task.query
        self._is_cut = isinstance(first.lead, GraphCut)
        self._is_bounding = isinstance(first, BoundingSearch)
        self.is_patient = self._is_cut or (
            asked is not None
            and (question.query == asked.query == "log_z" or not (question.sums or asked.sums))
        )

    @property
    def fallback(self) -> Node:
        """The tables, which are planned only now. They may be refused."""
        if self._planned is None:
            self._planned = self._tables.choose(self._part.question)
        return self._planned

    def _fallback_for(self, evidence: Evidence) -> Node:
        """Tables are simplified further than a search is, so this evidence may need other ones."""
        tables, question = self._tables, self._part.question
        graph = tables.form.task.graph
        known = Known.beyond(tables.known.assumed, evidence.on(graph), graph)
        if self.fallback.refusal or fits(self.fallback, question, known):
            return self.fallback
        return self._replanned.get(
            known.key(), lambda: TablePlanner(tables.form, known, tables.reused).choose(question)
        )

    def details(self) -> dict[str, str]:
        if self._planned is not None and (cause := self._planned.refusal):
            return {"tables": cause}
        if self._rough_work == math.inf:
            return {"tables": "far out of reach"}
        work = show_count(self._rough_work)
        return {"tables": f"about {work} operations; they take over if {self.name} is slower"}

    @property
    def brief_work(self) -> float:
        """The operations that its first engine gets, unless the race is patient."""
        settings, part = self._tables.settings, self._part
        brief = settings.costs.brief_search
        if part.question.sums and not part.frozen.has_zeros and not self._is_bounding:
            brief *= settings.costs.share_without_zeros
        return min(brief, settings.work_limit)

    def answer(self, question: Question, evidence: Evidence) -> Answer:
        if question.query == "trace":  # A search sends no messages.
            return self._fallback_for(evidence).checked().answer(question, evidence)
        limits = partial(self._limits, question)
        try:
            answer = self.inner.answer(question._replace(limits=limits), evidence)
        except Exhausted as limit:
            if (by_tables := self._by_tables(question, evidence)) is None:
                raise self._refused(question, evidence, limit) from None
            return by_tables
        return (answer.gap and self._by_tables(question, evidence)) or answer

    def _by_tables(self, question: Question, evidence: Evidence) -> Answer | None:
        """None if they are refused, or are not done by the deadline."""
        deadline = math.inf if self._is_cut else question.deadline + _GRACE
        most = self._work_in_reach(question)
        tables = by_deadline(
            deadline, lambda: self._fallback_for(evidence) if self._may_plan(most) else None
        )
        if tables is None or not self._can_take_over(tables, question, most):
            return None
        if tables.effort <= self._tables.settings.costs.instant:
            deadline = math.inf
        return by_deadline(deadline, partial(tables.answer, question, evidence))

    @staticmethod
    def _can_take_over(tables: Node, question: Question, most: float) -> bool:
        """Where "search" is named they may be a search too, which would have no bounds to show."""
        is_unsure = tables.is_metered and question.is_anytime
        return not tables.refusal and tables.effort <= most and not is_unsure

    def _refused(self, question: Question, evidence: Evidence, limit: Exhausted) -> TooExpensive:
        stopped = f"{self.name} stopped with no answer at {limit}"
        if question.is_anytime and not self._is_cut:
            return TooExpensive(stopped)
        tables = self._fallback_for(evidence)
        return TooExpensive(f"{tables.refusal}, and {stopped}", tables)

    @cached_property
    def _rough_work(self) -> float:
        late = self.lead.problem.late if isinstance(self.lead, BoundingSearch) else None
        return rough_work(self._part.pruned, self._tables.settings.costs, late=late)

    @cached_property
    def _share(self) -> float:
        """Of the tables' work, which the first engine gets before they take over."""
        costs, frozen = self._tables.settings.costs, self._part.frozen
        if self._part.question.query != "log_z" or self._is_bounding or frozen.factors.listed:
            return costs.search_share
        return costs.search_share * math.exp2(min(_bits_ruled_out(frozen) - costs.pruning_bits, 0))

    def _work_in_reach(self, question: Question) -> float:
        """The most that tables could get through, on a good day, before bounds would do."""
        if self._is_cut:
            return math.inf
        seconds = min(question.deadline - clock.now(), question.budget / OPERATIONS_PER_SECOND)
        return max(_BEST_RATE * seconds, self._tables.settings.costs.instant)

    def _may_plan(self, work: float) -> bool:
        """Whether tables might take no more than this work. Planning wide ones takes seconds."""
        is_known = self._planned is not None or bool(self._part.frozen.factors.listed)
        return is_known or self._rough_work <= _BEST_ORDER_GAIN * work

    def _limits(self, question: Question) -> Iterator[float]:
        """A deadline changes none of these, unless tables could not be done by then."""
        costs, brief = self._tables.settings.costs, self.brief_work
        deadline = math.inf if self._is_cut else question.deadline
        goes_on = self.is_patient or question.is_anytime
        yield min(costs.search_opening + costs.opening_per_start * self.operations, brief)
        if not (self._is_bounding and self._part.frozen.factors.listed):
            yield min(self._share * self._rough_work, brief)
        is_far = self._rough_work == math.inf and not self._part.frozen.factors.listed
        if goes_on and (is_far or not self._may_plan(self._work_in_reach(question))):
            yield math.inf
            return
        if self._part.question.query not in ("map", "log_z") and not goes_on:
            return  # For other queries a search takes much memory, so it stays brief.
        tables = by_deadline(deadline, lambda: self.fallback)
        if tables is not None and self._can_take_over(
            tables, question, self._work_in_reach(question)
        ):
            yield self._share * tables.operations
        else:
            yield math.inf if goes_on else brief
