"""Variable elimination on logs, straight from the graph's own tables.

It needs no schedule and packs nothing, so on a small graph it is done before those would be ready.
`textbook.eliminate` is the same method in plain Python.

A bucket's product, divided by its message, is its variable's distribution given the message's
variables. So the way back is Hugin's, and needs no logs: each bucket gets the marginal of those
variables, multiplies, and sums the result down to its own variable and to each child's message.
For the MAP the products stay logs, and the way back picks the best row in one column of each.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from factorgraph.kernels.flat_graph import FlatGraph, size_of
from factorgraph.kernels.jit import inlined, kernel
from factorgraph.kernels.simd import WIDTH, exp, largest, load, log, maximum, splat, store, total
from factorgraph.kernels.simplification.rows import is_open, next_alive
from factorgraph.util.arrays import Flags, Floats, IntMatrix, Ints

MOST_AXES = 24
"""Of a message. Each has two states or more, so that is far past any graph that is small."""


class Operands(NamedTuple):
    """The factors and then the messages, each with its axes that have several states open."""

    address: Ints  # in the graph's values, or for a message in the arena
    ptr: Ints
    variables: Ints
    strides: Ints
    waiting: Ints  # the first operand in each bucket, or -1; the last bucket has the constants
    following: Ints  # the next operand in the same bucket


class Turns(NamedTuple):
    """Turn i eliminates `order[i]`. Its product lies behind its message, with a row for each state.

    A turn is `needed` on the way back if its variable is asked about, or a child's turn is needed.
    The others' products are overwritten.
    """

    order: Ints
    place: Ints  # each variable's turn
    cells: Ints  # of each turn's message
    needed: Ints


@kernel
def eliminate_directly(
    graph: FlatGraph,
    factors: Ints,
    used: Flags,
    allowed: Flags,
    log_weights: Floats,
    order: Ints,
    question: tuple[Ints, bool],
    room: tuple[Floats, Ints, IntMatrix],
    marginals: Floats,
) -> float:
    """Eliminate these variables from these factors, and return log Z or the MAP's log score.

    The question is its subjects, and whether it sums. Their marginals go into `marginals`, an array
    of zeros over all states. If it doesn't sum, they are those of the MAP alone, and all variables
    must be subjects. `log_weights` may be empty.

    `room` is an arena of twice all buckets' cells, an index for those cells, and 9 rows that are
    each longer than all edges and variables, with `MOST_AXES` more for each turn.
    """
    (subjects, sums), (arena, index, work) = question, room
    operands = Operands(work[0], work[1], work[2], work[3], work[4], work[5])
    turns = Turns(order, work[6], work[7], work[8])
    count, given = len(order), len(factors)
    operands.waiting[count] = -1
    for turn in range(count):
        turns.place[order[turn]], turns.needed[turn], operands.waiting[turn] = turn, 0, -1
    for i in range(len(subjects)):
        turns.needed[turns.place[subjects[i]]] = 1
    _list_factors(graph, factors, used, allowed, operands, turns.place, count)
    log_z = _way_up(graph, allowed, log_weights, operands, given, turns, sums, arena, index)
    if log_z > -np.inf and sums:
        _way_back(graph, allowed, operands, given, turns, arena, index, marginals)
    elif log_z > -np.inf:
        _trace_back(graph, allowed, operands, given, turns, arena, marginals)
    return log_z


@inlined
def _way_up(
    graph: FlatGraph,
    allowed: Flags,
    log_weights: Floats,
    operands: Operands,
    given: int,
    turns: Turns,
    sums: bool,
    arena: Floats,
    index: Ints,
) -> float:
    log_z, top, count = 0.0, 0, len(turns.order)
    for turn in range(count):
        v, message = turns.order[turn], given + turn
        cells = turns.cells[turn] = _list_message(graph, operands, message, turn, v)
        first, end = graph.offsets[v], graph.offsets[v + 1]
        result, product = arena[top : top + cells], arena[top + cells :]
        size = 0
        for s in range(first, end):
            if allowed[s]:
                row, weight = product[size:], log_weights[s] if len(log_weights) else 0.0
                for j in range(cells):
                    row[j] = weight
                size += cells
        t = operands.waiting[turn]
        while t >= 0:
            stride = _list_cells(graph, operands, t, message, v, index)
            source, at = graph.values if t < given else arena, 0
            for s in range(end - first):
                if allowed[first + s]:
                    row, table = product[at:], source[operands.address[t] + s * stride :]
                    for j in range(cells):
                        row[j] += table[np.uint64(index[j])]  # unsigned, to spare a test for < 0
                    at += cells
            t = operands.following[t]
        peak = _combine_rows(product[:size], result, sums)
        if peak == -np.inf:
            return peak
        log_z += peak
        operands.address[message] = top
        top += cells + size * turns.needed[turn]
        parent = _put_in_bucket(operands, message, turns.place, count)
        turns.needed[parent] |= turns.needed[turn]

    t = operands.waiting[count]
    while t >= 0:
        log_z += graph.values[operands.address[t]] if t < given else 0.0
        t = operands.following[t]
    return log_z


@inlined
def _way_back(
    graph: FlatGraph,
    allowed: Flags,
    operands: Operands,
    given: int,
    turns: Turns,
    arena: Floats,
    index: Ints,
    marginals: Floats,
) -> None:
    """Each message that is needed gives way to the marginal of its variables."""
    for turn in range(len(turns.order) - 1, -1, -1):
        if not turns.needed[turn]:
            continue
        v, message, cells = turns.order[turn], given + turn, turns.cells[turn]
        first, end = graph.offsets[v], graph.offsets[v + 1]
        above, product = (
            arena[operands.address[message] :],
            arena[operands.address[message] + cells :],
        )
        if cells == 1:
            above[0] = 1.0
        _to_joint(product, above[:cells], allowed[first:end], marginals[first:end])
        t = operands.waiting[turn]
        while t >= 0:
            if t >= given and turns.needed[t - given]:
                stride = _list_cells(graph, operands, t, message, v, index)
                below = arena[operands.address[t] :][: turns.cells[t - given]]
                _sum_down(product, allowed[first:end], index[:cells], stride, below)
            t = operands.following[t]


@inlined
def _trace_back(
    graph: FlatGraph,
    allowed: Flags,
    operands: Operands,
    given: int,
    turns: Turns,
    arena: Floats,
    marginals: Floats,
) -> None:
    """Of equal rows, the first wins."""
    states = turns.needed  # Every turn is needed, so that array is free for its variable's state.
    for turn in range(len(turns.order) - 1, -1, -1):
        v, message, cells = turns.order[turn], given + turn, turns.cells[turn]
        at, best = operands.address[message] + cells, -np.inf
        for a in range(operands.ptr[message], operands.ptr[message + 1]):
            at += states[turns.place[operands.variables[a]]] * operands.strides[a]
        for s in range(size_of(graph, v)):
            if allowed[graph.offsets[v] + s]:
                if arena[at] > best:
                    best, states[turn] = arena[at], s
                at += cells
        marginals[graph.offsets[v] + states[turn]] = 1.0


@inlined
def _to_joint(product: Floats, above: Floats, allowed: Flags, marginal: Floats) -> None:
    """Scale each column of `product` to sum to its entry of `above`, and sum the rows."""
    cells, rows = len(above), 0
    for s in range(len(allowed)):
        rows += allowed[s]
    for j in range(0, cells, WIDTH):
        sums = splat(0.0)
        for at in range(j, rows * cells, cells):
            sums = sums + load(product, at, cells - j, 0.0)
        # A column's peak is 1, unless it has only zeros.
        store(above, j, cells - j, load(above, j, cells - j, 0.0) / maximum(sums, splat(1.0)))
    at, everything = 0, 0.0
    for s in range(len(allowed)):
        if allowed[s]:
            sums = splat(0.0)
            for j in range(0, cells, WIDTH):
                joint = load(product, at + j, cells - j, 0.0) * load(above, j, cells - j, 0.0)
                store(product, at + j, cells - j, joint)
                sums = sums + joint
            marginal[s] = total(sums)
            at, everything = at + cells, everything + marginal[s]
    for s in range(len(allowed)):  # so that a state which is certain gets exactly 1
        marginal[s] /= everything


@inlined
def _sum_down(joint: Floats, allowed: Flags, index: Ints, stride: int, below: Floats) -> None:
    for j in range(len(below)):
        below[j] = 0.0
    at = 0
    for s in range(len(allowed)):
        if allowed[s]:
            row, sums = joint[at:], below[s * stride :]
            for j in range(len(index)):
                sums[np.uint64(index[j])] += row[j]
            at += len(index)


@inlined
def _list_factors(
    graph: FlatGraph,
    factors: Ints,
    used: Flags,
    allowed: Flags,
    operands: Operands,
    place: Ints,
    count: int,
) -> None:
    """An axis that is ignored, or has one state allowed, just moves the table's address."""
    at = operands.ptr[0] = 0
    for t in range(len(factors)):
        f = factors[t]
        address, stride = graph.starts[f], 1
        for e in range(graph.ptr[f + 1] - 1, graph.ptr[f] - 1, -1):
            v = graph.items[e]
            if used[e] and is_open(graph, v, allowed):
                operands.variables[at], operands.strides[at] = v, stride
                at += 1
            else:
                address += next_alive(graph, v, allowed, 0) * stride
            stride *= size_of(graph, v)
        operands.address[t], operands.ptr[t + 1] = address, at
        _put_in_bucket(operands, t, place, count)


@inlined
def _put_in_bucket(operands: Operands, t: int, place: Ints, count: int) -> int:
    bucket = count
    for a in range(operands.ptr[t], operands.ptr[t + 1]):
        if place[operands.variables[a]] < bucket:
            bucket = place[operands.variables[a]]
    operands.following[t], operands.waiting[bucket] = operands.waiting[bucket], t
    return bucket


@inlined
def _list_message(graph: FlatGraph, operands: Operands, message: int, turn: int, v: int) -> int:
    """Its axes are those of the bucket's operands but v, the first fastest. Returns its size."""
    at, cells = operands.ptr[message], 1
    t = operands.waiting[turn]
    while t >= 0:
        for a in range(operands.ptr[t], operands.ptr[t + 1]):
            u = operands.variables[a]
            if u != v and _stride_in(operands, operands.ptr[message], at, u) == 0:
                operands.variables[at], operands.strides[at] = u, cells
                at += 1
                cells *= size_of(graph, u)
        t = operands.following[t]
    operands.ptr[message + 1] = at
    return cells


@inlined
def _stride_in(operands: Operands, first: int, end: int, v: int) -> int:
    for a in range(first, end):
        if operands.variables[a] == v:
            return int(operands.strides[a])
    return 0


@inlined
def _list_cells(
    graph: FlatGraph, operands: Operands, t: int, message: int, v: int, index: Ints
) -> int:
    """Where operand t has each of the message's cells. Returns its stride along v.

    For a message on two binary variables, an operand with the strides 0 and 3 gets 0, 0, 3, 3.
    """
    first, end = operands.ptr[t], operands.ptr[t + 1]
    index[0], cells = 0, 1
    for a in range(operands.ptr[message], operands.ptr[message + 1]):
        u = operands.variables[a]
        size, stride = size_of(graph, u), _stride_in(operands, first, end, u)
        for s in range(1, size):
            later = index[s * cells :]
            for j in range(cells):
                later[j] = index[j] + s * stride
        cells *= size
    return _stride_in(operands, first, end, v)


@inlined
def _combine_rows(product: Floats, result: Floats, sums: bool) -> float:
    """Put the rows' log-sum-exp or their maximum in `result`, less its peak, which is returned.

    Summing leaves `product` linear, with each column scaled to a peak of 1.
    """
    cells, peaks = len(result), splat(-np.inf)
    for j in range(0, cells, WIDTH):
        logs = splat(-np.inf)
        for at in range(j, len(product), cells):
            logs = maximum(logs, load(product, at, cells - j, -np.inf))
        if sums:
            totals = splat(0.0)
            for at in range(j, len(product), cells):
                terms = exp(load(product, at, cells - j, -np.inf) - logs)
                store(product, at, cells - j, terms)
                totals = totals + terms
            logs = logs + log(totals)
        store(result, j, cells - j, logs)
        peaks = maximum(peaks, logs)
    peak = largest(peaks)
    if peak > -np.inf:
        for j in range(cells):
            result[j] -= peak
    return peak
