"""Dividing a question about many subjects into groups, each with a part of its own.

The marginal of a leaf in a Bayesian network needs only its ancestors and those of the evidence, and
gives theirs too. So a network that is too wide as a whole may be narrow leaf by leaf.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from factorgraph.planning.meter import Meter
from factorgraph.planning.orders.greedy_search import rough_cells
from factorgraph.planning.part import Part
from factorgraph.planning.question import LOG_Z, Question
from factorgraph.planning.settings import Settings
from factorgraph.planning.simplification import Simplifier
from factorgraph.util.arrays import Ints, places
from factorgraph.util.progress import Progress


def divided(
    simplifier: Simplifier, question: Question, settings: Settings, meter: Meter
) -> Iterator[tuple[Part, float]]:
    """Parts whose questions have each subject once, with their `rough_cells`.

    A group takes in more subjects while that costs no more than another plan would, or than
    repeating the work that they share. That never takes it past `settings.roomy_cells`.
    """
    costs = settings.costs

    def tried(subjects: Ints, bound: float) -> tuple[Part, float]:
        """Simplifying and one greedy order cost a small share of what planning does."""
        part = simplifier.part(question.about(subjects))
        edges = part.free_edges + len(part.whole.scopes.items) / 16
        meter.charge(costs.planning_base / 10 + costs.planning_per_edge * edges / 6)
        return part, rough_cells(part.pruned, bound)

    waiting = _leaves_first(simplifier, question)
    with Progress("dividing", len(waiting)) as progress:
        while len(waiting):
            part, cells = tried(waiting[:1], np.inf)
            room = min(costs.plan_cells + 2 * cells, settings.roomy_cells)
            rest, step = waiting[~part.has(waiting)], 1
            while step and len(rest) and cells < room:
                larger, more = tried(np.append(part.question.subjects, rest[:step]), room)
                if more <= room:
                    part, cells, rest, step = larger, more, rest[~larger.has(rest)], 2 * step
                else:
                    step //= 4
            part.question = question.about(np.sort(waiting[part.has(waiting)]))
            progress.advance(len(waiting) - len(rest))
            waiting = rest
            yield part, cells


def _leaves_first(simplifier: Simplifier, question: Question) -> Ints:
    """The subjects in the order that log Z would drop them, and then those that it keeps."""
    part, subjects = simplifier.part(LOG_Z), question.subjects
    summed, count = part.summed, len(part.whole.sizes)
    if question.query == "expected_counts":
        summed, count = part.tables.owners[part.remainder.summed], len(part.whole.starts)
    turn = places(summed, count)[subjects]
    return subjects[np.where(turn < 0, len(summed), turn).argsort(kind="stable")]
