"""The graph as kernels see it: pruned, with merged factors and axes in one global order.

Take variables a, b, c, d with three states each, of which b is sliced and d is fixed, and let
pruning leave a the states 0 and 2. Then the order [c, a] gives

    variable   a    b    c    d
    position   1   -1    0   -1    among the free variables
    rank       2    0    1   -1    among the axes: sliced ones first; a fixed one has none

So a factor on (a, b, c, d) is packed as a table on (b, c, a) of the shape (3, 3, 2), and observing
b = 2 moves its start by 2 * 6 cells. Arrays over the kept states hold c's three and then a's two:
`offsets` is 0, 3, 5.
"""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from factorgraph.graph.evidence import Evidence
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.kernels.contraction.many_rows import CellPairs
from factorgraph.kernels.evidence import EvidenceMap, apply_evidence
from factorgraph.kernels.ragged import distinct
from factorgraph.kernels.table_transfer import Layout, arrangements, normalise, transfer
from factorgraph.planning.pruning import PrunedGraph
from factorgraph.util.arrays import Flags, Floats, Ints, aligned, offsets, places, ranges
from factorgraph.util.parallel import fill_in_pieces, in_pieces

_PIECE = 2**16
_NONE = np.empty(0, np.int64)


class AppliedEvidence(NamedTuple):
    """Evidence in packed form: see `kernels.evidence.apply_evidence`."""

    unary: Floats
    active: Flags
    starts: Ints
    constants: Floats


class Tables(NamedTuple):
    """The packed tables. Those of the couplings, if any were given, go first."""

    ptr: Ints
    couplings: int  # how many of them belong to couplings
    of_merged: Ints  # each merged factor's table
    sources: Ints  # the factors that are copied in: of tied ones that pack alike, only the first
    source_of: Ints  # for each factor of the graph, its place in `sources`


class PackedTables:
    """Where everything goes. Free variables are numbered by their place in `order`.

    A table's sliced axes come first, so that observing them only moves its start. Tied factors go
    on sharing a table where they can.

    For the table interpreter, pruned states are cut out. An engine that passes messages along
    `couplings` gets their tables in that order, with all states; `pad` can fill every variable up
    to one size with states of weight zero.

    A listed factor is spread out into a dense table, unless it is among `lists`. Then its packed
    table is its entries' logs, with -inf for those that a fixed variable rules out.
    """

    def __init__(
        self,
        pruned: PrunedGraph,
        order: Ints,
        couplings: Ints | None = None,
        pad: int = 0,
        lists: Ints = _NONE,
    ) -> None:
        frozen = pruned.frozen
        self.pruned, self.order, self.lists = pruned, order, lists
        self.sliced = pruned.sliced.nonzero()[0]
        self._couplings = _NONE if couplings is None else couplings
        self._graph_offsets = frozen.offsets
        position = places(order, len(pruned.sliced))
        rank = _ranks(position, self.sliced)
        first, counts, states = _kept_states(pruned, compact=couplings is None, pad=pad)
        self.layout = Layout(frozen.scopes, frozen.sizes, rank, first, counts, states)

        self.sizes = counts[order]
        self.offsets = offsets(self.sizes)
        self.state_count = int(self.offsets[-1])
        self.padding = self._padding(frozen.sizes[order])
        self.known = np.where(rank < 0, states[first], -1)  # the state of each fixed variable
        fixed = (rank < 0).nonzero()[0]
        self.certain = frozen.offsets[fixed] + self.known[fixed]  # where those states lie

        tables = self.tables
        self.starts = tables.ptr[tables.of_merged]
        self.cell_count = int(tables.ptr[-1])
        self.coupling_cells = int(tables.ptr[tables.couplings])
        self.evidence_map = EvidenceMap(
            position, self.known, frozen.offsets, self.offsets, first, states, self._shifts()
        )

    def _padding(self, real: Ints) -> Ints:
        """Where the added states lie: sizes 2, 3, 1 padded to 3 give 2, 7, 8."""
        padded = (self.sizes > real).nonzero()[0]
        return ranges(self.offsets[padded] + real[padded], self.sizes[padded] - real[padded])

    @cached_property
    def cells(self) -> Ints:
        """Where each kept state lies in an array over all of the graph's states."""
        kept = self.layout.states[ranges(self.layout.first[self.order], self.sizes)]
        return kept + self._graph_offsets[self.order].repeat(self.sizes)

    @cached_property
    def tables(self) -> Tables:
        sources, source_of = _sources(self.pruned, self.layout)
        owner = self._owners(source_of, len(sources))
        owning = owner == np.arange(len(owner))
        couplings = self._couplings[owning[self._couplings]]
        owning[couplings] = False
        owners = np.append(couplings, owning.nonzero()[0])
        cells = self.pruned.full_scopes.products(self.layout.counts)
        if len(self.lists):
            cells[self.pruned.merged[self.lists]] = self.pruned.frozen.cells[self.lists]
        ptr = offsets(cells[owners].astype(int))
        return Tables(ptr, len(couplings), places(owners, len(owner))[owner], sources, source_of)

    def save_memory(self) -> None:
        """Let go of what is quick to make again."""
        vars(self).pop("tables", None)

    def _owners(self, source_of: Ints, count: int) -> Ints:
        """For each merged factor, the one whose table it reads: itself, unless it is tied.

        Merged factors with the sources 0, 1, 1, 2 get the owners 0, 2, 2, 3: the last one wins.
        """
        source = np.empty(self.pruned.scopes.size, np.int64)
        source[self.pruned.merged] = source_of
        owner = np.empty(count, np.int64)
        owner[source] = np.arange(len(source))
        return owner[source]

    def _shifts(self) -> Ints:
        """See `EvidenceMap`. Axes of sizes 2, 3, 4, the first two sliced, have strides 12, 4."""
        if not len(self.sliced):
            return np.empty((0, 3), np.int64)
        scopes = self.pruned.full_scopes
        sliced = scopes.where(self.pruned.sliced[scopes.items])
        lengths = sliced.lengths()
        strides = np.empty_like(sliced.items)
        span = self.table_cells(np.arange(sliced.size))
        for axis in range(lengths.max(initial=0)):
            longer = (lengths > axis).nonzero()[0]
            span[longer] //= self.layout.counts[sliced.items[sliced.ptr[longer] + axis]]
            strides[sliced.ptr[longer] + axis] = span[longer]
        return np.column_stack([sliced.owners(), sliced.items, strides])

    def apply_evidence(self, constant: float, evidence: Evidence) -> AppliedEvidence:
        applied = AppliedEvidence(
            unary=np.zeros(self.state_count),
            active=np.zeros(len(self.order), bool),
            starts=self.starts.copy() if len(self.sliced) else self.starts,
            constants=np.array([constant]),
        )
        apply_evidence(self.evidence_map, evidence.states[None], evidence.log_weights, *applied)
        return applied

    def table_cells(self, merged: Ints) -> Ints:
        ptr = self.tables.ptr
        tables = self.tables.of_merged[merged]
        return ptr[tables + 1] - ptr[tables]

    def log_tables(
        self, frozen: FrozenGraph, threads: int | None = 1
    ) -> tuple[Floats, Floats, float]:
        """The tables as logs with peaks of 0; their `normalise` lows; and the sum of the shifts."""
        tables = self.tables
        logs = aligned(self.cell_count)
        fill_in_pieces(logs, 0.0, threads)
        for first in range(0, len(tables.sources), _PIECE):
            factors = tables.sources[first : first + _PIECE]
            ours = self.starts[self.pruned.merged[factors]]
            self.transfer(factors, frozen.starts[factors], ours, frozen.values, logs, packing=True)
        peaks, lows = np.empty((2, len(tables.ptr) - 1))
        in_pieces(
            lambda part: normalise(tables.ptr[part.start :], logs, peaks[part], lows[part]),
            len(peaks),
            threads,
        )
        with np.errstate(over="ignore"):
            return logs, lows, float(peaks[tables.of_merged].sum())

    def transfer(
        self,
        factors: Ints,
        theirs: Ints,
        ours: Ints,
        original: Floats,
        packed: Floats,
        packing: bool,
    ) -> None:
        """Add each factor's `original[theirs[i]:]` to `packed[ours[i]:]`, or the other way."""
        frozen = self.pruned.frozen
        if frozen.factors.listed:
            listed = frozen.is_listed[factors]
            for f, source, target in np.column_stack([factors, theirs, ours])[listed].tolist():
                self._transfer_entries(f, original[source:], packed[target:], packing)
            factors, theirs, ours = factors[~listed], theirs[~listed], ours[~listed]
        transfer(
            self.layout,
            factors,
            theirs,
            ours,
            original,
            packed,
            packing,
            np.zeros((3, 64), np.int64),
        )

    def cell_pairs(self, factors: Ints, theirs: Ints, ours: Ints, size: int) -> CellPairs:
        """The cells that `transfer` would pair, with `size` packed ones. Pruned cells have none."""
        cells = self.pruned.frozen.cells[factors]
        numbers = np.zeros(cells.sum())
        self.transfer(factors, offsets(cells)[:-1], ours, numbers, np.arange(1.0, size + 1), False)
        kept = numbers.nonzero()[0]
        return CellPairs(ranges(theirs, cells)[kept], numbers[kept].astype(np.int64) - 1)

    def _transfer_entries(self, f: int, entries: Floats, packed: Floats, packing: bool) -> None:
        if f in self._list_set and (self.known[self.layout.scopes.row(f)] < 0).all():
            count = len(self.pruned.frozen.factors.listed[f])  # It keeps them all, in their order.
            target, source = (packed, entries) if packing else (entries, packed)
            target[:count] += source[:count]
            return
        kept, cells = self._packed_entries(f)
        if not packing:
            entries[kept] += packed[cells]
            return
        logs = packed[cells] + entries[kept]
        packed[: self.table_cells(self.pruned.merged[f])] = -np.inf
        packed[cells] = logs

    def _packed_entries(self, f: int) -> tuple[Ints, Ints]:
        """Which of a listed factor's entries have only states that are kept, and where they go."""
        layout, entries = self.layout, self.pruned.frozen.factors.listed[f]
        scope = layout.scopes.row(f)
        cells, is_kept = np.zeros(len(entries), np.int64), np.ones(len(entries), bool)
        for axis in layout.rank[scope].argsort().tolist():
            v = scope[axis]
            states = layout.states[layout.first[v] :][: min(layout.counts[v], layout.sizes[v])]
            place = places(states, layout.sizes[v])[entries[:, axis]]
            is_kept &= place >= 0
            cells = cells * layout.counts[v] + place
        kept = is_kept.nonzero()[0]
        return kept, kept if f in self._list_set else cells[kept]

    @cached_property
    def _list_set(self) -> set[int]:
        return set(self.lists.tolist())

    def listed_axes(self, f: int) -> Ints:
        """(packed axes, entries): the states of one of the `lists`."""
        rank = self.layout.rank[self.layout.scopes.row(f)]
        return self.pruned.frozen.factors.listed[f].T[rank.argsort()[(rank < 0).sum() :]]

    def blank_marginals(self, evidence: Evidence) -> Floats:
        """An array over all states, with only the fixed and the sliced variables filled in."""
        marginals = np.zeros(self._graph_offsets[-1])
        marginals[self.certain] = 1.0
        marginals[self._graph_offsets[self.sliced] + evidence.states[self.sliced]] = 1.0
        return marginals

    def kept_states(self, place: int) -> Ints:
        return self.layout.states[self.layout.first[self.order[place]] :][: self.sizes[place]]

    def settled_states(self, evidence: Evidence) -> Ints:
        """The state of each variable that is fixed or sliced."""
        return np.where(self.known < 0, evidence.states, self.known)

    def restore_states(self, columns: Ints) -> None:
        """In (variables, samples), turn the free variables' kept states into their own."""
        first, step = self.layout.first, 1 + _PIECE // (columns.shape[1] + 1)
        cut = self.order[first[self.order] > 0]
        for start in range(0, len(cut), step):
            some = cut[start : start + step]
            columns[some] = self.layout.states.take(first[some, None] + columns[some])

    def all_states(self, evidence: Evidence, free: Ints) -> Ints:
        """From rows of the free variables' kept states to rows of every variable's own states."""
        states = np.tile(self.settled_states(evidence), (len(free), 1))
        states[:, self.order] = self.layout.states[self.layout.first[self.order] + free]
        return states


def _ranks(position: Ints, sliced: Ints) -> Ints:
    if not len(sliced):
        return position
    rank = np.where(position < 0, -1, position + len(sliced))
    rank[sliced] = np.arange(len(sliced))
    return rank


def _kept_states(pruned: PrunedGraph, compact: bool, pad: int) -> tuple[Ints, Ints, Ints]:
    """`first`, `counts` and `states` of `Layout`. Variables that keep all states share one list.

    Of three variables with 3 states, let the second keep only 0 and 2. Then `states` is the shared
    0, 1, 2 followed by 0, 2; `first` is 0, 3, 0; and `counts` is 3, 2, 3. A variable of 2 states
    that is padded to 4 gets the list 0, 1, 0, 0: the added states read any cell, and weigh nothing.
    """
    frozen = pruned.frozen
    cut = (pruned.sizes < frozen.sizes) & ~pruned.sliced & (compact | ~pruned.free)
    short = (pruned.free & (frozen.sizes < pad)).nonzero()[0]
    shared = np.arange(frozen.sizes.max(initial=0))
    first = np.zeros(len(cut), np.int64)
    if not cut.any() and not len(short):
        return first, frozen.sizes, shared
    cut_states = (pruned.alive & cut.repeat(frozen.sizes)).nonzero()[0]
    cut_states -= frozen.offsets[:-1][cut].repeat(pruned.sizes[cut])
    short_states = np.where(np.arange(pad) < frozen.sizes[short, None], np.arange(pad), 0)
    counts = np.where(cut, pruned.sizes, frozen.sizes)
    counts[short] = pad
    first[cut] = len(shared) + offsets(counts[cut])[:-1]
    first[short] = len(shared) + len(cut_states) + pad * np.arange(len(short))
    return first, counts, np.concatenate([shared, cut_states, short_states.ravel()])


def _sources(pruned: PrunedGraph, layout: Layout) -> tuple[Ints, Ints]:
    """See `Tables`. If factors 1 and 2 of four pack alike: 0, 1, 3, and 0, 1, 1, 2."""
    frozen = pruned.frozen
    source = np.arange(frozen.scopes.size)
    if not len(frozen.tied):
        return source, source
    unmerged = np.bincount(pruned.merged)[pruned.merged[frozen.tied]] == 1
    tied = frozen.tied[unmerged]
    codes = frozen.scopes.take(tied)
    arrangements(layout, pruned.sliced, frozen.starts, tied, codes)
    firsts, inverse = distinct(codes)
    source[tied] = tied[firsts][inverse]
    is_source = source == np.arange(len(source))
    return is_source.nonzero()[0], (is_source.cumsum() - 1)[source]
