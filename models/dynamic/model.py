"""Dynamic models: a first time slice, and one step that repeats.

Murphy (2002), "Dynamic Bayesian networks: representation, inference and learning".
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from factorgraph import FactorGraph, ModelError
from factorgraph.graph.factor_graph import frozen_graph, thawed
from factorgraph.models.dynamic.filtering import Filter
from factorgraph.models.dynamic.template import Template, TemplateModel
from factorgraph.models.dynamic.unrolling import unrolled
from factorgraph.util.checks import POSITIVE_COUNT, Blame, as_mapping, listing, repeated
from factorgraph.util.labels import Name


class Dynamic(TemplateModel):
    """p(x_0, x_1, ...) proportional to first(x_0) prod_t step(x_{t-1}, x_t).

    `previous` maps each variable of `step` that stands for the past to the one that it is the past
    of, as in {"z_before": "z"}. The latter is in both graphs. Later edits to them change nothing.
    """

    def __init__(self, first: FactorGraph, step: FactorGraph, previous: Mapping[Any, Name]) -> None:
        graphs = frozen_graph(first), frozen_graph(step)
        previous = dict(as_mapping(previous, "previous"))
        super().__init__(Template(*graphs, previous, {}))
        for past, present in previous.items():
            self._check_pair(past, present)
        if len({*previous.values()}) < len(previous):
            raise ModelError(f"previous gives {repeated(previous.values())!r} two pasts")
        if stray := [name for name in previous if name in first.variables]:
            raise ModelError(
                f"{listing(stray)} stands for the past, which the first graph doesn't have; name "
                "its variables as the step names the present ones"
            )

    def _check_pair(self, past: Name, present: Name) -> None:
        first, step, previous, _ = self._template
        places = [("step", step, past), ("step", step, present), ("first", first, present)]
        labels = []
        for title, graph, name in places:
            with Blame(f"previous, in the {title} graph".__str__):
                labels.append(graph.variables.states[graph.variables.find(name)].labels)
        if present in previous:
            raise ModelError(
                f"{present!r} can't be both a past and a present; to look further back, copy the "
                "past into a variable of the present with constraints.equal"
            )
        for (title, _, name), theirs in zip(places[1:], labels[1:], strict=True):
            if theirs != labels[0]:
                raise ModelError(
                    f"{past!r} has the states {listing(labels[0])}, but {name!r} in the {title} "
                    f"graph has {listing(theirs)}; they must be the same, in the same order"
                )

    @property
    def first(self) -> FactorGraph:
        """The graph of the time 0. Editing it changes no model."""
        return thawed(self._template.first)

    @property
    def step(self) -> FactorGraph:
        """The graph that repeats. Editing it changes no model."""
        return thawed(self._template.step)

    def unroll(self, length: int) -> FactorGraph:
        """The graph for the times t = 0 to length - 1, with the variables (name, t).

        Each of the step's factors becomes a tied group, with its name. If the first graph uses
        that name too, its factor is called "name at 0".

        A constraint that is stored as several tables is repeated as "name at 1", "name at 2"...
        """
        POSITIVE_COUNT.check(length=length)
        return unrolled(self._template, int(length))

    def filter(self, *, memory_limit: float | None = None) -> Filter:
        """An exact filter that has seen nothing yet. `memory_limit` is as for `plan`."""
        return Filter(self, memory_limit)

    def _pickled_fields(self) -> tuple[Any, ...]:
        return self.first, self.step, self._template.previous

    def __repr__(self) -> str:
        pasts = len(self._template.previous)
        count = len(self._template.step.visible) - pasts
        return f"Dynamic({count:,} variables a step, {pasts:,} with a past)"
