"""Exact samples of a network whose rows sum to 1 only as printed digits do.

Ancestral sampling divides each row by its sum. That gives a sample too little weight by the product
of its rows' sums, so rejection sampling keeps it with a probability in proportion to that product.
"""

from __future__ import annotations

import math

import numpy as np

from factorgraph.engines.answers import Answer
from factorgraph.engines.combinators import Wrapper
from factorgraph.engines.node import Node
from factorgraph.graph.evidence import Evidence
from factorgraph.kernels.conditionals import log_totals
from factorgraph.planning.part import Part
from factorgraph.planning.question import Question
from factorgraph.reductions.simplified import dropped_conditionals
from factorgraph.util.arrays import Ints
from factorgraph.util.parallel import SLICE

MOST_ERROR = 0.1
"""Of a part. Up to here, at most a fifth of the samples need a second look."""

_PER_STATE = 20  # operations


class Rejection(Wrapper):
    """Above a node that samples through a `part` which took such rows as summing to 1."""

    def __init__(self, part: Part, inner: Node) -> None:
        super().__init__(inner)
        self._part = part

    def answer(self, question: Question, evidence: Evidence) -> Answer:
        """The inner log Z is off by the rounding, so it is passed on only if it is -inf."""
        answer = self.inner.answer(question, evidence)
        if answer.log_z == -np.inf:
            return answer
        if question.query == "sample" and question.rng is not None:
            again = self._rejected(answer.values, question.rng)
            while len(again):
                more = self.inner.answer(question._replace(number=len(again)), evidence).values
                answer.values[again] = more
                again = again[self._rejected(more, question.rng)]
        return answer._replace(log_z=np.nan)

    def _rejected(self, samples: Ints, rng: np.random.Generator) -> Ints:
        """The log of the product is within the part's error of its constant, so most just pass."""
        part, chance = self._part, rng.random(len(samples))
        doubtful = (chance >= math.exp(-2 * part.error)).nonzero()[0]
        if not len(doubtful):
            return doubtful
        given, logs = dropped_conditionals(part), np.empty(len(doubtful))
        room = np.empty(part.whole.sizes.max())
        step = 1 + SLICE // (_PER_STATE * int(part.whole.offsets[-1]))
        for first in range(0, len(doubtful), step):
            states = samples[doubtful[first : first + step]].T.astype(np.int32, order="C")
            log_totals(given, states, room, logs[first : first + step])
        return doubtful[chance[doubtful] >= np.exp(logs - part.constant - part.error)]
