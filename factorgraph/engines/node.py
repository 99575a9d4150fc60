"""A plan is a tree. Its leaves are engines, and its other nodes are reductions and combinators."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Self

from factorgraph.engines.answers import Answer
from factorgraph.errors import TooExpensive
from factorgraph.graph.evidence import Evidence
from factorgraph.planning.question import Known, Question
from factorgraph.planning.settings import Settings
from factorgraph.util.parallel import SLICE


class Node:
    """Something that answers questions, at costs that are known before it runs.

    Making one packs no table and allocates nothing large. A node never changes what it answers, so
    threads may share it, and it can be pickled for an executor.
    """

    name: str
    """The engine that does most of the work."""
    settings: Settings
    operations: float
    """For the question that it was planned for, or else for log Z and all marginals."""
    peak_bytes: float
    plan_bytes: float
    """What the node itself takes, apart from its queries."""

    children: Sequence[Node] = ()
    why = ""
    """Why it was chosen, for the printed plan."""
    is_metered = False
    """Whether its cost is counted as it runs, so that `operations` is only what starting takes."""
    uses_executor = False
    """Whether one query sends tasks to the executor."""

    # ---- questions

    def serves(self, question: Question) -> bool:
        """Whether it can answer this question."""
        raise NotImplementedError

    def holds_for(self, question: Question, known: Known) -> bool:
        """Whether its answer would be right on such evidence. Only a reduction can say no."""
        return all(child.holds_for(question, known) for child in self.children)

    def widened(self, question: Question) -> Question:
        """The question with all marginals that would come with it at no further cost."""
        return question

    def answer(self, question: Question, evidence: Evidence) -> Answer:
        raise NotImplementedError

    # ---- costs

    @property
    def effort(self) -> float:
        """What the work limit is held against."""
        return self.operations

    def work(self, question: Question) -> float:
        """The operations that this question takes."""
        return self.effort

    @property
    def fills_threads(self) -> bool:
        """Whether one query is long, and uses threads itself where it can."""
        return self.operations > SLICE

    def excess(self) -> str | None:
        """How its costs pass the limits, if they do."""
        return self.settings.excess(self.effort, self.peak_bytes, self.plan_bytes)

    @property
    def refusal(self) -> str | None:
        """Why it may not run, if it passes a limit."""
        for child in self.children:
            if cause := child.refusal:
                return cause
        excess = self.excess()
        return excess and f"this query would need {excess}"

    def checked(self) -> Self:
        """Itself, unless it is refused. The public call turns the error's node into a `Plan`."""
        if cause := self.refusal:
            raise TooExpensive(cause, self)
        return self

    # ---- the tree

    def because(self, why: str) -> Self:
        self.why = why
        return self

    @property
    def lead(self) -> Node:
        """The leaf that does most of the work."""
        return max(self.children, key=lambda each: each.operations).lead if self.children else self

    def walk(self) -> Iterator[Node]:
        """Itself, and then all nodes below it."""
        yield self
        for child in self.children:
            yield from child.walk()

    def details(self) -> dict[str, str]:
        """Lines of its own for the printed plan."""
        return {}

    def prepare(self) -> None:
        """Pack the numbers now, so that threads and an executor's tasks share them."""
        for child in self.children:
            child.prepare()

    def save_memory(self, numbers: bool = False) -> None:
        """Let go of what only some queries need, and if asked, of the packed numbers too."""
        for child in self.children:
            child.save_memory(numbers)


class Refused(Node):
    """Stands for a node that could not even be planned within the limits."""

    operations = peak_bytes = math.inf
    plan_bytes = 0.0

    def __init__(self, name: str, cause: str) -> None:
        self.name, self._cause = name, cause

    @property
    def refusal(self) -> str:
        return self._cause

    def serves(self, question: Question) -> bool:
        return True
