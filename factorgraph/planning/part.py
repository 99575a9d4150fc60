"""The part of a graph that a question needs, as a small graph of its own.

It copies no table. Where a table ignores an axis, that axis gets a *placeholder*: a nameless
variable that is fixed in one state. Of a graph with the variables 0 to 9, take the tables on (2, 7)
and (4, 7), of which the second ignores 4. Then `variables` is 2, 7, 4, the last a placeholder, and
the part has the scopes (0, 1) and (2, 1).
"""

from __future__ import annotations

import dataclasses
from functools import cached_property
from typing import NamedTuple

import numpy as np

from factorgraph.graph.evidence import NO_WEIGHTS, Evidence
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.kernels.flat_graph import FlatGraph
from factorgraph.kernels.simplification.needless_tables import Remainder
from factorgraph.kernels.simplification.rows import restrict
from factorgraph.planning.graph_tables import tables_of
from factorgraph.planning.pruning import PrunedGraph
from factorgraph.planning.question import Question
from factorgraph.util.arrays import Flags, Ints, Ragged, offsets, places, put_rows


class _Excerpt(NamedTuple):
    frozen: FrozenGraph
    variables: Ints  # the whole's number of each, and then of those that placeholders stand for
    real: int  # how many are no placeholders
    cells: Ints | slice  # where each of its states lies in an array over those of the whole


@dataclasses.dataclass(eq=False)
class Part:
    """What a question needs of the `whole` graph, and what simplifying took away.

    Its own graph, `frozen`, is made only if an engine is to work on it.
    """

    whole: FrozenGraph
    question: Question
    remainder: Remainder
    alive: Flags
    sliced: Flags
    is_complete: bool
    """Whether it has every component, so that its log Z and the constant give the whole's."""
    constant: float
    """The log of what the dropped tables sum to."""
    error: float
    """A bound on the error in log Z, and in the log of any probability."""
    lost: Flags | None
    """The states that went, although the evidence allows them."""
    pruned_by: Evidence | None = None
    """The evidence that allows just the states alive, if that is known."""

    @property
    def tables(self) -> FlatGraph:
        return tables_of(self.whole).tables

    @property
    def summed(self) -> Ints:
        """The variables that were summed out, in that order."""
        return self.whole.scopes.items[self.remainder.summed]

    @property
    def elsewhere(self) -> Flags:
        """The factors of the components that it leaves out."""
        return self.remainder.kept > self.remainder.factors

    @cached_property
    def factors(self) -> Ints:
        return self.remainder.factors.nonzero()[0]

    @property
    def is_whole(self) -> bool:
        left = self.remainder
        return bool(left.variables.all() and left.factors.all() and left.used.all())

    @property
    def has_choice(self) -> bool:
        """Whether any of its variables has several states alive."""
        return bool(self.tables.has_choice(self.alive)[self.remainder.variables].any())

    @property
    def free_edges(self) -> int:
        """How many axes of its tables belong to free variables."""
        return int(self.pruned.free[self.frozen.scopes.items].sum())

    @property
    def frozen(self) -> FrozenGraph:
        return self._excerpt.frozen

    @cached_property
    def _excerpt(self) -> _Excerpt:
        whole, variables = self.whole, self.remainder.variables.nonzero()[0]
        real = len(variables)
        if self.is_whole:
            return _Excerpt(whole, variables, real, slice(None))
        ptr, items = whole.scopes
        ptr, edges = Ragged(ptr, np.arange(len(items))).take(self.factors)
        numbers, ignored = self.numbers(items[edges]), ~self.remainder.used[edges]
        if ignored.any():
            stood_for, which = np.unique(items[edges[ignored]], return_inverse=True)
            numbers[ignored] = real + which
            variables = np.append(variables, stood_for)
        frozen = whole.excerpt(variables, real, self.factors, Ragged(ptr, numbers))
        return _Excerpt(frozen, variables, real, whole.spans(variables))

    @cached_property
    def pruned(self) -> PrunedGraph:
        frozen, variables, real, cells = self._excerpt
        alive, sliced = self.alive[cells].copy(), self.sliced[variables]
        alive[frozen.offsets[real] :], sliced[real:] = False, False
        alive[frozen.offsets[real:-1] + self._placeholder_states] = True
        return PrunedGraph(frozen, alive, sliced)

    @cached_property
    def _placeholder_states(self) -> Ints:
        """A table is the same in all states that are alive, so the first will do."""
        return self._first_alive(self._excerpt.variables[self._excerpt.real :])

    def _first_alive(self, variables: Ints) -> Ints:
        starts = offsets(self.whole.sizes[variables])[:-1]
        living = self.alive[self.whole.spans(variables)].nonzero()[0]
        return living[living.searchsorted(starts)] - starts

    @cached_property
    def relied_on(self) -> Flags:
        """The variables on which further evidence would undo a rule."""
        marks = np.zeros(len(self.sliced), bool)
        if self.question.query == "map" and self.lost is not None:
            marks = np.logical_or.reduceat(self.lost, self.whole.offsets[:-1])
        marks[self.summed] = True
        return marks

    def numbers(self, variables: Ints) -> Ints:
        """The part's numbers for variables of the whole, or -1."""
        return self._place[variables]

    @cached_property
    def _place(self) -> Ints:
        return places(self.remainder.variables.nonzero()[0], len(self.sliced))

    def has(self, subjects: Ints) -> Flags:
        """Which of these subjects it could answer its kind of question about."""
        if self.question.query != "expected_counts":
            return self.remainder.variables[subjects]
        intact = self.remainder.factors.copy()
        intact[self.tables.owners[~self.remainder.used]] = False
        return intact[subjects]

    def allowed_by(self, evidence: Evidence) -> Flags | None:
        """The whole's states alive that the evidence allows; None if some variable has none."""
        if evidence is self.pruned_by:
            return self.alive
        allowed = np.empty_like(self.alive)
        some = restrict(
            self.whole.offsets, evidence.states, evidence.log_weights, self.alive, allowed
        )
        return allowed if some else None

    def evidence(self, whole: Evidence) -> Evidence:
        """The whole's evidence, or rows of it, with weights of zero for the states that went."""
        frozen, variables, real, cells = self._excerpt
        states = whole.states.take(variables, axis=-1)
        states[..., real:] = self._placeholder_states
        weights = NO_WEIGHTS
        if len(whole.log_weights):
            weights = whole.log_weights[..., cells].copy()
            weights[..., frozen.offsets[real] :] = 0.0
        if self.lost is not None:
            weights = (
                weights if len(weights) else np.zeros((*states.shape[:-1], frozen.offsets[-1]))
            )
            weights[..., ~self.pruned.alive] = -np.inf
        return Evidence(states, weights)

    def alive_given(self, own: Flags) -> Flags:
        """The whole's states that are alive, if only these of the part's are."""
        frozen, _, real, cells = self._excerpt
        alive = self.alive.copy()
        end = frozen.offsets[real]
        alive[cells if isinstance(cells, slice) else cells[:end]] = own[:end]
        return alive

    def whole_columns(self, own: Ints) -> Ints:
        """As `whole_states`, for many samples: (variables, samples) of the smallest integers.

        `own` may have no variables, if none of the part's has a choice.
        """
        whole = self.whole
        columns = np.empty((len(whole.sizes), len(own)), whole.state_type)
        everyone = np.arange(len(columns))
        put_rows(columns, everyone, self._first_alive(everyone).astype(columns.dtype)[:, None])
        if own.shape[1]:
            _, variables, real, _ = self._excerpt
            put_rows(columns, variables[:real], own.T[:real])
        return columns

    def whole_states(self, own: Ints) -> Ints:
        """From the part's states, or rows of them. Any other variable gets its first alive."""
        _, variables, real, _ = self._excerpt
        others = (~self.remainder.variables).nonzero()[0]
        states = np.empty((*own.shape[:-1], len(self.sliced)), np.int64)
        states[..., others] = self._first_alive(others)
        states[..., variables[:real]] = own[..., :real]
        return states
