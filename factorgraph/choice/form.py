"""A task's graph in the form of tables, and the one engine for all of it."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property

from factorgraph.choice.kept import fits
from factorgraph.choice.task import Task
from factorgraph.engines.catalogue import engine_named, is_exact
from factorgraph.engines.estimates import able_to, named_or_cheapest
from factorgraph.engines.node import Node
from factorgraph.errors import ModelError
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.graph.helper_variables import order_with_helpers
from factorgraph.graph.kinds.base import count_cells
from factorgraph.planning.costs import Costs
from factorgraph.planning.forms import cheapest, lowered, wide_gates
from factorgraph.planning.orders.greedy_search import rough_cells
from factorgraph.planning.part import Part
from factorgraph.planning.plan_sizes import graph_bytes
from factorgraph.planning.problem import Problem
from factorgraph.planning.pruning import PrunedGraph, pruned_by
from factorgraph.planning.question import Known, Question
from factorgraph.planning.settings import Settings
from factorgraph.reductions.base import Reduced
from factorgraph.reductions.derived import ExpectedLogWeight
from factorgraph.reductions.lowered import Lowered
from factorgraph.reductions.masking import masked
from factorgraph.util.arrays import Flags, Ints
from factorgraph.util.checks import listing

_PER_CELL_READ = 20.0  # operations of simplifying, for each cell of the graph's own tables


class Form:
    """`frozen` is the graph that engines read, and `lowered` leads there if that is another.

    `whole` is the engine for all of it, once a question has had that planned. It holds for any
    evidence, so which tree a later question gets depends on it.
    """

    lowered: Lowered | None
    whole: Node | None = None

    def __init__(self, task: Task, like: Form | None = None) -> None:
        """It keeps the form of `like`, whose graph may differ only in its dense tables' numbers."""
        self.task, self.costs = task, task.settings.costs
        if like is None:
            task.settings.check("this graph", 0, 0, graph_bytes(task.graph))
            self.frozen = _as_tables(task)
        else:
            self.frozen = like.frozen.lowering_of(task.graph) if like.lowered else task.graph
        self.lowered = None if self.frozen is task.graph else Lowered(self.frozen)

    def suits(self, question: Question, known: Known) -> bool:
        """Whether this form can answer the question, on such evidence."""
        return self.lowered is None or fits(self.lowered, question, known)

    def tree(self, question: Question, choose: Callable[[Question], Node]) -> Node:
        """A tree in the terms of the task's graph, from a way to choose one for `frozen`."""
        if question.query == "expected_log_weight":
            derived = ExpectedLogWeight(self.frozen, self.task.settings)
            return self.above(Reduced(derived, choose(derived.asks)))
        return self.above(choose(question))

    def above(self, node: Node) -> Node:
        return node if self.lowered is None else Reduced(self.lowered, node)

    # ---- the whole graph

    def planned_whole(self) -> Node:
        if self.whole is None:
            self.whole = named_or_cheapest(self.task.engine, self._problem)
            vars(self).pop("_problem", None)
        return self.whole

    def on_the_whole(self, question: Question) -> Node:
        return masked(able_to(question, self.planned_whole()))

    @cached_property
    def _problem(self) -> Problem:
        task, frozen = self.task, self.frozen
        known = task.known._replace(sliced=task.sliced).on(frozen)
        settings = task.settings
        if task.assumed is not None:
            settings = settings.but(once=True)
        pruned = pruned_by(frozen, known.assumed, known.sliced)
        return problem_for(frozen, pruned, task.order, settings)

    def prefers_whole(self, question: Question, spent: float) -> bool:
        """Whether the whole graph's engine is to answer, with no look for a cheaper part.

        `spent` is the work so far on narrow answers that the whole would have given at once.
        """
        task = self.task
        if self.never_on_whole(question):
            return False
        if self.whole is None and not self._starts_with_whole(question, spent):
            return False
        whole = self.planned_whole()
        if whole.refusal:
            return False
        if task.engine != "auto" or whole.operations - spent <= self.costs.cheap_whole:
            return True
        if whole.is_metered or (task.query is not None and task.query.query == question.query):
            return True
        return self.work_on_whole(question) - spent <= self._too_little_to_save

    def never_on_whole(self, question: Question) -> bool:
        """A joint and a marginal MAP each need an order of their own.

        Samples for one evidence often need no engine. They stay on their part even once the whole
        is planned, or else an earlier query would change what a seed gives. With a `query`, a first
        MAP is found on its part, so a later one is too, or its ties would go another way.
        """
        task = self.task
        if question.query == "sample" or (question.query == "map" and task.query is not None):
            return task.is_automatic and task.assumed is not None
        return question.query in ("joint", "marginal_map")

    def _starts_with_whole(self, question: Question, spent: float) -> bool:
        """Whether to plan the whole graph's engine now, before any part is looked at.

        A first narrow question tries its part first, and so does a global one on a costly graph.
        """
        if self.task.query is not None:
            return False
        if not self.task.is_automatic:
            return True
        if question.is_narrow(self.frozen):
            return spent > 0 and self.whole_looks_cheap
        return question.is_local or self.whole_looks_cheap

    @cached_property
    def whole_looks_cheap(self) -> bool:
        bound = 3 * self._too_little_to_save
        return self.is_forest or rough_work(self._problem.pruned, self.costs, bound) < math.inf

    @cached_property
    def is_forest(self) -> bool:
        return self._problem.is_forest()

    def work_on_whole(self, question: Question) -> float:
        """Only a local question needs the pass back, which is two thirds of the work."""
        return self.planned_whole().operations / (1 if question.is_local else 3)

    @cached_property
    def _too_little_to_save(self) -> float:
        """A few times what simplifying and planning a part would take."""
        frozen, costs = self.frozen, self.costs
        reading = _PER_CELL_READ * float(frozen.cells.sum())
        planning = costs.cheap_whole + costs.planning_per_edge * len(frozen.scopes.items)
        return costs.part_gain * (planning + reading)


def _as_tables(task: Task) -> FrozenGraph:
    """The form that suits the engine and the query. Wide gates wait for the MAP to be asked."""
    graph, settings, needs = task.graph, task.settings, task.needs
    if not graph.factors.kinds and not graph.factors.constraints:
        return graph
    if task.engine != "auto" and not engine_named(task.engine).takes_helpers:
        needs = needs._replace(no_helpers=True)
    if task.engine != "auto" and (most := engine_named(task.engine).largest_table):
        kinds = graph.factors.kinds.items()
        needs = needs._replace(tables={f for f, kind in kinds if count_cells(kind.shape) <= most})
    if task.query is not None and not task.query.sums and not needs.maxima:
        gates = wide_gates(graph, task.known.states, settings.costs.wide_gate)
        needs = needs._replace(maxima=not gates)
    has_choice = not needs.no_helpers and is_exact(task.engine) and isinstance(task.order, str)
    return (cheapest if has_choice else lowered)(graph, settings, needs, task.assumed)


def rough_work(
    pruned: PrunedGraph, costs: Costs, bound: float = math.inf, late: Flags | None = None
) -> float:
    """What a junction tree would take in one greedy order; inf if that passes the bound."""
    cells = rough_cells(pruned.arc_consistent(), bound / costs.per_rough_cell, late)
    return costs.per_rough_cell * cells


def problem_for(
    whole: FrozenGraph,
    pruned: PrunedGraph,
    order: str | Ints,
    settings: Settings,
    part: Part | None = None,
) -> Problem:
    """A user's own order gets the helpers of constraints, and loses what the part leaves out."""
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
