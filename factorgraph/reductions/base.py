"""What a reduction is, and the node that answers through one."""

from __future__ import annotations

import numpy as np

from factorgraph.engines.answers import Answer
from factorgraph.engines.combinators import Wrapper
from factorgraph.engines.node import Node
from factorgraph.graph.evidence import Evidence
from factorgraph.planning.question import Known, Question


class Reduction:
    """Turns a question into one about another graph. By default each step changes nothing.

    Evidence and answers may be those of several rows.
    """

    question: Question | None = None
    """The question that it was made for, if it is good for no other."""

    def serves(self, question: Question) -> bool:
        return self.question is None or self.question.covers(question)

    def holds_for(self, question: Question, known: Known) -> bool:
        """Whether it is still exact on such evidence, which may be more than it was made for."""
        return True

    def question_in(self, question: Question) -> Question:
        return question

    def rules_out(self, evidence: Evidence) -> bool:
        """Whether one evidence is impossible in what the reduction leaves out."""
        return False

    def evidence_in(self, evidence: Evidence) -> Evidence:
        return evidence

    def answer_out(self, question: Question, answer: Answer) -> Answer:
        """From the answer to `question_in(question)`."""
        return answer


class Reduced(Wrapper):
    """Answers through a reduction, with an `inner` node that was planned for the reduced graph."""

    def __init__(self, reduction: Reduction, inner: Node) -> None:
        super().__init__(inner)
        self.reduction = reduction
        if reduction.question is not None:
            self.operations = inner.work(reduction.question)
        self._takes_passes = self.effort != inner.effort

    @property
    def effort(self) -> float:
        return self.inner.effort if self.reduction.question is None else self.operations

    @property
    def refusal(self) -> str | None:
        if (cause := self.inner.refusal) or not self._takes_passes:
            return cause
        excess = self.lead.settings.excess(self.effort, 0)
        return excess and f"a pass of {self.name} for each marginal would need {excess}"

    def serves(self, question: Question) -> bool:
        reduction = self.reduction
        return reduction.serves(question) and (
            reduction.question is not None or self.inner.serves(question)
        )

    def holds_for(self, question: Question, known: Known) -> bool:
        return self.reduction.holds_for(question, known) and self.inner.holds_for(question, known)

    def widened(self, question: Question) -> Question:
        own = self.reduction.question
        return self.inner.widened(question) if own is None else question.about(own.subjects)

    def answer(self, question: Question, evidence: Evidence) -> Answer:
        reduction, is_one = self.reduction, evidence.states.ndim == 1
        if is_one and not question.is_possible and reduction.rules_out(evidence):
            return Answer(self.name, -np.inf)
        answer = self.inner.answer(reduction.question_in(question), reduction.evidence_in(evidence))
        if is_one and answer.log_z == -np.inf:
            return answer
        return reduction.answer_out(question, answer)
