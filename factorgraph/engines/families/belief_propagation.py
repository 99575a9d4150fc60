"""What `tree` and `loopy` share: messages on the factor graph, and beliefs from them."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from factorgraph.engines.families.on_factor_graph import FactorGraphEngine, LogTables
from factorgraph.execution.belief_buffer import BeliefBuffer
from factorgraph.execution.packed_tables import AppliedEvidence, PackedTables
from factorgraph.execution.requests import Beliefs, Best, Request
from factorgraph.graph.evidence import Evidence
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.kernels.factor_messages.read_beliefs import (
    decode,
    edge_terms,
    factor_beliefs,
    normalise_rows,
)
from factorgraph.kernels.factor_messages.send import SAFE, UNSAFE, Messages, Net, visit
from factorgraph.kernels.ragged import each_sorted, grouped
from factorgraph.kernels.semirings import LOG_SUM, MAX, SUM
from factorgraph.kernels.table_transfer import exponentiate, normalise
from factorgraph.planning.problem import Problem
from factorgraph.util.arrays import Floats, Ints, Ragged, offsets, places
from factorgraph.util.parallel import SLICE
from factorgraph.util.progress import Progress


class Underflow(Exception):
    """Linear messages could lose a state, so the run starts again on logs."""


class _LinearTables(LogTables):
    """The couplings' tables are kept linear. Their logs are made again if a query needs them."""

    def __init__(self, packed: PackedTables, frozen: FrozenGraph) -> None:
        super().__init__(packed, frozen)
        self._packed, self._frozen = packed, frozen
        couplings = self.tables[: packed.coupling_cells]
        exponentiate(couplings, couplings)

    @cached_property
    def logs(self) -> Floats:
        return self._packed.log_tables(self._frozen)[0]


class BeliefPropagation(FactorGraphEngine):
    """Variables are numbered from the far end of a breadth-first search back to its roots."""

    numbers: _LinearTables

    def __init__(self, problem: Problem, order: Ints) -> None:
        super().__init__(problem)
        self.order, self.width = order, int(self._arity.max(initial=1)) - 1
        self._save_memory()
        self.couplings, scopes, self.inward = self._arranged()
        message_ptr = offsets(self.frozen.sizes[order][scopes.items])
        around = grouped(scopes.items, message_ptr[:-1], len(order))
        self.packed = packed = PackedTables(problem.pruned, order, self.couplings)
        self.net = Net(scopes, message_ptr, around, packed.offsets)
        self.pass_operations = float(self._cells() @ scopes.lengths() + 2 * message_ptr[-1])
        messages = 3 * message_ptr[-1] + 5 * packed.state_count + 3 * len(message_ptr)
        self.peak_bytes = 8.0 * (messages + packed.cell_count) + self.copied_bytes()
        self._room = int(np.diff(message_ptr[scopes.ptr]).max(initial=0)) + 3 * (self.width + 1)

    def _arranged(self) -> tuple[Ints, Ragged, Ints]:
        """The couplings, their scopes by place in the order, and all nodes from the leaves in.

        A coupling hangs from its last variable, the one nearest a root, and is listed just before
        it, which keeps a pass local in memory. Node -1 - f is coupling f. So couplings on (0, 2),
        (1, 2) and (2, 3) give the nodes 0, 1, -1, -2, 2, -3, 3.
        """
        pruned = self.problem.pruned
        couplings = (self._arity > 1).nonzero()[0]
        ptr, items = pruned.scopes.take(couplings)
        scopes = each_sorted(Ragged(ptr, places(self.order, len(pruned.free))[items]))
        hanging = grouped(scopes.items[ptr[1:] - 1], np.arange(len(couplings)), len(self.order))
        factors = -1 - np.arange(len(couplings))
        inward = np.insert(factors, hanging.ptr[1:], np.arange(len(self.order)))
        return couplings[hanging.items], scopes.take(hanging.items), inward

    @property
    def outward(self) -> Ints:
        return self.inward[::-1]

    def _cells(self) -> Ints:
        return self.net.scopes.products(self.packed.sizes).astype(np.int64)

    def pack(self) -> _LinearTables:
        return _LinearTables(self.packed, self.frozen)

    def propagate(self, state: Messages, mode: int) -> tuple[float, bool]:
        """Send messages; return their `edge_terms`, and whether they converged.

        Beliefs replace the unary weights, so all but the last visits need `without_beliefs`.
        """
        raise NotImplementedError

    def visit(
        self, state: Messages, nodes: Ints, mode: int, damping: float = 0.0, floor: float = -np.inf
    ) -> float:
        """See `kernels.factor_messages.send.visit`."""
        work = np.zeros(self._room)
        change = 0.0
        cost = (self.pass_operations / max(len(self.inward), 1) + 100) * (
            20 if mode == LOG_SUM else 1
        )
        reach = max(1, int(SLICE / cost))
        with Progress("inference", len(nodes)) as progress:
            for start in range(0, len(nodes), reach):
                moved = visit(
                    self.net,
                    state,
                    np.ascontiguousarray(nodes[start : start + reach]),
                    mode,
                    damping,
                    floor,
                    work,
                )
                if moved == UNSAFE:
                    raise Underflow
                change = max(change, moved)
                progress.advance(reach)
        return change

    def two_passes(self, state: Messages, mode: int) -> float:
        """Inward and outward, which is exact on a forest. Returns the `edge_terms`."""
        self.visit(without_beliefs(state), self.inward, mode)
        self.visit(state, self.outward, mode)
        return self.edge_terms(state, mode)

    def edge_terms(self, state: Messages, mode: int) -> float:
        """Bethe's log Z is this plus the log mass of each variable's belief.

        It is the sum of log Z_f over factors less that of log Z_e over edges, where Z is the mass
        of the local belief. A factor's Z_f is its first edge's Z_e times that message's peak.
        """
        if mode == MAX:
            return 0.0
        return edge_terms(self.net, state, mode != SUM)

    def _start(self, applied: AppliedEvidence, mode: int) -> tuple[Messages, float]:
        """Uniform messages, and what has been taken out of log Z so far. This uses `applied` up."""
        unary = applied.unary
        peaks, lows = np.empty((2, len(self.order)))
        normalise(self.net.offsets, unary, peaks, lows)
        if mode == SUM:
            if lows.min(initial=self.numbers.least) < SAFE:
                raise Underflow
            exponentiate(unary, unary)
        state = Messages(
            tables=self.numbers.tables if mode == SUM else self.numbers.logs,
            starts=applied.starts[self.couplings],
            unary=unary,
            to_variable=np.full(self.net.message_ptr[-1], float(mode == SUM)),
            to_factor=np.full(self.net.message_ptr[-1], float(mode == SUM)),
            beliefs=unary,
            peaks=np.empty(len(self.couplings)),
        )
        return state, float(applied.constants[0] + peaks.sum())

    def sum_product(self, evidence: Evidence) -> tuple[Beliefs, Messages, int]:
        """Log Z with the free variables' marginals, the final messages, and their arithmetic."""
        try:
            return self._sum_product(self.apply(evidence), SUM)
        except Underflow:
            pass  # leaving the handler frees the first attempt's messages
        return self._sum_product(self.apply(evidence), LOG_SUM)

    def _sum_product(self, applied: AppliedEvidence, mode: int) -> tuple[Beliefs, Messages, int]:
        state, constant = self._start(applied, mode)
        edges, converged = self.propagate(state, mode)
        masses = np.empty(len(self.order))
        normalise_rows(state.beliefs, self.net.offsets, mode != SUM, masses)
        return (
            Beliefs(constant + edges + float(masses.sum()), state.beliefs, converged),
            state,
            mode,
        )

    def marginals(self, evidence: Evidence, variables: Ints | None = None) -> Beliefs:
        return self.as_marginals(evidence, *self.sum_product(evidence)[0])

    def expected_counts(self, evidence: Evidence, request: Request) -> Beliefs:
        applied = self.apply(evidence)
        (log_z, free, converged), state, mode = self.sum_product(evidence)
        buffer = BeliefBuffer(self.packed, request, applied)
        asked = self._arity[buffer.merged] > 1
        number = np.empty(len(self._arity), np.int64)
        cells = self._cells()
        number[self.couplings] = np.arange(len(self.couplings))
        couplings = number[buffer.merged[asked]]
        state = state._replace(tables=self.numbers.logs, to_factor=in_logs(state.to_factor, mode))
        work = np.empty(cells.max(initial=0))
        factor_beliefs(
            self.net, state, couplings, cells[couplings], buffer.targets[asked], buffer.values, work
        )
        return self.as_counts(buffer, log_z, free)._replace(converged=converged)

    def map(self, evidence: Evidence) -> Best:
        """Decoding gives None only where the messages prove that no state has weight."""
        state, constant = self._start(self.apply(evidence), MAX)
        _, converged = self.propagate(state, MAX)
        tops = np.maximum.reduceat(state.beliefs, self.net.offsets[:-1])
        if constant == -np.inf or tops.min(initial=0) == -np.inf:
            return Best(None)
        free = np.full(len(self.order), -1)
        decode(self.net, state, self.outward.copy(), self._cells(), free)
        return Best(self.packed.all_states(evidence, free[None])[0], converged)


def without_beliefs(state: Messages) -> Messages:
    return state._replace(beliefs=np.empty(0))


def in_logs(values: Floats, mode: int) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(values) if mode == SUM else values
