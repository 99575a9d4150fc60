"""Exact passes over a forest whose factors are lists of entries, in one array over all states.

Each factor hangs from its last variable, its parent; the others are its children. On the way in,
`up[v]` becomes the log weight of all that hangs from v, by state. The entries of a parent's state
then give the children's distribution in that state, so the way out needs no message: it shares each
state's probability among its entries, or picks one of them.

Variable v is the node v, and factor f is -1 - f. `terms` and `weights` have room for any
factor's entries.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from factorgraph.kernels.drawing import draw_from_logs
from factorgraph.kernels.factor_messages.net import EntryLists, Net, list_of
from factorgraph.kernels.jit import inlined, kernel
from factorgraph.kernels.semirings import extremes
from factorgraph.kernels.table_transfer import exponentiate
from factorgraph.util.arrays import FloatMatrix, Floats, IntMatrix, Ints

_LEAST_MASS = 1e-200  # beside more, a weight that underflows is under 1e-100 of its row


class Forest(NamedTuple):
    net: Net
    lists: EntryLists
    tables: Floats  # logs
    starts: Ints
    up: Floats


@kernel
def inward(
    forest: Forest, nodes: Ints, maximise: bool, peaks: Floats, terms: Floats, weights: Floats
) -> None:
    """Each variable's `up` is shifted by its entry in `peaks`, to a peak of 0."""
    for n in range(len(nodes)):
        if nodes[n] >= 0:
            up = forest.up[_span(forest, nodes[n])]
            peaks[nodes[n]] = peak = extremes(up, 0, len(up), -np.inf)[1]
            if peak > -np.inf:
                for s in range(len(up)):
                    up[s] -= peak
            continue
        f = -1 - nodes[n]
        rows, _, count = list_of(forest.net, forest.lists, f)
        up = forest.up[_span(forest, _parent(forest, f))]
        _score(forest, f, 0, count, terms)
        if maximise:
            for s in range(len(up)):
                up[s] += _top(terms, rows[s], rows[s + 1])
            continue
        exponentiate(terms[:count], weights)
        for s in range(len(up)):
            mass, log_scale = _mass(terms, weights, rows[s], rows[s + 1])
            up[s] += log_scale + np.log(mass) if mass > 0 else -np.inf


@kernel
def outward(
    forest: Forest, nodes: Ints, targets: Ints, counts: Floats, terms: Floats, weights: Floats
) -> None:
    """For factors, after the roots: turn the children's `up` into their marginals.

    Factor f's belief is added to `counts` from `targets[f]` on, unless that is -1.
    """
    net = forest.net
    for n in range(len(nodes)):
        f = -1 - nodes[n]
        if f < 0:
            continue
        rows, columns, count = list_of(net, forest.lists, f)
        parent = forest.up[_span(forest, _parent(forest, f))]
        _score(forest, f, 0, count, terms)
        exponentiate(terms[:count], weights)
        for s in range(len(parent)):
            share = 0.0
            if parent[s] > 0:
                share = parent[s] / _mass(terms, weights, rows[s], rows[s + 1])[0]
            for entry in range(np.uint64(rows[s]), np.uint64(rows[s + 1])):
                weights[entry] *= share
        if targets[f] >= 0:
            _scatter(weights, columns[:count], counts[targets[f] :])
        for axis in range(net.scopes.ptr[f + 1] - net.scopes.ptr[f] - 1):
            marginal = forest.up[_span(forest, net.scopes.items[net.scopes.ptr[f] + axis])]
            for s in range(len(marginal)):
                marginal[s] = 0.0
            _scatter(weights, columns[(axis + 1) * count :][:count], marginal)


@kernel
def choose(
    forest: Forest, nodes: Ints, chance: FloatMatrix, states: IntMatrix, terms: Floats
) -> None:
    """On the way out, fill in the entries of `states`, (rows, variables), that are -1.

    With `chance`, (rows, nodes) and uniform on [0, 1), it samples. If that is empty, it takes the
    best. `terms` has room for any variable's states too.
    """
    for n in range(len(nodes)):
        for row in range(len(states)):
            options = terms[: _score_options(forest, nodes[n], states[row], terms)]
            option = draw_from_logs(options, chance[row, n]) if chance.size else _best(options)
            _take(forest, nodes[n], option, states[row])


@kernel
def complete(
    forest: Forest, nodes: Ints, place: int, choices: Ints, ptr: Ints, scores: Floats, states: Ints
) -> None:
    """For `engines.ranking`, with the nodes from the leaves in. `states` starts out as -1."""
    for n in range(len(nodes) - 1, -1, -1):
        if n < place:
            options = scores[ptr[n] : ptr[n + 1]]
            choices[n] = _best(options[: _score_options(forest, nodes[n], states, options)])
        _take(forest, nodes[n], choices[n], states)


@inlined
def _score_options(forest: Forest, node: int, states: Ints, terms: Floats) -> int:
    """A factor's options are the entries of its parent's state, and a root's are its states.

    Any other variable has one, which is to leave things as they are. Returns their number.
    """
    if node < 0:
        rows, s = (
            list_of(forest.net, forest.lists, -1 - node)[0],
            states[_parent(forest, -1 - node)],
        )
        _score(forest, -1 - node, rows[s], rows[s + 1], terms)
        return int(rows[s + 1] - rows[s])
    if states[node] >= 0:
        terms[0] = 0.0
        return 1
    up = forest.up[_span(forest, node)]
    for s in range(len(up)):
        terms[s] = up[s]
    return len(up)


@inlined
def _take(forest: Forest, node: int, option: int, states: Ints) -> None:
    if node >= 0:
        states[node] = option if states[node] < 0 else states[node]
        return
    scopes, f = forest.net.scopes, -1 - node
    rows, columns, count = list_of(forest.net, forest.lists, f)
    entry = rows[states[_parent(forest, f)]] + option
    for axis in range(scopes.ptr[f + 1] - scopes.ptr[f] - 1):
        states[scopes.items[scopes.ptr[f] + axis]] = columns[(axis + 1) * count + entry]


@inlined
def _best(scores: Floats) -> int:
    best = 0
    for i in range(len(scores)):
        best = i if scores[i] > scores[best] else best
    return best


@inlined
def _span(forest: Forest, v: int) -> slice:
    return slice(forest.net.offsets[v], forest.net.offsets[v + 1])


@inlined
def _parent(forest: Forest, f: int) -> int:
    return int(forest.net.scopes.items[forest.net.scopes.ptr[f + 1] - 1])


@kernel
def _score(forest: Forest, f: int, first: int, end: int, terms: Floats) -> None:
    """The log weight of each entry, with all that hangs from its children's states."""
    scopes = forest.net.scopes
    _, columns, count = list_of(forest.net, forest.lists, f)
    table, cells = forest.tables[forest.starts[f] :], columns[first:end]
    for axis in range(scopes.ptr[f + 1] - scopes.ptr[f] - 1):
        up = forest.up[_span(forest, scopes.items[scopes.ptr[f] + axis])]
        states = columns[(axis + 1) * count + first :]
        for i in range(len(cells)):  # unsigned, to spare a test for < 0
            so_far = terms[i] if axis else table[np.uint64(cells[i])]
            terms[i] = so_far + up[np.uint64(states[i])]


@inlined
def _top(terms: Floats, first: int, end: int) -> float:
    top = -np.inf
    for entry in range(np.uint64(first), np.uint64(end)):
        top = terms[entry] if terms[entry] > top else top
    return top


@inlined
def _mass(terms: Floats, weights: Floats, first: int, end: int) -> tuple[float, float]:
    """The sum of a row's weights, and the log of their scale. A faint row is scaled afresh."""
    mass = 0.0
    for entry in range(np.uint64(first), np.uint64(end)):
        mass += weights[entry]
    if mass >= _LEAST_MASS:
        return mass, 0.0
    mass, top = 0.0, _top(terms, first, end)
    if top > -np.inf:
        for entry in range(np.uint64(first), np.uint64(end)):
            weights[entry] = np.exp(terms[entry] - top)
            mass += weights[entry]
    return mass, top


@inlined
def _scatter(terms: Floats, places: Ints, out: Floats) -> None:
    for i in range(len(places)):
        out[np.uint64(places[i])] += terms[i]
