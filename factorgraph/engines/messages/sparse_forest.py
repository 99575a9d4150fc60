"""What `chain` and `tree` become where their tables are mostly zeros.

The passes are those of `kernels/factor_messages/sparse_forest.py`. They read only the cells that
have weight, and keep one number for each state.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from factorgraph.engines.answers import Beliefs, Best, Event
from factorgraph.engines.base import Engine
from factorgraph.engines.belief_buffer import BeliefBuffer
from factorgraph.engines.messages.on_couplings import CouplingEngine, in_slices
from factorgraph.engines.messages.on_factor_graph import LogTables
from factorgraph.engines.packed_tables import AppliedEvidence
from factorgraph.engines.ranking import ranked
from factorgraph.graph.evidence import Evidence
from factorgraph.kernels.factor_messages.net import SPARSE, EntryLists
from factorgraph.kernels.factor_messages.sparse_forest import (
    Forest,
    choose,
    complete,
    inward,
    outward,
)
from factorgraph.planning.problem import Problem
from factorgraph.planning.question import Request
from factorgraph.util.arrays import Flags, Floats, Ints, offsets, ranges
from factorgraph.util.parallel import SLICE
from factorgraph.util.progress import Progress

_DRAWS_PER_CALL = 500_000
_NO_CHANCE = np.empty((0, 0))


class _ListedTables(LogTables):
    lists: EntryLists
    longest: int


class SparseForest(CouplingEngine):
    """`dense` is the engine of the same name for other tables."""

    dense: ClassVar[type[Engine]]
    takes_rows_together = False

    numbers: _ListedTables

    @staticmethod
    def pays(problem: Problem, dense_speed: float) -> bool:
        """Whether it beats an engine that reads every cell, `dense_speed` times as fast as most."""
        pruned, per_entry = problem.pruned, problem.settings.costs.sparse_entry
        if pruned.frozen.sizes[pruned.variables].max(initial=0) < per_entry:
            return False
        entries, cells = _entries(problem), pruned.couplings.products(pruned.frozen.sizes)
        work = entries.sum() + pruned.frozen.sizes[pruned.variables].sum()
        spreading = problem.copied_bytes if pruned.frozen.factors.listed else 0.0
        return bool(per_entry * dense_speed * work < cells.sum() + spreading)

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem, problem.forest(self.name).order[::-1].copy())
        entries, states = _entries(problem), self.packed.state_count
        self.operations = 2.0 * (float(entries.sum()) * (self.width + 1) + states)
        distinct = min(float(entries.sum()), self.packed.coupling_cells)
        rooms = (self.width + 3) * distinct + 2 * entries.max(initial=0) + 4 * len(self.inward)
        self.peak_bytes = 8.0 * (3 * states + rooms) + self.copied_bytes()

    def pack(self) -> _ListedTables:
        numbers = _ListedTables(self)
        numbers.lists = first, items = self.coupling_forms(numbers.tables).lists(of_all=True)
        numbers.longest = max(
            items[first + self._parent_sizes()].max(initial=0), self.packed.sizes.max(initial=0)
        )
        return numbers

    def _slices(self, nodes: Ints) -> Iterator[Ints]:
        reach = max(1, int(SLICE / (self.settings.costs.sparse_entry * self.numbers.longest + 100)))
        return in_slices(nodes, reach)

    def _rooms(self) -> tuple[Floats, Floats]:
        return np.empty(self.numbers.longest), np.empty(self.numbers.longest)

    def _inward(self, applied: AppliedEvidence, maximise: bool) -> tuple[Forest, float]:
        """Also the log of all that was taken out of `up`, which is -inf if nothing has weight."""
        numbers, peaks, rooms = self.numbers, np.empty(len(self.order)), self._rooms()
        starts = applied.starts[self.couplings]
        forest = Forest(self.net, numbers.lists, numbers.tables, starts, applied.unary)
        for nodes in self._slices(self.inward):
            inward(forest, nodes, maximise, peaks, *rooms)
        with np.errstate(over="ignore"):
            return forest, float(applied.constants[0] + peaks.sum())

    def _roots(self) -> Flags:
        ptr, items = self.net.scopes
        is_root = np.ones(len(self.order), bool)
        is_root[np.delete(items, ptr[1:] - 1)] = False
        return is_root

    def _at_the_roots(self, forest: Forest, shifts: float) -> float:
        """Turn their `up` into marginals, and return log Z."""
        if shifts == -np.inf:
            return shifts
        is_root = self._roots()
        sizes = self.packed.sizes[is_root]
        cells = ranges(self.net.offsets[:-1][is_root], sizes)
        weights = np.exp(forest.up[cells])
        masses = np.add.reduceat(weights, sizes.cumsum() - sizes)
        forest.up[cells] = weights / masses.repeat(sizes)
        return shifts + float(np.log(masses).sum())

    def _both_passes(self, applied: AppliedEvidence, targets: Ints, counts: Floats) -> float:
        """Leaves the marginals in `applied.unary`."""
        forest, shifts = self._inward(applied, maximise=False)
        log_z, rooms = self._at_the_roots(forest, shifts), self._rooms()
        if log_z == -np.inf:
            forest.up.fill(0.0)
            return log_z
        for nodes in self._slices(self.outward):
            outward(forest, nodes, targets, counts, *rooms)
        return log_z

    def log_z(self, evidence: Evidence) -> float:
        return self._at_the_roots(*self._inward(self.apply(evidence), maximise=False))

    def marginals(self, evidence: Evidence, variables: Ints | None = None) -> Beliefs:
        applied = self.apply(evidence)
        log_z = self._both_passes(applied, np.full(len(self.couplings), -1), np.empty(0))
        return self.as_marginals(evidence, log_z, applied.unary)

    def expected_counts(self, evidence: Evidence, request: Request) -> Beliefs:
        applied = self.apply(evidence)
        buffer = BeliefBuffer(self.packed, request, applied.starts)
        targets = np.full(len(self._arity), -1)
        targets[buffer.merged] = buffer.targets
        log_z = self._both_passes(applied, targets[self.couplings], buffer.values)
        return self.as_counts(buffer, log_z, applied.unary)

    def _chosen(
        self, forest: Forest, evidence: Evidence, rows: int, rng: np.random.Generator | None
    ) -> Ints:
        states, terms = np.full((rows, len(self.order)), -1), self._rooms()[0]
        for nodes in self._slices(self.outward):
            chance = _NO_CHANCE if rng is None else rng.random((rows, len(nodes)))
            choose(forest, nodes, chance, states, terms)
        return self.packed.all_states(evidence, states)

    def map(self, evidence: Evidence) -> Best:
        forest, score = self._inward(self.apply(evidence), maximise=True)
        return Best(None if score == -np.inf else self._chosen(forest, evidence, 1, None)[0])

    def top_k(self, evidence: Evidence, k: int) -> list[Ints]:
        forest, score = self._inward(self.apply(evidence), maximise=True)
        if score == -np.inf:
            return []
        by_node = np.append(
            np.where(self._roots(), self.packed.sizes, 1), self._most_options()[::-1]
        )
        ptr = offsets(by_node[self.inward])

        def completed(choices: Ints, place: int, scores: Floats) -> Ints:
            states = np.full(len(self.order), -1)
            complete(forest, self.inward, place, choices, ptr, scores, states)
            return states

        return list(self.packed.all_states(evidence, np.array(ranked(k, ptr, completed)[1])))

    def _most_options(self) -> Ints:
        """For each coupling, the most entries that any state of its parent has."""
        first, items = self.numbers.lists
        starts, firsts, which = np.unique(first, return_index=True, return_inverse=True)
        rows = (
            items[at:][: size + 1]
            for at, size in zip(starts, self._parent_sizes()[firsts], strict=True)
        )
        return np.array([np.diff(each).max() for each in rows], np.int64)[which]

    def _parent_sizes(self) -> Ints:
        return self.packed.sizes[self.net.scopes.items[self.net.scopes.ptr[1:] - 1]]

    def sample(self, evidence: Evidence, count: int, rng: np.random.Generator) -> Ints:
        forest, _ = self._inward(self.apply(evidence), maximise=False)
        samples = np.empty((count, len(evidence.states)), self.frozen.state_type)
        rows = max(1, _DRAWS_PER_CALL // (len(evidence.states) + self.numbers.longest + 1))
        with Progress("sampling", count) as progress:
            for first in progress.each(range(0, count, rows), rows):
                some = min(rows, count - first)
                samples[first : first + some] = self._chosen(forest, evidence, some, rng)
        return samples

    def trace(self, evidence: Evidence) -> Iterator[Event]:
        """It keeps no messages, so they come from the dense engine."""
        engine = self.dense(self.problem)
        self.settings.check("a trace", engine.effort, engine.peak_bytes, engine.plan_bytes)
        return engine.with_graph(self.frozen).trace(evidence)


def _entries(problem: Problem) -> Floats:
    """How many each coupling would list."""
    pruned, (work, forms) = problem.pruned, problem.message_work
    entries = np.where(forms == SPARSE, work, pruned.scopes.products(pruned.frozen.sizes))
    return entries[pruned.scopes.lengths() > 1]
