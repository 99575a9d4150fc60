"""Linear-time grouping of integers and of ragged rows."""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.jit import inlined, kernel
from factorgraph.kernels.simd import prefetch
from factorgraph.util.arrays import Ints, Ragged

_AHEAD = 16  # rows
_HALF = 0x7FFFFFFF


def grouped(keys: Ints, values: Ints, count: int) -> Ragged:
    """Row k holds, in order, the values whose key is k."""
    ptr, items = np.zeros(count + 2, np.int64), np.empty_like(values)
    _deal(keys, values, ptr, items)
    return Ragged(ptr[:-1], items)


def transposed(rows: Ragged, count: int) -> Ragged:
    """Row i holds, in order, the rows in which the item i occurs."""
    return grouped(rows.items, rows.owners(), count)


def each_sorted(rows: Ragged) -> Ragged:
    """The same rows, which must be short, each in rising order."""
    items = rows.items.copy()
    return Ragged(rows.ptr, items) if _sort_rows(rows.ptr, items) else rows


def distinct(rows: Ragged) -> tuple[Ints, Ints]:
    """The first row of each distinct content, and for every row its place in that list."""
    slots = np.full(1 << (2 * rows.size).bit_length(), -1, np.int64)
    firsts, inverse = np.empty(rows.size, np.int64), np.empty(rows.size, np.int64)
    return firsts[: _distinct(rows.ptr, rows.items, slots, firsts, inverse)], inverse


@kernel
def _deal(keys: Ints, values: Ints, ptr: Ints, items: Ints) -> None:
    """A counting sort. `ptr[k + 1]` is first the start of row k, and moves on to its end."""
    for i in range(len(keys)):
        ptr[keys[i] + 2] += 1
    for k in range(2, len(ptr)):
        ptr[k] += ptr[k - 1]
    for i in range(len(keys)):
        items[ptr[keys[i] + 1]] = values[i]
        ptr[keys[i] + 1] += 1


@kernel
def _sort_rows(ptr: Ints, items: Ints) -> bool:
    """Insertion sort. Returns whether anything moved."""
    moved = False
    for r in range(len(ptr) - 1):
        for i in range(ptr[r] + 1, ptr[r + 1]):
            while i > ptr[r] and items[i - 1] > items[i]:
                items[i - 1], items[i] = items[i], items[i - 1]
                i, moved = i - 1, True
    return moved


@kernel
def _distinct(ptr: Ints, items: Ints, slots: Ints, firsts: Ints, inverse: Ints) -> int:
    """A slot has a row's hash in its upper half, so most other rows need not be read."""
    count, mask = 0, len(slots) - 1
    for r in range(len(inverse)):
        code = 0
        for i in range(ptr[r], ptr[r + 1]):
            code = ((code + items[i] + 1) & _HALF) * 2654435761 >> 13
        inverse[r] = code & _HALF
    for r in range(len(inverse)):
        if r + _AHEAD < len(inverse):
            prefetch(slots, inverse[r + _AHEAD] & mask)
        code, slot = inverse[r], inverse[r] & mask
        while slots[slot] >= 0:
            if slots[slot] >> 32 == code and _same(ptr, items, r, firsts[slots[slot] & _HALF]):
                break
            slot = slot + 1 & mask
        if slots[slot] < 0:
            slots[slot], firsts[count] = code << 32 | count, r
            count += 1
        inverse[r] = slots[slot] & _HALF
    return count


@inlined
def _same(ptr: Ints, items: Ints, r: int, other: int) -> bool:
    length, same = ptr[r + 1] - ptr[r], 0
    if ptr[other + 1] - ptr[other] != length:
        return False
    while same < length and items[ptr[other] + same] == items[ptr[r] + same]:
        same += 1
    return bool(same == length)
