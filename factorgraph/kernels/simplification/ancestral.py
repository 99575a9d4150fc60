"""Ancestral sampling of the variables that were summed out."""

from __future__ import annotations

import numpy as np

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
    totals: Floats,
) -> None:
    """Finish each row of `states`, last summed first, from the tables that were dropped.

    `chance` is (summed, rows), uniform on [0, 1). `totals` has room for any variable's states.
    """
    for i in range(len(summed) - 1, -1, -1):
        edge = summed[i]
        f, v, stride = graph.owners[edge], graph.items[edge], stride_of(graph, edge)
        open_states = alive[states_of(graph, v)]
        for row in range(len(states)):
            at = 0
            for e in range(graph.ptr[f], graph.ptr[f + 1]):
                other = graph.items[e]
                at = at * size_of(graph, other) + (0 if e == edge else states[row, other])
            at += graph.starts[f]
            peak, total = -np.inf, 0.0
            for s in range(len(open_states)):
                if open_states[s] and graph.values[at + s * stride] > peak:
                    peak = graph.values[at + s * stride]
            for s in range(len(open_states)):
                if open_states[s]:
                    total += np.exp(graph.values[at + s * stride] - peak)
                totals[s] = total
            s = 0
            while totals[s] < total and totals[s] <= chance[i, row] * total:
                s += 1
            states[row, v] = s
