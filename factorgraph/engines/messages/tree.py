"""Two passes of sum- or max-product on a factor graph without cycles.

Kschischang, Frey and Loeliger (2001), "Factor graphs and the sum-product algorithm".
`textbook.sum_product` is the same method in plain Python.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from factorgraph.engines.answers import Event
from factorgraph.engines.base import Engine
from factorgraph.engines.messages.belief_propagation import BeliefPropagation, in_logs
from factorgraph.engines.messages.sparse_forest import SparseForest
from factorgraph.graph.evidence import Evidence
from factorgraph.kernels.factor_messages.net import Messages
from factorgraph.kernels.semirings import MAX
from factorgraph.planning.problem import Problem


class Tree(BeliefPropagation):
    """Messages go from the leaves to the roots, and back."""

    name = "tree"
    takes_any_graph = False

    @classmethod
    def planned(cls, problem: Problem) -> Engine:
        return SparseTree(problem) if SparseForest.pays(problem, 1) else cls(problem)

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem, problem.forest(self.name).order[::-1].copy())
        self.operations = self.pass_operations + 2.0 * self.packed.state_count

    def propagate(self, state: Messages, mode: int) -> tuple[float, bool]:
        if mode == MAX:  # decoding is max-product's way back
            self.visit(state, self.inward, mode)
            return 0.0, True
        return self.two_passes(state, mode), True

    def log_z(self, evidence: Evidence) -> float:
        return self.sum_product(evidence)[0].log_z

    def trace(self, evidence: Evidence) -> Iterator[Event]:
        _, state, mode = self.sum_product(evidence)
        scopes, message_ptr = self.net.scopes, self.net.message_ptr

        def event(f: int, e: int, to_factor: bool) -> Event:
            v = self.order[scopes.items[[e]]]
            scope = tuple(self.order[scopes.row(f)].tolist())
            values = in_logs(
                (state.to_factor if to_factor else state.to_variable)[
                    message_ptr[e] : message_ptr[e + 1]
                ],
                mode,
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


class SparseTree(SparseForest):
    name, dense = Tree.name, Tree
