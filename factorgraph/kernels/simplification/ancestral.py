"""Ancestral sampling of the variables that were summed out."""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.drawing import draw_from_logs
from factorgraph.kernels.flat_graph import FlatGraph, size_of, states_of, stride_of
from factorgraph.kernels.jit import inlined, kernel
from factorgraph.kernels.simplification.entry_rows import EntryRows, rows_of
from factorgraph.util.arrays import Flags, FloatMatrix, Floats, IntMatrix, Ints


@kernel
def draw_summed(
    graph: FlatGraph,
    lists: EntryRows,
    summed: Ints,
    alive: Flags,
    chance: FloatMatrix,
    states: IntMatrix,
    room: Floats,
) -> None:
    """Finish each row of `states`, last summed first, from the tables that were dropped.

    `chance` is (summed, rows), uniform on [0, 1). `room` can hold any variable's weights.
    """
    for i in range(len(summed) - 1, -1, -1):
        edge = summed[i]
        f, v, stride = graph.owners[edge], graph.items[edge], stride_of(graph, edge)
        open_states = alive[states_of(graph, v)]
        weights = room[: len(open_states)]
        for row in range(len(states)):
            at = 0
            for e in range(graph.ptr[f], graph.ptr[f + 1]):
                other = graph.items[e]
                at = at * size_of(graph, other) + (0 if e == edge else states[row, other])
            if lists.first[f] >= 0:
                states[row, v] = _from_list(
                    graph, lists, f, at // len(weights), chance[i, row], room
                )
                continue
            at += graph.starts[f]
            for s in range(len(weights)):
                weights[s] = graph.values[at + s * stride] if open_states[s] else -np.inf
            states[row, v] = draw_from_logs(weights, chance[i, row])


@inlined
def _from_list(
    graph: FlatGraph, lists: EntryRows, f: int, row: int, chance: float, room: Floats
) -> int:
    ptr, states = rows_of(graph, lists, f)
    weights = room[: ptr[row + 1] - ptr[row]]
    for i in range(len(weights)):
        weights[i] = graph.values[graph.starts[f] + ptr[row] + i]
    return int(states[ptr[row] + draw_from_logs(weights, chance)])
