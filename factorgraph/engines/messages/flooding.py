"""An order for a flooding sweep that goes through memory once.

In such a sweep all variables send, and then all factors. The messages are the same if each factor
sends soon after its last variable has, while what they sent is still in the cache. A message to a
factor is then soon done with, so those of one thread take turns in a small ring.
"""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from factorgraph.kernels.factor_messages.net import Net
from factorgraph.kernels.ragged import grouped
from factorgraph.util.arrays import Ints, offsets

_STRETCH = 32  # variables that send in a row; like nodes go faster together
_WORTH_THREADS = 100_000  # numbers in the messages


class Flooding(NamedTuple):
    """The nodes of each run go in order, and runs side by side. The factors `between` go last."""

    net: Net
    runs: list[Ints]
    between: list[Ints]


def flooding(net: Net, threads: int) -> Flooding:
    """The factors must be in the order of their last variables. Each thread gets a run of those."""
    (ptr, items), count = net.scopes, len(net.offsets) - 1
    earliest, latest, starts = items[ptr[:-1]], items[ptr[1:] - 1], net.message_ptr[ptr]
    edges = np.linspace(0, count, threads + 1).astype(np.int64)
    runs, rooms, top = [], np.empty(len(latest), np.int64), 0
    inside = edges.searchsorted(earliest, "right") == edges.searchsorted(latest, "right")
    for first, end in pairwise(edges):
        factors = (inside & (first <= latest) & (latest < end)).nonzero()[0]
        turns = np.minimum(latest[factors] | (_STRETCH - 1), end - 1)  # the variable before each
        places = turns + 1 - first
        runs.append(np.insert(np.arange(first, end), places, -1 - factors))
        oldest = turns.searchsorted(earliest[factors])
        ring, size = _ring(np.diff(starts)[factors], oldest)
        rooms[factors], top = top + ring, top + size
    others = (~inside).nonzero()[0]
    ends = top + offsets(np.diff(starts)[others])
    rooms[others] = ends[:-1]
    parts = threads if ends[-1] - top > _WORTH_THREADS else 1
    between = np.array_split(-1 - others, parts) if len(others) else []
    if 2 * ends[-1] > starts[-1]:
        return Flooding(net, runs, between)
    inbox = net.message_ptr[:-1] + (rooms - starts[:-1]).repeat(np.diff(ptr))
    return Flooding(
        net._replace(inbox=inbox, outbox=grouped(items, inbox, count).items), runs, between
    )


def _ring(widths: Ints, oldest: Ints) -> tuple[Ints, int]:
    """Rooms for factors that send in turn, and their total size.

    When factor i gets its first message, those before `oldest[i]` are done. A room may run on past
    the end of the ring: widths of 4, 4, 4, 4 in a ring of 10 get 0, 4, 8, 2, in a total of 14.
    """
    ends = offsets(widths)
    size = int((ends[1:] - ends[oldest]).max(initial=1))
    return ends[:-1] % size, size + int(widths.max(initial=0))
