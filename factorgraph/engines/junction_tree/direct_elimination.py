"""Elimination for a part so small that writing a schedule would cost more than running it."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from factorgraph.engines.answers import Answer
from factorgraph.engines.junction_tree.elimination import Elimination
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
_MOST_PASSES = 6


class DirectElimination(Node):
    """One pass for each subject of the part's question, or else one for log Z.

    It reads the whole graph's tables where they lie, so it speaks of the whole's variables. Each of
    its orders has all of the part's variables, and ends in that pass's subject.
    """

    name = Elimination.name
    why = "the part is so small that writing a schedule would cost more than running it"
    plan_bytes = 0.0

    def __init__(
        self, part: Part, settings: Settings, factors: Ints, orders: list[Ints], cells: float
    ) -> None:
        self._part, self.settings, self._factors, self._orders = part, settings, factors, orders
        self._room = int(cells) + 2
        self.operations, self.peak_bytes = 4 * cells, 32 * cells

    @cached_property
    def scheduled(self) -> Elimination:
        """The ordinary engine in the same order, which is planned only to be shown or traced."""
        order = self._part.numbers(self._orders[-1])
        return Elimination(Problem(self._part.pruned, self.settings, None, order))

    @property
    def refusal(self) -> None:
        """`if_small` makes one only if it keeps to the limits."""

    def serves(self, question: Question) -> bool:
        return question.query in ("log_z", "marginals", "trace")

    def answer(self, question: Question, evidence: Evidence) -> Answer:
        part = self._part
        if question.query == "trace":
            return self.scheduled.answer(question, part.evidence(evidence))
        allowed = part.allowed_by(evidence)
        if allowed is None:
            return Answer(self.name, -np.inf)
        log_z, marginals = self._run(allowed, evidence.log_weights)
        return Answer(self.name, log_z, marginals[part.whole.cells_of(question.subjects)])

    @staticmethod
    def if_small(part: Part, settings: Settings) -> DirectElimination | None:
        """None also for steep tables, which only the engines can mask, and for lists."""
        subjects, tables = part.question.subjects.tolist(), part.tables
        most_cells = settings.costs.direct_cells
        if len(subjects) > _MOST_PASSES or part.whole.is_steep:
            return None
        if part.whole.factors.listed and part.whole.is_listed[part.remainder.factors].any():
            return None
        room = len(tables.items) + 4 * (len(tables.starts) + len(tables.offsets))
        ints, floats = np.empty((10, room), np.int64), np.empty((8, room))
        edges = np.empty((2, min(32 << room.bit_length(), _MOST_LINKS)), np.int64)
        given = tables, part.remainder, part.alive, part.sliced
        work = ints, floats, np.empty(room, bool), edges
        orders, cells = [], 0.0
        for subject in subjects or [-1]:
            count, listed, more = order_part(*given, subject, most_cells - cells, *work)
            cells += more
            if cells > most_cells:
                return None
            orders.append(ints[ORDER, :count].copy())
        direct = DirectElimination(part, settings, ints[FACTORS, :listed].copy(), orders, cells)
        return None if direct.excess() else direct

    def _run(self, allowed: Flags, log_weights: Floats) -> tuple[float, Floats]:
        """The part's log Z, and an array over the whole's states with the subjects' marginals."""
        tables, used = self._part.tables, self._part.remainder.used
        length = (
            len(used) + len(tables.starts) + len(tables.offsets) + MOST_AXES * len(self._orders[0])
        )
        room = (
            np.empty(3 * self._room),
            np.empty(self._room, np.int64),
            np.empty((7, length), np.int64),
        )
        marginals = np.zeros(len(allowed))
        for order in self._orders:
            log_z = eliminate_directly(
                tables, self._factors, used, allowed, log_weights, order, *room, marginals
            )
        return log_z, marginals
