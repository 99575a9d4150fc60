"""Lowering as a reduction: sparse factors, gates and constraints become tables and helpers."""

from __future__ import annotations

import numpy as np

from factorgraph.engines.answers import Answer, RowCounts
from factorgraph.graph.evidence import Evidence
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.planning.forms import keeps_maxima
from factorgraph.planning.question import Known, Question, Request
from factorgraph.reductions.base import Reduction
from factorgraph.util.arrays import Floats, Ints, offsets


class Lowered(Reduction):
    """The source's variables and factors keep their numbers in the lowered graph."""

    def __init__(self, frozen: FrozenGraph) -> None:
        self._frozen = frozen

    def serves(self, question: Question) -> bool:
        """A decomposed factor has no table whose cells could be counted."""
        is_counts = question.query == "expected_counts"
        return not (is_counts and self._frozen.indirect_among(question.subjects))

    def holds_for(self, question: Question, known: Known) -> bool:
        """A gate's helpers can't be maximised over, unless the evidence leaves them no choice."""
        return not question.needs_maxima or keeps_maxima(self._frozen, known.states)

    def question_in(self, question: Question) -> Question:
        if self._counts_lists(question):
            by_row = self._by_entry(question.request.split(question.by_row)[0])[0].size
            return question.counting(self._by_entry(question.request)[0])._replace(by_row=by_row)
        return question

    def evidence_in(self, evidence: Evidence) -> Evidence:
        return evidence.on(self._frozen)

    def answer_out(self, question: Question, answer: Answer) -> Answer:
        values, source = answer.values, self._frozen.source
        if question.query == "top_k":
            values = [states[: len(source.sizes)] for states in values]
        elif question.query in ("map", "marginal_map"):
            values = values[..., : len(source.sizes)]
        elif question.query == "sample":
            values = values[:, : len(source.sizes)].astype(source.state_type)
        elif self._counts_lists(question) and isinstance(values, RowCounts):
            values = RowCounts(
                *map(self._as_tables, question.request.split(question.by_row), values)
            )
        elif self._counts_lists(question):
            values = self._as_tables(question.request, values)
        return answer._replace(values=values)

    def _counts_lists(self, question: Question) -> bool:
        is_counts = question.query == "expected_counts"
        return is_counts and bool(self._frozen.is_listed[question.subjects].any())

    def _by_entry(self, request: Request) -> tuple[Request, Ints]:
        """The request with room for a list's entries, and the first factor of each room.

        Factors with one target share a room, as tied ones do.
        """
        _, firsts, room = np.unique(request.targets, return_index=True, return_inverse=True)
        ptr = offsets(self._frozen.cells[request.factors[firsts]])
        return Request(request.factors, ptr[room], int(ptr[-1])), firsts

    def _as_tables(self, request: Request, found: Floats) -> Floats:
        """From counts by entry to counts in the shape of dense tables, along the last axis."""
        frozen, counts = self._frozen, np.zeros((*found.shape[:-1], request.size))
        by_entry, firsts = self._by_entry(request)
        for i in firsts.tolist():
            f = int(request.factors[i])
            cells = np.arange(frozen.cells[f])
            if f in frozen.factors.listed:
                shape = frozen.sizes[frozen.scopes.row(f)].tolist()
                cells = np.ravel_multi_index(tuple(frozen.factors.listed[f].T), shape)
            first = by_entry.targets[i]
            counts[..., request.targets[i] + cells] = found[..., first : first + len(cells)]
        return counts
