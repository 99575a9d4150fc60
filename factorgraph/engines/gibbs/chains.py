"""Markov chains on a graph, eight to a group."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from factorgraph.kernels.flat_graph import FlatGraph
from factorgraph.kernels.gibbs.blocks import Blocks, lay_out, score_rows
from factorgraph.kernels.gibbs.sweeps import Room, sweep
from factorgraph.kernels.ragged import distinct, grouped
from factorgraph.kernels.simd import WIDTH
from factorgraph.planning.meter import Meter
from factorgraph.util.arrays import (
    Flags,
    Floats,
    IntMatrix,
    Ints,
    Ragged,
    aligned,
    from_rows,
    offsets,
    stack,
    uniform,
)
from factorgraph.util.parallel import SLICE
from factorgraph.util.relations import Relation
from factorgraph.util.sets import unique

LANES = WIDTH
_PER_BLOCK, _PER_STATE, _PER_ROW = 15.0, 6.0, 3.0  # operations, for all lanes together
_BYTES_PER_EDGE = 160  # while the terms are listed


class Sampler:
    """The blocks of a graph whose `unary` is all zeros: each free variable, then any `larger` ones.

    `work` is the operations of one group's sweep. Threads may share it.
    """

    def __init__(
        self, graph: FlatGraph, free: Ints, meter: Meter, larger: Sequence[Relation[None]] = ()
    ) -> None:
        self.graph, count = graph, len(graph.offsets) - 1
        meter.check_room(meter.held + _BYTES_PER_EDGE * len(graph.items))
        members = stack(uniform(free[:, None]), from_rows([block.variables for block in larger]))
        listed = from_rows([block.states.T.ravel() for block in larger])
        listed = Ragged(np.append(np.zeros(len(free), np.int64), listed.ptr), listed.items)
        sizes = np.append(graph.sizes[free], [len(block.states) for block in larger]).astype(int)

        # A term is a table that some member of the block is in.
        touching = grouped(graph.items, graph.scopes.owners(), count).take(members.items)
        holders = members.owners()[touching.owners()]
        owners, tables = np.divmod(unique(holders << 32 | touching.items), 2**32)
        scopes = graph.scopes.take(tables)
        pairs = owners[scopes.owners()] << 32 | scopes.items
        is_member = np.isin(pairs, members.owners() << 32 | members.items)
        others = scopes.where(~is_member)

        # Tied tables share the rows that they give to the variable on one axis.
        shapes = Ragged(scopes.ptr, np.where(is_member, -1, 1) * graph.sizes[scopes.items])
        source = np.where(owners < len(free), graph.starts[tables], -1 - np.arange(len(tables)))
        keys = np.insert(shapes.items, shapes.ptr[:-1], source)
        firsts, inverse = distinct(Ragged(shapes.ptr + np.arange(len(shapes.ptr)), keys))
        cells = (others.products(graph.sizes) * sizes[owners])[firsts]
        self._receipt = meter.take(int(8 * (cells.sum() + 2 * len(scopes.items) + 4 * len(sizes))))
        ptr = offsets(cells.astype(np.int64))
        terms = offsets(np.bincount(owners, minlength=len(sizes)))
        strides, rows = np.empty(len(others.items)), np.zeros(ptr[-1] + WIDTH)
        self.blocks = Blocks(sizes, members, listed, terms, ptr[inverse], others, strides, rows)
        copies = firsts[inverse] == np.arange(len(tables))
        room = np.full(count, -1), np.empty(sizes.max(initial=0), np.int64)
        lay_out(graph, tables, copies, self.blocks, *room)
        reads = (others.lengths() / 4 + 1) @ np.ceil(sizes / WIDTH)[owners]
        self.work = float(_PER_BLOCK * len(sizes) + _PER_STATE * sizes.sum() + _PER_ROW * reads)
        meter.spend(300.0 * len(scopes.items) + 4 * len(rows))


class Group:
    """Eight chains. `states` is (variables, chains), and holds whole numbers."""

    def __init__(self, sampler: Sampler, states: np.ndarray, rng: np.random.Generator) -> None:
        self._sampler, self._rng = sampler, rng
        self.states = aligned(states.size).reshape(states.shape)
        self.states[:] = states
        length = -(-int(sampler.blocks.sizes.max(initial=1)) // WIDTH) * WIDTH
        by_chain, scores, weights = (aligned(length * WIDTH) for _ in range(3))
        starts = np.arange(WIDTH, dtype=np.uint32) * length
        self._room = Room(np.full(WIDTH, -1.0), by_chain, starts, scores, weights)

    def advance(self, sweeps: int, tallies: Floats | None = None) -> None:
        """On the model itself."""
        for _ in self.sweeps(np.ones(sweeps), tallies):
            pass

    def hold(self, variables: Ints, states: Ints, sweeps: int) -> None:
        """Keep one variable of each chain in a state, while the others adapt to that."""
        self.states[variables, np.arange(LANES)], self._room.held[:] = states, variables
        self.advance(sweeps)
        self._room.held[:] = -1

    def sweeps(self, coldness: Floats, tallies: Floats | None = None) -> Iterator[Floats]:
        """Sweep at each inverse temperature. Each pause yields (sweeps, chains) changes of score.

        See the kernel `sweep` for `tallies`.
        """
        sampler = self._sampler
        tallies = np.empty(0) if tallies is None else tallies
        draws = len(sampler.blocks.sizes) * LANES
        at_once = max(1, int(SLICE / 50 / (sampler.work + 1)))
        given = sampler.blocks, sampler.graph.offsets, self.states.ravel()
        for first in range(0, len(coldness), at_once):
            some = coldness[first : first + at_once]
            chance, changes = self._rng.random(len(some) * draws), np.empty((len(some), LANES))
            sweep(*given, some, chance, tallies, changes.ravel(), self._room)
            yield changes


def uniform_states(
    graph: FlatGraph, alive: Flags, count: int, rng: np.random.Generator
) -> IntMatrix:
    """(count, variables), among the states that are `alive`."""
    living = alive.nonzero()[0]
    ptr = living.searchsorted(graph.offsets)
    return np.asarray(
        living[rng.integers(ptr[:-1], ptr[1:], (count, len(ptr) - 1))] - graph.offsets[:-1]
    )


def scores_of(graph: FlatGraph, rows: np.ndarray) -> Floats:
    """Of (assignments, variables) states."""
    scores = np.empty(len(rows))
    score_rows(graph, np.ascontiguousarray(rows, np.int64), scores)
    return scores
