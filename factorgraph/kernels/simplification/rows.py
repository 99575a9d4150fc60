"""Walking through a table's rows: the cells that differ only along one axis.

An *edge* is one axis of one factor, and is named by its place in `Tables.items`. A walk visits the
rows whose other variables are all in states that are alive:

    at = first_row(tables, f, edge, alive, digits)
    while at >= 0:
        ...  # state s of the edge's variable is at `values[at + s * stride_of(tables, edge)]`
        at = next_row(tables, f, edge, alive, digits, at)

With an edge of -1, it visits single cells. `digits` is room for the state on each axis.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from factorgraph.kernels.jit import inlined, kernel
from factorgraph.util.arrays import Flags, Floats, Ints


class Tables(NamedTuple):
    """A graph's log tables as the user gave them, and the edges around each variable."""

    ptr: Ints  # factor f has the edges from `ptr[f]` to `ptr[f + 1]`
    items: Ints  # each edge's variable
    owners: Ints  # each edge's factor
    around_ptr: Ints  # variable v has the edges `around[around_ptr[v] : around_ptr[v + 1]]`
    around: Ints
    offsets: Ints  # of each variable's states, in `alive`
    starts: Ints
    values: Floats
    listed: Flags  # the factors whose values are no dense table, and so can't be walked


@kernel
def restrict(offsets: Ints, states: Ints, log_weights: Floats, alive: Flags, out: Flags) -> bool:
    """Mark the states alive that this evidence allows. False if some variable is left none."""
    for v in range(len(states)):
        some = False
        for s in range(offsets[v], offsets[v + 1]):
            weighs = not len(log_weights) or log_weights[s] > -np.inf
            out[s] = alive[s] and weighs and (states[v] < 0 or states[v] == s - offsets[v])
            some |= out[s]
        if not some:
            return False
    return True


@inlined
def size_of(tables: Tables, v: int) -> int:
    return int(tables.offsets[v + 1] - tables.offsets[v])


@inlined
def stride_of(tables: Tables, edge: int) -> int:
    stride = 1
    for later in range(edge + 1, tables.ptr[tables.owners[edge] + 1]):
        stride *= size_of(tables, tables.items[later])
    return stride


@inlined
def next_alive(tables: Tables, v: int, alive: Flags, state: int) -> int:
    """The first state of v from this one on that is alive; its size if there is none."""
    while state < size_of(tables, v) and not alive[tables.offsets[v] + state]:
        state += 1
    return state


@inlined
def is_open(tables: Tables, v: int, alive: Flags) -> bool:
    """Whether v has several states alive."""
    return next_alive(tables, v, alive, next_alive(tables, v, alive, 0) + 1) < size_of(tables, v)


@inlined
def first_row(tables: Tables, f: int, edge: int, alive: Flags, digits: Ints) -> int:
    cell = 0
    for e in range(tables.ptr[f], tables.ptr[f + 1]):
        state = 0 if e == edge else next_alive(tables, tables.items[e], alive, 0)
        digits[e - tables.ptr[f]] = state
        cell = cell * size_of(tables, tables.items[e]) + state
    return int(tables.starts[f] + cell)


@inlined
def next_row(tables: Tables, f: int, edge: int, alive: Flags, digits: Ints, at: int) -> int:
    """Count `digits` up, as an odometer does. Returns -1 after the last row."""
    stride = 1
    for e in range(tables.ptr[f + 1] - 1, tables.ptr[f] - 1, -1):
        v, axis = tables.items[e], e - tables.ptr[f]
        if e != edge:
            state = next_alive(tables, v, alive, digits[axis] + 1)
            if state < size_of(tables, v):
                at += (state - digits[axis]) * stride
                digits[axis] = state
                return int(at)
            state = next_alive(tables, v, alive, 0)
            at += (state - digits[axis]) * stride
            digits[axis] = state
        stride *= size_of(tables, v)
    return -1
