"""The values of solved components, found by keys of 128 bits.

A key is the sum of a hash of each possible state, and of each table with its residual, so it can
follow changes without a look at the rest (Zobrist hashing). If the hashes are as good as random,
two different components share a key with probability 2**-128.

Entries form a stack, so that the newest can be taken back.
"""

from __future__ import annotations

from typing import Annotated

import numpy as np

from factorgraph.kernels.counting.state import ENTRY, NONE, CountState
from factorgraph.kernels.jit import inlined, kernel
from factorgraph.util.arrays import Ints, Records

_NO_RESIDUAL = 1  # an address that none has


@inlined
def scrambled(word: int) -> int:
    """The finaliser of SplitMix64, on signed words."""
    x = np.int64(word)
    x = (x ^ (x >> 30 & (1 << 34) - 1)) * -0x40A7B892E31B1A47
    x = (x ^ (x >> 27 & (1 << 37) - 1)) * -0x6B2FB644ECCEEE15
    return x ^ (x >> 31 & (1 << 33) - 1)  # type: ignore[return-value]


@inlined
def table_key(table: int, residual: int) -> tuple[int, int]:
    word = np.int64(residual) << 31 | table
    return scrambled(word + 0x1E3779B97F4A7C15), scrambled(word * 0x2545F4914F6CDD1D)  # type: ignore[arg-type]


@inlined
def state_key(state: int) -> tuple[int, int]:
    return table_key(state, _NO_RESIDUAL)


@inlined
def look_up(entries: Records, buckets: Ints, low: int, high: int) -> int:
    e: int = buckets[low & len(buckets) - 1]
    while e != NONE and (entries[e].low != low or entries[e].high != high):
        e = entries[e].next
    return e


@inlined
def store(s: CountState, low: int, high: int, value: float, last_branch: int) -> int:
    e: int = s.at.entries
    s.at.entries += 1
    entry, bucket = s.entries[e], low & len(s.buckets) - 1
    entry.low, entry.high, entry.value, entry.last_branch = low, high, value, last_branch
    entry.next = s.buckets[bucket]
    s.buckets[bucket] = e
    return e


@inlined
def take_back(s: CountState, height: int) -> None:
    while s.at.entries > height:
        s.at.entries -= 1
        entry = s.entries[s.at.entries]
        s.buckets[entry.low & len(s.buckets) - 1] = entry.next


@kernel
def link(entries: Annotated[Records, ENTRY], buckets: Ints, first: int, end: int) -> None:
    """Put these entries in their buckets, which must hold all earlier ones and no later."""
    for e in range(first, end):
        bucket = entries[e].low & len(buckets) - 1
        entries[e].next = buckets[bucket]
        buckets[bucket] = e
