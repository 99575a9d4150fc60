"""Walking through a table's rows: the cells that differ only along one axis.

A walk along an edge visits the rows whose other variables are all in states that are alive:

    at = first_row(graph, f, edge, alive, digits)
    while at >= 0:
        ...  # state s of the edge's variable is at `values[at + s * stride_of(graph, edge)]`
        at = next_row(graph, f, edge, alive, digits, at)

With an edge of -1, it visits single cells. `digits` is room for the state on each axis.
"""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.flat_graph import FlatGraph, size_of
from factorgraph.kernels.jit import inlined, kernel
from factorgraph.util.arrays import Flags, Floats, Ints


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
def next_alive(graph: FlatGraph, v: int, alive: Flags, state: int) -> int:
    """The first state of v from this one on that is alive; its size if there is none."""
    while state < size_of(graph, v) and not alive[graph.offsets[v] + state]:
        state += 1
    return state


@inlined
def is_open(graph: FlatGraph, v: int, alive: Flags) -> bool:
    """Whether v has several states alive."""
    return next_alive(graph, v, alive, next_alive(graph, v, alive, 0) + 1) < size_of(graph, v)


@inlined
def first_row(graph: FlatGraph, f: int, edge: int, alive: Flags, digits: Ints) -> int:
    cell = 0
    for e in range(graph.ptr[f], graph.ptr[f + 1]):
        state = 0 if e == edge else next_alive(graph, graph.items[e], alive, 0)
        digits[e - graph.ptr[f]] = state
        cell = cell * size_of(graph, graph.items[e]) + state
    return int(graph.starts[f] + cell)


@inlined
def next_row(graph: FlatGraph, f: int, edge: int, alive: Flags, digits: Ints, at: int) -> int:
    """Count `digits` up, as an odometer does. Returns -1 after the last row."""
    stride = 1
    for e in range(graph.ptr[f + 1] - 1, graph.ptr[f] - 1, -1):
        v, axis = graph.items[e], e - graph.ptr[f]
        if e != edge:
            state = next_alive(graph, v, alive, digits[axis] + 1)
            if state < size_of(graph, v):
                at += (state - digits[axis]) * stride
                digits[axis] = state
                return int(at)
            state = next_alive(graph, v, alive, 0)
            at += (state - digits[axis]) * stride
            digits[axis] = state
        stride *= size_of(graph, v)
    return -1
