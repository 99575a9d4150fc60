"""A greedy order for a small part, in one call: its set-up in NumPy would take longer."""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.flat_graph import FlatGraph, size_of
from factorgraph.kernels.jit import inlined, kernel
from factorgraph.kernels.simplification.needless_tables import Remainder
from factorgraph.kernels.simplification.rows import is_open
from factorgraph.kernels.structure.greedy_order import OUT_OF_ROOM, Neighbours, greedy
from factorgraph.util.arrays import Flags, FloatMatrix, IntMatrix, Ints, Ragged

ORDER, FACTORS = 0, 4  # rows of `ints`


@kernel
def order_part(
    graph: FlatGraph,
    left: Remainder,
    alive: Flags,
    sliced: Flags,
    last: int,
    bound: float,
    ints: IntMatrix,
    floats: FloatMatrix,
    flags: Flags,
    edges: IntMatrix,
) -> tuple[int, int, float]:
    """Order the variables that are needed by weighted min-fill, with `last` at the end.

    Returns how many there are, how many factors, and the size of all buckets: inf if that passes
    the bound, or if finding it would take long. The rows `ORDER` and `FACTORS` of `ints` list them.

    `ints` has 10 rows and `floats` 8, each longer than the edges and than four times the variables
    or factors; so is `flags`. `edges` has 2 rows, whose length is a power of two.
    """
    variables, place, ptr, items, head = ints[5], ints[6], ints[7], ints[8], ints[9]
    sizes, log_sizes, ones, keys, progress = floats[3], floats[4], floats[5], floats[6], floats[7]
    count = 0
    for v in range(len(left.variables)):
        if left.variables[v]:
            variables[count], place[v], flags[count], ones[count] = v, count, v == last, 1.0
            sizes[count] = size_of(graph, v) if is_open(graph, v, alive) and not sliced[v] else 1
            log_sizes[count] = np.log(sizes[count])
            count += 1
    listed = at = ptr[0] = 0
    for f in range(len(left.factors)):
        if left.factors[f]:
            for e in range(graph.ptr[f], graph.ptr[f + 1]):
                if left.used[e] and sizes[place[graph.items[e]]] > 1:
                    items[at] = place[graph.items[e]]
                    at += 1
            ints[FACTORS, listed], ptr[listed + 1] = f, at
            listed += 1

    nodes, room, cells = _power_above(2 * count), _power_above(8 * at + 16), OUT_OF_ROOM
    while cells == OUT_OF_ROOM and room <= edges.shape[1]:
        neighbours = Neighbours(
            edges[0, :room], edges[1, :room], head, sizes, log_sizes, floats, keys[:nodes], progress
        )
        _clear(neighbours, ints, count)
        scopes = Ragged(ptr[: listed + 1], items)
        cells = greedy(scopes, neighbours, True, ones[:count], flags, bound, ints)
        room *= 4
    if not 0 <= cells < np.inf:
        return count, listed, np.inf
    for turn in range(count):
        ints[ORDER, turn] = variables[ints[ORDER, turn]]
    return count, listed, cells


@inlined
def _power_above(count: int) -> int:
    power = 2
    while power <= count:
        power *= 2
    return power


@inlined
def _clear(neighbours: Neighbours, work: Ints, count: int) -> None:
    for i in range(len(neighbours.edges)):
        neighbours.edges[i] = 0
    for i in range(len(neighbours.keys)):
        neighbours.keys[i] = np.inf
    neighbours.lists[0] = 0
    for row in range(4):
        neighbours.progress[row] = 0.0
    for v in range(count):
        neighbours.head[v] = work[3, v] = 0
        neighbours.scores[0, v] = neighbours.scores[1, v] = neighbours.scores[2, v] = 0.0
