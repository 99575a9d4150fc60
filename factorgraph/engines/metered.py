"""Engines whose cost is counted as they run, since no plan can tell it."""

from __future__ import annotations

import contextlib
import copy
import math
from collections.abc import Iterator

from factorgraph.engines.answers import Answer
from factorgraph.engines.base import Engine
from factorgraph.errors import TooExpensive
from factorgraph.graph.evidence import Evidence
from factorgraph.planning.meter import Exhausted, Meter
from factorgraph.planning.problem import Problem
from factorgraph.planning.question import LOG_Z, Question
from factorgraph.util import clock
from factorgraph.util.arrays import Ragged
from factorgraph.util.progress import Progress


class MeteredEngine(Engine):
    """Each query runs within `metered()`. `width` is that of the largest factor.

    At `work_limit` a query raises TooExpensive. If the question has `limits` of its own, it raises
    Exhausted instead, for whoever set those to handle.
    """

    is_metered = True
    question = LOG_Z
    """The question in hand. Each is answered by a copy of the engine, as threads share this one."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.order = problem.pruned.variables

    @property
    def width(self) -> int:  # type: ignore[override]
        return int(self.cliques().lengths().max(initial=1)) - 1

    def cliques(self) -> Ragged:
        return self.problem.pruned.couplings_and_lone_variables()

    @property
    def refusal(self) -> str | None:
        excess = self.excess()
        return excess and f"{self.name} would need {excess} to begin"

    def answer(self, question: Question, evidence: Evidence) -> Answer:
        self.prepare()  # before the copy is made, so that all copies share the numbers
        run = copy.copy(self)
        run.question = question
        try:
            return run.run(question, evidence)
        except Exhausted as limit:
            if question.limits:
                raise
            raise TooExpensive(f"{self.name} stopped with no answer at {limit}") from None

    def run(self, question: Question, evidence: Evidence) -> Answer:
        """On the copy that has the question in hand."""
        return Engine.answer(self, question, evidence)

    @contextlib.contextmanager
    def metered(self, deadline: float = math.inf, to_the_end: bool = False) -> Iterator[Meter]:
        """`to_the_end` is for reading out a finished search, which only `work_limit` may stop."""
        question, room = self.question, self.settings.room_beside(self.plan_bytes)
        most = min(self.settings.work_limit, question.budget)
        limits = [most] if to_the_end or not question.limits else question.limits()
        further, start = (min(x, most) for x in limits), clock.now()
        if deadline < math.inf:
            with Progress(f"{self.name}, up to time_limit", deadline - start) as bar:
                yield Meter(0.0, room, lambda _: bar.reach(clock.now() - start), further, deadline)
        else:
            with Progress(
                self.name + ", up to work_limit" * (not question.is_anytime), most
            ) as bar:
                yield Meter(0.0, room, bar.advance, further)
