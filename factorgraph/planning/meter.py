"""The cost of a search, which is counted as it runs."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable

from factorgraph.util import clock
from factorgraph.util.formatting import show_bytes, show_count


class Exhausted(Exception):
    """A search has met a limit. The message says which, and completes "it stopped at ..."."""


class Meter:
    """Operations are weighed so that about a billion take a second, as those of tables do.

    Whenever they run out, the next of the `further` limits holds. `advance` is told of all that are
    spent. The clock is read only if there is a `deadline`.
    """

    def __init__(
        self,
        operations: float,
        memory: float,
        advance: Callable[[float], None] | None = None,
        further: Iterable[float] = (),
        deadline: float = math.inf,
    ) -> None:
        self.limit, self.memory, self.spent = operations, memory, 0.0
        self._advance, self._further, self._deadline = advance, iter(further), deadline

    def spend(self, operations: float) -> None:
        self.spent += operations
        if self._advance is not None:
            self._advance(operations)

    def check(self) -> None:
        """Call before each further piece of work."""
        if self._deadline < math.inf and clock.now() >= self._deadline:
            raise Exhausted("its time_limit")
        while self.spent > self.limit:
            if (limit := next(self._further, None)) is None:
                raise Exhausted(f"{show_count(self.limit)} operations")
            self.limit = max(self.limit, limit)

    def check_room(self, needed: float) -> None:
        """`needed` is all that the search would then hold, in bytes."""
        if needed > self.memory:
            raise Exhausted(f"{show_bytes(self.memory)} of memory")
