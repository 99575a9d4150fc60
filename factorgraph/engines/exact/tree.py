"""Two sweeps of sum- or max-product on a factor graph without cycles."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from factorgraph.engines.families.belief_propagation import Propagation, as_logs
from factorgraph.execution.requests import Event
from factorgraph.graph.evidence import Case
from factorgraph.kernels.factor_messages.send import Messages
from factorgraph.kernels.semirings import MAX
from factorgraph.planning.problem import Outline


class Tree(Propagation):
    """Messages go from the leaves to the roots, and back."""

    name = "tree"

    def __init__(self, outline: Outline) -> None:
        super().__init__(outline, outline.forest(self.name).order[::-1].copy())
        self.operations = self.sweep_operations + 2.0 * self.reduction.state_count

    def propagate(self, state: Messages, mode: int) -> tuple[float, bool]:
        if mode == MAX:  # decoding is max-product's way back
            self.visit(state, self.inward, mode)
            return 0.0, True
        return self.two_sweeps(state, mode), True

    def trace(self, case: Case) -> Iterator[Event]:
        _, state, mode = self.sum_product(case)
        scopes, slots = self.net.scopes, self.net.slots

        def event(f: int, e: int, to_factor: bool) -> Event:
            v, scope = self.order[scopes.items[[e]]], tuple(self.order[scopes.row(f)].tolist())
            values = as_logs(
                (state.to_factor if to_factor else state.to_variable)[slots[e] : slots[e + 1]], mode
            )
            ends = [tuple(v.tolist()), scope][:: 1 if to_factor else -1]
            kind = "variable-to-factor" if to_factor else "factor-to-variable"
            return Event(kind, ends[0], ends[1], v, [np.arange(len(values))], values)

        factors = (-1 - self.inward[self.inward < 0]).tolist()
        for f in factors:
            *children, parent = range(scopes.ptr[f], scopes.ptr[f + 1])
            yield from [*(event(f, e, True) for e in children), event(f, parent, False)]
        for f in factors[::-1]:
            *children, parent = range(scopes.ptr[f], scopes.ptr[f + 1])
            yield from [event(f, parent, True), *(event(f, e, False) for e in children)]
