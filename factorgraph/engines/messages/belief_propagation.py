"""What `tree` and `loopy` share: messages on the factor graph, and beliefs from them."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from factorgraph.engines.answers import Beliefs, Best
from factorgraph.engines.belief_buffer import BeliefBuffer
from factorgraph.engines.messages.on_couplings import CouplingEngine, in_slices
from factorgraph.engines.messages.on_factor_graph import LogTables
from factorgraph.engines.packed_tables import AppliedEvidence
from factorgraph.graph.evidence import Evidence
from factorgraph.kernels.factor_messages.delivery import Update
from factorgraph.kernels.factor_messages.net import SAFE, Messages, Net
from factorgraph.kernels.factor_messages.read_beliefs import (
    decode,
    edge_terms,
    factor_beliefs,
    normalise_rows,
)
from factorgraph.kernels.factor_messages.send import MOVED, UNSAFE, visit
from factorgraph.kernels.semirings import LOG_SUM, MAX, SUM
from factorgraph.kernels.table_transfer import exponentiate, normalise
from factorgraph.planning.problem import Problem
from factorgraph.planning.question import Request
from factorgraph.util.arrays import Floats, Ints, aligned
from factorgraph.util.parallel import SLICE, fill_in_pieces, in_pieces

_AT_ONCE = Update()


class Underflow(Exception):
    """Linear messages could lose a state, so the run starts again on logs."""


class _LinearTables(LogTables):
    """The couplings' tables are kept linear. Their logs are made again if a query needs them."""

    def __init__(self, engine: CouplingEngine) -> None:
        super().__init__(engine)
        self._packed, self._frozen = engine.packed, engine.frozen
        found = engine.coupling_forms(self.tables)
        self.forms, self.lists = found.forms, found.lists()
        couplings = self.tables[: engine.packed.coupling_cells]
        in_pieces(
            lambda part: exponentiate(couplings[part], couplings[part]),
            len(couplings),
            engine.settings.threads,
        )

    @cached_property
    def logs(self) -> Floats:
        return self._packed.log_tables(self._frozen)[0]


class BeliefPropagation(CouplingEngine):
    """Each coupling sends messages by the kernel for its form."""

    numbers: _LinearTables

    def __init__(self, problem: Problem, order: Ints) -> None:
        work = problem.message_work[0]
        super().__init__(problem, order)
        scopes, message_ptr, packed = self.net.scopes, self.net.message_ptr, self.packed
        self.pass_operations = float(work[self.couplings] @ scopes.lengths() + 2 * message_ptr[-1])
        messages = 3 * message_ptr[-1] + 5 * packed.state_count + 3 * len(message_ptr)
        entries = self.frozen.cells[packed.lists].sum() if len(packed.lists) else 0
        lists = (self.width + 2) * min(entries, packed.cell_count)
        self.peak_bytes = 8.0 * (messages + packed.cell_count + lists) + self.copied_bytes()
        self._room = int(np.diff(message_ptr[scopes.ptr]).max(initial=0)) + 3 * (self.width + 1)

    def pack(self) -> _LinearTables:
        return _LinearTables(self)

    def propagate(self, state: Messages, mode: int) -> tuple[float, bool]:
        """Send messages; return their `edge_terms`, and whether they converged.

        Beliefs replace the unary weights, so all but the last visits need `without_beliefs`.
        """
        raise NotImplementedError

    def visit(
        self,
        state: Messages,
        nodes: Ints,
        mode: int,
        rule: Update = _AT_ONCE,
        net: Net | None = None,
    ) -> bool:
        """See `kernels.factor_messages.send.visit`. Returns whether some message moved."""
        moved = False
        for some in in_slices(nodes, self.nodes_per_call(mode)):
            moved |= self.repeat(net or self.net, state, some, mode, rule, 1)[0]
        return moved

    def nodes_per_call(self, mode: int) -> int:
        cost = self.pass_operations / max(len(self.inward), 1) + 100
        return max(1, int(SLICE / cost / (20 if mode == LOG_SUM else 1)))

    def repeat(
        self, net: Net, state: Messages, nodes: Ints, mode: int, rule: Update, most: int
    ) -> tuple[bool, int]:
        """One call of that kernel. Returns whether messages still move, and its count."""
        outcome, count = visit(net, state, nodes, mode, rule, most, np.empty(self._room))
        if outcome == UNSAFE:
            raise Underflow
        return outcome == MOVED, count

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
        unary, constant = applied.unary, applied.constants[0] + self._scale(applied.unary, mode)
        numbers, starts = self.numbers, applied.starts[self.couplings]
        tables = numbers.tables if mode == SUM else numbers.logs
        first_cells = (starts[: len(numbers.forms), None] + np.arange(2)).ravel()
        to_variable, to_factor = (aligned(int(self.net.message_ptr[-1])) for _ in range(2))
        for messages in (to_variable, to_factor):
            fill_in_pieces(messages, float(mode == SUM), self.settings.threads)
        state = Messages(
            tables=tables,
            starts=starts,
            forms=numbers.forms,
            weights=tables.take(first_cells, mode="clip"),
            lists=numbers.lists,
            unary=unary,
            to_variable=to_variable,
            to_factor=to_factor,
            beliefs=unary,
            peaks=np.empty(len(self.couplings)),
        )
        return state, float(constant)

    def _scale(self, unary: Floats, mode: int) -> float:
        """Bring each variable's log weights to a peak of 1 in this mode. Returns the peaks' sum."""
        peaks, lows = np.empty((2, len(self.order)))
        normalise(self.net.offsets, unary, peaks, lows)
        if mode == SUM:
            if lows.min(initial=self.numbers.least) < SAFE:
                raise Underflow
            exponentiate(unary, unary)
        return float(peaks.sum())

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
        buffer = BeliefBuffer(self.packed, request, applied.starts)
        asked = self._arity[buffer.merged] > 1
        number = np.empty(len(self._arity), np.int64)
        number[self.couplings] = np.arange(len(self.couplings))
        couplings = number[buffer.merged[asked]]
        state = state._replace(tables=self.numbers.logs, to_factor=in_logs(state.to_factor, mode))
        work = np.empty(self.packed.table_cells(buffer.merged[asked]).max(initial=0))
        targets, digits = buffer.targets[asked], np.empty(self.width + 1, np.int64)
        factor_beliefs(self.net, state, couplings, targets, buffer.values, work, digits)
        return self.as_counts(buffer, log_z, free)._replace(converged=converged)

    def map(self, evidence: Evidence) -> Best:
        """Decoding gives None only where the messages prove that no state has weight."""
        state, constant = self._start(self.apply(evidence), MAX)
        _, converged = self.propagate(state, MAX)
        tops = np.maximum.reduceat(state.beliefs, self.net.offsets[:-1])
        if constant == -np.inf or tops.min(initial=0) == -np.inf:
            return Best(None)
        free = np.full(len(self.order), -1)
        decode(self.net, state, self.outward.copy(), free, np.empty(self.width + 1, np.int64))
        return Best(self.packed.all_states(evidence, free[None])[0], converged)


def without_beliefs(state: Messages) -> Messages:
    return state._replace(beliefs=np.empty(0))


def in_logs(values: Floats, mode: int) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(values) if mode == SUM else values
