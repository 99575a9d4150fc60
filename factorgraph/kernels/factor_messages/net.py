"""The arrays that the message kernels share, and the forms that a factor's table may have."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from factorgraph.kernels.jit import inlined
from factorgraph.kernels.semirings import LOG_SUM, SUM
from factorgraph.util.arrays import Floats, Ints, Ragged

SAFE = 1e-150
"""Two linear numbers above this multiply without underflow."""

DENSE, POTTS, PARITY, SPARSE = range(4)
"""A Potts table has one weight on its diagonal and another off it. A parity table, whose axes have
two states, has one where they add up to an even number and another elsewhere. So both are known by
their first two cells."""


class Net(NamedTuple):
    """Factors over two or more variables. Edge e is item e of `scopes`.

    Messages to factors lie where those to variables do, unless they take turns in less room.
    """

    scopes: Ragged
    message_ptr: Ints  # where each edge's message to its variable lies
    around: Ragged  # the same for the edges of each variable
    offsets: Ints  # where each variable's states lie
    inbox: Ints  # where each edge's message to its factor lies; a factor's follow one another
    outbox: Ints  # the same, in the order of `around.items`


class EntryLists(NamedTuple):
    """The cells that have weight, for some factors, in the order of the last variable's states.

    Factor f's list starts at `items[first[f]]`. For the table [[0, 5], [6, 7]] it is

        0, 1, 3    where the entries of each state of the last variable start, and their count
        2, 1, 3    the entries' cells
        1, 0, 1    their states on the first axis
        0, 1, 1    and on the last
    """

    first: Ints
    items: Ints


class Messages(NamedTuple):
    tables: Floats
    starts: Ints  # of each factor's table
    forms: Ints  # of each factor's table; empty if all are dense
    weights: Floats  # the first two cells of each, close at hand; likewise
    lists: EntryLists
    unary: Floats
    to_variable: Floats
    to_factor: Floats
    beliefs: Floats  # empty if not wanted; a last visit may write them over `unary`
    peaks: Floats  # what the message on each factor's first edge was divided by


@inlined
def form_of(state: Messages, f: int) -> int:
    return int(state.forms[f]) if len(state.forms) else DENSE


@inlined
def list_of(net: Net, lists: EntryLists, f: int) -> tuple[Ints, Ints, int]:
    """Factor f's starts by state, its cells with all that follows them, and its count."""
    last = net.scopes.ptr[f + 1] - 1
    size = net.message_ptr[last + 1] - net.message_ptr[last]
    rows = lists.items[lists.first[f] : lists.first[f] + size + 1]
    return rows, lists.items[lists.first[f] + size + 1 :], int(rows[size])


@inlined
def product(a: float, b: float, mode: int) -> tuple[float, bool]:
    """The product, and whether it is too small to trust."""
    return (a + b, False) if mode != SUM else (a * b, (a * b < SAFE * SAFE) & (a > 0) & (b > 0))


@inlined
def add(a: float, b: float, mode: int) -> float:
    if mode == SUM:
        return a + b
    high, low = (a, b) if a > b else (b, a)
    return high + np.log1p(np.exp(low - high)) if mode == LOG_SUM and low > -np.inf else high
