"""What an engine is."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Iterator
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

import numpy as np

from factorgraph.engines.answers import Beliefs, Best, Event, Request
from factorgraph.graph.evidence import Evidence
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.planning.plan_sizes import graph_bytes
from factorgraph.planning.problem import Problem
from factorgraph.planning.settings import Settings
from factorgraph.util.arrays import Ints, Ragged, uniform
from factorgraph.util.checks import rules_of
from factorgraph.util.parallel import SLICE

Query = Literal[
    "log_z", "marginals", "expected_counts", "map", "marginal_map", "top_k", "sample", "trace"
]


class Engine:
    """One method of inference, planned for one problem.

    The constructor works out the costs, or raises EngineError if the graph
    doesn't suit the method. It packs no table and allocates nothing large. An engine then never
    changes what it answers, so threads may share it.

    An engine says what it can do by writing some of the queries at the end of this class. They
    speak of the frozen graph's own variables, states and factors.
    """

    name: ClassVar[str]
    exact: ClassVar[bool] = True
    estimate_name: ClassVar[str] = "an estimate"
    """What its log Z is, if it is not exact."""
    uses_order: ClassVar[bool] = False
    """Whether it follows `problem.buckets`, and so the user's `order`."""
    uses_executor: ClassVar[bool] = False
    """Whether one query sends tasks to the executor."""
    one_at_a_time: ClassVar[bool] = False
    """Whether one marginal costs less than all of them."""
    takes_helpers: ClassVar[bool] = True
    """Whether factors may be decomposed for it. If not, each is one table or one list."""
    side_by_side: ClassVar[bool] = False
    """Whether a batch may run its rows together, on a junction tree in this engine's order."""
    is_metered: ClassVar[bool] = False
    """Whether its cost is counted as it runs. Such an engine reads tables as they are, so its
    maxima need none of `inference.precision`."""

    @dataclasses.dataclass(frozen=True)
    class Options:
        """The keywords of `plan` that are this engine's own, each made by `util.checks.option`."""

    # The constructor sets these four.
    order: Ints
    """The free variables, in the order that it takes them."""
    width: int
    operations: float
    """For log Z and all marginals."""
    peak_bytes: float

    def __init__(self, problem: Problem) -> None:
        self.problem, self.settings = problem, problem.settings
        self.frozen = problem.pruned.frozen
        self.plan_bytes = graph_bytes(self.frozen)
        """What the engine itself takes, apart from its queries."""

    @classmethod
    def can(cls, query: Query) -> bool:
        """Whether it answers this query by its own method."""
        return getattr(cls, query) is not getattr(Engine, query)

    def answers(self, query: Query) -> bool:
        """Whether it can, and has the memory."""
        return self.can(query)

    @classmethod
    def wants_pruning(cls, problem: Problem) -> bool:
        """Whether the problem should be made arc consistent before the engine sees it."""
        return True

    @classmethod
    def planned(cls, problem: Problem) -> Engine:
        """The engine, or a variant of the same method that suits these tables better."""
        return cls(problem)

    @cached_property
    def options(self) -> Any:
        """Its `Options`, as the user set them."""
        given = self.settings.for_engines
        return self.Options(
            **{name: given[name] for name in rules_of(self.Options) if name in given}
        )

    # ---- costs, and what a plan shows

    @property
    def effort(self) -> float:
        """What the work limit is held against."""
        return self.operations

    @property
    def fills_threads(self) -> bool:
        """Whether one query is long, and uses threads itself where it can."""
        return self.operations > SLICE

    def excess(self) -> str | None:
        """How its costs pass the limits, if they do."""
        return self.settings.excess(self.effort, self.peak_bytes, self.plan_bytes)

    def settings_beside(self) -> Settings:
        """For a further plan, which shares the memory with this one."""
        return dataclasses.replace(self.settings, held=self.settings.held + self.plan_bytes)

    def save_memory(self) -> None:
        """Let go of what it keeps for queries other than log Z, marginals and MAP."""

    def elimination_order(self) -> Ints | None:
        """An order in which elimination costs about what this engine does, if it knows one."""
        return self.order if self.uses_order else None

    def cliques(self) -> Ragged:
        """The sets of variables that it works on at once."""
        return uniform(self.order[None])

    def clique_edges(self) -> Ints:
        """(n, 2): each clique with the one that it sends to on the way up, if they form a tree."""
        return np.empty((0, 2), np.int64)

    def cutset(self) -> Ints:
        """The variables that it fixes in turn."""
        return np.empty(0, np.int64)

    def details(self) -> dict[str, str]:
        """Lines of its own for the printed plan."""
        return {}

    def convergence_warning(self) -> str:
        return f"{self.name} did not converge"

    # ---- numbers

    def pack(self) -> Any:
        """The graph's numbers in whatever form the queries read. They find it in `numbers`."""

    @cached_property
    def numbers(self) -> Any:
        return self.pack()

    def with_graph(self, frozen: FrozenGraph) -> Self:
        """The same plan with its numbers packed, from a graph of the planned structure."""
        twin = copy.copy(self)
        twin.frozen = frozen
        twin.numbers = twin.pack()
        return twin

    # ---- queries, each optional

    def log_z(self, evidence: Evidence) -> float:
        """Leave this out if it would cost as much as `marginals`."""
        raise NotImplementedError

    def marginals(self, evidence: Evidence, variables: Ints | None = None) -> Beliefs:
        """An array over all states. If `variables` is given, only their parts must be right."""
        raise NotImplementedError

    def expected_counts(self, evidence: Evidence, request: Request) -> Beliefs:
        """Factor beliefs, laid out and summed as requested."""
        raise NotImplementedError

    def map(self, evidence: Evidence) -> Best:
        raise NotImplementedError

    def map_until(self, evidence: Evidence, deadline: float) -> Best:
        """The best so far at that time of `clock.now`, if the method can stop early."""
        return self.map(evidence)

    def marginal_map(self, evidence: Evidence, count: int) -> tuple[float, Ints]:
        """Maximise over the last `count` variables of the order and sum over the others.

        Returns the log of that maximum, and states that are meaningful for those variables only.
        """
        raise NotImplementedError

    def top_k(self, evidence: Evidence, k: int) -> list[Ints]:
        """The best joint states; fewer than k if fewer are possible."""
        raise NotImplementedError

    def sample(self, evidence: Evidence, count: int, rng: np.random.Generator) -> Ints:
        """(count, variables) states, of the graph's `state_type`. The evidence must be possible."""
        raise NotImplementedError

    def trace(self, evidence: Evidence) -> Iterator[Event]:
        """The messages of sum-product, in order."""
        raise NotImplementedError
