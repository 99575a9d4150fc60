"""Messages on the factor graph itself, for trees and for loopy belief propagation.

    to_factor[v -> f] = unary[v] * the product of to_variable[g -> v] over g other than f
    to_variable[f -> v] = the sum, or max, of table[f] * each to_factor[u -> f] for u other than v

Nothing is divided out, so zeros need no care. Messages to variables are scaled to a peak of 1.
`textbook.sum_product` states the same in plain Python.
"""

from __future__ import annotations

import numpy as np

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
from factorgraph.kernels.semirings import LOG_SUM, MAX, SUM, fill, plus, times
from factorgraph.kernels.simd import (
    WIDTH,
    largest,
    load,
    maximum,
    minimum,
    smallest,
    splat,
    store,
    total,
)
from factorgraph.util.arrays import Floats, Ints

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
    moved, least = rule.tolerance == 0, splat(1.0)
    for n in range(len(nodes)):
        v, f = nodes[n], -1 - nodes[n]
        if v >= 0:
            least = minimum(least, from_variable(net, state, v, mode != SUM))
            continue
        first, end = net.scopes.ptr[f], net.scopes.ptr[f + 1]
        width = net.message_ptr[end] - net.message_ptr[first]
        if mode == SUM and width == 4:
            moved |= _from_binary_pair(net, state, f, rule.damping) >= rule.tolerance
            continue
        form = form_of(state, f)
        if mode == SUM and moved and form == POTTS and attracts(state, f):
            deliver_attractive_potts(net, state, f, rule.damping)
            continue
        is_safe = True
        if form == PARITY:
            is_safe = from_parity(net, state, f, mode, work)
        elif form == POTTS:
            from_potts(net, state, f, mode, work)
        elif form == SPARSE:
            is_safe = from_list(net, state, f, mode, work)
        elif end - first == 2 and mode != LOG_SUM:
            _from_pair(net, state, f, mode == MAX, work)
        else:
            is_safe = _from_factor(net, state, f, mode, work)
        if not is_safe:
            return UNSAFE
        moved = deliver(net, state, f, work, mode != SUM, rule, moved)
    return UNSAFE if smallest(least) < SAFE else MOVED if moved else SETTLED


@inlined
def _from_binary_pair(net: Net, state: Messages, f: int, damping: float) -> float:
    """`_from_pair` and `deliver` in scalars, for a 2 x 2 table. Returns the change."""
    e, t = net.scopes.ptr[f], state.tables[state.starts[f] :]
    m, out = state.to_factor[net.inbox[e] :], state.to_variable[net.message_ptr[e] :]
    left = t[0] * m[2] + t[1] * m[3], t[2] * m[2] + t[3] * m[3]
    right = t[0] * m[0] + t[2] * m[1], t[1] * m[0] + t[3] * m[1]
    change = 0.0
    for side in range(2):
        a, b = left if side else right
        peak = state.peaks[f] = a if a > b else b
        scale = 1 / peak if peak > 0 else 0.0
        for s in range(2):
            fresh, i = (b if s else a) * scale, 2 - 2 * side + s
            change = abs(fresh - out[i]) if abs(fresh - out[i]) > change else change
            out[i] = fresh * (1 - damping) + out[i] * damping if fresh > 0 else 0.0
    return change


@inlined
def _from_pair(net: Net, state: Messages, f: int, maximise: bool, work: Floats) -> None:
    """Both messages of a two-variable factor, in one pass over its table."""
    e = net.scopes.ptr[f]
    zero = -np.inf if maximise else 0.0
    left, right = net.inbox[e], net.inbox[e + 1]
    rows, size = right - left, net.message_ptr[e + 2] - net.message_ptr[e + 1]
    for j in range(0, size, 2 * WIDTH):  # two vectors of columns at a time
        rest = size - j - WIDTH
        in0 = load(state.to_factor, right + j, size - j, zero)
        in1 = load(state.to_factor, right + j + WIDTH, rest, zero)
        out0 = out1 = splat(zero)
        for i in range(rows):
            at = state.starts[f] + i * size + j
            weight = splat(state.to_factor[left + i])
            row0 = load(state.tables, at, size - j, zero)
            row1 = load(state.tables, at + WIDTH, rest, zero)
            out0 = plus(out0, times(row0, weight, maximise), maximise)
            out1 = plus(out1, times(row1, weight, maximise), maximise)
            terms = plus(times(row0, in0, maximise), times(row1, in1, maximise), maximise)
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
