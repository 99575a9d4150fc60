"""Searches that stopped with only bounds, kept so that a later call can go on from them."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Iterator

import numpy as np

from factorgraph.engines.node import Node
from factorgraph.engines.search.anytime.goals import Goal
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.planning.question import Question
from factorgraph.util import clock


@dataclasses.dataclass
class Attempt:
    """A question's tree, and the goal of each search in it."""

    tree: Node
    goals: dict[FrozenGraph, Goal] = dataclasses.field(default_factory=dict)
    seconds: float = 0.0


class Unfinished:
    """Only the latest attempt keeps its working memory. The others keep what they have found."""

    def __init__(self) -> None:
        self._attempts: dict[tuple[str, bytes], Attempt] = {}

    @contextlib.contextmanager
    def resumed(self, question: Question, plan: Callable[[], Node]) -> Iterator[Attempt]:
        """Threads that ask at once get an attempt each, and the one with the most time is kept."""
        key = question.query, np.sort(question.subjects).tobytes()
        attempt = self._attempts.pop(key, None) or Attempt(plan())
        for other in list(self._attempts.values()):
            for goal in list(other.goals.values()):
                goal.team.rest()
        start = clock.now()
        try:
            yield attempt
        finally:
            attempt.seconds += clock.now() - start
            if attempt.goals and attempt.seconds >= self._attempts.get(key, attempt).seconds:
                self._attempts[key] = attempt
