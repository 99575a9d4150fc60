"""What an engine is."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar, Self

import numpy as np

from factorgraph.errors import EngineError
from factorgraph.execution.requests import Beliefs, Event, Request
from factorgraph.graph.evidence import Case
from factorgraph.graph.frozen_graph import Model
from factorgraph.planning.problem import Outline
from factorgraph.util.arrays import Ints, Rows


class Engine(ABC):
    """One method of inference, planned for one structure.

    Making an engine works out its costs from shapes alone, or raises EngineError if the graph
    doesn't suit it. `load` then brings in the numbers. After that it never changes, so threads may
    share it. Queries take a `Case` and speak of the model's own variables, states and factors.
    """

    name: ClassVar[str]
    exact: ClassVar[bool] = True
    ranks: ClassVar[bool] = False
    """Whether it has its own `top_k` and `sample`; for the others a plan uses `elimination`'s."""
    one_at_a_time: ClassVar[bool] = False
    """Whether one marginal costs less than all of them."""

    order: Ints
    width: int
    operations: float
    """For log Z and all marginals."""
    peak_bytes: float

    def __init__(self, outline: Outline) -> None:
        self.outline, self.settings = outline, outline.settings
        self.model = outline.structure.model

    @property
    def effort(self) -> float:
        """What the work limit is held against."""
        return self.operations

    @abstractmethod
    def cliques(self) -> Rows:
        """The sets of variables that it works on at once."""

    def clique_edges(self) -> Ints:
        """(n, 2): each clique with the one that it sends to on the way up, if they form a tree."""
        return np.empty((0, 2), np.int64)

    def load(self, model: Model) -> None:
        """Take the numbers from a model of the planned structure."""
        self.model = model

    def with_model(self, model: Model) -> Self:
        twin = copy.copy(self)
        twin.load(model)
        return twin

    def log_z(self, case: Case) -> float:
        return self.marginals(case).log_z

    @abstractmethod
    def marginals(self, case: Case, variables: Ints | None = None) -> Beliefs:
        """An array over all states. If `variables` is given, only their parts must be right."""

    @abstractmethod
    def counts(self, case: Case, request: Request) -> Beliefs:
        """Factor beliefs, laid out and summed as requested."""

    @abstractmethod
    def best(self, case: Case) -> Ints | None:
        """A state of every variable with the greatest weight, or None if none has any."""

    def max_product(self, case: Case) -> tuple[Ints | None, bool]:
        """`best`, and whether it converged."""
        return self.best(case), True

    def top_k(self, case: Case, k: int) -> list[Ints]:
        raise NotImplementedError

    def sample(self, case: Case, count: int, rng: np.random.Generator) -> Ints:
        """(count, variables) states. The case must be possible."""
        raise NotImplementedError

    def trace(self, case: Case) -> Iterator[Event]:
        raise EngineError(f"{self.name} has no messages to trace")
