"""States that another state of their variable matches or beats, whatever the neighbours do.

Goldstein (1994), "Efficient rotamer elimination applied to protein side-chains and related spin
glasses". Each state is compared only with the one that the beliefs favour.
"""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.branch_and_bound.bounds import ROUNDING, Beliefs
from factorgraph.kernels.flat_graph import FlatGraph, edges_of, size_of
from factorgraph.kernels.jit import inlined, kernel


@kernel
def rule_out_dominated(graph: FlatGraph, beliefs: Beliefs) -> int:
    """Returns how many. No state may be ruled out beforehand."""
    count = 0
    for v in range(len(graph.offsets) - 1):
        first, best = graph.offsets[v], 0
        for s in range(size_of(graph, v)):
            best = s if beliefs.shortfalls[first + s] > beliefs.shortfalls[first + best] else best
        for s in range(size_of(graph, v)):
            if s != best and _dominates(graph, v, best, s):
                graph.unary[first + s] = -np.inf
                count += 1
    return count


@inlined
def _dominates(graph: FlatGraph, v: int, better: int, worse: int) -> bool:
    first = graph.offsets[v]
    lead = graph.unary[first + better] - graph.unary[first + worse]
    size = abs(lead)
    for edge in edges_of(graph, v):
        least = _least_lead(graph, edge, better, worse)
        if least == -np.inf:
            return False
        lead += least
        size += abs(least)
    return bool(lead >= ROUNDING * size)


@inlined
def _least_lead(graph: FlatGraph, edge: int, better: int, worse: int) -> float:
    """In one table. Where both states are impossible the difference is NaN, and doesn't count."""
    t, inner = graph.owners[edge], 1
    for later in range(edge + 1, graph.ptr[t + 1]):
        inner *= size_of(graph, graph.items[later])
    least, step = np.inf, inner * size_of(graph, graph.items[edge])
    for start in range(graph.starts[t], graph.starts[t + 1], step):
        ours, theirs = start + better * inner, start + worse * inner
        for i in range(inner):
            lead = graph.values[ours + i] - graph.values[theirs + i]
            least = lead if lead < least else least
    return least
