"""Messages on the factor graph itself, for trees and for loopy belief propagation.

    to_factor[v -> f] = unary[v] * the product of to_variable[g -> v] over g other than f
    to_variable[f -> v] = the sum, or max, of table[f] * each to_factor[u -> f] for u other than v

Nothing is divided out, so zeros need no care. Messages to variables are scaled to a peak of 1.
`textbook.sum_product` states the same in plain Python.
"""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.factor_messages.bits import from_pairs_of_bits, is_pair_of_bits
from factorgraph.kernels.factor_messages.delivery import Update, deliver
from factorgraph.kernels.factor_messages.net import (
    PARITY,
    POTTS,
    SAFE,
    SPARSE,
    Messages,
    Net,
    add,
    form_of,
    product,
)
from factorgraph.kernels.factor_messages.potts import attracts, deliver_attractive_potts, from_potts
from factorgraph.kernels.factor_messages.structured import from_list, from_parity
from factorgraph.kernels.factor_messages.variables import from_variable
from factorgraph.kernels.jit import inlined, kernel
from factorgraph.kernels.semirings import LOG_SUM, MAX, SUM, fill, plus_product, times
from factorgraph.kernels.simd import (
    WIDTH,
    largest,
    load,
    maximum,
    minimum,
    prefetch,
    smallest,
    splat,
    store,
    total,
)
from factorgraph.util.arrays import Floats, Ints

_AHEAD = 512  # cells of the tables, which lie in the order of the visits

SETTLED, MOVED, UNSAFE = range(3)
"""The outcomes of a visit, from best to worst. The last says that linear numbers won't do."""


@kernel
def visit(
    net: Net, state: Messages, nodes: Ints, mode: int, rule: Update, most: int, work: Floats
) -> tuple[int, int]:
    """Each node in turn sends all of its messages; variable v is v, and factor f is -1 - f.

    That is repeated up to `most` times, while some message to a variable MOVED. Returns the last
    outcome, and the number of times. `work` has room for one factor's messages, and three numbers
    for each of its axes.
    """
    outcome, count = MOVED, 0
    while count < most and outcome == MOVED:
        if mode == SUM:  # a constant mode gives the common case a loop of its own
            outcome = _visit(net, state, nodes, SUM, rule, work)
        else:
            outcome = _visit(net, state, nodes, mode, rule, work)
        count += 1
    return outcome, count


@inlined
def _visit(net: Net, state: Messages, nodes: Ints, mode: int, rule: Update, work: Floats) -> int:
    """Once a message has moved by the tolerance, no other needs to be measured."""
    moved, least, change = rule.tolerance == 0, splat(1.0), splat(-1.0)
    n = 0
    while n < len(nodes):
        v, n = nodes[np.uint64(n)], n + 1
        if v >= 0:
            least = minimum(least, from_variable(net, state, v, mode != SUM))
            continue
        f = g = -1 - v
        if mode == SUM and is_pair_of_bits(net, f):
            following = -1 - nodes[np.uint64(n)] if n < len(nodes) else -1
            if following >= 0 and is_pair_of_bits(net, following):
                g, n = following, n + 1
            change = maximum(change, from_pairs_of_bits(net, state, f, g, rule.damping))
            continue
        form = form_of(state, f)
        if mode == SUM and form == POTTS and attracts(state, f):
            moved = deliver_attractive_potts(net, state, f, work, rule, moved)
            continue
        is_safe = True
        if form == PARITY:
            is_safe = from_parity(net, state, f, mode, work)
        elif form == POTTS:
            from_potts(net, state, f, mode, work)
        elif form == SPARSE:
            is_safe = from_list(net, state, f, mode, work)
        elif net.scopes.ptr[f + 1] - net.scopes.ptr[f] == 2 and mode != LOG_SUM:
            _from_pair(net, state, f, mode == MAX, work)
        else:
            is_safe = _from_factor(net, state, f, mode, work)
        if not is_safe:
            return UNSAFE
        moved = deliver(net, state, f, work, mode != SUM, rule, moved)
    moved |= largest(change) >= rule.tolerance
    return UNSAFE if smallest(least) < SAFE else MOVED if moved else SETTLED


@inlined
def _from_pair(net: Net, state: Messages, f: int, maximise: bool, work: Floats) -> None:
    """Both messages of a two-variable factor, in one pass over its table."""
    e, start = net.scopes.ptr[f], state.starts[f]
    zero = -np.inf if maximise else 0.0
    left, right = net.inbox[e], net.inbox[e + 1]
    rows, size = right - left, net.message_ptr[e + 2] - net.message_ptr[e + 1]
    for j in range(0, size, 2 * WIDTH):  # two vectors of columns at a time
        rest = size - j - WIDTH
        in0 = load(state.to_factor, right + j, size - j, zero)
        in1 = load(state.to_factor, right + j + WIDTH, rest, zero)
        out0 = out1 = splat(zero)
        for i in range(rows):
            at = start + i * size + j
            weight = splat(state.to_factor[np.uint64(left + i)])
            row0 = load(state.tables, at, size - j, zero)
            row1 = load(state.tables, at + WIDTH, rest, zero)
            prefetch(state.tables, at + _AHEAD)
            prefetch(state.tables, at + _AHEAD + WIDTH)
            out0 = plus_product(out0, row0, weight, maximise)
            out1 = plus_product(out1, row1, weight, maximise)
            terms = plus_product(times(row0, in0, maximise), row1, in1, maximise)
            so_far = work[i] if j else zero
            work[i] = largest(maximum(terms, splat(so_far))) if maximise else total(terms) + so_far
        store(work, rows + j, size - j, out0)
        store(work, rows + j + WIDTH, rest, out1)


@inlined
def _from_factor(net: Net, state: Messages, f: int, mode: int, work: Floats) -> bool:
    """All messages of any factor, in one pass over its table. False if a linear product underflows.

    An odometer runs over the axes. For each, `before` is the product of the messages on the earlier
    ones, and `inner` sums the table times the messages on this axis and the later ones.
    """
    first = net.scopes.ptr[f]
    count = net.scopes.ptr[f + 1] - net.scopes.ptr[f]
    message_ptr = net.message_ptr[first:]
    zero = -np.inf if mode != SUM else 0.0
    width = message_ptr[count] - message_ptr[0]
    arriving = state.to_factor[net.inbox[first] :]
    fill(work, 0, width, zero)
    before, inner, digits = work[width:], work[width + count :], work[width + 2 * count :]
    before[0] = 0.0 if mode != SUM else 1.0
    inner[0] = zero
    digits[0] = 0
    axis = 0
    cell = state.starts[f]
    at = 0
    lost = False
    while True:
        while axis < count - 1:
            before[axis + 1], tiny = product(before[axis], arriving[at], mode)
            axis, lost = axis + 1, lost | tiny
            inner[axis], at = zero, message_ptr[axis] - message_ptr[0]
            digits[axis] = at  # small whole numbers are exact as floats
        term = state.tables[cell]
        cell = cell + 1
        while True:
            if term > zero:
                outward, tiny = product(before[axis], term, mode)
                inward, small = product(arriving[at], term, mode)
                work[at] = add(work[at], outward, mode)
                lost = lost | tiny | small
                inner[axis] = add(inner[axis], inward, mode)
            at += 1
            if at < message_ptr[axis + 1] - message_ptr[0]:
                digits[axis] = at
                break
            if axis == 0:
                return not lost
            term, axis = inner[axis], axis - 1
            at = int(digits[axis])
