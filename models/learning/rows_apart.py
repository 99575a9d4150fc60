"""Counting each row on a plan of its own, which its observed values and the graph's zeros prune."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import cast

import numpy as np

from factorgraph import TooExpensive
from factorgraph.choice.planner import Planner
from factorgraph.engines.node import Node
from factorgraph.errors import attempt
from factorgraph.graph.evidence import Evidence
from factorgraph.inference.inquiry import Inquiry
from factorgraph.models.learning.counted_graph import extended
from factorgraph.models.learning.counting import Counts, Rows
from factorgraph.models.learning.parts import Parts
from factorgraph.planning.observed_rows import ObservedRows
from factorgraph.planning.question import COUNTS, LOG_Z, Question, Request
from factorgraph.util.arrays import Floats, Ints

_SAMPLED_ROWS = 3
_PER_VALUE, _PER_EDGE = 20.0, 1e3  # operations of giving a row's engine new numbers
_SHARE_KEPT = 1 / 4  # of the memory limit; the rows past that are planned again in each step


class RowsApart:
    """`title` says how an error names the row with some number."""

    def __init__(self, parts: Parts, rows: Rows, title: Callable[[int], str]) -> None:
        self._parts, self._rows, self._title = parts, rows, title
        self._evidence = ObservedRows.of(parts.frozen, rows.states, rows.log_weights)
        self._kept: dict[int, _RowPlan] = {}
        self._room = _SHARE_KEPT * parts.task.settings.memory_limit

    def typical_work(self) -> float:
        """What a row takes in each step, by a few of them; inf if one has no engine."""
        count = len(self._evidence)
        sampled = np.unique(np.linspace(0, count - 1, _SAMPLED_ROWS).astype(int))
        plans = list(map(self._plan, sampled.tolist()))
        work, planning, size = np.mean([(p.work, p.planning, p.bytes) for p in plans], axis=0)
        return float(work + planning * max(1 - self._room / (count * size + 1), 0))

    def counts(self, values: Floats) -> Counts:
        log_weight, cells = 0.0, np.zeros(len(self._parts.frozen.values))
        for weight, (places, own) in zip(self._rows.weights, self._each(values), strict=True):
            log_weight += weight * own.log_weight
            cells[places] += weight * own.cells
        return Counts(float(log_weight), cells)

    def impossible(self, values: Floats) -> Ints:
        marks = [own.log_weight == -np.inf for _, own in self._each(values)]
        return self._rows.numbers.compress(marks)

    def _each(self, values: Floats) -> Iterator[tuple[Ints, Counts]]:
        """Each row's counts, and where they belong among the values."""
        values = extended(values, self._parts.frozen)
        for r, number in enumerate(self._rows.numbers.tolist()):
            plan = self._plan(r)
            counts = attempt(plan.counts, values[plan.cells])
            if isinstance(counts, TooExpensive):
                raise TooExpensive(f"{self._title(number)} is out of reach: {counts}")
            yield plan.cells, counts

    def _plan(self, r: int) -> _RowPlan:
        if r in self._kept:
            return self._kept[r]
        plan = _RowPlan(self._parts, next(self._evidence[r : r + 1].rows()))
        if plan.bytes <= self._room:
            self._kept[r], self._room = plan, self._room - plan.bytes
        return plan


class _RowPlan:
    """One row on its part of the graph, which reads the values at `cells`.

    It takes `work` in each step, or inf if no one engine is within the limits.
    """

    def __init__(self, parts: Parts, evidence: Evidence) -> None:
        excerpt = parts.for_row(evidence)
        self.cells, self._constant, factors = excerpt.cells, excerpt.constant, excerpt.factors
        self._planner, self._question = Planner(excerpt.task), LOG_Z
        if len(factors):
            request = Request(factors, excerpt.task.graph.starts[factors], len(self.cells))
            self._question = COUNTS.counting(request)
        tree = attempt(_on_the_whole, self._planner, self._question)
        edges = len(excerpt.task.graph.scopes.items)
        packing = _PER_VALUE * len(self.cells) + _PER_EDGE * edges
        self.planning = excerpt.task.settings.costs.planning(edges) + packing
        self.work, self.bytes = math.inf, 16.0 * len(self.cells)
        if isinstance(tree, Node):
            self.work = math.inf if tree.refusal else tree.operations + packing
            self.bytes += tree.plan_bytes

    def counts(self, values: Floats) -> Counts:
        """If no one engine takes the part, it is divided or searched afresh, as by `infer`."""
        task, question = self._planner.task, self._question
        planner = self._planner.with_graph(task.graph.with_values(values))
        inquiry = Inquiry(planner, cast(Evidence, task.assumed))
        has_engine = self.work < math.inf
        tree = _on_the_whole(planner, question) if has_engine else inquiry.tree_for(question)
        answer = inquiry.run(tree, question)
        log_weight = inquiry.log_z() if math.isnan(answer.log_z) else answer.total
        has_counts = question is not LOG_Z and log_weight > -np.inf
        cells = answer.values if has_counts else np.zeros(len(values))
        return Counts(log_weight + self._constant, cells)


def _on_the_whole(planner: Planner, question: Question) -> Node:
    return planner.form.tree(question, planner.form.on_the_whole)
