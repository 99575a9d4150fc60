"""The memory of a search whose nodes share arrays."""

from __future__ import annotations

from factorgraph.planning.meter import Meter


class Ledger:
    """Bytes count as `held` for as long as someone keeps the receipt for them."""

    def __init__(self, meter: Meter) -> None:
        self._meter, self.held = meter, 0

    @property
    def room(self) -> float:
        return self._meter.memory - self.held

    def take(self, count: int) -> Receipt:
        """Call before allocating."""
        self._meter.check_room(self.held + count)
        return Receipt(self, count)


class Receipt:
    __slots__ = ("_count", "_ledger")

    def __init__(self, ledger: Ledger, count: int) -> None:
        self._ledger, self._count = ledger, count
        ledger.held += count

    def __del__(self) -> None:
        self._ledger.held -= self._count
