"""Elimination for a part so small that writing a schedule would cost more than running it."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from factorgraph.engines.answers import Answer
from factorgraph.engines.base import Engine
from factorgraph.engines.junction_tree.elimination import Elimination
from factorgraph.engines.junction_tree.hugin import Hugin
from factorgraph.engines.node import Node
from factorgraph.graph.evidence import Evidence
from factorgraph.kernels.direct_elimination import MOST_AXES, eliminate_directly
from factorgraph.kernels.simplification.part_order import FACTORS, ORDER, order_part
from factorgraph.planning.part import Part
from factorgraph.planning.problem import Problem
from factorgraph.planning.question import Question
from factorgraph.planning.settings import Settings
from factorgraph.util.arrays import Flags, Floats, Ints

_MOST_LINKS = 2**17  # of the graph under elimination, four to an edge
MOST_EDGES = _MOST_LINKS // 16
"""A part with more axes in its tables has no room for its order."""
QUERIES = ("log_z", "marginals", "map")


class DirectElimination(Node):
    """One pass for log Z, the MAP or one marginal. For more marginals it goes back as Hugin does.

    It reads the whole graph's tables where they lie, so it speaks of the whole's variables. Its
    order has all of the part's variables, and ends in the subject if there is just one.
    """

    why = "the part is so small that writing a schedule would cost more than running it"
    plan_bytes = 0.0

    def __init__(
        self, part: Part, settings: Settings, factors: Ints, order: Ints, cells: float
    ) -> None:
        self._part, self.settings, self._factors, self._order = part, settings, factors, order
        passes = 2 if len(part.question.subjects) > 1 else 1
        self._method: type[Engine] = Hugin if passes == 2 else Elimination
        self.name, self._room = self._method.name, int(cells) + 2
        self.operations, self.peak_bytes = 4 * passes * cells, 24 * cells

    @cached_property
    def scheduled(self) -> Engine:
        """The ordinary engine in the same order, which is planned only to be shown or traced."""
        order = self._part.numbers(self._order)
        return self._method(Problem(self._part.pruned, self.settings, None, order))

    @property
    def refusal(self) -> None:
        """`if_small` makes one only if it keeps to the limits."""

    def serves(self, question: Question) -> bool:
        if question.query == "sample":
            return not self._part.has_choice
        return question.query in (*QUERIES, "trace")

    def answer(self, question: Question, evidence: Evidence) -> Answer:
        part = self._part
        if question.query == "trace":
            return self.scheduled.answer(question, part.evidence(evidence))
        allowed = part.allowed_by(evidence)
        if allowed is None:
            return Answer(self.name, -np.inf)
        if question.query == "sample":  # The states alive say it all.
            return Answer(self.name, np.nan, np.empty((question.number, 0), np.int8))
        log_z, marginals = self._run(question, allowed, evidence.log_weights)
        if question.sums or log_z == -np.inf:
            return Answer(self.name, log_z, marginals[part.whole.cells_of(question.subjects)])
        return Answer(self.name, np.nan, marginals.nonzero()[0] - part.whole.offsets[:-1])

    @staticmethod
    def if_small(part: Part, settings: Settings) -> DirectElimination | None:
        """None also for steep tables, which only the engines can mask, and for lists."""
        subjects, tables, whole = part.question.subjects, part.tables, part.whole
        if whole.is_steep or (whole.factors.listed and whole.is_listed[part.factors].any()):
            return None
        if len(subjects) > MOST_EDGES:  # Even the room for its order would be large.
            return None
        room = len(tables.items) + 4 * (len(tables.starts) + len(tables.offsets))
        ints, floats = np.empty((10, room), np.int64), np.empty((8, room))
        edges = np.empty((2, min(32 << room.bit_length(), _MOST_LINKS)), np.int64)
        given = tables, part.remainder, part.alive, part.sliced
        work = ints, floats, np.empty(room, bool), edges
        last = int(subjects[0]) if len(subjects) == 1 else -1
        most = settings.costs.direct_cells / (4 if len(subjects) > 1 else 1)
        count, listed, cells = order_part(*given, last, most, *work)
        if cells > most:
            return None
        factors, order = ints[FACTORS, :listed].copy(), ints[ORDER, :count].copy()
        direct = DirectElimination(part, settings, factors, order, cells)
        return None if direct.excess() else direct

    def _run(self, question: Question, allowed: Flags, log_weights: Floats) -> tuple[float, Floats]:
        """The part's log Z, and an array over the whole's states with the subjects' marginals."""
        tables, used, order = self._part.tables, self._part.remainder.used, self._order
        length = len(used) + len(tables.starts) + len(tables.offsets) + MOST_AXES * len(order)
        room = (
            np.empty(2 * self._room),
            np.empty(self._room, np.int64),
            np.empty((9, length), np.int64),
        )
        marginals = np.zeros(len(allowed))
        asked = (question.subjects, True) if question.sums else (order, False)
        log_z = eliminate_directly(
            tables, self._factors, used, allowed, log_weights, order, asked, room, marginals
        )
        return log_z, marginals
