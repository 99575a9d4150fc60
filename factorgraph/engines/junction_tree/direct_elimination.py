"""Elimination for a part so small that writing a schedule would cost more than running it."""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.direct_elimination import MOST_AXES, eliminate_directly
from factorgraph.kernels.simplification.part_order import FACTORS, ORDER, order_part
from factorgraph.planning.part import Part
from factorgraph.planning.settings import Settings
from factorgraph.util.arrays import Flags, Floats, Ints

_MOST_CELLS = 1e6  # of all passes together
_MOST_LINKS = 2**17  # of the graph under elimination, four to an edge
_MOST_PASSES = 6


class DirectElimination:
    """One pass for each subject of the part's question, or else one for log Z.

    Each of its `orders` has all of the part's variables, and ends in that subject.
    """

    def __init__(self, part: Part, factors: Ints, orders: list[Ints], cells: float) -> None:
        self._part, self._factors, self.orders = part, factors, orders
        self._room = int(cells) + 2
        self.operations, self.peak_bytes = 4 * cells, 32 * cells

    @staticmethod
    def if_small(part: Part, settings: Settings) -> DirectElimination | None:
        """None also for steep tables, which only the engines can mask, and for lists."""
        subjects, tables = part.question.subjects.tolist(), part.tables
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
            count, listed, more = order_part(*given, subject, _MOST_CELLS - cells, *work)
            cells += more
            if cells > _MOST_CELLS:
                return None
            orders.append(ints[ORDER, :count].copy())
        direct = DirectElimination(part, ints[FACTORS, :listed].copy(), orders, cells)
        return None if settings.excess(direct.operations, direct.peak_bytes) else direct

    def run(self, allowed: Flags, log_weights: Floats) -> tuple[float, Floats]:
        """The part's log Z, and an array over the whole's states with the subjects' marginals."""
        tables, used = self._part.tables, self._part.remainder.used
        length = (
            len(used) + len(tables.starts) + len(tables.offsets) + MOST_AXES * len(self.orders[0])
        )
        room = (
            np.empty(3 * self._room),
            np.empty(self._room, np.int64),
            np.empty((7, length), np.int64),
        )
        marginals = np.zeros(len(allowed))
        for order in self.orders:
            log_z = eliminate_directly(
                tables, self._factors, used, allowed, log_weights, order, *room, marginals
            )
        return log_z, marginals
