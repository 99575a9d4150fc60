"""From log tables to a flow network whose cuts cost what assignments lose.

A variable is *high*, in the later of its two states, if it is on the source's side. Kolmogorov and
Zabih (2004), "What energy functions can be minimized via graph cuts?"
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from factorgraph.kernels.flat_graph import FlatGraph, size_of
from factorgraph.kernels.jit import inlined, kernel
from factorgraph.util.arrays import Flags, FloatMatrix, Floats, IntMatrix, Ints

READ, NO_WEIGHT, TOO_WIDE, REPELS = range(4)

_ROUNDING = 1e-15  # of a table's entries: that much repulsion may be all that is left of none


class Pairs(NamedTuple):
    """Pair i loses `costs[i, 0]` if its first variable alone is high, `[i, 1]` if its second.

    Where a table repels, its first cost is negative.
    """

    ends: IntMatrix  # (pairs, 2)
    costs: FloatMatrix  # (pairs, 2)
    field: Floats  # for each variable: what it gains by being high


class Arcs(NamedTuple):
    """Node v has the arcs from `ptr[v]` to `ptr[v + 1]`. Unsigned indices are faster."""

    ptr: NDArray[np.uint32]
    heads: NDArray[np.uint32]
    sisters: NDArray[np.uint32]  # the arc that runs the other way
    capacities: Floats


@kernel
def find_states(offsets: Ints, alive: Flags, low: Ints, high: Ints) -> None:
    """Each variable's first and last state that is alive."""
    for v in range(len(low)):
        low[v], high[v] = 0, offsets[v + 1] - offsets[v] - 1
        while not alive[offsets[v] + low[v]]:
            low[v] += 1
        while not alive[offsets[v] + high[v]]:
            high[v] -= 1


@kernel
def read_tables(graph: FlatGraph, low: Ints, high: Ints, out: Pairs) -> tuple[int, int, float]:
    """The states must be arc consistent. Returns a verdict, a number and a size.

    If all was `READ`, those are of the pairs and of the largest entry that rounded a field. Or else
    the number is that of the table to blame.
    """
    count, largest = 0, 0.0
    for t in range(len(graph.starts)):
        cell, stride, u, v, u_step, v_step = graph.starts[t], 1, -1, -1, 0, 0
        for edge in range(graph.ptr[t + 1] - 1, graph.ptr[t] - 1, -1):
            w = graph.items[edge]
            cell += stride * low[w]
            if low[w] != high[w]:
                if v >= 0:
                    return TOO_WIDE, t, 0.0
                v, v_step, u, u_step = u, u_step, w, stride * (high[w] - low[w])
            stride *= size_of(graph, w)
        neither, both = graph.values[cell], graph.values[cell + u_step + v_step]
        if neither == -np.inf or both == -np.inf:
            return NO_WEIGHT if u < 0 else REPELS, t, 0.0
        if v >= 0:
            only_u, only_v = graph.values[cell + u_step], graph.values[cell + v_step]
            _add_pair(out, count, u, v, only_u - neither, only_v - neither, both - neither)
            if out.costs[count, 0] < 0:
                sizes = abs(neither) + abs(both) + abs(only_u) + abs(only_v)
                out.costs[count, 0] *= out.costs[count, 0] < -_ROUNDING * sizes
            count += 1
            largest = max(largest, abs(neither), abs(both))
        elif u >= 0:
            out.field[u] += both - neither
    return READ, count, largest


@inlined
def _add_pair(
    out: Pairs, i: int, u: int, v: int, only_u: float, only_v: float, both: float
) -> None:
    """Each number is the gain over having neither high."""
    for_v = max(only_v, min(0.0, both - only_u))  # as near to 0 as leaves no cost negative
    out.field[u] += both - for_v
    out.field[v] += for_v
    out.ends[i, 0], out.ends[i, 1] = u, v
    out.costs[i, 0], out.costs[i, 1] = (both - only_u) - for_v, for_v - only_v


@kernel
def link(pairs: Pairs, out: Arcs) -> None:
    """`out.ptr` comes as zeros, with one to spare at its end."""
    ptr = out.ptr
    for i in range(len(pairs.ends)):
        ptr[pairs.ends[i, 0] + 2] += 1
        ptr[pairs.ends[i, 1] + 2] += 1
    for v in range(2, len(ptr)):
        ptr[v] += ptr[v - 1]
    for i in range(len(pairs.ends)):
        u, v = pairs.ends[i, 0], pairs.ends[i, 1]
        there, back = ptr[u + 1], ptr[v + 1]
        ptr[u + 1] += 1
        ptr[v + 1] += 1
        out.heads[there], out.sisters[there], out.capacities[there] = v, back, pairs.costs[i, 0]
        out.heads[back], out.sisters[back], out.capacities[back] = u, there, pairs.costs[i, 1]
