"""Expected counts in a network like an HMM, by forward-backward: the E-step of Baum-Welch.

Each sequence costs what its own length does. What it leaves unobserved at a leaf, or after its
end, sums to 1 whatever the tables are, and so is not counted.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from factorgraph.chain_arrays.passes import NONE, ChainPasses, Transitions
from factorgraph.chain_arrays.scratch import borrowed
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.graph.network import structure_of
from factorgraph.kernels.chain.columns import add_up, hand_back
from factorgraph.kernels.ragged import distinct, grouped
from factorgraph.kernels.simd import WIDTH
from factorgraph.models.learning.counting import Counts
from factorgraph.planning.settings import Settings
from factorgraph.util.arrays import (
    Flags,
    Floats,
    Ints,
    Ragged,
    offsets,
    places,
    ranges,
    sums_at,
    uniform,
)

_CELLS_AT_ONCE = 2**19


class Spine(NamedTuple):
    """A Markov chain of variables with `size` states, and leaves that each hang from one of them.

    The other arrays are by variable. A variable's table holds p(state s | parent's state i) at
    `starts + i * parent_strides + s * strides`, and it or its parent is the chain's at `times`.
    """

    variables: Ints
    size: int
    times: Ints
    starts: Ints
    parent_strides: Ints
    strides: Ints

    @staticmethod
    def of(network: FrozenGraph, last: int | None = None) -> Spine | None:
        """If a Bayesian network has that shape. `last` is taken to be on the chain."""
        structure, count = structure_of(network), len(network.sizes)
        if network.factors.kinds or len(structure.table_of) < count:
            return None
        tables = np.array([structure.table_of[v] for v in range(count)])
        scopes = network.scopes.take(tables)
        if scopes.lengths().max() > 2 or np.count_nonzero(scopes.lengths() == 1) != 1:
            return None
        first, second = scopes.items[scopes.ptr[:-1]], scopes.items[scopes.ptr[1:] - 1]
        is_last = second == np.arange(count)
        parents = np.where(is_last, first, second)  # the root is its own
        inner = {*parents.tolist(), *([] if last is None else [last])}
        chain = np.array([v for v in reversed(structure.table_of) if v in inner])  # parents first
        is_path = len(chain) > 1 and np.array_equal(parents[chain[1:]], chain[:-1])
        if not is_path or np.ptp(network.sizes[chain]):
            return None
        size, own = int(network.sizes[chain[0]]), places(chain, count)
        times = np.where(own >= 0, own, own[parents])
        strides = np.where(is_last, network.sizes, 1), np.where(is_last, 1, size)
        return Spine(chain, size, times, network.starts[tables], *strides)

    def repeats(self, variables: Ints) -> bool:
        """Whether these variables all have one table."""
        return not any(np.ptp(each[variables]) for each in (self.starts, self.strides))


class Observations(NamedTuple):
    """In the sequence `sequences[i]` at `times[i]`, `variables[i]` has the state `states[i]`.

    Past the end of a chain, its last variable and that one's leaves stand for the later ones. For a
    variable of the chain, the state `size + k` stands for the row k of some likelihoods.
    """

    sequences: Ints
    times: Ints
    variables: Ints
    states: Ints

    def where(self, keep: Flags) -> Observations:
        return self if keep.all() else Observations(*(each[keep] for each in self))

    def lengths(self, count: int) -> Ints:
        """Of each of `count` sequences, up to its last observation."""
        lengths = np.zeros(count, np.int64)
        np.maximum.at(lengths, self.sequences, self.times + 1)
        return lengths


def evidence_in(
    states: NDArray[Any], log_weights: dict[int, Floats], first: int
) -> tuple[Ints, list[Floats]]:
    """The rows, variables and states of all evidence, as (3, entries); and its likelihoods.

    Those that are not all 1 get the states from `first` on.
    """
    rows, variables = (states >= 0).nonzero()
    entries, likelihoods = [np.array([rows, variables, states[rows, variables]])], []
    for v, logs in log_weights.items():
        rows = np.flatnonzero(logs.any(axis=1))
        entries.append(np.array([rows, np.full_like(rows, v), first + np.arange(len(rows))]))
        likelihoods.append(logs[rows])
        first += len(rows)
    return np.hstack(entries), likelihoods


class _Block(NamedTuple):
    """Sequences end to end. `reads` has each position's columns, and `which` each step's table."""

    sequences: slice
    ptr: Ints
    reads: Ragged
    which: Ints


class ChainRows:
    """A position's unary scores are a sum of columns, each with a value for every state.

    A column is the initial table, or a leaf's table at its observed state. For an observed variable
    of the chain it is a row of the identity matrix, or of the likelihoods. Those are put after the
    graph's values.
    """

    def __init__(
        self,
        spine: Spine,
        seen: Observations,
        likelihoods: Sequence[Floats],
        weights: Floats,
        end: int,
        settings: Settings,
    ) -> None:
        """`end` is the number of the graph's values."""
        lengths = seen.lengths(len(weights))
        lengths[weights == 0] = 0
        settings.check("the longest sequence", 0, 32.0 * spine.size * lengths.max())
        seen = seen.where((lengths > 0)[seen.sequences])
        self._numbers = lengths.nonzero()[0]
        self._weights, self._threads = weights[self._numbers], settings.threads
        identity = np.where(np.eye(spine.size, dtype=bool), 0.0, -np.inf)
        self._fixed = np.vstack([identity, *likelihoods]).ravel()
        positions = offsets(lengths)[seen.sequences] + seen.times
        ptr = offsets(lengths[self._numbers])
        self._columns, reads = _columns(spine, seen, positions, ptr, end)
        self._counted = (self._columns[:, 0] < end).nonzero()[0]
        self._steps, table_at = _steps(spine)
        edges = np.diff(ptr[:-1] * spine.size // _CELLS_AT_ONCE).nonzero()[0] + 1
        self._blocks = []
        for first, stop in zip([0, *edges], [*edges, len(ptr) - 1], strict=True):
            own, which = ptr[first : stop + 1], NONE
            if len(self._steps) > 1:
                times = ranges(np.zeros(stop - first, np.int64), np.diff(own) - 1)
                which = table_at.take(times, mode="clip")
            read = Ragged(reads.ptr[own[0] : own[-1] + 1], reads.items)
            self._blocks.append(_Block(slice(first, stop), own - own[0], read, which))

    def counts(self, values: Floats) -> Counts:
        log_z, cells = self._forward_backward(values)
        return Counts(float(self._weights @ log_z), cells)

    def impossible(self, values: Floats) -> Ints:
        return self._numbers.compress(self._forward_backward(values)[0] == -np.inf)

    def _forward_backward(self, values: Floats) -> tuple[Floats, Floats]:
        transitions = Transitions(values[self._steps])
        size, extended = transitions.size, np.append(values, self._fixed)
        columns, pitch = extended[self._columns].ravel(), size + -size % WIDTH
        by_column, by_step = np.zeros((len(self._columns), pitch)), np.zeros(self._steps.size)
        log_z = np.empty(len(self._weights))
        for sequences, ptr, reads, which in self._blocks:
            with borrowed(reads.size * size) as [unary], borrowed(len(unary)) as [room]:
                add_up(reads, columns, size, unary)
                passes = ChainPasses(unary, ptr, transitions, which, self._threads)
                log_z[sequences], marginals = passes.marginals(
                    by_step, which * size**2, self._weights[sequences], room
                )
                hand_back(reads, marginals.ravel(), size, pitch, by_column.ravel())
        counted = by_column[self._counted, :size]
        cells = sums_at(self._columns[self._counted].ravel(), counted.ravel(), len(values))
        return log_z, cells + sums_at(self._steps.ravel(), by_step, len(values))


def _columns(
    spine: Spine, seen: Observations, positions: Ints, ptr: Ints, end: int
) -> tuple[Ints, Ragged]:
    """The (columns, size) cells of the distinct columns, and which of them each position reads."""
    v = seen.variables
    on_chain = (spine.variables[spine.times] == np.arange(len(spine.times)))[v]
    at_leaf = spine.starts[v] + seen.states * spine.strides[v]
    firsts = np.where(on_chain, end + seen.states * spine.size, at_leaf)
    strides = np.where(on_chain, 1, spine.parent_strides[v])
    firsts = np.append(firsts, np.full(len(ptr) - 1, spine.starts[spine.variables[0]]))
    strides = np.append(strides, np.ones(len(ptr) - 1, np.int64))
    keys = firsts * (strides.max() + 1) + strides
    kept, column = distinct(uniform(keys[:, None]))
    cells = firsts[kept, None] + strides[kept, None] * np.arange(spine.size)
    return cells, grouped(np.append(positions, ptr[:-1]), column, int(ptr[-1]))


def _steps(spine: Spine) -> tuple[Ints, Ints]:
    """The (tables, size, size) cells of the distinct transitions, and which leaves each time."""
    later, states = spine.variables[1:], np.arange(spine.size)
    layouts = np.column_stack([spine.starts, spine.parent_strides, spine.strides])[later]
    kept, table_at = distinct(uniform(layouts))
    starts, down, across = layouts[kept].T[:, :, None, None]
    return starts + down * states[:, None] + across * states, table_at
