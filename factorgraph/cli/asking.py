"""What `factorgraph infer` asks of a posterior, and how its questions share a time limit."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from factorgraph.engines.catalogue import engine_named
from factorgraph.errors import ModelError, TooExpensive, warn
from factorgraph.graph.assignments import Assignment
from factorgraph.graph.table import Table
from factorgraph.inference.bounds import Bounds
from factorgraph.inference.posterior import Posterior
from factorgraph.util import clock
from factorgraph.util.labels import Name
from factorgraph.util.progress import by_deadline

T = TypeVar("T")
Tables = dict[Name, Table]

_LEAST_TURN = 1.0  # seconds, for a question that comes when the time is up


class Answers(NamedTuple):
    """What the command shows. What comes only beside the query is None if it is out of reach."""

    asking: Asking
    engine: str  # the one that answered the task
    best: Assignment | None
    marginals: Tables | None
    errors: Tables | None  # of marginals that were sampled
    log_z: float | None
    bounds: Bounds | None  # with a time limit


class Asking:
    """The `task` is "PR", "MAR", "MAP" or "MMAP", as in the UAI competitions."""

    _engine: str | None = None  # that gave the assignment, or else the marginals

    def __init__(
        self, posterior: Posterior, names: Sequence[Name], task: str, time_limit: float | None
    ) -> None:
        self.posterior, self.names, self.task = posterior, names, task
        self.time_limit, self._start = time_limit, clock.now()

    def answers(self, is_narrow: bool) -> Answers:
        posterior, bounds, log_z = self.posterior, None, None
        best = self.best() if self.task in ("MAP", "MMAP") else None
        if self.time_limit is not None:
            marginals, bounds = self._marginals_and_bounds(is_narrow)
            log_z = bounds.upper if bounds is not None and bounds.exact else None
        else:
            is_extra = self.task == "MAP" and not is_narrow
            marginals = self._marginals_if_in_reach() if is_extra else self.marginals(is_narrow)
            log_z = if_in_reach("log Z", posterior.log_z)
        engine, errors = self._engine or posterior.engine, None
        if not posterior.exact and marginals and engine_named(engine).can("standard_error"):
            errors = {name: posterior.standard_error(name) for name in self.names}
        return Answers(self, engine, best, marginals, errors, log_z, bounds)

    def _marginals_and_bounds(self, is_narrow: bool) -> tuple[Tables | None, Bounds | None]:
        """Bounds take all the time that is left, so the marginals of a few variables come first."""
        marginals = self._marginals_if_in_reach(is_narrow) if is_narrow else None
        has_more = marginals is not None or self.task != "MAR"
        bounds = if_in_reach("log Z", self.bounds) if has_more else self.bounds()
        if is_narrow:
            return marginals, bounds
        if bounds is None or bounds.exact:
            return self._marginals_if_in_reach(), bounds
        warn("leaving out the marginals, which need more time than log Z does")
        return None, bounds

    def best(self) -> Assignment:
        if self.task == "MAP":
            best = self.posterior.map(time_limit=self._time_left())
        else:
            best = self.posterior.marginal_map(self.names, time_limit=self._time_left())
        self._engine = self.posterior.engine
        return best

    def bounds(self) -> Bounds:
        return self.posterior.log_z_bounds(time_limit=self._time_left())

    def marginals(self, is_narrow: bool = False) -> Tables:
        def ask() -> Tables:
            if is_narrow:
                return {name: self.posterior.marginal(name) for name in self.names}
            return dict(self.posterior.marginals().items())

        left = self._time_left()
        found = ask() if left is None else by_deadline(clock.now() + max(left, _LEAST_TURN), ask)
        if found is None:
            raise TooExpensive("the marginals were not done by --time-limit")
        self._engine = self._engine or self.posterior.engine
        return found

    def _marginals_if_in_reach(self, is_narrow: bool = False) -> Tables | None:
        return if_in_reach("the marginals", lambda: self.marginals(is_narrow))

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
