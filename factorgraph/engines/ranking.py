"""The k best assignments.

Lawler (1972), "A procedure for computing the K best solutions to discrete optimization problems".
Once the best of a set of assignments is taken, the rest falls into sets that each agree with it up
to some choice and differ there. The next best assignment is the best of one of the sets so far.
"""

from __future__ import annotations

import bisect
from collections.abc import Callable, Iterator
from operator import itemgetter
from typing import Generic, TypeVar

import numpy as np

from factorgraph.util.arrays import Floats, Ints
from factorgraph.util.progress import Progress

T = TypeVar("T")


class Shortlist(Generic[T]):
    """Sets of assignments, each with the score of its best one, that may still hold the k best.

    Iterating takes out the best set, up to k times. The caller then offers the rest of that set.
    """

    def __init__(self, k: int) -> None:
        self.wanted = k
        self._sets: list[tuple[float, T]] = []  # the best last

    @property
    def floor(self) -> float:
        """The score that a set must beat to be of any use."""
        if not self.wanted:
            return np.inf
        return self._sets[0][0] if len(self._sets) == self.wanted else -np.inf

    def offer(self, score: float, assignments: T) -> None:
        if score > self.floor:
            bisect.insort_left(self._sets, (score, assignments), key=itemgetter(0))
            del self._sets[: -self.wanted]

    def __iter__(self) -> Iterator[tuple[float, T]]:
        while self._sets:
            self.wanted -= 1
            yield self._sets.pop()


def ranked(
    k: int, offsets: Ints, complete: Callable[[Ints, int, Floats], Ints]
) -> tuple[Floats, list[Ints]]:
    """The k best, for an engine that can complete any part of an assignment in the best way.

    Returns how far each falls short of the best, and the assignments.

    Choices are made from the last to the first. Choice i has the options from `offsets[i]` on.
    `complete(choices, place, scores)` makes the choices before `place` given the others, writes the
    log score of each of their options, and returns the assignment. `choices` has one spare entry.
    """
    regrets: list[float] = []
    found: list[Ints] = []
    shortlist: Shortlist[tuple[Ints, int, int]] = Shortlist(k)
    shortlist.offer(0.0, (np.zeros(len(offsets), np.int64), len(offsets) - 1, 0))
    with Progress("ranking", k) as progress:
        for score, (earlier, place, option) in shortlist:
            choices, scores = earlier.copy(), np.full(offsets[-1], -np.inf)
            choices[place] = option
            found.append(complete(choices, place, scores))
            regrets.append(-score)
            if not shortlist.wanted:
                break
            losses = _losses(scores[: offsets[place]], offsets[: place + 1], choices[:place])
            for cell in _least(losses, shortlist.wanted, score - shortlist.floor):
                branch = int(offsets.searchsorted(cell, "right")) - 1
                shortlist.offer(score - losses[cell], (choices, branch, cell - offsets[branch]))
            progress.advance()
    return np.array(regrets), found


def _losses(scores: Floats, offsets: Ints, chosen: Ints) -> Floats:
    """How far each option falls short of the chosen one; inf for that one itself."""
    losses: Floats = scores[offsets[:-1] + chosen].repeat(np.diff(offsets)) - scores
    losses[offsets[:-1] + chosen] = np.inf
    return losses


def _least(losses: Floats, count: int, bound: float) -> list[int]:
    """Where up to `count` of the least losses lie, of those below the bound."""
    cells = losses.argpartition(count)[:count] if count < len(losses) else np.arange(len(losses))
    return sorted(cells[losses[cells] < bound].tolist())
