"""What the search reads from a bounded network: a good assignment, bad states and a branch."""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.branch_and_bound.bounds import Beliefs, max_marginal
from factorgraph.kernels.branch_and_bound.network import Network
from factorgraph.kernels.flat_graph import FlatGraph, edges_of, scope_of, size_of, states_of
from factorgraph.kernels.jit import kernel, viewing
from factorgraph.kernels.simplification.dominance import ALL_ALIVE, is_dominated
from factorgraph.util.arrays import FloatMatrix, Floats, Ints


@kernel
def decode(network: Network, scratch: Floats, scores: Floats, chosen: Ints) -> float:
    """Give each variable in turn its best state, given those before it. Returns the total score."""
    graph = network.graph
    for v in range(len(chosen)):
        size = size_of(graph, v)
        for s in range(size):
            scores[s] = graph.unary[graph.offsets[v] + s]
        for edge in edges_of(graph, v):
            rest = _given(graph, graph.owners[edge], edge, chosen)
            best = max_marginal(network, rest, edge, edge, scratch)
            for s in range(size):
                scores[s] += best[s]
        chosen[v] = 0
        for s in range(size):
            if scores[s] > scores[chosen[v]]:
                chosen[v] = s
        if scores[chosen[v]] == -np.inf:
            return -np.inf
    total = 0.0
    for v in range(len(chosen)):
        total += graph.unary[graph.offsets[v] + chosen[v]]
    for t in range(len(graph.ptr) - 1):
        total += _given(graph, t, graph.ptr[t + 1], chosen)[0]
    return total


@viewing
def _given(graph: FlatGraph, t: int, end: int, chosen: Ints) -> Floats:
    """What is left of a table once the edges before `end` have their chosen states."""
    cell, cells = 0, 1
    for edge in range(graph.ptr[t], end):
        cell = cell * size_of(graph, graph.items[edge]) + chosen[graph.items[edge]]
    for edge in range(end, graph.ptr[t + 1]):
        cells *= size_of(graph, graph.items[edge])
    start = graph.starts[t] + cell * cells
    return graph.values[start : start + cells]


@kernel
def rule_out_dominated(graph: FlatGraph, beliefs: Beliefs) -> int:
    """Rule out the states that the best of their variable, by the beliefs, dominates.

    Returns how many there are. No state may be ruled out beforehand.
    """
    count, no_digits = 0, graph.items[:0]
    for v in range(len(graph.offsets) - 1):
        unary = graph.unary[states_of(graph, v)]
        shortfalls = beliefs.shortfalls[states_of(graph, v)]
        best = 0
        for s in range(len(unary)):
            best = s if shortfalls[s] > shortfalls[best] else best
        for s in range(len(unary)):
            lead = unary[s] - unary[best]
            if s != best and is_dominated(graph, v, s, best, lead, ALL_ALIVE, no_digits)[0]:
                unary[s] = -np.inf
                count += 1
    return count


@kernel
def rate_variables(graph: FlatGraph, beliefs: Beliefs, softness: float, out: FloatMatrix) -> None:
    """How much branching on each should help, in `out[0]`; and how much it is in doubt, in `[1]`.

    A variable is in doubt if its second best state falls short by little, as measured by
    `softness`. It is worth a branch if it is in doubt, and so are many of its neighbours, but few
    of its states are in the running.
    """
    ratings, doubts = out[0], out[1]
    for v in range(len(ratings)):
        best = second = -np.inf
        for shortfall in beliefs.shortfalls[states_of(graph, v)]:
            second = max(second, min(best, shortfall))
            best = max(best, shortfall)
        doubts[v] = softness / (softness - second)
        ratings[v] = 0.0
    for t in range(len(graph.ptr) - 1):
        scope, total = scope_of(graph, t), 0.0
        for v in scope:
            total += doubts[v]
        for v in scope:
            ratings[v] += doubts[v] * total
    for v in range(len(ratings)):
        running = 0.0
        for shortfall in beliefs.shortfalls[states_of(graph, v)]:
            running += softness / (softness - shortfall)
        ratings[v] /= running * np.sqrt(running)


@kernel
def scale_of(logs: Floats) -> float:
    """The size of the largest finite entry, but at most 1."""
    scale = 0.0
    for log in logs:
        if log > -np.inf:
            scale = max(scale, abs(log))
            if scale >= 1:
                return 1.0
    return scale
