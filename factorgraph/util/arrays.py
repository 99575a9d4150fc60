"""The array types that every layer shares: ragged arrays, and arrays that grow."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Records = NDArray[Any]  # an array of a structured dtype

# A kernel's annotations are its signature. There a plain array has one axis, and these have two.
IntMatrix = Annotated[Ints, 2]
FloatMatrix = Annotated[Floats, 2]
FlagMatrix = Annotated[Flags, 2]


class Ragged(NamedTuple):
    """Rows of unequal length, end to end: row r is `items[ptr[r]:ptr[r + 1]]`."""

    ptr: Ints
    items: Ints

    def __repr__(self) -> str:
        return f"Ragged({self.size} rows, {len(self.items)} items)"

    @property
    def size(self) -> int:
        return len(self.ptr) - 1

    def lengths(self) -> Ints:
        return self.ptr[1:] - self.ptr[:-1]

    def row(self, r: int) -> Ints:
        return self.items[self.ptr[r] : self.ptr[r + 1]]

    def rows(self) -> list[list[int]]:
        items = self.items.tolist()
        return [items[a:b] for a, b in itertools.pairwise(self.ptr.tolist())]

    def owners(self) -> Ints:
        """The row of each item."""
        return np.arange(self.size).repeat(self.lengths())

    def take(self, rows: Ints) -> Ragged:
        first = self.ptr[rows]
        lengths = self.ptr[1:][rows] - first
        ptr = offsets(lengths)
        return Ragged(ptr, self.items[_ranges(first, lengths, ptr)])

    def where(self, keep: Flags) -> Ragged:
        """The same rows with only the items marked in `keep`."""
        if np.count_nonzero(keep) == len(keep):
            return self
        return Ragged(offsets(keep)[self.ptr], self.items[keep])

    def products(self, sizes: Ints) -> Floats:
        """The product of `sizes[item]` along each row, in floats since it can pass 2**63."""
        factors = np.ones(len(self.items) + 1)  # one more, for any empty rows at the end
        sizes.astype(np.float64).take(self.items, out=factors[:-1], mode="wrap")
        with np.errstate(over="ignore"):
            cells: Floats = np.multiply.reduceat(factors, self.ptr[:-1])
        cells[self.ptr[1:] == self.ptr[:-1]] = 1.0
        cells[cells > 1e290] = np.inf  # or a sum of them could overflow, with a warning
        return cells


def offsets(lengths: Ints | Flags) -> Ints:
    """Where each of a run of pieces starts, and then where the last one ends."""
    result = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, out=result[1:])  # cumsum, with less overhead for each call
    return result


def ranges(first: Ints, lengths: Ints) -> Ints:
    """`range(first[i], first[i] + lengths[i])` for every i, end to end."""
    return _ranges(first, lengths, offsets(lengths))


def _ranges(first: Ints, lengths: Ints, ptr: Ints) -> Ints:
    result = (first - ptr[:-1]).repeat(lengths)
    result += np.arange(ptr[-1])
    return result


def sums_at(places: Ints, values: Floats, count: int) -> Floats:
    """`count` sums, each of the values that have its place."""
    return np.bincount(places, values, count).astype(np.float64, copy=False)


def places(order: Ints, count: int) -> Ints:
    """Where each of the numbers below `count` stands in `order`, or -1."""
    result = np.full(count, -1)
    result[order] = np.arange(len(order))
    return result


def strides_of(shape: Sequence[int]) -> Ints:
    """How far apart the states of each axis lie in a flat table: 2, 3, 4 give 12, 4, 1."""
    return math.prod(shape) // np.cumprod(shape, dtype=np.int64)


def stack(*parts: Ragged) -> Ragged:
    """The rows of all parts, one part after another."""
    lengths = np.concatenate([part.lengths() for part in parts])
    return Ragged(offsets(lengths), np.concatenate([part.items for part in parts]))


def uniform(matrix: Ints) -> Ragged:
    """The rows of a matrix."""
    return Ragged(np.arange(len(matrix) + 1) * matrix.shape[1], matrix.ravel())


def from_rows(rows: Sequence[Sequence[int] | Ints]) -> Ragged:
    """The way back from `Ragged.rows`."""
    ptr = offsets(np.fromiter(map(len, rows), np.int64, len(rows)))
    return Ragged(ptr, np.fromiter(itertools.chain.from_iterable(rows), np.int64, ptr[-1]))


def put_rows(out: NDArray[Any], rows: Ints, values: NDArray[Any]) -> None:
    """`out[rows] = values`, in pieces, since fresh memory is slow and Ctrl-C waits for each."""
    step = 1 + 2**24 // (out.shape[1] + 1)
    for first in range(0, len(rows), step):
        out[rows[first : first + step]] = values[first : first + step]


def aligned(count: int) -> Floats:
    """An uninitialised array that starts on a cache line, and has a vector's slack behind it."""
    room = np.empty(count + 15)
    skip = -room.__array_interface__["data"][0] // 8 % 8
    return room[skip : skip + count]


class Column:
    """An array that grows at its end in amortised constant time."""

    def __init__(self, values: NDArray[Any]) -> None:
        self._room = values
        self.size = len(values)

    def __copy__(self) -> Column:
        return Column(self.array.copy())

    @property
    def array(self) -> NDArray[Any]:
        return self._room[: self.size]

    def at(self, place: int) -> Any:
        """`array[place]` as Python's own number, in a fraction of the time."""
        return self._room.item(place)

    def between(self, first: int, end: int) -> NDArray[Any]:
        return self._room[first:end]

    def append(self, value: int) -> None:
        if self.size == len(self._room):
            self._grow(self.size + 1)
        self._room[self.size] = value
        self.size += 1

    def extend(self, values: ArrayLike, count: int) -> None:
        """Append `count` values; a scalar is repeated."""
        end = self.size + count
        if end > len(self._room):
            self._grow(end)
        self._room[self.size : end] = values
        self.size = end

    def _grow(self, least: int) -> None:
        room = np.empty(max(least, 2 * self.size, 16), self._room.dtype)
        room[: self.size] = self.array
        self._room = room
