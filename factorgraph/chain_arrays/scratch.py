"""A few megabytes that one query leaves for the next.

Freed arrays of this size often go back to the system, and to touch their pages afresh can take
longer than a pass over them does.
"""

from __future__ import annotations

import contextlib
import itertools
from collections import deque
from collections.abc import Iterator

from factorgraph.kernels.simd import WIDTH
from factorgraph.util.arrays import Floats, aligned

_LARGEST = 2**20  # entries
_spare: deque[Floats] = deque(maxlen=4)


@contextlib.contextmanager
def borrowed(*counts: int) -> Iterator[list[Floats]]:
    """Uninitialised arrays of these lengths, each starting on a cache line."""
    *starts, total = itertools.accumulate((n + -n % WIDTH for n in counts), initial=0)
    room = _at_least(total)
    yield [room[start : start + n] for start, n in zip(starts, counts, strict=True)]
    if total <= _LARGEST:
        _spare.append(room)


def _at_least(count: int) -> Floats:
    with contextlib.suppress(IndexError):  # Another thread may take the last one at any time.
        if count <= _LARGEST and len(room := _spare.pop()) >= count:
            return room
    return aligned(count)
