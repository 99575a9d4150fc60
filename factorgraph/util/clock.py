"""The clock of time limits. It stands still while a kernel is loaded or compiled."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator

# The seconds of all earlier stops, and when the present one began. They are one value, so that
# another thread never reads one without the other.
_stops: tuple[float, float | None] = 0.0, None


def now() -> float:
    """Seconds since an arbitrary start."""
    lost, since = _stops
    return (time.monotonic() if since is None else since) - lost


@contextlib.contextmanager
def stopped() -> Iterator[None]:
    """Stop the clock for all threads. The caller holds a lock, so that no two stops overlap."""
    global _stops
    lost, since = _stops[0], time.monotonic()
    try:
        _stops = lost, since
        yield
    finally:
        _stops = lost + time.monotonic() - since, None
