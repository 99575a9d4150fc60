"""Automata, and an automaton as a chain of small tables that are joined by helper variables."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from factorgraph.errors import TooExpensive
from factorgraph.util.arrays import Flags, Floats, Ints
from factorgraph.util.labels import States

MOST_ENTRIES = 20_000_000
ALL_DIFFERENT = "all different"


class Piece(NamedTuple):
    """A flat log table. Or, given `cells` of the shape (entries, axes), just those that weigh.

    `scope` may also be (tables, axes), for several of one shape at these `starts` in `logs`.
    """

    scope: list[int] | Ints
    logs: Floats
    cells: Ints | None = None
    starts: Ints = np.zeros(1, np.int64)

    def dense(self, shape: Sequence[int]) -> Floats:
        assert self.cells is not None
        table = np.full(shape, -np.inf)
        table[tuple(self.cells.T)] = self.logs
        return table.ravel()


class Decomposition(NamedTuple):
    """The helpers' sizes, and pieces whose scopes number a factor's axes and then its helpers.

    A helper first appears last in a scope.
    """

    helpers: list[int]
    pieces: list[Piece]

    @staticmethod
    def whole() -> Decomposition:
        """For a factor that is best left as one dense table."""
        return Decomposition([], [])


def check_entries(what: str, entries: int) -> None:
    if entries > MOST_ENTRIES:
        raise TooExpensive(
            f"{what} would take {entries:,} entries or more, past the limit of {MOST_ENTRIES:,}"
        )


def is_one_table(shape: Sequence[int]) -> bool:
    """Whether an automaton is so small that its table is cheaper than a chain with helpers."""
    return len(shape) == 1 or (len(shape) <= 6 and math.prod(shape) <= 64)


def automaton_chain(moves: list[Ints], final: Floats | None = None) -> Decomposition:
    """An automaton that reads the axes in turn, from state 0, with a helper for each later state.

    `moves[i][state, the state of axis i]` is the next state, or -1 to reject. `final` has log
    weights by the last state and the last axis. Without it, the last axis is the last state.
    """
    last = len(moves)
    helpers = [len(later) for later in (moves[1:] if final is None else [*moves[1:], final])]
    states = [*range(last + 1, last + 1 + len(helpers)), last]
    scopes = np.column_stack([[0, *states][:last], np.arange(last), states[:last]])
    pieces = []
    for first, end in _runs(moves):
        before, read = (moves[first] >= 0).nonzero()
        skip = 0 if first else 1  # the first has no state before
        cells = np.column_stack([before, read, moves[first][before, read]][skip:])
        starts = np.zeros(end - first, np.int64)
        pieces.append(Piece(scopes[first:end, skip:], np.zeros(len(cells)), cells, starts))
    if final is not None:
        pieces.append(Piece([states[last - 1], last], final.ravel()))
    return Decomposition(helpers, pieces)


def _runs(moves: list[Ints]) -> Iterator[tuple[int, int]]:
    """The steps in runs that can share a table: equal ones, which lead to as many states."""
    first = 0
    for i in range(1, len(moves)):
        is_inner = 1 < i < len(moves) - 1 and moves[i - 1].shape == moves[i].shape
        is_alike = is_inner and len(moves[i + 1]) == len(moves[i])
        if not (is_alike and moves[i].tobytes() == moves[i - 1].tobytes()):
            yield first, i
            first = i
    if moves:
        yield first, len(moves)


def comparison(left: States, right: States) -> Flags:
    """Where two variables have the same label."""
    match = np.array([right.index.get(label, -1) for label in left.labels])
    return np.asarray(match[:, None] == np.arange(right.size))


def subset_entries(count: int, labels: int) -> int:
    """A bound on the entries of `subset_chain`, for this many variables and labels in all."""
    return sum(math.comb(labels, used) * (labels - used) for used in range(count))


def subset_chain(labels: list[Ints]) -> Decomposition:
    """All different, as an automaton whose state is the set of labels used so far, in bits.

    `labels[i]` numbers the labels of axis i, from 0 to 61.
    """
    moves, used = [], np.zeros(1, np.int64)
    for numbers in labels:
        bits = 1 << numbers
        is_free = used[:, None] & bits == 0
        used, after = np.unique((used[:, None] | bits)[is_free], return_inverse=True)
        moves.append(np.full(is_free.shape, -1))
        moves[-1][is_free] = after
    if not len(used):
        return Decomposition([], [Piece([0], np.full(len(labels[0]), -np.inf))])
    return automaton_chain(moves[:-1], np.where(moves[-1] >= 0, 0.0, -np.inf))


class Automaton(NamedTuple):
    """Reads the variables in turn, from state 0. Both arrays are (states, 2): off, then on.

    `moves` has the next state, or -1 to reject. `accepts` judges the last variable.
    """

    moves: Ints
    accepts: Flags

    def mirrored(self) -> Automaton:
        """The same with on and off swapped."""
        return Automaton(self.moves[:, ::-1], self.accepts[:, ::-1])


def counter(low: int, high: int, count: int) -> Automaton:
    """Accepts from `low` to `high` of `count` variables on, in as few states as it can."""
    top = low if high >= count else high
    if top > (count - high if low <= 0 else count - low):
        return counter(count - high, count - low, count).mirrored()
    totals = np.arange(top + 1)[:, None] + np.arange(2)
    moves = np.where(totals <= high, np.minimum(totals, top), -1)
    return Automaton(moves, (low <= totals) & (totals <= high))


def gate(low: int, high: int, count: int) -> Automaton:
    """Reads `count` inputs, and then an output that must be on just if `low` to `high` are."""
    top = low if high >= count else high + 1  # Larger totals need not be told apart.
    if top > (count - high if low <= 0 else count - low + 1):
        moves, accepts = gate(count - high, count - low, count)
        return Automaton(moves[:, ::-1], accepts)
    totals = np.arange(top + 1)[:, None]
    holds = (low <= totals) & (totals <= high)
    return Automaton(np.minimum(totals + np.arange(2), top), holds == np.arange(2))


def gate_steps(automaton: Automaton, sizes: list[int], on: list[int]) -> list[Ints]:
    """A `gate` whose output has two states, as the steps of a fold. See `chain_tables`."""
    variables = list(zip(sizes, on, strict=True))
    *inputs, output = map(_is_on(variables).__getitem__, variables)
    steps = [automaton.moves[: i + 1].take(is_on, axis=1) for i, is_on in enumerate(inputs)]
    steps[-1] = automaton.accepts[:, output].argmax(axis=1)[steps[-1]]
    return steps


def _is_on(variables: list[tuple[int, int]]) -> dict[tuple[int, int], Ints]:
    """For each distinct size and state that is on, an array with a 1 at that state."""
    return {(size, s): (np.arange(size) == s).astype(np.int64) for size, s in set(variables)}


def chain_tables(automaton: Automaton, sizes: list[int], on: list[int]) -> list[Flags]:
    """A table for each variable read: [state before, the variable's state, state after].

    The first has no state before and the last no state after. Variable i has `sizes[i]` states,
    of which `on[i]` is on. Variables alike in both get the very same array, so that it can be tied.
    """
    variables = list(zip(sizes, on, strict=True))
    reads = _is_on(variables)
    after = np.arange(len(automaton.moves))
    steps = {each: automaton.moves[:, is_on, None] == after for each, is_on in reads.items()}
    tables = [steps[each] for each in variables[:-1]]
    tables.append(automaton.accepts[:, reads[variables[-1]]])
    tables[0] = tables[0][0]
    return tables


def chain_scopes(scope: list[int], first_helper: int) -> list[list[int]]:
    """The scopes of `chain_tables`: for a, b, c they are [a, h0], [h0, b, h1] and [h1, c]."""
    scopes = [[first_helper + i - 1, v, first_helper + i] for i, v in enumerate(scope)]
    del scopes[0][0], scopes[-1][-1]
    return scopes


def contracted(tables: list[Flags]) -> Flags:
    """`chain_tables` as one table, with the automaton's states summed out."""
    return functools.reduce(lambda left, right: np.tensordot(left, right, 1), tables)
