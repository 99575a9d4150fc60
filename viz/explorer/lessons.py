"""Which engines can be stepped through on some findings, and their lessons."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from functools import cached_property

from factorgraph import EngineError, Posterior, TooExpensive
from factorgraph.engines.catalogue import engine_named, names_that_can
from factorgraph.inference.posterior import inquiry_of
from factorgraph.util.formatting import show_bytes
from factorgraph.viz.explorer.lesson import Lesson
from factorgraph.viz.working.plain import Plain

ENGINES = sorted(names_that_can("trace"), key=lambda name: engine_named(name).one_at_a_time)
"""The first that fits is the default. Elimination is last, since it gives only one marginal."""

MOST_PLAIN_CELLS = 2**12
"""A gate or a constraint with no more cells is stepped through as its table."""

_MOST_BYTES = 2**29
_SPLIT = ". A wide factor counts as its pieces here, as an all-different does as its pairs"


class Lessons:
    """For one set of findings, which `infer(graph, engine=...)` applies. `plain` may be refused."""

    def __init__(
        self,
        plain: Callable[[], Plain],
        titles: Mapping[int, str],
        infer: Callable[..., Posterior],
    ) -> None:
        self._plain, self._titles, self._infer = plain, titles, infer
        self._posteriors: dict[str, Posterior] = {}
        self._latest: dict[str, Lesson] = {}

    @cached_property
    def obstacles(self) -> dict[str, str]:
        """For each engine, why it doesn't fit; or nothing, if it does."""
        with warnings.catch_warnings(action="ignore"):  # of options that an engine lacks
            return {name: self._obstacle(name) for name in ENGINES}

    def of(self, engine: str) -> Lesson:
        if engine not in self._latest:
            self._latest = {engine: Lesson(self._plain(), self._posteriors[engine], self._titles)}
        return self._latest[engine]

    def _obstacle(self, engine: str) -> str:
        try:
            self._posteriors[engine] = posterior = self._infer(self._plain().graph, engine=engine)
            size = inquiry_of(posterior).planner.own.checked().peak_bytes
        except TooExpensive as error:
            return str(error.args[0]).removeprefix(f"{engine} ")
        except EngineError as error:  # What follows the ";" is advice for code.
            reason = str(error).partition("; ")[0].removeprefix(f"{engine} ")
            return reason + _SPLIT * bool(self._plain().pieces)
        return (
            f"its tables of {show_bytes(size)} are too large to show" if size > _MOST_BYTES else ""
        )
