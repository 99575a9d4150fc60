"""Queries that are answered through another query, so that no engine needs a method for them."""

from __future__ import annotations

import math

import numpy as np

from factorgraph.engines.answers import Answer
from factorgraph.errors import ModelError
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.graph.table_input import MAX_SCOPE
from factorgraph.planning.question import COUNTS, Question, Request
from factorgraph.planning.settings import Settings
from factorgraph.reductions.base import Reduction
from factorgraph.util.arrays import Ints
from factorgraph.util.information import expected_terms


class Derived(Reduction):
    """It puts one fixed question, `asks`, to the node below."""

    question: Question
    asks: Question

    def question_in(self, question: Question) -> Question:
        return self.asks._replace(limits=question.limits)


class ExpectedLogWeight(Derived):
    """The sum over all cells of their expected count times their log weight, for the entropy."""

    def __init__(self, frozen: FrozenGraph, settings: Settings) -> None:
        settings.check("factor marginals", 0, 16.0 * len(frozen.values))
        self.question, self._values = Question("expected_log_weight"), frozen.values
        everything = np.arange(len(frozen.starts))
        self.asks = COUNTS.counting(Request(everything, frozen.starts, len(frozen.values)))

    def answer_out(self, question: Question, answer: Answer) -> Answer:
        return answer._replace(values=expected_terms(answer.values, self._values).sum())


class Joint(Derived):
    """A factor of ones over some variables changes nothing, and its belief is their joint.

    `frozen` is the graph with that factor. The joint's largest cell is also their marginal MAP.
    """

    def __init__(self, frozen: FrozenGraph, question: Question, settings: Settings) -> None:
        cells = joint_cells(frozen, settings, question.subjects)
        store = frozen.factors.copy()
        store.add(question.subjects.tolist(), np.zeros(cells))
        self.question, self.frozen = question, frozen.like(store)
        last = np.array([len(store) - 1])
        self.asks = COUNTS.counting(Request(last, np.zeros(1, np.int64), cells))

    def answer_out(self, question: Question, answer: Answer) -> Answer:
        if question.query == "joint":
            return answer
        table, sizes = answer.values, self.frozen.sizes
        states = np.zeros_like(sizes)
        states[question.subjects] = np.unravel_index(table.argmax(), sizes[question.subjects])
        return answer._replace(log_z=answer.log_z + math.log(table.max()), values=states)


def joint_cells(frozen: FrozenGraph, settings: Settings, variables: Ints) -> int:
    """The size of a table over these variables, which must keep to the limits."""
    what = f"a joint over {len(variables)} variables"
    cells: int = math.prod(frozen.sizes[variables].tolist())
    settings.check(what, 0, 48.0 * min(cells, 10**300))
    if len(variables) > MAX_SCOPE:
        raise ModelError(f"a table has at most {MAX_SCOPE} axes, so there can't be {what}")
    return cells
