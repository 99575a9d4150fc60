"""Drives the counting kernels: lays out their arrays, grows them, and keeps to the meter."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from factorgraph.engines.search.branching_order import Order
from factorgraph.engines.search.counter_layout import bytes_around, initial_state, twins_of
from factorgraph.kernels.counting.cache import link
from factorgraph.kernels.counting.clauses import STATES, forget
from factorgraph.kernels.counting.propagation import INTERRUPTED, SETTLED, admit
from factorgraph.kernels.counting.search import AT_ROOT, DONE, SPLIT, advance
from factorgraph.kernels.counting.state import NONE
from factorgraph.kernels.flat_graph import FlatGraph
from factorgraph.planning.meter import Meter
from factorgraph.util.parallel import SLICE

PAUSE_AFTER = SLICE
_LINKS_AT_ONCE, _LINK_COST = 2_000_000, 40
_BYTES_AT_ONCE = 1 << 26  # of a copy, which Ctrl-C waits for
_WINDOW, _ORDERED_WINDOW = 4096, 128  # variables that compete for a branch
_CACHE_SHARE = 0.75  # of the free memory, which a cache that could evict may take to grow


class Counter:
    """One search. Call `settle`, then `start`, then `run` until it is `done`."""

    def __init__(self, model: FlatGraph, meter: Meter, keeps_nodes: bool) -> None:
        self.model, self._meter = model, meter
        self.state = initial_state(model, meter, keeps_nodes)
        self._forgot_at = self._beside = 0

    def settle(self, probing: float) -> None:
        """Propagate at the root, then probe and shorten tables for about so many operations."""
        at = self.state.at
        if not self._admit():
            at.step = DONE
        at.probes_left, at.trials_left = len(self.state.variables), len(self.state.uses)
        self.run(probing)
        at.probes_left = at.trials_left = NONE
        self.run(math.inf)

    def start(self, order: Order | None) -> None:
        """Branch in the reverse of an order; without one, by degree and by activity."""
        at = self.state.at
        if order:
            self.state.variables["priority"][order.variables] = np.arange(len(order.variables))
            at.window = _ORDERED_WINDOW
        else:
            at.window, at.degree_weight, at.activity_weight = _WINDOW, 1.0, 1.0
        if not self.done:
            at.step, at.started = SPLIT, 1

    def run(self, operations: float, beside: int = 0) -> None:
        """Go on for about so many operations, while others hold `beside` bytes."""
        at, end, self._beside = self.state.at, self._meter.spent + operations, beside
        while at.step < AT_ROOT and self._meter.spent < end:
            self._prepare()
            at.pause = int(min(at.pause, end - self._meter.spent + 1))
            advance(self.state)
            self._pay()

    @property
    def done(self) -> bool:
        return bool(self.state.at.step == DONE)

    @property
    def log_z(self) -> float:
        return float(self.state.frames[0].total)

    @property
    def nbytes(self) -> int:
        own = sum(array.nbytes for array in self.state) - self.state.cells.nbytes
        return own + self.model.values.nbytes + bytes_around(self.model)

    def _admit(self) -> bool:
        """Read the tables in. Returns False if that already leaves no assignment."""
        values, starts = self.model.values, self.model.starts.astype(np.int64)
        twins, moves = twins_of(self.state, starts), np.zeros(len(starts), np.int64)
        outcome = INTERRUPTED
        while outcome == INTERRUPTED:
            self._prepare()
            outcome = admit(self.state, values, starts, twins, moves)
            self._pay()
        return outcome == SETTLED

    def _pay(self) -> None:
        at = self.state.at
        self._meter.spend(float(at.work))
        at.work = 0

    def _prepare(self) -> None:
        """Check the meter, and make room for more steps."""
        self._meter.check()
        at, variables, states = self.state.at, len(self.state.variables), len(self.state.states)
        at.pause = int(min(PAUSE_AFTER, max(self._meter.limit - self._meter.spent, 0) + 1))
        if self._reserve("words", at.wanted):
            self.state = self.state._replace(cells=self.state.words.view(np.float64))
        self._reserve("members", at.members + variables)
        self._make_room_for_clauses()
        self._make_room_for_entries()
        if at.keeps_nodes:
            self._reserve("branches", at.branches + variables + states + 1)
            self._reserve("items", at.items + variables + states + 1)

    def _make_room_for_clauses(self) -> None:
        s = self.state
        at, spare = s.at, STATES + len(s.states)
        full = at.clause_words + spare > len(s.clause_words)
        if full and not self._can_double(s.clause_words):
            forget(s, at.conflicts)
        elif at.clauses > at.most_clauses:
            forget(s, (self._forgot_at + at.conflicts) // 2)
            self._forgot_at = at.conflicts
            at.most_clauses = max(at.most_clauses + 100, 3 * at.clauses // 2)
        self._reserve("clause_words", at.clause_words + spare)

    def _make_room_for_entries(self) -> None:
        at = self.state.at
        needed = at.entries + at.keeps_nodes * len(self.state.variables) + 1
        if needed <= len(self.state.entries):
            return
        if at.keeps_nodes or self._can_double(self.state.entries, self.state.buckets):
            self._reserve("entries", needed)
            self._reserve("buckets", 1 << (len(self.state.entries) - 1).bit_length())
        else:
            self._evict()
        self._link_entries()

    def _evict(self) -> None:
        """Drop the older half of the cache."""
        s = self.state
        kept = s.at.entries // 2
        dropped = s.at.entries - kept
        s.entries[:kept] = s.entries[dropped : s.at.entries]
        s.at.entries = kept
        heights = s.frames["entries"][: s.at.depth + 1]
        np.maximum(heights - dropped, 0, out=heights)

    def _link_entries(self) -> None:
        s = self.state
        s.buckets.fill(NONE)
        for first in range(0, s.at.entries, _LINKS_AT_ONCE):
            end = min(first + _LINKS_AT_ONCE, int(s.at.entries))
            link(s.entries, s.buckets, first, end)
            self._meter.spend(_LINK_COST * (end - first))
            self._meter.check()

    def _can_double(self, *arrays: NDArray[Any]) -> bool:
        added = 2 * sum(array.nbytes for array in arrays)
        return added <= _CACHE_SHARE * (self._meter.memory - self._beside - self.nbytes)

    def _reserve(self, name: str, needed: int) -> bool:
        """Make an array at least that long. Returns whether it had to grow.

        The caller must not hold on to the former `state`, or the old array would stay in memory.
        """
        old = getattr(self.state, name)
        if needed <= len(old):
            return False
        length = max(int(needed), 2 * len(old))
        self._meter.check_room(self._beside + self.nbytes + length * old.itemsize)
        new = np.zeros(length, old.dtype)
        source, target = old.view(np.uint8), new.view(np.uint8)[: old.nbytes]
        for first in range(0, old.nbytes, _BYTES_AT_ONCE):
            target[first : first + _BYTES_AT_ONCE] = source[first : first + _BYTES_AT_ONCE]
        self._meter.spend(old.nbytes)
        self.state = self.state._replace(**{name: new})
        return True
