"""Engines whose cost is counted as they run, since no plan can tell it."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterable, Iterator

from factorgraph.engines.base import Engine
from factorgraph.errors import TooExpensive
from factorgraph.planning.meter import Exhausted, Meter
from factorgraph.planning.problem import Problem
from factorgraph.util.arrays import Ragged
from factorgraph.util.progress import Progress

Patience = Callable[[float], Iterable[float]]
"""From a deadline, or inf, to the rising limits on a query's operations.

Each is asked for only once the one before has run out, so it may take work to find.
"""


class MeteredEngine(Engine):
    """`operations` is what it takes to begin. `width` is that of its largest factor."""

    is_metered = True

    def __init__(self, problem: Problem, patience: Patience = lambda _: [math.inf]) -> None:
        super().__init__(problem)
        self.order, self.patience = problem.pruned.variables, patience

    @property
    def width(self) -> int:  # type: ignore[override]
        return int(self.cliques().lengths().max(initial=1)) - 1

    def cliques(self) -> Ragged:
        return self.problem.pruned.couplings_and_lone_variables()

    @contextlib.contextmanager
    def metered(self, deadline: float = math.inf, patient: bool = False) -> Iterator[Meter]:
        """A meter for one query; it raises TooExpensive. A `patient` one has all of the limit."""
        most, room = self.settings.work_limit, self.settings.room_beside(self.plan_bytes)
        limits = (min(limit, most) for limit in ([most] if patient else self.patience(deadline)))
        try:
            with Progress(f"{self.name}, up to work_limit", most) as progress:
                yield Meter(0.0, room, progress.advance, limits, deadline)
        except Exhausted as limit:
            raise TooExpensive(
                f"{self.name} stopped with no answer at {limit}; observe more variables, or raise "
                "the limit"
            ) from limit
