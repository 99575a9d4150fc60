"""The part of a graph that the log weight of some evidence depends on, whatever the fit.

It is found once, with random numbers in the fitted tables. What simplifying can drop there, it
could drop at any numbers, so the part and a plan for it serve every step.
"""

from __future__ import annotations

import dataclasses

import numpy as np

from factorgraph.choice.form import Form
from factorgraph.choice.task import Task
from factorgraph.graph.evidence import Evidence
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.models.learning.counted_graph import CountedGraph, extended
from factorgraph.models.learning.counting import Rows
from factorgraph.planning.part import Part
from factorgraph.planning.question import LOG_Z, Known
from factorgraph.planning.simplification import Simplifier
from factorgraph.util.arrays import Column, Flags, Floats, Ints, offsets, ranges


@dataclasses.dataclass
class Excerpt:
    """A task on a part, whose graph has just the values that stand at `cells` in the whole.

    Its `factors` are fitted, and `constant` is the log weight of the tables that it leaves out.
    """

    task: Task
    cells: Ints
    factors: Ints
    constant: float


class Parts:
    """`frozen` is the graph in the form that engines read, with the random values."""

    def __init__(self, graph: CountedGraph, form: Form, random_values: Floats) -> None:
        self.task = form.task
        self.frozen = frozen = form.frozen.with_values(extended(random_values, form.frozen))
        self._is_fitted = np.isin(np.arange(len(frozen.starts)), graph.factors)
        self._child_edges = (frozen.scopes.ptr[graph.factors] + graph.axes)[graph.axes >= 0]

    def for_row(self, evidence: Evidence) -> Excerpt:
        """It is pruned by the row's values and the graph's zeros. Its task assumes the row."""
        part = self._part(Known.just(evidence))
        return self._excerpt(part, part.evidence(evidence))

    def for_rows(self, rows: Rows) -> tuple[Excerpt, Rows]:
        """For any values of what these rows observe. Also the rows on the part's variables."""
        helpers = len(self.frozen.sizes) - rows.states.shape[1]
        states = np.pad(rows.states, ((0, 0), (0, helpers)), constant_values=-1)
        touched = rows._replace(states=states).touched()
        part = self._part(Known(None, np.zeros_like(touched), touched, np.full(len(touched), -1)))
        soft = {int(part.numbers(np.array(v))): logs for v, logs in rows.log_weights.items()}
        own = rows._replace(states=part.evidence(Evidence(states)).states, log_weights=soft)
        return self._excerpt(part, None), own

    def _part(self, known: Known) -> Part:
        """A variable is not summed out if a fitted table would go with it that may not sum to 1."""
        while True:
            simplifier = Simplifier(self.frozen, known, lenient=True)
            part = simplifier.part(LOG_Z)
            if known.assumed is not None:
                part = simplifier.after_propagating_zeros(part)
            if not (needed := self._summed_too_soon(part)).any():
                return part
            known = known._replace(open=known.open | needed)

    def _summed_too_soon(self, part: Part) -> Flags:
        edges, variables = part.remainder.summed, part.summed
        is_intact = np.logical_and.reduceat(part.alive, self.frozen.offsets[:-1])
        sums_to_1 = np.isin(edges, self._child_edges) & is_intact[variables]
        marks = np.zeros(len(is_intact), bool)
        marks[variables] = self._is_fitted[part.tables.owners[edges]] & ~sums_to_1
        return marks

    def _excerpt(self, part: Part, assumed: Evidence | None) -> Excerpt:
        graph, cells = _compact(part.frozen)
        sliced = np.zeros(len(graph.sizes), bool)
        task = dataclasses.replace(self.task, graph=graph, sliced=sliced, assumed=assumed)
        return Excerpt(task, cells, self._is_fitted[part.factors].nonzero()[0], part.constant)


def _compact(frozen: FrozenGraph) -> tuple[FrozenGraph, Ints]:
    """The graph with only the values that it reads, and where those stood."""
    starts, firsts, which = np.unique(frozen.starts, return_index=True, return_inverse=True)
    sizes = frozen.cells[firsts]
    cells = ranges(starts, sizes)
    store = frozen.factors.sharing(
        starts=Column(offsets(sizes)[which]), values=Column(frozen.values[cells])
    )
    return frozen.like(store), cells
