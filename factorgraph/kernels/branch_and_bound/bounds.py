"""An upper bound on the best score, from moving weight between tables and variables.

Kolmogorov (2015), "A new look at reweighted message passing", which is TRW-S for tables of any
arity. A pass visits the variables in order. Each takes all that it can from its tables, so that its
belief has the best score of each state, and then hands that on to the tables that lead further. It
keeps only its peak. So after a pass every table peaks at 0, and the bound is the sum of the peaks.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from factorgraph.kernels.branch_and_bound.network import Network, message_of, table_of
from factorgraph.kernels.flat_graph import FlatGraph, edges_of, states_of
from factorgraph.kernels.jit import inlined, kernel, viewing
from factorgraph.kernels.simd import WIDTH, largest, load, maximum, splat, store
from factorgraph.util.arrays import Floats

_ROUNDING = 1e-15
"""A bound is raised by this share of the messages' total size, which covers their rounding."""


class Beliefs(NamedTuple):
    peaks: Floats  # for each variable
    shortfalls: Floats  # for each state: its belief less the peak, so at most 0
    scratch: Floats  # room for two tables


@kernel
def tighten(
    network: Network, floor: float, rounds: int, least_gain: float, beliefs: Beliefs
) -> tuple[float, int, bool]:
    """Pass forward and back, and rule out each state that can't score above the floor.

    It stops after these rounds, or once a round closes less than the share `least_gain` of the gap
    to the floor. Returns the bound, the rounds made, and whether it stopped before it had to.
    """
    graph = network.graph
    count = len(graph.offsets) - 1
    for edge in range(len(graph.items)):
        message, first = message_of(network, edge), graph.offsets[graph.items[edge]]
        for s in range(len(message)):
            if graph.unary[first + s] == -np.inf:
                message[s] = -np.inf
    bound = earlier = np.inf
    lost = lost_earlier = 0
    for turn in range(2 * rounds):
        forward = turn % 2 == 0
        total = size = 0.0
        room = bound - floor  # how far a state may fall short of its variable's peak
        for i in range(count):
            v = i if forward else count - 1 - i
            peak = _collect(network, v, forward, beliefs)
            if peak == -np.inf:
                return -np.inf, turn // 2 + 1, True
            if turn:
                room += peak - beliefs.peaks[v]
            beliefs.peaks[v] = peak
            ruled_out, magnitude = _distribute(network, v, forward, room, beliefs)
            lost += ruled_out
            total += peak
            size += magnitude + abs(peak)
        bound = total + _ROUNDING * size
        if bound <= floor:
            return bound, turn // 2 + 1, True
        if turn == 0:
            earlier = bound
        elif not forward:
            if earlier - bound <= least_gain * (bound - floor) and lost == lost_earlier:
                return bound, turn // 2 + 1, True
            earlier, lost_earlier = bound, lost
    return bound, rounds, False


@inlined
def _ends(graph: FlatGraph, edge: int, forward: bool) -> tuple[bool, bool]:
    """Whether this pass meets the edge first of all in its table, and whether last."""
    t = graph.owners[edge]
    is_first, is_last = edge == graph.ptr[t], edge == graph.ptr[t + 1] - 1
    return (is_first, is_last) if forward else (is_last, is_first)


@inlined
def _collect(network: Network, v: int, forward: bool, beliefs: Beliefs) -> float:
    """Leave v's belief in `shortfalls`, with NaN or -inf for a dead state. Returns its peak."""
    graph = network.graph
    unary = graph.unary[states_of(graph, v)]
    belief = beliefs.shortfalls[graph.offsets[v] :]
    for s in range(len(unary)):
        belief[s] = unary[s]
    for edge in edges_of(graph, v):
        message = message_of(network, edge)
        if not _ends(graph, edge, forward)[0]:  # or else the table has nothing new to give
            t = graph.owners[edge]
            table = table_of(graph, t)
            best = max_marginal(network, table, graph.ptr[t], edge, beliefs.scratch)
            for s in range(len(unary)):
                message[s] = -best[s]
        for s in range(len(unary)):
            belief[s] -= message[s]
    peak = -np.inf
    for s in range(len(unary)):
        peak = belief[s] if belief[s] > peak else peak
    return peak


@inlined
def _distribute(
    network: Network, v: int, forward: bool, room: float, beliefs: Beliefs
) -> tuple[int, float]:
    """Returns the number of states ruled out, and the size of v's messages."""
    graph = network.graph
    unary = graph.unary[states_of(graph, v)]
    shortfall, lost = beliefs.shortfalls[graph.offsets[v] :], 0
    for s in range(len(unary)):
        shortfall[s] -= beliefs.peaks[v]
        if not (shortfall[s] == 0 or shortfall[s] > -room):
            lost += unary[s] > -np.inf
            unary[s] = shortfall[s] = -np.inf
    edges = edges_of(graph, v)
    behind = ahead = 0
    for edge in edges:
        is_first, is_last = _ends(graph, edge, forward)
        behind += not is_first
        ahead += not is_last
    share, magnitude = 1.0 / max(behind, ahead, 1), 0.0
    for edge in edges:
        message, most = message_of(network, edge), 0.0
        weight = 0.0 if _ends(graph, edge, forward)[1] else share
        for s in range(len(unary)):
            if unary[s] == -np.inf:
                message[s] = -np.inf
            else:
                message[s] += weight * shortfall[s]
                most = max(most, abs(message[s]))
        magnitude += most
    return lost, magnitude


@viewing
def max_marginal(network: Network, table: Floats, first: int, edge: int, scratch: Floats) -> Floats:
    """For each state on this edge, the best of the table and its other messages.

    `table` has the axes from the edge `first` to its last. Those before `edge` are maximised out
    from the front, and then those behind it from the back.
    """
    half = len(scratch) // 2
    free, other = scratch[:half], scratch[half:]
    for e in range(first, edge):
        table = _without_first_axis(table, message_of(network, e), free)
        free, other = other, free
    for e in range(network.graph.ptr[network.graph.owners[edge] + 1] - 1, edge, -1):
        table = _without_last_axis(table, message_of(network, e), free)
        free, other = other, free
    return table


@viewing
def _without_first_axis(table: Floats, message: Floats, room: Floats) -> Floats:
    if len(message) == 2:
        cells = len(table) >> 1
        upper, low, high = table[cells:], message[0], message[1]
        for i in range(cells):
            a, b = table[i] + low, upper[i] + high
            room[i] = a if a > b else b
        return room[:cells]
    cells = len(table) // len(message)
    for at in range(0, cells, WIDTH):
        best = splat(-np.inf)
        for s in range(len(message)):
            row = load(table, s * cells + at, cells - at, -np.inf)
            best = maximum(best, row + splat(message[s]))
        store(room, at, WIDTH, best)
    return room[:cells]


@viewing
def _without_last_axis(table: Floats, message: Floats, room: Floats) -> Floats:
    size = len(message)
    if size == 2:
        cells, low, high = len(table) >> 1, message[0], message[1]
        for i in range(cells):
            a, b = table[2 * i] + low, table[2 * i + 1] + high
            room[i] = a if a > b else b
        return room[:cells]
    cells = len(table) // size
    for i in range(cells):
        best = splat(-np.inf)
        for at in range(0, size, WIDTH):
            row = load(table, i * size + at, size - at, -np.inf)
            best = maximum(best, row + load(message, at, size - at, 0.0))
        room[i] = largest(best)
    return room[:cells]
