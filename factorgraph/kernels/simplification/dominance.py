"""Dead-end elimination: drop a state if another is at least as good, whatever the neighbours do.

Goldstein (1994), "Efficient rotamer elimination applied to protein side-chains and related spin
glasses". Some best assignment always survives, but the second best may not.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from factorgraph.kernels.flat_graph import (
    FlatGraph,
    edges_of,
    scope_of,
    size_of,
    states_of,
    stride_of,
)
from factorgraph.kernels.jit import inlined, kernel
from factorgraph.kernels.simplification.rows import first_row, next_row
from factorgraph.util.arrays import Flags, Floats, Ints

ALL_ALIVE = np.empty(0, bool)
"""Stands for `alive` in `is_dominated` on a reduced `Network`. Then `digits` is not used."""

_ROUNDING = 1e-12  # the share by which losses must exceed gains
_MOST_RIVALS = 32  # a variable with more states tries only one, or the work would be their square


class Waiting(NamedTuple):
    """The variables to look at, in a ring."""

    queue: Ints
    ends: Ints  # how many have been taken from it, and how many put in
    idle: Flags  # those that may lose states, and are not in it


@kernel
def drop_dominated(
    graph: FlatGraph,
    log_weights: Floats,
    alive: Flags,
    waiting: Waiting,
    steps: int,
    scores: Floats,
    digits: Ints,
) -> None:
    """Clear entries of `alive`, until none waits or about this many rows have been read.

    `scores` has room for any variable's states.
    """
    queue, ends, idle = waiting
    while ends[0] < ends[1] and steps > 0:
        v = queue[ends[0] % len(queue)]
        ends[0] += 1
        states = alive[states_of(graph, v)]
        weights = log_weights[states_of(graph, v)]
        best = _score_in_one_context(graph, v, weights, alive, scores, digits)
        first, end = (best, best + 1) if len(states) > _MOST_RIVALS else (0, len(states))
        lost = False
        for s in range(len(states)):
            for rival in range(first, end):
                if rival != s and states[s] and states[rival] and scores[rival] >= scores[s]:
                    lead = weights[s] - weights[rival]
                    beaten, rows = is_dominated(graph, v, s, rival, lead, alive, digits)
                    states[s] = not beaten
                    lost |= beaten
                    steps -= rows
        steps -= 10
        if lost:
            _wake_neighbours(graph, v, waiting)
        idle[v] = True


@inlined
def _score_in_one_context(
    graph: FlatGraph, v: int, weights: Floats, alive: Flags, scores: Floats, digits: Ints
) -> int:
    """A rival must be as good with the neighbours in their first states. Returns the best there."""
    for s in range(len(weights)):
        scores[s] = weights[s]
    for edge in edges_of(graph, v):
        at = first_row(graph, graph.owners[edge], edge, alive, digits)
        stride = stride_of(graph, edge)
        for s in range(len(weights)):
            scores[s] += graph.values[at + s * stride]
    best = -1
    for s in range(size_of(graph, v)):
        if alive[graph.offsets[v] + s] and (best < 0 or scores[s] > scores[best]):
            best = s
    return best


@inlined
def is_dominated(
    graph: FlatGraph, v: int, s: int, rival: int, lead: float, alive: Flags, digits: Ints
) -> tuple[bool, int]:
    """Whether the most that s can gain on its rival, table by table, adds up to no more than 0.

    Gains and losses are added apart, so that rounding can't hide a small gain between large ones.
    `lead` is the unary weight of s less that of its rival. Also returns the number of rows walked.
    """
    gains, losses = (lead, 0.0) if lead > 0 else (0.0, -lead)
    rows = 0
    for edge in edges_of(graph, v):
        if len(alive):
            most, walked = _most_gain_alive(graph, edge, s, rival, alive, digits)
            rows += walked
        else:
            most = _most_gain(graph, edge, s, rival)
        if most == np.inf:
            return False, rows
        if most > 0:
            gains += most
        else:
            losses -= most
    return gains * (1 + _ROUNDING) <= losses, rows


@inlined
def _most_gain(graph: FlatGraph, edge: int, s: int, rival: int) -> float:
    """The most that s gains in one table. Two impossible cells give NaN, which doesn't count."""
    t, stride = graph.owners[edge], stride_of(graph, edge)
    most, step = -np.inf, stride * size_of(graph, graph.items[edge])
    for start in range(graph.starts[t], graph.starts[t + 1], step):
        ours, theirs = start + s * stride, start + rival * stride
        for i in range(stride):
            gain = graph.values[ours + i] - graph.values[theirs + i]
            most = gain if gain > most else most
    return most


@inlined
def _most_gain_alive(
    graph: FlatGraph, edge: int, s: int, rival: int, alive: Flags, digits: Ints
) -> tuple[float, int]:
    """The same in the rows that are alive, and their number. A row takes several times as long."""
    t, stride = graph.owners[edge], stride_of(graph, edge)
    most, rows = -np.inf, 0
    at = first_row(graph, t, edge, alive, digits)
    while at >= 0 and most < np.inf:
        gain = graph.values[at + s * stride] - graph.values[at + rival * stride]
        most = gain if gain > most else most
        rows += 1
        at = next_row(graph, t, edge, alive, digits, at)
    return most, rows


@inlined
def _wake_neighbours(graph: FlatGraph, v: int, waiting: Waiting) -> None:
    queue, ends, idle = waiting
    for edge in edges_of(graph, v):
        for other in scope_of(graph, graph.owners[edge]):
            if idle[other]:
                idle[other], queue[ends[1] % len(queue)] = False, other
                ends[1] += 1
