"""How a count is run: simplify the model while that pays, then let the ways to search take turns.

Branching in the reverse of an elimination order costs no more than that order's tables have cells,
and zeros make it cheaper. Where that bound is out of reach, only conflicts can help, and branching
follows those. In between neither is known to win, so both run. Better orders are sought meanwhile,
and the search starts again when one is much better.
"""

from __future__ import annotations

import math

import numpy as np

from factorgraph.engines.search.branching_order import Order, Orders
from factorgraph.engines.search.counter import Counter
from factorgraph.engines.search.rewriting import residual_model, rewritten
from factorgraph.kernels.flat_graph import FlatGraph
from factorgraph.planning.meter import Meter
from factorgraph.planning.orders.greedy_search import BEYOND_REACH

# In operations.
_SIMPLIFYING = 9e8
_PROBING = 3e8  # in one round
_FIRST_TURN, _LONGEST_TURN = 2e6, 2e8
_RIVAL_AFTER = 3e7
_ORDERS_SCALE = 1e8  # trials get the geometric mean of this and what the search has had

_MOST_ROUNDS = 30
_EASY_CELLS, _EASY_CELLS_PER_USE = 20_000, 8  # up to which a search is cheaper than simplifying
_SAFE_CELLS, _LIKELY_CELLS = 1e7, 1e12  # up to which the fixed order runs alone, or has most turns
_RESTART_GAIN = 2  # by which an order must have fewer cells than the one in use
_CONTEST_SHARE = 0.25  # of the memory, beyond which only the favourite goes on


class Contest:
    """Call `take_turn` until there is a `winner`.

    `order` is the best known for the simplified `model`, or None if the favourite runs alone.
    `searched` counts the operations that the favourite has had.
    """

    def __init__(self, model: FlatGraph, meter: Meter, keeps_nodes: bool) -> None:
        has_zeros = bool(model.values.min(initial=0.0) == -np.inf)
        root, easy = _simplified(model, meter, keeps_nodes, _PROBING if has_zeros else 0.0)
        self.model, self.searched = root.model, 0.0
        self.order: Order | None = None
        self._meter, self._keeps_nodes, self._wants_rival = meter, keeps_nodes, has_zeros
        self._favourite = root
        self._rival: Counter | None = None
        if easy or root.done:
            root.start(easy)
            return
        self._orders = Orders(root.state, meter)
        order = self._orders.first(BEYOND_REACH, root.nbytes)
        if order and 2 * root.nbytes <= meter.memory:
            self.model, self.order = residual_model(root.state), order
            self._cells_in_use = order.cells
        root.start(order)

    @property
    def winner(self) -> Counter | None:
        return next((c for c in (self._favourite, self._rival) if c and c.done), None)

    def take_turn(self) -> None:
        if self.order is None:
            self._favourite.run(_LONGEST_TURN)
            return
        turn = min(max(self.searched / 2, _FIRST_TURN), _LONGEST_TURN)
        self._favourite.run(turn, beside=self.nbytes - self._favourite.nbytes)
        self.searched += turn
        if not self.winner and self.searched >= _RIVAL_AFTER:
            self._run_rival(turn, self.order.cells)
        if not self.winner:
            self._seek_order(self.order)

    def _run_rival(self, turn: float, cells: float) -> None:
        """Give a turn to the search that branches by activity. Once dropped, it never returns."""
        crowded = self.nbytes + self._favourite.nbytes > _CONTEST_SHARE * self._meter.memory
        if crowded or cells <= _SAFE_CELLS:
            self._rival, self._wants_rival = None, False
        if self._wants_rival:
            self._rival = self._rival or self._started(None)
            share = turn / 4 if cells < _LIKELY_CELLS else turn
            self._rival.run(share, beside=self.nbytes - self._rival.nbytes)

    def _seek_order(self, best: Order) -> None:
        budget = min(self.searched / 2, math.sqrt(_ORDERS_SCALE * self.searched))
        self.order = self._orders.improved(best, budget, self.nbytes)
        if _RESTART_GAIN * self.order.cells <= self._cells_in_use:
            del self._favourite  # before its successor takes memory
            self._favourite, self._cells_in_use = self._started(self.order), self.order.cells

    def _started(self, order: Order | None) -> Counter:
        counter = Counter(self.model, self._meter, self._keeps_nodes)
        counter.settle(0.0)
        counter.start(order)
        return counter

    @property
    def nbytes(self) -> int:
        rival = self._rival.nbytes if self._rival else 0
        return self.model.values.nbytes + self._favourite.nbytes + rival


def _simplified(
    model: FlatGraph, meter: Meter, keeps_nodes: bool, probing: float
) -> tuple[Counter, Order | None]:
    """A counter at its root, and an order if the model turns out to be easy."""
    end, rounds = meter.spent + _SIMPLIFYING, 0
    while True:
        counter = Counter(model, meter, keeps_nodes)
        counter.settle(probing)
        if counter.done:
            return counter, None
        easy = _EASY_CELLS + _EASY_CELLS_PER_USE * len(counter.state.uses)
        order = Orders(counter.state, meter).first(easy, counter.nbytes)
        if order or rounds == _MOST_ROUNDS or (rounds and meter.spent > end):
            return counter, order
        simpler = rewritten(counter.state, meter, counter.nbytes)
        if simpler is None:
            return counter, None
        model, rounds = simpler, rounds + 1
        del counter  # before its successor takes memory
