"""From a graph and a question to the part that the question needs. Every rule is exact.

1. Where the question sums, drop a table that sums to a constant over a variable which is found
   nowhere else, has no evidence, and is not asked about.
2. Drop an axis that a table ignores.
3. Where the question is local, leave out the components that it doesn't touch.
4. For the MAP alone, drop dominated states.
"""

from __future__ import annotations

import numpy as np

from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.kernels.simplification.dominance import Waiting, drop_dominated
from factorgraph.kernels.simplification.needless_tables import Remainder, simplify
from factorgraph.kernels.simplification.rows import restrict
from factorgraph.planning.graph_tables import tables_of
from factorgraph.planning.part import Part
from factorgraph.planning.pruning import PrunedGraph, allowed_states
from factorgraph.planning.question import Known, Question
from factorgraph.planning.spanning_forest import is_forest
from factorgraph.util.arrays import Flags

_ROWS_PER_CALL = 5_000_000
_MOST_CALLS = 20  # a second or so


class Simplifier:
    """For one graph and what is known of its evidence.

    If it is `lenient`, rule 1 also takes a table that is marked as conditional and whose rows sum
    to 1 only as printed digits do. `factors` may mark the only ones that count.
    """

    def __init__(
        self, frozen: FrozenGraph, known: Known, lenient: bool, factors: Flags | None = None
    ) -> None:
        self.frozen, self.known = frozen, known
        self.lenient, self._factors = lenient, factors
        self._unknown = self._pinned = known.sliced | known.open
        self._allowed = everything = np.ones(frozen.offsets[-1], bool)
        self._pruned_by = assumed = known.assumed
        if assumed is not None:
            self._allowed = np.empty_like(everything)
            if not restrict(frozen.offsets, *assumed[:2], everything, self._allowed):
                self._allowed, self._pruned_by = allowed_states(frozen, assumed), None
            if len(assumed.log_weights):
                self._pinned = self._unknown | assumed.weighted(frozen)

    def part(self, question: Question, alive: Flags | None = None) -> Part:
        """`alive` has the states that count, if more is known than the evidence says."""
        frozen, sliced = self.frozen, self.known.sliced
        tables, sums, conditional, none = tables_of(frozen)
        rounded = conditional if self.lenient else none
        alive = self._allowed if alive is None else alive
        query, subjects = question.query, question.subjects
        if query == "map":
            alive = self._undominated(alive)
        is_local = question.is_narrow(frozen)
        count, factors = len(sliced), len(tables.starts)
        left = Remainder(
            kept=np.ones(factors, bool) if self._factors is None else self._factors.copy(),
            used=np.empty(len(tables.items), bool),
            summed=np.empty(count, np.int64),
            variables=np.empty(count, bool),
            factors=np.empty(factors, bool),
        )
        asked = subjects, query == "expected_counts", question.sums, is_local
        work = np.empty((4, count + 64), np.int64)
        dropped, constant, error = simplify(
            tables, sums, alive, self._pinned, sliced, rounded, asked, left, work
        )
        left = left._replace(summed=left.summed[:dropped])
        lost = None if alive is self._allowed else self._allowed & ~alive
        by = self._pruned_by if lost is None else None
        return Part(frozen, question, left, alive, sliced, not is_local, constant, error, lost, by)

    def everything(self, question: Question) -> Part:
        """With no rule applied, for an engine that would gain less than the rules cost."""
        frozen, sliced = self.frozen, self.known.sliced
        factors, edges = np.ones(len(frozen.starts), bool), np.ones(len(frozen.scopes.items), bool)
        left = Remainder(factors, edges, np.empty(0, np.int64), np.ones_like(sliced), factors)
        return Part(frozen, question, left, self._allowed, sliced, True, 0.0, 0.0, None)

    def after_propagating_zeros(self, part: Part) -> Part:
        """A variable that zeros leave with one state cuts the graph, as an observed one does."""
        while True:
            pruned = part.pruned.arc_consistent()
            if pruned.free.sum() == part.pruned.free.sum():
                return part
            part = self.part(part.question, part.alive_given(pruned.alive))

    def _undominated(self, alive: Flags) -> Flags:
        """Evidence to come could favour any state, so its variables keep them all."""
        frozen, assumed = self.frozen, self.known.assumed
        weights = np.zeros(len(alive))
        if assumed is not None and len(assumed.log_weights):
            weights = assumed.log_weights
        keeps_all = self._unknown.copy()
        keeps_all[frozen.variables_of_lists] = True
        candidates = (~keeps_all).nonzero()[0]
        idle = np.zeros(len(frozen.sizes), bool)
        waiting = Waiting(candidates, np.array([0, len(candidates)]), idle)
        room = np.empty(frozen.sizes.max(initial=0)), np.empty(64, np.int64)
        tables, left = tables_of(frozen).tables, alive.copy()
        for call in range(_MOST_CALLS):
            drop_dominated(tables, weights, left, waiting, _ROWS_PER_CALL, *room)
            if waiting.ends[0] == waiting.ends[1]:
                break
            if call == 0 and is_forest(PrunedGraph(frozen, alive, self.known.sliced)):
                break  # max-product costs less than going on would
        return left
