"""Simplifying as a reduction: a question is put to the part of the graph that it needs."""

from __future__ import annotations

import numpy as np

from factorgraph.engines.ancestral_sampling import draw_into
from factorgraph.engines.answers import Answer
from factorgraph.engines.node import Node
from factorgraph.graph.evidence import Evidence
from factorgraph.kernels.conditionals import Conditionals
from factorgraph.planning.graph_tables import tables_of
from factorgraph.planning.part import Part
from factorgraph.planning.question import Known, Question, Request
from factorgraph.planning.settings import Settings
from factorgraph.reductions.base import Reduced, Reduction
from factorgraph.reductions.possibility import is_possible_elsewhere, possible_rows
from factorgraph.util.arrays import Ints, uniform


class Simplified(Reduction):
    """For a node on the part's own graph.

    It checks that the evidence is possible in the components that the part leaves out, unless
    another part of the same question `is_checked` for that.
    """

    question: Question

    def __init__(self, part: Part, settings: Settings, is_checked: bool = False) -> None:
        self.part, self.question, self._settings = part, part.question, settings
        self._checks = not (is_checked or part.is_complete)

    def holds_for(self, question: Question, known: Known) -> bool:
        """Evidence on a variable undoes the rule that summed it out, or dropped its states."""
        touched = (known.sliced | known.open).nonzero()[0]
        return not (len(touched) and self.part.relied_on[touched].any())

    def question_in(self, question: Question) -> Question:
        if question.query != "expected_counts":
            return question.about(self.part.numbers(question.subjects))
        factors, targets, size = question.request
        return question.counting(Request(self.part.factors.searchsorted(factors), targets, size))

    def rules_out(self, evidence: Evidence) -> bool:
        part = self.part
        return self._checks and not is_possible_elsewhere(
            part, part.allowed_by(evidence), self._settings
        )

    def evidence_in(self, evidence: Evidence) -> Evidence:
        return self._rows_in(evidence) if evidence.states.ndim > 1 else self.part.evidence(evidence)

    def _rows_in(self, rows: Evidence) -> Evidence:
        """A row that is impossible elsewhere gets likelihoods of zero."""
        own = self.part.evidence(rows)
        if not self._checks or (possible := possible_rows(self.part, rows, self._settings)).all():
            return own
        zeros = np.where(possible, 0.0, -np.inf)[:, None].repeat(self.part.frozen.offsets[-1], 1)
        return Evidence(own.states, zeros + own.log_weights if len(own.log_weights) else zeros)

    def answer_out(self, question: Question, answer: Answer) -> Answer:
        """Only a part with every component knows the whole's log Z."""
        part, values = self.part, answer.values
        log_z = answer.log_z + part.constant
        if not part.is_complete and isinstance(log_z, float):
            log_z = log_z if log_z == -np.inf else np.nan
        elif not part.is_complete:
            log_z = np.where(log_z == -np.inf, log_z, np.nan)
        if question.query == "log_z":
            values = None
        elif question.query == "top_k":
            values = list(map(part.whole_states, values))
        elif question.query == "sample" and question.rng is not None:
            values = self._completed(values, question.rng)
        elif question.query in ("map", "marginal_map") and not part.is_whole:
            values = part.whole_states(values)
        answer = Answer(answer.engine, log_z, values, *answer[3:])
        if answer.gap and question.sums:  # Bounds are certain, also of rows that were rounded.
            return answer._replace(
                gap=answer.gap + part.error, gap_below=answer.gap_below + part.error
            )
        return answer

    def _completed(self, drawn: Ints, rng: np.random.Generator) -> Ints:
        """Samples of the whole, in which each variable that was summed out is drawn last."""
        if self.part.is_whole and drawn.shape[1]:
            return drawn
        columns = self.part.whole_columns(drawn)
        draw_into(columns, dropped_conditionals(self.part), rng)
        return columns.T


class SimplifiedInPlace(Simplified):
    """For `DirectElimination`, which reads the part within the whole, so nothing is renumbered."""

    def question_in(self, question: Question) -> Question:
        return question

    def evidence_in(self, evidence: Evidence) -> Evidence:
        return evidence


def dropped_conditionals(part: Part) -> Conditionals:
    """The variables that were summed out, last first, each with the table that went with it."""
    graph, edges = part.tables, part.remainder.summed[::-1]
    factors, lists = graph.owners[edges], tables_of(part.whole).facts.rows
    graph = graph._replace(unary=np.where(part.alive, 0.0, -np.inf))
    tables, count = uniform(factors[:, None]), len(graph.starts)
    return Conditionals(graph, graph.items[edges], tables, factors, lists, count, graph.values)


def parts_of(tree: Node) -> list[Part]:
    """The parts that a tree's engines work on. There are none if it reads the whole graph."""
    reductions = (node.reduction for node in tree.walk() if isinstance(node, Reduced))
    return [reduction.part for reduction in reductions if isinstance(reduction, Simplified)]
