"""What `factorgraph infer` asks of a posterior, and how its questions share a time limit."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from factorgraph.engines.catalogue import engine_named
from factorgraph.errors import ModelError, TooExpensive, warn
from factorgraph.graph.assignments import Assignment
from factorgraph.graph.table import Table
from factorgraph.inference.bounds import Bounds
from factorgraph.inference.posterior import Posterior
from factorgraph.planning.meter import Exhausted, Meter
from factorgraph.util import clock
from factorgraph.util.labels import Name
from factorgraph.util.progress import checking

T = TypeVar("T")

_LEAST_TURN = 1.0  # seconds, for a question that comes when the time is up


class Answers(NamedTuple):
    """What the command shows. What comes only beside the query is None if it is out of reach."""

    asking: Asking
    engine: str  # the one that answered the task
    best: Assignment | None
    marginals: dict[Name, Table] | None
    errors: dict[Name, Table] | None  # of marginals that were sampled
    log_z: float | None
    bounds: Bounds | None  # with a time limit


class Asking:
    """The `task` is "PR", "MAR", "MAP" or "MMAP", as in the UAI competitions."""

    def __init__(
        self, posterior: Posterior, names: Sequence[Name], task: str, time_limit: float | None
    ) -> None:
        self.posterior, self.names, self.task = posterior, names, task
        self.time_limit, self._start = time_limit, clock.now()

    def answers(self, is_narrow: bool) -> Answers:
        """Bounds take all the time that is left, so the marginals of a few variables come first."""
        posterior, is_timed = self.posterior, self.time_limit is not None
        best = self.best() if self.task in ("MAP", "MMAP") else None
        engines = [] if best is None else [posterior.engine]
        marginals = bounds = errors = None
        if is_timed and not is_narrow:
            bounds = self._bounds_if_in_reach()
        if bounds is not None and not bounds.exact:
            warn("leaving out the marginals, which need more time than log Z does")
        elif is_timed or (self.task == "MAP" and not is_narrow):
            marginals = if_in_reach("the marginals", lambda: self.marginals(is_narrow))
        else:
            marginals = self.marginals(is_narrow)
        if is_timed and is_narrow:
            engines += [posterior.engine] * (marginals is not None)
            bounds = self._bounds_if_in_reach()
        engines.append(posterior.engine)
        if not posterior.exact and marginals and engine_named(engines[0]).can("standard_error"):
            errors = {name: posterior.standard_error(name) for name in self.names}
        if is_timed:
            log_z = bounds.upper if bounds is not None and bounds.exact else None
        else:
            log_z = if_in_reach("log Z", posterior.log_z)
        return Answers(self, engines[0], best, marginals, errors, log_z, bounds)

    def best(self) -> Assignment:
        if self.task == "MAP":
            return self.posterior.map(time_limit=self._time_left())
        return self.posterior.marginal_map(self.names, time_limit=self._time_left())

    def bounds(self) -> Bounds:
        return self.posterior.log_z_bounds(time_limit=self._time_left())

    def marginals(self, is_narrow: bool = False) -> dict[Name, Table]:
        left = self._time_left()
        meter = Meter(deadline=math.inf if left is None else clock.now() + max(left, _LEAST_TURN))
        with contextlib.suppress(Exhausted), checking(meter.check):
            if is_narrow:
                return {name: self.posterior.marginal(name) for name in self.names}
            return dict(self.posterior.marginals().items())
        raise TooExpensive("the marginals were not done by --time-limit")

    def _bounds_if_in_reach(self) -> Bounds | None:
        return self.bounds() if self.task == "MAR" else if_in_reach("log Z", self.bounds)

    def _time_left(self) -> float | None:
        if self.time_limit is None:
            return None
        return max(self._start + self.time_limit - clock.now(), min(self.time_limit, _LEAST_TURN))


def if_in_reach(what: str, query: Callable[[], T]) -> T | None:
    try:
        return query()
    except (TooExpensive, ModelError) as error:  # The second is for costs too large to sum.
        warn(f"leaving out {what}: {error.args[0]}")
        return None
