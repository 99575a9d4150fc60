"""The joint marginals of tables, from the AND/OR graph of a search.

The search drops a table as soon as it is constant, so the graph does not name its cells. Instead,
each node that covers a part of the scope gets the distribution of that part, from the states up.
Where a branch first covers the whole scope, its distribution times its flow is added to the result.

A distribution is a list of (cell, probability), in which the variables that are not covered count
as in state 0. So the cells of independent parts add: in a 2 x 3 table, row 1 is the cell 3, column
2 is the cell 2, and both are the cell 5.
"""

from __future__ import annotations

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from factorgraph.kernels.counting.and_or_nodes import AndOrNodes
from factorgraph.kernels.counting.state import NONE, Record, record_type
from factorgraph.kernels.jit import inlined, kernel
from factorgraph.util.arrays import Floats, Ints, Ragged, Records

TERM = record_type(ints="cell", floats="probability")
PART = record_type(ints="first end covered next")
"""The distribution `terms[first:end]` over `covered` variables, as one of a branch's list."""

PROGRESS = record_type(ints="table started uncertain origin heap terms parts work wanted")


class Climb(NamedTuple):
    at: Annotated[Record, PROGRESS]
    flows: Floats
    parents: Ragged  # the branches that hold each state, and then those that hold each node
    nodes: Ints  # of each branch
    offsets: Ints
    certain: NDArray[np.int32]  # the state of each variable that has but one, else NONE
    first_parts: Ints  # of each branch
    queued: Ints  # whether each node is in the heap
    heap: Ints
    places: Ints  # of each cell in `terms`, while a node's distribution is summed
    terms: Annotated[Records, TERM]
    parts: Annotated[Records, PART]


@kernel
def add_beliefs(
    graph: AndOrNodes, c: Climb, scopes: Ragged, targets: Ints, out: Floats, pause: int
) -> None:
    """Go on until all tables are done, the work passes `pause`, or `terms` is too short."""
    at = c.at
    while at.table < len(targets) and at.work < pause:
        at.wanted = at.terms + 2 * len(c.places)
        if at.wanted > len(c.terms):
            return
        if not at.started:
            _start(c, scopes.items[scopes.ptr[at.table] : scopes.ptr[at.table + 1]])
            if not at.uncertain:
                out[targets[at.table] + at.origin] += 1.0
        elif at.heap:
            _visit(graph, c, _pop(c), out[targets[at.table] + at.origin :])
        else:
            at.table += 1
            at.started = at.terms = at.parts = 0


@inlined
def _start(c: Climb, scope: Ints) -> None:
    at, stride = c.at, 1
    at.started, at.uncertain, at.origin = 1, 0, 0
    at.work += 30
    for v in scope[::-1]:
        size = c.offsets[v + 1] - c.offsets[v]
        if c.certain[v] != NONE:
            at.origin += c.certain[v] * stride
        else:
            at.uncertain += 1
            for x in range(size):
                c.terms[at.terms].cell, c.terms[at.terms].probability = x * stride, 1.0
                at.terms += 1
                _hand_up(c, c.offsets[v] + x, at.terms - 1, 1)
        stride *= size


@inlined
def _hand_up(c: Climb, row: int, first: int, covered: int) -> None:
    """Give the terms from `first` on to the branches in a row of `parents`."""
    at = c.at
    for b in c.parents.items[c.parents.ptr[row] : c.parents.ptr[row + 1]]:
        part = c.parts[at.parts]
        part.first, part.end, part.covered, part.next = first, at.terms, covered, c.first_parts[b]
        c.first_parts[b] = at.parts
        at.parts += 1
        at.work += 25
        if not c.queued[c.nodes[b]]:
            _push(c, c.nodes[b])


@inlined
def _visit(graph: AndOrNodes, c: Climb, node: int, out: Floats) -> None:
    at, terms = c.at, c.terms
    first, products, covered = at.terms, at.terms + len(c.places), 0
    b = graph.last_branches[node]
    while b != NONE:
        if c.first_parts[b] != NONE:
            count, covered = _multiply(c, b, graph.branches[b].weight, products)
            for i in range(products, products + count):
                cell = terms[i].cell
                if covered == at.uncertain:
                    out[cell] += c.flows[node] * terms[i].probability
                    continue
                place = c.places[cell]
                if not (first <= place < at.terms and terms[place].cell == cell):
                    place = c.places[cell] = at.terms
                    terms[place].cell, terms[place].probability = cell, 0.0
                    at.terms += 1
                terms[place].probability += terms[i].probability
            at.work += 40 + 8 * count
        b = graph.branches[b].previous
    if covered < at.uncertain:
        _hand_up(c, c.offsets[-1] + node, first, covered)


@inlined
def _multiply(c: Climb, b: int, weight: float, start: int) -> tuple[int, int]:
    """Put the product of a branch's parts at `start`. Gives its length, and what it covers."""
    terms, count, covered = c.terms, 1, 0
    terms[start].cell, terms[start].probability = 0, weight
    while c.first_parts[b] != NONE:
        part = c.parts[c.first_parts[b]]
        length = part.end - part.first
        for i in range(count - 1, -1, -1):
            cell, probability = terms[start + i].cell, terms[start + i].probability
            for j in range(length):
                factor, product = terms[part.first + j], terms[start + i * length + j]
                product.cell = cell + factor.cell
                product.probability = probability * factor.probability
        count, covered, c.first_parts[b] = count * length, covered + part.covered, part.next
    return count, covered


@inlined
def _push(c: Climb, node: int) -> None:
    i = c.at.heap
    c.at.heap += 1
    while i and c.heap[(i - 1) // 2] > node:
        c.heap[i] = c.heap[(i - 1) // 2]
        i = (i - 1) // 2
    c.heap[i], c.queued[node] = node, 1


@inlined
def _pop(c: Climb) -> int:
    """The earliest node, which comes after all of its children."""
    c.at.heap -= 1
    heap, size = c.heap, c.at.heap
    node, last, i = heap[0], heap[size], 0
    while 2 * i + 1 < size:
        child = 2 * i + 1
        if child + 1 < size and heap[child + 1] < heap[child]:
            child += 1
        if heap[child] >= last:
            break
        heap[i], i = heap[child], child
        c.at.work += 8
    heap[i], c.queued[node] = last, 0
    return int(node)
