"""Relations, as a database joins them: matrices with a row of states for each entry."""

from __future__ import annotations

from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from factorgraph.util.arrays import Ints, offsets, ranges, strides_of

T = TypeVar("T")


class Relation(NamedTuple, Generic[T]):
    """Entry e has the states `states[e]` of the `variables`. `at` says where its weight lies."""

    variables: list[int]
    states: Ints
    at: T

    def columns(self, variables: list[int]) -> Ints:
        return self.states[:, [self.variables.index(v) for v in variables]]


def ranks(states: Ints, sizes: Ints) -> Ints:
    """For each row, its place among the distinct rows in their rising order."""
    keys, bound = np.zeros(len(states), np.int64), 1
    for size, column in zip(sizes.tolist(), states.T, strict=True):
        if bound * size >= 2**62:
            keys, bound = np.unique(keys, return_inverse=True)[1], len(keys)
        keys, bound = keys * size + column, bound * size
    if bound > 2 * len(keys):
        return np.unique(keys, return_inverse=True)[1]
    return offsets(np.bincount(keys) > 0)[keys]


def matches(
    left: Ints, right: Ints, sizes: Ints, check: Callable[[int], None]
) -> tuple[Ints, Ints]:
    """All pairs of equal rows, by their places. `check` gets their count before they are listed."""
    keys = ranks(np.vstack([left, right]), sizes)
    ours, theirs = keys[: len(left)], keys[len(left) :]
    ptr = offsets(np.bincount(theirs, minlength=len(keys)))
    first, lengths = ptr[ours], ptr[ours + 1] - ptr[ours]
    check(int(lengths.sum()))
    j = theirs.argsort(kind="stable")[ranges(first, lengths)]
    return np.arange(len(ours)).repeat(lengths), j


def flat_cells(states: Ints, strides: Ints) -> Ints:
    """`states @ strides`, which would first widen all the states to eight bytes."""
    cells = np.zeros(len(states), np.int64)
    for column, stride in zip(states.T, strides, strict=True):
        cells += column * stride
    return cells


def states_at(cells: Ints, shape: list[int]) -> Ints:
    """(cells, axes), for places in a flat table whose last axis is the fastest."""
    states = np.empty((len(shape), len(cells)), np.min_scalar_type(-max(shape, default=1)))
    for row, size, stride in zip(states, shape, strides_of(shape), strict=True):
        row[:] = cells // stride % size
    return states.T
