"""Counting rows by inference, in the first of these ways that suits them.

1. As one batch on the whole graph, if that is cheap, or the user has said how to infer.
2. As one batch on the part of the graph that they need.
3. Each on its own part, if that costs far less, or the batch is refused.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from factorgraph import Batch, Plan
from factorgraph.choice.form import rough_work
from factorgraph.choice.planner import Planner
from factorgraph.choice.task import Task
from factorgraph.engines.catalogue import is_exact
from factorgraph.engines.node import Node
from factorgraph.errors import attempt
from factorgraph.inference.batch import weighted_counts
from factorgraph.inference.plans import ready
from factorgraph.models.learning.counted_graph import CountedGraph, extended
from factorgraph.models.learning.counting import Counter, Counts, Rows
from factorgraph.models.learning.parameters import Parameters
from factorgraph.models.learning.parts import Excerpt, Parts
from factorgraph.models.learning.rows_apart import RowsApart
from factorgraph.planning.observed_rows import ObservedRows
from factorgraph.planning.pruning import pruned_by
from factorgraph.planning.question import Request
from factorgraph.util.arrays import Floats, Ints

_GAIN_APART = 3.0
"""How many times cheaper a row must be by itself, to make up for planning it."""


class Inferring:
    """Makes the counters for one graph. Its `task` has no evidence, and has the user's options."""

    def __init__(self, graph: CountedGraph, task: Task, parameters: Parameters) -> None:
        self.graph, self._parameters = graph, parameters
        self._task, self._whole = task, Planner(task)

    def counter(self, rows: Rows, factors: Ints, title: Callable[[int], str]) -> Counter:
        """For those of these factors that the rows bear on. Errors name a row by its `title`."""
        planner = self._sharing(rows)
        if not self._suits_whole(planner):
            return self._on_parts(rows, title)
        ready(Plan(planner))
        return RowsTogether(planner, rows, factors)

    def log_z(self, values: Floats) -> float:
        return ready(Plan(_holding(self._whole, values))).infer().log_z()

    def _sharing(self, rows: Rows) -> Planner:
        """One that slices out what all rows observe, unless a plan at hand is no worse."""
        sliced, whole = _slicing(self._task, rows), self._whole
        if not sliced.task.sliced.any():
            return whole
        is_at_hand = whole.form.whole is not None and _work(whole) <= self._cheap
        return whole if is_at_hand and _work(whole) <= _work(sliced) else sliced

    @property
    def _cheap(self) -> float:
        """No row could be answered enough faster by itself."""
        return _GAIN_APART * self._task.settings.costs.row_planning

    def _suits_whole(self, planner: Planner) -> bool:
        task = self._task
        is_bounded = task.graph.cost_bound < np.inf  # The bound is on the whole graph's cost.
        if is_bounded or not is_exact(task.engine) or not isinstance(task.order, str):
            return True
        if not task.is_automatic:
            return _work(planner) < math.inf
        return planner.form.whole_looks_cheap and _work(planner) <= self._cheap

    def _on_parts(self, rows: Rows, title: Callable[[int], str]) -> Counter:
        """A plan for all rows is not even made if it looks hopeless, since that takes long."""
        apart, costs = RowsApart(self._parts, rows, title), self._task.settings.costs
        if len(rows.weights) == 1:
            return apart
        to_beat = _GAIN_APART * apart.typical_work() + self._cheap
        excerpt, own = self._parts.for_rows(rows)
        planner = _slicing(excerpt.task, own)
        pruned = pruned_by(planner.task.graph, None, planner.task.sliced)
        if rough_work(pruned, costs) > costs.order_search_gain * to_beat:
            return apart
        if not _work(planner) < to_beat:
            return apart
        return _OnPart(self._parts, excerpt, RowsTogether(planner, own, excerpt.factors), rows)

    @cached_property
    def _parts(self) -> Parts:
        logs = np.random.default_rng(0).normal(size=len(self._parameters.start))
        values = self._parameters.values(self._parameters.proper(logs))
        return Parts(self.graph, self._whole.form, values)


def _slicing(task: Task, rows: Rows) -> Planner:
    """A planner that slices out the variables that all rows observe."""
    always = np.zeros_like(task.sliced)
    always[: rows.states.shape[1]] = rows.states.min(axis=0) >= 0
    return Planner(dataclasses.replace(task, sliced=always))


def _work(planner: Planner) -> float:
    """Of the engine for its whole graph, which it keeps from now on; inf if that is refused."""
    tree = attempt(lambda: planner.form.planned_whole())
    return tree.operations if isinstance(tree, Node) and not tree.refusal else math.inf


def _holding(planner: Planner, values: Floats) -> Planner:
    frozen = planner.task.graph
    return planner.with_graph(frozen.with_values(extended(values, frozen)))


class RowsTogether:
    """Any rows, as one batch on a plan. Only the `factors` are counted."""

    def __init__(self, planner: Planner, rows: Rows, factors: Ints) -> None:
        self._planner, self._rows, frozen = planner, rows, planner.task.graph
        self._evidence = ObservedRows.of(frozen, rows.states, rows.log_weights)
        self._request = Request(factors, frozen.starts[factors], len(frozen.values))

    def _batch(self, values: Floats) -> Batch:
        planner = _holding(self._planner, values)
        return Batch(ready(Plan(planner)), self._evidence, None, planner.task.settings.executor)

    def counts(self, values: Floats) -> Counts:
        batch, weights = self._batch(values), self._rows.weights
        cells = np.zeros(len(values))
        if len(self._request.factors):
            cells = weighted_counts(batch, self._request, weights)
        return Counts(float(weights @ batch.log_z()), cells)

    def impossible(self, values: Floats) -> Ints:
        return self._rows.numbers.compress(self._batch(values).log_z() == -np.inf)


class _OnPart:
    """A counter on an excerpt, in the terms of the whole graph."""

    def __init__(self, parts: Parts, excerpt: Excerpt, inner: Counter, rows: Rows) -> None:
        self._whole, self._cells, self._inner = parts.frozen, excerpt.cells, inner
        self._constant = excerpt.constant * float(rows.weights.sum())

    def counts(self, values: Floats) -> Counts:
        cells = np.zeros(len(self._whole.values))
        log_weight, cells[self._cells] = self._inner.counts(self._own(values))
        return Counts(log_weight + self._constant, cells)

    def impossible(self, values: Floats) -> Ints:
        return self._inner.impossible(self._own(values))

    def _own(self, values: Floats) -> Floats:
        return extended(values, self._whole)[self._cells]
