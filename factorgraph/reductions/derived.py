"""Queries that are answered through another query, so that no engine needs a method for them."""

from __future__ import annotations

import math

import numpy as np

from factorgraph.engines.answers import NO_LEVELS, Answer, ranked_sums
from factorgraph.errors import ModelError
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.graph.table_input import MAX_SCOPE
from factorgraph.planning.question import COUNTS, Question, Request
from factorgraph.planning.settings import Settings
from factorgraph.reductions.base import Reduction
from factorgraph.util.arrays import Ints, offsets, ranges, strides_of
from factorgraph.util.information import expected_terms
from factorgraph.util.relations import states_at

_LEAST_TRUSTED = 1e-80  # A much smaller probability may have lost terms to underflow.


class Derived(Reduction):
    """It puts one fixed question, `asks`, to the node below."""

    question: Question
    asks: Question

    def question_in(self, question: Question) -> Question:
        return self.asks._replace(limits=question.limits)


class ExpectedLogWeight(Derived):
    """The sum over all cells of their expected count times their log weight, for the entropy.

    In a steep graph each factor is counted by itself, and measured from its likeliest cell. That
    cell's log weight is a term of its own, so that no rounding error is multiplied by it.
    """

    def __init__(self, frozen: FrozenGraph, settings: Settings) -> None:
        self.question, self._frozen = Question("expected_log_weight"), frozen
        starts, size = frozen.starts, len(frozen.values)
        if frozen.is_steep:
            starts, size = offsets(frozen.cells)[:-1], int(frozen.cells.sum())
        settings.check("factor marginals", 0, (48.0 if frozen.is_steep else 16.0) * size)
        self.asks = COUNTS.counting(Request(np.arange(len(starts)), starts, size))

    def answer_out(self, question: Question, answer: Answer) -> Answer:
        frozen, counts = self._frozen, answer.values
        logs, marks = frozen.values, NO_LEVELS
        if frozen.is_steep:
            logs, starts = logs[ranges(frozen.starts, frozen.cells)], self.asks.request.targets
            is_likeliest = counts == np.maximum.reduceat(counts, starts).repeat(frozen.cells)
            marks = np.maximum.reduceat(np.where(is_likeliest, logs, -np.inf), starts)
            with np.errstate(over="ignore"):
                logs = logs - marks.repeat(frozen.cells)
        return answer._replace(values=np.append(marks, expected_terms(counts, logs).sum()))


class Joint(Derived):
    """A factor of ones over some variables changes nothing, and its belief is their joint.

    `frozen` is the graph with that factor. The joint's largest cell is also their marginal MAP.
    The factor has zeros at the rows of states that are `ranked` already.
    """

    def __init__(
        self, frozen: FrozenGraph, question: Question, settings: Settings, ranked: Ints | None
    ) -> None:
        subjects = question.subjects
        cells = joint_cells(frozen, settings, subjects)
        store, logs = frozen.factors.copy(), np.zeros(cells)
        if ranked is not None:
            logs[ranked[:, subjects] @ strides_of(frozen.sizes[subjects].tolist())] = -np.inf
        store.add(subjects.tolist(), logs)
        self.question, self.frozen = question, frozen.like(store)
        last = np.array([len(store) - 1])
        self.asks = COUNTS.counting(Request(last, np.zeros(1, np.int64), cells))

    def answer_out(self, question: Question, answer: Answer) -> Answer:
        if question.query == "joint":
            return answer
        table, sizes = answer.values, self.frozen.sizes
        cells = (-table).argsort(kind="stable")[: max(question.number, 1)]
        cells = cells[table[cells] > _LEAST_TRUSTED]
        rows = np.zeros((len(cells), len(sizes)), np.int64)
        rows[:, question.subjects] = states_at(cells, sizes[question.subjects].tolist())
        found = ranked_sums(answer.engine, answer.log_z + np.log(table[cells]), rows)
        return found._replace(levels=answer.levels)


def joint_cells(frozen: FrozenGraph, settings: Settings, variables: Ints) -> int:
    """The size of a table over these variables, which must keep to the limits."""
    what = f"a joint over {len(variables)} variables"
    cells: int = math.prod(frozen.sizes[variables].tolist())
    settings.check(what, 0, 48.0 * min(cells, 10**300))
    if len(variables) > MAX_SCOPE:
        raise ModelError(f"a table has at most {MAX_SCOPE} axes, so there can't be {what}")
    return cells
