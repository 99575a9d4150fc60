"""Exact online filtering, by the interface algorithm.

All that the past says about the future is the joint belief about the variables that have a past. It
is kept as logs, so a state that becomes very unlikely can still come back.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from factorgraph import EvidenceError, ImpossibleEvidence, ModelError, Table
from factorgraph._pickling import Picklable
from factorgraph.engines.catalogue import as_settings
from factorgraph.errors import UnknownKey
from factorgraph.graph.assignments import ByName
from factorgraph.graph.evidence import Evidence, as_evidence
from factorgraph.graph.marginals import marginal_lines
from factorgraph.models.dynamic.template import TemplateModel, template_of
from factorgraph.models.dynamic.time_slice import KeptSteps, TimeSlice
from factorgraph.util.arrays import Floats
from factorgraph.util.checks import COUNT, listing
from factorgraph.util.formatting import MOST_SHOWN
from factorgraph.util.labels import Label, Name
from factorgraph.util.levelling import check_depth
from factorgraph.util.progress import Progress


class _Now(NamedTuple):
    """All that a filter remembers. Beliefs are flat log tables with a peak of 0."""

    steps: int
    before: Floats
    evidence: Evidence
    belief: Floats
    log_peak: float  # what the belief was divided by, in all
    rounding: float  # the part of that which its float has lost


class Filter(Picklable):
    """The present, given the evidence so far. Make one with `Dynamic.filter`.

    Its answers are those of the last slice of `unroll(steps)`.
    """

    def __init__(self, model: TemplateModel, memory_limit: float | None) -> None:
        settings = as_settings({} if memory_limit is None else {"memory_limit": memory_limit})
        first, step, previous, planned = template_of(model)
        if memory_limit not in planned:
            past, present = list(previous), list(previous.values())
            built = KeptSteps()
            planned[memory_limit] = (
                TimeSlice(first, [], present, settings, built),
                TimeSlice(step, past, present, settings, built),
            )
        self._model, self._memory_limit, self._previous = model, memory_limit, previous
        self._slices: tuple[TimeSlice, TimeSlice] = planned[memory_limit]
        self._now = _Now(
            0, np.zeros(1), as_evidence(self._slices[0].frozen, None), np.zeros(1), 0.0, 0.0
        )

    @property
    def steps(self) -> int:
        """How many updates it has had. The present is the time `steps - 1`."""
        return self._now.steps

    def update(
        self,
        evidence: Mapping[Any, Label] | None = None,
        *,
        likelihoods: Mapping[Any, Any] | None = None,
    ) -> None:
        """Move on to the next time, and observe it as `infer` would. The first call is for t = 0.

        If it raises, as it does for impossible evidence, the filter stays where it was.
        """
        now = self._now
        time_slice = self._slices[now.steps > 0]
        given = as_evidence(time_slice.frozen, evidence, likelihoods)
        if time_slice.past:
            self._check_present(evidence, likelihoods)
        if not now.steps:  # The first belief may be large, and is of no use if no step can follow.
            self._slices[1].check_some_update_fits()
        belief, level = time_slice.joint(time_slice.present, now.belief, given)
        peak = float(belief.max())
        if peak == -math.inf:
            raise _impossible(time_slice, given)
        check_depth(abs(peak))
        total = now.log_peak + (level + peak)
        lost = math.fsum((now.log_peak, level, peak, -total, now.rounding))
        self._now = _Now(now.steps + 1, now.belief, given, belief - peak, total, lost)

    def _check_present(self, *mappings: Mapping[Any, Any] | None) -> None:
        previous = self._previous
        for mapping in mappings:
            if mapping is not None and not previous.keys().isdisjoint(mapping.keys()):
                past = [name for name in previous if name in mapping]
                raise EvidenceError(
                    f"{listing(past)} stands for the past; observe {previous[past[0]]!r} in the "
                    "update for that time"
                )

    def log_z(self) -> float:
        """The log of the total weight so far: for a Bayesian network, log p(all the evidence)."""
        now = self._now
        return now.log_peak + (now.rounding + math.log(np.exp(now.belief).sum()))

    def marginal(self, name: Name) -> Table:
        """p(name now | the evidence so far)."""
        now, time_slice = self._now, self._present()
        store = time_slice.frozen.variables
        v = store.find(name, UnknownKey)
        if v in time_slice.past:
            raise UnknownKey(f"{name!r} stands for the past; a filter knows only the present")
        if v in time_slice.present:
            sizes = time_slice.frozen.sizes[list(time_slice.present)]
            before = int(sizes[: time_slice.present.index(v)].prod())
            weights = np.exp(now.belief).reshape(before, store.states[v].size, -1).sum(axis=(0, 2))
        else:
            logs, _ = time_slice.joint((v,), now.before, now.evidence)
            weights = np.exp(logs - logs.max())
        return Table((store.names[v],), (store.states[v],), weights / weights.sum())

    def marginals(self) -> Forecast:
        """Name -> Table for every variable of the present."""
        return Forecast(copy.copy(self))

    def predict(self, steps: int = 1) -> Forecast:
        """The marginals after so many more steps without evidence. The filter stays where it is."""
        COUNT.check(steps=steps)
        ahead = copy.copy(self)
        with Progress("predicting", steps) as progress:
            for _ in progress.each(range(steps)):
                ahead.update()
        return Forecast(ahead)

    def _present(self) -> TimeSlice:
        if not self.steps:
            raise ModelError("this filter has no present yet: call update() first, or predict(1)")
        return self._slices[self.steps > 1]

    def _names(self) -> dict[Name, int]:
        index = self._present().frozen.variables.index
        return {name: v for name, v in index.items() if name not in self._previous}

    def _pickled_fields(self) -> tuple[Any, ...]:
        steps, before, evidence, *rest = self._now
        evidence = evidence.on(self._slices[steps > 1].frozen.source)
        return self._model, self._memory_limit, steps, before, tuple(evidence), *rest

    def _set_pickled_fields(self, *fields: Any) -> None:
        Filter.__init__(self, *fields[:2])
        now = _Now(*fields[2:])
        frozen = self._slices[now.steps > 1].frozen
        self._now = now._replace(evidence=Evidence(*now.evidence).on(frozen))

    def __repr__(self) -> str:
        return f"Filter({self.steps:,} steps, log Z = {self.log_z():.6g})"


class Forecast(ByName):
    """Name -> Table at one time. Each is worked out when it is read."""

    def __init__(self, at: Filter) -> None:
        super().__init__(at._names())
        self._filter = at

    def _pickled_fields(self) -> tuple[Any, ...]:
        return (self._filter,)

    def __getitem__(self, name: Name) -> Table:
        return self._filter.marginal(name)

    marginal = __getitem__

    def __repr__(self) -> str:
        return marginal_lines(self, MOST_SHOWN)


def _impossible(time_slice: TimeSlice, evidence: Evidence) -> ImpossibleEvidence:
    """All of this step's evidence is named, since the earlier steps' is gone."""
    frozen = time_slice.frozen
    conflict: dict[Name, Any] = frozen.labels_of(evidence.states)
    for v in evidence.weighted(frozen).nonzero()[0].tolist():
        conflict.setdefault(
            frozen.variables.names[v], np.exp(evidence.log_weights[frozen.span(v)]).tolist()
        )
    return _AfterEarlierSteps(lambda brief: (conflict, True))


class _AfterEarlierSteps(ImpossibleEvidence):
    def __str__(self) -> str:
        shown = ", ".join(f"{name} = {value}" for name, value in self.conflict.items())
        return f"the model and the steps so far rule out {shown or 'any further step'}"
