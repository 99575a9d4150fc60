"""What an engine is."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Iterator
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from factorgraph.engines.answers import Answer, Beliefs, Best, Event, ranked_sums
from factorgraph.engines.node import Node
from factorgraph.engines.trace import steps_of
from factorgraph.errors import EngineError
from factorgraph.graph.evidence import Evidence
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.planning.plan_sizes import graph_bytes
from factorgraph.planning.problem import Problem
from factorgraph.planning.question import Question, Request
from factorgraph.planning.settings import Settings
from factorgraph.util.arrays import Floats, Ints, Ragged, uniform
from factorgraph.util.checks import rules_of

_STEP_BYTES = 600  # of the objects in one Step


class Engine(Node):
    """One method of inference, planned for one problem: a leaf of a plan's tree.

    The constructor works out the costs, or raises EngineError if the graph doesn't suit the method.

    An engine says what it can do by writing some of the queries at the end of this class. They
    speak of the frozen graph's own variables, states and factors.
    """

    exact: ClassVar[bool] = True
    estimate_name: ClassVar[str] = "an estimate"
    """What its log Z is, if it is not exact."""
    takes_any_graph: ClassVar[bool] = True
    """Whether the constructor never raises EngineError. If it may, `infer` plans it at once."""
    uses_order: ClassVar[bool] = False
    """Whether it follows `problem.buckets`, and so the user's `order`."""
    uses_seed: ClassVar[bool] = False
    """Whether it draws random numbers from the plan's `seed`."""
    one_at_a_time: ClassVar[bool] = False
    """Whether each marginal takes a pass of its own."""
    divides: ClassVar[bool] = False
    """Whether a node sends its whole belief, from which the target divides out what it had sent."""
    takes_helpers: ClassVar[bool] = True
    """Whether factors may be decomposed for it. If not, each is one table or one list."""
    largest_table: ClassVar[int] = 0
    """A sparse factor or a gate with no more cells than this is given to it as its table."""
    takes_rows_together: ClassVar[bool] = False
    """Whether a batch may run its rows side by side, on a junction tree in this engine's order."""

    @dataclasses.dataclass(frozen=True)
    class Options:
        """The keywords of `plan` that are this engine's own, each made by `util.checks.option`."""

    # The constructor sets these two, and `operations` and `peak_bytes`.
    order: Ints
    """The free variables, in the order that it takes them."""
    width: int

    def __init__(self, problem: Problem) -> None:
        self.problem, self.settings = problem, problem.settings
        self.frozen = problem.pruned.frozen
        self.plan_bytes = graph_bytes(self.frozen)
        self.shared: dict[str, Any] = {}
        """Further plans, which it shares with the copies that `with_graph` makes."""

    @classmethod
    def can(cls, query: str) -> bool:
        """Whether it has a method of its own for this query."""
        return getattr(cls, query, None) is not getattr(Engine, query, None)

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

    def work(self, question: Question) -> float:
        passes = self.one_at_a_time and question.query == "marginals"
        return self.effort * (max(len(question.subjects), 1) if passes else 1)

    @cached_property
    def refusal(self) -> str | None:
        if not (excess := self.excess()):
            return None
        if self.operations == np.inf:
            return (
                f"{self.name} at width {self.width} or more would need too many operations to count"
            )
        return f"{self.name} at width {self.width} would need {excess}"

    def problem_beside(self) -> Problem:
        """Its problem for another engine that shares the memory, in its order if it has one."""
        pruned, settings = self.problem.pruned, self.settings.beside(self.plan_bytes)
        if pruned.frozen is not self.frozen:
            pruned = pruned.with_graph(self.frozen)
        if (order := self.elimination_order()) is not None:
            return Problem(pruned, settings, None, order)
        return Problem(pruned, settings, self.problem.heuristic, self.problem.order)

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

    @classmethod
    def convergence_warning(cls, settings: Settings) -> str:
        return f"{cls.name} did not converge"

    # ---- numbers

    def pack(self) -> Any:
        """The graph's numbers in whatever form the queries read. They find it in `numbers`."""

    @cached_property
    def numbers(self) -> Any:
        return self.pack()

    def prepare(self) -> None:
        _ = self.numbers

    def save_memory(self, numbers: bool = False) -> None:
        if numbers:
            vars(self).pop("numbers", None)

    def with_graph(self, frozen: FrozenGraph) -> Self:
        """The same plan for other numbers, from a graph of the planned structure."""
        twin = copy.copy(self)
        twin.frozen = frozen
        vars(twin).pop("numbers", None)
        return twin

    # ---- from a question to its query

    def serves(self, question: Question) -> bool:
        return self.can(question.query) or (question.query == "log_z" and self.can("marginals"))

    def widened(self, question: Question) -> Question:
        if self.one_at_a_time or question.subjects is self.frozen.visible:
            return question
        return question.about(self.frozen.visible)

    def answer(self, question: Question, evidence: Evidence) -> Answer:
        """Where a query gives no log Z, NaN says only that the evidence is possible."""
        self.prepare()
        name, subjects = self.name, question.subjects
        match question.query:
            case "log_z" if self.can("log_z"):
                return Answer(name, self.log_z(evidence))
            case "log_z" | "marginals":
                subjects = subjects if question.query == "marginals" else self.frozen.visible
                log_z, values, converged = self.marginals(evidence, subjects)
                return Answer(name, log_z, values[self.frozen.cells_of(subjects)], converged)
            case "expected_counts":
                return Answer(name, *self.expected_counts(evidence, question.request))
            case "map":
                best = self.map(evidence)
                return Answer(name, -np.inf if best.states is None else np.nan, *best)
            case "marginal_map":
                most = self.most_ranked(question.number)
                return ranked_sums(name, *self.marginal_map(evidence, most))
            case "top_k":
                found = self.top_k(evidence, self.most_ranked(question.number))
                return Answer(name, np.nan if found else -np.inf, found)
            case "sample" if question.rng is not None:
                return Answer(name, np.nan, self.sample(evidence, question.number, question.rng))
            case "trace" if self.can("trace"):
                edges = self.problem.pruned.couplings.items
                steps = 2.0 * (_STEP_BYTES * len(edges) + 8 * self.frozen.sizes[edges].sum())
                self.settings.check("a trace", 0, 0, self.plan_bytes + steps)
                return Answer(name, np.nan, steps_of(self.frozen, self.trace(evidence)))
        raise EngineError(f"{name} has no messages to trace")

    def most_ranked(self, k: int) -> int:
        """No more than there are joint states, and at least one, to see whether any is possible."""
        sizes = self.problem.pruned.sizes
        most = int(min(k, np.exp2(min(np.log2(sizes).sum(), 62)) + 1))
        self.settings.check(f"top_k({k:,})", 0, most * (40.0 * len(sizes) + 1000))
        return max(most, 1)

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

    def marginal_map(self, evidence: Evidence, k: int) -> tuple[Floats, Ints]:
        """Maximise over the variables that are `problem.late`, and sum over the others.

        Returns the logs of the k largest sums that are not zero, and a row of states for each.
        Those are meaningful for the late variables only.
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
