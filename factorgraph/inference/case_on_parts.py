"""The queries of a `Case`, put to the parts of a graph and answered in terms of the whole."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from factorgraph.engines.answers import Beliefs, Best, Request
from factorgraph.errors import warn
from factorgraph.graph.evidence import NO_WEIGHTS, Evidence
from factorgraph.graph.helper_variables import with_determined
from factorgraph.inference.case import Case
from factorgraph.inference.left_out import is_possible_elsewhere
from factorgraph.inference.trace import Step
from factorgraph.kernels.simplification.ancestral import draw_summed
from factorgraph.planning.part import Part
from factorgraph.util.arrays import Floats, Ints
from factorgraph.util.magnitudes import ROUNDING
from factorgraph.util.progress import Progress

if TYPE_CHECKING:
    from factorgraph.inference.routes import DirectRoute, PartsRoute

_DRAWS_PER_CALL = 500_000


class CaseOnParts:
    """It answers only what its route was planned for. A log Z that no part has is NaN."""

    rounds = False

    def __init__(self, route: PartsRoute, evidence: Evidence) -> None:
        self._route, self._evidence = route, evidence
        self._part = route.parts[0]  # the only one, unless the question is divisible
        self._allowed = self._part.allowed_by(evidence)

    def _cases(self) -> Iterator[tuple[Part, Case]]:
        with Progress("parts", len(self._route.parts)) as progress:
            for part, precision in progress.each(self._route.solvers()):
                case = Case(precision, part.evidence(self._evidence))
                if case.rounds:
                    self.rounds = True
                    warn(ROUNDING)
                yield part, case

    @cached_property
    def _case(self) -> Case:
        ((_, case),) = self._cases()
        return case

    def _beliefs(self, log_z: float, values: Floats, converged: bool) -> Beliefs:
        """`log_z` is -inf if any part's is."""
        part, settings = self._part, self._route.settings
        if log_z == -np.inf or not is_possible_elsewhere(part, self._allowed, settings):
            return Beliefs(-np.inf, 0 * values)
        return Beliefs(log_z + part.constant if part.is_complete else np.nan, values, converged)

    def log_z(self) -> Beliefs:
        log_z, _, converged = self._case.log_z()
        return self._beliefs(log_z, NO_WEIGHTS, converged)

    def marginals(self, variables: Ints | None) -> tuple[Beliefs, Ints | None]:
        """Those of all its subjects, whichever are asked for."""
        subjects = self._route.subjects
        everything = len(subjects) == len(self._part.whole.visible)
        return self._beliefs(*self._marginals()), None if everything else subjects

    def _marginals(self) -> Beliefs:
        whole = self._part.whole
        flat, log_z, converged = np.zeros(whole.offsets[-1]), np.inf, True
        for part, case in self._cases():
            subjects = part.numbers(part.question.subjects)
            beliefs, _ = case.marginals(subjects)
            if part.is_whole and len(subjects) == len(whole.visible):
                return beliefs
            flat[whole.spans(part.question.subjects)] = beliefs.values[part.frozen.spans(subjects)]
            log_z, converged = min(log_z, beliefs.log_z), converged and beliefs.converged
        return Beliefs(log_z, flat, converged)

    def expected_counts(self, request: Request) -> Beliefs:
        total, log_z, converged = np.zeros(request.size), np.inf, True
        for part, case in self._cases():
            beliefs = case.expected_counts(request_within(part, request))
            total += beliefs.values
            log_z, converged = min(log_z, beliefs.log_z), converged and beliefs.converged
        return self._beliefs(log_z, total, converged)

    def joint(self, variables: Ints) -> Beliefs:
        return self._beliefs(*self._case.joint(self._part.numbers(variables)))

    def map(self, deadline: float = np.inf) -> Best:
        best = self._case.map(deadline)
        if best.states is None or self._part.is_whole:
            return best
        return best._replace(states=self._part.whole_states(best.states))

    def marginal_map(self, variables: Ints) -> tuple[float, Ints]:
        part = self._part
        chosen = np.isin(np.arange(len(part.whole.sizes)), variables)
        late = with_determined(part.whole.factors, chosen, self._evidence.states >= 0)
        determined = part.numbers(late.nonzero()[0])
        score, states = self._case.marginal_map(
            part.numbers(variables), determined[determined >= 0]
        )
        return score + part.constant, part.whole_states(states)

    def top_k(self, k: int) -> list[Ints]:
        return list(map(self._part.whole_states, self._case.top_k(k)))

    def sample(self, count: int, rng: np.random.Generator) -> Ints:
        """The part first, and then each variable that was summed out, from the table that went."""
        part, whole = self._part, self._part.whole
        drawn, summed = self._case.sample(count, rng), part.remainder.summed
        samples = np.empty((count, len(whole.sizes)), whole.state_type)
        rows = max(1, _DRAWS_PER_CALL // (int(whole.offsets[-1]) + 1))
        room = np.empty(whole.sizes.max(initial=0))
        with Progress("sampling", count) as progress:
            for first in progress.each(range(0, count, rows), rows):
                states = part.whole_states(drawn[first : first + rows])
                chance = rng.random((len(summed), len(states)))
                draw_summed(part.tables, summed, part.alive, chance, states, room)
                samples[first : first + rows] = states
        return samples

    def trace(self) -> list[Step]:
        return [step for _, case in self._cases() for step in case.trace()]


class DirectCase(CaseOnParts):
    """Log Z and marginals on a small part, with no engine."""

    _route: DirectRoute

    def log_z(self) -> Beliefs:
        return self._beliefs(self._marginals().log_z, NO_WEIGHTS, True)

    def _marginals(self) -> Beliefs:
        if self._allowed is None:
            return Beliefs(-np.inf, np.zeros(len(self._part.alive)))
        return Beliefs(*self._route.direct.run(self._allowed, self._evidence.log_weights))


def request_within(part: Part, request: Request) -> Request:
    """For those of the factors that are the part's subjects."""
    ours = np.isin(request.factors, part.question.subjects)
    factors = part.factors.searchsorted(request.factors[ours])
    return Request(factors, request.targets[ours], request.size)
