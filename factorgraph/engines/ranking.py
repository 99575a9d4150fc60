"""The k best assignments, from the means to complete any part of one in the best way.

Lawler (1972), "A procedure for computing the K best solutions to discrete optimization problems".
Each later assignment follows an earlier one up to some choice. There it takes another option, at a
known loss, and from there on the best ones.
"""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Callable

import numpy as np

from factorgraph.util.arrays import Floats, Ints
from factorgraph.util.progress import Progress


def ranked(k: int, offsets: Ints, complete: Callable[[Ints, int, Floats], Ints]) -> list[Ints]:
    """Choices are made from the last to the first. Choice i has the options from `offsets[i]` on.

    `complete(choices, place, scores)` makes the choices before `place` given the others, writes the
    log score of each of their options, and returns the assignment. `choices` has one spare entry.
    """
    found: list[Ints] = []
    ticket, count = itertools.count(), len(offsets) - 1
    queue = [(0.0, next(ticket), np.zeros(count + 1, np.int64), count, 0)]
    with Progress("ranking", k) as progress:
        while queue and len(found) < k:
            loss, _, earlier, place, option = heapq.heappop(queue)
            choices, scores = earlier.copy(), np.full(offsets[-1], -np.inf)
            choices[place] = option
            found.append(complete(choices, place, scores))
            losses = _losses(scores[: offsets[place]], offsets[: place + 1], choices[:place])
            for cell in _least(losses, k - len(found)):
                branch = int(offsets.searchsorted(cell, "right")) - 1
                entry = loss + losses[cell], next(ticket), choices, branch, cell - offsets[branch]
                heapq.heappush(queue, entry)
            if len(queue) > 4 * k:
                queue = heapq.nsmallest(k, queue)
            progress.advance()
    return found


def _losses(scores: Floats, offsets: Ints, chosen: Ints) -> Floats:
    """How far each option falls short of the chosen one; inf for that one itself."""
    losses: Floats = scores[offsets[:-1] + chosen].repeat(np.diff(offsets)) - scores
    losses[offsets[:-1] + chosen] = np.inf
    return losses


def _least(losses: Floats, count: int) -> list[int]:
    cells = losses.argpartition(count)[:count] if count < len(losses) else np.arange(len(losses))
    return sorted(cells[losses[cells] < np.inf].tolist())
