"""Constraints as automata, and an automaton as a chain of small tables."""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np

from factorgraph.util.arrays import Flags, Ints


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


def chain_tables(automaton: Automaton, sizes: list[int], on: list[int]) -> list[Flags]:
    """A table for each variable read: [state before, the variable's state, state after].

    The first has no state before and the last no state after. Variable i has `sizes[i]` states,
    of which `on[i]` is on. Variables alike in both get the very same array, so that it can be tied.
    """
    variables = list(zip(sizes, on, strict=True))
    reads = {(size, s): (np.arange(size) == s).astype(np.int64) for size, s in variables}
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
