"""A short search for a joint state that some factors all allow.

It gives each variable in turn a state that leaves all its factors some weight. One that has none
goes to the front, and the search starts again, so the hardest choices come to be made first:
Joslin and Clements (1999), "Squeaky wheel optimization".
"""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.flat_graph import FlatGraph, edges_of
from factorgraph.kernels.jit import inlined, kernel
from factorgraph.kernels.simplification.rows import first_row, is_open, next_row
from factorgraph.util.arrays import Flags, IntMatrix, Ints

FOUND, REFUTED, UNDECIDED = range(3)

_LEAST_STEPS = 2000
_STEPS_PER_CELL = 2


@kernel
def search_components(
    graph: FlatGraph, cells: Ints, chosen: Flags, allowed: Flags, alive: Flags, work: IntMatrix
) -> int:
    """Search each component of the `chosen` factors, in time that is linear in its tables.

    Returns REFUTED if one has no state that is `allowed`, else UNDECIDED if some are left so. The
    factors of each of those share a number above 0 in `work[0]`. `alive` starts as a copy of
    `allowed`, and `work` is (6, variables + factors + 64) of zeros.
    """
    doubt, factors, listed = work[0], work[1], work[2]
    variables, placed, digits = work[3], work[4], work[5]
    verdict = FOUND
    for seed in range(len(chosen) - 1, -1, -1):  # files tend to list children after their parents
        if not chosen[seed] or listed[seed]:
            continue
        factors[0], listed[seed] = seed, 1
        done, found, count, steps = 0, 1, 0, _LEAST_STEPS
        while done < found:  # breadth first, so that a wrong choice shows soon after it is made
            f = factors[done]
            done += 1
            steps += _STEPS_PER_CELL * cells[f]
            for e in range(graph.ptr[f + 1] - 1, graph.ptr[f] - 1, -1):
                v = graph.items[e]
                if placed[v] or not is_open(graph, v, allowed):
                    continue
                variables[count], placed[v] = v, 1
                count += 1
                for edge in edges_of(graph, v):
                    other = graph.owners[edge]
                    if chosen[other] and not listed[other]:
                        factors[found], listed[other] = other, 1
                        found += 1
        if not count and _cells_to_support(graph, seed, alive, digits) < 0:
            return REFUTED
        outcome = _search(graph, chosen, variables[:count], allowed, alive, digits, steps)
        if outcome == REFUTED:
            return REFUTED
        if outcome == UNDECIDED:
            verdict = UNDECIDED
            for i in range(found):
                doubt[factors[i]] = seed + 1
    return verdict


@inlined
def _search(
    graph: FlatGraph,
    chosen: Flags,
    variables: Ints,
    allowed: Flags,
    alive: Flags,
    digits: Ints,
    steps: int,
) -> int:
    depth = 0
    while depth < len(variables):
        v = variables[depth]
        settled, read = _settle(graph, chosen, v, allowed, alive, digits)
        steps -= read
        depth += 1
        if settled:
            continue
        if depth == 1:
            return REFUTED
        if steps < 0:
            return UNDECIDED
        while depth:
            depth -= 1
            u = variables[depth] = variables[depth - 1] if depth else v
            for s in range(graph.offsets[u], graph.offsets[u + 1]):
                alive[s] = allowed[s]
    return FOUND


@inlined
def _settle(
    graph: FlatGraph, chosen: Flags, v: int, allowed: Flags, alive: Flags, digits: Ints
) -> tuple[bool, int]:
    """Leave v only its first state that has support, if any. Also returns the cells read."""
    first, end = graph.offsets[v], graph.offsets[v + 1]
    for s in range(first, end):
        alive[s] = False
    total = 0
    for s in range(first, end):
        alive[s] = allowed[s]
        for edge in edges_of(graph, v):
            f = graph.owners[edge]
            if alive[s] and chosen[f]:
                read = _cells_to_support(graph, f, alive, digits)
                alive[s] = read > 0
                total += abs(read)
        if alive[s]:
            return True, total
    return False, total


@kernel
def _cells_to_support(graph: FlatGraph, f: int, alive: Flags, digits: Ints) -> int:
    """How many cells were read to find one alive with weight; negative if there is none."""
    read = 0
    at = first_row(graph, f, -1, alive, digits)
    while at >= 0:
        read += 1
        if graph.values[at] > -np.inf:
            return read
        at = next_row(graph, f, -1, alive, digits, at)
    return -read
