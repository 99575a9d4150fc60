"""What `tree` and `loopy` share: messages on the factor graph, and beliefs from them."""

from __future__ import annotations

from abc import abstractmethod
from functools import cached_property

import numpy as np

from factorgraph.engines.families.on_factor_graph import LinkEngine, forget
from factorgraph.execution.packed_tables import Bound, Reduction, Slots
from factorgraph.execution.requests import Beliefs, Request
from factorgraph.graph.evidence import Case
from factorgraph.graph.frozen_graph import Model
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
from factorgraph.planning.problem import Outline
from factorgraph.util.arrays import Floats, Ints, Rows, offsets, places
from factorgraph.util.parallel import SLICE
from factorgraph.util.progress import Progress


class Underflow(Exception):
    """Linear messages could lose a state, so the run starts again on logs."""


class Propagation(LinkEngine):
    """Variables are numbered from the far end of a breadth-first search back to its roots."""

    def __init__(self, outline: Outline, order: Ints) -> None:
        super().__init__(outline)
        self.order, self.width = order, int(self._arity.max(initial=1)) - 1
        self._travel_light(outline, "search")
        self._travel_light(outline.structure, "links", "variables")
        scopes = self._arrange_links()
        slots = offsets(self.model.sizes[order][scopes.items])
        around = grouped(scopes.items, slots[:-1], len(order))
        self.reduction = reduction = Reduction(outline.structure, order, self.links)
        self.net = Net(scopes, slots, around, reduction.offsets)
        self.sweep_operations = float(self._cells() @ scopes.lengths() + 2 * slots[-1])
        messages = 3 * slots[-1] + 5 * reduction.state_count + 3 * len(slots)
        self.peak_bytes = 8.0 * (messages + reduction.cell_count) + self.copied_bytes()
        self._room = int(np.diff(slots[scopes.ptr]).max(initial=0)) + 3 * (self.width + 1)

    def _arrange_links(self) -> Rows:
        """Set `links` and the `inward` schedule, and return the links' scopes by place.

        A link's last variable is the one nearest a root. In that order, sweeps are local.
        """
        structure, links = self.outline.structure, (self._arity > 1).nonzero()[0]
        ptr, items = structure.scopes.take(links)
        scopes = each_sorted(Rows(ptr, places(self.order, len(structure.free))[items]))
        hanging = grouped(scopes.items[ptr[1:] - 1], np.arange(len(links)), len(self.order))
        self.links = links[hanging.items]
        factors, variables = -1 - np.arange(len(links)), np.arange(len(self.order))
        self.inward = np.insert(factors, hanging.ptr[1:], variables)
        return scopes.take(hanging.items)

    @property
    def outward(self) -> Ints:
        return self.inward[::-1]

    def _cells(self) -> Ints:
        return self.net.scopes.products(self.reduction.sizes).astype(np.int64)

    def load(self, model: Model) -> None:
        """The links' tables are kept linear. Their logs are made again if a query needs them."""
        super().load(model)
        links = self._tables[: self.reduction.link_cells]
        exponentiate(links, links)
        forget(self, "_log_tables")

    @cached_property
    def _log_tables(self) -> Floats:
        return self.reduction.log_tables(self.model)[0]

    @abstractmethod
    def propagate(self, state: Messages, mode: int) -> tuple[float, bool]:
        """Send messages; return their `edge_terms`, and whether they converged.

        Beliefs replace the unary weights, so all but the last visits need `without_beliefs`.
        """

    def visit(
        self, state: Messages, nodes: Ints, mode: int, damping: float = 0.0, floor: float = -np.inf
    ) -> float:
        """See kernels.messages.visit."""
        work, change = np.zeros(self._room), 0.0
        cost = (self.sweep_operations / max(len(self.inward), 1) + 100) * (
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

    def two_sweeps(self, state: Messages, mode: int) -> float:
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

    def _start(self, bound: Bound, mode: int) -> tuple[Messages, float]:
        """Uniform messages, and what has been taken out of log Z so far. This uses `bound` up."""
        unary, (peaks, lows) = bound.unary, np.empty((2, len(self.order)))
        normalise(self.net.offsets, unary, peaks, lows)
        if mode == SUM:
            if lows.min(initial=self._least) < SAFE:
                raise Underflow
            exponentiate(unary, unary)
        state = Messages(
            tables=self._tables if mode == SUM else self._log_tables,
            starts=bound.starts[self.links],
            unary=unary,
            to_variable=np.full(self.net.slots[-1], float(mode == SUM)),
            to_factor=np.full(self.net.slots[-1], float(mode == SUM)),
            beliefs=unary,
            peaks=np.empty(len(self.links)),
        )
        return state, float(bound.constants[0] + peaks.sum())

    def sum_product(self, case: Case) -> tuple[Beliefs, Messages, int]:
        """Log Z with the free variables' marginals, the final messages, and their arithmetic."""
        try:
            return self._sum_product(self.bind(case), SUM)
        except Underflow:
            pass  # leaving the handler frees the first attempt's messages
        return self._sum_product(self.bind(case), LOG_SUM)

    def _sum_product(self, bound: Bound, mode: int) -> tuple[Beliefs, Messages, int]:
        state, constant = self._start(bound, mode)
        (edges, converged), masses = self.propagate(state, mode), np.empty(len(self.order))
        normalise_rows(state.beliefs, self.net.offsets, mode != SUM, masses)
        return (
            Beliefs(constant + edges + float(masses.sum()), state.beliefs, converged),
            state,
            mode,
        )

    def marginals(self, case: Case, variables: Ints | None = None) -> Beliefs:
        return self.as_marginals(case, *self.sum_product(case)[0])

    def counts(self, case: Case, request: Request) -> Beliefs:
        bound = self.bind(case)
        (log_z, free, converged), state, mode = self.sum_product(case)
        slots = Slots(self.reduction, request, bound)
        asked = self._arity[slots.merged] > 1
        number, cells = np.empty(len(self._arity), np.int64), self._cells()
        number[self.links] = np.arange(len(self.links))
        links = number[slots.merged[asked]]
        state = state._replace(tables=self._log_tables, to_factor=as_logs(state.to_factor, mode))
        work = np.empty(cells.max(initial=0))
        factor_beliefs(
            self.net, state, links, cells[links], slots.targets[asked], slots.values, work
        )
        return self.as_counts(slots, log_z, free)._replace(converged=converged)

    def max_product(self, case: Case) -> tuple[Ints | None, bool]:
        """Decoding gives None only where the messages prove that no state has weight."""
        state, constant = self._start(self.bind(case), MAX)
        _, converged = self.propagate(state, MAX)
        tops = np.maximum.reduceat(state.beliefs, self.net.offsets[:-1])
        if constant == -np.inf or tops.min(initial=0) == -np.inf:
            return None, True
        free = np.full(len(self.order), -1)
        decode(self.net, state, self.outward.copy(), self._cells(), free)
        return self.reduction.all_states(case, free[None])[0], converged

    def best(self, case: Case) -> Ints | None:
        return self.max_product(case)[0]


def without_beliefs(state: Messages) -> Messages:
    return state._replace(beliefs=np.empty(0))


def as_logs(values: Floats, mode: int) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(values) if mode == SUM else values
