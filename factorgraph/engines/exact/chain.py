"""Forward-backward and Viterbi, for graphs whose free variables form chains."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from factorgraph.engines.families.on_factor_graph import LinkEngine
from factorgraph.errors import EngineError
from factorgraph.execution.chain_passes import Sweeps, Transitions, scratch_rows
from factorgraph.execution.packed_tables import Bound, Reduction, Slots
from factorgraph.execution.requests import Beliefs, Event, Request
from factorgraph.graph.evidence import Case
from factorgraph.graph.frozen_graph import Model
from factorgraph.planning.problem import Outline
from factorgraph.util.arrays import Ints, Rows, places
from factorgraph.util.checks import listing


class Chain(LinkEngine):
    """Variables with fewer states are padded to the most that any has."""

    name = "chain"

    def __init__(self, outline: Outline) -> None:
        super().__init__(outline)
        structure, search = outline.structure, outline.forest(self.name)
        links, names = structure.links, self.model.titles
        if (links.lengths() > 2).any():
            scope = links.row(int(links.lengths().argmax()))
            raise EngineError(
                "chain needs factors over at most two variables, but one joins "
                f"{listing(names(scope))}; use tree or auto"
            )
        if (structure.degrees() > 2).any():
            (name,) = names([int(structure.degrees().argmax())])
            raise EngineError(
                f"chain needs a graph without branches, but {name!r} has more than two "
                "neighbours; use tree or auto"
            )
        self.order, self.width = search.order, min(links.size, 1)
        self.size = int(self.model.sizes[self.order].max(initial=1))
        self._ptr = np.append(
            (search.parent[self.order] == self.order).nonzero()[0], len(self.order)
        )
        self._number_steps(links)
        self._travel_light(outline, "search")
        self._travel_light(structure, "links", "variables")
        self.reduction = Reduction(structure, self.order, self._link_at, self.size)
        self.operations = 2.0 * self.size * (links.size * self.size + len(self.order))
        rows = 6 * len(self.order) + scratch_rows(len(self.order))
        cells = rows * self.size + 4 * self.reduction.link_cells
        self.peak_bytes = 8.0 * cells + self.copied_bytes()

    def _number_steps(self, links: Rows) -> None:
        """The link from each position to the next is a step; steps skip the ends of chains."""
        self._links = (self._arity == 2).nonzero()[0]
        left = np.minimum(*places(self.order, len(self.model.sizes))[links.items].reshape(-1, 2).T)
        self._step_of = left - (self._ptr.searchsorted(left, "right") - 1)
        self._link_at = np.empty_like(self._links)
        self._link_at[self._step_of] = self._links

    def load(self, model: Model) -> None:
        super().load(model)
        pairs = self._tables[: self.reduction.link_cells]
        self._transitions = Transitions(pairs.reshape(-1, self.size, self.size))

    def _sweeps(self, bound: Bound) -> Sweeps:
        which = bound.starts[self._link_at] // self.size**2
        return Sweeps(bound.unary, self._ptr, self._transitions, which, self.settings.threads)

    def log_z(self, case: Case) -> float:
        bound = self.bind(case)
        return float(bound.constants[0] + self._sweeps(bound).log_z().sum())

    def marginals(self, case: Case, variables: Ints | None = None) -> Beliefs:
        bound = self.bind(case)
        log_z, free = self._sweeps(bound).marginals()
        return self.as_marginals(case, float(bound.constants[0] + log_z.sum()), free.ravel())

    def counts(self, case: Case, request: Request) -> Beliefs:
        bound = self.bind(case)
        slots, sweeps = Slots(self.reduction, request, bound), self._sweeps(bound)
        asked = (self._arity[slots.merged] == 2).nonzero()[0]
        steps = self._step_of[self._links.searchsorted(slots.merged[asked])]
        while True:  # a step has one target in each round; merged twins take more rounds
            targets, taken = np.full(len(self._links), -1), np.full(len(self._links), -1)
            taken[steps] = asked
            targets[steps] = slots.targets[taken[steps]]
            log_z, free = sweeps.marginals(slots.values, targets)
            waiting = taken[steps] != asked
            asked, steps = asked[waiting], steps[waiting]
            if not len(asked):
                return self.as_counts(slots, float(bound.constants[0] + log_z.sum()), free.ravel())

    def best(self, case: Case) -> Ints | None:
        bound = self.bind(case)
        possible, path = self._sweeps(bound).viterbi()
        if bound.constants[0] == -np.inf or not possible.all():
            return None
        states: Ints = self.reduction.all_states(case, path[None])[0]
        return states

    def trace(self, case: Case) -> Iterator[Event]:
        _, forward, backward, in_logs = self._sweeps(self.bind(case)).messages(arriving=True)
        for kind, way, messages in (("forward", 1, forward), ("backward", -1, backward)):
            for q, logs in enumerate(in_logs):
                for k in range(self._ptr[q], self._ptr[q + 1])[::way][1:]:
                    v, size = int(self.order[k]), self.model.sizes[self.order[k]]
                    values = messages[k * self.size :][:size]
                    with np.errstate(divide="ignore"):
                        values = values if logs else np.log(values)
                    yield Event(
                        kind,
                        (int(self.order[k - way]),),
                        (v,),
                        self.order[[k]],
                        [np.arange(size)],
                        values,
                    )
