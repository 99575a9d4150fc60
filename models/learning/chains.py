"""Expected counts in a network like an HMM, by forward-backward: the E-step of Baum-Welch.

Each sequence costs what its own length does. What it leaves unobserved at a leaf, or after its
end, sums to 1 whatever the tables are, and so is not counted.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from factorgraph.chain_arrays.passes import NONE, ChainPasses, Transitions
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.graph.network import structure_of
from factorgraph.models.learning.counting import Counts
from factorgraph.planning.settings import Settings
from factorgraph.util.arrays import Floats, Ints, offsets, places, ranges, sums_at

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
    """Sequences end to end. `reads` is (positions, columns); `which` names each step's table.

    `counted` is the transpose of `reads`, for the columns that lie in the graph's tables.
    """

    sequences: slice
    ptr: Ints
    reads: Any
    counted: Any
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
        seen = Observations(*(each[lengths[seen.sequences] > 0] for each in seen))
        self._numbers = lengths.nonzero()[0]
        self._weights, self._threads = weights[self._numbers], settings.threads
        identity = np.where(np.eye(spine.size, dtype=bool), 0.0, -np.inf)
        self._fixed = np.vstack([identity, *likelihoods]).ravel()
        positions = offsets(lengths)[seen.sequences] + seen.times
        ptr = offsets(lengths[self._numbers])
        self._columns, reads = _columns(spine, seen, positions, ptr, end)
        self._counted = self._columns[self._columns[:, 0] < end]  # they come first
        self._steps, table_at = _steps(spine)
        edges = np.diff(ptr[:-1] * spine.size // _CELLS_AT_ONCE).nonzero()[0] + 1
        self._blocks = []
        for first, stop in zip([0, *edges], [*edges, len(ptr) - 1], strict=True):
            own, which = ptr[first : stop + 1], NONE
            if len(self._steps) > 1:
                times = ranges(np.zeros(stop - first, np.int64), np.diff(own) - 1)
                which = table_at.take(times, mode="clip")
            read = reads[own[0] : own[-1]]
            counted = read[:, : len(self._counted)].T
            self._blocks.append(_Block(slice(first, stop), own - own[0], read, counted, which))

    def counts(self, values: Floats) -> Counts:
        log_z, cells = self._forward_backward(values)
        return Counts(float(self._weights @ log_z), cells)

    def impossible(self, values: Floats) -> Ints:
        return self._numbers.compress(self._forward_backward(values)[0] == -np.inf)

    def _forward_backward(self, values: Floats) -> tuple[Floats, Floats]:
        extended = np.append(values, self._fixed)
        columns, transitions = extended[self._columns], Transitions(values[self._steps])
        by_column, by_step = np.zeros(self._counted.shape), np.zeros(self._steps.size)
        log_z = np.empty(len(self._weights))
        for sequences, ptr, reads, counted, which in self._blocks:
            passes = ChainPasses(reads @ columns, ptr, transitions, which, self._threads)
            targets = which * transitions.size**2
            log_z[sequences], marginals = passes.marginals(
                by_step, targets, self._weights[sequences]
            )
            by_column += counted @ marginals
        cells = sums_at(self._counted.ravel(), by_column.ravel(), len(values))
        return log_z, cells + sums_at(self._steps.ravel(), by_step, len(values))


def _columns(
    spine: Spine, seen: Observations, positions: Ints, ptr: Ints, end: int
) -> tuple[Ints, Any]:
    """The (columns, size) cells of the distinct columns, and which of them each position reads."""
    v = seen.variables
    on_chain = spine.variables[spine.times[v]] == v
    at_leaf = spine.starts[v] + seen.states * spine.strides[v]
    firsts = np.where(on_chain, end + seen.states * spine.size, at_leaf)
    strides = np.where(on_chain, 1, spine.parent_strides[v])
    firsts = np.append(firsts, np.full(len(ptr) - 1, spine.starts[spine.variables[0]]))
    strides = np.append(strides, np.ones(len(ptr) - 1, np.int64))
    keys = firsts * (strides.max() + 1) + strides
    _, distinct, column = np.unique(keys, return_index=True, return_inverse=True)
    cells = firsts[distinct, None] + strides[distinct, None] * np.arange(spine.size)
    entries = np.append(positions, ptr[:-1]), column
    return cells, sparse.csr_array((np.ones(len(keys)), entries), (ptr[-1], len(distinct)))


def _steps(spine: Spine) -> tuple[Ints, Ints]:
    """The (tables, size, size) cells of the distinct transitions, and which leaves each time."""
    later, states = spine.variables[1:], np.arange(spine.size)
    layouts = np.column_stack([spine.starts, spine.parent_strides, spine.strides])[later]
    distinct, table_at = np.unique(layouts, axis=0, return_inverse=True)
    starts, down, across = distinct.T[:, :, None, None]
    return starts + down * states[:, None] + across * states, table_at.ravel()
