"""Reading beliefs and best states off the messages on a factor graph.

`textbook.sum_product` ends with the same beliefs, and the same formula for log Z.
"""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.factor_messages.send import Messages, Net
from factorgraph.kernels.jit import inlined, kernel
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
def _log_belief(net: Net, state: Messages, f: int, cell: int, states: Ints) -> float:
    """A cell's table entry plus the log messages into it; -inf if it contradicts `states`."""
    score = state.tables[state.starts[f] + cell]
    for e in range(net.scopes.ptr[f + 1] - 1, net.scopes.ptr[f] - 1, -1):
        size = net.message_ptr[e + 1] - net.message_ptr[e]
        chosen = states[net.scopes.items[e]] if len(states) else -1
        if chosen < 0:
            score += state.to_factor[net.message_ptr[e] + cell % size]
        elif chosen != cell % size:
            return -np.inf
        cell //= size
    return float(score)


@kernel
def factor_beliefs(
    net: Net, state: Messages, factors: Ints, cells: Ints, targets: Ints, out: Floats, work: Floats
) -> None:
    """From log messages, add each factor's normalised belief to `out` at its target."""
    for i in range(len(factors)):
        peak, mass = -np.inf, 0.0
        for cell in range(cells[i]):
            work[cell] = _log_belief(net, state, factors[i], cell, factors[:0])
            peak = work[cell] if work[cell] > peak else peak
        if peak == -np.inf:
            continue
        for cell in range(cells[i]):
            work[cell] = np.exp(work[cell] - peak)
            mass += work[cell]
        for cell in range(cells[i]):
            out[targets[i] + cell] += work[cell] / mass


@kernel
def decode(net: Net, state: Messages, nodes: Ints, cells: Ints, states: Ints) -> None:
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
        for cell in range(cells[f]):
            score = _log_belief(net, state, f, cell, states)
            if score > best:
                best, choice = score, cell
        if best == -np.inf:  # nothing agrees with the earlier picks, as may happen on a cycle
            continue
        for e in range(net.scopes.ptr[f + 1] - 1, net.scopes.ptr[f] - 1, -1):
            size = net.message_ptr[e + 1] - net.message_ptr[e]
            states[net.scopes.items[e]], choice = choice % size, choice // size
