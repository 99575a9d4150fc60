"""What is asked of a graph, and what is known of the evidence when that is planned."""

from __future__ import annotations

from typing import Literal, NamedTuple

import numpy as np

from factorgraph.graph.evidence import Evidence
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.util.arrays import Flags, Ints

Kind = Literal[
    "log_z", "marginals", "expected_counts", "joint", "marginal_map", "map", "top_k", "sample"
]


class Question(NamedTuple):
    """A kind of query, and its subjects: variables, or for expected counts, factors."""

    kind: Kind
    subjects: Ints = np.empty(0, np.int64)

    @property
    def sums(self) -> bool:
        """Whether it sums over the other variables, and doesn't maximise."""
        return self.kind not in ("map", "top_k")

    @property
    def is_local(self) -> bool:
        """Whether its answer depends only on what is connected to its subjects."""
        return self.kind in ("marginals", "expected_counts", "joint")

    @property
    def is_divisible(self) -> bool:
        """Whether it has several subjects, and each can be answered by itself."""
        return self.kind in ("marginals", "expected_counts") and len(self.subjects) > 1

    @staticmethod
    def about_all(kind: Kind, frozen: FrozenGraph) -> Question:
        factors = kind == "expected_counts"
        return Question(kind, np.arange(len(frozen.starts)) if factors else frozen.visible)

    def about(self, subjects: Ints) -> Question:
        return Question(self.kind, subjects)


LOG_Z, MAP, TOP_K, SAMPLE = (
    Question("log_z"),
    Question("map"),
    Question("top_k"),
    Question("sample"),
)


class Known(NamedTuple):
    """Evidence to come includes the `assumed`, and observes the `sliced` variables.

    It may also say anything at all about the `open` ones.
    """

    assumed: Evidence | None
    sliced: Flags
    open: Flags

    @staticmethod
    def just(evidence: Evidence) -> Known:
        none = np.zeros(len(evidence.states), bool)
        return Known(evidence, none, none)

    @staticmethod
    def beyond(assumed: Evidence | None, evidence: Evidence, frozen: FrozenGraph) -> Known:
        """Which variables the evidence, or each of its rows, says more about than was assumed."""
        observed, weighted = evidence.states >= 0, evidence.weighted(frozen)
        if assumed is not None:
            observed &= assumed.states < 0
            if len(assumed.log_weights):
                weights = evidence.log_weights if len(evidence.log_weights) else np.zeros(1)
                changed = weights != assumed.log_weights
                weighted[...] = np.logical_or.reduceat(changed, frozen.offsets[:-1], axis=-1)
        return Known(assumed, observed, weighted)
