"""What the engines share that pass messages on the graph's own factors: chain, tree and loopy."""

from __future__ import annotations

import numpy as np

from factorgraph.engines.answers import Beliefs
from factorgraph.engines.base import Engine
from factorgraph.engines.belief_buffer import BeliefBuffer
from factorgraph.engines.packed_tables import AppliedEvidence, PackedTables
from factorgraph.graph.evidence import Evidence
from factorgraph.kernels.table_transfer import fold
from factorgraph.planning.problem import Problem
from factorgraph.util.arrays import Floats, Ints, Ragged, places

_LARGE = 200_000  # variables; past this, we keep nothing that most queries don't ask for


class LogTables:
    """The packed tables as logs, and the log of what they were divided by."""

    def __init__(self, engine: FactorGraphEngine) -> None:
        packed = engine.packed
        self.tables, lows, self.constant = packed.log_tables(engine.frozen, engine.settings.threads)
        self.least = float(lows[: packed.tables.couplings].min(initial=1))
        """The least linear entry of any coupling, true zeros aside."""
        if len(packed.order) > _LARGE:
            packed.save_memory()


class FactorGraphEngine(Engine):
    """An engine that passes messages along couplings: factors over two or more free variables."""

    takes_rows_together = True

    packed: PackedTables
    numbers: LogTables

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._arity = problem.pruned.scopes.lengths().astype(np.int8)

    @classmethod
    def wants_pruning(cls, problem: Problem) -> bool:
        """Messages on a forest gain nothing from it, but it may make a forest of another graph."""
        return not problem.is_forest()

    def elimination_order(self) -> Ints:
        return self.order

    def _save_memory(self) -> None:
        if len(self.order) > _LARGE:
            self.problem.save_memory()

    def copied_bytes(self) -> float:
        """The memory for tied tables that had to be copied."""
        return 16.0 * max(0, self.packed.cell_count - len(self.frozen.values))

    def _single(self) -> tuple[Ints, Ints, Ints]:
        """The merged factors over one free variable, and where and how long its states are."""
        scopes, packed = self.problem.pruned.scopes, self.packed
        factors = (self._arity == 1).nonzero()[0]
        places = packed.evidence_map.position[scopes.items[scopes.ptr[factors]]]
        return factors, packed.offsets[places], packed.sizes[places]

    def clique_edges(self) -> Ints:
        """Each coupling hangs from the one by which the search first reached its variables."""
        couplings, forest = self.problem.pruned.couplings, self.problem.spanning_forest
        if forest.closing is not None:
            return super().clique_edges()
        owners = couplings.owners()
        depth = places(forest.order, len(forest.parent))
        top = forest.order[np.minimum.reduceat(depth[couplings.items], couplings.ptr[:-1])]
        arrival = np.full(len(depth), -1)
        below = couplings.items != top[owners]
        arrival[top] = np.arange(couplings.size)  # for a root, any one of its couplings
        arrival[couplings.items[below]] = owners[below]
        edges = np.column_stack([np.arange(couplings.size), arrival[top]])
        return edges.compress(edges[:, 0] != edges[:, 1], axis=0)

    def cliques(self) -> Ragged:
        return self.problem.pruned.couplings_and_lone_variables()

    def apply(self, evidence: Evidence) -> AppliedEvidence:
        """The evidence, with all factors but the couplings folded in."""
        tables, constant = self.numbers.tables, self.numbers.constant
        applied = self.packed.apply_evidence(constant, evidence)
        factors, targets, sizes = self._single()
        fold(applied.starts[factors], targets, sizes, tables, applied.unary)
        applied.unary[self.packed.padding] = -np.inf
        with np.errstate(over="ignore"):
            applied.constants[0] += tables[applied.starts[self._arity == 0]].sum()
        return applied

    def as_marginals(
        self, evidence: Evidence, log_z: float, free: Floats, converged: bool = True
    ) -> Beliefs:
        marginals = self.packed.blank_marginals(evidence)
        if log_z == -np.inf:
            return Beliefs(log_z, 0 * marginals)
        frozen, order = self.frozen, self.order
        fold(self.packed.offsets[:-1], frozen.offsets[order], frozen.sizes[order], free, marginals)
        return Beliefs(log_z, marginals, converged)

    def as_counts(self, buffer: BeliefBuffer, log_z: float, free: Floats) -> Beliefs:
        """Finish `buffer`, which has the couplings' beliefs, from the free variables' marginals."""
        factors, sources, sizes = self._single()
        arity = self._arity[buffer.merged]
        np.add.at(buffer.values, buffer.targets[arity == 0], 1.0)
        which = factors.searchsorted(buffer.merged[arity == 1])
        fold(sources[which], buffer.targets[arity == 1], sizes[which], free, buffer.values)
        return Beliefs(log_z, buffer.result() * (log_z > -np.inf))
