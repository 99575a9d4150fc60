"""Nodes that answer through other nodes: for groups of subjects, and for rows of evidence."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from factorgraph.engines.answers import Answer, RowCounts
from factorgraph.engines.node import Node
from factorgraph.errors import ModelError
from factorgraph.graph.evidence import Evidence
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.planning.question import Question, Request
from factorgraph.util.arrays import Flags, Ints, offsets, ranges
from factorgraph.util.progress import Progress


class Wrapper(Node):
    """A node with one child, whose name and costs it takes."""

    def __init__(self, inner: Node) -> None:
        self.inner, self.children = inner, (inner,)
        self.name, self.is_metered, self.operations = inner.name, inner.is_metered, inner.operations
        self.peak_bytes, self.plan_bytes = inner.peak_bytes, inner.plan_bytes

    @property
    def effort(self) -> float:
        return self.inner.effort

    def work(self, question: Question) -> float:
        return self.inner.work(question)

    @property
    def refusal(self) -> str | None:
        return self.inner.refusal

    def serves(self, question: Question) -> bool:
        return self.inner.serves(question)

    def widened(self, question: Question) -> Question:
        return self.inner.widened(question)


class Split(Node):
    """A question about many subjects, of which `children[i]` answers for `groups[i]`."""

    def __init__(
        self, frozen: FrozenGraph, question: Question, groups: list[Ints], children: Sequence[Node]
    ) -> None:
        self._frozen, self._question, self._groups = frozen, question, groups
        self.children = children
        self.name, self.settings = self.lead.name, self.lead.settings
        self.operations = sum(child.operations for child in children)
        self.peak_bytes = max(child.peak_bytes for child in children)
        self.plan_bytes = sum(child.plan_bytes for child in children)
        together = sum(child.peak_bytes for child in children)
        self._keeps_all = together <= self.settings.memory_limit / 8

    def serves(self, question: Question) -> bool:
        return question.query == "trace" or self._question.covers(question)

    def widened(self, question: Question) -> Question:
        return question.about(self._question.subjects)

    def details(self) -> dict[str, str]:
        return {"parts": f"{len(self.children):,}, each solved by itself"}

    def prepare(self) -> None:
        """Large parts are packed one at a time, as they run."""

    def answer(self, question: Question, evidence: Evidence) -> Answer:
        if question.query == "trace":
            traces = (child.answer(question, evidence).values for child in self.children)
            return Answer(self.name, np.nan, [step for steps in traces for step in steps or ()])
        is_counts = question.query == "expected_counts"
        sizes = np.empty(0, int) if is_counts else self._frozen.sizes[question.subjects]
        ptr = offsets(sizes)
        values = np.zeros(question.request.size if is_counts else ptr[-1])
        errors, converged = None, True
        with Progress("parts", len(self.children)) as progress:
            for group, child in progress.each(zip(self._groups, self.children, strict=True)):
                ours = np.isin(question.subjects, group)
                answer = child.answer(_only(question, ours), evidence)
                if not self._keeps_all:
                    child.save_memory(numbers=True)
                if answer.log_z == -np.inf:
                    return answer
                cells = slice(None) if is_counts else ranges(ptr[:-1][ours], sizes[ours])
                values[cells] += answer.values
                if answer.errors is not None:
                    errors = np.zeros(len(values)) if errors is None else errors
                    errors[cells] = answer.errors
                converged = converged and answer.converged
        return Answer(self.name, np.nan, values, converged, errors=errors)


def _only(question: Question, kept: Flags) -> Question:
    if question.query != "expected_counts":
        return question.about(question.subjects[kept])
    factors, targets, size = question.request
    return question.counting(Request(factors[kept], targets[kept], size))


class EachRow(Wrapper):
    """Takes rows of evidence one after another, so it works with any node."""

    def __init__(self, inner: Node, frozen: FrozenGraph) -> None:
        super().__init__(inner)
        self._frozen = frozen

    def answer(self, question: Question, evidence: Evidence) -> Answer:
        count, query = len(evidence.states), question.query
        log_z, values = np.empty(count), self._blank(question, count)
        engine, converged = self.name, True
        for i, row in enumerate(evidence.rows()):
            own = question.of_rows(i)
            try:
                answer = self.inner.answer(own, row)
            except ModelError as error:
                if type(error) is not ModelError:  # Callers may catch it by its own class.
                    raise
                raise ModelError(f"row {own.row_numbers}: {error}") from None
            engine, log_z[i] = answer.engine, answer.total
            converged = converged and answer.converged
            if answer.log_z == -np.inf or query == "log_z":
                continue
            if query == "expected_counts":
                weight = 1.0 if question.row_weights is None else question.row_weights[i]
                values.by_row[i] = answer.values[: question.by_row]
                values.summed[:] += weight * answer.values[question.by_row :]
            else:
                values[i] = answer.values
        found = values.T if query == "marginals" else values
        return Answer(engine, log_z, found, converged)

    def _blank(self, question: Question, rows: int) -> Any:
        """The values if every row were impossible."""
        if question.query == "marginals":
            return np.zeros((rows, self._frozen.sizes[question.subjects].sum()))
        if question.query == "map":
            return np.full((rows, len(self._frozen.sizes)), -1)
        width = question.by_row
        return RowCounts(np.zeros((rows, width)), np.zeros(question.request.size - width))
