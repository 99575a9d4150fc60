"""The search for questions whose sums it bounds: log Z by a deadline, and a marginal MAP."""

from __future__ import annotations

from functools import partial

import numpy as np

from factorgraph.engines.answers import Answer, gap_between, ranked_sums
from factorgraph.engines.search.anytime.log_z import LogZ
from factorgraph.engines.search.anytime.marginal_map import MarginalMap
from factorgraph.engines.search.engine import Search
from factorgraph.graph.evidence import Evidence
from factorgraph.planning.question import Question
from factorgraph.util.arrays import Flags

_MOST_ROUNDING = 1e-6  # of the scores of steep tables, past which no proof is claimed


class BoundingSearch(Search):
    """Its first bounds take about as long as reading the graph, so it gives those at any limit."""

    def excess(self) -> str | None:
        return self.settings.excess(0, 0, self.plan_bytes)

    def serves(self, question: Question) -> bool:
        return question.query == "marginal_map" or question.is_anytime

    def run(self, question: Question, evidence: Evidence) -> Answer:
        return self._bounds(evidence) if question.query == "log_z" else self._best_sums(evidence)

    def _bounds(self, evidence: Evidence) -> Answer:
        counts = self.frozen.has_zeros and not self.frozen.is_steep
        interval = self.pursued(partial(LogZ, self.given(evidence), counts=counts)).interval
        if interval.is_proved:
            return Answer(self.name, interval.upper)
        estimate = interval.estimate
        above, below = gap_between(estimate, interval.upper), gap_between(interval.lower, estimate)
        return Answer(self.name, estimate, gap=above, gap_below=below)

    def _best_sums(self, evidence: Evidence) -> Answer:
        wanted = self.most_ranked(self.question.number)
        make = partial(MarginalMap, self.given(evidence), chosen=self._chosen(), wanted=wanted)
        goal = self.pursued(make)
        leaders = goal.leaders
        scores = np.array([score for score, _ in leaders.ranked])
        rows = np.array([states[: len(self.frozen.sizes)] for _, states in leaders.ranked])
        gap = 0.0 if leaders.is_proved else gap_between(leaders.score, leaders.upper)
        if self.frozen.is_steep and (rounding := goal.rounding) > _MOST_ROUNDING:
            gap += 2 * rounding
        return ranked_sums(self.name, scores, rows, gap)

    def _chosen(self) -> Flags:
        """The late variables, and the selector of each list that they leave no choice in."""
        late, frozen = self.problem.late, self.frozen
        late = np.zeros(len(frozen.sizes), bool) if late is None else late
        lists = frozen.scopes.take(frozen.is_listed.nonzero()[0])
        is_open = (self.problem.pruned.free & ~late)[lists.items]
        return np.append(late, lists.where(is_open).lengths() == 0)
