"""Variable elimination on logs, straight from the graph's own tables.

It needs no schedule and packs nothing, so on a small graph it is done before those would be ready.
`textbook.eliminate` is the same method in plain Python.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from factorgraph.kernels.flat_graph import FlatGraph, size_of
from factorgraph.kernels.jit import inlined, kernel
from factorgraph.kernels.simplification.rows import is_open, next_alive
from factorgraph.kernels.table_transfer import exponentiate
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


@kernel
def eliminate_directly(
    graph: FlatGraph,
    factors: Ints,
    used: Flags,
    allowed: Flags,
    log_weights: Floats,
    order: Ints,
    arena: Floats,
    index: Ints,
    work: IntMatrix,
    marginals: Floats,
) -> float:
    """Eliminate these variables from these factors, and return log Z.

    The last one's marginal goes into `marginals`, an array over all states. `log_weights` may be
    empty. `index` has room for all buckets' cells together, and `arena` for thrice that. `work` has
    7 rows, each with room for all edges and variables, and for `MOST_AXES` at each turn.
    """
    operands = Operands(work[0], work[1], work[2], work[3], work[4], work[5])
    place = work[6]
    count, given = len(order), len(factors)
    operands.waiting[count] = -1
    for turn in range(count):
        place[order[turn]], operands.waiting[turn] = turn, -1
    _list_factors(graph, factors, used, allowed, operands, place, count)

    log_z, top = 0.0, 0
    for turn in range(count):
        v, message = order[turn], given + turn
        cells = _list_message(graph, operands, message, turn, v)
        first, end = graph.offsets[v], graph.offsets[v + 1]
        # The product has a row for each state of v that is allowed, behind the message's room.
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
        peak = _log_sum_rows(product[:size], result, arena[top + cells + size :])
        if peak == -np.inf:
            return peak
        log_z += peak
        if turn == count - 1:
            _normalise(product[:size], allowed[first:end], marginals[first:end])
        operands.address[message] = top
        top += cells
        _put_in_bucket(operands, message, place, count)

    t = operands.waiting[count]
    while t >= 0:
        log_z += graph.values[operands.address[t]] if t < given else 0.0
        t = operands.following[t]
    return log_z


@inlined
def _normalise(weights: Floats, allowed: Flags, marginal: Floats) -> None:
    total, at = 0.0, 0
    for i in range(len(weights)):
        total += weights[i]
    for s in range(len(allowed)):
        if allowed[s]:
            marginal[s] = weights[at] / total
            at += 1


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
def _put_in_bucket(operands: Operands, t: int, place: Ints, count: int) -> None:
    bucket = count
    for a in range(operands.ptr[t], operands.ptr[t + 1]):
        if place[operands.variables[a]] < bucket:
            bucket = place[operands.variables[a]]
    operands.following[t], operands.waiting[bucket] = operands.waiting[bucket], t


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
def _log_sum_rows(product: Floats, result: Floats, totals: Floats) -> float:
    """Put the rows' log-sum-exp in `result`, less its peak, which is returned.

    It leaves `product` linear, with each column scaled to a peak of 1.
    """
    cells = len(result)
    for j in range(cells):
        result[j], totals[j] = -1e308, 0.0  # not -inf, or a column of zeros would give NaN
    for at in range(0, len(product), cells):
        row = product[at : at + cells]
        for j in range(cells):
            result[j] = row[j] if row[j] > result[j] else result[j]
    for at in range(0, len(product), cells):
        row = product[at : at + cells]
        for j in range(cells):
            row[j] -= result[j]
    exponentiate(product, product)
    for at in range(0, len(product), cells):
        row = product[at : at + cells]
        for j in range(cells):
            totals[j] += row[j]
    peak = -np.inf
    for j in range(cells):
        if totals[j] != 1:  # as in a deterministic table; the log is slow, and slowest at 0
            result[j] = result[j] + np.log(totals[j]) if totals[j] else -np.inf
        peak = result[j] if result[j] > peak else peak
    if peak > -np.inf:
        for j in range(cells):
            result[j] -= peak
    return peak
