"""FlowCutter: minimum vertex cuts between two sides that grow, so that the cuts get more even.

Hamann and Strasser (2018), Graph Bisection with Pareto Optimization.

Of n vertices, v is split into the nodes v and n + v, with an arc of its weight between them. An
edge u - v gives unlimited arcs from n + u to v and from n + v to u. Side 0 spreads along the arcs,
so it enters vertex v at node v and leaves at n + v. Side 1 spreads against them.
"""

from __future__ import annotations

from typing import NamedTuple

from factorgraph.kernels.jit import inlined, kernel
from factorgraph.util.arrays import FlagMatrix, IntMatrix, Ints, Ragged

UNLIMITED = 2**40
UNREACHED, _START = -1, -2
TOO_HEAVY = -1
_PAUSE_AFTER = 10**7  # steps


class ResidualGraph(NamedTuple):
    """Arcs come in pairs: `arc ^ 1` is the reverse of `arc`, and the even one has the capacity."""

    leaving: Ragged  # each node's arcs
    head: Ints  # the node that each arc leads to
    spare: Ints  # its capacity less its flow
    allowance: Ints  # (1,): by how much the flow may still grow before no cut is of use


class Sides(NamedTuple):
    """Each array but the last has a row for the sources and one for the sinks."""

    terminal: FlagMatrix  # (2, nodes)
    via: IntMatrix  # (2, nodes): the arc by which the side reached each node, or UNREACHED
    queue: IntMatrix  # (2, nodes): the nodes reached, in turn
    reached: Ints  # (2,): how many those are
    passed: Ints  # (2,): how many at the front of the queue are known not to be on the cut
    steps: Ints  # (1,): the work so far


@kernel
def next_cut(
    residual: ResidualGraph, sides: Sides, side: int, vertex: int, lean: Ints
) -> tuple[int, int]:
    """Give a vertex to a side, make the flow maximal, and even out the cut while that is free.

    Returns the smaller side, whose cut is the vertices that it enters and doesn't leave, and the
    one of those to give it next, or -1. Side 0 prefers those of low `lean`, and side 1 of high.
    The side is TOO_HEAVY once the flow has passed its allowance.
    """
    _pierce(residual, sides, side, vertex)
    _maximise_flow(residual, sides)
    if residual.allowance[0] < 0:
        return TOO_HEAVY, -1
    pause = sides.steps[0] + _PAUSE_AFTER
    while True:
        side = int(sides.reached[1] < sides.reached[0])
        vertex = _best_on_cut(sides, side, lean)
        beyond = vertex + (1 - side) * len(lean)
        if vertex < 0 or sides.via[1 - side, beyond] != UNREACHED or sides.steps[0] > pause:
            break
        _pierce(residual, sides, side, vertex)
        _reach(sides, side, beyond, _START)
        _spread(residual, sides, side, sides.reached[side] - 1)
    for i in range(sides.reached[side]):
        sides.terminal[side, sides.queue[side, i]] = True
    return side, vertex


@inlined
def _pierce(residual: ResidualGraph, sides: Sides, side: int, vertex: int) -> None:
    """Make terminals of where the side leaves a vertex, and of where it enters the neighbours."""
    node = vertex + (1 - side) * (sides.terminal.shape[1] // 2)
    sides.terminal[side, node] = True
    for i in range(residual.leaving.ptr[node], residual.leaving.ptr[node + 1]):
        sides.terminal[side, residual.head[residual.leaving.items[i]]] = True


@inlined
def _maximise_flow(residual: ResidualGraph, sides: Sides) -> None:
    """Augment along shortest paths. Each side is left with the nodes that it can still reach."""
    side = 0
    while side < 2 and residual.allowance[0] >= 0:
        _restart(sides, side)
        sink = _spread(residual, sides, side, 0)
        if sink >= 0:  # only from side 0: once that finds no path, there is none
            _augment(residual, sides.via[0], sink)
        else:
            side += 1


@inlined
def _restart(sides: Sides, side: int) -> None:
    sides.reached[side] = sides.passed[side] = 0
    sides.steps[0] += sides.via.shape[1]
    for node in range(sides.via.shape[1]):
        sides.via[side, node] = UNREACHED
        if sides.terminal[side, node]:
            _reach(sides, side, node, _START)


@inlined
def _reach(sides: Sides, side: int, node: int, arc: int) -> None:
    sides.via[side, node] = arc
    sides.queue[side, sides.reached[side]] = node
    sides.reached[side] += 1


@inlined
def _spread(residual: ResidualGraph, sides: Sides, side: int, turn: int) -> int:
    """Search on from this place in the queue. Returns a terminal of the other side, or -1."""
    ptr, arcs = residual.leaving
    while turn < sides.reached[side]:
        node = sides.queue[side, turn]
        turn += 1
        sides.steps[0] += ptr[node + 1] - ptr[node]
        for i in range(ptr[node], ptr[node + 1]):
            other = residual.head[arcs[i]]
            if sides.via[side, other] == UNREACHED and residual.spare[arcs[i] ^ side]:
                _reach(sides, side, other, arcs[i])
                if sides.terminal[1 - side, other]:
                    return int(other)
    return -1


@inlined
def _augment(residual: ResidualGraph, via: Ints, sink: int) -> None:
    """Send as much as fits along the path by which the sources reached a sink."""
    amount, arc = UNLIMITED, via[sink]
    while arc != _START:
        if residual.spare[arc] < amount:
            amount = residual.spare[arc]
        arc = via[residual.head[arc ^ 1]]
    residual.allowance[0] -= amount
    arc = via[sink]
    while arc != _START:
        residual.spare[arc] -= amount
        residual.spare[arc ^ 1] += amount
        arc = via[residual.head[arc ^ 1]]


@inlined
def _best_on_cut(sides: Sides, side: int, lean: Ints) -> int:
    """Best of all is a vertex that opens no new path, so that the cut gets no heavier."""
    count = len(lean)
    best, least = -1, 2 * UNLIMITED
    sides.steps[0] += sides.reached[side] - sides.passed[side]
    for i in range(sides.passed[side], sides.reached[side]):
        vertex = sides.queue[side, i] - side * count
        beyond = vertex + (1 - side) * count
        on_cut = 0 <= vertex < count and sides.via[side, beyond] == UNREACHED
        if on_cut and not sides.terminal[1 - side, beyond]:
            score = -lean[vertex] if side else lean[vertex]
            if sides.via[1 - side, beyond] != UNREACHED:
                score += UNLIMITED
            if score < least:
                best, least = vertex, score
        elif best < 0:
            sides.passed[side] = i + 1
    return best
