"""Reading beliefs and best states off the messages on a factor graph.

`textbook.sum_product` ends with the same beliefs, and the same formula for log Z.
"""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.factor_messages.net import SPARSE, Messages, Net, form_of, list_of
from factorgraph.kernels.jit import inlined, kernel
from factorgraph.kernels.simd import WIDTH, exp, load, splat, store, total
from factorgraph.util.arrays import Floats, Ints


@kernel
def normalise_rows(values: Floats, ptr: Ints, logs: bool, log_totals: Floats) -> None:
    """Turn each row into probabilities, and note the log of what it summed to."""
    for r in range(len(log_totals)):
        row = values[ptr[r] : ptr[r + 1]]
        peak = -np.inf if logs else 0.0
        mass = 0.0
        if logs:
            for i in range(len(row)):
                peak = row[i] if row[i] > peak else peak
        for i in range(len(row)):
            if logs:
                row[i] = np.exp(row[i] - peak) if peak > -np.inf else 0.0
            mass += row[i]
        if mass > 0:
            for i in range(len(row)):
                row[i] /= mass
        log_totals[r] = peak + np.log(mass) if mass > 0 else -np.inf


@kernel
def edge_terms(net: Net, state: Messages, logs: bool) -> float:
    """The log of each factor's peak, less the log mass of the belief on each of its later edges."""
    terms = lost = 0.0
    for f in range(len(state.peaks)):
        term = state.peaks[f]
        if not logs:
            term = np.log(term) if term > 0 else -np.inf
        for e in range(net.scopes.ptr[f] + 1, net.scopes.ptr[f + 1]):
            a = state.to_variable[net.message_ptr[e] : net.message_ptr[e + 1]]
            b = state.to_factor[net.message_ptr[e] :]
            peak = -np.inf if logs else 0.0
            mass = 0.0
            if logs:
                for s in range(len(a)):
                    peak = a[s] + b[s] if a[s] + b[s] > peak else peak
            if peak > -np.inf:
                for s in range(len(a)):
                    mass += np.exp(a[s] + b[s] - peak) if logs else a[s] * b[s]
            term = term - peak - np.log(mass) if mass > 0 else -np.inf
        if term == -np.inf:
            return -np.inf
        updated = terms + (term - lost)  # Kahan's sum, since there may be millions of terms
        terms, lost = updated, updated - terms - (term - lost)
    return terms


@inlined
def _entry_count(net: Net, state: Messages, f: int, states: Ints) -> int:
    """A dense table's entries are its cells that agree with `states`, which may be empty."""
    if form_of(state, f) == SPARSE:
        return list_of(net, state.lists, f)[2]
    count = 1
    for e in range(net.scopes.ptr[f], net.scopes.ptr[f + 1]):
        if not len(states) or states[net.scopes.items[e]] < 0:
            count *= net.message_ptr[e + 1] - net.message_ptr[e]
    return count


@inlined
def _read_entry(net: Net, state: Messages, f: int, entry: int, states: Ints, digits: Ints) -> float:
    """Its log weight with the messages into it; -inf if it contradicts `states`.

    Its state on each axis goes to `digits`.
    """
    first, is_listed = net.scopes.ptr[f], form_of(state, f) == SPARSE
    columns, count = digits, 0
    if is_listed:
        _, columns, count = list_of(net, state.lists, f)
    cell, stride, score, rest = 0, 1, 0.0, entry
    for e in range(net.scopes.ptr[f + 1] - 1, first - 1, -1):
        size = net.message_ptr[e + 1] - net.message_ptr[e]
        digit = chosen = states[net.scopes.items[e]] if len(states) else -1
        if is_listed:
            digit = columns[(e - first + 1) * count + entry]
        elif chosen < 0:
            digit, rest = rest % size, rest // size
        if chosen < 0:
            score += state.to_factor[net.message_ptr[e] + digit]
        elif chosen != digit:
            return -np.inf
        digits[e - first] = digit
        cell, stride = cell + digit * stride, stride * size
    cell = columns[entry] if is_listed else cell
    return float(state.tables[state.starts[f] + cell] + score)


@kernel
def factor_beliefs(
    net: Net, state: Messages, factors: Ints, targets: Ints, out: Floats, work: Floats, digits: Ints
) -> None:
    """From log messages, add each factor's normalised belief to `out` at its target."""
    no_states = factors[:0]
    for i in range(len(factors)):
        f, peak, mass = factors[i], -np.inf, 0.0
        is_listed = form_of(state, f) == SPARSE
        belief = work[: _entry_count(net, state, f, no_states)]
        if is_listed:
            for entry in range(len(belief)):
                belief[entry] = _read_entry(net, state, f, entry, no_states, digits)
        else:
            _dense_logs(net, state, f, belief)
        for score in belief:
            peak = score if score > peak else peak
        if peak == -np.inf:
            continue
        for at in range(0, len(belief), WIDTH):
            weights = exp(load(belief, at, len(belief) - at, -np.inf) - splat(peak))
            store(belief, at, len(belief) - at, weights)
            mass += total(weights)
        target = out[targets[i] :]
        if is_listed:
            cells = list_of(net, state.lists, f)[1]
            for entry in range(len(belief)):
                target[cells[entry]] += belief[entry] / mass
        else:
            for entry in range(len(belief)):
                target[entry] += belief[entry] / mass


@inlined
def _dense_logs(net: Net, state: Messages, f: int, logs: Floats) -> None:
    """Each cell's log weight with the messages into it. Their sums grow by an axis at a time."""
    logs[0], count = 0.0, 1
    for e in range(net.scopes.ptr[f], net.scopes.ptr[f + 1]):
        message = state.to_factor[net.message_ptr[e] : net.message_ptr[e + 1]]
        for i in range(count - 1, -1, -1):
            before, row = logs[i], logs[i * len(message) :]
            for s in range(len(message)):
                row[s] = before + message[s]
        count *= len(message)
    table = state.tables[state.starts[f] :]
    for cell in range(count):
        logs[cell] += table[cell]


@kernel
def decode(net: Net, state: Messages, nodes: Ints, states: Ints, digits: Ints) -> None:
    """After max-product, each node in turn picks the best states that agree with earlier picks."""
    for n in range(len(nodes)):
        best, choice = -np.inf, 0
        if nodes[n] >= 0:
            v = nodes[n]
            if states[v] < 0:
                for s in range(net.offsets[v + 1] - net.offsets[v]):
                    if s == 0 or state.beliefs[net.offsets[v] + s] > best:
                        best = state.beliefs[net.offsets[v] + s]
                        states[v] = s
            continue
        f = -1 - nodes[n]
        for entry in range(_entry_count(net, state, f, states)):
            score = _read_entry(net, state, f, entry, states, digits)
            if score > best:
                best, choice = score, entry
        if best == -np.inf:  # nothing agrees with the earlier picks, as may happen on a cycle
            continue
        _read_entry(net, state, f, choice, states, digits)
        for e in range(net.scopes.ptr[f], net.scopes.ptr[f + 1]):
            states[net.scopes.items[e]] = digits[e - net.scopes.ptr[f]]
