"""The meter, which counts work and memory where no plan can tell them beforehand."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable

from factorgraph.util import clock
from factorgraph.util.formatting import show_bytes, show_count

OPERATIONS_PER_SECOND = 1e9
"""All work is weighed in operations, so that about this many take a second."""


class Exhausted(Exception):
    """A meter has met a limit. The message says which, and completes "it stopped at ..."."""


class Meter:
    """Searches and planning count operations, and not seconds, so that every run is the same.

    Whenever the operations run out, the next of the `further` limits holds. `advance` is told of
    all that are spent. The clock is read only if there is a `deadline`.
    """

    def __init__(
        self,
        operations: float = math.inf,
        memory: float = math.inf,
        advance: Callable[[float], None] | None = None,
        further: Iterable[float] = (),
        deadline: float = math.inf,
    ) -> None:
        self.limit, self.memory, self.spent = operations, memory, 0.0
        self.held = 0
        """The bytes that were taken, for as long as someone keeps the receipt for them."""
        self.advance, self._further, self._deadline = advance, iter(further), deadline

    def spend(self, operations: float) -> None:
        """Count work that has been done."""
        self.spent += operations
        if self.advance is not None:
            self.advance(operations)

    def check(self) -> None:
        """Raise Exhausted if no further work may be done."""
        if self._deadline < math.inf and clock.now() >= self._deadline:
            raise Exhausted("its time_limit")
        while self.spent > self.limit:
            if (limit := next(self._further, None)) is None:
                raise Exhausted(f"{show_count(self.limit)} operations")
            self.limit = max(self.limit, limit)

    def charge(self, operations: float) -> None:
        """Count work that is about to be done, or raise Exhausted if it may not be."""
        self.spend(operations)
        self.check()

    def check_room(self, needed: float) -> None:
        """Raise Exhausted unless this many bytes in all may be held."""
        if needed > self.memory:
            raise Exhausted(f"{show_bytes(self.memory)} of memory")

    @property
    def room(self) -> float:
        return self.memory - self.held

    def take(self, count: int) -> Receipt:
        """Count bytes that are about to be allocated. This suits nodes that share arrays."""
        self.check_room(self.held + count)
        return Receipt(self, count)


class Receipt:
    """Its bytes go back to the meter when the last reference to it does."""

    __slots__ = ("_count", "_meter")

    def __init__(self, meter: Meter, count: int) -> None:
        self._meter, self._count = meter, count
        meter.held += count

    def __del__(self) -> None:
        self._meter.held -= self._count
