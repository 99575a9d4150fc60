"""A factor graph as flat arrays, which is how the kernels that read whole tables take it.

An *edge* is one axis of one table, and is numbered by its place in `items`. Take three binary
variables, with tables on (0, 1) and (2, 1):

    offsets  0 2 4 6    ptr     0 2 4      around_ptr  0 1 3 4
    starts   0 4        items   0 1 2 1    around      0 1 3 2
                        owners  0 0 1 1
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from factorgraph.kernels.jit import inlined, viewing
from factorgraph.kernels.ragged import grouped
from factorgraph.util.arrays import Flags, Floats, Ints, Ragged, stack, uniform

_NOT_LISTED = np.empty(0, np.int64)


class FlatGraph(NamedTuple):
    """An assignment scores the sum of its entries in `unary` and in every table. All are logs.

    Tables are dense and in C order. A scope has distinct variables in any order, and may have one
    or none. Tied tables share their values. The last three fields are the *adjacency*, which is
    empty until `with_adjacency` lists it, since many kernels never read it.
    """

    offsets: Ints  # variable v has the states from `offsets[v]` to `offsets[v + 1]`
    unary: Floats  # for each state; -inf where it is ruled out
    ptr: Ints  # table t has the edges from `ptr[t]` to `ptr[t + 1]`
    items: Ints  # each edge's variable
    starts: Ints  # of each table in `values`
    values: Floats
    owners: Ints = _NOT_LISTED  # each edge's table
    around_ptr: Ints = _NOT_LISTED
    around: Ints = _NOT_LISTED  # v has the edges `around[around_ptr[v] : around_ptr[v + 1]]`

    @property
    def sizes(self) -> Ints:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def scopes(self) -> Ragged:
        return Ragged(self.ptr, self.items)

    def has_choice(self, allowed: Flags) -> Flags:
        """For each variable, whether several of its states are among these."""
        return np.asarray(np.add.reduceat(allowed, self.offsets[:-1], dtype=np.int64) > 1)

    def with_adjacency(self) -> FlatGraph:
        around = grouped(self.items, np.arange(len(self.items)), len(self.offsets) - 1)
        return FlatGraph(*self[:6], self.scopes.owners(), *around)

    def with_unary_as_tables(self) -> FlatGraph:
        """The same scores, with one more table for each variable, and zeros in `unary`."""
        scopes = stack(self.scopes, uniform(np.arange(len(self.offsets) - 1)[:, None]))
        starts = np.append(self.starts, len(self.values) + self.offsets[:-1])
        values = np.append(self.values, self.unary)
        return FlatGraph(self.offsets, np.zeros_like(self.unary), *scopes, starts, values)


@inlined
def size_of(graph: FlatGraph, v: int) -> int:
    return int(graph.offsets[v + 1] - graph.offsets[v])


@inlined
def states_of(graph: FlatGraph, v: int) -> slice:
    """Where v's states lie in an array over all states, such as `unary`."""
    return slice(graph.offsets[v], graph.offsets[v + 1])


@viewing
def scope_of(graph: FlatGraph, t: int) -> Ints:
    return graph.items[graph.ptr[t] : graph.ptr[t + 1]]


@viewing
def edges_of(graph: FlatGraph, v: int) -> Ints:
    return graph.around[graph.around_ptr[v] : graph.around_ptr[v + 1]]


@inlined
def stride_of(graph: FlatGraph, edge: int) -> int:
    """How far apart the states of the edge's variable lie in its table."""
    stride = 1
    for later in range(edge + 1, graph.ptr[graph.owners[edge] + 1]):
        stride *= size_of(graph, graph.items[later])
    return stride
