"""The one function that chooses how a question is answered, and what it keeps for later ones."""

from __future__ import annotations

import copy
import dataclasses
import math
from collections.abc import Callable, Hashable
from functools import partial

import numpy as np

from factorgraph.choice import race
from factorgraph.choice.form import Form
from factorgraph.choice.gate_bounds import GateBounds
from factorgraph.choice.kept import KeptTrees, fits
from factorgraph.choice.table_planner import TablePlanner
from factorgraph.choice.task import Asker, Task
from factorgraph.engines.answers import Answer
from factorgraph.engines.base import Engine
from factorgraph.engines.catalogue import is_exact
from factorgraph.engines.junction_tree.direct_elimination import QUERIES
from factorgraph.engines.node import Node, Refused
from factorgraph.engines.search.engine import Search
from factorgraph.errors import TooExpensive, attempt
from factorgraph.graph.evidence import Evidence
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.planning.forms import Needs, wide_gates
from factorgraph.planning.meter import OPERATIONS_PER_SECOND
from factorgraph.planning.question import Known, Question, about_all, all_marginals
from factorgraph.reductions.masking import masked
from factorgraph.util import clock

_ALL_PLANS = 8  # what the plans for all queries come to, as a multiple of the first
_PER_EDGE_SIMPLIFIED = 100.0  # operations


class Planner:
    """Plans nothing until it is asked. Threads may share it: at worst, two plan the same tree."""

    _form: Form | None = None
    _own: Node | None = None

    def __init__(self, task: Task) -> None:
        self.task = task
        self._kept = KeptTrees(task.settings.memory_limit / 8)

    def choose(self, question: Question, asker: Asker) -> Node:
        """The tree for a question, which may be refused.

        The work of a narrow question is added to what the asker has `spent`.
        """
        tree = self._as_value(self._choose, question, asker)
        if tree is not self._own and question.is_narrow(self.task.graph) and not tree.refusal:
            costs, edges = self.task.settings.costs, len(self.task.graph.scopes.items)
            planning = costs.cheap_whole / 4 + _PER_EDGE_SIMPLIFIED * edges
            work = costs.brief_search if tree.is_metered else tree.operations
            asker.spent += costs.narrow_weight * (work + max(planning, 1.0))
        return tree

    def _choose(self, question: Question, asker: Asker) -> Node:
        """The first of these that applies gives the tree."""
        task, form, in_time = self.task, self.form, self._work_in_time(question)
        has_form = form.lowered is None or form.suits(question, asker.known)
        is_bounded_sum = question.sums and in_time < math.inf

        # 1. The engine for the whole graph, if it is so cheap that no part could save much.
        may_go_directly = has_form and task.query is None and asker.is_assumed
        direct = self._directly(question, asker) if may_go_directly else None
        if direct and direct.effort <= in_time:
            return direct
        is_for_whole = has_form and form.prefers_whole(question, asker.spent)
        tree = self._on_the_whole(question) if is_for_whole else None
        if tree and tree.effort <= in_time and not (is_bounded_sum and tree.is_metered):
            return tree

        # 2. The plan's own tree, if the question is its query and the evidence undoes nothing.
        if has_form and self._is_own(question) and not is_bounded_sum:
            own = self.own
            is_refused = own.refusal
            if is_refused and len(question.subjects) == len(task.question.subjects):
                return own
            if not is_refused:
                holds = asker.is_assumed or fits(own, question, asker.known)
                if holds and (own.is_metered or own.effort <= in_time):
                    return own
                question = question.about(task.question.subjects)

        # 3. After many narrow questions, one tree for all subjects, if it costs no more than they.
        if asker.spent > task.settings.costs.few_answers and (
            wide := self._for_all(question, asker)
        ):
            return wide

        # 4. A tree for just this question and this evidence, which is kept for a while.
        known, reused, is_hurried = asker.known, asker.is_batch, in_time < math.inf
        if not has_form or question.query in ("joint", "marginal_map"):
            known = known.assuming_states()
        key: tuple[Hashable, ...]
        key = question.query, question.subjects.tobytes(), known.key(), reused, is_hurried
        if not has_form:
            key += (asker.rows,)
            return self._keep(key, partial(self._in_another_form, question, known, asker))
        plan = partial(self._planned, question, known, reused=reused, is_hurried=is_hurried)
        return self._keep(key, plan)

    def _directly(self, question: Question, asker: Asker) -> Node | None:
        """An answer on all of the graph, for one evidence, where a schedule would not pay.

        That holds even once the whole is planned, so that no earlier query changes how a tie goes.
        A first narrow question tries its part first.
        """
        task, form = self.task, self.form
        is_first_narrow = not asker.spent and question.is_narrow(task.graph)
        if question.query not in QUERIES or is_first_narrow:
            return None
        wide = all_marginals(task.graph) if question.is_local else Question(question.query)

        def plan() -> Node:
            tables = TablePlanner(form, task.known, reused=False)
            direct = race.cut_at_once(tables, wide) or tables.on_all_directly(wide)
            return form.above(direct or Refused(task.engine, "the graph is not small"))

        tree = self._keep(("directly", question.query), plan)
        return None if tree.refusal else tree

    def _planned(
        self,
        question: Question,
        known: Known,
        *,
        reused: bool,
        is_hurried: bool = False,
        may_search_briefly: bool = True,
    ) -> Node:
        """A new tree. A brief search may end in a refusal, which `factorgraph.plan` can't risk."""
        tables = TablePlanner(self.form, known, reused)

        def choose(question: Question) -> Node:
            if not self._may_race(question):
                return tables.choose(question)
            if first := race.before_tables(tables, question, is_hurried):
                return first
            if may_search_briefly:
                return race.or_tables(tables, question)
            return tables.choose(question)

        return self.form.tree(question, choose)

    def search_for_all(self, question: Question, asker: Asker) -> Node | None:
        """After costly narrow questions, a brief search for all subjects. It may find no answer."""
        task = self.task
        if not task.is_automatic or asker.spent <= task.settings.costs.brief_search:
            return None
        form, known, wide = self.form, asker.known, about_all(question.query, task.graph)
        if not wide.covers(question) or not form.suits(wide, known):
            return None

        def plan() -> Node:
            search = race.for_all_subjects(TablePlanner(form, known, reused=False), wide)
            return form.above(search or Refused(task.engine, "a search is not promising"))

        tree = self._keep(("search", wide.query, known.key()), plan)
        return None if tree.refusal else tree

    # ---- the plan's own tree

    @property
    def form(self) -> Form:
        if self._form is None:
            self._form = Form(self.task)
        return self._form

    @property
    def own(self) -> Node:
        """The tree that a `Plan` describes: for its query, or else for the whole graph."""
        if self._own is None:
            self._own = self._as_value(self._plan_own)
        return self._own

    def describes(self, tree: Node) -> bool:
        """Whether that is its `own` tree, without planning one to find out."""
        return tree is self._own

    def _plan_own(self) -> Node:
        task, form = self.task, self.form
        if task.query is None:
            whole = form.planned_whole()
            if not whole.refusal or task.engine != "auto":
                return form.above(masked(whole))
        reused = task.assumed is None
        may_search = not reused or task.question.query in ("map", "log_z")
        return self._planned(
            task.question, task.known, reused=reused, may_search_briefly=may_search
        )

    def _is_own(self, question: Question) -> bool:
        if self.task.query is not None:
            return self.task.query.covers(question)
        whole, graph = self.form.whole, self.task.graph
        is_all = question.query == "marginals" and not question.is_narrow(graph)
        return is_all and self.task.engine == "auto" and whole is not None and bool(whole.refusal)

    def _on_the_whole(self, question: Question) -> Node:
        if self.task.query is None and (own := self.own).serves(question):
            return own
        plan = partial(self.form.tree, question, self.form.on_the_whole)
        return self._keep(question.query, plan)

    @property
    def whole_engine(self) -> Engine | None:
        """The engine that its own tree has come to be, if that reads the graph as it stands."""
        return self._own_engine() if self._form and self._form.lowered is None else None

    def _own_engine(self) -> Engine | None:
        form = self._form
        if form is None or not isinstance(form.whole, Engine):
            return None
        is_own = self.task.query is None if self._own is None else self._own.lead is form.whole
        return form.whole if is_own and (self._own or not form.whole.refusal) else None

    def adopt(self, engine: Node) -> Planner:
        """Take this engine for the whole graph, in place of planning one."""
        self.form.whole, self._own = engine, self.form.above(masked(engine))
        return self

    def showing(self, tree: Node, question: Question) -> Planner:
        """A planner whose own tree is this refused one, so that a `Plan` can describe it."""
        if tree is self._own:
            return self
        is_default = question.query == "marginals" and not question.is_narrow(self.task.graph)
        query = self.task.query if is_default else Question(question.query, question.subjects)
        twin = Planner(dataclasses.replace(self.task, query=query))
        twin._own = tree
        return twin

    def with_graph(self, graph: FrozenGraph) -> Planner:
        """For other numbers. Its engine stays if they keep the ties, and the zeros that pruned."""
        twin, old = Planner(dataclasses.replace(self.task, graph=graph)), self.task.graph
        engine = self._own_engine()
        if engine is None or engine.refusal or graph.factors.kinds != old.factors.kinds:
            return twin
        if len(graph.values) != len(old.values) or not np.array_equal(graph.starts, old.starts):
            return twin
        keeps_zeros = engine.problem.pruned.alive.all() or (
            (graph.values[old.values == -np.inf] == -np.inf).all()
        )
        if not keeps_zeros:
            return twin
        twin._form = Form(twin.task, like=self.form)
        return twin.adopt(engine.with_graph(twin.form.frozen))

    # ---- other trees

    def _for_all(self, question: Question, asker: Asker) -> Node | None:
        """Tables for all subjects that cost less than the asker has spent on narrow questions.

        It plans again only when that has doubled.
        """
        if not question.is_separable:
            return None
        wide = about_all(question.query, self.task.graph)
        if not wide.covers(question):
            return None
        work = 2.0 ** math.floor(math.log2(min(asker.spent, self.task.settings.work_limit)))
        known, reused = asker.known, asker.is_batch

        def plan() -> Node:
            form, on_form = self.form, known
            if not form.suits(wide, known):
                on_form = known.assuming_states()
                form = Form(self._task_in_form_for(wide, on_form))
            tree = TablePlanner(form, on_form, reused).cheaper_than(work, wide)
            return form.above(tree or Refused(self.task.engine, "it would save nothing"))

        has_values = self.form.lowered is not None and question.query == "expected_counts"
        key = (known.assuming_states() if has_values else known).key()
        tree = self._keep((wide.query, key, reused, work), plan)
        return None if tree.refusal else tree

    def _in_another_form(self, question: Question, known: Known, asker: Asker) -> Node:
        """For maxima or counts that need a decomposed factor as one table."""
        task = self._task_in_form_for(question, known)
        wide = self.form.costs.wide_gate * asker.rows  # One table would serve all rows.
        may_bound = not question.sums and is_exact(task.engine)
        if may_bound and (gates := wide_gates(task.graph, known.states, wide)):
            if asker.is_batch:
                return Refused(task.engine, "each row needs bounds of its own")
            return GateBounds(task, gates, partial(_answer_on_another_graph, task))
        other = copy.copy(asker)
        other.task, other.known = task, known
        return Planner(task).choose(question, other)

    def _task_in_form_for(self, question: Question, known: Known) -> Task:
        task, needs = self.task, Needs(maxima=True)
        if not question.needs_maxima:
            needs = Needs(tables=self.form.frozen.indirect_among(question.subjects))
        settings = task.settings.beside(self._own.plan_bytes if self._own else 0.0)
        return dataclasses.replace(task, settings=settings, assumed=known.assumed, needs=needs)

    def _keep(self, key: Hashable, plan: Callable[[], Node]) -> Node:
        def in_free_room() -> Node:
            whole = self.form.whole
            if whole and self.task.settings.room_beside(_ALL_PLANS * whole.plan_bytes) < 0:
                whole.save_memory()
            return self._as_value(plan)

        return self._kept.get(key, in_free_room)

    def _as_value(self, plan: Callable[..., Node], *arguments: object) -> Node:
        tree = attempt(plan, *arguments)
        return Refused(self.task.engine, tree.args[0]) if isinstance(tree, TooExpensive) else tree

    def _work_in_time(self, question: Question) -> float:
        """The most that tables may take, on a slow day, if a search could run in their place."""
        if not question.is_anytime or not self._may_race(question):
            return math.inf
        seconds = max(question.deadline - clock.now(), 0.0)
        work = min(seconds * OPERATIONS_PER_SECOND / 2, question.budget)
        return self.task.settings.costs.instant + work

    def _may_race(self, question: Question) -> bool:
        """Where "search" is named, tables may stand in for the sums that it can only bound."""
        is_bounded = question.query == "marginal_map" or (question.sums and question.is_anytime)
        return self.task.is_automatic or (self.task.engine == Search.name and is_bounded)


def _answer_on_another_graph(
    task: Task, graph: FrozenGraph, question: Question, evidence: Evidence
) -> Answer:
    task = dataclasses.replace(task, graph=graph, assumed=evidence)
    tree = Planner(task).choose(question, Asker(task, evidence))
    return tree.checked().answer(question, evidence)
