"""Dropping tables that sum to a constant, and axes that tables ignore.

In a Bayesian network the first rule removes the barren nodes of Shachter (1986), "Evaluating
influence diagrams". Here it goes by the numbers alone.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from factorgraph.kernels.flat_graph import FlatGraph, edges_of, size_of, states_of, stride_of
from factorgraph.kernels.jit import inlined, kernel
from factorgraph.kernels.simplification.entry_rows import EntryRows, log_sum_of_row, rows_of
from factorgraph.kernels.simplification.rows import first_row, next_alive, next_row
from factorgraph.util.arrays import Flags, Floats, IntMatrix, Ints
from factorgraph.util.magnitudes import PRINTED, STEEP


class TableFacts(NamedTuple):
    """What is known of a graph's tables whatever the evidence, kept from one call to the next.

    `low` and `high` have the least and the greatest log sum of the rows along each edge. `low` is
    NaN until it is known. Tied factors share the entries of their `twin`.
    """

    listed: Flags  # the factors whose values are no dense table, and so can't be walked
    rows: EntryRows
    low: Floats
    high: Floats
    twin: Ints
    everything: Flags  # all states, since these sums hold whatever the evidence


class Remainder(NamedTuple):
    """What is left of a graph. The caller marks the factors that are `kept` to begin with."""

    kept: Flags
    used: Flags  # edges: false where the table ignores that axis
    summed: Ints  # the edge over which each dropped table was summed, in the order dropped
    variables: Flags  # those that the question needs
    factors: Flags


@kernel
def simplify(
    graph: FlatGraph,
    facts: TableFacts,
    alive: Flags,
    pinned: Flags,
    sliced: Flags,
    rounded: Flags,
    question: tuple[Ints, bool, bool, bool],
    left: Remainder,
    work: IntMatrix,
) -> tuple[int, float, float]:
    """Apply both rules to a fixed point, and find what the question needs of the rest.

    A `pinned` variable has evidence. An edge is `rounded` if its rows need only sum to 1 as printed
    digits do. The question is its subjects, and whether those are factors, whether it sums, and
    whether it is local. `work` is (4, variables + 64).

    Returns how many tables went, the log of their constants, and a bound on the error in that.
    """
    subjects, on_factors, may_sum, is_local = question
    counts, degree, queue, digits = work[0], work[1], work[2], work[3]
    _start(graph, subjects, on_factors, left)
    head = tail = dropped = 0
    constant = error = 0.0
    for v in range(len(pinned)):
        count, edges = 0, 1
        for s in range(graph.offsets[v], graph.offsets[v + 1]):
            count += alive[s]
        for edge in edges_of(graph, v):
            edges += left.kept[graph.owners[edge]]
        counts[v], degree[v] = count, edges
        tail = _one_fewer(v, degree, queue, tail)
    # Whether a table ignores an axis depends on no other table, so one look at each is enough. It
    # comes after the first rule has had its turn, when far fewer may be left.
    for turn in range(2):
        while may_sum and head < tail:
            v = queue[head]
            head += 1
            if degree[v] != 1 or counts[v] == 1 or pinned[v] or left.variables[v]:
                continue
            edge = _only_edge(graph, left, v)
            if facts.listed[graph.owners[edge]]:
                low, high = _sums_of_list(graph, facts, edge, counts)
            else:
                low, high = _sums_along(graph, facts, edge, alive, counts, rounded[edge], digits)
            if not _is_constant(low, high, rounded[edge]):
                continue
            constant += low if low > 0 else high if high < 0 else 0.0
            error += 0.0 if _is_constant(low, high, False) else high - low
            f = graph.owners[edge]
            left.kept[f], left.summed[dropped] = False, edge
            dropped += 1
            for e in range(graph.ptr[f], graph.ptr[f + 1]):
                if left.used[e]:
                    tail = _one_fewer(graph.items[e], degree, queue, tail)
        if turn == 0:
            for e in range(len(graph.items)):
                f, v = graph.owners[e], graph.items[e]
                matters = left.kept[f] and not left.factors[f] and counts[v] > 1
                if matters and not facts.listed[f] and _is_ignored(graph, e, alive, digits):
                    left.used[e] = False
                    tail = _one_fewer(v, degree, queue, tail)
    if is_local:
        _need_what_is_connected(graph, left, counts, sliced, queue)
    else:
        _need_all_that_is_left(graph, left, dropped)
    return dropped, constant, error


@inlined
def _start(graph: FlatGraph, subjects: Ints, on_factors: bool, left: Remainder) -> None:
    """Mark every edge as used, and only the subjects as needed."""
    for e in range(len(left.used)):
        left.used[e] = True
    for v in range(len(left.variables)):
        left.variables[v] = False
    for f in range(len(left.factors)):
        left.factors[f] = False
    for i in range(len(subjects)):
        if on_factors:
            left.factors[subjects[i]] = True
            for e in range(graph.ptr[subjects[i]], graph.ptr[subjects[i] + 1]):
                left.variables[graph.items[e]] = True
        else:
            left.variables[subjects[i]] = True


@inlined
def _one_fewer(v: int, degree: Ints, queue: Ints, tail: int) -> int:
    """Take an edge from v, and queue v if one is left. That happens once at most."""
    degree[v] -= 1
    if degree[v] != 1:
        return tail
    queue[tail] = v
    return tail + 1


@inlined
def _only_edge(graph: FlatGraph, left: Remainder, v: int) -> int:
    for edge in edges_of(graph, v):
        if left.used[edge] and left.kept[graph.owners[edge]]:
            return int(edge)
    return -1


@inlined
def _is_constant(low: float, high: float, rounded: bool) -> bool:
    """A steep constant stays in its table, where `reductions.masking` sees it."""
    if rounded and -PRINTED <= low <= high <= PRINTED:
        return True
    return -STEEP < low <= high < STEEP and high - low <= 1e-13 + 1e-15 * abs(high)


@inlined
def _sums_along(
    graph: FlatGraph,
    facts: TableFacts,
    edge: int,
    alive: Flags,
    counts: Ints,
    rounded: bool,
    digits: Ints,
) -> tuple[float, float]:
    """Bounds on the log sums of the rows that are alive: from all rows, if that settles it."""
    f, v = graph.owners[edge], graph.items[edge]
    if counts[v] == size_of(graph, v):
        known = graph.ptr[facts.twin[f]] + edge - graph.ptr[f]
        if np.isnan(facts.low[known]):
            low, high = _row_sums(graph, edge, facts.everything, digits)
            facts.high[known] = high  # first, since another thread may be reading
            facts.low[known] = low
        low, high = facts.low[known], facts.high[known]
        if _is_constant(low, high, rounded) or _has_all_states(graph, f, counts):
            return low, high
    return _row_sums(graph, edge, alive, digits)


@inlined
def _has_all_states(graph: FlatGraph, f: int, counts: Ints) -> bool:
    has_all = True
    for e in range(graph.ptr[f], graph.ptr[f + 1]):
        has_all &= counts[graph.items[e]] == size_of(graph, graph.items[e])
    return has_all


@inlined
def _sums_of_list(
    graph: FlatGraph, facts: TableFacts, edge: int, counts: Ints
) -> tuple[float, float]:
    """As `_sums_along`. They are known only over the last variable, with all its states alive."""
    f, v = graph.owners[edge], graph.items[edge]
    if edge < graph.ptr[f + 1] - 1 or facts.rows.first[f] < 0 or counts[v] < size_of(graph, v):
        return -np.inf, np.inf
    known = graph.ptr[facts.twin[f] + 1] - 1
    if np.isnan(facts.low[known]):
        ptr, low, high = rows_of(graph, facts.rows, f)[0], np.inf, -np.inf
        for row in range(len(ptr) - 1):
            total = log_sum_of_row(graph, f, ptr[row], ptr[row + 1])
            low, high = total if total < low else low, total if total > high else high
        facts.high[known] = high
        facts.low[known] = low
    return facts.low[known], facts.high[known]


@kernel
def _row_sums(graph: FlatGraph, edge: int, alive: Flags, digits: Ints) -> tuple[float, float]:
    """The least and the greatest log sum. It stops once they are too far apart for any rule."""
    f, v, stride = graph.owners[edge], graph.items[edge], stride_of(graph, edge)
    open_states = alive[states_of(graph, v)]
    low, high = np.inf, -np.inf
    at = first_row(graph, f, edge, alive, digits)
    while at >= 0 and high - low <= 2 * PRINTED:
        peak, total = -np.inf, 0.0
        for s in range(len(open_states)):
            if open_states[s] and graph.values[at + s * stride] > peak:
                peak = graph.values[at + s * stride]
        for s in range(len(open_states)):
            if open_states[s] and graph.values[at + s * stride] > -np.inf:
                total += np.exp(graph.values[at + s * stride] - peak)
        if total == 0:
            return -np.inf, np.inf
        total = peak + np.log(total)
        low, high = total if total < low else low, total if total > high else high
        at = next_row(graph, f, edge, alive, digits, at)
    return low, high


@inlined
def _is_ignored(graph: FlatGraph, edge: int, alive: Flags, digits: Ints) -> bool:
    f, v, stride = graph.owners[edge], graph.items[edge], stride_of(graph, edge)
    first = next_alive(graph, v, alive, 0)
    at = first_row(graph, f, edge, alive, digits)
    while at >= 0:
        for s in range(first + 1, size_of(graph, v)):
            differs = graph.values[at + s * stride] != graph.values[at + first * stride]
            if differs and alive[graph.offsets[v] + s]:
                return False
        at = next_row(graph, f, edge, alive, digits, at)
    return True


@inlined
def _need_what_is_connected(
    graph: FlatGraph, left: Remainder, counts: Ints, sliced: Flags, queue: Ints
) -> None:
    """A variable that is observed connects nothing: it is needed, but the search stops there."""
    head = tail = 0
    for v in range(len(left.variables)):
        if left.variables[v]:
            queue[tail] = v
            tail += 1
    while head < tail:
        v = queue[head]
        head += 1
        if counts[v] == 1 or sliced[v]:
            continue
        for edge in edges_of(graph, v):
            f = graph.owners[edge]
            if left.factors[f] or not (left.kept[f] and left.used[edge]):
                continue
            left.factors[f] = True
            for e in range(graph.ptr[f], graph.ptr[f + 1]):
                if left.used[e] and not left.variables[graph.items[e]]:
                    left.variables[graph.items[e]], queue[tail] = True, graph.items[e]
                    tail += 1


@inlined
def _need_all_that_is_left(graph: FlatGraph, left: Remainder, dropped: int) -> None:
    for f in range(len(left.factors)):
        left.factors[f] = left.kept[f]
    for v in range(len(left.variables)):
        left.variables[v] = True
    for i in range(dropped):
        left.variables[graph.items[left.summed[i]]] = False
