"""What a plan is made from, and what it knows of whoever puts a question to it."""

from __future__ import annotations

import dataclasses
from functools import cached_property

import numpy as np

from factorgraph.graph.evidence import Evidence
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.planning.forms import NO_NEEDS, Needs
from factorgraph.planning.question import Known, Question, all_marginals
from factorgraph.planning.settings import Settings
from factorgraph.util.arrays import Flags, Ints


@dataclasses.dataclass(eq=False)
class Task:
    """The arguments of `infer` or `plan`, once they have been checked. Nothing changes them."""

    graph: FrozenGraph
    settings: Settings
    sliced: Flags
    """The variables that every call observes."""
    engine: str = "auto"
    order: str | Ints = "auto"
    query: Question | None = None
    assumed: Evidence | None = None
    """A plan that `infer` made is pruned by its evidence, and holds for that and any more."""
    needs: Needs = NO_NEEDS
    known: Known = dataclasses.field(init=False)
    """What its own plan may count on. Without a query, that must take any evidence to come."""

    def __post_init__(self) -> None:
        if self.assumed is not None:
            self.known = Known.just(self.assumed)
        else:
            unseen = np.full(len(self.sliced), -1)
            self.known = Known(None, self.sliced, ~self.sliced & (self.query is None), unseen)

    @property
    def is_automatic(self) -> bool:
        """Whether neither the engine nor the order was named. Only then may a search run."""
        return self.engine == "auto" and isinstance(self.order, str) and self.order == "auto"

    @property
    def question(self) -> Question:
        """The question that the plan describes."""
        return self.query or all_marginals(self.graph)

    @cached_property
    def sliced_variables(self) -> Ints:
        return self.sliced.nonzero()[0]


class Asker:
    """One evidence, or one batch of rows, that puts questions to a plan."""

    spent = 0.0
    """The work of its narrow questions so far, which one wider answer could have saved."""
    rows = 1
    is_batch = False
    """Whether a tree will run many times for it, so that the tree's speed counts most."""
    is_assumed = False
    """Whether its evidence is the very one that the plan was made for."""

    def __init__(self, task: Task, evidence: Evidence) -> None:
        self.task, self.evidence = task, evidence
        if evidence is task.assumed:
            self.known, self.is_assumed = task.known, True

    @cached_property
    def known(self) -> Known:
        return Known.beyond(self.task.assumed, self.evidence, self.task.graph)
