"""Ancestral sampling of the variables that were summed out."""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.drawing import draw_from_logs
from factorgraph.kernels.flat_graph import FlatGraph, size_of, states_of, stride_of
from factorgraph.kernels.jit import kernel
from factorgraph.util.arrays import Flags, FloatMatrix, Floats, IntMatrix, Ints


@kernel
def draw_summed(
    graph: FlatGraph,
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
            at += graph.starts[f]
            for s in range(len(weights)):
                weights[s] = graph.values[at + s * stride] if open_states[s] else -np.inf
            states[row, v] = draw_from_logs(weights, chance[i, row])
