"""What the engines share that pass messages on the graph's own factors: chain, tree and loopy."""

from __future__ import annotations

import numpy as np

from factorgraph.engines.base import Engine
from factorgraph.execution.packed_tables import Bound, Reduction, Slots
from factorgraph.execution.requests import Beliefs
from factorgraph.graph.evidence import Case
from factorgraph.graph.frozen_graph import Model
from factorgraph.kernels.table_transfer import fold
from factorgraph.planning.problem import Outline
from factorgraph.util.arrays import Floats, Ints, Rows, places

_LARGE = 200_000  # variables


def forget(owner: object, *cached: str) -> None:
    for name in cached:
        vars(owner).pop(name, None)


class LinkEngine(Engine):
    """An engine that passes messages along links: the factors over two or more free variables."""

    reduction: Reduction

    def __init__(self, outline: Outline) -> None:
        super().__init__(outline)
        self._arity = outline.structure.scopes.lengths().astype(np.int8)

    def load(self, model: Model) -> None:
        super().load(model)
        self._tables, lows, self._constant = self.reduction.log_tables(model)
        self._least = float(lows[: self.reduction.tables.links].min(initial=1))
        self._travel_light(self.reduction, "tables")

    def _travel_light(self, owner: object, *cached: str) -> None:
        """On a large graph, drop what is quick to make again and most queries don't ask for."""
        if len(self.order) > _LARGE:
            forget(owner, *cached)

    def copied_bytes(self) -> float:
        """The memory for tied tables that had to be copied apart."""
        return 16.0 * max(0, self.reduction.cell_count - len(self.model.values))

    def _single(self) -> tuple[Ints, Ints, Ints]:
        """The merged factors over one free variable, and where and how long its states are."""
        scopes, reduction = self.outline.structure.scopes, self.reduction
        factors = (self._arity == 1).nonzero()[0]
        places = reduction.binding.position[scopes.items[scopes.ptr[factors]]]
        return factors, reduction.offsets[places], reduction.sizes[places]

    def clique_edges(self) -> Ints:
        """Each link hangs from the link by which the search first reached one of its variables."""
        links, search = self.outline.structure.links, self.outline.search
        if search.closing is not None:
            return super().clique_edges()
        owners, depth = links.owners(), places(search.order, len(search.parent))
        top = search.order[np.minimum.reduceat(depth[links.items], links.ptr[:-1])]
        arrival, below = np.full(len(depth), -1), links.items != top[owners]
        arrival[top] = np.arange(links.size)  # for a root, any one of its links
        arrival[links.items[below]] = owners[below]
        edges = np.column_stack([np.arange(links.size), arrival[top]])
        return edges.compress(edges[:, 0] != edges[:, 1], axis=0)

    def cliques(self) -> Rows:
        structure = self.outline.structure
        lone = (structure.free & (structure.degrees() == 0)).nonzero()[0]
        links = structure.links
        return Rows(
            np.append(links.ptr, links.ptr[-1] + 1 + np.arange(len(lone))),
            np.append(links.items, lone),
        )

    def bind(self, case: Case) -> Bound:
        """The evidence, with all factors but the links folded in."""
        bound, (factors, targets, sizes) = (
            self.reduction.bind(self._constant, case.states[None], case.log_weights),
            self._single(),
        )
        fold(bound.starts[factors], targets, sizes, self._tables, bound.unary)
        bound.unary[self.reduction.padding] = -np.inf
        with np.errstate(over="ignore"):
            bound.constants[0] += self._tables[bound.starts[self._arity == 0]].sum()
        return bound

    def as_marginals(
        self, case: Case, log_z: float, free: Floats, converged: bool = True
    ) -> Beliefs:
        marginals = self.reduction.blank_marginals(case)
        if log_z == -np.inf:
            return Beliefs(log_z, 0 * marginals)
        model, order = self.model, self.order
        fold(self.reduction.offsets[:-1], model.offsets[order], model.sizes[order], free, marginals)
        return Beliefs(log_z, marginals, converged)

    def as_counts(self, slots: Slots, log_z: float, free: Floats) -> Beliefs:
        """Finish `slots`, which has the links' beliefs, from the free variables' marginals."""
        factors, sources, sizes = self._single()
        arity = self._arity[slots.merged]
        np.add.at(slots.values, slots.targets[arity == 0], 1.0)
        which = factors.searchsorted(slots.merged[arity == 1])
        fold(sources[which], slots.targets[arity == 1], sizes[which], free, slots.values)
        return Beliefs(log_z, slots.result() * (log_z > -np.inf))
