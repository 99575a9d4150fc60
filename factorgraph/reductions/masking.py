"""Keeping huge log-potentials from rounding away the others, and warning where they must.

Engines shift each table to a peak of 0. If that peak is 1e18, in a cell that the evidence rules
out, the shift leaves nothing of the entries 0.3 and 1.3 that count. So where a table is *steep* and
that may matter, its ruled-out cells become -inf first, which changes no answer but for rounding.
Graphs without steep tables, which are nearly all, pay only for finding that out.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from factorgraph.engines.answers import Answer
from factorgraph.engines.base import Engine
from factorgraph.engines.combinators import Wrapper
from factorgraph.engines.estimates import able_to
from factorgraph.engines.node import Node
from factorgraph.errors import TooExpensive, attempt
from factorgraph.graph.evidence import Evidence
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.planning.pruning import pruned_by
from factorgraph.planning.question import COUNTS, LOG_Z, Question, Request
from factorgraph.util.arrays import Flags, Ints, offsets, ranges
from factorgraph.util.magnitudes import STEEP, is_huge, may_round, still_rounds, support


def masked(node: Node) -> Node:
    """The engine, behind a mask if its graph has steep tables."""
    return Masked(node) if isinstance(node, Engine) and node.frozen.is_steep else node


class Masked(Wrapper):
    """The mask is made afresh for each evidence, so it always holds. It keeps the latest one."""

    _latest: tuple[bytes, Engine, bool] | None = None

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.engine, frozen = engine, engine.frozen
        marks = (np.abs(frozen.values) > STEEP) & (frozen.values > -np.inf)
        steep = frozen.holding(marks).nonzero()[0]
        ptr = offsets(frozen.cells[steep])
        self._steep = Request(steep, ptr[:-1], int(ptr[-1]))
        self.highest = _highest(frozen)

    def answer(self, question: Question, evidence: Evidence) -> Answer:
        if self.is_metered and not question.sums:
            return self._maxima(question, evidence)
        key, latest = evidence.states.tobytes() + evidence.log_weights.tobytes(), self._latest
        if latest is None or latest[0] != key:
            latest = self._latest = key, *self._for_evidence(question, evidence)
        return latest[1].answer(question, evidence)._replace(rounds=latest[2])

    def _maxima(self, question: Question, evidence: Evidence) -> Answer:
        """A search reads tables as they are, and log Z could cost it far more than a maximum."""
        answer = self.engine.answer(question, evidence)
        if answer.log_z == -np.inf:
            return answer
        best = answer.values[0] if question.query == "top_k" else answer.values
        score = self.engine.frozen.log_score(best, evidence.log_weights)
        return answer._replace(rounds=is_huge(score))

    def _for_evidence(self, question: Question, evidence: Evidence) -> tuple[Engine, bool]:
        """The engine to ask, and whether huge numbers cost its answers precision anyway."""
        engine, asks = self.engine, LOG_Z._replace(limits=question.limits)
        if not self._steep.size:
            return engine, False
        log_z = _answer(engine, asks, evidence).log_z
        if log_z == -np.inf or not may_round(self.highest, log_z):
            return engine, False
        if not isinstance(found := attempt(self._masked, question, evidence), TooExpensive):
            engine, log_z = found, _answer(found, asks, evidence).log_z
        return engine, still_rounds(_highest(engine.frozen), log_z)

    @cached_property
    def _untied(self) -> Engine:
        """The engine on a graph where each steep factor has its own table, at the values' end."""
        engine, frozen, (steep, targets, size) = self.engine, self.engine.frozen, self._steep
        engine.settings.check("masking steep tables", 0, 64.0 * size)
        store = frozen.factors.copy()
        store.starts.array[steep] = store.values.size + targets
        store.values.extend(frozen.values[ranges(frozen.starts[steep], frozen.cells[steep])], size)
        pruned = engine.problem.pruned.with_graph(frozen.like(store))
        return type(engine)(engine.problem.on(pruned)).checked()

    def _masked(self, question: Question, evidence: Evidence) -> Engine:
        untied = self._untied
        graph = untied.frozen.with_values(untied.frozen.values.copy())
        if untied.exact or untied.problem.is_forest():
            graph.values[-self._steep.size :][self._unreachable(question, evidence)] = -np.inf
        else:
            _mask_pruned_states(graph, self._steep.factors, evidence)
        return untied.with_graph(graph)

    def _unreachable(self, question: Question, evidence: Evidence) -> Flags:
        """The steep tables' cells that no possible joint state selects.

        Those have no belief when all weights are 1. Nor has a cell that only one state in 1e300
        selects, so the cells left over get a bonus that outweighs all other states together, until
        a run finds no more.
        """
        frozen, asks = self._untied.frozen, COUNTS.counting(self._steep)
        asks = asks._replace(limits=question.limits)
        evidence = Evidence(evidence.states, support(evidence.log_weights))
        values = support(frozen.values)
        steep = values[-self._steep.size :]
        left = steep > -np.inf
        bonus = float(np.log(frozen.sizes).sum()) + 1
        while left.any():
            engine = self._untied.with_graph(frozen.with_values(values))
            found = left & (_answer(engine, asks, evidence).values > 0)
            if not found.any():
                break
            left &= ~found
            steep[found] = 0.0
            steep[left] = bonus
        return left


def _answer(engine: Engine, question: Question, evidence: Evidence) -> Answer:
    return able_to(question, engine).checked().answer(question, evidence)


def _highest(frozen: FrozenGraph) -> float:
    """The largest steep entry that some factor reads, or else 0. Not all values need be read."""
    tall = frozen.holding(frozen.values > STEEP).nonzero()[0]
    firsts = tall[np.unique(frozen.starts[tall], return_index=True)[1]]
    return float(frozen.values[ranges(frozen.starts[firsts], frozen.cells[firsts])].max(initial=0))


def _mask_pruned_states(frozen: FrozenGraph, factors: Ints, evidence: Evidence) -> None:
    """An approximate belief of 0 proves nothing, but arc consistency does."""
    alive = pruned_by(frozen, evidence).arc_consistent().alive
    for f in factors.tolist():
        if f in frozen.factors.listed:
            cells = frozen.offsets[frozen.scopes.row(f)] + frozen.factors.listed[f]
            frozen.values[frozen.starts[f] :][: len(cells)][~alive[cells].all(axis=1)] = -np.inf
            continue
        table = frozen.factors.table(f, frozen.sizes)
        for axis, v in enumerate(frozen.scopes.row(f)):
            table.swapaxes(0, axis)[~alive[frozen.span(v)]] = -np.inf
