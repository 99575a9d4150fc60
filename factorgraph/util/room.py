"""The one limit on the size of a model that a call may build, checked before it allocates."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sized
from itertools import islice
from typing import TypeVar

from factorgraph.errors import TooExpensive
from factorgraph.util.formatting import show_bytes, show_count

T = TypeVar("T")

MOST_BYTES = 16 * 2**30
_SMALL = 2**24  # bytes, which are granted without asking the system
_AT_ONCE = 2**16  # items, of an iterable with no length

# The bytes that each takes at the peak of building. A named variable needs a name and an index
# entry. An edge is a variable's place in a factor's scope. A state takes room only in inference.
_BYTES = {"variables": 200, "factors": 24, "edges": 24, "cells": 16, "states": 8, "items": 100}


def check_room(what: str, advice: str = "", **counts: float) -> None:
    """Refuse to build so many of these: `check_room("this grid", variables=n, edges=5 * n)`."""
    needed = 0
    for unit, count in counts.items():
        needed += _BYTES[unit] * int(count)
    if needed > _SMALL and needed > (limit := _limit()):
        most = max(counts, key=lambda unit: _BYTES[unit] * int(counts[unit]))
        count, needed = min(int(counts[most]), 10**300), min(needed, 10**300)
        raise TooExpensive(
            f"{what} would have {show_count(count)} {most} and take about {show_bytes(needed)}, "
            f"past the limit of {show_bytes(limit)} on what one call may build{advice}"
        )


def length_of(values: Sized) -> int:
    """Unlike `len`, it takes a range of any length."""
    if isinstance(values, range):
        return max(0, -((values.start - values.stop) // values.step))
    return len(values)


def bounded_list(values: Iterable[T], what: str) -> list[T]:
    """`list(values)`, unless they are too many, as those of an endless generator are."""
    if isinstance(values, Sized):
        check_room(what, items=length_of(values))
        return list(values)
    listed: list[T] = []
    rest = iter(values)
    while more := list(islice(rest, _AT_ONCE)):
        listed += more
        check_room(what, items=len(listed))
    return listed


def _limit() -> int:
    """It is lower in a process whose address space is capped, as by `ulimit -v`."""
    if sys.platform == "win32":
        return MOST_BYTES
    import resource

    cap = resource.getrlimit(resource.RLIMIT_AS)[0]
    return MOST_BYTES if cap == resource.RLIM_INFINITY else min(cap, MOST_BYTES)
