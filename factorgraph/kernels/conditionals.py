"""Ancestral sampling: many samples of one variable at a time, each given its parents' states.

A *row* is the variable's distribution for one joint state of its parents. It is summed up when a
sample first needs it, and kept for the others, so most draws only search its sums.
"""

from __future__ import annotations

from typing import Annotated, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from factorgraph.kernels.flat_graph import FlatGraph, scope_of, size_of
from factorgraph.kernels.jit import inlined, kernel
from factorgraph.kernels.semirings import lesser
from factorgraph.kernels.simd import WIDTH, exp, first_at_least, load, splat, store
from factorgraph.kernels.simplification.entry_rows import EntryRows, rows_of
from factorgraph.util.arrays import FloatMatrix, Floats, Ints, Ragged

State = TypeVar("State", np.int8, np.int16, np.int32)
Columns = Annotated[NDArray[State], 2]
"""(variables, samples) states."""

_SCANNED = 16 * WIDTH  # sums; a longer row is halved first


class Conditionals(NamedTuple):
    """At turn i, `variables[i]` is drawn in proportion to its `unary` and `tables.row(i)`.

    Its parents are the others in the scope of the table `families[i]`. If that is one of the
    `lists`, it must be the only table, and `unary` is not read.
    """

    graph: FlatGraph
    variables: Ints
    tables: Ragged
    families: Ints
    lists: EntryRows
    factors: int  # Tables from this one on lie in `messages`, and not in the graph's values.
    messages: Floats


class Rows(NamedTuple):
    """A cache. Each row has one slot that it can be in, which the low bits of its number name."""

    sums: Floats  # a row's cumulative weights in each slot; any variable's states must fit
    held: Ints  # the number of the row in each slot, or -1
    wanted: Ints  # the numbers of the rows that some samples need


@kernel
def draw(
    given: Conditionals,
    turn: int,
    sample: int,
    chance: FloatMatrix,
    rows: Rows,
    states: Columns[State],
) -> None:
    """From this turn and this sample on. `chance` is (turns, samples), and uniform on [0, 1)."""
    graph, count = given.graph, chance.shape[1]
    for i in range(turn, turn + len(chance)):
        slots = _emptied(rows, graph, given.families[i], given.variables[i], count)
        for done in range(0, count, len(rows.wanted)):
            some, first = chance[i - turn, done : done + len(rows.wanted)], sample + done
            _number_rows(given, i, states, first, rows.wanted[: len(some)])
            # Constant arguments give each case a loop of its own.
            if given.lists.first[given.families[i]] >= 0:
                _draw_some(given, i, first, some, rows, slots, states, True)
            else:
                _draw_some(given, i, first, some, rows, slots, states, False)


@kernel
def log_totals(given: Conditionals, states: Columns[np.int32], room: Floats, out: Floats) -> None:
    """For each sample, the sum of the logs of what its rows add up to."""
    row = 0
    for sample in range(len(out)):
        out[sample] = 0.0
        for i in range(len(given.variables)):
            length = size_of(given.graph, given.variables[i])
            if given.lists.first[given.families[i]] >= 0:
                row = _cell(given.graph, given.families[i], given.variables[i], states, sample)[0]
                ptr, row = rows_of(given.graph, given.lists, given.families[i])[0], row // length
                length = ptr[row + 1] - ptr[row]
            peak = _sum_up(given, i, row, states, sample, room[:length])
            out[sample] += peak + np.log(room[length - 1])


@inlined
def _emptied(rows: Rows, graph: FlatGraph, family: int, v: int, samples: int) -> int:
    """Empty as many slots as could be of use, and return how many. It is a power of two."""
    count = 1
    for parent in scope_of(graph, family):
        count = count if parent == v else lesser(count * size_of(graph, parent), 4 * samples)
    slots, most = 1, lesser(len(rows.held), len(rows.sums) // size_of(graph, v))
    while slots < count and 2 * slots <= most:
        slots *= 2
    for slot in range(slots):
        rows.held[slot] = -1
    return slots


@inlined
def _number_rows(
    given: Conditionals, i: int, states: Columns[State], first: int, out: Ints
) -> None:
    for j in range(len(out)):
        out[j] = 0
    for parent in scope_of(given.graph, given.families[i]):
        if parent != given.variables[i]:
            size, own = size_of(given.graph, parent), states[parent, first:]
            for j in range(len(out)):
                out[j] = out[j] * size + own[j]


@inlined
def _draw_some(
    given: Conditionals,
    i: int,
    first: int,
    chance: Floats,
    rows: Rows,
    slots: int,
    states: Columns[State],
    is_listed: bool,
) -> None:
    size, out = size_of(given.graph, given.variables[i]), states[given.variables[i], first:]
    ptr = listed = given.lists.items
    if is_listed:
        ptr, listed = rows_of(given.graph, given.lists, given.families[i])
    for j in range(len(chance)):
        row = rows.wanted[j]
        slot, length = row & (slots - 1), ptr[row + 1] - ptr[row] if is_listed else size
        at = slot * size
        if rows.held[np.uint64(slot)] != row:  # unsigned, to spare a test for < 0
            rows.held[slot] = row
            _sum_up(given, i, row, states, first + j, rows.sums[at : at + length])
        option = _first_to_reach(rows.sums, at, length, chance[j])
        out[j] = listed[ptr[row] + option] if is_listed else option


@inlined
def _first_to_reach(sums: Floats, start: int, length: int, chance: float) -> int:
    """The first of these cumulative weights that reaches a share of the last, of 1 - `chance`.

    The share is above 0, and a state with no weight repeats the sum before it, so it isn't first.
    """
    share, at = (1.0 - chance) * sums[np.uint64(start + length - 1)], start
    while length > _SCANNED:
        half = length >> 1
        at += half if sums[np.uint64(at + half - 1)] < share else 0
        length -= half
    found = at - start
    for i in range(0, length, WIDTH):  # no branch on the sums, since none could be predicted
        found += first_at_least(load(sums, at + i, length - i, np.inf), splat(share))
    return found


@inlined
def _sum_up(
    given: Conditionals, i: int, row: int, states: Columns[State], sample: int, out: Floats
) -> float:
    """The cumulative weights in the sample's row. Returns the log of what they were divided by."""
    graph, v, family = given.graph, given.variables[i], given.families[i]
    if given.lists.first[family] >= 0:
        logs = graph.values[graph.starts[family] + rows_of(graph, given.lists, family)[0][row] :]
        for s in range(len(out)):
            out[s] = logs[s]
    else:
        logs = graph.unary[graph.offsets[v] :]
        for s in range(len(out)):
            out[s] = logs[s]
        for t in given.tables.items[given.tables.ptr[i] : given.tables.ptr[i + 1]]:
            cell, stride = _cell(graph, t, v, states, sample)
            logs = (graph.values if t < given.factors else given.messages)[graph.starts[t] + cell :]
            for s in range(len(out)):
                out[s] += logs[np.uint64(s * stride)]
    peak, total = -np.inf, 0.0
    for s in range(len(out)):
        peak = out[s] if out[s] > peak else peak
    for s in range(0, len(out), WIDTH):
        store(out, s, len(out) - s, exp(load(out, s, len(out) - s, -np.inf) - splat(peak)))
    for s in range(len(out)):
        total += out[s]
        out[s] = total
    return peak


@inlined
def _cell(graph: FlatGraph, t: int, v: int, states: Columns[State], sample: int) -> tuple[int, int]:
    """The sample's cell of a table if v were in state 0, and how far apart v's states lie."""
    cell = stride = 0
    for other in scope_of(graph, t):
        size = size_of(graph, other)
        cell = cell * size + (0 if other == v else int(states[other, sample]))
        stride = stride * size + (other == v)
    return cell, stride
