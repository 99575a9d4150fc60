"""Linear-time grouping of integers and of ragged rows."""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.jit import kernel
from factorgraph.util.arrays import Ints, Ragged, offsets


def grouped(keys: Ints, values: Ints, count: int) -> Ragged:
    """Row k holds, in order, the values whose key is k."""
    ptr = offsets(np.bincount(keys, minlength=count))
    items = np.empty_like(values)
    _deal(keys, values, ptr.copy(), items)
    return Ragged(ptr, items)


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
def _deal(keys: Ints, values: Ints, cursor: Ints, items: Ints) -> None:
    for i in range(len(keys)):
        items[cursor[keys[i]]] = values[i]
        cursor[keys[i]] += 1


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
    count, mask = 0, len(slots) - 1
    for r in range(len(inverse)):
        length, slot = ptr[r + 1] - ptr[r], 0
        for i in range(ptr[r], ptr[r + 1]):
            slot = ((slot + items[i] + 1) & 0x7FFFFFFF) * 2654435761 >> 13
        while True:
            slot &= mask
            if slots[slot] < 0:
                slots[slot], firsts[count] = count, r
                count += 1
                break
            other, same = firsts[slots[slot]], 0
            if ptr[other + 1] - ptr[other] == length:
                while same < length and items[ptr[other] + same] == items[ptr[r] + same]:
                    same += 1
                if same == length:
                    break
            slot += 1
        inverse[r] = slots[slot]
    return count
