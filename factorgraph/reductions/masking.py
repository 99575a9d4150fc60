"""Keeping huge log-potentials from rounding away the others; see `util.levelling`.

Engines shift each table to a peak of 0. If that peak is 1e18, in a cell that the evidence rules
out, the shift leaves nothing of the entries 0.3 and 1.3 that count. So where a table is *steep* and
that may matter, the cells that can't count become -inf, and then its level is taken out. Graphs
without steep tables, which are nearly all, pay only for finding that out.
"""

from __future__ import annotations

import contextlib
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from factorgraph.engines.answers import NO_LEVELS, Answer
from factorgraph.engines.base import Engine
from factorgraph.engines.combinators import Wrapper
from factorgraph.engines.estimates import able_to
from factorgraph.engines.node import Node
from factorgraph.errors import EngineError
from factorgraph.graph.evidence import Evidence
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.planning.pruning import pruned_by
from factorgraph.planning.question import LOG_Z, MAP, Question
from factorgraph.util.arrays import Flags, Floats, Ints, offsets, ranges
from factorgraph.util.levelling import (
    DEEPEST,
    check_depth,
    check_depth_of_maximum,
    exact_sum,
    levelled,
    swamps_differences,
    too_deep,
    without_negligible,
)
from factorgraph.util.magnitudes import STEEP, is_huge, may_round


def masked(node: Node) -> Node:
    """The engine, behind a mask if its graph has steep tables."""
    return Masked(node) if isinstance(node, Engine) and node.frozen.is_steep else node


class _Levelled(NamedTuple):
    """An engine on levelled tables, what was taken out of them, and the depth that is left."""

    engine: Engine
    levels: Floats = NO_LEVELS
    depth: float = 0.0
    whole: Engine | None = None
    """If some unlikely but possible states were dropped, an engine that still has them."""


class Masked(Wrapper):
    """The mask is made afresh for each evidence, so it always holds. It keeps the latest one."""

    _latest: tuple[bytes, _Levelled] | None = None

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.engine, frozen = engine, engine.frozen
        marks = (np.abs(frozen.values) > STEEP) & (frozen.values > -np.inf)
        self._steep = frozen.count_in_tables(marks).nonzero()[0]
        self._ptr = offsets(frozen.cells[self._steep])
        self.highest = _highest(frozen)

    def answer(self, question: Question, evidence: Evidence) -> Answer:
        if not len(self._steep):
            return self.engine.answer(question, evidence)
        if self.is_metered and not question.sums and (plain := self._maxima(question, evidence)):
            return plain
        key, latest = evidence.states.tobytes() + evidence.log_weights.tobytes(), self._latest
        if latest is None or latest[0] != key:
            latest = self._latest = key, self._for_evidence(question, evidence)
        engine, levels, depth, whole = latest[1]
        if not question.sums:
            check_depth_of_maximum(depth, engine.frozen.values, evidence.log_weights)
        elif question.query != "log_z":
            check_depth(depth)
        answer = engine.answer(question, evidence)._replace(levels=levels)
        if question.query == "top_k" and whole is not None:
            return self._with_the_dropped(answer, whole, question, evidence)
        if question.query == "marginal_map" and question.number > 1 and whole is not None:
            raise too_deep(
                float(-whole.frozen.values.min(where=whole.frozen.values > -np.inf, initial=0))
            )
        if depth > DEEPEST and question.query == "log_z":  # Only a huge log Z keeps its digits.
            if abs(answer.total) < 1e-6 * depth:
                raise too_deep(depth)
            return answer._replace(values=None)
        return answer

    def _maxima(self, question: Question, evidence: Evidence) -> Answer | None:
        """A search reads tables as they are. None if their size may have cost it the best state."""
        frozen = self.engine.frozen
        with contextlib.suppress(EngineError):  # A cut may refuse tables that are not level.
            answer = self.engine.answer(question, evidence)
            if answer.log_z == -np.inf or answer.gap:
                return answer
            best = answer.values[0] if question.query == "top_k" else answer.values
            size = -exact_sum(-np.abs(frozen.log_terms(best)))
            return None if swamps_differences(size, frozen.values, evidence.log_weights) else answer
        return None

    def _for_evidence(self, question: Question, evidence: Evidence) -> _Levelled:
        """Each step is taken only if the one before has left something huge."""
        if not self.is_metered or question.sums:
            log_z = _answer(self.engine, LOG_Z, question, evidence).log_z
            if log_z == -np.inf or not may_round(self.highest, log_z):
                return _Levelled(self.engine)
        logs = np.where(self._open_cells(evidence), self._own_logs(), -np.inf)
        flat, levels = levelled(logs, self._ptr)
        engine = self._on(flat)
        if not self.is_metered:
            log_z = _answer(engine, LOG_Z, question, evidence).log_z
            if not is_huge(log_z):
                return _Levelled(engine, levels)
            if not (engine.exact or engine.problem.is_forest()):  # Its MAP would prove nothing.
                return _Levelled(engine, levels, -log_z)
        best = partial(self._best_cells, question, evidence)
        log_states = float(np.log(engine.frozen.sizes).sum())
        kept, depth = without_negligible(logs, self._ptr, best, log_states)
        if kept is logs:
            return _Levelled(engine, levels, depth)
        flat, levels = levelled(kept, self._ptr)
        return _Levelled(self._on(flat), levels, depth, engine)

    def _with_the_dropped(
        self, answer: Answer, whole: Engine, question: Question, evidence: Evidence
    ) -> Answer:
        """The dropped states rank far below the best, but may be among the k best."""
        listed = [*answer.values, *whole.answer(question, evidence).values]
        distinct = {states.tobytes(): states for states in listed}.values()
        score = partial(self.engine.frozen.log_score, log_weights=evidence.log_weights)
        return answer._replace(values=sorted(distinct, key=score, reverse=True)[: question.number])

    # ---- the steep tables, each factor's own, end to end

    def _own_logs(self) -> Floats:
        return self._untied.frozen.values[-self._ptr[-1] :]

    def _on(self, logs: Floats) -> Engine:
        frozen = self._untied.frozen
        values = np.concatenate([frozen.values[: -len(logs)], logs])
        return self._untied.with_graph(frozen.with_values(values))

    @cached_property
    def _untied(self) -> Engine:
        """The engine on a graph where each steep factor has its own table, at the values' end."""
        engine, frozen, steep, size = self.engine, self.engine.frozen, self._steep, self._ptr[-1]
        engine.settings.check("levelling steep tables", 0, 96.0 * size)
        store = frozen.factors.copy()
        store.starts.array[steep] = store.values.size + self._ptr[:-1]
        store.values.extend(frozen.values[ranges(frozen.starts[steep], frozen.cells[steep])], size)
        pruned = engine.problem.pruned.with_graph(frozen.like(store))
        return type(engine)(engine.problem.on(pruned)).checked()

    def _open_cells(self, evidence: Evidence) -> Flags:
        """Those whose states the evidence and arc consistency leave."""
        frozen, ptr = self._untied.frozen, self._ptr
        alive = pruned_by(frozen, evidence).arc_consistent().alive
        factors = self._steep.repeat(np.diff(ptr))
        rest = np.arange(ptr[-1]) - ptr[:-1].repeat(np.diff(ptr))
        lengths = np.where(frozen.is_listed, 0, frozen.scopes.lengths())[factors]
        is_open = np.ones(ptr[-1], bool)
        for back in range(1, lengths.max() + 1):  # The last axis is a cell's lowest digit.
            cells = (lengths >= back).nonzero()[0]
            variables = frozen.scopes.items[frozen.scopes.ptr[factors[cells] + 1] - back]
            rest[cells], states = np.divmod(rest[cells], frozen.sizes[variables])
            is_open[cells] &= alive[frozen.offsets[variables] + states]
        for t in frozen.is_listed[self._steep].nonzero()[0].tolist():
            f = int(self._steep[t])
            entries = frozen.offsets[frozen.scopes.row(f)] + frozen.factors.listed[f]
            is_open[ptr[t] : ptr[t + 1]] = alive[entries].all(axis=1)
        return is_open

    def _best_cells(self, question: Question, evidence: Evidence, logs: Floats) -> Ints:
        engine = self._on(logs)
        states = _answer(engine, MAP, question, evidence).values
        if states is None:
            return np.full(len(self._steep), -1)
        return self._ptr[:-1] + engine.frozen.cells_at(states)[self._steep]


def _answer(engine: Engine, asks: Question, question: Question, evidence: Evidence) -> Answer:
    """To another question, within the limits of this one."""
    asks = asks._replace(limits=question.limits)
    return able_to(asks, engine).checked().answer(asks, evidence)


def _highest(frozen: FrozenGraph) -> float:
    """The largest steep entry that some factor reads, or else 0. Not all values need be read."""
    tall = frozen.count_in_tables(frozen.values > STEEP).nonzero()[0]
    firsts = tall[np.unique(frozen.starts[tall], return_index=True)[1]]
    return float(frozen.values[ranges(frozen.starts[firsts], frozen.cells[firsts])].max(initial=0))
